"""Keeps a page type in step with the store: learn, write, and read what other workers wrote."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ..api.selectors import selectors_of_repair
from ..audit.baseline import Baseline
from ..healing.auditing import samples_for_seed, seed_of
from ..healing.page_type import PageType
from ..learning.batches import Learned, Promotion, SampleBatch, learn_batch
from ..learning.versions import with_its_classifier
from ..page.fingerprints import resemblance
from ..policy import SAME_LAYOUT, Policy
from ..store import transitions
from ..store.base import blob_name
from ..store.codec import encode
from ..store.errors import StoreCorrupt, StoreError, StoreUnavailable
from ..store.masking import masked_sample
from ..store.page_types import PageTypeStore, Snapshot, StateUpdate
from ..store.state import KeptSamples, SampleRef, State, Version
from ..wrapper.repair import Content
from ..wrapper.samples import Sample

_MOST_UNSAVED = 200  # updates kept for one page type while the store is away


@dataclass
class SyncOutcome:
    promoted: list[tuple[Learned, Version]] = field(default_factory=list)
    refused: list[Learned] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)
    reached: bool = False  # the store took the updates


class SyncedState:
    """A page type in memory. Making one reads the store; where that fails, it starts with nothing."""

    def __init__(self, type_store: PageTypeStore, policy: Policy) -> None:
        self.is_unread = False  # the store has not been read yet
        try:
            self.type_store = type_store.serving()
            snapshot = self.type_store.snapshot()
        except StoreError as error:
            self.type_store, self.is_unread = type_store, True
            snapshot = Snapshot(type_store.empty(), damage=[error])
        self.damage = snapshot.damage
        self.revision, self.stored = snapshot.revision, deepcopy(snapshot.state)
        self.known = PageType(snapshot.state, snapshot.contents, policy, self._seed(snapshot.state, policy))
        self.known.is_unread = self.is_unread

    def _seed(self, state: State, policy: Policy) -> Baseline:
        samples = {}
        for output, refs in samples_for_seed(state).items():
            with suppress(StoreError):  # it is reported where a wrapper needs these pages
                samples[output] = [self.type_store.sample(ref) for ref in refs]
        return seed_of(state, samples, policy)

    def may_be_outdated(self) -> bool:
        try:
            return self.type_store.store.revision(self.type_store.key) != self.revision
        except StoreError:
            return True


@dataclass
class Lessons:
    """What the batches of one sync gave."""

    promotions: list[Promotion] = field(default_factory=list)
    refused: list[Learned] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)
    learned_from: list[KeptSamples] = field(default_factory=list)


class SyncJob:
    """One sync: `learn`, `save` and `finish`, in this order.

    It is made and finished in the crawl's thread. The steps between change no `PageType`, and so may run in another.
    """

    def __init__(self, synced: SyncedState, learns_now: Callable[[SampleBatch], bool] = lambda _: True) -> None:
        """The samples of a batch that is not learned from now are stored."""
        known = synced.known
        self._synced, self._type_store, self._policy = synced, synced.type_store, known.policy
        self.batches: list[SampleBatch] = []
        self._for_later: list[SampleBatch] = []
        for batch in known.samples.take():
            if learns_now(batch):
                self.batches.append(batch)
            else:
                self._for_later.append(batch)
        self._state = known.state.for_a_thread()
        self._updates = list(known.updates)
        self._versions, self._contents = list(known.state.versions), dict(known.contents)
        self._promotions: list[Promotion] = []
        self._sample_drops: list[StateUpdate] = []
        self._outcome = SyncOutcome()
        self._snapshot: Snapshot | None = None
        self._written = self._starts_over = self._is_given_up = False
        self._last_version = synced.stored.last_version

    def learn(self) -> Lessons:
        """It changes nothing that `save` uses, so that it can be given up."""
        lessons = Lessons()
        for batch in self.batches:
            try:
                self._learn_from(copy(batch), lessons)
            except Exception as error:  # a batch that fails must not hold up the others
                lessons.errors.append(error)
        return lessons

    def _learn_from(self, batch: SampleBatch, lessons: Lessons) -> None:
        batch.load(partial(read_samples, self._synced, errors=lessons.errors))
        batch.samples = list(map(masked_sample, batch.samples))  # so that no wrapper holds a secret
        is_read = not any(isinstance(error, StoreUnavailable) for error in lessons.errors)
        if batch.kept and is_read:
            lessons.learned_from.append(batch.kept)
        if not batch.samples:
            return
        for learned in learn_batch(batch, partial(stored_samples, self._synced, self._updates, errors=lessons.errors)):
            if learned.usable:
                lessons.promotions.append(self._promotion(learned))
            else:
                lessons.refused.append(learned)

    def _promotion(self, learned: Learned) -> Promotion:
        if learned.induced and not self._policy.learns_late:
            learned.induced = with_its_classifier(learned.induced, learned.samples)
        return Promotion(learned, self._policy.approve_repairs, selectors_of_repair(learned, self._state))

    def save(self, lessons: Lessons | None) -> None:
        """`lessons` is None if learning was given up. What the spider taught is then left for later."""
        self._is_given_up = lessons is None
        if lessons is None:
            self._for_later += [batch for batch in self.batches if batch.learned_from == "spider" and not batch.kept]
            lessons = Lessons()
        self._promotions = lessons.promotions
        self._sample_drops = [StateUpdate(partial(transitions.drop_samples, kept)) for kept in lessons.learned_from]
        self._outcome.refused, self._outcome.errors = lessons.refused, lessons.errors
        self._contents |= {promotion.name: promotion.content for promotion in self._promotions}
        self._tell_from_rivals(self._versions, self._contents)
        try:
            self._exchange()
            self._outcome.reached = True
        except StoreError as error:
            self._outcome.errors.append(error)

    def _exchange(self) -> None:
        """Read what other workers have written, write our updates, and read the result."""
        updates = [*self._updates, *self._promotions, *self._sample_drops]
        updates += [batch.for_later() for batch in self._for_later]
        found = self._read_if_changed()
        is_lost = found is not None and self._take_in(found)
        if (updates or is_lost) and not self._starts_over:
            found = self._write(updates, is_lost)
        self._snapshot = found

    def _read_if_changed(self) -> Snapshot | None:
        if self._synced.is_unread:
            self._type_store = self._type_store.serving()
        elif self._type_store.store.revision(self._type_store.key) == self._synced.revision:
            return None
        return self._type_store.snapshot(self._contents)

    def _take_in(self, found: Snapshot) -> bool:
        """Note what the store has that we did not know of. Returns whether it has lost the page type."""
        # With nothing to check pages against, we may have taken a broken spider's items for good ones.
        self._starts_over = self._synced.is_unread and bool(found.state.active() or found.state.unlearned)
        is_lost = self._is_lost(found.state)
        if not is_lost:  # a write removes the store's note that a page type was forgotten on purpose
            self._last_version = found.state.last_version
        self._contents |= found.contents
        self._tell_from_rivals(found.state.versions, found.contents)
        return is_lost

    def _write(self, updates: list[StateUpdate], is_lost: bool) -> Snapshot:
        if is_lost:
            first = _putting_back(self._synced.stored, self._contents)
        else:
            first = StateUpdate(lambda state, _: self._refuse_if_lost(state))
        self._commit(first, updates)
        self._written = True
        found = self._type_store.snapshot(self._contents)
        self._refuse_if_lost(found.state)
        return found

    def _is_lost(self, state: State) -> bool:
        emptied = state.last_version == 0 < self._last_version
        return emptied and self._type_store.store.has_lost(self._type_store.key)

    def _refuse_if_lost(self, state: State) -> None:
        """It went in the middle of this sync. The next one puts it back."""
        if self._is_lost(state):
            raise StoreUnavailable(f"{self._type_store.store.location} has lost {self._type_store.key}")

    def _commit(self, first: StateUpdate, updates: list[StateUpdate]) -> None:
        try:
            self._type_store.commit([first, *updates], self._policy.most_stored_pages)
        except StoreError:
            raise
        except Exception as error:  # a change that cannot be made must not block the others for good
            if len(updates) <= 1:
                self._outcome.errors.append(error)
                return
            for update in updates:
                self._commit(first, [update])

    def _tell_from_rivals(self, versions: list[Version], contents: Mapping[str, Content]) -> None:
        """The first worker to learn a layout wins. A damaged wrapper, or one for another layout, wins nothing."""
        for update in (*self._updates, *self._promotions):
            if isinstance(update, Promotion):
                others = (version for version in versions if _leaves_room(version, contents.get(version.blob), update))
                update.learned.beside.update(version.blob for version in others)
        # One batch may show several layouts.
        for promotion in self._promotions:
            promotion.learned.beside.update(sibling.name for sibling in self._promotions)

    def finish(self) -> SyncOutcome:
        """What could not be stored still serves this crawl, and is written when the store is back."""
        known = self._synced.known
        before = {version.blob for version in known.state.versions if version.status != "retired"}
        if self._written:
            del known.updates[: len(self._updates)]
        else:
            known.samples.put_back([] if self._is_given_up else self._for_later)
            known.add(self._sample_drops)
        if self._snapshot is None:
            self._promote_in_memory(known)
        else:
            self._adopt(self._snapshot)
        if self._snapshot is None or not self._starts_over:
            self._outcome.promoted = self._newly_in_use(known.state, before)
        return self._outcome

    def _adopt(self, snapshot: Snapshot) -> None:
        synced, known = self._synced, self._synced.known
        synced.type_store, synced.revision, synced.stored = (
            self._type_store,
            snapshot.revision,
            deepcopy(snapshot.state),
        )
        synced.is_unread = known.is_unread = False
        self._outcome.errors += snapshot.damage
        if self._starts_over:
            synced.known = PageType(snapshot.state, snapshot.contents, known.policy)
            synced.known.incidents.pages.update(known.incidents.pages)
        else:
            known.adopt(snapshot.state, self._in_use(snapshot.state))

    def _newly_in_use(self, state: State, before: set[str]) -> list[tuple[Learned, Version]]:
        """What this sync has learned and no rival has displaced. `before` are the blobs that were in use already."""
        in_use = {version.blob: version for version in state.versions if version.status in ("active", "pending")}
        added = in_use.keys() - before
        return [
            (promotion.learned, in_use[promotion.name]) for promotion in self._promotions if promotion.name in added
        ]

    def _in_use(self, state: State) -> dict[str, Content]:
        names = {version.blob for version in state.versions if version.status != "retired"}
        contents = self._contents | (self._snapshot.contents if self._snapshot else {})
        return {name: wrapper for name, wrapper in contents.items() if name in names}

    def _promote_in_memory(self, known: PageType) -> None:
        for promotion in self._promotions:
            promotion.apply(known.state, [])
        if not self._written:
            known.updates += self._promotions
        # The earliest updates are the ones that later ones build on.
        del known.updates[_MOST_UNSAVED:]
        if self._promotions:
            known.state.trim()
            known.use(self._in_use(known.state))
            for update in known.updates:
                if isinstance(update, Promotion):
                    update.shrink(keep_pages=update.name in known.contents)


def stored_samples(
    synced: SyncedState, unwritten: Sequence[StateUpdate], version: Version, errors: list[Exception]
) -> list[Sample]:
    """The samples of a version that can be read. Why others cannot is added to `errors`."""
    for update in unwritten:
        if version.blob in update.blobs and update.samples:
            return list(map(masked_sample, update.samples))
    return read_samples(synced, version.samples, errors)


def read_samples(synced: SyncedState, refs: Sequence[SampleRef], errors: list[Exception]) -> list[Sample]:
    samples = []
    for ref in refs:
        try:
            samples.append(synced.type_store.sample(ref))
        except StoreCorrupt as error:
            if not synced.may_be_outdated():  # or else another worker has dropped it
                errors.append(error)
        except StoreError as error:
            errors.append(error)
            break
    return samples


def _leaves_room(version: Version, theirs: Content | None, ours: Promotion) -> bool:
    """Whether a stored version may stand beside ours, and is no rival to it."""
    # The same spider with fewer fields may be a broken one, which we had no wrapper to tell.
    fields = set(ours.content.field_names)
    if version.code == ours.learned.batch.code and not fields.issuperset(version.fields):
        return False
    return theirs is None or resemblance(ours.content.skeleton, theirs.skeleton) < SAME_LAYOUT


def _putting_back(stored: State, contents: Mapping[str, Content]) -> StateUpdate:
    """Puts back what a Redis that restarted empty has lost, as far as it is in memory: all but the pages."""
    blobs = {name: encode(content) for name, content in contents.items()}
    # What format 1 has stored is encoded differently now, and so gets another name.
    new_names = {name: blob_name(blob, "json") for name, blob in blobs.items()}
    remembered = _without_pages(stored, new_names)

    def apply(state: State, _: list[SampleRef]) -> None:
        if not state.last_version:  # or another worker was quicker
            fresh = deepcopy(remembered)
            for name in fresh.__struct_fields__:
                setattr(state, name, getattr(fresh, name))

    return StateUpdate(apply, [], {new_names[name]: blob for name, blob in blobs.items()})


def _without_pages(stored: State, blob_names: Mapping[str, str]) -> State:
    """A copy that refers to no page, and only to these blobs, under their new names."""
    state = deepcopy(stored)
    versions = (version for version in state.versions if version.blob in blob_names)
    state.versions = [replace(version, blob=blob_names[version.blob], samples=[]) for version in versions]
    for incident in state.incidents:
        incident.sample = incident.before = incident.restored_page = None
    state.unlearned = []
    state.layouts = [replace(layout, samples=[], plan="", is_planned=False) for layout in state.layouts]
    return state
