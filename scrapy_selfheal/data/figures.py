"""Where a callback gets texts with dates, times or amounts, and in which shapes. It is part of the store's format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ..page.text import digest
from ..values.moments import is_calendar_word
from .paths import Path

EVERY = -1  # as a position
NUMBER_SHAPE = "#"  # that of a number in JSON
LONGEST = 300  # characters, beyond which a text is prose
_MOST_SHAPES = 16  # texts with more have no fixed form
_MOST_COLUMNS = 40  # of one layout
_ZEROS = str.maketrans("123456789", "0" * 9)
_TOKEN = re.compile(r"0+|[^\W\d_]+")
_PROSE = re.compile(r"w(?:[^0A-Z]*w)+")
_FULL, _SHORT, _EITHER = "F", "S", "E"  # names of months and days: 'May' is either
_SHORT_NAME = 3  # letters


class Figures(Struct, frozen=True, omit_defaults=True):
    """One column of texts with digits: a read's results, or those at one position, or the values at a path."""

    read: int = 0
    position: int = EVERY
    path: Path = ()
    shapes: frozenset[int] = frozenset()  # digests
    is_passed_on: bool = False  # outputs hold these texts, so they must stay as they are
    are_numbers: bool = False  # outputs hold the numbers that they stand for
    are_decimals: bool = False  # as `Decimal`, which keeps every digit
    orders: frozenset[bool] = frozenset()  # whether the day came first, in dates such as 03/04/2021

    @property
    def place(self) -> tuple[int, int, Path]:
        return self.read, self.position, self.path

    @property
    def is_parsed(self) -> bool:
        return not self.is_passed_on and len(self.shapes) <= _MOST_SHAPES

    def knows(self, shape: str) -> bool:
        return any(digest(shape.replace(_EITHER, name)) in self.shapes for name in (_FULL, _SHORT, _EITHER))


def shape_of(value: object) -> str:
    """How a value is written, without what it says. Empty unless it is a number, or a short text with digits.

    >>> shape_of("Sept. 3, 2021 at 9:30 pm (in the old hall)"), shape_of("closed"), shape_of(1.5)
    ('A. 0, 0000 w 0:0 P (w)', '', '#')
    """
    if isinstance(value, str):
        return _shape(value.translate(_ZEROS)) if len(value) <= LONGEST else ""
    return NUMBER_SHAPE if type(value) in (int, float) else ""


@lru_cache(maxsize=4096)
def _shape(text: str) -> str:
    return _PROSE.sub("w", _TOKEN.sub(_token_shape, " ".join(text.split()))) if "0" in text else ""


def _token_shape(match: re.Match[str]) -> str:
    token = match[0].lower()
    if token.isdigit():
        return token if token == "0000" else "0"
    if token in ("am", "pm"):
        return "P"
    return _calendar_shape(token) if is_calendar_word(token) else "w"


def _calendar_shape(name: str) -> str:
    is_full = not any(is_calendar_word(name + letter) for letter in "abcdefghijklmnopqrstuvwxyz")
    if len(name) > _SHORT_NAME:
        return _FULL if is_full else "A"
    return _EITHER if is_full else _SHORT


def merged(old: Sequence[Figures], new: Sequence[Figures]) -> list[Figures]:
    """A layout's columns after one more page."""
    columns = {column.place: column for column in old}
    for column in new:
        earlier = columns.get(column.place, column)
        columns[column.place] = replace(
            column,
            shapes=earlier.shapes | column.shapes if earlier.is_parsed else earlier.shapes,
            is_passed_on=earlier.is_passed_on or column.is_passed_on,
            are_numbers=earlier.are_numbers or column.are_numbers,
            are_decimals=earlier.are_decimals or column.are_decimals,
            orders=earlier.orders | column.orders,
        )
    return list(columns.values())[:_MOST_COLUMNS]
