"""The chance of each pair of an old and a new column, given that none has two partners."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import exp

from ..policy import RUN
from .evidence import Values
from .paths import Path

Weights = dict[Values, dict[Values, float]]  # by old and new column

_ROUNDS = 12


def with_neighbours(weights: Weights, old: Mapping[Path, Values], new: Mapping[Path, Values]) -> Weights:
    """From log odds. Keys that stood in one object mostly still do, and in the same order."""
    chances = _assigned(weights)
    for _ in range(2):
        support = _Neighbours(old, new, chances)
        supported = {
            one: {other: w + support.of(one, other) for other, w in own.items()} for one, own in weights.items()
        }
        chances = _assigned(supported)
    return chances


def _assigned(weights: Weights) -> Weights:
    """By belief propagation, as Williams and Lau (2014) have it for a matching."""
    odds = {old: {new: exp(min(weight, 25)) for new, weight in own.items()} for old, own in weights.items()}
    left = odds  # what is left of them, as other columns claim the same partners
    for _ in range(_ROUNDS):
        claims = {old: _each_against_the_rest(odds[old], own) for old, own in left.items()}
        totals: dict[Values, float] = defaultdict(float)
        for new, claim in (pair for own in claims.values() for pair in own.items()):
            totals[new] += claim
        left = {
            old: {new: odds[old][new] / (1 + max(totals[new] - claim, 0)) for new, claim in own.items()}
            for old, own in claims.items()
        }
    sums = {old: 1 + sum(own.values()) for old, own in left.items()}
    return {old: {new: value / sums[old] for new, value in own.items()} for old, own in left.items()}


def _each_against_the_rest(odds: dict[Values, float], left: dict[Values, float]) -> dict[Values, float]:
    total = sum(left.values())
    return {new: value / (1 + max(total - left[new], 0)) for new, value in odds.items()}


class _Neighbours:
    def __init__(self, old: Mapping[Path, Values], new: Mapping[Path, Values], chances: Weights) -> None:
        self._chances = chances
        self._old, self._new = (
            {(own.holder, own.column.position): own for own in side.values()} for side in (old, new)
        )
        self._sizes = Counter(own.holder for own in chances)
        self._together: dict[tuple[Values | int, int], float] = defaultdict(float)
        for own, partners in chances.items():
            for partner, chance in partners.items():
                self._together[own.holder, partner.holder] += chance
                self._together[own, partner.holder] += chance

    def of(self, old: Values, new: Values) -> float:
        others, shared = (
            self._sizes[old.holder] - 1,
            self._together[old.holder, new.holder] - self._together[old, new.holder],
        )
        together = max(min(shared / min(others, RUN), 1) if others else 0, old.plain[:-1] == new.plain[:-1])
        sides = [self._beside(old, new, side) for side in (-1, 1)]
        return 1.5 * together + 1.2 * (sum(sides) + min(sides)) - 0.7

    def _beside(self, old: Values, new: Values, side: int) -> float:
        ours = self._old.get((old.holder, old.column.position + side))
        theirs = self._new.get((new.holder, new.column.position + side))
        if ours is None or theirs is None:
            return 0.5 * (ours is theirs)
        return self._chances[ours].get(theirs, 0) if ours in self._chances else float(ours.path[-1] == theirs.path[-1])
