"""Through the real `scrapy` executable."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.sites import by_title
from tests.sites.classics import BOOKS, detail, pages

SCRAPY = str(Path(sys.executable).with_name("scrapy"))
SPIDER = """
from scrapy import Spider

class Fetcher(Spider):
    name = "fetcher"

    async def start(self):
        for url in self.urls.split():
            yield Request(url)

    def parse(self, response):
        pass
"""
SETTINGS = """
SPIDER_MODULES = ["spiders"]
ADDONS = {"scrapy_selfheal.Addon": 100}
FEEDS = {"feed.jsonl": {"format": "jsonlines"}}
LOG_FILE = "crawl.log"
DOWNLOADER_MIDDLEWARES = {"spiders.Detour": 100}
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""
DETOUR = """
from scrapy import Request

class Detour:
    def process_request(self, request, spider=None):
        if "/by-middleware/" in request.url:
            return request.replace(url=request.url.replace("/by-middleware/", "/book/"))
"""


@pytest.fixture
def scrapy(tmp_path):
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
    (tmp_path / "settings.py").write_text(SETTINGS)
    (tmp_path / "spiders.py").write_text(DETOUR + SPIDER)

    def run(*words, code=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        done = subprocess.run([SCRAPY, *map(str, words)], cwd=tmp_path, encoding="utf-8", timeout=300, **options)
        assert done.returncode == code, done.stderr
        return done

    return run


def test_learn_from_urls_then_crawl(scrapy, site, tmp_path):
    site.pages = pages("old")
    items = [{"_page": f"{site.url}/by-middleware/{n}", "url": f"{site.url}/book/{n}", **BOOKS[n]} for n in range(3)]
    (tmp_path / "items.json").write_text(json.dumps(items))
    learned = scrapy("selfheal", "learn", "fetcher/parse", "items.json", "--json")
    assert (json.loads(learned.stdout)["page_type"], learned.stderr) == ("fetcher/parse", "")
    assert not (tmp_path / "feed.jsonl").exists() and not (tmp_path / "crawl.log").exists()

    scrapy("crawl", "fetcher", "-a", f"urls={' '.join(site.urls())}")
    feed = map(json.loads, (tmp_path / "feed.jsonl").read_text().splitlines())
    assert by_title(feed) == by_title({"url": f"{site.url}/book/{n}", **book} for n, book in enumerate(BOOKS))
    missing = scrapy("selfheal", "extract", "fetcher", f"{site.url}/book/99", code=2)
    assert missing.stderr == f"Cannot download {site.url}/book/99: the answer has status 404.\n"


@pytest.mark.parametrize("downloads", [False, True])
def test_the_projects_log_feed_and_broken_spiders_are_left_alone(scrapy, site, tmp_path, downloads):
    logging = "LOG_ENABLED = LOG_STDOUT = True\nLOG_FILE_APPEND = False\n"
    (tmp_path / "settings.py").write_text(f"{SETTINGS}{logging}FEED_URI = 'old.jsonl'\nSPIDER_MODULES += ['broken']\n")
    (tmp_path / "broken.py").write_text("raise RuntimeError('half written')")
    (tmp_path / "crawl.log").write_text("the last crawl")
    site.pages = {"/book": detail(BOOKS[0])}
    (tmp_path / "page.html").write_text(detail(BOOKS[0]), "utf-8")
    (tmp_path / "items.json").write_text(json.dumps(BOOKS[0]))
    page = f"{site.url}/book" if downloads else "page.html"
    learned = scrapy("selfheal", "learn", "fetcher/parse", "items.json", "--page", page, "--json")
    assert (json.loads(learned.stdout)["page_type"], learned.stderr) == ("fetcher/parse", "")
    assert (tmp_path / "crawl.log").read_text() == "the last crawl"
    assert list(tmp_path.glob("*.jsonl")) == []


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_a_word_on_a_mistyped_spider(scrapy, tmp_path):
    (tmp_path / "page.html").write_text(detail(BOOKS[0]), "utf-8")
    (tmp_path / "items.json").write_text(json.dumps(BOOKS[0]))
    ours, theirs = os.openpty()
    words = [SCRAPY, "selfheal", "learn", "fetchr", "items.json", "--page", "page.html", "--json"]
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # the end, on Linux
            while chunk := os.read(ours, 4096):
                seen += chunk
        os.close(ours)
        assert json.load(process.stdout)["changed"]
    assert b"Learning" in seen and b"100%" in seen and b"Did you mean fetcher?" in seen


def test_the_exit_code_and_options_before_the_subcommand(scrapy, failed, store_path):
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "needs a person" in scrapy("selfheal", "--store", store_path, "status", code=1, env=env).stdout


def test_help_has_examples(scrapy):
    assert "\n  scrapy selfheal status\n" in scrapy("selfheal", "-h").stdout
    assert "\n  scrapy selfheal rollback product 4\n" in scrapy("selfheal", "rollback", "-h").stdout


def test_other_scrapy_commands_import_next_to_nothing():
    script = (
        "import sys, scrapy.cmdline; before = set(sys.modules); import scrapy_selfheal.command; "
        "print(*sorted(set(sys.modules) - before))"
    )
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert imported.split() == ["scrapy_selfheal", "scrapy_selfheal.command"]
