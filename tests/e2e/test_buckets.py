"""Crawls with their store in a bucket, and crawls that find their store empty."""

import pytest

from scrapy_selfheal.crawl import page_type
from tests.buckets import access_to
from tests.sites.shelves import NEW, BySection, Shelves, by_code, right, serve
from tests.workers import type_store


def test_a_healthy_crawl_makes_as_many_calls_however_long_it_is(crawl, site, relay, monkeypatch):
    def calls(pages):
        relay.requests.clear()
        assert crawl(Shelves, {"SELFHEAL_STORE": relay.url}, start_urls=serve(site, range(pages))).warnings == []
        return len(relay.requests)

    assert calls(30) < 150  # most are the uploads of a first crawl
    monkeypatch.setattr(page_type, "POLL", 0)  # as if hours passed between pages
    assert calls(200) < 60


def test_processes_share_a_bucket_by_scrapys_settings(site, bucket_url, minio, start_worker):
    def together(first, layout):
        shares = [range(first + 10 * n, first + 10 * n + 6) for n in range(2)]
        workers = [start_worker(Shelves, settings, start_urls=serve(site, share, *layout)) for share in shares]
        for worker, share in zip(workers, shares, strict=True):
            assert by_code(worker.finish().items) == right(share)
            assert not {"selfheal/errors", "selfheal/store_errors"} & worker.stats.keys()

    settings = {"SELFHEAL_STORE": bucket_url} | access_to(minio.port)
    together(0, [])
    together(100, [NEW])
    stored = type_store(bucket_url)
    state = stored.state()
    assert sorted(each.learned_from for each in state.active()) == ["repair", "spider"]
    assert [sum(record.pages.values()) for record in state.crawls] == [6] * 4
    assert all(stored.store.blob(stored.key, name) for name in state.blobs())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "s3cret-wrong"}, "Signature"),
        ({"SELFHEAL_STORE": "s3://lost"}, "no such bucket"),
    ],
)
def test_a_bucket_that_refuses_costs_no_item_and_shows_no_secret(crawl, site, bucket_url, minio, settings, cause):
    settings = {"SELFHEAL_STORE": bucket_url} | access_to(minio.port) | settings
    result = crawl(Shelves, settings, start_urls=serve(site, range(3)))
    assert by_code(result.items) == right(range(3))
    assert cause in result.warnings[0]
    assert not any("Nothing is known" in message for message in result.messages())
    assert "s3cret" not in repr([vars(record) for record in result.records] + [result.stats])


def test_a_silent_bucket_is_not_waited_for_by_each_page_type(crawl, site, relay):
    relay.answer = lambda request: request.rfile.read() or (503, {}, b"")  # until the client gives up
    settings = {"SELFHEAL_STORE": f"{relay.url}?timeout=0.1"}
    result = crawl(BySection, settings, start_urls=serve(site, range(8)), section=1)
    assert by_code(result.items) == right(range(8))
    (warning,) = result.warnings
    assert "Timeout" in warning
    assert len(relay.requests) < 24  # a call is tried four times


@pytest.mark.parametrize("name", ["shelves-2", "полки"])
def test_a_crawl_that_starts_with_nothing_known_says_so_once(crawl, site, store_path, name):
    def lines(**arguments):
        result = crawl(BySection, start_urls=serve(site, [0, 10]), **arguments)
        return [message for message in result.messages() if message.startswith("Nothing is known")]

    (line,) = lines(name=name)
    assert f"of {name} in the store at {store_path}," in line and "\n" not in line
    assert lines(name=name) == []
    assert len(lines()) == 1  # what other spiders have stored is of no use
