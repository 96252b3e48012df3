"""What the report says about one incident."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..api.relearning import selectors_for
from ..store import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import FieldReport, Incident, State, Version
from ..wording import ACTIONS, KINDS, SHIFTS, Advice, advice, command, output_title
from ..wrapper.suggestions import Suggestion, as_code, as_statements
from .comparison import PagePair, compare, hues_for

_TONES = {
    "filled": "healed",
    "replaced": "healed",
    "removed": "waiting",
    "gone": "waiting",
    "unsure": "failed",
    "kept": "quiet",
}
# The words for an incident's status, and their tone.
STATUSES = {
    "open": ("Needs a person", "failed"),
    "awaiting approval": ("Awaiting approval", "waiting"),
    "repaired": ("Repaired", "healed"),
    "closed": ("Closed", "quiet"),
}


class FieldRow(NamedTuple):
    name: str
    old: list[str]
    new: list[str]
    action: str
    tone: str
    confidence: float | None = None
    reason: str = ""
    change: str = ""


@dataclass
class IncidentView:
    state: State
    incident: Incident
    comparison: PagePair | None = None  # none if its pages are left out
    tentative: dict[str, Suggestion] = field(default_factory=dict)  # without a repair: selectors for its one page

    def read_pages(self, archive: PageTypeStore) -> None:
        self.comparison = compare(archive, self.state, self.incident)
        if self.incident.needs_person and not self.repair:
            with suppress(StoreError):  # the comparison says which page is lost
                self.tentative = selectors_for(archive, self.state, self.incident)

    @property
    def headline(self) -> str:
        return f"{_capitalised(output_title(self.incident.output))}: {KINDS[self.incident.kind]}"

    @property
    def shifts(self) -> list[str]:
        return [SHIFTS.get(each, each) for each in self.incident.shifts]

    @property
    def repair(self) -> Version | None:
        version = self.state.version(self.incident.repair)
        return version if version and version.status != "rolled back" else None

    @property
    def hues(self) -> dict[str, int]:
        return self.comparison.hues if self.comparison else hues_for(list(self.incident.fields))

    @property
    def rows(self) -> list[FieldRow]:
        return [self._row(name, self.incident.fields.get(name)) for name in self.hues]

    def _row(self, name: str, report: FieldReport | None) -> FieldRow:
        sides = self.comparison
        old, new = (sides.before.values.get(name, []), sides.after.values.get(name, [])) if sides else ([], [])
        change = report.change if report else ""
        missed = report.action in ("gone", "unsure") if report else bool(self.repair and name in self.repair.healed)
        if missed and self.repair and name in self.repair.fields and name not in self.incident.lacking:
            old = old or (report.old if report else [])
            return FieldRow(name, old, new, "Read by the repair", "healed", change=change)
        if report is None and self.repair and name in self.repair.gone:
            return FieldRow(name, old, [], *_outcome("gone"))
        if report is None and name in self.incident.lacking:
            return FieldRow(name, old, [], *_outcome("unsure"))
        if report is None:
            return FieldRow(name, old, new, "Not affected" if new else "No value here", "quiet")
        words, tone = _outcome(report.action)
        # The values of the pages on show are easier to follow than the first ones that the crawl met.
        shown = new if new and report.new else report.new
        return FieldRow(name, old or report.old, shown, words, tone, report.confidence, report.reason, report.change)

    @property
    def selectors(self) -> dict[str, str]:
        return as_code(self.repair.selectors if self.repair else self.tentative)

    @property
    def snippet(self) -> str:
        return "\n".join(as_statements(self.repair.selectors if self.repair else self.tentative))

    @property
    def without_selector(self) -> list[str]:
        return [name for name in self.repair.fields if name not in self.repair.selectors] if self.repair else []

    @property
    def advice(self) -> Advice:
        incident = self.incident
        text, line = advice(self.state, incident)
        if not line and incident.status == "open" and incident.kind != "no data":
            text, line = f"{text}, or run", command("label", self.state, incident.number)
        return Advice(f"{self._situation} {_capitalised(text)}{':' if line else '.'}".lstrip(), line)

    @property
    def _situation(self) -> str:
        if self.incident.status == "closed":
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
