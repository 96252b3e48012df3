"""No secret reaches the store, the log, a command's output or the report, and the items keep theirs."""

import logging
import shutil
from pathlib import Path

import pytest
from scrapy.settings import Settings

from scrapy_selfheal.command.main import main
from scrapy_selfheal.log import logger
from scrapy_selfheal.patching.sources import SourceFile
from scrapy_selfheal.privacy import is_masked
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import state_at
from tests.e2e.test_links import FIRST, catalogue
from tests.e2e.test_privacy import stored_text
from tests.sites import Visitor
from tests.sites.accounts import API_KEY, MARK, NEW, OLD, PARTNER_KEY, Account, page, right, serve

# Release 0.1.0 wrote it, in a crawl of the old layout and one of the new.
RELEASED = Path(__file__).parent / "released_store"


def by_url(items):
    return sorted(items, key=lambda item: item["url"])


@pytest.fixture
def visit(crawl, site):
    def run(numbers, layout, settings=None, spider=Account):
        return crawl(spider, settings, start_urls=serve(site, numbers, layout))

    return run


@pytest.fixture
def shown(store_path, tmp_path, capsys):
    """All that the commands make of the store."""

    def run():
        saved, report = tmp_path / "saved.html", tmp_path / "report.html"
        saved.write_text(page(40, NEW))
        extract = ["extract", "account", str(saved), "--url", f"http://shop.test/book/40?key={API_KEY}"]
        for words in (["status"], ["show", "account"], ["history", "account"], extract, ["report", "-o", str(report)]):
            for form in ([], ["--json"]):
                assert main(words + form, Settings({"SELFHEAL_STORE": str(store_path)})) in (0, 1)
        main(["label", "account", "1", "--draft"], Settings({"SELFHEAL_STORE": str(store_path)}))
        return "".join(capsys.readouterr()) + report.read_text("utf-8")

    return run


@pytest.mark.parametrize(
    "settings",
    [{}, {"SELFHEAL_RESTORE": False}, {"SELFHEAL_LEARNING_MEMORY_MB": 0}, {"SELFHEAL_MAX_STORED_PAGES": 0}],
    ids=["restored", "filled in", "learned late", "no pages"],
)
def test_a_site_full_of_secrets_is_healed_and_none_is_kept(visit, site, store_path, shown, settings):
    results = [visit(range(10, 18), OLD, settings), visit(range(14, 22), OLD, settings)]
    assert [result.warnings for result in results] == [[], []]
    assert MARK.encode() not in stored_text(store_path)
    for numbers in (range(20, 26), range(30, 33)):
        results.append(visit(numbers, NEW, settings))
        assert by_url(results[-1].items) == right(site, numbers)
    assert b"P-7" in stored_text(store_path) and MARK.encode() not in stored_text(store_path)
    assert [line for result in results for line in (*result.messages(), str(result.stats)) if MARK in line] == []
    output = shown()
    assert "P-7520" in output and MARK not in output
    store = open_store(str(store_path))
    assert all(is_masked(incident.url) for incident in state_at(store, store.keys()[0]).incidents)


def test_what_the_first_release_stored_is_masked_when_it_is_shown(store_path, shown):
    shutil.copytree(RELEASED, store_path)
    assert MARK.encode() in stored_text(store_path)
    output = shown().replace(PARTNER_KEY, "")  # a constant there, with nothing to say that it is a secret
    assert "P-7520" in output and MARK not in output


def test_the_first_releases_store_still_heals_and_its_secrets_stay_out_of_the_log(visit, site, store_path):
    shutil.copytree(RELEASED, store_path)
    result = visit(range(30, 33), NEW)
    assert by_url(result.items) == right(site, range(30, 33))
    assert result.warnings and MARK not in "".join(result.messages())


@pytest.mark.parametrize("settings", [{}, {"SELFHEAL_LEARNING_MEMORY_MB": 0}], ids=["learned at once", "learned late"])
def test_a_secret_constant_comes_from_the_running_spider(visit, store_path, settings):
    class WithSource(Account):
        def parse(self, response):
            title, price = response.css("h1::text").get(), response.css(".price::text").get().strip()
            yield {"title": title, "price": price, "source": "https://a.test/?token=Zq81kLm", "api_key": API_KEY}

    visit(range(10, 18), OLD, settings, WithSource)
    items = visit(range(20, 23), NEW, {"SELFHEAL_RESTORE": False}, WithSource).items
    assert [(item["source"], item["api_key"]) for item in items] == [("https://a.test/?token=Zq81kLm", API_KEY)] * 3
    assert MARK.encode() not in stored_text(store_path)


def test_meta_that_the_callback_does_not_read_is_not_stored(visit, store_path):
    visit(range(10, 13), OLD)
    assert b'"meta":{}' in stored_text(store_path) and b"novels" not in stored_text(store_path)


def test_a_traceback_in_the_log_is_masked(caplog):
    try:
        try:
            raise KeyError({"api_key": API_KEY})
        except KeyError as cause:
            raise ValueError(f"cannot read /a?token={API_KEY}") from cause
    except ValueError as error:
        logger.log(logging.ERROR, "failed at %s", f"/b?key={API_KEY}", exc_info=error)
    assert MARK not in caplog.text
    assert all(part in caplog.text for part in ("failed at /b?key=Xx00", "KeyError", "ValueError: cannot read /a"))


def test_a_diff_has_less_context_where_that_leaves_a_secret_out(tmp_path):
    lines = [
        f"API_KEY = '{API_KEY}'",
        "",
        "def parse(response):",
        "    yield response.css('.price')",
        "",
        "done = 1",
        "",
    ]
    (path := tmp_path / "shop.py").write_text(source := "\n".join(lines))
    diff = SourceFile(path, "shop.py").diff(source.replace(".price", ".cost").encode()).decode()
    assert MARK not in diff and "@@ -2,5 +2,5 @@" in diff


def test_links_are_made_again_with_their_secret_arguments(library, store_path):
    class WithKey(Visitor):
        def parse(self, response):
            for link in response.css("li.book a::attr(href)").getall():
                yield response.follow(link, self.parse_book, cb_kwargs={"api_key": API_KEY})

        def parse_book(self, response, api_key):
            yield {"page": response.url, "is_signed": api_key == API_KEY}

    library.teach(WithKey, catalogue(1), start=FIRST)
    wanted = library.visit(WithKey, catalogue(1), start=FIRST).items
    healed = library.visit(WithKey, catalogue(1, "new"), {"SELFHEAL_RESTORE": False}, start=FIRST)
    assert sorted(map(str, healed.items)) == sorted(map(str, wanted)) and wanted[0]["is_signed"]
    assert MARK not in stored_text(store_path).decode() + "".join(healed.messages())
