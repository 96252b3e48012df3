"""A body counts for what it is, whatever its server calls it, and whatever parsel's version makes of it."""

import json

import pytest
from parsel import Selector

from tests.sites import Books, Visitor, books, details, read_book


class Api(Visitor):
    def parse(self, response):
        yield {"answer": repr(response.json())}


@pytest.mark.parametrize("answer", [{"title": "Emma"}, ["Emma"], "Emma", 12, True, None], ids=json.dumps)
def test_json_that_is_served_as_html_is_only_checked(library, answer):
    result = library.visit(Api, {f"/api/{number}": f" {json.dumps(answer)}" for number in range(4)})
    assert (result.items, result.warnings) == ([{"answer": repr(answer)}] * 4, [])
    assert [layout.is_markup for layout in library.state().layouts] == [False]


@pytest.mark.parametrize("start", ["[an error occurred]", "12 "])
def test_html_that_starts_like_json_is_healed(library, start):
    library.teach(Books, {path: start + html for path, html in details(range(4)).items()})
    assert library.visit(Books, {path: start + html for path, html in details([10], "new").items()}).items == books(
        [10]
    )


class Reparsing(Visitor):
    def parse(self, response):
        yield read_book(Selector(text=response.text))


def test_a_page_whose_base_is_no_url_is_learned_from(library):
    pages = {path: f"<base href='//['>{html}" for path, html in details(range(4)).items()}
    assert library.teach(Reparsing, pages).items == books(range(4))


def test_html_that_is_served_as_json_is_learned_from(library):
    pages = {path: (200, "application/json", html) for path, html in details(range(4)).items()}
    assert library.teach(Reparsing, pages).items == books(range(4))
