"""Tells which saved page each of a spider's requests leads to: by its address, its headline or the name of its file."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ...api.documents import Document
from ...page.anchors import anchor_texts
from ...page.urls import address_key
from ...values.packing import leaves, unpack_item
from ..job import SavedPage, StoredRequest, TrialPage

Words = tuple[str, ...]

_WORD = re.compile(r"[^\W_]+")
_NO_PART_OF_A_NAME = frozenset({"www", "index", "html", "htm", "xhtml", "shtml", "mhtml", "mht", "json", "xml"})
_BETWEEN_TITLES = re.compile(r"\s[-|–—·•»:]+\s")  # of the page and of its site
_NAMING_KEY = re.compile(r"(?:id|pk|uuid|slug|sku|url|name|.*title)$", re.IGNORECASE)  # of a record in JSON
_MOST_HEADLINES = 2  # the site's and the page's own; a page with more is a list


class Link(NamedTuple):
    """A request that the spider has made, which may lead to a saved page."""

    request: StoredRequest
    texts: Collection[str] = ()  # of its anchors
    is_start: bool = False

    @property
    def url(self) -> str:
        return str(self.request["url"])


def links_of(page: TrialPage, requests: Iterable[StoredRequest]) -> list[Link]:
    """The requests that a callback has made on a page."""
    texts = {} if page.is_json else anchor_texts(Document("", page.html).root, page.url)
    return [Link(request, texts.get(address_key(request["url"]), ())) for request in requests]


class LinkedPages:
    """The saved pages, with the clues by which a link is matched to one."""

    def __init__(self, pages: Sequence[SavedPage]) -> None:
        counted = {_without_numbers(saved.name) for saved in pages if _has_a_zero(saved.name)}
        # The surest first. Each has the clues of every page, and gives those of a link.
        self._evidence: list[tuple[Sequence[Collection[Hashable]], Callable[[Link], Iterable[Hashable]]]] = [
            ([_stated_addresses(saved.page) for saved in pages], _addresses),
            (_unique_headlines(pages), _labels),
            ([_file_names(saved, counted) for saved in pages], _names_for_files),
        ]

    def pair(self, links: Iterable[Link], numbers: Collection[int]) -> dict[int, Link]:
        """Match links to the pages with these numbers, wherever just one link leads to a page and to no other."""
        paired: dict[int, Link] = {}
        free = {link.url: link for link in reversed(list(links))}
        for of_pages, of_link in self._evidence:
            pages = {number: of_pages[number] for number in numbers if number not in paired}
            for number, url in sole_pairs(_sharing(pages, {url: of_link(link) for url, link in free.items()})):
                paired[number] = free.pop(url)
        return paired


def _sharing(pages: dict[int, Collection[Hashable]], links: dict[str, Iterable[Hashable]]) -> set[tuple[int, str]]:
    """The pages and links that share a clue."""
    by_clue = defaultdict(list)
    for number, clues in pages.items():
        for clue in clues:
            by_clue[clue].append(number)
    return {(number, url) for url, clues in links.items() for clue in clues for number in by_clue.get(clue, ())}


def sole_pairs(pairs: Collection[tuple[int, str]]) -> list[tuple[int, str]]:
    """The pairs of a page and an address in which neither has another partner."""
    times = Counter(member for pair in pairs for member in pair)
    return sorted((number, url) for number, url in pairs if times[number] == times[url] == 1)


def _words(text: object) -> Words:
    return tuple(_WORD.findall(str(text).casefold()))


# By address


def _stated_addresses(page: TrialPage) -> list[str]:
    return [address_key(page.url)] if page.has_address else []


def _addresses(link: Link) -> list[str]:
    return [address_key(link.url)]


# By headline


def _unique_headlines(pages: Sequence[SavedPage]) -> list[set[Words]]:
    """For each page, the headlines that no other page has."""
    headlines = [_headlines(saved.page) for saved in pages]
    times = Counter(headline for of_page in headlines for headline in of_page)
    return [{headline for headline in of_page if times[headline] == 1} for of_page in headlines]


def _headlines(page: TrialPage) -> set[Words]:
    """What a page calls itself."""
    if page.is_json:
        return set(filter(None, map(_words, _names_of_record(page.html))))
    root = Document("", page.html).root
    headings = [heading.text_content() for heading in root.iter("h1")]
    titles = [part for title in root.xpath("/html/head/title/text()") for part in _BETWEEN_TITLES.split(title)]
    return set(filter(None, map(_words, titles + headings if len(headings) <= _MOST_HEADLINES else titles)))


def _names_of_record(text: str) -> list[object]:
    with suppress(ValueError, RecursionError):
        record = json.loads(text)
        while isinstance(record, dict) and len(record) == 1:  # such as {"data": {...}}
            [record] = record.values()
        if isinstance(record, dict):
            return [held for key, held in record.items() if _NAMING_KEY.match(key) and isinstance(held, str | int)]
    return []


def _labels(link: Link) -> Iterator[Words]:
    """What a link calls its page: in its anchors, in the texts that it sends along, and at the end of its address."""
    sent = (value for _, value in leaves(unpack_item(link.request.get("values", {}))) if isinstance(value, str))
    address = urlsplit(link.url)
    last_step = "" if address.query else unquote(address.path).rstrip("/").rpartition("/")[2]
    return map(_words, [*link.texts, *sent, link.url, last_step.partition(".")[0]])


# By the name of the file


def _name(text: str) -> Words:
    return tuple(word for word in _words(unquote(text)) if word not in _NO_PART_OF_A_NAME)


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _has_a_zero(name: str) -> bool:
    return any(not number.strip("0") for number in re.findall(r"\d+", name))


def _file_names(saved: SavedPage, counted: Collection[str]) -> list[Words]:
    """Files whose numbers start at 0 were `counted` as they were saved, so those numbers are not of their addresses."""
    if saved.page.has_address or _without_numbers(saved.name) in counted:
        return []
    return [_name(saved.name)]


def _names_for_files(link: Link) -> list[Words]:
    """What people and tools call the file of an address: all of it, or its last steps if they are more than numbers."""
    address = urlsplit(link.url)
    steps = address.path.split("/")
    ends = [_name("/".join([*steps[start:], address.query])) for start in range(len(steps))]
    whole = [ends[0], _name(address.netloc) + ends[0], _name(link.url)]
    index = [()] if link.is_start else []
    return [*whole, *(end for end in ends if not all(map(str.isdigit, end))), *index]
