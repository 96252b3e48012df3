"""The types of JSON values."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from types import NoneType
from typing import Any

from ..values.kinds import kind_of
from ..values.parsing import read_date

BLANK, NULL = "blank", "null"
TEXTS = frozenset({"text", "numeral", "iso date", "date"})
NUMBERS = frozenset({"integer", "decimal"})
CONTAINERS = frozenset({"list", "object"})
_NAMES: dict[type, str] = {NoneType: NULL, bool: "flag", int: "integer", float: "decimal", list: "list", dict: "object"}
_FAMILIES = dict.fromkeys(TEXTS, "text") | dict.fromkeys(NUMBERS, "number")
NUMERAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_LONGEST_FORM = 40  # characters of a text that may be a numeral or a date
_EPOCH = 6e8, 4e9  # seconds from 1989 to 2096


def type_of(value: Any) -> str:
    """The name of a value's type, as profiles store it.

    >>> [type_of(value) for value in ("12.50", 12.5, "2024-05-01", " ", None)]
    ['numeral', 'decimal', 'iso date', 'blank', 'null']
    """
    if type(value) is not str:
        return BLANK if value in ([], {}) else _NAMES[type(value)]
    if not value.strip():
        return BLANK
    if len(value) > _LONGEST_FORM:
        return "text"
    if NUMERAL.fullmatch(value):
        return "numeral"
    if ISO.fullmatch(value):
        return "iso date"
    return "date" if kind_of(value) == "date" else "text"


def families(types: Collection[str]) -> set[str]:
    """The families of some types. A callback that knows one type of a family can deal with the others.

    >>> families({"integer", "decimal", "null"})
    {'number'}
    """
    return {_FAMILIES.get(name, name) for name in types} - {BLANK, NULL}


def have_changed(old: Collection[str], new: Collection[str], parses_dates: bool = False) -> bool:
    """Whether a callback that knows the old types may fail on all the new ones."""
    if parses_dates and _are_other_dates(old, new):
        return True
    ours, theirs = families(old), families(new)
    return bool(ours and theirs and ours.isdisjoint(theirs))


def _are_other_dates(old: Collection[str], new: Collection[str]) -> bool:
    ours, theirs = set(old) - {BLANK, NULL}, set(new) - {BLANK, NULL}
    return len(ours) == len(theirs) == 1 and ours | theirs == {"iso date", "date"}


def as_number(value: Any) -> float | None:
    with suppress(OverflowError):
        if type(value) in (int, float) or (type(value) is str and NUMERAL.fullmatch(value)):
            return float(value)
    return None


def ticks_a_second(value: Any) -> int:
    """1 or 1000, if a number may be a time since 1970 in seconds or in thousandths; or else 0."""
    number = as_number(value) or 0
    return next((ticks for ticks in (1, 1000) if _EPOCH[0] < number / ticks < _EPOCH[1] and number % 1 == 0), 0)


def as_moment(value: Any) -> datetime | None:
    if ticks := ticks_a_second(value):
        return datetime.fromtimestamp(float(value) / ticks, UTC)
    if isinstance(value, str) and ISO.fullmatch(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return read_date(value) if isinstance(value, str) and type_of(value) == "date" else None
