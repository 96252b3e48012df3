"""What a crawl knows of one page type: its stored state and wrappers, and the changes that wait to be stored."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from ..policy import Policy
from ..store.state import SampleRef, State
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample
from .watch import Layout, Watch

T = TypeVar("T")


@dataclass
class Change:
    """A change to the state, to be made again on the stored one, with the samples that it refers to."""

    apply: Callable[[State, list[SampleRef]], object]
    samples: list[Sample] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)


class Ledger:
    def __init__(self, state: State, wrappers: Mapping[str, Wrapper], policy: Policy) -> None:
        self.policy = policy
        self.changes: list[Change] = []
        self.learned: dict[str, None] = {}  # the outputs that have a wrapper
        self.watches: dict[str, Watch] = {}
        self.adopt(state, wrappers)

    def adopt(self, state: State, wrappers: Mapping[str, Wrapper]) -> None:
        """Go on with a state from the store, keeping the changes that have not reached it yet."""
        for change in self.changes:
            change.apply(state, [])
        self.state = state
        self.use(wrappers)

    def use(self, wrappers: Mapping[str, Wrapper]) -> None:
        state, self.wrappers = self.state, wrappers
        self.learned = dict.fromkeys(each.output for each in state.active() if each.wrapper in wrappers)
        usable = [Layout(each, wrappers[each.wrapper]) for each in state.versions[::-1] if each.wrapper in wrappers]
        for name in [*self.watches, *state.outputs]:
            own = [each for each in usable if each.version.output == name]
            active = [each for each in own if each.version.status == "active"]
            self.watch(name).use(active, [each for each in own if each.version.status in ("pending", "rolled back")])

    def watch(self, name: str) -> Watch:
        if name not in self.watches:
            self.watches[name] = Watch()
        return self.watches[name]

    def change(self, apply: Callable[[State, list[SampleRef]], T], samples: list[Sample] | None = None) -> T:
        self.changes.append(Change(apply, samples or []))
        return apply(self.state, [])
