"""Learns the setting of a read's results: the mark-up, captions and headings around them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from ..page.fingerprints import CLASSES, Known, place_hash
from ..page.surroundings import Caption, caption_before, headings_of, traits_of
from ..page.text import spread
from ..page.tree import NOT_TEXT, Source, element_of, whole_text
from .evaluator import is_node
from .members import traits_of_members
from .model import Read, Setting

SCRIPT, CENTS, CAPTIONED = "script", "cents", "captioned"
MOST_PLACES = 64  # of one read; with more, its results may be anywhere
POSITIONS = 12  # the first results of a scope, whose captions and headings are kept
MOST_RESULTS = 300  # of one read on one page
AMOUNT_WITH_CENTS = re.compile(r"\D{0,12}(\d[\d.,' ]*[.,]\d\d)\D{0,12}")
CAPTIONED_TEXT = re.compile(r"\s*([^\W\d_][^\d:]{0,29}:)\s*(.*)", re.DOTALL)


def taken(read: Read, results: Iterable[Source]) -> list[Source]:
    """The results of one scope that the callback may have a use for."""
    return list(islice(nodes(results), 1 if read.takes_first else None))


def nodes(results: Iterable[Source]) -> Iterable[Source]:
    """Some results without blank texts, comments, and what a function gives."""
    for result in results:
        is_blank = isinstance(result, str) and not result.strip()
        if not is_blank and is_node(result):
            yield result


def heading_of(result: Source) -> Caption | None:
    return next(headings_of(result), None)


def setting_of(read: Read, groups: Sequence[Sequence[Source]], known: Known) -> Setting | None:
    """From a read's results in each scope of one page."""
    filled = [results for group in groups if (results := taken(read, group))]
    setting = None
    for results in spread(filled, MOST_RESULTS):
        setting = both(setting, _of_scope(read, results, known, setting))
    return setting


def _of_scope(read: Read, results: Sequence[Source], known: Known, earlier: Setting | None) -> Setting:
    """Captions and headings that have differed in `earlier` scopes are not looked for again."""
    sample = [*spread(results, MOST_RESULTS), results[-1]] if len(results) > MOST_RESULTS else results
    first = results[:POSITIONS]
    captions = headings = (0,) * len(first)
    heading = 0
    if earlier is None or any(earlier.captions):
        captions = _keys(map(caption_before, first))
    if earlier is None or any(earlier.headings):
        headings = _keys(map(heading_of, first))
    if earlier is None or earlier.heading:
        heading = _heading_over(sample)
    places = frozenset(place_hash(element_of(result), CLASSES, known) for result in sample)
    return Setting(_traits(sample, first) | traits_of_members(read, sample), places, captions, headings, heading)


def _keys(captions: Iterable[Caption | None]) -> tuple[int, ...]:
    return tuple(caption.key if caption else 0 for caption in captions)


def _traits(sample: Sequence[Source], first: Sequence[Source]) -> frozenset[str]:
    traits = {trait for result in sample for trait in traits_of(result)}
    if any(element_of(result).tag in NOT_TEXT for result in sample):
        traits.add(SCRIPT)
    if any(AMOUNT_WITH_CENTS.fullmatch(whole_text(result).strip()) for result in sample[:POSITIONS]):
        traits.add(CENTS)
    if any(CAPTIONED_TEXT.match(whole_text(result)) for result in first):
        traits.add(CAPTIONED)
    return frozenset(traits)


def _heading_over(results: Sequence[Source]) -> int:
    """The key of the nearest heading that all of some results stand under, or 0."""
    others = [*spread(results, POSITIONS), results[-1]] if len(results) > 1 else []
    over_others = [{heading.key for heading in headings_of(result)} for result in others]
    for heading in headings_of(results[0]):
        if all(heading.key in keys for keys in over_others):
            return heading.key
    return 0


def both(one: Setting | None, other: Setting | None) -> Setting | None:
    """The setting that covers the results of two."""
    if one is None or other is None:
        return one or other
    return Setting(
        one.traits | other.traits,
        one.places if len(one.places) >= MOST_PLACES else one.places | other.places,
        tuple(ours if ours == theirs else 0 for ours, theirs in zip(one.captions, other.captions, strict=False)),
        tuple(ours if ours == theirs else 0 for ours, theirs in zip(one.headings, other.headings, strict=False)),
        one.heading if one.heading == other.heading else 0,
    )
