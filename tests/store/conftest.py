import multiprocessing

import pytest
from obstore.store import from_url

from tests.forking import PROCESSES
from tests.store.store_helpers import KEY


class Files:
    """What a directory store holds for KEY, reached behind its back."""

    def __init__(self, root):
        self.folder = root / KEY

    def _path(self, name):
        return self.folder / ("document.json" if name == "document" else name)

    def all(self):
        return {path.name.removesuffix(".json"): path.read_bytes() for path in self.folder.glob("*")}

    def put(self, name, content):
        self._path(name).write_bytes(content)

    def remove(self, name):
        self._path(name).unlink()


class Fields:
    """What a Redis store holds for KEY, reached behind its back."""

    def __init__(self, client):
        self.client = client
        self.hash = f"scrapy-selfheal:{KEY}"

    def all(self):
        return {name.decode(): value for name, value in self.client.hgetall(self.hash).items() if name != b"revision"}

    def put(self, name, content):
        self.client.hset(self.hash, name, content)

    def remove(self, name):
        self.client.hdel(self.hash, name)


class Objects:
    """What a bucket holds for KEY, reached behind the store's back. The note of a deletion counts as no document."""

    def __init__(self, url):
        self.objects = from_url(url, client_options={"allow_http": True})

    def _paths(self):
        found = [meta["path"] for meta in self.objects.list().collect() if f"/{KEY}" in meta["path"]]
        paths = {path.rpartition("-")[2] if path.startswith("blobs/") else "document": path for path in found}
        assert len(paths) == len(found), "a blob is stored twice"
        return paths

    def all(self):
        contents = {name: bytes(self.objects.get(path).bytes()) for name, path in self._paths().items()}
        return {name: content for name, content in contents.items() if not content.startswith(b'{"deleted"')}

    def put(self, name, content):
        self.objects.put(self._paths()[name], content)

    def remove(self, name):
        self.objects.delete(self._paths()[name])


@pytest.fixture
def raw(request, location, tmp_path):
    if location.startswith("s3://"):
        return Objects(location)
    if location.startswith("redis://"):
        return Fields(request.getfixturevalue("redis_client"))
    return Files(tmp_path / "store")


@pytest.fixture
def processes(request):
    """obstore does not work in the fork of a process that has used it."""
    location = request.getfixturevalue("location") if "location" in request.fixturenames else ""
    return PROCESSES if str(location).startswith("s3://") else multiprocessing.get_context("fork")


@pytest.fixture
def exit_code_of(processes):
    def run(function, *args):
        process = processes.Process(target=function, args=args)
        process.start()
        process.join()
        return process.exitcode

    return run
