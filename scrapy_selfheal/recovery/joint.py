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
_CLAIMS = 3  # the best columns of each field, which compete for strings
_LEAST_CLAIM = -3  # the score that they need
_ROUNDS = 4  # of belief propagation
_RIVALS = 2  # the likeliest columns of each field, beside which those of the others are judged
_LEAST_RIVAL = 0.05  # the chance that they need

_Claim = tuple[str, int]  # a field, and the number of one of its columns


class Spot(NamedTuple):
    """Where a column's value stands in one record, by the numbers of text nodes."""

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


class _Neighbour(NamedTuple):
    """A likely column of another field."""

    chance: float
    spots: dict[int, Spot]  # by record
    relation: Relation | None  # how the two fields stood to each other on old pages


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


def _shared_out(fields: Mapping[str, FieldChoices], scores: Mapping[str, Array]) -> dict[str, Array]:
    """The chance of each column, given that no two fields have the same string.

    This is belief propagation over assignments: a contested string goes to the field with no good second choice.
    """
    odds = {name: np.exp(np.minimum(columns, 30)) for name, columns in scores.items()}
    left = {name: columns.copy() for name, columns in odds.items()}
    contested = _contested(fields, scores)
    for _ in range(_ROUNDS):
        for (name, n), rivals in contested.items():
            claims = sum(odds[other][k] / (1 + left[other].sum() - left[other][k]) for other, k in rivals)
            left[name][n] = odds[name][n] / (1 + claims)
    return {name: columns / (1 + columns.sum()) for name, columns in left.items()}


def _contested(fields: Mapping[str, FieldChoices], scores: Mapping[str, Array]) -> dict[_Claim, list[_Claim]]:
    """The best columns whose string another field wants too, with those rivals."""
    claims = [
        (name, int(n))
        for name, columns in scores.items()
        for n in np.argsort(-columns, kind="stable")[:_CLAIMS]
        if columns[n] > _LEAST_CLAIM
    ]
    rivals = {claim: [other for other in claims if _collide(fields, claim, other)] for claim in claims}
    return {claim: others for claim, others in rivals.items() if others}


def _collide(fields: Mapping[str, FieldChoices], one: _Claim, other: _Claim) -> bool:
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
    likely = _shared_out(fields, scores)
    leaders = {name: _leaders(options, likely[name]) for name, options in fields.items()}
    tables = {}
    for name, options in fields.items():
        others = [other for other in fields if other != name]
        neighbours = [
            _Neighbour(*leader, options.relations.get(other)) for other in others for leader in leaders[other]
        ]
        support = _support([likely[other] for other in others])
        rows = [
            _relative_features(spots, neighbours, float(chance), options.resemblance) + support
            for spots, chance in zip(options.spots, likely[name], strict=True)
        ]
        tables[name] = np.hstack([options.evidence, np.array(rows).reshape(-1, len(JOINT))])
    return tables


def _leaders(options: FieldChoices, chances: Array) -> list[tuple[float, dict[int, Spot]]]:
    best = np.argsort(-chances, kind="stable")[:_RIVALS]
    return [(float(chances[n]), options.spots[n]) for n in best if chances[n] > _LEAST_RIVAL]


def _support(others: list[Array]) -> list[float]:
    """Given the chances of the other fields' columns: how likely those fields are there, on average and at best."""
    presence = [float(chances.sum()) for chances in others] or [0.7]
    return [sum(presence) / len(presence), max(presence)]


def _relative_features(
    spots: dict[int, Spot], neighbours: list[_Neighbour], chance: float, resemblance: float
) -> list[float]:
    """The JOINT features of one column, but for the last two. `chance` is its own so far."""
    sums, taken, nearest = _RelationSums(), 0.0, []
    for neighbour in neighbours:
        pairs = [(spot, neighbour.spots[number]) for number, spot in spots.items() if number in neighbour.spots]
        for ours, other in pairs:
            weight = neighbour.chance / len(pairs)
            between = max(other.start - ours.stop, ours.start - other.stop, 0)
            taken += weight * _is_taken(ours, other, neighbour.relation) * (1.2 - chance * 0.6)
            if neighbour.chance > 0.3:
                nearest.append(between)
            if neighbour.relation is not None:
                sums.add(ours, other, between, neighbour.relation, weight)
    scale = sums.weights + 0.3
    return [
        sums.order_kept / scale,
        sums.order_broken / scale,
        sums.same_distance / scale,
        sums.further_apart / scale,
        sums.other_gap / scale,
        min(sums.beside, 1),
        min(log1p(min(nearest)), 6) / 3 if nearest else 0.5,
        sums.shares_place,
        min(sums.newly_joined, 1),
        taken,
        *[resemblance * change / scale for change in (sums.order_broken, sums.further_apart, sums.other_gap)],
    ]


@dataclass(slots=True)
class _RelationSums:
    """How a column keeps its field's old relations, summed over the likely columns of the other fields."""

    weights: float = 0.0
    order_kept: float = 0.0
    order_broken: float = 0.0
    same_distance: float = 0.0
    further_apart: float = 0.0
    other_gap: float = 0.0
    beside: float = 0.0
    shares_place: float = 0.0
    newly_joined: float = 0.0

    def add(self, ours: Spot, other: Spot, between: int, relation: Relation, weight: float) -> None:
        """`between` is the number of text nodes between the two spots."""
        order = ((ours.start < other.start) - (ours.start > other.start)) * relation.before
        distance = len(ours.path ^ other.path)
        self.newly_joined += weight * (bool(ours.attribute) and ours.start == other.start and relation.gap > 0)
        # Close neighbours tell more than fields at the other end of the page.
        weight /= 1 + log1p(relation.gap) / 2
        self.weights += weight
        self.order_kept += weight * max(order, 0)
        self.order_broken += weight * max(-order, 0)
        self.same_distance += weight / (1 + abs(distance - relation.distance))
        self.further_apart += weight * min(max(log1p(distance) - log1p(relation.distance), 0), 1.5)
        self.other_gap += weight * min(abs(log1p(abs(ours.start - other.start)) - log1p(relation.gap)), 4) / 2
        self.beside += weight * (relation.gap <= 2 and between <= 1 and order > 0)
        if relation.gap == 0 and relation.distance <= 2:
            self.shares_place += weight * (ours.start == other.start)
