import signal
import traceback

import pytest

from scrapy_selfheal.store.errors import StoreCorrupt, StoreUnavailable
from tests.store.store_helpers import KEY, advance, version, whole_version

PASSWORD = "open-sesame"


@pytest.fixture
def location(redis_url):
    return redis_url


def test_the_store_works_again_when_redis_is_back(store, opened, redis_server):
    store.update(KEY, advance)
    redis_server.stop()
    opened_meanwhile = opened(redis_server.url)
    for call in (store.read, store.revision, store.delete, lambda _: store.keys(), lambda k: store.update(k, advance)):
        with pytest.raises(StoreUnavailable, match=f"127.0.0.1:{redis_server.port}"):
            call(KEY)
    redis_server.start()
    store.update(KEY, advance)
    assert whole_version(opened_meanwhile) == 2


def test_a_restart_between_calls_goes_unnoticed(store, redis_server):
    store.update(KEY, advance)
    redis_server.stop()
    redis_server.start()
    assert whole_version(store) == 1


def test_a_frozen_server_times_out(opened, redis_server):
    store = opened(f"{redis_server.url}?socket_timeout=0.3")
    redis_server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreUnavailable, match="Timeout"):
        store.read(KEY)


def test_a_write_whose_connection_is_lost_is_not_repeated(store, redis_client):
    calls = []

    def lose_connection(document):
        calls.append(document)
        redis_client.client_kill_filter(_type="normal", skipme=True)
        return advance(document)

    store.update(KEY, advance)
    with pytest.raises(StoreUnavailable):
        store.update(KEY, lose_connection)
    assert (len(calls), whole_version(store)) == (1, 1)


def test_a_full_server_keeps_the_last_version(store, redis_client):
    store.update(KEY, advance)
    redis_client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailable, match="maxmemory") as raised:
        store.update(KEY, advance)
    assert "HSET" not in str(raised.value)
    assert whole_version(store) == 1


def test_stores_and_other_data_share_a_database(store, opened, redis_url, redis_client):
    redis_client.set("books:requests", "theirs")
    other = opened(f"{redis_url}?prefix=staging")
    store.update(KEY, advance)
    other.update(KEY, lambda _: version(5))
    other.update("extra", advance)
    assert (store.keys(), other.keys()) == ([KEY], [KEY, "extra"])
    assert (whole_version(store), whole_version(other)) == (1, 5)
    assert other.location == f"{redis_url}?prefix=staging"


def test_foreign_data_under_a_key_is_not_overwritten(store, redis_client):
    redis_client.set(f"scrapy-selfheal:{KEY}", "theirs")
    with pytest.raises(StoreCorrupt, match="WRONGTYPE"):
        store.update(KEY, advance)
    assert redis_client.get(f"scrapy-selfheal:{KEY}") == b"theirs"


def test_a_lost_document_is_not_taken_for_a_new_key(store, raw):
    store.update(KEY, advance)
    raw.remove("document")
    with pytest.raises(StoreCorrupt, match="missing"):
        store.update(KEY, advance)


@pytest.mark.parametrize("url", ["redis://:{password}@{address}/0", "redis://{address}?password={password}"])
def test_the_password_is_used_and_never_shown(opened, redis_server, url):
    store = opened(url.format(password=PASSWORD, address=f"127.0.0.1:{redis_server.port}"))
    shown = [store.location, repr(store)]
    # Without AUTH, the server's error quotes the command's arguments.
    for options in (["--requirepass", "another"], ["--rename-command", "AUTH", ""]):
        redis_server.stop()
        redis_server.start(*options)
        with pytest.raises(StoreUnavailable) as raised:
            store.read(KEY)
        shown += traceback.format_exception(raised.value)
    assert PASSWORD not in "".join(shown)
    redis_server.stop()
    redis_server.start("--requirepass", PASSWORD)
    store.update(KEY, advance)
    assert whole_version(store) == 1
