"""Reads one JSON response, or the JSON in a page, as a crawl would; and repairs it from what a person says."""

from __future__ import annotations

from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from ..checks.detectors import lost_path
from ..checks.lost_data import lost_paths
from ..data.columns import Columns
from ..data.conversion import fixed_digits, model_of
from ..data.model import Column, DataProfile, Move, Moves
from ..data.nodes import reach, values_at
from ..data.paths import Path, keys_in, of_any_kind, path_digest, scope_of, starts_with, title_of
from ..data.restoring import PathWriter
from ..data.types import CONTAINERS, as_number
from ..learning.plans import plan_for
from ..learning.versions import Induced, NewVersion
from ..model.code import SpiderCode
from ..model.diagnosis import Diagnosis
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..page.limits import CannotSplice
from ..page.text import did_you_mean, fold, printable
from ..policy import Policy
from ..restore.plan import Plan
from ..store import transitions
from ..store.page_types import PageTypeStore, Snapshot
from ..store.state import Incident, Layout, Version
from ..store.transitions import Refused
from ..values.packing import Item
from ..ways.paths import restore_data
from ..ways.task import OldPages, Task
from ..wrapper.repair import Repair
from .documents import Document
from .errors import ExampleError


class JsonPage:
    """One page beside what its page type knows of JSON."""

    def __init__(self, type_store: PageTypeStore, snapshot: Snapshot, document: Document, policy: Policy) -> None:
        state = snapshot.state
        layouts = [old for old in state.layouts if old.data and old.is_markup != document.is_json]
        layouts = [old for old in layouts if state.code in (old.code, *old.heirs)] or layouts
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
    def moves(self) -> Moves:
        results = self.restoration.findings if self.restoration else ()
        return next((result.notes.moves for result in results if result.notes.moves), Moves([], []))

    def records(self) -> list[Item]:
        """What the callback would find, by old path."""
        html = self.restoration.html if self.restoration else ""
        return _records(self.profile, self.page.with_html(html) if html else self.page)


def _old_pages(type_store: PageTypeStore, old: Layout, known: Knowledge) -> OldPages:
    samples = [type_store.sample(ref) for ref in old.samples]
    plan = plan_for(replace(old, reads=[]), samples, known, frozenset())[0] if samples else None
    return OldPages(plan or (type_store.plan(old) if old.plan else Plan()), lambda: samples, old)


def _records(profile: DataProfile, page: Page) -> list[Item]:
    scopes = [scope_of(need.path) for need in profile.leaves]
    scope, records = max(scopes, key=scopes.count), []
    paths = [need.path for need in profile.leaves if starts_with(need.path, scope)]
    for within in reach(page.data, scope, {}):
        values = {path: list(values_at(page.data, path, within)) for path in paths}
        records.append(
            {title_of(path): own if scope_of(path) != scope else next(iter(own), None) for path, own in values.items()}
        )
    return [record for record in records if any(value not in (None, []) for value in record.values())]


class JsonCorrection:
    """The page of an incident. `enter` what is wrong or missing, then call `repair`."""

    def __init__(
        self, type_store: PageTypeStore, incident: Incident, policy: Policy, document: Document | None
    ) -> None:
        self._type_store, self.incident, self._policy = type_store, incident, policy
        stored = type_store.sample(incident.sample) if incident.sample and document is None else None
        document = document or Document.of_incident(incident, stored)
        snapshot = type_store.snapshot()
        self.state, self.document = snapshot.state, document
        self._json = JsonPage(type_store, snapshot, document, policy)
        self._columns = Columns(policy.most_depth).of_page(self._json.page.data)
        self._fields = {move.old: move for move in self._json.moves.fields}
        self._records = {move.old: move for move in self._json.moves.records}
        self._entered: set[Path] = set()
        self._needs = {title_of(need.path): need.path for need in self._json.profile.leaves}

    def draft(self) -> dict[str, str | None]:
        """By old path, where its values are now."""
        there = {of_any_kind(column.path) for column in self._columns}
        places = {path: path for path in self._needs.values() if of_any_kind(path) in there}
        places |= {move.old: move.new for move in self._fields.values()}
        return {name: title_of(places[path]) if path in places else None for name, path in self._needs.items()}

    def enter(self, name: str, given: Any) -> None:
        """`name` is an old path or its last key; `given` the new path, or a value there, or nothing if it is gone."""
        own = [path for title, path in self._needs.items() if title == name]
        own = own or [path for path in self._needs.values() if keys_in(path)[-1:] == [name]]
        if len(own) != 1:
            listed = printable(f"These are: {', '.join(self._needs)}.{did_you_mean(name, self._needs)}", 1000)
            raise ExampleError(f"'{printable(name)}' is not one path that the spider reads. {listed}")
        if given == self.draft()[title_of(own[0])] and own[0] not in self._fields:
            return
        self._fields.pop(old := own[0], None)
        if given not in (None, ""):
            self._entered.add(old)
            new, columns = self._column(str(given), old).path, self._json.old_pages.plan.columns
            values = next((own.values for own in columns if own.path == old), [])
            is_plain = self._json.profile.by_path[old].types.isdisjoint(CONTAINERS)
            like = model_of(values) if values and is_plain else None
            self._fields[old] = Move(old, new, 1.0, "a person said so", like, digits=fixed_digits(values))
            if scope_of(old) not in self._records and of_any_kind(scope_of(old)) != of_any_kind(scope_of(new)):
                self._records[scope_of(old)] = Move(scope_of(old), scope_of(new), 1.0)

    def _column(self, given: str, old: Path) -> Column:
        def holds(column: Column) -> bool:
            numbers = (as_number(value) for value in column.values if as_number(given) is not None)
            return fold(given) in (fold(str(value)) for value in column.values) or as_number(given) in numbers

        found = [column for column in self._columns if title_of(column.path) == given]
        found = found[:1] or [own for own in self._columns if own.types.isdisjoint(CONTAINERS) and holds(own)]
        scope = self._records[scope_of(old)].new if scope_of(old) in self._records else scope_of(old)
        found = [column for column in found if starts_with(of_any_kind(column.path), of_any_kind(scope))] or found
        if not found:
            raise ExampleError(f"The JSON has neither a path nor a value '{printable(given)}'.")
        if found[1:]:
            paths = printable(", ".join(title_of(column.path) for column in found[:5]), 500)
            raise ExampleError(f"'{printable(given)}' stands at several paths. Give one of them in its place: {paths}.")
        return found[0]

    def repair(self) -> tuple[Version, list[Item]]:
        """Put the paths to use as they now stand. Also returns what the callback will find."""
        tried = frozenset(path_digest(column.path) for column in self._columns)
        moves = Moves(list(self._fields.values()), list(self._records.values()), tried)
        page, profile = self._json.page, self._json.profile
        restorer = PathWriter(profile, moves, page.data, None)
        try:
            documents = restorer.documents(page.root)
            restored = page.with_data(documents, restorer.syntaxes) if documents else None
        except CannotSplice as error:
            raise ExampleError(f"The old paths cannot be added, as {printable(str(error))}.") from None
        for path, why in restorer.lossy.items():
            raise ExampleError(f"The values for {printable(title_of(path))} cannot be given their old type: {why}.")
        for path, why in restorer.left.items():
            if path in self._entered or not restorer.written:
                raise ExampleError(f"{printable(title_of(path))} needs an edit of the spider: {why}.")
        sample = page.sample([])
        sample.labels.moves = moves
        if restored is None:
            raise ExampleError("No path was given, and none was recovered, so there is nothing to repair from.")
        draft = NewVersion.of(Induced(Repair.of([sample])), [sample], self.incident.subject, "label")
        draft.version = replace(draft.version, incident=self.incident.key, code=self._json.layout.code)
        draft.version.overrides = [name for name, new in self.draft().items() if new is None]
        subject = self.incident.subject
        repairs = [old.number for old in self.state.versions if old.subject == subject and old.is_repair]
        serves = [own.key for own in self.state.incidents if own.subject == subject and own.status == "open"]
        add = partial(transitions.add_label, replaces=repairs, serves=serves)
        added = self._type_store.commit([draft.addition(add)], most_pages=self._policy.most_stored_pages)
        return cast(Version, added[0]), _records(profile, restored)
