"""Benchmarks for scrapy-selfheal. They are not part of the installed package."""
