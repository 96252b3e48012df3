"""Marks: hashes of what a selector could say about the way down to an element."""

from __future__ import annotations

from functools import lru_cache

from .text import DIGITS, digest
from .tree import NAMING_ATTRIBUTES, Element

TAGS, CLASSES, NAMES, NEAREST_CLASSES = range(4)  # how much detail a mark has
_NAMING = frozenset({"class", *NAMING_ATTRIBUTES})

Known = dict[tuple[Element, int], int]


def mark(element: Element, detail: int = NAMES, known: Known | None = None) -> int:
    """`known` keeps the marks of one page's elements, as fields share most of their way down."""
    known = {} if known is None else known
    way: list[Element] = []
    found = 0
    while element is not None and element.tag not in ("body", "html"):
        if detail == NEAREST_CLASSES and len(way) == 2:
            found = mark(element, TAGS, known)
            break
        if (element, detail) in known:
            found = known[element, detail]
            break
        way.append(element)
        element = element.getparent()
    for element in reversed(way):
        if detail == NAMES:
            found = _step(found, element.tag, *[pair for pair in element.items() if pair[0] in _NAMING])
        else:
            found = _step(found, element.tag, detail != TAGS and element.get("class"))
        if detail != NEAREST_CLASSES:
            known[element, detail] = found
    return found


def innermost(element: Element) -> Element:
    """The last of the elements that only wrap one another. A selector may name any of them."""
    while len(element) == 1 and isinstance(element[0].tag, str) and not _has_own_text(element):
        element = element[0]
    return element


def _has_own_text(element: Element) -> bool:
    return bool(((element.text or "") + (element[0].tail or "")).strip())


@lru_cache(maxsize=8192)
def _step(above: int, *said: tuple[str, str] | str | bool | None) -> int:
    text = " ".join("=".join(each) if isinstance(each, tuple) else str(each) for each in said if each)
    return digest(DIGITS.sub("", text), above)
