"""Induces a page type's wrappers again, from their stored pages and from those whose values looked odd."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, cast

from msgspec.structs import replace

from ..page.fingerprints import resemblance
from ..policy import SAME_LAYOUT, Policy
from ..restore.plan import is_reads
from ..store import StoreCorrupt, transitions
from ..store.page_types import PageTypeStore
from ..store.state import AUDIT, Incident, State, Version
from ..wrapper.induce import Candidate, learn, relearn, with_classifier
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample, most_telling
from ..wrapper.suggestions import Suggestion, suggest, suggest_paths
from .examples import UnsavedVersion, addition, decided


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
    wrappers = dict(snapshot.wrappers)
    for version in sorted(state.active(), key=lambda version: version.is_repair):
        samples = type_store.samples(version)
        own = [incident.key for incident in shifted if incident.output == version.output and not version.is_repair]
        odd_pages = {key: pages[key] for key in own if key in pages and _shares_layout(pages[key], samples)}
        samples = most_telling([*samples, *odd_pages.values()]) if odd_pages else samples
        candidate = _induce(version, samples, state, wrappers) if samples else None
        if candidate is None or not (candidate.reproduces or candidate.agreement >= version.agreement - 0.001):
            why = "no new wrapper reproduces its pages" if samples else "it has no stored pages"
            result.versions.append(Relearned(version, "kept", why))
        else:
            accepted |= odd_pages.keys()
            old = snapshot.wrappers.get(version.wrapper)
            if not version.is_repair and not (policy.learns_late and (old is None or old.lacks_classifier)):
                trained = with_classifier(candidate.wrapper, samples)
                candidate = Candidate(trained, candidate.agreement)
            draft = _successor(version, candidate, samples)
            wrappers.setdefault(version.wrapper, candidate.wrapper)
            same = draft.version.wrapper == version.wrapper and version.wrapper in snapshot.wrappers
            result.versions.append(Relearned(version, "unchanged" if same else "replaced"))
            if not same:
                changes.append(addition(draft, partial(transitions.add_version, replaces=[version.number])))
        progress()
    # Where no wrapper gives the values, there is nothing to learn but their profile.
    located = {(version.output, name) for version in state.active() for name in version.fields}
    accepted |= {own.key for own in shifted if located.isdisjoint((own.output, name) for name in own.fields)}
    changes.append(decided(lambda state: transitions.accept_values(state, accepted)))
    *added, closed = type_store.commit(changes, most_pages=policy.most_stored_pages)
    for entry, new in zip((entry for entry in result.versions if entry.outcome == "replaced"), added, strict=True):
        entry.new = cast(Version, new)
    result.closed = list({part.number: part for part in cast(list[Incident], closed)}.values())
    if damage := type_store.snapshot(snapshot.wrappers).damage if snapshot.damage else None:
        raise StoreCorrupt(f"{damage[0]}. A file that cannot be read is never overwritten: delete it, and relearn.")
    result.left = [incident for incident in shifted if incident.key not in accepted]
    return result


def selectors_for(type_store: PageTypeStore, state: State, incident: Incident) -> dict[str, Suggestion]:
    """For an incident with no repair: selectors for as much as was recovered of its page."""
    parent = state.version(incident.old_version) or next(reversed(state.active(incident.output)), None)
    rejected = any(version.incident == incident.key and version.status == "rolled back" for version in state.versions)
    if incident.sample is None or rejected or incident.kind == "content" or incident.key == AUDIT:
        return {}
    samples = [type_store.sample(incident.sample)]
    if samples[0].labels.moves or parent is None:
        return suggest_paths(samples[0].labels.moves) if samples[0].labels.moves else {}
    candidate = relearn(samples, type_store.wrapper(parent)) if samples[0].labels.places else None
    return suggest(candidate.wrapper, samples) if candidate and candidate.reproduces else {}


def _shares_layout(sample: Sample, samples: list[Sample]) -> bool:
    return bool(sample.items) and any(resemblance(sample.skeleton, other.skeleton) >= SAME_LAYOUT for other in samples)


def _induce(version: Version, samples: list[Sample], state: State, wrappers: Mapping[str, Wrapper]) -> Candidate | None:
    if not version.is_repair and is_reads(version.output):  # its labels are the reads, which do not change
        return Candidate(wrappers[version.wrapper], version.agreement) if version.wrapper in wrappers else None
    if not version.is_repair:
        return learn(samples)
    # A repair's own wrapper holds what was learned from the spider. If it is damaged, one of the same output will do.
    related = [version, *state.active(version.output)[::-1]]
    parent = next((wrappers[other.wrapper] for other in related if other.wrapper in wrappers), None)
    return relearn(samples, parent) if parent else None


def _successor(version: Version, candidate: Candidate, samples: list[Sample]) -> UnsavedVersion:
    draft = UnsavedVersion.of(candidate, samples, version.output, version.learned_from)
    learned = {name: getattr(draft.version, name) for name in ("wrapper", "fields", "agreement", "gone", "selectors")}
    draft.version = replace(version, **learned)
    return draft
