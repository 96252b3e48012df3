"""The paper's recovery: basic, with the content classifier (Algorithm 1), and multi-scan (Algorithm 2)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import inf
from statistics import mean

from ..page.limits import check_time
from ..page.records import heads_around
from ..page.tree import PageTree, TextRef
from ..policy import Thresholds
from ..values.fields import Cell, Row, all_cells
from ..values.patterns import cut
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.scan_rules import Stream
from .outcome import FieldMatch, Recovered

_MOST_SCANS = 12
_REASONS = {
    "forward": "the mark-up before it is unchanged",
    "content": "its text can only be this field",
    "backward": "the mark-up after it is unchanged",
}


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
        rules, classifier = self.wrapper.forward if forward else self.wrapper.backward, self.wrapper.classifier
        numbers = range(len(self.labels))
        progress = False
        for n in numbers if forward else reversed(numbers):
            if self.labels[n] is not None:
                continue
            text = self.stream.strings[n].text
            label = rules.label(self.stream.context(n, self.labels, forward))
            means = "forward" if forward else "backward"
            if label is None and recover is not None:
                (label, accuracy), means = classifier.best(text), "content"
                label = label if accuracy >= recover else None
            elif label and self._validate and classifier.confidence(text, label) < self._validate:
                label = None
            if label is not None:
                self.labels[n], self.means[n], progress = label, means, True
        return progress

    def labelled(self) -> Iterator[tuple[int, FieldModel, TextRef]]:
        for n, (ref, label) in enumerate(zip(self.stream.strings, self.labels, strict=True)):
            model = self.wrapper.by_name.get(label or "")
            if model and (ref.attribute or "text") in model.context.accessors:
                yield n, model, ref

    def recovered(self) -> Recovered:
        readings = [(model, cells, n) for n, model, ref in self.labelled() if (cells := self._read(model, ref))]
        rows = self._records(readings) if self.wrapper.records else self._only_record(readings)
        kept = {id(cell) for cell in all_cells(rows)}
        result = Recovered(self._heads(rows), rows, confidence=float(bool(rows)))
        # Values that joined no record suggest that records were missed.
        stray = Counter(
            model.name for model, cells, _ in readings if id(cells[0]) not in kept and self._amid(cells, rows)
        )
        if len(stray) > 1 or (stray and len(self.wrapper.present) < 3):
            result.doubtful = dict.fromkeys(stray, 1.0)
        for model in self.wrapper.present:
            used = [n for owner, cells, n in readings if owner is model and id(cells[0]) in kept]
            if used:
                texts = [self.stream.strings[n].text for n in used[:30]]
                confidence = mean(self.wrapper.classifier.confidence(text, model.name) for text in texts)
                means = sorted({self.means[n] for n in used})
                result.found[model.name] = FieldMatch(confidence, ", or ".join(_REASONS[way] for way in means))
        return result

    def _amid(self, cells: list[Cell], rows: list[Row]) -> bool:
        """Whether a string has the class path of one of the records' values."""
        class_paths = {self.page.class_path[cell.ref.node] for cell in all_cells(rows[:3]) if cell.ref}
        return self.wrapper.records is not None and any(
            c.ref and self.page.class_path[c.ref.node] in class_paths for c in cells
        )

    def _read(self, model: FieldModel, ref: TextRef) -> list[Cell]:
        page = self.page
        if not ref.is_attribute and model.context.features.compound:
            tags = {tag_path.partition(" ")[0] for tag_path in model.context.tag_paths}
            holders = [n for n in page.ancestors(ref.node, 3) if page.tags[n] in tags and page.first[n] == ref.at]
            ref = page.whole(holders[0]) if holders else ref
        ref = page.plainest(ref)
        for pattern in model.cuts or [""]:
            if texts := cut(pattern, ref.text, model.field.many):
                return [Cell(text, page.source(ref), pattern, ref) for text in texts]
        return []

    def _records(self, readings: list[tuple[FieldModel, list[Cell], int]]) -> list[Row]:
        """Group by the record schema: a record ends where a field repeats, or the order of fields starts again."""
        rows: list[Row] = []
        for model, cells, _ in readings:
            row = rows[-1] if rows else None
            again = row is not None and model.name in row and not model.field.many
            behind = row is not None and any(
                model.relations[name].before > 0.9 for name in row if name in model.relations
            )
            if row is None or again or behind:
                rows.append(row := {})
            row.setdefault(model.name, []).extend(cells)
        seen = set[str]().union(*rows)
        required = [model.name for model in self.wrapper.present if model.required]
        expected = [name for name in required if sum(name in row for row in rows) * 4 >= len(rows)] or list(seen)
        least = max(min(2, len(required)), 0.6 * len(expected), 0.34 * len(required))
        return [row for row in rows if sum(name in row for name in required or seen) >= least]

    def _only_record(self, readings: list[tuple[FieldModel, list[Cell], int]]) -> list[Row]:
        row: Row = {}
        for model in self.wrapper.present:
            own = [(cells, n) for owner, cells, n in readings if owner is model]
            if own and model.field.many:
                start = own[0][0][0].ref
                near = [cells for cells, _ in own if start and cells[0].ref and self._near(start, cells[0].ref)]
                row[model.name] = [cell for cells in near for cell in cells]
            elif own:
                row[model.name] = min(own, key=lambda pair: self.means[pair[1]] == "content")[0]
        return [row] if len(row) >= max(min(2, len(self.wrapper.present)), 0.4 * len(self.wrapper.present)) else []

    def _near(self, one: TextRef, other: TextRef) -> bool:
        return (
            self.page.tag_path[one.node] == self.page.tag_path[other.node]
            and self.page.distance(one.node, other.node) <= 6
        )

    def _heads(self, rows: list[Row]) -> list[int]:
        if not self.wrapper.records or not rows:
            return [0] * len(rows)
        names = [model.name for model in self.wrapper.present]
        anchor = max(
            names, key=lambda name: (sum(name in row for row in rows), not self.wrapper.by_name[name].field.many)
        )
        refs = [(row.get(anchor) or next(iter(row.values())))[0].ref for row in rows]
        return heads_around(self.page, [ref.node for ref in refs if ref])
