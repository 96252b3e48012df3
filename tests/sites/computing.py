"""Spiders whose items only their own code can make, and the changes that break them."""

import re
from hashlib import sha1

from bs4 import BeautifulSoup

from .catalogue import BOOKS
from .layouts import renaming
from .spiders import Visitor, read_book


def sealed(book):
    """What only the callback can make of a book."""
    return {name: value and sha1(value.encode()).hexdigest() for name, value in book.items()}


class Sealing(Visitor):
    def parse(self, response):
        for book in response.css(".book"):
            yield sealed(read_book(book))


def restyled(html):
    return re.sub(r'(class|id)="(\w+)"', lambda name: f'{name[1]}="x{name[2][::-1]}"', html)


CHANGES = {
    "redesign": {"layout": "new"},
    "restyled": {"change": restyled},
    "one class": {"change": renaming("price", "cost")},
}


class Soup(Visitor):
    def parse(self, response):
        for book in BeautifulSoup(response.text, "html.parser").select("#content li.book"):
            yield sealed({name: (found := book.find(class_=name)) and found.get_text() for name in BOOKS[0]})
