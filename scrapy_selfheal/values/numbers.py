"""Finds and parses numbers in a page's text, with currency signs, thousands separators and decimal commas."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

NUMBER = r"(?:(?<![\w.,])[-−])?(?:\d{1,3}(?:[ '’]\d{3})+(?![\d])(?:[.,]\d+)?|\d+(?:[.,]\d+)*)"
_NUMBER = re.compile(NUMBER)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:\.\d{3})+)")
_FRACTION = re.compile(r"([.,])(\d+)$")
_ABBREVIATED = re.compile(r"\d ?([kKM])(?![^\W\d])")
_MAGNITUDES = {"k": 1000, "K": 1000, "M": 1_000_000}
_OTHER_MARK = {".": ",", ",": "."}
_SIGNED_AMOUNT = re.compile(r"(?<!\w)[-−][^\w\s]\d")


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
