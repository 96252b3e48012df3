import gc
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

from scrapy_selfheal.store import open_store
from tests.buckets import BUCKET, Minio, Relay, access_to
from tests.harness import Reactor, Site, documented_stats
from tests.sites import Library
from tests.workers import Worker

# Hypothesis also draws the literals of the modules that happen to be imported, so a seed alone does not fix examples.
providers._get_local_constants = lambda: providers._local_constants

_CLOSED_PORT = 9

# What starts a process, Redis, MinIO, Chromium or a wheel build.
SLOW_PATHS = (
    "integrations",
    "test_demo.py",
    "test_example_sites.py",
    "test_wheel.py",
    "command/test_command_executable.py",
)
SLOW_FIXTURES = {"redis_server", "minio", "python", "start_worker", "processes", "project", "after_a_change"}


def pytest_configure(config):
    # Scrapy makes a hundred tasks for each response. By default, that sets the collector off several times.
    gc.set_threshold(50_000)
    # Each process that imports NumPy would start a thread for each core, which spins while other tests need that core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # A test that opens a bucket by mistake must not make the library look for this machine's credentials.
    os.environ.update(access_to(_CLOSED_PORT))
    # After `gc.freeze`, Hypothesis cannot see what holds its own random generator.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random` was passed an object")


def pytest_ignore_collect(collection_path):
    """Doctests are the package's. To look for them here would import the scripts that tests run in other processes."""
    is_helper = collection_path.suffix == ".py" and not collection_path.name.startswith("test_")
    return is_helper or None


def pytest_collection_finish():
    gc.freeze()  # modules and tests stay to the end, so the collector need not walk them


@pytest.hookimpl(tryfirst=True)  # before -m deselects
def pytest_collection_modifyitems(items):
    paths = [Path(__file__).parent / path for path in SLOW_PATHS]
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        needs_a_server = "server" in parameters or parameters.get("location") in ("redis", "bucket")
        if needs_a_server or SLOW_FIXTURES & set(item.fixturenames) or any(map(item.path.is_relative_to, paths)):
            item.add_marker(pytest.mark.slow)


def need_program(program, subject):
    if not shutil.which(program):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{program} is not installed, so {subject} cannot be tested")


class RedisServer:
    """A real redis-server on 127.0.0.1. It keeps its data and its port when it is stopped and started again."""

    def __init__(self, directory):
        self.directory = directory
        self.process = None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self, *options):
        """Options are redis-server's own, such as "--requirepass", "secret"."""
        log = self.directory / "redis.log"
        log.write_text("")
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        files = ["--dir", str(self.directory), "--logfile", str(log), "--save", "", "--appendonly", "yes"]
        self.process = subprocess.Popen(["redis-server", *address, *files, *options])
        deadline = time.monotonic() + 30
        while "ready to accept connections" not in log.read_text().lower():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"redis-server did not start:\n{log.read_text()}")
            time.sleep(0.005)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait(30)


@pytest.fixture
def redis_server(tmp_path_factory):
    """A running, empty server for this test alone."""
    need_program("redis-server", "the Redis store")
    pytest.importorskip("redis")
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    need_program("minio", "the store in a bucket")
    server = Minio(tmp_path_factory.mktemp("minio"))
    yield server
    server.kill()


@pytest.fixture
def no_credentials(monkeypatch, tmp_path):
    """Hides those of whoever runs the tests, and their proxies."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def bucket_url(minio, no_credentials, monkeypatch):
    """An empty store for this test alone. Its keys and its endpoint are in this process's environment."""
    for name, value in access_to(minio.port).items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{secrets.token_hex(8)}"


@pytest.fixture
def relay(minio, bucket_url, monkeypatch):
    """Stores that are opened from now on reach their bucket through it."""
    relay = Relay(minio, bucket_url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
    yield relay
    relay.stop()


@pytest.fixture(scope="session")
def python():
    """Runs Python in another process. Options are those of subprocess.run."""

    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)

    return run


@pytest.fixture
def start_worker():
    """Like Worker, and ends those that a failed test leaves running."""
    workers = []

    def start(*arguments, **options):
        workers.append(Worker(*arguments, **options))
        return workers[-1]

    yield start
    for worker in workers:
        worker.process.kill()


@pytest.fixture
def site():
    site = Site()
    yield site
    site.close()


@pytest.fixture(scope="session")
def reactor():
    reactor = Reactor()
    yield reactor
    reactor.close()


@pytest.fixture
def store_path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def crawl(reactor, store_path):
    """Runs a spider with the add-on, and fails on any error of ours unless `errors` are expected."""

    def run(spider, settings=None, *, addon=True, errors=False, connect=None, **arguments):
        ours = {"ADDONS": {"scrapy_selfheal.Addon": 100} if addon else {}, "SELFHEAL_STORE": str(store_path)}
        result = reactor.crawl(spider, ours | (settings or {}), connect, **arguments)
        for record in result.records:
            if record.name.startswith("scrapy_selfheal") and record.exc_info and not errors:
                raise record.exc_info[1]
        assert {name for name in result.stats if name.startswith("selfheal/")} <= documented_stats()
        return result

    return run


@pytest.fixture(params=["directory", "redis", "bucket"])
def location(request, tmp_path):
    return str(tmp_path / "store") if request.param == "directory" else request.getfixturevalue(f"{request.param}_url")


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
def library(site, crawl, store_path):
    return Library(site, crawl, store_path)
