"""Carries the columns that were chosen on a sample over to all the records, and to any that the guess left out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..page.records import Record, records_at
from ..page.slots import slots_of, slots_outside
from ..page.text import digest
from ..wrapper.model import FieldModel
from .assignment import NEGLIGIBLE
from .columns import Column
from .features import evidence
from .inputs import MatchInput
from .records import left_out
from .rough import wanted_attributes
from .scoring import Weights, table_of
from .weighing import RecordCandidate, score, weigh

_RARE = 0.4  # a field in fewer records than this may be missing from a sample by chance


def extend(inputs: MatchInput, candidate: RecordCandidate, weights: Weights) -> RecordCandidate:
    page, records, others = inputs.page, list(candidate.records), left_out(inputs, candidate.records)
    if not others and len(candidate.read) == len(records):
        return candidate
    if others and len(records[0].members) > 1:
        heads = sorted([*others, *(record.head for record in records)])
        added = [record for record in records_at(page, heads) if record.head in others]
    else:
        added = [Record(head, [(0, head)]) for head in others]
    if added := _whole_records(inputs, candidate, added):
        records = sorted(records + added, key=lambda record: record.head)
        if len(candidate.records[0].members) > 1:
            records = records_at(page, [record.head for record in records])
    if len(candidate.read) == len(records):
        return candidate
    extended = carried(inputs, candidate, records, weights)
    sparse = [model for model in inputs.wrapper.fields if model.original_values.fill < _RARE or added]
    rare = [model.name for model in sparse if extended.likely[model.name].sum() < 0.9]
    if rare:
        again = weigh(
            inputs, records, {name: columns[:2] for name, columns in extended.columns.items() if name not in rare}
        )
        score(inputs, again, weights)
        for name in rare:
            extended.columns[name], extended.evidence[name] = again.columns[name], again.evidence[name]
            extended.scores[name], extended.likely[name] = again.scores[name], again.likely[name]
    return extended


def carried(
    inputs: MatchInput, candidate: RecordCandidate, records: Sequence[Record], weights: Weights
) -> RecordCandidate:
    """The guess with its likely columns running through all of `records`."""
    if len(candidate.read) == len(records):
        return candidate
    extended, carrier = RecordCandidate(records, records, {}, {}), _Carrier(inputs, candidate, records)
    for model in inputs.wrapper.fields:
        carrier.carry(model, extended, weights)
    return extended


class _Carrier:
    """Finds in other records the slots that go on from a guess's likely columns."""

    def __init__(self, inputs: MatchInput, candidate: RecordCandidate, records: Sequence[Record]) -> None:
        self._inputs, self._candidate, self._records = inputs, candidate, records
        slots = [column.slot for name in candidate.columns for _, column in self.likely(name)]
        places = {place for slot in slots for place, _ in slot.places}
        self._slots = slots_of(inputs.page, records, wanted_attributes(inputs.wrapper), only=places)
        if any(slot.outside for slot in slots):
            self._slots += slots_outside(inputs.page, records)

    def likely(self, name: str) -> list[tuple[int, Column]]:
        chances = self._candidate.likely[name]
        ranked = np.argsort(-chances, kind="stable").tolist()
        return [(n, self._candidate.columns[name][n]) for n in ranked if chances[n] > NEGLIGIBLE]

    def continuations(self, column: Column) -> list[Column]:
        places = set(column.slot.places)
        slots = [slot for slot in self._slots if not places.isdisjoint(slot.places)]
        columns = (Column(column.contexts, self._records, slot, column.cut, column.many) for slot in slots)
        return [other for other in columns if other.texts]

    def carry(self, model: FieldModel, extended: RecordCandidate, weights: Weights) -> None:
        """Places that agreed on the sample may part on other records. Each gets a share of the column's chance."""
        name, candidate = model.name, self._candidate
        columns, reasons, scores, likely = [], [], [], []
        for n, column in self.likely(name):
            continued = self.continuations(column)
            own = np.zeros(len(continued))
            if len(continued) > 1:
                rows = [evidence(self._inputs, model, other) for other in continued]
                own = weights.alone.scores(table_of(rows, weights.alone.names))
            odds = np.exp(own - own.max(initial=-99))
            columns += continued
            reasons += [candidate.evidence[name][n]] * len(continued)
            scores += [candidate.scores[name][n]] * len(continued)
            likely += list(candidate.likely[name][n] * odds / odds.sum())
        extended.columns[name], extended.evidence[name] = columns, reasons
        extended.scores[name], extended.likely[name] = np.array(scores), np.array(likely)


def _whole_records(inputs: MatchInput, candidate: RecordCandidate, candidates: list[Record]) -> list[Record]:
    """Those that have most of the usual fields at the usual places, with values of the usual kind."""
    usual = [
        m
        for m in inputs.wrapper.fields
        if m.original_values.fill > 0.9 and not m.outside and candidate.likely[m.name].sum() > 0.7
    ]
    if not candidates or not usual:
        return []
    carrier, counts = _Carrier(inputs, candidate, candidates), [0] * len(candidates)
    for model in usual:
        columns = [other for _, column in carrier.likely(model.name)[:2] for other in carrier.continuations(column)]
        for number in range(len(candidates)):
            texts = [cells[0].text for column in columns if (cells := column.cells(number))]
            counts[number] += any(_is_usual(inputs, model, text) for text in texts)
    page = inputs.page
    twins = {page.class_path[record.head] for record in candidate.records if page.classes[record.head]}
    return [
        record
        for record, count in zip(candidates, counts, strict=True)
        if count >= (max(1, 0.5 * len(usual)) if page.class_path[record.head] in twins else max(2, 0.7 * len(usual)))
    ]


def _is_usual(inputs: MatchInput, model: FieldModel, text: str) -> bool:
    return not model.layout_values.is_odd(text) and digest(text.lower()) not in inputs.wrapper.template
