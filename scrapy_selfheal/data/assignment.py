"""The chance of each pair of an old and a new column, given that none has two partners."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import exp

from .evidence import Values
from .paths import Path

Weights = dict[Values, dict[Values, float]]  # by old and new column

_ROUNDS = 12  # of belief propagation
_NEIGHBOUR_ROUNDS = 2
_MOST_WEIGHT = 25  # beyond this, sums of odds would lose the smaller ones
_ENOUGH_SIBLINGS = 3  # keys that have gone into the same object, for full support


def with_neighbours(weights: Weights, old: Mapping[Path, Values], new: Mapping[Path, Values]) -> Weights:
    """The chance of each pair, from its log odds. Keys that stood in one object mostly still do, and in that order."""
    chances = _assigned(weights)
    for _ in range(_NEIGHBOUR_ROUNDS):
        neighbours = _Neighbours(old, new, chances)
        supported = {
            column: {partner: weight + neighbours.support(column, partner) for partner, weight in partners.items()}
            for column, partners in weights.items()
        }
        chances = _assigned(supported)
    return chances


def _assigned(weights: Weights) -> Weights:
    """Chances from log odds, by belief propagation, as Williams and Lau (2014) have it for a matching."""
    odds = {
        old: {new: exp(min(weight, _MOST_WEIGHT)) for new, weight in partners.items()}
        for old, partners in weights.items()
    }
    left = odds
    for _ in range(_ROUNDS):
        left = _left_by_rivals(odds, left)
    return {old: _as_chances(partners) for old, partners in left.items()}


def _left_by_rivals(odds: Weights, left: Weights) -> Weights:
    """What is left of the odds after one more round, as other columns claim the same partners."""
    claims = {old: _claims(odds[old], partners) for old, partners in left.items()}
    totals: dict[Values, float] = defaultdict(float)
    for partners in claims.values():
        for new, claim in partners.items():
            totals[new] += claim
    return {
        old: {new: odds[old][new] / (1 + max(totals[new] - claim, 0)) for new, claim in partners.items()}
        for old, partners in claims.items()
    }


def _claims(odds: dict[Values, float], left: dict[Values, float]) -> dict[Values, float]:
    """How much an old column wants each partner: the more, the less is left of its other choices."""
    total = sum(left.values())
    return {new: value / (1 + max(total - left[new], 0)) for new, value in odds.items()}


def _as_chances(odds: dict[Values, float]) -> dict[Values, float]:
    total = 1 + sum(odds.values())  # the 1 is for having no partner
    return {new: value / total for new, value in odds.items()}


class _Neighbours:
    """What the likely partners of the keys around an old column say about its own."""

    def __init__(self, old: Mapping[Path, Values], new: Mapping[Path, Values], chances: Weights) -> None:
        self._chances = chances
        self._old, self._new = _by_position(old), _by_position(new)
        self._sizes = Counter(column.holder for column in chances)
        # By an old column or a whole old object, and a new object: the chances of having gone there.
        self._together: dict[tuple[Values | int, int], float] = defaultdict(float)
        for column, partners in chances.items():
            for partner, chance in partners.items():
                self._together[column.holder, partner.holder] += chance
                self._together[column, partner.holder] += chance

    def support(self, old: Values, new: Values) -> float:
        """The log odds to add to a pair."""
        siblings = self._sizes[old.holder] - 1
        shared = self._together[old.holder, new.holder] - self._together[old, new.holder]
        share = min(shared / min(siblings, _ENOUGH_SIBLINGS), 1) if siblings else 0
        together = max(share, old.plain[:-1] == new.plain[:-1])
        sides = [self._same_neighbour(old, new, side) for side in (-1, 1)]
        return 1.5 * together + 1.2 * (sum(sides) + min(sides)) - 0.7

    def _same_neighbour(self, old: Values, new: Values, side: int) -> float:
        ours = self._old.get((old.holder, old.column.position + side))
        theirs = self._new.get((new.holder, new.column.position + side))
        if ours is None or theirs is None:
            return 0.5 * (ours is theirs)
        if ours in self._chances:
            return self._chances[ours].get(theirs, 0)
        return float(ours.path[-1] == theirs.path[-1])


def _by_position(columns: Mapping[Path, Values]) -> dict[tuple[int, int], Values]:
    return {(values.holder, values.column.position): values for values in columns.values()}
