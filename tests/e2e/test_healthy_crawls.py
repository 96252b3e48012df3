"""A crawl of a site that has not changed is the same with and without the add-on."""

import asyncio
import copy
import itertools
import logging
import re

import pytest
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider

from scrapy_selfheal.checks.outputs import PageCheck
from scrapy_selfheal.crawl import buffer
from scrapy_selfheal.crawl.outputs import Outputs
from scrapy_selfheal.crawl.registry import PageTypeRegistry
from scrapy_selfheal.crawl.reporter import Reporter
from scrapy_selfheal.deciding import locate
from scrapy_selfheal.healing import verifying, way
from tests.sites import (
    BOOKS,
    FILL_IN,
    Books,
    Details,
    Visitor,
    books,
    details,
    framed,
    listing,
    lists,
    read_book,
    renaming,
    stat,
)


class Recorder:
    """A spider middleware next to the engine. It keeps what passes, as it is at that moment.

    Scrapy itself interleaves the output of pages that overlap, and order is promised only within each.
    """

    async def process_spider_output(self, response, result, spider=None):
        async for thing in result:
            self.passed.setdefault(response.url, []).append(copy.deepcopy(thing))
            yield thing


def assert_untouched(library, spider, *crawls, **options):
    for pages in crawls:
        outputs = []
        for addon in (False, True):
            Recorder.passed = {}
            result = library.visit(spider, pages, {"SPIDER_MIDDLEWARES": {Recorder: 10}}, addon=addon, **options)
            outputs.append(Recorder.passed)
        assert outputs[1] == outputs[0] != {}
        assert result.warnings == []
        assert not any(stat(result, f"pages/{name}") for name in ("healed", "partly_healed", "failed"))
    assert library.state().active()
    assert library.state().incidents == []


def test_the_very_objects_come_out_in_order(library):
    made = {}

    class Keeping(Books):
        def parse(self, response):
            for item in super().parse(response):
                made.setdefault(response.url, []).append(item)
                yield item

    for pages in (lists(range(5)), lists(range(5, 10))):
        made.clear()
        result = library.visit(Keeping, pages)
        assert len(result.items) == 25
        assert list(map(id, result.items)) == [id(item) for url in library.site.urls() for item in made[url]]
        assert stat(result, "pages/healthy") == 5


def test_a_dict_that_is_refilled_and_yielded_again(library):
    class Refilling(Visitor):
        def parse(self, response):
            item = {}
            for book in response.css(".book"):
                item.update(read_book(book))
                yield item

    assert_untouched(library, Refilling, lists(range(4)), lists(range(4, 9)))


class Dropping(Visitor):
    def parse(self, response):
        item = read_book(response)
        response.css("b, .price, .award, h1").drop()
        yield item | {"rest": " ".join("".join(response.css(".book ::text").getall()).split())}


def test_a_callback_that_drops_nodes(library):
    assert_untouched(library, Dropping, details(range(8)), details(range(8, 16)))


def test_a_callback_that_drops_nodes_is_still_repaired(library):
    library.teach(Dropping, details(range(8)))
    changed = library.visit(Dropping, details(range(10, 16), change=renaming("isbn", "code")))
    assert [item["isbn"] for item in changed.items] == [book["isbn"] for book in books(range(10, 16))]
    assert [repair.healed for repair in library.repairs()] == [["isbn"]]


def is_cheap(book):
    return book["price"] < "$40"


class Filtering(Books):
    def parse(self, response):
        yield from filter(is_cheap, super().parse(response))


def test_a_callback_that_filters_records(library):
    assert_untouched(library, Filtering, lists(range(5)), lists(range(5, 14)))


def test_a_callback_that_passes_over_some_pages(library):
    assert_untouched(library, Filtering, details(range(10)), details(range(10, 24)))


def test_a_callback_that_passes_over_pages_that_lack_a_field(library):
    class Priced(Books):
        def parse(self, response):
            yield from (book for book in super().parse(response) if book["price"])

    unpriced = details([20, 21], change=lambda html: re.sub("<p><b>Price.*?</p>", "", html))
    assert_untouched(library, Priced, details(range(7)), unpriced | details([8, 9]), in_turn=True)


def test_the_first_pages_of_a_crawl_may_be_the_first_that_it_ever_passes_over(library):
    cheap = [number for number, book in enumerate(BOOKS) if is_cheap(book)]
    dear = [number for number in range(30) if number not in cheap]
    assert_untouched(library, Filtering, details(cheap[:7]), details(dear[:4] + cheap[7:10]), in_turn=True)


def test_pages_of_other_kinds_among_the_records(library):
    def essay(topic):
        return framed(f"<h1>{topic}</h1>" + "".join(f"<p>A few words on {topic}, part {n}.</p>" for n in range(9)))

    others = {f"/book/{topic}": essay(topic) for topic in ("lending", "hours", "history", "rooms")}
    first = details(range(8)) | others | details([8])
    second = {"/events/today": essay("events")} | details(range(10, 14)) | others | details([14])
    assert_untouched(library, Books, first, second, in_turn=True)


def test_an_advert_that_looks_like_a_record(library):
    advert = re.search('<li class="book">.*</li>', listing([100]), re.DOTALL)[0].replace('"book"', '"sponsored"')
    with_advert = lists(range(3, 6), change=lambda html: html.replace("</li>", f"</li>{advert}", 1))
    assert_untouched(library, Books, lists(range(3)), with_advert)


def test_optional_fields_come_and_go(library):
    with_award, without = range(0, 60, 3), [number for number in range(40) if number % 3]
    assert_untouched(
        library, Details, details([*with_award[:4], *without[:4]]), details([*without[4:20], 57]), in_turn=True
    )


def test_a_field_that_the_first_pages_all_had_may_still_be_optional(library):
    assert_untouched(library, Details, details([0, 3, 6, 9, 12, 1, 2, 4, 5, 15]), in_turn=True)


def test_a_callback_that_never_ends_is_let_go(library, monkeypatch):
    class Endless(Books):
        enough = False

        def parse(self, response):
            yield from itertools.takewhile(lambda _: not self.enough, itertools.cycle(super().parse(response)))

    def stop(spider):
        spider.enough = True

    library.teach(Books, lists(range(2)))
    monkeypatch.setattr(buffer, "MOST_OUTPUT", 20)
    result = library.visit(Endless, lists([3]), connect={signals.item_scraped: stop})
    assert (result.items[:20], result.warnings) == (books(range(15, 20)) * 4, [])


def test_one_page_is_enough_to_learn_from_and_raises_no_alarm_later(library):
    assert_untouched(library, Details, details([0]), details(range(1, 9)))


def test_close_spider_keeps_its_reason_and_the_items_before_it(library):
    class Stopping(Books):
        stop_at = None

        def parse(self, response):
            for item in super().parse(response):
                if item == self.stop_at:
                    raise CloseSpider("enough")
                yield item

    library.teach(Stopping, lists(range(3)))
    result = library.visit(Stopping, lists([5]), stop_at=BOOKS[27])
    assert result.items == books([25, 26])
    assert (result.stats["finish_reason"], result.warnings) == ("enough", [])


def test_what_an_errback_yields_is_left_alone(library):
    class Careful(Books):
        async def start(self):
            for number, url in enumerate(self.urls):
                yield Request(url, priority=-number, errback=self.failed)

        def failed(self, failure):
            yield {"title": None, "status": failure.value.response.status}

    gone = {f"/book/gone-{number}": (404, "text/html", details([50])["/book/50"]) for number in range(3)}
    assert_untouched(library, Careful, details(range(6)) | gone, gone | details(range(6, 9)))


def test_a_streaming_callback_is_not_kept_waiting_for_its_own_items(library):
    """The first book of each page has no award, so we would like to see the rest before it goes on."""
    scraped = asyncio.Queue()

    class Streaming(Visitor):
        async def parse(self, response):
            for book in response.css(".book"):
                yield read_book(book)
                await asyncio.wait_for(scraped.get(), 60)

    def note(item):
        scraped.put_nowait(item)

    library.teach(Books, lists(range(3)))
    result = library.visit(Streaming, lists([2]), connect={signals.item_scraped: note})
    assert (result.items, result.warnings) == (books(range(10, 15)), [])


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (PageTypeRegistry, "get"),
        (Outputs, "read"),
        (Outputs, "change"),
        (PageCheck, "add"),
        (way, "verify"),
        (locate, "recover"),
        (verifying, "conclude"),
    ],
)
def test_a_fault_of_ours_costs_no_output_and_is_named_once(library, monkeypatch, owner, method):
    library.teach(Books, lists(range(2)))
    real, calls = getattr(owner, method), []

    def faulty(*arguments, **keywords):
        calls.append(None)
        if len(calls) < 3 and method in ("read", "add", "change"):  # fail with some output already held
            return real(*arguments, **keywords)
        raise RuntimeError("our fault")

    monkeypatch.setattr(owner, method, faulty)
    result = library.visit(Books, lists([3, 4], change=renaming("price", "cost")), FILL_IN, errors=True)
    assert result.items == [book | {"price": None} for book in books(range(15, 25))]
    assert len(result.messages(logging.ERROR)) == 1
    assert "The crawl goes on with the spider's own output" in result.warnings[0]
    assert stat(result, "errors") == (4 if method == "get" else 2)  # each middleware looks the page type up


@pytest.mark.parametrize(("owner", "method"), [(way, "record"), (Reporter, "pages"), (PageTypeRegistry, "close")])
def test_a_fault_after_healing_keeps_the_healed_items(library, monkeypatch, owner, method):
    library.teach(Books, lists(range(2)))
    monkeypatch.setattr(owner, method, None)
    result = library.visit(Books, lists([3], "new"), errors=True)
    assert result.items == books(range(15, 20))
    assert stat(result, "errors") == (2 if method == "pages" else 1)  # the audit reports pages too


def test_responses_that_are_kept_as_examples_do_not_pause_the_crawl(library):
    settings = {"RESPONSE_MAX_ACTIVE_SIZE": 300, "CONCURRENT_REQUESTS": 1}
    result = library.visit(Books, details(range(12)), settings)
    assert len(result.items) == 12
    assert "response_max_active_size/bypass_count" not in result.stats
