"""The other tests run under the asyncio reactor. Scrapy has two more ways to run."""

import json
from pathlib import Path

import pytest
import scrapy

from tests.harness import QUIET
from tests.sites import Books, books, lists, renaming

SPIDER = """
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import succeed

from tests.sites import Visitor, read_book


class Streaming(Visitor):
    urls = {urls}

    async def parse(self, response):
        for book in response.css(".book"):
            yield await maybe_deferred_to_future(succeed(read_book(book)))
"""
LOOPS = {
    "twisted": {"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor", "FORCE_CRAWLER_PROCESS": True},
    "reactorless": {"TWISTED_REACTOR_ENABLED": False},
}


@pytest.mark.parametrize("loop", LOOPS)
def test_a_crawl_is_healed_and_repaired(library, loop, store_path, tmp_path, python):
    if loop == "reactorless" and scrapy.version_info < (2, 15):
        pytest.skip("Scrapy runs without a reactor from 2.15")
    library.teach(Books, lists(range(3)))
    library.site.pages = lists([3, 4], "new") | lists([5], change=renaming("price", "cost"))
    spider, feed = tmp_path / "streaming.py", tmp_path / "feed.json"
    spider.write_text(SPIDER.format(urls=library.site.urls()))
    ours = {"ADDONS": json.dumps({"scrapy_selfheal.Addon": 100}), "SELFHEAL_STORE": store_path, "LOG_ENABLED": True}
    settings = [f"--set={name}={value}" for name, value in (QUIET | LOOPS[loop] | ours).items()]
    command = ["-m", "scrapy", "runspider", spider, "-o", feed, "-L", "INFO", *settings]
    log = python(*command, cwd=Path(__file__).parents[2], check=True).stderr
    assert "Traceback" not in log
    assert "DeprecationWarning: scrapy_selfheal" not in log
    assert sorted(json.loads(feed.read_text()), key=str) == sorted(books(range(15, 30)), key=str)
    assert "Summary of pages: 3 healed. Repairs: 2." in log
