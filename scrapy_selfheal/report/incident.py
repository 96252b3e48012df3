"""What the report says of one incident: what became of its fields, and what to do."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..api.selectors import selectors_for
from ..store.errors import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import AUDIT, FieldReport, Incident, State, Version
from ..wording import ACTIONS, METHODS, SHIFTS, Advice, advice, kind_text, output_title
from ..wrapper.suggestions import Suggestion, as_code, as_statements, without_a_selector
from .comparison import PagePair, Side, compare, hues_for, repair_of, restored_side

_TONES = {
    "filled": "healed",
    "replaced": "healed",
    "removed": "waiting",
    "gone": "waiting",
    "unsure": "failed",
    "proposed": "waiting",
    "kept": "quiet",
}
_READ_BY_REPAIR = ("Read by the repair", "healed")
# The words for an incident's status, and their tone.
STATUSES = {
    "open": ("Needs a person", "failed"),
    "awaiting approval": ("Awaiting approval", "waiting"),
    "repaired": ("Repaired", "healed"),
    "closed": ("Closed", "quiet"),
}


class FieldRow(NamedTuple):
    """One line in an incident's table of fields."""

    name: str
    old: list[str]
    new: list[str]
    action: str
    tone: str
    evidence: str = ""
    reason: str = ""
    change: str = ""


@dataclass
class IncidentView:
    """One part of an incident, as the templates see it."""

    state: State
    incident: Incident
    place: int = 0  # among the parts of its incident
    comparison: PagePair | None = None  # none if its pages are left out
    tentative: dict[str, Suggestion] = field(default_factory=dict)  # without a repair: selectors for its one page

    restored: Side | None = None  # the example page as the callback got it

    def read_pages(self, type_store: PageTypeStore) -> None:
        self.restored = restored_side(type_store, self.state, self.incident)
        self.comparison = compare(type_store, self.state, self.incident)
        if self.incident.needs_person and not self.repair:
            with suppress(StoreError):  # the comparison says which page is lost
                self.tentative = selectors_for(type_store, self.state, self.incident)

    @property
    def headline(self) -> str:
        return f"{_capitalised(output_title(self.incident.output))}: {kind_text(self.incident)}"

    @property
    def method(self) -> str:
        return _capitalised(METHODS[self.incident.restored]) if self.incident.restored else ""

    @property
    def shifts(self) -> list[str]:
        return [SHIFTS.get(shift, shift) for shift in self.incident.shifts]

    @property
    def repair(self) -> Version | None:
        return repair_of(self.incident, self.state)

    @property
    def hues(self) -> dict[str, int]:
        return self.comparison.hues if self.comparison else hues_for(list(self.incident.fields))

    @property
    def rows(self) -> list[FieldRow]:
        return [self._row(name, self.incident.fields.get(name)) for name in self.hues]

    def _row(self, name: str, report: FieldReport | None) -> FieldRow:
        # The values of the pages on show are easier to follow than the first ones that the crawl met.
        old = self.comparison.before.values.get(name, []) if self.comparison else []
        new = self.comparison.after.values.get(name, []) if self.comparison else []
        if report is None:
            return self._unreported_row(name, old, new)
        old = old or report.old
        if report.action in ("gone", "unsure") and self._is_read_by_repair(name):
            return FieldRow(name, old, new, *_READ_BY_REPAIR, change=report.change)
        if report.is_proposal or not (new and report.new):
            new = report.new
        return FieldRow(name, old, new, *_outcome(report.action), report.evidence, report.reason, report.change)

    def _unreported_row(self, name: str, old: list[str], new: list[str]) -> FieldRow:
        """For a field of which the crawl has said nothing."""
        if repair := self.repair:
            if name in repair.healed and self._is_read_by_repair(name):
                return FieldRow(name, old, new, *_READ_BY_REPAIR)
            if name in repair.gone:
                return FieldRow(name, old, [], *_outcome("gone"))
        if name in self.incident.lacking:
            return FieldRow(name, old, [], *_outcome("unsure"))
        return FieldRow(name, old, new, "Not affected" if new else "No value here", "quiet")

    def _is_read_by_repair(self, name: str) -> bool:
        return self.repair is not None and name in self.repair.fields and name not in self.incident.lacking

    @property
    def selectors(self) -> dict[str, str]:
        return as_code(self.repair.selectors if self.repair else self.tentative)

    @property
    def snippet(self) -> str:
        return "\n".join(as_statements(self.repair.selectors if self.repair else self.tentative))

    @property
    def without_selector(self) -> list[str]:
        return without_a_selector(self.repair.fields, self.repair.selectors) if self.repair else []

    @property
    def advice(self) -> Advice:
        text, line = advice(self.state, self.incident)
        return Advice(f"{self._situation} {_capitalised(text)}{':' if line else '.'}".lstrip(), line)

    @property
    def _situation(self) -> str:
        if self.incident.status == "closed" or self.incident.kind == "crawl" or self.incident.key == AUDIT:
            return ""
        if self.repair:
            does = "is in use" if self.repair.status == "active" else "repairs this"
            return f"Wrapper version {self.repair.number} {does}."
        if self.incident.kind == "no data":
            return "Nothing was extracted or learned from them."
        return "The spider's values were kept." if self.incident.kind == "content" else "No repair is in use."


def _outcome(action: str) -> tuple[str, str]:
    """The words for what was done to a field, and their tone."""
    return _capitalised(ACTIONS[action]), _TONES[action]


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
