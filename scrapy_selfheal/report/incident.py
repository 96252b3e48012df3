"""What the report says about one incident."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..api.relearning import selectors_for
from ..crawl.messages import command, output_title
from ..healing.blocks import BLOCKS
from ..store import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import FieldReport, Incident, State, Version
from ..wrapper.suggestions import Suggestion, as_code, as_statements
from .comparison import PagePair, compare, hues_for

_HEADLINES = {
    "change": "the site changed",
    "failure": "pages could not be healed",
    "content": "the values changed",
    "no data": "pages came without data",
}
_SHIFTS = {"context": "mark-up", "structure": "fields", "content": "values"}
# The words, and the tone in which they are shown.
_ACTIONS = {
    "filled": ("Recovered", "healed"),
    "replaced": ("Wrong value replaced", "healed"),
    "removed": ("Wrong value removed", "waiting"),
    "gone": ("Gone from the page", "waiting"),
    "unsure": ("Not healed", "failed"),
    "kept": ("Kept", "quiet"),
}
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


class Advice(NamedTuple):
    text: str
    command: str = ""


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
        what = output_title(self.incident.output)
        return f"{what[:1].upper()}{what[1:]}: {_HEADLINES[self.incident.kind]}"

    @property
    def shifts(self) -> list[str]:
        return [_SHIFTS.get(each, each) for each in self.incident.shifts]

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
        missed = report.action in ("gone", "unsure") if report else bool(self.repair and name in self.repair.healed)
        if missed and self.repair and name in self.repair.fields:
            return FieldRow(name, old or (report.old if report else []), new, "Read by the repair", "healed")
        if report is None and self.repair and name in self.repair.gone:
            return FieldRow(name, old, [], *_ACTIONS["gone"])
        if report is None:
            return FieldRow(name, old, new, "Not affected" if new else "No value here", "quiet")
        words, tone = _ACTIONS[report.action]
        # The values of the pages on show are easier to follow than the first ones that the crawl met.
        shown = new if new and report.new else report.new
        return FieldRow(name, old or report.old, shown, words, tone, report.confidence, report.reason)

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
        incident, state, repair = self.incident, self.state, self.repair
        if incident.status == "closed":
            return Advice(f"Nothing is left to do: {incident.resolution or 'the incident was closed'}.")
        if incident.status == "awaiting approval" and repair:
            text = f"Wrapper version {repair.number} repairs this. Check the values below, then approve it."
            return Advice(text, command("approve", state, repair.number))
        if incident.status == "repaired" and repair:
            fix = "Paste the selectors below into the spider" if repair.selectors else "Update the spider's selectors"
            return Advice(f"Wrapper version {repair.number} heals these pages. {fix} to fix it for good.")
        if incident.kind == "no data":
            doubt = "the site is blocking the crawl" if incident.detail in BLOCKS else "they should have records"
            return Advice(f"Nothing was extracted or learned from them. Check whether {doubt}.")
        if incident.kind == "content":
            text = "The spider's values were kept. If they are right, learn from them:"
            return Advice(text, command("relearn", state))
        text = "No repair is in use. Fix the spider's selectors, or give the right values for this page:"
        return Advice(text, command("label", state, incident.number))
