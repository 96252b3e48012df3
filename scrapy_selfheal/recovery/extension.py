"""Carries the columns that were chosen on a sample over to all the records, and to any that the guess left out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..page.records import Record, records_at
from ..page.slots import slots_of, slots_outside
from ..page.text import digest
from ..wrapper.model import FieldModel
from .assignment import NEGLIGIBLE
from .clues import Clues
from .columns import Column
from .evidence import evidence
from .guesses import left_out
from .rough import wanted_attributes
from .scoring import Weights, table_of
from .weighing import Guess, score, weigh

_RARE = 0.4  # a field in fewer records than this may be missing from a sample by chance


def extend(clues: Clues, guess: Guess, weights: Weights) -> Guess:
    page, records, others = clues.page, list(guess.records), left_out(clues, guess.records)
    if not others and len(guess.read) == len(records):
        return guess
    if others and len(records[0].members) > 1:
        added = [
            each for each in records_at(page, sorted([*others, *(r.head for r in records)])) if each.head in others
        ]
    else:
        added = [Record(head, [(0, head)]) for head in others]
    if added := _whole_records(clues, guess, added):
        records = sorted(records + added, key=lambda record: record.head)
        if len(guess.records[0].members) > 1:
            records = records_at(page, [record.head for record in records])
    if len(guess.read) == len(records):
        return guess
    extended = carried(clues, guess, records, weights)
    sparse = [model for model in clues.wrapper.fields if model.taught.fill < _RARE or added]
    rare = [model.name for model in sparse if extended.likely[model.name].sum() < 0.9]
    if rare:
        again = weigh(clues, records, {name: found[:2] for name, found in extended.columns.items() if name not in rare})
        score(clues, again, weights)
        for name in rare:
            extended.columns[name], extended.evidence[name] = again.columns[name], again.evidence[name]
            extended.scores[name], extended.likely[name] = again.scores[name], again.likely[name]
    return extended


def carried(clues: Clues, guess: Guess, records: Sequence[Record], weights: Weights) -> Guess:
    """The guess with its likely columns running through all of `records`."""
    if len(guess.read) == len(records):
        return guess
    extended, carrier = Guess(records, records, {}, {}), _Carrier(clues, guess, records)
    for model in clues.wrapper.fields:
        carrier.carry(model, extended, weights)
    return extended


class _Carrier:
    """Finds in other records the slots that go on from a guess's likely columns."""

    def __init__(self, clues: Clues, guess: Guess, records: Sequence[Record]) -> None:
        self._clues, self._guess, self._records = clues, guess, records
        slots = [column.slot for name in guess.columns for _, column in self.likely(name)]
        places = {place for slot in slots for place, _ in slot.places}
        self._slots = slots_of(clues.page, records, wanted_attributes(clues.wrapper), only=places)
        if any(slot.outside for slot in slots):
            self._slots += slots_outside(clues.page, records)

    def likely(self, name: str) -> list[tuple[int, Column]]:
        chances = self._guess.likely[name]
        ranked = np.argsort(-chances, kind="stable").tolist()
        return [(n, self._guess.columns[name][n]) for n in ranked if chances[n] > NEGLIGIBLE]

    def continuations(self, column: Column) -> list[Column]:
        places = set(column.slot.places)
        slots = [slot for slot in self._slots if not places.isdisjoint(slot.places)]
        columns = (Column(column.survey, self._records, slot, column.cut, column.many) for slot in slots)
        return [each for each in columns if each.texts]

    def carry(self, model: FieldModel, extended: Guess, weights: Weights) -> None:
        """Places that agreed on the sample may part on other records. Each gets a share of the column's chance."""
        name, guess = model.name, self._guess
        columns, reasons, scores, likely = [], [], [], []
        for n, column in self.likely(name):
            found = self.continuations(column)
            own = np.zeros(len(found))
            if len(found) > 1:
                rows = [evidence(self._clues, model, each) for each in found]
                own = weights.alone.scores(table_of(rows, weights.alone.names))
            odds = np.exp(own - own.max(initial=-99))
            columns += found
            reasons += [guess.evidence[name][n]] * len(found)
            scores += [guess.scores[name][n]] * len(found)
            likely += list(guess.likely[name][n] * odds / odds.sum())
        extended.columns[name], extended.evidence[name] = columns, reasons
        extended.scores[name], extended.likely[name] = np.array(scores), np.array(likely)


def _whole_records(clues: Clues, guess: Guess, candidates: list[Record]) -> list[Record]:
    """Those that have most of the usual fields at the usual places, with values of the usual kind."""
    usual = [
        m for m in clues.wrapper.fields if m.taught.fill > 0.9 and not m.outside and guess.likely[m.name].sum() > 0.7
    ]
    if not candidates or not usual:
        return []
    carrier, counts = _Carrier(clues, guess, candidates), [0] * len(candidates)
    for model in usual:
        columns = [each for _, column in carrier.likely(model.name)[:2] for each in carrier.continuations(column)]
        for number in range(len(candidates)):
            texts = [cells[0].text for column in columns if (cells := column.cells(number))]
            counts[number] += any(_is_usual(clues, model, text) for text in texts)
    page = clues.page
    twins = {page.look[record.head] for record in guess.records if page.classes[record.head]}
    return [
        record
        for record, count in zip(candidates, counts, strict=True)
        if count >= (max(1, 0.5 * len(usual)) if page.look[record.head] in twins else max(2, 0.7 * len(usual)))
    ]


def _is_usual(clues: Clues, model: FieldModel, text: str) -> bool:
    return not model.form.is_odd(text) and digest(text.lower()) not in clues.wrapper.template
