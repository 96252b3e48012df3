"""A Scrapy project on disk, for the subcommands that run its spiders."""

import json
from textwrap import dedent

from tests.forking import run_scrapy
from tests.sites import by_title

SETTINGS = """
SPIDER_MODULES = ["shop.spiders"]
ADDONS = {"scrapy_selfheal.Addon": 100}
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
"""
BOOKS = """
from scrapy import Spider

class Books(Spider):
    name = "books"
    start_urls = URLS

    def parse(self, response):
        yield {
            "title": response.css("h1.title::text").get(),  # as it stands
            "author": response.css('span.author::text').get(),
            "price": float(response.xpath("//td[@class='price']/text()").get().lstrip("$")),
            "code": response.css("td.code::text").get(),
            "tags": response.css("ul.tags li::text").getall(),
        }
"""


class Project:
    def __init__(self, folder, site):
        self.folder, self.site = folder, site
        self.spider = folder / "shop/spiders.py"
        self.write("scrapy.cfg", "[settings]\ndefault = shop.settings\n")
        self.write("shop/__init__.py", "")
        self.write("shop/settings.py", SETTINGS)

    def write(self, name, text):
        """URLS stands for those of the site's pages, and START for that of its first."""
        urls = self.site.urls()
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(
            dedent(text).replace("URLS", repr(urls)).replace("START", repr(urls[:1])), "utf-8"
        )

    def scrapy(self, *words, code=0):
        done = run_scrapy(*words, cwd=self.folder)
        assert done.returncode == code, done.out + done.err
        return done

    def json(self, *words, code=0):
        return json.loads(self.scrapy("selfheal", *words, "--json", code=code).out)

    def crawl(self, pages, *words):
        self.site.pages = pages
        return by_title(map(json.loads, self.scrapy("crawl", "books", "-o", "-:jsonlines", *words).out.splitlines()))

    def alone(self, pages):
        """A crawl in which nothing is healed."""
        return self.crawl(pages, "-a", "dont_selfheal=1")
