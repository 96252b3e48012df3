"""Turns the chances of columns into values, and leaves out what is not sure enough."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from statistics import median, mode

import numpy as np

from ..labelling.schema import Cell, Row
from ..page.text import digest, squeeze
from ..wrapper.content import measure
from ..wrapper.model import FieldModel
from .clues import Clues, value_key
from .columns import Column, spread
from .outcome import Finding, Recovered
from .reasons import reason
from .weighing import Guess

NEGLIGIBLE = 0.02
_GLIMPSE = 0.15


def assign(clues: Clues, guess: Guess, least_confidence: float) -> Recovered:
    """The surest field goes first. A value's confidence adds up the columns that agree on it."""
    result = Recovered()
    rows: list[Row] = [{} for _ in guess.records]
    order = sorted(clues.wrapper.fields, key=lambda model: -guess.scores[model.name].max(initial=-99))
    for model in order:
        name, likely = model.name, guess.likely[model.name]
        ranked = [int(n) for n in np.argsort(-likely, kind="stable") if likely[n] > NEGLIGIBLE]
        columns = [(float(likely[n]), guess.columns[name][n]) for n in ranked]
        choices = [_agreed(clues, model, columns, number) for number in range(len(rows))]
        confidences = [confidence for confidence, cells in choices if cells]
        result.support[name] = _support(clues, model, columns)
        confidence = median(confidences) if confidences else 0.0
        filled = [(row, cells) for row, (_, cells) in zip(rows, choices, strict=True) if cells]
        clashes = sum(_clashes(clues, model, row, cells) for row, cells in filled) * 2 > len(filled)
        if confidence < least_confidence or clashes or not filled:
            result.glimpsed = result.glimpsed or (bool(likely.sum() > _GLIMPSE) and not clashes)
            if likely.sum() > 0.5 and not clashes:
                result.doubtful[name] = float(likely.sum())
            continue
        result.findings[name] = Finding(confidence, reason(guess.evidence[name][ranked[0]], columns[0][1]))
        usual = mode(_style(clues, cells) for _, cells in filled)
        for row, (sure, cells) in zip(rows, choices, strict=True):
            # In a record with other mark-up, something else may stand at the column's place.
            stray = (
                cells
                and _style(clues, cells) != usual
                and (model.form.is_odd(cells[0].text) or _clashes(clues, model, row, cells))
            )
            if not cells or (sure >= min(least_confidence, 0.6) and not stray):
                row[name] = cells
    used: set[tuple[int, bool, str]] = set()
    for record, row in zip(guess.records, rows, strict=True):
        # Records may overlap, but no string of theirs gives two items.
        strings = {
            _string(cells[0]) for name, cells in row.items() if cells and not clues.wrapper.by_name[name].outside
        }
        fresh = 2 * len(strings & used) <= len(strings)
        if any(row.values()) and fresh and (not record.head or _is_record(clues, row, rows, result)):
            used |= strings
            result.heads.append(record.head)
            result.rows.append(row)
    return result


def _agreed(
    clues: Clues, model: FieldModel, columns: list[tuple[float, Column]], number: int
) -> tuple[float, list[Cell]]:
    votes: dict[tuple[Hashable, ...], float] = defaultdict(float)
    cells: dict[tuple[Hashable, ...], list[Cell]] = {}
    converts = len(columns) > 1 and model.field.conversion.kind in ("number", "date", "lookup", "url")
    for chance, column in columns:
        found = column.cells(number)
        values = model.field.convert(found, clues.page.base) if converts else None
        key = tuple(values or [squeeze(cell.text) for cell in found])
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
    ours = _string(cells[0])
    for name, taken in row.items():
        relation = model.relations.get(name)
        if (relation is None or relation.gap > 0) and ours in map(_string, taken):
            return True
    return False


def _style(clues: Clues, cells: list[Cell]) -> str:
    assert cells[0].piece
    return clues.page.styles[cells[0].piece.node]


def _string(cell: Cell) -> tuple[int, bool, str]:
    assert cell.piece
    return cell.piece.at, cell.piece.how[0] == "@", cell.text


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
