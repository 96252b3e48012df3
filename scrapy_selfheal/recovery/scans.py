"""The paper's recovery: basic, with the content classifier (Algorithm 1), and multi-scan (Algorithm 2).

Three things depart from the paper. A string fails when validation rejects it, or when no rule matches and the
classifier is unsure, as its prose says; its printed Algorithm 1 fails every matched string. A repair needs whole,
trusted records and not every string labelled, as menus and adverts change daily. And the recovery threshold is below 1,
which a confidence estimated on held-out strings never reaches.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from statistics import mean
from typing import NamedTuple

from ..page.limits import check_time
from ..page.records import heads_around
from ..page.tree import PageTree, TextRef
from ..policy import Thresholds
from ..values.fields import Cell, Row, all_cells
from ..values.patterns import cut
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.scan_rules import Stream
from .outcome import FieldMatch, Recovered

_MOST_SCANS = 12  # of a multi-scan, after the first
_REASONS = {
    "forward": "the mark-up before it is unchanged",
    "content": "its text can only be this field",
    "backward": "the mark-up after it is unchanged",
}


class _Reading(NamedTuple):
    """The values that one labelled string gives."""

    model: FieldModel
    cells: list[Cell]
    ref: TextRef  # what they were read from
    number: int  # of the string


class Scan:
    """The labels of a page's strings. None is a string that was skipped."""

    def __init__(
        self,
        wrapper: Wrapper,
        page: PageTree,
        level: str,
        thresholds: Thresholds,
        deadline: float = inf,
        *,
        both_ways: bool = False,
    ) -> None:
        """`level` is 'basic', 'content' or 'multiscan'. `both_ways` adds one backward scan to the first two."""
        self._deadline = deadline
        self.wrapper, self.page = wrapper, page
        self.stream = Stream(page, wrapper.attributes)
        self.labels: list[str | None] = [None] * len(self.stream.strings)
        self.means: dict[int, str] = {}
        self._validate = 0.0 if level == "basic" else thresholds.validate
        self._scan(forward=True, recover=thresholds.recover if level in ("content", "multiscan") else None)
        if level == "multiscan":
            for turn in range(_MOST_SCANS):
                if not self._scan(forward=turn % 2 == 1, recover=None):
                    break
        elif both_ways:
            self._scan(forward=False, recover=None)

    def _scan(self, forward: bool, recover: float | None) -> bool:
        """Try each unlabelled string once. Returns whether any got a label."""
        check_time(self._deadline)
        numbers = range(len(self.labels))
        progress = False
        for n in numbers if forward else reversed(numbers):
            if self.labels[n] is None and (found := self._label(n, forward, recover)):
                self.labels[n], self.means[n] = found
                progress = True
        return progress

    def _label(self, n: int, forward: bool, recover: float | None) -> tuple[str, str] | None:
        """A string's label, with the means that gave it. `recover` is the accuracy from which content alone will do."""
        rules, means = (self.wrapper.forward, "forward") if forward else (self.wrapper.backward, "backward")
        text, classifier = self.stream.strings[n].text, self.wrapper.classifier
        label = rules.label(self.stream.context(n, self.labels, forward))
        if label is not None:
            is_refuted = label and self._validate and classifier.confidence(text, label) < self._validate
            return None if is_refuted else (label, means)
        if recover is None:
            return None
        label, accuracy = classifier.best(text)
        return (label, "content") if label is not None and accuracy >= recover else None

    def labelled(self) -> Iterator[tuple[int, FieldModel, TextRef]]:
        for n, (ref, label) in enumerate(zip(self.stream.strings, self.labels, strict=True)):
            model = self.wrapper.by_name.get(label or "")
            if model and (ref.attribute or "text") in model.context.accessors:
                yield n, model, ref

    def recovered(self) -> Recovered:
        readings = list(self._readings())
        rows = self._records(readings) if self.wrapper.records else self._only_record(readings)
        in_rows = {id(cell) for cell in all_cells(rows)}
        kept = [reading for reading in readings if id(reading.cells[0]) in in_rows]
        dropped = [reading for reading in readings if id(reading.cells[0]) not in in_rows]
        doubtful = dict.fromkeys(self._missed_fields(dropped, rows), 1.0)
        return Recovered(self._heads(rows), rows, self._matches(kept), doubtful, confidence=float(bool(rows)))

    def _matches(self, kept: list[_Reading]) -> dict[str, FieldMatch]:
        matches = {}
        for model in self.wrapper.present:
            if numbers := [reading.number for reading in kept if reading.model is model]:
                texts = [self.stream.strings[n].text for n in numbers[:30]]
                confidence = mean(self.wrapper.classifier.confidence(text, model.name) for text in texts)
                means = sorted({self.means[n] for n in numbers})
                matches[model.name] = FieldMatch(confidence, ", or ".join(_REASONS[way] for way in means))
        return matches

    def _missed_fields(self, dropped: list[_Reading], rows: list[Row]) -> list[str]:
        """The fields with values that joined no record, though they have the class path of some that did.

        They suggest that records were missed. One such field among several may be an accident.
        """
        if self.wrapper.records is None:
            return []
        class_path = self.page.class_path
        usual = {class_path[cell.ref.node] for cell in all_cells(rows[:3]) if cell.ref}
        names = list(dict.fromkeys(reading.model.name for reading in dropped if class_path[reading.ref.node] in usual))
        return names if len(names) > 1 or len(self.wrapper.present) < 3 else []

    def _readings(self) -> Iterator[_Reading]:
        for number, model, string in self.labelled():
            ref = self.page.plainest(self._whole_value(model, string))
            for pattern in model.cuts or [""]:
                if texts := cut(pattern, ref.text, model.field.many):
                    cells = [Cell(text, self.page.source(ref), pattern, ref) for text in texts]
                    yield _Reading(model, cells, ref, number)
                    break

    def _whole_value(self, model: FieldModel, ref: TextRef) -> TextRef:
        """For a field whose values had several text nodes: the text of the element that a string starts."""
        if ref.is_attribute or not model.context.features.compound:
            return ref
        page, tags = self.page, {tag_path.partition(" ")[0] for tag_path in model.context.tag_paths}
        for holder in page.ancestors(ref.node, 3):
            if page.tags[holder] in tags and page.first[holder] == ref.at:
                return page.whole(holder)
        return ref

    def _records(self, readings: list[_Reading]) -> list[Row]:
        """Group values by the record schema, and keep the groups that have enough of the usual fields."""
        rows = _grouped(readings)
        seen = set[str]().union(*rows)
        required = [model.name for model in self.wrapper.present if model.required]
        expected = sum(4 * _rows_with(name, rows) >= len(rows) for name in required) or len(seen)
        least = max(min(2, len(required)), 0.6 * expected, 0.34 * len(required))
        counted = set(required) or seen
        return [row for row in rows if len(counted & row.keys()) >= least]

    def _only_record(self, readings: list[_Reading]) -> list[Row]:
        row: Row = {}
        for model in self.wrapper.present:
            if found := [reading for reading in readings if reading.model is model]:
                row[model.name] = self._near_the_first(found) if model.field.many else self._surest(found)
        fields = len(self.wrapper.present)
        return [row] if len(row) >= max(min(2, fields), 0.4 * fields) else []

    def _surest(self, readings: list[_Reading]) -> list[Cell]:
        """The first value that the mark-up gave, or else the first."""
        return min(readings, key=lambda reading: self.means[reading.number] == "content").cells

    def _near_the_first(self, readings: list[_Reading]) -> list[Cell]:
        page, first = self.page, readings[0].ref.node
        cells = []
        for reading in readings:
            node = reading.ref.node
            if page.tag_path[first] == page.tag_path[node] and page.distance(first, node) <= 6:
                cells += reading.cells
        return cells

    def _heads(self, rows: list[Row]) -> list[int]:
        if not self.wrapper.records or not rows:
            return [0] * len(rows)
        anchor = max(self.wrapper.present, key=lambda model: (_rows_with(model.name, rows), not model.field.many))
        refs = [(row.get(anchor.name) or next(iter(row.values())))[0].ref for row in rows]
        return heads_around(self.page, [ref.node for ref in refs if ref])


def _grouped(readings: list[_Reading]) -> list[Row]:
    rows: list[Row] = []
    for model, cells, _, _ in readings:
        if not rows or _starts_a_record(model, rows[-1]):
            rows.append({})
        rows[-1].setdefault(model.name, []).extend(cells)
    return rows


def _starts_a_record(model: FieldModel, last: Row) -> bool:
    """A record ends where a field repeats, or the order of fields starts again."""
    if model.name in last and not model.field.many:
        return True
    return any(model.relations[name].before > 0.9 for name in last if name in model.relations)


def _rows_with(name: str, rows: list[Row]) -> int:
    return sum(name in row for row in rows)
