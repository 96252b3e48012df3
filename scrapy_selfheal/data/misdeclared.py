"""Edits of a response that is UTF-8 and declares another encoding.

`response.json()` reads it as UTF-8, and `response.text` as it is declared. An edit must be right for both.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Sequence

from ..page.limits import CannotSplice
from .splicing import Splice

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")


def in_declared_encoding(splices: Sequence[Splice], as_utf8: str, as_declared: str) -> list[Splice]:
    """Splices for a response as it reads in UTF-8, made into those for its text in the declared encoding."""
    if _BEYOND_ASCII.split(as_utf8) != _BEYOND_ASCII.split(as_declared):
        raise CannotSplice("it is UTF-8, and the encoding that it declares garbles more than its letters")
    runs = list(zip(_BEYOND_ASCII.finditer(as_utf8), _BEYOND_ASCII.finditer(as_declared), strict=True))
    ends = [0, *(true.end() for true, _ in runs)]
    declared_ends = [0, *(declared.end() for _, declared in runs)]
    # A byte that the declared encoding does not have is read as U+FFFD, which no longer tells which byte it was.
    readings = {true[0]: declared[0] for true, declared in runs if "\ufffd" not in declared[0]}

    def moved(offset: int) -> int:
        nearest = bisect_right(ends, offset) - 1
        return declared_ends[nearest] + offset - ends[nearest]

    def same_bytes_or_escapes(run: re.Match[str]) -> str:
        return readings.get(run[0]) or json.dumps(run[0])[1:-1]

    return [
        Splice(moved(start), moved(end), _BEYOND_ASCII.sub(same_bytes_or_escapes, text)) for start, end, text in splices
    ]
