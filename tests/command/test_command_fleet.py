"""The row for each spider, `status --strict`, and the patch in the report."""

from datetime import UTC, datetime, timedelta

import pytest
from parsel import Selector
from rich.cells import cell_len

from scrapy_selfheal.store.page_types import PageTypeStore
from scrapy_selfheal.store.state import CrawlRecord
from tests.command.printed import printed
from tests.command.project import BOOKS
from tests.report_stores import add_page_type
from tests.sites.classics import pages

DAY = 24
WEEKDAYS = [day * DAY for day in (0, 1, 2, 3, 4, 7, 8, 9, 10, 11)]


def add_crawls(store, hours_ago, items=None, spider="teas", callback="parse"):
    def add(state):
        for n, hours in enumerate(hours_ago):
            started = (datetime.now(UTC) - timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")
            state.add_crawl(CrawlRecord(f"crawl {n}", started, {"healthy": 1}, items=items and items[n]))

    PageTypeStore(store, spider, callback, "teas.example").decide(add)


def test_strict_fails_for_an_empty_store(selfheal):
    assert "It is empty" in selfheal("status", "--strict", code=1).out


def test_strict_fails_while_a_patch_waits(selfheal, repaired):
    assert "A patch waits for: books." in selfheal("status", "--strict", code=1).out
    [row] = selfheal("status", "--json").json["spiders"]
    assert (row["health"], row["audit"], row["days_on_repair"]) == ("repaired", "passed", 0)
    assert (row["items"], row["recent_items"], row["trend"]) == (12, [12, 12], 0)


def test_a_crawl_that_got_no_page_is_the_last_crawl(selfheal, learned, visit):
    selfheal("status", "--strict")
    visit(dict.fromkeys(pages("old"), (500, "text/html", "")))
    [row] = selfheal("status", "--json", code=1).json["spiders"]
    assert (row["items"], row["trend"], row["audit"]) == (0, -1, "failed")


@pytest.mark.parametrize(
    ("starts", "silence", "is_overdue"),
    [
        pytest.param([0, 24, 48], 30, False, id="a little late"),
        pytest.param([0, 24, 48], 50, True, id="two days missed"),
        pytest.param([0, 168, 336], 200, False, id="weekly"),
        pytest.param(WEEKDAYS, 71, False, id="a weekend"),
        pytest.param(WEEKDAYS, 100, True, id="more than a weekend"),
        pytest.param([day * DAY + hour for day in range(3) for hour in range(8)], 16, False, id="a night"),
        pytest.param([0, 24, 48, 800, 824], 50, True, id="after an outage"),
        pytest.param([day * DAY + worker / 100 for day in range(2) for worker in range(4)], 20, False, id="workers"),
        pytest.param([0, 24], 1000, False, id="no rhythm yet"),
    ],
)
def test_a_spider_is_overdue_by_its_own_rhythm(selfheal, opened, store_path, starts, silence, is_overdue):
    add_crawls(opened(store_path), [starts[-1] - start + silence for start in starts])
    assert ("teas is overdue" in selfheal("status", "--strict", code=int(is_overdue)).out) == is_overdue
    assert selfheal("status", "--json").json["spiders"][0]["overdue"] == is_overdue


def test_a_row_adds_up_the_spiders_page_types(selfheal, opened, store_path):
    add_crawls(opened(store_path), [51, 27, 3], [1000, 1200, 800])
    add_crawls(opened(store_path), [51, 27, 3], [400, 200, 250], callback="parse_tin")
    rows = [line.split() for line in selfheal("status").out.splitlines() if line.startswith("teas ")]
    assert rows == [["teas", "healthy", "3", "hours", "ago", "1,050", "-25%", "unjudged", "-"]]


def test_a_fleet_with_long_names_fits_100_columns_and_its_commands_work(selfheal, opened, store_path):
    store, long_name = opened(store_path), "county_planning_applications_" * 4
    for n in range(20):
        add_crawls(store, [1], [5], spider=f"shop_{n}")
    add_page_type(store, long_name, "parse_" + "茶" * 40, kind="failure", status="open", repair=None)
    out = selfheal("status", code=1).out
    assert max(map(cell_len, out.splitlines())) <= 100
    assert out.index("county_planning") < out.index("shop_0") and "shop_0/parse" not in out
    assert selfheal(*printed("show", out), "--json").json["page_type"].startswith(long_name)


def test_the_report_has_the_spiders_row_and_its_patch_or_why_not(project):
    def report(*words):
        project.scrapy("selfheal", "report", "-o", "report.html", *words)
        return Selector((project.folder / "report.html").read_text("utf-8"))

    remark = '# </pre><script>\u202e api_key = "Zq81hTr0wPx55LmNb2"'
    project.write("shop/spiders.py", BOOKS.replace("# as it stands", remark))
    project.crawl(pages("old"))
    project.crawl(pages("new"))
    shown = report()
    name, health, _, items, _, audit, on_repair = shown.css(".fleet tbody tr > *").xpath("normalize-space()").getall()
    assert (name, health, items, audit, on_repair) == ("books", "Repaired", "12", "passed", "0 days")
    assert "span.author" in "".join(shown.css(".diff .removed::text").getall())
    assert ".writer" in "".join(shown.css(".diff .added::text").getall())
    diff = shown.css(".diff pre").xpath("string()").get()
    assert "</pre><script>\\u202e" in diff and "Zq81hTr0w" not in diff
    assert not report("--no-patch").css(".patch")
    project.write("shop/spiders.py", "import a_library_that_is_gone")
    shown = report()
    assert "a_library_that_is_gone" in shown.css(".patch .advice").get() and shown.css(".incident")
