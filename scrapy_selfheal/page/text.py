"""Ways of comparing strings that hold in any script."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import takewhile
from math import fsum, hypot
from typing import TypeVar
from zlib import crc32

T = TypeVar("T")

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Za-z]+")
_LETTERS = re.compile(r"[^\W\d_]+")
_LETTER_RUNS = re.compile(r"a(?: a)+")
_EDGES = re.compile(r"^\W+|\W+$")
_MASKS = str.maketrans(string.digits + string.ascii_letters, "0" * 10 + "a" * 26 + "A" * 26)
_CUT_WORD = re.compile(r"^[\w+-]+(?=[^\w+-])")  # the end of a secret could not be told as one any more
DIGITS = re.compile(r"\d+")

# In characters. What is stored of a text goes by its start, which keeps long texts cheap.
_READ_FOR_SHAPE, _LONGEST_SHAPE = 80, 16
_READ_FOR_LABEL, _LONGEST_LABEL = 60, 40
_READ_FOR_MASK = 40
_READ_FOR_TRIGRAMS = 120
_LONGEST_PHRASE = 5  # words
_SHORTEST_PLURAL = 4  # letters: 'gas' and 'was' are none


def collapse(text: str) -> str:
    return " ".join(text.split())


def squeeze(text: str) -> str:
    """The text without white space, invisible marks or a choice of Unicode form."""
    text = "".join(text.split())
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE)


def fold(text: str) -> str:
    return squeeze(text).lower()


def digest(text: str, seed: int = 0) -> int:
    """A hash that is the same in every process."""
    return crc32(text.encode("utf-8", "replace"), seed)


@lru_cache(maxsize=8192)
def shape(text: str) -> str:
    """'May 3, 2020' gives 'a 0, 0'. A run of words counts as one."""
    return _LETTER_RUNS.sub("a", DIGITS.sub("0", _LETTERS.sub("a", text[:_READ_FOR_SHAPE])))[:_LONGEST_SHAPE]


def mask(text: str) -> str:
    """The form of a code, character by character: 'KIT-45' gives 'AAA-00'."""
    return text[:_READ_FOR_MASK].translate(_MASKS)


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """The words of a class name, a field name or a caption: 'salePrice_2' gives ('sale', 'price')."""
    lowered = (word.lower() for word in _WORD.findall(name))
    return tuple(dict.fromkeys(_singular(word) for word in lowered if len(word) > 1))


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) >= _SHORTEST_PLURAL else word


def affixes(text: str) -> tuple[str, ...]:
    """The first and the last word of a short phrase, marked so that no text equals them."""
    parts = text.lower().split(" ", _LONGEST_PHRASE)
    if not 1 < len(parts) <= _LONGEST_PHRASE:
        return ()
    return tuple(filter(_LETTERS.search, (f"{parts[0]}\0", f"\0{parts[-1]}")))


def as_label(text: str) -> str:
    """Text normalised as a caption: in lower case, with 0 for each number, and without punctuation at its ends."""
    return _label(text[:_READ_FOR_LABEL])


@lru_cache(maxsize=8192)
def _label(text: str) -> str:
    return DIGITS.sub("0", _EDGES.sub("", text)).lower()[:_LONGEST_LABEL]


@lru_cache(maxsize=4096)
def trigrams(text: str) -> frozenset[str]:
    padded = f"^{DIGITS.sub('0', text[:_READ_FOR_TRIGRAMS].lower())}$"
    return frozenset([padded[n : n + 3] for n in range(len(padded) - 2)])


def likeness(one: str, other: str) -> float:
    """From 0 to 1: how much of two short strings is the same."""
    if one == other:
        return 1.0
    ours, theirs = trigrams(one), trigrams(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def cosine(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    """Cosine similarity. The sum is exact, so that the order of a set cannot change the result."""
    shared = fsum([one[key] * other[key] for key in one.keys() & other.keys()])
    return shared and shared / (hypot(*one.values()) * hypot(*other.values()))


def printable(text: str, limit: int = 60) -> str:
    """A page's text made safe for one log line or a terminal."""
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def excerpt(text: str, others: Iterable[str], limit: int = 60) -> str:
    """Like `printable`, for a text that is shown beside `others`: it keeps the part in which it differs from them.

    >>> excerpt("https://example.com/images/large/7.jpg", ["https://example.com/images/small/7.jpg"], 24)
    '…/images/large/7.jpg'
    """
    shared = max((len(shared_start([text, other])) for other in others if other != text), default=0)
    lead = limit // 3  # characters kept in front of the difference, and the least that must fit after it
    if len(text) > limit and shared > limit - lead:
        text = "…" + _CUT_WORD.sub("", text[shared - lead : shared]) + text[shared:]
    return printable(text, limit)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """' Did you mean X?', with its leading space, or '' if no choice is near."""
    near = get_close_matches(word, list(choices), 1)
    return f" Did you mean {near[0]}?" if near else ""


def shared_start(sequences: Sequence[Sequence[T]]) -> list[T]:
    """The characters or words that they all begin with."""
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def spread(members: Sequence[T], count: int) -> Sequence[T]:
    """`count` evenly spaced members, or all if there are no more."""
    if len(members) <= count:
        return members
    return [members[(2 * n + 1) * len(members) // (2 * count)] for n in range(count)]
