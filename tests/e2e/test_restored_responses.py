"""Which responses are edited, and what stays the same in those."""

import pytest
from scrapy import Request
from scrapy.utils.defer import maybe_deferred_to_future

from scrapy_selfheal import signals
from tests.sites import FILL_IN, Books, lists
from tests.sites.computing import Sealing


def test_only_the_body_of_the_response_differs_and_a_cache_keeps_the_real_page(library, tmp_path):
    class Watching(Sealing):
        def parse(self, response):
            seen.append(response)
            yield from super().parse(response)

    seen, healed, cache = [], [], {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    library.visit(Watching, lists(range(3)))
    pages = {"/list/4": (200, "text/html; charset=windows-1252", lists([3], "new")["/list/4"].encode("cp1252"))}
    seen.clear()

    def note(restored):
        healed.append(restored)

    library.visit(Watching, pages, cache, connect={signals.page_healed: note})
    library.visit(Watching, pages, cache, addon=False)
    restored, real = seen
    assert (restored.flags, real.flags, real.body, healed) == (["restored"], ["cached"], pages["/list/4"][2], [True])
    assert (type(restored), restored.url, restored.status) == (type(real), real.url, 200)
    assert (restored.headers, restored.encoding, restored.request.url) == (real.headers, "cp1252", real.url)
    assert restored.css("article.card h2 ::text").getall() == real.css("article.card h2 ::text").getall()


@pytest.mark.parametrize(
    ("settings", "meta"), [(FILL_IN, {}), ({"SELFHEAL_MODE": "report"}, {}), ({}, {"dont_selfheal": True})], ids=str
)
def test_a_page_is_not_edited_where_the_user_says_so(library, settings, meta):
    class Watching(Books):
        def parse(self, response):
            seen.append((response.flags, response.text))
            yield from super().parse(response)

    seen = []
    library.teach(Watching, lists(range(3)))
    library.visit(Watching, lists([3], "new"), settings, meta=meta)
    assert seen[-1] == ([], library.site.pages["/list/4"])


def test_a_page_that_the_spider_downloads_by_itself_is_not_edited(library):
    class Inline(Books):
        other = None

        async def parse(self, response):
            if self.other:
                engine = self.crawler.engine
                download = getattr(engine, "download_async", None) or (
                    lambda r: maybe_deferred_to_future(engine.download(r))
                )
                seen.append((await download(Request(response.urljoin(self.other)))).flags)
            return list(super().parse(response))

    seen = []
    library.teach(Inline, lists(range(3)))
    library.visit(Inline, lists([3, 4], "new"), start=["/list/4"], other="/list/5")
    assert seen == [[]]
