"""`scrapy selfheal test`. Few tests start its child process; the others judge outputs that they make themselves."""

import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from scrapy import Spider

from scrapy_selfheal.api.listing import page_types
from scrapy_selfheal.offline.job import TrialPage
from scrapy_selfheal.offline.testing import fixtures
from scrapy_selfheal.offline.testing.case import Case, Output, Suite
from scrapy_selfheal.offline.testing.judging import Tried, differences_in
from scrapy_selfheal.offline.testing.spare_links import SpareLinks
from scrapy_selfheal.offline.testing.stored import suite_of
from tests.command.project import BOOKS as BOOKS_SPIDER
from tests.sites import classics
from tests.sites.classics import BOOKS

TOKEN, KEY = "Zq81LmPw02XcVb77RtYu", "k9Hs72mQpX41bNc8"
RESTLESS = """
import hashlib, uuid
from datetime import date, datetime
from scrapy import FormRequest, Spider

class Books(Spider):
    name = "books"
    start_urls = START

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.started = date.today()

    async def start(self):
        self.open_shelves()
        async for request in super().start():
            yield request

    def open_shelves(self):
        self.room = "library"

    def parse(self, response):
        for link in response.css("a.book"):
            yield response.follow(link, self.parse_book, cb_kwargs={"book": {"steps": ["list"], "shelf": self.shelf}})
        yield FormRequest(response.urljoin("/login"), self.ignore, formdata={"page": "2", "pin": self.api_key})

    def ignore(self, response):
        pass

    def parse_book(self, response, book):
        if response.status != 200 or b"text/html" not in response.headers["Content-Type"]:
            return
        token = response.css("[name=csrf_token]::attr(value)").get()
        book["steps"].append("book")
        yield book | {
            "title": response.css("h1.title::text").get(),
            "tags": list({"old", "read", "bound", *response.css("ul.tags li::text").getall()}),
            "found": [self.room, response.meta["depth"], response.meta["download_latency"]],
            "id": uuid.uuid4().hex,
            "seen": datetime.now(),
            "days": [self.started, date.today()],
            "link": f"{response.url}?api_key={self.api_key}",
            "proof": hashlib.sha1(token.encode()).hexdigest(),
        }

class Stamp:
    def process_item(self, item, spider=None):
        item["stamp"] = "stored"
        return item
"""


@pytest.fixture
def suite(opened, store_path):
    def read():
        store = opened(store_path)
        (entry,) = page_types(store)
        return suite_of(entry.page_type_store(store), entry.state)

    return read


def failing(suite, edit=lambda book: book):
    """The fields that fail for a spider which gives each page's book, edited so; '' for whole records."""
    tried = []
    for case in suite.cases:
        book = edit(dict(BOOKS[int(case.page.url.rpartition("/")[2])]))
        tried.append(Tried(case, Output([book] if book else [])))
    return {difference.field for difference in differences_in(suite, tried)}


def sources(suite):
    return {case.source for case in suite.cases}


def test_a_mistake_is_named_and_an_intended_change_is_accepted(project, site):
    project.write("shop/spiders.py", BOOKS_SPIDER)
    assert "nothing to test" in project.scrapy("selfheal", "test", "--from", ".", code=2).err
    project.crawl(site.pages)
    site.requested.clear()
    project.write("shop/spiders.py", BOOKS_SPIDER.replace("span.author", "span.auhtor"))
    printed = project.scrapy("selfheal", "test", "books", code=1).out.splitlines()
    assert printed[0].startswith("FAILED books/parse@127.0.0.1")
    assert printed[1].startswith("  author: differs")
    assert printed[2].endswith("(the spider's own)")
    assert printed[3:] == ["    + null"]
    assert project.json("test", "--update")["updated"]
    assert list(project.json("test")["page_types"][0]["pages"]) == ["accepted"]
    project.write("shop/spiders.py", BOOKS_SPIDER.replace("'price'", "'prize'"))
    assert re.search(
        r'AttributeError.*\n +shop/spiders.py:12: "price"', project.scrapy("selfheal", "test", "--update", code=1).out
    )
    assert not site.requested


def test_an_unchanged_spider_passes_with_times_chance_secrets_and_pipelines(project, site, tmp_path):
    form = f'<input type="hidden" name="csrf_token" value="{TOKEN}"></body>'
    books = {path: page.replace("</body>", form) for path, page in classics.pages("old", BOOKS[:3]).items()}
    site.pages = {"/": "".join(f'<a class="book" href="{path}">A book</a>' for path in books), **books}
    project.write("shop/spiders.py", RESTLESS)
    arguments = ["-a", "shelf=novels", "-a", f"api_key={KEY}"]
    project.scrapy("crawl", "books", *arguments, "-s", 'ITEM_PIPELINES={"shop.spiders.Stamp": 1}')
    folder = tmp_path / "fixtures"
    project.scrapy("selfheal", "test", "--export", folder, *arguments)
    shutil.rmtree(project.folder / ".scrapy")

    today = datetime.now(UTC).astimezone().date().isoformat()
    for file in folder.rglob("*.*"):
        if file.is_file():  # as if it were years ago, and had come through Windows
            text = file.read_text("utf-8")
            assert TOKEN not in text
            assert KEY not in text
            if file.name == "meta.json":
                text = json.dumps(json.loads(text) | {"frozen_time": "2019-03-04T12:00:00"})
            file.write_text(text.replace(today, "2019-03-04"), "utf-8-sig", newline="\r\n")
    listing, book = project.json("test", "--from", folder, "-a", f"api_key={KEY}")["page_types"]
    assert (listing["pages"], listing["not_compared"]) == ({"own": 1}, [])
    assert (book["pages"], book["not_compared"]) == ({"own": 3}, ["id", "proof", "seen", "tags"])
    posted = json.loads((folder / "books.parse@127.0.0.1/test-1/requests.json").read_bytes())[-1]
    assert (posted["method"], posted["body"]) == ("POST", {"page": "2", "pin": "(not stored)"})


def test_a_layout_that_the_site_has_left_is_not_tested(repaired, suite):
    changed = suite()
    known = [page.items for page in changed.key.pages.values()]
    for case in changed.cases:  # nothing but its own old item confirms a page here
        assert case.source == ("confirmed" if case.expected.items in known else "healed")
    assert "confirmed" in sources(changed)
    assert all("product-name" in case.page.html for case in changed.cases)
    assert failing(changed) == set()
    assert failing(changed, lambda book: None) == {""}
    assert failing(changed, lambda book: book | {"price": str(book["price"])}) == {"price"}


@pytest.mark.parametrize("layouts", [("old", "new"), ("new", "old")])
def test_two_live_layouts_are_both_tested(learned, visit, suite, layouts):
    visit(classics.pages(layouts[1]) | classics.pages(layouts[0], BOOKS[:6]))
    mixed = suite()
    assert {"product-name" in case.page.html for case in mixed.cases if case.source == "own"} == {False}
    assert {"product-name" in case.page.html for case in mixed.cases if case.has_changed} == {True}


def test_known_records_judge_a_layout_that_nothing_healed(failed, suite):
    unhealed = suite()
    assert sources(unhealed) == {"known"}
    assert failing(unhealed) == set()
    assert failing(unhealed, lambda book: book | {"price": 1.5} if book == BOOKS[0] else book) == set()
    assert failing(unhealed, lambda book: None) == {""}
    assert failing(unhealed, lambda book: book | {"tags": []}) == {"tags"}
    assert failing(unhealed, lambda book: book | {"code": "BK-9999"}) == {"code"}


def test_a_page_that_a_script_now_fills_in_is_a_changed_one_and_a_robot_check_is_not(learned, visit, suite):
    visit(dict.fromkeys(classics.pages("old"), "<h1>Are you a robot?</h1><div class='g-recaptcha'></div>"))
    assert sources(suite()) == {"own"}
    visit({f"/book/{n}": f"<div id='app' data-id='{n}'></div><script>start({n})</script>" for n in range(len(BOOKS))})
    assert failing(suite(), lambda book: None) == {""}
    assert sources(suite()) == {"known"}


def test_addresses_that_lead_nowhere_must_give_way_to_others(repaired, suite):
    def asking(query):
        return Output(requests=[{"callback": "parse_list", "url": f"http://shop.test/?{query}={n}"} for n in (2, 3)])

    case = replace(suite().cases[0], expected=asking("page"), dead_ends=frozenset({"parse_list"}))
    moved = replace(suite(), cases=[case])
    assert differences_in(moved, [Tried(case, asking("p"))]) == []
    assert [found.field for found in differences_in(moved, [Tried(case, asking("page"))])] == ["url"]


@pytest.mark.parametrize(
    ("given", "source", "passes"),
    [
        (["2", "3", "4", ""], "healed", True),  # only the next page
        (["24", "34", "24", "23"], "confirmed", True),  # more of the pager
        (["2", "3", "4", ""], "own", False),
        (["2", "", "2", "3"], "healed", False),  # only back
        (["29", "3", "4", ""], "healed", False),  # a page that the crawl did not have
    ],
)
def test_a_fix_may_take_other_links_of_a_changed_pager_if_they_reach_the_same_pages(given, source, passes):
    def asking(numbers):
        return Output(requests=[{"callback": "parse", "url": f"http://shop.test/{n}"} for n in numbers])

    expected = enumerate(["2", "34", "24", "3"], 1)
    cases = [Case(TrialPage(f"http://shop.test/{n}", ""), asking(numbers), source) for n, numbers in expected]
    tried = list(map(Tried, cases, map(asking, given)))
    tried = list(map(SpareLinks(tried).noted_in, tried))
    assert (not differences_in(Suite("shop", "shop/parse", cases), tried)) == passes


def test_known_records_judge_a_field_that_healing_has_lost(repaired, suite):
    whole = suite()
    cases = [replace(case, expected=Output([case.expected.items[0] | {"code": None}])) for case in whole.cases]
    partial = replace(whole, cases=cases)
    assert failing(partial) == set()
    assert failing(partial, lambda book: book | {"code": None}) == {"code"}
    assert failing(partial, lambda book: book | {"code": book["title"]}) == {"code"}


def test_json_pages_are_tested_for_items_and_requests(visit, suite):
    class Api(Spider):
        name = "api"

        def parse(self, response):
            yield from ({"title": book["title"]} for book in response.json()["books"])
            yield response.follow("/none", cb_kwargs={})

    visit({"/api": (200, "application/vnd.api+json", json.dumps({"books": BOOKS[:2]}))}, spider=Api)
    api = suite()
    (case,) = api.cases
    assert (case.page.status, case.page.content_type) == (200, "application/vnd.api+json")
    assert case.expected.items == [{"title": book["title"]} for book in BOOKS[:2]]
    assert differences_in(api, [Tried(case, replace(case.expected, items=case.expected.items[::-1]))]) == []
    (lost,) = differences_in(api, [Tried(case, Output(case.expected.items))])
    assert (lost.kind, lost.problem) == ("requests", "0 in place of 1")


def test_fixtures_keep_their_answer_key_and_are_read_by_web_poet(repaired, suite, selfheal, tmp_path):
    from web_poet import WebPage
    from web_poet.testing import Fixture

    selfheal("test", "--export", tmp_path / "out")
    (exported,) = fixtures.suites_in(tmp_path / "out")
    assert exported.key == suite().key
    assert failing(exported, lambda book: book | {"code": "BK-9999"}) == {"code"}
    case = exported.cases[0]
    theirs = Fixture(tmp_path / case.name)
    assert theirs.get_page(WebPage).css("h1::text").get() == theirs.get_expected_output()["title"]
    assert datetime.fromisoformat(theirs.get_meta()["frozen_time"]) == case.page.time

    fixtures.accept({case.name: Output([{"title": "Other"}])})
    kept = theirs.path.rename(theirs.path.with_name("kept"))
    selfheal("test", "--export", tmp_path / "out")
    assert sources(fixtures.suites_in(kept)[0]) == {"accepted"}


@pytest.mark.parametrize(("name", "text"), [("output.json", "[3]"), ("meta.json", "{"), ("requests.json", None)])
def test_a_damaged_fixture_is_named(learned, selfheal, tmp_path, name, text):
    file = tmp_path / selfheal("test", "--export", tmp_path / "out", "--json").json["exported"][0] / name
    file.unlink()
    if text:
        file.write_text(text)
    assert str(file) in selfheal("test", "--from", tmp_path / "out", code=2).err


def test_a_store_without_pages_has_nothing_to_test(learned, selfheal):
    assert "No page type matches" in selfheal("test", "shop", code=2).err
    selfheal("forget", "--pages", "--yes")
    assert "nothing to test" in selfheal("test", code=2).err
