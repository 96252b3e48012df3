"""Finds the parts that a new layout adds to a text, such as the '¶' after each heading."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from lxml import etree

from ..page.text import collapse
from ..page.tree import NOT_TEXT, Element, Source, element_of, text_nodes
from ..page.xpath import has_class

_MOST_PIECES = 400
_MOST_KINDS = 6


def proposals(pairs: Sequence[tuple[Source, Element]]) -> Iterator[tuple[str, str]]:
    """For old results with their new elements: an XPath for some parts of those, and what the old had there."""
    old_texts: dict[str, list[str]] = defaultdict(list)
    for old, element in pairs:
        for part, text in _added_parts(old, element):
            for xpath in _named(part):
                old_texts[xpath].append(text)
    for xpath in sorted(old_texts, key=lambda xpath: -len(old_texts[xpath]))[:_MOST_KINDS]:
        [(usual, count)] = Counter(old_texts[xpath]).most_common(1)
        if usual and count > 1 and not any(map(str.isdigit, usual)):  # what stood in several places is no value
            yield xpath, usual
        yield xpath, ""


def _added_parts(old: Source, element: Element) -> Iterator[tuple[Element, str]]:
    """The outermost elements whose texts the old result lacks, each with the one text that it had there instead."""
    olds = [collapse(text) for text in text_nodes(old) if text.strip()][:_MOST_PIECES]
    pieces = element.xpath("descendant::text()[normalize-space()]")[:_MOST_PIECES]
    pieces = [text for text in pieces if element_of(text).tag not in NOT_TEXT]
    instead: dict[int, str] = {}
    matcher = SequenceMatcher(None, olds, list(map(collapse, pieces)), autojunk=False)
    for step, start, stop, new_start, new_stop in matcher.get_opcodes():
        if step in ("insert", "replace"):
            is_swap = stop - start == new_stop - new_start
            instead |= {n: olds[start + n - new_start] if is_swap else "" for n in range(new_start, new_stop)}
    kept = {holder for n, text in enumerate(pieces) if n not in instead for holder in _holders(text)} | {element}
    parts: dict[Element, str] = {}
    for n, text in instead.items():
        holders = _holders(pieces[n])
        added = holders[: min(holders.index(holder) for holder in holders if holder in kept)]
        parts |= dict.fromkeys([*added[-1:], *added[:1]], text)
    yield from parts.items()


def _holders(text: Source) -> list[Element]:
    return [element_of(text), *element_of(text).iterancestors(etree.Element)]


def _named(part: Element) -> Iterator[str]:
    """By its class or its tag. A paragraph that has been added to one record is no part of the layout."""
    names = [name for name in part.get("class", "").split() if name.replace("-", "_").isidentifier() and name.isascii()]
    if part.tag.isalnum():
        yield from (f".//{part.tag}[{has_class(name)}]" for name in names[:2])
        if not names and part.tag in ("nav", "aside", "button", "sup", "header", "footer", "svg", "h1"):
            yield f".//{part.tag}"
