"""Runs a spider on its test cases, and again where a difference may be one of time or chance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import chain

from ...learning.recorded_pages import exact_code
from ...outputs import DICTS
from ...privacy import is_masked
from ..job import Job, Outcome, TrialPage, TrialResult
from ..process.parent import run
from .case import KINDS, Case, Kind, Output, Suite
from .difference import Difference
from .judging import Tried, differences_in
from .records import differing_fields, is_reordered, paired
from .spare_links import SpareLinks

# A page's time is taken after its callback, and a crawl may have begun long before. This changes each part of a time.
_EARLIER = timedelta(hours=1, minutes=1, seconds=1.5)
_MOST_RERUNS = 7  # a set of two has the same order in all runs once in 256 times


@dataclass
class Result:
    """The verdict on one suite."""

    suite: Suite
    tried: list[Tried] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    varying: set[tuple[Kind, str]] = field(default_factory=set)  # fields that differ from run to run
    masked: set[tuple[Kind, str]] = field(default_factory=set)  # fields that are made of a secret which is not stored
    skipped: list[str] = field(default_factory=list)  # for each page that says nothing of this run, why


@dataclass
class SpiderResult:
    """The verdicts on all the suites of one spider."""

    results: list[Result]
    outcome: Outcome  # of its first run, for what that tells of the spider

    def has_other_arguments(self, case: Case) -> bool:
        return bool(case.page.request.get("arguments", self.outcome.arguments) != self.outcome.arguments)

    def has_same_code(self, case: Case) -> bool:
        return case.page.request.get("code") == exact_code(self.outcome.code, self.outcome.names)


def run_suites(suites: Sequence[Suite], job: Job, advance: Callable[[], None]) -> SpiderResult:
    """Test the suites of one spider, none of them empty. `job` has its arguments and settings. Raises `JobFailed`."""
    files = list(dict.fromkeys(file for suite in suites for file in suite.spider_files))
    job = replace(job, spider=suites[0].spider, spider_files=files, page_by_page=True, hash_seed=1)
    return _Runs(replace(job, arguments={**suites[0].arguments, **job.arguments}), advance).test(suites)


class _Runs:
    def __init__(self, job: Job, advance: Callable[[], None]) -> None:
        self._job, self._advance = job, advance
        self._outcomes: list[Outcome] = []

    def test(self, suites: Sequence[Suite]) -> SpiderResult:
        tried = self._run([case for suite in suites for case in suite.cases])
        spare_links = SpareLinks(list(tried.values()))
        results = [Result(suite, [spare_links.noted_in(tried[id(case)]) for case in suite.cases]) for suite in suites]
        whole = SpiderResult(results, self._outcomes[0])
        for result in results:
            _skip_what_cannot_tell(result, whole)
            result.differences = differences_in(result.suite, result.tried)
        self._rule_out_chance(results)
        for result in results:
            _excuse_masked(result, whole)
        whole.outcome.refusals = list(dict.fromkeys(chain.from_iterable(made.refusals for made in self._outcomes)))
        return whole

    def _run(self, cases: Sequence[Case], hash_seed: int = 1, is_rerun: bool = False) -> dict[int, Tried]:
        """By the ids of the cases. Each day has its own process, as a spider may note the date when it starts."""
        tried = {}
        for of_day in _by_day(cases):
            ordered = of_day[::-1] if is_rerun else of_day  # this shows what is counted from page to page
            pages = [_earlier(case.page) if is_rerun else case.page for case in ordered]
            self._outcomes.append(run(replace(self._job, pages=pages, hash_seed=hash_seed), self._advance))
            for case, made in zip(ordered, self._outcomes[-1].results, strict=True):
                tried[id(case)] = _tried(case, made)
        return tried

    def _rule_out_chance(self, results: Sequence[Result]) -> None:
        """One more run shows times and random values. The order of a small set may take several to change."""
        for number in range(_MOST_RERUNS):
            may_vary = _is_of_two_values if number == 0 else _is_of_order
            if unsettled := [result for result in results if any(map(may_vary, result.differences))]:
                self._find_varying(unsettled, hash_seed=number + 2)

    def _find_varying(self, results: Sequence[Result], hash_seed: int) -> None:
        again = self._run([page.case for result in results for page in result.tried], hash_seed, is_rerun=True)
        for result in results:
            for page in result.tried:
                result.varying.update(_fields_that_differ(page.given, again[id(page.case)].given))
            result.differences = differences_in(result.suite, result.tried, result.varying)


def _tried(case: Case, made: TrialResult) -> Tried:
    error = f"the callback raises {made.error}" if made.error and not made.lacks_callback else made.error
    return Tried(case, Output.unpacked({DICTS: made.items, **made.links}), error, made.lacks_callback, made.error_lines)


def _skip_what_cannot_tell(result: Result, whole: SpiderResult) -> None:
    """A store holds the pages of crawls with any arguments, and of callbacks that are long gone."""
    all_cases = (case for other in whole.results for case in other.suite.cases)
    has_these_arguments = not all(map(whole.has_other_arguments, all_cases))
    kept = []
    for page in result.tried:
        if has_these_arguments and whole.has_other_arguments(page.case):
            result.skipped.append("crawled with other arguments")
        elif result.suite.is_outdated and page.lacks_callback:
            result.skipped.append("for a callback that later crawls no longer have")
        else:
            kept.append(page)
    result.tried = kept


def _by_day(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases in one group for each day, in the order in which they were crawled."""
    days = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.page.time.timestamp() if case.page.time else 0):
        days[case.page.time and case.page.time.astimezone().date()].append(case)
    return list(days.values())


def _earlier(page: TrialPage) -> TrialPage:
    return replace(page, time=page.time and page.time - _EARLIER)


def _is_of_two_values(difference: Difference) -> bool:
    """A value that is lost stays so in any run."""
    return difference.expected is not None and difference.given is not None


def _is_of_order(difference: Difference) -> bool:
    return is_reordered(difference.expected, difference.given)


def _fields_that_differ(one: Output, other: Output) -> Iterator[tuple[Kind, str]]:
    for kind in KINDS:
        for first, second in paired(one.of(kind), other.of(kind)).pairs:
            yield from ((kind, name) for name in differing_fields(first, second))


def _excuse_masked(result: Result, whole: SpiderResult) -> None:
    """The code that has read a page gives something else of its masked copy where it computes with a secret."""
    for difference in result.differences:
        case = difference.case
        is_same_run = case.source == "own" and whole.has_same_code(case) and not whole.has_other_arguments(case)
        if is_same_run and difference.field and _is_of_two_values(difference) and _has_masks(case.page):
            result.masked.add((difference.kind, difference.field))
    if result.masked:
        result.differences = differences_in(result.suite, result.tried, result.varying | result.masked)


def _has_masks(page: TrialPage) -> bool:
    return any(map(is_masked, (page.url, str(page.request.get("values")), page.html)))
