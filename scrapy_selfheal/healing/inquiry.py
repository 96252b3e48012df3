"""What one crawl has found out about the pages in question: which pages work, and what rechecks have shown."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.known import Rechecked, new_names
from ..model.page import Page
from ..model.visit import Visit
from ..policy import RUN
from ..proof.writing import Ways
from .questions import Question

_MOST_KEPT = 1000  # questions, and URL patterns: a bound on what a crawl remembers
_LONGER = 4  # how many times as long a run must get before it is checked again
_MOST_LESSONS = 8  # pages with new mark-up that the matcher is asked about
_FRESH_FOR = 50  # pages, after which a known page that worked may have changed
_HEALED_FOR = 50  # pages after a proof, from which a second change has rechecks of its own


class Fetched(NamedTuple):
    page: Page | None  # None if it could not be had
    when: int  # by the clock of `Inquiry`


class _Worked(NamedTuple):
    """Of the pages that have worked at one kind of address."""

    when: int = 0  # the last was recorded, by the clock of `Inquiry`
    requested_at: float = 0  # the latest of their requests


class _Left(NamedTuple):
    """A page in question that was taken for no change."""

    broken: frozenset[int]
    new_names: frozenset[int]
    received_at: float


@dataclass
class Inquiry:
    """Of one page type."""

    rechecks_left: int
    rechecks: int = 0  # made so far
    ways: dict[object, Ways] = field(default_factory=dict)  # by a proof's new names: how its last page was written
    seen_marks: set[int] = field(default_factory=set)  # of the pages that were translated
    known: dict[str, Rechecked] = field(default_factory=dict)  # by URL: those that show the latest change
    lessons_left: int = _MOST_LESSONS
    _has_proven_a_change: bool = False
    _clock: int = 0  # it counts the pages that worked or were in question
    _fetched: dict[str, Fetched] = field(default_factory=dict)  # by URL
    _next_allowance: tuple[int, int] | None = None  # from when there are how many rechecks for a second change
    _worked: dict[tuple[str, bool], _Worked] = field(default_factory=dict)  # by URL pattern and whether translated
    _left: dict[int, _Left] = field(default_factory=dict)  # by the number of the page
    _asked: deque[tuple[int, str, float]] = field(default_factory=lambda: deque(maxlen=_MOST_KEPT))
    _cleared: dict[frozenset[int], int] = field(default_factory=dict)  # by what is broken: the run that was no change

    def note_working(self, visit: Visit, is_translated: bool) -> None:
        """The callback has given all that it usually does."""
        self._clock += 1
        key = visit.page.url_pattern, is_translated
        if len(self._worked) < _MOST_KEPT or key in self._worked:
            requested_at = max(visit.requested_at, self._worked.get(key, _Worked()).requested_at)
            self._worked[key] = _Worked(self._clock, requested_at)

    def note_question(self, question: Question, received_at: float) -> None:
        self._clock += 1
        self._asked.append((self._clock, question.layout.key, received_at))

    def _working(self, question: Question) -> list[_Worked]:
        keys = ((pattern, question.proof is not None) for pattern in question.layout.url_patterns)
        return [self._worked[key] for key in keys if key in self._worked]

    def _last_working(self, question: Question) -> int:
        """When a page last worked at addresses like those in question, or 0."""
        return max((worked.when for worked in self._working(question)), default=0)

    def run(self, question: Question) -> int:
        """How many pages have been in question since one last worked."""
        since = self._last_working(question)
        return sum(when > since and key == question.layout.key for when, key, _ in self._asked)

    def only_looks_like_a_run(self, question: Question) -> bool:
        """Whether a run has pages that came before one that works, and too few others. Pages in question queue up."""
        since = self._last_working(question)
        times = [received_at for when, key, received_at in self._asked if when > since and key == question.layout.key]
        overtaken = sum(self.has_worked_since(question, received_at) for received_at in times)
        return overtaken > 0 and len(times) - overtaken < RUN

    def others_work(self, question: Question) -> bool:
        """Whether the crawl's own pages, or a recheck, speak against a change."""
        if question.broken in self._cleared:
            return self.run(question) < _LONGER * self._cleared[question.broken] or not self.rechecks_left
        return question.is_usual and self._last_working(question) > 0 and self.run(question) < RUN

    def doubt_earlier_pages(self, question: Question) -> None:
        """That pages have worked so far no longer counts."""
        for pattern in question.layout.url_patterns:
            self._worked.pop((pattern, question.proof is not None), None)

    def has_worked_since(self, question: Question, received_at: float) -> bool:
        """Whether a page works that was requested after then. One that was under way may be from before a change."""
        return any(worked.requested_at > received_at for worked in self._working(question))

    def note_left(self, question: Question, visit: Visit) -> None:
        """Remembers the latest pages that lack something usual, and were taken for no change."""
        if question.is_usual and question.proof is None:
            names = new_names([question.layout], visit.page)
            self._left[visit.number] = _Left(question.broken, names, visit.received_at)
        if len(self._left) > _MOST_KEPT:
            del self._left[next(iter(self._left))]

    def take_left(self, question: Question, visit: Visit) -> int:
        """How many pages were left, though they had the change that this one has just proven."""
        names = new_names([question.layout], visit.page)

        def had_the_change(left: _Left) -> bool:
            if left.broken != question.broken:
                return False
            if names:
                return names <= left.new_names
            # Without new names, a change looks like a record that has sold out.
            return not left.new_names and not self.has_worked_since(question, left.received_at)

        self._left.pop(visit.number, None)
        missed = [number for number, left in self._left.items() if had_the_change(left)]
        for number in missed:
            del self._left[number]
        return len(missed)

    def clear(self, question: Question) -> None:
        """Notes that a known page still works, so that the question shows no change."""
        self._cleared[question.broken] = max(self.run(question), RUN)

    def was_cleared(self, question: Question) -> bool:
        return question.broken in self._cleared

    @property
    def is_learning(self) -> bool:
        """Whether this crawl has proven a change, and later pages may still show more of it."""
        return self._has_proven_a_change and self.lessons_left > 0

    def has_news(self, page: Page) -> bool:
        """Whether a translated page has mark-up or captions that none before it had. Ask once for each.

        In the crawl that proves a change, any page may: an optional value need not come with names of its own.
        """
        marks = page.marks | page.captions
        if not self.lessons_left or marks <= self.seen_marks:
            return False
        self.lessons_left -= 1
        if not self._has_proven_a_change:
            self.seen_marks |= marks
        return True

    def note_proof(self, known: Iterable[Rechecked], rechecks: int) -> None:
        """A change is proven. Once it has been healed for a while, a second one has rechecks of its own."""
        self._next_allowance = self._clock + _HEALED_FOR, rechecks
        self._has_proven_a_change = True
        self._asked.clear()
        self.known = {page.old.url: page for page in known}

    def take_recheck(self) -> bool:
        """False if none is left."""
        if self._next_allowance and self._clock >= self._next_allowance[0]:
            self.rechecks_left, self._next_allowance = self._next_allowance[1], None
        if not self.rechecks_left:
            return False
        self.rechecks_left -= 1
        self.rechecks += 1
        return True

    def note_fetched(self, url: str, page: Page | None) -> Fetched:
        self._fetched[url] = Fetched(page, self._clock)
        return self._fetched[url]

    def fetched(self, url: str, question: Question) -> Fetched | None:
        """An earlier recheck that still answers a question. One that worked may have changed since."""
        earlier = self._fetched.get(url)
        if earlier is None or earlier.page is None or not question.works(earlier.page):
            return earlier
        is_recent = self._clock - earlier.when < _FRESH_FOR and not self.was_cleared(question)
        return earlier if is_recent else None
