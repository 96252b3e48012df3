"""Several crawls at once on one store, and many page types in one crawl."""

import threading

import pytest
import scrapy

from scrapy_selfheal.crawl import page_type, registry
from scrapy_selfheal.crawl.sync import SyncJob
from scrapy_selfheal.store.directory import DirectoryStore
from scrapy_selfheal.store.errors import StoreUnavailable
from tests.sites.shelves import NEW, BySection, Shelves, by_code, page, read_shelf, right, serve
from tests.workers import states, stored_versions, type_store, wait_until


def test_processes_share_a_directory(site, store_path, start_worker):
    def together(first, layout):
        shares = [range(first + 10 * n, first + 10 * n + 6) for n in range(3)]
        settings = {"SELFHEAL_STORE": str(store_path)}
        workers = [start_worker(Shelves, settings, start_urls=serve(site, share, *layout)) for share in shares]
        for worker, share in zip(workers, shares, strict=True):
            assert by_code(worker.finish().items) == right(share)
            assert not {"selfheal/errors", "selfheal/store_errors"} & worker.stats.keys()
        return workers

    assert not any(worker.warnings for worker in together(0, []))
    assert sum(worker.stats.get("selfheal/repairs/promoted", 0) for worker in together(100, [NEW])) == 1
    stored = type_store(store_path)
    state = stored.state()
    assert sorted(each.learned_from for each in state.active()) == ["repair", "spider"]
    assert all(stored.samples(each) for each in state.active())
    assert [(each.status, each.pages) for each in state.incidents] == [("repaired", 18)]
    assert [sum(record.pages.values()) for record in state.crawls] == [6] * 6
    assert {path.name for path in (store_path / stored.key).iterdir()} == {"document.json", *state.blobs()}


@pytest.fixture
def meanwhile(store_path, start_worker):
    """Gives a function that runs another worker's whole crawl."""
    return lambda urls: lambda: start_worker(Shelves, {"SELFHEAL_STORE": str(store_path)}, start_urls=urls).finish()


def test_a_worker_that_has_seen_one_page_heals_with_what_another_learned(crawl, site, store_path, meanwhile):
    urls, other = serve(site, [0]), meanwhile(serve(site, range(1, 4)))
    urls += serve(site, range(10, 13), NEW)
    site.pages["/shelf/10"] = lambda: other() and page(10, NEW)
    result = crawl(Shelves, start_urls=urls, in_turn=True)
    assert by_code(result.items) == right([0, *range(10, 13)])


def test_a_worker_that_saw_only_old_pages_leaves_anothers_incident_open(crawl, site, store_path, meanwhile):
    crawl(Shelves, start_urls=serve(site, range(3)))
    crawl(Shelves, start_urls=serve(site, range(3)), events={1: meanwhile(serve(site, [10], NEW))})
    assert [each.status for each in type_store(store_path).state().incidents] == ["repaired"]


class Waiting(Shelves):
    """Stays open without requests, as the workers of a queue do, until its repair is stored."""

    def parse(self, response):
        yield from read_shelf(response)

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.wait, scrapy.signals.spider_idle)
        return spider

    def wait(self):
        self.crawler.stats.inc_value("idle")
        if self._until and not self._until() and self.crawler.stats.get_value("idle") < 20:
            raise scrapy.exceptions.DontCloseSpider


def test_an_idle_worker_stores_what_it_has(crawl, site, store_path, monkeypatch):
    monkeypatch.setattr(page_type, "POLL", 0)
    result = crawl(Waiting, start_urls=serve(site, [0]), _until=lambda: stored_versions(store_path))
    assert result.stats["idle"] < 20


FEW_IN_MEMORY = {"SELFHEAL_MAX_PAGE_TYPES_IN_MEMORY": 1}


def test_page_types_that_leave_memory_lose_nothing(crawl, site, store_path):
    old, new = ([10 * part + n for n in laps for part in range(3)] for laps in (range(3), range(5, 7)))
    assert by_code(crawl(BySection, FEW_IN_MEMORY, start_urls=serve(site, old), in_turn=True).items) == right(old)
    result = crawl(BySection, FEW_IN_MEMORY, start_urls=serve(site, new, NEW), in_turn=True)
    assert by_code(result.items) == right(new)
    assert len(result.warnings) == 3
    for state in states(store_path):
        assert [record.pages for record in state.crawls] == [{"healthy": 3}, {"healed": 2}]
        assert [each.status for each in state.incidents] == ["repaired"]
    crawl(BySection, FEW_IN_MEMORY, start_urls=serve(site, [1, 11, 21]))
    assert [each.status for state in states(store_path) for each in state.incidents] == ["closed"] * 3


def test_a_page_type_that_leaves_memory_during_an_outage_is_stored_after_it(crawl, site, store_path, monkeypatch):
    def refuse_once_asked(*arguments):
        refused.append(True)
        raise StoreUnavailable("No space left")

    def end_outage():
        wait_until(lambda: refused, "a write has failed")
        outage.undo()
        return page(12)

    urls = serve(site, [0, 10, 11, 12])
    site.pages["/shelf/12"] = end_outage  # in the server's thread, as the crawl's must stay free to start the write
    refused, outage = [], pytest.MonkeyPatch()
    outage.setattr(DirectoryStore, "update", refuse_once_asked)
    try:
        crawl(BySection, FEW_IN_MEMORY, start_urls=urls, in_turn=True)
    finally:
        outage.undo()
    assert [bool(state.active()) for state in states(store_path)] == [True, True]


NINE_SECTIONS = [10 * part + n for part in range(9) for n in (0, 1)]


@pytest.fixture
def crawl_while_nothing_is_saved(crawl, site, monkeypatch):
    """Gives a function that crawls nine page types, whose saving ends only after the last item."""

    def item_scraped():
        scraped.append(True)
        if len(scraped) == len(right(NINE_SECTIONS)):
            all_scraped.set()

    scraped, all_scraped, run = [], threading.Event(), SyncJob.save
    monkeypatch.setattr(SyncJob, "save", lambda *arguments: all_scraped.wait(200) and run(*arguments))
    connect = {scrapy.signals.item_scraped: item_scraped}
    one_by_one = {"CONCURRENT_REQUESTS": 1, "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1}  # pages under way keep their types
    urls = serve(site, NINE_SECTIONS)
    return lambda: crawl(BySection, FEW_IN_MEMORY | one_by_one, connect=connect, start_urls=urls, in_turn=True)


def test_no_page_waits_for_learning_that_falls_behind(crawl_while_nothing_is_saved, store_path, monkeypatch):
    monkeypatch.setattr(registry, "_LEAST_ROOM", 1)
    result = crawl_while_nothing_is_saved()
    assert (by_code(result.items), result.warnings) == (right(NINE_SECTIONS), [])
    learned, unsaved = (
        sum(bool(state.active()) for state in states(store_path)),
        result.stats["selfheal/page_types/unsaved"],
    )
    assert (learned, unsaved) == (6, 3)


def test_page_types_that_queue_to_leave_memory_store_samples_and_still_heal(
    crawl_while_nothing_is_saved, crawl, site, store_path, monkeypatch
):
    monkeypatch.setattr(registry, "_MOST_LEARNING", 2)
    assert "selfheal/page_types/unsaved" not in crawl_while_nothing_is_saved().stats
    stored = sorted((bool(state.active()), bool(state.unlearned)) for state in states(store_path))
    assert stored == [(False, True)] * 6 + [(True, False)] * 3
    changed = crawl(BySection, FEW_IN_MEMORY, start_urls=serve(site, NINE_SECTIONS, NEW), in_turn=True)
    assert by_code(changed.items) == right(NINE_SECTIONS)
