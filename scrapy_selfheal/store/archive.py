"""Page types, wrappers and samples in a store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import msgspec

from ..healing.lessons import Learned, promote
from ..healing.state import SampleRef, State, Version
from ..healing.tracker import Change as StateChange
from ..repair.samples import Labels, Sample
from ..wrapper.model import Wrapper
from .base import Change, Store, blob_name, key_for
from .errors import StoreCorrupt, StoreError

T = TypeVar("T")


@dataclass
class Snapshot:
    state: State
    revision: str | None = None
    wrappers: dict[str, Wrapper] = field(default_factory=dict)  # by blob name: all but the retired ones
    damage: list[StoreError] = field(default_factory=list)  # why some wrappers are missing


def encode(value: object) -> bytes:
    # The same wrapper must give the same bytes, and so the same blob name. Elsewhere the order of keys is an item's.
    order: Literal["deterministic"] | None = "deterministic" if isinstance(value, Wrapper) else None
    return msgspec.json.encode(value, enc_hook=_unsupported, order=order)


def _unsupported(value: object) -> object:
    if isinstance(value, str):  # lxml's strings, which know their element
        return str(value)
    raise TypeError(f"Cannot store a {type(value).__name__}")


def promotion(learned: Learned, hold: bool = False) -> tuple[str, StateChange]:
    """The blob name of what was learned, and the change that makes it a version."""
    assert learned.candidate is not None
    blob = encode(learned.candidate.wrapper)
    name = blob_name(blob, "json")
    change = StateChange(lambda state, refs: promote(state, learned, name, refs, hold), learned.samples, {name: blob})
    return name, change


class Archive:
    """One page type in a store. Methods raise a `StoreError`."""

    def __init__(self, store: Store, spider: str, callback: str, site: str) -> None:
        self.store, self.key = store, key_for(spider, callback, site)
        self._names = (spider, callback, site)

    @classmethod
    def at(cls, store: Store, key: str) -> Archive | None:
        """The page type under a key of the store."""
        document = store.read(key)
        if document is None:
            return None
        state = _decode(document, State, f"{key} in {store.location}")
        return cls(store, state.spider, state.callback, state.site)

    def empty(self) -> State:
        return State(*self._names)

    def state(self) -> State | None:
        document = self.store.read(self.key)
        return None if document is None else self._decode(document, State, "The state")

    def snapshot(self, loaded: Mapping[str, Wrapper] | None = None) -> Snapshot:
        """`loaded` are wrappers that need not be read again."""
        while True:
            revision = self.store.revision(self.key)
            found = Snapshot(self.state() or self.empty(), revision)
            for version in found.state.versions:
                try:
                    if version.status != "retired":
                        found.wrappers[version.wrapper] = (loaded or {}).get(version.wrapper) or self.wrapper(version)
                except StoreCorrupt as error:
                    found.damage.append(error)
            # Another worker may have dropped a blob just after we read its name.
            if not found.damage or self.store.revision(self.key) == revision:
                return found

    def wrapper(self, version: Version) -> Wrapper:
        return self._decode(self.store.blob(self.key, version.wrapper), Wrapper, f"Version {version.number}")

    def sample(self, ref: SampleRef) -> Sample:
        labels = self._decode(self.store.blob(self.key, ref.labels), Labels, "A sample")
        return Sample(self.store.blob(self.key, ref.page).decode("utf-8", "replace"), labels)

    def samples(self, version: Version) -> list[Sample]:
        return [self.sample(ref) for ref in version.samples]

    def commit(self, changes: Sequence[StateChange]) -> list[object]:
        """Make the changes on the stored state, all or none. Returns what each returned."""
        blobs: dict[str, bytes] = {}
        refs = [[_add_sample(blobs, sample) for sample in change.samples] for change in changes]
        for change in changes:
            blobs.update(change.blobs)
        results: list[object] = []

        def update(document: bytes | None) -> Change | None:
            state = self.empty() if document is None else self._decode(document, State, "The state")
            before = encode(state)
            results[:] = [change.apply(state, own) for change, own in zip(changes, refs, strict=True)]
            state.trim()
            after = encode(state)
            return None if after == before else Change(msgspec.json.format(after, indent=1), blobs, state.blobs())

        self.store.update(self.key, update)
        return results

    def _decode(self, data: bytes, kind: type[T], what: str) -> T:
        return _decode(data, kind, f"{what} of {self.key} in {self.store.location}")


def _decode(data: bytes, kind: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise StoreCorrupt(f"{place} cannot be read: {error}") from error


def _add_sample(blobs: dict[str, bytes], sample: Sample) -> SampleRef:
    page, labels = sample.html.encode("utf-8", "replace"), encode(sample.labels)
    ref = SampleRef(sample.labels.url, blob_name(page, "html"), blob_name(labels, "json"), sample.identity)
    blobs.update({ref.page: page, ref.labels: labels})
    return ref
