"""Reads one JSON response, or the JSON in a page, as a crawl would."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..checks.detectors import lost_path
from ..checks.lost_data import lost_paths
from ..data.model import DataProfile, Moves
from ..data.nodes import reach, values_at
from ..data.paths import scope_of, starts_with, title_of
from ..learning.plans import plan_for
from ..model.code import SpiderCode
from ..model.diagnosis import Diagnosis
from ..model.finding import Finding
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..policy import Policy
from ..restore.plan import Plan
from ..store.decisions import Refused
from ..store.page_types import PageTypeStore, Snapshot
from ..store.state import Layout, State
from ..values.packing import Item
from ..ways.paths import restore_data
from ..ways.task import OldPages, Task
from .documents import Document


class JsonPage:
    """A page's JSON, restored by what its page type knows."""

    def __init__(self, type_store: PageTypeStore, snapshot: Snapshot, document: Document, policy: Policy) -> None:
        state = snapshot.state
        layouts = layouts_with_json(state, document)
        layouts = [layout for layout in layouts if layout.serves(state.code)] or layouts
        if not layouts:
            raise Refused(f"{state.name} has not been seen to read such JSON.")
        document.check_size(policy)
        code = SpiderCode(key_groups=lambda: [layout.data.spelt for layout in layouts if layout.data])
        self.page, known = document.page(code), Knowledge(state, snapshot.contents, policy)
        self.layout, lost = lost_paths(layouts, self.page) or (layouts[-1], ())
        self.old_pages = _old_pages(type_store, self.layout, known)
        diagnosis = Diagnosis(self.layout, tuple(map(lost_path, lost)), has_failed=True)
        self.restoration = restore_data(Task(self.page, diagnosis, self.old_pages, known)) if lost else None

    @property
    def profile(self) -> DataProfile:
        assert self.layout.data
        return self.layout.data

    @property
    def findings(self) -> Sequence[Finding]:
        return self.restoration.findings if self.restoration else ()

    @property
    def moves(self) -> Moves:
        return next((finding.notes.moves for finding in self.findings if finding.notes.moves), Moves([], []))

    def records(self) -> list[Item]:
        """The records that the callback would find, each with its values by their old paths."""
        html = self.restoration.html if self.restoration else ""
        return records_in(self.profile, self.page.with_html(html) if html else self.page)


def layouts_with_json(state: State, document: Document) -> list[Layout]:
    """The layouts whose callback reads JSON as this document has it: as a whole response, or within a page."""
    return [layout for layout in state.layouts if layout.data and layout.is_markup != document.is_json]


def _old_pages(type_store: PageTypeStore, layout: Layout, known: Knowledge) -> OldPages:
    samples = [type_store.sample(ref) for ref in layout.samples]
    plan = plan_for(replace(layout, reads=[]), samples, known, frozenset())[0] if samples else None
    if plan is None:
        plan = type_store.plan(layout) if layout.plan else Plan()
    return OldPages(plan, lambda: samples, layout)


def records_in(profile: DataProfile, page: Page) -> list[Item]:
    """The records of the list from which the callback reads most, each with its values by path."""
    scopes = [scope_of(need.path) for need in profile.leaves]
    scope = max(scopes, key=scopes.count)
    paths = [need.path for need in profile.leaves if starts_with(need.path, scope)]
    records = []
    for within in reach(page.data, scope, {}):
        record: Item = {}
        for path in paths:
            values = list(values_at(page.data, path, within))
            record[title_of(path)] = next(iter(values), None) if scope_of(path) == scope else values
        if any(value not in (None, []) for value in record.values()):
            records.append(record)
    return records
