"""Chooses a query for each read of a callback, so that on the real pages it is given what the restored ones give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, repeat, takewhile, zip_longest
from math import log2
from time import thread_time
from typing import NamedTuple

from ..page.text import collapse, spread
from ..page.tree import Element, Source
from ..reads.model import DOCUMENT, Read
from .drawbacks import quotes_the_page
from .fit import Fit, cutting_pattern, fit_of, new_positions, with_text
from .proposals import Proposal, proposals, without_states
from .wanted import ChangedPage, Demand, Reads, ResultsByRead, filled, text_of
from .written import WrittenQuery

_MOST_LAYOUTS = 3  # kinds of mark-up that one query may have to read
_MOST_SCOPES = 6  # different selections that are tried for a read which others are made on
_MOST_SECOND_TRIES = 3  # queries that are narrowed after they have given too much
_MOST_UNIONS = 24  # that are tried for one read, as each is run on every page
_MOST_SECONDS = 60.0  # for all reads: loops within loops that nothing serves would take hours
_SHARE_OF_TIME = 0.25  # of what is left, that the search for one query may take

# Costs, on top of a proposal's own
_SUGGESTED = 0.1  # in place of its own: it has been shown to people, and stays if it serves
_SETTLED = 1.0  # below it, a scope has only old and suggested queries, and no proposal can be better
_REORDERED = 10.0  # the code has to take its results in another order
_OTHER_BOX = 0.5  # a scope that is not the very element which healing has named
_WIDER_BOX = 0.7  # each time that the text in a scope doubles beyond what is read in it
_INEXACT = 20.0  # for each step from `Fit.EXACT`
_UNWRITABLE = 100.0  # a person has to finish the edit
_FAULT = 300.0  # for each read that stays broken


class Fault(NamedTuple):
    """A text that no query gives as the code knew it."""

    old: str  # the text that the code knew
    new: str  # the page's, if any


class Order(NamedTuple):
    """Where the results of a query now stand that the code tells apart by their position."""

    positions: dict[int, int]  # by the old one
    width: int  # how many it gives now


@dataclass
class Solution:
    """The new queries for some reads, and what they leave broken. All is by a read's key."""

    queries: dict[int, WrittenQuery] = field(default_factory=dict)  # those that change
    faults: dict[int, Fault] = field(default_factory=dict)
    reworded: dict[int, list[tuple[Source, str]]] = field(default_factory=dict)  # results, with their old form
    orders: dict[int, Order] = field(default_factory=dict)
    cuts: dict[int, str] = field(default_factory=dict)  # patterns that take the old texts out of the new ones
    emptied: frozenset[int] = frozenset()  # the reads whose old queries give nothing where they have to give something
    cost: float = 0.0

    def add(self, other: Solution) -> Solution:
        return Solution(
            self.queries | other.queries,
            self.faults | other.faults,
            self.reworded | other.reworded,
            self.orders | other.orders,
            self.cuts | other.cuts,
            self.emptied | other.emptied,
            self.cost + other.cost,
        )


_Scope = tuple[ChangedPage, Element, ResultsByRead]  # with what is wanted in it


@dataclass
class Solver:
    """Searches for the cheapest queries that give a callback's reads what they want on all pages."""

    reads: Reads
    written: Mapping[int, WrittenQuery]  # by a read's key, as the code has it
    can_write: Callable[[int, WrittenQuery], bool]
    can_reorder: Callable[[int, Order], bool] = lambda key, order: False
    can_cut: Callable[[int], bool] = lambda key: True
    suggested: Mapping[int, Sequence[WrittenQuery]] = field(default_factory=dict)  # by a read's key
    most_records: int | None = None  # of one loop on one page that are looked at
    most_seconds: float = _MOST_SECONDS  # of CPU time, after which a broken query stays as it is
    _deadline: float = field(default=0.0, init=False)

    def solve(self, pages: Sequence[ChangedPage]) -> Solution:
        self._deadline = thread_time() + self.most_seconds
        return self._solve_inside(DOCUMENT, [(page, page.tree.root, page.wanted) for page in pages])

    def _solve_inside(self, key: int, scopes: Sequence[_Scope]) -> Solution:
        """For the reads that are made on the results of another."""
        solution = Solution()
        for read in self.reads.inside[key]:
            demands = [Demand(page, scope, wanted.get(read.key, [])) for page, scope, wanted in scopes]
            can_write, suggested = partial(self.can_write, read.key), self.suggested.get(read.key, ())
            search = _Search(self.reads, read, self.written[read.key], demands, can_write, suggested, self._patience)
            solution = solution.add(self._solve(search))
        return solution

    def _patience(self) -> Callable[[], bool]:
        """Tells whether a search that starts now may go on. One that is in vain leaves time for the others."""
        start = thread_time()
        end = start + (self._deadline - start) * _SHARE_OF_TIME
        return lambda: thread_time() < end

    def _solve(self, search: _Search) -> Solution:
        solution = self._solve_scope(search) if search.is_scope else self._cut(_solve_value(search), search)
        if solution.cost >= _REORDERED and (reordered := self._reordered(search)):
            solution = min(solution, reordered, key=lambda one: one.cost)
        return solution.add(Solution(emptied=frozenset([search.read.key]))) if search.is_emptied else solution

    def _cut(self, solution: Solution, search: _Search) -> Solution:
        """With a pattern in place of the fault, if all the texts of a read have only gained words around them."""
        key = search.read.key
        pairs = [(old, text_of(source)) for source, old in solution.reworded.get(key, ())]
        are_all_reworded = len(pairs) == sum(len(filled(demand.wanted)) for demand in search.demands)
        if are_all_reworded and (pattern := cutting_pattern(pairs)) and self.can_cut(key):
            return Solution(solution.queries, cuts={key: pattern}, cost=solution.cost - _UNWRITABLE)
        return solution

    def _solve_scope(self, search: _Search) -> Solution:
        """The query for a loop is judged by what the queries inside it then come to."""
        key, best = search.read.key, _unsolved(search)
        best.cost *= sum(key in self.reads.chain(other) for other in self.reads.by_key)
        for cost, query in islice(search.fitting_with_other_results(), _MOST_SCOPES):
            if cost >= best.cost:
                break
            inner = self._solve_records(search, partial(search.results, query))
            solution = search.solution(query, cost).add(inner)
            if solution.cost < best.cost and (query == search.old or self._serves_any(key, inner)):
                best = solution
            if best.cost < _SETTLED or thread_time() > self._deadline:
                break
        return best

    def _serves_any(self, key: int, inner: Solution) -> bool:
        """Whether any of the reads in a scope gives its value there. If none does, the scope is not theirs."""
        return any(read.key in inner.reworded or read.key not in inner.faults for read in self.reads.inside[key])

    def _solve_records(self, search: _Search, records_in: Callable[[Demand], Sequence[Source]]) -> Solution:
        scopes: list[_Scope] = []
        for demand in search.demands:
            pairs = list(zip(records_in(demand), demand.wanted, strict=False))
            scopes += [
                (demand.page, element, wanted.inner)
                for element, wanted in spread(pairs, self.most_records or len(pairs))
            ]
        return self._solve_inside(search.read.key, scopes)

    def _reordered(self, search: _Search) -> Solution | None:
        """For a query that still gives its results, such as the cells of a row, but in another order."""
        read = search.read
        given = {id(demand): search.old.results(read, demand.scope) for demand in search.demands}
        rows = [(given[id(demand)], demand.wanted) for demand in search.demands if demand.wanted]
        positions = new_positions(rows)
        if not positions:
            return None
        order = Order(dict(enumerate(positions, read.first_used)), len(rows[0][0]))
        if not self.can_reorder(read.key, order):
            return None

        def in_old_order(demand: Demand) -> list[Source]:
            return [given[id(demand)][position] for position in positions] if demand.wanted else []

        return Solution(orders={read.key: order}, cost=_REORDERED).add(self._solve_records(search, in_old_order))


def _solve_value(search: _Search) -> Solution:
    best = next(search.fitting(), None)
    if best is None:
        return _unsolved(search)
    cost, query = best
    solution, key = search.solution(query, cost), search.read.key
    for demand in search.demands:
        if search.fit(query, demand) != Fit.OTHER_FORM:
            continue
        for source, wanted in zip(with_text(search.results(query, demand)), filled(demand.wanted), strict=False):
            if wanted.shown:
                solution.faults.setdefault(key, Fault(collapse(wanted.text), collapse(wanted.shown)))
                solution.reworded.setdefault(key, []).append((source, wanted.text))
    if solution.faults:
        solution.cost += _UNWRITABLE
    return solution


def _unsolved(search: _Search) -> Solution:
    """The read keeps its query. Its fault is the first text that this does not give."""
    for demand in search.demands:
        if search.fit(search.old, demand) >= Fit.EMPTY:
            wanted = (collapse(next(result.texts(), "")) for result in demand.wanted)
            given = (collapse(text_of(result)) for result in search.results(search.old, demand))
            old, new = next((pair for pair in zip_longest(wanted, given, fillvalue="") if pair[0] != pair[1]), ("", ""))
            return Solution(faults={search.read.key: Fault(old, new)}, cost=_FAULT)
    return Solution(cost=_FAULT)


class _Candidate(NamedTuple):
    """A query that meets every demand."""

    worst_fit: Fit
    cost: float
    query: WrittenQuery


class _Search:
    """Looks for the queries that meet all the demands on one read."""

    def __init__(
        self,
        reads: Reads,
        read: Read,
        old: WrittenQuery,
        demands: list[Demand],
        can_write: Callable[[WrittenQuery], bool],
        suggested: Sequence[WrittenQuery],
        patience: Callable[[], Callable[[], bool]],
    ) -> None:
        self.read, self.old, self.demands = read, old, demands
        self.is_scope = bool(reads.inside[read.key])
        self._reads, self._can_write, self._suggested = reads, can_write, suggested
        self._patience = patience
        self._good_fit = Fit.LOOSE if self.is_scope else Fit.EXACT  # at which no better one is looked for
        self._enough = _MOST_SCOPES if self.is_scope else 1  # good queries that select different things
        # Of each query that was tried:
        self._costs = {old: 0.0}
        self._fits = {old: self._fits_until_wrong(old)}

    @property
    def is_emptied(self) -> bool:
        return Fit.EMPTY in self._fits[self.old]

    def results(self, query: WrittenQuery, demand: Demand) -> list[Source]:
        return self._reads.used(self.read, query.results(self.read, demand.scope))

    def fit(self, query: WrittenQuery, demand: Demand) -> Fit:
        return fit_of(self.read, self.results(query, demand), demand, self.is_scope)

    def solution(self, query: WrittenQuery, cost: float) -> Solution:
        return Solution({} if query == self.old else {self.read.key: query}, cost=cost)

    def fitting(self) -> Iterator[tuple[float, WrittenQuery]]:
        """The queries that meet every demand, with their costs, the best first. One that is not broken stays."""
        suggested = filter(self._serves, self._suggested)
        if not any(demand.wanted for demand in self.demands):  # then other pages have shown what it needs
            yield from zip(repeat(0.0), suggested)
        if max(self._fits[self.old], default=Fit.EXACT) <= Fit.LOOSE:
            yield 0.0, self.old
        yield from zip(repeat(_SUGGESTED), suggested)
        may_go_on = self._patience()
        self._try_each_layout(may_go_on)
        unions = takewhile(lambda _: may_go_on(), self._unions())
        singles = [_Candidate(max(fits), self._costs[query], query) for query, fits in self._fits.items() if fits]
        candidates = [candidate for candidate in (*singles, *unions) if candidate.worst_fit < Fit.EMPTY]
        costed = ((self._with_cost_of_fit(candidate), candidate.query) for candidate in candidates)
        yield from sorted(costed)

    def _with_cost_of_fit(self, candidate: _Candidate) -> float:
        """Any box will do for a scope, as long as the reads inside it give their values."""
        return candidate.cost + (_OTHER_BOX if self.is_scope else _INEXACT) * candidate.worst_fit

    def _serves(self, query: WrittenQuery) -> bool:
        return self._can_write(query) and all(fit <= self._good_fit for fit in self._fits_until_wrong(query))

    def fitting_with_other_results(self) -> Iterator[tuple[float, WrittenQuery]]:
        """Of the fitting queries that select the same, only the best."""
        seen = set()
        for cost, query in self.fitting():
            results = tuple(result for demand in self.demands for result in self.results(query, demand))
            if results not in seen:
                seen.add(results)
                yield cost, query

    def _try_each_layout(self, may_go_on: Callable[[], bool]) -> None:
        """Take proposals from one demand, then from the next that none of those meets, and so on."""
        unmet = self._first_to_meet()
        for _ in range(_MOST_LAYOUTS):
            if not unmet or not may_go_on():
                return
            self._try_proposals(self.demands[unmet[0]], may_go_on)
            harmless = [fits for fits in self._fits.values() if Fit.WRONG not in fits]
            unmet = [number for number in unmet[1:] if all(fits[number] == Fit.EMPTY for fits in harmless)]

    def _first_to_meet(self) -> list[int]:
        """The numbers of the demands for some result that the old query fails, or else of all such demands."""
        numbers = [number for number, demand in enumerate(self.demands) if demand.wanted]
        met = {number for number, fit in enumerate(self._fits[self.old]) if fit <= Fit.LOOSE}
        return [number for number in numbers if number not in met] or numbers

    def _try_proposals(self, demand: Demand, may_go_on: Callable[[], bool]) -> None:
        """The cheapest first, until enough of them serve."""
        served: set[tuple[Source, ...]] = set()  # what those select that meet every demand
        for cost, query in self._with_second_tries(proposals(self.read, self.old, demand)):
            if not may_go_on():
                return
            results = [] if query in self._costs else self.results(query, demand)
            if tuple(results) in served or fit_of(self.read, results, demand, self.is_scope) >= Fit.EMPTY:
                continue
            fits = self._fits_until_wrong(query)
            if self._rests_on_one_page(query, fits, demand.page):
                continue
            self._costs[query] = cost + self._cost_of_writing(query) + self._cost_of_width(results, demand)
            self._fits[query] = fits
            if self._is_good(query):
                served.add(tuple(results))
            if len(served) >= self._enough:
                return

    def _is_good(self, query: WrittenQuery) -> bool:
        """Whether a query that was tried meets every demand well, and can be written into the code."""
        return max(self._fits[query]) <= self._good_fit and self._costs[query] < _UNWRITABLE

    def _with_second_tries(self, proposed: Iterable[Proposal]) -> Iterator[Proposal]:
        """After a query that has given a result where none is wanted, as on a last page, come its narrower forms."""
        tries_left = _MOST_SECOND_TRIES
        for cost, query in proposed:
            yield cost, query
            fits = self._fits.get(query, [])
            if tries_left and fits[-1:] == [Fit.WRONG] and not (demand := self.demands[len(fits) - 1]).wanted:
                tries_left -= 1
                narrower = without_states(query, self.results(query, demand)[0])
                yield from ((cost + more, form) for more, form in narrower)

    def _cost_of_width(self, results: Sequence[Source], demand: Demand) -> float:
        if not (self.is_scope and results):
            return 0.0
        needed = sum(len(collapse(text)) for text in demand.wanted[0].texts())
        return _WIDER_BOX * log2(max(len(collapse(text_of(results[0]))) / (needed or 1), 1))

    def _rests_on_one_page(self, query: WrittenQuery, fits: Sequence[Fit], page: ChangedPage) -> bool:
        """Two stored pages with one address count as one."""
        served = (demand for demand, fit in zip(self.demands, fits, strict=False) if demand.wanted and fit < Fit.EMPTY)
        witnesses = {(demand.page.address, demand.page.tree.index.get(demand.scope)) for demand in served}
        return len(witnesses) < 2 and quotes_the_page(query, self.old, page)

    def _unions(self) -> Iterator[_Candidate]:
        """Of queries that each meet some demands, and give nothing for the others: as with two layouts in use."""
        met_by = self._partial_queries()
        for first in islice(met_by, _MOST_UNIONS):
            union, cost, met = first, self._costs[first], met_by[first]
            for _ in range(_MOST_LAYOUTS - 1):
                if other := next((query for query in met_by if met_by[query] - met), None):
                    union, cost, met = union.joined(other), cost + self._costs[other], met | met_by[other]
            yield _Candidate(max(self._fits_until_wrong(union)), cost + self._cost_of_writing(union), union)

    def _partial_queries(self) -> dict[WrittenQuery, set[int]]:
        """Those that can be part of a union, the cheapest first, with the numbers of the demands that they meet."""
        met_by = {}
        for query in sorted(self._costs, key=self._costs.__getitem__):
            fits = self._fits[query]
            if max(fits, default=None) != Fit.EMPTY or query.text.startswith("normalize-space("):
                continue
            if met := {number for number, fit in enumerate(fits) if fit < Fit.EMPTY and self.demands[number].wanted}:
                met_by[query] = met
        return met_by

    def _cost_of_writing(self, query: WrittenQuery) -> float:
        return 0.0 if self._can_write(query) else _UNWRITABLE

    def _fits_until_wrong(self, query: WrittenQuery) -> list[Fit]:
        fits = []
        for demand in self.demands:
            fits.append(self.fit(query, demand))
            if fits[-1] == Fit.WRONG:
                break
        return fits
