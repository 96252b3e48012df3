from urllib.parse import urljoin

from scrapy import Spider


def site_url(spider: Spider, path: str) -> str:
    """A URL on the example server, whose address is the base_url argument or else the BASE_URL setting."""
    base: str = getattr(spider, "base_url", None) or spider.settings["BASE_URL"]
    return urljoin(base, path)
