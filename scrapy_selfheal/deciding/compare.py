"""Compares two tables of values: the spider's records, and those that we have located."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..model.finding import Edit
from ..recovery.inputs import value_key
from ..values.fields import Field
from ..values.packing import unpack
from ..wrapper.items import Values
from ..wrapper.model import Wrapper

_COMMON = 50  # a value that more records share cannot tell them apart
_SHIFTED = 3  # records that show a field to be one row off


@dataclass
class Difference:
    """The rows in which we and the spider differ on one field."""

    blank: list[int] = field(default_factory=list)  # we have a value, the spider has none
    other: list[int] = field(default_factory=list)
    unmatched: list[int] = field(default_factory=list)  # the spider has a value, we have none
    agreed: list[int] = field(default_factory=list)


def _keys(values: Sequence[Any]) -> list[Any]:
    flat = [each for value in values for each in (value if isinstance(value, list) else [value])]
    return [value_key(value) for value in flat if value is not None and isinstance(value, Hashable)]


def _beyond_default(field: Field, ours: list[Any], theirs: list[Any]) -> tuple[list[Any], list[Any]]:
    """The spider's default on one side and nothing on the other make the same item."""
    default = [unpack(field.fallback or field.empty)]
    ours = field.without_stand_in(ours)
    return ([], []) if [each for each in (ours, theirs) if each] == [default] else (ours, theirs)


class Comparison:
    def __init__(self, wrapper: Wrapper, theirs: Sequence[Values], ours: Sequence[Values]) -> None:
        """`theirs` are the spider's, and have every field."""
        self.wrapper, self.ours = wrapper, ours
        self.theirs = [dict(values) for values in theirs]
        for model in wrapper.fields:
            self._discount_fallback(model.field)
        self.strays: Sequence[int] = ()  # the spider's items that are none of our records
        self.pairs: dict[int, int] = self._align() if theirs and ours else {}  # row -> item
        self._misframed = len(self.pairs) >= _SHIFTED and any(map(self._is_one_row_off, ours[0]))
        if self._misframed:
            self.pairs, self.strays = {}, range(len(theirs))

    def _is_one_row_off(self, name: str) -> bool:
        """Whether our records join one record's fields with the next one's, so that edits would go to wrong items."""
        given = [(row, theirs) for row, index in self.pairs.items() if (theirs := self.theirs[index][name])]
        differing = [(row, _keys(theirs)) for row, theirs in given if theirs != self.ours[row].get(name)]
        if len(differing) < _SHIFTED:
            return False
        column = {row: _keys(values.get(name, ())) for row, values in enumerate(self.ours)}
        shifted = max(sum(column.get(row + step) == keys != column[row] for row, keys in differing) for step in (-1, 1))
        return shifted >= _SHIFTED and shifted * 2 > len(given)

    def _discount_fallback(self, field: Field) -> None:
        """A column of nothing but 0 or False is what a dead selector gives, if the page shows anything else."""
        if field.fallback:
            name, default = field.name, [unpack(field.fallback)]
            if all(item[name] == default for item in self.theirs) and any(
                row.get(name, []) not in ([], default) for row in self.ours
            ):
                for item in self.theirs:
                    item[name] = []

    @cached_property
    def differences(self) -> dict[str, Difference]:
        found: dict[str, Difference] = defaultdict(Difference)
        defaulted = {m.name: m.field for m in self.wrapper.fields if m.field.fallback or m.field.has_stand_in}
        for row, index in self.pairs.items():
            for name, theirs in self.theirs[index].items():
                ours = self.ours[row].get(name)
                if name in defaulted and (ours or theirs):
                    ours, theirs = _beyond_default(defaulted[name], ours or [], theirs)
                if ours and theirs:
                    same = ours == theirs or _keys(ours) == _keys(theirs)
                    (found[name].agreed if same else found[name].other).append(row)
                elif ours or theirs:
                    (found[name].blank if ours else found[name].unmatched).append(row)
        return found

    @property
    def extra_rows(self) -> list[int]:
        return [row for row in range(len(self.ours)) if row not in self.pairs and not self._misframed]

    @property
    def same(self) -> bool:
        differs = any(each.blank or each.other or each.unmatched for each in self.differences.values())
        return not differs and len(self.pairs) == len(self.theirs) == len(self.ours)

    def borrowed(self, name: str) -> str | None:
        """The other field whose values the spider now gives for this one."""
        given = [(row, keys) for row, index in self.pairs.items() if (keys := _keys(self.theirs[index][name]))]
        for model in self.wrapper.fields if given else ():
            twins = (
                not model.original_values.known.isdisjoint(self.wrapper.by_name[name].original_values.known)
                and len(given) < 3
            )
            if model.name != name and not twins:
                shared = sum(keys == _keys(self.ours[row].get(model.name, ())) for row, keys in given)
                if shared >= 0.8 * len(given):
                    return model.name
        return None

    def merged(self, name: str) -> str | None:
        """The other field whose value the spider now gives in one text with this one's, though they never met."""
        model, rows = self.wrapper.by_name[name], self.differences[name].other
        apart = (other for other, relation in model.relations.items() if relation.distance)

        def is_joined(row: int, other: str) -> bool:
            given = self.theirs[self.pairs[row]][name], self.ours[row][name], self.ours[row].get(other, ())
            theirs, ours, added = ("".join(map(str, _keys(values))) for values in given)
            return theirs in (ours + added, added + ours)

        return next((other for other in apart if 2 * sum(is_joined(row, other) for row in rows) > len(rows)), None)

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

    def _align(self) -> dict[int, int]:
        """Records pair up by the values they share, in whatever field the spider put them."""
        if self.wrapper.records is None:
            self.strays = range(len(self.theirs)) if len(self.theirs) > 1 else ()
            return {} if self.strays else {0: 0}
        if len(self.ours) == len(self.theirs):
            for name in self.ours[0]:
                column = [row.get(name) for row in self.ours]
                if column == [item[name] for item in self.theirs] and len(set(map(str, column))) * 2 > len(column):
                    return {n: n for n in range(len(column))}
        holders: dict[Any, list[int]] = defaultdict(list)
        shown = [{key for values in row.values() for key in _keys(values)} for row in self.ours]
        for row, keys in enumerate(shown):
            for key in keys:
                holders[key].append(row)
        pairs: dict[int, int] = {}
        loose, expected = [], 0
        for index, item in enumerate(self.theirs):
            keys = {key for values in item.values() for key in _keys(values)} & holders.keys()
            near = {row for key in keys if len(holders[key]) <= _COMMON for row in holders[key]} | {expected}
            scores = {row: len(keys & shown[row]) for row in near if row not in pairs and row < len(shown)}
            best = min(scores, key=lambda row: (-scores[row], row < expected, row), default=None)
            telling = any(len(holders[key]) == 1 for key in keys) or len(self.ours) == len(self.theirs)
            if best is not None and scores[best] and (telling or scores[best] == len(keys) > 1):
                pairs[best], expected = index, best + 1
            else:
                loose.append(index)
        free = [row for row in range(len(self.ours)) if row not in pairs]
        blank = [index for index in loose if not any(self.theirs[index].values())]
        # Items that share nothing with any record can only be placed by their order.
        pairs.update(zip(free, loose if len(loose) == len(free) else blank, strict=False))
        self.strays = [index for index in loose if index not in pairs.values() and index not in blank]
        return dict(sorted(pairs.items()))
