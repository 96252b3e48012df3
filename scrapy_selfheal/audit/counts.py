"""Whether a crawl gave too few of one output, by how many the last good crawls gave."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from statistics import median

STEADY_CRAWLS = 3  # after which it is known how much a count varies
_LEAST, _LEAST_WHEN_STEADY, _LEAST_WHEN_HEALED = 0.6, 0.75, 0.95  # as a share of the usual count
_MANY = 10  # from which a day with none is no chance
_STEPS = 3  # how many times its largest step a count may fall by chance
_TRICKLE = 3  # how many times less than ever before a source gives that has dried up


def _step(counts: Sequence[float]) -> float:
    """The largest change from one crawl to the next."""
    return max((abs(one - other) for one, other in pairwise(counts)), default=0)


def is_short_when_healed(counts: Sequence[float], count: float) -> bool:
    if count == 0 and min(counts) > 0:
        return True
    return count < _LEAST_WHEN_HEALED * min(median(counts), counts[-1]) - _step(counts) - 1


def is_short_for_a_stock(counts: Sequence[float], count: float) -> bool:
    """For lasting records, as those of a catalogue are."""
    usual, step = median(counts), _step(counts)
    if len(counts) > 1 and count < _LEAST_WHEN_STEADY * usual - _STEPS * step - 1:
        return True
    return count < _LEAST * usual - step - 1


def is_short_for_a_stream(counts: Sequence[float], count: float) -> bool:
    """For records that are new each day, of which a quiet day has few."""
    return count < _LEAST * median(counts) - _STEPS * _step(counts) - sqrt(median(counts))


def stays_empty(counts: Sequence[float]) -> bool:
    """Whether the last crawls all gave none, where an earlier one gave some."""
    return any(counts) and not any(counts[-STEADY_CRAWLS:])


def were_always_many(counts: Sequence[float], are_lasting: bool = False) -> bool:
    """Whether a day with none is no chance. Two crawls show that of records which `are_lasting`."""
    is_told = are_lasting or len(counts) >= STEADY_CRAWLS
    return is_told and min(counts) >= _MANY and max(counts) <= 2 * min(counts)


def has_dried_up(counts: Sequence[float], count: float) -> bool:
    """Whether none came where there always were many, or too many days in a row were quiet."""
    if count == 0 and were_always_many(counts):
        return True
    earlier, latest = counts[:-STEADY_CRAWLS], counts[-STEADY_CRAWLS:]
    return len(earlier) > 1 and max(*latest, count) < min(earlier) / _TRICKLE
