"""Scores the columns of all fields together, by how well they keep the fields' old relative positions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import log1p
from typing import NamedTuple

import numpy as np

from ..page.tree import PageTree
from ..wrapper.model import Relation
from .columns import Column
from .scoring import Array, Weights

JOINT = (
    *("order kept", "order broken", "same distance", "further apart", "other gap", "beside another field"),
    *("far from the others", "still shares a place", "newly shares an element", "taken"),
    *("order broken on a familiar page", "further apart on a familiar page", "other gap on a familiar page"),
    *("support", "best support"),
)
_CLAIMS, _ROUNDS = 3, 4
_RIVALS = 2  # the likeliest columns of each field


class Spot(NamedTuple):
    start: int
    stop: int
    attribute: str
    text: str
    path: frozenset[int]  # its element and all above

    def overlaps(self, other: Spot) -> bool:
        if self.attribute or other.attribute:
            return self[2:] == other[2:]
        meet = self.start < other.stop and other.start < self.stop
        return meet and (self.text in other.text or other.text in self.text)


def spots_of(page: PageTree, column: Column, numbers: list[int]) -> dict[int, Spot]:
    spots = {}
    for number in dict.fromkeys([*numbers, column.firsts[0][0]]):
        if cells := column.cells(number):
            first, last = cells[0].ref, cells[-1].ref
            assert first and last
            spots[number] = Spot(
                first.at,
                page.span(last).stop,
                first.attribute,
                " ".join([cell.text for cell in cells[:20]]),
                frozenset(page.ancestors(first.node)),
            )
    return spots


@dataclass
class FieldChoices:
    """The columns that one field may be."""

    relations: Mapping[str, Relation]
    evidence: Array
    spots: list[dict[int, Spot]]
    resemblance: float  # of the page to those that the field was learned on


def judge(weights: Weights, fields: Mapping[str, FieldChoices]) -> dict[str, Array]:
    """For each field, the score of each of its columns."""
    scores = {name: weights.alone.scores(options.evidence) for name, options in fields.items()}
    tables = joint_evidence(fields, scores)
    return {name: weights.together.scores(table) for name, table in tables.items()}


def shared_out(fields: Mapping[str, FieldChoices], scores: Mapping[str, Array]) -> dict[str, Array]:
    """The chance of each column, given that no two fields have the same string.

    This is belief propagation over assignments: a contested string goes to the field with no good second choice.
    """
    odds = {name: np.exp(np.minimum(own, 30)) for name, own in scores.items()}
    tops = [
        (name, int(n)) for name, own in scores.items() for n in np.argsort(-own, kind="stable")[:_CLAIMS] if own[n] > -3
    ]
    rivals = {top: [other for other in tops if _collide(fields, top, other)] for top in tops}
    left = {name: own.copy() for name, own in odds.items()}
    rounds = _ROUNDS if any(rivals.values()) else 0
    for _ in range(rounds):
        for (name, n), others in rivals.items():
            claims = sum(odds[other][k] / (1 + left[other].sum() - left[other][k]) for other, k in others)
            left[name][n] = odds[name][n] / (1 + claims)
    return {name: own / (1 + own.sum()) for name, own in left.items()}


def _collide(fields: Mapping[str, FieldChoices], one: tuple[str, int], other: tuple[str, int]) -> bool:
    if one[0] == other[0]:
        return False
    ours, theirs = fields[one[0]].spots[one[1]], fields[other[0]].spots[other[1]]
    number = next((number for number in ours if number in theirs), None)
    return number is not None and _is_taken(ours[number], theirs[number], fields[one[0]].relations.get(other[0]))


def _is_taken(ours: Spot, other: Spot, relation: Relation | None) -> bool:
    """Whether two fields claim the same text. Those that shared a string before may take different parts of one."""
    return ours.overlaps(other) and not (relation is not None and relation.gap == 0 and ours.text != other.text)


def joint_evidence(fields: Mapping[str, FieldChoices], scores: Mapping[str, Array]) -> dict[str, Array]:
    """Each field's evidence, with the JOINT columns added."""
    likely = shared_out(fields, scores)
    leaders = {
        name: [(float(likely[name][n]), options.spots[n]) for n in np.argsort(-likely[name], kind="stable")[:_RIVALS]]
        for name, options in fields.items()
    }
    tables = {}
    for name, options in fields.items():
        others = [
            (chance, spots, options.relations.get(other))
            for other in fields
            if other != name
            for chance, spots in leaders[other]
            if chance > 0.05
        ]
        support = [float(likely[other].sum()) for other in fields if other != name] or [0.7]
        rows = [
            [
                *_relative_features(spots, others, float(own), options.resemblance),
                sum(support) / len(support),
                max(support),
            ]
            for spots, own in zip(options.spots, likely[name], strict=True)
        ]
        tables[name] = np.hstack([options.evidence, np.array(rows).reshape(-1, len(JOINT))])
    return tables


def _relative_features(
    spots: dict[int, Spot], others: list[tuple[float, dict[int, Spot], Relation | None]], own: float, resemblance: float
) -> list[float]:
    kept = broken = same = further = gap = beside = shares = joined = taken = weights = 0.0
    nearest = []
    for chance, theirs, relation in others:
        pairs = [(spot, theirs[number]) for number, spot in spots.items() if number in theirs]
        for ours, other in pairs:
            weight = chance / len(pairs)
            between = max(other.start - ours.stop, ours.start - other.stop, 0)
            twins = relation is not None and relation.gap == 0
            taken += weight * _is_taken(ours, other, relation) * (1.2 - own * 0.6)
            if chance > 0.3:
                nearest.append(between)
            if relation is None:
                continue
            order = ((ours.start < other.start) - (ours.start > other.start)) * relation.before
            distance = len(ours.path ^ other.path)
            # Close neighbours tell more than fields at the other end of the page.
            weight /= 1 + log1p(relation.gap) / 2
            weights += weight
            kept += weight * max(order, 0)
            broken += weight * max(-order, 0)
            same += weight / (1 + abs(distance - relation.distance))
            further += weight * min(max(log1p(distance) - log1p(relation.distance), 0), 1.5)
            gap += weight * min(abs(log1p(abs(ours.start - other.start)) - log1p(relation.gap)), 4) / 2
            beside += weight * (relation.gap <= 2 and between <= 1 and order > 0)
            joined += chance / len(pairs) * (bool(ours.attribute) and ours.start == other.start and relation.gap > 0)
            if twins and relation.distance <= 2:
                shares += weight * (ours.start == other.start)
    scale = weights + 0.3
    far = min(log1p(min(nearest)), 6) / 3 if nearest else 0.5
    return [
        kept / scale,
        broken / scale,
        same / scale,
        further / scale,
        gap / scale,
        min(beside, 1),
        far,
        shares,
        min(joined, 1),
        taken,
        *[resemblance * change / scale for change in (broken, further, gap)],
    ]
