"""What a broken callback may do, and what comes out all the same."""

import asyncio
import logging

import pytest
from scrapy import signals

from scrapy_selfheal import signals as ours
from tests.sites import BOOKS, FILL_IN, Books, Details, Visitor, books, details, lists, read_book, renaming, stat


def strictly(scope):
    return read_book(scope) | {"price": scope.css(".price::text").get().strip()}


class ReturnsItem(Visitor):
    def parse(self, response):
        return strictly(response)


class Yields(Visitor):
    def parse(self, response):
        yield strictly(response)


class Coroutine(Visitor):
    async def parse(self, response):
        await asyncio.sleep(0)
        return [strictly(response)]


class AsyncYields(Visitor):
    async def parse(self, response):
        await asyncio.sleep(0)
        yield strictly(response)


@pytest.mark.parametrize("spider", [ReturnsItem, Yields, Coroutine, AsyncYields])
def test_a_callback_that_raises_is_healed_and_its_exception_stays_visible(library, spider):
    library.teach(spider, details(range(7)))
    failures = []

    def failed(failure):
        failures.append(failure.type)

    result = library.visit(spider, details(range(10, 14), "new"), FILL_IN, connect={signals.spider_error: failed})
    assert result.items == books(range(10, 14))
    assert failures == [AttributeError] * 4
    assert result.stats["spider_exceptions/AttributeError"] == 4
    assert sum(record.levelno == logging.ERROR and bool(record.exc_info) for record in result.records) == 4
    assert "the callback raised" in result.warnings[0]


def test_a_callback_that_yields_nothing_is_healed(library):
    library.teach(Books, lists(range(3)))
    result = library.visit(Books, lists(range(3, 6), "new"))
    assert result.items == books(range(15, 30))
    assert (stat(result, "pages/healed"), stat(result, "items/created")) == (3, 15)


def test_empty_fields_are_filled_in(library):
    library.teach(Details, details(range(7)))
    result = library.visit(Details, details(range(10, 14), change=renaming("price", "cost")))
    assert result.items == books(range(10, 14))
    assert (stat(result, "items/corrected"), stat(result, "items/created")) == (4, 0)


def test_an_async_generator_has_its_empty_fields_filled_in(library):
    class Slow(Visitor):
        async def parse(self, response):
            for book in response.css(".book"):
                await asyncio.sleep(0.001)
                yield read_book(book)

    library.teach(Slow, lists(range(3)))
    assert library.visit(Slow, lists([4], change=renaming("price", "cost"))).items == books(range(20, 25))


def test_a_generator_that_raises_halfway_gets_the_rest_of_its_page(library):
    class Strict(Visitor):
        def parse(self, response):
            yield from map(strictly, response.css(".book"))

    library.teach(Strict, lists(range(3)))
    pages = lists([4], change=lambda html: html.replace('"price"', '"offer"').replace('"offer"', '"price"', 2))
    result = library.visit(Strict, pages, FILL_IN)
    assert result.items == books(range(20, 25))
    assert result.stats["spider_exceptions/AttributeError"] == 1


def test_an_exception_that_another_middleware_handles_is_healed_once(library):
    class Forgiving:
        def process_spider_exception(self, response, exception, spider=None):
            return [{"error": type(exception).__name__}]

    library.teach(Yields, details(range(7)))
    result = library.visit(Yields, details([10], "new"), FILL_IN | {"SPIDER_MIDDLEWARES": {Forgiving: 500}})
    assert result.items == [BOOKS[10], {"error": "AttributeError"}]


def test_a_response_that_another_middleware_refuses_is_not_healed(library):
    class Doorman:
        def process_spider_input(self, response, spider=None):
            raise PermissionError

    library.teach(Books, lists(range(2)))
    result = library.visit(Books, lists([3]), {"SPIDER_MIDDLEWARES": {Doorman: 100}})
    assert (result.items, result.messages()) == ([], [])


def test_error_statuses_and_other_content_types_pass_untouched(library):
    class Tolerant(Books):
        handle_httpstatus_list = [404, 503]

        def parse(self, response):
            yield from super().parse(response) if b"<" in response.body else [{"raw": response.body}]

    library.teach(Tolerant, details(range(7)))
    before = library.state().versions
    page = details([10], "new")["/book/10"]
    pages = {
        "/book/404": (404, "text/html", page),
        "/book/500": (500, "text/html", page),
        "/book/503": (503, "text/html", page),
        "/book/csv": (200, "text/csv", "a,1"),
        "/book/png": (200, "image/png", b"\x89PNG\0\0"),
    }
    result = library.visit(Tolerant, pages)
    assert result.items == [{"raw": b"a,1"}, {"raw": b"\x89PNG\0\0"}]
    assert result.warnings == []
    assert library.state().versions == before


@pytest.mark.parametrize(
    ("level", "healed"), [("off", False), ("basic", False), ("content", True), ("multiscan", True), ("full", True)]
)
def test_recovery_levels(library, level, healed):
    """The price moves into another tag, where no rule of its own leads, and only its look tells what it is."""
    library.teach(Books, lists(range(6)), in_turn=True)  # the paper's classifier varies with the pages that teach it

    def retag(html):
        for book in BOOKS:
            html = html.replace(f'<span class="price">{book["price"]}</span>', f"<em>{book['price']}</em>")
        return html

    result = library.visit(Books, lists(range(6, 8), change=retag), {"SELFHEAL_RECOVERY": level}, in_turn=True)
    assert result.items == [book if healed else book | {"price": None} for book in books(range(30, 40))]
    assert len(result.warnings) == 1
    assert bool(library.repairs()) == healed


def test_with_recovery_off_a_stored_repair_still_heals(library):
    library.teach(Books, lists(range(3)))
    off = {"SELFHEAL_RECOVERY": "off"}
    unhealed = library.visit(Books, lists([3], "new"), off)
    assert unhealed.items == []
    assert "recovery is off" in unhealed.warnings[0]
    library.visit(Books, lists(range(3, 6), "new"))
    assert library.visit(Books, lists([7], "new"), off).items == books(range(35, 40))


def test_signals_tell_of_the_change_each_heal_the_failure_and_the_repair(library):
    library.teach(Books, details(range(7)))
    seen = []

    def changed(page_type, response, incident, kind, fields):
        seen.append(("change", page_type, response.url, incident, kind, "price" in fields))

    def healed(response, fields, confidence):
        seen.append(("healed", response.url, set(fields), 0.7 <= confidence <= 1))

    def failed(response, reason):
        seen.append(("failed", response.url, reason))

    def repaired(spider, version, incident, selectors):
        seen.append(("repair", spider.name, version, incident, "price" in selectors))

    receivers = {
        ours.change_detected: changed,
        ours.page_healed: healed,
        ours.healing_failed: failed,
        ours.wrapper_repaired: repaired,
    }
    essay = "".join(f"<p>This is paragraph {word} of a text that holds no book.</p>" for word in "abcdefghijkl")
    library.visit(Books, details([10], "new") | {"/book/1": essay}, connect=receivers, in_turn=True)
    name, url = "library/parse@127.0.0.1", library.site.url
    assert seen == [
        ("change", name, f"{url}/book/10", 1, "change", True),
        ("healed", f"{url}/book/10", {"title", "author", "price", "isbn"}, True),
        ("change", name, f"{url}/book/1", 1, "failure", False),
        ("failed", f"{url}/book/1", "no part of the page looks enough like its records"),
        ("repair", "library", library.repairs()[0].number, 1, True),
    ]
