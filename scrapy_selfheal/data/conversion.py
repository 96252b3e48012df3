"""Gives a value that has moved the type and the form that it had at its old path, if nothing is lost by that."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

from ..values.parsing import DATE, NUMBER, holds_time, read_as, read_number
from .drafts import Plain
from .model import Move, Scalar
from .names import is_in_cents
from .types import ISO, NUMERAL, as_moment, ticks_a_second, type_of

_FLAG_WORDS = (("false", "true"), ("no", "yes"), ("0", "1"), ("n", "y"))
_WHOLE_DATE = re.compile(rf"(?:[^\W\d_]+,? )?{DATE}")  # it may start with its weekday
_EITHER_MARK = re.compile(r"-?\d{1,3}[.,]\d{3}")  # thousands, or three decimals
_1970 = datetime.fromtimestamp(0, UTC)
_MOST_DIGITS = 100  # before or after the point: `1e999999` would take a megabyte to write out
_NO_SUCH_DATE = "its old form cannot hold it"


class Lossy(ValueError):
    """The old type or form cannot hold a value as it is. The message says why."""


def model_of(values: Sequence[Scalar]) -> Scalar:
    """The one of some old values that shows their form. A number is taken for a time only if all of them may be."""
    return next((value for value in values if not ticks_a_second(value)), values[0])


def fixed_digits(values: Sequence[Scalar]) -> tuple[int, int]:
    """The digits before and after the point to which all of some old numerals were padded with zeros; or else 0.

    >>> fixed_digits(["007.50", "120.25"]), fixed_digits(["7.50", "120.25"])
    ((3, 2), (0, 2))
    """
    if not all(isinstance(value, str) and NUMERAL.fullmatch(value) for value in values):
        return 0, 0
    parts = [str(value).lstrip("-").partition(".") for value in values]
    wholes, fractions = [whole for whole, _, _ in parts], [fraction for _, _, fraction in parts]
    width = _common_length(wholes) if any(map(_has_leading_zero, wholes)) else 0
    return width, _common_length(fractions)


def _common_length(texts: Sequence[str]) -> int:
    lengths = set(map(len, texts))
    return lengths.pop() if len(lengths) == 1 else 0


def converted(value: str | Decimal | bool, move: Move, formats: Collection[str] | None) -> Plain:
    """A value in the type and form of `move.like`; the very same object, if it has those. Raises `Lossy`.

    `formats` is None unless the callback parses dates.
    """
    like = move.like
    if isinstance(value, Decimal) and abs(value.adjusted()) > _MOST_DIGITS:
        if type(like) in (int, float):
            return value
        raise Lossy("it has too many digits")
    if isinstance(like, bool):
        return _as_flag(value)
    if value == "":
        return value if isinstance(like, str) else None
    value = _in_old_unit(value, move)
    if isinstance(like, str):
        return _as_text(value, like, move.digits, formats)
    return _as_number(value)


def _in_old_unit(value: str | Decimal | bool, move: Move) -> str | Decimal | bool:
    """Cents or whole amounts; and times since 1970, in seconds or thousandths."""
    if isinstance(value, bool):
        return value
    was_in_cents = is_in_cents(move.old)
    if was_in_cents != is_in_cents(move.new):
        amount = _shifted(_as_number(value), 2 if was_in_cents else -2)
        return _whole(amount) if was_in_cents else amount
    ticks, moment = ticks_a_second(move.like), _as_moment(value)
    if not ticks or not moment or ticks_a_second(str(value)) == ticks:
        return value
    if moment.tzinfo is None:
        raise Lossy("its time has no zone")
    microseconds = (moment - _1970) // timedelta(microseconds=1)
    return _whole(_shifted(Decimal(microseconds * ticks), -6))


def _shifted(number: Decimal, places: int) -> Decimal:
    """A number times a power of ten. Arithmetic would round it to the precision of the context."""
    sign, digits, exponent = number.as_tuple()
    return Decimal((sign, digits, int(exponent) + places))


def _whole(number: Decimal) -> Decimal:
    if number != int(number):
        raise Lossy("its old unit is too coarse for it")
    return Decimal(int(number))


def _as_flag(value: str | Decimal | bool) -> bool:
    for words in _FLAG_WORDS:
        if str(value).lower() in words:
            return str(value).lower() == words[True]
    raise Lossy("it is no flag")


def _has_leading_zero(digits: str) -> bool:
    return re.match(r"[-−]?0\d", digits) is not None


def _as_number(value: str | Decimal | bool) -> Decimal:
    if isinstance(value, Decimal):
        return value
    if isinstance(value, bool):
        return Decimal(value)
    if _has_leading_zero(value):
        raise Lossy("as a number it would lose its leading zeros")
    if NUMERAL.fullmatch(value):
        return Decimal(value)
    is_plain = re.fullmatch(NUMBER, value) and not _EITHER_MARK.fullmatch(value) and not as_moment(value)
    number = read_number(value) if is_plain else None
    if number is None:
        raise Lossy("it is no plain number")
    return number


def _as_text(value: str | Decimal | bool, like: str, digits: tuple[int, int], formats: Collection[str] | None) -> str:
    if isinstance(value, bool):
        return _flag_in_words(value, like)
    if type_of(like) in ("iso date", "date") and (formats is not None or isinstance(value, Decimal)):
        return _as_date(value, like, formats or ())
    if isinstance(value, str):
        return value
    return padded(value, digits)


def padded(value: Decimal, digits: tuple[int, int]) -> str:
    """A number as text, with at least so many digits before and after the point."""
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    whole, fraction = whole.zfill(digits[0]), fraction.ljust(digits[1], "0")
    return "-" * value.is_signed() + whole + "." * bool(fraction) + fraction


def _flag_in_words(flag: bool, like: str) -> str:
    word = next((words for words in _FLAG_WORDS if like.lower() in words), _FLAG_WORDS[0])[flag]
    if like.isupper():
        return word.upper()
    return word.capitalize() if like.istitle() else word


def _as_moment(value: str | Decimal) -> datetime | None:
    """None unless the value says nothing but a date, with or without a time."""
    text = str(value)
    if ticks := ticks_a_second(text):
        return _1970 + timedelta(microseconds=int(Decimal(text)) * 1_000_000 // ticks)
    if re.search(r"\.\d{7}", text):
        return None  # finer than Python's times
    return as_moment(text) if _WHOLE_DATE.fullmatch(text) else None


def _as_date(value: str | Decimal, like: str, formats: Collection[str]) -> str:
    form = next((form for form in formats if read_as(like, form)), None)
    if isinstance(value, str) and _is_readable(value, like, form):
        return value
    moment = _as_moment(value)
    if moment is None:
        raise Lossy(_NO_SUCH_DATE)
    if isinstance(value, str) and holds_time(like) and not holds_time(value):
        raise Lossy("it has no time of day, and its old form needs one")
    return _written_like(moment, like, form)


def _written_like(moment: datetime, like: str, form: str | None) -> str:
    """A moment in the form of an old date, if that reads back as the same moment."""
    if old_iso := ISO.fullmatch(like):
        text = as_iso(moment, old_iso)
        read_back: datetime | None = datetime.fromisoformat(text)
    elif form:
        text = moment.strftime(form)
        read_back = read_as(text, form)
    else:
        raise Lossy(_NO_SUCH_DATE)
    if read_back != moment:  # also if only one of them has a zone
        raise Lossy(_NO_SUCH_DATE)
    return text


def _is_readable(date: str, like: str, form: str | None) -> bool:
    """Whether the callback can take a date as it is. `form` is the one of its formats that reads the old dates."""
    if form:
        return read_as(date, form) is not None
    return type_of(date) == "iso date" or type_of(like) != "iso date"


def as_iso(moment: datetime, old: re.Match[str]) -> str:
    """A moment as an ISO date with the parts that an old one had.

    >>> as_iso(datetime(2024, 5, 1, 9, 30, 15), ISO.fullmatch("2020-01-01 00:00"))
    '2024-05-01 09:30'
    """
    separator, seconds, fraction, zone = old.groups()
    if not separator:
        return moment.date().isoformat()
    if zone == "Z" and moment.tzinfo:
        moment = moment.astimezone(UTC)
    text = f"{moment.date().isoformat()}{separator}{moment:%H:%M}"
    if seconds:
        text += f":{moment:%S}"
    if fraction:
        text += f".{moment:%f}".ljust(len(fraction), "0")[: len(fraction)]
    if zone == "Z":
        return text + "Z"
    return text + time(tzinfo=moment.tzinfo).isoformat("minutes").removeprefix("00:00") if zone else text
