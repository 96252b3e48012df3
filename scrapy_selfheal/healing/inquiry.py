"""What one crawl has found out about the pages in question: which pages work, and what rechecks have shown."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.known import Rechecked
from ..model.page import Page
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


@dataclass
class Inquiry:
    """Of one page type."""

    rechecks_left: int
    rechecks: int = 0  # made so far
    ways: dict[object, Ways] = field(default_factory=dict)  # by a proof's new names: how its last page was written
    seen_marks: set[int] = field(default_factory=set)  # of the pages that were translated
    known: dict[str, Rechecked] = field(default_factory=dict)  # by URL: those that show the latest change
    lessons_left: int = _MOST_LESSONS
    _clock: int = 0  # it counts the pages that worked or were in question
    _fetched: dict[str, Fetched] = field(default_factory=dict)  # by URL
    _next_allowance: tuple[int, int] | None = None  # from when there are how many rechecks for a second change
    _worked: dict[tuple[str, bool], int] = field(default_factory=dict)  # by URL pattern and whether it was translated
    _asked: deque[tuple[int, str]] = field(default_factory=lambda: deque(maxlen=_MOST_KEPT))
    _cleared: dict[frozenset[int], int] = field(default_factory=dict)  # by what is broken: the run that was no change

    def note_working(self, page: Page, is_translated: bool) -> None:
        """The callback has given all that it usually does."""
        self._clock += 1
        if len(self._worked) < _MOST_KEPT or (page.url_pattern, is_translated) in self._worked:
            self._worked[page.url_pattern, is_translated] = self._clock

    def note_question(self, question: Question) -> int:
        """Returns when it was asked."""
        self._clock += 1
        self._asked.append((self._clock, question.layout.key))
        return self._clock

    def _last_working(self, question: Question) -> int:
        """When a page last worked at addresses like those in question, or 0."""
        is_translated = question.proof is not None
        return max(
            (self._worked.get((pattern, is_translated), 0) for pattern in question.layout.url_patterns), default=0
        )

    def run(self, question: Question) -> int:
        """How many pages have been in question since one last worked."""
        since = self._last_working(question)
        return sum(when > since and key == question.layout.key for when, key in self._asked)

    def others_work(self, question: Question) -> bool:
        """Whether the crawl's own pages, or a recheck, speak against a change."""
        if question.broken in self._cleared:
            return self.run(question) < _LONGER * self._cleared[question.broken] or not self.rechecks_left
        return question.is_usual and self._last_working(question) > 0 and self.run(question) < RUN

    def doubt_earlier_pages(self, question: Question) -> None:
        """That pages have worked so far no longer counts."""
        for pattern in question.layout.url_patterns:
            self._worked.pop((pattern, question.proof is not None), None)

    def has_worked_since(self, question: Question, when: int) -> bool:
        return self._last_working(question) > when

    def clear(self, question: Question) -> None:
        """Notes that a known page still works, so that the question shows no change."""
        self._cleared[question.broken] = max(self.run(question), RUN)

    def was_cleared(self, question: Question) -> bool:
        return question.broken in self._cleared

    def has_news(self, page: Page) -> bool:
        """Whether a translated page has mark-up or captions that none before it had. Ask once for each."""
        marks = page.marks | page.captions
        if not self.lessons_left or marks <= self.seen_marks:
            return False
        self.lessons_left -= 1
        self.seen_marks |= marks
        return True

    def note_proof(self, known: Iterable[Rechecked], rechecks: int) -> None:
        """A change is proven. Once it has been healed for a while, a second one has rechecks of its own."""
        self._next_allowance = self._clock + _HEALED_FOR, rechecks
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
