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
from ..values.parsing import fractions, magnitude, numeric_mark, read_as, read_date
from .hints import Hint
from .search import ADDRESS_FORMS, Match, Search

_JOINS = (", ", " | ", "; ", " / ", " > ", "\n\n", "\n", ",", "|", ";", "/", " ")
_DATE_FORMATS = ("%Y-%m-%d", "", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%Y%m%d")
_WORDED_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")
_UNPADDED_FORMATS = ("%-m/%-d/%Y", "%-d/%-m/%Y", "%-d.%-m.%Y", "%m/%d/%y", "%d/%m/%y", "%-m/%-d/%y", "%-d/%-m/%y")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_TAG = re.compile(r"\s*<(\w+)")
_HTML_KINDS: tuple[tuple[Any, bool], ...] = (("outer html", False), ("inner html", False), ("inner html", True))

Pairs = Sequence[tuple[Any, str]]  # a value, and the text of the page that gave it


@dataclass(frozen=True)
class Theory:
    find: Callable[[Search, Any, Record], list[Match]]
    conversions: Callable[[Pairs], Iterator[Conversion]]
    join: str | None = None

    def parts(self, values: list[Any]) -> list[Any]:
        if self.join is None:
            return values
        return [part for value in values for part in value.split(self.join) if part.strip()]


def theories_for(values: Sequence[Any], many: bool, hint: Hint | None = None) -> Iterator[Theory]:
    """The theories that fit the values' type: the simplest first, unless the hint names a conversion."""
    kinds, hint = {type_name(value) for value in values}, hint or Hint("")
    if kinds <= {"int", "float", "decimal"}:
        yield Theory(_find_number, _numbers)
    elif kinds <= {"date", "datetime"}:
        yield from _date_theories(("",), hint)
    elif kinds == {"str"}:
        yield from _string_theories(values, hint)
        if many:
            return
        for join in _JOINS:
            if any(join in value for value in values) and (join != " " or max(map(len, values)) < 5000):
                yield Theory(Search.exact if join.isspace() else _find_member, partial(_texts, hint), join)


def _string_theories(values: Sequence[str], hint: Hint) -> Iterator[Theory]:
    def numbers() -> Iterator[Theory]:
        if all(_PLAIN_NUMBER.fullmatch(value) for value in values):
            yield Theory(_find_number, _numbers)

    def dates() -> Iterator[Theory]:
        if all(len(value) < 40 and _as_dates(value, hint.date_formats) for value in values):
            yield from _date_theories((*_DATE_FORMATS, *_WORDED_FORMATS, *hint.date_formats, *_UNPADDED_FORMATS), hint)

    # A string that the spider parsed and wrote anew must keep its form, though the old page happened to share it.
    parsed = "date" in hint.uses or ("number" in hint.uses and any("." in value for value in values))
    if all("://" in value[:12] for value in values):
        yield ADDRESS
    if parsed:
        yield from chain(dates(), numbers())
    yield Theory(Search.text, partial(_texts, hint))
    if any("<" in value and ">" in value for value in values):
        yield Theory(Search.html, _html)
    if not parsed:
        yield from chain(numbers(), dates())


def _find_member(search: Search, value: str, record: Record) -> list[Match]:
    return search.exact(value, record) or (search.text(value, record) if len(value) < 40 else [])


def _find_number(search: Search, value: Any, record: Record) -> list[Match]:
    number = Decimal(str(value))
    return search.number(number, record) if number.is_finite() else []


def _date_theories(formats: Sequence[str], hint: Hint) -> Iterator[Theory]:
    for written in ("", *hint.date_formats):
        yield Theory(partial(_find_date, hint.date_formats, written), partial(_dates, formats, written))


def _find_date(formats: Sequence[str], written: str, search: Search, value: Any, record: Record) -> list[Match]:
    days = _as_dates(value, formats) if isinstance(value, str) else [value]
    matches = (search.written_date(day, written, record) if written else search.date(day, record) for day in days)
    return list(dict.fromkeys(chain.from_iterable(matches)))


def _as_dates(value: str, formats: Sequence[str] = ()) -> list[datetime]:
    """The dates that a spider may have meant by a string."""
    if stated := [moment for form in formats if (moment := read_as(value, form))]:
        return stated + _as_dates(value)
    if re.fullmatch(r"(19|20)\d{6}", value):
        value = f"{value[:4]}-{value[4:6]}-{value[6:]}"
    return [moment for order in (True, False) if (moment := read_date(value, order))]


def _texts(hint: Hint, pairs: Pairs) -> Iterator[Conversion]:
    for case, spacing in product(sorted(CASES, key=lambda case: case not in hint.uses), SPACINGS):
        yield Conversion(spacing=spacing, case=case)


def _html(pairs: Pairs) -> Iterator[Conversion]:
    for spacing, (kind, unescaped) in product(("raw", "strip"), _HTML_KINDS):
        tags = [_TAG.match(value, value.find(">") + 1 if kind == "outer html" else 0) for value, _ in pairs]
        first = {tag[1] if tag else "" for tag in tags}
        yield Conversion(kind, spacing=spacing, unescaped=unescaped, opens=first.pop() if len(first) == 1 else "")


def _numbers(pairs: Pairs) -> Iterator[Conversion]:
    kinds = {type_name(value) for value, _ in pairs}
    kind = next(name for name in ("str", "decimal", "float", "int") if name in kinds)
    formats: Sequence[str] = ("", ".2f", ".1f", "float") if kind == "str" else ("",)
    if kind == "str" and all(value[-3:-2] == "." for value, _ in pairs):
        formats = (".2f", "")  # '12.50' stays so when the page comes to say '12.5'
    abbreviated = any(magnitude(text) > 1 for _, text in pairs)
    marks = dict.fromkeys((_likely_mark(pairs) if kind != "int" else "", "", ".", ","))
    for scale, mark, form in product((1, 100), marks, formats):
        for abbreviations in ("ignored", "expanded") if abbreviated else ("unseen",):
            yield Conversion("number", kind, decimal_mark=mark, scale=scale, format=form, abbreviations=abbreviations)


def _likely_mark(pairs: Pairs) -> str:
    """The marks to take as decimal in '1.234'. Two decimals suggest money, which never has three."""
    endings = fractions(text for value, text in pairs if abs(float(value)) < 1000)
    lengths, marks = {len(digits) for _, digits in endings}, {mark for mark, _ in endings}
    if 3 in lengths and all(abs(float(value)) < 1000 for value, _ in pairs):
        return ".,"
    return marks.pop() if len(marks) == 1 and lengths != {2} else ""


def _dates(formats: Sequence[str], written: str, pairs: Pairs) -> Iterator[Conversion]:
    kind, texts = type_name(pairs[0][0]), [text for _, text in pairs]
    mark = next(filter(None, map(numeric_mark, texts)), "")
    moments = [moment for value, _ in pairs for moment in (_as_dates(value)[:1] if kind == "str" else [value])]
    times = [moment for moment in moments if isinstance(moment, datetime)]
    offset = times[0].utcoffset() if times else None
    seconds = None if offset is None else int(offset.total_seconds())
    timed = any(moment.time() != time() for moment in times)
    for order, form in product((None, True, False), formats):
        conversion = Conversion(
            "date", kind, format=form, written=written, day_first=order, date_mark=mark, utc_offset=seconds, timed=timed
        )
        yield conversion.adapted(texts) if order is None else conversion


ADDRESS = Theory(Search.address, lambda _: iter(ADDRESS_FORMS))
