"""Which links may be followed that the spider would not have found by itself.

Such a link must keep its words, or the shape of its address with all its constant parts. A request can do things:
'Cancel' may stand just where 'View' did.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import urldefrag, urljoin

from lxml import etree
from w3lib.url import safe_url_string

from ..page.fingerprints import class_digests
from ..page.text import as_label, collapse, words
from ..page.tree import Element, whole_text
from ..reads.replay import Replay
from ..store.state import OldLayout, State
from ..values.addresses import AddressShape, has_known_shape, shape_of, with_shapes
from ..values.packing import leaves
from .history import OutputHistory
from .page import CrawledPage, SpiderCode

REFUSAL = "its links have neither their old words nor their old kind of address, so they were not followed"
_ADDRESS = re.compile(r"""(?:https?://|[/?])[^\s'"<>]+""")
_PLAIN_ATTRIBUTES = ("href", "src", "action")
_NAMES = ("class", "id", "name", "rel")


class KnownLinks:
    """The links of one output on healthy pages, beside those of a changed page."""

    def __init__(self, name: str, page: CrawledPage, state: State, history: OutputHistory) -> None:
        self._name, self._page, self._state = name, page, state
        wrappers = (layout.wrapper for layout in history.layouts if layout.from_spider or layout.from_labels)
        self._models = [wrapper.by_name["url"] for wrapper in wrappers if "url" in wrapper.by_name]
        self._labelled = [layout.wrapper for layout in history.layouts if layout.from_labels]

    def vouch_for(self, link: str) -> bool:
        url = _absolute(link, self._page)
        return bool(url) and (
            has_known_shape(url, self._page.url, self._shapes) or url in self._with_old_words or url in self._chosen
        )

    @cached_property
    def _shapes(self) -> Sequence[AddressShape]:
        if shapes := self._state.addresses.get(self._name):
            return shapes
        # What `learn` or an earlier release has stored has only the wrapper's sample values.
        urls = (_absolute(link, self._page) for model in self._models for link in model.original_values.values)
        return with_shapes([], [shape_of(url, self._page.url) for url in urls if url])

    @cached_property
    def _with_old_words(self) -> set[str]:
        known = {text for model in self._models for text in model.context.afters} - {"", "0"}
        urls = set()
        for element, url in _links(self._page):
            text = collapse(whole_text(element))
            if (as_label(text) or text) in known:
                urls.add(url)
        return urls

    @cached_property
    def _chosen(self) -> set[str]:
        """Those that a person's labels select."""
        rows = (row for wrapper in self._labelled for row in self._page.extraction(wrapper).rows)
        return {_absolute(cell.text, self._page) for row in rows for cell in row.get("url", ())}


class RestoredLinks:
    """Tells the requests that a callback owes to the edits of its page from those that it would have made anyway."""

    def __init__(self, real: CrawledPage, restored: CrawledPage, layout: OldLayout) -> None:
        self._real, self._restored, self._layout = real, restored, layout

    def is_ours(self, url: str) -> bool:
        url = _absolute(url, self._real)
        return self._has_another_key(url) or self._has_another_place(url)

    def _has_another_key(self, url: str) -> bool:
        """Whether an address in JSON was copied to a key with other words."""
        real, restored = self._keys
        return bool(restored.get(url, set()) - real.get(url, set()))

    @cached_property
    def _keys(self) -> list[dict[str, set[frozenset[str]]]]:
        return [_keys_of_addresses(page) if self._layout.data else {} for page in (self._real, self._restored)]

    def _has_another_place(self, url: str) -> bool:
        real, restored = self._elements
        # A callback may add something to the address that it has read.
        link = max((link for link in restored if _starts(url, link)), key=len, default="")
        was_read, is_read = (link in links for links in self._read)
        if not link or was_read:
            return False
        gained = _names_around(restored[link]) - _names_around(real.get(link, ()))
        return is_read or not gained.isdisjoint(self._real.code.classes)

    @cached_property
    def _elements(self) -> list[dict[str, list[Element]]]:
        by_page: list[dict[str, list[Element]]] = [{}, {}]
        for elements, page in zip(by_page, (self._real, self._restored), strict=True):
            for element, url in _links(page):
                elements.setdefault(url, []).append(element)
        return by_page

    @cached_property
    def _read(self) -> list[set[str]]:
        return [set(_read_links(self._layout, page)) for page in (self._real, self._restored)]


def sends_forms(layout: OldLayout, code: SpiderCode) -> bool:
    has_posted = any(name.endswith(":POST") for name in layout.filled)
    return has_posted or not code.names.isdisjoint(("FormRequest", "from_response", "form2request"))


def leads_nowhere(link: str, page: CrawledPage) -> bool:
    return _absolute(link, page) in ("", _absolute(page.url, page))


def _absolute(link: str, page: CrawledPage) -> str:
    """'' if it is no address."""
    with suppress(ValueError):
        return urldefrag(safe_url_string(urljoin(page.base, link.strip()))).url
    return ""


def _starts(url: str, link: str) -> bool:
    return url.startswith(link) and not url[len(link) : len(link) + 1].isalnum()


def _addresses_of(element: Element) -> Iterator[str]:
    for name, value in element.items():
        yield from (
            [value] if name in _PLAIN_ATTRIBUTES and not value.startswith("javascript:") else _ADDRESS.findall(value)
        )


def _links(page: CrawledPage) -> Iterator[tuple[Element, str]]:
    for element in page.root.iter(etree.Element):
        yield from ((element, url) for link in _addresses_of(element) if (url := _absolute(link, page)))


def _read_links(layout: OldLayout, page: CrawledPage) -> Iterator[str]:
    replay, scopes = Replay(layout, page.root), {read.scope for read in layout.reads}
    for read in layout.reads:
        for result in (result for group in replay[read.key].groups for result in group.results):
            if isinstance(result, str):
                links = [result, *_ADDRESS.findall(result)]
            else:
                inner = result.iter(etree.Element) if read.follows_links or read.key not in scopes else [result]
                links = [link for element in inner for link in _addresses_of(element)]
            yield from (_absolute(link, page) for link in links)


def _names_around(elements: Sequence[Element]) -> frozenset[int]:
    holders = (holder for element in elements for holder in (element, *element.iterancestors()))
    return class_digests(holder.get(name, "") for holder in holders for name in _NAMES)


def _keys_of_addresses(page: CrawledPage) -> dict[str, set[frozenset[str]]]:
    """For each address in a page's JSON, the words of the keys that it stands under."""
    keys: dict[str, set[frozenset[str]]] = {}
    data = page.read_data()
    for document in (document for name in data.names for document in data.documents(name)):
        for path, value in leaves({"": document.value}):
            if isinstance(value, str) and _ADDRESS.fullmatch(value):
                key = next((step for step in reversed(path) if words(step)), "")
                keys.setdefault(_absolute(value, page), set()).add(frozenset(words(key)))
    return keys
