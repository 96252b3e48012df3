"""What a callback gets right from JSON stays right: no value that it still reads is converted or rewritten."""

import json
import re
from decimal import Decimal

import pytest
from msgspec.structs import replace

from scrapy_selfheal.store.page_types import StateUpdate
from tests.sites import Visitor, framed, stat
from tests.sites.api import Api, as_response, record, records, renamed, responses, right, without


def singles(numbers, each=dict, write=as_response):
    return {f"/book/{number}": write(each(record(number))) for number in numbers}


class Plain(Visitor):
    def parse(self, response):
        book = response.json()
        yield {"title": book["title"], "price": book.get("price"), "code": book["book_id"], "tags": book["tags"]}


RETYPED = {
    "a numeral for a number": ("price", lambda book: book | {"price": f"{book['price']:.2f}"}),
    "an object for a text": ("title", lambda book: book | {"title": {"default": book["title"]}}),
    "objects for texts": ("tags[]", lambda book: book | {"tags": [{"label": tag} for tag in book["tags"]]}),
    "a text for a list": ("tags[]", lambda book: book | {"tags": ", ".join(book["tags"])}),
}


@pytest.mark.parametrize(("path", "each"), RETYPED.values(), ids=RETYPED)
def test_a_value_of_another_type_is_left_and_flagged_in_every_crawl(library, path, each):
    library.visit(Plain, singles(range(8)))
    pages = singles(range(8, 28), each)
    alone = library.visit(Plain, pages, addon=False).items
    for _ in range(2):
        result = library.visit(Plain, pages)
        assert (result.items, stat(result, "pages/restored")) == (alone, 0)
        assert stat(result, "incidents/needing_person") == 1
    [incident] = library.state().whole_incidents
    assert "the spider still reads it" in incident.fields[path].reason


def test_a_change_of_type_in_the_middle_of_a_crawl_is_flagged_whatever_else_the_items_have(library):
    def each(book):
        return book | {"title": {"default": book["title"]}, "price": book["price"] if book["book_id"] % 5 else None}

    library.visit(Plain, singles(range(8)))
    library.site.changed = singles(range(12), each)
    result = library.visit(Plain, singles(range(8, 12)) | singles(range(12, 30), each), in_turn=True)
    assert "`title` is now an object" in result.warnings[0]


class Corrected(Visitor):
    def parse(self, response):
        book = response.json()
        yield {"title": book["title"]["default"], "price": book["price"], "code": book["book_id"], "tags": book["tags"]}


def test_a_spider_that_is_edited_for_the_new_type_closes_the_incident(library):
    pages = singles(range(8, 28), RETYPED["an object for a text"][1])
    library.visit(Plain, singles(range(8)))
    library.visit(Plain, pages)
    assert library.visit(Corrected, pages).warnings == []
    assert [incident.status for incident in library.state().whole_incidents] == ["closed"]


class InScript(Visitor):
    def parse(self, response):
        book = json.loads(response.css("script::text").get())
        yield {"title": book["title"], "price": book["price"]}


def test_a_value_of_another_type_in_a_script_is_not_replaced_by_the_one_that_the_page_shows(library):
    def write(book):
        script = f'<script type="application/ld+json">{json.dumps(book)}</script>'
        return framed(f"<h1>{book['title']}</h1><p class='price'>{book['price']}</p>{script}")

    library.visit(InScript, singles(range(8), lambda book: book | {"price": f"{book['price']:.2f}"}, write))
    pages = singles(range(8, 28), write=write)
    result = library.visit(InScript, pages)
    assert result.items == library.visit(InScript, pages, addon=False).items
    assert any("`price` is now a number" in warning for warning in result.warnings)


def odd_among(numbers, each):
    return {path: page for n in numbers for path, page in singles([n], each if n % 3 == 1 else dict).items()}


@pytest.mark.parametrize("each", [each for _, each in RETYPED.values()], ids=RETYPED)
def test_the_odd_value_of_another_type_is_no_change(library, each):
    library.visit(Plain, singles(range(8)))
    pages = odd_among(range(10, 41), each)  # the first page and the last are odd
    result = library.visit(Plain, pages, in_turn=True)
    assert result.items == library.visit(Plain, pages, addon=False).items
    assert (result.warnings, stat(result, "pages/restored")) == ([], 0)


class Choosy(Visitor):
    def parse(self, response):
        book = response.json()
        if "name" in book["author"]:
            yield {"title": book["title"], "writer": book["author"]["name"]}


@pytest.mark.parametrize("shape", [lambda author: [author], lambda author: author["name"]], ids=["list", "text"])
def test_the_odd_object_of_another_shape_is_no_change(library, shape):
    library.visit(Choosy, singles(range(8)))
    pages = odd_among(range(11, 40), lambda book: book | {"author": shape(book["author"])})
    result = library.visit(Choosy, pages, in_turn=True)
    assert result.items == library.visit(Choosy, pages, addon=False).items
    assert (result.warnings, stat(result, "pages/restored")) == ([], 0)


def test_a_value_of_another_type_is_left_while_others_are_restored(library):
    library.visit(Plain, singles(range(8)))
    changed = singles(range(8, 20), lambda book: renamed(title="name")(book) | {"price": str(book["price"])})
    for _ in range(2):
        result = library.visit(Plain, changed)
        wanted = [(record(n)["title"], str(record(n)["price"])) for n in range(8, 20)]
        assert [(item["title"], item["price"]) for item in result.items] == wanted
        assert stat(result, "incidents/needing_person") == 1


def test_records_that_still_have_the_old_key_keep_its_value(library):
    library.visit(Api, responses(range(3)))
    library.visit(Api, responses(range(6), each=renamed(title="name", price="cost")))

    def each(book):
        return renamed(price="cost")(book) | {"name": "Another text"}

    assert library.visit(Api, responses([6], each=each)).items == right([6])


def test_a_key_that_now_holds_something_else_is_not_given_to_the_callback_as_what_it_was(library):
    def coded(book):
        return book | {"book_id": f"b-{book['book_id']}-x"}

    def each(book):
        return renamed(title="name")(book) | {"slug": coded(book)["book_id"], "book_id": book["book_id"] % 97}

    library.visit(Plain, singles(range(8), coded))
    result = library.visit(Plain, singles(range(8), each))
    assert result.items == []
    assert "`book_id` now holds something else" in result.warnings[0]


def test_a_moved_value_that_its_old_type_cannot_hold_stays_missing(library):
    def each(book):
        price = "04440" if book["book_id"] == record(13)["book_id"] else str(book["price"])
        return without("price")(book) | {"Price": price}

    class Prices(Visitor):
        def parse(self, response):
            yield from ({"title": book["title"], "price": book.get("price")} for book in response.json()["books"])

    library.visit(Prices, responses(range(3)))
    result = library.visit(Prices, responses([3], each=each))
    assert [item["price"] for item in result.items] == [record(n)["price"] if n != 13 else None for n in range(12, 16)]
    assert "it would lose its leading zeros" in result.warnings[0]


class Keeps(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            yield {"title": book.get("title"), "author": book["author"]}


@pytest.mark.parametrize("author", [renamed(name="fullName"), lambda author: [author]], ids=["a key", "its shape"])
def test_an_object_that_is_yielded_as_a_value_stays_as_it_is(library, author):
    library.visit(Keeps, responses(range(3)))
    changed = responses([3], each=lambda book: renamed(title="name")(book) | {"author": author(book["author"])})
    result = library.visit(Keeps, changed)
    assert result.items == [{"title": book["title"], "author": author(book["author"])} for book in records(3)]
    assert re.search(r"books\[\].author.name: not healed.* left as it is", result.warnings[0])


def test_that_holds_with_a_store_that_does_not_say_which_objects_are_yielded(library):
    def as_released(state, _):
        for layout in state.layouts:
            layout.data.needs[:] = [replace(need, is_passed_on=None) for need in layout.data.needs]

    library.visit(Keeps, responses(range(3)))
    library.type_store().commit([StateUpdate(as_released)])
    assert {need.is_passed_on for need in library.state().layouts[0].data.needs} == {None}
    changed = responses([3], each=lambda book: renamed(title="name")(book) | {"author": [book["author"]]})
    assert library.visit(Keeps, changed).items == [
        {"title": book["title"], "author": [book["author"]]} for book in records(3)
    ]


class Exact(Visitor):
    def parse(self, response):
        for row in json.loads(response.text, parse_float=Decimal)["rows"]:
            yield {"name": row["name"], "price": str(row["price"]), "rate": str(row["rate"])}


def test_numbers_keep_their_digits_where_they_stay_and_where_they_are_copied(library):
    def pages(numbers, rows, price):
        def row(n):
            return f'{{"name": "{record(n)["title"]}", "{price}": {n}.70, "rate": 0.{n + 10}345678901234567891}}'

        bodies = {n: f'{{"{rows}": [{", ".join(map(row, range(4 * n, 4 * n + 4)))}]}}' for n in numbers}
        return {f"/api/{n}": (200, "application/json", body) for n, body in bodies.items()}

    library.visit(Exact, pages(range(3), "rows", "price"))
    wanted = library.visit(Exact, pages([3], "rows", "price"), addon=False).items
    assert wanted[0]["price"] == "12.70"
    assert library.visit(Exact, pages([3], "rows", "Price")).items == wanted
    assert library.visit(Exact, pages([3], "data", "Price")).items == wanted


class ByJson(Visitor):
    def parse(self, response):
        book = response.json()
        yield {"title": book.get("title"), "place": book["warehouse"]}


class ByText(Visitor):
    def parse(self, response):
        book = json.loads(response.text)
        yield {"title": book.get("title"), "place": book["warehouse"]}


@pytest.mark.parametrize("kind", ["application/json", "text/html"])
@pytest.mark.parametrize(("spider", "letters"), [(ByJson, "Café"), (ByText, "Café"), (ByJson, "Á Ý ”")])
def test_utf8_that_is_declared_as_latin1_is_copied_right_for_either_reader(library, spider, letters, kind):
    def pages(numbers, key):
        def each(book):
            return without("title")(book) | {key: f"{letters} {book['title']}", "warehouse": "Zürich"}

        def write(book):
            return 200, f"{kind}; charset=ISO-8859-1", json.dumps(book, ensure_ascii=False).encode()

        return singles(numbers, each, write)

    library.visit(spider, pages(range(8), "title"))
    wanted = library.visit(spider, pages(range(8, 12), "title"), addon=False).items
    assert library.visit(spider, pages(range(8, 12), "tïtle")).items == wanted


class ByPatterns(Visitor):
    def parse(self, response):
        script = response.xpath("//script/text()")
        yield {"title": script.re_first(r"title: '(.*?)'"), "call": script.re_first(r"phone: '([\d ]+)'\}")}


def test_patterns_work_again_on_a_literal_and_on_the_script_that_is_written_for_it(library):
    def pages(numbers, script):
        return singles(numbers, write=lambda book: framed(script % (book["title"].replace("'", ""), book["phone"])))

    old = "<script>var book = {title: '%s', gift: undefined, phone: '%s'};</script>"
    library.visit(ByPatterns, pages(range(8), old))
    wanted = library.visit(ByPatterns, pages(range(8, 30), old), addon=False).items
    changed = pages(range(8, 30), old.replace("phone", "telephone_no"))
    library.visit(ByPatterns, changed)  # only the callback's output shows that it does not find the value by itself
    assert library.visit(ByPatterns, changed).items == wanted


class OneScript(Visitor):
    def parse(self, response):
        literal = response.xpath("//script[contains(., 'var book')]/text()").get("")
        yield {name: re.search(rf"{name}: '(.*?)'", literal)[1] for name in ("title", "phone")}


def test_a_script_that_is_gone_is_written_as_old_pages_wrote_it(library):
    def old(book):
        return framed("<script>var book = {{title: '{title}', phone: '{phone}'}};</script>".format(**book))

    def new(book):
        return framed(f'<script id="state" type="application/json">{json.dumps(book, indent=1)}</script>')

    library.visit(OneScript, singles(range(8), write=old))
    wanted = library.visit(OneScript, singles(range(8, 12), write=old), addon=False).items
    assert library.visit(OneScript, singles(range(8, 12), write=new)).items == wanted


class Mixed(Visitor):
    def parse(self, response):
        phones = re.findall(r'"phone": "(.*?)"', response.text)
        yield {"phones": phones, "titles": [book["title"] for book in response.json().get("books", ())]}


def test_an_edit_that_would_mislead_a_pattern_is_not_made_but_flagged(library):
    library.visit(Mixed, responses(range(3)))
    pages = responses(range(3, 6), whole=lambda books: {"data": books})
    result = library.visit(Mixed, pages)
    assert result.items == library.visit(Mixed, pages, addon=False).items
    assert "would then give something else" in result.warnings[0]
