import multiprocessing

import pytest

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


@pytest.fixture
def raw(request, location, tmp_path):
    if location.startswith("redis://"):
        return Fields(request.getfixturevalue("redis_client"))
    return Files(tmp_path / "store")


@pytest.fixture
def processes():
    return multiprocessing.get_context("fork")


@pytest.fixture
def exit_code_of(processes):
    def run(function, *args):
        process = processes.Process(target=function, args=args)
        process.start()
        process.join()
        return process.exitcode

    return run
