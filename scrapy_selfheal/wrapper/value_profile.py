"""What a field's values look like, wherever they stand."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from math import fsum, log1p, sqrt
from operator import mul
from typing import NamedTuple

from msgspec import Struct
from price_parser import Price

from ..page.text import mask, shape, spread, trigrams
from ..values.parsing import holds_date, read_number

_MOST_VALUES = 150
_MOST_COMPARED = 40  # values that are enough to compare columns by
_TRIED = 30  # values that are enough to tell their variety or their size
_LONGEST, _LONGEST_KEPT = 300, 2000  # characters of a value that are measured, and that are stored
_LEAST_REGULAR = 5  # values, from which they may have fixed shapes
_STRAY = 0.03  # the share of such values that may have a shape of their own
_NEARLY_ALL = 0.9
CURRENCY = "¤"
_UNITS = re.compile(r"[^\W\d_]{2,}|[%/★]")
_URL = re.compile(r"(?:https?:)?//\S|[./#?]\S*[/.=\w]\S*$|[^\s/]+/\S+$|\S+\.\w{2,4}$")
_DIGIT, _LETTER = re.compile(r"\d"), re.compile(r"[^\W\d_]")
_WORDS = re.compile(r"[^\W\d_]{2,}|[^\w\s]")

_KINDS = bytes.maketrans((string.digits + string.ascii_letters).encode(), b"0" * 10 + b"a" * 26 + b"A" * 26)


class Measures(NamedTuple):
    length: float
    words: float
    digits: float
    letters: float
    capitals: float
    marks: float
    titled: float
    is_date: float
    is_url: float
    is_number: float
    closed: float  # ends as a sentence does


@lru_cache(maxsize=16384)
def measure(text: str) -> Measures:
    head = text[:_LONGEST]
    parts, size = head.split(), len(head) or 1
    digits, letters, capitals = _count_characters(head)
    return Measures(
        log1p(len(text)),
        log1p(text.count(" ")),
        digits / size,
        letters / size,
        capitals / (letters or 1),
        (size - digits - letters - head.count(" ")) / size,
        len([part for part in parts if part[0].isupper()]) / (len(parts) or 1),
        float(digits > 3 and size < 60 and holds_date(head)),
        float(letters > 0 and bool(_URL.match(head))),
        float(digits > 0 and letters <= 3),
        float(text[-1:] in ".!?…。"),
    )


def _count_characters(text: str) -> tuple[int, int, int]:
    """Digits, letters and capitals."""
    if not text.isascii():
        return sum(map(str.isdigit, text)), sum(map(str.isalpha, text)), sum(map(str.isupper, text))
    kinds = text.encode().translate(_KINDS)
    capitals = kinds.count(b"A")
    return kinds.count(b"0"), kinds.count(b"a") + capitals, capitals


class ValueStats:
    """A summary of some strings, for comparing one column with another."""

    def __init__(self, values: Sequence[str]) -> None:
        self.values = values
        self._columns = list(zip(*map(measure, values), strict=True))
        self.mean = Measures(*[sum(column) / len(values) for column in self._columns])
        self.shapes = Counter(map(shape, values))

    @cached_property
    def spread(self) -> float:
        return sqrt(sum((length - self.mean.length) ** 2 for length in self._columns[0]) / len(self.values))

    @cached_property
    def grams(self) -> dict[str, float]:
        return _shares([trigrams(value) for value in self.values])

    @cached_property
    def words(self) -> dict[str, float]:
        return _shares([frozenset(_WORDS.findall(value[:_LONGEST].lower())) for value in self.values])

    @cached_property
    def weight(self) -> float:
        return sqrt(fsum(map(mul, self.grams.values(), self.grams.values())))

    @cached_property
    def regularity(self) -> float:
        """The chance that the next value has a shape seen before."""
        once = sum(count == 1 for count in self.shapes.values())
        return 1 - (once + 0.5) / (len(self.values) + 1)

    @cached_property
    def masks(self) -> Counter[str]:
        return Counter(map(mask, self.values))

    @cached_property
    def numbers(self) -> ValueStats:
        """The same values as bare numbers, for a field that keeps nothing else of them."""
        return ValueStats([bare_number(value) for value in self.values])

    @cached_property
    def magnitudes(self) -> list[float]:
        """The sizes of the numbers, on a log scale and in order; none unless most values are numbers."""
        tried = spread(self.values, _TRIED)
        numbers = sorted(abs(n) for value in tried if len(value) < 40 and (n := read_number(value)) is not None)
        return [log1p(min(float(number), 1e15)) for number in numbers] if len(numbers) * 2 > len(tried) else []

    @property
    def magnitude(self) -> float | None:
        return self.magnitudes[len(self.magnitudes) // 2] if self.magnitudes else None

    @cached_property
    def usual_words(self) -> list[str]:
        """The words that nearly every value has."""
        if len(set(self.values)) <= 2:
            return []
        return [word for word, share in self.words.items() if share > _NEARLY_ALL and word[1:]]


@lru_cache(maxsize=4096)
def bare_number(text: str) -> str:
    """'1.226,50 €' gives '1226.50'. A text that is not one number stays as it is."""
    number = read_number(text) if len(text) < 60 and _DIGIT.search(text) else None
    return text if number is None else format(number, "f")


@lru_cache(maxsize=4096)
def units(text: str) -> tuple[str, ...]:
    """The words and signs that come with the number in a short text. All currencies are one."""
    if len(text) > 50 or not _DIGIT.search(text):
        return ()
    currency = Price.fromstring(text).currency if measure(text).digits + measure(text).letters < 1 else None
    said = [word[:5] for word in _UNITS.findall(text.replace(currency or "\0", " ").lower())]
    return tuple(dict.fromkeys([CURRENCY, *said] if currency else said))


def _shares(sets: list[frozenset[str]]) -> dict[str, float]:
    if len(sets) == 1:
        return dict.fromkeys(sets[0], 1.0)
    size = len(sets)
    return {key: count / size for key, count in Counter(chain.from_iterable(sets)).items()}


_stats = lru_cache(maxsize=64)(ValueStats)  # what was taught and a layout's own form are mostly the same values


class _Bounds(NamedTuple):
    """What a value must be like, so as not to be odd."""

    shortest: float
    longest: float
    shapes: frozenset[str]  # empty unless the values are figures of a few fixed shapes
    needed: list[re.Pattern[str]]  # a digit, a letter or both, if every value has one


class ValueProfile(Struct, frozen=True, dict=True):
    values: list[str]  # an even sample, repeats included
    records: int
    fill: float  # the share of records that have the field
    per_record: float
    variety: float  # distinct values as a share of all

    @classmethod
    def of(cls, columns: Sequence[Sequence[str]]) -> ValueProfile:
        """From the texts of each record."""
        values = [text for texts in columns for text in texts]
        filled = sum(map(bool, columns))
        count = min(len(values), _MOST_VALUES)
        sample = [values[n * len(values) // count][:_LONGEST_KEPT] for n in range(count)]
        tried = sample[:: max(count // _TRIED, 1)]
        variety = len(set(tried)) / (len(tried) or 1)
        return cls(sample, len(columns), filled / (len(columns) or 1), len(values) / (filled or 1), variety)

    @cached_property
    def stats(self) -> ValueStats:
        return _stats(tuple(spread(self.values, _MOST_COMPARED)))

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(value.lower() for value in self.values)

    @cached_property
    def _bounds(self) -> _Bounds:
        shapes, count = Counter(map(shape, self.values)), len(self.values)
        is_regular = count >= _LEAST_REGULAR and sum(times == 1 for times in shapes.values()) <= _STRAY * count
        lengths = list(map(len, self.values))
        return _Bounds(
            shortest=min(lengths) / 4,
            longest=max(lengths) * 5 + 10,
            shapes=frozenset(shapes if is_regular and "0" in "".join(shapes) else ()),
            needed=[pattern for pattern in (_DIGIT, _LETTER) if all(map(pattern.search, self.values))],
        )

    def is_odd(self, text: str) -> bool:
        """A quick test: is the text unlike every value seen?"""
        shortest, longest, shapes, needed = self._bounds
        if not shortest <= len(text) <= longest:
            return True
        if shapes:
            return shape(text) not in shapes
        return not all(pattern.search(text) for pattern in needed)
