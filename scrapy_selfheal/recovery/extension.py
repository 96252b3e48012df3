"""Carries the columns that were chosen on a sample over to all the records, and to any that the guess left out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..page.records import Record, records_at
from ..page.slots import slots_of, slots_outside
from ..page.text import digest
from ..wrapper.model import FieldModel
from .assignment import is_in_most_records
from .columns import Column
from .features import evidence
from .inputs import MatchInput
from .records import left_out
from .rough import wanted_attributes
from .scoring import Weights, table_of
from .weighing import RecordCandidate, likeliest, score, weigh

_RARE = 0.4  # a field in fewer records than this may be missing from a sample by chance


def extend(inputs: MatchInput, candidate: RecordCandidate, weights: Weights) -> RecordCandidate:
    """A guess with columns for all its records, and for those that it left out."""
    added = _whole_records(inputs, candidate, _records_left_out(inputs, candidate.records))
    records = _joined(inputs, candidate.records, added)
    if len(candidate.read) == len(records):
        return candidate
    extended = carried(inputs, candidate, records, weights)
    sparse = [model for model in inputs.wrapper.fields if model.original_values.fill < _RARE or added]
    if unsure := [model.name for model in sparse if extended.likely[model.name].sum() < 0.9]:
        _weigh_again(inputs, extended, unsure, weights)
    return extended


def _records_left_out(inputs: MatchInput, records: Sequence[Record]) -> list[Record]:
    others = left_out(inputs, records)
    if others and len(records[0].members) > 1:
        heads = sorted([*others, *(record.head for record in records)])
        return [record for record in records_at(inputs.page, heads) if record.head in others]
    return [Record(head, [(0, head)]) for head in others]


def _joined(inputs: MatchInput, records: Sequence[Record], added: list[Record]) -> list[Record]:
    if not added:
        return list(records)
    joined = sorted([*records, *added], key=lambda record: record.head)
    if len(records[0].members) > 1:  # a record of several siblings ends where the next one starts
        return records_at(inputs.page, [record.head for record in joined])
    return joined


def _weigh_again(inputs: MatchInput, extended: RecordCandidate, names: list[str], weights: Weights) -> None:
    """Look for some fields in all the records, as the sample may not have had them."""
    settled = {name: columns[:2] for name, columns in extended.columns.items() if name not in names}
    again = weigh(inputs, extended.records, settled)
    score(inputs, again, weights)
    for name in names:
        extended.columns[name], extended.evidence[name] = again.columns[name], again.evidence[name]
        extended.scores[name], extended.likely[name] = again.scores[name], again.likely[name]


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
            self._slots += slots_outside(inputs.page, records, inputs.groups)

    def likely(self, name: str) -> list[tuple[int, Column]]:
        return [(n, self._candidate.columns[name][n]) for n in likeliest(self._candidate.likely[name])]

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
            alone = np.zeros(len(continued))
            if len(continued) > 1:
                rows = [evidence(self._inputs, model, other) for other in continued]
                alone = weights.alone.scores(table_of(rows, weights.alone.names))
            odds = np.exp(alone - alone.max(initial=-99))
            columns += continued
            reasons += [candidate.evidence[name][n]] * len(continued)
            scores += [candidate.scores[name][n]] * len(continued)
            likely += list(candidate.likely[name][n] * odds / odds.sum())
        extended.columns[name], extended.evidence[name] = columns, reasons
        extended.scores[name], extended.likely[name] = np.array(scores), np.array(likely)


def _whole_records(inputs: MatchInput, candidate: RecordCandidate, others: list[Record]) -> list[Record]:
    """The other records that have most of the usual fields at the usual places, with values of the usual kind."""
    models = filter(is_in_most_records, inputs.wrapper.fields)
    usual = [model for model in models if candidate.likely[model.name].sum() > 0.7]
    if not others or not usual:
        return []
    page, counts = inputs.page, _usual_values_in(inputs, candidate, others, usual)
    twins = {page.class_path[record.head] for record in candidate.records if page.classes[record.head]}
    # One with the very classes of the known records needs less.
    least_for_twins, least = max(1, 0.5 * len(usual)), max(2, 0.7 * len(usual))
    return [
        record
        for record, count in zip(others, counts, strict=True)
        if count >= (least_for_twins if page.class_path[record.head] in twins else least)
    ]


def _usual_values_in(
    inputs: MatchInput, candidate: RecordCandidate, records: list[Record], models: list[FieldModel]
) -> list[int]:
    """For each of some records, how many of the fields have a usual value where the guess has its two best columns."""
    carrier, counts = _Carrier(inputs, candidate, records), [0] * len(records)
    for model in models:
        columns = [other for _, column in carrier.likely(model.name)[:2] for other in carrier.continuations(column)]
        for number in range(len(records)):
            texts = [cells[0].text for column in columns if (cells := column.cells(number))]
            counts[number] += any(_is_usual(inputs, model, text) for text in texts)
    return counts


def _is_usual(inputs: MatchInput, model: FieldModel, text: str) -> bool:
    return not model.layout_values.is_odd(text) and digest(text.lower()) not in inputs.wrapper.template
