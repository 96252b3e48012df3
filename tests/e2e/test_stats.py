"""Every stat that the manual lists is counted. The `crawl` fixture checks the other way: every stat is listed."""

import pytest
from scrapy.exceptions import DropItem

from scrapy_selfheal import Extractor
from scrapy_selfheal.page.tree import PageTree
from scrapy_selfheal.wrapper.induce import Induced
from tests.harness import documented_stats
from tests.sites import BOOKS, Books, Details, Visitor, detail, details, framed, lists, read_book, renaming, stat

COUNTED_ELSEWHERE = {"page_types/unsaved", "page_types/dropped", "pages/unwatched"}  # in test_learning_late.py
COUNTED_ELSEWHERE |= {"pages/restored_by_routine"}  # in test_proven_edits.py
COUNTED_ELSEWHERE |= {"pages/rechecked"}  # in test_rechecks.py
COUNTED_ELSEWHERE |= {f"audit/{name}" for name in ("passed", "failed", "unjudged", "failed_fields", "known_records")}
CASES = []


class Some:
    """Any count above zero. How often a fault is met depends on how often the work is tried."""

    def __eq__(self, count):
        return count > 0


def counts(expected):
    """Registers crawls, and the stats that the last of them must end with."""

    def register(crawls):
        CASES.append(pytest.param(crawls, expected, id=crawls.__name__))
        return crawls

    return register


class Following(Visitor):
    """Passes each author on to a request."""

    def parse(self, response):
        for book in response.css("li.book"):
            yield response.follow(book.css("a")[0], self.parse_book, cb_kwargs={"author": read_book(book)["author"]})

    def parse_book(self, response, author):
        pass


class Rejecting:
    def process_item(self, item, spider=None):
        raise DropItem("invalid")


def after_learning(library, pages, settings=None, spider=Books, **options):
    library.teach(spider, lists(range(3)))
    return library.visit(spider, pages, settings, **options)


@counts({"pages/healthy": 3, "wrappers/learned": 1, "incidents/needing_person": 0})
def a_healthy_site(library, request):
    return library.visit(Books, lists(range(3)))


@counts({"pages/healed": 1, "pages/restored": 1, "items/created": 5, "incidents/open": 1, "repairs/promoted": 1})
def a_redesign(library, request):
    return after_learning(library, lists([3], "new"))


@counts({"items/corrected": 5, "items/created": 0})
def a_renamed_field(library, request):
    return after_learning(library, lists([3], change=renaming("price", "cost")))


@counts({"requests/created": 5, "requests/corrected": 0})
def lost_links(library, request):
    return after_learning(library, lists([3], "new"), spider=Following)


@counts({"requests/corrected": 5, "requests/created": 0})
def a_renamed_field_of_a_request(library, request):
    return after_learning(library, lists([3], change=renaming("author", "writer")), spider=Following)


@counts({"pages/healable": 1, "items/healable": 5, "pages/healed": 0})
def items_in_report_mode(library, request):
    return after_learning(library, lists([3], "new"), {"SELFHEAL_MODE": "report"})


@counts({"requests/healable": 5, "requests/created": 0})
def links_in_report_mode(library, request):
    return after_learning(library, lists([3], "new"), {"SELFHEAL_MODE": "report"}, Following)


@counts({"pages/partly_healed": 1, "incidents/needing_person": 1})
def a_doubtful_field(library, request):
    request.getfixturevalue("hesitate")("price", lambda url: True)
    return after_learning(library, lists([3], "new"))


@counts({"pages/failed": 1})
def a_redesign_without_recovery(library, request):
    return after_learning(library, lists([3], "new"), {"SELFHEAL_RECOVERY": "off"})


@counts({"pages/no_data": 1, "pages/failed": 0})
def a_robot_check(library, request):
    return after_learning(library, {"/list/4": framed("<h1>Are you a robot?</h1>")})


@counts({"pages/rejected_by_pipelines": 1, "repairs/promoted": 0})
def items_that_are_dropped(library, request):
    return after_learning(library, lists([3], "new"), {"ITEM_PIPELINES": {Rejecting: 100}})


@counts({"repairs/pending": 1, "repairs/promoted": 0, "incidents/needing_person": 1})
def a_repair_that_awaits_approval(library, request):
    return after_learning(library, lists([3], "new"), {"SELFHEAL_REQUIRE_APPROVAL": True})


@counts({"repairs/rejected": 1, "repairs/promoted": 0})
def a_repair_that_does_not_reproduce_its_pages(library, request):
    library.teach(Books, lists(range(3)))
    request.getfixturevalue("monkeypatch").setattr(Induced, "reproduces", False)
    return library.visit(Books, lists([3], "new"))


@counts({"incidents/known": 1, "incidents/open": 0, "repairs/refined": 1})
def a_field_that_a_repair_has_not_met(library, request):
    library.teach(Books, details(range(12)))
    library.visit(Books, details([13, 14, 16, 17], "new"))
    return library.visit(Books, details(range(18, 28), "new"))


@counts({"incidents/closed": 1})
def a_fixed_spider(library, request):
    class Fixed(Visitor):
        def parse(self, response):
            for book in response.css(".book"):
                yield read_book(book) | {"price": book.css(".cost::text").get()}

    after_learning(library, lists([3], change=renaming("price", "cost")))
    return library.visit(Fixed, lists(range(3, 9), change=renaming("price", "cost")))


@counts({"items/extracted": 3, "items/created": 0})
def a_spider_without_selectors(library, request):
    class Fetching(Visitor):
        def parse(self, response):
            pass

    extractor = Extractor.learn([(detail(book), book) for book in BOOKS[:4]])
    extractor.save(request.getfixturevalue("store_path"), "library/parse")
    return library.visit(Fetching, details(range(10, 13)))


@counts({"errors": Some(), "store_errors": 0})
def a_fault_of_ours(library, request):
    library.teach(Books, lists(range(3)))
    request.getfixturevalue("monkeypatch").setattr(PageTree, "__init__", None)
    return library.visit(Books, lists([3], "new"), errors=True)


@counts({"pages/healthy": 14, "pages/only_counted": 11})
def a_settled_healthy_crawl(library, request):
    for _ in range(3):
        library.visit(Details, details(range(14)))
    return library.visit(Details, details(range(14)), in_turn=True)


@counts({"store_errors": Some(), "errors": 0})
def a_damaged_store(library, request):
    library.teach(Books, lists(range(3)))
    (document,) = request.getfixturevalue("store_path").glob("*/document.json")
    document.write_text("{")
    return library.visit(Books, lists([3]), errors=True)


@pytest.mark.parametrize(("crawls", "expected"), CASES)
def test_stats_after(library, request, crawls, expected):
    result = crawls(library, request)
    assert {name: stat(result, name) for name in expected} == expected


def test_every_listed_stat_has_a_crawl_that_counts_it():
    counted = {name for case in CASES for name, count in case.values[1].items() if count}
    assert {f"selfheal/{name}" for name in counted | COUNTED_ELSEWHERE} == documented_stats()
