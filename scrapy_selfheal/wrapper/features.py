"""The content features of a string: syntactic and semantic, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from ..labelling.dates import holds_date

_DELIMITERS = ",;:.-/()'\"%#&@_?!=+|"
_CATEGORIES = ("Lu", "Ll", "Lo", "Nd", "Zs", "Sc", "Sm", "So", "Mn")
_TYPED = {
    "url": r"(?:https?:)?//\S+|^[./#]\S+$",
    "email": r"\w@\w[\w.-]*\.\w",
    "file name": r"\w\.[a-z]{2,4}$",
    "time": r"\b\d{1,2}:\d\d\b",
    "year": r"\b(?:1[89]|20)\d\d\b",
    "integer": r"^\d+$",
    "decimal": r"\d[.,]\d\d?\b",
    "grouped number": r"\d[., ]\d{3}\b",
    "range": r"\d ?[-–] ?\d",
    "percentage": r"\d ?%",
    "quantity": r"^\d[\d.,]* ?[^\W\d_]{1,12}$",
    "code": r"[^\W\d_]\d|\d[^\W\d_]",
    "initial": r"(?<!\w)[^\W\d_]\.",
    "ellipsis": r"\.\.\.|…",
}
_PATTERNS = [re.compile(pattern) for pattern in _TYPED.values()]

NAMES = (
    *("length", "words", "mean word length", "longest word", "numbers", "distinct characters"),
    *(f"count of {category}" for category in _CATEGORIES[:4]),
    *(f"density of {category}" for category in _CATEGORIES),
    *(f"count of {delimiter}" for delimiter in _DELIMITERS),
    *("density of punctuation", "non-ASCII", "kind of first character", "kind of last character"),
    *("proper names", "share of capitalised words", "abbreviations", "short lower-case words", "noun phrases", "date"),
    *_TYPED,
)


@lru_cache(maxsize=8192)
def features(text: str) -> tuple[float, ...]:
    head = text[:200]
    size, parts = len(head) or 1, head.split() or [""]
    kinds = Counter(map(unicodedata.category, head))
    cases = "".join("C" if part[:1].isupper() else "s" if len(part) < 4 else "l" for part in parts)
    return (
        len(text),
        text.count(" ") + 1,
        size / len(parts),
        max(map(len, parts)),
        len(re.findall(r"\d+", head)),
        len(set(head)) / size,
        *[kinds[category] for category in _CATEGORIES[:4]],
        *[kinds[category] / size for category in _CATEGORIES],
        *map(head.count, _DELIMITERS),
        sum(count for category, count in kinds.items() if category[0] == "P") / size,
        not head.isascii(),
        _kind(text[:1]),
        _kind(text[-1:]),
        len(re.findall("CC+", cases)),
        cases.count("C") / len(parts),
        sum(len(part) > 1 and part.isupper() for part in parts),
        cases.count("s"),
        len(re.findall("[Cl]{2,}", cases)),  # runs of content words, between the short words of grammar
        kinds["Nd"] > 3 and holds_date(head),
        *[pattern.search(head) is not None for pattern in _PATTERNS],
    )


def _kind(char: str) -> int:
    return 0 if char.isupper() else 1 if char.isalpha() else 2 if char.isdigit() else 3
