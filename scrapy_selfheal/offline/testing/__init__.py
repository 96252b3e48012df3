"""`scrapy selfheal test`: stored pages as test cases, the spider's run on them, and the verdict."""
