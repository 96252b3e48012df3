"""Learns the setting of a read's results: the mark-up, captions and headings around them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from lxml import etree

from ..page.fingerprints import CLASSES, Known, place_hash
from ..page.surroundings import Caption, caption_before, headings_of, traits_of
from ..page.text import spread
from ..page.tree import NOT_TEXT, Source, element_of, whole_text
from .model import Read, Setting

SCRIPT, CENTS, CAPTIONED = "script", "cents", "captioned"
MOST_PLACES = 64
POSITIONS = 12
MOST_RESULTS = 300  # of one read on one page
AMOUNT_WITH_CENTS = re.compile(r"\D{0,12}(\d[\d.,' ]*[.,]\d\d)\D{0,12}")
CAPTIONED_TEXT = re.compile(r"\s*([^\W\d_][^\d:]{0,29}:)\s*(.*)", re.DOTALL)


def taken(read: Read, results: Iterable[Source]) -> list[Source]:
    """The results of one scope that the callback may have a use for."""
    return list(islice(nodes(results), 1 if read.takes_first else None))


def nodes(results: Iterable[Source]) -> Iterable[Source]:
    """Without blank texts, comments, and what a function gives."""
    for result in results:
        if isinstance(result.tag, str) if etree.iselement(result) else _is_text_of_page(result):
            yield result


def _is_text_of_page(result: Source) -> bool:
    return bool(result.strip()) and hasattr(result, "getparent") and result.getparent() is not None


def heading_of(result: Source) -> Caption | None:
    return next(headings_of(result), None)


def setting_of(read: Read, groups: Sequence[Sequence[Source]], known: Known) -> Setting | None:
    """From a read's results in each scope of one page."""
    filled = [results for group in groups if (results := taken(read, group))]
    setting = None
    for results in spread(filled, MOST_RESULTS):
        setting = both(setting, _of_scope(results, known, setting))
    return setting


def _of_scope(results: Sequence[Source], known: Known, earlier: Setting | None) -> Setting:
    """Captions and headings that have differed in `earlier` scopes are not looked for again."""
    every = [*spread(results, MOST_RESULTS), results[-1]] if len(results) > MOST_RESULTS else results
    traits = {trait for result in every for trait in traits_of(result)}
    traits |= {SCRIPT for result in every if element_of(result).tag in NOT_TEXT}
    first = results[:POSITIONS]
    traits |= {CENTS for result in every[:POSITIONS] if AMOUNT_WITH_CENTS.fullmatch(whole_text(result).strip())}
    traits |= {CAPTIONED for result in first if CAPTIONED_TEXT.match(whole_text(result))}

    def keys(find: Callable[[Source], Caption | None], is_open: bool) -> tuple[int, ...]:
        return tuple(found.key if is_open and (found := find(result)) else 0 for result in first)

    return Setting(
        frozenset(traits),
        frozenset(place_hash(element_of(result), CLASSES, known) for result in every),
        keys(caption_before, earlier is None or any(earlier.captions)),
        keys(heading_of, earlier is None or any(earlier.headings)),
        _heading_over(every) if earlier is None or earlier.heading else 0,
    )


def _heading_over(results: Sequence[Source]) -> int:
    others = [*spread(results, POSITIONS), results[-1]] if len(results) > 1 else []
    shared = [{heading.key for heading in headings_of(result)} for result in others]
    return next((own.key for own in headings_of(results[0]) if all(own.key in keys for keys in shared)), 0)


def both(one: Setting | None, other: Setting | None) -> Setting | None:
    if one is None or other is None:
        return one or other
    return Setting(
        one.traits | other.traits,
        one.places if len(one.places) >= MOST_PLACES else one.places | other.places,
        tuple(ours if ours == theirs else 0 for ours, theirs in zip(one.captions, other.captions, strict=False)),
        tuple(ours if ours == theirs else 0 for ours, theirs in zip(one.headings, other.headings, strict=False)),
        one.heading if one.heading == other.heading else 0,
    )
