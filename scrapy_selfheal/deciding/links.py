"""Which links may be followed that the spider would not have found by itself.

Such a link must keep its words, or the shape of its address with all its constant parts. A request can do things:
'Cancel' may stand just where 'View' did.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

from lxml import etree
from w3lib.url import safe_url_string

from ..model.history import History
from ..model.page import Page
from ..model.paging import Paging
from ..page.fingerprints import class_digests
from ..page.text import as_label, collapse, words
from ..page.tree import Element, whole_text
from ..page.urls import site_of
from ..policy import USUAL_CAPTION
from ..reads.model import DOCUMENT, Read
from ..reads.replay import Replay, Replayed
from ..store.state import Layout, State
from ..values.addresses import AddressShape, has_known_shape, shape_of, with_shapes
from ..values.fields import cells_in
from ..values.packing import leaves

REFUSAL = "its links have neither their old words nor their old kind of address, so they were not followed"
_ADDRESS = re.compile(r"""(?:https?://|[/?])[^\s'"<>]+""")
_PLAIN_ATTRIBUTES = ("href", "src", "action")
_NAMES = ("class", "id", "name", "rel")


class KnownLinks:
    """The links of one output on healthy pages, beside those of a changed page."""

    def __init__(self, name: str, page: Page, state: State, history: History) -> None:
        self._name, self._page, self._state = name, page, state
        wrappers = (stored.wrapper for stored in history.wrappers if stored.from_spider or stored.from_labels)
        self._models = [wrapper.by_name["url"] for wrapper in wrappers if "url" in wrapper.by_name]
        self._labelled = [stored.wrapper for stored in history.wrappers if stored.from_labels]

    def vouch_for(self, link: str, is_confirmed: bool = False) -> bool:
        """`is_confirmed` if known pages have their old links at its place. One that always said the same still must."""
        url = _absolute(link, self._page)
        if not url:
            return False
        if is_confirmed and not self._old_words and self._is_at_an_old_depth(url):
            return True
        return has_known_shape(url, self._page.url, self._shapes) or url in self._with_old_words or url in self._chosen

    def _is_at_an_old_depth(self, url: str) -> bool:
        """With the site, the folder and the parameters of an old link, so that only its last step is new."""

        def frame(link: str) -> object:
            parts = urlsplit(link)
            return _site(link), parts.path.rstrip("/").rpartition("/")[0], sorted(parse_qs(parts.query))

        return frame(url) in map(frame, self._old_urls)

    @cached_property
    def _old_words(self) -> set[str]:
        """Only words that most links shared count: a record's title stands on 'Add to cart' too."""
        shares = (pair for model in self._models if model.context.count > 1 for pair in model.context.afters.items())
        return {text for text, share in shares if share > USUAL_CAPTION} - {"0"}

    @cached_property
    def _shapes(self) -> Sequence[AddressShape]:
        if shapes := self._state.addresses.get(self._name):
            return shapes
        # What `learn` or an earlier release has stored has only the wrapper's sample values.
        return _shapes_of(self._old_urls, self._page)

    @cached_property
    def _old_urls(self) -> list[str]:
        return [_absolute(link, self._page) for model in self._models for link in model.original_values.values]

    @cached_property
    def _with_old_words(self) -> set[str]:
        sites = set(map(_site, (self._page.url, *self._old_urls)))
        urls = set()
        for element, url in _links(self._page):
            text = collapse(whole_text(element))
            if (as_label(text) or text) in self._old_words and _site(url) in sites:
                urls.add(url)
        return urls

    @cached_property
    def _chosen(self) -> set[str]:
        """The addresses that a person's labels select."""
        rows = (row for wrapper in self._labelled for row in self._page.extraction(wrapper).rows)
        return {_absolute(cell.text, self._page) for cell in cells_in(rows, "url")}


class _LinksOfPage:
    """All the addresses on one page, whether or not a callback reads them."""

    def __init__(self, page: Page, layout: Layout) -> None:
        self.page, self._layout = page, layout

    @cached_property
    def elements(self) -> dict[str, list[Element]]:
        """By address, those that have it in an attribute."""
        elements: dict[str, list[Element]] = {}
        for element, url in _links(self.page):
            elements.setdefault(url, []).append(element)
        return elements

    @cached_property
    def keys(self) -> dict[str, set[frozenset[str]]]:
        """By address, the words of the keys that it stands under in JSON."""
        return _keys_of_addresses(self.page) if self._layout.data else {}

    @cached_property
    def read(self) -> set[str]:
        """The addresses that the layout's reads give."""
        return set(_read_links(self._layout, self.page))


class AddedLinks:
    """Tells the requests that a callback owes to the edits of its page from those that it would have made anyway."""

    def __init__(self, real: Page, restored: Page, layout: Layout) -> None:
        self._real, self._restored, self._layout = _LinksOfPage(real, layout), _LinksOfPage(restored, layout), layout

    def is_ours(self, url: str) -> bool:
        url = _absolute(url, self._real.page)
        return self._has_another_key(url) or self._has_another_place(url)

    @property
    def urls(self) -> set[str]:
        """All those of the restored page."""
        return {*self._restored.elements, *self._restored.keys}

    def is_past_the_end(self, url: str, paging: Paging, given: Collection[str]) -> bool:
        """Whether a next page that the callback owes to an edit is none. It has `given` these outputs so far."""
        page, outputs = self._real.page, self._layout.outputs
        links = self._real.elements.get(_absolute(url, page), ())
        if links and all(paging.is_switched_off(link, page) for link in links):
            return True
        has_given_no_record = bool(outputs) and set(given).isdisjoint(outputs)
        return has_given_no_record and not self._may_have_records(paging)

    def _may_have_records(self, paging: Paging) -> bool:
        """A callback may filter its records, or give them after the link."""
        lists = [read for read in self._layout.reads if read.usual.least_fill and _is_list(read)]
        if not lists:
            return paging.may_come_first
        replay = Replay(self._layout, self._restored.page.root)
        return all(_has_members(replay[read.key]) for read in lists)

    def _has_another_key(self, url: str) -> bool:
        """Whether an address in JSON was copied to a key with other words."""
        return bool(self._restored.keys.get(url, set()) - self._real.keys.get(url, set()))

    def _has_another_place(self, url: str) -> bool:
        real, restored = self._real, self._restored
        # A callback may add something to the address that it has read.
        link = max((link for link in restored.elements if _starts(url, link)), key=len, default="")
        if not link or link in real.read:
            return False
        gained = _names_around(restored.elements[link]) - _names_around(real.elements.get(link, ()))
        return link in restored.read or not gained.isdisjoint(real.page.code.classes)


def leads_astray(real: Page, restored: Page, layout: Layout, old_roots: Iterable[Element]) -> bool:
    """Whether an edit gives a callback any link that is unlike those which it read on old pages."""
    shapes = _shapes_of((url for root in old_roots for url in _read_links(layout, real.with_tree(root))), real)
    links = AddedLinks(real, restored, layout)
    return any(links.is_ours(url) for url in links.urls if not has_known_shape(url, real.url, shapes))


def leads_nowhere(link: str, page: Page) -> bool:
    return _absolute(link, page) in ("", _absolute(page.url, page))


def _absolute(link: str, page: Page) -> str:
    """'' if it is no address."""
    with suppress(ValueError):
        return urldefrag(safe_url_string(urljoin(page.base, link.strip()))).url
    return ""


def _is_list(read: Read) -> bool:
    return read.scope == DOCUMENT and (read.follows_links or max(read.usual.widths, default=0) > 1)


def _has_members(given: Replayed) -> bool:
    """The read of a LinkExtractor gives what is around its links."""
    if given.read.follows_links:
        return any(element.xpath("descendant-or-self::a") for element in given.elements)
    return given.gives_any


def _site(url: str) -> str:
    return site_of(urlsplit(url).hostname)


def _shapes_of(urls: Iterable[str], page: Page) -> list[AddressShape]:
    return with_shapes([], [shape_of(url, page.url) for url in urls if url])


def _starts(url: str, link: str) -> bool:
    """Whether an address is a link, or that with more steps or parameters.

    >>> _starts("/lamps?page=2", "/lamps"), _starts("/lampshades", "/lamps")
    (True, False)
    """
    return url.startswith(link) and not url[len(link) : len(link) + 1].isalnum()


def _addresses_of(element: Element) -> Iterator[str]:
    for name, value in element.items():
        if name in _PLAIN_ATTRIBUTES and not value.startswith("javascript:"):
            yield value
        else:
            yield from _ADDRESS.findall(value)


def _links(page: Page) -> Iterator[tuple[Element, str]]:
    for element in page.root.iter(etree.Element):
        yield from ((element, url) for link in _addresses_of(element) if (url := _absolute(link, page)))


def _read_links(layout: Layout, page: Page) -> Iterator[str]:
    replay = Replay(layout, page.root)
    for read in layout.reads:
        for result in replay[read.key].results:
            if isinstance(result, str):
                links = [result, *_ADDRESS.findall(result)]
            else:
                inner = result.iter(etree.Element) if read.follows_links or read.key in replay.leaves else [result]
                links = [link for element in inner for link in _addresses_of(element)]
            yield from (_absolute(link, page) for link in links)


def _names_around(elements: Sequence[Element]) -> frozenset[int]:
    holders = (holder for element in elements for holder in (element, *element.iterancestors()))
    return class_digests(holder.get(name, "") for holder in holders for name in _NAMES)


def _keys_of_addresses(page: Page) -> dict[str, set[frozenset[str]]]:
    """For each address in a page's JSON, the words of the keys that it stands under."""
    keys: dict[str, set[frozenset[str]]] = {}
    data = page.read_data()
    for document in (document for name in data.names for document in data.documents(name)):
        for path, value in leaves({"": document.value}):
            if isinstance(value, str) and _ADDRESS.fullmatch(value):
                key = next((step for step in reversed(path) if words(step)), "")
                keys.setdefault(_absolute(value, page), set()).add(frozenset(words(key)))
    return keys
