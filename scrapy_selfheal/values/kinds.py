"""Tells dates, times, durations and money by their text, in whatever format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from .parsing import DATE, NUMBER

_CLOCK = r"(?:[01]?\d|2[0-4])(?:[:.h][0-5]\d(?::\d\d)?(?: ?[AaPp]\.?[Mm]\b\.?| Uhr| ?h\b)?| ?[AaPp]\.?[Mm]\b\.?)"
_WEEKDAY = r"(?:\b(?:(?i:mon|tue|wed|thu|fri|sat|sun)|[^\W\d_]{2,7}(?:day|tag|dag|di)|[^\W\d_]{2,9}(?=\.?,))\.?,? )"
_UNIT = (
    r"(?i:(?:h(?:ou|eu|o)?r|std|stund|uur|or[ae]|min|mn|se[ckg]|ώρ|λεπτ|час|мин)[^\W\d]*\.?|[hms]\b|時間|小时|分钟?|秒)"
)
_SPAN = rf"\d+(?:[.,:]\d+)? ?[½¼¾]? ?{_UNIT}"
_MONEY = r"(?:[A-Z]{0,2}[$¢£¤¥\u20a0-\u20cf円元]|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|kr|zł|Kč)\b)"
# Each takes a value out of a longer text. The first that covers a text is its kind.
PATTERNS = {
    "date": rf"({_WEEKDAY}?(?:{DATE})(?: [+-]\d{{4}}| Uhr| [A-Z]{{3,4}}\b)?)",
    "duration": rf"((?:{_SPAN}(?:,? ?(?:[^\W\d_]{{1,3}} |& )?(?=\d))?){{1,3}}|\bPT(?:\d+[HMS]){{1,3}})",
    "money": rf"({_MONEY} ?{NUMBER}|{NUMBER}(?:,-)? ?{_MONEY})",
    "time": rf"(?<![\d.,:])({_CLOCK}(?:(?: ?[-–] ?| ){_CLOCK})?)(?![\d.,:]\d|\d)",
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in PATTERNS.items()}
_LONGEST = 60  # characters
_COVERED = 0.7  # the share of a text that its value must be
_MOST = 0.7  # the share of a field's values that must be of its kind


@lru_cache(maxsize=16384)
def kind_of(text: str) -> str:
    """The key of `PATTERNS` that fits a text, or ''.

    >>> kind_of("1 h 30 min"), kind_of("Room 12")
    ('duration', '')
    """
    if len(text) <= _LONGEST and any(map(str.isdigit, text)):
        for kind, pattern in _COMPILED.items():
            if (found := pattern.search(text)) and len(found[1]) >= _COVERED * len(text):
                return kind
    return ""


def shared_kind(texts: Sequence[str]) -> str:
    """The kind of most of a field's values. '12.50' is a time only in a field that is known to hold times."""
    kinds = Counter("" if re.fullmatch(r"\d+\.\d+", text) else kind_of(text) for text in texts)
    return next((kind for kind, count in kinds.most_common(1) if count >= _MOST * len(texts)), "")
