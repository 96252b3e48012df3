"""Scrapy's commands for trying a spider out show what the spider itself does."""

import pytest

from tests.forking import run_scrapy
from tests.sites import BOOKS, details, renaming

SPIDER = """
import scrapy

class Books(scrapy.Spider):
    name = "books"

    def parse(self, response):
        '''
        @url {url}
        @returns items 1 1
        '''
        yield {{name: response.css(f".{{name}}::text").get() for name in ("title", "price")}}

    start_urls = {urls}
"""


@pytest.fixture
def scrapy(site, tmp_path, store_path):
    site.pages = details(range(6))
    (tmp_path / "books.py").write_text(SPIDER.format(url=site.urls()[0], urls=site.urls()))
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
    (tmp_path / "settings.py").write_text(
        f"SPIDER_MODULES = ['books']\nADDONS = {{'scrapy_selfheal.Addon': 100}}\nSELFHEAL_STORE = {str(store_path)!r}\n"
        "TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False\n"
    )

    def run(*words):
        done = run_scrapy(*words, cwd=tmp_path)
        assert done.returncode == 0, done.err
        return done.out + done.err

    return run


def test_nothing_is_healed_flagged_or_stored(scrapy, site, store_path):
    def stored():
        return {path: path.read_bytes() for path in store_path.rglob("*") if path.is_file()}

    scrapy("crawl", "books")
    before, url = stored(), site.urls()[0]
    site.pages = details(range(6), change=renaming("price", "cost"))
    parsed = scrapy("parse", "--spider", "books", "--nocolour", url)
    shown = scrapy("shell", url, "-c", "response.css('.price'), response.css('.cost::text').get()")
    assert "'price': None" in parsed
    assert f"([], '{BOOKS[0]['price']}')" in shown
    assert "[scrapy_selfheal]" not in parsed + shown + scrapy("check", "-L", "INFO") + scrapy("fetch", url)
    assert stored() == before
    assert f"'price': '{BOOKS[0]['price']}'" in scrapy("crawl", "books")
