"""How often a spider crawls, and how long it may stay away before it is overdue."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

_SAME_RUN = timedelta(minutes=10)  # workers and retries that start within this are one run of a schedule
_LEAST_GAPS = 2  # one gap between two runs may be chance
_USUAL_GAPS_ALLOWED = 2  # so that one late run raises no alarm
_WEEKEND = 4  # usual gaps; a pause that is no longer may be part of the schedule, though it has come only once
_LEEWAY = 1.25  # on the longest pause of the schedule
_LEAST_SILENCE = timedelta(hours=1)  # a crawl is stored only when it ends, and a queue may hold it up


class Rhythm(NamedTuple):
    """The schedule that a spider's past crawls show."""

    usual_gap: timedelta
    longest_silence: timedelta  # since the start of the last crawl, that is not yet a reason to worry


def rhythm_of(starts: Iterable[datetime]) -> Rhythm | None:
    """The rhythm of crawls that started at these times, or None if they are too few.

    Nights and weekends are part of a rhythm, and one outage is not.
    """
    gaps = sorted(later - earlier for earlier, later in pairwise(_runs(starts)))
    if len(gaps) < _LEAST_GAPS:
        return None
    usual, longest_that_recurs = gaps[len(gaps) // 2], gaps[-2]
    longest_pause = max(longest_that_recurs, *(gap for gap in gaps if gap <= _WEEKEND * usual))
    return Rhythm(usual, max(_USUAL_GAPS_ALLOWED * usual, _LEEWAY * longest_pause, _LEAST_SILENCE))


def _runs(starts: Iterable[datetime]) -> list[datetime]:
    runs: list[datetime] = []
    for start in sorted(starts):
        if not runs or start - runs[-1] >= _SAME_RUN:
            runs.append(start)
    return runs
