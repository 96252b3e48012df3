import pytest

from scrapy_selfheal.store.base import copy_store
from scrapy_selfheal.store.errors import StoreCorrupt, StoreError
from tests.store.store_helpers import KEY, advance, name, version, whole_version


@pytest.fixture
def target(request, opened, location, tmp_path):
    """Another backend than the one under `store`."""
    if location.startswith("s3://"):
        return opened(tmp_path / "target")
    return opened(request.getfixturevalue("bucket_url" if location.startswith("redis://") else "redis_url"))


def test_everything_is_copied_and_copying_again_is_harmless(store, target):
    store.update("a", lambda _: version(1))
    store.update("b", lambda _: version(2))
    target.update("c", lambda _: version(3))
    done = []
    assert copy_store(store, target, done.append) == done == ["a", "b"]
    assert copy_store(store, target) == ["a", "b"]
    assert [whole_version(target, key) for key in "abc"] == [1, 2, 3]


def test_other_content_stops_the_copy_before_it_starts(store, target):
    store.update("a", advance)
    store.update("b", advance)
    target.update("b", lambda _: version(7))
    with pytest.raises(StoreError, match=r"Will not overwrite .*: b$"):
        copy_store(store, target)
    assert (target.keys(), whole_version(target, "b")) == (["b"], 7)


def test_content_that_arrives_during_the_copy_is_not_overwritten(store, target):
    store.update("a", advance)
    store.update("b", advance)
    with pytest.raises(StoreError, match="Will not overwrite"):
        copy_store(store, target, lambda _: target.update("b", lambda _: version(7)))
    assert whole_version(target, "b") == 7


def test_a_source_that_is_in_use_is_copied_whole(store, target, monkeypatch):
    def blob_after_an_update(key, name):
        monkeypatch.undo()
        store.update(key, advance)
        return store.blob(key, name)

    store.update(KEY, advance)
    monkeypatch.setattr(store, "blob", blob_after_an_update)
    copy_store(store, target)
    assert whole_version(target) == 2


@pytest.mark.parametrize("damaged", ["document", name(1)])
def test_damage_is_not_copied(store, target, raw, damaged):
    store.update(KEY, advance)
    raw.put(damaged, b"damaged")
    with pytest.raises(StoreCorrupt, match=KEY):
        copy_store(store, target)
    assert target.keys() == []
