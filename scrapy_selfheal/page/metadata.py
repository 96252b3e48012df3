"""A page's machine-readable metadata: its title, meta tags, JSON-LD and microdata."""

from __future__ import annotations

import json
from collections.abc import Iterator
from html import unescape

from .text import fold
from .tree import PageTree

_MOST_VALUES = 400
_JSON_LD = "application/ld+json"
_TITLES = ("title", "og:title", "twitter:title")


class Metadata:
    def __init__(self, page: PageTree) -> None:
        self.values: dict[str, list[str]] = {}
        self._keys: dict[str, list[str]] = {}
        for key, value in _entries(page):
            if (folded := fold(unescape(value[:3000]))) and len(self._keys) < _MOST_VALUES:
                self.values.setdefault(key, []).append(folded)
                self._keys.setdefault(folded, []).append(key)
        self._titles = [(key, self.values[key][0]) for key in _TITLES if key in self.values]
        self._openings = {value[:50]: keys for value, keys in self._keys.items() if len(value) > 50}

    def keys_of(self, text: str) -> list[str]:
        """The keys under which the page repeats a text. 'key^' opens with it or is mostly it; 'key~' holds it."""
        folded = fold(text[:3000])
        keys = list(self._keys.get(folded) or self._openings.get(folded[:50], []))
        if len(folded) > 2:
            for key, title in self._titles:
                if folded in title:
                    keys.append(key + ("^" if title.startswith(folded) or 2 * len(folded) > len(title) else "~"))
        return keys


def _entries(page: PageTree) -> Iterator[tuple[str, str]]:
    for node, tag in enumerate(page.tags):
        element = page.elements[node]
        if tag == "title" and page.depth[node] <= 2:
            yield "title", element.text or ""
        elif tag == "meta" and (key := element.get("property") or element.get("name") or element.get("itemprop")):
            yield key.lower(), element.get("content", "")
        elif tag == "link" and element.get("rel") in ("next", "prev", "canonical", "image_src"):
            yield f"link:{element.get('rel')}", element.get("href", "")
        elif tag == "script" and element.get("type") == _JSON_LD:
            yield from _json_ld(element.text or "")


def _json_ld(text: str) -> Iterator[tuple[str, str]]:
    try:
        pending: list[tuple[tuple[str, ...], object]] = [((), json.loads(text, strict=False))]
    except (ValueError, RecursionError):
        return
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict):
            pending += [
                (path if key[:1] == "@" else (*path, key), held) for key, held in value.items() if key != "@type"
            ]
        elif isinstance(value, list):
            pending += [(path, held) for held in value]
        elif path and value is not None:
            yield "ld:" + ".".join(path[-2:]), str(value)
