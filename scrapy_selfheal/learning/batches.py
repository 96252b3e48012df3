"""Learning from a batch of samples. It touches no state, so it can run in a thread."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from msgspec.structs import replace

from ..model.history import History, StoredVersion, StoredWrapper, with_wrappers
from ..outputs import Subject
from ..page.fingerprints import resemblance
from ..page.text import spread
from ..page.tree import element_of
from ..policy import MOST_TAGS, PROVEN, SAME_LAYOUT, Policy
from ..reads.model import ReadProfile
from ..reads.replay import Replay
from ..store import transitions
from ..store.page_types import StateUpdate
from ..store.state import KeptSamples, LearnedFrom, SampleRef, State, Version
from ..values.fields import first_cells_in
from ..values.packing import values_at
from ..wrapper.extract import extract
from ..wrapper.induce import learn
from ..wrapper.model import Wrapper
from ..wrapper.repair import Repair
from ..wrapper.samples import MOST_SAMPLES, Sample, by_layout, most_telling
from .versions import Induced, NewVersion, induce_repair, induce_wrapper

_LINKED_PAGES, _LINKED_VALUES = 5, 8
_LEAST_VOTES = 0.15  # a second selector for a field may serve only its rarer form


@dataclass
class SampleBatch:
    subject: Subject
    learned_from: LearnedFrom
    code: str = ""
    samples: list[Sample] = field(default_factory=list)
    versions: list[StoredVersion] = field(default_factory=list)  # the output's active and pending ones
    profiles: list[ReadProfile] = field(default_factory=list)  # of the same code
    parent: StoredVersion | None = None  # for a repair: the version that its pages were healed with, if any
    incident: str = ""
    healed: set[str] = field(default_factory=set)
    overrides: set[str] = field(default_factory=set)
    makes_records: bool = False
    adds_records: bool = False  # beside those that the spider gave
    bare: list[Sample] = field(default_factory=list)  # pages for which the spider gave nothing
    kept: KeptSamples | None = None  # in the store, where its samples are until `load`
    most_tags: int = MOST_TAGS  # in the pages that are learned from together

    @classmethod
    def of_kept(cls, kept: KeptSamples) -> SampleBatch:
        return cls(Subject(kept.output), "spider", kept.code, kept=kept)

    @property
    def is_repair(self) -> bool:
        return self.learned_from == "repair"

    def prepared(self, history: History, state: State, policy: Policy) -> SampleBatch:
        """Itself, with what is known by the time that it is learned from."""
        self.versions = [*history.versions, *(old for old in history.rejected if old.version.status == "pending")]
        self.profiles = [profile for profile in state.layouts if profile.code == self.code]
        self.most_tags = policy.most_tags
        return self

    def load(self, read: Callable[[Sequence[SampleRef]], list[Sample]]) -> None:
        if self.kept:
            self.samples, self.bare = read(self.kept.samples), read(self.kept.bare)

    @property
    def tags(self) -> int:
        """With an estimate for the earlier samples that are learned from again."""
        tags = self.kept.tags if self.kept else sum(sample.tags for sample in self.samples)
        count = len(self.kept.samples if self.kept else self.samples)
        earlier = max((len(layout.version.samples) for layout in self.versions if layout.from_spider), default=0)
        return min(tags + tags * earlier // (count or 1), self.most_tags)

    def for_later(self) -> StateUpdate:
        """The update that stores its samples in place of a wrapper."""
        empty = KeptSamples(self.subject.output, self.code, [], [], sum(sample.tags for sample in self.samples))
        return StateUpdate(partial(transitions.keep_samples, empty, len(self.samples)), [*self.samples, *self.bare])


@dataclass
class Learned:
    """What the samples of one layout in a batch have given."""

    batch: SampleBatch
    samples: list[Sample]
    induced: Induced | None
    replaces: list[Version]
    sources: dict[str, list[int]] = field(default_factory=dict)
    optional: list[str] = field(default_factory=list)  # the unexplained fields that some item lacks
    skips: bool = False
    beside: set[str] = field(default_factory=set)  # blobs, unknown to the batch, that do not make it needless

    @property
    def usable(self) -> bool:
        """A repair must reproduce its pages. What a spider taught is used as far as it goes."""
        return self.induced is not None and (self.induced.reproduces or not self.batch.is_repair)


def learn_batch(batch: SampleBatch, load: Callable[[Version], list[Sample]]) -> Iterator[Learned]:
    """One result for each layout among the samples that has something new. `load` gives a version's samples."""
    for group in by_layout(_affordable(batch, batch.samples)):
        kin = [stored for stored in batch.versions if _same_layout(batch, stored, group)]
        learned = _learn_layout(batch, group, kin, load)
        if learned is None:
            continue
        wrapper = learned.induced.wrapper if learned.induced else None
        if wrapper and any(_forgets(batch, wrapper, stored) for stored in with_wrappers(kin)):
            continue
        learned.replaces += [stored.version for stored in with_wrappers(kin) if _outranks(batch, stored, group)]
        if wrapper and batch.learned_from == "spider":
            _add_what_the_spider_does(learned, wrapper)
        yield learned


def _learn_layout(
    batch: SampleBatch, group: list[Sample], kin: Sequence[StoredVersion], load: Callable[[Version], list[Sample]]
) -> Learned | None:
    """`kin` are the versions of the group's layout. The samples of the one that it succeeds are learned from again."""
    peers = [stored for stored in kin if stored.version.learned_from == batch.learned_from]
    if not peers:
        samples = most_telling(group)
        return Learned(batch, samples, _induce(batch, samples), [])
    last = peers[0]
    if _gives_the_same(batch, last, group):
        return None
    if not _still_holds(batch, last, group):
        samples = most_telling(group)
        return Learned(batch, samples, _induce(batch, samples), [last.version])
    return _succeed(batch, group, peers, load(last.version))


def _succeed(
    batch: SampleBatch, group: list[Sample], peers: Sequence[StoredVersion], earlier: list[Sample]
) -> Learned | None:
    """Learn from a group together with the `earlier` samples of the first of its `peers`."""
    samples, last = most_telling(_affordable(batch, earlier + group)), peers[0]
    if len(samples) <= len(earlier) < MOST_SAMPLES and _is_sated(batch, last, earlier, group):
        return None
    replaced = [last.version]
    if len(earlier) < last.content.pages:
        # Its pages were cleared or cannot be read, so a version gives way only to one that has seen as many.
        replaced = [stored.version for stored in peers if stored.content.pages <= len(samples)]
    learned = Learned(batch, samples, _induce(batch, samples), replaced)
    if not earlier or _reproduces(learned):
        return learned
    # They may be two layouts after all: keep the old version beside the new.
    samples = most_telling(group)
    alone = Learned(batch, samples, _induce(batch, samples), [])
    return alone if _reproduces(alone) else learned


def _reproduces(learned: Learned) -> bool:
    return learned.induced is not None and learned.induced.reproduces


def _gives_the_same(batch: SampleBatch, stored: StoredVersion, group: list[Sample]) -> bool:
    """Whether a repair for the same spider already gives just what was found on these pages."""
    return isinstance(stored.content, Repair) and stored.version.code == batch.code and stored.content.reproduces(group)


def _add_what_the_spider_does(learned: Learned, wrapper: Wrapper) -> None:
    learned.sources = _sources(wrapper, learned.samples, learned.batch.profiles)
    learned.optional = _optional(wrapper, learned.samples)
    skipped = (extract(wrapper, sample.page.root) for sample in learned.batch.bare)
    learned.skips = any(found.fits and found.known_place_share == 1 for found in skipped)


def _forgets(batch: SampleBatch, wrapper: Wrapper, old: StoredWrapper) -> bool:
    """Whether the same spider's items now hold values that no longer come from where they did. That is a break."""
    is_same = batch.learned_from == "spider" and old.from_spider and old.version.code == batch.code
    proven = {model.name for model in old.wrapper.present if model.original_values.records >= PROVEN}
    return is_same and old.wrapper.pages >= PROVEN and not proven.isdisjoint(wrapper.unexplained)


def _sources(wrapper: Wrapper, samples: Sequence[Sample], profiles: Sequence[ReadProfile]) -> dict[str, list[int]]:
    """For each field, the keys of the reads that give its values. A read that holds one by chance is left out."""
    reads = {read.key: read for profile in profiles for read in profile.reads}
    if not reads:
        return {}
    votes: dict[str, Counter[int]] = {model.name: Counter() for model in wrapper.present}
    values: Counter[str] = Counter()
    for sample in spread(samples, _LINKED_PAGES):
        root = sample.page.root
        replay, rows = Replay(replace(profiles[0], reads=list(reads.values())), root), extract(wrapper, root).rows
        for name, counts in votes.items():
            for cell in spread(first_cells_in(rows, name), _LINKED_VALUES):
                values[name] += 1
                counts.update(replay.sources(element_of(cell.source), cell.text))
    return {
        name: sorted(
            key
            for key, count in counts.items()
            if count >= _LEAST_VOTES * values[name] and 2 * counts.total() > values[name]
        )
        for name, counts in votes.items()
    }


def _optional(wrapper: Wrapper, samples: Sequence[Sample]) -> list[str]:
    unexplained = [field for field in wrapper.schema if field.source == "unknown"]
    items = [item for sample in samples for item in sample.items] if unexplained else []
    return [field.name for field in unexplained if not all(values_at(item, field.path) for item in items)]


def _affordable(batch: SampleBatch, samples: Sequence[Sample]) -> list[Sample]:
    """The newest that fit in memory together, and at least one."""
    totals = accumulate(sample.tags for sample in reversed(samples))
    return list(samples[-max(sum(total <= batch.most_tags for total in totals), 1) :])


def _is_sated(batch: SampleBatch, layout: StoredVersion, earlier: list[Sample], group: list[Sample]) -> bool:
    """Whether huge pages would only replace others like them, at great cost."""
    if layout.version.code != batch.code or not isinstance(layout, StoredWrapper) or not layout.from_spider:
        return False
    if len(_affordable(batch, earlier + group[-1:])) > len(earlier):
        return False
    found = extract(layout.wrapper, group[-1].page.root)
    return found.fits and found.known_place_share == 1 and not found.odd


def _induce(batch: SampleBatch, samples: Sequence[Sample]) -> Induced | None:
    if not batch.is_repair:
        return induce_wrapper(samples)
    return induce_repair(samples, batch.parent.wrapper if isinstance(batch.parent, StoredWrapper) else None)


def _same_layout(batch: SampleBatch, layout: StoredVersion, group: list[Sample]) -> bool:
    if batch.learned_from == "repair":
        return layout.version.incident == batch.incident and _resembles(layout, group)
    return _resembles(layout, group)


def _resembles(layout: StoredVersion, group: list[Sample]) -> bool:
    return max(resemblance(layout.content.skeleton, sample.skeleton) for sample in group) >= SAME_LAYOUT


def _outranks(batch: SampleBatch, layout: StoredWrapper, group: list[Sample]) -> bool:
    """What a spider or a person says of a page retires our own guess at it."""
    if not layout.version.is_repair:
        return False
    found = extract(layout.wrapper, group[0].page.root)
    # An unchanged spider still works on the old layout, which may be served beside a slightly different new one.
    least = 1 if batch.learned_from == "spider" and layout.version.code == batch.code else 0.5
    return (
        batch.learned_from not in ("repair", layout.version.learned_from)
        and found.fits
        and found.known_place_share >= least
    )


def _still_holds(batch: SampleBatch, layout: StoredVersion, group: list[Sample]) -> bool:
    """Old items stop being labels once the developer has changed what the spider takes."""
    if not isinstance(layout, StoredWrapper) or not layout.from_spider or layout.version.code == batch.code:
        return True
    fresh = learn(group)
    if fresh is None:
        return True
    if [(f.name, f.conversion.kind, f.conversion.type) for f in fresh.wrapper.schema] != [
        (f.name, f.conversion.kind, f.conversion.type) for f in layout.wrapper.schema
    ]:
        return False
    root = group[0].page.root
    old, new = (
        [{name: [cell.text for cell in cells] for name, cells in row.items()} for row in extract(wrapper, root).rows]
        for wrapper in (layout.wrapper, fresh.wrapper)
    )
    return old == new


class Promotion(StateUpdate):
    """The update that makes a version of what was learned. With `hold`, a repair waits for approval."""

    def __init__(self, learned: Learned, hold: bool = False) -> None:
        assert learned.induced is not None
        batch = learned.batch
        new = NewVersion.of(learned.induced, learned.samples, batch.subject, batch.learned_from)
        self.learned, self.content, self.name = learned, new.content, new.version.blob
        self._version = replace(
            new.version,
            status="pending" if hold and batch.is_repair else "active",
            parent=batch.parent.version.number if batch.parent else None,
            incident=batch.incident,
            code=batch.code,
            healed=sorted(batch.healed),
            overrides=sorted(batch.overrides),
            adds_records=batch.adds_records,
            sources=learned.sources,
            keeps_records=batch.is_repair and not batch.makes_records,
        )
        super().__init__(self._apply, learned.samples, new.blobs)

    def _apply(self, state: State, samples: list[SampleRef]) -> Version | None:
        learned = self.learned
        known = {layout.version.blob for layout in learned.batch.versions} | learned.beside
        replaces = {version.blob for version in learned.replaces}
        version = transitions.promote(state, replace(self._version, samples=samples), known, replaces)
        if version and version.learned_from == "spider":
            output = state.output(version.output)
            output.skips, output.optional = output.skips or learned.skips, learned.optional
        return version

    def shrink(self, keep_pages: bool) -> None:
        """Free the parsed pages of one that has to wait for the store."""
        self.samples = self.learned.samples = [old.unparsed() for old in self.samples if keep_pages]
        self.learned.batch.samples = self.learned.batch.bare = []
