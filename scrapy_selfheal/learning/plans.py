"""Makes the plan for restoring the pages of a layout, with wrappers for the reads that no item shows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ..data import needs
from ..model.knowledge import Knowledge
from ..outputs import Subject
from ..policy import Policy
from ..restore.plan import Plan
from ..restore.planning import ReadsWrapper, make_plan
from ..store import transitions
from ..store.base import blob_name
from ..store.codec import encode
from ..store.masking import masked_sample
from ..store.page_types import StateUpdate
from ..store.state import Layout, SampleRef, State, Version
from ..wrapper.induce import Induced
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content
from ..wrapper.samples import Sample
from .versions import NewVersion, with_its_classifier


def plan_for(
    layout: Layout, samples: Sequence[Sample], known: Knowledge, names: frozenset[str]
) -> tuple[Plan, list[StateUpdate]]:
    """A plan, and the updates that store it with its wrappers. `names` are the words of the spider's code.

    It may run in a thread.
    """
    samples = list(map(masked_sample, samples))  # so that neither holds a secret
    planned = make_plan(layout.reads, samples, _taught_wrappers(layout, samples, known), names)
    updates = [_adding(subject, wrapper, layout, known.policy) for subject, wrapper in planned.wrappers.items()]
    plan = planned.plan
    if layout.data:
        pages = [(sample.data, sample.page.root) for sample in samples]
        plan = replace(plan, columns=needs.columns_around(layout.data, pages, known.policy.most_depth))
    name = blob_name(blob := encode(plan), "json")
    change = partial(transitions.change_layout, layout.key, plan=name, plan_pages=len(samples), is_planned=True)
    return plan, [*updates, StateUpdate(change, [], {name: blob})]


def _taught_wrappers(layout: Layout, samples: Sequence[Sample], known: Knowledge) -> dict[str, Wrapper]:
    histories = {output: known.history_of(output) for sample in samples for output in sample.labels.outputs}
    return {output: history.taught_on(layout).wrapper for output, history in histories.items() if history.taught}


def _adding(subject: Subject, of_reads: ReadsWrapper, layout: Layout, policy: Policy) -> StateUpdate:
    induced: Induced[Content] = Induced(of_reads.wrapper)
    if not policy.learns_late:
        induced = with_its_classifier(induced, of_reads.samples)
    new = NewVersion.of(induced, of_reads.samples, subject, "spider")
    new.version = replace(new.version, code=layout.code, sources=of_reads.sources)
    return new.addition(_promote)


def _promote(state: State, draft: Version, refs: list[SampleRef]) -> None:
    """A new version takes the place of those that were learned from some of the same pages."""
    earlier = [version for version in state.active(draft.subject) if not version.is_repair]
    pages = {ref.page for ref in refs}
    outdated = (old for old in earlier if not old.samples or any(ref.page in pages for ref in old.samples))
    transitions.promote(
        state, replace(draft, samples=refs), {old.blob for old in earlier}, {old.blob for old in outdated}
    )
