"""Learns on which pages a spider rightly gives none of an output."""

from __future__ import annotations

from collections import Counter, deque
from functools import partial
from typing import TypeVar

from ..changes import ChangeKey
from ..checks.lost_data import holds_records, passes_over
from ..deciding.no_data import obstacle
from ..model.finding import Verdict
from ..model.history import is_due
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..store.state import MOST_OUTPUTS, SampleRef, State
from .sample_queue import SampleQueue

T = TypeVar("T")

_MOST_WAITING = 8  # pages, which are kept in memory
_MOST_KINDS, _MOST_SKELETONS = 20, 6  # that are stored for one output
_LARGEST_SKELETON = 1000  # pairs of parent and child, that are worth storing


class BarePages:
    """A page may rightly lack an output. That is known once the spider is seen to work on a later page."""

    def __init__(self, known: Knowledge, samples: SampleQueue) -> None:
        self._known, self._samples = known, samples
        self._is_first_crawl = not known.state.crawls
        self._waiting: deque[Visit] = deque(maxlen=_MOST_WAITING)
        self._counts: Counter[str] = Counter()  # by the kind of their addresses
        self._unused_json: set[ChangeKey] = set()

    def note(self, visit: Visit) -> None:
        """For a page that the callback has dealt with by itself."""
        if visit.page.is_markup:
            self._note_markup(visit)
        else:
            self._note_json(visit)

    def _note_markup(self, visit: Visit) -> None:
        page, outputs = visit.page, visit.run.outputs
        if outputs and outputs.keys() >= set(self._known.outputs):
            return
        if visit.verdict == Verdict.HEALTHY or self._is_first_crawl:
            self._counts[page.url_kind] += 1
            if is_due(self._counts[page.url_kind]):
                self._waiting.append(visit)

    def _note_json(self, visit: Visit) -> None:
        """JSON with records that gives nothing in a first crawl is of a kind that the spider has no use for."""
        page = visit.page
        if not self._is_first_crawl or visit.run.outputs or visit.verdict != Verdict.HEALTHY:
            return
        if page.is_json and page.is_within(self._known.policy) and holds_records(page):
            self._unused_json.add(passes_over(page))

    def finish(self) -> None:
        """At the end of a crawl."""
        if self._known.state.layouts:
            self._known.accept(sorted(self._unused_json, key=str)[:_MOST_KINDS])

    def confirm(self) -> None:
        """The spider has been seen to work, so the pages that wait were rightly bare."""
        while self._waiting:
            visit = self._waiting.popleft()
            lacking = [name for name in self._known.outputs if name not in visit.run.outputs]
            if lacking and visit.page.is_within(self._known.policy) and not obstacle(visit.page.tree):
                for name in lacking:
                    self._learn(name, visit.page)

    def _learn(self, name: str, page: Page) -> None:
        known = self._known
        if name not in known.learned:
            self._samples.add_bare(name, page.sample([]), page.code.fingerprint)
        skeleton = page.skeleton if len(page.skeleton) < _LARGEST_SKELETON else frozenset()
        output = known.output(name)
        if page.url_kind in output.bare_kinds and (not skeleton or skeleton in output.bare_skeletons):
            return
        if not any(page.extraction(stored.wrapper).fits for stored in known.history_of(name).wrappers):
            known.update(partial(_add_bare_page, name, page.url_kind, skeleton))


def _add_bare_page(name: str, kind: str, skeleton: frozenset[int], state: State, _: list[SampleRef]) -> None:
    if name in state.outputs or len(state.outputs) < MOST_OUTPUTS:
        output = state.output(name)
        output.bare_kinds = _with_last(output.bare_kinds, kind, _MOST_KINDS)
        if skeleton:
            output.bare_skeletons = _with_last(output.bare_skeletons, skeleton, _MOST_SKELETONS)


def _with_last(members: list[T], last: T, most: int) -> list[T]:
    """The most recent members, each once.

    >>> _with_last(["a", "b", "c"], "b", most=2)
    ['c', 'b']
    """
    return [*(member for member in members if member != last), last][-most:]
