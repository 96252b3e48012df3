"""Induces a page type's wrappers again, from their stored pages and from those whose values looked odd."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

from msgspec.structs import replace

from ..learning.versions import NewVersion, induce_repair, with_its_classifier
from ..page.fingerprints import resemblance
from ..policy import SAME_LAYOUT, Policy
from ..store import decisions
from ..store.codec import encode
from ..store.errors import StoreCorrupt
from ..store.page_types import PageTypeStore, StateUpdate
from ..store.state import AUDIT, Incident, State, Version
from ..wrapper.induce import Induced, induce_wrapper
from ..wrapper.repair import Content, wrapper_in
from ..wrapper.samples import Sample, most_telling
from ..wrapper.suggestions import replace_queries

_ROUNDING = 0.001  # of the agreement that a version has stored


@dataclass
class Relearned:
    """What relearning has done to one version."""

    old: Version
    outcome: Literal["replaced", "unchanged", "kept"]
    detail: str = ""
    new: Version | None = None


@dataclass
class Relearning:
    """What relearning has done to a page type."""

    versions: list[Relearned]
    closed: list[Incident]
    left: list[Incident]  # about odd values that could not be learned


def relearn_all(type_store: PageTypeStore, policy: Policy, progress: Callable[[], None]) -> Relearning:
    """Learn every version in use anew, and accept the odd values. `progress` is called after each version."""
    relearner = _Relearner(type_store, policy)
    outcomes = []
    for version in sorted(relearner.state.active(), key=lambda version: version.is_repair):
        outcomes.append(relearner.relearn(version))
        progress()
    return relearner.commit(outcomes)


class _Relearner:
    """Gathers new versions, and the incidents about odd values that they settle, for one write to the store."""

    def __init__(self, type_store: PageTypeStore, policy: Policy) -> None:
        self._type_store, self._policy = type_store, policy
        self._snapshot = type_store.snapshot()
        self.state = self._snapshot.state
        self._contents = dict(self._snapshot.contents)  # and the new ones, where the stored ones are damaged
        self._odd = [part for part in self.state.incidents if part.kind == "content" and part.status == "open"]
        self._odd_pages = [(part, type_store.sample(part.sample)) for part in self._odd if part.sample]
        self._accepted = {AUDIT, *_without_a_wrapper(self._odd, self.state)}  # keys of incidents
        self._additions: list[StateUpdate] = []

    def relearn(self, version: Version) -> Relearned:
        samples = self._type_store.samples(version)
        if not samples:
            return Relearned(version, "kept", "it has no stored pages")
        if odd_pages := self._odd_pages_of(version, samples):
            samples = most_telling([*samples, *odd_pages.values()])
        induced = _induce(version, samples, self.state, self._contents)
        if induced is None or not _is_good_enough(induced, version):
            return Relearned(version, "kept", "no new wrapper reproduces its pages")
        self._accepted.update(odd_pages)
        if self._needs_classifier_now(version):
            induced = with_its_classifier(induced, samples)
        draft = _successor(version, induced, samples)
        self._contents.setdefault(version.blob, induced.content)
        stored = self._snapshot.contents.get(version.blob)
        if stored is not None and encode(stored) in draft.blobs.values():
            return Relearned(version, "unchanged")
        self._additions.append(draft.addition(partial(decisions.add_version, replaces=[version.number])))
        return Relearned(version, "replaced")

    def _odd_pages_of(self, version: Version, samples: list[Sample]) -> dict[str, Sample]:
        """By the key of their incident, the pages of a version's layout whose values looked odd."""
        if version.is_repair:
            return {}
        return {
            incident.key: page
            for incident, page in self._odd_pages
            if incident.subject == version.subject and _shares_layout(page, samples)
        }

    def _needs_classifier_now(self, version: Version) -> bool:
        """A successor gets one if its version had one, or if no pages will be left to train it on later."""
        if not self._policy.learns_late:
            return True
        wrapper = self._snapshot.wrapper(version)
        return wrapper is not None and not wrapper.lacks_classifier

    def commit(self, outcomes: list[Relearned]) -> Relearning:
        """Write to the store, and give each version that is replaced its successor."""
        acceptance = StateUpdate.of(lambda state: decisions.accept_values(state, self._accepted))
        *added, closed = self._type_store.commit([*self._additions, acceptance], self._policy.most_stored_pages)
        replaced = [entry for entry in outcomes if entry.outcome == "replaced"]
        for entry, new in zip(replaced, added, strict=True):
            entry.new = cast(Version, new)
        if self._snapshot.damage and (damage := self._type_store.snapshot(self._snapshot.contents).damage):
            raise StoreCorrupt(f"{damage[0]}. A file that cannot be read is never overwritten: delete it, and relearn.")
        by_number = {part.number: part for part in cast(list[Incident], closed)}
        left = [incident for incident in self._odd if incident.key not in self._accepted]
        return Relearning(outcomes, list(by_number.values()), left)


def _without_a_wrapper(incidents: list[Incident], state: State) -> list[str]:
    """The keys of the incidents whose values no wrapper gives. There is nothing to learn of them but their profile."""
    located = {(version.subject, name) for version in state.active() for name in version.fields}
    return [part.key for part in incidents if located.isdisjoint((part.subject, name) for name in part.fields)]


def _is_good_enough(induced: Induced[Content], version: Version) -> bool:
    return induced.reproduces or induced.agreement >= version.agreement - _ROUNDING


def _shares_layout(sample: Sample, samples: list[Sample]) -> bool:
    return bool(sample.items) and any(resemblance(sample.skeleton, other.skeleton) >= SAME_LAYOUT for other in samples)


def _induce(
    version: Version, samples: list[Sample], state: State, contents: Mapping[str, Content]
) -> Induced[Content] | None:
    if version.is_repair:
        # A repair's own wrapper holds what was learned from the spider. If it is damaged, one of its subject will do.
        related = [other for other in (version, *state.active(version.subject)[::-1]) if other.blob in contents]
        return induce_repair(samples, wrapper_in(contents[related[0].blob])) if related else None
    if version.subject.is_direct:
        return induce_wrapper(samples)
    # Its labels are the reads, which do not change.
    return Induced(contents[version.blob], version.agreement) if version.blob in contents else None


def _successor(version: Version, induced: Induced[Content], samples: list[Sample]) -> NewVersion:
    """A new version that keeps all of the old one but what is learned from samples."""
    draft = NewVersion.of(induced, samples, version.subject, version.learned_from)
    new = draft.version
    selectors = version.selectors if replace_queries(version.selectors) else new.selectors
    draft.version = replace(
        version, blob=new.blob, fields=new.fields, agreement=new.agreement, gone=new.gone, selectors=selectors
    )
    return draft
