"""Repairs an incident of JSON from the paths or values that a person gives."""

from __future__ import annotations

from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from ...data.columns import Columns
from ...data.conversion import fixed_digits, model_of
from ...data.model import JsonColumn, Move, Moves
from ...data.paths import Path, keys_in, of_any_kind, path_digest, scope_of, starts_with, title_of
from ...data.restoring import PathWriter
from ...data.types import CONTAINERS, as_number
from ...learning.versions import NewVersion, induce_repair
from ...model.page import Page
from ...page.limits import CannotSplice
from ...page.text import did_you_mean, fold, printable
from ...policy import Policy
from ...store import decisions
from ...store.page_types import PageTypeStore
from ...store.state import Incident, Version
from ...values.packing import Item
from ..documents import Document
from ..errors import ExampleError
from ..json_extraction import JsonPage, records_in

_MOST_NAMED = 5  # paths in a message


class JsonCorrection:
    """Corrects the paths of an incident's JSON. `enter` what is wrong or missing, then call `repair`."""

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
        """For each path that the spider reads, the path at which its values now are, or None."""
        there = {of_any_kind(column.path) for column in self._columns}
        places = {path: path for path in self._needs.values() if of_any_kind(path) in there}
        places |= {move.old: move.new for move in self._fields.values()}
        return {name: title_of(places[path]) if path in places else None for name, path in self._needs.items()}

    def enter(self, name: str, given: Any) -> None:
        """Say where the values of an old path now are.

        `name` is that path or its last key. `given` is the new path, a value that stands there, or nothing if the
        values are gone.
        """
        old = self._old_path(name)
        if given == self.draft()[title_of(old)] and old not in self._fields:
            return
        self._fields.pop(old, None)
        if given in (None, ""):
            return
        self._entered.add(old)
        new = self._column(str(given), old).path
        self._fields[old] = self._move(old, new)
        if of_any_kind(scope_of(old)) != of_any_kind(scope_of(new)):
            self._records.setdefault(scope_of(old), Move(scope_of(old), scope_of(new), 1.0))

    def _old_path(self, name: str) -> Path:
        if name in self._needs:
            return self._needs[name]
        paths = [path for path in self._needs.values() if keys_in(path)[-1:] == [name]]
        if len(paths) != 1:
            listed = printable(f"These are: {', '.join(self._needs)}.{did_you_mean(name, self._needs)}", 1000)
            raise ExampleError(f"'{printable(name)}' is not one path that the spider reads. {listed}")
        return paths[0]

    def _move(self, old: Path, new: Path) -> Move:
        """A move that gives the values the form that they had on the old pages."""
        values = next((column.values for column in self._json.old_pages.plan.columns if column.path == old), [])
        is_plain = self._json.profile.by_path[old].types.isdisjoint(CONTAINERS)
        like = model_of(values) if values and is_plain else None
        return Move(old, new, 1.0, "a person said so", like, digits=fixed_digits(values))

    def _column(self, given: str, old: Path) -> JsonColumn:
        """The column that a person means by a path, or by a value that stands there."""
        for column in self._columns:
            if title_of(column.path) == given:
                return column
        holding = [column for column in self._columns if _holds(column, given)]
        found = self._within_the_records(holding, old) or holding
        if not found:
            raise ExampleError(f"The JSON has neither a path nor a value '{printable(given)}'.")
        if len(found) > 1:
            paths = printable(", ".join(title_of(column.path) for column in found[:_MOST_NAMED]), 500)
            raise ExampleError(f"'{printable(given)}' stands at several paths. Give one of them in its place: {paths}.")
        return found[0]

    def _within_the_records(self, columns: list[JsonColumn], old: Path) -> list[JsonColumn]:
        """The columns that lie where the records of an old path now are."""
        scope = scope_of(old)
        if scope in self._records:
            scope = self._records[scope].new
        return [column for column in columns if starts_with(of_any_kind(column.path), of_any_kind(scope))]

    def repair(self) -> tuple[Version, list[Item]]:
        """Put the paths to use as they now stand. Also returns what the callback will find."""
        tried = frozenset(path_digest(column.path) for column in self._columns)
        moves = Moves(list(self._fields.values()), list(self._records.values()), tried)
        restored = self._restored(moves)
        subject = self.incident.subject
        repairs = [old.number for old in self.state.versions if old.subject == subject and old.is_repair]
        serves = [part.key for part in self.state.incidents if part.subject == subject and part.status == "open"]
        addition = self._new_version(moves).addition(partial(decisions.add_label, replaces=repairs, serves=serves))
        added = self._type_store.commit([addition], most_pages=self._policy.most_stored_pages)
        return cast(Version, added[0]), records_in(self._json.profile, restored)

    def _restored(self, moves: Moves) -> Page:
        """The page with its old paths added. Raises an ExampleError if that does not give what the person said."""
        page = self._json.page
        writer = PathWriter(self._json.profile, moves, page.data, None)
        try:
            documents = writer.documents(page.root)
            restored = page.with_data(documents, writer.syntaxes) if documents else None
        except CannotSplice as error:
            raise ExampleError(f"The old paths cannot be added, as {printable(str(error))}.") from None
        for path, why in writer.lossy.items():
            raise ExampleError(f"The values for {printable(title_of(path))} cannot be given their old type: {why}.")
        for path, why in writer.left.items():
            if path in self._entered or not writer.written:
                raise ExampleError(f"{printable(title_of(path))} needs an edit of the spider: {why}.")
        if restored is None:
            raise ExampleError("No path was given, and none was recovered, so there is nothing to repair from.")
        return restored

    def _new_version(self, moves: Moves) -> NewVersion:
        sample = self._json.page.sample([])
        sample.labels.moves = moves
        induced = induce_repair([sample], parent=None)
        assert induced  # only a wrapper can fail to be induced
        draft = NewVersion.of(induced, [sample], self.incident.subject, "label")
        gone = [name for name, new in self.draft().items() if new is None]
        draft.version = replace(draft.version, incident=self.incident.key, code=self._json.layout.code, overrides=gone)
        return draft


def _holds(column: JsonColumn, given: str) -> bool:
    """Whether a column of plain values has this one, as a text or as a number."""
    if not column.types.isdisjoint(CONTAINERS):
        return False
    if any(fold(str(value)) == fold(given) for value in column.values):
        return True
    number = as_number(given)
    return number is not None and any(as_number(value) == number for value in column.values)
