"""The facts of an incident, as they are kept for people."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

from ..privacy import without_credentials
from ..store.state import FieldReport
from ..values.fields import Row
from ..values.packing import Item
from ..wrapper.model import Wrapper
from .visit import Visit


def examples(values: Sequence[Any], name: str | None = None) -> list[str]:
    """A few distinct values as text; with a name, from rows of values."""
    found = values if name is None else (value for row in values[:30] for value in row.get(name, ()))
    return list(islice(dict.fromkeys(without_credentials(str(value))[:200] for value in found if value is not None), 3))


def describe(visit: Visit, items: Sequence[Item]) -> str:
    return "the callback raised" if visit.raised else "" if items else "the callback gave none"


def shifts_of(wrapper: Wrapper, rows: Sequence[Row], reports: dict[str, FieldReport], moved: bool) -> list[str]:
    """The paper's three kinds of change: in the mark-up, in the set or order of fields, in the values themselves."""
    first = {name: cells[0] for row in rows[:1] for name, cells in row.items() if cells}
    reordered = any(
        relation.before > 0.9 and ours.ref and (other := first.get(name)) and other.ref and other.ref.at < ours.ref.at
        for model in wrapper.fields
        if (ours := first.get(model.name))
        for name, relation in model.relations.items()
    )
    reworded = any(
        (texts := [row[model.name][0].text for row in rows[:5] if row.get(model.name)])
        and len(model.original_values.values) >= 5
        and all(map(model.original_values.is_odd, texts))
        for model in wrapper.fields
    )
    lost = any(report.action in ("gone", "removed") for report in reports.values())
    return [
        name for name, shown in (("context", moved), ("structure", lost or reordered), ("content", reworded)) if shown
    ]
