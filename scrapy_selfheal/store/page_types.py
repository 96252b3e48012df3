"""Page types, wrappers and samples in a store."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ..restore.plan import Plan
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
    state: State
    revision: str | None = None
    contents: dict[str, Content] = field(default_factory=dict)  # by blob name: all but the retired ones
    damage: list[StoreError] = field(default_factory=list)  # why some wrappers are missing

    def wrapper(self, version: Version) -> Wrapper | None:
        """None if it could not be read, or is a repair without one."""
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
        """Examples given as files may name no site, and then serve every site that has nothing of its own."""
        general = PageTypeStore(self.store, *self._names[:2], "")
        return general if self.store.revision(self.key) is None and self.store.revision(general.key) else self

    def empty(self) -> State:
        return State(*self._names)

    def state(self) -> State | None:
        return state_at(self.store, self.key)

    def snapshot(self, loaded: Mapping[str, Content] | None = None) -> Snapshot:
        """`loaded` are wrappers that need not be read again."""
        while True:
            revision = self.store.revision(self.key)
            found = Snapshot(self.state() or self.empty(), revision)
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
        """None for a repair that has only a renaming or moves."""
        return wrapper_in(self.content(version))

    def plan(self, layout: Layout) -> Plan:
        return self._decode(layout.plan, Plan, "A plan")

    def sample(self, ref: SampleRef) -> Sample:
        """With its secrets masked, even if the release that stored it left them."""
        return masked_sample(self._sample_as_stored(ref))

    def masked(self, state: State) -> State:
        """A state that is fit to show, even if an earlier release left secrets in it."""
        return masked_state(state, self._secrets_left(state))

    def _secrets_left(self, state: State) -> frozenset[str]:
        """Those in the pages of its incidents, which may quote them without a name."""
        refs = (ref for each in state.incidents if each.fields for ref in (each.sample, each.before) if ref)
        secrets: set[str] = set()
        for ref in set(refs):
            with suppress(StoreError):
                if not self._decode(ref.labels, SampleLabels, "A sample").is_masked:
                    masked_sample(self._sample_as_stored(ref), secrets)
        return frozenset(secrets)

    def _sample_as_stored(self, ref: SampleRef) -> Sample:
        labels = self._decode(ref.labels, SampleLabels, "A sample")
        sample = Sample(self.store.blob(self.key, ref.page).decode("utf-8", "replace"), labels)
        if ref.uncorrected:
            sample.uncorrected = self.store.blob(self.key, ref.uncorrected).decode("utf-8", "replace")
        try:
            _ = sample.items, sample.context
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
            results[:] = [change.apply(state, own) for change, own in zip(changes, refs, strict=True)]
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

    def clear_pages(self) -> int:
        """Remove the stored pages and their labels. Returns how many there were."""
        (count,) = self.commit([StateUpdate(lambda state, _: len(_pages(state)))], most_pages=0)
        assert isinstance(count, int)
        return count

    def _decode(self, name: str, kind: type[T], what: str) -> T:
        return decode(self.store.blob(self.key, name), kind, self._place(name, what))

    def _place(self, name: str, what: str) -> str:
        return f"{what} ({name}) of {self.key} in {self.store.location}"


def state_at(store: Store, key: str) -> State | None:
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
    ref = SampleRef(sample.labels.url, blob_name(page, "html"), blob_name(labels, "json"), sample.identity)
    blobs.update({ref.page: page, ref.labels: labels})
    if real := sample.uncorrected.encode("utf-8", "replace"):
        ref = replace(ref, uncorrected=blob_name(real, "html"))
        blobs[ref.uncorrected] = real
    return ref


def _pages(state: State) -> list[str]:
    """The stored pages, the most useful first: those that a person must look at, then those of wrappers in use."""

    def shown(incidents: list[Incident]) -> list[SampleRef | None]:
        return [ref for each in reversed(incidents) for ref in (each.sample, each.before, each.restored_page)]

    def in_turn(versions: Sequence[Version | Layout | KeptSamples]) -> list[SampleRef | None]:
        return list(chain.from_iterable(zip_longest(*(each.samples[::-1] for each in reversed(versions)))))

    refs = shown([each for each in state.incidents if each.needs_person])
    in_use = (each for each in state.versions if each.status in ("active", "pending"))
    refs += in_turn([*state.layouts, *in_use, *state.unlearned])
    refs += [ref for kept in state.unlearned for ref in kept.bare]
    refs += shown(state.incidents) + in_turn(state.versions)
    return list(dict.fromkeys(ref.page for ref in refs if ref))


def _limit_pages(state: State, most: int) -> None:
    kept = set(_pages(state)[:most])
    for version in state.versions:
        version.samples = [ref for ref in version.samples if ref.page in kept]
    for incident in state.incidents:
        refs = (incident.sample, incident.before, incident.restored_page)
        incident.sample, incident.before, incident.restored_page = (r if r and r.page in kept else None for r in refs)
    state.layouts = [replace(old, samples=[ref for ref in old.samples if ref.page in kept]) for old in state.layouts]
    limited = (
        replace(old, samples=[r for r in old.samples if r.page in kept], bare=[r for r in old.bare if r.page in kept])
        for old in state.unlearned
    )
    state.unlearned = [old for old in limited if old.samples]
