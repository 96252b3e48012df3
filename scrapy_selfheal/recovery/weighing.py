"""Weighs one guess at the records: how likely each column is for each field, and how likely the guess is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import log

import numpy as np

from ..page.records import Record
from .clues import Clues
from .columns import Column, spread
from .evidence import Evidence, evidence
from .guesses import left_out, unevenness
from .joint import Options, judge, spots_of
from .scoring import Array, Weights, chances, table_of
from .shortlist import list_columns, page_columns

_COMPARED = 12  # records of each guess that are read to choose among guesses
_ENDORSEMENT = 3.5  # the score that a column gains from being chosen on all earlier pages
_SUMMED = (
    "in fewer records",
    "place of something else",
    "in a section of something else",
    "template",
    "spider, all of it",
    "first of several",
    "letters alike",
)


@dataclass
class Guess:
    """One guess at the records, with the columns that each field may be."""

    records: Sequence[Record]
    read: Sequence[Record]  # the sample of them that the columns cover
    columns: dict[str, list[Column]]
    evidence: dict[str, list[Evidence]]
    scores: dict[str, Array] = field(default_factory=dict)
    likely: dict[str, Array] = field(default_factory=dict)  # with what earlier pages showed


def weigh(clues: Clues, records: Sequence[Record], settled: Mapping[str, list[Column]] | None = None) -> Guess:
    """Read a sample of the records; or all of them, given the columns of the fields that a sample settled."""
    clues.check_time()
    read = spread(records, _COMPARED) if settled is None else records
    sought = [model for model in clues.wrapper.fields if model.name not in (settled or ())]
    columns = (list_columns(clues, read, sought) if clues.wrapper.records else page_columns(clues)) | dict(
        settled or {}
    )
    for column in (column for found in columns.values() for column in found):
        column.scale = len(records) / len(read)
    found = {m.name: [evidence(clues, m, column) for column in columns[m.name]] for m in clues.wrapper.fields}
    return Guess(records, read, columns, found)


def options_of(clues: Clues, guess: Guess, names: list[str]) -> dict[str, Options]:
    numbers = list(spread(range(len(guess.read)), 2))
    return {
        model.name: Options(
            model.relations,
            table_of(guess.evidence[model.name], names),
            [spots_of(clues.page, column, numbers) for column in guess.columns[model.name]],
            clues.resemblance,
        )
        for model in clues.wrapper.fields
    }


def score(clues: Clues, guess: Guess, weights: Weights) -> float:
    """Fill in the scores of the columns. Returns that of the guess."""
    options = options_of(clues, guess, weights.alone.names)
    guess.scores = judge(weights, options)
    for name, columns in guess.columns.items():
        endorsed = [
            clues.experience.endorsement(name, column.signature) for column in columns if clues.experience.choices
        ]
        guess.likely[name] = chances(guess.scores[name] + _ENDORSEMENT * np.array(endorsed or 0))
    fills, tables = [model.taught.fill for model in clues.wrapper.fields], [each.evidence for each in options.values()]
    row = layout_evidence(clues, guess.records)
    row |= field_evidence(fills, list(guess.scores.values()), tables, weights.alone.names)
    endorsed_records = _ENDORSEMENT * clues.experience.endorsement("", records_signature(clues, guess.records))
    return float(weights.records.scores(table_of([row], weights.records.names))[0]) + endorsed_records


def records_signature(clues: Clues, records: Sequence[Record]) -> tuple[int, int, int]:
    """What a page's records have in common with the same records on another page."""
    page, record = clues.page, records[len(records) // 2]
    return page.route[record.head], page.look[page.parent[record.head]], len(record.members)


def layout_evidence(clues: Clues, records: Sequence[Record]) -> Evidence:
    """The evidence for a guess at the records that does not depend on the fields' scores."""
    page, wrapper, total = clues.page, clues.wrapper, len(records)
    heads = [record.head for record in records]
    stored = {page.index.get(head) for head in clues.extraction.heads}
    others = len(left_out(clues, records)) if heads[0] else 0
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
        "in menus": sum(page.furniture[head] for head in heads) / total,
        "stored rule": sum(head in stored for head in heads) / total,
        "mixed heads": 1 - 1 / len({page.look[page.parent[head]] for head in heads}),
        "page resemblance": clues.resemblance,
        "fields": log(len(wrapper.fields)) / 2,
    }


def field_evidence(fills: list[float], scores: list[Array], tables: list[Array], names: list[str]) -> Evidence:
    """The evidence for a guess at the records that its fields give."""
    found = np.array([chances(own).sum() for own in scores])
    best = np.array([np.clip(own.max(initial=-6), -6, 10) for own in scores]) / 4
    weights = np.array(fills) / sum(fills)
    summed = sum(w * chances(own) @ table for w, own, table in zip(weights, scores, tables, strict=True))
    return {
        "fields found": float(weights @ found),
        "fields found, in number": log(1 + float(found.sum())),
        "mean score": float(weights @ best),
        "best score": float(best.max()),
        "second score": float(np.sort(best)[-2:][0]),
        "sure fields": min(float((found > 0.8).sum()), 4) / 2,
        **{name: float(summed[names.index(name)]) for name in _SUMMED},  # type: ignore[index]
    }
