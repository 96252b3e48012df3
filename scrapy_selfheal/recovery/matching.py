"""Slot matching: guess the records, score every (field, column) pair, assign jointly, and abstain when unsure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log
from statistics import mean

import numpy as np

from ..labelling.schema import Cell, Row
from ..page.records import WHOLE_PAGE, Record
from ..page.text import digest, squeeze
from ..wrapper.content import measure
from ..wrapper.model import FieldModel
from .clues import Clues, value_key
from .columns import Column, spread
from .evidence import Evidence, evidence
from .guesses import guess_lone_record, guess_records
from .joint import Options, judge, spots_of
from .outcome import Finding, Recovered
from .reasons import reason
from .scoring import Array, Weights, chances, shipped
from .shortlist import list_columns, page_columns

_COMPARED = 12  # records of each guess that are read to choose among guesses
_ENDORSEMENT = 2.5  # the score that a column gains from being chosen on all earlier pages
_NEGLIGIBLE = 0.01


@dataclass
class Guess:
    """One guess at the records, with the columns that each field may be."""

    records: Sequence[Record]
    total: int  # how many records there are, if `records` is a sample
    columns: dict[str, list[Column]]
    evidence: dict[str, list[Evidence]]
    scores: dict[str, Array] = field(default_factory=dict)
    likely: dict[str, Array] = field(default_factory=dict)


def weigh(clues: Clues, records: Sequence[Record], sampled: bool) -> Guess:
    clues.check_time()
    read = spread(records, _COMPARED) if sampled else records
    columns = list_columns(clues, read) if clues.wrapper.records else page_columns(clues)
    for column in (column for found in columns.values() for column in found):
        column.scale = len(records) / len(read)
    found = {m.name: [evidence(clues, m, column) for column in columns[m.name]] for m in clues.wrapper.fields}
    return Guess(read, len(records), columns, found)


def options_of(clues: Clues, guess: Guess, names: list[str]) -> dict[str, Options]:
    numbers = list(spread(range(len(guess.records)), 3))
    return {
        model.name: Options(
            model.relations,
            np.array([[row[name] for name in names] for row in guess.evidence[model.name]]).reshape(-1, len(names)),
            [spots_of(clues.page, column, numbers) for column in guess.columns[model.name]],
        )
        for model in clues.wrapper.fields
    }


def _score(clues: Clues, guess: Guess, weights: Weights) -> Guess:
    guess.scores = judge(weights, options_of(clues, guess, weights.alone.names))
    for name, columns in guess.columns.items():
        endorsed = [clues.experience.endorsement(name, column.signature) for column in columns]
        guess.likely[name] = chances(guess.scores[name] + _ENDORSEMENT * np.array(endorsed))
    return guess


def layout_evidence(clues: Clues, records: Sequence[Record], total: int) -> Evidence:
    """The evidence for a guess at the records that does not depend on the fields' scores."""
    page, wrapper = clues.page, clues.wrapper
    heads = [record.head for record in records]
    stored = {page.index.get(head) for head in clues.extraction.heads}
    ratio = log(total / wrapper.records_per_page)
    return {
        "bias": 1.0,
        "log records": log(min(total, 200)) / 2,
        "one record": float(total == 1),
        "fewer records": min(max(-ratio, 0), 3) / 2,
        "more records": min(max(ratio, 0), 3) / 2,
        "hidden": mean(page.hidden[head] for head in heads),
        "in menus": mean(page.furniture[head] for head in heads),
        "stored rule": mean(head in stored for head in heads),
        "mixed heads": 1 - 1 / len({page.look[page.parent[head]] for head in heads}),
        "page resemblance": clues.resemblance,
        "fields": log(len(wrapper.fields)) / 2,
    }


_SUMMED = (
    "in fewer records",
    "place of something else",
    "template",
    "spider, all of it",
    "same label",
    "letters alike",
)


def field_evidence(fills: list[float], scores: list[Array], tables: list[Array], names: list[str]) -> Evidence:
    """The evidence for a guess at the records that its fields give."""
    found = np.array([chances(own).sum() for own in scores])
    best = np.array([np.clip(own.max(initial=-6), -6, 10) for own in scores]) / 4
    weights = np.array(fills) / sum(fills)
    summed = sum(w * chances(own) @ table for w, own, table in zip(weights, scores, tables, strict=True))
    return {
        "fields found": float(weights @ found),
        "mean score": float(weights @ best),
        "best score": float(best.max()),
        "second score": float(np.sort(best)[-2:][0]),
        "sure fields": min(float((found > 0.8).sum()), 4) / 2,
        **{name: float(summed[names.index(name)]) for name in _SUMMED},  # type: ignore[index]
    }


def match(clues: Clues, least_confidence: float, weights: Weights | None = None) -> Recovered:
    wrapper = clues.wrapper
    weights = weights or shipped()["list" if wrapper.records else "single"]
    guesses = guess_records(clues) if wrapper.records else [[WHOLE_PAGE]]
    records, guess, confidence = _choose(clues, guesses, weights)
    if wrapper.records and confidence < 0.9:
        lone = _choose(clues, guess_lone_record(clues), weights)
        records, guess, confidence = lone if lone[2] > max(confidence, 0.5) + 0.2 else (records, guess, confidence)
    if guess is None or confidence < least_confidence:
        return Recovered(confidence=confidence)
    if len(guess.records) < len(records):
        guess = _score(clues, weigh(clues, records, sampled=False), weights)
    result = _assign(clues, guess, least_confidence)
    result.confidence = confidence
    if result.rows:
        chosen = {
            (name, column.signature): float(chance)
            for name, columns in guess.columns.items()
            for column, chance in zip(columns, chances(guess.scores[name]), strict=True)
            if chance > 0.2
        }
        clues.experience.choices.append(chosen)
        clues.experience.note_page(clues.page)
    return result


def _choose(clues: Clues, options: list[list[Record]], weights: Weights) -> tuple[list[Record], Guess | None, float]:
    guesses = [_score(clues, weigh(clues, records, sampled=True), weights) for records in options]
    if not guesses:
        return [], None, 0.0
    fills, names = [model.taught.fill for model in clues.wrapper.fields], weights.alone.names
    rows = [
        layout_evidence(clues, guess.records, guess.total)
        | field_evidence(
            fills, list(guess.scores.values()), [weights.alone.table(e) for e in guess.evidence.values()], names
        )
        for guess in guesses
    ]
    likely = chances(weights.records.scores(weights.records.table(rows)))
    best = int(likely.argmax())
    # Guesses that cover the same part of the page do not compete: they agree that the records are there.
    page, inside = clues.page, options[best][len(options[best]) // 2].head
    agreeing = [
        any(page.holds(r.head, inside) or page.holds(inside, r.head) or inside in r.nodes(page) for r in o)
        for o in options
    ]
    return options[best], guesses[best], float(likely[agreeing].sum())


def _assign(clues: Clues, guess: Guess, least_confidence: float) -> Recovered:
    """The surest field goes first. A value's confidence adds up the columns that agree on it."""
    result = Recovered()
    rows: list[Row] = [{} for _ in guess.records]
    order = sorted(clues.wrapper.fields, key=lambda model: -guess.scores[model.name].max(initial=-99))
    for model in order:
        name, likely = model.name, guess.likely[model.name]
        ranked = [int(n) for n in np.argsort(-likely, kind="stable") if likely[n] > _NEGLIGIBLE]
        columns = [(float(likely[n]), guess.columns[name][n]) for n in ranked]
        choices = [_agreed(columns, number) for number in range(len(rows))]
        confidences = [confidence for confidence, cells in choices if cells]
        result.support[name] = _support(clues, model, columns)
        confidence = float(np.median(confidences)) if confidences else 0.0
        filled = [(row, cells) for row, (_, cells) in zip(rows, choices, strict=True) if cells]
        clashes = sum(_clashes(clues, model, row, cells) for row, cells in filled) * 2 > len(filled)
        if confidence < least_confidence or clashes:
            if likely.sum() > 0.5 and not clashes:
                result.doubtful[name] = float(likely.sum())
            continue
        result.findings[name] = Finding(confidence, reason(guess.evidence[name][ranked[0]], columns[0][1]))
        for row, (sure, cells) in zip(rows, choices, strict=True):
            if not cells or sure >= min(least_confidence, 0.6):
                row[name] = cells
    for record, row in zip(guess.records, rows, strict=True):
        if any(row.values()) and (not record.head or _is_record(clues, row, rows, result)):
            result.heads.append(record.head)
            result.rows.append(row)
    return result


def _agreed(columns: list[tuple[float, Column]], number: int) -> tuple[float, list[Cell]]:
    votes: dict[tuple[str, ...], float] = defaultdict(float)
    cells: dict[tuple[str, ...], list[Cell]] = {}
    for chance, column in columns:
        found = column.cells(number)
        key = tuple([squeeze(cell.text) for cell in found])
        votes[key] += chance
        cells.setdefault(key, found)
    best = max(votes, key=votes.__getitem__, default=())
    return votes[best], cells.get(best, [])


def _support(clues: Clues, model: FieldModel, columns: list[tuple[float, Column]]) -> float:
    given, total = clues.given[model.name], 0.0
    for chance, column in columns if given else ():
        values = {
            value_key(v) for n in column.slot.cells for v in model.field.convert(column.cells(n), clues.page.base)
        }
        total += chance * sum(count for value, count in given.items() if value in values) / given.total()
    return total


def _clashes(clues: Clues, model: FieldModel, row: Row, cells: list[Cell]) -> bool:
    """Whether a surer field has these very strings, though the two never shared any."""
    ours = cells[0]
    for name, taken in row.items():
        relation = model.relations.get(name)
        if relation is None or relation.gap > 0:
            for cell in taken:
                if ours.piece and cell.piece and (ours.piece.at, ours.text) == (cell.piece.at, cell.text):
                    if (ours.piece.how[0] == "@") == (cell.piece.how[0] == "@"):
                        return True
    return False


def _is_record(clues: Clues, row: Row, rows: list[Row], result: Recovered) -> bool:
    """Headings, adverts and 'more' rows stand among records, but lack their fields or hold fixed words."""
    models = [clues.wrapper.by_name[name] for name in result.findings]
    sample = spread(rows, 20)
    usual = [
        m
        for m in models
        if m.taught.fill > 0.9 and not m.outside and sum(bool(r.get(m.name)) for r in sample) * 2 > len(sample)
    ]
    faults = lacking = 0.0
    for model in usual:
        cells = row.get(model.name)
        if not cells:
            lacking += 1
        elif cells[0].text.lower() not in model.taught.known:
            numeric = model.taught.texture.mean.digits > 0.3 and not measure(cells[0].text).digits
            fixed = digest(cells[0].text.lower()) in clues.wrapper.template
            faults += 1.0 if fixed else 0.7 * numeric
    return lacking <= len(usual) / 2 and faults + 0.4 * lacking <= 0.34 * len(usual)
