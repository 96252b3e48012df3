"""The samples that wait to be learned from. Where one batch ends depends on the pages alone, never on timing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..model.finding import Finding
from ..model.history import StoredWrapper, is_due
from ..model.knowledge import Knowledge
from ..outputs import Subject
from ..store.state import KeptSamples
from ..wrapper.samples import MOST_SAMPLES, Sample, layout_of
from .batches import SampleBatch

_FIRST_BATCH = 3  # samples; later batches wait for more
_REPAIR_PAGES, _REPAIR_RECORDS = 5, 30  # either is enough for a repair
_EAGER_BATCHES = 3  # after these, samples are taken ever more rarely
_MOST_LAYOUTS = 8
_EXAMPLES = -1


class BatchKey(NamedTuple):
    subject: Subject
    incident: str = ""
    layout: int = 0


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
        own = (kept for kept in self._known.state.unlearned if (kept.output, kept.code) == (name, code))
        if any(len(kept.samples) >= MOST_SAMPLES or kept.tags > self._known.policy.most_tags for kept in own):
            return False
        # Every page looks new until there is a wrapper, and two batches are all that one is learned from.
        key = BatchKey(Subject(name))
        return (name in self._known.learned or self._batches[key] < 2) and self._is_eager(key)

    def add_taught(self, name: str, sample: Sample, code: str) -> None:
        self._add(BatchKey(Subject(name)), SampleBatch(Subject(name), "spider", code), sample)

    def add_bare(self, name: str, sample: Sample, code: str) -> None:
        batch = self._open.setdefault(BatchKey(Subject(name)), SampleBatch(Subject(name), "spider", code))
        batch.bare = [*batch.bare[-_FIRST_BATCH:], sample]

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

    def add_relabelled(self, finding: Finding, code: str, spider_gave_some: bool) -> None:
        """Take a trusted page to repair from."""
        history, version = self._known.history(finding.subject), finding.version
        spider_gave_some = finding.beside_others if finding.restored else spider_gave_some
        parent = next((stored for stored in history.versions if version and stored.version.blob == version.blob), None)
        is_refused = any(layout.version.incident == finding.known_incident for layout in history.rejected)
        if finding.lesson.sample is None or (version and parent is None) or is_refused:
            return
        key = BatchKey(finding.subject, finding.known_incident, self._layout_of(finding.lesson.sample))
        if self._is_eager(key):
            batch = self._open.setdefault(
                key, SampleBatch(key.subject, "repair", code, parent=parent, incident=key.incident)
            )
            actions = {name: report.action for name, report in finding.fields.items()}
            batch.healed |= {name for name, action in actions.items() if action in ("filled", "replaced", "removed")}
            batch.overrides |= {name for name, action in actions.items() if action in ("replaced", "removed")}
            batch.adds_records |= bool(finding.created) and spider_gave_some
            batch.makes_records |= bool(finding.created)
            self._add(key, batch, finding.lesson.sample)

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
        count = len(batch.samples)
        if not batch.is_repair:
            is_first = batch.learned_from == "spider" and not self._batches[key]
            return count >= (_FIRST_BATCH if is_first else MOST_SAMPLES - _FIRST_BATCH)
        rows = [row for sample in batch.samples for row in sample.labels.places]
        is_enough = count >= _REPAIR_PAGES or (count >= _FIRST_BATCH and len(rows) >= _REPAIR_RECORDS)
        # A repair that has not met an optional field would have to be made again when it does.
        optional = (
            (model.name for model in batch.parent.wrapper.optional) if isinstance(batch.parent, StoredWrapper) else ()
        )
        return count >= MOST_SAMPLES or (is_enough and all(any(row.get(name) for row in rows) for name in optional))

    def _drops_a_field(self, batch: SampleBatch) -> bool:
        """Whether a repair would call a field gone of which most pages show a trace. That recovery is incomplete."""
        traces, rows = self._traces[batch.subject], [row for sample in batch.samples for row in sample.labels.places]
        usual = batch.parent.wrapper.required_names if isinstance(batch.parent, StoredWrapper) else ()
        return any(traces[name] > len(batch.samples) and not any(row.get(name) for row in rows) for name in usual)

    def _is_eager(self, key: BatchKey) -> bool:
        self._offers[key] += self._batches[key] > _EAGER_BATCHES
        return is_due(self._offers[key])

    def _layout_of(self, sample: Sample) -> int:
        """Layouts that are served side by side each get a full batch."""
        index = layout_of(sample.skeleton, self._skeletons)
        if index is None and len(self._skeletons) < _MOST_LAYOUTS:
            self._skeletons.append([sample.skeleton])
        return len(self._skeletons) - 1 if index is None else index
