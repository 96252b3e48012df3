"""Self-healing extraction for Scrapy."""
