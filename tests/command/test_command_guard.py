"""`patch` and `learn` change nothing but the store, in projects that write files."""

import json

import pytest

from tests.command.project import BOOKS as SPIDER
from tests.command.project import SETTINGS
from tests.command.test_command_patch import RIGHT, break_site
from tests.sites.classics import BOOKS, detail, pages

WRITING = (
    SPIDER.replace(
        "class Books",
        """import os
HERE = os.path.dirname(os.path.abspath(__file__))
open(os.path.join(HERE, "imported.txt"), "a").write("+")

class Books""",
    )
    .replace(
        "    def parse(self, response):",
        """    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.results = open("results.txt", "w", buffering=1)

    def parse(self, response):
        self.results.write(response.url + "\\n")
        with open(os.path.join(HERE, "sign.txt")) as file:
            sign = file.read()""",
    )
    .replace('lstrip("$")', "lstrip(sign)")
)


def files(project):
    return {path: path.read_bytes() for path in project.folder.rglob("*.txt")}


def save_old_pages(project):
    for number, book in enumerate(BOOKS[:4]):
        project.write(f"old/{number}.html", detail(book))


def test_a_spider_that_reads_and_writes_its_projects_files_is_learned_and_patched(project):
    project.write("shop/spiders.py", WRITING)
    project.write("shop/sign.txt", "$")
    save_old_pages(project)
    before = files(project)
    assert project.json("learn", "books", "old")["refused"] == []
    assert files(project) == before

    assert project.crawl(pages("new")) == RIGHT
    before = files(project)
    result = project.json("patch", "--write")
    assert (result["files"], result["left"], files(project)) == (["shop/spiders.py"], [], before)
    assert project.alone(pages("new")) == RIGHT


def test_learning_from_examples_checks_the_spiders_name_without_a_trace(project):
    project.write("shop/spiders.py", WRITING)
    save_old_pages(project)
    project.write("items.json", json.dumps({"_page": "old/0.html", **BOOKS[0]}))
    assert "no spider named 'boks'" in project.scrapy("selfheal", "learn", "boks", "items.json").err
    assert "has no callback 'read'" in project.scrapy("selfheal", "learn", "books/read", "items.json").err
    assert files(project) == {}


def test_learning_from_a_feed_downloads_through_the_middlewares_and_does_not_close_them(project):
    project.write("shop/spiders.py", SPIDER)
    project.write("shop/settings.py", SETTINGS + "DOWNLOADER_MIDDLEWARES = {'shop.counting.Counting': 500}")
    project.write(
        "shop/counting.py",
        """
        import sys
        from scrapy import signals

        class Counting:
            def __init__(self, crawler):
                crawler.signals.connect(self.save, signals.spider_closed)
                crawler.signals.connect(self.save, signals.engine_stopped)

            from_crawler = classmethod(lambda cls, crawler: cls(crawler))

            def process_request(self, request, spider=None):
                print("counted", file=sys.stderr)

            def save(self):
                open("summary.txt", "w").close()
        """,
    )
    project.write("summary.txt", "900 pages")
    project.site.pages = pages("new")
    feed = [book | {"url": url} for book, url in zip(BOOKS, project.site.urls(), strict=True)]
    project.write("feed.json", json.dumps(feed))
    assert project.scrapy("selfheal", "learn", "books/parse", "feed.json").err.count("counted") == len(BOOKS)
    assert (project.folder / "summary.txt").read_text() == "900 pages"


def test_a_patch_that_fails_by_the_callbacks_own_error_names_it(project):
    log = project.folder.parent / "pages.txt"
    break_site(project, SPIDER.replace("        yield {", f"        open({str(log)!r}, 'a').close()\n        yield {{"))
    [left] = project.json("patch", code=1)["left"]
    assert "as the callback raises NotInTrial: shop/spiders.py:9 tried to write" in left["reason"]


@pytest.mark.parametrize(("saved_as", "body"), [("cp1251", "cp1251"), ("koi8-r", "koi8-r"), ("utf-16", "utf-8")])
def test_a_callback_gets_a_saved_page_in_its_own_encoding(project, saved_as, body):
    check = f"        assert 'Книги' in response.body.decode({body!r}) and 'Книги' in response.text\n"
    project.write("shop/spiders.py", SPIDER.replace("        yield {", check + "        yield {"))
    html = f'<meta charset="{body}">' + detail(BOOKS[0]).replace("| Books", "| Книги")
    (project.folder / "saved.html").write_bytes(html.encode(saved_as, "xmlcharrefreplace"))
    result = project.json("learn", "books", "saved.html")
    assert (result["left_out"], [learned["pages"] for learned in result["page_types"]]) == ([], [1])


def test_a_patch_is_tried_on_stored_pages_in_their_own_encoding(project):
    check = "        assert 'Книги' in response.body.decode('cp1251')\n"
    project.write("shop/spiders.py", SPIDER.replace("        yield {", check + "        yield {"))
    for layout in ("old", "new"):
        texts = {path: html.replace("| Books", "| Книги") for path, html in pages(layout).items()}
        encoded = {
            path: (200, "text/html; charset=windows-1251", html.encode("cp1251", "xmlcharrefreplace"))
            for path, html in texts.items()
        }
        project.crawl(encoded)
    assert project.json("patch")["files"] == ["shop/spiders.py"]


@pytest.mark.parametrize("storage", ["FilesystemCacheStorage", "DbmCacheStorage"])
def test_a_cache_outside_the_project_is_read_and_left_as_it_is(project, storage):
    cache = project.folder.parent / "cache"
    settings = f"HTTPCACHE_DIR = {str(cache)!r}\nHTTPCACHE_STORAGE = 'scrapy.extensions.httpcache.{storage}'"
    project.write("shop/settings.py", SETTINGS + settings)
    project.write("shop/spiders.py", SPIDER)
    project.crawl(pages("old"), "-s", "ADDONS={}", "-s", "HTTPCACHE_ENABLED=1")
    before = {path: path.stat().st_mtime_ns for path in cache.rglob("*")}
    assert [learned["pages"] for learned in project.json("learn", "books", "--cache")["page_types"]] == [12]
    assert {path: path.stat().st_mtime_ns for path in cache.rglob("*")} == before


def test_a_driver_stops_the_patch_until_it_is_allowed(project):
    project.write("psycopg2.py", "")
    break_site(project, SPIDER.replace("        yield {", "        import psycopg2\n        yield {"))
    stopped = project.scrapy("selfheal", "patch", code=1)
    assert (stopped.out, "shop/spiders.py:9 loads psycopg2" in stopped.err) == ("", True)
    assert "span.writer" in project.scrapy("selfheal", "patch", "--allow-driver", "psycopg2").out


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "1e99", "soon"])
def test_a_time_limit_is_a_number_of_seconds(selfheal, seconds):
    assert "is not a number of seconds" in selfheal("patch", f"--time-limit={seconds}", code=2).err
