"""Finds where one field comes from: the request, the page, or the spider's code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from msgspec.structs import replace

from ..values.fields import Field
from ..values.packing import PACKED_FALSE, PACKED_NONE, pack, packed_type, values_at
from .locate import Entry
from .lookups import learn_lookup
from .origins import from_request, from_spider, from_url, request_setting, stated_constant
from .reading import CONVINCING, Explanation, Given, is_contradicted, narrowed, read, with_shown_stand_ins

_EXPLAINED = 0.6  # the least share of records that an explanation must give
_LONGEST_BY_CHANCE = 2  # characters of a value that any URL may happen to hold


def explain(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Explanation:
    """Where a field's values come from. `stated` are the packed literals of the spider's code."""
    unknown = replace(field, source="unknown")
    if not any(field.given(entry.item) for entry in entries):
        return Explanation(unknown)
    if known := from_request(field, entries) or _request_flag(field, entries):
        return Explanation(known)
    explanation = _from_page(field, entries, stated)
    if explanation.share >= _EXPLAINED:
        return explanation
    known = from_spider(field, entries) or stated_constant(field, entries, stated)
    return Explanation(known or request_setting(field, entries, stated) or unknown)


def _request_flag(field: Field, entries: Sequence[Entry]) -> Field | None:
    """A flag or a number that every request has in its meta, and that a page would show by chance."""
    is_flag = all(isinstance(value, int) for value in field.given(entries[0].item))
    return request_setting(field, entries, ()) if is_flag else None


def _from_page(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Explanation:
    """From the page's text, its URL, or a table of its phrases or class names."""
    best = _from_text(field, entries, stated)
    if _may_be_in_url(field, entries, best) and (known := from_url(field, entries)):
        return Explanation(known, 1.0)
    if best.share < CONVINCING:
        if not field.many and (looked_up := _look_up(field, entries, stated)):
            return looked_up
        if best.share >= _EXPLAINED and is_contradicted(best, entries):
            return Explanation(field)
    return narrowed(best, entries)


def _from_text(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Explanation:
    best = read(field, entries)
    if best.share < 1 and (stand_in := _stand_in(field, entries, best, stated)):
        with_stand_in = read(replace(field, empty=stand_in), entries)
        if with_stand_in.share > best.share:
            best = with_shown_stand_ins(with_stand_in, entries)
    if best.share < CONVINCING and entries[0].record.head:
        best = max(best, read(best.field, entries, outside=True), key=lambda explanation: explanation.share)
    return best


def _may_be_in_url(field: Field, entries: Sequence[Entry], explanation: Explanation) -> bool:
    if field.many:
        return False
    if explanation.share < CONVINCING:
        return True
    values = {str(value) for entry in entries for value in field.given(entry.item)}
    if len(values) == 1 and len(values.pop()) <= _LONGEST_BY_CHANCE:
        return False
    return not all(match and match.exact for matches in explanation.matches for match in matches)


def _stand_in(field: Field, entries: Sequence[Entry], explanation: Explanation, stated: Collection[str]) -> str | None:
    """The packed default, such as 'N/A' or 0, that the spider gives where the page has nothing."""
    if field.many and field.members is None:
        return None
    given = [field.given(entry.item) for entry in entries]
    counts = Counter(map(pack, chain.from_iterable(given)))
    only = _only_unexplained(given, explanation)
    if len(counts) < 2 or only is None:
        return None
    is_usual = counts[only] > 1 and not is_contradicted(explanation, entries)
    return only if is_usual or only in stated else None


def _only_unexplained(given: Given, explanation: Explanation) -> str | None:
    """The packed value that was not found on the page, if there is just one."""
    values = list(chain.from_iterable(given))
    if explanation.matches and explanation.field.join is None:
        matches = chain.from_iterable(explanation.matches)
        odd = {pack(value) for value, match in zip(values, matches, strict=True) if match is None}
    else:  # values of several types fit no theory
        odd = {pack(value) for value in values if isinstance(value, str)}
    return odd.pop() if len(odd) == 1 else None


def _look_up(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Explanation | None:
    values = [pack(next(iter(values_at(entry.item, field.path)), None)) for entry in entries]
    lookup = learn_lookup(entries, values, stated)
    if lookup is None:
        return None
    empty = field.empty if lookup.default is None or lookup.default == PACKED_NONE else lookup.default
    # A test for a phrase gives False when its selector breaks.
    is_test = any(packed_type(value) == "bool" for value in values)
    fallback = PACKED_FALSE if is_test and empty != PACKED_FALSE else ""
    explained = replace(field, conversion=lookup.conversion, empty=empty, fallback=fallback)
    return Explanation(explained, 1.0, [[match] if match else [] for match in lookup.matches], [lookup.cut])
