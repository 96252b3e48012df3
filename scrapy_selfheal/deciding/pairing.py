"""Finds out which of the rows that we have located are which of the spider's records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ..recovery.inputs import value_key
from ..wrapper.items import Values
from ..wrapper.model import Wrapper

_MOST_HOLDERS = 50  # a value that more records share cannot tell them apart
_LEAST_SHIFTED = 3  # records that show a field to be one row off


class Pairing(NamedTuple):
    pairs: dict[int, int]  # for each of our rows that the spider has too, the index of its record
    strays: Sequence[int] = ()  # the spider's records that are none of our rows
    is_misframed: bool = False  # our rows join one record's fields with the next one's, and so are of no use


def comparable(values: Sequence[Any]) -> list[Any]:
    """A field's values in one flat list, without what does not count in a comparison.

    >>> comparable(["Red  Lamp", None, [12.5]]) == comparable(["red lamp", 12.5])
    True
    """
    flat = [member for value in values for member in (value if isinstance(value, list) else [value])]
    return [value_key(value) for value in flat if value is not None and isinstance(value, Hashable)]


def pair_up(wrapper: Wrapper, theirs: Sequence[Values], ours: Sequence[Values]) -> Pairing:
    """`theirs` are the spider's records, and have every field."""
    if not theirs or not ours:
        return Pairing({})
    if wrapper.records is None:
        return Pairing({0: 0}) if len(theirs) == 1 else Pairing({}, range(len(theirs)))
    if _share_a_telling_column(theirs, ours):
        pairing = Pairing({row: row for row in range(len(ours))})
    else:
        pairing = _with_loose_records(*_by_shared_values(theirs, ours), theirs, ours)
    if any(_is_one_row_off(name, pairing.pairs, theirs, ours) for name in ours[0]):
        return Pairing({}, range(len(theirs)), is_misframed=True)
    return pairing


def _share_a_telling_column(theirs: Sequence[Values], ours: Sequence[Values]) -> bool:
    """Whether some field has the same values in the same order on both sides, and most of them differ."""
    if len(ours) != len(theirs):
        return False
    for name in ours[0]:
        column = [row.get(name) for row in ours]
        if column == [record[name] for record in theirs] and 2 * len(set(map(str, column))) > len(column):
            return True
    return False


def _all_values(record: Values) -> set[Any]:
    return {value for values in record.values() for value in comparable(values)}


class _Rows:
    """Our rows by the values that they show, in whatever field."""

    def __init__(self, ours: Sequence[Values]) -> None:
        self._shown = list(map(_all_values, ours))
        self._holders: dict[Any, list[int]] = defaultdict(list)
        for row, values in enumerate(self._shown):
            for value in values:
                self._holders[value].append(row)
        self._free = set(range(len(ours)))
        self._expected = 0  # the row after the last one that was taken

    def take(self, record: Values, is_one_of_them: bool) -> int | None:
        """The free row that is most like a record, unless chance may explain that."""
        values = _all_values(record) & self._holders.keys()
        scores = {row: len(values & self._shown[row]) for row in self._candidates(values)}
        best = min(scores, key=lambda row: (-scores[row], row < self._expected, row), default=None)
        if best is None or not scores[best]:
            return None
        has_them_all = scores[best] == len(values) > 1
        if not (is_one_of_them or has_them_all or any(len(self._holders[value]) == 1 for value in values)):
            return None
        self._free.remove(best)
        self._expected = best + 1
        return best

    def _candidates(self, values: set[Any]) -> set[int]:
        telling = (self._holders[value] for value in values if len(self._holders[value]) <= _MOST_HOLDERS)
        return {self._expected}.union(*telling) & self._free


def _by_shared_values(theirs: Sequence[Values], ours: Sequence[Values]) -> tuple[dict[int, int], list[int]]:
    """The pairs that values show, and the indexes of the spider's records that are left loose."""
    rows, pairs, loose = _Rows(ours), {}, []
    for index, record in enumerate(theirs):
        row = rows.take(record, is_one_of_them=len(ours) == len(theirs))
        if row is None:
            loose.append(index)
        else:
            pairs[row] = index
    return pairs, loose


def _with_loose_records(
    pairs: dict[int, int], loose: Sequence[int], theirs: Sequence[Values], ours: Sequence[Values]
) -> Pairing:
    """Records that share nothing with any row can only be placed by their order."""
    free = [row for row in range(len(ours)) if row not in pairs]
    if len(loose) == len(free):
        placed, strays = loose, []
    else:
        placed = [index for index in loose if not any(theirs[index].values())]
        strays = [index for index in loose if any(theirs[index].values())]
    pairs = pairs | dict(zip(free, placed, strict=False))
    return Pairing(dict(sorted(pairs.items())), strays)


def _shows(row: Values, name: str, values: list[Any]) -> bool:
    """Whether a row has a field's values, in that field or in another."""
    return values == row.get(name) or comparable(values) in map(comparable, row.values())


def _is_one_row_off(name: str, pairs: dict[int, int], theirs: Sequence[Values], ours: Sequence[Values]) -> bool:
    """Whether most of a field's values stand in the row beside their own, so that edits would go to wrong records.

    A value that its own row shows in another field has only changed columns, whatever the next row has.
    """
    given = [(row, values) for row, index in pairs.items() if (values := theirs[index][name])]
    differing = [(row, comparable(values)) for row, values in given if not _shows(ours[row], name, values)]
    if len(differing) < _LEAST_SHIFTED:
        return False
    column = {row: comparable(values.get(name, ())) for row, values in enumerate(ours)}

    def shifted_by(step: int) -> int:
        return sum(column.get(row + step) == values != column[row] for row, values in differing)

    shifted = max(shifted_by(-1), shifted_by(1))
    return shifted >= _LEAST_SHIFTED and 2 * shifted > len(given)
