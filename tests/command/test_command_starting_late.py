"""`learn` for a spider that is already broken."""

import csv
import io
import json
import quopri

import pytest

from tests.command.project import BOOKS as SPIDER
from tests.command.project import SETTINGS
from tests.command.test_command_patch import RIGHT, linked
from tests.sites import by_title
from tests.sites.classics import BOOKS, pages

FOLLOWING = (
    SPIDER.replace("URLS", "START")
    .replace(
        "    def parse(self, response):",
        """    def parse(self, response):
        yield from response.follow_all(css="ul.shelf a.to", callback=self.parse_book, cb_kwargs={"sign": "$"})
        yield from response.follow_all(css="a.to-on")

    def parse_book(self, response, sign):""",
    )
    .replace('lstrip("$")', "lstrip(sign)")
)


def as_mhtml(html, url):
    head = f"From: <Saved by Blink>\nSnapshot-Content-Location: {url}\nMIME-Version: 1.0\n"
    head += 'Content-Type: multipart/related;\n\tboundary="B"\n\n--B\nContent-Type: text/html\n'
    head += f"Content-Transfer-Encoding: quoted-printable\nContent-Location: {url}\n\n"
    return (head.encode() + quopri.encodestring(html.encode()) + b"\n--B--\n").replace(b"\n", b"\r\n")


def test_saved_pages_teach_what_a_crawl_would_have_even_after_a_crawl_of_the_broken_site(project):
    project.write(
        "shop/spiders.py", SPIDER.replace("float(", "(").replace('.lstrip("$")', "").replace("h1.title", "h1")
    )
    assert {item["author"] for item in project.crawl(pages("new"))} == {None}
    for n, html in enumerate(list(pages("old").values())[:6]):
        project.write(f"old/book {n}.html", html)
    project.site.requested.clear()
    [learned] = project.json("learn", "books/parse", "old")["page_types"]
    assert (learned["name"], learned["pages"], project.site.requested) == ("books/parse@127.0.0.1", 6, [])
    right = [book | {"price": f"${book['price']:.2f}"} for book in RIGHT]
    assert project.crawl(pages("new")) == right
    [again] = project.json("learn", "books/parse", "old")["page_types"]
    assert "repair" in [version["origin"] for version in again["versions"]]
    project.scrapy("selfheal", "patch", "--write")
    assert project.alone(pages("new")) == right


@pytest.mark.parametrize("source", ["mixed pages", "pages without an address", "--cache"])
def test_every_callback_is_learned(project, source):
    project.site.pages = old = linked("old", "shelf", "to")
    project.write("shop/spiders.py", FOLLOWING)
    project.write("shop/settings.py", SETTINGS + "HTTPCACHE_EXPIRATION_SECS = 1")
    project.crawl(old, "-s", "ADDONS={}", "-s", "HTTPCACHE_ENABLED=1")
    (project.folder / "mixed pages").mkdir()
    for n, (path, html) in enumerate(old.items()):
        project.write(f"pages without an address/saved-{n}.html", html)
        (project.folder / f"mixed pages/{n}.mhtml").write_bytes(as_mhtml(html, project.site.url + path))
    project.site.requested.clear()
    learned = {own["name"]: own["pages"] for own in project.json("learn", "books", source)["page_types"]}
    assert (learned, project.site.requested) == ({"books/parse@127.0.0.1": 2, "books/parse_book@127.0.0.1": 12}, [])
    new = linked("new", "rack", "go")
    assert project.crawl(new) == RIGHT
    assert not project.json("status")["needs_person"]
    project.scrapy("selfheal", "patch", "--write")
    assert project.alone(new) == RIGHT


def test_pages_that_teach_nothing_are_named(project):
    project.write("shop/spiders.py", SPIDER)
    project.write("today.html", pages("new")["/book/1"])
    refused = project.scrapy("selfheal", "learn", "books/parse", "today.html", code=1)
    assert "today.html: the callback raises AttributeError" in refused.err
    assert "holds none of the start URLs" in project.scrapy("selfheal", "learn", "books", "--cache", code=2).err


def as_csv(items, delimiter=",", number=str):
    text = io.StringIO()
    rows = (
        [
            ",".join(held) if isinstance(held, list) else number(held) if isinstance(held, float) else held
            for held in item.values()
        ]
        for item in items
    )
    csv.writer(text, delimiter=delimiter).writerows([items[0].keys(), *rows])
    return text.getvalue()


FEEDS = {
    "feed.json": lambda items: json.dumps(items).encode(),
    "feed.csv": lambda items: as_csv(items).encode(),
    "sheet.csv": lambda items: (
        "Books;;;\r\n;;;\r\n" + as_csv(items, ";", lambda n: f"{n:g}".replace(".", ",")) + ";;;\r\n"
    ).encode("cp1252"),
}


@pytest.mark.parametrize("name", FEEDS)
def test_the_last_good_feed_teaches_from_todays_pages(project, name):
    project.write("shop/spiders.py", SPIDER)
    feed = [
        book | {"url": url, "key": f"k-{book['title'][::-1]}"}
        for book, url in zip(BOOKS, project.site.urls(), strict=True)
    ]
    feed[2]["price"] += 100
    feed[5]["url"] += "-gone"
    (project.folder / name).write_bytes(FEEDS[name](feed))
    project.site.pages = pages("new")
    left_out = {own["name"]: own["reason"] for own in project.json("learn", "books/parse", name)["left_out"]}
    assert left_out.keys() == {"key", "price", feed[5]["url"]}
    assert "computed" in left_out["key"] and "1 value of 11 changed" in left_out["price"]
    right = [book | {"url": url} for book, url in zip(BOOKS, project.site.urls(), strict=True)]
    assert project.crawl(pages("new")) == by_title(right)
    assert "differs" not in project.scrapy("selfheal", "status").out


def test_a_spider_whose_own_items_still_come_gets_them_filled_in(project):
    spider = SPIDER.replace("float(", "(").replace('.lstrip("$")', "").replace("h1.title", "h1")
    item = "import scrapy\nclass Book(scrapy.Item):\n    title = author = price = code = tags = url = scrapy.Field()\n"
    project.write(
        "shop/spiders.py",
        item + spider.replace("yield {", "yield Book({'url': response.url,").replace("        }", "})"),
    )
    feed = project.crawl(pages("old"), "-s", "ADDONS={}")
    project.write("feed.jsonl", "\n".join(map(json.dumps, feed)))
    project.site.pages = pages("new")
    project.scrapy("selfheal", "learn", "books/parse", "feed.jsonl")
    assert project.crawl(pages("new")) == feed


def test_a_feeds_one_page_that_is_json_is_left_out(project):
    project.write("shop/spiders.py", SPIDER)
    feed = [book | {"url": url} for book, url in zip(BOOKS, project.site.urls(), strict=True)]
    project.write("feed.json", json.dumps(feed))
    project.site.pages = pages("new") | {list(pages("new"))[5]: (200, "application/json", '{"error": "withdrawn"}')}
    left_out = project.json("learn", "books/parse", "feed.json")["left_out"]
    assert left_out == [{"name": feed[5]["url"], "reason": "it is JSON"}]
    assert project.crawl(pages("new")) == by_title(feed)


def test_items_that_are_made_from_a_feed_have_the_spiders_class(project):
    item = "import scrapy\nclass Book(scrapy.Item):\n    title = author = price = code = tags = url = scrapy.Field()\n"
    item += "class Marking:\n    def process_item(self, item, spider=None):\n"
    item += "        return dict(item, kind=type(item).__name__)\n"
    project.write("shop/spiders.py", item + SPIDER.replace("yield {", "yield Book({").replace("        }", "})"))
    project.write("shop/settings.py", SETTINGS + 'ITEM_PIPELINES = {"shop.spiders.Marking": 1}')
    feed = [book | {"url": url} for book, url in zip(BOOKS, project.site.urls(), strict=True)]
    project.write("feed.json", json.dumps(feed))
    project.site.pages = pages("new")
    project.scrapy("selfheal", "learn", "books/parse", "feed.json")
    assert project.crawl(pages("new")) == by_title([item | {"kind": "Book"} for item in feed])
