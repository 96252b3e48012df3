import os
import resource
import tempfile
from pathlib import Path

import pytest

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.base import DocumentWrite, blob_name
from scrapy_selfheal.store.errors import StoreCorrupt, StoreUnavailable
from tests.store.store_helpers import KEY, advance, name, page, version, whole_version

NOBODY = 65534


@pytest.fixture
def location(tmp_path):
    return tmp_path / "store"


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_nothing_is_created_before_the_first_write(tmp_path):
    store = open_store(str(tmp_path / "deep" / "store"))
    assert (store.keys(), store.read(KEY), store.revision(KEY)) == ([], None, None)
    store.update(KEY, lambda _: None)
    store.delete(KEY)
    assert list(tmp_path.iterdir()) == []
    store.update(KEY, advance)
    assert whole_version(store) == 1


@pytest.mark.parametrize("too_big", ["blob", "document"])
def test_a_write_that_does_not_fit_changes_nothing(store, location, too_big, exit_code_of):
    big = os.urandom(20_000).hex().encode()
    blobs = {name(2): page(2)} | ({blob_name(big, "html"): big} if too_big == "blob" else {})
    change = DocumentWrite(b'{"a": "%s"}' % (big if too_big == "document" else b""), blobs, blobs)

    def write_with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        with pytest.raises(StoreUnavailable, match=f"{KEY}.*File too large"):
            store.update(KEY, lambda _: change)

    store.update(KEY, advance)
    before = files(location)
    assert exit_code_of(write_with_little_room) == 0
    assert files(location) == before
    store.update(KEY, lambda _: change)
    assert store.read(KEY) == change.document


def test_a_read_only_store_can_be_read(exit_code_of):
    def use_without_privileges():
        if os.geteuid() == 0:
            os.setuid(NOBODY)
        assert store.keys() == [KEY]
        assert store.revision(KEY) == revision
        assert whole_version(store) == 1
        for write in (
            lambda: store.update(KEY, advance),
            lambda: store.update("new", advance),
            lambda: store.delete(KEY),
        ):
            with pytest.raises(StoreUnavailable, match="Permission denied"):
                write()

    with tempfile.TemporaryDirectory() as folder:  # other users cannot enter tmp_path
        root = Path(folder)
        store = open_store(folder)
        store.update(KEY, advance)
        before, revision = files(root), store.revision(KEY)
        for path in (root, *root.rglob("*")):
            path.chmod(0o555 if path.is_dir() else 0o444)
        assert exit_code_of(use_without_privileges) == 0
        assert files(root) == before


@pytest.mark.parametrize("linked", [KEY, f"{KEY}/document.json", ".locks", f".locks/{KEY}"])
def test_links_are_not_followed(store, location, tmp_path, linked):
    outside = tmp_path / "outside"
    outside.mkdir()
    store.update(KEY, advance)
    (location / linked).parent.mkdir(exist_ok=True)
    if linked == f".locks/{KEY}":
        (location / linked).write_text("would be truncated")
    (location / linked).rename(outside / "moved")
    (location / linked).symlink_to(outside / "moved")
    before = files(outside)
    with pytest.raises(StoreCorrupt, match="symbolic link"):
        store.update(KEY, advance)
    if linked.startswith(KEY):
        with pytest.raises(StoreCorrupt, match="symbolic link"):
            store.read(KEY)
    if linked == f"{KEY}/document.json":
        store.delete(KEY)
    else:
        with pytest.raises(StoreCorrupt, match="symbolic link"):
            store.delete(KEY)
    assert files(outside) == before


def test_a_linked_blob_is_neither_read_nor_written_through(store, location, tmp_path):
    store.update(KEY, advance)
    outside = tmp_path / "outside"
    outside.write_text("mine")
    (location / KEY / name(1)).unlink()
    (location / KEY / name(1)).symlink_to(outside)
    with pytest.raises(StoreCorrupt, match="symbolic link"):
        store.blob(KEY, name(1))
    store.update(KEY, lambda _: version(1))
    assert outside.read_text() == "mine"


def test_the_store_itself_may_be_a_link(store, location, tmp_path):
    (tmp_path / "volume").mkdir()
    location.symlink_to(tmp_path / "volume")
    store.update(KEY, advance)
    assert whole_version(open_store(str(tmp_path / "volume"))) == 1


def test_a_pipe_or_a_huge_file_is_not_read(store, location):
    store.update(KEY, advance)
    document = location / KEY / "document.json"
    os.truncate(document, 2**29)
    with pytest.raises(StoreCorrupt, match="larger than"):
        store.read(KEY)
    document.unlink()
    os.mkfifo(document)
    with pytest.raises(StoreCorrupt, match="not a regular file"):
        store.read(KEY)


def test_other_files_are_left_alone(store, location):
    store.update(KEY, advance)
    (location / "photos").mkdir()
    others = {location / "notes": b"a", location / "photos" / "cat": b"b", location / KEY / "notes.tmp": b"c"}
    for path, content in others.items():
        path.write_bytes(content)
    store.update(KEY, advance)
    assert store.keys() == [KEY]
    store.delete(KEY)
    assert store.keys() == []
    assert files(location).items() >= others.items()
