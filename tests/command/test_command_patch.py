"""`patch`, in a real project."""

import json
import shutil
import subprocess
import zipfile

import pytest

from tests.command.project import BOOKS as SPIDER
from tests.command.project import SETTINGS
from tests.sites import by_title, framed
from tests.sites.classics import BOOKS, detail, pages

RIGHT = by_title(BOOKS)


def break_site(project, spider=SPIDER, old=None, new=None):
    project.site.pages = old = old or pages("old")
    if spider:
        project.write("shop/spiders.py", spider)
    project.crawl(old)
    return project.crawl(new or pages("new"))


def changed(pages, old, new):
    return {path: html.replace(old, new) for path, html in pages.items()}


def test_git_applies_the_diff_and_only_the_broken_queries_change(project):
    project.write("shop/spiders.py", "# coding: latin-1\n# café" + SPIDER.replace("h1.title", "h1"))
    before = project.spider.read_text("utf-8").rstrip().replace("\n", "\r\n").encode("latin-1")
    project.spider.write_bytes(before)
    assert break_site(project, None) == RIGHT
    patched = project.scrapy("selfheal", "patch")
    assert project.spider.read_bytes() == before
    subprocess.run(["git", "apply"], input=patched.stdout, cwd=project.folder, check=True, capture_output=True)
    for old, new in (
        ("'span.author::text'", "'span.writer::text'"),
        ("//td[@class='price']", "//dd[has-class('cost')]"),
        ("td.code", "dd.sku"),
        ("ul.tags", "ul.topics"),
    ):
        before = before.replace(old.encode(), new.encode())
    assert project.spider.read_bytes() == before
    assert project.crawl(pages("new"), "-s", "ADDONS={}") == RIGHT
    project.crawl(pages("new"))
    assert project.json("status")["page_types"][0]["health"] == "healthy"


def test_loaders_helpers_and_constants_are_patched_and_nothing_is_downloaded_or_saved(project):
    project.write("shop/queries.py", 'AUTHOR = "span.author::text"\nFACTS = {"code": "td.code::text"}\n')
    project.write(
        "shop/settings.py",
        SETTINGS + 'ITEM_PIPELINES = {"shop.spiders.Saving": 1}\nFEEDS = {"feed.csv": {"format": "csv"}}',
    )
    spider = """
    import time
    import urllib.request
    from contextlib import suppress
    from pathlib import Path
    from scrapy import Spider
    from scrapy.loader import ItemLoader
    from . import queries

    class Saving:
        def process_item(self, item, spider=None):
            Path("saved").touch()
            return item

    def text(page, query):
        return page.css(query + "::text").get()

    class Books(Spider):
        name = "books"
        start_urls = URLS
        custom_settings = {"ITEM_PIPELINES": {Saving: 2}}
        PRICE = "td.price::text"

        def parse(self, response):
            with suppress(OSError):
                urllib.request.urlopen(response.url)
            loader = ItemLoader({}, response=response)
            loader.add_css("tags", "ul.tags li::text")
            yield {
                "title": text(response, "h1.title"),
                "author": response.css(queries.AUTHOR).get(),
                "price": float(response.css(self.PRICE).get().lstrip("$")),
                "code": response.css(queries.FACTS["code"]).get(),
                "tags": loader.get_collected_values("tags"),
                "seen": time.time(),
            }

        def closed(self, reason):
            Path("closed").touch()
    """
    break_site(project, spider)
    made = [project.folder / name for name in ("saved", "closed", "feed.csv")]
    for path in made:
        path.unlink()
    project.site.requested.clear()
    result = project.json("patch", "--write")
    assert (result["files"], result["written"], result["left"]) == (["shop/queries.py", "shop/spiders.py"], True, [])
    assert project.site.requested == []
    assert [path.exists() for path in made] == [False] * 3
    assert [item | {"seen": 0} for item in project.alone(pages("new"))] == [book | {"seen": 0} for book in RIGHT]


def linked(layout, shelf, link):
    def index(numbers, more):
        links = "".join(f'<li><a class="{link}" href="/book/{n}">{BOOKS[n]["title"]}</a></li>' for n in numbers)
        return framed(f'<ul class="{shelf}">{links}</ul>{more}')

    onward = f'<p><a class="{link}-on" href="/page/2">Next</a></p>'
    return {"/page/1": index(range(6), onward), "/page/2": index(range(6, 12), ""), **pages(layout)}


@pytest.mark.parametrize(
    "start",
    [
        """
class Books(Spider):
    def parse(self, response):
        yield from response.follow_all(css="ul.shelf a.to", callback=self.parse_book, cb_kwargs={"sign": "$"})
        for link in response.css("a.to-on"):
            yield response.follow(link)
""",
        """
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Books(CrawlSpider):
    rules = [
        Rule(LinkExtractor(restrict_css="ul.shelf"), "parse_book", cb_kwargs={"sign": "$"}),
        Rule(LinkExtractor(restrict_xpaths=["//a[@class='to-on']"])),
    ]
""",
    ],
    ids=["follow", "rules"],
)
def test_links_and_every_page_type_are_patched_at_once(project, start):
    rest = SPIDER.partition("class Books(Spider):")[2].replace("URLS", "START").replace('"$"', "sign")
    spider = (
        "from scrapy import Spider\n" + start + rest.replace("parse(self, response", "parse_book(self, response, sign")
    )
    new = linked("new", "rack", "go")
    assert break_site(project, spider, linked("old", "shelf", "to"), new) == RIGHT
    assert project.json("patch", "--write")["left"] == []
    assert project.alone(new) == RIGHT


def test_labelled_links_stay_an_incident_until_the_pattern_of_their_rule_is_patched(project):
    def site(folder):
        links = "".join(f'<li><a href="/{folder}/{n}">{book["title"]}</a></li>' for n, book in enumerate(BOOKS))
        details = {f"/{folder}/{n}": detail(book) for n, book in enumerate(BOOKS)}
        return {"/": framed(f'<ul class="shelf">{links}</ul>'), **details}

    start = """
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Books(CrawlSpider):
    rules = [Rule(LinkExtractor(allow=r"/book/\\d+", restrict_css="ul.shelf"), "parse_book")]
"""
    rest = SPIDER.partition("class Books(Spider):")[2].replace("URLS", "START").replace("parse(", "parse_book(")
    assert break_site(project, start + rest, site("book"), site("title")) == []
    project.write("links.json", json.dumps([{"url": f"{project.site.url}/title/{n}"} for n in range(2)]))
    project.json("label", "books/parse@127.0.0.1", "1", "--items", "links.json")
    assert project.crawl(site("title")) == RIGHT
    project.json("patch", "--write")
    assert r'allow=r"/title/\d+"' in project.spider.read_text()
    assert project.alone(site("title")) == RIGHT


def test_a_page_object_is_patched(project):
    pytest.importorskip("scrapy_poet")
    project.write("shop/settings.py", SETTINGS + 'ADDONS["scrapy_poet.Addon"] = 300')
    body = SPIDER.partition("yield")[2].replace("response.", "self.")
    project.write(
        "shop/pages.py",
        f"from web_poet import WebPage\nclass Book(WebPage):\n    def to_item(self):\n        return{body}",
    )
    spider = (
        SPIDER.partition("    def parse")[0]
        + "    def parse(self, response, page: Book):\n        yield page.to_item()"
    )
    break_site(project, "from .pages import Book" + spider)
    assert project.json("patch", "--write")["files"] == ["shop/pages.py"]
    assert project.alone(pages("new")) == RIGHT


def test_two_layouts_that_are_in_use_are_both_read(project):
    mixed = {f"/book/{n}": detail(book, "new" if n % 3 else "old") for n, book in enumerate(BOOKS)}
    assert break_site(project, new=mixed) == RIGHT
    project.scrapy("selfheal", "patch", "books", "--write")
    assert project.alone(pages("old")) == project.alone(pages("new")) == RIGHT


def test_what_no_selector_mends_is_named_with_its_line_and_the_rest_is_patched(project):
    spider = SPIDER.replace('"td.code::text"', '"td.%s::text" % self.field').replace(
        "    start", "    field = 'code'\n    start"
    )
    assert break_site(project, spider, new=changed(pages("new"), ">$", ">USD ")) == RIGHT
    result = project.json("patch", "--write", code=1)
    left = {entry["line"]: entry for entry in result["left"]}
    assert {entry["file"] for entry in left.values()} == {"shop/spiders.py"}
    assert (left[13]["old"][0], left[13]["new"]) == ("$", "USD " + left[13]["old"][1:])
    assert (left[14]["old"], left[14]["new"], len(left)) == ("td.code::text", "dd.sku::text", 2)
    by_hand = (
        project.spider.read_text().replace('"$"', '"USD "').replace('"td.%s::text" % self.field', '"dd.sku::text"')
    )
    project.spider.write_text(by_hand)
    assert project.alone(changed(pages("new"), ">$", ">USD ")) == RIGHT


def test_a_query_that_a_working_callback_shares_goes_on_serving_it(project):
    spider = """
    from scrapy import Request, Spider

    AUTHOR = "span.author::text"

    class Books(Spider):
        name = "books"

        async def start(self):
            for n, url in enumerate(URLS):
                yield Request(url, self.parse if n < 6 else self.parse_other)

        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "author": response.css(AUTHOR).get()}

        def parse_other(self, response):
            yield {"title": response.css("h1::text").get(), "author": response.css(AUTHOR).get()}
    """
    new = {f"/book/{n}": detail(book, "new" if n < 6 else "old") for n, book in enumerate(BOOKS)}
    healed = break_site(project, spider, new=new)
    project.scrapy("selfheal", "patch", "--write")
    assert project.alone(new) == healed == [{"title": book["title"], "author": book["author"]} for book in RIGHT]


def test_no_edit_stands_in_the_way_and_the_selectors_shown_are_the_patchs(project):
    healed = break_site(project)
    shown = project.json("show", "books")["selectors"].values()
    code = project.spider.read_text().replace("    def ", "    limit = 77\n\n    def ", 1)
    project.spider.write_text('"""Books.\n\nAll of them.\n"""\n' + code.replace("td.code", "dd.sku"))
    project.scrapy("selfheal", "patch", "--write")
    assert project.alone(pages("new")) == healed
    patched = project.spider.read_text()
    assert [selector["query"] in patched for selector in shown] == [True] * 5
    assert "There is nothing to patch" in project.scrapy("selfheal", "patch").err

    project.spider.write_text(patched.replace("span.writer", "span.wirter"))
    [left] = project.json("patch", code=1)["left"]
    assert (left["query"], left["line"]) == ("span.wirter::text", 17)


def test_templates_and_attributes_are_patched_and_a_dead_optional_query_is_named(project):
    spider = """
    from scrapy import Spider

    class Books(Spider):
        name = "books"
        start_urls = URLS

        def parse(self, response):
            facts = {name: response.css(f"td.fact-{name}::text").get() for name in ("title", "code")}
            cover = response.css("img.cover").attrib["src"]
            yield {**facts, "cover": cover, "note": response.css("p.note::text").get()}
    """

    def site(fact, source, has_notes):
        return {
            f"/book/{n}": framed(
                f'<table><tr><td class="{fact}-title">{book["title"]}</td><td class="{fact}-code">{book["code"]}</td>'
                f'</tr></table><img class="cover" {source}="/covers/{n}.jpg">'
                + f'<p class="note">Signed by {book["author"]}</p>'
                * (has_notes and n % 3 == 0)
            )
            for n, book in enumerate(BOOKS)
        }

    new = site("spec", "data-src", has_notes=False)
    healed = break_site(project, spider, site("fact", "src", has_notes=True), new)
    result = project.json("patch", "--write", code=1)
    assert [left["query"] for left in result["left"] if left["line"]] == ["p.note::text"]
    assert 'f"td.spec-{name}::text"' in result["diff"]
    assert '.attrib["data-src"]' in result["diff"]
    assert project.alone(new) == healed


@pytest.mark.parametrize(("place", "said"), [("code.egg", "it is in an egg"), ("../code", "it is outside the project")])
def test_a_file_that_is_not_the_projects_is_refused(project, place, said):
    project.write("../code/elsewhere.py", SPIDER)
    with zipfile.ZipFile(project.folder / "code.egg", "w") as egg:
        egg.write(project.folder / "../code/elsewhere.py", "elsewhere.py")
    spider = f"import sys\nsys.path.append({str((project.folder / place).resolve())!r})\nimport elsewhere\n"
    break_site(project, spider + "class Books(elsewhere.Books):\n    name = 'books'\n")
    refused = project.scrapy("selfheal", "patch", "--write", code=1)
    assert (refused.out, said in refused.err) == ("", True)


def test_a_corrected_page_is_patched_by_the_real_one(project):
    new = changed(pages("old"), "<h1", '<del><span class="author">Anon</span></del><h1')
    assert break_site(project, new=new) == RIGHT
    project.scrapy("selfheal", "patch", "--write")
    assert project.alone(new) == RIGHT


def test_with_nothing_to_patch_or_no_spider_it_says_so(project):
    break_site(project)
    shutil.move(project.spider, project.folder / "kept")
    project.write("shop/spiders.py", "")
    assert "Cannot run the spider books: this project has none" in project.scrapy("selfheal", "patch", code=1).err
    project.scrapy("selfheal", "rollback", "books")
    assert "no repair is in use" in project.scrapy("selfheal", "patch", code=1).err
    assert "selfheal patch" not in project.scrapy("selfheal", "show", "books").out
    project.scrapy("selfheal", "forget", "books", "--incident", "1")
    assert "There is nothing to patch" in project.scrapy("selfheal", "patch").err


SOUP = """
from bs4 import BeautifulSoup
from scrapy import Spider

class Books(Spider):
    name = "books"
    start_urls = URLS

    def parse(self, response):
        soup = BeautifulSoup(response.text, "lxml")
        yield {
            "title": soup.select_one("h1.title").get_text(),
            "author": soup.select_one("span.author").text,
            "code": soup.find("td", class_="code").text,
        }
"""


def test_a_callback_on_beautiful_soup_is_healed_and_gets_no_parsel_code(project):
    project.write("shop/spiders.py", SOUP)
    right = project.crawl(pages("old"))
    assert project.crawl(pages("new")) == right
    patch = project.json("patch", code=1)
    assert patch["diff"] == ""
    assert "BeautifulSoup are not rewritten" in patch["left"][0]["reason"]
    store = str(project.folder / ".scrapy/selfheal")
    shown = project.scrapy("selfheal", "show", "books", "--store", store).out
    advice = [line for line in shown.splitlines() if "scrapy selfheal" in line]
    assert advice
    assert all(line.endswith(f" --store {store}") and "selfheal patch" not in line for line in advice)
