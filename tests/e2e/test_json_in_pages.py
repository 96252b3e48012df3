"""JSON in scripts is restored as a response is, and values are followed between scripts and mark-up."""

import json
import re

import chompjs
import pytest
from bs4 import BeautifulSoup

from tests.sites import Visitor, books, framed, lists, stat
from tests.sites.api import documents, in_script, read_record, record, records, renamed, right
from tests.sites.computing import Sealing, sealed

NEXT = '<script id="__NEXT_DATA__" type="application/json">%s</script>'
STATE = "<script>window.ads = {slot: 1};\nvar shelf = %s;\nstart(shelf);</script>"
LD = '<script type="application/ld+json">%s</script>'


class Next(Visitor):
    def parse(self, response):
        yield from map(read_record, json.loads(response.css("script#__NEXT_DATA__::text").get())["books"])


class Pattern(Visitor):
    def parse(self, response):
        yield from map(read_record, json.loads(re.search(r"var shelf = (.*?);\n", response.text)[1])["books"])


class Literal(Visitor):
    def parse(self, response):
        script = response.xpath("//script[contains(., 'var shelf')]/text()").get()
        yield from map(read_record, chompjs.parse_js_object(script.split("var shelf")[1])["books"])


class Soup(Visitor):
    def parse(self, response):
        script = BeautifulSoup(response.text, "lxml").find(id="__NEXT_DATA__")
        yield from map(read_record, json.loads(script.string)["books"])


class Attribute(Visitor):
    def parse(self, response):
        yield from map(read_record, json.loads(response.css("div::attr(data-props)").get())["books"])


PROPS = "<div data-props='%s'></div>"
READERS = {Next: NEXT, Pattern: STATE, Literal: STATE, Soup: NEXT, Attribute: PROPS}
CHANGE = {"each": renamed(title="name", book_id="id"), "whole": lambda books: {"props": {"list": books}}}


@pytest.mark.parametrize("spider", READERS)
def test_keys_in_a_script_are_restored_however_it_is_read(library, spider):
    assert library.visit(spider, in_script(range(3), READERS[spider])).warnings == []
    assert library.visit(spider, in_script(range(3, 5), READERS[spider])).warnings == []
    for settings in ({}, {"SELFHEAL_RECOVERY": "off"}):
        healed = library.visit(spider, in_script(range(5, 8), READERS[spider], **CHANGE), settings)
        assert (healed.items, stat(healed, "pages/healed"), len(healed.warnings)) == (right(range(5, 8)), 3, 1)


def streamed(pages):
    chunks = {
        path: json.dumps(f'1:I[7,[],""]\n5:["$","$L1",null,{json.dumps(own)}]\n')
        for path, own in documents(pages).items()
    }
    return {path: framed(f"<script>self.__next_f.push([1,{chunk}])</script>") for path, chunk in chunks.items()}


def parsed_string(pages):
    texts = {path: json.dumps(json.dumps(own)) for path, own in documents(pages).items()}
    return {path: framed(f"<script>window.__APP__ = JSON.parse({text});</script>") for path, text in texts.items()}


def loose_literal(pages):
    texts = {path: re.sub(r'"(\w+)":', r"\1:", json.dumps(own)) for path, own in documents(pages).items()}
    return {
        path: framed(f"<script>const state = {text[:-1]}, /* }} */ ready: true,}};</script>")
        for path, text in texts.items()
    }


MOVES = {
    "another variable": lambda pages: in_script(pages, "<script>window.__STATE__=%s</script>"),
    "another keyword": lambda pages: in_script(pages, STATE.replace("var ", "const ")),
    "another id": lambda pages: in_script(pages, '<script id="state" type="application/json">%s</script>'),
    "a stream": streamed,
    "a string": parsed_string,
    "a literal": loose_literal,
}


@pytest.mark.parametrize("spider", [Next, Pattern])
@pytest.mark.parametrize("moved", MOVES.values(), ids=MOVES)
def test_a_script_that_moved_is_put_back(library, spider, moved):
    library.visit(spider, in_script(range(3), READERS[spider]))
    healed = library.visit(spider, moved(range(3, 5)))
    assert (healed.items, len(healed.warnings)) == (right(range(3, 5)), 1)


def test_text_that_would_end_a_script_stays_text(library):
    title = "</script><!-- \u2028 é 😀"
    library.visit(Next, in_script(range(3), NEXT))
    document = {"data": {"books": [book | {"title": title + book["title"]} for book in records(3)]}}
    page = framed(NEXT % json.dumps(document).replace("<", "\\u003c"))
    healed = library.visit(
        Next, {"/api/3": (200, "text/html; charset=latin-1", page.encode("ascii", "xmlcharrefreplace"))}
    )
    assert healed.items == list(map(read_record, document["data"]["books"]))


class Linked(Visitor):
    def parse(self, response):
        book = json.loads(response.xpath("//script[@type='application/ld+json']/text()").get())
        yield {"title": book["name"].upper(), "by": book["author"]["name"].upper(), "number": book["isbn"] + "!"}


def linked(numbers, arrange):
    def thing(number):
        own = record(number)
        author = {"@type": "Person", "name": own["author"]["name"]}
        return {"@type": "Book", "name": own["title"], "isbn": f"978-1-{own['book_id']}", "author": author}

    return {f"/book/{n}": framed("".join(LD % json.dumps(own) for own in arrange(thing(n)))) for n in numbers}


SITE = {"@type": "WebSite", "name": "The Library", "url": "https://library.example/"}
ARRANGEMENTS = {
    "graph": lambda book: [{"@graph": [SITE, book]}],
    "graph with a reference": lambda book: [
        {"@graph": [SITE, book | {"author": {"@id": "#p"}}, book["author"] | {"@id": "#p"}]}
    ],
    "list": lambda book: [[SITE, book]],
    "another script first": lambda book: [SITE, book],
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_json_ld_is_found_by_its_kind(library, arrange):
    library.visit(Linked, linked(range(6), lambda book: [book]))
    wanted = library.visit(Linked, linked(range(6, 9), lambda book: [book]), addon=False).items
    for settings in ({}, {"SELFHEAL_RECOVERY": "off"}):
        assert library.visit(Linked, linked(range(6, 9), arrange), settings).items == wanted


def test_another_kind_with_the_same_keys_and_more_scripts_behind_are_no_change(library):
    library.visit(Linked, linked(range(6), lambda book: [book]))
    result = library.visit(Linked, linked(range(6, 12), lambda book: [book | {"@type": "Audiobook"}, SITE]))
    assert (len(result.items), result.warnings) == (6, [])


def test_a_page_without_its_record_gives_no_item(library):
    library.visit(Linked, linked(range(6), lambda book: [book]))
    assert library.visit(Linked, linked(range(6, 9), lambda book: [{"@graph": [SITE]}])).items == []


def as_data(numbers, notice=""):
    def shelf(number):
        names = {"title": "headline", "author": "writer", "price": "cost"}
        return {
            "props": {
                "menu": ["Home", "Help"],
                "hits": [renamed(**names)(book) for book in books(range(5 * number, 5 * number + 5))],
            }
        }

    return {f"/list/{n}": framed(f"<div id='app'>{notice}</div>" + NEXT % json.dumps(shelf(n))) for n in numbers}


def test_values_that_left_the_mark_up_for_a_script_are_put_back(library):
    library.visit(Sealing, lists(range(3)))
    healed = library.visit(Sealing, as_data(range(3, 6)))
    assert healed.items == list(map(sealed, books(range(15, 30))))
    assert "the value is now `props.hits[].headline` in script#__NEXT_DATA__" in healed.warnings[0]
    later = library.visit(Sealing, as_data(range(6, 8)), {"SELFHEAL_RECOVERY": "off"})
    assert later.items == list(map(sealed, books(range(30, 40))))


def test_a_page_that_says_that_it_has_no_results_gives_none_from_its_script(library):
    library.visit(Sealing, lists(range(3)))
    assert library.visit(Sealing, as_data([3], "<p>No results found.</p>")).items == []


class Shelf(Visitor):
    def parse(self, response):
        if script := response.css("script#__NEXT_DATA__::text").get():
            for book in json.loads(script)["hits"]:
                yield sealed({"a": book["title"], "b": book["author"], "c": book["price"], "d": book["isbn"]})


def shelves(numbers, shown):
    pages = lists(numbers) if shown else dict.fromkeys(lists(numbers), framed("<div id='app'></div>"))
    scripts = (NEXT % json.dumps({"hits": books(range(5 * n, 5 * n + 5))}) for n in numbers)
    return {
        path: html.replace("</body>", f"{own}</body>") for (path, html), own in zip(pages.items(), scripts, strict=True)
    }


@pytest.mark.parametrize("was_shown", [True, False])
def test_values_that_left_a_script_for_the_mark_up_are_put_back(library, was_shown):
    library.visit(Shelf, shelves(range(3), was_shown))
    wanted = library.visit(Shelf, shelves(range(3, 6), was_shown), addon=False).items
    for _ in range(2):
        healed = library.visit(Shelf, lists(range(3, 6)))
        assert (healed.items, stat(healed, "pages/restored"), len(healed.warnings)) == (wanted, 3, 1)


def test_a_page_without_the_script_among_others_with_it_is_the_spiders_choice(library):
    library.visit(Shelf, shelves(range(3), True))
    result = library.visit(Shelf, shelves([3, 4], True) | lists([5]) | shelves([6], True), in_turn=True)
    assert (len(result.items), result.warnings) == (15, [])


class Both(Visitor):
    def parse(self, response):
        hits = json.loads(response.css("script#__NEXT_DATA__::text").get())["hits"]
        for card, book in zip(response.css(".book"), hits, strict=True):
            yield sealed({"title": card.css(".title::text").get(), "number": book["isbn"]})


def test_mark_up_and_script_that_change_together_are_both_restored(library):
    library.visit(Both, shelves(range(3), True))
    pages = shelves(range(3, 6), True)
    wanted = library.visit(Both, pages, addon=False).items
    changed = {
        path: html.replace('"hits"', '"results"').replace('class="title"', 'class="name"')
        for path, html in pages.items()
    }
    assert library.visit(Both, changed).items == wanted
