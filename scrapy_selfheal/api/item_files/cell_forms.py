"""The forms in which Scrapy, pandas and spreadsheets write a value into a cell, each with a way to read it back."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ...values.parsing import DATE, read_date
from ..documents import clean

Reading = Callable[[str], Any]  # gives None for a text that it cannot read

_TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda", "истина")  # by Excel's language
_FALSE = ("false", "falsch", "faux", "falso", "onwaar", "fałsz", "ложь")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
THOUSANDS = {".": "[, '’]", ",": "[. '’]"}  # by the decimal mark
NUMBERS = {
    mark: re.compile(rf"[-−]?(0|[1-9]\d{{0,30}}|[1-9]\d{{0,2}}({gap}\d{{2,3}})*{gap}\d{{3}})([{mark}]\d+)?(e[-+]\d\d)?")
    for mark, gap in THOUSANDS.items()
}
DIGITS = re.compile(r"(\d{1,30})([.,]0)?")
_NO_LITERAL = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
_DAY_ZERO = datetime(1899, 12, 30)  # of spreadsheets
_REWRITTEN_DAY = re.compile(r"\d\d?[-/.] ?\d\d?[-/.]|\d{4}[/.]")


def boolean(text: str) -> bool | None:
    """Read true or false, in the languages in which Excel writes them."""
    return _BOOLEANS.get(text.lower())


def number(decimal_mark: str, kind: type[int | float], text: str) -> Any:
    """Read a number. A spreadsheet may write it with other marks, or with more decimals.

    >>> number(",", float, "1.234,50"), number(".", int, "1,234"), number(".", float, "12,5")
    (1234.5, 1234, None)
    """
    if not NUMBERS[decimal_mark].fullmatch(text.lower()):
        return None
    return kind(Decimal(re.sub(THOUSANDS[decimal_mark], "", text).replace(",", ".").replace("−", "-")))


def code(width: int, text: str) -> str | None:
    """Read digits that were taken for a number: they have lost their leading zeros, and may have gained '.0'.

    >>> code(5, "1234.0")
    '01234'
    """
    digits = DIGITS.fullmatch(text)
    return digits[1].zfill(width) if digits else None


def members(text: str) -> list[str]:
    """Read a list of texts. Scrapy joins one with commas, and puts no space after them.

    >>> members("red,green, or nearly")
    ['red', 'green, or nearly']
    """
    return [member.strip() for member in re.split(r",(?! )", text) if member.strip()]


def literal(text: str) -> Any:
    """Read a list or a dict. Scrapy and pandas print those as Python does, and other tools write JSON.

    >>> literal("['red', 2]"), literal('{"new": true}'), literal("[sic]")
    (['red', 2], {'new': True}, None)
    """
    if not text.startswith(("[", "{")):
        return None
    for parse in (json.loads, ast.literal_eval):
        # Python warns of an odd backslash in a text.
        with warnings.catch_warnings(action="ignore"), suppress(*_NO_LITERAL):
            return clean(json.loads(json.dumps(parse(text))))  # only what JSON can hold
    return None


def unmangled(text: str) -> str:
    """Read a text that Excel has mangled: it opens Scrapy's UTF-8 as Windows-1252, and may save what it shows.

    >>> unmangled("CafÃ©")
    'Café'
    """
    if text.isascii():
        return text
    from ftfy import fix_encoding  # slow to import

    return str(clean(fix_encoding(text)))


def day(day_first: bool, text: str) -> datetime | None:
    """Read a date. A spreadsheet writes the ISO dates of a feed in its user's own way."""
    return read_date(text, day_first) if _REWRITTEN_DAY.match(text) and re.fullmatch(DATE, text) else None


def counted_day(text: str) -> datetime | None:
    """Read a date that has lost its format. That is a count of days, which has five digits from 1927 on.

    >>> as_iso(counted_day("44328"))
    '2021-05-12'
    """
    return _DAY_ZERO + timedelta(int(text)) if re.fullmatch(r"\d{5}", text) else None


def as_iso(moment: datetime) -> str:
    """A moment in ISO form, without the time if that is midnight."""
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")
