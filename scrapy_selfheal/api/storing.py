"""Makes a person's decisions and drafts last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast

from ..healing.ledger import Change
from ..policy import Policy
from ..store import transitions as decisions
from ..store.codec import encode
from ..store.page_types import PageTypeStore
from ..store.state import Incident, SampleRef, State, Version
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from .examples import DICTS, LearnedExamples, UnsavedVersion

T = TypeVar("T")


@dataclass
class Stored:
    versions: list[Version]
    is_new: bool
    retired: Sequence[Version] = ()
    closed: Sequence[Incident] = ()


def decide(archive: PageTypeStore, decision: Callable[[State], T]) -> tuple[State, T]:
    """The state after the decision, and what the decision returned."""
    return cast(tuple[State, T], archive.commit([decided(lambda state: (state, decision(state)))])[0])


def decided(decision: Callable[[State], object]) -> Change:
    return Change(lambda state, _: decision(state))


def addition(draft: UnsavedVersion, add: Callable[[State, Version, list[SampleRef]], Version]) -> Change:
    blobs = {draft.version.wrapper: encode(draft.wrapper)}
    return Change(lambda state, refs: add(state, draft.version, refs), draft.samples, blobs)


def store_examples(archive: PageTypeStore, learned: LearnedExamples, policy: Policy) -> Stored:
    """The examples take the place of earlier ones. The same examples again change nothing, so repairs stay."""
    snapshot = archive.snapshot()
    state, drafts = snapshot.state, learned.drafts
    items = [
        each for each in state.versions if each.output.startswith("item:") and each.status in ("active", "pending")
    ]
    taught = [each for each in items if not each.is_repair]
    same = {(each.learned_from, each.code) for each in taught} == {("examples", draft.version.code) for draft in drafts}
    if same and not snapshot.damage:
        return Stored(taught, False)
    outdated = [each for each in items if not _still_serves(each, snapshot.wrappers.get(each.wrapper), drafts)]
    earlier = [each.number for each in taught if each.output == DICTS]
    changes = [addition(draft, partial(decisions.add_version, replaces=earlier)) for draft in drafts]
    numbers = [each.number for each in outdated]
    changes.append(decided(lambda state: decisions.accept_examples(state, DICTS, learned.output, numbers)))
    *versions, closed = archive.commit(changes, most_pages=policy.most_stored_pages)
    return Stored(cast(list[Version], versions), True, outdated, cast(list[Incident], closed))


def _still_serves(version: Version, wrapper: Wrapper | None, drafts: Sequence[UnsavedVersion]) -> bool:
    """A repair stays if it reads the same fields from a layout that the examples do not show."""
    if not version.is_repair or version.output != DICTS or wrapper is None:
        return False
    return all(
        _shape(draft.wrapper) == _shape(wrapper) and not any(extract(wrapper, s.page.root).fits for s in draft.samples)
        for draft in drafts
    )


def _shape(wrapper: Wrapper) -> set[tuple[str, str]]:
    return {(field.name, field.conversion.type) for field in wrapper.schema}
