"""Tells a real difference between two shares from one that chance would give."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple


class Share(NamedTuple):
    hits: float
    of: float

    @property
    def value(self) -> float:
        return self.hits / self.of if self.of else 0.0

    @property
    def rest(self) -> Share:
        return Share(self.of - self.hits, self.of)


def fall(then: Share, now: Share) -> float:
    """By how many standard errors a share has fallen. From 5 of 5 to 0 of 5 is 3.2."""
    if not then.of or not now.of or then.value <= now.value:
        return 0.0
    both = min((then.hits + now.hits) / (then.of + now.of), 0.999999)
    return (then.value - now.value) / sqrt(both * (1 - both) * (1 / then.of + 1 / now.of))
