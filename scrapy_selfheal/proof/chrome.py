"""Finds the parts that a new layout adds to a text, such as the '¶' after each heading."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile

from ..page.text import collapse
from ..page.tree import NOT_TEXT, Element, Source, element_of, text_nodes
from ..page.xpath import has_class
from ..restore.reading import holders_of

_MOST_PIECES = 400  # texts of one result that are compared
_MOST_KINDS = 6  # of part that are tried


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
    """The elements whose texts the old result lacks, each with the one text that it had there instead."""
    pieces = element.xpath("descendant::text()[normalize-space()]")[:_MOST_PIECES]
    pieces = [text for text in pieces if element_of(text).tag not in NOT_TEXT]
    instead = _new_pieces(old, pieces)
    kept = {element}.union(*(holders_of(text) for n, text in enumerate(pieces) if n not in instead))
    parts: dict[Element, str] = {}
    for n, text in instead.items():
        added = list(takewhile(lambda holder: holder not in kept, holders_of(pieces[n])))
        parts |= dict.fromkeys([*added[-1:], *added[:1]], text)  # the outermost and the innermost
    yield from parts.items()


def _new_pieces(old: Source, pieces: Sequence[str]) -> dict[int, str]:
    """By the index of each piece that an old result lacks, the text that it had in its place, or ''."""
    olds = [collapse(text) for text in text_nodes(old) if text.strip()][:_MOST_PIECES]
    matcher = SequenceMatcher(None, olds, list(map(collapse, pieces)), autojunk=False)
    instead: dict[int, str] = {}
    for step, start, stop, new_start, new_stop in matcher.get_opcodes():
        if step in ("insert", "replace"):
            is_swap = stop - start == new_stop - new_start
            instead |= {n: olds[start + n - new_start] if is_swap else "" for n in range(new_start, new_stop)}
    return instead


def _named(part: Element) -> Iterator[str]:
    """By its class or its tag. A paragraph that has been added to one record is no part of the layout."""
    names = [name for name in part.get("class", "").split() if name.replace("-", "_").isidentifier() and name.isascii()]
    if part.tag.isalnum():
        yield from (f".//{part.tag}[{has_class(name)}]" for name in names[:2])
        if not names and part.tag in ("nav", "aside", "button", "sup", "header", "footer", "svg", "h1"):
            yield f".//{part.tag}"
