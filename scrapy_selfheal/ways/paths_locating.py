"""Finds the lost values of a page's JSON: by known records, a stored repair, the matcher, or in the mark-up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace

from ..changes import ChangeKey
from ..data.documents import PageData
from ..data.matching import Matcher
from ..data.model import Move, Moves, Scalar
from ..data.nodes import fits, values_at
from ..data.paths import Path, of_any_kind, path_digest, title_of
from ..data.types import NULL
from ..model.history import StoredVersion
from ..page.limits import check_time
from ..proof.model import Evidence
from ..proof.words import are_reworded, evidence_for_move
from .paths_loss import Loss
from .task import Task

_NO_MOVES = Moves([], [])


class ProposedMove(NamedTuple):
    """One that the matcher has found, and that nothing proves."""

    move: Move
    values: Sequence[Scalar]  # at its new path


@dataclass(frozen=True)
class LocatedPaths:
    data: PageData  # the page's own; or that with one more source, if the values were found in the mark-up
    repair: StoredVersion | None  # the stored one that fits `data`
    moves: Moves
    needed: Moves  # without the moves of values that this page has not lost
    doubtful: Mapping[Path, Move] = field(default_factory=dict)  # where the matcher abstains: its best guess
    proposed: Mapping[Path, ProposedMove] = field(default_factory=dict)


def locate_paths(loss: Loss, task: Task) -> LocatedPaths:
    return _Locator(loss, task).located()


def proposal_key(move: Move) -> ChangeKey:
    """By which a person approves a move."""
    return ChangeKey("move", detail=f"{title_of(move.old)} {title_of(move.new)}")


def places_of(moves: Moves) -> set[tuple[Path, Path]]:
    """The old and the new path of each value."""
    return {(move.old, move.new) for move in moves.fields}


class _Locator:
    def __init__(self, loss: Loss, task: Task) -> None:
        self._loss, self._task, self._data = loss, task, task.page.data
        self._history = task.known.history(task.layout.json_subject)
        self._doubtful: Mapping[Path, Move] = {}
        self._proposed: dict[Path, ProposedMove] = {}

    def located(self) -> LocatedPaths:
        loss, data = self._loss, self._data
        if loss.retyped and len(loss.retyped) == len(loss.leaves):  # all stand where they stood
            return LocatedPaths(data, None, _NO_MOVES, _NO_MOVES)
        repair = self._repair_for(data)
        moves = self._in_json(repair)
        if not moves and loss.may_be_in_markup and (in_markup := self._in_markup()):
            data, moves = in_markup
            repair = self._repair_for(data)
        needed = Moves([move for move in moves.fields if move.old in loss.leaves], moves.records)
        used = {move.old for move in needed.fields}  # one search may prove what another could only propose
        proposed = {path: proposal for path, proposal in self._proposed.items() if path not in used}
        return LocatedPaths(data, repair, moves, needed, self._doubtful, proposed)

    def _repair_for(self, data: PageData) -> StoredVersion | None:
        """A person's, or else the one that covers most."""
        fitting = (stored for stored in self._history.versions if stored.moves and fits(stored.moves, data))
        return max(fitting, key=lambda stored: (stored.from_labels, len(stored.version.fields)), default=None)

    # In the JSON

    def _in_json(self, repair: StoredVersion | None) -> Moves:
        if repair is None and self._loss.was_in_markup:
            return _NO_MOVES
        known = self._known_moves(repair)
        known = replace(known, fields=[move for move in known.fields if not self._is_outdated(move)])
        if not self._is_worth_matching(known):
            return known
        moves, earlier = self._matched(known), self._history.moves
        # An empty list, or a cursor that is null, shows less than an earlier page did.
        return moves.joined(earlier) if earlier and fits(earlier, self._data) else moves

    def _known_moves(self, repair: StoredVersion | None) -> Moves:
        """What known records have shown goes before a stored repair, unless a person has made that."""
        stored = repair.moves if repair and repair.moves else _NO_MOVES
        confirmed = self._task.proof.moves if self._task.proof else None
        if not confirmed or not fits(confirmed, self._data):
            return stored
        return stored.joined(confirmed) if repair and repair.from_labels else confirmed.joined(stored)

    def _is_outdated(self, move: Move) -> bool:
        """Whether the records that always had a value are there without it, as after a second change."""
        profile = self._loss.profile
        if move.old not in profile.required or NULL in profile.by_path[move.old].types:
            return False
        if any(True for _ in values_at(self._data, move.new, {})):
            return False
        return any(isinstance(holder, dict) and holder for holder in values_at(self._data, move.new[:-1], {}))

    def _is_worth_matching(self, known: Moves) -> bool:
        """Whether some value is still missing, and the response has paths among which it has not been sought."""
        loss = self._loss
        missing = set(loss.leaves).difference(move.old for move in known.fields)
        if not missing or not self._task.known.policy.recovers or loss.is_error:
            return False
        return not known or not all(path_digest(column.path) in known.tried for column in loss.columns)

    def _matched(self, known: Moves) -> Moves:
        loss, policy = self._loss, self._task.known.policy
        check = partial(check_time, monotonic() + policy.most_seconds)
        matcher = Matcher(loss.profile, self._task.plan.columns, loss.columns, policy.least_confidence, check)
        moves = matcher.locate(self._task.diagnosis.lost, known)
        self._doubtful = matcher.doubtful
        return replace(moves, fields=self._vouched_for(moves.fields, known))

    def _vouched_for(self, moves: Sequence[Move], known: Moves) -> list[Move]:
        """Without the new moves that are unproven. Those are proposed, unless known records refute them."""
        old_columns = {column.path: column for column in self._task.plan.columns}
        new_columns = {of_any_kind(column.path): column for column in self._loss.columns}
        tests = self._task.proof.evidence if self._task.proof else {}
        kept, is_reworded = [], are_reworded(moves)
        for move in moves:
            tested, new = tests.get(title_of(move.old)), new_columns.get(of_any_kind(move.new))
            if move in known.fields or proposal_key(move) in self._task.known.state.accepted:
                kept.append(move)
            elif evidence := evidence_for_move(move, old_columns.get(move.old), new, tested, is_reworded):
                kept.append(replace(move, evidence=evidence))
            elif new and not _is_refuted(tested):
                self._proposed[move.old] = ProposedMove(move, new.values)
        return kept

    # In the mark-up

    def _in_markup(self) -> tuple[PageData, Moves] | None:
        """Where required values would be lacking, filling in the items does better, if it can make all of them."""
        reader = self._task.old_pages.markup_reader
        found = reader.read(self._task.page, self._task.known.policy) if reader else None
        if found is None:
            return None
        _, moves = found
        required = self._loss.profile.required.intersection(self._loss.leaves)
        lacking = required.difference(move.old for move in moves.fields)
        return None if lacking and self._can_fill_in() else found

    def _can_fill_in(self) -> bool:
        histories = map(self._task.known.history_of, self._task.layout.filled)
        return all(history.taught and not history.taught[0].wrapper.unexplained for history in histories)


def _is_refuted(tested: Evidence | None) -> bool:
    """Of a move that known records have not confirmed. A single one may have changed."""
    return tested is not None and tested.known > 1
