from collections.abc import AsyncIterator

from scrapy import Request
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from ..urls import site_url


class ShopExamplesSpider(SitemapSpider):
    """Only fetches product pages. Its items come from a wrapper learned from the examples/ folder."""

    name = "shop_examples"

    async def start(self) -> AsyncIterator[Request]:
        self.sitemap_urls = [site_url(self, "/sitemap.xml")]
        async for request in super().start():
            yield request

    def parse(self, response: Response) -> None:
        pass
