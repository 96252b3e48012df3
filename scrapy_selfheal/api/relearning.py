"""Induces a page type's wrappers again, from their stored pages and from those whose values looked odd."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, cast

from msgspec.structs import replace

from ..learning.versions import Induced, NewVersion, induce_repair, induce_wrapper
from ..page.fingerprints import resemblance
from ..policy import SAME_LAYOUT, Policy
from ..store import StoreCorrupt, transitions
from ..store.codec import encode
from ..store.page_types import PageTypeStore
from ..store.state import AUDIT, Incident, State, Version
from ..wrapper.induce import relearn
from ..wrapper.repair import Content, wrapper_in
from ..wrapper.samples import Sample, most_telling
from ..wrapper.suggestions import Suggestion, suggest, suggest_paths
from .examples import decided


@dataclass
class Relearned:
    old: Version
    outcome: Literal["replaced", "unchanged", "kept"]
    detail: str = ""
    new: Version | None = None


@dataclass
class Relearning:
    versions: list[Relearned] = field(default_factory=list)
    closed: list[Incident] = field(default_factory=list)
    left: list[Incident] = field(default_factory=list)  # about odd values that could not be learned


def relearn_all(type_store: PageTypeStore, policy: Policy, progress: Callable[[], None]) -> Relearning:
    """`progress` is called after each version in use."""
    snapshot, result = type_store.snapshot(), Relearning()
    state, changes = snapshot.state, []
    accepted = {AUDIT}  # keys of incidents
    shifted = [incident for incident in state.incidents if incident.kind == "content" and incident.status == "open"]
    pages = {incident.key: type_store.sample(incident.sample) for incident in shifted if incident.sample}
    contents = dict(snapshot.contents)
    for version in sorted(state.active(), key=lambda version: version.is_repair):
        samples = type_store.samples(version)
        own = [incident.key for incident in shifted if incident.subject == version.subject and not version.is_repair]
        odd_pages = {key: pages[key] for key in own if key in pages and _shares_layout(pages[key], samples)}
        samples = most_telling([*samples, *odd_pages.values()]) if odd_pages else samples
        candidate = _induce(version, samples, state, contents) if samples else None
        if candidate is None or not (candidate.reproduces or candidate.agreement >= version.agreement - 0.001):
            why = "no new wrapper reproduces its pages" if samples else "it has no stored pages"
            result.versions.append(Relearned(version, "kept", why))
        else:
            accepted |= odd_pages.keys()
            old = snapshot.wrapper(version)
            if not version.is_repair and not (policy.learns_late and (old is None or old.lacks_classifier)):
                candidate = candidate.with_classifier(samples)
            draft = _successor(version, candidate, samples)
            contents.setdefault(version.blob, candidate.content)
            same = version.blob in snapshot.contents and encode(snapshot.contents[version.blob]) in draft.blobs.values()
            result.versions.append(Relearned(version, "unchanged" if same else "replaced"))
            if not same:
                changes.append(draft.addition(partial(transitions.add_version, replaces=[version.number])))
        progress()
    # Where no wrapper gives the values, there is nothing to learn but their profile.
    located = {(version.subject, name) for version in state.active() for name in version.fields}
    accepted |= {own.key for own in shifted if located.isdisjoint((own.subject, name) for name in own.fields)}
    changes.append(decided(lambda state: transitions.accept_values(state, accepted)))
    *added, closed = type_store.commit(changes, most_pages=policy.most_stored_pages)
    for entry, new in zip((entry for entry in result.versions if entry.outcome == "replaced"), added, strict=True):
        entry.new = cast(Version, new)
    result.closed = list({part.number: part for part in cast(list[Incident], closed)}.values())
    if damage := type_store.snapshot(snapshot.contents).damage if snapshot.damage else None:
        raise StoreCorrupt(f"{damage[0]}. A file that cannot be read is never overwritten: delete it, and relearn.")
    result.left = [incident for incident in shifted if incident.key not in accepted]
    return result


def selectors_for(type_store: PageTypeStore, state: State, incident: Incident) -> dict[str, Suggestion]:
    """For an incident with no repair: selectors for as much as was recovered of its page."""
    parent = state.version(incident.old_version) or next(reversed(state.active(incident.subject)), None)
    rejected = any(version.incident == incident.key and version.status == "rolled back" for version in state.versions)
    if incident.sample is None or rejected or incident.kind == "content" or incident.key == AUDIT:
        return {}
    samples = [type_store.sample(incident.sample)]
    if samples[0].labels.moves or parent is None:
        return suggest_paths(samples[0].labels.moves) if samples[0].labels.moves else {}
    wrapper = type_store.wrapper(parent) if samples[0].labels.places else None
    candidate = relearn(samples, wrapper) if wrapper else None
    return suggest(candidate.wrapper, samples) if candidate and candidate.reproduces else {}


def _shares_layout(sample: Sample, samples: list[Sample]) -> bool:
    return bool(sample.items) and any(resemblance(sample.skeleton, other.skeleton) >= SAME_LAYOUT for other in samples)


def _induce(version: Version, samples: list[Sample], state: State, contents: Mapping[str, Content]) -> Induced | None:
    if version.is_repair:
        # A repair's own wrapper holds what was learned from the spider. If it is damaged, one of its subject will do.
        related = [other for other in (version, *state.active(version.subject)[::-1]) if other.blob in contents]
        return induce_repair(samples, wrapper_in(contents[related[0].blob])) if related else None
    if version.subject.is_direct:
        return induce_wrapper(samples)
    # Its labels are the reads, which do not change.
    return Induced(contents[version.blob], version.agreement) if version.blob in contents else None


def _successor(version: Version, candidate: Induced, samples: list[Sample]) -> NewVersion:
    draft = NewVersion.of(candidate, samples, version.subject, version.learned_from)
    learned = {name: getattr(draft.version, name) for name in ("blob", "fields", "agreement", "gone", "selectors")}
    draft.version = replace(version, **learned)
    return draft
