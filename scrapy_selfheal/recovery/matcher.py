"""Slot matching: guess the records, score every (field, column) pair, assign jointly, and abstain when unsure."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress
from math import inf

import numpy as np

from ..page.records import WHOLE_PAGE, Record, records_at
from ..policy import STRONG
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

Scored = list[tuple[float, RecordCandidate]]


def match(inputs: MatchInput, least_confidence: float, weights: Weights | None = None) -> Recovered:
    is_list = inputs.wrapper.records is not None
    weights = weights or shipped()["list" if is_list else "single"]
    scored = list(_lists(inputs, weights)) if is_list else _scored(inputs, [[WHOLE_PAGE]], weights)
    candidate, confidence = _choose(inputs, scored)
    if candidate and is_list and (trimmed := _without_strays(inputs, candidate, confidence, weights)):
        candidate, confidence = _choose(inputs, scored + _scored(inputs, [trimmed], weights))
    if is_list and confidence < 0.9:
        # An element around a plausible list is no record.
        heads = [record.head for record in candidate.records] if candidate and confidence > 0.25 else []
        alone = [
            each for each in propose_lone_record(inputs) if sum(h in each[0].nodes(inputs.page) for h in heads) < 2
        ]
        lone, sure = _choose(inputs, _scored(inputs, alone, weights))
        candidate, confidence = (lone, sure) if sure > max(confidence, 0.5) + 0.2 else (candidate, confidence)
    if candidate is None or confidence < least_confidence:
        return Recovered(confidence=confidence)
    result = assign(inputs, extend(inputs, candidate, weights) if is_list else candidate, least_confidence)
    result.confidence = confidence
    if result.rows:
        _remember(inputs, candidate, confidence)
    if result.rows and is_list:
        _add_other_design(inputs, candidate, result, least_confidence, weights)
    return result


def _scored(inputs: MatchInput, options: Iterable[Sequence[Record]], weights: Weights) -> Scored:
    return [
        (score(inputs, candidate, weights), candidate) for candidate in (weigh(inputs, records) for records in options)
    ]


def _lists(inputs: MatchInput, weights: Weights) -> Iterator[tuple[float, RecordCandidate]]:
    """Weighing is most of the cost, so guesses that cannot beat a clear one are left out."""
    best, promise, count, covered = -inf, 0.0, 0, set[int]()
    whole = False
    for proposal in propose_records(inputs):
        records = records_at(inputs.page, proposal.heads)
        nodes = {node for record in records for node in record.nodes(inputs.page)}
        # The chosen guess is later widened to the like elements that it left out.
        shared = len(nodes & covered)
        finer = shared >= 0.7 * len(covered) and len(records) > 1.3 * count and proposal.promise > 0.6 * promise
        rival = shared < 0.9 * len(nodes) and shared < 0.9 * len(covered) and proposal.promise > _BEHIND * promise
        part = shared < 0.9 * len(covered) and shared >= 0.9 * len(nodes) and proposal.promise > 0.93 * promise
        patchy = not whole and len(records) < count and proposal.promise > 0.9 * promise
        if best > _CLEAR and not (finer or rival or part or patchy or proposal.promise > promise):
            continue
        [(own, candidate)] = _scored(inputs, [records], weights)
        if _is_something_else(candidate):
            continue
        if own > best:
            best, promise, count, covered = own, proposal.promise, len(records), nodes
            whole = all(candidate.likely[model.name].sum() > 0.8 for model in inputs.wrapper.fields if model.required)
        yield own, candidate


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
    doubtful = confidence < 0.9 or any(0.05 < likely.sum() < 0.9 for likely in candidate.likely.values())
    if not doubtful or confidence < 0.2 or len(candidate.records) > _MOST_TRIMMED:
        return []
    kept = set(assign(inputs, carried(inputs, candidate, candidate.records, weights), 0.15).heads)
    records = [record for record in candidate.records if record.head in kept]
    return records if 1 < len(records) < 0.95 * len(candidate.records) else []


def _add_other_design(
    inputs: MatchInput, candidate: RecordCandidate, result: Recovered, least_confidence: float, weights: Weights
) -> None:
    """Some records of a list, such as featured ones, may have other mark-up. They get columns of their own."""
    page, rows = inputs.page, dict(zip(result.heads, result.rows, strict=True))
    usual = [model.name for model in inputs.wrapper.fields if model.required and model.name in result.found]
    candidates = [*candidate.records, *(Record(head, [(0, head)]) for head in left_out(inputs, candidate.records))]
    size = min(page.last[head] - page.first[head] for head in result.heads)
    poor = [
        record
        for record in sorted(candidates, key=lambda record: record.head)
        if 2 * sum(bool(rows.get(record.head, {}).get(name)) for name in usual) <= len(usual)
        and 2 * len(record.texts(page)) >= size
        and not _is_heading(inputs, record)
    ]
    if len(usual) < 2 or not poor:
        return
    other, confidence = _choose(inputs, _scored(inputs, [poor], weights))
    if other and confidence > STRONG:
        more = assign(inputs, carried(inputs, other, poor, weights), max(least_confidence, STRONG))
        whole = [sum(bool(row.get(name)) for name in usual) >= max(2, 0.75 * len(usual)) for row in more.rows]
        for head, row in compress(zip(more.heads, more.rows, strict=True), whole):
            rows[head] = {name: cells for name, cells in row.items() if name in result.found}
        result.heads = sorted(rows)
        result.rows = [rows[head] for head in result.heads]


def _is_heading(inputs: MatchInput, record: Record) -> bool:
    page = inputs.page
    return (
        "th" in page.tags[record.head : page.end[record.head]]
        and "td" not in page.tags[record.head : page.end[record.head]]
    )


def _choose(inputs: MatchInput, scored: Scored) -> tuple[RecordCandidate | None, float]:
    if not scored:
        return None, 0.0
    likely = chances(np.array([own for own, _ in scored]))
    best = scored[int(likely.argmax())][1]
    # Guesses that cover the same part of the page do not compete: they agree that the records are there.
    page, inside = inputs.page, best.records[len(best.records) // 2].head
    agreeing = [
        any(page.holds(inside, record.head) or inside in record.nodes(page) for record in candidate.records)
        for _, candidate in scored
    ]
    return best, float(likely[agreeing].sum())


def _remember(inputs: MatchInput, candidate: RecordCandidate, confidence: float) -> None:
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
