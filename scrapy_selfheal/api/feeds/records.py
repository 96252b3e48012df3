"""The records of a feed, and the pages that show them: by a field with each one's URL, or else by their own texts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from urllib.parse import urlsplit

from ...data.bodies import documents_in
from ...page.anchors import anchors
from ...page.text import did_you_mean, fold, printable, spread, words
from ...page.urls import address_key
from ...values.packing import Item, is_blank, leaves
from ...wrapper.samples import MOST_SAMPLES
from ..documents import Document, is_url
from ..errors import ExampleError
from ..item_files.reading import Written
from .teasers import teaser_links

_PAGE_WORDS = ("url", "link", "source", "page", "href", "permalink")
_FILE = re.compile(r"\.(?!s?html?$|php\d?$|aspx?$|jsp$|json$)[a-z]\w{1,3}$", re.IGNORECASE)
_LOOKED_BACK = 100  # items of a page, among which one is sought that a later crawl has written again
_SHORTEST_NAME = 4  # characters
_MOSTLY_UNIQUE = 0.8  # the share of records that a field must tell apart, for its texts to be their names
_NEARLY_AS_FULL = 0.6  # of how much a page shows of the fullest record; a teaser shows less


class Feed:
    """Records go by their numbers. One that the feed repeats is there once."""

    def __init__(self, written: Sequence[Written], url_field: str | None) -> None:
        self.url_field = _url_field(written, url_field)  # '' if it has none
        self.records: list[Item] = []
        self.places: list[str] = []  # where each is written
        self.by_page: dict[str, list[int]] = {}  # by the `address_key` of their URL
        for place, item in written:
            url = self._url_in(item)
            of_page = self.by_page.setdefault(address_key(url), []) if url else []
            if all(item != self.records[number] for number in of_page[-_LOOKED_BACK:]):
                of_page.append(len(self.records))
                self.records.append(item)
                self.places.append(place)

    def _url_in(self, item: Item) -> str:
        url = str(item.get(self.url_field))
        return url.partition("#")[0] if is_url(url) else ""

    def at(self, url: str) -> list[int]:
        """The records that have this URL."""
        return self.by_page.get(address_key(url), [])

    def varied_urls(self, count: int) -> list[str]:
        """Pages from all over the feed; first one for each set of fields that its items fill."""
        firsts = [self.records[numbers[0]] for numbers in self.by_page.values()]
        by_keys = {frozenset(key for key, held in item.items() if not is_blank(held)): item for item in firsts}
        fullest = [by_keys[keys] for keys in sorted(by_keys, key=len, reverse=True)[: MOST_SAMPLES // 2]]
        return list(dict.fromkeys(map(self._url_in, [*fullest, *spread(firsts, count)])))[:count]

    @cached_property
    def _by_name(self) -> dict[str, int]:
        """A record's names are the texts that only it has, in fields that tell records apart."""
        names: dict[str, int] = {}
        for key in dict.fromkeys(key for item in self.records for key in item):
            texts = {n: fold(item[key]) for n, item in enumerate(self.records) if isinstance(item.get(key), str)}
            times = Counter(texts.values())
            if len(times) >= _MOSTLY_UNIQUE * len(self.records):
                names |= {text: n for n, text in texts.items() if times[text] == 1 and len(text) >= _SHORTEST_NAME}
        return names

    def named(self, texts: Iterable[object]) -> list[int]:
        """The record that each of these names, if any does."""
        return [self._by_name[name] for text in texts if (name := fold(str(text))) in self._by_name]

    def links_on(self, document: Document) -> dict[str, int]:
        """The addresses on a page that lead to records, each with one of those."""
        links: dict[str, int] = {}
        for address, number in () if document.is_json else self._links_to_records(document):
            if is_url(address) and address_key(address) != address_key(document.url):
                links.setdefault(address.partition("#")[0], number)
        return links

    def _links_to_records(self, document: Document) -> list[tuple[str, int]]:
        """In the page's order. Without URLs, a link's text tells, or else the name in its teaser."""
        links = list(anchors(document.root, document.url))
        if self.url_field:
            return [(address, number) for address, _ in links for number in self.at(address)[:1]]
        known = {address.partition("#")[0]: number for address, text in links for number in self.named([text])}
        linked = set(known.values())
        known |= {url: n for url, n in teaser_links(document.root, document.url, self.named) if n not in linked}
        return [(url, known[url]) for address, _ in links if (url := address.partition("#")[0]) in known]

    def shown_on(self, document: Document) -> dict[int, int]:
        """The records that a page names, in its order, each with the number of its texts that the page has."""
        texts = _texts_of(document)
        whole = fold(" ".join(texts))
        numbers = [*self.named(texts), *self.at(document.url)]
        return {number: sum(fold(text) in whole for text in self.texts_in(number)) for number in dict.fromkeys(numbers)}

    def texts_in(self, number: int) -> list[str]:
        """Those of a record that have a letter. A page may write its dates and figures in any way."""
        texts = (value for _, value in leaves(self.records[number]) if isinstance(value, str))
        return [text for text in texts if any(map(str.isalpha, text))]

    def placed_on(self, documents: Sequence[Document]) -> list[list[int]]:
        """For each of one callback's pages, the records that it is the page of."""
        shown = list(map(self.shown_on, documents))
        fullest: Counter[int] = Counter()  # by record
        for of_page in shown:
            fullest |= Counter(of_page)
        shares = {n: count / len(self.texts_in(n)) for n, count in fullest.items()}
        least = _NEARLY_AS_FULL * max(shares.values(), default=0)
        full = {n for n, share in shares.items() if share >= least}
        placed = [[n for n, count in of_page.items() if count == fullest[n] and n in full] for of_page in shown]
        return _without_guests(placed)


def _without_guests(placed: list[list[int]]) -> list[list[int]]:
    """A record with a page to itself is not that of other records' pages, where a side bar may name it.

    >>> _without_guests([[1], [2, 1], [3, 4], [4, 5]])
    [[1], [2], [3, 4], [4, 5]]
    """
    alone = {numbers[0] for numbers in placed if len(numbers) == 1}
    return [[n for n in numbers if n not in alone] or numbers for numbers in placed]


def _texts_of(document: Document) -> list[str]:
    """With its own address, and those of its links."""
    if document.is_json:
        return [str(value) for part in documents_in(document.html) for _, value in leaves(part.value)]
    links = (text for anchor in anchors(document.root, document.url) for text in anchor)
    return [*document.root.itertext(), *links, document.url]


def _url_field(written: Sequence[Written], named: str | None) -> str:
    """The key under which the items have the URL of their page, or ''."""
    urls = _urls_by_key(written)
    if named:
        if named not in urls:
            raise ExampleError(f"No item has a URL in '{printable(named)}'.{did_you_mean(named, urls)}")
        return named
    usual = [key for key in urls if 2 * len(urls[key]) > len(written)]
    keys = _best_named([key for key in usual if not _FILE.search(urlsplit(urls[key][0]).path)])
    if len(keys) > 1:
        raise ExampleError(
            f"Name the field that holds each item's page with --url-field: {printable(', '.join(keys), 200)}."
        )
    return keys[0] if keys else ""


def _urls_by_key(written: Sequence[Written]) -> dict[str, list[str]]:
    urls: dict[str, list[str]] = {}
    for _, item in written:
        for key, held in item.items():
            if isinstance(held, str) and is_url(held):
                urls.setdefault(key, []).append(held)
    return urls


def _best_named(keys: list[str]) -> list[str]:
    """The keys whose names most suggest the item's own page.

    >>> _best_named(["author_url", "page_url"])
    ['page_url']
    """
    if exact := [key for key in keys if key.lower() == "url"]:
        return exact
    return [key for key in keys if words(key) and set(words(key)) <= set(_PAGE_WORDS)] or keys
