"""Tells what a page's JSON has lost, and what of it was put back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..data.documents import BODY, MARKUP
from ..data.model import Move, Moves
from ..data.paths import Path, keys_in, title_of
from ..data.restoring import STILL_READ, PathWriter
from ..data.types import type_of
from ..model.finding import Doubt, Edit, Finding, ForLaterPages, ForLearning, Verdict
from ..model.page import Page
from ..model.restoration import LostData, Restoration
from ..policy import LONG_RUN
from ..privacy import masked_under
from ..proof.words import UNPROVEN
from ..store.state import FieldReport
from ..values.packing import examples
from .paths_locating import LocatedPaths, ProposedMove, places_of, proposal_key
from .paths_loss import Loss, Retyped
from .task import Task

_WORTH_A_WORD = 0.1  # the chance above which a value is said to be unsure, and not gone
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


def describe(move: Move) -> str:
    """A move in words, such as '`price` is now `offer.amount`'."""
    old, new, source = title_of(move.old), title_of(move.new), move.new[0].name
    if source == MARKUP:
        return f"`{old}` now stands only in the mark-up"
    place = f" in {source}" if source != move.old[0].name else ""
    if old != new:
        return f"`{old}` is now `{new}`{place}"
    if place:
        return f"`{old}` is now{place}"
    if move.is_converted or source == BODY:
        return f"`{old}` has another type or form"
    return f"`{old}` is in another script of the page"


class PathTeller:
    def __init__(self, loss: Loss, located: LocatedPaths, task: Task) -> None:
        self._loss, self._located, self._task = loss, located, task
        self._page, self._layout = task.page, task.layout

    # A page that was restored

    def restored(self, restored: Page, writer: PathWriter) -> Restoration:
        finding = self._with_moves(self._finding(writer), writer)
        is_whole = not finding.lacking and len(writer.written) >= len(self._loss.leaves)
        lost = None if is_whole else self._lost_data(finding.fields)
        return Restoration(
            self._layout,
            html=restored.html,
            root=restored.root if restored.is_markup else None,
            findings=(finding,),
            tried=(finding,),
            is_complete=not lost or not lost.paths,
            lost=lost,
        )

    def _finding(self, writer: PathWriter) -> Finding:
        needed, unwritten = self._located.needed, writer.lossy | writer.left
        written = [move for move in needed.fields if move.old in writer.written or move.old not in unwritten]
        reports = {title_of(move.old): self._of_written(move, writer.written.get(move.old, [])) for move in written}
        missing = self._missing({move.old for move in needed.fields}, unwritten)
        lacking = dict.fromkeys(map(title_of, filter(self._loss.is_proven, missing)), 1.0)
        change = describe(_main_move(needed.records, written))
        return Finding(
            self._layout.json_subject,
            Verdict.PARTLY_HEALED if lacking else Verdict.HEALED,
            (Edit(list(reports), change, is_new=bool(needed.records)),),
            confidence=min(move.confidence for move in written),
            restored="paths",
            incident="change",
            fields=reports | _by_title(missing),
            lacking=lacking,
            shifts=("structure",),
            detail=change if needed.records else "",
        )

    def _with_moves(self, finding: Finding, writer: PathWriter) -> Finding:
        """With what the page teaches a repair and later pages, and with the repair that it already has."""
        located, repair = self._located.moves, self._located.repair
        unused = writer.left.keys() - writer.written.keys()
        moves = Moves([move for move in located.fields if move.old not in unused], located.records, located.tried)
        sample = self._page.sample([])
        sample.labels.moves = moves
        finding = replace(finding, lesson=ForLearning(sample=sample, trusted=True), notes=ForLaterPages(moves=moves))
        if repair is None or repair.moves is None:
            return finding
        finding = replace(finding, version=repair.version, known_incident=repair.version.incident)
        return finding.with_lesson(trusted=not places_of(moves) <= places_of(repair.moves))

    # A page that was not

    def refused(self, why: str, may_be_proven: bool = True) -> Restoration:
        """For values that were found, and that all stay as they are for one reason."""
        reasons = {move.old: f"it was not put back, as {why}" for move in self._located.needed.fields}
        return self.unrestored(reasons, may_be_proven)

    def unrestored(self, reasons: Mapping[Path, str], may_be_proven: bool = True) -> Restoration:
        """`reasons` are those for which found values were not put back. Any other lost path has given none."""
        loss = self._loss
        lost = self._lost_data(_by_title(self._missing(reasons, reasons)))
        if self._task.known.state.crawls and any(map(loss.is_proven, loss.retyped)) and not loss.is_error:
            return self._with_other_types(lost)
        lost = replace(lost, is_proven=lost.is_proven and may_be_proven, is_notice=not reasons and loss.is_notice)
        return Restoration(self._layout, lost=lost)

    def _with_other_types(self, lost: LostData) -> Restoration:
        """The callback's output may look whole. It is a change if it lasts, or if the audit fails."""
        failure = Finding.failure(self._layout.json_subject, "values in its JSON have another type or form")
        failure = replace(failure, doubt=Doubt(LONG_RUN), fields=lost.paths, refused=False)
        return Restoration(self._layout, findings=(failure,), lost=replace(lost, explains_edits=False))

    def _lost_data(self, reports: Mapping[str, FieldReport]) -> LostData:
        loss = self._loss
        paths = {name: report for name, report in reports.items() if report.is_missing}
        is_proven = any(title_of(path) in paths and loss.is_proven(path) for path in loss.leaves)
        explains_edits = self._page.is_markup and (loss.may_be_in_markup or not loss.is_most)
        return LostData(paths, is_proven, explains_edits)

    # Reports

    def _missing(self, found: Collection[Path], reasons: Mapping[Path, str]) -> dict[Path, FieldReport]:
        """Of all that the callback does not get. Some of the `found` values have `reasons` to stay as they are."""
        reports = self._not_found(found)
        for move in self._located.needed.fields:
            if move.old in reasons:
                old_values = self._old_values(move.old)
                reports[move.old] = FieldReport("unsure", old_values, reason=reasons[move.old], change=describe(move))
        return reports | {leaf: self._of_retyped(leaf, retyped) for leaf, retyped in self._loss.retyped.items()}

    def _not_found(self, found: Collection[Path]) -> dict[Path, FieldReport]:
        """Of the paths for which there is a proposal, and of those that old pages always had."""
        loss, proposals = self._loss, self._located.proposed
        reports = {path: self._of_proposal(proposals[path]) for path in proposals if path in loss.leaves}
        for leaf in loss.leaves:
            if leaf not in found and leaf not in proposals and loss.was_always_there(leaf):
                reports[leaf] = self._of_gone(leaf)
        return reports

    def _of_written(self, move: Move, values: Sequence[object]) -> FieldReport:
        return FieldReport(
            "filled",
            self._old_values(move.old),
            _shown(move.old, values),
            move.confidence,
            move.reason,
            describe(move),
            is_unpaired=True,
            evidence=move.evidence,
        )

    def _of_proposal(self, proposed: ProposedMove) -> FieldReport:
        move = proposed.move
        return FieldReport(
            "proposed",
            self._old_values(move.old),
            _shown(move.old, proposed.values),
            reason=UNPROVEN,
            change=describe(move),
            is_unpaired=True,
            key=proposal_key(move),
        )

    def _of_gone(self, leaf: Path) -> FieldReport:
        top = self._loss.top_of(leaf)
        if len(top) == 1 and top[0].name:
            change = f"the page no longer has {top[0].name}"
        else:
            change = f"`{title_of(top)}` is missing, or of another type"
        guess = self._located.doubtful.get(leaf)
        if guess is None or guess.confidence <= _WORTH_A_WORD:
            return FieldReport("gone", self._old_values(leaf), change=change)
        reason = f"the likeliest path, `{title_of(guess.new)}`, has a chance of {guess.confidence:.2f}"
        return FieldReport("unsure", self._old_values(leaf), reason=reason, change=change)

    def _of_retyped(self, leaf: Path, retyped: Retyped) -> FieldReport:
        # What stands inside a list or an object may be a secret.
        plain = [value for value in retyped.values if not isinstance(value, dict | list)]
        return FieldReport(
            "unsure",
            self._old_values(leaf),
            _shown(retyped.path, plain),
            reason=STILL_READ,
            change=f"`{title_of(retyped.path)}` is now {_type_in_words(retyped.values)}",
            is_unpaired=True,
        )

    def _old_values(self, path: Path) -> list[str]:
        return _shown(path, next((column.values for column in self._task.plan.columns if column.path == path), []))


def _main_move(of_records: Sequence[Move], of_values: Sequence[Move]) -> Move:
    """The one that tells a change best: that of a list or map of records, or else that of the first value."""
    return next((move for move in of_records if len(move.old) > 1), of_values[0])


def _by_title(reports: Mapping[Path, FieldReport]) -> dict[str, FieldReport]:
    return {title_of(path): report for path, report in reports.items()}


def _type_in_words(values: Sequence[object]) -> str:
    [(name, _)] = Counter(name for name in map(type_of, values) if name in _TYPES_IN_WORDS).most_common(1)
    return _TYPES_IN_WORDS[name]


def _shown(path: Path, values: Sequence[object]) -> list[str]:
    """Examples for a report, masked where a key on their path is that of a secret."""
    shown = examples(values)
    for key in keys_in(path):
        shown = masked_under(key, shown)
    return shown
