"""Nothing is edited until the site is proven to have changed, and no value is given until it is the same thing."""

import json
import re
from datetime import date, timedelta

import lxml.html
import pytest
from bs4 import BeautifulSoup

from tests.command.conftest import selfheal  # noqa: F401 (a fixture)
from tests.sites import BOOKS, Visitor, framed, stat

KNOWN, FRESH = range(8), range(20, 32)


def record(number):
    book = BOOKS[number]
    return {
        "number": number,
        "title": book["title"],
        "author": book["author"],
        "price": f"{number * 7 % 50 + 11}.{number * 13 % 89 + 10}",
        "postage": f"{number * 11 % 40 + 12}.{number * 17 % 89 + 10}",
        "day": date(2025, 1, 13) + timedelta(days=31 * (number % 9)),
    }


def pages(template, numbers, frame="old", changed=lambda values: values):
    return {f"/book/{n}": framed(template.format(**changed(record(n))), frame) for n in numbers}


def after(library, spider, old, new, settings=None):
    """The result of a crawl of fresh pages, once those and the known ones have become `new`."""
    assert not library.visit(spider, old, settings).warnings
    return library.visit(spider, new, settings, start=[path for path in new if path not in old])


def wanted(*keys, numbers=FRESH):
    return [{key: record(number)[key] for key in keys} for number in numbers]


OLD = """<div class="book in-stock"><h1>{title}</h1><p class="author">{author}</p>
    <p><b>Price:</b> <span class="price">{price}</span></p><p><b>Postage:</b> <span class="postage">{postage}</span></p>
    </div>"""
BARE = "<article><h2>{title}</h2><div>{author}</div><ul><li><i>{postage}</i></li><li><i>{price}</i></li></ul></article>"
KEYS = ("title", "author", "price", "postage")


class Shop(Visitor):
    def parse(self, response):
        queries = {"title": "h1", "author": ".author", "price": ".in-stock .price", "postage": ".postage"}
        yield {key: response.css(f"{query}::text").get() for key, query in queries.items()}


class SoupShop(Visitor):
    def parse(self, response):
        book = BeautifulSoup(response.text, "html.parser").find("div", class_="book")
        values = {key: book.select_one(f".{key}").get_text(strip=True) for key in ("author", "price", "postage")}
        yield {"title": book.h1.text.upper().lower(), **values}


class LxmlShop(Visitor):
    def parse(self, response):
        root = lxml.html.fromstring(response.text)
        yield {"title": root.findtext(".//h1"), **{key: root.findtext(f".//*[@class='{key}']") for key in KEYS[1:]}}


# That the site has changed


@pytest.mark.parametrize("is_first_crawl", [True, False], ids=["in a first crawl", "in a later one"])
@pytest.mark.parametrize(
    "state",
    [
        OLD.replace("in-stock", "out-of-stock"),
        OLD.replace('<b>Price:</b> <span class="price">', '<b>Rent:</b> <span class="rent">'),
        OLD.replace("in-stock", "let").replace('"price"', '"deposit"').replace('"postage"', '"fee"'),
    ],
    ids=["sold out", "for rent", "several states"],
)
def test_a_page_that_differs_only_in_what_is_read_is_left_while_others_work(library, state, is_first_crawl):
    if not is_first_crawl:
        library.teach(Shop, pages(OLD, KNOWN))
    result = library.visit(Shop, pages(OLD, KNOWN) | pages(state, FRESH[:2]), in_turn=True)
    assert [item["price"] for item in result.items[-2:]] == [None, None]
    assert not stat(result, "pages/healed")


def test_a_recheck_shows_that_a_run_of_sold_out_pages_is_no_change(library):
    sold_out = pages(OLD.replace("in-stock", "out-of-stock"), FRESH)
    result = after(library, Shop, pages(OLD, KNOWN), pages(OLD, KNOWN) | sold_out)
    assert [item["price"] for item in result.items] == [None] * len(FRESH)
    assert 1 <= stat(result, "pages/rechecked") <= 3


def test_an_amount_that_known_records_refute_is_not_taken_although_they_all_differ(library):
    deposit = OLD.replace('<b>Price:</b> <span class="price">{price}', 'Deposit <span class="deposit">1{postage}')
    result = after(library, Shop, pages(OLD, KNOWN), pages(deposit, [*KNOWN, *FRESH]))
    assert [item["price"] for item in result.items] == [None] * len(FRESH)


# Learning from known pages


@pytest.mark.parametrize("spider", [Shop, SoupShop, LxmlShop])
def test_known_records_tell_amounts_apart_that_nothing_else_does(library, spider):
    settings = {"SELFHEAL_PROVENANCE_FIELD": "healed"}
    result = after(library, spider, pages(OLD, KNOWN), pages(BARE, [*KNOWN, *FRESH], "new"), settings)
    notes = [item.pop("healed") for item in result.items]
    spelled = str.lower if spider is SoupShop else str
    assert result.items == [item | {"title": spelled(item["title"])} for item in wanted(*KEYS)]
    assert "confirmed on 3 of 3 known records" in result.warnings[0]
    assert "confidence" not in result.warnings[0]
    assert all(note["evidence"]["price"] == "confirmed on 3 of 3 known records" for note in notes)
    assert all(0 < note["confidence"] <= 1 for note in notes)


class Article(Visitor):
    def parse(self, response):
        yield {
            "title": response.css("h1.name::text").get(),
            "author": response.css(".by::text").get(),
            "day": response.css(".day::text").get(),
            "text": "|".join(response.css(".text p::text").getall()),
            "is_signed": bool(response.css(".signed")),
        }


def article(template, badge):
    return lambda numbers, frame: {
        path: page
        for n in numbers
        for path, page in pages(template.replace("BADGE", badge * (n % 2)), [n], frame).items()
    }


OLD_ARTICLE = article(
    """<h1 class="name"> {title}\n</h1><p class="by">By {author}</p><p class="day">{day:%B %d, %Y}</p>BADGE
    <div class="text"><p>Read {title} soon.</p><p>It costs {price}.</p></div>""",
    '<b class="signed">Signed copy</b>',
)
NEW_ARTICLE = article(
    """<article><h2>{title} ¶</h2><address>Author: {author}</address><time>{day:%Y-%m-%d}</time>
    <section><p>Read {title} soon.</p><p>It costs {price}.</p></section>BADGE</article>""",
    '<span class="tag">Signed copy</span>',
)


def test_texts_are_rewritten_to_be_what_they_were_and_tested_flags_come_back(library):
    right = library.visit(Article, OLD_ARTICLE(FRESH, "old"), addon=False).items
    result = after(library, Article, OLD_ARTICLE(KNOWN, "old"), NEW_ARTICLE([*KNOWN, *FRESH], "new"))
    assert result.items == right


def test_what_is_added_to_a_few_values_is_no_rewriting(library):
    def reprinted(values):
        return values | {"title": values["title"] + " (Reprint)" * (values["number"] in (7, 21, 25))}

    result = after(library, Shop, pages(OLD, KNOWN), pages(BARE, [*KNOWN, *FRESH], "new", reprinted))
    assert [item["title"] for item in result.items] == [reprinted(record(n))["title"] for n in FRESH]


@pytest.mark.parametrize(
    "prices",
    [
        "<del>{price}</del><em>9.{number:02}</em>",
        '<p><b class="item--regular">{price}</b> <b class="item--sale">9.{number:02}</b></p>',
        "<p>Usually <b>{price}</b> Today <b>9.{number:02}</b></p>",
    ],
    ids=["struck out", "by class", "by caption"],
)
def test_on_the_day_of_a_sale_the_old_price_is_not_the_price(library, prices):
    sale = "<article><h2>{title}</h2><div>{author}</div>" + prices + "<i>{postage}</i></article>"
    result = after(library, Shop, pages(OLD, KNOWN), pages(sale, [*KNOWN, *FRESH], "new"))
    assert all(item["price"] in (None, f"9.{n:02}") for item, n in zip(result.items, FRESH, strict=True))
    assert [item["postage"] for item in result.items] == [record(n)["postage"] for n in FRESH]


class Cheap(Visitor):
    def parse(self, response):
        for book in response.css(".book"):
            postage = float(book.css(".postage::text").get("0"))
            names = {"title": book.css("h1::text").get(), "author": book.css(".author::text").get()}
            yield names | {"price": book.css(".price::text").get(), "postage": postage}


def test_a_field_that_known_pages_have_lost_is_left_out_and_the_others_go_on(library):
    new = pages(BARE.replace("<li><i>{postage}</i></li>", ""), [*KNOWN, *FRESH], "new")
    result = after(library, Cheap, pages(OLD, KNOWN), new)
    assert result.items == [item | {"postage": None} for item in wanted(*KEYS)]
    assert stat(result, "incidents/needing_person")


def test_a_second_change_does_not_ride_on_the_repair(library):
    after(library, Shop, pages(OLD, KNOWN), pages(BARE, [*KNOWN, *FRESH], "new"))
    swapped = BARE.replace("{price}", "{x}").replace("{postage}", "{price}").replace("{x}", "{postage}")
    result = library.visit(Shop, pages(swapped, [*KNOWN, *FRESH], "new"), in_turn=True)
    assert result.items == wanted(*KEYS, numbers=[*KNOWN, *FRESH])


def test_a_second_change_is_found_in_a_crawl_that_meets_no_known_page(library):
    after(library, Shop, pages(OLD, KNOWN), pages(BARE, [*KNOWN, *FRESH], "new"))
    swapped = BARE.replace("{price}", "{x}").replace("{postage}", "{price}").replace("{x}", "{postage}")
    result = library.visit(Shop, pages(swapped, FRESH, "new"), in_turn=True)
    assert stat(result, "incidents/needing_person")


class Table(Visitor):
    def parse(self, response):
        for row in response.css("table.books tr.book"):
            title, price, postage = row.css("td::text").getall()
            if float(price) > 20:
                yield {"title": title, "total": round(float(price) + float(postage), 2)}
        yield from response.follow_all(css="a.next")


def table(frame, row, link, first):
    def page(index):
        rows = "".join(row.format(**record(n)) for n in range(first + 6 * index, first + 6 * index + 6))
        return frame.format(rows) + link.format(f"/list/{index + 2}") * (index < 3)

    return {f"/list/{index + 1}": framed(page(index)) for index in range(4)}


def test_records_are_paired_across_pages_that_have_shifted(library):
    old = (
        '<table class="books">{}</table>',
        '<tr class="book"><td>{title}</td><td>{price}</td><td>{postage}</td></tr>',
    )
    new = ("<section>{}</section>", "<div><b>{postage}</b><h3>{title}</h3><b>{price}</b></div>")
    old_link, new_link = '<a class="next" href="{}">Next</a>', '<a href="/">Top</a> <a href="{}">›</a>'
    right = library.visit(Table, table(*old, old_link, 4), start=["/list/1"], addon=False).items
    library.teach(Table, table(*old, old_link, 0), start=["/list/1"])
    assert library.visit(Table, table(*new, new_link, 4), start=["/list/1"]).items == right


# Without known records

REWORDED = """<article><h1>{title}</h1><dl><dt>Author</dt><dd>{author}</dd><dt>Price</dt><dd>{price}</dd>
    <dt>Delivery</dt><dd>{postage}</dd></dl></article>"""


@pytest.mark.parametrize("spider", [Shop, LxmlShop])
def test_an_amount_under_other_words_is_proposed_and_used_once_approved(library, selfheal, spider):  # noqa: F811
    library.teach(spider, pages(OLD, KNOWN))
    result = library.visit(spider, pages(REWORDED, FRESH, "new"))
    assert result.items == [item | {"postage": None} for item in wanted(*KEYS)]
    assert stat(result, "incidents/needing_person")

    shown = selfheal("show", "library").out
    assert "proposed" in shown
    assert any(record(number)["postage"] in shown for number in FRESH)
    assert "same words" in re.sub(r"\s+", " ", shown)
    assert "has no proposal for price" in selfheal("approve", "library", "--field", "price", code=2).err
    assert selfheal("approve", "library", "--json").json["fields"] == ["postage"]
    result = library.visit(spider, pages(REWORDED, FRESH, "new"))
    assert result.items == wanted(*KEYS)
    assert not stat(result, "incidents/needing_person")


# JSON


class Api(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            yield {"title": book["title"], "net": book.get("net"), "in_stock": book.get("in_stock")}


def api(shape, indexes, address="/api/{}"):
    def page(index):
        records = (record(n) | {"in_stock": n % 3 > 0} for n in range(8 * index, 8 * index + 8))
        return 200, "application/json", json.dumps(shape(list(records)))

    return {address.format(index): page(index) for index in indexes}


def old_api(records):
    return {"books": [{"title": r["title"], "net": float(r["price"]), "in_stock": r["in_stock"]} for r in records]}


def api_items(indexes):
    return [item for _, _, body in api(old_api, indexes).values() for item in json.loads(body)["books"]]


def new_api(records):
    rows = ((r["title"], float(r["postage"]), float(r["price"]), not r["in_stock"], r["in_stock"]) for r in records)
    return {"data": [dict(zip(("title", "a", "b", "gone", "here"), row, strict=True)) for row in rows]}


def test_known_records_place_numbers_and_flags_under_any_key(library):
    result = after(library, Api, api(old_api, range(3)), api(new_api, range(5)))
    assert result.items == api_items([3, 4])
    assert "confirmed on 24 of 24 known records" in result.warnings[0]


@pytest.mark.parametrize("known", [range(3), ()], ids=["refuted", "unproven"])
def test_the_opposite_flag_is_never_taken(library, known):
    def opposite(records):
        return {
            "books": [
                {"title": r["title"], "net": float(r["price"]), "out_of_stock": not r["in_stock"]} for r in records
            ]
        }

    result = after(library, Api, api(old_api, range(3)), api(opposite, [*known, 3, 4]))
    assert result.items == [item | {"in_stock": None} for item in api_items([3, 4])]
    assert stat(result, "incidents/needing_person")


def test_the_base_price_beside_a_lower_current_one_is_not_the_price(library):
    def sale(records):
        offers = ({"base": float(r["price"]), "current": round(0.8 * float(r["price"]), 2)} for r in records)
        return {"books": [{"title": r["title"], "offer": offer} for r, offer in zip(records, offers, strict=True)]}

    result = after(library, Api, api(old_api, range(3)), api(sale, range(5)))
    assert [item["net"] for item in result.items] == [None] * 16


def test_a_number_under_another_key_waits_for_approval(library, selfheal):  # noqa: F811
    def renamed(records):
        return {"books": [{"title": r["title"], "gross": float(r["price"]), "inStock": r["in_stock"]} for r in records]}

    result = after(library, Api, api(old_api, range(3)), api(renamed, [3, 4]))
    assert result.items == [item | {"net": None} for item in api_items([3, 4])]
    assert "`books[].net` is now `books[].gross`" in re.sub(r"\s+", " ", selfheal("show", "library").out)
    selfheal("approve", "library")
    assert library.visit(Api, api(renamed, [3, 4])).items == api_items([3, 4])


def test_references_of_json_api_are_followed(library):
    class Authors(Visitor):
        def parse(self, response):
            for book in response.json()["books"]:
                yield {"id": book["id"], "title": book["title"], "author": book["author"]["name"]}

    def nested(records):
        return {"books": [{"id": r["number"], "title": r["title"], "author": {"name": r["author"]}} for r in records]}

    def linked(records):
        people = [{"type": "people", "id": str(r["number"]), "attributes": {"name": r["author"]}} for r in records]
        data = [
            {"type": "books", "id": str(r["number"]), "attributes": {"title": r["title"]}}
            | {"relationships": {"writer": {"data": {"type": "people", "id": str(r["number"])}}}}
            for r in records
        ]
        return {"data": data, "included": people[::-1]}

    result = after(library, Authors, api(nested, range(3)), api(linked, range(4)))
    assert result.items == [{"id": n, "title": BOOKS[n]["title"], "author": BOOKS[n]["author"]} for n in range(24, 32)]


def test_pages_whose_parameter_is_now_ignored_are_not_healed_into_repeats(library):
    library.visit(Api, api(old_api, range(4), "/api?page={}"))
    [first] = api(new_api, [0]).values()
    result = library.visit(Api, {f"/api?page={index}": first for index in range(4)})
    assert len(result.items) <= 8
    assert stat(result, "incidents/needing_person")


def test_a_category_is_healed_although_the_known_pages_all_had_the_same(library):
    class Shelved(Visitor):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "shelf": response.css("a.shelf::text").get()}

    def site(template, numbers):
        def with_shelf(values):
            shelf = "Poetry" if values["number"] in KNOWN else "Travel"
            return values | {"shelf": shelf}

        return pages(template, numbers, changed=with_shelf)

    old = '<div class="book"><h1>{title}</h1><a class="shelf" href="/shelves/{shelf}/">{shelf}</a></div>'
    new = '<article><h2>{title}</h2><p><a rel="index" href="/shelves/{shelf}/"><i>{shelf}</i></a></p></article>'
    result = after(library, Shelved, site(old, KNOWN), site(new, [*KNOWN, *FRESH]))
    assert result.items == [item | {"shelf": "Travel"} for item in wanted("title")]
