"""The facts on which a page is judged: the spider's items, what recovery found, and what the old rules still select."""

from __future__ import annotations

from collections.abc import Sequence

from ..page.context import column_header
from ..page.fingerprints import place_hash
from ..page.tree import element_of
from ..recovery.outcome import Recovered
from ..values.fields import Row
from ..wrapper.items import convert_rows
from ..wrapper.model import FieldModel
from .merge import Comparison
from .review import PROVEN, Case
from .watch import Layout, odd_fields

STRONG = 0.85  # the confidence needed to overrule a spider, or to add to one whose page is otherwise unchanged


class Hearing:
    def __init__(self, case: Case, layout: Layout, recovered: Recovered) -> None:
        self.case, self.layout, self.wrapper, self.recovered = case, layout, layout.wrapper, recovered
        visit = case.visit
        self.ours = convert_rows(self.wrapper, recovered.rows, visit.base, visit.page)
        self.comparison = Comparison(self.wrapper, case.items, self.ours)
        self.taught = [each.wrapper for each in case.watch.layouts if each.version.learned_from == "spider"]
        nearest = self.wrapper if layout.version.learned_from == "spider" or not self.taught else self.taught[0]
        self.old = visit.extraction(nearest)
        self.odd = odd_fields(self.wrapper, case.items[:12])
        self.full = case.policy.recovery == "full"
        self.rewritten = visit.code.fingerprint != layout.version.code and bool(layout.version.code)
        # The spider works here as ever, apart from what is in question.
        self.calm = bool(case.items) and not visit.raised and self.old.known_place_share == 1 and not self.old.misheaded

    @property
    def is_unchanged(self) -> bool:
        """Whether the values stand just where the spider used to take them from. Some may be absent."""
        old, recovered = self.old, self.recovered
        if old.known_place_share < 1 or old.misheaded:
            return False
        return not any(name in recovered.findings or name in recovered.doubtful for name in old.lacking)

    def heading_of_another(self, model: FieldModel) -> str | None:
        """The field under whose heading the spider now reads this one."""
        cells = next((row[model.name] for row in self.old.rows if row.get(model.name)), None)
        if self.rewritten or not cells or model.name not in self.old.misheaded or not self.case.items:
            return None
        given = model.field.convert(cells, self.case.visit.base)
        if not any(model.field.given(item) == given for item in self.case.items):
            return None  # the spider goes by the headings, where our rule counts columns
        heading = column_header(element_of(cells[0].source))
        return next((each.name for each in self.old.wrapper.fields if heading and each.header == heading), None)

    def is_proven(self, name: str) -> bool:
        """Whether enough values of a field were seen to tell an odd one."""
        return len(self.wrapper.by_name[name].original_values.values) >= PROVEN

    def is_new_place(self, model: FieldModel, rows: Sequence[Row]) -> bool:
        elements = self.case.visit.page.elements
        known = [each.by_name[model.name] for each in self.taught or [self.wrapper] if model.name in each.by_name]
        refs = [cell.ref for row in rows for cell in row.get(model.name, ())[:1] if cell.ref]
        return any(not any(each.knows_place(elements[ref.node]) for each in known) for ref in refs)

    def place(self, model: FieldModel, row: int) -> int | None:
        """The mark-up around a field's value in a recovered row."""
        cells = self.recovered.rows[row].get(model.name)
        ref = cells[0].ref if cells else None
        return place_hash(self.case.visit.page.elements[ref.node], model.detail) if ref else None
