"""Finds the times of day in a text, however they are written, and writes others in the same way."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import time
from itertools import pairwise, product
from typing import NamedTuple

from .moments import Moment
from .parsing import hour_of_day

RANGE_MARK = re.compile(r"\s*(?:[-‐‑–—~]|[a-zà]{1,5})\s*")  # a dash, or a short word such as 'to'
_CLOCK = re.compile(
    r"(?<!\d)(?<!\d[.,:])(?P<hour>\d\d?)(?:(?P<mark>[:.h])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
    r"(?:(?P<half>\s?[AaPp](?:\.\s?[Mm]\b\.?|[Mm]\b))|(?P<unit>\s?Uhr\b))?(?![.,:]?\d)"
    r"|\b(?P<noon>(?:12\s)?[Nn]oon)\b"
)
_NOON, _HOURS = 12, 24


class Clock(NamedTuple):
    """A time of day in a text."""

    match: re.Match[str]
    time: time
    has_half: bool  # it says whether it is before noon or after, or the end of its range does

    @property
    def shows_all_hours(self) -> bool:
        """Whether it is surely of a clock with 24 hours."""
        is_telling = self.time.hour > _NOON or self.match[0].startswith("0") or bool(self.match["unit"])
        return is_telling and not self.has_half


def clocks_in(text: str, is_expected: bool = False) -> list[Clock]:
    """A lone '6.30' is a time only where one `is_expected`.

    >>> [str(clock.time) for clock in clocks_in("Room 4, 11-1.30 p.m.")]
    ['11:00:00', '13:30:00']
    """
    matches = [match for match in _CLOCK.finditer(text) if _exists(match)]
    ends = {one: other for one, other in pairwise(matches) if _is_range(one, other)}
    in_ranges = {*ends, *ends.values()}
    clocks = []
    for match in matches:
        if _is_plain(match) or match in in_ranges or (is_expected and match["minute"]):
            clocks.append(_clock(match, ends.get(match)))
    return clocks


def _exists(match: re.Match[str]) -> bool:
    return int(match["hour"] or 0) <= (_NOON if match["half"] else _HOURS - 1)


def _is_plain(match: re.Match[str]) -> bool:
    """Whether it can be nothing but a time."""
    return bool(match["half"] or match["unit"] or match["noon"]) or match["mark"] in (":", "h")


def _is_range(start: re.Match[str], end: re.Match[str]) -> bool:
    if not RANGE_MARK.fullmatch(start.string, start.end(), end.start()):
        return False
    if start["minute"] or _is_plain(start):
        return bool(end["minute"]) or _is_plain(end)
    return bool(end["half"] or end["unit"])


def _clock(match: re.Match[str], end: re.Match[str] | None) -> Clock:
    if match["noon"]:
        return Clock(match, time(_NOON), True)
    hour = hour_of_day(int(match["hour"]), match["half"] or "")
    written = time(hour, int(match["minute"] or 0), int(match["second"] or 0))
    if match["half"] or end is None or not end["half"] or written.hour > _NOON:
        return Clock(match, written, bool(match["half"]))
    morning = written.replace(hour=written.hour % _NOON)
    evening = morning.replace(hour=morning.hour + _NOON)
    return Clock(match, evening if evening <= _clock(end, None).time else morning, True)


def clock_patterns(clocks: Sequence[Clock]) -> tuple[str, ...]:
    """The few patterns that write all these, the commonest first. Sites write '6pm' beside '6:30pm'."""
    left, patterns = [list(_patterns_of(clock)) for clock in clocks if not clock.match["noon"]], []
    while left := [fitting for fitting in left if fitting]:
        [(best, _)] = Counter(pattern for fitting in left for pattern in fitting).most_common(1)
        patterns.append(best)
        left = [fitting for fitting in left if best not in fitting]
    return tuple(patterns)


def _patterns_of(clock: Clock) -> Iterator[str]:
    match = clock.match
    rest = f"{match['mark']}{{minute:02}}" if match["minute"] else ""
    rest += ":{second:02}" if match["second"] else ""
    rest += re.sub("[AaPp]", lambda letter: "{HALF}" if letter[0].isupper() else "{half}", match["half"] or "")
    # A padded hour comes first where nothing tells: it is the one that a slice can rely on.
    hours = product(["hour12"], ("", ":02")) if clock.has_half else product(["hour"], (":02", ""))
    patterns = (f"{{{hour}{padding}}}{rest}{match['unit'] or ''}" for hour, padding in hours)
    return (pattern for pattern in patterns if write_clock(clock.time, pattern) == match[0])


def write_clock(moment: time, pattern: str) -> str | None:
    """None if the pattern has no place for its minutes or seconds."""
    parts = {"hour": moment.hour, "minute": moment.minute, "second": moment.second}
    is_cut_short = any(number and part not in pattern for part, number in parts.items())
    return None if is_cut_short else Moment(parts).render(pattern)
