"""Restores a page with the translation that known pages have taught, and tells what was done."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ..model.finding import Edit, Finding, ForLearning, Verdict
from ..model.history import StoredVersion, StoredWrapper
from ..model.page import Page
from ..model.restoration import Restoration, Treatment
from ..outputs import Subject
from ..page.markup import to_html
from ..page.records import heads_around
from ..page.text import collapse, squeeze
from ..page.tree import Element, Source, element_of
from ..policy import CONFIRMED, KNOWN_PLACES, RUN
from ..proof.locating import locate
from ..proof.model import Proof, Rule, Translation
from ..proof.pages import ComparedPage
from ..proof.reading import Reader, Result
from ..proof.writing import Way, Ways, Written, write
from ..restore.plan import Group, Plan, Target
from ..restore.reading import PageReader, ReadRecord, on_page, row_of
from ..store.state import Action, FieldReport, Layout, Method
from ..values.fields import Row
from ..values.packing import examples
from ..values.patterns import cut
from ..wrapper.samples import Sample
from .harm import is_harmless, keeps_reads
from .task import Draft, Task

_CONFIDENCE = {"confirmed": CONFIRMED, "same words": 0.9, "untold": 0.9, "lost": 0.9}
_UNWRITTEN = "it was found, but the spider's query cannot be made to give it"


def located_on(translation: Translation, page: Page) -> Result:
    """On a copy of the page."""
    return locate(translation, ComparedPage(page.editable(), page.url))


def missing(rules: Sequence[Rule], scopes: Sequence[Result]) -> Iterator[Rule]:
    """The proven rules that give nothing in any of some scopes, though every old scope had a result."""
    for rule in rules:
        part = slice(None) if rule.position is None else slice(rule.position, rule.position + 1)
        results = [own for scope in scopes for own in scope.inner[rule.read][part] if own.source is not None]
        if results:
            yield from missing(rule.inner, results)
        elif rule.is_usual and rule.evidence.is_proof and rule.constant is None:
            yield rule


def edited(translation: Translation, page: Page, layout: Layout, ways: Ways) -> Written | None:
    """A copy of a page on which the queries give what is located there. `ways` have served a page like it."""
    meant = _differing(Reader(translation.queries).page(page.root), located_on(translation, page))
    return _written(translation, page, layout, ways, meant)


def _written(
    translation: Translation, page: Page, layout: Layout, ways: Ways, meant: Collection[int]
) -> Written | None:
    harmless = partial(keeps_reads, page, layout=layout, meant=meant)
    return write(Reader(translation.queries), partial(located_on, translation, page), harmless, ways)


def _by_query(scope: Result, found: dict[int, list[Result]] | None = None) -> dict[int, list[Result]]:
    found = defaultdict(list) if found is None else found
    for key, results in scope.inner.items():
        found[key] += results
        for result in results:
            _by_query(result, found)
    return found


def _differing(real: Result, located: Result) -> set[int]:
    """The queries that are to give something else than they do."""
    ours, theirs = _by_query(real), _by_query(located)
    return {key for key in {*ours, *theirs} if [own.text for own in ours[key]] != [own.text for own in theirs[key]]}


def translate(draft: Draft, task: Task) -> None:
    """The way that writes a page as its proof's translation says, if that serves it. Raises `CannotSplice`."""
    if not task.may_translate or task.proof is None:
        return
    translated = _Translated(task.page, task.proof, task)
    if restoration := translated.run(task.earlier_ways):
        draft.restoration, draft.steps, draft.is_translated = restoration, translated.steps, True


@dataclass(frozen=True)
class TranslationSteps:
    """What translating did to one page, without any of its values."""

    translation: Translation
    layout: Layout
    ways: Ways
    seen_marks: frozenset[int] | None  # as `Task` has them

    @property
    def classes(self) -> frozenset[int]:
        return frozenset()

    def edited(self, page: Page) -> Page | None:
        """None for a page that may teach more, or on which a usual read gives nothing."""
        translation = self.translation
        has_open_reads = not all(rule.evidence.is_proof for rule in translation.all_rules)
        if has_open_reads and self.seen_marks is not None and not page.captions <= self.seen_marks:
            return None
        located = located_on(translation, page)
        if any(missing(translation.rules, [located])):
            return None
        meant = _differing(Reader(translation.queries).page(page.root), located)
        written = _written(translation, page, self.layout, self.ways, meant) if meant else None
        if written is None or written.failed:
            return None
        restored = page.with_tree(written.root)
        return restored if is_harmless(page, restored, self.layout, meant) else None

    def gives_the_same(self, edited: Page, restoration: Restoration) -> bool:
        return edited.html == restoration.html


class _LocatedReader(PageReader):
    """Gives the records of a plan as they were located, with their places on the new layout."""

    def __init__(self, plan: Plan, located: Result) -> None:
        super().__init__(plan, located.source)
        self.cuts: dict[Element, str] = {}
        self._note(located)

    def _note(self, scope: Result) -> None:
        for key, results in scope.inner.items():
            self._results[key, scope.source] = [" " if own.source is None else own.source for own in results]
            for result in results:
                self.cuts |= {element_of(result.source): result.cut} if result.cut else {}
                self._note(result)

    def results(self, key: int, scope: Element) -> list[Source]:
        return self._results.get((key, scope), [])


class _Translated:
    def __init__(self, page: Page, proof: Proof, task: Task) -> None:
        assert proof.translation is not None
        translation, self._item_keys = proof.translation, proof.item_keys
        self._page, self._translation, self._task = page, translation, task
        self._layout, self._plan = task.layout, task.plan
        root = page.editable()
        self._origins = dict(zip(root.iter(), page.root.iter(), strict=False))
        self._located = locate(translation, ComparedPage(root, page.url))
        self._real = Reader(translation.queries).page(page.root)
        self._meant = _differing(self._real, self._located)
        self._failed: frozenset[int] = frozenset()
        self.steps: TranslationSteps | None = None  # once it has run, if all that known records had was written

    def run(self, ways: Ways) -> Restoration | None:
        page, layout = self._page, self._layout
        usual = [rule for rule in self._translation.rules if rule.is_usual and rule.evidence.is_proof]
        if 2 * len(list(missing(usual, [self._located]))) > len(usual) and not any(self._located.leaves()):
            return None
        if not self._meant:
            return Restoration(layout, Treatment.PASSED, misleading=self._task.diagnosis.misleading)
        written = _written(self._translation, page, layout, ways, self._meant)
        html = to_html(written.root, page.html) if written else page.html
        restored = page.with_html(html)
        if written is None or html == page.html or not is_harmless(page, restored, layout, self._meant):
            return None
        self._failed = written.failed
        method = _method(written.ways, self._translation)
        results = [result for group in self._plan.groups if (result := self._of_group(group, method))]
        results = results or [self._of_page(method)]
        unplanned = [rule for rule in self._left_out if rule.read not in {target.read for target in self._plan.targets}]
        results[0] = self._with_left_out(results[0], unplanned)
        is_complete = not self._failed and not any(result.lacking for result in results)
        settled = frozenset(layout.filled) if not self._left_out else frozenset[str]()
        if not self._left_out and not self._failed:
            self.steps = TranslationSteps(self._translation, layout, written.ways, self._task.seen_marks)
        return Restoration(
            layout,
            html=html,
            findings=tuple(results),
            is_complete=is_complete,
            root=restored.root,
            ways=written.ways,
            settled=settled,
            is_confirmed=all(
                rule.evidence.kind == "confirmed" for rule in self._translation.all_rules if _has_moved(rule)
            ),
            left_out=frozenset(
                key
                for rule in self._left_out
                if self._is_surely_left_out(rule)
                for key in self._item_keys.get(rule.read, ())
            ),
        )

    @cached_property
    def _left_out(self) -> list[Rule]:
        """The rules of the reads that known records had, and that the callback does not get."""
        given = _by_query(self._located)
        lost = (rule for rule in self._translation.all_rules if rule.evidence.kind == "lost")
        unwritten = (rule for rule in self._translation.value_rules if rule.read in self._failed)
        return [*(rule for rule in lost if rule.position is not None or not given[rule.read]), *unwritten]

    def _is_surely_left_out(self, rule: Rule) -> bool:
        """One known record may just have lost an optional value."""
        return rule.position is None and (rule.is_usual or rule.evidence.known > 1 or rule.read in self._failed)

    def _name(self, rule: Rule) -> str:
        targets = (target for target in self._plan.targets if _is_for(rule, target))
        read = self._translation.by_key[rule.read].read
        keys = ", ".join(self._item_keys.get(rule.read, ())[:RUN])
        return next((part.field for target in targets for part in target.parts), keys or read.css or read.xpath)

    def _report(self, rule: Rule, olds: Sequence[str]) -> FieldReport:
        part = (
            slice(None)
            if rule.position is None
            else slice(rule.position, None, self._translation.by_key[rule.read].width)
        )
        had, has = (_texts(_by_query(tree)[rule.read][part]) for tree in (self._real, self._located))
        title = self._translation.by_key[self._first_changed(rule.read)].read.title
        change = f"{title} now gives something else" if had else f"{title} no longer matches"
        evidence = rule.evidence.in_words if rule.evidence.is_proof else "the spider's own query finds it"
        action: Action = "replaced" if had else "filled"
        confidence = _CONFIDENCE[rule.evidence.kind]
        return FieldReport(action, examples(olds), examples(has), confidence, "", change, True, evidence)

    def _first_changed(self, key: int) -> int:
        """The outermost read of a chain that is broken."""
        outer = self._translation.by_key[key].read.scope
        return self._first_changed(outer) if outer in self._meant else key

    def _changed(self, rules: Sequence[Rule]) -> list[Rule]:
        given = _by_query(self._located)
        changed = (rule for rule in rules if rule.read in self._meant - self._failed and given[rule.read])
        return [rule for rule in changed if rule not in self._left_out]

    def _with_left_out(self, result: Finding, rules: Sequence[Rule]) -> Finding:
        reports, lacking = dict(result.fields), dict(result.lacking)
        for rule in rules:
            read, name = self._translation.by_key[rule.read].read, self._name(rule)
            why = _UNWRITTEN if rule.read in self._failed else rule.evidence.in_words
            reports[name] = FieldReport("unsure", reason=why, change=f"{read.title} no longer matches")
            if not self._task.known.state.may_lack(result.output, name):
                lacking[name] = 1.0
        return replace(
            result, fields=reports, lacking=lacking, verdict=Verdict.PARTLY_HEALED if lacking else result.verdict
        )

    def _of_page(self, method: Method) -> Finding:
        """For a page on which no wrapper has a value to tell of."""
        page = self._page
        reports = {self._name(rule): self._report(rule, []) for rule in self._changed(self._translation.value_rules)}
        finding = self._finding(self._layout.page_subject, None, reports, (Edit(list(reports), ""),), method)
        sample = Sample.of_rows(page.html, page.url, [], [])
        sample.skeleton = page.skeleton
        return finding.with_lesson(sample=sample)

    def _finding(
        self,
        subject: Subject,
        taught: StoredWrapper | None,
        reports: dict[str, FieldReport],
        edits: tuple[Edit, ...],
        method: Method,
    ) -> Finding:
        known = self._task.known
        repair = next(filter(self._is_repair_of_page, known.history(subject).repairs), None)
        for name in reports.keys() & known.output(subject.output).withheld:
            reports[name].old, reports[name].new = [], []
        used, fields = repair or taught, reports.keys() & (taught.wrapper.by_name if taught else ())
        return Finding(
            subject,
            Verdict.HEALED,
            edits,
            used.version if used else None,
            confidence=min((report.confidence or 1 for report in reports.values()), default=1),
            restored=method,
            incident="change",
            known_incident=repair.version.incident if repair else "",
            fields=reports,
            shifts=("content",) if method == "rewritten" else ("context",),
            detail=next((edit.change for edit in edits if edit.is_new), ""),
            lesson=ForLearning(trusted=repair is None or not fields <= set(repair.version.fields)),
        )

    def _is_repair_of_page(self, repair: StoredVersion) -> bool:
        if not isinstance(repair, StoredWrapper):
            return repair.has_classes_of(self._page)
        found = self._page.extraction(repair.wrapper)
        return bool(found.rows) and found.known_place_share >= KNOWN_PLACES

    def _of_group(self, group: Group, method: Method) -> Finding | None:
        """The result for one wrapper. Its repair is induced from the located values, for people and for `patch`."""
        taught = self._task.known.history(group.subject).taught
        targets = self._plan.targets_of(group)
        rules = [rule for rule in self._translation.value_rules if any(_is_for(rule, own) for own in targets.values())]
        changed = self._changed(rules)
        if not taught or not changed:
            return None
        parent = self._task.known.history(group.subject).taught_on(self._layout)
        reports = {}
        for rule in changed:
            for part in (part for target in targets.values() if _is_for(rule, target) for part in target.parts):
                model = parent.wrapper.by_name.get(part.field)
                reports[part.field] = self._report(rule, model.original_values.values if model else [])
        reader = _LocatedReader(self._plan, self._located)
        records = reader.records(group)
        edits = _edits(PageReader(self._plan, self._page.root).records(group), records, targets, reports)
        if not edits:
            return None
        result = replace(self._finding(group.subject, parent, reports, edits, method), records=len(records))
        result = self._with_left_out(result, [rule for rule in self._left_out if rule in rules])
        if not result.lesson.trusted:
            return result
        sample = self._sample(group, records, reader.cuts, parent)
        return result.with_lesson(
            sample=sample, traces=frozenset(name for row in sample.labels.places for name in row if row[name])
        )

    def _sample(
        self, group: Group, records: Sequence[ReadRecord], cuts: Mapping[Element, str], parent: StoredWrapper
    ) -> Sample:
        page, tree, targets = self._page, self._page.tree, self._plan.targets_of(group)
        rows: list[Row] = []
        for record in records:
            rows.append({name: [] for name in parent.wrapper.by_name})
            for name, cells in row_of(targets, record).items():
                for cell in cells if name in rows[-1] else ():
                    pattern = cuts.get(element_of(cell.source), "")
                    if pattern and not cell.cut and (texts := cut(pattern, cell.text)):
                        cell = cell._replace(text=texts[0], cut=pattern)
                    rows[-1][name] += filter(None, [on_page(cell, self._origin(element_of(cell.source)), tree)])
        scopes = (
            next((record.scopes[key] for key in group.records if str(record.scopes[key]).strip()), None)
            for record in records
        )
        nodes = [0 if scope is None else tree.index.get(self._origin(element_of(scope)), 0) for scope in scopes]
        sample = Sample.of_rows(page.html, page.url, heads_around(tree, nodes) if len(set(nodes)) > 1 else nodes, rows)
        sample.skeleton = page.skeleton
        return sample

    def _origin(self, element: Element) -> Element:
        """The real page's element. For the box around a run of siblings, the first of those."""
        while element not in self._origins and len(element):
            element = element[0]
        return self._origins.get(element, self._page.root)


def _has_moved(rule: Rule) -> bool:
    return rule.evidence.is_proof and any(place.xpath for place in rule.places)


def _is_for(rule: Rule, target: Target) -> bool:
    return rule.read == target.read and (None in (rule.position, target.position) or rule.position == target.position)


def _texts(results: Sequence[Result]) -> list[str]:
    return [text for result in results[:30] if (text := collapse(result.text))]


def _edits(
    given: Sequence[ReadRecord],
    located: Sequence[ReadRecord],
    targets: Mapping[int, Target],
    reports: Mapping[str, FieldReport],
) -> tuple[Edit, ...]:
    """What each record owes to the restoring. `given` are the records that the real page gives."""
    change = next(iter(reports.values())).change if reports else ""
    edits = []
    for row, record in enumerate(located):
        had = given[row].texts if len(given) == len(located) else {}
        differing = (
            n
            for n in targets
            if _said(record.texts[n]) != _said(had.get(n, []))
            or (
                had
                and record.texts[n]
                and targets[n].fields & {name for name, report in reports.items() if report.action == "replaced"}
            )
        )
        fields = [part.field for n in differing for part in targets[n].parts if part.field in reports]
        if fields:
            edits.append(Edit(list(dict.fromkeys(fields)), change, row, row if had else -1, is_new=not had))
    return tuple(edits)


def _said(texts: Sequence[tuple[str, Source]]) -> list[str]:
    return [squeeze(text) for text, _ in texts]


def _method(ways: Ways, translation: Translation) -> Method:
    if not {Way.GRAFT, Way.GRAFT_EACH, Way.MERGE}.isdisjoint(ways.values()):
        return "rebuilt"
    return "renamed" if any(place.xpath for rule in translation.all_rules for place in rule.places) else "rewritten"
