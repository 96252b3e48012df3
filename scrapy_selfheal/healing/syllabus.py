"""The samples that wait to be learned from, gathered into lessons, and when each lesson is due."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..page.fingerprints import resemblance
from ..wrapper.samples import MOST_SAMPLES, SAME_LAYOUT, Sample
from .ledger import Ledger
from .lessons import Lesson
from .verdicts import Review
from .watch import Backoff

_FIRST_LESSON = 3  # samples; later lessons wait for more
_REPAIR_PAGES, _REPAIR_RECORDS = 5, 30  # either is enough for a repair
_EAGER_ROUNDS = 3  # after these, samples are taken ever more rarely
_MOST_LAYOUTS = 8


class _Topic(NamedTuple):
    output: str
    incident: str = ""
    layout: int = 0


class Syllabus:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lessons: dict[_Topic, Lesson] = {}
        self._rounds: Counter[_Topic] = Counter()
        self._tiring = Backoff(free=4)
        self._skeletons: list[frozenset[int]] = []
        self.has_ready = False

    @property
    def waiting_samples(self) -> int:
        return sum(len(lesson.samples) for lesson in self._lessons.values())

    def has_begun(self, name: str) -> bool:
        """Whether the spider has taught this output anything in this crawl."""
        lesson = self._lessons.get(_Topic(name))
        return bool((lesson and lesson.samples) or self._rounds[_Topic(name)])

    def wants_taught(self, name: str) -> bool:
        lesson = self._lessons.get(_Topic(name))
        return not (lesson and len(lesson.samples) >= MOST_SAMPLES) and self._is_eager(_Topic(name))

    def add_taught(self, name: str, sample: Sample, code: str) -> None:
        self._taught(name, code).samples.append(sample)
        self._update()

    def add_bare(self, name: str, sample: Sample, code: str) -> None:
        lesson = self._taught(name, code)
        lesson.bare = [*lesson.bare[-3:], sample]

    def wants_example(self, name: str, learned_from: int) -> bool:
        """The person's own examples must never be crowded out."""
        topic = _Topic(name, layout=-1)
        waiting = len(self._lessons[topic].samples) if topic in self._lessons else 0
        return learned_from + waiting < MOST_SAMPLES and not self._rounds[topic]

    def add_example(self, name: str, sample: Sample, code: str) -> None:
        self._lessons.setdefault(_Topic(name, layout=-1), Lesson(name, "examples", [], code=code)).samples.append(
            sample
        )
        self._update()

    def add_relabelled(self, review: Review, code: str) -> None:
        """Take a trusted page to repair from."""
        watch, version = self._ledger.watch(review.output), review.version
        parent = next((each for each in watch.layouts if version and each.version.wrapper == version.wrapper), None)
        refused = any(each.version.incident == review.known_incident for each in watch.rejected)
        if review.sample is None or parent is None or refused:
            return
        topic = _Topic(review.output, review.known_incident, self._layout_of(review.sample))
        if not self._is_eager(topic):
            return
        lesson = self._lessons.setdefault(topic, Lesson(review.output, "repair", [], [], code, parent, topic.incident))
        lesson.samples = [*lesson.samples[1 - MOST_SAMPLES :], review.sample]
        actions = {name: report.action for name, report in review.fields.items()}
        lesson.healed |= {name for name, action in actions.items() if action in ("filled", "replaced", "removed")}
        lesson.overrides |= {name for name, action in actions.items() if action in ("replaced", "removed")}
        lesson.adds_records |= review.adds_records
        self._update()

    def withdraw_repairs(self) -> None:
        self._lessons = {topic: lesson for topic, lesson in self._lessons.items() if lesson.learned_from != "repair"}
        self._update()

    def take(self, everything: bool) -> list[Lesson]:
        """The lessons that have enough samples, or all that have any."""
        taken = []
        for topic, lesson in list(self._lessons.items()):
            if lesson.samples and (everything or self._is_ready(topic, lesson)):
                watch = self._ledger.watch(lesson.output)
                lesson.layouts = watch.layouts + [each for each in watch.rejected if each.version.status == "pending"]
                self._rounds[topic] += 1
                del self._lessons[topic]
                taken += [] if self._drops_a_field(lesson) else [lesson]
        self._update()
        return taken

    def _drops_a_field(self, lesson: Lesson) -> bool:
        """Whether a repair would call a field gone of which most pages show a trace. That recovery is incomplete."""
        sightings = self._ledger.watch(lesson.output).sightings
        rows = [row for sample in lesson.samples for row in sample.labels.places]
        usual = (model.name for model in lesson.parent.wrapper.present if model.required) if lesson.parent else ()
        return any(sightings[name] > len(lesson.samples) and not any(row.get(name) for row in rows) for name in usual)

    def _taught(self, name: str, code: str) -> Lesson:
        return self._lessons.setdefault(_Topic(name), Lesson(name, "spider", [], code=code))

    def _is_eager(self, topic: _Topic) -> bool:
        return self._rounds[topic] <= _EAGER_ROUNDS or self._tiring.allows(topic)

    def _layout_of(self, sample: Sample) -> int:
        """Layouts that are served side by side each get a full lesson."""
        alike = [resemblance(sample.skeleton, each) for each in self._skeletons]
        if alike and (max(alike) >= SAME_LAYOUT or len(alike) == _MOST_LAYOUTS):
            return alike.index(max(alike))
        self._skeletons.append(sample.skeleton)
        return len(alike)

    def _update(self) -> None:
        self.has_ready = any(self._is_ready(topic, lesson) for topic, lesson in self._lessons.items())

    def _is_ready(self, topic: _Topic, lesson: Lesson) -> bool:
        count = len(lesson.samples)
        if lesson.parent is None:
            first = lesson.learned_from == "spider" and not self._rounds[topic]
            return count >= (_FIRST_LESSON if first else MOST_SAMPLES - _FIRST_LESSON)
        rows = [row for sample in lesson.samples for row in sample.labels.places]
        enough = count >= _REPAIR_PAGES or (count >= _FIRST_LESSON and len(rows) >= _REPAIR_RECORDS)
        # A repair that has not met an optional field would have to be made again when it does.
        optional = (model.name for model in lesson.parent.wrapper.present if not model.required)
        return count >= MOST_SAMPLES or (enough and all(any(row.get(name) for row in rows) for name in optional))
