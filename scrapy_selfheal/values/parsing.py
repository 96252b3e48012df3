"""Finds and parses numbers and dates in a page's text. A text that is ambiguous gives None."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache

from . import languages

NUMBER = r"(?:(?<![\w.,])[-−])?(?:\d{1,3}(?:[ '’]\d{3})+(?![\d])(?:[.,]\d+)?|\d+(?:[.,]\d+)*)"
_NUMBER = re.compile(NUMBER)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:\.\d{3})+)")
_FRACTION = re.compile(r"([.,])(\d+)$")
_ABBREVIATED = re.compile(r"\d ?([kKM])(?![^\W\d])")
_MAGNITUDES = {"k": 1000, "K": 1000, "M": 1_000_000}
_OTHER_MARK = {".": ",", ",": "."}
_SIGNED_AMOUNT = re.compile(r"(?<!\w)[-−][^\w\s]\d")

_MONTH = r"[^\W\d_]{3,12}\.?"
_HALF = r" ?[AaPp]\.?[Mm]\b\.?"
_DIGITAL = rf"\d{{1,2}}:\d\d(?::\d\d(?:\.\d+)?)?(?:{_HALF}|Z|[+-]\d\d:?\d\d)?"
_TIME = rf"(?:(?:T|,? (?:at |- )?)(?:{_DIGITAL}|\d{{1,2}}{_HALF}|noon\b|midnight\b))?"
_FORMS = (
    r"(?P<year>\d{4})(?:[-/.]|[年년] ?)(?P<month>\d\d?)(?:[-/.]|[月월] ?)(?P<day>\d\d?)[日일]?",
    r"(?P<one>\d\d?)(?P<mark>[-/.]) ?(?P<two>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)",
    rf"(?P<day>\d\d?)(?:\.|st|nd|rd|th|er)?[ -](?:de |of )?(?P<name>{_MONTH}),?[ -](?:de )?(?P<year>\d{{4}})",
    rf"(?P<name>{_MONTH}) (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
)
_PATTERNS = [re.compile(rf"(?<![\d.]){form}(?!\d)(?P<time>{_TIME})") for form in _FORMS]
_YEAR_FIRST, _YEAR_LAST = _PATTERNS[:2]
DATE = r"(?<![\d.])((?:{})(?!\d){})".format("|".join(re.sub(r"\?P<\w+>", "?:", form) for form in _FORMS), _TIME)
_DATE = re.compile(DATE)
_CLOCK = re.compile(r"(\d+)(?::(\d+)(?::(\d+))?(?:\.\d+)?)? ?([AaPp])?")
_NAMED_HOURS = {"noon": 12, "midnight": 0}
_LONGEST_NUMBER = 40  # characters
_MOST_TEXTS = 200  # of a column, that are searched for its decimal mark
_LAST_MONTH = 12
ENGLISH_MONTHS = ("january february march april may june july august september october november december").split()  # noqa: SIM905


def numbers_in(text: str) -> list[re.Match[str]]:
    return list(_NUMBER.finditer(text))


def magnitude(text: str) -> int:
    """1000 for '1.2K'."""
    match = _ABBREVIATED.search(text)
    return _MAGNITUDES[match[1]] if match else 1


def fractions(texts: Iterable[str]) -> list[tuple[str, str]]:
    """The last mark of each text's number, and the digits after it."""
    matches = (_FRACTION.search(number[0]) for number in map(_NUMBER.search, texts) if number)
    return [(fraction[1], fraction[2]) for fraction in matches if fraction]


def settled_mark(texts: Sequence[str], decimal_mark: str) -> str:
    """The decimal marks to read a column by: '12,50' in it shows what its '1,250' means."""
    numbers = [match[0] for match in map(_NUMBER.search, texts[:_MOST_TEXTS]) if match]
    doubtful = {match[1] for match in map(_AMBIGUOUS.fullmatch, numbers) if match}
    if not doubtful:
        return decimal_mark
    shown = _sure_decimal_marks(numbers)
    if len(shown) != 1 or doubtful & set(decimal_mark) == doubtful & shown:
        return decimal_mark
    return "".join(doubtful & shown)


def _sure_decimal_marks(numbers: list[str]) -> set[str]:
    return {mark for mark, _ in fractions(number for number in numbers if not _GROUPED.fullmatch(number))}


def read_number(text: str, decimal_mark: str = "") -> Decimal | None:
    """The only number in a text. In '1.234' the dot separates thousands, unless it is a given decimal mark.

    >>> read_number("1.234,50 €"), read_number("1.234"), read_number("1.234", "."), read_number("2 of 5")
    (Decimal('1234.50'), Decimal('1234'), Decimal('1.234'), None)
    """
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1 or len(numbers[0]) > _LONGEST_NUMBER:
        return None
    digits = re.sub(r"[ '’−-]", "", numbers[0])
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(char, char)) for char in digits)
    mark = _decimal_mark_of(digits, decimal_mark)
    if mark is None:
        return None
    number = Decimal(digits.replace(_OTHER_MARK[mark], "").replace(mark, "."))
    is_negative = numbers[0][0] in "-−" or _SIGNED_AMOUNT.search(text)
    return -number if number and is_negative else number


def _decimal_mark_of(digits: str, given_marks: str) -> str | None:
    """The mark that is decimal, whether or not the digits have it. None for a date or a version."""
    if ambiguous := _AMBIGUOUS.fullmatch(digits):
        return ambiguous[1] if ambiguous[1] in given_marks else _OTHER_MARK[ambiguous[1]]
    last_mark = "," if digits.rfind(",") > digits.rfind(".") else "."
    if digits.count(last_mark) <= 1:
        return last_mark
    is_grouped = re.fullmatch(r"\d{1,3}(?:[.,]\d{2,3})*[.,]\d{3}", digits)
    return _OTHER_MARK[last_mark] if is_grouped and digits.count(_OTHER_MARK[last_mark]) <= 1 else None


def holds_date(text: str) -> bool:
    return _DATE.search(text) is not None


def holds_time(text: str) -> bool:
    """Whether `read_date` finds a time of day with the date."""
    return any(match["time"] for pattern in _PATTERNS if (match := pattern.search(text)))


def read_date(text: str, day_first: bool | None = None, language: str = "") -> datetime | None:
    """The only date in a text. '01/02/2024' is no date unless the order is given."""
    if len(_DATE.findall(text)) != 1:
        return None
    match = next(filter(None, (pattern.search(text) for pattern in _PATTERNS)))
    month, day = _month_and_day(match.groupdict(), day_first, language)
    try:
        return _with_time(datetime(full_year(int(match["year"])), month, day), match["time"])
    except ValueError:
        return None


def _month_and_day(parts: dict[str, str], day_first: bool | None, language: str) -> tuple[int, int]:
    """The month is 0 if it cannot be told."""
    if "month" in parts:
        return int(parts["month"]), int(parts["day"])
    if "name" in parts:
        return month_number(parts["name"], language), int(parts["day"])
    one, two = int(parts["one"]), int(parts["two"])
    order = day_comes_first(one, two, day_first, has_dots=parts["mark"] == ".")
    if order is None:
        return 0, 0
    return (two, one) if order else (one, two)


def day_comes_first(one: int, two: int, usual: bool | None, has_dots: bool) -> bool | None:
    """For the first two numbers of a date that ends in its year. None if it matters and cannot be told."""
    if max(one, two) > _LAST_MONTH:
        return one > _LAST_MONTH
    if usual is not None:
        return usual
    return True if one == two or has_dots else None  # with dots, the day comes first everywhere


def full_year(year: int) -> int:
    """Two digits stand for a year from 1969 to 2068, as they do for `strptime`."""
    if year > 99:
        return year
    return year + (2000 if year < 69 else 1900)


def hour_of_day(hour: int, half: str) -> int:
    """From 0 to 23. `half` is the 'am' or 'pm' that follows the hour, if any."""
    return hour % 12 + 12 * ("p" in half.lower()) if half else hour


def read_as(text: str, form: str) -> datetime | None:
    try:
        return datetime.strptime(text, form)
    except (ValueError, re.error):
        return None


def shown_order(texts: Iterable[str]) -> bool | None:
    """Whether the day comes first, if any of the dates shows it."""
    for match in filter(None, map(_YEAR_LAST.search, texts)):
        if max(int(match["one"]), int(match["two"])) > _LAST_MONTH:
            return int(match["one"]) > _LAST_MONTH
    return None


def numeric_mark(text: str) -> str:
    """The separator of a date that may have its day or its month first, else ''."""
    match = _YEAR_LAST.search(text)
    return match["mark"] if match and not _YEAR_FIRST.search(text) else ""


def _with_time(moment: datetime, text: str) -> datetime:
    clock = _CLOCK.search(text)
    if not clock:
        return moment.replace(hour=next((hour for name, hour in _NAMED_HOURS.items() if name in text), 0))
    if re.search(r"(Z|[+-]\d\d:?\d\d|\.\d+)$", text):
        return datetime.fromisoformat(f"{moment.date()}T{text[clock.start() :]}")
    hour = hour_of_day(int(clock[1]), clock[4] or "")
    return moment.replace(hour=hour, minute=int(clock[2] or 0), second=int(clock[3] or 0))


@lru_cache(maxsize=512)
def month_number(name: str, language: str = "") -> int:
    """0 if the word names no month. Without the page's language, all common ones must agree: see 'listopad'."""
    word = name.lower().rstrip(".")
    if language not in ("", "en") and (number := _months_in(language).get(languages.unaccented(word))):
        return number
    for number, english in enumerate(ENGLISH_MONTHS, 1):
        if english.startswith(word):
            return number
    numbers = {_months_in(other).get(languages.unaccented(word), 0) for other in languages.common()} - {0}
    return numbers.pop() if len(numbers) == 1 else 0


@cache
def _months_in(language: str) -> dict[str, int]:
    words = languages.date_words(language)
    return {languages.unaccented(word): n for n, month in enumerate(ENGLISH_MONTHS, 1) for word in words.get(month, ())}


@lru_cache(maxsize=512)
def names_a_time(text: str) -> bool:
    """Whether a short text is a month, a day of the week, 'today' or the like, in any language."""
    import dateparser  # slow to import, and few pages need it

    # It takes seconds to prepare all of its languages.
    return dateparser.parse(text, languages=languages.that_may_read(text)) is not None
