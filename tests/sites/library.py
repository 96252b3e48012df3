from collections import defaultdict

from scrapy import signals

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore


class Library:
    """Serves pages and crawls them."""

    def __init__(self, site, crawl, store_path):
        self.site, self._crawl, self._store_path = site, crawl, store_path

    def visit(self, spider, pages, settings=None, start=None, **options):
        self.site.pages, self.site.requested = pages, []
        urls = self.site.urls() if start is None else [self.site.url + path for path in start]
        by_page = defaultdict(list)

        def scraped(item, response):
            by_page[response].append(item)

        connect = options.pop("connect", {})
        result = self._crawl(spider, settings, urls=urls, connect={signals.item_scraped: scraped} | connect, **options)
        if by_page:
            # Scrapy interleaves the items of pages that overlap, which a busy machine makes likely.
            asked = {self.site.url + path: number for number, path in enumerate(self.site.requested)}
            pages = sorted(by_page, key=lambda response: asked.get(response.url, 0))
            result.items = [item for response in pages for item in by_page[response]]
        return result

    def teach(self, spider, pages, settings=None, **options):
        result = self.visit(spider, pages, settings, **options)
        assert not result.warnings, result.warnings
        assert result.stats["selfheal/wrappers/learned"]
        return result

    def archive(self, callback="parse", site="127.0.0.1"):
        return PageTypeStore(open_store(str(self._store_path)), "library", callback, site)

    def state(self, *name):
        return self.archive(*name).state()

    def repairs(self, *name):
        return [version for version in self.state(*name).versions if version.is_repair]


def stat(result, name):
    return result.stats.get(f"selfheal/{name}", 0)
