"""Writes a field's values as the text that the callback knew."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from ..page.markup import set_text
from ..page.text import collapse, squeeze
from ..page.tree import Element, whole_text
from ..values.fields import Cell, Row, cells_in
from ..values.forms import FIGURES, in_frame
from ..values.parsing import holds_date, holds_time, magnitude
from ..values.patterns import cut
from .plan import Part, Plan, Target
from .reading import PageReader, ReadText
from .rebuild import Text

_COLUMN = 200  # texts that settle the order of day and month, or the decimal mark


class TargetWriter:
    """For one target on one page."""

    def __init__(
        self, plan: Plan, target: Target, rows: Sequence[Row], base: str, place: Callable[[Cell], Element] | None
    ) -> None:
        """Without `place`, the texts stay where they are, and are changed only if they must be."""
        self._place = place
        self._target, self._base, self._is_parsed = target, base, plan.is_parsed
        self._parts = [part for part in target.parts if part.is_written]
        self._columns = {
            part.field: [cell.text for cell in cells_in(rows[:_COLUMN], part.field)] for part in self._parts
        }

    def texts(self, row: Row) -> list[Text]:
        """The target's texts for one record. Nothing where the old form cannot hold a value."""
        if len(self._parts) != 1:
            return self._put_together(row)
        [part], texts = self._parts, []
        for located in row.get(part.field, [])[: None if self._target.member else 1]:
            cell = _figure_in(part, located)
            if text := self._text(part, cell):
                texts.append(text._replace(place=self._place(cell) if self._place else None))
        return texts

    def _put_together(self, row: Row) -> list[Text]:
        """One text of several fields."""
        written = []
        for part in self._parts:
            cells = row.get(part.field)
            if cells and (value := self._value(part, _figure_in(part, cells[0]))):
                written.append(part.before + value)
        return [Text("".join(written) + self._target.after)] if written else []

    def _value(self, part: Part, cell: Cell) -> str | None:
        if part.is_timed and holds_date(cell.text) and not holds_time(cell.text):
            return None  # the callback would make it midnight
        if part.form is None:
            return cell.text
        return part.form.write(cell.text, self._columns[part.field], self._base, self._place is not None)

    def _text(self, part: Part, cell: Cell) -> Text | None:
        after = self._target.after
        cell = self._without_frame(part, cell)
        value = self._value(part, cell)
        if value is None:
            return None
        source, shown = cell.source, collapse(whole_text(cell.source))
        if value == cell.text and squeeze(shown) == squeeze(part.before + value + after):
            return Text(str(source)) if isinstance(source, str) else Text(whole_text(source), source)
        whole = shown if cell.text in shown else cell.text
        framed = in_frame(part.before, cell.text, after, whole, self._is_parsed, part.is_taken_alone)
        return Text(framed.replace(part.before + cell.text, part.before + value, 1)) if framed else None

    def _without_frame(self, part: Part, cell: Cell) -> Cell:
        """The value alone, of a cell that was located with the constant words around it."""
        has_frame = part.before or self._target.after
        if has_frame and cell.text.startswith(part.before) and (inner := cut(part.cut, cell.text)):
            return cell._replace(text=inner[0])
        return cell


def _figure_in(part: Part, cell: Cell) -> Cell:
    """Of a number or a date that was located with words around it, the figure alone."""
    kind = part.form.kind if part.form else ""
    figures = cut(FIGURES[kind], cell.text, many=True) if kind in FIGURES else []
    return cell._replace(text=figures[0]) if len(figures) == 1 and magnitude(cell.text) == 1 else cell


def out_of_form(reader: PageReader, real: PageReader, base: str) -> Iterator[tuple[int, list[tuple[ReadText, str]]]]:
    """The targets whose texts the page now all writes in another form, each text with what it would have been.

    `real` is the page before any edit. A text that the callback gets there keeps all its words and units.
    """
    plan = reader.plan
    for group in plan.groups:
        for n, target in plan.targets_of(group).items():
            if not _has_form(target):
                continue
            given = [text for record in reader.records(group) for text in record.texts[n]]
            if group.can_rebuild and not real.filled(target.read, {}):
                written = _in_old_frames(plan, target, given, base)
            else:
                written = _with_old_figures(target.parts[0], given)
            if changes := _if_all_changed(given, written):
                yield n, changes


def _if_all_changed(given: Sequence[ReadText], written: Sequence[str | None]) -> list[tuple[ReadText, str]]:
    """Each text with its old form, if most of them have one and none is in it already."""
    pairs = [(old, new) for old, new in zip(given, written, strict=True) if new]
    have_changed = all(squeeze(old.text) != squeeze(new) for old, new in pairs)
    return pairs if have_changed and 2 * len(pairs) > len(given) else []


def _in_old_frames(plan: Plan, target: Target, given: Sequence[ReadText], base: str) -> list[str | None]:
    part = target.parts[0]
    rows = [{part.field: [_value_in(part, text)]} for text in given]
    writer = TargetWriter(plan, target, rows, base, None)
    return [next((written.text for written in writer.texts(row)), None) for row in rows]


def _with_old_figures(part: Part, given: Sequence[ReadText]) -> list[str | None]:
    """Each text with its date or number in the old form, and all else as it is."""
    assert part.form
    figures = [_value_in(part, text).text for text in given]
    column = figures[:_COLUMN]
    written: list[str | None] = []
    for (text, source), figure in zip(given, figures, strict=True):
        old_form = part.form.restate(figure, column)
        is_plain = isinstance(source, str) or len(source) == 0
        is_safe = old_form is not None and is_plain and text.count(figure) == 1
        written.append(whole_text(source).replace(figure, old_form or "") if is_safe else None)
    return written


def _has_form(target: Target) -> bool:
    return len(target.parts) == 1 and target.parts[0].form is not None and target.parts[0].form.kind != "url"


def _value_in(part: Part, given: ReadText) -> Cell:
    return Cell(next(iter(cut(part.cut, given.text)), given.text), given.source)


def put_in_form(changes: Mapping[int, Collection[tuple[ReadText, str]]]) -> None:
    """Edit a tree in place, with what `out_of_form` found on it."""
    for pairs in changes.values():
        for given, text in pairs:
            set_text(given.source, text)
