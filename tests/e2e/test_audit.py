"""The audit in real crawls: it has the last word, and is shown."""

import csv
import json
import re
from datetime import date, timedelta

import pytest
from lxml import html as lxml_html
from scrapy import Request
from scrapy.linkextractors import LinkExtractor
from scrapy.settings import Settings
from scrapy.spiders import CrawlSpider, Rule

from scrapy_selfheal.command.main import main
from tests.sites import (
    BOOKS,
    FILL_IN,
    Books,
    Details,
    Visitor,
    books,
    detail,
    details,
    lists,
    read_book,
    renaming,
    stat,
)


@pytest.fixture
def command(store_path, capsys):
    """Returns the exit status and the output."""

    def run(*words):
        capsys.readouterr()
        return main(list(words), Settings({"SELFHEAL_STORE": str(store_path)})), capsys.readouterr().out

    return run


class Sheet(Visitor):
    def parse(self, response):
        for row in csv.DictReader(response.body.decode().splitlines()):
            yield {name: row.get(name) for name in ("title", "isbn", "price")}


def sheet(numbers=range(40), heading="title,isbn,price", content_type="text/csv"):
    rows = ("{title},{isbn},{price}".format_map(book) for book in books(numbers))
    return {"/all": (200, content_type, "\n".join([heading, *rows]))}


RENAMED = {"heading": "title,isbn,cost"}


@pytest.mark.parametrize("content_type", ["text/csv", "application/zip"])
def test_a_lost_column_needs_a_person_until_a_crawl_passes(library, command, content_type):
    library.visit(Sheet, sheet(content_type=content_type))
    for _ in range(3):
        result = library.visit(Sheet, sheet(**RENAMED, content_type=content_type))
        assert "price: kept; was '$" in result.warnings[0]
        counts = [stat(result, f"audit/{name}") for name in ("failed", "passed", "failed_fields", "known_records")]
        assert (counts, stat(result, "incidents/needing_person"), command("status")[0]) == ([1, 0, 1, 40], 1, 1)
    result = library.visit(Sheet, sheet(content_type=content_type))
    assert (result.warnings, stat(result, "audit/passed"), command("status")[0]) == ([], 1, 0)


@pytest.mark.parametrize("words", [["relearn", "library"], ["forget", "library", "--incident", "1"]])
@pytest.mark.parametrize("pages", [sheet(**RENAMED), sheet(range(8))], ids=["a field", "a count"])
def test_a_person_can_accept_a_failed_crawl(library, command, words, pages):
    library.visit(Sheet, sheet())
    assert library.visit(Sheet, pages).warnings
    assert (command(*words)[0], command("status")[0]) == (0, 0)
    assert library.visit(Sheet, pages).warnings == []


def test_the_summary_status_show_and_report_have_one_table(library, command, tmp_path):
    library.visit(Sheet, sheet())
    summary = library.visit(Sheet, sheet(range(2, 42), **RENAMED)).messages()[-1]
    command("report", "-o", str(tmp_path / "report.html"))
    report = " ".join(lxml_html.parse(tmp_path / "report.html").xpath("//details[@class='audit']//text()"))
    for text in (summary, command("status")[1], command("show", "library")[1], report):
        words = " ".join(text.replace("│", " ").split())
        assert "items: 40 then, 40 now" in words
        assert "title 100% 100% 38 of 38 ok isbn 100% 100% 38 of 38 ok price 100% 0% 0 of 38 failed" in words
    audit = json.loads(command("status", "--json")[1])["page_types"][0]["audit"]
    assert (audit["passed"], [finding["field"] for finding in audit["findings"]]) == (False, ["price"])


def test_examples_are_of_the_same_record(library, command):
    for _ in range(2):
        library.visit(Sheet, sheet())
    library.visit(Sheet, sheet(range(39, -1, -1), heading="title,price,isbn"))
    price = json.loads(command("show", "library", "--json")[1])["fields"]["price"]
    pairs = set(zip(price["before"], price["after"], strict=True))
    assert len(pairs) == 3
    assert pairs <= {(book["price"], book["isbn"]) for book in BOOKS}


def test_so_are_those_of_healed_values(library, command):
    library.teach(Books, lists(range(4)))
    library.visit(Books, lists(range(3, -1, -1), change=renaming("price", "cost")))
    price = json.loads(command("show", "library", "--json")[1])["fields"]["price"]
    assert (price["same_record"], price["before"]) == (True, price["after"])


def test_the_key_may_be_named(library):
    class Numbering(Sheet):
        def parse(self, response):
            for number, item in enumerate(super().parse(response)):
                yield {"shelf": number % 8, "row": number // 8, "kind": item["title"].split()[1]}

    library.visit(Numbering, sheet(), {"SELFHEAL_KEY_FIELDS": "shelf,row"})
    assert stat(library.visit(Numbering, sheet(), {"SELFHEAL_KEY_FIELDS": "shelf,row"}), "audit/known_records") == 40


def test_a_crawl_that_resumes_from_a_job_directory_is_not_short(library, tmp_path):
    class Paging(Books):
        def parse(self, response):
            yield from super().parse(response)
            yield from response.follow_all(css="a.next")

    library.teach(Paging, lists(range(12)), start=["/list/1"])
    job = {"JOBDIR": str(tmp_path / "job")}
    library.visit(Paging, lists(range(12)), job | {"CLOSESPIDER_PAGECOUNT": 9}, start=["/list/1"])
    result = library.visit(Paging, lists(range(12)), job, start=["/list/1"])
    assert (len(result.items) <= 20, result.warnings, stat(result, "audit/passed")) == (True, [], 1)


@pytest.mark.parametrize("allowed", [{"HTTPERROR_ALLOW_ALL": True}, {"HTTPERROR_ALLOWED_CODES": [404]}])
def test_a_status_that_the_spider_handles_is_no_failure(library, allowed):
    start = list(lists(range(12)))
    library.teach(Books, lists(range(12)), allowed)
    assert library.visit(Books, lists(range(9)), allowed, start=start).warnings == []
    [warning] = library.visit(Books, lists(range(9)), start=start).warnings
    assert "3 of 12 requests gave no page" in warning


def swapped(numbers):
    """A redesign whose 'Price' is another amount than the price."""
    return {f"/book/{n}": detail(BOOKS[n] | {"price": BOOKS[n + 50]["price"]}, "new") for n in numbers}


@pytest.mark.parametrize("settings", [None, FILL_IN], ids=["restored", "filled in"])
def test_a_repair_that_known_records_refute_is_suspended_in_mid_crawl(library, command, settings):
    for _ in range(2):
        library.visit(Details, details(range(40)), settings)
    result = library.visit(Details, swapped(range(40)), (settings or {}) | {"CONCURRENT_REQUESTS": 1})
    assert sum(item["price"] is not None for item in result.items) <= 8
    assert "healing is suspended" in result.warnings[-1]
    again = library.visit(Details, swapped(range(40)), settings)
    assert {item["price"] for item in again.items} == {None}
    assert command("status")[0] == 1
    command("forget", "library", "--incident", "1")
    assert all(item["price"] for item in library.visit(Details, swapped(range(40)), settings).items)


def test_one_change_is_one_incident_for_items_links_and_the_audit(library, command):
    class Paging(Books):
        def parse(self, response):
            yield from super().parse(response)
            yield from response.follow_all(css="a.next")

    def without_isbn(html):
        return re.sub(r'<div class="code">.*?</div>', "", html)

    library.teach(Paging, lists(range(6)), start=["/list/1"])
    result = library.visit(Paging, lists(range(6), "new", without_isbn), start=["/list/1"])
    assert (stat(result, "incidents/open"), stat(result, "incidents/needing_person")) == (1, 1)
    [incident] = json.loads(command("status", "--json")[1])["page_types"][0]["incidents"]
    assert [part["output"] for part in incident["other_parts"]] == ["request:parse:next", "item:dict"]
    command("forget", "library", "--incident", "1")
    result = library.visit(Paging, lists(range(6), "new", without_isbn), start=["/list/1"])
    assert (len(result.items), stat(result, "incidents/needing_person")) == (30, 0)


def test_a_blocked_crawl_never_becomes_the_baseline(library, command):
    library.teach(Books, details(range(8)))
    library.visit(Books, dict.fromkeys(details(range(8)), "<h1>Are you a robot?</h1>"))
    assert command("forget", "library", "--incident", "1")[0] == 0
    [baseline] = library.state().baselines.values()
    assert baseline.last_counts == {"item:dict": 8}


def test_a_crawl_whose_store_cannot_be_read_is_not_healthy(library, store_path):
    library.teach(Books, lists(range(3)))
    [state] = store_path.glob("*/document.json")
    state.write_text("{")
    result = library.visit(Books, lists(range(3)))
    assert (stat(result, "pages/healthy"), stat(result, "pages/unwatched")) == (0, 3)
    assert (stat(result, "audit/unjudged"), stat(result, "incidents/needing_person")) == (1, 1)


def test_output_that_cannot_be_read_is_not_vouched_for(library):
    class Closed(dict):
        def items(self):
            raise ValueError

    class Closing(Sheet):
        def parse(self, response):
            yield from map(Closed, super().parse(response))

    result = library.visit(Closing, sheet(range(3)), errors=True)
    assert (len(result.items), stat(result, "incidents/needing_person")) == (3, 1)


def test_a_long_crawl_is_told_before_its_end(library, monkeypatch):
    monkeypatch.setattr("scrapy_selfheal.healing.recording._LAP", 5)

    def parts(**change):
        return {f"/part/{n}": sheet(range(5 * n, 5 * n + 5), **change)["/all"] for n in range(12)}

    library.visit(Sheet, parts())
    [warning] = library.visit(Sheet, parts(**RENAMED), in_turn=True).warnings
    assert "it is in 0 of 25" in warning


def test_a_first_crawl_in_which_the_callback_only_raises_needs_a_person(library):
    class Failing(Visitor):
        def parse(self, response):
            yield {"price": float(response.css(".no-such-thing::text").get())}

    result = library.visit(Failing, details(range(2)))
    assert stat(result, "incidents/needing_person") == 1
    assert "raised an exception on every page" in result.warnings[0]
    assert stat(library.visit(Details, details(range(2))), "incidents/needing_person") == 0


class InStock(Visitor):
    def parse(self, response):
        for book in response.css("li"):
            if book.css("i::text").get() == "In stock":
                yield {"title": book.css("b::text").get(), "code": book.css("u::text").get()}


def shelf(state):
    rows = "".join(f"<li><b>{book['title']}</b> <u>{book['isbn']}</u> <i>{state}</i></li>" for book in BOOKS[:14])
    return {"/shelf": f"<html><body><main><ul>{rows}</ul></main></body></html>"}


def test_a_filter_that_lets_none_of_its_usual_records_through_needs_a_person(library):
    for _ in range(2):
        assert not library.visit(InStock, shelf("In stock")).warnings
    for _ in range(2):
        assert stat(library.visit(InStock, shelf("Available")), "incidents/needing_person") == 1


def test_a_callback_that_newly_raises_on_many_whole_pages_needs_a_person(library):
    class Parsing(Visitor):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "copies": int(response.css("p::text").get())}

    def site(form):
        return {f"/{n}": f"<h1>{BOOKS[n]['title']}</h1><p>{700 + 20 * n:{form}}</p>" for n in range(24)}

    assert not library.visit(Parsing, site("d")).warnings
    for _ in range(2):
        result = library.visit(Parsing, site(",d"))
        assert stat(result, "incidents/needing_person") == 1
        assert any("raised on 9 of 24 pages" in warning for warning in result.warnings)


def test_a_date_in_a_class_attribute_is_no_edit_that_would_excuse_a_loss(library):
    def on_day(day):
        return type("Dated", (Details,), {"crawled_on": (date(2031, 5, 1) + timedelta(day)).isoformat()})

    library.teach(on_day(0), details(range(8)))
    library.visit(on_day(1), details(range(8)))
    assert len({layout.code for layout in library.state().layouts}) == 1


def test_a_catalogue_that_loses_its_later_lists_is_short_after_one_good_crawl(library):
    class Following(CrawlSpider, Visitor):
        rules = (Rule(LinkExtractor(allow=r"/list/\d")), Rule(LinkExtractor(allow="/book/"), "parse_book"))

        async def start(self):
            yield Request(self.urls[0])

        def parse_book(self, response):
            yield read_book(response.css(".book")[0])

    site = lists(range(4)) | details(range(20))
    assert len(library.visit(Following, site, start=["/list/1"]).items) == 20
    moved = site | {"/list/1": site["/list/1"].replace("/list/2", "/list/by-date/2")}
    result = library.visit(Following, moved, start=["/list/1"])
    assert (len(result.items), stat(result, "incidents/needing_person")) == (5, 1)


def test_a_callback_that_gives_nothing_by_design_meets_no_wall(library):
    class Pinging(Visitor):
        def parse(self, response):
            self.crawler.stats.inc_value("pinged")

    assert not library.visit(Pinging, {f"/ping/{n}": "<h1>Thank you</h1>" for n in range(8)}).warnings


def test_an_empty_first_page_of_a_first_crawl_is_no_wall(library):
    pages = {"/none": "<html><body><h1>Nothing here yet</h1></body></html>"} | lists(range(7))
    assert not library.visit(Books, pages, in_turn=True).warnings
