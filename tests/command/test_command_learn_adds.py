"""`learn` adds to what crawls have taught, and forgets none of their fields."""

import json
import re

import pytest
from scrapy import Field, Item, Spider

from tests.command.project import BOOKS as SPIDER
from tests.sites import by_title
from tests.sites.classics import BOOKS, Fetcher, detail, pages

LENIENT = SPIDER.replace("float(", "(").replace('.lstrip("$")', "").replace("h1.title", "h1")
PRICED = [book | {"price": f"${book['price']:.2f}"} for book in BOOKS]
RIGHT = by_title(PRICED)


def without_author(html):
    return re.sub(r'<span class="author">.*?</span>', "", html)


def without_tags(html):
    return re.sub(r'(?s)<ul class="tags">.*?</ul>', "", html)


def half_changed(html):
    return html.replace('class="author"', 'class="writer"').replace('class="tags"', 'class="topics"')


def changed(change, layout="old"):
    return {path: change(html) for path, html in pages(layout).items()}


def learn(project, html, code=0):
    project.write("saved.html", html)
    return project.json("learn", "books/parse", "saved.html", code=code)


@pytest.fixture
def shop(project):
    project.write("shop/spiders.py", LENIENT)
    return project


def test_pages_that_lack_a_field_or_are_of_the_changed_site_are_left_out(shop):
    shop.crawl(pages("old"))
    [left_out] = learn(shop, without_author(detail(BOOKS[0])), code=1)["left_out"]
    assert "saved.html give no author," in left_out["reason"]
    [left_out] = learn(shop, half_changed(detail(BOOKS[0])), code=1)["left_out"]
    assert "no author, tags," in left_out["reason"]
    [left_out] = learn(shop, detail(BOOKS[0], "new"), code=1)["left_out"]
    assert "too little" in left_out["reason"]
    assert shop.crawl(pages("new")) == RIGHT


def test_a_field_that_the_crawls_never_met_is_added_and_stays_optional(shop):
    untagged = shop.crawl(changed(without_tags))
    [note] = learn(shop, detail(BOOKS[0]))["notes"]
    assert "gave no tags. They still count as right" in note
    assert len(shop.json("history", "books")["crawls"]) == 1
    assert shop.crawl(changed(without_tags)) == untagged
    assert shop.json("status")["page_types"][0]["health"] == "healthy"
    assert shop.crawl(pages("new")) == RIGHT


def test_two_calls_with_different_fields_teach_them_all(shop):
    for name, change in (("first", without_tags), ("second", without_author)):
        for number, book in enumerate(BOOKS[:4] if name == "first" else BOOKS[4:8]):
            shop.write(f"{name}/{number}.html", change(detail(book)))
    shop.json("learn", "books/parse", "first")
    [learned] = shop.json("learn", "books/parse", "second", code=1)["page_types"]
    assert {name for version in learned["versions"] for name in version["fields"]} == set(BOOKS[0])
    assert shop.crawl(pages("new")) == RIGHT


def test_crawls_of_a_site_that_had_lost_one_class_give_way_and_that_is_said(shop):
    today = changed(lambda html: html.replace('<span class="author">', "<span>"))
    shop.crawl(today)
    for number, book in enumerate(BOOKS[:4]):
        shop.write(f"old/{number}.html", detail(book))
    [note] = shop.json("learn", "books", "old")["notes"]
    assert "gave no author, so they are taken for the changed site" in note
    assert shop.crawl(today) == RIGHT


def test_a_field_that_was_taken_out_of_the_spider_is_not_missed(shop):
    shop.crawl(pages("old"))
    shop.write("shop/spiders.py", re.sub(r'.*"code".*\n', "", LENIENT))
    assert learn(shop, detail(BOOKS[0]))["left_out"] == []


def renamed_author(html):
    return html.replace('class="author"', 'class="writer"')


@pytest.mark.parametrize("source", ["old", "--cache"])
def test_pages_of_the_changed_site_among_old_ones_are_left_out(shop, source):
    shop.crawl(pages("old"))
    today = changed(renamed_author)
    mixed = pages("old") | dict(list(today.items())[:10])
    if source == "--cache":
        shop.crawl(mixed, "-s", "ADDONS={}", "-s", "HTTPCACHE_ENABLED=1")
    for number, html in enumerate(mixed.values()):
        shop.write(f"old/{number:02}.html", html)
    result = shop.json("learn", "books", source)
    expected = shop.site.urls()[:10] if source == "--cache" else [f"{number:02}.html" for number in range(10)]
    assert sorted(page["name"] for page in result["left_out"]) == expected
    assert all("gives no author," in page["reason"] for page in result["left_out"])
    assert [learned["pages"] for learned in result["page_types"]] == [2]
    assert shop.crawl(today) == RIGHT


def test_with_nothing_to_compare_with_a_field_that_only_some_pages_give_is_named(shop):
    for number, book in enumerate(BOOKS[:3]):
        shop.write(f"old/{number}.html", detail(book) if number else renamed_author(detail(book)))
    [note] = shop.json("learn", "books", "old")["notes"]
    assert "only some pages give author (on 2 of 3)." in note


def test_a_cache_of_the_changed_site_takes_nothing_away(shop):
    shop.crawl(pages("old"))
    shop.crawl(changed(half_changed), "-s", "ADDONS={}", "-s", "HTTPCACHE_ENABLED=1")
    [left_out] = shop.json("learn", "books", "--cache", code=1)["left_out"]
    assert "give no author, tags," in left_out["reason"]
    assert shop.crawl(pages("new")) == RIGHT


@pytest.mark.parametrize("name", ["books/parse", "books/parse@127.0.0.1"])
def test_old_pages_follow_a_feed_only_if_they_give_all_its_fields(shop, name):
    feed = [book | {"url": url} for book, url in zip(PRICED, shop.site.urls(), strict=True)]
    shop.write("feed.json", json.dumps(feed))
    shop.site.pages = pages("new")
    shop.json("learn", name, "feed.json")
    shop.crawl(pages("new"))
    [left_out] = learn(shop, without_tags(detail(BOOKS[0])), code=1)["left_out"]
    assert "gives no tags, unlike its examples or feed" in left_out["reason"]
    for number, book in enumerate(BOOKS[:6]):
        shop.write(f"old/{number}.html", detail(book))
    [learned] = shop.json("learn", "books/parse", "old")["page_types"]
    assert {version["origin"] for version in learned["versions"]} == {"spider"}
    assert shop.crawl(pages("new")) == RIGHT
    shop.scrapy("selfheal", "patch", "--write")
    assert shop.alone(pages("new")) == RIGHT


class Book(Item):
    title, author, code = Field(), Field(), Field()


class Lenient(Spider):
    name = "lenient"
    item_class = dict

    def parse(self, response):
        yield self.item_class(
            title=response.css("h1::text").get(),
            author=response.css("span.author::text").get(),
            code=response.css("td.code::text").get(),
        )


class WithClass(Lenient):
    item_class = Book


def only(*keys):
    return by_title({key: book[key] for key in keys} for book in BOOKS)


@pytest.fixture
def examples(tmp_path):
    def write(layout, *keys, change=str):
        for number, book in enumerate(BOOKS[:3]):
            (tmp_path / f"{number}.html").write_text(change(detail(book, layout)), "utf-8")
        items = [{"_page": f"{n}.html"} | {key: book[key] for key in keys} for n, book in enumerate(BOOKS[:3])]
        (tmp_path / "items.json").write_text(json.dumps(items))
        return tmp_path / "items.json"

    return write


@pytest.mark.parametrize("spider", [Lenient, WithClass])
@pytest.mark.parametrize("layout", ["old", "new"])
def test_examples_without_a_field_leave_it_known(selfheal, visit, examples, layout, spider):
    visit(pages("old"), spider=spider)
    learned = selfheal("learn", "lenient", examples(layout, "title", "author"), "--json")
    assert (learned.json["left_to_spider"], learned.json["dropped"]) == (["code"], [])
    assert "while the spider's queries ask for it: code." in learned.err
    assert selfheal("learn", "lenient", examples(layout, "title", "author"), "--json").json["changed"] is False
    for today in ("new", "new", "old", "new"):
        assert by_title(map(dict, visit(pages(today), spider=spider).items)) == only("title", "author", "code")


@pytest.mark.parametrize("spider", [Lenient, WithClass])
def test_examples_supply_a_field_that_crawls_of_the_changed_site_lacked(selfheal, visit, examples, spider):
    today = changed(half_changed)
    visit(today, spider=spider)
    assert selfheal("learn", "lenient", examples("old", "author", change=half_changed), "--json").json[
        "left_to_spider"
    ] == ["code", "title"]
    assert by_title(map(dict, visit(today, spider=spider).items)) == only("title", "author", "code")


def test_examples_of_another_layout_add_to_the_earlier_ones(selfheal, visit, examples):
    for layout in ("old", "alien"):
        assert selfheal("learn", "fetcher", examples(layout, "title", "code"), "--json").json["retired"] == []
    for layout in ("old", "alien"):
        assert by_title(visit(pages(layout), {"SELFHEAL_RECOVERY": "off"}, Fetcher).items) == only("title", "code")


def test_a_field_that_only_earlier_examples_had_is_named(selfheal, examples):
    selfheal("learn", "fetcher", examples("old", "title", "code"))
    assert "no longer healed: code." in selfheal("learn", "fetcher", examples("old", "title")).err
