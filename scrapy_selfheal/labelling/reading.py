"""Explains a field by the page: where each of its values stands, and how it is cut out and converted."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..page.records import WHOLE_PAGE
from ..page.text import likeness, spread
from ..page.tree import PageTree, TextRef
from ..values.conversions import Conversion
from ..values.fields import Field
from ..values.packing import EACH, same_value, values_at
from ..values.parsing import numbers_in
from ..values.patterns import cut, learn_cuts
from .candidates import Theory, theories_for
from .locate import Candidates, Entry, choose
from .search import Match

CONVINCING = 0.95  # the share of records that ends the search for a better explanation
_JOIN_MARGIN = 0.02  # how much more a joined list must explain than a plain text
_CONTRADICTED = 0.1  # the share of records that an explanation may give a wrong value
_ALIKE = 0.5  # the likeness from which a text is the spider's value, reworded
_SHARED = 0.8  # distinct values for each record, up to which records share them
_MOST_SHARED_VALUES = 200  # of one page: each is sought in all of it
_MOST_CONVERTED = 150  # values that each conversion is tried on

Given = list[list[Any]]  # each record's values of one field
Matches = list[list[Match | None]]  # for each of those, its place; None if it was not found


@dataclass
class Explanation:
    field: Field
    share: float = 0.0  # of the records with a value, those that it gives in full
    matches: Matches = dataclasses.field(default_factory=list)
    cuts: list[str] = dataclasses.field(default_factory=list)  # the best first


class _Found(NamedTuple):
    page: PageTree
    value: Any
    match: Match

    def converted(self, conversion: Conversion) -> Any:
        return conversion.apply(self.page.source(self.match.ref), self.match.text, not self.match.exact, self.page.base)


def read(field: Field, entries: Sequence[Entry], outside: bool = False) -> Explanation:
    """The best explanation from the page. With `outside`, values that records share are sought in the whole page."""
    given = [field.given(entry.item) for entry in entries]
    best = Explanation(field)
    if outside and not _is_shared(entries, given):
        return best
    for theory in theories_for(list(chain.from_iterable(given)), EACH in field.path):
        is_join = theory.join is not None
        if best.share >= (CONVINCING if is_join else 1):
            break
        attempt = _try(field, theory, entries, list(map(theory.parts, given)), outside)
        if attempt.share > best.share + _JOIN_MARGIN * is_join or not best.matches:
            best = attempt
    return best


def _is_shared(entries: Sequence[Entry], given: Given) -> bool:
    distinct = {(id(entry.search), *map(str, values)) for entry, values in zip(entries, given, strict=True)}
    most = max(Counter(page for page, *_ in distinct).values())
    return len(distinct) <= max(len(entries) * _SHARED, 1) and most <= _MOST_SHARED_VALUES


def _try(field: Field, theory: Theory, entries: Sequence[Entry], given: Given, outside: bool) -> Explanation:
    matches = choose(field.name, entries, _candidates(theory, entries, given, outside))
    found = _found_values(entries, given, matches)
    if not found:
        return Explanation(field, 0.0, matches)
    conversion = _best_conversion(theory, spread(list(found.values()), _MOST_CONVERTED))
    for (row, n), pair in found.items():
        if not same_value(pair.converted(conversion), pair.value):
            matches[row][n] = None
    sorts = field.members is None and _is_sorted(given, matches)
    if sorts:
        for picks in matches:
            picks.sort(key=_position)
    explained = replace(field, conversion=conversion, join=theory.join, sorts=sorts)
    share = sum(None not in picks for picks in matches if picks) / sum(map(bool, matches))
    return Explanation(explained, share, matches, _cuts(matches, explained.many))


def _candidates(theory: Theory, entries: Sequence[Entry], given: Given, outside: bool) -> list[Candidates]:
    known: dict[tuple[int, int, Any], list[Match]] = {}

    def find(entry: Entry, value: Any) -> list[Match]:
        record = WHOLE_PAGE if outside else entry.record
        key = (id(entry.search), record.head, value)
        if key not in known:
            known[key] = theory.find(entry.search, value, record)
        return known[key]

    return [[find(entry, value) for value in values] for entry, values in zip(entries, given, strict=True)]


def _found_values(entries: Sequence[Entry], given: Given, matches: Matches) -> dict[tuple[int, int], _Found]:
    """By their indexes in `matches`."""
    return {
        (row, n): _Found(entries[row].page, given[row][n], match)
        for row, picks in enumerate(matches)
        for n, match in enumerate(picks)
        if match
    }


def _best_conversion(theory: Theory, found: Sequence[_Found]) -> Conversion:
    best, best_score = Conversion(), -1.0
    for conversion in theory.conversions([(pair.value, pair.match.text) for pair in found]):
        made = [(pair.converted(conversion), pair.value) for pair in found]
        score = sum(1 if ours == value else 0.9 * same_value(ours, value) for ours, value in made)
        if score > best_score:
            best, best_score = conversion, score
        if score == len(found):
            break
    return best


def _cuts(matches: Matches, many: bool) -> list[str]:
    kept = [match for picks in matches for match in picks if match]
    return learn_cuts([(ref.text[:start], ref.text[start:stop], ref.text[stop:]) for ref, start, stop in kept], many)


def _position(match: Match | None) -> tuple[int, int, int]:
    return (match.ref.at, match.ref.node, match.start) if match else (0, 0, 0)


def _is_sorted(given: Given, matches: Matches) -> bool:
    """Whether the spider's lists are all sorted, though the page's are not."""
    orders = [[_position(match) for match in picks if match] for picks in matches if len(picks) > 1]
    try:
        return any(order != sorted(order) for order in orders) and all(values == sorted(values) for values in given)
    except TypeError:  # dates with and without a time zone
        return False


def narrowed(explanation: Explanation, entries: Sequence[Entry]) -> Explanation:
    """Take a number out with a pattern if records without one have words in its place: '3 left', 'Sold out'."""
    conversion = explanation.field.conversion
    if conversion.kind != "number" or conversion.abbreviations == "expanded" or explanation.cuts[:1] != [""]:
        return explanation
    places = _at_usual_place(explanation, entries)
    if any(not matches and any(refs) for matches, refs in zip(explanation.matches, places, strict=True)):
        explanation.matches = [list(map(_number_in, picks)) for picks in explanation.matches]
        explanation.cuts = _cuts(explanation.matches, explanation.field.many)
    return explanation


def _number_in(match: Match | None) -> Match | None:
    return Match(match.ref, *numbers_in(match.text)[0].span()) if match and match.exact else match


def with_shown_stand_ins(explanation: Explanation, entries: Sequence[Entry]) -> Explanation:
    """Mark a field as unknown, not absent, in records whose page itself shows the spider's default, such as 0."""
    for n, (entry, refs) in enumerate(zip(entries, _at_usual_place(explanation, entries), strict=True)):
        given = values_at(entry.item, explanation.field.path)
        if given and not explanation.matches[n] and given[0] in _values_of(explanation, entry, refs):
            explanation.matches[n] = [None]
    return explanation


def is_contradicted(explanation: Explanation, entries: Sequence[Entry]) -> bool:
    """Whether the spider does something more to many values, so that our conversion would give them wrongly."""
    if explanation.field.many or not explanation.cuts:
        return False
    wrong = 0
    for entry, matches, refs in zip(entries, explanation.matches, _at_usual_place(explanation, entries), strict=True):
        if None in matches and (given := explanation.field.given(entry.item)):
            wrong += _is_near_miss(_values_of(explanation, entry, refs), given[0])
    return wrong > _CONTRADICTED * sum(map(bool, explanation.matches))


def _is_near_miss(made: list[Any], wanted: Any) -> bool:
    if any(same_value(value, wanted) for value in made):
        return False
    return any(not isinstance(value, str) or likeness(value, str(wanted)) > _ALIKE for value in made)


def _at_usual_place(explanation: Explanation, entries: Sequence[Entry]) -> Iterator[Iterator[TextRef]]:
    """For each record, its strings in mark-up like that of most of the values found."""
    places = Counter(
        (entry.page.class_path[match.ref.node], match.ref.accessor)
        for entry, matches in zip(entries, explanation.matches, strict=True)
        for match in filter(None, matches)
    )
    class_path, accessor = max(places, key=places.__getitem__, default=(None, ""))
    for entry in entries:
        page = entry.page
        nodes = range(entry.record.head, page.end[entry.record.head])
        yield (ref for node in nodes if page.class_path[node] == class_path and (ref := page.ref(node, accessor)))


def _values_of(explanation: Explanation, entry: Entry, refs: Iterator[TextRef]) -> list[Any]:
    """What an explanation makes of these strings."""
    page, apply = entry.page, explanation.field.conversion.apply
    values = (
        apply(page.source(ref), text, text != ref.text, page.base)
        for ref in refs
        for text in cut(explanation.cuts[0], ref.text)
    )
    return [value for value in values if value is not None]
