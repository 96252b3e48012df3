"""The selectors to paste for a repair or an incident: the patch's own, or else one for each recovered field."""

from __future__ import annotations

from contextlib import suppress

from ..learning.batches import Learned
from ..learning.versions import induce_repair
from ..patching.changed_pages import Repairs
from ..patching.selectors import HealedPage, new_selectors
from ..store.page_types import PageTypeStore
from ..store.state import AUDIT, Incident, State, Version
from ..wrapper.repair import wrapper_in
from ..wrapper.samples import Sample
from ..wrapper.suggestions import Suggestion, suggest, suggest_paths


def selectors_of_repair(learned: Learned, state: State) -> dict[str, Suggestion]:
    """The selectors for a new repair, from the pages that this crawl has healed. Empty for what is no repair."""
    batch = learned.batch
    healed = [sample for sample in learned.samples if sample.identity in batch.restored and sample.labels.is_markup]
    if not healed or learned.induced is None:
        return {}
    pages = [_healed_page(sample, batch.restored[sample.identity]) for sample in healed]
    wrapper = wrapper_in(learned.induced.content)
    with suppress(Exception):  # no fault in the search for a suggestion may cost the repair
        return new_selectors(pages, Repairs(state, [(batch.subject, wrapper)] if wrapper else []), batch.names)
    return {}


def selectors_for(type_store: PageTypeStore, state: State, incident: Incident) -> dict[str, Suggestion]:
    """The selectors for an incident without a repair, by field, for as much as was recovered of its page."""
    if incident.sample is None or incident.kind == "content" or incident.key == AUDIT:
        return {}
    if _has_rejected_repair(incident, state):
        return {}
    sample = type_store.sample(incident.sample)
    if sample.labels.moves:
        return suggest_paths(sample.labels.moves)
    if selectors := _for_restored_page(sample, incident, type_store, state):
        return selectors
    parent = state.version(incident.old_version) or next(reversed(state.active(incident.subject)), None)
    if parent is None or not sample.labels.places:
        return {}
    return _for_recovered_places(sample, parent, type_store)


def _for_restored_page(
    sample: Sample, incident: Incident, type_store: PageTypeStore, state: State
) -> dict[str, Suggestion]:
    if incident.restored_page is None:
        return {}
    restored = type_store.sample(incident.restored_page).html
    return new_selectors([_healed_page(sample, restored)], Repairs(state, []))


def _healed_page(sample: Sample, restored: str) -> HealedPage:
    return HealedPage(sample.uncorrected or sample.html, sample.labels.url, restored)


def _has_rejected_repair(incident: Incident, state: State) -> bool:
    return any(version.incident == incident.key and version.status == "rolled back" for version in state.versions)


def _for_recovered_places(sample: Sample, parent: Version, type_store: PageTypeStore) -> dict[str, Suggestion]:
    induced = induce_repair([sample], type_store.wrapper(parent))
    if induced is None or induced.content.wrapper is None or not induced.reproduces:
        return {}
    return suggest(induced.content.wrapper, [sample])
