"""One page type during a crawl: reviews its pages, and gathers what should be learned, stored and said."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..labelling.values import Item, is_blank, pack
from ..repair.samples import MOST_SAMPLES, Sample
from ..wrapper.model import Wrapper
from . import incidents
from .blocks import obstacle
from .lessons import Lesson
from .policy import Policy
from .recover import review_by_recovery
from .review import Case, review_by_wrappers
from .state import MOST_OUTPUTS, Incident, Output, SampleRef, State
from .verdicts import Review, Verdict
from .visit import Visit
from .watch import Check, Layout, Watch

_FIRST_LESSON = 3  # samples; later lessons wait for more
_RUN = 3  # pages in a row without data before it is flagged
_SEVERITY = list(Verdict)

Recipes = Callable[[str], dict[str, Any]]  # from an output's name, how to make one


@dataclass
class Change:
    """A change to the state, to be made again on the stored one, with the samples that it refers to."""

    apply: Callable[[State, list[SampleRef]], object]
    samples: list[Sample] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)


@dataclass
class Conclusion:
    reviews: list[Review]
    flagged: list[tuple[Incident, Review]] = field(default_factory=list)  # incidents met for the first time this crawl

    @property
    def verdict(self) -> Verdict:
        return max((review.verdict for review in self.reviews), key=_SEVERITY.index, default=Verdict.HEALTHY)


class Examination:
    """One page's way through a tracker."""

    def __init__(self, tracker: Tracker, visit: Visit) -> None:
        self.tracker, self.visit = tracker, visit
        self._checks: dict[str, Check] = {}
        self._reviews: list[Review] = []
        self._open: list[Case] = []

    def add(self, name: str, item: Item) -> bool:
        """Note one of the callback's outputs. Returns whether all so far may go on unchanged."""
        check = self._checks.get(name)
        if check is None:
            check = self._checks[name] = self.tracker.watch(name).begin(self.visit)
            self.visit.outputs[name] = []
        self.visit.outputs[name].append(item)
        check.add(item)
        return check.clear and (len(self._checks) == 1 or all(each.clear for each in self._checks.values()))

    def review(self) -> bool:
        """The quick part. Returns whether `recover` has work to do."""
        tracker = self.tracker
        for name in {**self.visit.outputs, **tracker.learned}:
            output = tracker.state.outputs.get(name) or Output("item")
            case = Case(name, output, tracker.watch(name), self.visit, tracker.policy, self._checks.get(name))
            if tracker.is_superseded(case):
                continue
            if review := review_by_wrappers(case):
                self._reviews.append(review)
            else:
                self._open.append(case)
        return bool(self._open)

    def recover(self) -> None:
        """The slow part. It may run in another thread, as long as no other page of this type is being reviewed."""
        self._reviews += [review_by_recovery(case) for case in self._open]

    def conclude(self, recipes: Recipes) -> Conclusion:
        conclusion = Conclusion(self._reviews)
        self._refuse_what_cannot_be_made()
        if any(review.edits for review in self._reviews):
            # A page that gave us something is not also an empty or failed page of another kind.
            conclusion.reviews = [r for r in self._reviews if r.edits or self.tracker.belongs_on(self.visit, r)]
        for review in conclusion.reviews:
            self.tracker.settle(self.visit, review, conclusion, recipes)
        self.tracker.note_bare(self.visit, conclusion)
        self.tracker.pages[conclusion.verdict] += 1
        return conclusion

    def _refuse_what_cannot_be_made(self) -> None:
        tracker, visit = self.tracker, self.visit
        broken = any(review.incident in ("change", "failure") for review in self._reviews)
        for name, output in tracker.state.outputs.items() if broken else ():
            own = next((review for review in self._reviews if review.output == name), None)
            wrapper = tracker.wrappers.get(own.version.wrapper) if own and own.version else None
            unknown = [field for field in wrapper.unexplained if not field.startswith("meta")] if wrapper else []
            reason = output.recipe.get("unsupported")
            if unknown and output.kind == "request":
                reason = f"we cannot tell where {', '.join(unknown)} comes from"
            lost = any(edit.is_new for edit in own.edits) if own else visit.kind not in output.bare_kinds
            if reason and lost and (own or name not in visit.outputs):
                self._reviews[:] = [review for review in self._reviews if review is not own]
                self._reviews.append(
                    Review(name, Verdict.FAILED, incident="failure", detail=f"not re-created: {reason}")
                )


class Tracker:
    def __init__(self, state: State, wrappers: Mapping[str, Wrapper], policy: Policy) -> None:
        self.policy = policy
        self.changes: list[Change] = []
        self.pages: Counter[str] = Counter()  # by verdict
        self.incident_pages: Counter[str] = Counter()
        self.learned: dict[str, None] = {}  # the outputs that have a wrapper
        self._watches: dict[str, Watch] = {}
        self._lessons: dict[tuple[str, str], Lesson] = {}
        self._provisional: dict[str, deque[Sample]] = {}
        self._known: set[int] = set()
        self._rounds: Counter[tuple[str, str]] = Counter()
        self._troubled: set[str] = set()
        self._flagged: set[str] = set()
        self._bare: deque[tuple[Visit, list[str]]] = deque(maxlen=4)
        self.adopt(state, wrappers)

    def adopt(self, state: State, wrappers: Mapping[str, Wrapper]) -> None:
        """Go on with a state from the store, keeping the changes that have not reached it yet."""
        for change in self.changes:
            change.apply(state, [])
        self.state = state
        self.use(wrappers)

    def use(self, wrappers: Mapping[str, Wrapper]) -> None:
        state, self.wrappers = self.state, wrappers
        self.learned = dict.fromkeys(each.output for each in state.active() if each.wrapper in wrappers)
        self._known |= {
            sample.identity for version in state.versions if version.status == "active" for sample in version.samples
        }
        for name in {*self._watches, *state.outputs}:
            layouts = [
                Layout(v, wrappers[v.wrapper])
                for v in state.versions[::-1]
                if v.output == name and v.wrapper in wrappers
            ]
            active = [each for each in layouts if each.version.status == "active"]
            self.watch(name).use(
                active, [each for each in layouts if each.version.status in ("pending", "rolled back")]
            )

    def watch(self, name: str) -> Watch:
        if name not in self._watches:
            self._watches[name] = Watch()
        return self._watches[name]

    def change(self, apply: Callable[[State, list[SampleRef]], object], samples: list[Sample] | None = None) -> Any:
        self.changes.append(Change(apply, samples or []))
        return apply(self.state, [])

    def is_superseded(self, case: Case) -> bool:
        """Whether the developer has put another class of item, or another callback, in this output's place."""
        visit = case.visit
        if case.items or visit.raised or not case.output.code or visit.code.fingerprint == case.output.code:
            return False
        newcomers = [name for name in visit.outputs if name not in self.learned]
        if not any(name.partition(":")[0] == case.name.partition(":")[0] for name in newcomers):
            return False
        if visit.kind in {kind for each in case.watch.layouts for kind in each.wrapper.url_kinds}:
            self.change(lambda state, _: _retire(state, case.name))
            self.learned = {name: None for name in self.learned if name != case.name}
            case.watch.use([], [])
        return True

    def belongs_on(self, visit: Visit, review: Review) -> bool:
        """Whether an output that we could not find was to be expected beside the page's other outputs."""
        output = self.state.outputs.get(review.output)
        return review.verdict == Verdict.HEALTHY or (
            review.verdict != Verdict.NO_DATA and output is not None and not output.bare_kinds
        )

    def settle(self, visit: Visit, review: Review, conclusion: Conclusion, recipes: Recipes) -> None:
        name, watch = review.output, self.watch(review.output)
        items = visit.outputs.get(name, [])
        watch.note(review, items)
        if review.incident is None:
            if items and not review.edits and review.version is None:
                self._worked(visit, review, recipes)
            return
        self._troubled.add(name)
        tolerated = review.verdict == Verdict.NO_DATA or (
            review.verdict == Verdict.FAILED and watch.worked and not items
        )
        if tolerated and watch.barren < _RUN:
            return
        key = incidents.incident_key(self.state, review)
        self.incident_pages[key] += 1
        known = self.state.incident(key)
        if key in self._flagged and known and review.fields.keys() <= known.fields.keys():
            review.known_incident = key
            return
        url, stored = visit.url, Review(name, incident=review.incident, fields=review.fields, shifts=review.shifts)
        stored.version, stored.detail, stored.known_incident = review.version, review.detail, review.known_incident
        wanted = (
            review.incident != "no data" and not (known and known.sample) and len(visit.html) <= self.policy.most_bytes
        )
        shown = [review.sample or self._sample(visit, items)] if wanted else []
        incident = self.change(
            lambda state, refs: incidents.record(state, key, stored, url, next(iter(refs), None)), shown
        )
        review.known_incident = key
        if key not in self._flagged:
            self._flagged.add(key)
            conclusion.flagged.append((incident, review))

    def _sample(self, visit: Visit, items: list[Item]) -> Sample:
        return Sample.of_items(visit.html, visit.url, items, visit.context, visit.code.stated)

    def _worked(self, visit: Visit, review: Review, recipes: Recipes) -> None:
        name, watch, items = review.output, self.watch(review.output), visit.outputs[review.output]
        if watch.skipped and not self.state.output(name).skips:
            self.change(lambda state, _: setattr(state.output(name), "skips", True))
        while self._bare and not review.provisional:
            self._confirm_bare(*self._bare.popleft())
        held = self._provisional.setdefault(name, deque(maxlen=2))
        lesson = self._lessons.get((name, ""))
        full = lesson is not None and len(lesson.samples) >= MOST_SAMPLES
        tired = self._rounds[name, ""] > 3 and not watch.fruitless.allows("lesson")
        if review.teaches and not full and not tired and not all(map(is_blank, items)) and self._may_learn(visit, name):
            sample = self._sample(visit, items)
            self._describe(visit, name, recipes)
            held.append(sample)
        while held and not review.provisional:
            sample = held.popleft()
            if sample.identity not in self._known or self._is_news(visit, name):
                self._known.add(sample.identity)
                self._lessons.setdefault(
                    (name, ""), Lesson(name, "spider", [], code=visit.code.fingerprint)
                ).samples.append(sample)

    def _is_news(self, visit: Visit, name: str) -> bool:
        """Values that are known can still show a new layout, or a new spider."""
        layouts = [each for each in self.watch(name).layouts if each.version.origin == "spider"]
        found = (visit.extraction(each.wrapper) for each in layouts if each.version.code == visit.code.fingerprint)
        waiting = (name, "") in self._lessons or self._rounds[name, ""]
        return not waiting and not any(each.fits and each.familiarity == 1 for each in found)

    def _may_learn(self, visit: Visit, name: str) -> bool:
        room = name in self.state.outputs or len(self.state.outputs) < MOST_OUTPUTS
        return room and visit.is_within(self.policy) and (len(visit.html) > 30_000 or not obstacle(visit.page))

    def _describe(self, visit: Visit, name: str, recipes: Recipes) -> None:
        """Keep what it takes to make this output anew."""
        items, recipe = visit.outputs[name], recipes(name)
        old = self.state.outputs.get(name)
        blank = {key: _blank_form(items, key) for key in items[0] if all(key in item for item in items)}
        if old and old.code == visit.code.fingerprint:
            blank = {key: form for key, form in old.blank.items() if key in blank}
            if (old.blank, old.recipe) == (blank, recipe):
                return
        named, code = sorted({key for item in items for key in item} & visit.code.words), visit.code.fingerprint

        def apply(state: State, _: list[SampleRef]) -> None:
            output = state.output(name)
            if output.code != code:
                output.skips, output.named = False, []
            output.recipe, output.blank, output.code = recipe, blank, code
            output.named = sorted({*output.named, *named})

        self.change(apply)

    def note_bare(self, visit: Visit, conclusion: Conclusion) -> None:
        """Pages that rightly lack an output. That is known only once the spider is seen to work on another page."""
        if conclusion.verdict != Verdict.HEALTHY or visit.raised or any(review.edits for review in conclusion.reviews):
            return
        lacking = [name for name in self._watches if name not in visit.outputs]
        if (lacking or not self.learned) and self._bare_backoff(visit, lacking):
            self._bare.append((visit, list(visit.outputs)))

    def _bare_backoff(self, visit: Visit, lacking: list[str]) -> bool:
        watch = self.watch(lacking[0]) if lacking else None
        return watch.fruitless.allows(("bare", visit.kind)) if watch else self.pages.total() < 8

    def _confirm_bare(self, visit: Visit, given: list[str]) -> None:
        for name in [name for name in self._watches if name not in given]:
            if not visit.is_within(self.policy) or obstacle(visit.page):
                return
            kind, skeleton = visit.kind, visit.skeleton if len(visit.skeleton) < 1000 else frozenset()
            found = (visit.extraction(each.wrapper) for each in self.watch(name).layouts)
            if name not in self.learned:
                lesson = self._lessons.setdefault((name, ""), Lesson(name, "spider", [], code=visit.code.fingerprint))
                lesson.bare = [*lesson.bare[-3:], self._sample(visit, [])]
            output = self.state.outputs.get(name)
            if not any(each.fits for each in found) and not (
                output and kind in output.bare_kinds and skeleton in output.bare_skeletons
            ):
                self.change(
                    lambda state, _, name=name, kind=kind, skeleton=skeleton: _add_bare(state, name, kind, skeleton)
                )  # type: ignore[misc]

    def relabelled(self, review: Review, code: str) -> None:
        """Take a trusted page to repair from."""
        watch, version = self.watch(review.output), review.version
        parent = next((each for each in watch.layouts if version and each.version.wrapper == version.wrapper), None)
        refused = any(each.version.incident == review.known_incident for each in watch.rejected)
        key = (review.output, review.known_incident)
        if review.sample is None or parent is None or refused:
            return
        if self._rounds[key] > 3 and not watch.fruitless.allows(key):
            return
        lesson = self._lessons.setdefault(
            key, Lesson(review.output, "repair", [], [], code, parent, review.known_incident)
        )
        lesson.samples = [*lesson.samples[1 - MOST_SAMPLES :], review.sample]
        lesson.healed |= {
            name for name, each in review.fields.items() if each.action in ("filled", "replaced", "removed")
        }
        lesson.overrides |= {name for name, each in review.fields.items() if each.action in ("replaced", "removed")}
        lesson.adds_records |= review.adds_records

    @property
    def waiting_samples(self) -> int:
        return sum(len(lesson.samples) for lesson in self._lessons.values())

    def is_learning(self, visit: Visit) -> bool:
        """Whether a page looks broken while the samples that could heal it have not been learned from yet."""
        for name, watch in self._watches.items():
            if watch.worked and name not in self.learned and watch.looks_broken(visit, name):
                return True
        return False

    def _is_ready(self, key: tuple[str, str], lesson: Lesson) -> bool:
        first = lesson.origin == "repair" or not self._rounds[key]
        return len(lesson.samples) >= (_FIRST_LESSON if first else MOST_SAMPLES - _FIRST_LESSON)

    @property
    def has_lessons(self) -> bool:
        return any(self._is_ready(key, lesson) for key, lesson in self._lessons.items())

    def take_lessons(self, everything: bool = False) -> list[Lesson]:
        """The lessons that have enough samples."""
        ready = []
        for key, lesson in list(self._lessons.items()):
            if lesson.samples and (everything or self._is_ready(key, lesson)):
                watch = self.watch(lesson.output)
                lesson.layouts = watch.layouts + [each for each in watch.rejected if each.version.status == "pending"]
                self._rounds[key] += 1
                ready.append(self._lessons.pop(key))
        return ready

    def close_incidents(self) -> list[Incident]:
        """At the end of a crawl: close the incidents of outputs that the spider gave rightly on every page."""
        closed = []
        for name, watch in self._watches.items():
            served = any(each.output == name and each.status != "closed" for each in self.state.incidents)
            if served and watch.worked and name not in self._troubled:
                closed += self.change(
                    lambda state, _, name=name: incidents.close_all(state, name, "the spider works again")
                )  # type: ignore[misc]
        return closed


def _blank_form(items: list[Item], key: str) -> Any:
    blanks = [item[key] for item in items if is_blank(item[key]) and not isinstance(item[key], dict)]
    return pack(blanks[0] if blanks else [] if isinstance(items[0][key], list) else None)


def _retire(state: State, name: str) -> None:
    for version in state.active(name):
        version.status = "retired"
    incidents.close_all(state, name, "the spider no longer gives this output")


def _add_bare(state: State, name: str, kind: str, skeleton: frozenset[int]) -> None:
    output = state.output(name)
    output.bare_kinds = [*(each for each in output.bare_kinds if each != kind), kind][-20:]
    if skeleton and skeleton not in output.bare_skeletons:
        output.bare_skeletons = [*output.bare_skeletons, skeleton][-3:]
