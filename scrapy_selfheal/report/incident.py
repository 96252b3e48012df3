"""What the report shows of one incident: its page before and after the change, its fields, and what to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ..api.relearning import selectors_for
from ..data.documents import MARKUP
from ..data.paths import title_of
from ..outputs import Subject
from ..page.tree import PageTree
from ..store import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import AUDIT, FieldReport, Incident, SampleRef, State, Version
from ..values.fields import Row
from ..values.packing import examples
from ..wording import ACTIONS, METHODS, SHIFTS, Advice, advice, command, kind_text, output_title
from ..wrapper.samples import Sample
from ..wrapper.suggestions import Suggestion, as_code, as_statements
from .highlights import Highlights, rows_of
from .json_view import json_page
from .sanitize import InertPage, inert_page

_TONES = {
    "filled": "healed",
    "replaced": "healed",
    "removed": "waiting",
    "gone": "waiting",
    "unsure": "failed",
    "proposed": "waiting",
    "kept": "quiet",
}
# The words for an incident's status, and their tone.
STATUSES = {
    "open": ("Needs a person", "failed"),
    "awaiting approval": ("Awaiting approval", "waiting"),
    "repaired": ("Repaired", "healed"),
    "closed": ("Closed", "quiet"),
}


@dataclass
class Side:
    url: str = ""
    values: dict[str, list[str]] = field(default_factory=dict)  # a few of each field
    records: int = 0
    page: InertPage | None = None
    problem: str = ""  # why there is no page


@dataclass
class PagePair:
    before: Side
    after: Side
    hues: dict[str, int]


def hues_for(names: Sequence[str]) -> dict[str, int]:
    """A hue for each field. Steps of the golden angle keep any number of them apart."""
    return {name: round(255 + 137.5 * n) % 360 for n, name in enumerate(dict.fromkeys(names))}


def compare(type_store: PageTypeStore, state: State, incident: Incident) -> PagePair:
    old, repair = state.version(incident.old_version), state.version(incident.repair)
    repair = repair if repair and repair.status != "rolled back" else None
    before, after = _pair(incident, old, repair)
    # Where recovery had no work to do, the old wrapper is what read the changed page.
    unless_recovered = old if incident.kind != "failure" else None
    if incident.subject.is_json:
        sides = _read_json(type_store, state, incident.subject, before, after, repair)
    else:
        sides = [_read(type_store, before, old), _read(type_store, after, repair, unless_recovered)]
    hues = hues_for([*(name for side, _, _ in sides for name in side.values), *incident.fields])
    for side, page, rows in sides:
        side.page = inert_page(page, Highlights(page, rows), hues) if page else None
    return PagePair(sides[0][0], sides[1][0], hues)


def _pair(incident: Incident, old: Version | None, repair: Version | None) -> tuple[SampleRef | None, SampleRef | None]:
    """The samples before and after: of the same URL if possible, so that only the change differs."""
    earlier = {ref.url: ref for ref in old.samples} if old else {}
    for later in filter(None, [incident.sample, *(repair.samples if repair else ())]):
        if later.url in earlier:
            return earlier[later.url], later
    return incident.before, incident.sample


_Shown = tuple[Side, PageTree | None, list[Row]]


def _read(
    type_store: PageTypeStore, ref: SampleRef | None, version: Version | None, unless_recovered: Version | None = None
) -> _Shown:
    def rows(sample: Sample) -> tuple[PageTree, list[Row]]:
        wrapper, own = None, version or (None if sample.labels.places else unless_recovered)
        with suppress(StoreError):  # the sample's own labels will do
            wrapper = type_store.wrapper(own) if own else None
        return (sample.page, rows_of(sample, wrapper)) if sample.labels.is_markup else json_page(sample, {})

    return _side(type_store, ref, rows)


def _read_json(
    type_store: PageTypeStore,
    state: State,
    subject: Subject,
    before: SampleRef | None,
    after: SampleRef | None,
    repair: Version | None,
) -> list[_Shown]:
    """Each value goes by its old path. The changed page shows it at the new one."""
    profile = next((old.data for old in reversed(state.layouts) if old.data and old.json_subject == subject), None)
    paths = {title_of(need.path): need.path for need in profile.leaves} if profile else {}

    def moved(sample: Sample) -> tuple[PageTree, list[Row]]:
        moves = sample.labels.moves
        with suppress(StoreError):
            moves = (type_store.repair(repair).moves if repair else None) or moves
        new = {title_of(move.old): move.new for move in moves.fields} if moves else {}
        return (
            (sample.page, []) if any(own[0].name == MARKUP for own in new.values()) else json_page(sample, paths | new)
        )

    return [_side(type_store, before, partial(json_page, paths=paths)), _side(type_store, after, moved)]


def _side(
    type_store: PageTypeStore, ref: SampleRef | None, read: Callable[[Sample], tuple[PageTree, list[Row]]]
) -> _Shown:
    if ref is None:
        return Side(problem="No page is stored."), None, []
    try:
        sample = type_store.sample(ref)
    except StoreError as error:
        return Side(ref.url, problem=f"The saved page cannot be read: {error}"), None, []
    page, rows = read(sample)
    names = dict.fromkeys(name for row in rows for name, cells in row.items() if cells)
    values = {name: examples([cell.text for row in rows for cell in row.get(name, ())]) for name in names}
    return Side(ref.url, values, len(rows)), page, rows


class FieldRow(NamedTuple):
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
    state: State
    incident: Incident
    place: int = 0  # among the parts of its incident
    comparison: PagePair | None = None  # none if its pages are left out
    tentative: dict[str, Suggestion] = field(default_factory=dict)  # without a repair: selectors for its one page

    restored: Side | None = None  # the example page as the callback got it

    def read_pages(self, type_store: PageTypeStore) -> None:
        if self.incident.restored_page:
            ref, is_json = self.incident.restored_page, self.incident.subject.is_json
            read = (
                _read_json(type_store, self.state, self.incident.subject, ref, None, None)[0]
                if is_json
                else _read(type_store, ref, None)
            )
            self.restored, page, _ = read
            self.restored.page = inert_page(page, Highlights(page, []), {}) if page else None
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
        shown = new if new and report.new and not report.is_proposal else report.new
        return FieldRow(name, old or report.old, shown, words, tone, report.evidence, report.reason, report.change)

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
        if not line and incident.status == "open" and incident.kind not in ("no data", "crawl"):
            text, line = f"{text}, or run", command("label", self.state, incident.number)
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
