"""Workers' syncs in a chosen order, which real crawls cannot arrange."""

from functools import partial

import pytest

from scrapy_selfheal.crawl.sync import SyncedState, SyncJob
from scrapy_selfheal.learning.batches import SampleBatch
from scrapy_selfheal.model.history import Progress
from scrapy_selfheal.outputs import Subject
from scrapy_selfheal.policy import Policy
from scrapy_selfheal.store import transitions
from scrapy_selfheal.store.errors import StoreUnavailable
from scrapy_selfheal.store.page_types import PageTypeStore
from scrapy_selfheal.store.state import CrawlRecord, Layout
from scrapy_selfheal.wrapper.samples import Sample
from tests.sites.shelves import page, shelf

TABLE = "<tr class='row'><td class='a'>{title}</td><td class='b'>{price}</td><td class='c'>{code}</td></tr>"


def in_a_table(number):
    rows = "".join(TABLE.format(**item) for item in shelf(number))
    return f"<html><body><div id='x'><section><table class='grid'>{rows}</table></section></div></body></html>"


@pytest.fixture
def worker(store):
    return lambda: SyncedState(PageTypeStore(store, "shelves", "parse", "shop.example"), Policy())


def begin(synced, numbers=(), render=page, fields=("title", "price", "code"), via=""):
    """A sync that learns from these pages."""
    samples = [
        Sample.of_items(
            render(n), f"https://shop.example/{n}", [{key: item[key] for key in fields} for item in shelf(n)], {}
        )
        for n in numbers
    ]
    synced.known.samples.take = lambda: (
        [SampleBatch(Subject("item:dict", via), "spider", samples=samples)] if samples else []
    )
    return SyncJob(synced)


def run(work):
    work.save(work.learn())
    return work.finish()


@pytest.mark.parametrize(
    ("render", "fields", "kept"),
    [
        (page, ("title", "price", "code"), False),
        (in_a_table, ("title", "price", "code"), True),
        (in_a_table, ("title",), False),
    ],
    ids=["the same layout", "another layout", "another layout that lacks fields"],
)
def test_the_first_worker_to_learn_a_layout_wins(worker, render, fields, kept):
    first, second = worker(), worker()
    jobs = begin(first, [1, 2]), begin(second, [3, 4], render, fields)
    assert [len(run(work).promoted) for work in jobs] == [1, kept]
    assert len(second.known.contents) == len(second.type_store.state().active()) == 1 + kept
    assert first.known.contents.keys() <= second.known.contents.keys()


def test_one_batch_may_teach_two_layouts(worker):
    outcome = run(begin(worker(), range(4), lambda number: (page if number % 2 else in_a_table)(number)))
    assert [version.number for _, version in outcome.promoted] == [1, 2]


@pytest.mark.parametrize(("is_met_meanwhile", "statuses"), [(False, ("closed", "retired")), (True, ("open", "active"))])
def test_a_mended_spider_retires_a_wrapper_of_reads_unless_another_worker_needs_it(worker, is_met_meanwhile, statuses):
    reads = Subject("item:dict", "1a2b3c4d")
    sighting = transitions.Sighting("key", reads, "change", "https://shop.example/1", "", {}, (), [], None)
    earlier = worker()
    earlier.known.update(lambda state, _: state.layouts.append(Layout("", ["item:dict"], 2, frozenset(), [])))
    earlier.known.update(partial(transitions.record, sighting))
    run(begin(earlier, [1, 2], via=reads.via))

    mended, unmended = worker(), worker()
    if is_met_meanwhile:
        unmended.known.update(lambda state, _: setattr(state.incident("key"), "pages", 5))
        run(begin(unmended))
    mended.known.progresses["item:dict"] = Progress(pages=3, worked=3)
    mended.known.incidents.close_incidents(has_passed=True, has_met_new_code=True)
    run(begin(mended))
    stored = mended.type_store.state()
    assert (stored.incident("key").status, stored.versions[0].status) == statuses


def test_a_change_that_cannot_be_stored_holds_up_no_other(worker):
    synced = worker()
    synced.known.update(lambda state, _: setattr(state, "healthy_items", object()))
    outcome = run(begin(synced, [1, 2]))
    assert ([type(error) for error in outcome.errors], synced.known.updates) == ([TypeError], [])
    assert len(synced.type_store.state().active()) == 1


@pytest.mark.parametrize("location", ["redis"], indirect=True)
def test_a_key_that_redis_loses_just_before_a_write_is_put_back(worker, store, redis_client, monkeypatch):
    def lose_then_update(key, change):
        monkeypatch.undo()
        redis_client.flushdb()
        store.update(key, change)

    synced = worker()
    run(begin(synced, [1, 2]))
    synced.known.update(lambda state, _: state.add_crawl(CrawlRecord("a", "", {"healthy": 2})))
    monkeypatch.setattr(store, "update", lose_then_update)
    assert [type(error) for error in run(begin(synced)).errors] == [StoreUnavailable]
    assert run(begin(synced)).errors == []
    found = synced.type_store.snapshot()
    assert (len(found.contents), [record.pages for record in found.state.crawls]) == (1, [{"healthy": 2}])
