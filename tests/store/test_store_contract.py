"""What holds for every backend."""

import gzip
import itertools
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from scrapy_selfheal.store import base
from scrapy_selfheal.store.base import FORMAT, DocumentWrite, blob_name, key_for
from scrapy_selfheal.store.errors import StoreCorrupt, StoreTooNew, StoreUnavailable
from tests.store.store_helpers import (
    KEY,
    advance,
    advance_often,
    name,
    page,
    update_until_killed,
    version,
    whole_version,
)


def test_a_new_store_is_empty(store):
    store.delete(KEY)
    store.update(KEY, lambda document: None)
    assert (store.keys(), store.read(KEY), store.revision(KEY)) == ([], None, None)


def test_a_store_exists_from_its_first_write_on(store):
    assert not store.exists()
    store.update(KEY, advance)
    assert store.exists()
    store.delete(KEY)
    assert (store.exists(), store.keys(), store.read(KEY), store.revision(KEY)) == (True, [], None, None)


def test_another_worker_reads_exactly_what_was_written(store, opened, location):
    document = '{"title": "Café \\u2028",\n "big": 123456789012345678901234567890, "price": 1.10}'.encode()
    blobs = {blob_name(b"\xff\0", "html"): b"\xff\0", blob_name(b"", "json"): b""}
    store.update(KEY, lambda _: DocumentWrite(document, blobs, blobs))
    other = opened(location)
    assert other.keys() == [KEY]
    assert other.read(KEY) == document
    assert {name: other.blob(KEY, name) for name in blobs} == blobs


def test_stored_data_is_plain_json_and_gzip(store, raw):
    store.update(KEY, advance)
    envelope = json.loads(raw.all()["document"])
    assert (envelope["format"], envelope["blobs"], envelope["document"]) == (FORMAT, [name(1)], {"number": 1})
    assert gzip.decompress(raw.all()[name(1)]) == page(1)
    assert raw.all()[name(1)][4:8] == bytes(4)  # gzip's time stamp


def test_only_kept_blobs_stay(store, raw):
    store.update(KEY, lambda _: DocumentWrite(b"{}", {name(1): page(1), name(2): page(2)}, [name(1), name(2)]))
    store.update(KEY, lambda _: DocumentWrite(b"{}", {name(3): page(3), name(4): page(4)}, [name(2), name(3)]))
    assert set(raw.all()) == {"document", name(2), name(3)}
    assert store.blob(KEY, name(2)) == page(2)


def test_keys_are_independent(store, raw):
    for key in ("b", KEY, "a"):
        store.update(key, advance)
    store.update("a", advance)
    store.delete(KEY)
    assert store.keys() == ["a", "b"]
    assert (whole_version(store, "a"), whole_version(store, "b")) == (2, 1)
    assert raw.all() == {}


def test_every_write_has_its_own_revision(store):
    seen = set()
    for _ in range(10):
        store.update(KEY, lambda _: version(1))
        seen.add(store.revision(KEY))
        store.update(KEY, lambda _: None)
        seen.add(store.revision(KEY))
    store.delete(KEY)
    store.update(KEY, lambda _: version(1))
    assert len(seen | {store.revision(KEY)}) == 11


def test_a_change_may_read_the_store(store):
    store.update(KEY, advance)
    store.update(KEY, lambda _: version(whole_version(store) + 1))
    assert whole_version(store) == 2


@pytest.mark.parametrize("error", [KeyError("x"), OSError("x"), TimeoutError("x"), KeyboardInterrupt()], ids=repr)
def test_an_error_in_a_change_passes_through(store, error):
    def fail(document):
        raise error

    store.update(KEY, advance)
    with pytest.raises(type(error)) as raised:
        store.update(KEY, fail)
    assert raised.value is error
    store.update(KEY, advance)
    assert whole_version(store) == 2


def test_a_bad_change_is_refused(store, raw, monkeypatch):
    monkeypatch.setattr(base, "MAX_BYTES", 100)
    store.update(KEY, advance)
    before = raw.all()
    long = b"x" * 101
    for change, message in [
        *((DocumentWrite(text, {}, []), "JSON object") for text in (b"", b"[]", b'{}, "x": {}', b'{"a": "\xff"}')),
        (DocumentWrite(b"{}", {name(2): page(3)}, [name(2)]), "blob_name"),
        (DocumentWrite(b"{}", {"../page": b""}, ["../page"]), "blob_name"),
        (DocumentWrite(b'{"a": "%s"}' % long, {}, []), "limit"),
        (DocumentWrite(b"{}", {blob_name(long, "html"): long}, [blob_name(long, "html")]), "limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            store.update(KEY, lambda _, change=change: change)
    with pytest.raises(StoreCorrupt, match="neither stored nor given"):
        store.update(KEY, lambda _: DocumentWrite(b"{}", {}, [name(2)]))
    assert raw.all() == before


def test_bad_keys_and_blob_names_are_refused(store):
    calls = [store.read, store.revision, store.delete, lambda k: store.update(k, advance)]
    calls.append(lambda key: store.blob(key, name(1)))
    keys = ["", ".", "..", "../x", "/x", "a/b", "a\\b", "a:b", "*", "A", "é", "a\n", "a\0", "nul", ".locks", "a" * 101]
    for call, key in itertools.product(calls, keys):
        with pytest.raises(ValueError, match="not a store key"):
            call(key)
    store.update(KEY, advance)
    for bad in ("document", "document.json", f"../{KEY}/{name(1)}", name(1) + "\n"):
        with pytest.raises(StoreCorrupt, match="no blob name"):
            store.blob(KEY, bad)


def test_odd_names_get_keys_of_their_own(store):
    names = ["", "..", "../../etc", "CON", "con", "a*", "a?", "C:\\x", "книги", "図書", "\ud800", "\0\n", "x" * 5000]
    for number, odd in enumerate(names):
        store.update(key_for(odd), lambda _, number=number: version(number))
    assert [whole_version(store, key_for(odd)) for odd in names] == list(range(len(names)))
    assert len(store.keys()) == len(names)


def test_threads_lose_no_update(store):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: store.update(KEY, advance), range(60)))
    assert whole_version(store) == 60


def test_processes_lose_no_update(store, location, raw, processes):
    start = processes.Barrier(4)

    workers = [processes.Process(target=advance_often, args=(location, dict(os.environ), start)) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert whole_version(store) == 100
    assert set(raw.all()) == {"document", name(100)}


def test_a_writer_that_never_gets_its_turn_gives_up(store):
    def overtaken(document):
        store.update(KEY, advance)
        return version(0)

    store.update(KEY, advance)
    store._write_timeout = 0.05
    with pytest.raises(StoreUnavailable, match=f"{KEY}.*other writer"):
        store.update(KEY, overtaken)
    assert whole_version(store) > 0


@pytest.mark.parametrize("existing", [False, True], ids=["first write", "later write"])
def test_a_kill_at_any_line_of_a_write_leaves_a_whole_version(store, location, raw, existing, exit_code_of):
    outcomes = []
    for lines in itertools.count():
        store.delete(KEY)
        if existing:
            store.update(KEY, advance)
        code = exit_code_of(update_until_killed, location, dict(os.environ), lines)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        outcomes.append(whole_version(store) if store.keys() else 0)
        store.update(KEY, lambda _: version(9))
        assert set(raw.all()) == {"document", name(9)}
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == ({1, 2} if existing else {0, 1})


DAMAGE = {
    "emptied": lambda stored: b"",
    "truncated": lambda stored: stored[:-8],
    "binary": lambda stored: b"\xff\0" * 50,
    "other JSON": lambda stored: b'{"number": 1}',
    "deep JSON": lambda stored: b'{"format": 1, "document": ' + b"[" * 200_000,
    "value edited": lambda stored: stored.replace(b'"number": 1', b'"number": 2'),
    "format edited": lambda stored: stored.replace(b'"format": 2', b'"format": 0'),
    "blob list edited": lambda stored: stored.replace(name(1).encode(), b"../../other"),
}


def assert_unreadable_and_untouched(store, raw, error, message):
    before = raw.all()
    with pytest.raises(error, match=message) as raised:
        store.read(KEY)
    assert KEY in str(raised.value)
    assert store.location in str(raised.value)
    with pytest.raises(error, match=message):
        store.update(KEY, lambda _: version(2))
    assert raw.all() == before
    assert store.keys() == [KEY]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_document_stays_until_it_is_deleted(store, raw, damage):
    store.update(KEY, advance)
    raw.put("document", DAMAGE[damage](raw.all()["document"]))
    assert_unreadable_and_untouched(store, raw, StoreCorrupt, "was edited")
    store.delete(KEY)
    assert raw.all() == {}


def test_a_newer_format_is_left_alone(store, raw):
    store.update(KEY, advance)
    raw.put("document", b'{"format": 3, "blobs": {"of": "another shape"}}')
    assert_unreadable_and_untouched(store, raw, StoreTooNew, "format 3.*upgrade")
    with pytest.raises(StoreTooNew):
        store.delete(KEY)
    assert set(raw.all()) == {"document", name(1)}


def test_converted_line_endings_are_no_damage(store, raw):
    store.update(KEY, lambda _: DocumentWrite(b'{\n  "a": 1\n}', {}, []))
    raw.put("document", raw.all()["document"].replace(b"\n", b"\r\n"))
    assert json.loads(store.read(KEY)) == {"a": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is missing"),
        (gzip.compress(page(1))[:-9], "truncated"),
        (gzip.compress(page(1))[:10] + b"\xff" * 30, "was edited"),
        (page(1), "was edited"),
        (gzip.compress(page(2)), "does not match its name"),
        (gzip.compress(bytes(100_000)), "unpacks to more than"),
    ],
    ids=["missing", "truncated", "scrambled", "unpacked", "swapped", "oversized"],
)
def test_a_damaged_blob_is_reported_and_written_again_only_once_it_is_gone(store, raw, monkeypatch, content, message):
    monkeypatch.setattr(base, "MAX_BYTES", 1000)
    store.update(KEY, advance)
    if content is None:
        raw.remove(name(1))
    else:
        raw.put(name(1), content)
    store.update(KEY, lambda document: DocumentWrite(document, {}, [name(1)]))
    with pytest.raises(StoreCorrupt, match=f"{name(1)}.*{message}"):
        store.blob(KEY, name(1))
    if content is not None:
        store.update(KEY, lambda _: version(1))
        assert raw.all()[name(1)] == content
        raw.remove(name(1))
    store.update(KEY, lambda _: version(1))
    assert whole_version(store) == 1
