"""A recheck is the one request that the spider would not have made, so it is rare, harmless and bounded."""

import json
import os
import signal
import threading

import pytest
from scrapy import FormRequest, Request, signals
from scrapy.exceptions import IgnoreRequest

from tests.harness import Site
from tests.sites import Details, Visitor, books, details, read_book, stat
from tests.sites.shelves import NEW, Shelves, by_code, right, serve, unhealed

KNOWN, FRESH = range(8), range(20, 26)
PATHS = list(details(FRESH))


def redesigned():
    return details([*KNOWN, *FRESH], "new")


def visit(library, spider, pages, settings=None, **options):
    """Crawls the fresh pages. Returns the result and the rechecks."""
    rechecks = []

    def note(request):
        rechecks.extend([request] * request.meta.get("selfheal_recheck", False))

    connect = {signals.request_reached_downloader: note}
    return library.visit(spider, pages, settings, start=PATHS, connect=connect, **options), rechecks


@pytest.mark.parametrize("concurrency", [1, 16])
def test_three_known_pages_are_fetched_again_and_no_callback_sees_them(library, concurrency):
    settings = {"CONCURRENT_REQUESTS": concurrency}
    library.teach(Details, details(KNOWN), settings)
    result, rechecks = visit(library, Details, redesigned(), settings)
    assert result.items == books(FRESH)
    assert stat(result, "pages/rechecked") == len(rechecks) == 3
    assert {request.url.removeprefix(library.site.url) for request in rechecks} <= set(details(KNOWN))
    assert any("we rechecked 3 known pages: they have changed too" in line for line in result.messages())

    result, rechecks = visit(library, Details, redesigned(), settings)
    assert (result.items, rechecks) == (books(FRESH), [])


def test_a_crawl_with_no_page_in_question_fetches_nothing(library):
    library.teach(Details, details(KNOWN))
    result, rechecks = visit(library, Details, details([*KNOWN, *FRESH]))
    assert (result.items, rechecks, result.warnings) == (books(FRESH), [], [])


@pytest.mark.parametrize("has_changed", [True, False])
def test_known_pages_tell_whether_the_last_page_of_a_crawl_shows_a_change(crawl, site, has_changed):
    crawl(Shelves, start_urls=serve(site, range(6)))
    urls = serve(site, range(10, 14)) + serve(site, [14], NEW)
    site.changed = site.changed if has_changed else {}
    result = crawl(Shelves, {"CONCURRENT_REQUESTS": 1}, start_urls=urls, in_turn=True)
    assert by_code(result.items) == right(range(10, 14)) + (right if has_changed else unhealed)([14])
    assert len(site.rechecked) == (3 if has_changed else 1)


@pytest.mark.parametrize("most", [0, 1])
def test_the_setting_bounds_them_and_a_run_of_changed_pages_is_still_healed(library, most):
    settings = {"SELFHEAL_RECHECK_PAGES": most}
    library.teach(Details, details(KNOWN), settings)
    result, rechecks = visit(library, Details, redesigned(), settings)
    assert len(rechecks) == most
    assert result.items == books(FRESH)


def test_the_pages_that_are_picked_show_the_optional_field(library):
    plain = [number for number in range(60) if not books([number])[0]["award"]][:9]
    awarded = next(number for number in range(30, 60) if books([number])[0]["award"])
    library.teach(Details, details([awarded, *plain]), in_turn=True)
    fresh = [number for number in FRESH if number not in plain]
    pages = details([awarded, *plain, *fresh], "new")
    library.visit(Details, pages, start=list(details(fresh)))
    assert f"/book/{awarded}" in library.site.rechecked


def test_known_pages_that_are_gone_cost_nothing(library):
    library.teach(Details, details(KNOWN))
    result, _ = visit(library, Details, details(FRESH, "new"))
    assert result.items == books(FRESH)
    assert any("none could be had" in line for line in result.messages())


class Failing:
    error = None

    def process_request(self, request, spider=None):
        if request.meta.get("selfheal_recheck"):
            raise self.error


@pytest.mark.parametrize("error", [IgnoreRequest(), ValueError("no"), TimeoutError()], ids=repr)
def test_a_recheck_that_fails_does_not_fail_the_crawl(library, error):
    settings = {"DOWNLOADER_MIDDLEWARES": {type("Refusing", (Failing,), {"error": error}): 10}}
    library.teach(Details, details(KNOWN), settings)
    result, _ = visit(library, Details, redesigned(), settings)
    assert result.items == books(FRESH)
    assert not [record for record in result.records if record.levelname == "ERROR"]


def test_a_known_page_that_never_answers_is_given_up(library):
    release = threading.Event()
    library.teach(Details, details(KNOWN))
    pages = redesigned() | dict.fromkeys(details(KNOWN), lambda: release.wait(60) and "")
    try:
        result, _ = visit(library, Details, pages, {"DOWNLOAD_TIMEOUT": 2, "SELFHEAL_RECHECK_PAGES": 1})
    finally:
        release.set()
    assert result.items == books(FRESH)


class Posting(Details):
    async def start(self):
        for url in self.urls:
            yield FormRequest(url, formdata={"show": "all"})


def test_a_post_is_never_repeated(library):
    library.teach(Posting, details(KNOWN))
    result, _ = visit(library, Posting, redesigned())
    assert library.site.rechecked == []
    assert result.items == books(FRESH)


def test_an_address_with_a_secret_is_never_sent(library):
    library.teach(Details, {f"{path}?access_token=s3cr3t-Value9": page for path, page in details(KNOWN).items()})
    result, _ = visit(library, Details, redesigned())
    assert library.site.rechecked == []
    assert result.items == books(FRESH)


def test_a_recheck_passes_by_the_http_cache(library, tmp_path):
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    library.teach(Details, details(KNOWN), settings)
    result, _ = visit(library, Details, redesigned(), settings)
    assert result.items == books(FRESH)
    assert len(library.site.rechecked) == 3
    assert (result.stats["httpcache/store"], result.stats.get("httpcache/hit", 0)) == (len(FRESH), 0)


class SigningIn(Visitor):
    async def start(self):
        yield Request(self.urls[0].partition("/book")[0] + "/sign-in", self.signed_in, cookies={"member": "7"})

    def signed_in(self, response):
        for url in self.urls:
            yield Request(url, headers={"X-Key": "open"})

    def parse(self, response):
        yield read_book(response)


def test_a_recheck_has_the_login_of_the_crawl(library):
    library.teach(SigningIn, details(KNOWN) | {"/sign-in": "Welcome"}, start=list(details(KNOWN)))
    result, rechecks = visit(library, SigningIn, redesigned() | {"/sign-in": "Welcome"})
    assert result.items == books(FRESH)
    assert [(own.headers["Cookie"], own.headers["X-Key"]) for own in rechecks] == [(b"member=7", b"open")] * 3


def test_a_recheck_goes_through_the_crawls_proxy(library):
    proxy = Site()
    spider = type("Proxied", (Details,), {"meta": {"proxy": proxy.url}})
    try:
        proxy.pages = {library.site.url + path: page for path, page in details(KNOWN).items()}
        library.teach(spider, details(KNOWN))
        proxy.pages = {library.site.url + path: page for path, page in redesigned().items()}
        result, _ = visit(library, spider, redesigned())
    finally:
        proxy.close()
    assert (result.items, len(proxy.rechecked), library.site.served) == (books(FRESH), 3, set())


def test_report_mode_fetches_nothing(library):
    library.teach(Details, details(KNOWN))
    result, rechecks = visit(library, Details, redesigned(), {"SELFHEAL_MODE": "report"})
    assert rechecks == []
    assert result.warnings


def test_a_second_worker_uses_what_the_first_has_found(crawl, site, store_path, start_worker):
    crawl(Shelves, start_urls=serve(site, range(4)))
    urls = serve(site, [*range(4), 10, 11], NEW)
    settings = {"SELFHEAL_STORE": str(store_path)}
    first = start_worker(Shelves, settings, start_urls=urls[4:5]).finish()
    second = start_worker(Shelves, settings, start_urls=urls[5:]).finish()
    assert [worker.stats.get("selfheal/pages/rechecked", 0) for worker in (first, second)] == [3, 0]
    assert by_code(second.items) == right([11])


class StoppingAtARecheck:
    def process_request(self, request, spider=None):
        if request.meta.get("selfheal_recheck"):
            os.kill(os.getpid(), signal.SIGTERM)


def test_a_stop_signal_ends_the_wait(crawl, site, store_path, start_worker, tmp_path):
    release = threading.Event()
    crawl(Shelves, start_urls=serve(site, range(4)))
    known = list(site.pages)
    urls = serve(site, [10], NEW)
    site.changed |= dict.fromkeys(known, lambda: release.wait(120) and "")
    settings = {"SELFHEAL_STORE": str(store_path), "DOWNLOADER_MIDDLEWARES": {StoppingAtARecheck: 10}}
    settings["FEEDS"] = {str(tmp_path / "items.json"): {"format": "json"}}
    try:
        worker = start_worker(Shelves, settings, start_urls=urls).finish()
    finally:
        release.set()
    assert worker.process.exitcode == 0
    assert worker.stats["selfheal/pages/rechecked"] == 1
    assert not [key for key in worker.stats if "Timeout" in key]
    assert isinstance(json.loads((tmp_path / "items.json").read_text()), list)
