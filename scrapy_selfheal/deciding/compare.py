"""Compares two tables of values: the spider's records, and the rows that we have located."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..model.finding import Edit
from ..values.fields import Field
from ..values.packing import unpack
from ..wrapper.items import Values
from ..wrapper.model import Wrapper
from .pairing import comparable, pair_up

_BORROWED_SHARE = 0.8  # of a field's values, that are another field's if its selector has slid to that one
_LEAST_BORROWED = 3  # records that it takes to show this of two fields which have had a value in common


@dataclass
class Difference:
    """Our rows, by how they stand to the spider's records in one field."""

    blank: list[int] = field(default_factory=list)  # we have a value, the spider has none
    other: list[int] = field(default_factory=list)  # the spider has another value
    unmatched: list[int] = field(default_factory=list)  # the spider has a value, we have none
    agreed: list[int] = field(default_factory=list)

    @property
    def disputed(self) -> list[int]:
        """The rows in which the spider has a value that is not ours."""
        return self.other + self.unmatched

    def add(self, row: int, ours: list[Any], theirs: list[Any]) -> None:
        if not theirs:
            self.blank.append(row)
        elif not ours:
            self.unmatched.append(row)
        elif ours == theirs or comparable(ours) == comparable(theirs):
            self.agreed.append(row)
        else:
            self.other.append(row)


def _beyond_default(field: Field, ours: list[Any], theirs: list[Any]) -> tuple[list[Any], list[Any]]:
    """The spider's default on one side and nothing on the other make the same record."""
    default = [unpack(field.fallback or field.empty)]
    ours = field.without_stand_in(ours)
    return ([], []) if [values for values in (ours, theirs) if values] == [default] else (ours, theirs)


class Comparison:
    def __init__(self, wrapper: Wrapper, theirs: Sequence[Values], ours: Sequence[Values]) -> None:
        """`theirs` are the spider's records, and have every field."""
        self.wrapper, self.ours = wrapper, ours
        self.theirs = [dict(record) for record in theirs]
        for model in wrapper.fields:
            if self._has_only_its_fallback(model.field):
                for record in self.theirs:
                    record[model.name] = []
        self.pairs, self.strays, self._is_misframed = pair_up(wrapper, self.theirs, ours)

    def _has_only_its_fallback(self, field: Field) -> bool:
        """A column of nothing but 0 or False is what a dead selector gives, if the page shows anything else."""
        if not field.fallback:
            return False
        default = [unpack(field.fallback)]
        if any(record[field.name] != default for record in self.theirs):
            return False
        return any(row.get(field.name, []) not in ([], default) for row in self.ours)

    def theirs_at(self, row: int, name: str) -> list[Any]:
        """The spider's values of a field, in the record that is one of our rows."""
        return self.theirs[self.pairs[row]][name]

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """By field."""
        differences: dict[str, Difference] = defaultdict(Difference)
        defaulted = self._fields_with_defaults()
        for row, index in self.pairs.items():
            for name, theirs in self.theirs[index].items():
                ours = self.ours[row].get(name, [])
                if name in defaulted and (ours or theirs):
                    ours, theirs = _beyond_default(defaulted[name], ours, theirs)
                if ours or theirs:
                    differences[name].add(row, ours, theirs)
        return differences

    def _fields_with_defaults(self) -> dict[str, Field]:
        fields = (model.field for model in self.wrapper.fields)
        return {field.name: field for field in fields if field.fallback or field.has_stand_in}

    @property
    def disputed_fields(self) -> set[str]:
        """Those in which the spider has some value that is not ours."""
        return {name for name, difference in self.differences.items() if difference.disputed}

    @property
    def extra_rows(self) -> list[int]:
        """Those of ours for which the spider has no record."""
        return [] if self._is_misframed else [row for row in range(len(self.ours)) if row not in self.pairs]

    @property
    def is_same(self) -> bool:
        differs = any(difference.blank or difference.disputed for difference in self.differences.values())
        return not differs and len(self.pairs) == len(self.theirs) == len(self.ours)

    def borrowed(self, name: str) -> str:
        """The other field whose values the spider now gives for this one, or ''."""
        given = {row: values for row in self.pairs if (values := comparable(self.theirs_at(row, name)))}
        if not given:
            return ""
        for other in self._possible_lenders(name, len(given)):
            shared = sum(values == comparable(self.ours[row].get(other, ())) for row, values in given.items())
            if shared >= _BORROWED_SHARE * len(given):
                return other
        return ""

    def _possible_lenders(self, name: str, records: int) -> list[str]:
        others = [model for model in self.wrapper.fields if model.name != name]
        if records < _LEAST_BORROWED:
            known = self.wrapper.by_name[name].original_values.known
            others = [model for model in others if model.original_values.known.isdisjoint(known)]
        return [model.name for model in others]

    def merged(self, name: str) -> str:
        """The other field whose value the spider now gives in one text with this one's, though they never met."""
        rows = self.differences[name].other
        for other, relation in self.wrapper.by_name[name].relations.items():
            if relation.distance and 2 * sum(self._is_joined(row, name, other) for row in rows) > len(rows):
                return other
        return ""

    def _is_joined(self, row: int, name: str, other: str) -> bool:
        sides = self.theirs_at(row, name), self.ours[row][name], self.ours[row].get(other, ())
        theirs, ours, added = ("".join(map(str, comparable(values))) for values in sides)
        return theirs in (ours + added, added + ours)

    def edits(
        self, imposed: Mapping[str, Collection[int]], causes: Mapping[str, str], new_rows: Mapping[int, str]
    ) -> list[Edit]:
        """By field, the rows that take our value and the change that explains it; and the new rows with theirs."""
        by_row: dict[int, list[str]] = defaultdict(list)
        for name, rows in imposed.items():
            for row in rows:
                by_row[row].append(name)
        edits, index = [], -1
        for row, values in enumerate(self.ours):
            index = self.pairs.get(row, index)
            if row in new_rows:
                fields = [name for name, held in values.items() if held]
                edits.append(Edit(fields, new_rows[row], row, index, is_new=True))
            elif row in by_row:
                edits.append(Edit(by_row[row], causes[by_row[row][0]], row, index))
        return edits
