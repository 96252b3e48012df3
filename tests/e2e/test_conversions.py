"""After a redesign, an unchanged spider's feed equals that of a spider rewritten by hand, in values and in types."""

import re
from datetime import datetime
from decimal import Decimal
from urllib.parse import parse_qs, urlparse

import pytest
import scrapy

from scrapy_selfheal.learning.reach import reaches
from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore
from tests.sites.catalogue import stock
from tests.sites.shop import Shop, detail_pages, list_pages

STARS = {"One": 1, "Two": 2, "Three": 3, "Four": 4, "Five": 5}
SOURCE = "quill"


class Texts(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                "title": book.css("h3 a::text, h1 a::text").get().upper(),
                "author": book.css(".author::text").get(default="").strip().removeprefix("by "),
                "publisher": book.css(".publisher::text").get(default=""),
                "blurb": "".join(book.css(".blurb ::text").getall()).strip(),
                "tags": ", ".join(book.css(".tags a::text").getall()),
                "isbn": book.css("::attr(data-isbn)").re_first(r"978-(\d+)"),
                "copies": book.css(".stock::text").re_first(r"\((\d+) available"),
            }


class TextsRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            yield {
                "title": book.css(".tile-name a::text").get().upper(),
                "author": book.css(".tile-author::text").get(default="").strip().removeprefix("by "),
                "publisher": book.css(".tile-publisher::text").get(default=""),
                "blurb": "".join(book.css(".tile-text ::text").getall()).strip(),
                "tags": ", ".join(book.css(".tile-tags a::text").getall()),
                "isbn": book.css("::attr(data-isbn)").re_first(r"978-(\d+)"),
                "copies": book.css(".tile-stock::text").re_first(r"\((\d+) available"),
            }


class Numbers(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                "title": book.css("h3 a::text, h1 a::text").get().lower(),
                "price": float(book.css(".price::text").get().replace("£", "").replace(",", "")),
                "reviews": int(book.css(".reviews::text").re_first(r"[\d,]+", default="0").replace(",", "")),
                "author": book.css(".author::text").re_first(r"by (.+)"),
                "pages": [int(count) for count in book.css(".pages::text").re(r"\d+")],
                "published": datetime.strptime(book.css("time::text").get(), "%d %B %Y").date().isoformat(),
                "blurb": " ".join(book.css(".blurb ::text").getall()).strip(),
                "publisher": book.css(".publisher::text").get(default="N/A"),
            }


class NumbersRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            yield {
                "title": book.css(".tile-name a::text").get().lower(),
                "price": float(book.css(".tile-price::text").get().rstrip(" £").replace(".", "").replace(",", ".")),
                "reviews": int(book.css(".tile-reviews::text").re_first(r"\d+", default="0")),
                "author": book.css(".tile-author::text").re_first(r"by (.+)"),
                "pages": [int(count) for count in book.css(".format-pages::text").re(r"\d+")],
                "published": datetime.strptime(book.css(".when::text").get(), "%b %d, %Y").date().isoformat(),
                "blurb": " ".join(book.css(".tile-text ::text").getall()).strip(),
                "publisher": book.css(".tile-publisher::text").get(default="N/A"),
            }


class Typed(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            item = {"title": book.css("h3 a::text, h1 a::text").get()}
            if publisher := book.css(".publisher::text").get():
                item["publisher"] = publisher
            item["price"] = Decimal(re.sub(r"[^\d.]", "", book.css(".price::text").get()))
            item["published"] = datetime.strptime(book.css("time::text").get(), "%d %B %Y").date()
            item["tags"] = sorted(book.css(".tags a::text").getall())
            copies = book.css(".stock::text").re_first(r"\d+")
            item["copies"] = int(copies) if copies else None
            yield item


class TypedRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            item = {"title": book.css(".tile-name a::text").get()}
            if publisher := book.css(".tile-publisher::text").get():
                item["publisher"] = publisher
            item["price"] = Decimal(re.sub(r"[^\d,]", "", book.css(".tile-price::text").get()).replace(",", "."))
            item["published"] = datetime.strptime(book.css(".when::text").get(), "%b %d, %Y").date()
            item["tags"] = sorted(book.css(".tile-tags a::text").getall())
            copies = book.css(".tile-stock::text").re_first(r"\d+")
            item["copies"] = int(copies) if copies else None
            yield item


class Formatted(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            published = datetime.strptime(book.css("time::text").get(), "%d %B %Y")
            yield {
                "title": book.css("h3 a::text, h1 a::text").get(),
                "price": book.css(".price::text").get().replace("£", "").replace(",", ""),
                "published": published.strftime("%m/%d/%y"),
                "tags": book.css(".tags a::text").getall(),
            }


class FormattedRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            published = datetime.strptime(book.css(".when::text").get(), "%b %d, %Y")
            yield {
                "title": book.css(".tile-name a::text").get(),
                "price": book.css(".tile-price::text").get().rstrip(" £").replace(".", "").replace(",", "."),
                "published": published.strftime("%m/%d/%y"),
                "tags": book.css(".tile-tags a::text").getall(),
            }


class LinksAndHtml(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                "title": book.css("h3 a::text, h1 a::text").get(),
                "link": response.urljoin(book.css("h3 a::attr(href), h1 a::attr(href)").get()),
                "cover": response.urljoin(book.css("img::attr(src)").get()).split("?")[0],
                "tag_links": [response.urljoin(href) for href in book.css(".tags a::attr(href)").getall()],
                "blurb": book.css(".blurb").get(),
            }


class LinksAndHtmlRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            yield {
                "title": book.css(".tile-name a::text").get(),
                "link": response.urljoin(book.css(".tile-name a::attr(href)").get()),
                "cover": response.urljoin(book.css("img::attr(src)").get()).split("?")[0],
                "tag_links": [response.urljoin(href) for href in book.css(".tile-tags a::attr(href)").getall()],
                "blurb": book.css(".tile-text").get(),
            }


class Lookups(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            yield {
                "title": book.css("h3 a::text, h1 a::text").get(),
                "rating": STARS[book.css(".star-rating::attr(class)").get().split()[-1]],
                "in_stock": "In stock" in book.css(".stock::text").get(),
                "on_sale": bool(book.css(".sale")),
                "blurb": "".join(book.css(".blurb p").xpath("node()").getall()),
            }


class LookupsRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            yield {
                "title": book.css(".tile-name a::text").get(),
                "rating": STARS[book.css(".stars::attr(class)").get().split()[-1]],
                "in_stock": "In stock" in book.css(".tile-stock::text").get(),
                "on_sale": bool(book.css(".ribbon")),
                "blurb": "".join(book.css(".tile-text p").xpath("node()").getall()),
            }


class Nested(Shop):
    def parse(self, response):
        for book in response.css("article.book"):
            publisher = book.css(".publisher::text").get()
            yield {
                "title": book.css("h3 a::text, h1 a::text").get(),
                "author": {"name": book.css(".author::text").get().strip()[3:]},
                "offer": {"price": float(book.css(".price::text").get()[1:].replace(",", "")), "currency": "GBP"},
                "publisher": {"name": publisher, "kind": "house", "phone": None} if publisher else None,
                "editions": [
                    {
                        "note": edition.css(".note::text").get(),
                        "binding": edition.css(".binding::text").get(),
                        "pages": int(edition.css(".pages::text").re_first(r"\d+")),
                        "medium": "print",
                    }
                    for edition in book.css(".editions li")
                ],
                "tags": [{"name": a.css("::text").get(), "url": a.attrib["href"]} for a in book.css(".tags a")],
            }


class NestedRewritten(Shop):
    def parse(self, response):
        for book in response.css(".tile"):
            publisher = book.css(".tile-publisher::text").get()
            price = book.css(".tile-price::text").get().rstrip(" £").replace(".", "").replace(",", ".")
            yield {
                "title": book.css(".tile-name a::text").get(),
                "author": {"name": book.css(".tile-author::text").get()[3:]},
                "offer": {"price": float(price), "currency": "GBP"},
                "publisher": {"name": publisher, "kind": "house", "phone": None} if publisher else None,
                "editions": [
                    {
                        "note": edition.css("u::text").get(),
                        "binding": edition.css("b::text").get(),
                        "pages": int(edition.css("i::text").re_first(r"\d+")),
                        "medium": "print",
                    }
                    for edition in book.css(".format")
                ],
                "tags": [{"name": a.css("::text").get(), "url": a.attrib["href"]} for a in book.css(".tile-tags a")],
            }


@pytest.mark.parametrize("pages", [list_pages, detail_pages])
@pytest.mark.parametrize(
    ("spider", "rewritten"),
    [
        (Texts, TextsRewritten),
        (Numbers, NumbersRewritten),
        (Typed, TypedRewritten),
        (Formatted, FormattedRewritten),
        (LinksAndHtml, LinksAndHtmlRewritten),
        (Lookups, LookupsRewritten),
        (Nested, NestedRewritten),
    ],
    ids=lambda spider: spider.__name__.removesuffix("Rewritten"),
)
def test_conversions_survive_a_redesign(story, store_path, spider, rewritten, pages):
    story.heals(spider, rewritten, pages("old"), pages("new", first=40))
    only_by_restoring = {Formatted: ["published"], Nested: ["editions[].medium"]}.get(spider, [])
    stored = PageTypeStore(open_store(str(store_path)), "books", "parse", "127.0.0.1").snapshot()
    [reach] = reaches(stored.state, stored.contents, restores=True).values()
    assert reach.heals == "whole"
    assert set(re.findall("'(.*?)'", reach.text)) <= set(only_by_restoring)


class Shelves(Shop):
    country = "GB"

    async def start(self):
        for number, url in enumerate(self.start_urls):
            yield scrapy.Request(url, cb_kwargs={"aisle": f"Aisle-{'XYZ'[number]}"}, meta={"batch": 70 + number})

    def parse(self, response, aisle):
        for book in response.css("article.book"):
            yield {
                "title": book.css("h3 a::text").get(),
                "author": book.css(".author::text").get().strip()[3:],
                "shelf": response.css("h1::text").get(),
                "url": response.url,
                "slug": urlparse(response.url).path.split("/")[-1],
                "page": int(parse_qs(urlparse(response.url).query)["page"][0]),
                "aisle": aisle.lower(),
                "batch": response.meta["batch"],
                "source": SOURCE,
                "country": self.country,
                "schema": 2,
                "used": False,
                "channels": ["web", "post"],
            }


class ShelvesRewritten(Shelves):
    def parse(self, response, aisle):
        for book in response.css(".tile"):
            yield {
                "title": book.css(".tile-name a::text").get(),
                "author": book.css(".tile-author::text").get()[3:],
                "shelf": response.css("h1::text").get(),
                "url": response.url,
                "slug": urlparse(response.url).path.split("/")[-1],
                "page": int(parse_qs(urlparse(response.url).query)["page"][0]),
                "aisle": aisle.lower(),
                "batch": response.meta["batch"],
                "source": SOURCE,
                "country": self.country,
                "schema": 2,
                "used": False,
                "channels": ["web", "post"],
            }


def test_constants_and_values_of_the_request_and_of_the_page(story):
    story.heals(Shelves, ShelvesRewritten, list_pages("old"), list_pages("new", first=40))


class Carrier(Shop):
    async def start(self):
        for number, url in enumerate(self.start_urls):
            remark = "Staff pick" if "_414" in url and number % 2 else None
            item = {"rank": number + 1, "remark": remark, "sellers": [{"code": f"s{number}{n}"} for n in "ab"]}
            yield scrapy.Request(url, cb_kwargs={"item": item})

    def parse(self, response, item):
        item["id"] = int(re.search(r"_(\d+)/", response.url)[1])
        item["title"] = response.css("article h1 a::text").get()
        item["author"] = response.css(".author::text").get().strip()[3:]
        item["price"] = response.css(".price::text").get().strip("£").replace(",", "")
        yield item


class CarrierRewritten(Carrier):
    def parse(self, response, item):
        item["id"] = int(re.search(r"_(\d+)/", response.url)[1])
        item["title"] = response.css(".tile-name a::text").get()
        item["author"] = response.css(".tile-author::text").get()[3:]
        item["price"] = response.css(".tile-price::text").get().rstrip(" £").replace(".", "").replace(",", ".")
        yield item


def test_a_partly_filled_item_that_came_with_the_request(story):
    _, healed = story.heals(Carrier, CarrierRewritten, detail_pages("old"), detail_pages("new", first=40))
    assert {item["remark"] for item in healed.items} == {None, "Staff pick"}


class Sparse(Shop):
    """Takes neither the author nor the page counts, so no other field lays claim to them."""

    def parse(self, response):
        reviews = response.css(".reviews::text").re_first(r"[\d,]+")
        yield {
            "title": response.css("h1 a::text").get(),
            "price": float(response.css(".price::text").get()[1:].replace(",", "")),
            "published": datetime.strptime(response.css("time::text").get(), "%d %B %Y").date(),
            "blurb": "".join(response.css(".blurb ::text").getall()).strip(),
            "publisher": response.css(".publisher::text").get(),
            "reviews": int(reviews.replace(",", "")) if reviews else None,
        }


def test_an_absent_field_is_not_taken_from_something_like_it(story):
    story.learn(Sparse, detail_pages("old"))
    healed = story.crawl(Sparse, detail_pages("new", first=40))
    assert sorted((item["title"], item["publisher"], item["reviews"]) for item in healed.items) == sorted(
        (book.title, book.publisher, book.reviews or None) for book in stock(40, 10)
    )
