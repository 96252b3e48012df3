"""Sets a spider's incidents beside what people have been told, and finds what is new: a change, or the end of one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from time import time

from ...store.notices import Message, ToldChange, Trouble
from ...store.state import Incident, State
from . import texts

_SPREAD = 24 * 60 * 60  # seconds, in which crawls that were under way may come upon more of a change that was told


@dataclass(frozen=True)
class Crawl:
    """The crawl that is looking for news."""

    spider: str
    id: str
    started: str  # as its stored record has it
    started_at: float  # the same in seconds since 1970, and finer
    heals: bool


class News:
    """Its `changes` are the told ones as they stand once its `messages` are sent."""

    def __init__(self, crawl: Crawl, told: list[ToldChange], states: Mapping[str, State | None]) -> None:
        """`states` are by key. One that cannot be read is None, and its incidents stay as they were."""
        self._crawl, self._states = crawl, states
        self._incidents: dict[Trouble, tuple[State, Incident]] = {
            Trouble(key, incident.number, state.site, texts.place_of(state)): (state, incident)
            for key, state in states.items()
            if state
            for incident in state.whole_incidents
            if incident.status != "closed"
        }
        self.changes = told
        self.messages: list[Message] = []
        fresh = self._place_new_troubles()
        self._tell_ends(are_others_new=bool(fresh))
        self._tell_changes(fresh)

    def _place_new_troubles(self) -> list[Trouble]:
        """Add each to the told change that it is a part of. Returns those that are part of none."""
        known = {trouble for change in self.changes for trouble in change.troubles}
        lasting = [change for change in self.changes if self._lasts(change)]
        fresh = []
        for trouble in sorted(self._incidents.keys() - known):
            if change := next((change for change in lasting if self._is_part_of(change, trouble)), None):
                change.troubles.append(trouble)
            else:
                fresh.append(trouble)
        return fresh

    def _is_part_of(self, change: ToldChange, trouble: Trouble) -> bool:
        """A redesign reaches page types and workers one by one, and is still one change."""
        if all(told.site != trouble.site for told in change.troubles):
            return False
        if self._crawl.started_at < change.told_at:
            return time() < change.told_at + _SPREAD
        if any(told.key == trouble.key for told in change.troubles):
            return False  # the same page type has changed again
        state, _ = self._incidents[trouble]
        has_worked_since = any(crawl.started >= change.since and crawl.id != self._crawl.id for crawl in state.crawls)
        return not has_worked_since

    def _lasts(self, change: ToldChange) -> bool:
        unreadable = {key for key, state in self._states.items() if state is None}
        return any(trouble in self._incidents or trouble.key in unreadable for trouble in change.troubles)

    def _tell_ends(self, are_others_new: bool) -> None:
        ended = [trouble for change in self.changes if not self._lasts(change) for trouble in change.troubles]
        self.changes = [change for change in self.changes if self._lasts(change)]
        if ended:
            self.messages.append(texts.of_end(self._crawl.spider, ended, are_others_new or bool(self.changes)))

    def _tell_changes(self, fresh: list[Trouble]) -> None:
        """The new one, and those that were said to need nobody and now do."""
        to_tell = list(fresh)
        for change in self.changes:
            needed_person, change.needs_person = change.needs_person, self._needs_person(change.troubles)
            if change.needs_person and not needed_person:
                to_tell += change.troubles
        if fresh:
            self.changes.append(ToldChange(fresh, self._crawl.started, time(), self._needs_person(fresh)))
        if incidents := [self._incidents[trouble] for trouble in to_tell if trouble in self._incidents]:
            self.messages.append(texts.of_change(self._crawl.spider, incidents, self._crawl.heals))

    def _needs_person(self, troubles: list[Trouble]) -> bool:
        return any(self._incidents[trouble][1].needs_person for trouble in troubles if trouble in self._incidents)
