"""Labels pages from their items."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..page.records import WHOLE_PAGE, widest_record
from ..page.text import squeeze
from ..page.tree import Page
from .anchors import find_heads
from .conversions import Conversion
from .cuts import learn_cuts
from .labelled import Labelled, tighten_heads
from .lookups import learn_lookup
from .origins import from_request, from_url, stated_constant, steady_constant
from .readings import Reading, readings_for
from .schema import OMITTED, Cell, Field, Row
from .search import Match, Search
from .values import EACH, Item, Path, field_name, is_blank, leaves, pack, values_at
from .voting import Entry, choose

_MOST_FIELDS = 100
_CONVINCING = 0.95  # the share of values that ends the search for a better reading
_EXPLAINED = 0.6


@dataclass(frozen=True)
class Example:
    """A page with the items that it should give."""

    page: Page
    items: list[Item]
    context: dict[str, Any] = dataclasses.field(default_factory=dict)
    stated: Collection[str] = ()  # packed values that the spider's code spells out


@dataclass
class Labelling:
    fields: list[Field]
    is_list: bool
    pages: list[Labelled]
    cuts: dict[str, list[str]]  # for each field, the cuts that may explain it, the best first


@dataclass
class _Explanation:
    field: Field
    share: float = 0.0
    matches: list[list[Match | None]] = dataclasses.field(default_factory=list)
    cuts: list[str] = dataclasses.field(default_factory=list)


def label(examples: Sequence[Example]) -> Labelling:
    """Explain every field of the items of pages that share a layout."""
    fields = _fields_of([item for example in examples for item in example.items])
    is_list = any(len(example.items) > 1 for example in examples)
    entries = _entries(examples, fields, is_list)
    stated = {text for example in examples for text in example.stated}
    if not is_list:
        _set_landmarks(entries, fields)
    rows: list[Row] = [{} for _ in entries]
    labelling = Labelling([], is_list, [], {})
    for each in fields:
        found = _explain(each, entries, stated)
        labelling.fields.append(found.field)
        if found.field.origin != "page":
            continue
        labelling.cuts[each.name] = found.cuts
        for entry, row, matches in zip(entries, rows, found.matches, strict=True):
            if None not in matches:
                row[each.name] = [_cell(entry.page, match, found.cuts[0]) for match in matches if match]
                for match in filter(None, matches):
                    entry.take(match)
    for example in examples:
        own = [(entry.record.head, row) for entry, row in zip(entries, rows, strict=True) if entry.page is example.page]
        own.sort(key=lambda pair: pair[0])
        if own:
            heads, own_rows = zip(*own, strict=True)
            labelling.pages.append(Labelled(example.page, list(heads), list(own_rows), len(own) == len(example.items)))
    if is_list:
        tighten_heads(labelling.pages)
    return labelling


def _cell(page: Page, match: Match, cut: str) -> Cell:
    return Cell(match.text, page.source(match.piece), "" if match.exact else cut, match.piece)


def _fields_of(items: list[Item]) -> list[Field]:
    filled: dict[Path, None] = {}
    blanks: dict[Path, Counter[str]] = {}
    for item in items:
        for path, value in leaves(item):
            if not is_blank(value):
                filled[path] = None
            else:
                blanks.setdefault(path, Counter())[pack(value)] += 1
    fields = {}
    for path in list(filled)[:_MOST_FIELDS]:
        holder = path[:-1] if path[-1] == EACH else path
        lacking = EACH not in holder and any(not any(p[: len(holder)] == holder for p, _ in leaves(i)) for i in items)
        usual = OMITTED if lacking else "list:" if path[-1] == EACH else "none:"
        empty = blanks[holder].most_common(1)[0][0] if holder in blanks else usual
        fields.setdefault(field_name(path), Field(field_name(path), path, empty=empty))
    return list(fields.values())


def _entries(examples: Sequence[Example], fields: list[Field], is_list: bool) -> list[Entry]:
    searches = [Search(example.page) for example in examples]
    pairs = list(zip(searches, examples, strict=True))
    if not is_list:
        return [Entry(search, WHOLE_PAGE, item, example.context) for search, example in pairs for item in example.items]
    columns = [
        {each.name: [next(iter(values_at(item, each.path)), None) for item in example.items] for each in fields}
        for example in examples
    ]
    entries = []
    for (search, example), heads in zip(pairs, find_heads(searches, columns), strict=True):
        known = {head for head in heads if head is not None}
        for item, head in zip(example.items, heads, strict=False):
            if head is not None:
                entries.append(Entry(search, widest_record(search.page, head, known), item, example.context))
    return entries


def _set_landmarks(entries: list[Entry], fields: list[Field]) -> None:
    for entry in entries:
        for each in fields:
            for value in each.given(entry.item)[:1]:
                found = entry.search.exact(value, WHOLE_PAGE) if isinstance(value, str) else []
                shown = [m.piece for m in found if not entry.page.furniture[m.piece.node] and m.piece.how[0] != "@"]
                if len({piece.at for piece in shown}) == 1:
                    entry.landmarks.append(shown[-1].node)


def _explain(each: Field, entries: list[Entry], stated: set[str]) -> _Explanation:
    unknown = replace(each, origin="unknown")
    if not any(each.given(entry.item) for entry in entries):
        return _Explanation(unknown)
    if known := from_request(each, entries) or stated_constant(each, entries, stated):
        return _Explanation(known)
    best = _read(each, entries, outside=False)
    if best.share < _CONVINCING and (stand_in := _stand_in(each, entries, best, stated)):
        each = replace(each, empty=stand_in)
        best = _read(each, entries, outside=False)
    if best.share < _CONVINCING and entries[0].record.head:
        best = max(best, _read(each, entries, outside=True), key=lambda found: found.share)
    weak = best.share < _CONVINCING or not all(m and m.exact for matches in best.matches for m in matches)
    if weak and (known := from_url(each, entries)):
        return _Explanation(known)
    if best.share < _CONVINCING and not each.many and (looked_up := _look_up(each, entries, stated)):
        return looked_up
    if best.share >= _EXPLAINED:
        return best
    return _Explanation(steady_constant(each, entries) or unknown)


def _stand_in(each: Field, entries: list[Entry], found: _Explanation, stated: set[str]) -> str | None:
    """The default, such as 'N/A' or 0, that the spider gives where the page has nothing."""
    if each.many or not found.matches:
        return None
    lost = [pack(each.given(e.item)[0]) for e, matches in zip(entries, found.matches, strict=True) if None in matches]
    if len(set(lost)) == 1 and len(lost) < len(entries) and (lost[0] in stated or len(lost) > 1):
        return lost[0]
    return None


def _read(each: Field, entries: list[Entry], outside: bool) -> _Explanation:
    given = [each.given(entry.item) for entry in entries]
    best = _Explanation(each)
    values = [value for values in given for value in values]
    for reading in readings_for(values, each.many) if values else ():
        found = _try(each, reading, entries, [reading.parts(values) for values in given], outside)
        if found.share > best.share + 0.02 or not best.matches:
            best = found
        if best.share >= _CONVINCING:
            break
    return best


def _try(each: Field, reading: Reading, entries: list[Entry], given: list[list[Any]], outside: bool) -> _Explanation:
    known: dict[tuple[int, int, Any], list[Match]] = {}

    def find(entry: Entry, value: Any) -> list[Match]:
        record = WHOLE_PAGE if outside else entry.record
        key = (id(entry.search), record.head, value)
        if key not in known:
            known[key] = reading.find(entry.search, value, record)
        return known[key]

    if outside and len({(id(e.search), *v) for e, v in zip(entries, given, strict=True)}) > max(len(entries) * 0.8, 1):
        return _Explanation(each)  # a value of the page repeats in its records
    candidates = [[find(entry, value) for value in values] for entry, values in zip(entries, given, strict=True)]
    matches = choose(each.name, entries, candidates)
    triples = [
        (entry.page, value, match)
        for entry, values, picks in zip(entries, given, matches, strict=True)
        for value, match in zip(values, picks, strict=True)
        if match
    ]
    if not triples:
        return _Explanation(each, 0.0, matches)
    conversion = _best_conversion(reading, triples[:: len(triples) // 150 + 1])
    for entry, values, picks in zip(entries, given, matches, strict=True):
        for n, (value, match) in enumerate(zip(values, picks, strict=True)):
            if match and not same_value(_convert(conversion, entry.page, match), value):
                picks[n] = None
    explained = replace(each, conversion=conversion, join=reading.join)
    kept = [match for picks in matches for match in picks if match]
    around = [(match.piece.text[: match.start], match.text, match.piece.text[match.stop :]) for match in kept]
    share = sum(None not in picks for picks in matches if picks) / sum(map(bool, matches))
    return _Explanation(explained, share, matches, learn_cuts(around, explained.many))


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


def same_value(one: Any, other: Any) -> bool:
    """Equal, white space and Unicode form aside."""
    return bool(one == other) or (isinstance(one, str) and isinstance(other, str) and squeeze(one) == squeeze(other))


def _look_up(each: Field, entries: list[Entry], stated: set[str]) -> _Explanation | None:
    values = [pack(next(iter(values_at(entry.item, each.path)), None)) for entry in entries]
    lookup = learn_lookup(entries, values, stated)
    if lookup is None or "other:" in values:
        return None
    usual = "none:" if each.empty not in (OMITTED, "str:") else each.empty
    empty = lookup.default if lookup.default not in (None, "none:") else usual
    explained = replace(each, conversion=lookup.conversion, empty=empty)
    return _Explanation(explained, 1.0, [[match] if match else [] for match in lookup.matches], [lookup.cut])
