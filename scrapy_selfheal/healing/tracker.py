"""What a crawl knows of one page type: its stored state, each output's history, and what waits to be stored."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from ..audit.baseline import Baseline
from ..policy import Policy
from ..restore.plan import is_reads
from ..store import transitions
from ..store.page_types import StateUpdate
from ..store.state import OldLayout, Output, SampleRef, State, Version, output_kind
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample
from .auditing import CrawlAudit
from .backoff import Backoff
from .edited import strings_of
from .findings import CrawlFindings
from .history import OutputContext, OutputHistory, StoredWrapper
from .incidents import IncidentDetector
from .page import CrawledPage, SpiderCode
from .proven import ProvenEdit
from .questions import Question
from .repeats import Repeats
from .sample_queue import SampleQueue
from .sampling import Sampler

T = TypeVar("T")
_NO_HISTORY = OutputHistory()


def layouts_of(state: State, wrappers: Mapping[str, Wrapper], output: str, *statuses: str) -> list[StoredWrapper]:
    """The newest first, without those that could not be read. A repair judges content as the taught wrapper does."""
    versions = [version for version in state.versions[::-1] if version.output == output and version.wrapper in wrappers]
    taught = (wrappers[version.wrapper].classifier for version in versions if not version.is_repair)
    classifier = next((own for own in taught if own.trees), None)

    def layout(version: Version) -> StoredWrapper:
        wrapper = wrappers[version.wrapper]
        borrows = classifier and version.is_repair and wrapper.lacks_classifier
        return StoredWrapper(version, replace(wrapper, classifier=classifier) if borrows else wrapper)

    return [layout(version) for version in versions if version.status in statuses]


def histories_of(state: State, wrappers: Mapping[str, Wrapper]) -> dict[str, OutputHistory]:
    """As they are before a crawl's first page."""
    return {name: using_versions(_NO_HISTORY, state, wrappers, name) for name in state.outputs}


def using_versions(history: OutputHistory, state: State, wrappers: Mapping[str, Wrapper], name: str) -> OutputHistory:
    rejected = layouts_of(state, wrappers, name, "pending", "rolled back")
    return history.using(layouts_of(state, wrappers, name, "active"), rejected)


class Tracker:
    def __init__(
        self, state: State, wrappers: Mapping[str, Wrapper], policy: Policy, seed: Baseline | None = None
    ) -> None:
        self.policy = policy
        self.updates: list[StateUpdate] = []  # made here, and not yet in the store
        self.histories: dict[str, OutputHistory] = {}
        self.is_alert = False  # a page of this crawl was not as the spider knows it, so every page is probed
        self.is_unread = False  # its store could not be read, so nothing says that a page is healthy
        self.is_misled = False  # the same, for what may mislead it
        self.backoff = Backoff(any(own.kind == "failure" and own.needs_person for own in state.incidents))
        self.edits: dict[Hashable, ProvenEdit] = {}  # by the repairs that they rest on
        self.findings = CrawlFindings(policy.most_rechecks)
        self.versions: object = None  # changes whenever the wrappers in use do
        self.adopt(state, wrappers)
        self.samples = SampleQueue(self)
        self.sampler = Sampler(self)
        self.incidents = IncidentDetector(self)
        self.repeats = Repeats(self)
        self.audit = CrawlAudit(state, policy, seed or Baseline())
        self._had_incidents = any(incident.status != "closed" for incident in state.incidents)
        self.known_code = {code for old in state.layouts if state.crawls for code in (old.code, *old.heirs)}

    def recognise(self, former_fingerprint: str, code: SpiderCode) -> None:
        """Take up what a store of format 1 knows of the running spider."""
        if former_fingerprint in self.state.codes:
            self.update(partial(transitions.rename_code, former_fingerprint, code.fingerprint, strings_of(code)))
        if self.audit.seed.usual.code == former_fingerprint:
            self.audit.seed.usual.code = code.fingerprint
        if former_fingerprint in self.known_code:
            self.known_code.add(code.fingerprint)

    def adopt(self, state: State, wrappers: Mapping[str, Wrapper]) -> None:
        """Go on with a state from the store, keeping the updates that have not reached it yet."""
        for update in self.updates:
            update.apply(state, [])
        self.state = state
        self.use(wrappers)

    def use(self, wrappers: Mapping[str, Wrapper]) -> None:
        """Take up the versions that the state now has."""
        unsaved = {name: wrapper for update in self.updates for name, wrapper in update.wrappers.items()}
        state, wrappers = self.state, {**wrappers, **unsaved}
        self.wrappers = wrappers
        versions = [(version.wrapper, version.status, version.wrapper in wrappers) for version in state.versions]
        if self.versions != versions:
            self.versions, self.edits = versions, {}
        # The callback's outputs that have a wrapper.
        self.learned = {v.output: None for v in state.active() if v.wrapper in wrappers and not is_reads(v.output)}
        for name in {**self.histories, **state.outputs}:
            self.histories[name] = using_versions(self.history(name), state, wrappers, name)

    @property
    def outputs(self) -> list[str]:
        """Those that the callback is known to give."""
        return [name for name in self.histories if not is_reads(name)]

    def may_be_mended(self, code: SpiderCode) -> bool:
        """Whether the spider has been edited since a crawl told of an incident."""
        return self._had_incidents and code.fingerprint not in self.known_code

    def has_given(self, question: Question) -> bool:
        """Whether the spider has given the fields in question by itself in this crawl."""
        given = {name for history in self.histories.values() for name in history.given}
        return bool(question.fields) and given.issuperset(question.fields)

    def taught(self, layout: OldLayout) -> list[Wrapper]:
        """For each of a layout's outputs, the newest wrapper that the spider has taught."""
        return [own.wrapper for name in layout.filled for own in self.history(name).taught[:1]]

    def history(self, name: str) -> OutputHistory:
        return self.histories.get(name, _NO_HISTORY)

    def context(self, name: str, page: CrawledPage, data_change: str = "") -> OutputContext:
        output = self.state.outputs.get(name) or Output(output_kind(name))
        return OutputContext(name, page, self.history(name), output, self.state, self.policy, data_change)

    def update(
        self, apply: Callable[[State, list[SampleRef]], T], samples: list[Sample] | None = None, may_wait: bool = False
    ) -> T:
        """Change the state here at once, and in the store with the next sync."""
        self.updates.append(StateUpdate(apply, samples or [], may_wait=may_wait))
        return apply(self.state, [])

    def add(self, updates: list[StateUpdate]) -> None:
        """The same for updates that bring wrappers."""
        self.updates += updates
        for update in updates:
            update.apply(self.state, [])
        self.use(self.wrappers)
