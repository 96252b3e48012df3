"""The types of JSON values."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ..values.kinds import kind_of
from ..values.parsing import read_date

BLANK, NULL = "blank", "null"
TEXTS = frozenset({"text", "numeral", "iso date", "date"})
NUMBERS = frozenset({"integer", "decimal"})
CONTAINERS = frozenset({"list", "object"})
_NAMES: dict[type, str] = {bool: "flag", int: "integer", float: "decimal", list: "list", dict: "object"}
NUMERAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_EPOCH = 6e8, 4e9  # seconds from 1989 to 2096


def type_of(value: Any) -> str:
    if type(value) is not str:
        return NULL if value is None else BLANK if value in ([], {}) else _NAMES[type(value)]
    if len(value) > 40 or not value.strip():
        return "text" if value.strip() else BLANK
    if NUMERAL.fullmatch(value):
        return "numeral"
    return "iso date" if ISO.fullmatch(value) else "date" if kind_of(value) == "date" else "text"


def families(types: Collection[str]) -> set[str]:
    """A callback that knows one type of a family can deal with the others."""
    return {"text" if own in TEXTS else "number" if own in NUMBERS else own for own in types} - {BLANK, NULL}


def have_changed(old: Collection[str], new: Collection[str], parses_dates: bool = False) -> bool:
    ours, theirs = families(old), families(new)
    dates = [own for types in (old, new) if (own := set(types) - {BLANK, NULL}) in ({"iso date"}, {"date"})]
    is_reworded = parses_dates and len(dates) == 2 and dates[0] != dates[1]
    return is_reworded or bool(ours and theirs and ours.isdisjoint(theirs))


def as_number(value: Any) -> float | None:
    with suppress(OverflowError):
        if type(value) in (int, float) or (type(value) is str and NUMERAL.fullmatch(value)):
            return float(value)
    return None


def ticks_a_second(value: Any) -> int:
    """Of a number that may be a time since 1970; or else 0."""
    number = as_number(value) or 0
    return next((ticks for ticks in (1, 1000) if _EPOCH[0] < number / ticks < _EPOCH[1] and number % 1 == 0), 0)


def as_moment(value: Any) -> datetime | None:
    if ticks := ticks_a_second(value):
        return datetime.fromtimestamp(float(value) / ticks, UTC)
    if isinstance(value, str) and ISO.fullmatch(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return read_date(value) if isinstance(value, str) and type_of(value) == "date" else None
