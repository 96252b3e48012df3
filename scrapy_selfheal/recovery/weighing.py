"""Scores a record candidate: how likely each column is for each field, and how likely the candidate is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import log

import numpy as np

from ..page.records import Record
from ..page.text import spread
from .columns import Column
from .features import FeatureValues, evidence
from .inputs import MatchInput
from .joint import FieldChoices, judge, spots_of
from .records import left_out, unevenness
from .scoring import Array, Weights, chances, table_of
from .shortlist import list_columns, page_columns

_COMPARED = 12  # records of each candidate that are read to choose among candidates
_ENDORSEMENT = 3.5  # the score that a column gains from being chosen on all earlier pages
_RULED_OUT = -6.0  # the most that a column under another caption scores, beside one under the field's own
_NEGLIGIBLE = 0.02  # the chance of a column that is not read
_MOSTLY_CAPTIONED = 0.85  # the feature 'same caption exactly', above which a column has the field's old caption
# The features of columns that also judge a candidate, averaged over its fields.
_SUMMED = (
    "in fewer records",
    "place of something else",
    "in a section of something else",
    "template",
    "spider, all of it",
    "first of several",
)


@dataclass
class RecordCandidate:
    """One way to divide a page into records, with the columns that each field may be."""

    records: Sequence[Record]
    read: Sequence[Record]  # the sample of them that the columns cover
    columns: dict[str, list[Column]]
    evidence: dict[str, list[FeatureValues]]
    scores: dict[str, Array] = field(default_factory=dict)
    likely: dict[str, Array] = field(default_factory=dict)  # with what earlier pages showed


def likeliest(likely: Array) -> list[int]:
    """Given the chances of a field's columns: the numbers of those that matter, the likeliest first."""
    return [int(n) for n in np.argsort(-likely, kind="stable") if likely[n] > _NEGLIGIBLE]


def weigh(
    inputs: MatchInput, records: Sequence[Record], settled: Mapping[str, list[Column]] | None = None
) -> RecordCandidate:
    """Read a sample of the records; or all of them, given the columns of the fields that a sample settled."""
    inputs.check_time()
    read = spread(records, _COMPARED) if settled is None else records
    sought = [model for model in inputs.wrapper.fields if model.name not in (settled or ())]
    columns = list_columns(inputs, read, sought) if inputs.wrapper.records else page_columns(inputs)
    columns.update(settled or {})
    for column in chain.from_iterable(columns.values()):
        column.scale = len(records) / len(read)
    features = {m.name: [evidence(inputs, m, column) for column in columns[m.name]] for m in inputs.wrapper.fields}
    return RecordCandidate(records, read, columns, features)


def choices_of(inputs: MatchInput, candidate: RecordCandidate, names: list[str]) -> dict[str, FieldChoices]:
    numbers = list(spread(range(len(candidate.read)), 2))
    return {
        model.name: FieldChoices(
            model.relations,
            table_of(candidate.evidence[model.name], names),
            [spots_of(inputs.page, column, numbers) for column in candidate.columns[model.name]],
            inputs.resemblance,
        )
        for model in inputs.wrapper.fields
    }


def score(inputs: MatchInput, candidate: RecordCandidate, weights: Weights) -> float:
    """Fill in the scores of the columns. Returns that of the candidate."""
    options = choices_of(inputs, candidate, weights.alone.names)
    candidate.scores = {
        name: _by_caption(scores, candidate.evidence[name]) for name, scores in judge(weights, options).items()
    }
    for name, columns in candidate.columns.items():
        endorsed = np.array([inputs.history.endorsement(name, column.signature) for column in columns])
        # Pages of one layout repeat the same evidence, so a near tie on all of them is still a near tie.
        endorsed[2 * endorsed > endorsed.max(initial=0)] = endorsed.max(initial=0)
        candidate.likely[name] = chances(candidate.scores[name] + _ENDORSEMENT * endorsed)
    fills = [model.original_values.fill for model in inputs.wrapper.fields]
    tables = [choices.evidence for choices in options.values()]
    row = layout_evidence(inputs, candidate.records)
    row |= field_evidence(fills, list(candidate.scores.values()), tables, weights.alone.names)
    endorsed_records = _ENDORSEMENT * inputs.history.endorsement("", records_signature(inputs, candidate.records))
    return float(weights.records.scores(table_of([row], weights.records.names))[0]) + endorsed_records


def _by_caption(scores: Array, columns: Sequence[FeatureValues]) -> Array:
    """Where a plausible column has the field's exact old caption, none under another caption is its rival."""
    pairs = zip(columns, scores, strict=True)
    if not any(column["same caption exactly"] > _MOSTLY_CAPTIONED and score > 0 for column, score in pairs):
        return scores
    others = [
        not column["same caption exactly"] and max(column["other header"], column["other label"]) > 0.5
        for column in columns
    ]
    return np.where(others, np.minimum(scores, _RULED_OUT), scores)


def records_signature(inputs: MatchInput, records: Sequence[Record]) -> tuple[int, int, int]:
    """What a page's records have in common with the same records on another page."""
    page, record = inputs.page, records[len(records) // 2]
    return page.tag_path[record.head], page.class_path[page.parent[record.head]], len(record.members)


def layout_evidence(inputs: MatchInput, records: Sequence[Record]) -> FeatureValues:
    """The features of a record candidate that do not depend on the fields' scores."""
    page, wrapper, total = inputs.page, inputs.wrapper, len(records)
    heads = [record.head for record in records]
    stored = {page.index.get(head) for head in inputs.extraction.heads}
    others = len(left_out(inputs, records)) if heads[0] else 0
    aligned = set(inputs.aligned.heads)
    ratio = log(total / wrapper.records_per_page)
    return {
        "bias": 1.0,
        "log records": log(min(total, 200)) / 2,
        "one record": float(total == 1),
        "fewer records": min(max(-ratio, 0), 3) / 2,
        "more records": min(max(ratio, 0), 3) / 2,
        "leaves out its like": others / (others + total),
        "uneven": unevenness(page, heads),
        "hidden": sum(page.hidden[head] for head in heads) / total,
        "in menus": sum(page.boilerplate[head] for head in heads) / total,
        "stored rule": sum(head in stored for head in heads) / total,
        "aligned": sum(head in aligned for head in heads) / max(total, len(aligned)),
        **_section_evidence(inputs, heads),
        "mixed heads": 1 - 1 / len({page.class_path[page.parent[head]] for head in heads}),
        "page resemblance": inputs.resemblance,
        "fields": log(len(wrapper.fields)) / 2,
    }


def _section_evidence(inputs: MatchInput, heads: Sequence[int]) -> FeatureValues:
    """Whether some records stand under the old records' headings, or under others."""
    old = inputs.wrapper.sections or frozenset()
    sample = [inputs.sections_of(head) for head in spread(heads, 8)]
    elsewhere = sum(bool(sections) and not sections & old for sections in sample)
    return {
        "same section": sum(bool(sections & old) for sections in sample) / len(sample),
        "its section is another": bool(inputs.sections_here) * elsewhere / len(sample),
    }


def field_evidence(fills: list[float], scores: list[Array], tables: list[Array], names: list[str]) -> FeatureValues:
    """The features of a record candidate that come from its fields' scores."""
    presence = np.array([chances(columns).sum() for columns in scores])
    best = np.array([np.clip(columns.max(initial=-6), -6, 10) for columns in scores]) / 4
    weights = np.array(fills) / sum(fills)
    summed = sum(
        weight * chances(columns) @ table for weight, columns, table in zip(weights, scores, tables, strict=True)
    )
    return {
        "fields found": float(weights @ presence),
        "fields found, in number": log(1 + float(presence.sum())),
        "mean score": float(weights @ best),
        "best score": float(best.max()),
        "second score": float(np.sort(best)[-2:][0]),
        "sure fields": min(float((presence > 0.8).sum()), 4) / 2,
        **{name: float(summed[names.index(name)]) for name in _SUMMED},  # type: ignore[index]
    }
