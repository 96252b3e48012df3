"""The catalogue as JSON, from an API or in a script, and spiders for it."""

import json
from datetime import UTC, datetime, timedelta
from hashlib import sha1

from .catalogue import stock
from .layouts import framed
from .spiders import Visitor

_FIRST_DAY = datetime(2021, 3, 1, 9, tzinfo=UTC)


def record(number):
    [book] = stock(number, 1)
    return {
        "book_id": 7000 + 13 * number,
        "title": book.title,
        "author": {"name": book.author, "born": 1900 + number % 70},
        "price": round(8 + number * 1.37 % 60, 2),
        "added": (_FIRST_DAY + timedelta(days=3 * number)).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "tags": [f"shelf {number % 7}", f"row {number % 3}"],
        "phone": f"020 7946 {number:04}",
        "fax": f"020 7946 {5000 + number}",
        "warehouse": f"Hall {number % 4}",
    }


def records(page):
    return [record(number) for number in range(4 * page, 4 * page + 4)]


def read_record(book):
    """Only the callback can make these values."""
    return {
        "code": f"B-{book['book_id'] + 1}",
        "title": sha1(book["title"].encode()).hexdigest(),
        "writer": book["author"]["name"].upper(),
        "cents": round(book["price"] * 100),
        "day": datetime.strptime(book["added"], "%Y-%m-%dT%H:%M:%SZ").date().isoformat(),
        "labels": "/".join(book["tags"]),
        "call": book.get("phone"),
    }


def right(pages):
    return [read_record(book) for page in pages for book in records(page)]


def as_response(document):
    return 200, "application/json", json.dumps(document)


def documents(pages, each=lambda book: book, whole=lambda books: {"books": books}):
    return {f"/api/{page}": whole([each(book) for book in records(page)]) for page in pages}


def responses(pages, **change):
    return {path: as_response(document) for path, document in documents(pages, **change).items()}


def in_script(pages, script, body="<div id='app'></div>", **change):
    """`script` has %s for the JSON."""
    made = documents(pages, **change).items()
    return {path: framed(body + script % json.dumps(document)) for path, document in made}


def renamed(**names):
    return lambda book: {names.get(key, key): value for key, value in book.items()}


def without(*keys):
    return lambda book: {key: value for key, value in book.items() if key not in keys}


class Api(Visitor):
    def parse(self, response):
        for book in response.json()["books"]:
            yield read_record(book)
