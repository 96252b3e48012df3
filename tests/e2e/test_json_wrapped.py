"""JSONP, guarded JSON and JSON Lines are healed as plain JSON is, whatever their content type."""

import json
import re
from contextlib import suppress

import pytest

from tests.sites import Visitor, stat
from tests.sites.api import Api, read_record, record, records, renamed, responses, right, without

OTHER_WORDS = renamed(title="heading", price="outlay")  # only known records can prove the price


class Unwraps(Visitor):
    def parse(self, response):
        for book in json.loads(re.search(r"\{.*\}", response.text.removeprefix(")]}'"))[0])["books"]:
            yield read_record(book)


class Lines(Visitor):
    def parse(self, response):
        self.crawler.stats.set_value("body", response.body)
        for line in response.text.splitlines():
            with suppress(ValueError):
                if "cursor" not in (book := json.loads(line)):
                    yield read_record(book)


def lines(books, between="\n", end="\n"):
    return between.join(map(json.dumps, books)) + end


def in_lines(pages, each=lambda book: book):
    return {f"/api/{page}": (200, "application/x-ndjson", lines(map(each, records(page)))) for page in pages}


def test_each_wrapper_is_healed_under_each_content_type(library):
    forms = [
        ("text/html", "jQuery3510_{day}(%s);"),
        ("text/javascript", "/**/ typeof shop.show === 'function' && shop.show(%s);"),
        ("application/octet-stream", ")]}}'\n%s"),
        ("text/plain", "\ufeffwhile(1);%s"),
    ]

    def served(day, **change):
        pages = responses(range(len(forms)), **change).items()
        return {
            path: (200, kind, wrapper.format(day=day) % body)
            for (path, (_, _, body)), (kind, wrapper) in zip(pages, forms, strict=True)
        }

    library.visit(Unwraps, served(1))
    assert library.visit(Unwraps, served(2)).warnings == []
    assert library.visit(Unwraps, served(3, each=OTHER_WORDS)).items == right(range(len(forms)))


def test_hundreds_of_lines_that_have_shifted_are_confirmed_and_spliced(library):
    def served(books):
        text = lines(books, "\r\n\r\n", '\r\n{"cut\r\n{"cursor": 7}')
        return {"/api/all": (200, "text/html", text)}

    library.visit(Lines, served(map(record, range(400))))
    assert library.visit(Lines, served(map(record, range(3, 403)))).warnings == []
    books = list(map(record, range(9, 409)))
    changed = served(map(OTHER_WORDS, books))
    healed = library.visit(Lines, changed)
    assert healed.items == list(map(read_record, books))
    added = re.compile(r', "(?:title": "[^"]*"|price": [\d.]+)')
    assert added.sub("", healed.stats["body"].decode()) == changed["/api/all"][2]


@pytest.mark.parametrize("pages", [range(3), range(3, 6)], ids=["known", "unknown"])
@pytest.mark.parametrize(
    ("spider", "old", "new"),
    [
        (Lines, in_lines, lambda pages: in_lines(pages, lambda book: {"event": "book", "data": book})),
        (Lines, in_lines, responses),
        (Api, responses, in_lines),
    ],
    ids=["envelopes", "lines to a list", "a list to lines"],
)
def test_lines_may_change_their_shape(library, spider, old, new, pages):
    library.visit(spider, old(range(3)))
    healed = library.visit(spider, new(pages))
    assert healed.items == right(pages)
    assert stat(healed, "incidents/needing_person") == 0


def test_a_rare_key_on_a_known_page_does_not_hide_that_a_common_one_was_renamed(library):
    def served(each):
        def book(number):
            return each(record(number) if number > 4 and number % 4 == 1 else without("phone")(record(number)))

        books = {page: [*map(book, range(4 * page, 4 * page + 4)), {"cursor": page}] for page in range(4)}
        return {f"/api/{page}": (200, "text/plain", lines(own)) for page, own in books.items()}

    before = library.visit(Lines, served(dict)).items
    assert library.visit(Lines, served(renamed(price="Price")), in_turn=True).items == before
