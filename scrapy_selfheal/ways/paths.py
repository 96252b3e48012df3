"""Restores changed JSON before its callback runs: with a stored repair, and by locating what that does not cover."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from time import monotonic

import msgspec

from ..changes import ChangeKey
from ..data.columns import Columns
from ..data.documents import BODY, MARKUP, PageData
from ..data.matching import Matcher
from ..data.model import Column, DataProfile, Move, Moves
from ..data.nodes import fits, values_at
from ..data.paths import Path, keys_in, of_any_kind, path_digest, starts_with, title_of
from ..data.restoring import STILL_READ, PathWriter
from ..data.types import CONTAINERS, NULL, have_changed, type_of
from ..model.finding import Doubt, Edit, Finding, ForLearning, Verdict
from ..model.history import StoredVersion
from ..model.page import Page
from ..model.restoration import LostData, Restoration
from ..page.limits import CannotSplice, PageTooLarge, check_time
from ..policy import LONG_RUN, PROVEN
from ..privacy import masked_under
from ..proof.moves import address_form
from ..proof.words import UNPROVEN, evidence_for_move
from ..store.state import FieldReport
from ..values.packing import examples
from .task import Draft, Task

_NOTICE = 10  # plain values, up to which a response without records only says something
_ERRORS = frozenset({"error", "errors", "exception", "fault", "error_message", "errormessage"})
_JUDGED = 300  # values of a path
_TYPES_IN_WORDS = {
    "text": "a text",
    "numeral": "a number in quotes",
    "iso date": "an ISO date",
    "date": "a date in another form",
    "integer": "a number",
    "decimal": "a number",
    "flag": "true or false",
    "list": "a list",
    "object": "an object",
}
_NONE = Moves([], [])
_PROVIDED_FOR = "the spider's code seemed to provide for it"


def add_old_paths(draft: Draft, task: Task) -> None:
    """The way that gives changed JSON its old paths again, beside the new ones."""
    if not task.diagnosis.lost or not task.may_search or draft.is_translated:
        return
    restoration = restore_data(task)
    draft.restoration = replace(restoration, misleading=task.diagnosis.misleading)
    if restoration.html:
        draft.page = task.page.with_html(restoration.html)


def restore_data(task: Task) -> Restoration:
    try:
        return _Attempt(task.page, task).run()
    except RecursionError:
        raise PageTooLarge("its JSON is nested too deeply") from None


def _proposal_key(move: Move) -> ChangeKey:
    return ChangeKey("move", detail=f"{title_of(move.old)} {title_of(move.new)}")


def describe(move: Move) -> str:
    old, new = title_of(move.old), title_of(move.new)
    if move.new[0].name == MARKUP:
        return f"`{old}` now stands only in the mark-up"
    place = f" in {move.new[0].name}" if move.new[0].name != move.old[0].name else ""
    if old == new and place:
        return f"`{old}` is now{place}"
    if old != new:
        return f"`{old}` is now `{new}`{place}"
    return f"`{old}` " + ("has another type or form" if move.is_converted else "is in another script of the page")


class _Attempt:
    def __init__(self, page: Page, task: Task) -> None:
        diagnosis = self._diagnosis = task.diagnosis
        assert diagnosis.layout.data
        self._page, self._old, self._old_pages = page, diagnosis.layout, task.old_pages
        self._state, self._policy, self._proof = task.known.state, task.known.policy, task.proof
        self._proposals: dict[Path, FieldReport] = {}
        self._profile: DataProfile = diagnosis.layout.data
        self._history = task.known.history(self._old.json_subject)
        self._known, self._may_edit = task.known, task.may_edit
        self._data, self._doubtful = page.data, dict[Path, float]()
        leaves = (need.path for need in self._profile.leaves)
        self._lost = [path for path in leaves if any(starts_with(path, own) for own in diagnosis.lost)]

    def run(self) -> Restoration:
        if self._retyped and len(self._retyped) == len(self._lost):
            return self._unrestored(_NONE, "")
        repair = self._repair()
        known = repair.moves if repair and repair.moves else _NONE
        moves = self._located(self._with_confirmed(known, repair)) if repair or not self._was_in_markup else _NONE
        if not moves and self._may_look_in_markup and (found := self._in_markup()):
            self._data, moves = found
            repair = self._repair()
            known = repair.moves if repair and repair.moves else _NONE
        used = Moves([move for move in moves.fields if move.old in self._lost], moves.records)
        if not used.fields or (why := self._why_not(used)):
            return self._unrestored(used, why if used.fields else "")
        code = self._page.code
        restorer = PathWriter(self._profile, used, self._data, code.date_formats, code.keys, code.uses().taken_whole)
        try:
            documents = restorer.documents(self._page.root)
            if not documents or not restorer.written:
                return self._unrestored(used, "", restorer.lossy | restorer.left)
            if restorer.has_reshaped and not repair and self._may_be_variety:
                return self._unrestored(used, "other responses of this crawl have the old shape")
            restored = self._page.with_data(documents, restorer.syntaxes)
        except CannotSplice as error:
            return self._unrestored(used, str(error))
        result = self._result(used, restorer, repair)
        unused = restorer.left.keys() - restorer.written.keys()
        moves = Moves([move for move in moves.fields if move.old not in unused], moves.records, moves.tried)
        is_news = repair is None or not {(m.old, m.new) for m in moves.fields} <= {(m.old, m.new) for m in known.fields}
        assert result.lesson.sample
        result.lesson.sample.labels.moves = moves
        result = result.with_lesson(trusted=is_news).with_notes(moves=moves)
        root = restored.root if restored.is_markup else None
        lost = self._lost_data(result.fields) if result.lacking or len(restorer.written) < len(self._lost) else None
        return Restoration(
            self._old,
            html=restored.html,
            findings=(result,),
            tried=(result,),
            is_complete=not lost or not lost.paths,
            root=root,
            lost=lost,
        )

    # Locate

    @cached_property
    def _retyped(self) -> dict[Path, FieldReport]:
        """The lost paths in values that the callback still reads, but that have another type or form."""
        reports = {}
        for path in filter(self._profile.is_read_as_a_value, self._diagnosis.lost):
            values = list(islice(values_at(self._page.data, path, {}), _JUDGED)) if len(path) > 1 else []
            if have_changed(self._profile.by_path[path].types, set(map(type_of, values)), parses_dates=True):
                # What stands inside a list or an object may be a secret.
                plain = _shown(path, [value for value in values if not isinstance(value, dict | list)])
                change = f"`{title_of(path)}` is now {_type_in_words(values)}"
                for lost in (lost for lost in self._lost if starts_with(lost, path)):
                    reports[lost] = FieldReport("unsure", self._old_values(lost), plain, None, STILL_READ, change, True)
        return reports

    def _repair(self) -> StoredVersion | None:
        """The one that covers most."""
        fitting = (old for old in self._history.versions if old.moves and fits(old.moves, self._data))
        return max(fitting, key=lambda old: (old.from_labels, len(old.version.fields)), default=None)

    def _with_confirmed(self, stored: Moves, repair: StoredVersion | None) -> Moves:
        """What known records have shown goes before a stored repair, unless a person has made that."""
        confirmed = self._proof.moves if self._proof else None
        if not confirmed or not fits(confirmed, self._data):
            return stored
        return stored.joined(confirmed) if repair and repair.from_labels else confirmed.joined(stored)

    def _vouched_for(self, moves: Moves, known: Moves) -> Moves:
        """Without the new moves that are unproven. Those become proposals."""
        old_columns = {column.path: column for column in self._old_pages.plan.columns}
        new_columns = {of_any_kind(column.path): column for column in self._columns}
        kept = []
        for move in moves.fields:
            tested = self._proof.evidence.get(title_of(move.old)) if self._proof else None
            old, new = old_columns.get(move.old), new_columns.get(of_any_kind(move.new))
            if move in known.fields or _proposal_key(move) in self._state.accepted:
                kept.append(move)
            elif evidence := evidence_for_move(move, old, new, tested):
                kept.append(msgspec.structs.replace(move, evidence=evidence))
            elif new and not (tested and tested.known > 1):
                shown, change = _shown(move.old, new.values), describe(move)
                report = FieldReport("proposed", self._old_values(move.old), shown, None, UNPROVEN, change, True)
                self._proposals[move.old] = msgspec.structs.replace(report, key=_proposal_key(move))
        return Moves(kept, moves.records, moves.tried)

    @cached_property
    def _columns(self) -> list[Column]:
        maps = {of_any_kind(need.path[:-1]) for need in self._profile.needs if need.path[-1].to == "map"}
        return Columns(self._policy.most_depth, maps=maps).of_page(self._data)

    def _is_outdated(self, move: Move) -> bool:
        """Whether the records that always had a value are there without it, as after a second change."""
        if move.old not in self._profile.required or NULL in self._profile.by_path[move.old].types:
            return False
        if any(True for _ in values_at(self._data, move.new, {})):
            return False
        return any(isinstance(holder, dict) and holder for holder in values_at(self._data, move.new[:-1], {}))

    def _located(self, known: Moves) -> Moves:
        known = Moves([move for move in known.fields if not self._is_outdated(move)], known.records, known.tried)
        missing = set(self._lost).difference(move.old for move in known.fields)
        if not missing or not self._policy.recovers or self._is_error:
            return known
        if known and all(path_digest(column.path) in known.tried for column in self._columns):
            return known
        check = partial(check_time, monotonic() + self._policy.most_seconds)
        matcher = Matcher(
            self._profile, self._old_pages.plan.columns, self._columns, self._policy.least_confidence, check
        )
        moves, earlier = matcher.locate(self._diagnosis.lost, known), self._history.moves
        self._doubtful, moves = matcher.doubtful, self._vouched_for(moves, known)
        # An empty list, or a cursor that is null, shows less than an earlier page did.
        return moves.joined(earlier) if earlier and fits(earlier, self._data) else moves

    @property
    def _is_error(self) -> bool:
        tops = (
            column
            for column in self._columns
            if len(column.path) == 2 and any(column.values) and column.path[0].name == BODY
        )
        said = (column for column in tops if column.path[1].name.lower() in _ERRORS)
        return any(path_digest(column.path) not in self._profile.known for column in said) and self._is_short(
            4 * _NOTICE
        )

    def _is_short(self, most: int) -> bool:
        return sum(len(column.values) for column in self._columns if column.types.isdisjoint(CONTAINERS)) <= most

    @property
    def _was_in_markup(self) -> bool:
        repairs = (old.moves for old in self._history.versions if old.moves)
        return self._page.is_markup and any(move.new[0].name == MARKUP for own in repairs for move in own.fields[:1])

    @cached_property
    def _may_look_in_markup(self) -> bool:
        """A spider may pass over the pages without its script, where others have it."""
        page, outputs = self._page, (self._state.outputs.get(name) for name in self._old.filled)
        is_usual = self._known.has_worked(self._old.filled) or any(
            own and page.url_kind in own.bare_kinds for own in outputs
        )
        is_all_lost = 2 * len(self._lost) > len(self._profile.leaves)
        return page.is_markup and is_all_lost and bool(self._state.crawls) and (self._was_in_markup or not is_usual)

    def _in_markup(self) -> tuple[PageData, Moves] | None:
        reader = self._old_pages.markup_reader
        found = reader.read(self._page, self._policy) if reader else None
        lacking = (
            self._profile.required.intersection(self._lost).difference(m.old for m in found[1].fields) if found else ()
        )
        can_fill_in = all(
            own.taught and not own.taught[0].wrapper.unexplained
            for own in map(self._known.history_of, self._old.filled)
        )
        return None if lacking and can_fill_in else found

    # Decide

    def _why_not(self, moves: Moves) -> str:
        if not self._may_edit:
            return "responses are not edited"
        if self._proof and self._proof.repeating == address_form(self._page.url):
            return "addresses that had different records now all give the same, so a parameter may have been renamed"
        refused = self._history.rolled_back
        places = {(move.old, move.new) for move in moves.fields}
        is_labelled = (repair := self._repair()) and repair.from_labels
        for old in () if is_labelled else refused:
            if old.moves and not places.isdisjoint((move.old, move.new) for move in old.moves.fields):
                return f"version {old.version.number} was rolled back"
        if not self._diagnosis.has_failed and all(map(self._is_provided_for, moves.fields)):
            return _PROVIDED_FOR
        return ""

    @property
    def _may_be_variety(self) -> bool:
        """Many an API gives one object for a list of one, or a name for an object. That alone is no change."""
        has_changed = self._history.moves or self._state.is_troubled
        return not has_changed and self._known.has_worked(self._old.filled)

    def _is_provided_for(self, move: Move) -> bool:
        """Whether the callback may find the value by itself. It is then given the chance."""
        code, old, new = self._page.code, keys_in(move.old), keys_in(move.new)
        if not self._profile.by_path[move.old].is_sure:
            return True
        if move.new[0].name != move.old[0].name or move.new == move.old:
            return False
        if new and old[: len(new)] == new:  # one member in place of a list or a map, or a value in place of an object
            is_map = any(step.to == "map" for step in set(move.new).difference(move.old))
            return "isinstance" in code.names and not (is_map and "values" not in code.names)
        others = set(new).difference(old)
        is_unexplained = bool(others) and others.isdisjoint(self._profile.named)
        return is_unexplained and any(others.union(old[-1:]) <= group for group in code.key_groups())

    # Tell

    def _result(self, moves: Moves, restorer: PathWriter, repair: StoredVersion | None) -> Finding:
        unwritten = restorer.lossy | restorer.left
        written = [move for move in moves.fields if move.old in restorer.written or move.old not in unwritten]
        reports = {
            title_of(move.old): FieldReport(
                "filled",
                self._old_values(move.old),
                _shown(move.old, restorer.written.get(move.old, [])),
                move.confidence,
                move.reason,
                describe(move),
                is_unpaired=True,
                evidence=move.evidence,
            )
            for move in written
        }
        missing = dict(self._missing({move.old for move in moves.fields}))
        missing |= self._not_put_back(moves, unwritten) | self._retyped
        lacking = {title_of(path): 1.0 for path in missing if self._is_proven(path)}
        change = describe(next((move for move in moves.records if len(move.old) > 1), written[0]))
        return Finding(
            self._old.json_subject,
            Verdict.PARTLY_HEALED if lacking else Verdict.HEALED,
            (Edit(list(reports), change, is_new=bool(moves.records)),),
            repair.version if repair else None,
            confidence=min(move.confidence for move in written),
            incident="change",
            known_incident=repair.version.incident if repair else "",
            fields=reports | {title_of(path): report for path, report in missing.items()},
            lacking=lacking,
            shifts=("structure",),
            detail=change if moves.records else "",
            lesson=ForLearning(sample=self._page.sample([])),
            restored="paths",
        )

    def _old_values(self, path: Path) -> list[str]:
        return _shown(path, next((own.values for own in self._old_pages.plan.columns if own.path == path), []))

    def _is_proven(self, path: Path) -> bool:
        need = self._profile.by_path[path]
        return need.is_sure and need.filled >= max(PROVEN, need.count / 2)

    def _missing(self, found: set[Path]) -> Iterator[tuple[Path, FieldReport]]:
        """Of the paths that old pages always had, and those for which there is a proposal."""
        yield from ((path, report) for path, report in self._proposals.items() if path in self._lost)
        for path in (path for path in self._lost if path not in found and path not in self._proposals):
            lost = next(own for own in self._diagnosis.lost if starts_with(path, own))
            if all(path[:n] in self._profile.required or path[n - 1].is_many for n in range(len(lost), len(path) + 1)):
                chance, change = self._doubtful.get(path, 0), f"`{title_of(lost)}` is missing, or of another type"
                change = change if len(lost) > 1 or not lost[0].name else f"the page no longer has {lost[0].name}"
                reason = f"the likeliest path has a chance of {chance:.2f}" if chance > 0.1 else ""
                yield (
                    path,
                    FieldReport("unsure" if reason else "gone", self._old_values(path), reason=reason, change=change),
                )

    def _not_put_back(self, moves: Moves, reasons: Mapping[Path, str]) -> dict[Path, FieldReport]:
        """Of the paths whose values were found, and that have a reason to stay as they are."""
        return {
            move.old: FieldReport("unsure", self._old_values(move.old), [], None, reasons[move.old], describe(move))
            for move in moves.fields
            if move.old in reasons
        }

    def _lost_data(self, reports: Mapping[str, FieldReport]) -> LostData:
        paths = {name: report for name, report in reports.items() if report.is_missing}
        is_proven = any(title_of(path) in paths and self._is_proven(path) for path in self._lost)
        explains = self._page.is_markup and (
            self._may_look_in_markup or 2 * len(self._lost) <= len(self._profile.leaves)
        )
        return LostData(paths, is_proven, explains)

    def _unrestored(self, moves: Moves, why: str, reasons: Mapping[Path, str] | None = None) -> Restoration:
        """`why` holds for all the moves. Without it, some have `reasons` of their own, and the others gave no value."""
        reasons = {move.old: f"it was not put back, as {why}" for move in moves.fields} if why else reasons or {}
        reports = dict(self._missing(set(reasons))) | self._not_put_back(moves, reasons) | self._retyped
        lost = self._lost_data({title_of(path): report for path, report in reports.items()})
        if self._state.crawls and any(map(self._is_proven, self._retyped)) and not self._is_error:
            return self._with_other_types(lost)
        is_notice = not self._page.is_markup and not reasons and (self._is_error or self._is_short(_NOTICE))
        is_proven = lost.is_proven and why != _PROVIDED_FOR
        return Restoration(self._old, lost=replace(lost, is_proven=is_proven, is_notice=is_notice))

    def _with_other_types(self, lost: LostData) -> Restoration:
        """The callback's output may look whole. It is a change if it lasts, or if the audit fails."""
        failure = Finding.failure(self._old.json_subject, "values in its JSON have another type or form")
        failure = replace(failure, doubt=Doubt(LONG_RUN), fields=lost.paths, refused=False)
        lost = replace(lost, explains_edits=False)
        return Restoration(self._old, findings=(failure,), lost=lost)


def _type_in_words(values: Sequence[object]) -> str:
    [(name, _)] = Counter(name for name in map(type_of, values) if name in _TYPES_IN_WORDS).most_common(1)
    return _TYPES_IN_WORDS[name]


def _shown(path: Path, values: Sequence[object]) -> list[str]:
    shown = examples(values)
    for key in keys_in(path):
        shown = masked_under(key, shown)
    return shown
