"""What one crawl has seen of one output: its layouts, its record so far, and when to look closer."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from math import inf

from ..recovery.inputs import MatchHistory
from ..store.state import Version
from ..values.packing import Item, is_blank
from ..wrapper.extract import Extraction
from ..wrapper.model import Wrapper
from .verdicts import Review, Verdict
from .visit import Visit

_LONGEST_GAP = 64
_FIRST_PAGES, _FIRST_PAGES_WHILE_YOUNG = 2, 12
_MATURE = 10  # pages
_MOST_SHORTFALLS = 30
MOST_CLEARED = 5000
_RECENT = 12  # pages


@dataclass(frozen=True)
class Layout:
    version: Version
    wrapper: Wrapper


class Backoff:
    """Allows the first few tries of each kind, then ever fewer."""

    def __init__(self, free: int) -> None:
        self._free = free
        self._counts: Counter[Hashable] = Counter()

    def allows(self, kind: Hashable) -> bool:
        if len(self._counts) > 200:
            self._counts.clear()
        self._counts[kind] += 1
        beyond = self._counts[kind] - self._free
        return beyond <= 0 or beyond % _LONGEST_GAP == 0 or (beyond > 1 and beyond & (beyond - 1) == 0)

    def reset(self) -> None:
        self._counts.clear()


class Watch:
    def __init__(self) -> None:
        self.layouts: list[Layout] = []  # the last used first
        self.rejected: list[Layout] = []  # repairs that were rolled back or wait for approval
        self.history = MatchHistory()
        self.fruitless = Backoff(free=4)
        self.pages = 0
        self.worked = 0  # pages on which the spider gave this output rightly
        self.last_sound = 0  # the number of the latest such page
        self.served = 0  # pages on which the spider or we gave it
        self.broken = False  # the spider needed healing on some page
        self.most_filled = 0  # the keys of the fullest page, until there is a wrapper
        self.given: dict[str, int] = {}  # the fields that it has given, each with the number of its latest page
        self.absences: Counter[str] = Counter()  # for each field: on how many pages in a row it has not
        self.oddities: Counter[str] = Counter()  # for each field: how many values in a row were odd
        self.sightings: Counter[str] = Counter()  # for each field: on how many pages recovery saw a trace of it
        self.last_read: dict[str, int] = {}  # for each field: the latest page on which a wrapper of ours found it
        self.found_absent: set[str] = set()  # fields that a repair requires, and recovery could not find either
        self.skipped = 0  # pages since the last good one whose records the spider passed over
        self.cleared: set[str] = set()  # the classes of pages whose missing fields were simply absent
        self.headings: deque[str] = deque(maxlen=8)  # rows of table headings under which the spider was right
        self.hopeless: deque[Hashable] = deque(maxlen=16)  # templates of pages on which recovery found nothing
        self.vocabulary: set[str] = set()  # of the pages that wait to teach the first wrapper
        self.from_examples = False
        self._always: set[str] | None = None  # the keys that every page has filled, until there is a wrapper
        self._inspections = Backoff(free=_FIRST_PAGES)
        self.taught: list[Wrapper] = []
        self._shortfalls = 0
        self._inherited: set[str] = set()  # the wrappers that were there before this crawl
        self._wary = self._misled = self._young = False

    def use(self, layouts: list[Layout], rejected: list[Layout]) -> None:
        self.layouts, self.rejected = layouts, rejected
        if not self.served:
            self._inherited = {each.version.wrapper for each in layouts}
        self.taught = [each.wrapper for each in layouts if each.version.learned_from == "spider"]
        # Where a spider was seen to give wrong values that look right, only the page can tell.
        self._wary = any(
            each.version.overrides or each.version.adds_records or _masks(each.wrapper, each.version.healed)
            for each in layouts
        )
        self.from_examples = not self.taught and any(each.version.learned_from == "examples" for each in layouts)
        self._young = bool(self.taught) and self.taught[0].pages < _MATURE

    def mature(self) -> None:
        """Pages have stopped teaching anything new, so a young wrapper need not be shown so many."""
        self._young = False

    def prefer(self, layout: Layout) -> None:
        if self.layouts[0] is not layout:
            self.layouts = [layout, *(each for each in self.layouts if each is not layout)]

    def is_optional_here(self, found: Extraction, name: str) -> bool:
        """Whether a field that our wrapper misses in known mark-up is only absent: it has just found it on others."""
        return (
            found.known_place_share == 1
            and len(found.rows) < 3
            and self.served - self.last_read.get(name, -inf) < _RECENT
        )

    def is_settled(self, layout: Layout) -> bool:
        """Whether an earlier crawl has already tried a wrapper on many pages."""
        return layout.version.wrapper in self._inherited and layout.wrapper.pages >= _MATURE // 2

    def knows_address(self, visit: Visit) -> bool:
        """Whether pages at such URLs have had this output."""
        return any(visit.kind in each.wrapper.url_kinds for each in self.layouts)

    def has_new_classes(self, visit: Visit) -> bool:
        for text in visit.classes - self.cleared:
            if not any(each.wrapper.knows_classes(text) for each in self.layouts):
                return True
            if len(self.cleared) < MOST_CLEARED:
                self.cleared.add(text)
        return False

    def note(self, review: Review, items: Sequence[Item], number: int | None) -> None:
        """A page that needed a thread may be noted after later ones, so runs go by its `number` among the pages."""
        self.broken = self.broken or review.incident == "change"
        sound = review.incident is None and (review.version is None or self.from_examples)
        if review.edits or (items and review.verdict == Verdict.HEALTHY):
            self.served += 1
            self.worked += sound
        if review.edits and self.layouts:
            self.last_read.update(dict.fromkeys(review.edits[0].fields, self.served))
        if review.edits and review.sample:
            self._note_recovery(review)
        if self.from_examples and not items:
            items = [edit.values for edit in review.edits]
        if not items or (review.known_incident and review.version and review.version.is_repair):
            return
        number = self.pages if number is None else number
        if review.passed_check:
            self._note_fields(review.passed_check, (), number)
            self.oddities.clear()
        elif not self.layouts:
            filled = filled_keys(items)
            self._note_fields(filled, (), number)
            self.most_filled = max(self.most_filled, len(filled))
            self._always = filled if self._always is None else self._always & filled
        else:
            wrapper = self.layouts[0].wrapper
            present = {model.name for model in wrapper.fields if any(map(model.field.given, items))}
            self._note_fields(present, wrapper.by_name.keys() - present, number)
            if sound and not review.provisional and not odd_fields(wrapper, items[:5]):
                self.oddities.clear()
        if sound and not review.provisional:
            self.last_sound = max(self.last_sound, number)

    def _note_fields(self, present: Collection[str], absent: Collection[str], number: int) -> None:
        for name in present:
            if number >= self.given.get(name, 0):
                self.given[name], self.absences[name] = number, 0
        self.absences.update(name for name in absent if number >= self.given.get(name, 0))

    def _note_recovery(self, review: Review) -> None:
        # Until a repair says so, only this crawl knows that wrong values may look right.
        overruled = any(report.action in ("replaced", "removed") for report in review.fields.values())
        self.sightings.update(name for name, report in review.fields.items() if report.action != "gone")
        masked = any(_masks(each.wrapper, review.fields) for each in self.layouts)
        self._misled = self._misled or overruled or masked or review.adds_records
        # A closer look was worth it. But where a repair keeps falling short, it may never do better.
        self._shortfalls += review.trusted and bool(review.version and review.version.is_repair)
        if not (review.version and review.version.is_repair) or (
            review.trusted and self._shortfalls < _MOST_SHORTFALLS
        ):
            self.fruitless.reset()

    def looks_broken(self, visit: Visit, name: str) -> bool:
        """The only check there is before the first wrapper."""
        items = visit.outputs.get(name)
        if items is None:
            return visit.raised or not visit.outputs
        lacking = self.worked >= 3 and not (self._always or set()) <= filled_keys(items)
        # In mark-up that has nothing new, the field is simply optional.
        return visit.raised or (lacking and not visit.vocabulary <= self.vocabulary)

    def lacks_usual(self, item: Item) -> bool:
        return self.worked >= 3 and any(is_blank(item.get(key)) for key in self._always or ())

    def next_is_due(self) -> bool:
        """Whether a page gets a closer look whatever its items are like."""
        self.pages += 1
        due = self._inspections.allows(None) or (self._young and self.pages <= _FIRST_PAGES_WHILE_YOUNG)
        return due or self._wary or self._misled


def _masks(wrapper: Wrapper, names: Collection[str]) -> bool:
    """Whether a dead selector of one of these fields gives a value that could be real, such as 0."""
    return any(model.field.fallback for model in wrapper.fields if model.name in names)


def filled_keys(items: Sequence[Item]) -> set[str]:
    return {key for item in items for key, value in item.items() if not is_blank(value)}


def odd_fields(wrapper: Wrapper, items: Sequence[Item]) -> list[str]:
    """The text fields whose values in these items are all unlike those seen."""
    found = []
    for model in wrapper.plain_text:
        texts = [value for item in items for value in model.field.given(item)[:1] if isinstance(value, str)]
        if texts and all(model.layout_values.is_odd(" ".join(text.split())) for text in texts):
            found.append(model.name)
    return found
