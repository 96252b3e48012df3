"""Induces what crawls have left until it is needed, for a command or an `Extractor` that needs it now."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from ..learning.batches import Learned, Promotion, SampleBatch, learn_batch
from ..learning.versions import classified
from ..model.knowledge import Knowledge
from ..policy import Policy
from ..store import transitions
from ..store.errors import StoreCorrupt
from ..store.page_types import PageTypeStore, Snapshot, StateUpdate
from ..store.state import Version
from ..wrapper.induce import with_classifier
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample

_MANY = 32  # page types, from which other processes save more time than their start takes
_SAFE_PATH = "PYTHONSAFEPATH"


def learn_kept_samples(type_stores: Sequence[PageTypeStore], policy: Policy, progress: Callable[[], None]) -> None:
    """Induce and store the wrappers that these page types have only samples for.

    `progress` is called for each page type.
    """
    from joblib import Parallel, delayed  # type: ignore[import-untyped]  # not before, as it imports NumPy

    with (
        _safe_import_path(),
        Parallel(n_jobs=-1 if len(type_stores) >= _MANY else 1, return_as="generator") as parallel,
    ):
        tasks = (delayed(_learn)(_lessons(type_store, type_store.snapshot(), policy)) for type_store in type_stores)
        for type_store, learned in zip(type_stores, parallel(tasks), strict=True):
            type_store.commit(_updates(learned), policy.most_stored_pages)
            progress()
    if left := [type_store for type_store in type_stores if type_store.state_or_empty().unlearned]:
        learn_kept_samples(left, policy, lambda: None)


@contextmanager
def _safe_import_path() -> Iterator[None]:
    """Keeps new processes from taking a file in the working directory, such as email.py, for a library."""
    earlier = os.environ.get(_SAFE_PATH)
    os.environ[_SAFE_PATH] = "1"
    try:
        yield
    finally:
        if earlier is None:
            del os.environ[_SAFE_PATH]
        else:
            os.environ[_SAFE_PATH] = earlier


def whole_snapshot(type_store: PageTypeStore, policy: Policy) -> Snapshot:
    """A snapshot with every wrapper and classifier that is still to be learned.

    They are not stored, so this works on a store that can only be read.
    """
    snapshot, samples = type_store.snapshot(), dict[str, list[Sample]]()
    while snapshot.state.unlearned:
        for update in _updates(_learn(_lessons(type_store, snapshot, policy))):
            update.apply(snapshot.state, [])
            if isinstance(update, Promotion):
                snapshot.contents[update.name], samples[update.name] = update.content, update.samples
    for version in snapshot.state.active():
        if (wrapper := snapshot.wrapper(version)) and wrapper.lacks_classifier and not version.is_repair:
            with suppress(StoreCorrupt):  # most pages are read without a classifier
                taught_by = samples.get(version.blob) or type_store.samples(version)
                snapshot.contents[version.blob] = with_classifier(wrapper, taught_by)
    return snapshot


def learn_all_from_pages(type_store: PageTypeStore, policy: Policy) -> None:
    """Store every wrapper and classifier that is still to be learned, so that the stored pages can be deleted."""
    learn_kept_samples([type_store], policy, lambda: None)
    snapshot, updates = type_store.snapshot(), []
    for version in snapshot.state.versions:
        content = snapshot.contents.get(version.blob)
        if isinstance(content, Wrapper) and content.lacks_classifier:
            updates.append(classified(version, content, type_store.samples(version)))
    type_store.commit(updates)


Lesson = tuple[SampleBatch, dict[str, list[Sample]]]  # a batch, and by wrapper the samples that came before it


def _lessons(type_store: PageTypeStore, snapshot: Snapshot, policy: Policy) -> list[Lesson]:
    """The oldest batch of each output, as the next must see what that one gave. They hold nothing of the store."""
    state, lessons = snapshot.state, []
    for kept in {kept.output: kept for kept in reversed(state.unlearned)}.values():
        history = Knowledge(state, snapshot.contents, policy).history_of(kept.output)
        batch = SampleBatch.of_kept(kept).prepared(history, state, policy)
        batch.load(lambda refs: [type_store.sample(ref) for ref in refs])
        lessons.append((batch, {old.version.blob: type_store.samples(old.version) for old in batch.versions}))
    return lessons


def _learn(lessons: list[Lesson]) -> list[tuple[SampleBatch, list[Learned]]]:
    """Learn from each batch. It may run in another process, so what it returns holds no parsed page."""
    results = []
    for batch, earlier in lessons:
        drafts = list(learn_batch(batch, partial(_samples_of, earlier)))
        for learned in drafts:
            learned.samples = [sample.unparsed() for sample in learned.samples]
        batch.samples, batch.bare = [], []
        results.append((batch, [learned for learned in drafts if learned.usable]))
    return results


def _samples_of(samples: dict[str, list[Sample]], version: Version) -> list[Sample]:
    return samples[version.blob]


def _updates(results: list[tuple[SampleBatch, list[Learned]]]) -> list[StateUpdate]:
    promotions = [Promotion(learned) for _, drafts in results for learned in drafts]
    for promotion in promotions:  # one batch may show several layouts
        promotion.learned.beside.update(other.name for other in promotions)
    removals = [StateUpdate(partial(transitions.drop_samples, batch.kept)) for batch, _ in results if batch.kept]
    return [*promotions, *removals]
