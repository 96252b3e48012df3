"""Turns the chances of columns into values, and leaves out what is not sure enough."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Set
from functools import cache
from statistics import median, mode

import numpy as np

from ..page.text import digest, printable, spread, squeeze
from ..values.fields import Cell, Row
from ..wrapper.model import FieldModel
from ..wrapper.value_profile import measure
from .columns import Column
from .inputs import MatchInput, value_key
from .outcome import FieldMatch, Recovered
from .scoring import Array
from .weighing import RecordCandidate, likeliest

_ENOUGH_FOR_ONE_VALUE = 0.6  # the confidence that a single value needs, once its field is accepted
_LEAST_SUPPORT = 0.45  # of a feature, for it to be given as a reason
_MOST_REASONS = 3
_SAMPLED_ROWS = 20  # that show which fields are usual on a page
_RIVAL = 0.1  # the least chance of a column that may be as good as the best
_CLOSE = 0.2  # the least chance of a line that a stored rule may settle on
_MOSTLY_RULED = 0.9  # the share of a column's values that a stored rule must give, to be the one that it reads
_SAME_EVIDENCE = 0.25  # the most that any feature of two columns differs by, if only their order tells them apart
_WEAK_EVIDENCE = 0.15  # the chance of a field that we leave out, from which later pages are waited for

_Choice = tuple[float, list[Cell]]  # one record's cells for a field, with their confidence
_Ranked = list[tuple[float, Column]]  # a field's columns with their chances, the likeliest first
_Values = tuple[Hashable, ...]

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
    assignment = _Assignment(inputs, candidate, least_confidence)
    for model in sorted(inputs.wrapper.fields, key=lambda model: -candidate.scores[model.name].max(initial=-99)):
        assignment.add_field(model)
    assignment.keep_records()
    return assignment.recovered


class _Assignment:
    def __init__(self, inputs: MatchInput, candidate: RecordCandidate, least_confidence: float) -> None:
        self._inputs, self._candidate, self._least = inputs, candidate, least_confidence
        self._rows: list[Row] = [{} for _ in candidate.records]
        self.recovered = Recovered()

    def add_field(self, model: FieldModel) -> None:
        """Put a field's values into the rows, or note how near it came."""
        name, likely = model.name, _without_guess(self._candidate, model.name)
        if self._inputs.extraction.places.get(name) and not model.field.many:
            likely = _with_line_of_rule(self._candidate, name, likely)
        ranked = likeliest(likely)
        columns = [(float(likely[n]), self._candidate.columns[name][n]) for n in ranked]
        choices = _choices(self._inputs, model, columns, len(self._rows))
        self.recovered.support[name] = _support(self._inputs, model, columns)
        if self._mostly_clash(model, choices):
            return
        confidences = [confidence for confidence, cells in choices if cells]
        if not confidences or (confidence := median(confidences)) < self._least:
            self._abstain(name, float(likely.sum()))
            return
        why = _reason(self._candidate.evidence[name][ranked[0]], columns[0][1])
        self.recovered.found[name] = FieldMatch(confidence, why)
        self._fill(model, choices)

    def _mostly_clash(self, model: FieldModel, choices: list[_Choice]) -> bool:
        pairs = zip(self._rows, choices, strict=True)
        clashes = [_clashes(self._inputs, model, row, cells) for row, (_, cells) in pairs if cells]
        return 2 * sum(clashes) > len(clashes)

    def _abstain(self, name: str, chance: float) -> None:
        if chance > _WEAK_EVIDENCE:
            self.recovered.weak_evidence = True
        if chance > 0.5:
            self.recovered.doubtful[name] = chance

    def _fill(self, model: FieldModel, choices: list[_Choice]) -> None:
        usual_style = mode(_style(self._inputs, cells) for _, cells in choices if cells)
        least = min(self._least, _ENOUGH_FOR_ONE_VALUE)
        for row, (confidence, cells) in zip(self._rows, choices, strict=True):
            if not cells or (confidence >= least and not self._is_stray(model, row, cells, usual_style)):
                row[model.name] = cells

    def _is_stray(self, model: FieldModel, row: Row, cells: list[Cell], usual_style: str) -> bool:
        """In a record with other mark-up, something else may stand at the column's place."""
        if _style(self._inputs, cells) == usual_style:
            return False
        return model.layout_values.is_odd(cells[0].text) or _clashes(self._inputs, model, row, cells)

    def keep_records(self) -> None:
        """Add the rows that are records to the outcome."""
        usual = self._usual_fields()
        used: set[tuple[int, bool, str]] = set()
        for record, row in zip(self._candidate.records, self._rows, strict=True):
            strings = self._strings_inside(row)
            # Records may overlap, but no string of theirs gives two items.
            if not any(row.values()) or 2 * len(strings & used) > len(strings):
                continue
            is_whole_page = not record.head
            if is_whole_page or _is_record(self._inputs, row, usual):
                used |= strings
                self.recovered.heads.append(record.head)
                self.recovered.rows.append(row)

    def _strings_inside(self, row: Row) -> set[tuple[int, bool, str]]:
        models = self._inputs.wrapper.by_name
        return {_string(cells[0]) for name, cells in row.items() if cells and not models[name].outside}

    def _usual_fields(self) -> list[FieldModel]:
        """The fields that nearly all old records had, and most of these rows."""
        models = [self._inputs.wrapper.by_name[name] for name in self.recovered.found]
        sample = spread(self._rows, _SAMPLED_ROWS)
        return [
            model
            for model in filter(is_in_most_records, models)
            if 2 * sum(bool(row.get(model.name)) for row in sample) > len(sample)
        ]


def is_in_most_records(model: FieldModel) -> bool:
    return model.original_values.fill > 0.9 and not model.outside


def _without_guess(candidate: RecordCandidate, name: str) -> Array:
    """A field's chances. Two columns that differ in nothing but their values and their order get the same."""
    likely, columns, evidence = candidate.likely[name].copy(), candidate.columns[name], candidate.evidence[name]
    tops = np.argsort(-likely, kind="stable")[:2].tolist()
    if len(tops) == 2 and likely[tops[1]] >= _RIVAL:
        one, other = (evidence[n] for n in tops)
        places = ({ref.at for _, ref, _ in columns[n].firsts} for n in tops)
        if set.isdisjoint(*places) and all(abs(one[key] - other[key]) <= _SAME_EVIDENCE for key in one):
            likely[tops] = likely[tops].mean()
    return likely


def _with_line_of_rule(candidate: RecordCandidate, name: str, likely: Array) -> Array:
    """A field's chances. Where lines of one element are close rivals, the one that its stored rule reads gets all."""
    columns, evidence = candidate.columns[name], candidate.evidence[name]
    ruled = [n for n in likeliest(likely) if evidence[n]["stored rule"] > _MOSTLY_RULED and likely[n] >= _CLOSE]
    if not ruled or not (holders := _holders_of_lines(columns[ruled[0]])):
        return likely
    lines = [n for n, column in enumerate(columns) if _mostly_among(_holders_of_lines(column), holders)]
    settled = likely.copy()
    settled[lines] = 0
    settled[ruled[0]] = likely[lines].sum()
    return settled


def _holders_of_lines(column: Column) -> set[int]:
    """The elements of which a column takes one text among several."""
    return {refs[0].node for refs in column.slot.cells.values() if refs[0].is_text_node}


def _mostly_among(some: Set[int], others: Set[int]) -> bool:
    return 2 * len(some & others) > len(some)


def _choices(inputs: MatchInput, model: FieldModel, columns: _Ranked, records: int) -> list[_Choice]:
    """For each record, the likeliest cells and their confidence."""
    converts = len(columns) > 1 and model.field.conversion.kind in ("number", "date", "lookup", "url")

    def values_of(cells: list[Cell]) -> _Values:
        converted = model.field.convert(cells, inputs.page.base) if converts else None
        return tuple(converted or [squeeze(cell.text) for cell in cells])

    table = [[column.cells(number) for _, column in columns] for number in range(records)]
    values = [list(map(values_of, row)) for row in table]
    chances, agreement = [chance for chance, _ in columns], _agreement(values)
    return [_choice(cells, row, chances, agreement) for cells, row in zip(table, values, strict=True)]


def _agreement(values: list[list[_Values]]) -> Callable[[int, int], float]:
    """Given the values by record and column: a function that says how much two columns agree over all records."""
    given = [{(n, value) for n, held in enumerate(column) for value in held} for column in zip(*values, strict=True)]
    return cache(lambda one, other: _overlap(given[one], given[other]))


def _choice(
    cells: list[list[Cell]], values: list[_Values], chances: list[float], agreement: Callable[[int, int], float]
) -> _Choice:
    """The likeliest of what the columns give for one record.

    A column that gives these members and more, or that gives nothing here and mostly the same elsewhere, is no
    rival: it counts in part.
    """
    votes: dict[_Values, float] = defaultdict(float)
    for chance, given in zip(chances, values, strict=True):
        votes[given] += chance
    best = max(votes, key=votes.__getitem__, default=())
    if not best:
        return votes[best], []
    chosen = values.index(best)
    shares = (_backing(set(best), set(given)) if given else agreement(chosen, n) for n, given in enumerate(values))
    return sum(share * chance for share, chance in zip(shares, chances, strict=True)), cells[chosen]


def _backing(ours: Set[Hashable], other: Set[Hashable]) -> float:
    """If the other list is right, a part of it is only incomplete; any other member is a wrong value."""
    return _overlap(ours, other) if ours <= other else 0.0


def _overlap(one: Set[Hashable], other: Set[Hashable]) -> float:
    return 2 * len(one & other) / (len(one) + len(other))


def _support(inputs: MatchInput, model: FieldModel, columns: _Ranked) -> float:
    """The chance that the spider's own values for a field are right."""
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


def _is_record(inputs: MatchInput, row: Row, usual: list[FieldModel]) -> bool:
    """False for headings, adverts and 'more' rows, which lack the usual fields or hold the layout's fixed texts."""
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


def _reason(evidence: Mapping[str, float], column: Column) -> str:
    """Why a column was chosen, in words."""
    captions = _captions_to_tell(evidence, column)
    untold = [f"{{{name}}}" for name, text in captions.items() if not text]
    reasons = [
        text.format(**captions)
        for text, names in _REASONS.items()
        if max(evidence[name] for name in names) >= _LEAST_SUPPORT and not any(gap in text for gap in untold)
    ]
    return "; ".join(reasons[:_MOST_REASONS]) or "it is the only text that fits, beside the other fields"


def _captions_to_tell(evidence: Mapping[str, float], column: Column) -> dict[str, str]:
    """The texts for the gaps in `_REASONS`. A reason whose text is empty is not given."""
    context = column.context
    label, header = (printable(next(iter(shares), ""), 30) for shares in (context.labels, context.headers))
    captions = {"header": header, "label": "", "before": ""}
    if context.features.labelled > 0.5:
        if not header or evidence["same label"] > _LEAST_SUPPORT:
            captions["label"] = label
    elif not header:
        captions["before"] = label  # text that merely stands before a value is not reported as its caption
    return captions
