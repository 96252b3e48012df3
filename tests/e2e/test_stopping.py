"""The end of a crawl waits for no learning, and a stop signal for no slow work at all."""

import asyncio
import json
import os
import signal
import threading

import pytest
from scrapy import signals

from scrapy_selfheal.crawl import buffer, closing
from scrapy_selfheal.crawl.sync import SyncJob
from scrapy_selfheal.deciding import locate
from scrapy_selfheal.ways import renamed
from tests.sites import Details, Visitor, books, details, read_book
from tests.sites.shelves import NEW, Shelves, by_code, right, serve, unhealed
from tests.workers import type_store


def test_feeds_close_while_the_last_samples_are_still_learned_from(library, monkeypatch, tmp_path):
    def learn(job):
        outcomes.append(closed.wait(60))
        return real(job)

    def on_closed():
        closed.set()

    closed, outcomes, real = threading.Event(), [], SyncJob.learn
    monkeypatch.setattr(SyncJob, "learn", learn)
    monkeypatch.setattr(closing, "_LONGEST_WAIT", 120)
    feeds = {"FEEDS": {str(tmp_path / "items.json"): {"format": "json"}}}
    library.teach(Details, details(range(2)), feeds, connect={signals.feed_exporter_closed: on_closed})
    assert outcomes == [True]


def stop_in(what):
    """Makes some work never end, and the process get SIGTERM once it has begun."""

    def forever(*arguments):
        if first.acquire(blocking=False):  # a second signal would force the exit
            os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait()

    first = threading.Lock()
    steps = {"learning": [(SyncJob, "learn")], "recovery": [(renamed, "align"), (locate, "recover")]}
    for holder, name in steps[what]:
        setattr(holder, name, forever)


def test_a_stop_signal_ends_learning_and_keeps_the_feed_and_the_samples(
    crawl, site, store_path, start_worker, tmp_path
):
    settings = {"SELFHEAL_STORE": str(store_path), "FEEDS": {str(tmp_path / "items.json"): {"format": "json"}}}
    worker = start_worker(Shelves, settings, (stop_in, "learning"), start_urls=serve(site, range(3))).finish()
    assert (worker.process.exitcode, worker.warnings) == (0, [])
    assert by_code(json.loads((tmp_path / "items.json").read_text())) == right(range(3))
    assert [len(kept.samples) for kept in type_store(store_path).state().unlearned] == [3]
    assert by_code(crawl(Shelves, start_urls=serve(site, [10], NEW)).items) == right([10])


@pytest.mark.parametrize("restores", [True, False], ids=["before the callback", "after it"])
def test_a_stop_signal_lets_a_page_go_on_as_it_is(crawl, site, store_path, start_worker, restores):
    crawl(Shelves, start_urls=serve(site, range(3)))
    urls = serve(site, [10], NEW)
    settings = {"SELFHEAL_STORE": str(store_path), "SELFHEAL_RESTORE": restores, "SELFHEAL_RECHECK_PAGES": 0}
    worker = start_worker(Shelves, settings, (stop_in, "recovery"), start_urls=urls).finish()
    assert (worker.process.exitcode, by_code(worker.items)) == (0, unhealed([10]))
    assert worker.stats["selfheal/pages/unwatched"] == 1


class Stopping(Visitor):
    """Stops the crawl while its item is held, and goes on only once that has come through."""

    async def parse(self, response):
        yield read_book(response)
        if self._scraped:
            self.crawler.stop()
            await asyncio.wait_for(self._scraped.wait(), 60)


@pytest.mark.filterwarnings("ignore:Crawler.stop")
def test_held_output_is_let_go_at_a_stop(library, monkeypatch):
    def on_scraped():
        scraped.set()

    library.teach(Stopping, details(range(10)), _scraped=None)
    monkeypatch.setattr(buffer, "_HOLD_IN_DOUBT", 120)
    scraped, pages = asyncio.Event(), details([12], change=lambda html: html.replace('"price"', '"cost"'))
    connect = {signals.item_scraped: on_scraped}
    result = library.visit(Stopping, pages, {"SELFHEAL_RESTORE": False}, connect=connect, _scraped=scraped)
    assert result.items == [books([12])[0] | {"price": None}]
    assert "spider_exceptions/TimeoutError" not in result.stats
