import pytest
from store_helpers import KEY

from scrapy_selfheal.store import open_store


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


@pytest.fixture(params=["directory", "redis"])
def location(request, tmp_path):
    return str(tmp_path / "store") if request.param == "directory" else request.getfixturevalue("redis_url")


@pytest.fixture
def opened():
    """Like open_store, and closes the stores after the test."""
    stores = []

    def open_and_remember(location):
        stores.append(open_store(str(location)))
        return stores[-1]

    yield open_and_remember
    for store in stores:
        store.close()


@pytest.fixture
def store(opened, location):
    return opened(location)


@pytest.fixture
def redis_client(redis_url):
    import redis

    with redis.Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def raw(request, location, tmp_path):
    if location.startswith("redis://"):
        return Fields(request.getfixturevalue("redis_client"))
    return Files(tmp_path / "store")
