"""Reads as they are stored. This is part of the store's format."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

DOCUMENT = 0  # the scope of a read that is made on the whole page
MOST_READS = 200  # of one page; a callback that builds its queries at run time may make any number

# The parts of an XPath that a library has made of simple CSS, each with that CSS.
_CSS_PARTS = (
    (r"\[(?:@class and |contains\(@class, '[^']*'\) and )*contains\(concat\([^\]]*?\), ' ([\w-]+) '\)\]", r".\1"),
    (r"\[@id ?= ?'([\w-]+)'\]", r"#\1"),
    (r"^\((.*)\)(?=/)", r"\1"),
    (r"(?:^|/)(?:descendant-or-self::(?:\*/)?|descendant::)", " "),
    (r"\*(?=[.#])", ""),
    (r"/@([\w-]+)$", r"::attr(\1)"),
    (r"/", " > "),
)
_SIMPLE_CSS = re.compile(r"[\w.# >-]+(?:::attr\([\w-]+\))?")


class Call(NamedTuple):
    """Where a call ends in a source file. The column counts UTF-8 bytes."""

    file: str
    line: int
    column: int


class Usual(Struct, frozen=True, array_like=True):
    """What a read gave on healthy pages."""

    least_fill: float = 0.0  # on any one page, the share of its scopes in which it gave something
    results: int = 0  # on all pages together
    widths: frozenset[int] = frozenset()  # how many results one scope gave
    places: frozenset[int] = frozenset()  # place hashes
    captions: frozenset[int] = frozenset()  # digests of a result's position with its caption
    shapes: frozenset[str] = frozenset()  # of each scope's first text


class Setting(Struct, frozen=True, omit_defaults=True):
    """What stood around the results that a callback took of a read. Captions and headings are digests."""

    traits: frozenset[str] = frozenset()  # that some result had
    places: frozenset[int] = frozenset()
    captions: tuple[int, ...] = ()  # of the first results, by position; 0 where they differed
    headings: tuple[int, ...] = ()
    heading: int = 0  # the one that was over all results


class Read(Struct, frozen=True, omit_defaults=True):
    """One query that a callback makes, with the use that it makes of the results, and what those usually are.

    Reads are recorded while the callback runs on healthy pages. Made again on a later page, they tell what the callback
    would get there, without running it. They form a tree: a read's `scope` is the read on whose results it is made.
    So `for book in response.css("li"): book.css("a::text").get()` makes two, however many books there are:

    >>> books = Read(key=1, scope=DOCUMENT, xpath="descendant-or-self::li", css="li", file="shop.py", line=7)
    >>> name = Read(key=2, scope=books.key, xpath="descendant-or-self::a/text()", css="a::text", takes_first=True)
    >>> books.title
    '`li` (shop.py:7)'
    >>> chain_of({1: books, 2: name}, name.key)
    [1, 2]
    """

    key: int  # a digest of its scope, its XPath and its variables
    scope: int  # the key of the read on whose results it is made
    xpath: str
    variables: dict[str, str | float | bool] = {}
    css: str = ""  # the query as it was written, if that was CSS
    file: str = ""
    line: int = 0
    usual: Usual = Usual()
    setting: Setting | None = None  # None if it never gave anything
    takes_first: bool = False  # the callback has no use for its other results
    is_searched: bool = False  # the first is that in which a pattern matches, as with `re_first`
    takes_markup: bool = False  # it takes the elements that this gives as HTML
    # The positions of the first and the last of its results on which the callback made other reads; -1 if on none.
    first_used: int = 0
    last_used: int = -1
    follows_links: bool = False  # a LinkExtractor makes it
    is_loaded: bool = False  # an item loader does
    is_soup: bool = False  # BeautifulSoup does, and `xpath` only means the same

    @property
    def shown(self) -> str:
        """The query for people, who never wrote the XPath that a LinkExtractor or BeautifulSoup is recorded with.

        >>> Read(1, 0, "descendant-or-self::*[@id = 'pager']/descendant::li/a", follows_links=True).shown
        '#pager li > a'
        """
        is_translated = (self.follows_links or self.is_soup) and self.xpath.lstrip("(").startswith("descendant")
        return self.css or (_as_css(self.xpath) if is_translated else self.xpath)

    @property
    def title(self) -> str:
        return f"`{self.shown}`" + (f" ({self.file}:{self.line})" if self.file else "")

    def is_among(self, queries: Collection[str]) -> bool:
        """`queries` are as a spider has written them."""
        return (self.css or self.xpath) in queries


def _as_css(xpath: str) -> str:
    """One that is not made of simple CSS stays as it is."""
    text = xpath
    for part, css in _CSS_PARTS:
        text = re.sub(part, css, text)
    return text.strip() if _SIMPLE_CSS.fullmatch(text) else xpath


def chain_of(reads: Mapping[int, Read], key: int) -> list[int]:
    """The keys of a read's scopes from the outermost, and then its own."""
    keys = []
    while key in reads and key not in keys:
        keys.append(key)
        key = reads[key].scope
    return keys[::-1]


def chains_of(reads: Mapping[int, Read], keys: Iterable[int]) -> list[int]:
    """The chains of several reads, one after the other. A scope that they share comes once."""
    return list(dict.fromkeys(step for key in keys for step in chain_of(reads, key)))


class ReadProfile(Struct, frozen=True):
    """The reads of one version of a spider, on pages of one layout that gave the same outputs."""

    code: str  # the spider's fingerprint
    outputs: list[str]
    pages: int
    classes: frozenset[int]  # digests of the pages' class names
    reads: list[Read]  # a scope comes before the reads in it; none if the callback does not use parsel
