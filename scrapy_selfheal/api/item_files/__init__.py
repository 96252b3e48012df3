"""Reads items from the files that Scrapy, a spreadsheet or a person has written."""
