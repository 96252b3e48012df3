"""Which responses are edited, and what stays the same in those."""

import json

import pytest
from scrapy import Request
from scrapy.utils.defer import maybe_deferred_to_future

from scrapy_selfheal import signals
from tests.sites import FILL_IN, Books, lists, stat
from tests.sites.api import Api, renamed, responses, right
from tests.sites.computing import CHANGES, Sealing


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


class Keeping(Sealing):
    seen = None

    def parse(self, response):
        if self.seen is not None:
            self.seen.append(response)
        yield from super().parse(response)


def served(pages, charset, ending):
    kind = f"text/html; charset={charset}"
    return {path: (200, kind, html.encode("ascii", "xmlcharrefreplace") + ending) for path, html in pages.items()}


@pytest.mark.parametrize(
    ("charset", "ending"),
    [("utf-8", b"\r\n<!-- build 7 caf\xe9 \xff -->"), ("shift_jis", b"<!-- build 7 \x87\x90 \x81\xe0 -->")],
)
def test_only_the_bytes_of_the_edit_differ_also_where_it_is_repeated_unjudged(library, charset, ending):
    for _ in range(3):
        library.visit(Keeping, served(lists(range(10)), charset, ending))
    library.visit(Keeping, served(lists(range(10), **CHANGES["one class"]), charset, ending))
    changed = served(lists([7], **CHANGES["one class"]), charset, ending)["/list/8"]
    seen = []
    result = library.visit(Keeping, {f"/copy/{n}": changed for n in range(20)}, in_turn=True, seen=seen)
    assert stat(result, "pages/restored") == len(seen) == 20
    for response in seen:
        assert response.body.replace(b'"price cost"', b'"price"') == changed[2].replace(b'"cost"', b'"price"')
        assert response.xpath("//comment()").re_first(r"build (\d+)") == "7"


def test_a_page_that_declares_a_wrong_encoding_keeps_its_bytes(library):
    def pages(numbers, charset):
        kind = f"text/html; charset={charset}"
        accented = {path: html.replace("</a>", " Á&nbsp;é</a>") for path, html in lists(numbers).items()}
        return {path: (200, kind, html.encode()) for path, html in accented.items()}

    library.visit(Keeping, pages(range(3), "utf-8"))
    seen = []
    library.visit(Keeping, pages([3], "iso-8859-1"), seen=seen)
    assert (seen[0].body, seen[0].encoding) == (library.site.pages["/list/4"][2], "utf-8")


# This encoding switches between sets of characters, here to one that Python would not choose again.
_UNWRITABLE = b"\x1b(J \x1b(B"


def test_a_page_whose_bytes_cannot_be_spliced_is_not_restored(library):
    library.visit(Keeping, served(lists(range(3)), "iso-2022-jp", _UNWRITABLE))
    seen = []
    result = library.visit(Keeping, served(lists([3, 4, 5], "new"), "iso-2022-jp", _UNWRITABLE), seen=seen)
    assert {response.body for response in seen} == {body for _, _, body in library.site.pages.values()}
    assert (result.items, stat(result, "pages/restored"), stat(result, "pages/healed")) == ([], 0, 0)
    assert result.warnings


def test_json_whose_bytes_cannot_be_spliced_is_not_restored(library):
    def pages(numbers, **change):
        bodies = {path: json.dumps(json.loads(body)) for path, (_, _, body) in responses(numbers, **change).items()}
        kind = "application/json; charset=iso-2022-jp"
        return {path: (200, kind, body.encode() + _UNWRITABLE) for path, body in bodies.items()}

    class FromText(Api):
        def parse(self, response):
            for book in json.loads(response.text)["books"]:
                yield {"title": book["title"], "price": book.get("price")}

    assert len(library.visit(FromText, pages(range(4))).items) == len(right(range(4)))
    result = library.visit(FromText, pages(range(4, 8), each=renamed(price="cost")))
    assert {item["price"] for item in result.items} == {None}
    assert (stat(result, "pages/restored"), stat(result, "pages/healed")) == (0, 0)
    assert result.warnings
