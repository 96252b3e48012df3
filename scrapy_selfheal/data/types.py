"""The types of JSON values, and how a value is given the type and the form of an old one."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from ..values.forms import form_of
from ..values.kinds import kind_of
from ..values.parsing import read_as, read_date, read_number
from .model import Scalar

BLANK, NULL = "blank", "null"
TEXTS = frozenset({"text", "numeral", "iso date", "date"})
NUMBERS = frozenset({"integer", "decimal"})
CONTAINERS = frozenset({"list", "object"})
_NAMES: dict[type, str] = {bool: "flag", int: "integer", float: "decimal", list: "list", dict: "object"}
_NUMERAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_FLAGS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False, "y": True, "n": False}
_EPOCH = 6e8, 4e9  # seconds from 1989 to 2096


def type_of(value: Any) -> str:
    if type(value) is not str:
        return NULL if value is None else BLANK if value in ([], {}) else _NAMES[type(value)]
    if len(value) > 40 or not value.strip():
        return "text" if value.strip() else BLANK
    if _NUMERAL.fullmatch(value):
        return "numeral"
    return "iso date" if _ISO.fullmatch(value) else "date" if kind_of(value) == "date" else "text"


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
        if type(value) in (int, float) or (type(value) is str and _NUMERAL.fullmatch(value)):
            return float(value)
    return None


def ticks_a_second(value: Any) -> int:
    """Of a number that may be a time since 1970; or else 0."""
    number = as_number(value) or 0
    return next((ticks for ticks in (1, 1000) if _EPOCH[0] < number / ticks < _EPOCH[1] and number % 1 == 0), 0)


def as_moment(value: Any) -> datetime | None:
    if ticks := ticks_a_second(value):
        return datetime.fromtimestamp(float(value) / ticks, UTC)
    if isinstance(value, str) and _ISO.fullmatch(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    return read_date(value) if isinstance(value, str) and type_of(value) == "date" else None


def converted(value: Any, like: Scalar, formats: Collection[str] | None) -> Any:
    """Raises a ValueError if the old type cannot hold it. `formats` is None unless the callback parses dates."""
    if like is None or value is None:
        return value
    if isinstance(value, dict | list):
        raise ValueError("it is no plain value")
    if isinstance(like, bool):
        if str(value).lower() not in _FLAGS:
            raise ValueError("it is no flag")
        return _FLAGS[str(value).lower()]
    if value == "":
        return value if isinstance(like, str) else None
    if ticks := ticks_a_second(like):
        moment = as_moment(value)
        if moment and moment.tzinfo:
            return type(like)(round(moment.timestamp() * ticks))
    if not isinstance(like, str):
        return _as_number(value, like)
    if type_of(like) in ("iso date", "date") and (formats is not None or not isinstance(value, str)):
        return _as_date(value, like, formats or ())
    return value if isinstance(value, str) else json.dumps(value)


def _as_number(value: Scalar, like: float) -> float:
    if not isinstance(value, str):
        assert value is not None
        return int(value) if isinstance(value, bool) else value
    number = Decimal(value) if _NUMERAL.fullmatch(value) else None if as_moment(value) else read_number(value)
    if number is None:
        raise ValueError("it is no number")
    return int(number) if isinstance(like, int) and number.as_tuple().exponent == 0 else float(number)


def _as_date(value: Scalar, like: str, formats: Collection[str]) -> str:
    moment, iso = as_moment(value), _ISO.fullmatch(like)
    form = next((form for form in formats if read_as(like, form)), None)
    if isinstance(value, str) and (read_as(value, form) if form else type_of(value) == type_of(like)):
        return value
    # A time without a zone is the site's own, which a time since 1970 does not tell.
    is_known = moment and (isinstance(value, str) or (iso and iso[4]))
    if moment and is_known and iso and (moment.tzinfo or not iso[4]):
        moment = moment.astimezone(UTC) if iso[4] == "Z" else moment if iso[4] else moment.replace(tzinfo=None)
        precision = "minutes" if not iso[2] else "seconds" if not iso[3] else "milliseconds"
        text = moment.isoformat(iso[1], precision) if iso[1] else moment.date().isoformat()
        return text.replace("+00:00", "Z") if iso[4] == "Z" else text
    old = form_of([like], formats)
    if moment and is_known and old and not iso and (written := old.write(f"{moment:%Y-%m-%d %H:%M:%S}", [], "")):
        return written
    raise ValueError("its old form cannot hold it")
