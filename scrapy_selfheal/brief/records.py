"""Finds one record that is known from both sides of a change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..offline.testing.case import KINDS, AnswerKey, Case, Kind, Output, Record
from ..offline.testing.records import Fields, differing_fields, fields_of, paired


@dataclass(frozen=True)
class SameRecord:
    """One record as it was before a change, and as it is after."""

    case: Case  # the page that has it now
    before: Fields
    after: Fields


def same_record(cases: Sequence[Case], key: AnswerKey, given: Mapping[str, Output]) -> SameRecord | None:
    """Find a record that is known from both sides: an item if there is one, and else a request.

    Of several, it is the one with the most fields. For a page that was not healed, it is sought in what the spider has
    `given` there, by the name of its case.
    """
    for kind in KINDS:
        found: list[SameRecord] = []
        for case in cases:
            output = given.get(case.name, Output()) if case.source == "known" else case.expected
            found += _same_records(case, output.of(kind), key, kind)
        if found:
            return max(found, key=_how_telling)
    return None


def _how_telling(record: SameRecord) -> tuple[int, int]:
    return sum(map(bool, record.before.values())), len(differing_fields(record.before, record.after))


def _same_records(case: Case, records: Sequence[Record], key: AnswerKey, kind: Kind) -> Iterator[SameRecord]:
    """A page with one item is that item's own. Any other record is told by its texts."""
    of_address = key.pages.get(case.page.url, Output()).of(kind)
    if kind == "items" and len(of_address) == len(records) == 1:
        yield SameRecord(case, fields_of(of_address[0]), fields_of(records[0]))
        return
    known = {repr(record): record for page in key.pages.values() for record in page.of(kind)}
    yield from (SameRecord(case, *pair) for pair in _paired_by_own_texts(list(known.values()), records))


def _paired_by_own_texts(known: Sequence[Record], records: Sequence[Record]) -> Iterator[tuple[Fields, Fields]]:
    """One equal text may be chance, so it takes half of those that a known record shares with no other."""
    holders = Counter(text for record in known for text in _texts_of(fields_of(record)))
    for before, after in paired(known, records, has_all=False).pairs:
        own_texts = {text for text in _texts_of(before) if holders[text] == 1}
        if 2 * len(own_texts & _texts_of(after)) >= max(len(own_texts), 1):
            yield before, after


def _texts_of(fields: Fields) -> set[tuple[str, str]]:
    return {(name, value) for name, value in fields.items() if isinstance(value, str) and value}
