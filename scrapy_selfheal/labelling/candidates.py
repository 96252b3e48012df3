"""The ways in which a field's values may have come from the page, and the conversions that each allows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from itertools import chain, product
from typing import Any

from ..page.records import Record
from ..values.conversions import CASES, SPACINGS, Conversion
from ..values.packing import type_name
from ..values.parsing import fractions, magnitude, numeric_mark, read_date
from .search import ADDRESS_FORMS, Match, Search

_JOINS = (", ", " | ", "; ", " / ", " > ", "\n\n", "\n", ",", "|", ";", "/", " ")
_DATE_FORMATS = ("%Y-%m-%d", "", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%Y%m%d")
_WORDED_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")
_UNPADDED_FORMATS = ("%-m/%-d/%Y", "%-d/%-m/%Y", "%-d.%-m.%Y", "%m/%d/%y", "%d/%m/%y", "%-m/%-d/%y", "%-d/%-m/%y")
_TEXT_FORMATS = (*_DATE_FORMATS, *_WORDED_FORMATS, *_UNPADDED_FORMATS)
_LONGEST_DATE, _LONGEST_MEMBER = 40, 40  # characters; a longer member of a joined list must be a whole text
_LONGEST_WORD_LIST = 5000  # characters of a value that is taken apart into words
_LONGEST_SCHEME = 12  # with its '://'
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_TAG = re.compile(r"\s*<(\w+)")
_HTML_KINDS: tuple[tuple[Any, bool], ...] = (("outer html", False), ("inner html", False), ("inner html", True))

Pairs = Sequence[tuple[Any, str]]  # a value, and the text of the page that gave it


@dataclass(frozen=True)
class Theory:
    """How to find a value on the page, and which conversions to try on what is found."""

    find: Callable[[Search, Any, Record], list[Match]]
    conversions: Callable[[Pairs], Iterator[Conversion]]
    join: str | None = None  # what the spider has joined the page's strings with

    def parts(self, values: list[Any]) -> list[Any]:
        if self.join is None:
            return values
        return [part for value in values for part in value.split(self.join) if part.strip()]


def theories_for(values: Sequence[Any], many: bool) -> Iterator[Theory]:
    """The theories that fit the values' type, the simplest first."""
    kinds = {type_name(value) for value in values}
    if kinds <= {"int", "float", "decimal"}:
        yield Theory(_find_number, _numbers)
    elif kinds <= {"date", "datetime"}:
        yield Theory(_find_date, partial(_dates, ("",)))
    elif kinds == {"str"}:
        yield from _string_theories(values)
        if not many:
            yield from _joining_theories(values)


def is_address(value: object) -> bool:
    return isinstance(value, str) and "://" in value[:_LONGEST_SCHEME]


def _string_theories(values: Sequence[str]) -> Iterator[Theory]:
    if all(map(is_address, values)):
        yield Theory(Search.address, lambda _: iter(ADDRESS_FORMS))
    yield Theory(Search.text, _texts)
    if any("<" in value and ">" in value for value in values):
        yield Theory(Search.html, _html)
    if all(map(_PLAIN_NUMBER.fullmatch, values)):
        yield Theory(_find_number, _numbers)
    if all(len(value) < _LONGEST_DATE and _as_dates(value) for value in values):
        yield Theory(_find_date, partial(_dates, _TEXT_FORMATS))


def _joining_theories(values: Sequence[str]) -> Iterator[Theory]:
    for join in _JOINS:
        if join == " " and max(map(len, values)) >= _LONGEST_WORD_LIST:
            continue
        if any(join in value for value in values):
            yield Theory(Search.exact if join.isspace() else _find_member, _texts, join)


def _find_member(search: Search, value: str, record: Record) -> list[Match]:
    return search.exact(value, record) or (search.text(value, record) if len(value) < _LONGEST_MEMBER else [])


def _find_number(search: Search, value: Any, record: Record) -> list[Match]:
    number = Decimal(str(value))
    return search.number(number, record) if number.is_finite() else []


def _find_date(search: Search, value: Any, record: Record) -> list[Match]:
    days = _as_dates(value) if isinstance(value, str) else [value]
    return list(dict.fromkeys(chain.from_iterable(search.date(day, record) for day in days)))


def _as_dates(value: str) -> list[datetime]:
    """The dates that a spider may have meant by a string."""
    if re.fullmatch(r"(19|20)\d{6}", value):
        value = f"{value[:4]}-{value[4:6]}-{value[6:]}"
    return [moment for order in (True, False) if (moment := read_date(value, order))]


def _texts(pairs: Pairs) -> Iterator[Conversion]:
    for case, spacing in product(CASES, SPACINGS):
        yield Conversion(spacing=spacing, case=case)


def _html(pairs: Pairs) -> Iterator[Conversion]:
    for spacing, (kind, unescaped) in product(("raw", "strip"), _HTML_KINDS):
        tags = [_TAG.match(value, value.find(">") + 1 if kind == "outer html" else 0) for value, _ in pairs]
        first = {tag[1] if tag else "" for tag in tags}
        yield Conversion(kind, spacing=spacing, unescaped=unescaped, opens=first.pop() if len(first) == 1 else "")


def _numbers(pairs: Pairs) -> Iterator[Conversion]:
    kinds = {type_name(value) for value, _ in pairs}
    kind = next(name for name in ("str", "decimal", "float", "int") if name in kinds)
    is_abbreviated = any(magnitude(text) > 1 for _, text in pairs)
    readings: Sequence[Any] = ("ignored", "expanded") if is_abbreviated else ("unseen",)
    marks = dict.fromkeys((_likely_mark(pairs) if kind != "int" else "", "", ".", ","))
    formats = _number_formats(pairs) if kind == "str" else ("",)
    for scale, mark, form, abbreviations in product((1, 100), marks, formats, readings):
        yield Conversion("number", kind, decimal_mark=mark, scale=scale, format=form, abbreviations=abbreviations)


def _number_formats(pairs: Pairs) -> Sequence[str]:
    """For numbers that the spider gives as strings."""
    if all(value[-3:-2] == "." for value, _ in pairs):
        return ".2f", ""  # '12.50' stays so when the page comes to say '12.5'
    return "", ".2f", ".1f", "float"


def _likely_mark(pairs: Pairs) -> str:
    """The marks to take as decimal in '1.234'. Two decimals suggest money, which never has three."""
    endings = fractions(text for value, text in pairs if abs(float(value)) < 1000)
    lengths, marks = {len(digits) for _, digits in endings}, {mark for mark, _ in endings}
    if 3 in lengths and all(abs(float(value)) < 1000 for value, _ in pairs):
        return ".,"
    return marks.pop() if len(marks) == 1 and lengths != {2} else ""


def _dates(formats: Sequence[str], pairs: Pairs) -> Iterator[Conversion]:
    kind, texts = type_name(pairs[0][0]), [text for _, text in pairs]
    mark = next(filter(None, map(numeric_mark, texts)), "")
    times = _datetimes_among([value for value, _ in pairs])
    offset = times[0].utcoffset() if times else None
    seconds = None if offset is None else int(offset.total_seconds())
    timed = any(moment.time() != time() for moment in times)
    for order, form in product((None, True, False), formats):
        conversion = Conversion(
            "date", kind, format=form, day_first=order, date_mark=mark, utc_offset=seconds, timed=timed
        )
        yield conversion.adapted(texts) if order is None else conversion


def _datetimes_among(values: list[Any]) -> list[datetime]:
    times = []
    for value in values:
        if isinstance(value, str):
            times += _as_dates(value)[:1]
        elif isinstance(value, datetime):
            times.append(value)
    return times
