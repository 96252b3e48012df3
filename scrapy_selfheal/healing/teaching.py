"""Turns known pages that no longer work into a proof of the change, with the repair that they teach."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from time import monotonic

from msgspec.structs import replace

from ..checks.lost_data import lost_paths
from ..data.model import Moves
from ..data.names import have_same_words
from ..data.paths import Path, title_of
from ..deciding.item_labels import field_names, reads_of
from ..model.known import Rechecked, StoredPage, is_restyled, new_names, old_form
from ..model.page import Page
from ..page.limits import PageTooLarge, check_time
from ..page.tree import Element
from ..policy import PROVEN
from ..proof.absence import with_working_reads
from ..proof.item_keys import item_keys
from ..proof.learning import check, learn_rules
from ..proof.lesson import KnownPage, Lesson
from ..proof.model import Evidence, EvidenceKind, Proof, Query, ReadRule, Translation
from ..proof.moves import DataLesson, KnownData, learn_moves, refuted_moves, repeating_addresses
from ..proof.pages import ComparedPage
from ..proof.proposals import names_in
from ..proof.reading import queries_of
from ..proof.shells import with_shells
from ..store.state import Layout
from ..ways.renamed import RenamedPage
from ..ways.restoring import restore
from ..ways.task import Task
from ..ways.translating import edited, located_on, missing
from ..wrapper.model import Wrapper
from .questions import Question, of_misfit

_STABLE = 0.9  # the share of known records from which a field's values are not expected to change
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")


@dataclass(frozen=True)
class Teacher:
    """For the layouts of one template, with all their stored pages. It changes nothing, so it may run in a thread."""

    layouts: Sequence[Layout]
    old_pages: Sequence[StoredPage]
    task: Task

    def proof(self, question: Question, page: Page, pages: Sequence[Rechecked]) -> Proof:
        """Of the change that a page shows. `pages` show it too, and may be none."""
        changed = [page, *(known.new for known in pages)]
        names = frozenset.intersection(*(new_names(self.layouts, other) for other in changed))
        return self.with_repair(Proof([layout.key for layout in self.layouts], names, question.broken), pages)

    def with_repair(self, proof: Proof, pages: Sequence[Rechecked]) -> Proof:
        """A bare proof with the repair that some known pages teach, if they teach any."""
        if not pages or not self.task.known.policy.matches_slots:
            return proof
        with suppress(PageTooLarge):
            if self.task.diagnosis.lost:
                return self._of_data(proof, pages)
            if self._queries:
                return self._of_reads(proof, pages)
            return self._of_items(proof, pages)
        return proof

    def _timer(self) -> Callable[[], None]:
        """Raises `PageTooLarge` when it is called after the time that one piece of work may take."""
        return partial(check_time, monotonic() + self.task.known.policy.most_seconds)

    # JSON

    def _of_data(self, proof: Proof, pages: Sequence[Rechecked]) -> Proof:
        lost = {path for _, new in pages for path in self._lost_paths(new)}
        lesson = self._data_lesson(pages)
        learned = learn_moves(lesson, lost.union(self.task.diagnosis.lost))
        repeating = repeating_addresses({old.url: data for (old, _), data in zip(pages, lesson.pages, strict=True)})
        return replace(proof, moves=learned.moves or None, evidence=_by_title(learned.evidence), repeating=repeating)

    def _lost_paths(self, page: Page) -> tuple[Path, ...]:
        _, paths = lost_paths(self.layouts, page) or (None, ())
        return paths

    def _data_lesson(self, pages: Sequence[Rechecked]) -> DataLesson:
        profile = self.task.layout.data
        assert profile is not None
        known = [KnownData(old.read_data(), new.data) for old, new in pages]
        stored = [page.read_data() for page in self.old_pages]
        return DataLesson(profile, stored, known, self.task.known.policy.most_depth, self._timer())

    def with_known_data(self, proof: Proof, page: Page) -> Proof:
        """The proof of a change of JSON, with the moves that a known page shows and without those that it refutes."""
        old = old_form(page, self.old_pages)
        if old is None or not self.task.known.policy.matches_slots:
            return proof
        moves = proof.moves or Moves([], [])
        try:
            lesson = self._data_lesson([Rechecked(old, page)])
            refuted = refuted_moves(lesson, moves)
            learned = learn_moves(lesson, self.task.diagnosis.lost)
        except PageTooLarge:
            return proof
        kept = Moves([move for move in moves.fields if move.old not in refuted], moves.records)
        evidence = _merged_evidence(proof.evidence, _by_title(learned.evidence))
        evidence |= {title_of(path): learned.evidence.get(path, Evidence(EvidenceKind.LOST)) for path in refuted}
        return replace(proof, moves=kept.joined(learned.moves) or None, evidence=evidence)

    # Callbacks without reads

    def _of_items(self, proof: Proof, pages: Sequence[Rechecked]) -> Proof:
        for_items, evidence = {}, dict[str, Evidence]()
        for output in dict.fromkeys(name for layout in self.layouts for name in layout.filled):
            for wrapper in self.task.known.taught([output]):
                translation = self._translation_of(wrapper, pages)
                if _is_answered(translation):
                    for_items[output] = translation
                    evidence |= _confirmed(translation, field_names(wrapper))
        return replace(proof, for_items=for_items, evidence=evidence)

    def _translation_of(self, wrapper: Wrapper, pages: Sequence[Rechecked]) -> Translation:
        """A wrapper's rules stand in for the reads."""
        queries = [
            replace(query, width=0, read=replace(query.read, takes_markup=False))
            for query in queries_of(reads_of(wrapper), self._old_roots, ())
        ]
        lesson = dataclasses.replace(self._lesson(queries, pages), names=field_names(wrapper))
        return Translation(queries, learn_rules(lesson))

    # Reads

    def _of_reads(self, proof: Proof, pages: Sequence[Rechecked]) -> Proof:
        translation = Translation(self._queries, learn_rules(self._lesson(self._queries, pages)))
        is_weak = _is_weak(translation, pages)
        renamed = self._by_renaming(pages, is_needed=is_weak)
        if renamed and _is_as_good(renamed, translation, is_weak) and not self._is_refuted(renamed, translation):
            return replace(proof, evidence=_confirmed(renamed, self._fields))
        if not _is_answered(translation):
            return replace(proof, evidence=_refuting(translation, self._fields))
        translation = Translation(with_shells(self._queries, self._old_roots), translation.rules)
        translation = self._by_words(translation, [new for _, new in pages], pages)
        proven = self._proven(translation, pages)
        if not _is_answered(proven):
            return proof
        keys = item_keys(self._queries, [(self._compared[page], page.items) for page in self.old_pages])
        return replace(proof, translation=proven, item_keys=keys, evidence=_refuting(proven, self._fields))

    @cached_property
    def _queries(self) -> list[Query]:
        reads = {read.key: read for layout in self.layouts[::-1] for read in layout.reads}
        return queries_of(list(reads.values()), self._old_roots, self.old_pages[0].code.names)

    @property
    def _old_roots(self) -> list[Element]:
        return [page.root for page in self.old_pages]

    @cached_property
    def _compared(self) -> dict[Page, ComparedPage]:
        return {page: ComparedPage(page.root, page.url) for page in self.old_pages}

    @cached_property
    def _fields(self) -> dict[int, str]:
        """By read, the field that it goes into."""
        return {target.read: part.field for target in self.task.plan.targets for part in target.parts[:1]}

    def _lesson(
        self, queries: Sequence[Query], pages: Sequence[Rechecked], roots: Sequence[Element] | None = None
    ) -> Lesson:
        """`roots` stand in for the new pages' own trees."""
        roots = roots or [new.editable() for _, new in pages]
        known = [
            KnownPage(self._compared.get(old) or ComparedPage(old.root, old.url), ComparedPage(root, new.url))
            for (old, new), root in zip(pages, roots, strict=True)
        ]
        strings = pages[0].new.code.names
        date_formats = [name for name in strings if "%" in name]
        is_other = is_restyled(self.layouts[0], pages[0].new)
        old_pages = list(self._compared.values())
        return Lesson(queries, old_pages, known, is_other, self._fields, date_formats, self._timer(), strings)

    def _is_refuted(self, renamed: Translation, translation: Translation) -> bool:
        """Whether old names would give a field that known records have lost, and do not confirm there."""
        return not _refuting(translation, self._fields).keys() <= _confirmed(renamed, self._fields).keys()

    def _by_renaming(self, pages: Sequence[Rechecked], is_needed: bool) -> Translation | None:
        """How well it serves to put the old names back, if all have changed. That needs no reads to be right.

        Where it `is_needed`, it is enough that the callback then finds its content.
        """
        outline = self.task.outline
        if outline is None:
            return None
        roots = []
        for _, new in pages:
            renamed = RenamedPage.by_alignment(new, self.task.plan, outline, self._timer())
            if not (renamed.is_broad or (is_needed and renamed.serves_usual_reads)):
                return None
            roots.append(renamed.root)
        return Translation(self._queries, check(self._lesson(self._queries, pages, roots)))

    def _proven(self, translation: Translation, pages: Sequence[Rechecked]) -> Translation:
        """Restores the known pages. A read that does not then give what it gave before is left out."""
        roots = []
        for _, new in pages:
            written = edited(translation, new, self.layouts[0])
            roots.append(written.root if written else new.editable())
        checked = check(self._lesson(translation.queries, pages, roots))
        return Translation(translation.queries, _with_evidence(translation.rules, checked))

    # What later pages add to a translation

    def fitted(
        self, proof: Proof, page: Page, known: Sequence[Rechecked], may_ask_matcher: bool
    ) -> tuple[Proof, Question | None]:
        """A proof with what one more page teaches; and a question, if its translation does not fit that page.

        `known` are the changed known pages that this crawl has had, this one among them if it is one.
        """
        translation, refuted = proof.translation, frozenset[int]()
        if translation is None:
            return proof, None
        if self.task.known.policy.matches_slots:
            with suppress(PageTooLarge):
                if as_known := next((pair for pair in known if pair.new is page), None):
                    translation, refuted = self._with_known_page(translation, as_known, known)
                if may_ask_matcher:
                    translation = self._by_words(translation, [page], known)
        proof = replace(proof, translation=with_working_reads(translation, page.root))
        lacks = partial(self._lacking_reads, translation, checks_values=bool(refuted))
        return proof, of_misfit(self.layouts[0], proof, lacks, page) if lacks(page) else None

    def _lacking_reads(self, translation: Translation, page: Page, checks_values: bool) -> frozenset[int]:
        """Those for which a translation finds nothing on a page; and if it `checks_values`, other than known ones."""
        keys = frozenset(rule.read for rule in missing(translation.rules, [located_on(translation, page)]))
        if checks_values and (old := old_form(page, self.old_pages)):
            return keys | self._refuted(translation, Rechecked(old, page))
        return keys

    def _refuted(self, translation: Translation, known: Rechecked) -> frozenset[int]:
        """The reads whose proven places no longer give a known page's values."""
        checked = check(self._lesson(translation.queries, [known]), translation.rules)
        pairs = zip(translation.all_rules, Translation(translation.queries, checked).all_rules, strict=True)
        return frozenset(
            rule.read for rule, now in pairs if rule.evidence.is_proof and now.evidence.kind == EvidenceKind.LOST
        )

    def _with_known_page(
        self, translation: Translation, page: Rechecked, known: Sequence[Rechecked]
    ) -> tuple[Translation, frozenset[int]]:
        """With the places that one more known page shows; and the reads that it still speaks against."""
        refuted = self._refuted(translation, page)
        if not refuted and translation.is_whole:
            return translation, refuted
        learned = learn_rules(self._lesson(translation.queries, known), _without_thin(translation.rules, refuted))
        extended = Translation(translation.queries, _keeping(translation.rules, learned))
        return extended, self._refuted(extended, page)

    # Reads that known records cannot place

    def _by_words(self, translation: Translation, pages: Sequence[Page], known: Sequence[Rechecked]) -> Translation:
        """For reads that known records cannot place, what the matcher finds on some pages by its words is the label."""
        if not any(_is_open(rule, known) for rule in translation.all_rules):
            return translation
        matched = [Rechecked(restored, page) for page in pages if (restored := self._matched(page))]
        if not matched:
            return translation
        learned = learn_rules(self._lesson(translation.queries, matched), translation.rules)
        checked = check(self._lesson(translation.queries, known), learned) if known else learned
        rules = self._found_by_words(translation.rules, learned, checked, known)
        return Translation(translation.queries, list(rules))

    def _matched(self, page: Page) -> Page | None:
        """A page as the matcher restores it."""
        html = restore(dataclasses.replace(self.task, page=page)).html
        return page.with_html(html) if html else None

    def _found_by_words(
        self,
        rules: Sequence[ReadRule],
        learned: Sequence[ReadRule],
        checked: Sequence[ReadRule],
        known: Sequence[Rechecked],
    ) -> Iterator[ReadRule]:
        """The rules, each open one with its `learned` place. `checked` has what the `known` pages say of those."""
        for rule, new, tested in zip(rules, learned, checked, strict=True):
            if _is_open(rule, known) and self._may_take(rule, new, tested) and not _is_taken(new, rules):
                found = replace(new, evidence=Evidence(EvidenceKind.SAME_WORDS), is_usual=rule.is_usual)
            elif rule.places == new.places:
                found = rule
            else:
                yield rule
                continue
            yield replace(found, inner=list(self._found_by_words(rule.inner, new.inner, tested.inner, known)))

    def _may_take(self, rule: ReadRule, new: ReadRule, tested: ReadRule) -> bool:
        """Whether the matcher has shown a `new` place for a rule, which known pages have `tested` and not refuted."""
        if not new.evidence.is_proof or tested.evidence.kind == EvidenceKind.LOST:
            return False
        return tested.evidence.kind != EvidenceKind.SAME_WORDS or self._may_have_drifted(rule, new)

    def _may_have_drifted(self, rule: ReadRule, new: ReadRule) -> bool:
        """Whether known records may all have other values at a new place, which is still the read's."""
        if self._is_stable(rule):
            return False
        if rule.evidence.known <= 1:
            return True
        old_words, new_words = self._words_of_read(rule.read), _words_of_places(new)
        return any(have_same_words(old, word, may_add=True) for old in old_words for word in new_words)

    def _words_of_read(self, key: int) -> list[str]:
        """The names in its query, and that of its field."""
        query = next(query for query in self._queries if query.key == key)
        return [word for word in (*names_in(query), self._fields.get(key, "")) if word]

    def _is_stable(self, rule: ReadRule) -> bool:
        """Whether good crawls show that known records keep a read's value."""
        field = self._fields.get(rule.read, "")
        outputs = {target.subject.output for target in self.task.plan.targets}
        for baseline in self.task.known.state.baselines.values():
            for output in outputs:
                agreeing, compared = baseline.stability.get(output, {}).get(field, (0, 0))
                if compared and agreeing >= _STABLE * compared:
                    return True
        return False


def _words_of_places(rule: ReadRule) -> list[str]:
    return [word for place in rule.places for word in (place.caption, *_QUOTED.findall(place.xpath))]


def _is_taken(new: ReadRule, rules: Sequence[ReadRule]) -> bool:
    """Whether the first place of a new rule is the proven place of one of some others."""
    taken = {
        (place.xpath, place.up) for rule in rules if rule.evidence.is_proof for place in rule.places if place.xpath
    }
    return any((place.xpath, place.up) in taken for place in new.places[:1])


def _is_open(rule: ReadRule, known: Sequence[Rechecked]) -> bool:
    """Whether words may place a read. One that known records have lost needs those at hand, to check the place."""
    if rule.evidence.is_proof:
        return False
    return bool(known) or rule.evidence.known <= 1


# Evidence


def _by_title(evidence: Mapping[Path, Evidence]) -> dict[str, Evidence]:
    return {title_of(path): of_path for path, of_path in evidence.items()}


def _merged_evidence(earlier: Mapping[str, Evidence], later: Mapping[str, Evidence]) -> dict[str, Evidence]:
    """Of the later evidence only proofs count, and only where the earlier is none."""
    proofs = {name: evidence for name, evidence in later.items() if evidence.is_proof}
    return proofs | {name: evidence for name, evidence in earlier.items() if evidence.is_proof or name not in proofs}


def _confirmed(translation: Translation, names: Mapping[int, str]) -> dict[str, Evidence]:
    """By field, the evidence for those that known records confirm. `names` are the fields by read."""
    rules = (rule for rule in translation.value_rules if rule.read in names)
    return {names[rule.read]: rule.evidence for rule in rules if rule.evidence.kind == EvidenceKind.CONFIRMED}


def _refuting(translation: Translation, names: Mapping[int, str]) -> dict[str, Evidence]:
    """By field, of those that known records have lost. None counts unless some other shows that they are the same."""
    rules = [rule for rule in translation.value_rules if rule.read in names and not rule.only_text]
    if not any(rule.evidence.agreeing > 1 for rule in _with_kind(rules, EvidenceKind.CONFIRMED)):
        return {}
    return {names[rule.read]: rule.evidence for rule in _with_kind(rules, EvidenceKind.LOST) if rule.evidence.known > 1}


def _with_kind(rules: Sequence[ReadRule], kind: EvidenceKind) -> list[ReadRule]:
    """Those whose evidence is of one kind."""
    return [rule for rule in rules if rule.evidence.kind == kind]


def _is_weak(translation: Translation, pages: Sequence[Rechecked]) -> bool:
    """Whether it has lost a usual read; or rests on one page, and no single value needs its old white space."""
    if any(rule.is_composed for rule in translation.value_rules):
        return False  # old names would give the callback only a piece of that text
    single = (rule for rule in translation.value_rules if translation.by_key[rule.read].takes_one)
    needs_edges = any(place.rewriting.edges for rule in single for place in rule.places)
    lost_usual, _ = _losses(translation)
    return lost_usual > 0 or (len(pages) == 1 and not needs_edges)


def _is_as_good(renamed: Translation, translation: Translation, is_weak: bool) -> bool:
    """Beside a translation that `is_weak`, it is enough that known records speak no more against the old names."""
    if is_weak and _losses(renamed) <= _losses(translation):
        return True
    return _agreeing(renamed) >= _agreeing(translation) and _is_answered(renamed)


def _losses(translation: Translation) -> tuple[int, int]:
    """How many usual reads known records no longer have, and how many reads in all."""
    lost = _with_kind(translation.all_rules, EvidenceKind.LOST)
    return sum(rule.is_usual for rule in lost), len(lost)


def _agreeing(translation: Translation) -> int:
    return sum(rule.evidence.agreeing for rule in translation.value_rules)


def _is_answered(translation: Translation) -> bool:
    """Whether the known pages still have their old records. If most reads are lost, they have others now."""
    told = [rule for rule in translation.all_rules if rule.evidence.known and not rule.only_text]
    values = [rule for rule in told if rule in translation.value_rules] or told
    confirmed = len(_with_kind(values, EvidenceKind.CONFIRMED))
    return confirmed > 0 and 2 * confirmed >= len(values) + _unreached(translation)


def _unreached(translation: Translation) -> int:
    """How many values are read inside a usual scope that is lost, so that nothing could be said of them."""
    scopes = (rule for rule in _with_kind(translation.rules, EvidenceKind.LOST) if rule.is_usual)
    return sum(not inner.inner for scope in scopes for inner in scope.walk() if inner is not scope)


# Trees of rules


def _with_evidence(rules: Sequence[ReadRule], checked: Sequence[ReadRule]) -> list[ReadRule]:
    """The rules, of which those that have failed their check are lost."""
    proven = []
    for rule, tested in zip(rules, checked, strict=True):
        inner = _with_evidence(rule.inner, tested.inner)
        if rule.evidence.is_proof and rule.constant is None and tested.evidence.kind == EvidenceKind.LOST:
            rule = replace(rule, places=tested.places, evidence=tested.evidence)
        proven.append(replace(rule, inner=inner))
    return proven


def _without_thin(rules: Sequence[ReadRule], refuted: Collection[int]) -> list[ReadRule]:
    """A place that few records have shown, and that one more speaks against, is learned again from all of them."""
    kept = (rule for rule in rules if rule.read not in refuted or rule.evidence.agreeing >= PROVEN or rule.inner)
    return [replace(rule, inner=_without_thin(rule.inner, refuted)) for rule in kept]


def _keeping(rules: Sequence[ReadRule], learned: Sequence[ReadRule]) -> list[ReadRule]:
    """The learned rules where they are proven, and the earlier ones elsewhere."""
    kept = []
    for rule, new in zip(rules, learned, strict=True):
        if new.evidence.is_proof and rule.places == new.places:
            new = replace(new, inner=_keeping(rule.inner, new.inner))
        kept.append(new if new.evidence.is_proof else rule)
    return kept
