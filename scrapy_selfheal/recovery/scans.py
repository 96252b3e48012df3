"""The paper's recovery: basic, with the content classifier (Algorithm 1), and multi-scan (Algorithm 2)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from statistics import mean

from ..labelling.cuts import cut
from ..labelling.schema import Cell, Row
from ..page.limits import check_time
from ..page.records import heads_around
from ..page.tree import Page, Piece
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.scan_rules import Stream
from .outcome import Finding, Recovered

_MOST_SCANS = 12
_REASONS = {
    "forward": "the mark-up before it is unchanged",
    "content": "its text can only be this field",
    "backward": "the mark-up after it is unchanged",
}


@dataclass(frozen=True)
class Thresholds:
    validate: float = 0.03
    recover: float = 0.8


class Scan:
    """The labels of a page's strings. None is a string that was skipped."""

    def __init__(self, wrapper: Wrapper, page: Page, level: str, thresholds: Thresholds, deadline: float = inf) -> None:
        self._deadline = deadline
        self.wrapper, self.page = wrapper, page
        self.stream = Stream(page, wrapper.attributes)
        self.labels: list[str | None] = [None] * len(self.stream.strings)
        self.means: dict[int, str] = {}
        self._validate = 0.0 if level == "basic" else thresholds.validate
        self._scan(forward=True, recover=thresholds.recover if level in ("content", "multiscan") else None)
        if level in ("multiscan", "votes"):
            for turn in range(_MOST_SCANS if level == "multiscan" else 1):
                if not self._scan(forward=turn % 2 == 1, recover=None):
                    break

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
            label, means = (
                rules.label(self.stream.context(n, self.labels, forward)),
                "forward" if forward else "backward",
            )
            if label is None and recover is not None:
                (label, accuracy), means = classifier.best(text), "content"
                label = label if accuracy >= recover else None
            elif label and self._validate and classifier.confidence(text, label) < self._validate:
                label = None
            if label is not None:
                self.labels[n], self.means[n], progress = label, means, True
        return progress

    def labelled(self) -> Iterator[tuple[int, FieldModel, Piece]]:
        for n, (piece, label) in enumerate(zip(self.stream.strings, self.labels, strict=True)):
            model = self.wrapper.by_name.get(label or "")
            if model and (piece.how if piece.how[0] == "@" else "text") in model.habitat.hows:
                yield n, model, piece

    def recovered(self) -> Recovered:
        found = [(model, cells, n) for n, model, piece in self.labelled() if (cells := self._read(model, piece))]
        rows = self._records(found) if self.wrapper.records else self._only_record(found)
        kept = {id(cell) for row in rows for cells in row.values() for cell in cells}
        result = Recovered(self._heads(rows), rows, confidence=float(bool(rows)))
        # Several fields of a record that did not come together: the page holds more than we have.
        stray = Counter(model.name for model, cells, _ in found if id(cells[0]) not in kept and self._amid(cells, rows))
        if len(stray) > 1 or (stray and len(self.wrapper.present) < 3):
            result.doubtful = dict.fromkeys(stray, 1.0)
        for model in self.wrapper.present:
            used = [n for each, cells, n in found if each is model and id(cells[0]) in kept]
            if used:
                texts = [self.stream.strings[n].text for n in used[:30]]
                confidence = mean(self.wrapper.classifier.confidence(text, model.name) for text in texts)
                means = sorted({self.means[n] for n in used})
                result.findings[model.name] = Finding(confidence, ", or ".join(_REASONS[each] for each in means))
        return result

    def _amid(self, cells: list[Cell], rows: list[Row]) -> bool:
        """Whether a string stands in mark-up just like that of the records' values."""
        looks = {
            self.page.look[cell.piece.node] for row in rows[:3] for own in row.values() for cell in own if cell.piece
        }
        return self.wrapper.records is not None and any(
            c.piece and self.page.look[c.piece.node] in looks for c in cells
        )

    def _read(self, model: FieldModel, piece: Piece) -> list[Cell]:
        page = self.page
        if piece.how[0] != "@" and model.habitat.traits.compound:
            tags = {route.partition(" ")[0] for route in model.habitat.routes}
            holders = [n for n in page.ancestors(piece.node, 3) if page.tags[n] in tags and page.first[n] == piece.at]
            piece = page.whole(holders[0]) if holders else piece
        piece = page.plainest(piece)
        for pattern in model.cuts or [""]:
            if texts := cut(pattern, piece.text, model.field.many):
                return [Cell(text, page.source(piece), pattern, piece) for text in texts]
        return []

    def _records(self, found: list[tuple[FieldModel, list[Cell], int]]) -> list[Row]:
        """Group by the record schema: a record ends where a field repeats, or the order of fields starts again."""
        rows: list[Row] = []
        for model, cells, _ in found:
            row = rows[-1] if rows else None
            again = row is not None and model.name in row and not model.field.many
            behind = row is not None and any(
                model.relations[name].before > 0.9 for name in row if name in model.relations
            )
            if row is None or again or behind:
                rows.append(row := {})
            row.setdefault(model.name, []).extend(cells)
        seen = {name for row in rows for name in row}
        required = [model.name for model in self.wrapper.present if model.required]
        expected = [name for name in required if sum(name in row for row in rows) * 4 >= len(rows)] or list(seen)
        least = max(min(2, len(required)), 0.6 * len(expected), 0.34 * len(required))
        return [row for row in rows if sum(name in row for name in required or seen) >= least]

    def _only_record(self, found: list[tuple[FieldModel, list[Cell], int]]) -> list[Row]:
        row: Row = {}
        for model in self.wrapper.present:
            own = [(cells, n) for each, cells, n in found if each is model]
            if own and model.field.many:
                start = own[0][0][0].piece
                near = [cells for cells, _ in own if start and cells[0].piece and self._near(start, cells[0].piece)]
                row[model.name] = [cell for cells in near for cell in cells]
            elif own:
                row[model.name] = min(own, key=lambda pair: self.means[pair[1]] == "content")[0]
        return [row] if len(row) >= max(min(2, len(self.wrapper.present)), 0.4 * len(self.wrapper.present)) else []

    def _near(self, one: Piece, other: Piece) -> bool:
        return (
            self.page.route[one.node] == self.page.route[other.node] and self.page.distance(one.node, other.node) <= 6
        )

    def _heads(self, rows: list[Row]) -> list[int]:
        if not self.wrapper.records or not rows:
            return [0] * len(rows)
        names = [model.name for model in self.wrapper.present]
        anchor = max(
            names, key=lambda name: (sum(name in row for row in rows), not self.wrapper.by_name[name].field.many)
        )
        pieces = [(row.get(anchor) or next(iter(row.values())))[0].piece for row in rows]
        return heads_around(self.page, [piece.node for piece in pieces if piece])
