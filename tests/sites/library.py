from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore

FILL_IN = {"SELFHEAL_RESTORE": False}  # the callback gets the real page, and its output is healed


class Library:
    """Serves pages and crawls them."""

    def __init__(self, site, crawl, store_path):
        self.site, self._crawl, self._store_path = site, crawl, store_path

    def visit(self, spider, pages, settings=None, start=None, **options):
        """Crawls all `pages`, or from the paths in `start`. With `in_turn=True` they arrive in the given order.

        Order is promised only within a response, so the items are grouped by page, each page's in their own order.
        """
        self.site.pages, self.site.requested, self.site.rechecked = pages, [], []
        urls = self.site.urls() if start is None else [self.site.url + path for path in start]
        result = self._crawl(spider, settings, urls=urls, **options)
        places = {url: place for place, url in enumerate(self.site.urls())}
        scraped = sorted(zip(result.urls, result.items, strict=True), key=lambda pair: places.get(pair[0], len(places)))
        result.urls, result.items = [url for url, _ in scraped], [item for _, item in scraped]
        return result

    def teach(self, spider, pages, settings=None, **options):
        result = self.visit(spider, pages, settings, **options)
        assert not result.warnings, result.warnings
        assert result.stats["selfheal/wrappers/learned"]
        return result

    def type_store(self, callback="parse", site="127.0.0.1"):
        return PageTypeStore(open_store(str(self._store_path)), "library", callback, site)

    def state(self, *name):
        return self.type_store(*name).state()

    def repairs(self, *name):
        return [version for version in self.state(*name).versions if version.is_repair]


def stat(result, name):
    return result.stats.get(f"selfheal/{name}", 0)
