"""Lessons: learning from a batch of samples. The slow part touches no state, so it can run in a thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from ..page.fingerprints import resemblance
from ..store.state import LearnedFrom, SampleRef, State, Version, now
from ..wrapper.extract import extract
from ..wrapper.induce import Candidate, learn, relearn, reproduces
from ..wrapper.samples import MOST_SAMPLES, SAME_LAYOUT, Sample, by_layout, most_telling
from ..wrapper.suggestions import Suggestion, suggest
from .watch import Layout

_MOST_TAGS = 300_000  # in the pages of one lesson; learning takes over a kilobyte for each


@dataclass
class Lesson:
    output: str
    learned_from: LearnedFrom
    samples: list[Sample]
    layouts: list[Layout] = field(default_factory=list)  # the output's active and pending ones
    code: str = ""
    parent: Layout | None = None  # for a repair: the wrapper that recovery worked from
    incident: str = ""
    healed: set[str] = field(default_factory=set)
    overrides: set[str] = field(default_factory=set)
    adds_records: bool = False
    bare: list[Sample] = field(default_factory=list)  # pages for which the spider gave nothing


@dataclass
class Learned:
    lesson: Lesson
    samples: list[Sample]
    candidate: Candidate | None
    replaces: list[Version]
    selectors: dict[str, Suggestion] = field(default_factory=dict)
    skips: bool = False
    beside: set[str] = field(default_factory=set)  # wrappers, unknown to the lesson, that do not make it needless

    @property
    def usable(self) -> bool:
        """A repair must reproduce its pages. What a spider taught is used as far as it goes."""
        return self.candidate is not None and (self.candidate.reproduces or self.lesson.learned_from != "repair")


def study(lesson: Lesson, load: Callable[[Version], list[Sample]]) -> Iterator[Learned]:
    """One result for each layout among the samples. Earlier samples of the same layout are learned from again."""
    for group in by_layout(_affordable(lesson.samples)):
        kin = [each for each in lesson.layouts if _same_layout(lesson, each, group)]
        own = [each for each in kin if each.version.learned_from == lesson.learned_from][:1]
        if (
            own
            and lesson.learned_from == "repair"
            and own[0].version.code == lesson.code
            and reproduces(own[0].wrapper, group)
        ):
            continue
        holding = [each for each in own if _still_holds(lesson, each, group)]
        earlier = [sample for each in holding for sample in load(each.version)]
        samples = most_telling(_affordable(earlier + group))
        if len(samples) <= len(earlier) < MOST_SAMPLES and _is_sated(lesson, holding[0], earlier, group):
            continue
        if any(len(earlier) < each.wrapper.pages for each in holding):
            # Its pages were cleared or cannot be read, so a wrapper gives way only to one that has seen as many.
            own = [
                each
                for each in kin
                if each.version.learned_from == lesson.learned_from and each.wrapper.pages <= len(samples)
            ]
        candidate = _induce(lesson, samples)
        if earlier and (candidate is None or not candidate.reproduces):
            # They may be two layouts after all: keep the old wrapper beside the new.
            alone = _induce(lesson, most_telling(group))
            if alone and alone.reproduces:
                candidate, samples, own = alone, most_telling(group), []
        replaced = own + [each for each in kin if each.version.is_repair and _outranks(lesson, each, group)]
        learned = Learned(lesson, samples, candidate, [each.version for each in replaced])
        if candidate and learned.usable:
            learned.selectors = suggest(candidate.wrapper, samples) if lesson.learned_from != "spider" else {}
            skipped = (extract(candidate.wrapper, sample.page.root) for sample in lesson.bare)
            learned.skips = any(found.fits and found.known_place_share == 1 for found in skipped)
        yield learned


def _affordable(samples: Sequence[Sample]) -> list[Sample]:
    """The newest that fit in memory together, and at least one."""
    totals = accumulate(sample.html.count("<") for sample in reversed(samples))
    return list(samples[-max(sum(total <= _MOST_TAGS for total in totals), 1) :])


def _is_sated(lesson: Lesson, layout: Layout, earlier: list[Sample], group: list[Sample]) -> bool:
    """Whether huge pages would only replace others like them, at great cost."""
    if layout.version.code != lesson.code or lesson.learned_from != "spider":
        return False
    if len(_affordable(earlier + group[-1:])) > len(earlier):
        return False
    found = extract(layout.wrapper, group[-1].page.root)
    return found.fits and found.known_place_share == 1 and not found.odd


def _induce(lesson: Lesson, samples: Sequence[Sample]) -> Candidate | None:
    if lesson.learned_from != "repair":
        return learn(samples)
    assert lesson.parent is not None
    return relearn(samples, lesson.parent.wrapper)


def _same_layout(lesson: Lesson, layout: Layout, group: list[Sample]) -> bool:
    if lesson.learned_from == "repair":
        return layout.version.incident == lesson.incident and _resembles(layout, group)
    return _resembles(layout, group)


def _resembles(layout: Layout, group: list[Sample]) -> bool:
    return max(resemblance(layout.wrapper.skeleton, sample.skeleton) for sample in group) >= SAME_LAYOUT


def _outranks(lesson: Lesson, layout: Layout, group: list[Sample]) -> bool:
    """What a spider or a person says of a page retires our own guess at it."""
    found = extract(layout.wrapper, group[0].page.root)
    # An unchanged spider still works on the old layout, which may be served beside a slightly different new one.
    least = 1 if lesson.learned_from == "spider" and layout.version.code == lesson.code else 0.5
    return (
        lesson.learned_from not in ("repair", layout.version.learned_from)
        and found.fits
        and found.known_place_share >= least
    )


def _still_holds(lesson: Lesson, layout: Layout, group: list[Sample]) -> bool:
    """Old items stop being labels once the developer has changed what the spider takes."""
    if lesson.learned_from != "spider" or layout.version.code == lesson.code:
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


def promote(state: State, learned: Learned, wrapper: str, samples: list[SampleRef], hold: bool) -> Version | None:
    """Add the version, unless another worker has learned the same first. With `hold`, a repair waits for approval."""
    lesson, candidate = learned.lesson, learned.candidate
    assert candidate is not None
    known = {each.version.wrapper for each in lesson.layouts} | learned.beside
    rivals = [each for each in state.versions if each.output == lesson.output and each.status in ("active", "pending")]
    if any(each.wrapper == wrapper and each.code == lesson.code for each in rivals):
        return None
    news = [each for each in rivals if each.wrapper not in known and each.learned_from == lesson.learned_from]
    if any(each.incident == lesson.incident for each in news):
        return None
    if (
        any(each.wrapper == wrapper and each.status == "rolled back" for each in state.versions)
        and lesson.learned_from == "repair"
    ):
        return None
    pending = hold and lesson.learned_from == "repair"
    replaced = [each for each in rivals if each.wrapper in {old.wrapper for old in learned.replaces}]
    for old in replaced:
        if not pending or old.status == "pending":
            old.status = "retired"
    state.last_version += 1
    inherited = [each for each in replaced if each.learned_from == lesson.learned_from and each.code == lesson.code]
    version = Version(
        number=state.last_version,
        output=lesson.output,
        learned_from=lesson.learned_from,
        status="pending" if pending else "active",
        wrapper=wrapper,
        samples=samples,
        created=now(),
        fields=[model.name for model in candidate.wrapper.present],
        agreement=round(candidate.agreement, 3),
        gone=candidate.wrapper.gone,
        parent=replaced[0].number if replaced else lesson.parent.version.number if lesson.parent else None,
        incident=lesson.incident,
        code=lesson.code,
        healed=sorted(lesson.healed.union(*(each.healed for each in inherited))),
        overrides=sorted(lesson.overrides.union(*(each.overrides for each in inherited))),
        adds_records=lesson.adds_records or any(each.adds_records for each in inherited),
        selectors=learned.selectors,
    )
    state.versions.append(version)
    state.output(lesson.output)  # the page type may have been forgotten meanwhile
    if version.is_repair and (incident := state.incident(lesson.incident)):
        incident.status, incident.repair = "awaiting approval" if pending else "repaired", version.number
    if learned.skips:
        state.outputs[lesson.output].skips = True
    return version
