"""What a crawl knows of one page type: its stored state, what it has seen since, and what waits to be stored."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from copy import copy
from functools import partial
from typing import TypeVar

from ..changes import ChangeKey
from ..data.figures import Figures
from ..outputs import Subject, output_kind
from ..policy import Policy
from ..store import transitions
from ..store.page_types import StateUpdate
from ..store.state import Output, SampleRef, State
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content
from ..wrapper.samples import Sample
from .code import SpiderCode
from .history import History, Progress, stored_versions
from .restoration import Routine

T = TypeVar("T")

_NO_HISTORY, _NO_PROGRESS = History(), Progress()


class Knowledge:
    """The steps of a page's way read it. Only recording a page, learning and the store change it."""

    def __init__(self, state: State, contents: Mapping[str, Content], policy: Policy) -> None:
        """`contents` are those of the state's versions, by blob name."""
        self.policy = policy
        self.updates: list[StateUpdate] = []  # made here, and not yet in the store
        self.histories: dict[Subject, History] = {}
        self.progresses: dict[str, Progress] = {}  # by output
        self.routines: dict[Hashable, Routine] = {}  # by the repairs that they rest on
        self.is_alert = False  # a page of this crawl was not as the spider knows it, so none passes the gate
        self.is_misled = False  # the same, for what may mislead it
        self.turned_columns: set[Figures] = set()  # in whose dates this crawl has put day and month back
        self.versions: object = None  # changes whenever the versions in use do
        self.adopt(state, contents)
        self._had_incidents = state.is_troubled
        # The versions of the spider that earlier crawls have met.
        self.known_code = {code for layout in state.layouts if state.crawls for code in (layout.code, *layout.heirs)}

    def for_a_thread(self) -> Knowledge:
        """A copy that stays as it is while later pages are recorded."""
        frozen = copy(self)
        frozen.state, frozen.routines = self.state.for_a_thread(), dict(self.routines)
        frozen.histories, frozen.progresses = dict(self.histories), dict(self.progresses)
        return frozen

    # Questions

    def history(self, subject: Subject) -> History:
        return self.histories.get(subject, _NO_HISTORY)

    def history_of(self, output: str) -> History:
        """That of an output's own fields."""
        return self.history(Subject(output))

    def progress(self, output: str) -> Progress:
        return self.progresses.get(output, _NO_PROGRESS)

    def output(self, name: str) -> Output:
        return self.state.outputs.get(name) or Output(output_kind(name))

    @property
    def outputs(self) -> list[str]:
        """Those that the callback is known to give."""
        return list({**self.state.outputs, **self.progresses})

    @property
    def is_troubled(self) -> bool:
        return self.is_alert or self.state.is_troubled

    def has_worked(self, outputs: Iterable[str]) -> bool:
        """Whether the spider has given any of these by itself in this crawl."""
        return any(self.progress(output).worked for output in outputs)

    def has_given(self, fields: Collection[str]) -> bool:
        """Whether the spider has given all of these by itself in this crawl."""
        given = {name for progress in self.progresses.values() for name in progress.given}
        return bool(fields) and given.issuperset(fields)

    def taught(self, outputs: Iterable[str]) -> list[Wrapper]:
        """For each of these, the newest wrapper that the spider has taught, if it has one."""
        return [stored.wrapper for output in outputs for stored in self.history_of(output).taught[:1]]

    def may_be_mended(self, code: SpiderCode) -> bool:
        """Whether the spider has been edited since a crawl told of an incident."""
        return self._had_incidents and code.fingerprint not in self.known_code

    # Changes

    def update(
        self, apply: Callable[[State, list[SampleRef]], T], samples: list[Sample] | None = None, may_wait: bool = False
    ) -> T:
        """Change the state here at once, and in the store with the next sync."""
        self.updates.append(StateUpdate(apply, samples or [], may_wait=may_wait))
        return apply(self.state, [])

    def accept(self, changes: Iterable[ChangeKey], may_wait: bool = False) -> None:
        """From now on, these are how the site is."""
        if new := [change for change in changes if change not in self.state.accepted]:
            self.update(partial(transitions.accept, new), may_wait=may_wait)

    def add(self, updates: list[StateUpdate]) -> None:
        """As `update`, for updates that bring versions."""
        self.updates += updates
        for update in updates:
            update.apply(self.state, [])
        self.use(self.contents)

    def adopt(self, state: State, contents: Mapping[str, Content]) -> None:
        """Go on with a state from the store, keeping the updates that have not reached it yet."""
        for update in self.updates:
            update.apply(state, [])
        self.state = state
        self.use(contents)

    def use(self, contents: Mapping[str, Content]) -> None:
        """Take up the versions that the state now has."""
        state = self.state
        self.contents: dict[str, Content] = dict(contents)
        for update in self.updates:
            self.contents |= update.contents
        versions = [(version.blob, version.status, version.blob in self.contents) for version in state.versions]
        if self.versions != versions:
            self.versions, self.routines = versions, {}
        for subject in dict.fromkeys([*self.histories, *state.subjects]):
            in_use = stored_versions(state, self.contents, subject, "active")
            rejected = stored_versions(state, self.contents, subject, "pending", "rolled back")
            self.histories[subject] = self.history(subject).using(in_use, rejected)
        readable = (version for version in state.active() if version.blob in self.contents)
        # The callback's outputs that have a wrapper.
        self.learned = {version.output: None for version in readable if version.subject.is_direct}
