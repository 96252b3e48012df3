"""Spiders written for the old layout of the plain pages."""

from scrapy import Request, Spider


def read_book(scope):
    return {name: scope.css(f".{name}::text").get() for name in ("title", "author", "price", "isbn", "award")}


class Visitor(Spider):
    """Asks for its `urls` in order."""

    name = "library"
    urls = []
    meta = {}

    async def start(self):
        for number, url in enumerate(self.urls):
            yield Request(url, priority=-number, meta=self.meta)


class Books(Visitor):
    """Reads list and detail pages alike, and yields nothing where its records are gone."""

    def parse(self, response):
        for book in response.css(".book"):
            yield read_book(book)


class Details(Visitor):
    """Yields an item for every page, however empty."""

    def parse(self, response):
        yield read_book(response)
