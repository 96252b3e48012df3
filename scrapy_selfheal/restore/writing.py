"""Writes a field's values as the text that the callback knew."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..page.text import collapse, squeeze
from ..page.tree import Element, whole_text
from ..values.fields import Cell, Row, cells_in
from ..values.forms import FIGURES, in_frame
from ..values.parsing import holds_date, holds_time, magnitude
from ..values.patterns import cut
from .plan import Part, Plan, Target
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
