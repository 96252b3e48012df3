"""Suggests selectors for an incident that has no repair, from its one stored page."""

from __future__ import annotations

from ..learning.versions import induce_repair
from ..store.page_types import PageTypeStore
from ..store.state import AUDIT, Incident, State, Version
from ..wrapper.samples import Sample
from ..wrapper.suggestions import Suggestion, suggest, suggest_paths


def selectors_for(type_store: PageTypeStore, state: State, incident: Incident) -> dict[str, Suggestion]:
    """By field, for as much as was recovered of its page."""
    if incident.sample is None or incident.kind == "content" or incident.key == AUDIT:
        return {}
    if _has_rejected_repair(incident, state):
        return {}
    sample = type_store.sample(incident.sample)
    if sample.labels.moves:
        return suggest_paths(sample.labels.moves)
    parent = state.version(incident.old_version) or next(reversed(state.active(incident.subject)), None)
    if parent is None or not sample.labels.places:
        return {}
    return _for_recovered_places(sample, parent, type_store)


def _has_rejected_repair(incident: Incident, state: State) -> bool:
    return any(version.incident == incident.key and version.status == "rolled back" for version in state.versions)


def _for_recovered_places(sample: Sample, parent: Version, type_store: PageTypeStore) -> dict[str, Suggestion]:
    induced = induce_repair([sample], type_store.wrapper(parent))
    if induced is None or induced.content.wrapper is None or not induced.reproduces:
        return {}
    return suggest(induced.content.wrapper, [sample])
