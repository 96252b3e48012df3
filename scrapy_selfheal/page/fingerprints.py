"""Hashes of mark-up, by which a place or a page is known again. They are part of the store's format."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from .text import DIGITS, digest
from .tree import NAMING_ATTRIBUTES, Element, PageTree

TAGS, CLASSES, NAMES, NEAREST_CLASSES = range(4)  # how much detail a mark has
_NEAREST = 2  # the elements whose classes count for NEAREST_CLASSES: one and its parent
_NAMING = frozenset({"class", *NAMING_ATTRIBUTES})
_VERSION = re.compile(r"\?.*|\w*\d\w*|\s+")  # what differs in one script from build to build, or from day to day
_SCRIPT_START = 60  # characters that tell one script from another

Known = dict[tuple[Element, int], int]


def place_hash(element: Element, detail: int = NAMES, known: Known | None = None) -> int:
    """A hash of the path to an element. `known` caches one page's hashes, as fields share most of their path."""
    known = {} if known is None else known
    if detail == NEAREST_CLASSES:
        return _hash_with_nearest_classes(element, known)
    way: list[Element] = []
    while _is_content(element) and (element, detail) not in known:
        way.append(element)
        element = element.getparent()
    hashed = known.get((element, detail), 0)
    for step in reversed(way):
        hashed = known[step, detail] = _with_step(hashed, step, detail)
    return hashed


def _hash_with_nearest_classes(element: Element, known: Known) -> int:
    way: list[Element] = []
    while _is_content(element) and len(way) < _NEAREST:
        way.append(element)
        element = element.getparent()
    hashed = place_hash(element, TAGS, known)
    for step in reversed(way):
        hashed = _with_step(hashed, step, CLASSES)
    return hashed


def _is_content(element: Element | None) -> bool:
    return element is not None and element.tag not in ("body", "html")


def _with_step(above: int, element: Element, detail: int) -> int:
    if detail == NAMES:
        return _step(above, element.tag, *[pair for pair in element.items() if pair[0] in _NAMING])
    return _step(above, element.tag, element.get("class") if detail == CLASSES else None)


def innermost(element: Element) -> Element:
    """The last of the elements that only wrap one another. A selector may name any of them."""
    while len(element) == 1 and isinstance(element[0].tag, str) and not _has_own_text(element):
        element = element[0]
    return element


def _has_own_text(element: Element) -> bool:
    return bool(((element.text or "") + (element[0].tail or "")).strip())


@lru_cache(maxsize=8192)
def _step(above: int, *said: tuple[str, str] | str | None) -> int:
    text = " ".join("=".join(part) if isinstance(part, tuple) else str(part) for part in said if part)
    return digest(DIGITS.sub("", text), above)


def class_digests(attributes: Iterable[str]) -> frozenset[int]:
    """The digests of the names in some class attributes."""
    return frozenset[int]().union(*map(_name_digests, attributes))


@lru_cache(maxsize=8192)
def _name_digests(attribute: str) -> tuple[int, ...]:
    return tuple(map(digest, DIGITS.sub("", attribute).split()))


def script_digests(root: Element) -> frozenset[int]:
    """A digest for each of a page's scripts, by its address or by how it starts."""
    said = (script.get("src") or (script.text or "").strip()[:_SCRIPT_START] for script in root.iter("script"))
    return frozenset(digest(_VERSION.sub("", text)) for text in said)


def skeleton_of(page: PageTree) -> frozenset[int]:
    """A digest for each pair of a parent's and a child's style."""
    pairs = set(zip([page.styles[parent] for parent in page.parent[1:]], page.styles[1:], strict=True))
    return frozenset(digest(f"{above}>{style}") for above, style in pairs)


def resemblance(one: frozenset[int], other: frozenset[int]) -> float:
    """From 0 to 1: how much of the smaller skeleton is in the other, with a discount for a gap in size."""
    if one == other:
        return 1.0
    shared = len(one & other)
    return 0.5 * shared / (min(len(one), len(other)) or 1) + 0.5 * shared / len(one | other)
