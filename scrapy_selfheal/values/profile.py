"""A small profile of the values of one field or read. It is part of the store's format, and holds no value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from math import isfinite

from msgspec import Struct

from ..page.text import shape
from ..policy import PROVEN, RUN
from .parsing import NUMBER

GARBLED = "garbled"
_WORDS, _MANY = "words", "*"
_MOST_FORMS = 6  # values with more have no fixed form
_MOST_CAPTIONS = 12
_FIGURE = 40  # characters
_ADDRESS = re.compile(r"(?:https?:)?//\S|/\S*$")
_CURRENCY = re.compile(r"(?:[A-Z]{1,2})?[$¢£¤¥\u20a0-\u20cf円元]|\b[A-Z]{3}\b")
_AMOUNT = re.compile(rf"[^\W\d]{{0,3}}\.?\s*{NUMBER}\s*(?:[.,]-|[^\W\d]{{0,3}}\.?)")
_CODE = re.compile(r"(?=.*[A-Za-z])[A-Za-z\d_-]{8,}")
_NUMBERS = re.compile(NUMBER)

Range = tuple[float, float]


class Profile(Struct, frozen=True, omit_defaults=True):
    pages: int = 0
    values: int = 0
    forms: frozenset[str] = frozenset()
    lengths: Range | None = None  # of texts
    numbers: Range | None = None  # their sizes, without 0
    members: Range | None = None  # of lists
    pairs: int = 0  # values that were set beside the one before
    repeats: int = 0  # those that were equal to it
    captions: frozenset[int] = frozenset()  # digests of their words
    first_page: int = 0  # a digest of its URL
    streak: int = 0  # unusual values in the last crawls, which were too short to tell by

    def merged(self, other: Profile) -> Profile:
        forms, captions = self.forms | other.forms, self.captions | other.captions
        return Profile(
            self.pages + other.pages,
            self.values + other.values,
            forms if len(forms) <= _MOST_FORMS else frozenset({_MANY, *(forms & {GARBLED})}),
            _spanning(self.lengths, other.lengths),
            _spanning(self.numbers, other.numbers),
            _spanning(self.members, other.members),
            self.pairs + other.pairs,
            self.repeats + other.repeats,
            captions if len(captions) <= _MOST_CAPTIONS else self.captions,
            self.first_page or other.first_page,
        )

    def votes(self, page: Profile) -> dict[str, bool]:
        """For each aspect that both have enough evidence of, whether all of a page's values are unusual in it."""
        votes = {}
        if GARBLED not in self.forms and GARBLED in page.forms:
            votes[GARBLED] = True
        # The values of one page are more alike than those of a site.
        if self.values < PROVEN or (self.pages < RUN and self.first_page != page.first_page):
            return votes
        if page.forms - {GARBLED} and _MANY not in self.forms:
            is_free = _WORDS in self.forms and any(form == "code" or {"a", "0"} <= set(form) for form in page.forms)
            votes["form"] = self.forms.isdisjoint(page.forms) and not is_free
        if self.lengths and page.lengths:
            votes["length"] = page.lengths[1] < self.lengths[0] / 4 or page.lengths[0] > 5 * self.lengths[1] + 10
        if self.numbers and page.numbers:
            votes["size"] = page.numbers[1] < self.numbers[0] / 8 or page.numbers[0] > 8 * self.numbers[1]
        if self.members and page.members:
            votes["count"] = page.members[1] < self.members[0] / 2 or page.members[0] > 2 * self.members[1] + 2
        if self.pairs >= PROVEN and self.repeats <= 0.1 * self.pairs and page.pairs:
            votes["variety"] = page.repeats == page.pairs
        if 0 < len(self.captions) <= RUN and page.captions:
            votes["caption"] = self.captions.isdisjoint(page.captions)
        return votes


def _spanning(one: Range | None, other: Range | None) -> Range | None:
    return (min(one[0], other[0]), max(one[1], other[1])) if one and other else one or other


def _range(numbers: Sequence[float]) -> Range | None:
    return (min(numbers), max(numbers)) if numbers else None


def profile_of(
    values: Sequence[object], before: object, members: Sequence[int], captions: frozenset[int], url: int
) -> Profile:
    """Of one page. `before` is the last value of the page before, or None."""
    texts = [value for value in values if isinstance(value, str)]
    # Flags and dates are often all the same.
    compared = [value for value in (before, *values) if isinstance(value, str) or size_of(value) is not None]
    return Profile(
        1,
        len(values),
        frozenset(map(_form_of, values)),
        _range([len(text.strip()) for text in texts]),
        _range([size for size in map(size_of, values) if size]),
        _range(members),
        max(len(compared) - 1, 0),
        sum(one == other for one, other in pairwise(compared)),
        captions,
        url,
    )


def _form_of(value: object) -> str:
    if isinstance(value, str):
        return _form_of_text(value.strip()[:200])
    size = size_of(value)
    return type(value).__name__ if size is None else "number" if size else "zero"


def size_of(value: object) -> float | None:
    """None for anything but a finite number."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError, ValueError):
            return abs(float(value)) if isfinite(value) else None
    return None


@lru_cache(maxsize=1024)
def _form_of_text(text: str) -> str:
    """The same in any language or currency."""
    if not text.isascii():
        from ftfy.badness import is_bad  # most crawls never need it

        if "\ufffd" in text or is_bad(text):
            return GARBLED
    if text.startswith(("data:", "<")):
        return "data" if text[0] == "d" else "mark-up"
    if _ADDRESS.match(text):
        return "address"
    if len(text) > _FIGURE or not any(map(str.isdigit, text)):
        return _WORDS if any(map(str.isalnum, text)) else "marks"
    if _CODE.fullmatch(text):
        return "code"
    bare = _CURRENCY.sub("", text).strip()
    return "0" if _AMOUNT.fullmatch(bare) else shape(_NUMBERS.sub("0", bare)).replace(" ", "")
