"""A project deployed as an egg under a real Scrapyd."""

import inspect
import io
import json
import socket
import subprocess
import sys
import zipfile
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from scrapy_selfheal.crawl.settings import store_location
from tests.harness import QUIET
from tests.sites.shelves import NEW, by_code, read_shelf, right, serve
from tests.workers import stored_versions, wait_until

pytest.importorskip("scrapyd")

SPIDER = f"""
import dataclasses
import scrapy

@dataclasses.dataclass
class Book:
    title: str
    price: str
    code: str

{inspect.getsource(read_shelf)}

class Shelves(scrapy.Spider):
    name = "shelves"

    async def start(self):
        for url in self.urls.split():
            yield scrapy.Request(url)

    def parse(self, response):
        for values in read_shelf(response):
            yield Book(**values)
"""


def egg(version):
    settings = QUIET | {"LOG_ENABLED": True, "SPIDER_MODULES": ["shop.spider"]}
    settings["ADDONS"] = {"scrapy_selfheal.Addon": 100}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("EGG-INFO/PKG-INFO", f"Metadata-Version: 1.0\nName: shop\nVersion: {version}\n")
        archive.writestr("EGG-INFO/entry_points.txt", "[scrapy]\nsettings = shop.settings\n")
        archive.writestr("shop/__init__.py", "")
        archive.writestr("shop/settings.py", "".join(f"{name} = {value!r}\n" for name, value in settings.items()))
        archive.writestr("shop/spider.py", SPIDER)
    return content.getvalue()


class Scrapyd:
    def __init__(self, folder):
        self.folder = folder
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        options = f"bind_address = 127.0.0.1\nhttp_port = {self.port}\npoll_interval = 0.1\nitems_dir = items\n"
        (folder / "scrapyd.conf").write_text(f"[scrapyd]\n{options}")
        self.process = subprocess.Popen([sys.executable, "-m", "scrapyd", "--pidfile="], cwd=folder)

    def is_up(self):
        assert self.process.poll() is None, "Scrapyd has ended"
        try:
            return self.call("daemonstatus.json")
        except (URLError, ConnectionError):
            return False

    def call(self, path, **fields):
        # Older Twisted takes a part without a file name for text.
        parts = (
            b'--cut\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
            % (name.encode(), *((b'; filename="egg"', value) if isinstance(value, bytes) else (b"", value.encode())))
            for name, value in fields.items()
        )
        body = b"".join(parts) + b"--cut--\r\n" if fields else None
        headers = {"Content-Type": "multipart/form-data; boundary=cut"} if fields else {}
        request = Request(f"http://127.0.0.1:{self.port}/{path}", body, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=200) as response:
            answer = json.load(response)
        assert answer["status"] == "ok", answer
        return answer

    def crawl(self, urls, **fields):
        job = self.call("schedule.json", project="shop", spider="shelves", urls=" ".join(urls), **fields)["jobid"]
        wait_until(lambda: self.call(f"status.json?job={job}")["currstate"] == "finished", "the job is done")
        log = (self.folder / "logs/shop/shelves" / f"{job}.log").read_text()
        assert "selfheal/errors" not in log and "selfheal/store_errors" not in log, log
        lines = (self.folder / "items/shop/shelves" / f"{job}.jl").read_text().splitlines()
        return by_code(map(json.loads, lines))


@pytest.fixture(scope="module")
def scrapyd(tmp_path_factory):
    daemon = Scrapyd(tmp_path_factory.mktemp("scrapyd"))
    try:
        wait_until(daemon.is_up, "Scrapyd answers")
        daemon.call("addversion.json", project="shop", version="1", egg=egg(1))
        yield daemon
    finally:
        daemon.process.terminate()
        daemon.process.wait(60)


def test_an_egg_heals_and_keeps_its_default_store_across_a_deployment(scrapyd, site):
    assert scrapyd.crawl(serve(site, range(3))) == right(range(3))
    scrapyd.call("addversion.json", project="shop", version="2", egg=egg(2))
    assert scrapyd.crawl(serve(site, range(10, 16), NEW)) == right(range(10, 16))
    store = scrapyd.folder / ".scrapy/selfheal/shop"
    assert [each.learned_from for each in stored_versions(store) if each.status == "active"] == ["spider", "repair"]


def test_a_job_can_name_its_store(scrapyd, site, store_path):
    assert scrapyd.crawl(serve(site, [0]), setting=f"SELFHEAL_STORE={store_path}") == right([0])
    assert [each.learned_from for each in stored_versions(store_path)] == ["spider"]


@pytest.mark.parametrize(("project", "folder"), [("shop", "shop"), ("../../up", "_._.._up"), ("..", "_.")])
def test_projects_keep_apart_where_the_daemon_finds_a_scrapy_cfg(tmp_path, monkeypatch, project, folder):
    (tmp_path / "scrapy.cfg").write_text("[settings]\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCRAPY_PROJECT", project)
    assert store_location({}) == str(tmp_path / ".scrapy/selfheal" / folder)
