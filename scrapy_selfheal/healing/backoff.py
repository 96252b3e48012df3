"""Changed pages for which nothing could be done. Others like them are tried ever more rarely."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from ..model.diagnosis import Diagnosis
from ..model.finding import Finding, Verdict
from ..model.history import FREE_TRIES, filled_keys, is_due
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..page.fingerprints import resemblance
from ..store.state import State

_MOST_KINDS, _MOST_OUTCOMES = 50, 20  # that a crawl remembers
_FREE_TRIES_AGAIN = 1  # in the crawls after the one that first met a failure
_LATE_RETRY = 64  # the first page that is tried again, after a crawl in which all have failed
_SAME_NAMES = 0.9  # the resemblance of two pages' new names, from which they show the same change


@dataclass
class _Kind:
    pattern: Hashable
    new_names: frozenset[int]
    fruitless: int = 0
    failures: dict[Hashable, tuple[Finding, ...]] = field(default_factory=dict)  # by what the callback gave


class Backoff:
    def __init__(self, state: State) -> None:
        self._has_failed_before = any(part.kind == "failure" and part.needs_person for part in state.incidents)
        self._free_tries = _FREE_TRIES_AGAIN if self._has_failed_before else FREE_TRIES
        self._first_retry = _LATE_RETRY if self._has_failed_before and _has_only_failed(state) else 0
        self._kinds: deque[_Kind] = deque(maxlen=_MOST_KINDS)

    def skips(self, diagnosis: Diagnosis, number: int) -> bool:
        """Whether the crawl's `number`th page is spared the search."""
        kind = self._kind_of(diagnosis)
        if kind is None or self._is_due(number):
            return False
        return kind.fruitless >= (self._free_tries if kind.failures else FREE_TRIES)

    def _is_due(self, number: int) -> bool:
        return is_due(number, free=0) and number >= self._first_retry

    def failure_like(self, visit: Visit) -> tuple[Finding, ...]:
        """For a page that was skipped, or searched in vain: the findings of the last like it, if any."""
        if visit.diagnosis is None or visit.restoration is None:
            return ()
        if not visit.was(Treatment.SKIPPED) and not self._was_retried_in_vain(visit):
            return ()
        kind = self._kind_of(visit.diagnosis)
        return kind.failures.get(_given(visit), ()) if kind else ()

    def _was_retried_in_vain(self, visit: Visit) -> bool:
        """Whether a page was searched before its callback only to see if that still fails, as in earlier crawls."""
        is_vain = visit.restoration is not None and visit.restoration.was_in_vain
        return is_vain and self._has_failed_before

    def note(self, visit: Visit) -> None:
        """For a page that has its findings."""
        diagnosis, restoration = visit.diagnosis, visit.restoration
        if not diagnosis or not restoration or restoration.treatment not in (Treatment.TRIED, Treatment.SKIPPED):
            return
        kind = self._kind_of(diagnosis) or self._new_kind(diagnosis)
        if restoration.treatment == Treatment.TRIED:
            kind.fruitless = kind.fruitless + 1 if restoration.was_in_vain else 0
        if visit.has_edits or visit.is_restored:
            kind.failures.clear()
        elif visit.verdict == Verdict.FAILED and len(kind.failures) < _MOST_OUTCOMES:
            kind.failures[_given(visit)] = tuple(map(_of_any_page, visit.findings))

    def _new_kind(self, diagnosis: Diagnosis) -> _Kind:
        self._kinds.append(_Kind(diagnosis.pattern, diagnosis.new_names))
        return self._kinds[-1]

    def _kind_of(self, diagnosis: Diagnosis) -> _Kind | None:
        """Real pages differ in a few names, such as those of their tags."""
        alike = (kind for kind in self._kinds if kind.pattern == diagnosis.pattern)
        return next((kind for kind in alike if resemblance(kind.new_names, diagnosis.new_names) >= _SAME_NAMES), None)


def _has_only_failed(state: State) -> bool:
    """Whether no page of the last crawl was healthy or healed. Then a first page that fails is no odd one."""
    last = state.last_answered_crawl
    return last is not None and last.pages.keys() <= {Verdict.FAILED, Verdict.NO_DATA}


def _given(visit: Visit) -> Hashable:
    outputs = tuple((name, filled_keys(items)) for name, items in visit.run.outputs.items())
    return visit.run.raised, visit.page.url_pattern, outputs


def _of_any_page(finding: Finding) -> Finding:
    return finding.with_lesson(sample=None, teaches=False).with_notes(matches=None, tried=(), is_tentative=False)
