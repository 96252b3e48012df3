"""The server of the store goes away and comes back in the middle of a crawl."""

import shutil
import signal
from itertools import count

import pytest

from scrapy_selfheal.crawl import page_type
from scrapy_selfheal.store import bucket_client
from tests.sites.shelves import NEW, Shelves, by_code, right, serve, unhealed
from tests.workers import stored_versions, type_store


@pytest.fixture(params=["redis_server", "relay"], ids=["redis", "bucket"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def settings(server, monkeypatch):
    monkeypatch.setattr(page_type, "POLL", 0)  # every page looks at the store
    monkeypatch.setattr(bucket_client, "_REST", 0)
    return {"SELFHEAL_STORE": server.url}


def about_the_store(result):
    return [each for each in result.warnings if "redis://" in each or "s3://" in each]


def test_what_is_learned_while_the_server_is_away_is_stored_later(crawl, site, server, settings):
    server.stop()
    urls = serve(site, range(5)) + serve(site, range(10, 16), NEW)
    result = crawl(Shelves, settings, start_urls=urls, events={15: server.start}, in_turn=True)
    assert by_code(result.items) == right([*range(5), *range(10, 16)])
    (warning,) = about_the_store(result)
    assert "refused" in warning
    stored = type_store(server.url)
    state = stored.state()
    assert sorted(each.learned_from for each in state.active()) == ["repair", "spider"]
    assert all(len(stored.samples(each)) >= 3 for each in state.active())
    assert [each.status for each in state.incidents] == ["repaired"]
    later = crawl(Shelves, settings, start_urls=serve(site, [20], NEW))
    assert (later.items, later.stats.get("selfheal/repairs/promoted")) == (right([20]), None)


def test_a_repair_made_during_an_outage_is_stored_after_it(crawl, site, server, settings):
    crawl(Shelves, settings, start_urls=serve(site, range(3)))
    numbers, turns = range(10, 20), count(1)

    def in_each_callback():
        """Pages that wait for the proof of the change may then come in any order."""
        {3: server.kill, 10: server.start}.get(next(turns), lambda: None)()

    result = crawl(
        Shelves,
        settings,
        start_urls=serve(site, numbers, NEW),
        events=dict.fromkeys(numbers, in_each_callback),
        in_turn=True,
    )
    assert by_code(result.items) == right(numbers)
    assert len(about_the_store(result)) == 1
    assert [each.learned_from for each in stored_versions(server.url)] == ["spider", "repair"]


def test_broken_pages_seen_during_an_outage_teach_nothing(crawl, site, server, settings):
    crawl(Shelves, settings, start_urls=serve(site, range(3)))
    taught = stored_versions(server.url)
    server.stop()
    result = crawl(
        Shelves, settings, start_urls=serve(site, range(10, 16), NEW), events={15: server.start}, in_turn=True
    )
    assert by_code(result.items)[:20] == unhealed(range(10, 14))
    assert stored_versions(server.url, "spider") == taught
    assert crawl(Shelves, settings, start_urls=serve(site, [20], NEW)).items == right([20])


@pytest.mark.parametrize("server", ["redis_server"], indirect=True)
def test_a_redis_that_comes_back_empty_gets_the_wrappers_back(crawl, site, redis_server, settings):
    def restart_empty():
        redis_server.kill()
        shutil.rmtree(redis_server.directory)
        redis_server.directory.mkdir()
        redis_server.start()

    crawl(Shelves, settings, start_urls=serve(site, range(3)))
    (taught,) = stored_versions(redis_server.url)
    result = crawl(
        Shelves, settings, start_urls=serve(site, range(10, 16), NEW), events={13: restart_empty}, in_turn=True
    )
    assert by_code(result.items) == right(range(10, 16))
    assert [each.blob for each in stored_versions(redis_server.url, "spider")] == [taught.blob]


def test_a_page_type_that_is_forgotten_on_purpose_is_not_put_back(crawl, site, server, settings):
    crawl(Shelves, settings, start_urls=serve(site, range(3)))
    stored = type_store(server.url)
    crawl(Shelves, settings, start_urls=serve(site, [0]), events={0: lambda: stored.store.delete(stored.key)})
    assert stored_versions(server.url) == []


def test_a_frozen_redis_is_waited_for_once_not_for_each_page_type(crawl, site, redis_server):
    class ByShelf(Shelves):
        async def start(self):
            async for request in super().start():
                yield request.replace(meta={"selfheal_page_type": request.url.rpartition("/")[2]})

    redis_server.process.send_signal(signal.SIGSTOP)
    url = f"{redis_server.url}?socket_timeout=0.2"
    result = crawl(ByShelf, {"SELFHEAL_STORE": url}, start_urls=serve(site, range(8)))
    assert by_code(result.items) == right(range(8))
    (warning,) = about_the_store(result)
    assert "Timeout" in warning
    redis_server.process.send_signal(signal.SIGCONT)
    connections = type_store(redis_server.url).store._client.info()["total_connections_received"]
    assert connections < 8


@pytest.mark.parametrize("password", ["s3cret-right", "s3cret-wrong"])
def test_the_password_is_never_logged(crawl, site, redis_server, password):
    redis_server.stop()
    redis_server.start("--requirepass", "s3cret-right")
    url = redis_server.url.replace("//", f"//:{password}@")
    urls = serve(site, range(4)) + serve(site, range(10, 13), NEW)
    result = crawl(Shelves, {"SELFHEAL_STORE": url}, start_urls=urls, in_turn=True)
    assert by_code(result.items) == right([*range(4), *range(10, 13)])
    assert len(about_the_store(result)) == (password == "s3cret-wrong")
    assert "s3cret" not in repr([vars(record) for record in result.records] + [result.stats])
