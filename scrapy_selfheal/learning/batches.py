"""Learning from a batch of samples. It touches no state, so it can run in a thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from msgspec.structs import replace

from ..model.finding import Finding
from ..model.history import History, StoredVersion, StoredWrapper, with_wrappers
from ..outputs import Subject
from ..page.fingerprints import resemblance
from ..policy import KNOWN_PLACES, MOST_TAGS, PROVEN, SAME_LAYOUT, Policy
from ..reads.model import ReadProfile
from ..store import transitions
from ..store.page_types import StateUpdate
from ..store.state import KeptSamples, LearnedFrom, SampleRef, State, Version
from ..values.packing import values_at
from ..wrapper.extract import extract
from ..wrapper.induce import Induced, induce_wrapper
from ..wrapper.model import Wrapper
from ..wrapper.repair import Content, Repair, wrapper_in
from ..wrapper.samples import MOST_SAMPLES, Sample, by_layout, most_telling
from ..wrapper.suggestions import Suggestion
from .sources import sources_of
from .versions import NewVersion, induce_repair

_PROVEN_PAGES = 5  # of a wrapper, after which the places of its values are no matter of chance


@dataclass
class SampleBatch:
    """Pages of one subject that are learned from together."""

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
    # For a repair's selectors: by a sample's identity, the page that the callback got in its place, or ''
    restored: dict[int, str] = field(default_factory=dict)
    names: frozenset[str] = frozenset()  # and those in the spider's code

    @classmethod
    def of_kept(cls, kept: KeptSamples) -> SampleBatch:
        return cls(Subject(kept.output), "spider", kept.code, kept=kept)

    @property
    def is_repair(self) -> bool:
        return self.learned_from == "repair"

    @property
    def parent_wrapper(self) -> Wrapper | None:
        return self.parent.wrapper if isinstance(self.parent, StoredWrapper) else None

    def shows(self, name: str) -> bool:
        """Whether any record of its relabelled pages has a field."""
        return any(row.get(name) for sample in self.samples for row in sample.labels.places)

    def note_healing(self, finding: Finding, spider_gave_some: bool) -> None:
        """For a repair: what was done to one of its pages."""
        for name, report in finding.fields.items():
            if report.action in ("filled", "replaced", "removed"):
                self.healed.add(name)
            if report.action in ("replaced", "removed"):
                self.overrides.add(name)
        if finding.created:
            self.makes_records = True
            self.adds_records |= finding.beside_others if finding.restored else spider_gave_some

    def prepared(self, history: History, state: State, policy: Policy) -> SampleBatch:
        """Itself, with what is known by the time that it is learned from."""
        pending = (stored for stored in history.rejected if stored.version.status == "pending")
        self.versions = [*history.versions, *pending]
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
        earlier = max((len(stored.version.samples) for stored in self.versions if stored.from_spider), default=0)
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
    induced: Induced[Content] | None
    replaces: list[Version]
    sources: dict[str, list[int]] = field(default_factory=dict)
    optional: list[str] = field(default_factory=list)  # the unexplained fields that some item lacks
    skips: bool = False
    beside: set[str] = field(default_factory=set)  # blobs, unknown to the batch, that do not make it needless

    @property
    def taught_wrapper(self) -> Wrapper | None:
        """None unless the samples are a spider's."""
        return wrapper_in(self.induced.content) if self.induced and self.batch.learned_from == "spider" else None

    @property
    def usable(self) -> bool:
        """A repair must reproduce its pages. What a spider taught is used as far as it goes."""
        return self.induced is not None and (self.induced.reproduces or not self.batch.is_repair)


def learn_batch(batch: SampleBatch, load: Callable[[Version], list[Sample]]) -> Iterator[Learned]:
    """One result for each layout among the samples that has something new. `load` gives a version's samples."""
    for group in by_layout(_affordable(batch, batch.samples)):
        kin = [stored for stored in batch.versions if _same_layout(batch, stored, group)]
        learned = _learn_layout(batch, group, kin, load)
        if learned is not None and not _shows_a_break(learned, with_wrappers(kin)):
            learned.replaces += [stored.version for stored in with_wrappers(kin) if _outranks(batch, stored, group)]
            _add_what_the_spider_does(learned)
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


def _add_what_the_spider_does(learned: Learned) -> None:
    wrapper = learned.taught_wrapper
    if wrapper is None:
        return
    learned.sources = sources_of(wrapper, learned.samples, learned.batch.profiles)
    learned.optional = _optional(wrapper, learned.samples)
    skipped = (extract(wrapper, sample.page.root) for sample in learned.batch.bare)
    learned.skips = any(found.fits and found.known_place_share == 1 for found in skipped)


def _shows_a_break(learned: Learned, kin: Sequence[StoredWrapper]) -> bool:
    """Whether the same spider's items now hold values that no longer come from where they did."""
    wrapper = learned.taught_wrapper
    if wrapper is None:
        return False
    earlier = (stored.wrapper for stored in kin if stored.from_spider and stored.version.code == learned.batch.code)
    return any(not _proven_fields(old).isdisjoint(wrapper.unexplained) for old in earlier)


def _proven_fields(wrapper: Wrapper) -> set[str]:
    if wrapper.pages < _PROVEN_PAGES:
        return set()
    return {model.name for model in wrapper.present if model.original_values.records >= PROVEN}


def _optional(wrapper: Wrapper, samples: Sequence[Sample]) -> list[str]:
    """The fields whose source is unknown, and that some item lacks."""
    unexplained = [field for field in wrapper.schema if field.source == "unknown"]
    items = [item for sample in samples for item in sample.items] if unexplained else []
    return [field.name for field in unexplained if not all(values_at(item, field.path) for item in items)]


def _affordable(batch: SampleBatch, samples: Sequence[Sample]) -> list[Sample]:
    """The newest samples that fit in memory together, and at least one."""
    totals = accumulate(sample.tags for sample in reversed(samples))
    return list(samples[-max(sum(total <= batch.most_tags for total in totals), 1) :])


def _is_sated(batch: SampleBatch, stored: StoredVersion, earlier: list[Sample], group: list[Sample]) -> bool:
    """Whether huge pages would only replace others like them, at great cost."""
    if stored.version.code != batch.code or not isinstance(stored, StoredWrapper) or not stored.from_spider:
        return False
    if len(_affordable(batch, earlier + group[-1:])) > len(earlier):
        return False
    found = extract(stored.wrapper, group[-1].page.root)
    return found.fits and found.known_place_share == 1 and not found.odd


def _induce(batch: SampleBatch, samples: Sequence[Sample]) -> Induced[Content] | None:
    if not batch.is_repair:
        return induce_wrapper(samples)
    return induce_repair(samples, batch.parent_wrapper)


def _same_layout(batch: SampleBatch, stored: StoredVersion, group: list[Sample]) -> bool:
    if batch.is_repair and stored.version.incident != batch.incident:
        return False
    return max(resemblance(stored.content.skeleton, sample.skeleton) for sample in group) >= SAME_LAYOUT


def _outranks(batch: SampleBatch, stored: StoredWrapper, group: list[Sample]) -> bool:
    """What a spider or a person says of a page retires our own guess at it."""
    if not stored.version.is_repair or batch.learned_from in ("repair", stored.version.learned_from):
        return False
    found = extract(stored.wrapper, group[0].page.root)
    # An unchanged spider still works on the old layout, which may be served beside a slightly different new one.
    is_unchanged = batch.learned_from == "spider" and stored.version.code == batch.code
    return found.fits and found.known_place_share >= (1 if is_unchanged else KNOWN_PLACES)


def _still_holds(batch: SampleBatch, stored: StoredVersion, group: list[Sample]) -> bool:
    """Old items stop being labels once the developer has changed what the spider takes."""
    if not isinstance(stored, StoredWrapper) or not stored.from_spider or stored.version.code == batch.code:
        return True
    fresh = induce_wrapper(group)
    if fresh is None:
        return True
    old, new = stored.wrapper, fresh.content
    return _field_types(old) == _field_types(new) and _texts(old, group[0]) == _texts(new, group[0])


def _field_types(wrapper: Wrapper) -> list[object]:
    return [(field.name, field.conversion.kind, field.conversion.type) for field in wrapper.schema]


def _texts(wrapper: Wrapper, sample: Sample) -> list[dict[str, list[str]]]:
    rows = extract(wrapper, sample.page.root).rows
    return [{name: [cell.text for cell in cells] for name, cells in row.items()} for row in rows]


class Promotion(StateUpdate):
    """The update that makes a version of what was learned. With `hold`, a repair waits for approval."""

    def __init__(self, learned: Learned, hold: bool = False, selectors: dict[str, Suggestion] | None = None) -> None:
        assert learned.induced is not None
        batch = learned.batch
        new = NewVersion.of(learned.induced, learned.samples, batch.subject, batch.learned_from, selectors)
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
        known = {stored.version.blob for stored in learned.batch.versions} | learned.beside
        replaces = {version.blob for version in learned.replaces}
        version = transitions.promote(state, replace(self._version, samples=samples), known, replaces)
        if version and version.learned_from == "spider":
            output = state.output(version.output)
            output.skips, output.optional = output.skips or learned.skips, learned.optional
        return version

    def shrink(self, keep_pages: bool) -> None:
        """Free the parsed pages of one that has to wait for the store."""
        self.samples = self.learned.samples = [sample.unparsed() for sample in self.samples if keep_pages]
        self.learned.batch.samples = self.learned.batch.bare = []
        self.learned.batch.restored = {}
