"""Bad settings stop a crawl at its start; pages past a limit pass through."""

import pytest
import scrapy
from scrapy.settings import Settings

from scrapy_selfheal.crawl.settings import DEFAULTS, Options
from scrapy_selfheal.page.tree import PageTree
from scrapy_selfheal.policy import TAGS_PER_MB
from tests.sites.shelves import NEW, OLD, Shelves, by_code, page, right, serve, unhealed
from tests.workers import stored_versions

BAD = [
    ("SELFHEAL_MODE", "fix", "SELFHEAL_MODE must be one of heal, report; it is 'fix'"),
    ("SELFHEAL_RECOVERY", "all", "SELFHEAL_RECOVERY must be one of off, basic"),
    ("SELFHEAL_MIN_CONFIDENCE", 70, "SELFHEAL_MIN_CONFIDENCE must be a number from 0 to 1; it is 70"),
    ("SELFHEAL_RECOVERY_THRESHOLD", "nan", "SELFHEAL_RECOVERY_THRESHOLD must be a number"),
    ("SELFHEAL_REQUIRE_APPROVAL", "maybe", "SELFHEAL_REQUIRE_APPROVAL must be True or False"),
    ("SELFHEAL_CLOSE_AFTER_FAILURES", 0.5, "SELFHEAL_CLOSE_AFTER_FAILURES must be a whole number"),
    ("SELFHEAL_MAX_PAGE_SIZE", "5MB", "SELFHEAL_MAX_PAGE_SIZE must be a number"),
    ("SELFHEAL_MAX_STORED_PAGES", True, "SELFHEAL_MAX_STORED_PAGES must be a number"),
    ("SELFHEAL_NOTIFY", {"chat": "json://127.0.0.1/"}, "SELFHEAL_NOTIFY must be an Apprise URL"),
    ("SELFHEAL_PROVENANCE_FIELD", True, "SELFHEAL_PROVENANCE_FIELD must be the name of a field"),
    ("SELFHEAL_STORE", 7, "SELFHEAL_STORE must be a directory, or a redis://"),
    ("SELFHEAL_STORE", __file__, "SELFHEAL_STORE: .* is a file"),
    ("SELFHEAL_STORE", "ftp://127.0.0.1/store", "SELFHEAL_STORE: .* not ftp://"),
    ("SELFHEAL_STORE", "redis://:s3cret@", "SELFHEAL_STORE: The store's Redis URL is malformed"),
    ("SELFHEAL_RECOVER", "full", r"SELFHEAL_RECOVER is not a setting .* Did you mean SELFHEAL_RECOVERY\?"),
    ("SELF_HEAL_MODE", "report", r"Did you mean SELFHEAL_MODE\?"),
    ("selfheal_mode", "report", r"Did you mean SELFHEAL_MODE\?"),
]


@pytest.mark.parametrize(("name", "value", "message"), BAD)
def test_a_bad_setting_stops_the_crawl_before_any_request(crawl, site, name, value, message):
    with pytest.raises(ValueError, match=message) as raised:
        crawl(Shelves, {name: value}, start_urls=serve(site, [0]))
    assert (site.requested, "s3cret" in str(raised.value)) == ([], False)


def test_scrapy_fails_with_the_message(tmp_path, python):
    (tmp_path / "spider.py").write_text("import scrapy\nclass Empty(scrapy.Spider):\n    name = 'empty'\n")
    settings = ['ADDONS={"scrapy_selfheal.Addon": 100}', "SELFHEAL_MODE=fix"]
    done = python("-m", "scrapy", "runspider", "spider.py", *(f"--set={each}" for each in settings), cwd=tmp_path)
    assert done.returncode != 0 or scrapy.version_info < (2, 14)  # 2.13 exits with 0 if a component cannot start
    assert "SELFHEAL_MODE must be one of heal, report" in done.stderr


def test_defaults_may_be_given_as_text_and_other_settings_are_left_alone(tmp_path):
    store = {"SELFHEAL_STORE": tmp_path}
    texts = {name: str(value) for name, value in DEFAULTS.items() if value is not None}
    others = {"IMAGES_STORE": "a", "SELF_MODE": 1, "HEALTH_MODE": 1, "SELENIUM_MODE": 1}
    assert Options.from_settings(Settings(texts | store | others)) == Options.from_settings(Settings(store))


LIMITS = {
    "size": ({"SELFHEAL_MAX_PAGE_SIZE": 5000}, "word " * 1000, "over 5,000 characters"),
    "nodes": ({"SELFHEAL_MAX_PAGE_NODES": 500}, "<br>" * 500, "over 500 elements"),
    "depth": ({}, "<div>" * 450, "over 400 levels"),
}


@pytest.fixture
def flattened(monkeypatch):
    """The URLs of the pages on which the costly work began."""
    urls, original = [], PageTree.__init__
    monkeypatch.setattr(PageTree, "__init__", lambda self, root, url: urls.append(url) or original(self, root, url))
    return urls


@pytest.mark.parametrize("limit", LIMITS)
def test_a_page_past_a_limit_passes_through_unstudied(crawl, site, store_path, flattened, limit):
    settings, excess, message = LIMITS[limit]
    crawl(Shelves, settings, start_urls=serve(site, range(3)))
    taught, numbers = stored_versions(store_path), range(10, 14)
    flattened.clear()
    for layout, expected in ((OLD, right), (NEW, unhealed)):
        site.pages = {f"/shelf/{number}": page(number, layout, excess) for number in numbers}
        result = crawl(Shelves, settings, start_urls=site.urls())
        assert by_code(result.items) == expected(numbers)
        assert [message in each for each in result.warnings] == [True] * (layout == NEW)
    assert (flattened, stored_versions(store_path)) == ([], taught)
    assert len(list(store_path.rglob("*.html.gz"))) == 3


@pytest.mark.parametrize("recovery", ["full", "multiscan"])
def test_a_page_that_takes_too_long_to_recover_passes_through(crawl, site, recovery):
    crawl(Shelves, start_urls=serve(site, range(3)))
    settings = {"SELFHEAL_MAX_RECOVERY_SECONDS": 1e-9, "SELFHEAL_RECOVERY": recovery}
    result = crawl(Shelves, settings, start_urls=serve(site, range(10, 14), NEW))
    assert by_code(result.items) == unhealed(range(10, 14))
    (warning,) = result.warnings
    assert "ran out of time" in warning


def test_huge_pages_are_learned_from_a_few_at_a_time_and_only_once(crawl, site, store_path):
    def visit(numbers):
        site.pages |= {f"/shelf/{number}": page(number, OLD, padding) for number in numbers}
        crawl(Shelves, little_memory, start_urls=[f"{site.url}/shelf/{number}" for number in numbers])

    # Learning may take a quarter of the limit, and two pages fill that.
    little_memory = {"MEMUSAGE_ENABLED": False, "MEMUSAGE_LIMIT_MB": 4}
    padding = "<br>" * (TAGS_PER_MB // 2 - page(0).count("<"))
    visit(range(3))
    (version,) = stored_versions(store_path)
    assert len(version.samples) == 2
    visit(range(3, 6))
    assert stored_versions(store_path) == [version]
    assert crawl(Shelves, little_memory, start_urls=serve(site, [10], NEW)).items == right([10])
