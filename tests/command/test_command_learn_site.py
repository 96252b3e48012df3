"""`learn` finds its way through a whole site: in a folder, in a cache, or by a feed."""

import json
import re
import shutil

import pytest

from scrapy_selfheal.offline.process import caches

KITES = [
    {"title": f"{colour} {form}", "span": f"{90 + 7 * n} cm", "code": f"KT-{4100 + 37 * n}"}
    for n, (colour, form) in enumerate(
        (colour, form) for colour in ("Red", "Teal", "Plum") for form in ("Delta", "Box", "Sled")
    )
]
KITES.sort(key=lambda kite: kite["title"])
SPIDER = """
import asyncio
from scrapy import Request, Spider

class Kites(Spider):
    name = "books"

    async def start(self):
        yield Request("SITE/kites", self.read_list)

    def read_list(self, response):
        yield from response.follow_all(css="div.old h2 a", callback=self.read_kite)
        yield from response.follow_all(css="a.old-on", callback=self.read_list)

    def read_kite(self, response):
        yield {
            "title": response.css("div.old h2 a::text").get(),
            "span": response.css("div.old i::text").get(),
            "code": response.css("div.old b::text").get(),
        }
"""


def site(style):
    """The callback for a kite can read the first teaser of a list just as well."""

    def card(n):
        kite = KITES[n]
        facts = f"<p>Span: <i>{kite['span']}</i></p><p>Code: <b>{kite['code']}</b></p>"
        return f'<div class="{style}"><h2><a href="/kite/{n}">{kite["title"]}</a></h2>{facts}</div>'

    def page(title, body):
        return f"<html><head><title>{title} | Kite Loft</title></head><body><main>{body}</main></body></html>"

    pages = {}
    for number, path in enumerate(["/kites", "/kites?page=2", "/kites?page=3"]):
        onward = f'<a class="{style}-on" href="?page={number + 2}">Next</a>' if number < 2 else ""
        pages[path] = page("All kites", "".join(map(card, range(3 * number, 3 * number + 3))) + onward)
    return pages | {f"/kite/{n}": page(kite["title"], card(n)) for n, kite in enumerate(KITES)}


@pytest.fixture
def loft(project):
    project.write("shop/spiders.py", SPIDER.replace("SITE", project.site.url))
    return project


def test_pages_without_telling_names_get_their_callbacks_and_addresses(loft):
    old = site("old")
    for number, html in enumerate(reversed(old.values())):
        loft.write(f"saved/{number}.html", html)
    loft.write("saved/stock.json", '{"open": true}')
    learned = loft.json("learn", "books", "saved")
    expected = {(loft.site.url + path, "read_list" if "kites" in path else "read_kite") for path in old}
    last_list = {(loft.site.url + "/kites?page=3", "read_list"), (None, "read_list")}  # nothing tells its number
    assert {(page["url"], page["callback"]) for page in learned["pages"]} == expected ^ last_list
    assert [page["name"] for page in learned["left_out"]] == ["stock.json"]
    loft.site.requested.clear()
    assert loft.crawl(site("new")) == KITES
    assert set(loft.site.requested) == set(old)


def test_a_dbm_cache_is_read_whatever_the_settings_say_and_an_endless_start_ends(loft):
    loft.crawl(site("old"), "-s", "ADDONS={}", "-s", "HTTPCACHE_ENABLED=1", "-s", f"HTTPCACHE_STORAGE={caches.DBM}")
    shutil.move(loft.folder / ".scrapy/httpcache", loft.folder / "kept")
    endless = loft.spider.read_text().replace(
        "self.read_list)\n", "self.read_list)\n        await asyncio.sleep(999)\n", 1
    )
    loft.spider.write_text(endless)
    assert [learned["pages"] for learned in loft.json("learn", "books", "kept")["page_types"]] == [9, 3]


def test_a_renamed_folder_of_a_gzipped_cache_is_told_by_its_files(tmp_path):
    entry = tmp_path / "last week/ab/abcd"
    entry.mkdir(parents=True)
    (entry / "pickled_meta").write_bytes(b"\x1f\x8b")
    assert caches.is_cache(tmp_path / "last week")
    assert caches.settings_for(tmp_path / "last week", "kites", caches.DBM, tmp_path)["HTTPCACHE_GZIP"]
    assert (tmp_path / "kites/ab/abcd").is_dir()


def test_a_feed_without_urls_teaches_the_links_and_is_what_the_crawl_is_audited_against(loft):
    loft.write("shop/spiders.py", loft.spider.read_text().replace('"span":', '"grade": None, "span":'))
    loft.write("feed.json", json.dumps([kite | {"grade": f"g{n * 7919}"} for n, kite in enumerate(KITES)]))
    loft.site.pages = site("new")
    last_line = loft.scrapy("selfheal", "learn", "books", "feed.json").out.splitlines()[-1]
    assert "Will come back: title, span, code. Will not: grade." in last_line
    assert loft.crawl(site("new")) == [kite | {"grade": None} for kite in KITES]
    assert loft.json("status", code=1)["needs_person"]


def test_a_feed_shows_which_values_are_only_the_defaults_of_dead_queries(loft):
    with_defaults = """
            "width": int(response.css("div.old i::text").re_first("[0-9]+", 0)),
            "slug": "kite-" + response.css("div.old b::text").get("none").lower()[::-1],
            "span":"""
    loft.write("shop/spiders.py", loft.spider.read_text().replace('"span":', with_defaults))
    fed = [
        kite | {"width": int(kite["span"].split()[0]), "slug": "kite-" + kite["code"].lower()[::-1]} for kite in KITES
    ]
    loft.write("feed.json", json.dumps(fed))
    loft.site.pages = site("new")
    assert loft.json("learn", "books", "feed.json")["comes_back"]["lost"] == ["slug"]
    assert loft.crawl(site("new")) == [kite | {"slug": None} for kite in fed]

    loft.write("shop/spiders.py", loft.spider.read_text().replace("old", "new"))
    assert loft.crawl(site("new")) == fed


def test_a_feed_goes_to_the_callback_that_ends_an_item_which_another_begins(loft):
    callbacks = """
    def read_list(self, response):
        for card in response.css("div.old"):
            item = {"title": card.css("a::text").get(), "span": card.css("i::text").get()}
            yield response.follow(card.css("a")[0], self.read_kite, cb_kwargs={"item": item})
        yield from response.follow_all(css="a.old-on", callback=self.read_list)

    def read_kite(self, response, item):
        yield item | {"code": response.css("div.old b::text").get()}
"""
    loft.write("shop/spiders.py", loft.spider.read_text().partition("\n    def read_list")[0] + callbacks)
    loft.write("feed.json", json.dumps(KITES))
    loft.site.pages = site("old")
    assert loft.json("learn", "books", "feed.json")["page_type"] == "books/read_kite"
    assert loft.crawl(site("old")) == KITES


def test_a_feed_of_lists_survives_a_changed_price_and_keeps_records_without_an_optional_field(loft):
    kites = [kite | {"price": 20.5 + 3 * n, "code": kite["code"] if n % 3 else None} for n, kite in enumerate(KITES)]
    kites = [{key: kite[key] for key in ("title", "code", "price")} for kite in kites]
    callback = """
    def read_list(self, response):
        for row in response.css("tr.old"):
            price = float(row.css("i::text").get())
            yield {"title": row.css("th::text").get(), "code": row.css("b::text").get(), "price": price}
"""
    loft.write("shop/spiders.py", loft.spider.read_text().partition("\n    def read_list")[0] + callback)
    loft.write("feed.json", json.dumps([*kites[:7], *(kite | {"price": kite["price"] + 0.25} for kite in kites[7:])]))
    row = "<tr><th>{title}</th><td><b>{code}</b></td><td><i>{price}</i></td></tr>"
    rows = "".join(row.format(**kite | {"code": kite["code"] or ""}) for kite in kites)
    loft.site.pages = today = {"/kites": f"<html><body><main><table>{rows}</table></main></body></html>"}
    loft.json("learn", "books", "feed.json")
    assert loft.crawl(today) == kites


def test_a_feed_finds_links_beside_the_names_and_a_crawl_with_few_of_its_records_fails(loft):
    loft.write("feed.json", json.dumps(KITES))
    today = {
        path: re.sub(r'<h2>(<a href="[^"]+">)([^<]+)</a></h2>', r'<h2>\2</h2><a href="/help">?</a>\1More</a>', html)
        for path, html in site("new").items()
    }
    loft.site.pages = today
    learned = loft.json("learn", "books", "feed.json")
    assert (len(learned["pages"]), learned["unreached"]) == (9, [])
    assert " in each " in learned["links"][0]["selector"]
    assert loft.crawl(today | {"/kites": today["/kites?page=3"]}) == KITES[6:]
    assert loft.json("status", code=1)["needs_person"]


def test_one_small_number_of_a_feed_is_not_taken_from_wherever_it_stands(loft):
    loft.write("feed.json", json.dumps([KITES[0] | {"url": f"{loft.site.url}/kite/0", "lines": 8}]))
    loft.site.pages = {
        path: html.replace("<head>", '<head><meta charset="utf-8">') for path, html in site("new").items()
    }
    assert loft.json("learn", "books", "feed.json")["comes_back"]["whole"] == ["title", "span", "code"]


def test_a_feed_teaches_the_old_keys_of_json(project):
    def api(name, span):
        records = [{name: kite["title"], span: kite["span"]} for kite in KITES]
        return {"/api": (200, "application/json", json.dumps({"kites": records}))}

    spider = f"""
    from scrapy import Spider

    class Kites(Spider):
        name = "books"
        start_urls = ["{project.site.url}/api"]

        def parse(self, response):
            for kite in response.json()["kites"]:
                yield {{"title": kite["kite_name"], "span": kite["width"]}}
    """
    project.write("shop/spiders.py", spider)
    feed = [{"title": kite["title"], "span": kite["span"]} for kite in KITES]
    project.write("feed.json", json.dumps(feed))
    project.site.pages = today = api("kiteName", "wingspan")
    assert project.json("learn", "books", "feed.json")["comes_back"]["whole"] == ["title", "span"]
    assert project.crawl(today) == feed
