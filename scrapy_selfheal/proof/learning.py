"""Learns a translation from known pages: for each read, the place that gives what it gave before.

It goes down the callback's reads, scope by scope. A read keeps its own query wherever that still serves.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..data.names import have_same_words
from ..page.text import DIGITS, spread
from ..page.tree import Element, style_of, text_nodes, whole_text
from ..reads.model import DOCUMENT
from ..reads.syntax import last_step, names_spelled, quotes_a_digit
from ..wrapper.path_rules import narrowed
from ..wrapper.paths import Path
from . import proposals
from .absence import with_given_up_value
from .agreement import OldValues
from .lesson import Lesson
from .locating import boxes, runs, selected
from .model import OLD_PLACE, Evidence, EvidenceKind, Place, Query, ReadRule
from .pages import Cases, ScopeCase, bare
from .proposals import PlaceProposal
from .reading import Reader, given
from .records import OldRecord, OldRecords, RecordPairing
from .value_learning import MOST_CASES, ValueLearner

_RIVAL_BOXES = 6  # places for a scope that are looked at closely
_NEARLY_ALL = 0.9  # of the known records
_PAIRS_FOR_A_STRAY = 10  # a place with more strays than that allows is another list
_TRIED_RECORDS = 5  # in which inner queries are tried
_WORKING_QUERIES = 0.3  # what it adds to the worth of a box if all its inner queries work as they are
_FEW_TEXTS = 10  # a read with no more has each of them among the cases that are tried
_TRIMMING = re.compile(r"\[position\(\) (?:> 1|< last\(\))\]$")

Olds = Sequence[OldRecord]  # the results of one scope on all the old pages


def learn_rules(lesson: Lesson, earlier: Sequence[ReadRule] = ()) -> list[ReadRule]:
    """What `earlier` rules have proven stays, and is added to."""
    return _Learner(lesson, only_checks=False).run(earlier)


def check(lesson: Lesson, rules: Sequence[ReadRule] = ()) -> list[ReadRule]:
    """The same rules, with the evidence that these pages give. Without any, each read keeps its own query."""
    return _Learner(lesson, only_checks=True).run(rules)


class _Rival(NamedTuple):
    """A place for a scope, and what it gives."""

    place: Place
    pairing: RecordPairing


class _Learner:
    def __init__(self, lesson: Lesson, only_checks: bool) -> None:
        self._lesson, self._reader, self._only_checks = lesson, Reader(lesson.queries), only_checks
        self._selections: dict[tuple[str, Element], list[Element]] = {}  # by XPath and scope

    def run(self, earlier: Sequence[ReadRule]) -> list[ReadRule]:
        pages = self._lesson.pages
        tops = {page: self._reader.page(page.root) for page in (*self._lesson.old_pages, *(old for old, _ in pages))}
        cases = [ScopeCase(tops[old], (new.root,), old, new, old.root) for old, new in pages]
        return self._rules(DOCUMENT, [OldRecord(result, page) for page, result in tops.items()], cases, earlier)

    def _rules(self, scope: int, olds: Olds, cases: Sequence[ScopeCase], earlier: Sequence[ReadRule]) -> list[ReadRule]:
        """For the reads in one scope: a rule for each, or for each position among its results."""
        known = {(rule.read, rule.position): rule for rule in earlier if rule.evidence.is_proof or self._only_checks}
        rules = []
        for query in self._reader.inside[scope]:
            positions: Sequence[int | None] = range(query.width) or [None]
            for position in positions:
                self._lesson.check_time()
                rule = self._rule(query, position, olds, cases, known.get((query.key, position)))
                if not self._only_checks:
                    rule = with_given_up_value(_with_relaxed_query(rule, query, olds, cases), cases)
                rules.append(rule)
        return rules

    def _rule(
        self, query: Query, position: int | None, olds: Olds, cases: Sequence[ScopeCase], was: ReadRule | None
    ) -> ReadRule:
        part = slice(None) if position is None else slice(position, position + 1)
        groups = [(page, scope.inner[query.key][part]) for scope, page in olds]
        labelled = [(case, case.old.inner[query.key][part]) for case in cases]
        if query.kind == "scope":
            return self._scope_rule(OldRecords(query, groups), position, labelled, was)
        learner = ValueLearner(self._lesson, OldValues(query, groups), position, _some_of(labelled))
        if self._only_checks:
            return learner.checked(was)
        return learner.extended(was) if was else learner.learned()

    # Scopes

    def _scope_rule(self, records: OldRecords, position: int | None, cases: Cases, was: ReadRule | None) -> ReadRule:
        query = records.query
        if was or self._only_checks:
            place = was.places[0] if was else OLD_PLACE
            pairing = self._pairing(records, place, position, cases)
        else:
            place, pairing = self._scope_place(records, position, cases)
        if place.is_run:
            pairing = self._boxed(records, place, cases)
        inner_cases = [_inner_case(records, *pair) for pair in pairing.pairs]
        inner = self._rules(query.key, records.records, inner_cases, was.inner if was else ())
        if was and not self._only_checks:
            return replace(was, inner=inner)
        evidence = _evidence_for_scope(query, position, _Rival(place, pairing), cases)
        is_usual = records.is_usual and not place.leads_on
        return ReadRule(query.key, evidence, [place], position, inner=inner, is_usual=is_usual)

    def _pairing(self, records: OldRecords, place: Place, position: int | None, cases: Cases) -> RecordPairing:
        given = []
        for case, _ in cases:
            elements = self._selected(place, records.query, position, case)
            elements = elements[: 1 if records.query.takes_one or position is not None else None]
            given.append(runs(elements) if place.is_run else [[element] for element in elements])
        return records.pair(cases, given)

    def _selected(self, place: Place, query: Query, position: int | None, case: ScopeCase) -> list[Element]:
        """The loops of one page try many of the same new places, which is slow on a large one."""
        if not place.xpath:
            return selected(place, query, position, case.scopes, case.page)
        key = (place.xpath, case.scopes[place.up])
        if key not in self._selections:
            self._selections[key] = selected(place, query, position, case.scopes, case.page)
        return self._selections[key]

    def _scope_place(self, records: OldRecords, position: int | None, cases: Cases) -> _Rival:
        """The place that gives the old records best. Of equals, it is the cheapest that needed no narrowing."""
        unchanged = _Rival(OLD_PLACE, self._pairing(records, OLD_PLACE, position, cases))
        if not unchanged.pairing.known or self._is_final(unchanged.pairing, position):
            return unchanged
        if position is not None and self._has_only_drifted(records, unchanged.pairing):
            return unchanged
        rivals = self._rivals(records, position, cases)
        leading = sorted(rivals, key=lambda rival: -rival.pairing.score)[:_RIVAL_BOXES]
        usable = list(filter(_is_usable, (self._without_strays(records, rival, cases) for rival in leading)))

        def rank(rival: _Rival) -> tuple[float, int]:
            cost = rivals.index(rival) if rival in rivals else len(rivals)
            return self._worth(records, rival.pairing), -cost

        return max(usable, key=rank, default=unchanged)

    def _rivals(self, records: OldRecords, position: int | None, cases: Cases) -> list[_Rival]:
        """The places that give old records, the cheapest first, and only one of those that give the same."""
        offered = [PlaceProposal(0, ""), *proposals.for_scopes(records, cases)]
        if self._is_test(records.query):
            offered += proposals.for_marks(records.query, cases)
        rivals: dict[object, _Rival] = {}
        for proposal in offered:
            self._lesson.check_time()
            pairing = self._pairing(records, proposal.place, position, cases)
            if position is None and self._cuts_off_new_records(records, _Rival(proposal.place, pairing), cases):
                continue
            if pairing.pairs and self._may_stand_for(records, proposal, pairing):
                outcome = (tuple(pairing.elements), round(pairing.score, 3), proposal.is_run)
                rivals.setdefault(outcome, _Rival(proposal.place, pairing))
        return list(rivals.values())

    def _cuts_off_new_records(self, records: OldRecords, rival: _Rival, cases: Cases) -> bool:
        """Whether a place leaves out the first or the last of a list, though that is new and built like the others."""
        place, pairing = rival
        whole = replace(place, xpath=_TRIMMING.sub("", place.xpath))
        if whole == place or len(self._pairing(records, whole, None, cases).strays) > len(pairing.strays):
            return False
        cut_off = _selected_in(cases, whole, records.query) - _selected_in(cases, place, records.query)
        return not set(map(_build_of, cut_off)).isdisjoint(map(_build_of, pairing.elements))

    def _is_test(self, query: Query) -> bool:
        """Whether the callback only tests for a scope's results."""
        return not self._reader.inside[query.key]

    def _is_final(self, unchanged: RecordPairing, position: int | None) -> bool:
        """Whether the read's own query stays. What it leaves out in its old template is its own choice."""
        if position is not None:
            return len(unchanged.pairs) == unchanged.known and unchanged.score > _NEARLY_ALL * unchanged.known
        if not unchanged.pairs:
            return False
        if not self._lesson.is_restyled:
            return True
        return not unchanged.strays and unchanged.score >= _NEARLY_ALL * unchanged.known

    def _has_only_drifted(self, records: OldRecords, unchanged: RecordPairing) -> bool:
        """Whether every record still has a cell, and each text that is read in that is the old one or of its kind."""
        queries = self._reader.inside[records.query.key]
        if len(unchanged.pairs) < unchanged.known or not queries:
            return False
        cases = [_inner_case(records, *pair) for pair in unchanged.pairs]
        return all(query.kind != "scope" and self._keeps_its_kind(query, records.records, cases) for query in queries)

    def _keeps_its_kind(self, query: Query, olds: Olds, cases: Sequence[ScopeCase]) -> bool:
        values = OldValues(query, [(page, scope.inner[query.key]) for scope, page in olds])
        labelled = _some_of([(case, case.old.inner[query.key]) for case in cases])
        return ValueLearner(self._lesson, values, None, labelled).has_only_drifted()

    def _may_stand_for(self, records: OldRecords, proposal: PlaceProposal, pairing: RecordPairing) -> bool:
        """Known values prove where a value stands, but not that a record belongs or that a test should pass."""
        if not proposal.xpath:
            return True
        query, (case, _, element) = records.query, pairing.pairs[0]
        if records.is_elsewhere(case, element):
            return False
        if self._is_test(query):
            return _keeps_its_words(query, proposal, case) or self._is_the_same_mark(records, pairing)
        return not _tests_a_state(query, element) or self._lesson.is_restyled or _keeps_its_words(query, proposal, case)

    def _is_the_same_mark(self, records: OldRecords, pairing: RecordPairing) -> bool:
        """Whether an element under other names is the one that the callback tests for."""
        _, old, element = pairing.pairs[0]
        text = bare(whole_text(old.result.source))
        if text and text == bare(whole_text(element)) and len(text_nodes(element)) == 1:
            return True  # a badge that says what it said
        # In a new template, what was always there is known by its content.
        return self._lesson.is_restyled and records.is_usual and 2 * pairing.score > pairing.known

    def _worth(self, records: OldRecords, pairing: RecordPairing) -> float:
        """Among elements that hold the same records, the one in which most inner queries work as they are."""
        working = total = 0
        for _, old, element in spread(pairing.pairs, _TRIED_RECORDS):
            for key, results in self._reader.scope(element, records.query.key).inner.items():
                texts = [[bare(result.text) for result in side] for side in (old.result.inner[key], results)]
                working, total = working + (texts[0] == texts[1]), total + 1
        known = max(pairing.known, 1)
        found = 1.0 if records.is_list else len(pairing.pairs) / known  # none works where a place gives nothing
        return round(pairing.score / known + _WORKING_QUERIES * found * working / max(total, 1), 2)

    def _without_strays(self, records: OldRecords, rival: _Rival, cases: Cases) -> _Rival:
        """The place of a list, narrowed to the kind of element that the records are."""
        place, pairing = rival
        if not pairing.strays or not place.xpath or not records.is_list:
            return rival
        path, _ = narrowed(Path(0, place.xpath, None), pairing.elements, pairing.strays, [])
        if quotes_a_digit(path.xpath.removeprefix(place.xpath)):
            return rival  # it names one record, and no kind
        place = replace(place, xpath=path.xpath)
        return _Rival(place, self._pairing(records, place, None, cases))

    def _boxed(self, records: OldRecords, place: Place, cases: Cases) -> RecordPairing:
        """The pairing of records that are runs of siblings, once each has an element around it."""
        given = [[[box] for box in boxes([place], records.query, None, case.scopes, case.page)] for case, _ in cases]
        for case, _ in cases:
            case.page.forget_tree()
        self._selections.clear()
        return records.pair(cases, given)


def _selected_in(cases: Cases, place: Place, query: Query) -> set[Element]:
    return {element for case, _ in cases for element in selected(place, query, None, case.scopes, case.page)}


def _build_of(element: Element) -> tuple[object, ...]:
    """The styles of an element and its children, and whether each has a digit."""
    parts = (element, *element.iterchildren("*"))
    return tuple((style_of(part), bool(DIGITS.search(whole_text(part)))) for part in parts)


def _is_usable(rival: _Rival) -> bool:
    pairing = rival.pairing
    return pairing.score > 0 and _PAIRS_FOR_A_STRAY * len(pairing.strays) <= len(pairing.pairs)


def _evidence_for_scope(query: Query, position: int | None, rival: _Rival, cases: Cases) -> Evidence:
    place, pairing = rival
    if pairing.pairs:
        return Evidence(EvidenceKind.CONFIRMED, min(len(pairing.pairs), pairing.known), pairing.known)
    if not pairing.known or any(selected(place, query, position, case.scopes, case.page) for case, _ in cases):
        return Evidence(EvidenceKind.UNTOLD)
    return Evidence(EvidenceKind.LOST, 0, pairing.known)


def _inner_case(records: OldRecords, case: ScopeCase, old: OldRecord, element: Element) -> ScopeCase:
    scopes = (element, *case.scopes)
    if records.is_list:
        return ScopeCase(old.result, scopes, old.page, case.page, old.result.source)
    return ScopeCase(old.result, scopes, old.page, case.page, case.old_record, case.up + 1)


def _some_of(cases: Cases) -> Cases:
    """The cases on which places are tried: some that had a value, and some that had none."""
    filled, empty = [], []
    for case, olds in cases:
        if any(old.text.strip() for old in olds):
            filled.append((case, olds))
        else:
            empty.append((case, olds))
    return [*_varied(filled), *spread(empty, MOST_CASES)]


def _varied(cases: Cases) -> Cases:
    """Some of the cases that had a value, with the rare values of a read that has few."""
    by_text = {olds[0].text: (case, olds) for case, olds in cases}
    rare = list(by_text.values()) if len(by_text) <= _FEW_TEXTS else []
    return list({id(pair[0]): pair for pair in (*rare, *spread(cases, MOST_CASES))}.values())


def _tests_a_state(query: Query, element: Element) -> bool:
    """Whether an element has some of the classes that a query asks of it, and not all."""
    step = last_step(query.read.xpath)
    asked = set(proposals.names_in(_with_xpath(query, step)))
    return set() < asked.intersection(element.get("class", "").split()) < asked and "not(" not in step


def _keeps_its_words(query: Query, proposal: PlaceProposal, case: ScopeCase) -> bool:
    """Whether a place names what a query names and the page has lost, or else all that it names."""
    standing = {name for classes in case.page.tree.classes for name in classes.split()}
    asked = [name for name in proposals.names_in(query) if name not in standing] or proposals.names_in(query)
    named = names_spelled(proposal.xpath)
    return bool(asked) and any(have_same_words(asked[-1], name, may_add=True) for name in named)


def _with_xpath(query: Query, xpath: str) -> Query:
    return replace(query, read=replace(query.read, xpath=xpath))


def _with_relaxed_query(rule: ReadRule, query: Query, olds: Olds, cases: Sequence[ScopeCase]) -> ReadRule:
    """For a read that no known record shows: the end of its query, if that gave the same on all the old pages."""
    if rule.evidence.is_proof or rule.position is not None:
        return rule
    for proposal in reversed(list(proposals.relaxed(query))):
        shorter = _with_xpath(query, proposal.xpath)
        if _gave_the_same(shorter, olds) and not any(given(shorter, case.scopes[0]) for case in cases):
            return replace(rule, places=[*rule.places, proposal.place])
    return rule


def _gave_the_same(query: Query, olds: Olds) -> bool:
    """Whether a changed query gives on the old pages what the read with its key did."""
    return all(given(query, scope.source) == [old.source for old in scope.inner[query.key]] for scope, _ in olds)
