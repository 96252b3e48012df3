"""What the report says about a store."""

import shlex

import pytest
import scrapy
from parsel import Selector

from scrapy_selfheal import SelfHealMiddleware
from scrapy_selfheal.report.chart import chart_of
from scrapy_selfheal.report.document import MOST_COMPARISONS, write_report
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import StateUpdate
from scrapy_selfheal.store.state import CrawlRecord, FieldReport
from tests.report_stores import TEAS, add_page_type, new_page, old_page


@pytest.fixture
def store(store_path):
    return open_store(str(store_path))


@pytest.fixture
def report(store, tmp_path):
    def write(**options):
        path = tmp_path / "new folder" / "report.html"
        write_report(store, path, **options)
        return Selector(path.read_text("utf-8"))

    return write


def texts(scope, css):
    return scope.css(css).xpath("normalize-space()").getall()


def marks(report, field):
    """On each saved page."""
    pages = map(Selector, report.css("iframe::attr(srcdoc)").getall())
    return [page.css(f"selfheal-mark[data-selfheal-field={field}]::text").getall() for page in pages]


def pasted(report, html):
    """What the code behind "Copy all" reads from the last record of a page."""
    names = {"response": Selector(html)}
    exec(report.css(".selectors header .copy::attr(data-copy)").get(), names)
    return {"name": names["name"], "price": names["price"]}


class TeaSpider(scrapy.Spider):
    name = "teas"

    def parse(self, response):
        for row in response.css("tr"):
            yield {"name": row.css(".name::text").get(), "price": row.css(".price::text").get()}


def test_a_healed_crawl_is_shown_and_its_selectors_work(crawl, site, report):
    shelves = {
        f"/{n}": [{"name": f"{tea['name']} no. {n}", "price": f"{n}{tea['price']}"} for tea in TEAS] for n in (1, 2, 3)
    }
    for layout in (old_page, new_page):
        site.pages = {path: layout(teas) for path, teas in shelves.items()}
        crawl(TeaSpider, start_urls=site.urls())
    page = report()

    assert texts(page, "h1") == ["1 change repaired, and no incident is open"]
    assert [title.partition("UTC: ")[2] for title in texts(page, ".plot title")] == ["3 healthy", "3 healed"]
    before, after, _ = texts(page, ".pane .address")
    assert texts(page, ".restored summary") == ["The page that the callback got"]
    assert before == after
    teas = shelves[after.removeprefix(site.url)]
    for field in ("name", "price"):
        assert marks(page, field)[:2] == [[tea[field] for tea in teas]] * 2
    assert pasted(page, new_page(teas)) == teas[-1]


def test_a_change_without_a_repair_gets_selectors_from_its_page(crawl, site, report):
    for page in (old_page(), new_page()):
        site.pages["/"] = page
        crawl(TeaSpider, {"ADDONS": {}, "SPIDER_MIDDLEWARES": {SelfHealMiddleware: 950}}, start_urls=site.urls())
    page = report()
    assert texts(page, ".incident .pill") == ["Needs a person"]
    assert "this page only" in texts(page, ".selectors header")[0]
    assert pasted(page, new_page()) == TEAS[-1]


def test_the_table_gives_values_evidence_and_reasons(store, report):
    add_page_type(store)
    prices = "12.50 8.25 19.00"
    cells = report().css(".fields tbody tr")[1].xpath("*")
    assert [" ".join("  ".join(cell.css("::text").getall()).split()) for cell in cells] == [
        *("price", prices, prices),
        *("Wrong value replaced", "confirmed on 2 of 3 known records", "it has the same form as before"),
    ]


def test_a_field_is_not_called_gone_when_the_repair_reads_it(store, report):
    add_page_type(store, fields={"price": FieldReport("gone", ["1.00"]), "stock": FieldReport("gone", ["4"])})
    assert texts(report(), ".outcome") == ["Not affected", "Read by the repair", "Gone from the page"]


def test_an_empty_store_says_what_to_do(report, store_path):
    page = report()
    assert texts(page, "h1") == ["Nothing has been learned yet"]
    assert "SELFHEAL_STORE" in texts(page, ".empty")[0]
    assert not store_path.exists()


def test_an_unreadable_page_type_is_named_beside_the_others(store, store_path, report):
    add_page_type(store, "teas")
    broken = add_page_type(store, "coffees").key
    for file in (store_path / broken).glob("*.json"):
        file.write_text("{")
    page = report()
    assert texts(page, "h1") == ["1 page type cannot be read"]
    assert texts(page, ".unreadable dt") == [broken]
    assert "truncated" in texts(page, ".unreadable dd")[0]
    assert texts(page, ".spider h2") == ["teas"]


def test_a_lost_page_leaves_the_rest_of_its_incident(store, store_path, report):
    type_store = add_page_type(store)
    next(store_path.rglob(type_store.state().incidents[0].before.page)).unlink()
    page = report()
    assert "is missing" in texts(page, ".missing")[0]
    assert marks(page, "name") == [[tea["name"] for tea in TEAS]]
    assert "Old name" in texts(page, ".value")


def test_an_incident_without_pages_keeps_its_table(store, report):
    add_page_type(store, sample=None, before=None)
    page = report()
    assert not page.css(".panes, .left-out")
    assert texts(page, ".value") == ["Old name", "Smoked oolong", "1.00", "12.50"]


@pytest.mark.parametrize(
    ("incident", "status", "command"),
    [
        ({"kind": "failure", "status": "open", "repair": None}, "Needs a person", "label teas/parse@teas.example 1"),
        ({"kind": "content", "status": "open", "repair": None}, "Needs a person", "relearn teas/parse@teas.example"),
        ({"status": "awaiting approval"}, "Awaiting approval", "approve teas/parse@teas.example 1"),
        ({}, "Repaired", "rollback teas/parse@teas.example 1"),
    ],
)
def test_each_incident_offers_its_command(store, report, incident, status, command):
    add_page_type(store, **incident)
    page = report()
    assert texts(page, ".incident .pill") == [status]
    assert page.css(".command .copy::attr(data-copy)").getall() == [f"scrapy selfheal {command}"]


def test_a_failed_page_is_shown_without_highlights(store, report):
    add_page_type(store, page="<h1>Closed for the winter</h1>", kind="failure", status="open", repair=None, fields={})
    page = report()
    assert marks(page, "name") == [[tea["name"] for tea in TEAS], []]
    assert "No field was found on this page." in texts(page, ".notes li")
    assert not page.css(".selectors")


def test_a_block_is_not_called_a_change(store, report):
    add_page_type(store, kind="no data", status="open", detail="a robot check", repair=None, sample=None, fields={})
    page = report()
    assert "a robot check" in texts(page, ".facts dd")
    assert "blocking" in texts(page, ".advice")[0]
    assert not page.css("iframe, .fields, .command")


def test_a_rolled_back_repair_offers_no_selectors(store, report):
    type_store = add_page_type(store, status="open")
    type_store.commit([StateUpdate(lambda state, _: setattr(state.versions[0], "status", "rolled back"))])
    assert not report().css(".selectors")


def test_a_closed_incident_is_folded_away(store, report):
    add_page_type(store, status="closed", resolution="the spider works again")
    page = report()
    assert texts(page, ".page-type > summary .pill") == ["Healthy"]
    assert "the spider works again" in texts(page, ".incident:not([open]) .advice")[0]


def test_the_most_pressing_come_first_and_get_the_pages(store, report):
    opened = [f"d{n:02}" for n in range(MOST_COMPARISONS - 1)]
    statuses = {"a": "closed", "b": "repaired", "c": "awaiting approval"} | dict.fromkeys(opened, "open")
    for spider, status in statuses.items():
        add_page_type(store, spider, status=status)
    page = report()
    assert texts(page, "h1") == [f"{MOST_COMPARISONS} incidents need a person"]
    assert texts(page, ".spider h2") == [*opened, "c", "b", "a"]
    assert [len(spider.css("iframe")) for spider in page.css(".spider")] == [2] * MOST_COMPARISONS + [0, 0]
    assert texts(page, ".left-out code")[0] == "scrapy selfheal report b/parse@teas.example"


def test_keys_choose_page_types_and_progress_hears_of_each(store, report):
    keys = [add_page_type(store, spider).key for spider in "abc"]
    keys[0] = "forgotten-meanwhile"
    done = []
    assert texts(report(keys=keys, progress=done.append), ".spider h2") == ["b", "c"]
    assert done == keys


def test_stored_text_stays_text(store, report):
    text = """<u id="x">'$(tea)' & {{ 1 }}</u>"""
    add_page_type(store, text, text, text, detail=text, fields={text: FieldReport("filled", [text], [text], 0.5, text)})
    page = report()
    assert not page.css("u")
    assert texts(page, ".spider h2") == [text]
    assert texts(page, ".value").count(text) == 2
    assert shlex.split(page.css(".undo .copy::attr(data-copy)").get())[3:] == [f"{text}/{text}@{text}", "1"]


def test_a_path_that_cannot_be_written_raises(store, tmp_path):
    with pytest.raises(IsADirectoryError):
        write_report(store, tmp_path)


def test_a_crawl_is_one_bar_across_page_types():
    chart = chart_of(
        [
            CrawlRecord("b", "2026-02-01T00:00:00Z", {"healthy": 30}),
            CrawlRecord("a", "2026-01-01T00:00:00Z", {"healthy": 20}),
            CrawlRecord("b", "2026-02-01T00:00:00Z", {"healed": 10}),
        ]
    )
    assert [bar.segments for bar in chart.bars] == [[("healthy", 50, 50)], [("healthy", 25, 75), ("healed", 0, 25)]]


def test_one_failure_among_thousands_shows():
    (bar,) = chart_of([CrawlRecord("a", "", {"healthy": 9999, "failed": 1})]).bars
    assert bar.segments[1].height > 3
    assert sum(segment.height for segment in bar.segments) == pytest.approx(100, abs=0.2)
