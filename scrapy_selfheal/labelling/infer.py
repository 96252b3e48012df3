"""Finds where one field comes from: the request, the spider's code, or the page and which conversion."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..page.records import WHOLE_PAGE
from ..page.text import likeness, spread
from ..page.tree import PageTree, TextRef
from ..values.conversions import Conversion
from ..values.fields import OMITTED, Field
from ..values.packing import (
    EACH,
    PACKED_EMPTY_TEXT,
    PACKED_FALSE,
    PACKED_NONE,
    is_blank,
    pack,
    packed_type,
    same_value,
    type_name,
    unpack,
    values_at,
)
from ..values.parsing import numbers_in
from ..values.patterns import cut, learn_cuts
from .candidates import Theory, theories_for
from .hints import Hint
from .locate import Entry, choose
from .lookups import learn_lookup
from .origins import fixed_constant, from_request, from_spider, from_url, request_setting, stated_constant
from .search import Match

CONVINCING = 0.95  # the share of records that ends the search for a better explanation
_EXPLAINED = 0.6  # the least share of records that an explanation must give
_CONTRADICTED = 0.1
_MOST_SHARED_VALUES = 200  # of one page: each is sought in all of it


@dataclass
class Explanation:
    field: Field
    share: float = 0.0
    matches: list[list[Match | None]] = dataclasses.field(default_factory=list)  # None: the value was not found
    cuts: list[str] = dataclasses.field(default_factory=list)


def read(field: Field, entries: Sequence[Entry], hint: Hint, outside: bool = False) -> Explanation:
    """The best explanation from the page. With `outside`, values that records share are sought in the whole page."""
    given = [field.given(entry.item) for entry in entries]
    best = Explanation(field)
    values = [value for values in given for value in values]
    if not values or (outside and not _is_shared(entries, given)):
        return best
    for theory in theories_for(values, EACH in field.path, hint):
        if best.share >= CONVINCING and theory.join is not None:
            break
        attempt = _try(field, theory, entries, [theory.parts(values) for values in given], outside)
        if attempt.share > best.share + (0.02 if theory.join is not None else 0) or not best.matches:
            best = attempt
        if best.share == 1:
            break
    return best


def _is_shared(entries: Sequence[Entry], given: Sequence[list[Any]]) -> bool:
    distinct = {(id(entry.search), *map(str, values)) for entry, values in zip(entries, given, strict=True)}
    most = max(Counter(page for page, *_ in distinct).values())
    return len(distinct) <= max(len(entries) * 0.8, 1) and most <= _MOST_SHARED_VALUES


def _try(field: Field, theory: Theory, entries: Sequence[Entry], given: list[list[Any]], outside: bool) -> Explanation:
    known: dict[tuple[int, int, Any], list[Match]] = {}

    def find(entry: Entry, value: Any) -> list[Match]:
        record = WHOLE_PAGE if outside else entry.record
        key = (id(entry.search), record.head, value)
        if key not in known:
            known[key] = theory.find(entry.search, value, record)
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
    conversion = _best_conversion(theory, spread(triples, 150))
    for entry, values, picks in zip(entries, given, matches, strict=True):
        for n, (value, match) in enumerate(zip(values, picks, strict=True)):
            if match and not same_value(_convert(conversion, entry.page, match), value):
                picks[n] = None
    sorts = field.members is None and _is_sorted(given, matches)
    if sorts:
        for picks in matches:
            picks.sort(key=lambda match: _position(match) if match else (0, 0, 0))
    explained = replace(field, conversion=conversion, join=theory.join, sorts=sorts)
    share = sum(None not in picks for picks in matches if picks) / (sum(map(bool, matches)) or 1)
    return Explanation(explained, share, matches, _cuts(matches, explained.many))


def _cuts(matches: list[list[Match | None]], many: bool) -> list[str]:
    kept = [match for picks in matches for match in picks if match]
    return learn_cuts([(m.ref.text[: m.start], m.text, m.ref.text[m.stop :]) for m in kept], many)


def narrowed(explanation: Explanation, entries: Sequence[Entry]) -> Explanation:
    """Take a number out with a pattern if records without one have words in its place: '3 left', 'Sold out'."""
    conversion, places = explanation.field.conversion, _at_usual_place(explanation, entries)
    if conversion.kind != "number" or conversion.abbreviations == "expanded" or explanation.cuts[:1] != [""]:
        return explanation
    if any(not matches and any(refs) for matches, refs in zip(explanation.matches, places, strict=True)):
        for picks in explanation.matches:
            picks[:] = [_number_in(match) if match and match.exact else match for match in picks]
        explanation.cuts = _cuts(explanation.matches, explanation.field.many)
    return explanation


def _number_in(match: Match) -> Match:
    return Match(match.ref, *numbers_in(match.text)[0].span())


def _position(match: Match) -> tuple[int, int, int]:
    return match.ref.at, match.ref.node, match.start


def _is_sorted(given: list[list[Any]], matches: list[list[Match | None]]) -> bool:
    """Whether the spider's lists are all sorted, though the page's are not."""
    places = [[_position(match) for match in picks if match] for picks in matches if len(picks) > 1]
    try:
        return any(own != sorted(own) for own in places) and all(values == sorted(values) for values in given)
    except TypeError:  # dates with and without a time zone
        return False


def _convert(conversion: Conversion, page: PageTree, match: Match) -> Any:
    return conversion.apply(page.source(match.ref), match.text, not match.exact, page.base)


def _best_conversion(theory: Theory, triples: Sequence[tuple[PageTree, Any, Match]]) -> Conversion:
    best, best_score = Conversion(), -1.0
    for conversion in theory.conversions([(value, match.text) for _, value, match in triples]):
        made = [(_convert(conversion, page, match), value) for page, value, match in triples]
        score = sum(1 if ours == value else 0.9 * same_value(ours, value) for ours, value in made)
        if score > best_score:
            best, best_score = conversion, score
        if score == len(triples):
            break
    return best


def shows_stand_in(explanation: Explanation, entries: Sequence[Entry]) -> Explanation:
    """Mark a field as unknown, not absent, in records whose page itself shows the spider's default, such as 0."""
    for n, (entry, refs) in enumerate(zip(entries, _at_usual_place(explanation, entries), strict=True)):
        given = values_at(entry.item, explanation.field.path)
        if given and not explanation.matches[n] and given[0] in (_value_of(explanation, entry, ref) for ref in refs):
            explanation.matches[n] = [None]
    return explanation


def is_contradicted(explanation: Explanation, entries: Sequence[Entry]) -> bool:
    """Whether the spider does something more to many values, so that our conversion would give them wrongly."""
    if explanation.field.many or not explanation.cuts:
        return False
    wrong = 0
    for entry, matches, refs in zip(entries, explanation.matches, _at_usual_place(explanation, entries), strict=True):
        if None in matches and (given := explanation.field.given(entry.item)):
            made = [value for ref in refs if (value := _value_of(explanation, entry, ref)) is not None]
            alike = [value for value in made if not isinstance(value, str) or likeness(value, str(given[0])) > 0.5]
            wrong += bool(alike) and not any(same_value(value, given[0]) for value in made)
    return wrong > _CONTRADICTED * sum(map(bool, explanation.matches))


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


def _value_of(explanation: Explanation, entry: Entry, ref: TextRef) -> Any:
    texts = cut(explanation.cuts[0], ref.text)
    source, base = entry.page.source(ref), entry.page.base
    return explanation.field.conversion.apply(source, texts[0], texts[0] != ref.text, base) if texts else None


def explain(field: Field, entries: Sequence[Entry], stated: Collection[str], hint: Hint | None) -> Explanation:
    """Where a field's values come from. `hint` is None if the spider's code says nothing of this key."""
    unknown, uses = replace(field, source="unknown"), hint.uses if hint else ()
    if not any(field.given(entry.item) for entry in entries):
        return Explanation(unknown)
    if known := from_request(field, entries) or _from_code(field, entries, hint):
        return Explanation(known)
    if "clock" in uses and "page" not in uses:
        return Explanation(unknown)
    explanation = _from_page(field, entries, stated, hint or Hint(field.name))
    if explanation.share >= _EXPLAINED:
        return explanation
    if hint is None:
        known = from_spider(field, entries) or stated_constant(field, entries, stated)
    elif all(packed_type(text) == "str" for text in hint.fixed):
        known = fixed_constant(field, entries, hint)  # another callback computes a key of this name
    setting = request_setting(field, entries, stated)
    # A number that the code computes is more likely a counter, seen on one page.
    counts = hint is not None and setting is not None and setting.constant[0].startswith("int:")
    return Explanation(known or (None if counts else setting) or unknown)


def _from_code(field: Field, entries: Sequence[Entry], hint: Hint | None) -> Field | None:
    if hint is None:
        return request_setting(field, entries, ()) if _is_flag(field, entries) else None
    if "computed" not in hint.uses and (known := fixed_constant(field, entries, hint)):
        return known
    if "page" in hint.uses:
        return None
    return from_spider(field, entries) or (from_url(field, entries) if "url" in hint.uses and not field.many else None)


def _is_flag(field: Field, entries: Sequence[Entry]) -> bool:
    return all(isinstance(value, int) for value in field.given(entries[0].item))


def _from_page(field: Field, entries: Sequence[Entry], stated: Collection[str], hint: Hint) -> Explanation:
    best = read(field, entries, hint)
    if best.share < 1 and (stand_in := _stand_in(field, entries, best, stated, hint)):
        with_stand_in = read(replace(field, empty=stand_in), entries, hint)
        best = shows_stand_in(with_stand_in, entries) if with_stand_in.share > best.share else best
    if best.share < CONVINCING and entries[0].record.head:
        best = max(best, read(best.field, entries, hint, outside=True), key=lambda explanation: explanation.share)
    if _may_be_in_url(field, entries, best, hint) and (known := from_url(field, entries)):
        return Explanation(known, 1.0)
    if best.share < CONVINCING and not field.many and (looked_up := _look_up(field, entries, stated, hint)):
        return looked_up
    if _EXPLAINED <= best.share < CONVINCING and is_contradicted(best, entries):
        return Explanation(field)
    best.field = _with_default(best.field, hint)
    return narrowed(best, entries)


def _may_be_in_url(field: Field, entries: Sequence[Entry], explanation: Explanation, hint: Hint) -> bool:
    if field.many or ("page" in hint.uses and "url" not in hint.uses):
        return False
    if explanation.share < CONVINCING:
        return True
    # One small number is in some part of the URL by chance too often.
    values = {str(value) for entry in entries for value in field.given(entry.item)}
    telling = len(values) > 1 or len(values.pop()) > 2
    return telling and not all(match and match.exact for matches in explanation.matches for match in matches)


def _stand_in(
    field: Field, entries: Sequence[Entry], explanation: Explanation, stated: Collection[str], hint: Hint
) -> str | None:
    """The default, such as 'N/A' or 0, that the spider gives where the page has nothing."""
    given = [field.given(entry.item) for entry in entries]
    counts = Counter(pack(value) for values in given for value in values)
    if len(counts) < 2 or (field.many and field.members is None):
        return None
    if hint.absent in counts:
        return hint.absent
    if explanation.matches and explanation.field.join is None:
        pairs = (pair for both in zip(given, explanation.matches, strict=True) for pair in zip(*both, strict=True))
        odd = {pack(value) for value, match in pairs if match is None}
    else:  # values of several types fit no theory
        odd = {packed for packed in counts if packed_type(packed) == "str"}
    only = odd.pop() if len(odd) == 1 else None
    if only is None or only == "other:":
        return None
    return only if only in stated or (counts[only] > 1 and not is_contradicted(explanation, entries)) else None


def _with_default(field: Field, hint: Hint) -> Field:
    """The field with a default of the spider's code that no sample has needed."""
    if field.has_stand_in or field.members is not None or hint.absent in ("", OMITTED):
        return field
    value = unpack(hint.absent)
    if is_blank(value) or isinstance(value, bool) or field.empty != PACKED_NONE:
        return field
    # 'N/A' only ever means absence; a page may well say 0.
    words = type_name(value) == "str" and not any(map(str.isdigit, value))
    return replace(field, empty=hint.absent) if words else replace(field, fallback=hint.absent)


def _look_up(field: Field, entries: Sequence[Entry], stated: Collection[str], hint: Hint) -> Explanation | None:
    values = [pack(next(iter(values_at(entry.item, field.path)), None)) for entry in entries]
    lookup = learn_lookup(entries, values, stated, hint)
    if lookup is None:
        return None
    empty = lookup.default if lookup.default not in (None, PACKED_NONE) else field.empty
    # A test for a phrase gives False when its selector breaks.
    falsy = PACKED_FALSE if any(packed_type(value) == "bool" for value in values) else hint.absent
    fallback = falsy if falsy not in (empty, OMITTED, PACKED_NONE, PACKED_EMPTY_TEXT) else ""
    explained = replace(field, conversion=lookup.conversion, empty=empty, fallback=fallback)
    return Explanation(explained, 1.0, [[match] if match else [] for match in lookup.matches], [lookup.cut])
