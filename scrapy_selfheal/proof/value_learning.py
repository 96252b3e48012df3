"""Learns the place of one read that gives texts, and how those must be rewritten."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from lxml import etree
from msgspec.structs import replace

from ..data.names import have_same_words
from ..page.text import DIGITS, collapse, spread
from ..page.tree import Source, element_of, text_nodes
from ..reads.evaluator import is_attribute
from ..reads.syntax import literals_in, literals_of
from ..values.pieces import TextForm
from . import chrome, proposals
from .agreement import OldValues, PlaceTally
from .composing import has_other_words
from .lesson import Lesson
from .locating import selected, values_at, values_of, words_beside
from .model import OLD_PLACE, Evidence, EvidenceKind, Place, ReadRule
from .old_texts import forms_of, has_pieces_of
from .pages import Cases, ScopeCase, bare
from .piece_learning import PieceLearner
from .proposals import PlaceProposal
from .reading import Result
from .rewriting import RewritingLearner, TextPair, learn_table
from .sales import is_former
from .same_line import place_by_words

MOST_CASES = 30  # with a value, and as many without
_MOST_PLACES = 3  # of one rule
_MOST_SOURCES = 200  # of a new place in one scope
_MOST_PASSED_OVER = 20  # blank or former ones, before the one value that a read takes
_SEEN_RESULTS = 5  # that show whether a read's results are former values, or which caption they have
_CHROME_PAIRS = 10  # in which added parts are looked for
_MANY_RECORDS = 10  # with which even short values agree by more than chance
_NEARLY_ALL = 0.9  # the share of known records that must have a text for a table to be learned
_SHORT_TEXT, _SHORT_FACT = 2, 5  # characters that two members of a list may share by chance
_TELLING = 4  # characters of agreeing values, which are then no accident
_CLEAR_LEAD = 0.02  # by which a costlier place must beat a cheaper one


class _Found(NamedTuple):
    """A place, and what it gives on the known pages."""

    place: Place
    tally: PlaceTally
    given: list[list[Result]]  # for each case


class ValueLearner:
    """Learns or checks the rule for one read that gives texts, or for one position among its results."""

    def __init__(self, lesson: Lesson, values: OldValues, position: int | None, cases: Cases) -> None:
        self._lesson, self._values, self._position, self._cases = lesson, values, position, cases
        query = self._query = values.query
        self._name = f"{lesson.names.get(query.key, '')} {proposals.words_of(query)} {values.caption}"
        spelled = literals_of(query.read)
        self._rewriter = RewritingLearner(values.texts, values.are_links, spelled, lesson.date_formats)
        self._by_sources: dict[object, _Found] = {}

    @property
    def _is_always_blank(self) -> bool:
        """Whether it is a position that only keeps the others in their places."""
        return self._position is not None and not self._values.texts

    def checked(self, was: ReadRule | None) -> ReadRule:
        """A rule, or else the read's own query, with the evidence that the known pages give."""
        rule = was or self._rule([OLD_PLACE], Evidence(EvidenceKind.UNTOLD))
        if rule.constant is not None or self._is_always_blank:
            return replace(rule, constant=rule.constant or " ")
        return replace(rule, evidence=self._evidence(self._by_rule(rule), is_old_place=True))

    def has_only_drifted(self) -> bool:
        """Whether the read's own query gives every known record its old value, or a new one of the usual kind.

        Another column may have values of that kind too, so it takes the old caption, or old values in many records.
        """
        tally = self._found(OLD_PLACE, self._cases).tally
        if tally.agreeing + tally.drifted < tally.known:
            return False
        return tally.holds or bool(self._values.caption and self._values.are_figures)

    def extended(self, was: ReadRule) -> ReadRule:
        """A proven rule with more places, for records in which it finds nothing."""
        if was.constant is not None:
            return was
        return replace(was, places=self._with_others(was.places, self._by_rule(was))[0])

    def _by_rule(self, rule: ReadRule) -> _Found:
        given = [values_of(rule, self._query, case.scopes, case.page) for case, _ in self._cases]
        return _Found(rule.places[0], self._values.tally(self._cases, given), given)

    def learned(self) -> ReadRule:
        """The best rule that the known pages prove; or else the read's own query, with what they say of that."""
        if self._is_always_blank:
            return replace(self._rule([OLD_PLACE], Evidence(EvidenceKind.SAME_WORDS)), constant=" ")
        unchanged = self._fitted(OLD_PLACE, self._cases)
        if not unchanged.tally.known:
            return self._rule([OLD_PLACE], Evidence(EvidenceKind.UNTOLD))
        best = unchanged if self._is_final(unchanged.tally) else self._best(self._cases, unchanged)
        best = self._from_pieces(best, unchanged)
        evidence = self._evidence(best, is_old_place=not best.place.xpath)
        if evidence.kind != EvidenceKind.CONFIRMED:
            best = self._by_table() or best
            evidence = self._evidence(best, is_old_place=not best.place.xpath)
            if place := self._same_line(best, unchanged):
                return self._rule([place], Evidence(EvidenceKind.SAME_WORDS, 0, unchanged.tally.known))
        if not evidence.is_proof:
            return self._rule([OLD_PLACE], self._evidence(unchanged, is_old_place=True))
        places, tally = self._with_others([best.place], best)
        if len(places) > 1:
            evidence = Evidence(EvidenceKind.CONFIRMED, tally.agreeing, tally.known)
        # A query that gave nothing cannot mislead, and still serves where the old mark-up is left.
        return self._rule(places if any(unchanged.given) else [*places, OLD_PLACE], evidence)

    def _rule(self, places: list[Place], evidence: Evidence) -> ReadRule:
        values = self._values
        texts = set(map(bare, values.texts))
        is_constant = len(texts) == 1 < len(values.texts) and not values.are_figures and not values.are_links
        is_constant = is_constant and not all(map(_names_its_link, values.results[:_SEEN_RESULTS]))
        return ReadRule(
            self._query.key,
            evidence,
            places,
            self._position,
            is_usual=values.is_usual and not any(place.leads_on for place in places),
            needs_digit=values.are_figures and len(texts) > 1 and all(map(DIGITS.search, texts)),
            only_text=texts.pop() if is_constant else "",
            may_be_struck=any(is_former(result.source) for result in values.results[:MOST_CASES]),
        )

    def _is_final(self, unchanged: PlaceTally) -> bool:
        """A query that gives a value of its usual form, under its usual words, is never overruled."""
        if unchanged.is_perfect:
            return True
        if not self._lesson.is_restyled:
            return unchanged.agreeing > 0 or unchanged.may_be_drift
        return unchanged.may_be_drift and self._values.are_figures

    def _evidence(self, found: _Found, is_old_place: bool) -> Evidence:
        tally = found.tally
        if not tally.known:
            return Evidence(EvidenceKind.UNTOLD)
        if tally.holds and (is_old_place or self._is_telling(found)):
            return Evidence(EvidenceKind.CONFIRMED, tally.agreeing, tally.known)
        if is_old_place and tally.may_be_drift:
            return Evidence(EvidenceKind.SAME_WORDS, tally.agreeing, tally.known)
        return Evidence(EvidenceKind.LOST, 0, tally.known)

    def _is_telling(self, found: _Found) -> bool:
        """A lone '0' or 'Yes' may stand in another field's place by chance, unless that has the read's words."""
        said = found.tally.values
        if len("".join(said)) >= _TELLING and (len(said) > 1 or self._is_alone(said)):
            return True
        if self._values.caption and found.place.caption == self._values.caption:
            return True
        named = literals_in(found.place.xpath)
        asked = [*proposals.names_in(self._query), self._lesson.names.get(self._query.key, "")]
        is_named = any(have_same_words(old, new.strip(), may_add=True) for old in filter(None, asked) for new in named)
        return is_named or (len(said) > 1 and found.tally.agreeing >= _MANY_RECORDS)

    def _is_alone(self, said: Collection[str]) -> bool:
        """Whether a value is long, or stands only once in its record."""
        [value] = said
        case = next(case for case, olds in self._cases if olds)
        record, tree = case.page.tree.index[case.record], case.page.tree
        places = {
            ref.node
            for ref in case.page.refs(value)
            if tree.holds(record, ref.node)
            and not tree.boilerplate[ref.node]
            and not tree.hidden[ref.node]
            and not ref.is_attribute
        }
        return len(value) > 2 * _TELLING or len(places) <= 1

    # Trying places

    def _sources(self, place: Place, cases: Cases) -> list[list[Source]]:
        """For each case, the nodes at a place. A new place gives no former values, unless the read did."""
        most = 1 if self._query.takes_one or self._position is not None else None
        seen = _MOST_PASSED_OVER if most else _MOST_SOURCES
        given = []
        for case, _ in cases:
            sources = selected(place, self._query, self._position, case.scopes, case.page, seen)
            if place.xpath and not self._gave_former_values:
                sources = [source for source in sources if not is_former(source)]
            given.append(sources[:most])
        return given

    @cached_property
    def _gave_former_values(self) -> bool:
        return any(is_former(result.source) for result in self._values.results[:_SEEN_RESULTS])

    def _found(self, place: Place, cases: Cases, sources: Sequence[list[Source]] | None = None) -> _Found:
        pairs = zip(cases, self._sources(place, cases) if sources is None else sources, strict=True)
        given = [values_at(place, self._query, nodes, case.page) for (case, _), nodes in pairs]
        return _Found(place, self._values.tally(cases, given), given)

    def _fitted(self, place: Place, cases: Cases) -> _Found:
        """A place with what its texts need to be what they were."""
        sources = self._sources(place, cases)
        outcome = (id(cases), *(tuple(map(_identity, nodes)) for nodes in sources))
        if outcome not in self._by_sources:
            found = self._found(place, cases, sources)
            if found.tally.given and not found.tally.is_perfect:
                found = self._rewritten(self._without_chrome(found, cases, sources), cases, sources)
            self._by_sources[outcome] = found
        known = self._by_sources[outcome]
        return known._replace(place=replace(known.place, xpath=place.xpath, up=place.up))

    def _pairs(self, found: _Found, cases: Cases) -> Iterator[tuple[ScopeCase, Result, Result]]:
        """Old results with the new ones that may be the same."""
        for (case, olds), news in zip(cases, found.given, strict=True):
            if len(olds) == len(news) == 1:
                yield case, olds[0], news[0]
                continue
            for index, new in enumerate(news[:MOST_CASES]):
                said = case.page.facts(new.source)
                alike = [old for old in olds[: 2 * MOST_CASES] if _are_alike(case, old, new, said)]
                yield from ((case, old, new) for old in (alike or olds[index:] * (len(olds) == len(news)))[:1])

    def _without_chrome(self, found: _Found, cases: Cases, sources: Sequence[list[Source]]) -> _Found:
        """A place without the parts that the new layout adds to its texts, as far as more records then agree."""
        pairs = [(old.source, new.source) for _, old, new in self._pairs(found, cases) if etree.iselement(new.source)]
        is_flat = all(len(text_nodes(old.source)) == 1 for old in self._values.results)
        is_flat &= not self._query.read.takes_markup and any(len(text_nodes(new)) > 1 for _, new in pairs)
        found = found._replace(place=replace(found.place, is_flat=is_flat))
        for xpath, text in chrome.proposals(spread(pairs, _CHROME_PAIRS)):
            if xpath not in found.place.chrome:
                without = self._found(replace(found.place, chrome=found.place.chrome | {xpath: text}), cases, sources)
                found = without if without.tally.score > found.tally.score else found
        return found

    def _rewritten(self, found: _Found, cases: Cases, sources: Sequence[list[Source]]) -> _Found:
        """A place with a rewriting of its texts, if more records then agree."""
        pairs = self._to_rewrite(list(self._pairs(found, cases)))
        if not pairs:
            return found
        texts = [TextPair(old.text, new.text, case.page.base) for case, old, new in spread(pairs, 2 * MOST_CASES)]
        rewriting = self._rewriter.learn(texts)
        is_own_attribute = not found.place.xpath and any(is_attribute(new.source) for _, _, new in pairs)
        if is_own_attribute and rewriting.cut and not rewriting.form:
            return found  # an id has no caption, so all of it counts
        other = self._found(replace(found.place, rewriting=rewriting), cases, sources)
        return other if other.tally.score > found.tally.score else found

    def _to_rewrite(self, pairs: list[tuple[ScopeCase, Result, Result]]) -> list[tuple[ScopeCase, Result, Result]]:
        """A rewritten text loses its inner mark-up. So texts that had any are rewritten only if most of them differ."""
        if self._query.kind != "element" or all(len(text_nodes(old.source)) <= 1 for _, old, _ in pairs):
            return pairs
        differing = [(case, old, new) for case, old, new in pairs if bare(old.text) != bare(new.text)]
        return differing if 2 * len(differing) > len(pairs) and not self._query.read.takes_markup else []

    def _best(self, cases: Cases, best: _Found) -> _Found:
        """The cheapest place with which most records agree."""
        for proposal in proposals.for_values(self._values, cases, self._name):
            self._lesson.check_time()
            found = self._fitted(proposal.place, cases)
            if found.tally.score > best.tally.score + _CLEAR_LEAD and not self._is_anothers(found):
                best = found
            if best.tally.is_perfect:
                break
        return best._replace(place=self._with_caption(best))

    def _is_anothers(self, found: _Found) -> bool:
        """Whether a place has a caption that stood beside the read's own on the old pages."""
        first = next((results[0] for results in found.given if results), None)
        caption = words_beside(first.source) if first and self._values.caption else ""
        if not caption or have_same_words(self._values.caption, caption, may_add=True):
            return False
        return any(bare(caption) in page.facts(page.root) for page in self._lesson.old_pages)

    def _with_caption(self, found: _Found) -> Place:
        captions = [words_beside(result.source) for results in found.given for result in results[:_SEEN_RESULTS]]
        is_steady = len(set(captions)) == 1 and len(found.tally.values) > 1 and not self._values.is_list
        return replace(found.place, caption=captions[0]) if is_steady and found.place.xpath else found.place

    def _with_others(self, places: Sequence[Place], first: _Found) -> tuple[list[Place], PlaceTally]:
        """Records for which the first place gives nothing may have their value in another."""
        places, given = list(places), first.given
        while len(places) < _MOST_PLACES and (self._lesson.is_restyled or first.place.xpath):
            other = self._other_place([pair for pair, results in zip(self._cases, given, strict=True) if not results])
            if other is None:
                break
            places.append(other.place)
            more = iter(other.given)
            given = [results or next(more) for results in given]
        return places, self._values.tally(self._cases, given)

    def _other_place(self, left: Cases) -> _Found | None:
        """A new place that the cases which are left without a value confirm."""
        if not any(olds for _, olds in left):
            return None
        other = self._best(left, _Found(OLD_PLACE, PlaceTally(), []))
        return other if other.tally.holds and other.place.xpath and self._is_telling(other) else None

    # Texts in pieces

    @cached_property
    def _forms(self) -> list[TextForm]:
        values = self._values
        if values.is_list or values.are_links or self._query.read.takes_markup:
            return []
        return list(forms_of(values.texts, self._lesson.strings))

    def _keeps_its_form(self, unchanged: _Found) -> bool:
        """Whether the read's own query still gives a text with all the kinds of piece that its old ones had."""
        texts = [collapse(results[0].text) for results in unchanged.given if results]
        return any(has_pieces_of(form, text) for form in self._forms[:1] for text in texts)

    def _from_pieces(self, best: _Found, unchanged: _Found) -> _Found:
        """A text that is put together, where most records agree with that, and not with the `best` whole text."""
        if 2 * best.tally.agreeing > best.tally.known and not self._may_write_a_value(best.place):
            return best
        if self._is_final(unchanged.tally) and self._keeps_its_form(unchanged):
            return best
        for form in self._forms:
            if place := PieceLearner(self._lesson, self._values, form, self._name).place(self._cases):
                found = self._by_rule(self._rule([place], Evidence(EvidenceKind.UNTOLD)))
                if 2 * found.tally.agreeing > found.tally.known and self._is_telling(found):
                    return found
        return best

    def _may_write_a_value(self, place: Place) -> bool:
        """Whether a place's rewriting adds the words of a lone old text, which may have been a title."""
        rewriting, texts = place.rewriting, set(self._values.texts)
        is_reframed = bool(rewriting.form or rewriting.before or rewriting.after)
        return is_reframed and len(texts) == 1 and has_other_words(collapse(texts.pop()))

    def _same_line(self, best: _Found, unchanged: _Found) -> Place | None:
        """For a lone text, whose one known value may have drifted. Several that all disagree refute any place."""
        if len(self._cases) > 1 or best.tally.agreeing or self._position is not None or self._keeps_its_form(unchanged):
            return None
        return place_by_words(self._values, self._forms, self._cases[0][0])

    def _by_table(self) -> _Found | None:
        """For a few texts that the new layout words otherwise, such as captions in another language."""
        has_few_texts = 2 * len(set(self._values.texts)) <= len(self._values.texts)
        if len(self._cases) < _MANY_RECORDS or self._values.is_list or not has_few_texts:
            return None
        for proposal in [PlaceProposal(0, ""), *proposals.for_a_few_values(self._cases, self._name)]:
            plain = self._found(proposal.place, self._cases)
            pairs = [TextPair(old.text, new.text, "") for _, old, new in self._pairs(plain, self._cases)]
            if len(pairs) >= _NEARLY_ALL * plain.tally.known and (table := learn_table(pairs)):
                return self._found(replace(proposal.place, rewriting=table), self._cases)
        return None


def _names_its_link(result: Result) -> bool:
    """Whether a text stands in a link whose address spells it, as a category does. Other records have other ones."""
    addresses = element_of(result.source).xpath("ancestor-or-self::a/@href")
    return any(bare(result.text) in bare(unquote(address)) for address in addresses)


def _identity(source: Source) -> object:
    """What tells a node from others. Two texts that say the same would be equal."""
    if isinstance(source, str):
        text: Source = source
        return text.getparent(), text.attrname, text.is_tail
    return source


def _are_alike(case: ScopeCase, old: Result, new: Result, said: frozenset[str]) -> bool:
    short, long = sorted((bare(old.text), bare(new.text)), key=len)
    if len(short) > _SHORT_TEXT and short in long:
        return True
    return any(len(fact) > _SHORT_FACT for fact in case.old_page.facts(old.source) & said)
