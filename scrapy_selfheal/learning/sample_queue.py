"""The samples that wait to be learned from. Where one batch ends depends on the pages alone, never on timing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..model.code import SpiderCode
from ..model.finding import Finding
from ..model.history import History, StoredVersion, is_due
from ..model.knowledge import Knowledge
from ..outputs import Subject
from ..store.state import KeptSamples, Version
from ..wrapper.samples import MOST_SAMPLES, Sample, layout_of
from .batches import SampleBatch

_FIRST_BATCH = 3  # samples; later batches wait for more
_REPAIR_PAGES, _REPAIR_RECORDS = 5, 30  # either is enough for a repair
_EAGER_BATCHES = 3  # after these, samples are taken ever more rarely
_FIRST_BATCHES = 2  # are all that a first wrapper is learned from
_MOST_BARE_PAGES = 4  # in one batch
_MOST_LAYOUTS = 8  # that get batches of their own
_EXAMPLES = -1  # in the place of a layout's number


class BatchKey(NamedTuple):
    subject: Subject
    incident: str = ""
    layout: int = 0


def _in_use(version: Version, history: History) -> StoredVersion | None:
    return next((stored for stored in history.versions if stored.version.blob == version.blob), None)


class SampleQueue:
    def __init__(self, known: Knowledge) -> None:
        self._known = known
        self._open: dict[BatchKey, SampleBatch] = {}
        self._full: list[tuple[BatchKey, SampleBatch]] = []
        self._batches: Counter[BatchKey] = Counter()  # how many were filled
        self._offers: Counter[BatchKey] = Counter()
        self._queued: list[KeptSamples] = []  # those of the store that have been taken up
        self._skeletons: list[list[frozenset[int]]] = []
        self._traces: dict[Subject, Counter[str]] = defaultdict(Counter)  # by field: pages that may show it

    @property
    def has_full(self) -> bool:
        return bool(self._full)

    @property
    def has_repairs(self) -> bool:
        return any(batch.is_repair for _, batch in (*self._open.items(), *self._full))

    def __len__(self) -> int:
        return sum(len(batch.samples) for _, batch in (*self._open.items(), *self._full))

    def has_begun(self, name: str) -> bool:
        """Whether the spider has taught this output anything in this crawl."""
        batch = self._open.get(BatchKey(Subject(name)))
        return bool((batch and batch.samples) or self.has_had_a_batch(name))

    def has_had_a_batch(self, name: str) -> bool:
        return bool(self._batches[BatchKey(Subject(name))])

    def add_kept(self, is_wanted: Callable[[SampleBatch], bool] = lambda _: True) -> None:
        """Take up samples from the store. They are older than all others, and so go first."""
        fresh = [SampleBatch.of_kept(kept) for kept in self._known.state.unlearned if kept not in self._queued]
        batches = [batch for batch in map(self._prepared, fresh) if is_wanted(batch)]
        self._queued += [batch.kept for batch in batches if batch.kept]
        self.put_back(batches)

    def put_back(self, batches: Sequence[SampleBatch]) -> None:
        self._full[:0] = [(BatchKey(batch.subject), batch) for batch in batches]

    def wants_taught(self, name: str, code: str) -> bool:
        waiting = (kept for kept in self._known.state.unlearned if (kept.output, kept.code) == (name, code))
        if any(len(kept.samples) >= MOST_SAMPLES or kept.tags > self._known.policy.most_tags for kept in waiting):
            return False
        # Every page looks new until there is a wrapper.
        key = BatchKey(Subject(name))
        return (name in self._known.learned or self._batches[key] < _FIRST_BATCHES) and self._is_eager(key)

    def add_taught(self, name: str, sample: Sample, code: str) -> None:
        self._add(BatchKey(Subject(name)), SampleBatch(Subject(name), "spider", code), sample)

    def add_bare(self, name: str, sample: Sample, code: str) -> None:
        batch = self._open.setdefault(BatchKey(Subject(name)), SampleBatch(Subject(name), "spider", code))
        batch.bare = [*batch.bare, sample][-_MOST_BARE_PAGES:]

    def wants_example(self, name: str, learned_from: int) -> bool:
        """The person's own examples must never be crowded out."""
        key = BatchKey(Subject(name), layout=_EXAMPLES)
        waiting = len(self._open[key].samples) if key in self._open else 0
        return learned_from + waiting < MOST_SAMPLES and not self._batches[key]

    def add_example(self, name: str, sample: Sample, code: str) -> None:
        self._add(BatchKey(Subject(name), layout=_EXAMPLES), SampleBatch(Subject(name), "examples", code), sample)

    def note_traces(self, finding: Finding) -> None:
        """Count a recovered page, trusted or not, for each field that it shows or may show."""
        self._traces[finding.subject].update(finding.lesson.traces)

    def add_relabelled(self, finding: Finding, code: SpiderCode, spider_gave_some: bool, restored: str) -> None:
        """Take a trusted page to repair from. `restored` is the page that the callback got in its place, if any."""
        sample, version, history = finding.lesson.sample, finding.version, self._known.history(finding.subject)
        if sample is None or any(stored.version.incident == finding.known_incident for stored in history.rejected):
            return
        parent = _in_use(version, history) if version else None
        if version and parent is None:
            return  # it is no longer in use
        key = BatchKey(finding.subject, finding.known_incident, self._layout_of(sample))
        if self._is_eager(key):
            empty = SampleBatch(
                key.subject, "repair", code.fingerprint, parent=parent, incident=key.incident, names=code.names
            )
            batch = self._open.setdefault(key, empty)
            batch.note_healing(finding, spider_gave_some)
            batch.restored[sample.identity] = restored
            self._add(key, batch, sample)

    def withdraw_repairs(self) -> None:
        self._open = {key: batch for key, batch in self._open.items() if not batch.is_repair}
        self._full = [(key, batch) for key, batch in self._full if not batch.is_repair]

    def flush(self, repairs: bool = True) -> None:
        """Count the batches that have any sample as full."""
        for key, batch in list(self._open.items()):
            if batch.samples and (repairs or not batch.is_repair):
                self._close(key)

    def take(self) -> list[SampleBatch]:
        """Full batches to learn from: one of each kind, as the next must see what that one gave."""
        taken = dict(reversed(self._full))
        self._full = [(key, batch) for key, batch in self._full if taken[key] is not batch]
        return [self._prepared(batch) for batch in reversed(taken.values())]

    def _prepared(self, batch: SampleBatch) -> SampleBatch:
        return batch.prepared(self._known.history(batch.subject), self._known.state, self._known.policy)

    def clear(self) -> None:
        self._open, self._full = {}, []

    def _add(self, key: BatchKey, empty: SampleBatch, sample: Sample) -> None:
        batch = self._open.setdefault(key, empty)
        batch.samples.append(sample)
        if self._is_full(key, batch):
            self._close(key)

    def _close(self, key: BatchKey) -> None:
        batch = self._open.pop(key)
        self._batches[key] += 1
        if not self._drops_a_field(batch):
            self._full.append((key, batch))

    def _is_full(self, key: BatchKey, batch: SampleBatch) -> bool:
        if batch.is_repair:
            return _is_enough_for_a_repair(batch)
        is_first = batch.learned_from == "spider" and not self._batches[key]
        return len(batch.samples) >= (_FIRST_BATCH if is_first else MOST_SAMPLES - _FIRST_BATCH)

    def _drops_a_field(self, batch: SampleBatch) -> bool:
        """Whether a repair would call a field gone of which most pages show a trace. That recovery is incomplete."""
        traces = self._traces[batch.subject]
        usual = batch.parent_wrapper.required_names if batch.parent_wrapper else ()
        return any(traces[name] > len(batch.samples) and not batch.shows(name) for name in usual)

    def _is_eager(self, key: BatchKey) -> bool:
        """Counts the offer of a sample, and says whether to take it."""
        self._offers[key] += self._batches[key] > _EAGER_BATCHES
        return is_due(self._offers[key])

    def _layout_of(self, sample: Sample) -> int:
        """Layouts that are served side by side each get a full batch."""
        index = layout_of(sample.skeleton, self._skeletons)
        if index is None and len(self._skeletons) < _MOST_LAYOUTS:
            self._skeletons.append([sample.skeleton])
        return len(self._skeletons) - 1 if index is None else index


def _is_enough_for_a_repair(batch: SampleBatch) -> bool:
    pages, records = len(batch.samples), sum(len(sample.labels.places) for sample in batch.samples)
    if pages >= MOST_SAMPLES:
        return True
    if pages < (_FIRST_BATCH if records >= _REPAIR_RECORDS else _REPAIR_PAGES):
        return False
    # A repair that has not met an optional field would have to be made again when it does.
    optional = batch.parent_wrapper.optional if batch.parent_wrapper else ()
    return all(batch.shows(model.name) for model in optional)
