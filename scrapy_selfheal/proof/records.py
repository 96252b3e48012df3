"""Pairs the records of a new page with those of old pages, by what they say."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..page.fingerprints import CLASSES, place_hash
from ..page.surroundings import headings_of, own_caption
from ..page.tree import Element
from ..policy import PROVEN, RUN
from .model import Query
from .pages import Case, ComparedPage, Facts
from .reading import Result

_LEAST_SHARED = 1 / 3  # of what a record said, for it to be the same one
_LEAST_TELLING = 0.45  # the same, of what no other said
_LONG_FACT = 24  # characters, beyond which a fact is no more telling
_NEW_RECORD, _EMPTY, _STRAY = 0.05, 0.3, 1.0  # the cost of a result that is no old record

Run = Sequence[Element]  # one element, or the siblings that make a record


class OldRecord(NamedTuple):
    result: Result
    page: ComparedPage


@dataclass
class Pairing:
    """Of the results that one place gives on all known pages."""

    pairs: list[tuple[Case, OldRecord, Element]] = field(default_factory=list)
    strays: list[Element] = field(default_factory=list)  # what the old pages had too, and the callback did not take
    score: float = 0.0
    known: int = 0  # the old results of the cases


class OldRecords:
    """The results of one scope on all the old pages."""

    def __init__(self, query: Query, groups: Sequence[tuple[ComparedPage, list[Result]]]) -> None:
        self.query = query
        self.records = [OldRecord(result, page) for page, results in groups for result in results]
        self.is_list = any(len(results) > 1 for _, results in groups)
        self.is_usual = all(results for _, results in groups)
        self.facts = {result: page.taken_from(result) for result, page in self.records}

    @cached_property
    def _by_fact(self) -> dict[str, OldRecord]:
        """By what no other on its page says. A record that has moved is on several pages; the newest counts."""
        counts = Counter((old.page, fact) for old in self.records for fact in self.facts[old.result])
        pages = Counter(fact for _, fact in counts)
        common = {fact for (_, fact), count in counts.items() if count > 1 or pages[fact] > 2}
        return {fact: old for old in self.records[::-1] for fact in self.facts[old.result] - common}

    def telling(self, result: Result, among: Sequence[Result]) -> Facts:
        """What one says, and none of the others beside it does."""
        others = Facts().union(*(self.facts[other] for other in among if other is not result))
        return self.facts[result] - others

    def pair(self, cases: Sequence[tuple[Case, list[Result]]], given: Sequence[Sequence[Run]]) -> Pairing:
        """`cases` come each with its old results, and `given` has the new ones for each."""
        pairing = Pairing(known=sum(len(olds) for _, olds in cases))
        covered = 0.0
        for (case, olds), runs in zip(cases, given, strict=True):
            said = [Facts().union(*map(case.page.facts, run)) for run in runs]
            found = self._matches(case, olds, said) if self.is_list else dict.fromkeys(range(len(runs))[:1])
            for index, run in enumerate(runs):
                old = found.get(index) or (OldRecord(olds[0], case.old_page) if olds and index in found else None)
                if self.is_list and self._was_passed_over(case, olds, run[0]):
                    pairing.strays.append(run[0])
                    pairing.score -= _STRAY
                elif old:
                    pairing.pairs.append((case, old, run[0]))
                    covered += self._coverage(case, old.result, said[index])
                elif not self.is_list and _is_new_link(case, run[0]):
                    continue  # a list that has grown has a next page
                elif self._is_stray(case, said[index], has_one=bool(olds)):
                    pairing.strays.append(run[0])
                    pairing.score -= _STRAY
                else:
                    pairing.score -= _NEW_RECORD if said[index] and self.is_list else _EMPTY
        # What has come from other pages shows how good a place is, but is no reason to take a wider one.
        pairing.score += covered * min(pairing.known / max(len(pairing.pairs), 1), 1)
        may_be_chance = self.is_list and len(pairing.pairs) < min(RUN, pairing.known / PROVEN)
        return Pairing([], pairing.strays, 0.0, pairing.known) if may_be_chance else pairing

    def _was_passed_over(self, case: Case, olds: Sequence[Result], element: Element) -> bool:
        """Whether an element is a link that the old page had too, and that the callback did not take there."""
        link = element.get("href")
        if not link or _is_new_link(case, element) or any(old.source.get("href") is None for old in olds[:1]):
            return False
        address = case.page.address(link)
        is_taken = any(case.old_page.address(old.source.get("href", "")) == address for old in olds)
        return bool(olds) and not is_taken

    def _coverage(self, case: Case, old: Result, said: Facts) -> float:
        """From 0 to 1: how much a new result has of what an old one said, as far as its record still says that."""
        around = case.page.root if self.is_list else case.scopes[case.up]
        standing = self.facts[old] & case.page.facts(around)
        return 0.1 + 0.9 * len(standing & said) / len(standing) if standing else 0.1

    def _matches(self, case: Case, olds: Sequence[Result], said: Sequence[Facts]) -> dict[int, OldRecord]:
        """By the index of a new result. A record of a whole page's list may have moved here from another page."""
        counts = Counter(fact for old in olds for fact in self.facts[old])
        own = {fact: OldRecord(old, case.old_page) for old in olds for fact in self.facts[old] if counts[fact] == 1}
        by_fact = self._by_fact | own if case.old_record is case.old_page.root else own
        sizes: Counter[Result] = Counter()
        for fact, holder in by_fact.items():
            sizes[holder.result] += _weight(fact)
        ranked = []
        for index, facts in enumerate(said):
            shared: dict[OldRecord, int] = defaultdict(int)
            for fact in facts & by_fact.keys():
                shared[by_fact[fact]] += _weight(fact)
            for old, count in shared.items():
                is_same = count >= _LEAST_TELLING * sizes[old.result]
                if is_same and len(facts & self.facts[old.result]) >= _LEAST_SHARED * len(self.facts[old.result]):
                    ranked.append((count / sizes[old.result], old.page is case.old_page, -index, old))
        found: dict[int, OldRecord] = {}
        taken: set[OldRecord] = set()
        for _, _, back, old in sorted(ranked, key=lambda entry: entry[:3], reverse=True):
            if -back not in found and old not in taken:
                found[-back] = old
                taken.add(old)
        return found

    def _is_stray(self, case: Case, said: Facts, has_one: bool) -> bool:
        """Whether most of what a new result says stood on the old page outside the records."""
        if not self.is_list:
            return not has_one and 2 * len(said & case.old_page.facts(case.old_record)) > len(said)
        own = said - self._inside
        return 3 * len(own) >= len(said) and 2 * len(own & case.old_page.facts(case.old_record)) > len(own)

    @cached_property
    def _inside(self) -> Facts:
        return Facts().union(*(page.facts(result.source) for result, page in self.records))

    def is_elsewhere(self, case: Case, element: Element) -> bool:
        """Whether an element stands where the old page had others, as in the list of past events.

        A record that has moved there has changed its state, so its old values prove nothing.
        """
        heading = next(headings_of(element), None)
        if heading and self._headings and heading.key not in self._headings and heading.key in _headings_on(case):
            return True
        place = place_hash(element, CLASSES)
        alike = case.old_page.root.iter(element.tag) if self.is_list and place not in self._places else ()
        return any(place_hash(other, CLASSES) == place for other in alike)

    @cached_property
    def _headings(self) -> frozenset[int]:
        """Those that all the records stood under."""
        sets = [frozenset(heading.key for heading in headings_of(old.result.source)) for old in self.records[:30]]
        return frozenset.intersection(*sets) - {0} if sets else frozenset()

    @cached_property
    def _places(self) -> frozenset[int]:
        return frozenset(place_hash(old.result.source, CLASSES) for old in self.records)


def _is_new_link(case: Case, element: Element) -> bool:
    link = element.get("href")
    return bool(link) and case.page.address(link) not in case.old_page.facts(case.old_record)


def _weight(fact: str) -> int:
    """Two records share a short figure by chance more often than a title."""
    return min(len(fact), _LONG_FACT)


def _headings_on(case: Case) -> set[int]:
    captions = map(own_caption, case.old_page.root.iter("h2", "h3", "h4", "h5", "h6"))
    return {caption.key for caption in captions if caption} - {0}
