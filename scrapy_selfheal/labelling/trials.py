"""Tries readings on a field: finds each value in its record, and the conversion that makes the value of that text."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..page.records import WHOLE_PAGE
from ..page.text import likeness
from ..page.tree import Page, Piece
from .conversions import Conversion
from .cuts import cut, learn_cuts
from .hints import Hint
from .numbers import numbers_in
from .readings import Reading, readings_for
from .schema import Field
from .search import Match
from .values import EACH, same_value, values_at
from .voting import Entry, choose

CONVINCING = 0.95  # the share of records that ends the search for a better reading
_CONTRADICTED = 0.1
_MOST_SHARED_VALUES = 200  # of one page: each is sought in all of it


@dataclass
class Explanation:
    field: Field
    share: float = 0.0
    matches: list[list[Match | None]] = dataclasses.field(default_factory=list)  # None: the value was not found
    cuts: list[str] = dataclasses.field(default_factory=list)


def read(field: Field, entries: Sequence[Entry], hint: Hint, outside: bool = False) -> Explanation:
    """The best reading. With `outside`, of a value that the records of a page share."""
    given = [field.given(entry.item) for entry in entries]
    best = Explanation(field)
    values = [value for values in given for value in values]
    if not values or (outside and not _is_shared(entries, given)):
        return best
    for reading in readings_for(values, EACH in field.path, hint):
        if best.share >= CONVINCING and reading.join is not None:
            break
        found = _try(field, reading, entries, [reading.parts(values) for values in given], outside)
        if found.share > best.share + (0.02 if reading.join is not None else 0) or not best.matches:
            best = found
        if best.share == 1:
            break
    return best


def _is_shared(entries: Sequence[Entry], given: Sequence[list[Any]]) -> bool:
    distinct = {(id(entry.search), *map(str, values)) for entry, values in zip(entries, given, strict=True)}
    most = max(Counter(page for page, *_ in distinct).values())
    return len(distinct) <= max(len(entries) * 0.8, 1) and most <= _MOST_SHARED_VALUES


def _try(
    field: Field, reading: Reading, entries: Sequence[Entry], given: list[list[Any]], outside: bool
) -> Explanation:
    known: dict[tuple[int, int, Any], list[Match]] = {}

    def find(entry: Entry, value: Any) -> list[Match]:
        record = WHOLE_PAGE if outside else entry.record
        key = (id(entry.search), record.head, value)
        if key not in known:
            known[key] = reading.find(entry.search, value, record)
        return known[key]

    candidates = [[find(entry, value) for value in values] for entry, values in zip(entries, given, strict=True)]
    matches = choose(field.name, entries, candidates)
    triples = [
        (entry.page, value, match)
        for entry, values, picks in zip(entries, given, matches, strict=True)
        for value, match in zip(values, picks, strict=True)
        if match
    ]
    if not triples:
        return Explanation(field, 0.0, matches)
    conversion = _best_conversion(reading, triples[:: len(triples) // 150 + 1])
    for entry, values, picks in zip(entries, given, matches, strict=True):
        for n, (value, match) in enumerate(zip(values, picks, strict=True)):
            if match and not same_value(_convert(conversion, entry.page, match), value):
                picks[n] = None
    sorts = field.members is None and _is_sorted(given, matches)
    if sorts:
        for picks in matches:
            picks.sort(key=lambda match: _position(match) if match else (0, 0, 0))
    explained = replace(field, conversion=conversion, join=reading.join, sorts=sorts)
    share = sum(None not in picks for picks in matches if picks) / (sum(map(bool, matches)) or 1)
    return Explanation(explained, share, matches, _cuts(matches, explained.many))


def _cuts(matches: list[list[Match | None]], many: bool) -> list[str]:
    kept = [match for picks in matches for match in picks if match]
    return learn_cuts([(m.piece.text[: m.start], m.text, m.piece.text[m.stop :]) for m in kept], many)


def narrowed(found: Explanation, entries: Sequence[Entry]) -> Explanation:
    """Cut a number out of its text if records without one have words in its place: '3 left', 'Sold out'."""
    conversion, places = found.field.conversion, _at_usual_place(found, entries)
    if conversion.kind != "number" or conversion.abbreviations == "expanded" or found.cuts[:1] != [""]:
        return found
    if any(not matches and any(pieces) for matches, pieces in zip(found.matches, places, strict=True)):
        for picks in found.matches:
            picks[:] = [_number_in(match) if match and match.exact else match for match in picks]
        found.cuts = _cuts(found.matches, found.field.many)
    return found


def _number_in(match: Match) -> Match:
    return Match(match.piece, *numbers_in(match.text)[0].span())


def _position(match: Match) -> tuple[int, int, int]:
    return match.piece.at, match.piece.node, match.start


def _is_sorted(given: list[list[Any]], matches: list[list[Match | None]]) -> bool:
    """Whether the spider's lists are all sorted, though the page's are not."""
    places = [[_position(match) for match in picks if match] for picks in matches if len(picks) > 1]
    try:
        return any(own != sorted(own) for own in places) and all(values == sorted(values) for values in given)
    except TypeError:  # dates with and without a time zone
        return False


def _convert(conversion: Conversion, page: Page, match: Match) -> Any:
    return conversion.apply(page.source(match.piece), match.text, not match.exact, page.base)


def _best_conversion(reading: Reading, triples: list[tuple[Page, Any, Match]]) -> Conversion:
    best, best_score = Conversion(), -1.0
    for conversion in reading.conversions([(value, match.text) for _, value, match in triples]):
        made = [(_convert(conversion, page, match), value) for page, value, match in triples]
        score = sum(1 if ours == value else 0.9 * same_value(ours, value) for ours, value in made)
        if score > best_score:
            best, best_score = conversion, score
        if score == len(triples):
            break
    return best


def shows_stand_in(found: Explanation, entries: Sequence[Entry]) -> Explanation:
    """A 0 may be the spider's default or the page's own word. Where the page has it, the field is not absent."""
    for n, (entry, pieces) in enumerate(zip(entries, _at_usual_place(found, entries), strict=True)):
        given = values_at(entry.item, found.field.path)
        if given and not found.matches[n] and given[0] in (_value_of(found, entry, piece) for piece in pieces):
            found.matches[n] = [None]
    return found


def is_contradicted(found: Explanation, entries: Sequence[Entry]) -> bool:
    """Whether the spider does something more to many values, so that our conversion would give them wrongly."""
    if found.field.many or not found.cuts:
        return False
    wrong = 0
    for entry, matches, pieces in zip(entries, found.matches, _at_usual_place(found, entries), strict=True):
        if None in matches and (given := found.field.given(entry.item)):
            made = [value for piece in pieces if (value := _value_of(found, entry, piece)) is not None]
            alike = [value for value in made if not isinstance(value, str) or likeness(value, str(given[0])) > 0.5]
            wrong += bool(alike) and not any(same_value(value, given[0]) for value in made)
    return wrong > _CONTRADICTED * sum(map(bool, found.matches))


def _at_usual_place(found: Explanation, entries: Sequence[Entry]) -> Iterator[Iterator[Piece]]:
    """For each record, its strings in mark-up like that of most of the values found."""
    places = Counter(
        (entry.page.look[match.piece.node], match.piece.how)
        for entry, matches in zip(entries, found.matches, strict=True)
        for match in filter(None, matches)
    )
    look, how = max(places, key=places.__getitem__, default=(None, ""))
    for entry in entries:
        page = entry.page
        nodes = range(entry.record.head, page.end[entry.record.head])
        yield (piece for node in nodes if page.look[node] == look and (piece := page.piece(node, how)))


def _value_of(found: Explanation, entry: Entry, piece: Piece) -> Any:
    texts = cut(found.cuts[0], piece.text)
    source, base = entry.page.source(piece), entry.page.base
    return found.field.conversion.apply(source, texts[0], texts[0] != piece.text, base) if texts else None
