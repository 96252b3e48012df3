"""Slot matching: guess the records, score every (field, column) pair, assign jointly, and abstain when unsure."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from math import inf
from typing import NamedTuple

import numpy as np

from ..page.records import WHOLE_PAGE, Record, records_at
from ..policy import STRONG
from ..values.fields import Row
from .assignment import assign
from .extension import carried, extend
from .inputs import MatchInput
from .outcome import Recovered
from .records import left_out, propose_lone_record, propose_records
from .scoring import Weights, chances, shipped
from .weighing import RecordCandidate, records_signature, score, weigh

_CLEAR = 3.0  # the score of a guess that only an equally promising one has a chance against
_BEHIND = 0.8  # the share of its promise that such a rival needs
_MOST_TRIMMED = 200  # records; among more, a few strays do no harm
_SETTLED = 0.9  # the confidence in a guess, or the chance of a field, from which no other reading is tried
_PLAUSIBLE = 0.25  # the confidence in a list, beyond which an element around it is no record
_LONE_LEAD = 0.2  # in confidence, that one record needs over a list

Scored = list[tuple[float, RecordCandidate]]


def match(inputs: MatchInput, least_confidence: float, weights: Weights | None = None) -> Recovered:
    """A changed page's records, with the values of the fields that are sure enough."""
    is_list = inputs.wrapper.records is not None
    weights = weights or shipped()["list" if is_list else "single"]
    if is_list:
        candidate, confidence = _best_records(inputs, weights)
    else:
        candidate, confidence = _choose(inputs, _scored(inputs, [[WHOLE_PAGE]], weights))
    if candidate is None or confidence < least_confidence:
        return Recovered(confidence=confidence)
    recovered = assign(inputs, extend(inputs, candidate, weights) if is_list else candidate, least_confidence)
    recovered.confidence = confidence
    if recovered.rows:
        _remember(inputs, candidate, confidence)
        if is_list:
            _add_other_design(inputs, candidate, recovered, least_confidence, weights)
    return recovered


def _best_records(inputs: MatchInput, weights: Weights) -> tuple[RecordCandidate | None, float]:
    """The best guess at the records of a list page, with its confidence."""
    scored = list(_lists(inputs, weights))
    candidate, confidence = _choose(inputs, scored)
    if candidate and (trimmed := _without_strays(inputs, candidate, confidence, weights)):
        candidate, confidence = _choose(inputs, scored + _scored(inputs, [trimmed], weights))
    if confidence >= _SETTLED:
        return candidate, confidence
    listed = candidate.records if candidate and confidence > _PLAUSIBLE else []
    lone, lone_confidence = _choose(inputs, _scored(inputs, _lone_records(inputs, listed), weights))
    if lone_confidence > max(confidence, 0.5) + _LONE_LEAD:
        return lone, lone_confidence
    return candidate, confidence


def _lone_records(inputs: MatchInput, listed: Sequence[Record]) -> Iterator[list[Record]]:
    """The guesses at a single record that do not hold several of some listed ones."""
    for records in propose_lone_record(inputs):
        nodes = records[0].nodes(inputs.page)
        if sum(record.head in nodes for record in listed) < 2:
            yield records


def _scored(inputs: MatchInput, options: Iterable[Sequence[Record]], weights: Weights) -> Scored:
    return [
        (score(inputs, candidate, weights), candidate) for candidate in (weigh(inputs, records) for records in options)
    ]


def _lists(inputs: MatchInput, weights: Weights) -> Iterator[tuple[float, RecordCandidate]]:
    """The guesses at a list, with their scores. Weighing is most of the cost, so hopeless ones are left out."""
    leader = _Leader()
    for proposal in propose_records(inputs):
        records = records_at(inputs.page, proposal.heads)
        nodes = {node for record in records for node in record.nodes(inputs.page)}
        if leader.score > _CLEAR and proposal.promise <= leader.promise_needed(nodes, len(records)):
            continue
        [(achieved, candidate)] = _scored(inputs, [records], weights)
        if _is_something_else(candidate):
            continue
        if achieved > leader.score:
            leader = _Leader(achieved, proposal.promise, len(records), nodes, _has_required_fields(inputs, candidate))
        yield achieved, candidate


class _Leader(NamedTuple):
    """The best guess at a list so far."""

    score: float = -inf
    promise: float = 0.0
    size: int = 0  # in records
    nodes: Set[int] = frozenset()
    is_whole: bool = False  # it has all the required fields

    def promise_needed(self, nodes: Set[int], size: int) -> float:
        """What another guess must promise to have a chance. That is less if it may mend a fault of this one."""
        shared, shares = len(nodes & self.nodes), [1.0]
        if shared >= 0.7 * len(self.nodes) and size > 1.3 * self.size:
            shares.append(0.6)  # it divides the same part of the page more finely
        if shared < 0.9 * len(self.nodes):
            is_a_part = shared >= 0.9 * len(nodes)
            shares.append(0.93 if is_a_part else _BEHIND)
        if not self.is_whole and size < self.size:
            shares.append(0.9)  # it may leave out the rows that make the fields patchy
        return min(share * self.promise for share in shares)


def _has_required_fields(inputs: MatchInput, candidate: RecordCandidate) -> bool:
    return all(candidate.likely[model.name].sum() > 0.8 for model in inputs.wrapper.fields if model.required)


def _is_something_else(candidate: RecordCandidate) -> bool:
    """Whether every value stands just where old pages had text that was no value, as in a box of related items."""
    found = [name for name, likely in candidate.likely.items() if likely.sum() > 0.5]
    tops = [
        (candidate.columns[name][n], candidate.evidence[name][n])
        for name in found
        for n in [candidate.likely[name].argmax()]
    ]
    idle = [evidence["place of something else"] > 0.9 for column, evidence in tops if column.slot.accessor[0] != "@"]
    return bool(idle) and all(idle) and not any(evidence["same place"] for _, evidence in tops)


def _without_strays(
    inputs: MatchInput, candidate: RecordCandidate, confidence: float, weights: Weights
) -> list[Record]:
    """Heading and closing rows make every field look patchy. In doubt, the guess is tried again without them."""
    doubtful = confidence < _SETTLED or any(0.05 < likely.sum() < _SETTLED for likely in candidate.likely.values())
    if not doubtful or confidence < 0.2 or len(candidate.records) > _MOST_TRIMMED:
        return []
    kept = set(assign(inputs, carried(inputs, candidate, candidate.records, weights), 0.15).heads)
    records = [record for record in candidate.records if record.head in kept]
    return records if 1 < len(records) < 0.95 * len(candidate.records) else []


def _add_other_design(
    inputs: MatchInput, candidate: RecordCandidate, recovered: Recovered, least_confidence: float, weights: Weights
) -> None:
    """Some records of a list, such as featured ones, may have other mark-up. They get columns of their own."""
    usual = [model.name for model in inputs.wrapper.fields if model.required and model.name in recovered.found]
    if len(usual) < 2:
        return
    poor = _poorly_filled(inputs, candidate, recovered, usual)
    if not poor:
        return
    other, confidence = _choose(inputs, _scored(inputs, [poor], weights))
    if other and confidence > STRONG:
        more = assign(inputs, carried(inputs, other, poor, weights), max(least_confidence, STRONG))
        _add_whole_rows(recovered, more, usual)


def _poorly_filled(
    inputs: MatchInput, candidate: RecordCandidate, recovered: Recovered, usual: list[str]
) -> list[Record]:
    """The records and their look-alikes that have got at most half of the usual fields, though they have the text."""
    page, rows = inputs.page, dict(zip(recovered.heads, recovered.rows, strict=True))
    records = [*candidate.records, *(Record(head, [(0, head)]) for head in left_out(inputs, candidate.records))]
    size = min(page.last[head] - page.first[head] for head in recovered.heads)
    return [
        record
        for record in sorted(records, key=lambda record: record.head)
        if 2 * _filled(rows.get(record.head, {}), usual) <= len(usual)
        and 2 * len(record.texts(page)) >= size
        and not _is_heading(inputs, record)
    ]


def _add_whole_rows(recovered: Recovered, more: Recovered, usual: list[str]) -> None:
    rows = dict(zip(recovered.heads, recovered.rows, strict=True))
    for head, row in zip(more.heads, more.rows, strict=True):
        if _filled(row, usual) >= max(2, 0.75 * len(usual)):
            rows[head] = {name: cells for name, cells in row.items() if name in recovered.found}
    recovered.heads = sorted(rows)
    recovered.rows = [rows[head] for head in recovered.heads]


def _filled(row: Row, names: list[str]) -> int:
    return sum(bool(row.get(name)) for name in names)


def _is_heading(inputs: MatchInput, record: Record) -> bool:
    tags = inputs.page.tags[record.head : inputs.page.end[record.head]]
    return "th" in tags and "td" not in tags


def _choose(inputs: MatchInput, scored: Scored) -> tuple[RecordCandidate | None, float]:
    """The best of some guesses, with the confidence that the records are there."""
    if not scored:
        return None, 0.0
    likely = chances(np.array([achieved for achieved, _ in scored]))
    best = scored[int(likely.argmax())][1]
    # Guesses that cover the same part of the page do not compete: they agree that the records are there.
    page, inside = inputs.page, best.records[len(best.records) // 2].head
    agreeing = [
        any(page.holds(inside, record.head) or inside in record.nodes(page) for record in candidate.records)
        for _, candidate in scored
    ]
    return best, float(likely[agreeing].sum())


def _remember(inputs: MatchInput, candidate: RecordCandidate, confidence: float) -> None:
    """Note what was chosen on this page, for later ones of its layout."""
    chosen: dict[tuple[str, Hashable], float] = {
        (name, column.signature): float(chance)
        for name, columns in candidate.columns.items()
        for column, chance in zip(columns, chances(candidate.scores[name]), strict=True)
        if chance > 0.2
    }
    if inputs.wrapper.records:
        chosen["", records_signature(inputs, candidate.records)] = confidence
    inputs.history.choices.append(chosen)
    inputs.history.note_page(inputs.page)
