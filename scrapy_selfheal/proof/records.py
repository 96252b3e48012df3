"""Pairs the records of a new page with those of old pages, by what they say."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..page.fingerprints import CLASSES, Known, place_hash
from ..page.surroundings import headings_of, own_caption
from ..page.tree import Element
from .model import Query
from .pages import Cases, ComparedPage, Facts, ScopeCase
from .reading import Result
from .split_texts import SplitTexts

_LEAST_SHARED = 1 / 3  # of what a record said, for it to be the same one
_LEAST_TELLING = 0.45  # of what a record said and no other did, for it to be the same one
_MOST_SHARED = 2 / 3  # of what a record said, for it to be surely the same one
_LEAST_PAIRS = 3  # fewer may be chance, if they are also few of the known records
_FEW = 5  # known records for each pair, beyond which the pairs are few
_MOST_PAGES = 2  # that a record which has moved may be on
_BARE_COVERAGE = 0.1  # of a result that has nothing of what the old one said
_SEEN_RECORDS = 30  # whose headings are compared
_LONG_FACT = 24  # characters, beyond which a fact is no more telling
_NEW_RECORD, _EMPTY, _STRAY = 0.05, 0.3, 1.0  # the cost of a result that is no old record

Run = Sequence[Element]  # one element, or the siblings that make a record


class OldRecord(NamedTuple):
    result: Result
    page: ComparedPage


class _Telling(NamedTuple):
    """What tells some old records apart."""

    by_fact: dict[str, OldRecord]
    sizes: Counter[Result]  # by record, the weight of its facts among those

    @classmethod
    def of(cls, by_fact: dict[str, OldRecord]) -> _Telling:
        sizes: Counter[Result] = Counter()
        for fact, holder in by_fact.items():
            sizes[holder.result] += _weight(fact)
        return cls(by_fact, sizes)


class _Match(NamedTuple):
    share: float  # of what only the old record said
    position: int  # of the new result
    old: OldRecord


@dataclass
class RecordPairing:
    """The results that one place gives on all known pages, set beside the old records."""

    pairs: list[tuple[ScopeCase, OldRecord, Element]] = field(default_factory=list)
    strays: list[Element] = field(default_factory=list)  # what the old pages had too, and the callback did not take
    score: float = 0.0
    known: int = 0  # the old results of the cases

    @property
    def elements(self) -> list[Element]:
        """The new results that are old records."""
        return [element for _, _, element in self.pairs]

    def add_stray(self, element: Element) -> None:
        self.strays.append(element)
        self.score -= _STRAY


class OldRecords:
    """The results of one scope on all the old pages."""

    def __init__(self, query: Query, groups: Sequence[tuple[ComparedPage, list[Result]]]) -> None:
        self.query = query
        self.records = [OldRecord(result, page) for page, results in groups for result in results]
        self.is_list = any(len(results) > 1 for _, results in groups)
        self.is_usual = all(results for _, results in groups)
        self.facts = {result: page.taken_from(result) for result, page in self.records}
        self.split_texts = SplitTexts(self.facts if self.is_list else ())
        self._places_by_tag: dict[tuple[ComparedPage, str], dict[int, set[str]]] = {}
        self._telling: dict[Result, _Telling] = {}  # by old scope
        self._pairings: dict[object, RecordPairing] = {}

    @cached_property
    def _by_fact(self) -> dict[str, OldRecord]:
        """By what no other on its page says. A record that has moved is on several pages; the newest counts."""
        counts = Counter((old.page, fact) for old in self.records for fact in self.facts[old.result])
        pages = Counter(fact for _, fact in counts)
        common = {fact for (_, fact), count in counts.items() if count > 1 or pages[fact] > _MOST_PAGES}
        return {fact: old for old in self.records[::-1] for fact in self.facts[old.result] - common}

    def telling(self, result: Result, among: Sequence[Result]) -> Facts:
        """What one says, and none of the others beside it does."""
        others = Facts().union(*(self.facts[other] for other in among if other is not result))
        return self.facts[result] - others

    def pair(self, cases: Cases, given: Sequence[Sequence[Run]]) -> RecordPairing:
        """`cases` come each with its old results, and `given` has the new ones for each."""
        key = tuple(tuple(map(tuple, runs)) for runs in given)  # many places give the same
        if key not in self._pairings:
            self._pairings[key] = self._paired(cases, given)
        return self._pairings[key]

    def _paired(self, cases: Cases, given: Sequence[Sequence[Run]]) -> RecordPairing:
        pairing = RecordPairing(known=sum(len(olds) for _, olds in cases))
        covered = 0.0
        for (case, olds), runs in zip(cases, given, strict=True):
            for coverage in self._pair_in(case, olds, runs, pairing):
                covered += coverage
        # What has come from other pages shows how good a place is, but is no reason to take a wider one.
        pairing.score += covered * min(pairing.known / max(len(pairing.pairs), 1), 1)
        return RecordPairing([], pairing.strays, 0.0, pairing.known) if self._may_be_chance(pairing) else pairing

    def _may_be_chance(self, pairing: RecordPairing) -> bool:
        """In a list whose records have all gone, a few new ones may share an author or a price with old ones."""
        if not self.is_list or len(pairing.pairs) >= pairing.known / _FEW:
            return False
        return sum(self._says_most(*pair) for pair in pairing.pairs) < _LEAST_PAIRS

    def _says_most(self, case: ScopeCase, old: OldRecord, element: Element) -> bool:
        facts = self.facts[old.result]
        return sum(map(_weight, facts & self._said(case, [element]))) >= _MOST_SHARED * sum(map(_weight, facts))

    def _said(self, case: ScopeCase, run: Run) -> Facts:
        return self.split_texts.said_by(run, case.page).union(*map(case.page.facts, run))

    def _pair_in(self, case: ScopeCase, olds: list[Result], runs: Sequence[Run], pairing: RecordPairing) -> list[float]:
        """Add the new results of one case to a pairing. Returns the coverage of each pair."""
        said = [self._said(case, run) for run in runs]
        matches, taken = self._matches(case, olds, said), self._links_taken(case, olds)
        coverages = []
        for index, (element, *_) in enumerate(runs):
            if taken and _was_passed_over(case, taken, element):
                pairing.add_stray(element)
            elif old := matches.get(index):
                pairing.pairs.append((case, old, element))
                coverages.append(self._coverage(case, old.result, said[index]))
            else:
                self._add_unknown(case, olds, element, said[index], pairing)
        return coverages

    def _add_unknown(
        self, case: ScopeCase, olds: list[Result], element: Element, said: Facts, pairing: RecordPairing
    ) -> None:
        """Add a result that is no old record to a pairing."""
        if not self.is_list and _is_new_link(case, element):
            return  # a list that has grown has a next page
        is_newly_linked = not case.is_whole_page and _is_new_link(case, element)  # a document that was only named
        if not is_newly_linked and self._is_stray(case, said, has_one=bool(olds)):
            pairing.add_stray(element)
        else:
            pairing.score -= _NEW_RECORD if said and self.is_list else _EMPTY

    def _links_taken(self, case: ScopeCase, olds: Sequence[Result]) -> set[str]:
        """The addresses of the old results, if those are a list of links."""
        if not self.is_list or not olds or olds[0].source.get("href") is None:
            return set()
        return {case.old_page.address(old.source.get("href", "")) for old in olds}

    def _coverage(self, case: ScopeCase, old: Result, said: Facts) -> float:
        """From 0 to 1: how much a new result has of what an old one said, as far as its record still says that."""
        around = case.page.root if self.is_list else case.record
        standing = self.facts[old] & case.page.facts(around)
        if not standing:
            return _BARE_COVERAGE
        return _BARE_COVERAGE + (1 - _BARE_COVERAGE) * len(standing & said) / len(standing)

    def _matches(self, case: ScopeCase, olds: Sequence[Result], said: Sequence[Facts]) -> dict[int, OldRecord]:
        """By the index of a new result, the old record that it is. The closest matches are taken first."""
        if not self.is_list:
            return {0: OldRecord(olds[0], case.old_page)} if olds else {}
        candidates = self._candidates(said, self._told_by(case, olds))
        ranked = sorted(
            candidates, key=lambda match: (-match.share, match.old.page is not case.old_page, match.position)
        )
        found: dict[int, OldRecord] = {}
        taken: set[OldRecord] = set()
        for _, index, old in ranked:
            if index not in found and old not in taken:
                found[index] = old
                taken.add(old)
        return found

    def _told_by(self, case: ScopeCase, olds: Sequence[Result]) -> _Telling:
        """The old records by what only they said. One of a whole page's list may have moved here from another page."""
        if case.old not in self._telling:
            counts = Counter(fact for old in olds for fact in self.facts[old])
            alone = ((fact, old) for old in olds for fact in self.facts[old] if counts[fact] == 1)
            here = {fact: OldRecord(old, case.old_page) for fact, old in alone}
            self._telling[case.old] = _Telling.of(self._by_fact | here if case.is_whole_page else here)
        return self._telling[case.old]

    def _candidates(self, said: Sequence[Facts], telling: _Telling) -> Iterator[_Match]:
        by_fact, sizes = telling
        for index, facts in enumerate(said):
            shared: dict[OldRecord, int] = defaultdict(int)
            for fact in by_fact.keys() & facts:
                shared[by_fact[fact]] += _weight(fact)
            for old, weight in shared.items():
                old_facts, size = self.facts[old.result], sizes[old.result]
                if weight >= _LEAST_TELLING * size and len(facts & old_facts) >= _LEAST_SHARED * len(old_facts):
                    yield _Match(weight / size, index, old)

    def _is_stray(self, case: ScopeCase, said: Facts, has_one: bool) -> bool:
        """Whether most of what a new result says stood on the old page outside the records."""
        if not self.is_list:
            return not has_one and 2 * len(said & case.old_page.facts(case.old_record)) > len(said)
        outside = said - self._inside
        if 3 * len(outside) < len(said):  # over two thirds of it is what records say
            return False
        return 2 * len(outside & case.old_page.facts(case.old_record)) > len(outside)

    @cached_property
    def _inside(self) -> Facts:
        """A heading's records stand beside it, and belong to it all the same."""
        return Facts().union(*(page.facts(scope) for result, page in self.records for scope in _scopes_in(result)))

    def is_elsewhere(self, case: ScopeCase, element: Element) -> bool:
        """Whether an element stands where the old page had others, as in the list of past events.

        A record that has moved there has changed its state, so its old values prove nothing.
        """
        heading = next(headings_of(element), None)
        if heading and self._headings and heading.key not in self._headings and heading.key in _headings_on(case):
            return True
        place = place_hash(element, CLASSES)
        if not self.is_list or place in self._places:
            return False
        boxes, box = self._places_on(case.old_page, element.tag).get(place, ()), _id_around(element)
        has_stayed = bool(box) and box in self._boxes and box not in boxes  # only its tags are like those of a footer
        return bool(boxes) and not has_stayed

    def _places_on(self, page: ComparedPage, tag: str) -> dict[int, set[str]]:
        """Where a page has elements with a tag, and the ids of the boxes that they are in."""
        if (page, tag) not in self._places_by_tag:
            known: Known = {}
            places = self._places_by_tag[page, tag] = defaultdict(set)
            for other in page.root.iter(tag):
                places[place_hash(other, CLASSES, known)].add(_id_around(other))
        return self._places_by_tag[page, tag]

    @cached_property
    def _headings(self) -> frozenset[int]:
        """Those that all the records stood under."""
        sets = [
            frozenset(heading.key for heading in headings_of(old.result.source)) for old in self.records[:_SEEN_RECORDS]
        ]
        return frozenset.intersection(*sets) - {0} if sets else frozenset()

    @cached_property
    def _boxes(self) -> frozenset[str]:
        return frozenset(_id_around(old.result.source) for old in self.records)

    @cached_property
    def _places(self) -> frozenset[int]:
        return frozenset(place_hash(old.result.source, CLASSES) for old in self.records)


def _id_around(element: Element) -> str:
    return next((name for outer in element.iterancestors() if (name := outer.get("id"))), "")


def _scopes_in(result: Result) -> Iterator[Element]:
    """A result's element, and those of the loops inside its loop."""
    yield result.source
    for results in result.inner.values():
        yield from (scope for inner in results if inner.inner for scope in _scopes_in(inner))


def _was_passed_over(case: ScopeCase, taken: set[str], element: Element) -> bool:
    """Whether an element is a link that the old page had too, and that the callback did not take there."""
    link = element.get("href")
    return bool(link) and not _is_new_link(case, element) and case.page.address(link) not in taken


def _is_new_link(case: ScopeCase, element: Element) -> bool:
    link = element.get("href")
    return bool(link) and case.page.address(link) not in case.old_page.facts(case.old_record)


def _weight(fact: str) -> int:
    """Two records share a short figure by chance more often than a title."""
    return min(len(fact), _LONG_FACT)


def _headings_on(case: ScopeCase) -> set[int]:
    captions = map(own_caption, case.old_page.root.iter("h2", "h3", "h4", "h5", "h6"))
    return {caption.key for caption in captions if caption} - {0}
