"""A page's way through a crawl. Start with `way.py`."""
