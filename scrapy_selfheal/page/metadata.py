"""A page's machine-readable metadata: its title, meta tags, JSON-LD and microdata."""

from __future__ import annotations

import json
from collections.abc import Iterator
from html import unescape

from .text import fold
from .tree import Element, PageTree

_MOST_VALUES = 400
_LONGEST_VALUE = 3000  # characters that are compared
_OPENING = 50  # characters by which a long text is known, as metadata often cuts it short
_SHORTEST_PART = 3  # characters; fewer are in a title by chance
_DEPTH_IN_HEAD = 2  # a <title> further in is that of an image
_JSON_LD = "application/ld+json"
_TITLES = ("title", "og:title", "twitter:title")

_Keys = tuple[str, ...]


class Metadata:
    def __init__(self, page: PageTree) -> None:
        self.values: dict[str, list[str]] = {}
        self._keys: dict[str, list[str]] = {}
        for key, value in _entries(page):
            if (folded := fold(unescape(value[:_LONGEST_VALUE]))) and len(self._keys) < _MOST_VALUES:
                self.values.setdefault(key, []).append(folded)
                self._keys.setdefault(folded, []).append(key)
        self._titles = [(key, self.values[key][0]) for key in _TITLES if key in self.values]
        self._openings = {value[:_OPENING]: keys for value, keys in self._keys.items() if len(value) > _OPENING}

    def keys_of(self, text: str) -> list[str]:
        """The keys under which the page repeats a text. 'key^' opens with it or is mostly it; 'key~' holds it."""
        folded = fold(text[:_LONGEST_VALUE])
        keys = list(self._keys.get(folded) or self._openings.get(folded[:_OPENING], []))
        if len(folded) >= _SHORTEST_PART:
            for key, title in self._titles:
                if folded in title:
                    keys.append(key + ("^" if title.startswith(folded) or 2 * len(folded) > len(title) else "~"))
        return keys


def _entries(page: PageTree) -> Iterator[tuple[str, str]]:
    for node, tag in enumerate(page.tags):
        if tag == "title" and page.depth[node] <= _DEPTH_IN_HEAD:
            yield "title", page.elements[node].text or ""
        elif tag in ("meta", "link", "script"):
            yield from _entries_of(page.elements[node])


def _entries_of(element: Element) -> Iterator[tuple[str, str]]:
    if element.tag == "meta":
        if key := element.get("property") or element.get("name") or element.get("itemprop"):
            yield key.lower(), element.get("content", "")
    elif element.tag == "link":
        if element.get("rel") in ("next", "prev", "canonical", "image_src"):
            yield f"link:{element.get('rel')}", element.get("href", "")
    elif element.get("type") == _JSON_LD:
        yield from _json_ld(element.text or "")


def _json_ld(text: str) -> Iterator[tuple[str, str]]:
    """Each value under its last two keys, as in 'ld:offers.price'."""
    try:
        pending: list[tuple[_Keys, object]] = [((), json.loads(text, strict=False))]
    except (ValueError, RecursionError):
        return
    while pending:
        keys, value = pending.pop()
        if isinstance(value, dict):
            pending += _members(keys, value)
        elif isinstance(value, list):
            pending += [(keys, member) for member in value]
        elif keys and value is not None:
            yield "ld:" + ".".join(keys[-2:]), str(value)


def _members(keys: _Keys, holder: dict[str, object]) -> Iterator[tuple[_Keys, object]]:
    """Keywords such as '@graph' and '@id' say nothing of what a value is."""
    for key, value in holder.items():
        if not key.startswith("@"):
            yield (*keys, key), value
        elif key != "@type":
            yield keys, value
