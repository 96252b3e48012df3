"""`scrapy selfheal learn`: learns from old pages, a cache or a feed, by running the spider."""
