"""Suspected pages for which nothing could be done. Others like them are tried ever more rarely."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from ..page.fingerprints import resemblance
from ..policy import SAME_PAGE
from .history import FREE_TRIES, filled_keys, is_due
from .layouts import Suspicion
from .page import CrawledPage
from .result import OutputResult, PageResult, Verdict

_MOST_KINDS, _MOST_OUTCOMES = 50, 20
_FREE_TRIES_AGAIN = 1  # in the crawls after the one that first met a failure
_OF_ONE_PAGE: dict[str, Any] = {"sample": None, "matches": None, "tried": (), "teaches": False, "is_tentative": False}


@dataclass
class _Kind:
    reason: Hashable
    new_names: frozenset[int]
    fruitless: int = 0
    failures: dict[Hashable, tuple[OutputResult, ...]] = field(default_factory=dict)  # by what the callback gave


class Backoff:
    def __init__(self, has_failed_before: bool) -> None:
        self._free = _FREE_TRIES_AGAIN if has_failed_before else FREE_TRIES
        self._kinds: deque[_Kind] = deque(maxlen=_MOST_KINDS)

    def kind_of(self, suspicion: Suspicion) -> _Kind:
        """Real pages differ in a few names, such as those of their tags."""
        for kind in self._kinds:
            if kind.reason == suspicion.reason and resemblance(kind.new_names, suspicion.new_names) >= SAME_PAGE:
                return kind
        self._kinds.append(_Kind(suspicion.reason, suspicion.new_names))
        return self._kinds[-1]

    def skips(self, suspicion: Suspicion) -> bool:
        kind = self.kind_of(suspicion)
        if is_due(kind.fruitless + 1, self._free if kind.failures else FREE_TRIES):
            return False
        kind.fruitless += 1
        return True

    def note_attempt(self, suspicion: Suspicion, is_fruitful: bool) -> None:
        kind = self.kind_of(suspicion)
        kind.fruitless = 0 if is_fruitful else kind.fruitless + 1

    def note_outcome(self, suspicion: Suspicion, outcome: PageResult) -> None:
        failures = self.kind_of(suspicion).failures
        if outcome.has_edits or outcome.is_restored:
            failures.clear()
        elif outcome.verdict == Verdict.FAILED and len(failures) < _MOST_OUTCOMES:
            plain = (replace(own, **_OF_ONE_PAGE) for own in outcome.results)
            failures[_given(outcome.page)] = tuple(plain)

    def failure_like(self, suspicion: Suspicion, page: CrawledPage) -> tuple[OutputResult, ...] | None:
        """The results of the last such page, if its callback gave as little."""
        return self.kind_of(suspicion).failures.get(_given(page))


def _given(page: CrawledPage) -> Hashable:
    return page.raised, page.url_pattern, tuple((name, filled_keys(items)) for name, items in page.outputs.items())
