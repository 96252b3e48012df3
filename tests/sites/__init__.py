"""One invented site about books.

`catalogue` holds the data, and `layouts` the frames of all pages and the plain pages that most tests crawl. Three parts
of the site have layouts and spiders of their own: `shop` (values to convert), `classics` (a dozen books to quote in
examples and commands) and `shelves` (any number of small lists).
"""

from .catalogue import BOOKS, books, by_title
from .layouts import detail, details, framed, listing, lists, renaming
from .library import FILL_IN, Library, stat
from .spiders import Books, Details, Visitor, read_book

__all__ = [
    "BOOKS",
    "FILL_IN",
    "Books",
    "Details",
    "Library",
    "Visitor",
    "books",
    "by_title",
    "detail",
    "details",
    "framed",
    "listing",
    "lists",
    "read_book",
    "renaming",
    "stat",
]
