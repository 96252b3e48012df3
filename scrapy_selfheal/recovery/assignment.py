"""Turns the chances of columns into values, and leaves out what is not sure enough."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Set
from functools import cache
from statistics import median, mode

import numpy as np

from ..page.text import digest, printable, spread, squeeze
from ..policy import RIVAL, SAME_EVIDENCE, WEAK_EVIDENCE
from ..values.fields import Cell, Row
from ..wrapper.model import FieldModel
from ..wrapper.value_profile import measure
from .columns import Column
from .inputs import MatchInput, value_key
from .outcome import FieldMatch, Recovered
from .scoring import Array
from .weighing import RecordCandidate

NEGLIGIBLE = 0.02

# Each reason, and the features that support it.
_REASONS = {
    "it follows the label '{label}'": ("same label", "label became header", "label names field"),
    "the text before it is still '{before}'": ("same label",),
    "its column is headed '{header}'": ("same header", "label became header", "label names field"),
    "this URL had the same value before": ("recalled",),
    "the spider's selector gives the same": ("spider",),
    "the page's metadata repeats it, as before": ("same exact metadata", "same metadata", "metadata names field"),
    "the stored selector still finds it": ("stored rule",),
    "it stands where the old pages had it": ("aligned",),
    "earlier crawls had the same values": ("seen before",),
    "it has the same form as before": ("same fixed shape", "same kind"),
    "it has the same unit as before": ("same unit",),
    "its text resembles the old values": ("letters alike", "words alike", "same shape"),
    "the mark-up around it has similar names": ("same names", "same rare names", "named after field"),
    "it is a heading, as before": ("both headings",),
    "the tags next to it are unchanged": ("scans",),
}


def assign(inputs: MatchInput, candidate: RecordCandidate, least_confidence: float) -> Recovered:
    """Fill the rows, the best-scored field first. A value's confidence is the sum over the columns that give it."""
    result = Recovered()
    rows: list[Row] = [{} for _ in candidate.records]
    order = sorted(inputs.wrapper.fields, key=lambda model: -candidate.scores[model.name].max(initial=-99))
    for model in order:
        name, likely = model.name, _without_guess(candidate, model.name)
        ranked = [int(n) for n in np.argsort(-likely, kind="stable") if likely[n] > NEGLIGIBLE]
        columns = [(float(likely[n]), candidate.columns[name][n]) for n in ranked]
        choices = _choices(inputs, model, columns, len(rows))
        confidences = [confidence for confidence, cells in choices if cells]
        result.support[name] = _support(inputs, model, columns)
        confidence = median(confidences) if confidences else 0.0
        filled = [(row, cells) for row, (_, cells) in zip(rows, choices, strict=True) if cells]
        clashes = sum(_clashes(inputs, model, row, cells) for row, cells in filled) * 2 > len(filled)
        if confidence < least_confidence or clashes or not filled:
            result.weak_evidence = result.weak_evidence or (bool(likely.sum() > WEAK_EVIDENCE) and not clashes)
            if likely.sum() > 0.5 and not clashes:
                result.doubtful[name] = float(likely.sum())
            continue
        result.found[name] = FieldMatch(confidence, reason(candidate.evidence[name][ranked[0]], columns[0][1]))
        usual = mode(_style(inputs, cells) for _, cells in filled)
        for row, (sure, cells) in zip(rows, choices, strict=True):
            # In a record with other mark-up, something else may stand at the column's place.
            stray = (
                cells
                and _style(inputs, cells) != usual
                and (model.layout_values.is_odd(cells[0].text) or _clashes(inputs, model, row, cells))
            )
            if not cells or (sure >= min(least_confidence, 0.6) and not stray):
                row[name] = cells
    used: set[tuple[int, bool, str]] = set()
    for record, row in zip(candidate.records, rows, strict=True):
        # Records may overlap, but no string of theirs gives two items.
        strings = {
            _string(cells[0]) for name, cells in row.items() if cells and not inputs.wrapper.by_name[name].outside
        }
        fresh = 2 * len(strings & used) <= len(strings)
        if any(row.values()) and fresh and (not record.head or _is_record(inputs, row, rows, result)):
            used |= strings
            result.heads.append(record.head)
            result.rows.append(row)
    return result


def _without_guess(candidate: RecordCandidate, name: str) -> Array:
    """A field's chances. Two columns that differ in nothing but their values and their order get the same."""
    likely, columns, evidence = candidate.likely[name].copy(), candidate.columns[name], candidate.evidence[name]
    tops = np.argsort(-likely, kind="stable")[:2].tolist()
    if len(tops) == 2 and likely[tops[1]] >= RIVAL:
        one, other = (evidence[n] for n in tops)
        places = ({ref.at for _, ref, _ in columns[n].firsts} for n in tops)
        if set.isdisjoint(*places) and all(abs(one[key] - other[key]) <= SAME_EVIDENCE for key in one):
            likely[tops] = likely[tops].mean()
    return likely


def _choices(
    inputs: MatchInput, model: FieldModel, columns: list[tuple[float, Column]], records: int
) -> list[tuple[float, list[Cell]]]:
    """For each record, the likeliest cells and their confidence.

    A column that gives these members and more, or that gives nothing here and mostly the same elsewhere, is no
    rival: it counts in part.
    """
    converts = len(columns) > 1 and model.field.conversion.kind in ("number", "date", "lookup", "url")

    def values(cells: list[Cell]) -> tuple[Hashable, ...]:
        converted = model.field.convert(cells, inputs.page.base) if converts else None
        return tuple(converted or [squeeze(cell.text) for cell in cells])

    table = [[column.cells(number) for _, column in columns] for number in range(records)]
    keys = [list(map(values, row)) for row in table]
    given = [{(number, value) for number, row in enumerate(keys) for value in row[n]} for n in range(len(columns))]
    alike = cache(lambda one, other: _overlap(given[one], given[other]))
    choices: list[tuple[float, list[Cell]]] = []
    for cells, row in zip(table, keys, strict=True):
        votes: dict[tuple[Hashable, ...], float] = defaultdict(float)
        for (chance, _), key in zip(columns, row, strict=True):
            votes[key] += chance
        if not (best := max(votes, key=votes.__getitem__, default=())):
            choices.append((votes[best], []))
            continue
        n = row.index(best)
        shares = (_backing(set(best), set(key)) if key else alike(n, other) for other, key in enumerate(row))
        choices.append((sum(share * chance for share, (chance, _) in zip(shares, columns, strict=True)), cells[n]))
    return choices


def _backing(ours: Set[Hashable], other: Set[Hashable]) -> float:
    """If the other list is right, a part of it is only incomplete; any other member is a wrong value."""
    return _overlap(ours, other) if ours <= other else 0.0


def _overlap(one: Set[Hashable], other: Set[Hashable]) -> float:
    return 2 * len(one & other) / (len(one) + len(other))


def _support(inputs: MatchInput, model: FieldModel, columns: list[tuple[float, Column]]) -> float:
    given, total = inputs.given[model.name], 0.0
    if not given:
        return total
    for chance, column in columns:
        values = {
            value_key(v) for n in column.slot.cells for v in model.field.convert(column.cells(n), inputs.page.base)
        }
        total += chance * sum(count for value, count in given.items() if value in values) / given.total()
    return total


def _clashes(inputs: MatchInput, model: FieldModel, row: Row, cells: list[Cell]) -> bool:
    """Whether a surer field has these very strings, though the two never shared any."""
    ours = _string(cells[0])
    for name, taken in row.items():
        relation, other = model.relations.get(name), inputs.wrapper.by_name[name]
        were_one = relation is not None and relation.gap == 0 and model.cuts == other.cuts
        if not were_one and ours in map(_string, taken):
            return True
    return False


def _style(inputs: MatchInput, cells: list[Cell]) -> str:
    assert cells[0].ref
    return inputs.page.styles[cells[0].ref.node]


def _string(cell: Cell) -> tuple[int, bool, str]:
    assert cell.ref
    return cell.ref.at, cell.ref.is_attribute, cell.text


def _is_record(inputs: MatchInput, row: Row, rows: list[Row], result: Recovered) -> bool:
    """False for headings, adverts and 'more' rows, which lack the usual fields or hold the layout's fixed texts."""
    models = [inputs.wrapper.by_name[name] for name in result.found]
    sample = spread(rows, 20)
    usual = [
        m
        for m in models
        if m.original_values.fill > 0.9 and not m.outside and sum(bool(r.get(m.name)) for r in sample) * 2 > len(sample)
    ]
    faults = lacking = 0.0
    for model in usual:
        cells = row.get(model.name)
        if not cells:
            lacking += 1
        elif cells[0].text.lower() not in model.original_values.known:
            numeric = model.original_values.stats.mean.digits > 0.3 and not measure(cells[0].text).digits
            fixed = digest(cells[0].text.lower()) in inputs.wrapper.template
            faults += 1.0 if fixed else 0.7 * numeric
    return lacking <= len(usual) / 2 and faults + 0.4 * lacking <= 0.34 * len(usual)


def reason(evidence: Mapping[str, float], column: Column) -> str:
    label, header = (
        printable(next(iter(shares), ""), 30) for shares in (column.context.labels, column.context.headers)
    )
    # Text that merely stands before a value is not reported as its caption.
    label, before = (label, "") if column.context.features.labelled > 0.5 else ("", label)
    reasons = [
        text.format(label=label, header=header, before=before)
        for text, names in _REASONS.items()
        if max(evidence[name] for name in names) >= 0.45 and ("{header}" not in text or header)
        if "{before}" not in text or (before and not header)
        if "{label}" not in text or (label and (not header or evidence["same label"] > 0.45))
    ]
    return "; ".join(reasons[:3]) or "it is the only text that fits, beside the other fields"
