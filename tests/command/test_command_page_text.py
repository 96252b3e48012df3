"""A page's text reaches the terminal as text."""

import json

from tests.sites.classics import BOOKS, PAGE_TYPE, detail, pages

MARKUP = "[/b] [link=x]y[/link] :smile:"
ESCAPES = "\x1b[2J\x9b1m\u202e"


def test_escape_sequences_and_rich_markup_stay_text(selfheal, visit, tmp_path):
    books = [
        book | {"title": f"{ESCAPES} {book['title'][:8]}", "author": f"{MARKUP}{n}"} for n, book in enumerate(BOOKS)
    ]
    visit(pages("old", books))
    visit(pages("new", books))
    (tmp_path / "page.html").write_text(detail(books[0], "new"), "utf-8")
    extract = ["extract", "books", tmp_path / "page.html"]
    showing = [
        selfheal("show", PAGE_TYPE, 1),
        selfheal(*extract),
        selfheal("label", "books", 1, "--draft"),
        selfheal("label", "books", 1, typed="\n" * 5),
        selfheal("label", "books", 1, f"author={MARKUP}x", code=2),
    ]
    as_json = [selfheal("show", "books", "--json"), selfheal(*extract, "--json")]
    for run in showing + as_json:
        assert MARKUP in run.out + run.err
        assert all(char.isprintable() or char == "\n" for char in run.out + run.err)
    assert "\\u202e" in showing[1].out
    assert "\u202e" in json.loads(as_json[1].out)["outputs"][0]["items"][0]["title"]
