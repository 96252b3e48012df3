"""Learning from a batch of samples. It touches no state, so it can run in a thread."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

from msgspec.structs import replace

from ..page.fingerprints import resemblance
from ..page.text import spread
from ..page.tree import element_of
from ..policy import MOST_TAGS, PROVEN, SAME_LAYOUT, Policy
from ..reads.model import ReadProfile
from ..reads.replay import Replay
from ..store import transitions
from ..store.base import blob_name
from ..store.codec import encode
from ..store.page_types import StateUpdate
from ..store.state import KeptSamples, LearnedFrom, SampleRef, State, Version
from ..store.validation import check_wrapper
from ..values.fields import first_cells_in
from ..values.packing import values_at
from ..wrapper.extract import extract
from ..wrapper.induce import Candidate, learn, relearn, reproduces, with_classifier
from ..wrapper.model import Wrapper
from ..wrapper.samples import MOST_SAMPLES, Sample, by_layout, most_telling
from ..wrapper.suggestions import Suggestion, suggest
from .history import OutputHistory, StoredWrapper

_LINKED_PAGES, _LINKED_VALUES = 5, 8
_LEAST_VOTES = 0.15  # a second selector for a field may serve only its rarer form


@dataclass
class SampleBatch:
    output: str
    learned_from: LearnedFrom
    code: str = ""
    samples: list[Sample] = field(default_factory=list)
    layouts: list[StoredWrapper] = field(default_factory=list)  # the output's active and pending ones
    profiles: list[ReadProfile] = field(default_factory=list)  # of the same code
    parent: StoredWrapper | None = None  # for a repair: the wrapper that recovery worked from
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
        return cls(kept.output, "spider", kept.code, kept=kept)

    def prepared(self, history: OutputHistory, state: State, policy: Policy) -> SampleBatch:
        """Itself, with what is known by the time that it is learned from."""
        self.layouts = [*history.layouts, *(old for old in history.rejected if old.version.status == "pending")]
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
        earlier = max((len(layout.version.samples) for layout in self.layouts if layout.from_spider), default=0)
        return min(tags + tags * earlier // (count or 1), self.most_tags)

    def for_later(self) -> StateUpdate:
        """The update that stores its samples in place of a wrapper."""
        empty = KeptSamples(self.output, self.code, [], [], sum(sample.tags for sample in self.samples))
        return StateUpdate(partial(transitions.keep_samples, empty, len(self.samples)), [*self.samples, *self.bare])


@dataclass
class Learned:
    batch: SampleBatch
    samples: list[Sample]
    candidate: Candidate | None
    replaces: list[Version]
    selectors: dict[str, Suggestion] = field(default_factory=dict)
    sources: dict[str, list[int]] = field(default_factory=dict)
    optional: list[str] = field(default_factory=list)  # the unexplained fields that some item lacks
    skips: bool = False
    beside: set[str] = field(default_factory=set)  # wrappers, unknown to the batch, that do not make it needless

    @property
    def usable(self) -> bool:
        """A repair must reproduce its pages. What a spider taught is used as far as it goes."""
        return self.candidate is not None and (self.candidate.reproduces or self.batch.learned_from != "repair")


def learn_batch(batch: SampleBatch, load: Callable[[Version], list[Sample]]) -> Iterator[Learned]:
    """One result for each layout among the samples. Earlier samples of the same layout are learned from again."""
    for group in by_layout(_affordable(batch, batch.samples)):
        kin = [each for each in batch.layouts if _same_layout(batch, each, group)]
        own = [each for each in kin if each.version.learned_from == batch.learned_from][:1]
        if (
            own
            and batch.learned_from == "repair"
            and own[0].version.code == batch.code
            and reproduces(own[0].wrapper, group)
        ):
            continue
        holding = [each for each in own if _still_holds(batch, each, group)]
        earlier = [sample for each in holding for sample in load(each.version)]
        samples = most_telling(_affordable(batch, earlier + group))
        if len(samples) <= len(earlier) < MOST_SAMPLES and _is_sated(batch, holding[0], earlier, group):
            continue
        if any(len(earlier) < each.wrapper.pages for each in holding):
            # Its pages were cleared or cannot be read, so a wrapper gives way only to one that has seen as many.
            own = [
                each
                for each in kin
                if each.version.learned_from == batch.learned_from and each.wrapper.pages <= len(samples)
            ]
        candidate = _induce(batch, samples)
        if earlier and (candidate is None or not candidate.reproduces):
            # They may be two layouts after all: keep the old wrapper beside the new.
            alone = _induce(batch, most_telling(group))
            if alone and alone.reproduces:
                candidate, samples, own = alone, most_telling(group), []
        if candidate and any(_forgets(batch, candidate.wrapper, each) for each in kin):
            continue
        replaced = own + [each for each in kin if each.version.is_repair and _outranks(batch, each, group)]
        learned = Learned(batch, samples, candidate, [each.version for each in replaced])
        if candidate and learned.usable:
            if batch.learned_from == "spider":
                learned.sources = _sources(candidate.wrapper, samples, batch.profiles)
                learned.optional = _optional(candidate.wrapper, samples)
            else:
                selectors = suggest(candidate.wrapper, samples).items()
                corrected = {name for sample in samples for name in sample.labels.corrected}
                learned.selectors = {name: selector for name, selector in selectors if name not in corrected}
            skipped = (extract(candidate.wrapper, sample.page.root) for sample in batch.bare)
            learned.skips = any(found.fits and found.known_place_share == 1 for found in skipped)
        yield learned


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


def _is_sated(batch: SampleBatch, layout: StoredWrapper, earlier: list[Sample], group: list[Sample]) -> bool:
    """Whether huge pages would only replace others like them, at great cost."""
    if layout.version.code != batch.code or batch.learned_from != "spider":
        return False
    if len(_affordable(batch, earlier + group[-1:])) > len(earlier):
        return False
    found = extract(layout.wrapper, group[-1].page.root)
    return found.fits and found.known_place_share == 1 and not found.odd


def _induce(batch: SampleBatch, samples: Sequence[Sample]) -> Candidate | None:
    if batch.learned_from != "repair":
        return learn(samples)
    assert batch.parent is not None
    return relearn(samples, batch.parent.wrapper)


def _same_layout(batch: SampleBatch, layout: StoredWrapper, group: list[Sample]) -> bool:
    if batch.learned_from == "repair":
        return layout.version.incident == batch.incident and _resembles(layout, group)
    return _resembles(layout, group)


def _resembles(layout: StoredWrapper, group: list[Sample]) -> bool:
    return max(resemblance(layout.wrapper.skeleton, sample.skeleton) for sample in group) >= SAME_LAYOUT


def _outranks(batch: SampleBatch, layout: StoredWrapper, group: list[Sample]) -> bool:
    """What a spider or a person says of a page retires our own guess at it."""
    found = extract(layout.wrapper, group[0].page.root)
    # An unchanged spider still works on the old layout, which may be served beside a slightly different new one.
    least = 1 if batch.learned_from == "spider" and layout.version.code == batch.code else 0.5
    return (
        batch.learned_from not in ("repair", layout.version.learned_from)
        and found.fits
        and found.known_place_share >= least
    )


def _still_holds(batch: SampleBatch, layout: StoredWrapper, group: list[Sample]) -> bool:
    """Old items stop being labels once the developer has changed what the spider takes."""
    if batch.learned_from != "spider" or layout.version.code == batch.code:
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


def classified(version: Version, wrapper: Wrapper, samples: Sequence[Sample]) -> StateUpdate:
    """The update that gives a version's wrapper its classifier."""
    trained = with_classifier(wrapper, samples)
    name = blob_name(blob := encode(trained), "json")
    return StateUpdate(partial(transitions.replace_wrapper, version.wrapper, name), [], {name: blob}, {name: trained})


class Promotion(StateUpdate):
    """The update that makes a version of what was learned. With `hold`, a repair waits for approval."""

    def __init__(self, learned: Learned, hold: bool = False) -> None:
        assert learned.candidate is not None
        self.learned, self.wrapper = learned, learned.candidate.wrapper
        check_wrapper(self.wrapper)  # never write what would not be read
        blob, batch = encode(self.wrapper), learned.batch
        self.name = blob_name(blob, "json")
        self._version = Version(
            number=0,
            output=batch.output,
            learned_from=batch.learned_from,
            status="pending" if hold and batch.parent else "active",
            wrapper=self.name,
            samples=[],
            created="",
            fields=self.wrapper.field_names,
            agreement=round(learned.candidate.agreement, 3),
            gone=self.wrapper.gone,
            parent=(batch.parent.version.number or None) if batch.parent else None,
            incident=batch.incident,
            code=batch.code,
            healed=sorted(batch.healed),
            overrides=sorted(batch.overrides),
            adds_records=batch.adds_records,
            selectors=learned.selectors,
            sources=learned.sources,
            keeps_records=batch.parent is not None and not batch.makes_records,
        )
        super().__init__(self._apply, learned.samples, {self.name: blob})

    def _apply(self, state: State, samples: list[SampleRef]) -> Version | None:
        learned = self.learned
        known = {layout.version.wrapper for layout in learned.batch.layouts} | learned.beside
        replaces = {version.wrapper for version in learned.replaces}
        version = transitions.promote(state, replace(self._version, samples=samples), known, replaces)
        if version and version.learned_from == "spider":
            output = state.output(version.output)
            output.skips, output.optional = output.skips or learned.skips, learned.optional
        return version

    def shrink(self, keep_pages: bool) -> None:
        """Free the parsed pages of one that has to wait for the store."""
        self.samples = self.learned.samples = [old.unparsed() for old in self.samples if keep_pages]
        self.learned.batch.samples = self.learned.batch.bare = []
