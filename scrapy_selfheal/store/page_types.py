"""Page types, wrappers and samples in a store."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import TypeVar, cast

import msgspec
from msgspec.structs import replace

from ..restore.plan import Plan
from ..values.packing import unpack_item
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content, Repair, wrapper_in
from ..wrapper.samples import Sample, SampleLabels
from .base import DocumentWrite, Store, blob_name, key_for
from .codec import decode, encode
from .errors import StoreCorrupt, StoreError
from .masking import masked_sample, masked_state
from .state import Incident, KeptSamples, Layout, SampleRef, State, Version

T = TypeVar("T")


@dataclass
class Snapshot:
    """A page type's state and its wrappers, as they were at one revision."""

    state: State
    revision: str | None = None
    contents: dict[str, Content] = field(default_factory=dict)  # by blob name: all but the retired ones
    damage: list[StoreError] = field(default_factory=list)  # why some wrappers are missing

    def wrapper(self, version: Version) -> Wrapper | None:
        """A version's wrapper. None if it could not be read, or is a repair without one."""
        content = self.contents.get(version.blob)
        return wrapper_in(content) if content else None


@dataclass
class StateUpdate:
    """A function that changes a state, to be run again on the stored one, with the samples that it refers to."""

    apply: Callable[[State, list[SampleRef]], object]
    samples: list[Sample] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    contents: dict[str, Content] = field(default_factory=dict)  # those among the blobs that are in use at once
    may_wait: bool = False  # for the next regular look at the store

    @classmethod
    def of(cls, change: Callable[[State], object]) -> StateUpdate:
        """An update for a change that refers to no samples."""
        return cls(lambda state, _: change(state))


class PageTypeStore:
    """One page type in a store. Methods raise a `StoreError`."""

    def __init__(self, store: Store, spider: str, callback: str, site: str) -> None:
        # JSON cannot hold the lone surrogates that stand for undecodable bytes.
        spider, callback, site = (
            name.encode("utf-8", "backslashreplace").decode() for name in (spider, callback, site)
        )
        self.store, self.key = store, key_for(spider, callback, site)
        self._names = (spider, callback, site)

    @classmethod
    def of(cls, store: Store, state: State) -> PageTypeStore:
        return cls(store, state.spider, state.callback, state.site)

    def serving(self) -> PageTypeStore:
        """The page type that a crawl of this site uses: this one, or else one for all sites.

        Examples given as files may name no site, and then serve every site that has nothing of its own.
        """
        general = PageTypeStore(self.store, *self._names[:2], "")
        return general if self.store.revision(self.key) is None and self.store.revision(general.key) else self

    def empty(self) -> State:
        return State(*self._names)

    def state(self) -> State | None:
        return state_at(self.store, self.key)

    def state_or_empty(self) -> State:
        return self.state() or self.empty()

    def snapshot(self, loaded: Mapping[str, Content] | None = None) -> Snapshot:
        """Read the state and its wrappers. `loaded` are wrappers that need not be read again."""
        while True:
            revision = self.store.revision(self.key)
            found = Snapshot(self.state_or_empty(), revision)
            for version in found.state.versions:
                try:
                    if version.status != "retired":
                        found.contents[version.blob] = (loaded or {}).get(version.blob) or self.content(version)
                except StoreCorrupt as error:
                    found.damage.append(error)
            # Another worker may have dropped a blob just after we read its name.
            if not found.damage or self.store.revision(self.key) == revision:
                return found

    def content(self, version: Version) -> Content:
        if version.is_repair:
            return self.repair(version)
        return self._decode(version.blob, Wrapper, f"Version {version.number}")

    def repair(self, version: Version) -> Repair:
        return self._decode(version.blob, Repair, f"Version {version.number}")

    def wrapper(self, version: Version) -> Wrapper | None:
        """Read a version's wrapper. None for a repair that has only a renaming or moves."""
        return wrapper_in(self.content(version))

    def plan(self, layout: Layout) -> Plan:
        return self._decode(layout.plan, Plan, "A plan")

    def sample(self, ref: SampleRef) -> Sample:
        """Read a stored page and its labels.

        Their secrets are masked, even if the release that stored them left those.
        """
        return masked_sample(self._sample_as_stored(ref))

    def masked(self, state: State) -> State:
        """A state that is fit to show, even if an earlier release left secrets in it."""
        return masked_state(state, self._secrets_left(state))

    def _secrets_left(self, state: State) -> frozenset[str]:
        """Those in the pages of its incidents, which may quote them without a name."""
        refs = (ref for part in state.incidents if part.fields for ref in (part.sample, part.before) if ref)
        secrets: set[str] = set()
        for ref in set(refs):
            with suppress(StoreError):
                if not self._decode(ref.labels, SampleLabels, "A sample").is_masked:
                    masked_sample(self._sample_as_stored(ref), secrets)
        return frozenset(secrets)

    def _sample_as_stored(self, ref: SampleRef) -> Sample:
        labels = self._decode(ref.labels, SampleLabels, "A sample")
        sample = Sample(self.store.blob(self.key, ref.page).decode("utf-8", "replace"), labels)
        sample.time = ref.time
        if ref.uncorrected:
            sample.uncorrected = self.store.blob(self.key, ref.uncorrected).decode("utf-8", "replace")
        try:
            _ = sample.items, sample.context, unpack_item(labels.given)
        except (KeyError, ValueError, ArithmeticError, AttributeError, RecursionError):
            raise StoreCorrupt(f"{self._place(ref.labels, 'A sample')} holds a value of no known type") from None
        if not all(0 <= head < len(sample.page.tags) for head in labels.heads):
            raise StoreCorrupt(f"{self._place(ref.labels, 'A sample')} points outside its page")
        return sample

    def samples(self, version: Version) -> list[Sample]:
        return [self.sample(ref) for ref in version.samples]

    def commit(self, changes: Sequence[StateUpdate], most_pages: int | None = None) -> list[object]:
        """Make the changes on the stored state, all or none. Returns what each returned."""
        blobs: dict[str, bytes] = {}
        secrets: set[str] = set()  # of the pages, and so perhaps of the values that an incident quotes
        refs = [[_add_sample(blobs, secrets, sample) for sample in change.samples] for change in changes]
        wrappers = {name: blob for change in changes for name, blob in change.blobs.items()}
        results: list[object] = []

        def update(document: bytes | None) -> DocumentWrite | None:
            state = self.empty() if document is None else _state_under(self.key, document, self.store)
            before, stored = encode(state), state.blobs()
            results[:] = [change.apply(state, its_refs) for change, its_refs in zip(changes, refs, strict=True)]
            state.trim()
            if most_pages is not None:
                _limit_pages(state, most_pages)
            after = encode(state, secrets)
            # A wrapper that was learned again may be one whose file is missing.
            if after == before and stored.isdisjoint(wrappers):
                return None
            msgspec.json.decode(after, type=State)  # never write what would not be read
            return DocumentWrite(msgspec.json.format(after, indent=1), blobs | wrappers, state.blobs())

        self.store.update(self.key, update)
        return results

    def decide(self, decision: Callable[[State], T]) -> tuple[State, T]:
        """Make one change on the stored state. Returns the state after it, and what the change returned."""
        (outcome,) = self.commit([StateUpdate.of(lambda state: (state, decision(state)))])
        return cast(tuple[State, T], outcome)

    def clear_pages(self) -> int:
        """Remove the stored pages and their labels. Returns how many there were."""
        (count,) = self.commit([StateUpdate.of(lambda state: len(_pages(state)))], most_pages=0)
        assert isinstance(count, int)
        return count

    def _decode(self, name: str, kind: type[T], what: str) -> T:
        return decode(self.store.blob(self.key, name), kind, self._place(name, what))

    def _place(self, name: str, what: str) -> str:
        return f"{what} ({name}) of {self.key} in {self.store.location}"


def state_at(store: Store, key: str) -> State | None:
    """Read the state under a key, if there is one."""
    document = store.read(key)
    return None if document is None else _state_under(key, document, store)


def _state_under(key: str, document: bytes, store: Store) -> State:
    place = f"The state of {key} in {store.location}"
    state = decode(document, State, place)
    if key_for(state.spider, state.callback, state.site) != key:
        raise StoreCorrupt(f"{place} belongs to another page type")
    return state


def _add_sample(blobs: dict[str, bytes], secrets: set[str], sample: Sample) -> SampleRef:
    sample = masked_sample(sample, secrets)
    page, labels = sample.html.encode("utf-8", "replace"), encode(sample.labels)
    names = blob_name(page, "html"), blob_name(labels, "json")
    ref = SampleRef(sample.labels.url, *names, sample.identity, time=sample.time)
    blobs.update({ref.page: page, ref.labels: labels})
    if real := sample.uncorrected.encode("utf-8", "replace"):
        ref = replace(ref, uncorrected=blob_name(real, "html"))
        blobs[ref.uncorrected] = real
    return ref


def _pages(state: State) -> list[str]:
    """The stored pages, the most useful first: those that a person must look at, then those of wrappers in use."""
    refs = [
        *_of_incidents([incident for incident in state.incidents if incident.needs_person]),
        *_in_turn([*state.layouts, *state.live(), *state.unlearned]),
        *(state.change.pages if state.change else ()),
        *chain.from_iterable(kept.bare for kept in state.unlearned),
        *_of_incidents(state.incidents),
        *_in_turn(state.versions),
    ]
    return list(dict.fromkeys(ref.page for ref in refs))


def _of_incidents(incidents: list[Incident]) -> list[SampleRef]:
    return [ref for incident in reversed(incidents) for ref in incident.stored_pages]


def _in_turn(holders: Sequence[Version | Layout | KeptSamples]) -> list[SampleRef]:
    """The newest sample of every holder, then the second newest of every one, and so on."""
    rounds = zip_longest(*(reversed(holder.samples) for holder in reversed(holders)))
    return [ref for ref in chain.from_iterable(rounds) if ref]


def _limit_pages(state: State, most: int) -> None:
    useful = set(_pages(state)[:most])
    for version in state.versions:
        version.samples = _among(version.samples, useful)
    for incident in state.incidents:
        incident.sample = _if_among(incident.sample, useful)
        incident.before = _if_among(incident.before, useful)
        incident.restored_page = _if_among(incident.restored_page, useful)
    if state.change:
        state.change = replace(state.change, pages=_among(state.change.pages, useful))
    state.layouts = [replace(layout, samples=_among(layout.samples, useful)) for layout in state.layouts]
    limited = (
        replace(kept, samples=_among(kept.samples, useful), bare=_among(kept.bare, useful)) for kept in state.unlearned
    )
    state.unlearned = [kept for kept in limited if kept.samples]


def _among(refs: list[SampleRef], pages: set[str]) -> list[SampleRef]:
    return [ref for ref in refs if ref.page in pages]


def _if_among(ref: SampleRef | None, pages: set[str]) -> SampleRef | None:
    return ref if ref and ref.page in pages else None
