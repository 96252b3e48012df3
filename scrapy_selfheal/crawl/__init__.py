"""The Scrapy components. They adapt Scrapy to the core, and hold no extraction logic."""
