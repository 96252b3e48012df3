"""One round of a page type's background work: learn, write, and read what other workers wrote."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..healing.lessons import Learned, study
from ..healing.state import Version
from ..healing.tracker import Change, Tracker
from ..repair.samples import Sample
from .archive import Archive, Snapshot, promotion
from .errors import StoreError

_MOST_UNSAVED = 40  # changes kept for one page type while the store is away


@dataclass
class Outcome:
    promoted: list[tuple[Learned, Version]] = field(default_factory=list)
    refused: list[Learned] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)


class Round:
    """Made and finished where the tracker lives. `run` touches no tracker, and so may run in a thread."""

    def __init__(self, archive: Archive, tracker: Tracker, revision: str | None, everything: bool) -> None:
        self.archive, self.tracker, self.revision = archive, tracker, revision
        self._lessons, self._changes = tracker.take_lessons(everything), list(tracker.changes)
        self._wrappers = dict(tracker.wrappers)
        self._promotions: list[tuple[Learned, str, Change]] = []
        self._outcome = Outcome()
        self._saved = False
        self._snapshot: Snapshot | None = None

    def run(self) -> None:
        for lesson in self._lessons:
            try:
                for learned in study(lesson, self._samples):
                    self._consider(learned)
            except Exception as error:  # a lesson that fails must not hold up the others
                self._outcome.errors.append(error)
        changes = self._changes + [change for _, _, change in self._promotions]
        try:
            if changes:
                self.archive.commit(changes)
            self._saved = True
            if changes or self.archive.store.revision(self.archive.key) != self.revision:
                self._snapshot = self.archive.snapshot(self._wrappers)
        except StoreError as error:
            self._outcome.errors.append(error)

    def _samples(self, version: Version) -> list[Sample]:
        try:
            return self.archive.samples(version)
        except StoreError:  # the new samples alone will do, and the write reports the cause
            return []

    def _consider(self, learned: Learned) -> None:
        if learned.candidate and learned.usable:
            name, change = promotion(learned, self.tracker.policy.approve_repairs)
            self._wrappers[name] = learned.candidate.wrapper
            self._promotions.append((learned, name, change))
        else:
            self._outcome.refused.append(learned)

    def finish(self) -> Outcome:
        """What could not be stored still serves this crawl, and is written when the store is back."""
        tracker = self.tracker
        before = {version.wrapper for version in tracker.state.versions if version.status != "retired"}
        if self._saved:
            del tracker.changes[: len(self._changes)]
        if self._snapshot:
            self.revision = self._snapshot.revision
            self._outcome.errors += self._snapshot.damage
            tracker.adopt(self._snapshot.state, self._snapshot.wrappers)
        else:
            for _, _, change in self._promotions:
                change.apply(tracker.state, [])
                tracker.changes += [change] * (not self._saved)
            del tracker.changes[:-_MOST_UNSAVED]
            if self._promotions:
                tracker.state.trim()
                tracker.use(
                    {
                        v.wrapper: self._wrappers[v.wrapper]
                        for v in tracker.state.versions
                        if v.wrapper in self._wrappers
                    }
                )
        for learned, name, _ in self._promotions:
            own = [
                each for each in tracker.state.versions if each.wrapper == name and each.status in ("active", "pending")
            ]
            if own and name not in before:
                self._outcome.promoted.append((learned, own[-1]))
        return self._outcome
