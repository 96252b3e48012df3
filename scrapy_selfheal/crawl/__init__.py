"""The Scrapy components. They adapt Scrapy to the core, and hold no extraction logic.

A crawl changes its copy of a page type at once, and keeps each change as a function. A background job applies those to
the newest stored state under the store's lock, so workers that share a store lose none of each other's changes.
"""
