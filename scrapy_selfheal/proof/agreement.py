"""How far what a place gives on known pages agrees with what a read gave on their old form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from ..audit.values import WORDS, form_of
from ..page.context import caption_of
from ..page.fingerprints import CLASSES, Known, place_hash
from ..page.text import DIGITS, shared_start, squeeze
from ..page.tree import element_of
from .model import Query
from .pages import Cases, ComparedPage, ScopeCase, bare, is_link
from .reading import Result

# What one known record counts for a place.
EXACT = 1.0
RESPELT = 0.97  # the same but for white space, or a link to the same address
NEAR = 0.9  # at most, for a list or a long text that has changed in part
DRIFTED = 0.3  # another value of the usual form, which the record did not have
MISSING = 0.0
GAINED = -0.3  # a value where the record had none
ODD = -0.5
BORROWED = -1.0  # something else that the old record had

_LONG = 12  # words, from which a text is known again after a small change
_LEAST_KEPT = 0.75  # of such a text
_SEEN_CAPTIONS = 20  # results whose captions are compared
_SHORT = 2  # characters of a figure that may be anywhere in a record by chance
_NEW_MEMBER = 0.1  # what a new or repeated member counts against a list, beside one that is lost or borrowed
_DISTINCT = 0.8  # the share of a list's members that differ, from which they are records and not tags


@dataclass
class PlaceTally:
    """What the known records together say of one place."""

    score: float = 0.0
    known: int = 0  # records that had a value
    agreeing: int = 0
    drifted: int = 0
    given: int = 0  # known records for which the place gives anything
    values: set[str] = field(default_factory=set)  # that agree

    @property
    def is_perfect(self) -> bool:
        return self.score >= self.known > 0

    @property
    def holds(self) -> bool:
        """Whether the records agree as well as those of a living site do."""
        return self.agreeing > 0 and 2 * self.score >= self.known

    @property
    def may_be_drift(self) -> bool:
        """Whether most records that had a value have theirs or a new one of its kind, and few have another's."""
        return 2 * (self.agreeing + self.drifted) > self.known and self.score > 0


class OldValues:
    """What one read gave on all the old pages. `groups` has its results in each scope, each with its page."""

    def __init__(self, query: Query, groups: Sequence[tuple[ComparedPage, list[Result]]]) -> None:
        self.query, self._groups = query, groups
        self.results = [result for _, results in groups for result in results if result.text.strip()]
        self.texts = [result.text for result in self.results]
        self.are_links = any(is_link(result.source) for result in self.results[:1])
        self.is_list = any(len(results) > 1 for _, results in groups)
        self.is_usual = all(results for _, results in groups)

    @cached_property
    def said(self) -> frozenset[str]:
        return frozenset(page.said(result.source) for page, results in self._groups for result in results)

    @cached_property
    def forms(self) -> frozenset[str]:
        return frozenset(map(self._form, self.texts))

    def _form(self, text: str) -> str:
        if self.are_links:
            return "data" if text.startswith("data:") else "address"
        return form_of(text)

    @cached_property
    def caption(self) -> str:
        """The one that all its results stood under, if any."""
        captions = {caption_of(element_of(result.source)) for result in self.results[:_SEEN_CAPTIONS]}
        return captions.pop() if len(captions) == 1 else ""

    def without_frame(self, text: str) -> str:
        """One of the old texts, without the words that all of them start with, such as 'By'."""
        return " ".join(text.split()[self._shared_words :]) or text

    @cached_property
    def _shared_words(self) -> int:
        distinct = [text.split() for text in set(self.texts)]
        return len(shared_start(distinct)) if len(distinct) > 1 else 0

    @property
    def are_figures(self) -> bool:
        return WORDS not in self.forms and not self.are_links

    def is_of_their_kind(self, result: Result) -> bool:
        """Whether a value has one of the old forms, and stands under no other caption."""
        form = self._form(result.text)
        is_free_text = WORDS in self.forms and (form == "code" or {"a", "0"} <= set(form))
        caption = caption_of(element_of(result.source)) if self.caption else ""
        return (form in self.forms or is_free_text) and caption in ("", self.caption)

    def tally(self, cases: Cases, given: Sequence[list[Result]]) -> PlaceTally:
        """`cases` come each with its old results, and `given` has the new ones for each."""
        tally = PlaceTally()
        for (case, olds), news in zip(cases, given, strict=True):
            olds, news = _filled(olds), _filled(news)
            worth = self._worth(case, olds, news)
            tally.score += worth
            tally.known += bool(olds)
            tally.given += bool(olds and news)
            tally.drifted += worth == DRIFTED
            if worth > DRIFTED:
                tally.agreeing += 1
                tally.values.update(bare(result.text) for result in olds)
        if _is_constant(given) and not _is_constant([olds for _, olds in cases]):
            tally.score -= DRIFTED * tally.drifted  # such as the site's name, where each record had its own
            tally.drifted = 0
        return tally

    def _worth(self, case: ScopeCase, olds: list[Result], news: list[Result]) -> float:
        """What one known record counts for a place."""
        if not news:
            return MISSING
        old_texts, new_texts = [result.text for result in olds], [result.text for result in news]
        if old_texts == new_texts:
            return EXACT
        if self._is_respelt(case, olds, news):
            return RESPELT
        near = max(self._kept_members(case, olds, news), _kept_words(" ".join(old_texts), " ".join(new_texts)))
        if NEAR * near > DRIFTED:
            return NEAR * near
        return self._worth_of_another(case, olds, news)

    def _worth_of_another(self, case: ScopeCase, olds: list[Result], news: list[Result]) -> float:
        """What a record counts in which the place has another value than the old."""
        if self._is_borrowed(case, news[0]) and not self._has_left(case, olds):
            return BORROWED
        if not olds:
            return MISSING if self.are_links else GAINED  # a list that has grown has a next page
        if len(news) > 1 and not self.is_list:
            return ODD
        is_counter = DIGITS.sub("0", squeeze(olds[0].text)) == DIGITS.sub("0", squeeze(news[0].text))
        return DRIFTED if is_counter or self.is_of_their_kind(news[0]) else ODD

    def _is_respelt(self, case: ScopeCase, olds: list[Result], news: list[Result]) -> bool:
        if self.are_links:
            old_links = dict.fromkeys(case.old_page.address(result.text) for result in olds)
            return list(old_links) == list(dict.fromkeys(case.page.address(result.text) for result in news))
        return squeeze("".join(result.text for result in olds)) == squeeze("".join(result.text for result in news))

    def _says(self, page: ComparedPage, result: Result) -> str:
        return page.address(result.text) if self.are_links else bare(result.text)

    def _is_borrowed(self, case: ScopeCase, result: Result) -> bool:
        """Whether a new result says something that the old record had anywhere."""
        said = self._says(case.page, result)
        return len(said) > _SHORT and said in case.old_page.facts(case.old_record)

    def _has_left(self, case: ScopeCase, olds: list[Result]) -> bool:
        """Whether a link leads to a page that is gone from the record. A neighbour then takes its place."""
        if not olds or not self.are_links:
            return False
        return self._says(case.old_page, olds[0]) not in case.page.facts(case.record)

    def _kept_members(self, case: ScopeCase, olds: list[Result], news: list[Result]) -> float:
        """From 0 to 1: how much of a list is as it was. Members come and go, and move from page to page."""
        if not self.is_list or not olds:
            return 0.0
        old_members = {self._says(case.old_page, result) for result in olds}
        kept = self._known_members(case, old_members, news)
        if not kept:
            return 0.0
        others = [result for result in news if self._says(case.page, result) not in kept]
        borrowed = sum(self._is_borrowed(case, result) for result in others)
        missed = (old_members & case.page.facts(case.record)) - kept
        old_repeats = len(olds) - len({result.text for result in olds})
        new_repeats = max(len(news) - len(others) - len(kept) - old_repeats, 0)
        doubtful = len(others) - borrowed - self._count_new_records(case, old_members, kept, news)
        faults = borrowed + len(missed) + _NEW_MEMBER * (doubtful + new_repeats)
        return len(kept) / (len(kept) + faults)

    def _count_new_records(self, case: ScopeCase, old_members: set[str], kept: set[str], news: list[Result]) -> int:
        """How many new members of a page's list of records are built like the known ones.

        If they counted against a place, the best one would be that which cuts off all that is new.
        """
        may_have_moved_on = self.are_links or not old_members <= kept  # prose grows too, but loses nothing by that
        if not may_have_moved_on or not self._are_records(case):
            return 0
        hashes: Known = {}
        builds = {self._build(case, result, hashes) for result in news if self._says(case.page, result) in kept}
        others = (result for result in news if self._says(case.page, result) not in kept)
        alike = (result for result in others if self._build(case, result, hashes) in builds)
        return len({self._says(case.page, result) for result in alike if not self._is_borrowed(case, result)})

    def _build(self, case: ScopeCase, result: Result, hashes: Known) -> tuple[int, int]:
        """The mark-up around a member, and the depth of its address."""
        depth = case.page.address(result.text).count("/") if self.are_links else 0
        return place_hash(element_of(result.source), CLASSES, hashes), depth

    def _are_records(self, case: ScopeCase) -> bool:
        """Whether a list's members are a page's records, and not the tags of one."""
        return case.is_whole_page and len(self.said) > _DISTINCT * self._count_of_members

    @cached_property
    def _count_of_members(self) -> int:
        """A member counts once for each address, however many copies of that page are stored."""
        return len({(page.url, page.said(result.source)) for page, results in self._groups for result in results})

    def _known_members(self, case: ScopeCase, old_members: set[str], news: list[Result]) -> set[str]:
        """What the new members say that are old ones. The records of a whole page may have been on another."""
        spelt_alike = (result for result in news if self.are_links or squeeze(result.text) in self._squeezed)
        said = {self._says(case.page, result) for result in spelt_alike}
        if self._are_records(case):
            return said & (self.said | old_members)
        return said & old_members

    @cached_property
    def _squeezed(self) -> set[str]:
        return set(map(squeeze, self.texts))


def _filled(results: list[Result]) -> list[Result]:
    return [result for result in results if result.text.strip()]


def _is_constant(groups: Sequence[list[Result]]) -> bool:
    texts = [results[0].text for results in groups if results]
    return len(texts) > 1 and len(set(texts)) == 1


def _kept_words(old: str, new: str) -> float:
    """From 0 to 1: how much of a long text is as it was; 0 if that is not most of it."""
    ours, theirs = (Counter(pairwise(text.split())) for text in (old, new))
    if ours.total() < _LONG:
        return 0.0
    kept = 2 * (ours & theirs).total() / (ours.total() + theirs.total())
    return kept if kept >= _LEAST_KEPT else 0.0
