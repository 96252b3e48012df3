"""Finds and parses numbers and dates in a page's text. A text that is ambiguous gives None."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from importlib import import_module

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
DATE = r"(?<![\d.])((?:{})(?!\d){})".format("|".join(re.sub(r"\?P<\w+>", "?:", form) for form in _FORMS), _TIME)
_DATE = re.compile(DATE)
_CLOCK = re.compile(r"(\d+)(?::(\d+)(?::(\d+))?(?:\.\d+)?)? ?([AaPp])?")
_NAMED_HOURS = {"noon": 12, "midnight": 0}
_COMMON_LANGUAGES = 60  # of dateparser's, which it lists by how much of the web is in them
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
    numbers = [match[0] for match in map(_NUMBER.search, texts[:200]) if match]
    doubtful = {match[1] for match in map(_AMBIGUOUS.fullmatch, numbers) if match}
    if not doubtful:
        return decimal_mark
    plain = (number for number in numbers if not _GROUPED.fullmatch(number))
    shown = {mark for mark, _ in fractions(plain)}
    if len(shown) != 1 or doubtful & set(decimal_mark) == doubtful & shown:
        return decimal_mark
    return "".join(doubtful & shown)


def read_number(text: str, decimal_mark: str = "") -> Decimal | None:
    """The only number in a text. In '1.234' the dot separates thousands, unless it is a given decimal mark."""
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1 or len(numbers[0]) > 40:
        return None
    digits = re.sub(r"[ '’−-]", "", numbers[0])
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(char, char)) for char in digits)
    marks = re.findall(r"[.,]", digits)
    if ambiguous := _AMBIGUOUS.fullmatch(digits):
        mark = ambiguous[1] if ambiguous[1] in decimal_mark else _OTHER_MARK[ambiguous[1]]
    elif marks and marks.count(marks[-1]) > 1:
        if not re.fullmatch(r"\d{1,3}(?:[.,]\d{2,3})*[.,]\d{3}", digits):
            return None  # a date or a version
        mark = _OTHER_MARK[marks[-1]]
    else:
        mark = marks[-1] if marks else "."
    if digits.count(mark) > 1:
        return None
    number = Decimal(digits.replace(_OTHER_MARK[mark], "").replace(mark, "."))
    negative = numbers[0][0] in "-−" or _SIGNED_AMOUNT.search(text)
    return -number if number and negative else number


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
    parts = match.groupdict()
    try:
        if "one" in parts:
            one, two = int(parts["one"]), int(parts["two"])
            order = True if one > 12 or one == two else False if two > 12 else day_first
            if order is None and parts["mark"] != ".":  # with dots, the day comes first everywhere
                return None
            day, month = (two, one) if order is False else (one, two)
        else:
            day = int(parts["day"])
            month = int(parts["month"]) if "month" in parts else month_number(parts["name"], language)
        year = int(parts["year"])
        moment = datetime(year if year > 99 else year + (2000 if year < 69 else 1900), month, day)
        return _with_time(moment, parts["time"])
    except ValueError:
        return None


def read_as(text: str, form: str) -> datetime | None:
    try:
        return datetime.strptime(text, form)
    except (ValueError, re.error):
        return None


def shown_order(texts: list[str]) -> bool | None:
    """Whether the day comes first, if any of the dates shows it."""
    for match in filter(None, map(_PATTERNS[1].search, texts)):
        if max(int(match["one"]), int(match["two"])) > 12:
            return int(match["one"]) > 12
    return None


def numeric_mark(text: str) -> str:
    """The separator of a date that may have its day or its month first, else ''."""
    match = _PATTERNS[1].search(text)
    return match["mark"] if match and not _PATTERNS[0].search(text) else ""


def _with_time(moment: datetime, text: str) -> datetime:
    clock = _CLOCK.search(text)
    if not clock:
        return moment.replace(hour=next((hour for name, hour in _NAMED_HOURS.items() if name in text), 0))
    if re.search(r"(Z|[+-]\d\d:?\d\d|\.\d+)$", text):
        return datetime.fromisoformat(f"{moment.date()}T{text[clock.start() :]}")
    hour = int(clock[1]) % 12 + 12 * (clock[4] in "Pp") if clock[4] else int(clock[1])
    return moment.replace(hour=hour, minute=int(clock[2] or 0), second=int(clock[3] or 0))


@lru_cache(maxsize=512)
def month_number(name: str, language: str = "") -> int:
    """0 if the word names no month. Without the page's language, all common ones must agree: see 'listopad'."""
    word = name.lower().rstrip(".")
    if language not in ("", "en") and (own := _months(language).get(_unaccented(word))):
        return own
    for number, english in enumerate(ENGLISH_MONTHS, 1):
        if english.startswith(word):
            return number
    from dateparser.data import language_order  # slow to import, and only other languages need it

    numbers = {_months(other).get(_unaccented(word)) for other in language_order[:_COMMON_LANGUAGES]} - {None}
    return numbers.pop() or 0 if len(numbers) == 1 else 0


@cache
def _months(language: str) -> dict[str, int]:
    from dateparser.data import language_order

    if language not in language_order:
        return {}
    words = import_module(f"dateparser.data.date_translation_data.{language}").info
    return {_unaccented(word): n for n, month in enumerate(ENGLISH_MONTHS, 1) for word in words.get(month, ())}


def _unaccented(word: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFKD", word) if not unicodedata.combining(char))


@lru_cache(maxsize=512)
def names_a_time(text: str) -> bool:
    """Whether a short text is a month, a day of the week, 'today' or the like, in any language."""
    import dateparser

    return dateparser.parse(text) is not None
