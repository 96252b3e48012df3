"""A new `allow` pattern for a LinkExtractor whose links have other addresses now."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from urllib.parse import urlsplit

_DIGITS = re.compile(r"(?:\\d|\[0-9\])(?:[+*]|\{[\d,]+\})?")
_WORD = re.compile(r"(?<![\\\[\w-])[A-Za-z][\w-]+")
_WIDER = (r"\w+", r"[\w-]+", r"[^/]+")


def new_pattern(old: str, wanted: Collection[str], others: Collection[str]) -> str | None:
    """The pattern most like the old that matches all the wanted addresses and no other, if there is one."""
    for pattern in (*_edited(old, wanted), *_from_paths(wanted)):
        try:
            matches = re.compile(pattern).search
        except re.error:
            continue
        if all(map(matches, wanted)) and not any(map(matches, others)):
            return pattern
    return None


def _edited(old: str, wanted: Collection[str]) -> Iterator[str]:
    """The old pattern with other words, with wider classes in the place of digits, or with both."""
    shared = set.intersection(*(set(_WORD.findall(urlsplit(url).path)) for url in wanted))
    lost = [word for word in _WORD.findall(old) if not all(word in url for url in wanted)]
    reworded = [old, *(old.replace(word, new) for word in lost for new in sorted(shared))]
    yield from reworded
    for wider, pattern in product(_WIDER, reworded):
        yield _DIGITS.sub(wider.replace("\\", "\\\\"), pattern)


def _from_paths(wanted: Collection[str]) -> Iterator[str]:
    """A pattern of what several addresses have in common, if their paths are of one length."""
    paths = [urlsplit(url).path.split("/") for url in wanted]
    if len(paths) > 1 and len({len(path) for path in paths}) == 1:
        yield "/".join(_pattern_for(segments) for segments in zip(*paths, strict=True)) + r"(?:\?|$)"


def _pattern_for(segments: Sequence[str]) -> str:
    if len(set(segments)) == 1:
        return re.escape(segments[0])
    return r"\d+" if all(map(str.isdigit, segments)) else "[^/]+"
