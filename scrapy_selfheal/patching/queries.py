"""Chooses a query for each read of a callback, so that on the real pages it is given what the restored ones give."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from urllib.parse import urljoin

from ..page.text import collapse, squeeze
from ..page.tree import Element, Source
from ..reads.model import DOCUMENT, Read
from .proposals import Case, Query, proposals
from .wanted import ChangedPage, Reads, Result, Wanted, content_of, text_of

_ROUNDS = 3  # kinds of mark-up that one query may have to read
_MOST_SCOPES = 6  # different selections that are tried for a read which others are made on
_INEXACT, _UNWRITABLE, _FAULT = 20.0, 100.0, 300.0


class Fit(IntEnum):
    """How a query's results compare with the wanted ones in one case, from the best."""

    EXACT = 0
    LOOSE = 1  # but for white space, the way in which links are written, or the element that holds the texts
    OTHER_FORM = 2
    EMPTY = 3
    WRONG = 4


@dataclass
class Solution:
    queries: dict[int, Query] = field(default_factory=dict)  # by a read's key, those that change
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)  # the text that the code knew; the page's, if any
    reworded: dict[int, list[tuple[Source, str]]] = field(default_factory=dict)  # results, with their old form
    cost: float = 0.0

    def add(self, other: Solution) -> Solution:
        queries, faults = self.queries | other.queries, self.faults | other.faults
        return Solution(queries, faults, self.reworded | other.reworded, self.cost + other.cost)


@dataclass
class Solver:
    reads: Reads
    written: Mapping[int, Query]  # by a read's key, as the code has it
    can_write: Callable[[int, Query], bool]

    def solve(self, pages: Sequence[ChangedPage]) -> Solution:
        return self._inside(DOCUMENT, [(page, page.tree.root, page.wanted) for page in pages])

    def _inside(self, key: int, scopes: Sequence[tuple[ChangedPage, Element, Wanted]]) -> Solution:
        solution = Solution()
        for read in self.reads.inside[key]:
            cases = [Case(page, scope, wanted.get(read.key, [])) for page, scope, wanted in scopes]
            solution = solution.add(
                self._scope(read, cases) if self.reads.inside[read.key] else self._leaf(read, cases)
            )
        return solution

    def _leaf(self, read: Read, cases: list[Case]) -> Solution:
        best = next(self._fitting(read, cases), None)
        if best is None:
            return self._unsolved(read, cases)
        cost, query = best
        solution = Solution({} if query == self.written[read.key] else {read.key: query}, cost=cost)
        for case in cases:
            results = self._results(read, query, case)
            if self._fit(read, results, case) == Fit.OTHER_FORM:
                pairs = zip(_filled(results), (own for own in case.wanted if own.text.strip()), strict=False)
                for source, wanted in (pair for pair in pairs if pair[1].shown):
                    solution.faults.setdefault(read.key, (collapse(wanted.text), collapse(wanted.shown)))
                    solution.reworded.setdefault(read.key, []).append((source, wanted.text))
        solution.cost += _UNWRITABLE * bool(solution.faults)
        return solution

    def _scope(self, read: Read, cases: list[Case]) -> Solution:
        """The query for a loop is judged by what the queries inside it then come to."""
        best = self._unsolved(read, cases)
        best.cost *= sum(read.key in self.reads.chain(key) for key in self.reads.by_key)
        for cost, query in islice(self._distinct(read, cases), _MOST_SCOPES):
            if cost >= best.cost:
                break
            scopes = [
                (case.page, element, wanted.inner)
                for case in cases
                for element, wanted in zip(self._results(read, query, case), case.wanted, strict=True)
            ]
            own = Solution({} if query == self.written[read.key] else {read.key: query}, cost=cost)
            best = min(best, own.add(self._inside(read.key, scopes)), key=lambda solution: solution.cost)
            if not best.cost:
                break
        return best

    def _distinct(self, read: Read, cases: list[Case]) -> Iterator[tuple[float, Query]]:
        seen = set()
        for cost, query in self._fitting(read, cases):
            if (results := tuple(own for case in cases for own in self._results(read, query, case))) not in seen:
                seen.add(results)
                yield cost, query

    def _unsolved(self, read: Read, cases: list[Case]) -> Solution:
        """Its fault is the first text that it does not give."""
        for case in cases:
            results = self._results(read, self.written[read.key], case)
            if self._fit(read, results, case) > Fit.OTHER_FORM:
                wanted = next((text for result in case.wanted for text in result.texts()), "")
                given = next(map(text_of, _filled(results)), "")
                return Solution(faults={read.key: (collapse(wanted), collapse(given))}, cost=_FAULT)
        return Solution(cost=_FAULT)

    def _fitting(self, read: Read, cases: list[Case]) -> Iterator[tuple[float, Query]]:
        """The queries that fit every case, the best first. One that is not broken stays."""
        old = self.written[read.key]
        fits = {old: self._fits(read, old, cases)}
        if max(fits[old], default=Fit.EXACT) <= Fit.LOOSE:
            yield 0.0, old
        costs, left = {old: 0.0}, [n for n, case in enumerate(cases) if case.wanted]
        left = [n for n in left if n >= len(fits[old]) or fits[old][n] > Fit.LOOSE] or left
        exact, enough = 0, _MOST_SCOPES if self.reads.inside[read.key] else 1
        for _ in range(_ROUNDS):
            for cost, query in sorted(proposals(read, old, cases[left[0]])) if left else ():
                if query not in costs:
                    costs[query] = cost + _UNWRITABLE * (not self.can_write(read.key, query))
                    fits[query] = self._fits(read, query, cases)
                    exact += not any(fits[query]) and costs[query] < _UNWRITABLE
                    if exact >= enough:
                        break
            harmless = [own for own in fits.values() if Fit.WRONG not in own]
            left = [n for n in left[1:] if all(own[n] > Fit.OTHER_FORM for own in harmless)]
        whole = [(max(own), costs[query], query) for query, own in fits.items() if own and max(own) < Fit.EMPTY]
        whole += self._unions(read, cases, costs, fits)
        ranked = sorted(whole, key=lambda each: (each[1] >= _UNWRITABLE, each))
        yield from ((cost + _INEXACT * fit, query) for fit, cost, query in ranked)

    def _unions(
        self, read: Read, cases: list[Case], costs: Mapping[Query, float], fits: Mapping[Query, list[Fit]]
    ) -> Iterator[tuple[Fit, float, Query]]:
        """Of queries that each read some of the cases, and give nothing in the others: as with two layouts in use."""
        partial = [query for query in sorted(costs, key=costs.__getitem__) if Fit.EMPTY in fits[query]]
        partial = [
            query for query in partial if Fit.WRONG not in fits[query] and not query.text.startswith("normalize-space(")
        ]
        reach = {
            query: {n for n, fit in enumerate(fits[query]) if fit < Fit.EMPTY and cases[n].wanted} for query in partial
        }
        for first in [query for query in partial if reach[query]][: 4 * _MOST_SCOPES]:
            union, cost, covered = first, costs[first], reach[first]
            for _ in range(_ROUNDS - 1):
                if other := next((query for query in partial if reach[query] - covered), None):
                    union, cost, covered = union.joined(other), cost + costs[other], covered | reach[other]
            if (fit := max(self._fits(read, union, cases))) < Fit.EMPTY:
                yield fit, cost + _UNWRITABLE * (not self.can_write(read.key, union)), union

    def _fits(self, read: Read, query: Query, cases: list[Case]) -> list[Fit]:
        """Up to the first case in which it is wrong."""
        fits = []
        for case in cases:
            fits.append(self._fit(read, self._results(read, query, case), case))
            if fits[-1] == Fit.WRONG:
                break
        return fits

    def _results(self, read: Read, query: Query, case: Case) -> list[Source]:
        return self.reads.used(read, query.results(read, case.scope))

    def _fit(self, read: Read, results: list[Source], case: Case) -> Fit:
        wanted = case.wanted
        if not results:
            return Fit.EMPTY if any(any(result.texts()) or result.is_element for result in wanted) else Fit.EXACT
        is_alike = len(results) == len(wanted) and all(map(_is_twin, results, wanted))
        if self.reads.inside[read.key]:
            holds = len(results) == len(wanted) and all(map(_holds, results[:3], wanted))
            return Fit.EXACT if is_alike else Fit.LOOSE if holds else Fit.WRONG
        if wanted and isinstance(results[0], str) == wanted[0].is_element:
            return Fit.WRONG
        if list(map(text_of, results)) == [result.text for result in wanted]:
            return Fit.EXACT if is_alike else Fit.LOOSE
        if any(result.is_element for result in wanted) and len(results) != len(wanted):
            return Fit.WRONG
        texts = [squeeze(text_of(result)) for result in _filled(results)]
        old = [squeeze(result.text) for result in wanted if result.text.strip()]
        shown = [squeeze(result.shown or result.text) for result in wanted if result.text.strip()]
        is_one_text = "//text()" in read.xpath or "descendant-or-self::text()" in read.xpath
        if texts == old or (is_one_text and "".join(texts) == "".join(old)) or _are_same_links(texts, old, case):
            return Fit.LOOSE
        return Fit.OTHER_FORM if texts == shown else Fit.WRONG


def _filled(results: Sequence[Source]) -> list[Source]:
    return [result for result in results if text_of(result).strip()]


def _are_same_links(texts: Sequence[str], old: Sequence[str], case: Case) -> bool:
    try:
        ours, theirs = ([urljoin(case.page.tree.base, text) for text in side] for side in (texts, old))
    except ValueError:
        return False
    return ours == theirs and all("/" in text for text in old)


def _is_twin(result: Source, wanted: Result) -> bool:
    return wanted.content == (None if isinstance(result, str) else content_of(result))


def _holds(element: Element, wanted: Result) -> bool:
    """Whether an element has any of the texts that are to be read in it."""
    texts = [squeeze(text) for text in wanted.texts()]
    content = squeeze(text_of(element) + "".join(element.xpath(".//@*"))) if texts else ""
    return not texts or any(text in content or text.rpartition("/")[2] in content for text in texts)
