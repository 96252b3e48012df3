"""Readings: the theories of how a field's values came from the page, and the conversions that each allows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import product
from typing import Any

from ..page.records import Record
from .conversions import CASES, SPACINGS, Conversion
from .dates import numeric_mark, read_date
from .numbers import magnitude
from .search import Match, Search
from .values import type_name

_JOINS = (", ", " | ", "; ", " / ", " > ", "\n\n", "\n", ",", "|", ";", "/", " ")
_DATE_FORMATS = ("%Y-%m-%d", "", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%Y%m%d")
_DATE_FORMATS += ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")

Pairs = Sequence[tuple[Any, str]]  # a value, and the text of the page that gave it


@dataclass(frozen=True)
class Reading:
    find: Callable[[Search, Any, Record], list[Match]]
    conversions: Callable[[Pairs], Iterator[Conversion]]
    join: str | None = None

    def parts(self, values: list[Any]) -> list[Any]:
        if self.join is None:
            return values
        return [part for value in values for part in value.split(self.join) if part.strip()]


def readings_for(values: Sequence[Any], many: bool) -> Iterator[Reading]:
    """The simplest first."""
    kinds = {type_name(value) for value in values}
    if kinds <= {"int", "float", "decimal"}:
        yield Reading(_find_number, _numbers)
    elif kinds <= {"date", "datetime"}:
        yield Reading(Search.date, _dates)
    elif kinds == {"str"}:
        if all("://" in value[:12] for value in values):
            yield ADDRESS
        yield TEXT
        if any("<" in value and ">" in value for value in values):
            yield Reading(Search.html, _html)
        if all(_PLAIN_NUMBER.fullmatch(value) for value in values):
            yield Reading(_find_number, _numbers)
        if all(len(value) < 40 and _as_date(value) for value in values):
            yield Reading(lambda search, value, record: search.date(_as_date(value) or date.min, record), _dates)
        for join in () if many else _JOINS:
            if any(join in value for value in values) and (join != " " or max(map(len, values)) < 5000):
                yield Reading(Search.exact, _texts, join)


def _find_number(search: Search, value: Any, record: Record) -> list[Match]:
    number = Decimal(str(value))
    return search.number(number, record) if number.is_finite() else []


def _as_date(value: str) -> datetime | None:
    if re.fullmatch(r"(19|20)\d{6}", value):
        value = f"{value[:4]}-{value[4:6]}-{value[6:]}"
    return read_date(value, day_first=True)


def _texts(pairs: Pairs) -> Iterator[Conversion]:
    for case, spacing in product(CASES, SPACINGS):
        yield Conversion(spacing=spacing, case=case)


def _addresses(pairs: Pairs) -> Iterator[Conversion]:
    yield from (Conversion("url"), Conversion("url", quoted=True))


def _html(pairs: Pairs) -> Iterator[Conversion]:
    for spacing in ("raw", "strip"):
        yield from (Conversion("outer html", spacing=spacing), Conversion("inner html", spacing=spacing))


def _numbers(pairs: Pairs) -> Iterator[Conversion]:
    kinds = {type_name(value) for value, _ in pairs}
    kind = next(name for name in ("str", "decimal", "float", "int") if name in kinds)
    formats = ("", ".2f", ".1f") if kind == "str" else ("",)
    abbreviated = any(magnitude(text) > 1 for _, text in pairs)
    for scale, mark, form in product((1, 100), ("", ".", ","), formats):
        for abbreviations in ("ignored", "expanded") if abbreviated else ("unseen",):
            yield Conversion("number", kind, decimal_mark=mark, scale=scale, format=form, abbreviations=abbreviations)


def _dates(pairs: Pairs) -> Iterator[Conversion]:
    value = pairs[0][0]
    mark = next(filter(None, (numeric_mark(text) for _, text in pairs)), "")
    moment = _as_date(value) if isinstance(value, str) else value
    offset = moment.utcoffset() if isinstance(moment, datetime) else None
    seconds = None if offset is None else int(offset.total_seconds())
    for order, form in product((None, True, False), _DATE_FORMATS if isinstance(value, str) else ("",)):
        conversion = Conversion(
            "date", type_name(value), format=form, day_first=order, date_mark=mark, utc_offset=seconds
        )
        yield conversion.adapted([text for _, text in pairs]) if order is None else conversion


TEXT = Reading(Search.text, _texts)
ADDRESS = Reading(Search.address, _addresses)
