"""Counts a crawl's items as they come, in bounded memory."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import heappush, heapreplace
from typing import Any

from ..page.secrets.escapes import as_masked
from ..page.text import digest
from ..privacy import masked, masked_under
from .summary import (
    ADDRESS,
    FEW_VALUES,
    KNOWN_RECORDS,
    MOST_FIELDS,
    SHOWN_RECORDS,
    FieldColumn,
    RecordSample,
    SampledRecord,
    Table,
)
from .values import WORDS, digests_of, fields_of, form_of, magnitude_of, may_have_digests, text_of

_MOST_CANDIDATES = 16  # fields that are tried as a record's identity
_MOST_KEYS = 3  # those that are kept: any one may turn out to change, or be the field that breaks
_UNIQUE = 0.9  # the share of items that such a field must tell apart
_FIRST_JUDGED, _LATER_GAP = 200, 10  # the forms of all the first items are counted, and then of one in so many
_LONGEST_SHOWN = 200
_HIGHEST_HASH = 0xFFFFFFFF
_MIXER = 0x9E3779B1  # CRC alone is linear, and would pick serial numbers in runs
_IDENTITY_TYPES = (str, int)
_TOKEN = re.compile(r"(?i)(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12,}|[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d")


class _Candidate:
    """The sample that one field picks, if it identifies the records."""

    def __init__(self) -> None:
        self.records: dict[int, SampledRecord] = {}
        self.times: Counter[int] = Counter()
        self.repeats: Counter[int] = Counter()
        self.seen = 0
        self.limit = _HIGHEST_HASH  # the hash above which an item is of no interest
        self._highest: list[int] = []  # a heap of the negated hashes

    def count_again(self, key: int, fields: Mapping[str, Any]) -> None:
        self.times[key] += 1
        self.repeats[key] += _has_same_words(self.records[key], fields)

    def admit(self, key: int, record: SampledRecord) -> None:
        """A new member. In a full sample it takes the place of the one with the highest hash."""
        if len(self.records) < KNOWN_RECORDS:
            heappush(self._highest, -key)
        else:
            dropped = -heapreplace(self._highest, -key)
            del self.records[dropped], self.times[dropped], self.repeats[dropped]
        self.records[key], self.times[key] = record, 1
        if len(self.records) == KNOWN_RECORDS:
            self.limit = -self._highest[0]

    def distinct(self) -> float:
        """About how many different values it has had."""
        return self.seen * len(self.records) / self.times.total()


class Tally:
    """Of one kind of item, or of request. `key_fields` together identify a record, if the user has named any."""

    def __init__(self, day: int, key_fields: Sequence[str] = ()) -> None:
        self.count = 0
        self._day, self._key_fields = day, key_fields
        self._columns: dict[str, FieldColumn] = {}
        self._candidates: dict[str, _Candidate] = {}

    def add(self, item: Mapping[Any, Any], address: str = "") -> None:
        """`address` is that of its page, for the first item of a page."""
        self.count += 1
        fields = fields_of(item)
        self._count_values(fields)
        if self.count <= _FIRST_JUDGED or self.count % _LATER_GAP == 0:
            self._count_forms(fields)
        self._offer_to_samples(fields, address)

    def _count_values(self, fields: Mapping[str, Any]) -> None:
        for name, value in fields.items():
            column = self._columns.get(name)
            if column is None:
                if len(self._columns) >= MOST_FIELDS:
                    continue
                column = self._columns[name] = FieldColumn()
            column.filled += 1
            if column.values is not None:
                text = text_of(value)[:_LONGEST_SHOWN]
                column.values[text] = column.values.get(text, 0) + 1
                if len(column.values) > FEW_VALUES:
                    column.values = None

    def _count_forms(self, fields: Mapping[str, Any]) -> None:
        for name, value in fields.items():
            if column := self._columns.get(name):
                form = form_of(value)
                column.forms[form] = column.forms.get(form, 0) + 1
                column.magnitudes += magnitude_of(value)

    def _offer_to_samples(self, fields: Mapping[str, Any], address: str) -> None:
        record = None
        for name, identity in self._identities(fields, address).items():
            candidate = self._candidates.get(name)
            if candidate is None:
                if len(self._candidates) >= _MOST_CANDIDATES:
                    continue
                candidate = self._candidates[name] = _Candidate()
            candidate.seen += 1
            key = digest(identity) * _MIXER & _HIGHEST_HASH
            if key in candidate.records:
                candidate.count_again(key, fields)
            elif key <= candidate.limit:
                record = record or self._record(fields)
                candidate.admit(key, record)

    def _identities(self, fields: Mapping[str, Any], address: str) -> dict[str, str]:
        """The texts that may identify an item, by the field that they are of."""
        if self._key_fields and all(name in fields for name in self._key_fields):
            return {"+".join(self._key_fields): "\0".join(text_of(fields[name]) for name in self._key_fields)}
        identities = {ADDRESS: address} if address else {}
        for name, value in fields.items():
            if type(value) in _IDENTITY_TYPES:
                identities[name] = text_of(value)
        return identities

    def _record(self, fields: Mapping[str, Any]) -> SampledRecord:
        known = {name: value for name, value in fields.items() if name in self._columns}
        texts = {name: text_of(value)[:_LONGEST_SHOWN] for name, value in known.items()}
        return SampledRecord({name: digests_of(value) for name, value in known.items()}, self._day, texts)

    def table(self, earlier_keys: Collection[str] = ()) -> Table:
        """What has come so far, without secrets. The `earlier_keys` of the baseline are kept, unique or not."""
        columns = {name: _masked(name, column).after(FieldColumn(), 0) for name, column in self._columns.items()}
        unique = [name for name, tried in self._candidates.items() if self._identifies(name, tried)]
        for name in columns.keys() & unique:
            columns[name].is_unique = True
        unique.sort(key=lambda name: (name not in earlier_keys, self._rank(name)))
        keys = [*unique[:_MOST_KEYS], *(name for name in earlier_keys if name in self._candidates)]
        return Table(self.count, columns, {name: self._sample(self._candidates[name]) for name in keys})

    def _identifies(self, name: str, candidate: _Candidate) -> bool:
        if name == "+".join(self._key_fields):
            return True
        text = next(iter(candidate.records.values())).texts.get(name, "")
        return candidate.distinct() >= _UNIQUE * self.count and not _TIME_OF_DAY.search(text)

    def _rank(self, name: str) -> tuple[bool, bool]:
        """Of fields that are all unique, addresses and codes outlast names, and those outlast numbers."""
        form = self._columns[name].usual_form if name in self._columns else "address"
        return form not in ("address", "code"), form != WORDS

    def _sample(self, candidate: _Candidate) -> RecordSample:
        records = {}
        for n, (key, record) in enumerate(sorted(candidate.records.items())):
            texts = record.texts if n < SHOWN_RECORDS else {}
            shown = {name: _masked_text(name, text) for name, text in texts.items()}
            records[key] = SampledRecord(record.digests, record.day, shown)
        return RecordSample(records, candidate.times.total(), candidate.repeats.total())


def _has_same_words(record: SampledRecord, fields: Mapping[str, Any]) -> bool:
    """A record that comes twice may have another time or address. Sold-out ones share a picture, but not a name."""
    worded = []
    for name, value in fields.items():
        if name not in record.digests or _is_the_shown_text(record.texts[name], value) or form_of(value) != WORDS:
            continue
        if not may_have_digests(value, record.digests[name]):
            return False
        worded.append(name)
    return all(record.digests[name] == digests_of(fields[name]) for name in worded)


def _is_the_shown_text(shown: str, value: Any) -> bool:
    """It spares the digests. A text of the greatest length may have been cut."""
    return type(value) is str and value == shown and len(shown) < _LONGEST_SHOWN


def _masked_text(field: str, text: str) -> str:
    """An item does not say which of its values the page had under a secret's name, so every token is masked."""
    text = _TOKEN.sub(lambda token: as_masked(token[0]), text.encode("utf-8", "replace").decode())
    return masked(masked_under(field.rpartition(".")[2], text))


def _masked(name: str, column: FieldColumn) -> FieldColumn:
    if column.values is None:
        return column
    values = {_masked_text(name, text): count for text, count in column.values.items()}
    return FieldColumn(column.filled, values, column.forms, column.magnitudes)
