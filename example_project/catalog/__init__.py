"""The example Scrapy project."""
