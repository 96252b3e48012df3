"""Learns a translation from known pages: for each read, the place that gives what it gave before.

It goes down the callback's reads, scope by scope. A read keeps its own query wherever that still serves.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ..data.names import have_same_words
from ..page.text import spread
from ..page.tree import Element, text_nodes, whole_text
from ..policy import PROVEN
from ..reads.model import DOCUMENT
from ..restore.targets import literals_of
from ..wrapper.path_rules import narrowed
from ..wrapper.paths import Path
from . import proposals
from .agreement import OldValues
from .lesson import Lesson
from .locating import boxes, runs, selected
from .model import OWN, Evidence, Place, Query, Rule
from .pages import Case, bare
from .proposals import Cases, Proposal
from .reading import Reader, given
from .records import OldRecord, OldRecords, Pairing
from .value_learning import MOST_CASES, ValueLearner

_RIVAL_BOXES = 6
Olds = Sequence[OldRecord]  # the results of one scope on all the old pages


def learn(lesson: Lesson, earlier: Sequence[Rule] = ()) -> list[Rule]:
    """What `earlier` rules have proven stays, and is added to."""
    return _Learner(lesson, only_checks=False).run(earlier)


def check(lesson: Lesson, rules: Sequence[Rule] = ()) -> list[Rule]:
    """The same rules, with the evidence that these pages give. Without any, each read keeps its own query."""
    return _Learner(lesson, only_checks=True).run(rules)


class _Learner:
    def __init__(self, lesson: Lesson, only_checks: bool) -> None:
        self._lesson, self._reader, self._only_checks = lesson, Reader(lesson.queries), only_checks

    def run(self, earlier: Sequence[Rule]) -> list[Rule]:
        pages = self._lesson.pages
        tops = {page: self._reader.page(page.root) for page in (*self._lesson.old_pages, *(old for old, _ in pages))}
        cases = [Case(tops[old], (new.root,), old, new, old.root) for old, new in pages]
        return self._rules(DOCUMENT, [OldRecord(result, page) for page, result in tops.items()], cases, earlier)

    def _rules(self, scope: int, olds: Olds, cases: Sequence[Case], earlier: Sequence[Rule]) -> list[Rule]:
        known = {(rule.read, rule.position): rule for rule in earlier if rule.evidence.is_proof or self._only_checks}
        rules = []
        for query in self._reader.inside[scope]:
            positions: Sequence[int | None] = range(query.width) or [None]
            for position in positions:
                self._lesson.check_time()
                rule = self._rule(query, position, olds, cases, known.get((query.key, position)))
                is_open = not rule.evidence.is_proof and not self._only_checks and position is None
                rules.append(_with_relaxed_query(rule, query, olds, cases) if is_open else rule)
        return rules if self._only_checks else self._by_analogy(rules)

    def _rule(self, query: Query, position: int | None, olds: Olds, cases: Sequence[Case], was: Rule | None) -> Rule:
        part = slice(None) if position is None else slice(position, position + 1)
        groups = [(page, scope.inner[query.key][part]) for scope, page in olds]
        labelled = [(case, case.old.inner[query.key][part]) for case in cases]
        if query.kind == "scope":
            return self._scope_rule(OldRecords(query, groups), position, labelled, was)
        filled = [pair for pair in labelled if any(old.text.strip() for old in pair[1])]
        empty = [pair for pair in labelled if not any(old.text.strip() for old in pair[1])]
        cases_tried = [*_varied(filled), *spread(empty, MOST_CASES)]
        learner = ValueLearner(self._lesson, OldValues(query, groups), position, cases_tried)
        if self._only_checks:
            return learner.checked(was)
        return learner.extended(was) if was else learner.learned()

    # Scopes

    def _scope_rule(self, records: OldRecords, position: int | None, cases: Cases, was: Rule | None) -> Rule:
        query = records.query
        if was or self._only_checks:
            place = was.places[0] if was else OWN
            pairing = self._pairing(records, place, position, cases)
        else:
            place, pairing = self._scope_place(records, position, cases)
        if place.is_run:
            pairing = self._boxed(records, place, cases)
        inner_cases = [_inner_case(records, *pair) for pair in pairing.pairs]
        inner = self._rules(query.key, records.records, inner_cases, was.inner if was else ())
        if was and not self._only_checks:
            return replace(was, inner=inner)
        if pairing.pairs:
            evidence = Evidence("confirmed", min(len(pairing.pairs), pairing.known), pairing.known)
        elif not pairing.known or any(selected(place, query, position, case.scopes, case.page) for case, _ in cases):
            evidence = Evidence("untold")
        else:
            evidence = Evidence("lost", 0, pairing.known)
        is_usual = records.is_usual and not place.leads_on
        return Rule(query.key, evidence, [place], position, inner=inner, is_usual=is_usual)

    def _pairing(self, records: OldRecords, place: Place, position: int | None, cases: Cases) -> Pairing:
        given = []
        for case, _ in cases:
            elements = selected(place, records.query, position, case.scopes, case.page)
            elements = elements[: 1 if records.query.takes_one or position is not None else None]
            given.append(runs(elements) if place.is_run else [[element] for element in elements])
        return records.pair(cases, given)

    def _scope_place(self, records: OldRecords, position: int | None, cases: Cases) -> tuple[Place, Pairing]:
        own = self._pairing(records, OWN, position, cases)
        if not own.known or self._is_final(records, own, position):
            return OWN, own
        is_test = not self._reader.inside[records.query.key]
        offered = proposals.for_scopes(records, cases) + (proposals.for_marks(records.query, cases) if is_test else [])
        rivals: dict[object, tuple[Place, Pairing]] = {}
        for proposal in [Proposal(0, ""), *offered]:
            self._lesson.check_time()
            pairing = self._pairing(records, proposal.place, position, cases)
            if pairing.pairs and self._may_stand_for(records, proposal, pairing, cases):
                outcome = (tuple(element for *_, element in pairing.pairs), round(pairing.score, 3), proposal.is_run)
                rivals.setdefault(outcome, (proposal.place, pairing))
        ranked = sorted(rivals.values(), key=lambda rival: -rival[1].score)[:_RIVAL_BOXES]
        ranked = [self._without_strays(records, *rival, cases) for rival in ranked]
        ranked = [rival for rival in ranked if rival[1].score > 0 and 10 * len(rival[1].strays) <= len(rival[1].pairs)]
        if not ranked:
            return OWN, own
        order = list(rivals.values())
        best = max(
            ranked, key=lambda rival: (self._worth(records, rival[1]), -order.index(rival) if rival in order else -99)
        )
        return self._with_other_design(records, *best, cases)

    def _is_final(self, records: OldRecords, own: Pairing, position: int | None) -> bool:
        """Whether the read's own query stays. What it leaves out in its old template is its own choice."""
        if position is not None:
            return len(own.pairs) == own.known and own.score > 0.9 * own.known
        if not own.pairs:
            return False
        return not self._lesson.is_restyled or (not own.strays and own.score >= 0.9 * own.known)

    def _may_stand_for(self, records: OldRecords, proposal: Proposal, pairing: Pairing, cases: Cases) -> bool:
        """Known values prove where a value stands, but not that a record belongs or that a test should pass."""
        if not proposal.xpath:
            return True
        query, (case, old, element) = records.query, pairing.pairs[0]
        if records.is_elsewhere(case, element):
            return False
        is_test = not self._reader.inside[query.key]
        if not is_test and not _tests_a_state(query, element):
            return True
        if _keeps_its_words(query, proposal, case):
            return True
        text = bare(whole_text(old.result.source))
        if is_test and text and text == bare(whole_text(element)) and len(text_nodes(element)) == 1:
            return True  # a badge that says what it said
        if not self._lesson.is_restyled:
            return False
        lacking = sum(not olds for _, olds in cases)
        is_parted = min(lacking, pairing.known) > 1 and len(cases) >= 2 * PROVEN and not pairing.strays
        is_box = lacking > 0 and not pairing.strays and len(text_nodes(old.result.source)) > PROVEN
        has_content = (records.is_usual or is_box) and pairing.score > 0.5 * pairing.known
        return not is_test or has_content or (is_parted and len(pairing.pairs) >= 0.9 * pairing.known)

    def _worth(self, records: OldRecords, pairing: Pairing) -> float:
        """Among elements that hold the same records, the one in which most inner queries work as they are."""
        working = total = 0
        for _, old, element in spread(pairing.pairs, PROVEN):
            for key, results in self._reader.scope(element, records.query.key).inner.items():
                texts = [[bare(result.text) for result in side] for side in (old.result.inner[key], results)]
                working, total = working + (texts[0] == texts[1]), total + 1
        return round(pairing.score / max(pairing.known, 1) + 0.3 * working / max(total, 1), 2)

    def _without_strays(
        self, records: OldRecords, place: Place, pairing: Pairing, cases: Cases
    ) -> tuple[Place, Pairing]:
        if not pairing.strays or not place.xpath or not records.is_list:
            return place, pairing
        path, _ = narrowed(Path(0, place.xpath, None), [element for *_, element in pairing.pairs], pairing.strays, [])
        if re.search(r"'[^']*\d[^']*'", path.xpath.removeprefix(place.xpath)):
            return place, pairing  # it names one record, and no kind
        place = replace(place, xpath=path.xpath)
        return place, self._pairing(records, place, None, cases)

    def _with_other_design(
        self, records: OldRecords, place: Place, pairing: Pairing, cases: Cases
    ) -> tuple[Place, Pairing]:
        """Some records of a list, such as the first, may have mark-up of their own."""
        paired = {old.result for _, old, _ in pairing.pairs}
        left = [(case, [old for old in olds if old not in paired]) for case, olds in cases]
        if not records.is_list or place.is_run or not place.xpath or not any(olds for _, olds in left):
            return place, pairing
        best = place, pairing
        for proposal in proposals.for_scopes(records, left):
            if proposal.up == place.up and not proposal.is_run:
                both = replace(place, xpath=f"{place.xpath} | {proposal.xpath}")
                wider = self._pairing(records, both, None, cases)
                is_better = wider.score > best[1].score + 0.5 and len(wider.strays) <= len(pairing.strays)
                if is_better and not any(records.is_elsewhere(case, own) for case, _, own in wider.pairs):
                    best = both, wider
        return best

    def _boxed(self, records: OldRecords, place: Place, cases: Cases) -> Pairing:
        given = [[[box] for box in boxes([place], records.query, None, case.scopes, case.page)] for case, _ in cases]
        for case, _ in cases:
            case.page.forget_tree()
        return records.pair(cases, given)

    # Reads that no known record shows

    def _by_analogy(self, rules: list[Rule]) -> list[Rule]:
        """Queries that differ only in a caption or a name have moved alike."""
        by_key = {query.key: query for query in self._lesson.queries}
        for index, rule in enumerate(rules):
            models = (other for other in rules if other.evidence.kind == "confirmed" and not rule.evidence.is_proof)
            for model in models:
                if xpath := _adapted(model.places[0].xpath, by_key[model.read], by_key[rule.read]):
                    place = Place(xpath, model.places[0].up)
                    rules[index] = replace(rule, places=[place], evidence=Evidence("same words"))
                    break
        return rules


def _inner_case(records: OldRecords, case: Case, old: OldRecord, element: Element) -> Case:
    scopes = (element, *case.scopes)
    if records.is_list:
        return Case(old.result, scopes, old.page, case.page, old.result.source)
    return Case(old.result, scopes, old.page, case.page, case.old_record, case.up + 1)


def _varied(cases: Cases) -> Cases:
    """Some of them, with the rare values of a read that has few."""
    by_text = {olds[0].text: (case, olds) for case, olds in cases}
    rare = list(by_text.values()) if len(by_text) <= MOST_CASES // 3 else []
    return list({id(pair[0]): pair for pair in (*rare, *spread(cases, MOST_CASES))}.values())


def _tests_a_state(query: Query, element: Element) -> bool:
    """Whether an element has some of the classes that a query asks of it, and not all."""
    last_step = re.split(r"/(?![^\[]*\])", query.read.xpath)[-1]
    asked = set(proposals.names_in(replace(query, read=replace(query.read, xpath=last_step))))
    return set() < asked.intersection(element.get("class", "").split()) < asked and "not(" not in last_step


def _keeps_its_words(query: Query, proposal: Proposal, case: Case) -> bool:
    """Whether a place names what a query names and the page has lost, or else all that it names."""
    standing = {name for classes in case.page.tree.classes for name in classes.split()}
    asked = [name for name in proposals.names_in(query) if name not in standing] or proposals.names_in(query)
    named = proposals.names_in(replace(query, read=replace(query.read, xpath=proposal.xpath, variables={})))
    return bool(asked) and any(have_same_words(asked[-1], name, may_add=True) for name in named)


def _adapted(xpath: str, model: Query, query: Query) -> str:
    """The place of one query with the words of another, if the two differ in nothing else."""
    ours, theirs = ([text.strip() for text in literals_of(own.read)] for own in (model, query))
    frames = {re.sub(r"'[^']*'|\"[^\"]*\"", "", own.read.xpath) for own in (model, query)}
    differing = {pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]}
    if len(frames) > 1 or len(ours) != len(theirs) or len(differing) != 1:
        return ""
    [(old, new)] = differing
    quoted = rf"(?<=['\" ]){re.escape(old)}(?=:? ?['\"])"
    return re.sub(quoted, lambda _: new, xpath) if re.search(quoted, xpath) and not {"'", '"'} & set(new) else ""


def _with_relaxed_query(rule: Rule, query: Query, olds: Olds, cases: Sequence[Case]) -> Rule:
    """For a read that no known record shows: the end of its query, if that gave the same on all the old pages."""
    for proposal in list(proposals.relaxed(query))[::-1]:
        shorter = replace(query, read=replace(query.read, xpath=proposal.xpath))
        is_same = all(
            given(shorter, scope.source) == [own.source for own in scope.inner[query.key]] for scope, _ in olds
        )
        if is_same and not any(given(shorter, case.scopes[0]) for case in cases):
            return replace(rule, places=[*rule.places, proposal.place])
    return rule
