"""Puts the wrappers that were learned from examples into a store, in the place of those that they outdate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from ...learning.versions import NewVersion
from ...outputs import DICTS, output_kind
from ...policy import Policy
from ...store import decisions, transitions
from ...store.page_types import PageTypeStore, StateUpdate
from ...store.state import Incident, State, Version
from ...wrapper.extract import extract
from ...wrapper.model import Wrapper
from .learning import LearnedExamples
from .taught_fields import fields_of_layout


@dataclass
class Stored:
    """What storing examples has changed in a page type."""

    versions: list[Version]
    is_new: bool
    retired: Sequence[Version] = ()
    closed: Sequence[Incident] = ()
    # Fields that were known and that the examples lack: those that the spider's own queries still get healed for,
    # and those that nothing gives any more.
    left_to_spider: Sequence[str] = ()
    dropped: Sequence[str] = ()


def store_examples(type_store: PageTypeStore, learned: LearnedExamples, policy: Policy) -> Stored:
    """Store the wrappers of examples, and retire those of items that do not serve beside them.

    The old layouts stay, so a field that only the spider reads is still restored.
    The same examples again change nothing.
    """
    snapshot, drafts = type_store.snapshot(), learned.drafts
    live = _live_versions_of_items(snapshot.state)
    if not snapshot.damage and (same := _of_the_same_examples(live, drafts[0].version.code)):
        return Stored(same, is_new=False)

    outdated = [old for old in live if not _still_serves(old, snapshot.wrapper(old), drafts)]
    left_to_spider, dropped = _fields_not_given(type_store, snapshot.state, outdated, drafts)
    changes = _changes(learned, outdated)
    if left_to_spider:
        changes.append(StateUpdate.of(_plan_anew))
    results = type_store.commit(changes, most_pages=policy.most_stored_pages)
    versions, closed = cast(list[Version], results[: len(drafts)]), cast(list[Incident], results[len(drafts)])
    return Stored(versions, True, outdated, closed, sorted(left_to_spider), sorted(dropped))


def _live_versions_of_items(state: State) -> list[Version]:
    return [version for version in state.live() if version.subject.is_direct and output_kind(version.output) == "item"]


def _of_the_same_examples(live: list[Version], code: str) -> list[Version]:
    """The versions that began with the examples which have this code; none if a spider has taught any since."""
    if any(version.learned_from == "spider" for version in live):
        return []
    return [version for version in live if version.learned_from == "examples" and version.code == code]


def _fields_not_given(
    type_store: PageTypeStore, state: State, outdated: list[Version], drafts: list[NewVersion]
) -> tuple[set[str], set[str]]:
    """The known fields that the examples lack: those that are left to the spider, and those that are dropped."""
    given = {field.name for draft in drafts for field in draft.wrapper.schema}
    left_to_spider: set[str] = set()
    dropped = {name for old in outdated for name in old.fields}
    for layout in state.layouts:
        if layout.reads and layout.samples:
            left_to_spider |= fields_of_layout(type_store, layout)
        else:
            dropped |= fields_of_layout(type_store, layout)
    return left_to_spider - given, dropped - given - left_to_spider


def _changes(learned: LearnedExamples, outdated: list[Version]) -> list[StateUpdate]:
    """One for each draft, which returns its version, and then one that returns the incidents that are closed."""
    succeeded = [old.number for old in outdated if old.output == DICTS and not old.is_repair]
    additions = [draft.addition(partial(decisions.add_version, replaces=succeeded)) for draft in learned.drafts]
    retired = [old.number for old in outdated]
    return [*additions, StateUpdate.of(lambda state: decisions.accept_examples(state, DICTS, learned.output, retired))]


def _plan_anew(state: State) -> None:
    """A plan may rest on a retired wrapper. The next one gives the reads wrappers of their own."""
    for layout in state.layouts:
        transitions.change_layout(layout.key, state, [], plan="", is_planned=False)


def _still_serves(version: Version, wrapper: Wrapper | None, drafts: Sequence[NewVersion]) -> bool:
    """Whether a repair or earlier examples read the same fields from a layout that these examples do not show."""
    if version.learned_from == "spider" or version.output != DICTS or wrapper is None:
        return False
    return all(
        _shape(draft.wrapper) == _shape(wrapper) and not any(extract(wrapper, s.page.root).fits for s in draft.samples)
        for draft in drafts
    )


def _shape(wrapper: Wrapper) -> set[tuple[str, str]]:
    return {(field.name, field.conversion.type) for field in wrapper.schema}
