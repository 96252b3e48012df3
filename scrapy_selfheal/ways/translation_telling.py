"""Tells what translating has done to a page: a finding for each wrapper, or else one for the page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..model.finding import Edit, Finding, ForLearning, Verdict
from ..model.history import StoredVersion, StoredWrapper
from ..model.page import Page
from ..model.restoration import Restoration
from ..outputs import Subject
from ..page.text import collapse, squeeze
from ..page.tree import Element, Source, element_of
from ..policy import CONFIRMED, KNOWN_PLACES
from ..proof.model import EvidenceKind, ReadRule, Translation
from ..proof.reading import Result
from ..proof.writing import Way, Written
from ..reads.model import Read
from ..restore.plan import Group, Plan, Target
from ..restore.reading import PageReader, ReadRecord, ReadText, row_of
from ..store.state import FieldReport, Method
from ..values.fields import Cell, Row
from ..values.packing import examples
from ..values.patterns import cut
from ..wrapper.samples import Sample
from .page_copy import PageCopy, record_heads
from .task import Task
from .telling_parts import UNWRITTEN, cause_of_new_records, query_name, sample_of, shifts_of, without_values

ByQuery = defaultdict[int, list[Result]]  # all the results on a page, by the key of their query

_UNCONFIRMED = 0.9  # the confidence in a place that no known record has confirmed
_MOST_NAMED_KEYS = 3  # of items, in the name under which a read is reported
_MOST_SHOWN = 30  # results of a read, from which its examples are taken


@dataclass(frozen=True)
class Translated:
    """One page that a translation has been written into."""

    translation: Translation
    copy: PageCopy
    located: Result  # on `copy`
    given: ByQuery  # by the real page
    wanted: ByQuery  # as they were located
    meant: set[int]  # the keys of the queries for which those two differ
    written: Written

    @cached_property
    def method(self) -> Method:
        is_grafted = not {Way.GRAFT, Way.GRAFT_EACH, Way.MERGE}.isdisjoint(self.written.ways.values())
        if is_grafted or any(rule.is_composed for rule in self.translation.all_rules):
            return "rebuilt"
        return "renamed" if any(map(_has_new_place, self.translation.all_rules)) else "rewritten"

    @property
    def is_confirmed(self) -> bool:
        """Whether known records have confirmed every new place."""
        moved = (rule for rule in self.translation.all_rules if rule.evidence.is_proof and _has_new_place(rule))
        return all(rule.evidence.kind == EvidenceKind.CONFIRMED for rule in moved)


class TranslationTeller:
    def __init__(self, translated: Translated, task: Task) -> None:
        self._translated, self._translation = translated, translated.translation
        self._failed = translated.written.failed
        self._task, self._page, self._plan, self._known = task, task.page, task.plan, task.known

    def restoration(self, restored: Page) -> Restoration:
        findings, layout = self._findings(), self._task.layout
        surely_left_out = filter(self._is_surely_left_out, self.left_out)
        return Restoration(
            layout,
            html=restored.html,
            root=restored.root,
            findings=findings,
            is_complete=not self._failed and not any(finding.lacking for finding in findings),
            ways=self._translated.written.ways,
            settled=frozenset(() if self.left_out else layout.filled),
            is_confirmed=self._translated.is_confirmed,
            left_out=frozenset(key for rule in surely_left_out for key in self._item_keys(rule)),
        )

    # What the callback does not get

    @cached_property
    def left_out(self) -> list[ReadRule]:
        """The rules of the reads that known records had, and that the callback does not get."""
        wanted = self._translated.wanted
        lost = (rule for rule in self._translation.all_rules if rule.evidence.kind == EvidenceKind.LOST)
        unwritten = (rule for rule in self._translation.value_rules if rule.read in self._failed)
        return [*(rule for rule in lost if rule.position is not None or not wanted[rule.read]), *unwritten]

    def _is_surely_left_out(self, rule: ReadRule) -> bool:
        """One known record may just have lost an optional value."""
        if rule.position is not None or not self._is_lacking(rule):
            return False
        return rule.is_usual or rule.evidence.known > 1 or rule.read in self._failed

    def _is_lacking(self, rule: ReadRule) -> bool:
        """Whether a read that is left out is broken, and not one for which this page may have nothing."""
        return not rule.may_be_given_up or rule.read in self._failed

    def _with_left_out(self, finding: Finding, rules: Iterable[ReadRule]) -> Finding:
        reports, lacking = dict(finding.fields), dict(finding.lacking)
        for rule in filter(self._is_lacking, rules):
            name, change = self._name(rule), f"{self._read(rule.read).title} no longer matches"
            reason = UNWRITTEN if rule.read in self._failed else rule.evidence.in_words
            reports[name] = FieldReport("unsure", reason=reason, change=change)
            if not self._known.state.may_lack(finding.output, name):
                lacking[name] = 1.0
        verdict = Verdict.PARTLY_HEALED if lacking else finding.verdict
        return replace(finding, fields=reports, lacking=lacking, verdict=verdict)

    # Findings

    def _findings(self) -> tuple[Finding, ...]:
        """The first also tells of the reads that are left out, and that no wrapper is for."""
        of_groups = [finding for group in self._plan.groups if (finding := self._of_group(group))]
        first, *others = of_groups or [self._of_page()]
        planned = {target.read for target in self._plan.targets}
        return self._with_left_out(first, [rule for rule in self.left_out if rule.read not in planned]), *others

    def _of_group(self, group: Group) -> Finding | None:
        """For one wrapper. Its repair is induced from the located values, for people and for `patch`."""
        history, targets = self._known.history(group.subject), self._plan.targets_of(group)
        rules = [rule for rule in self._translation.value_rules if _fields_of(rule, targets.values())]
        changed = self._changed(rules)
        if not history.taught or not changed:
            return None
        taught = history.taught_on(self._task.layout)
        reports = self._reports_by_field(changed, targets, taught)
        reader = _LocatedReader(self._plan, self._translated.located)
        records = reader.records(group)
        edits = _edits(PageReader(self._plan, self._page.root).records(group), records, targets, reports)
        if not edits:
            return None
        finding = replace(self._finding(group.subject, taught, reports, edits), records=len(records))
        finding = self._with_left_out(finding, [rule for rule in self.left_out if rule in rules])
        if any(rule.is_composed for rule in rules):  # a wrapper would learn one piece for the whole
            return finding.with_lesson(trusted=False)
        if not finding.lesson.trusted:
            return finding
        sample = self._sample(group, reader, taught)
        return finding.with_lesson(sample=sample, traces=_placed_fields(sample))

    def _of_page(self) -> Finding:
        """For a page on which no wrapper has a value to tell of."""
        reports = {self._name(rule): self._report(rule, []) for rule in self._changed(self._translation.value_rules)}
        finding = self._finding(self._task.layout.page_subject, None, reports, (Edit(list(reports), ""),))
        return finding.with_lesson(sample=sample_of(self._page))

    def _finding(
        self, subject: Subject, taught: StoredWrapper | None, reports: dict[str, FieldReport], edits: tuple[Edit, ...]
    ) -> Finding:
        method = self._translated.method
        finding = Finding(
            subject,
            Verdict.HEALED,
            edits,
            taught.version if taught else None,
            confidence=min((report.confidence or 1 for report in reports.values()), default=1),
            restored=method,
            incident="change",
            fields=without_values(reports, self._known.output(subject.output).withheld),
            shifts=shifts_of(method),
            detail=cause_of_new_records(edits),
            lesson=ForLearning(trusted=True),
        )
        repair = next(filter(self._is_repair_of_page, self._known.history(subject).repairs), None)
        if repair is None:
            return finding
        fields = reports.keys() & (taught.wrapper.by_name if taught else ())
        finding = replace(finding, version=repair.version, known_incident=repair.version.incident)
        return finding.with_lesson(trusted=not fields.issubset(repair.version.fields))

    def _is_repair_of_page(self, repair: StoredVersion) -> bool:
        if not isinstance(repair, StoredWrapper):
            return repair.has_classes_of(self._page)
        found = self._page.extraction(repair.wrapper)
        return bool(found.rows) and found.known_place_share >= KNOWN_PLACES

    # Reports

    def _changed(self, rules: Sequence[ReadRule]) -> list[ReadRule]:
        """The rules whose reads give other results on the restored page."""
        rewritten = self._translated.meant - self._failed
        changed = (rule for rule in rules if rule.read in rewritten and self._translated.wanted[rule.read])
        return [rule for rule in changed if rule not in self.left_out]

    def _reports_by_field(
        self, rules: Sequence[ReadRule], targets: Mapping[int, Target], taught: StoredWrapper
    ) -> dict[str, FieldReport]:
        reports = {}
        for rule in rules:
            for name in _fields_of(rule, targets.values()):
                model = taught.wrapper.by_name.get(name)
                reports[name] = self._report(rule, model.original_values.values if model else [])
        return reports

    def _report(self, rule: ReadRule, old_values: Sequence[str]) -> FieldReport:
        title = self._read(self._outermost_changed(rule.read)).title
        gave_some = bool(self._texts(rule, self._translated.given))
        return FieldReport(
            "replaced" if gave_some else "filled",
            examples(old_values),
            examples(self._texts(rule, self._translated.wanted)),
            CONFIRMED if rule.evidence.kind == EvidenceKind.CONFIRMED else _UNCONFIRMED,
            change=f"{title} now gives something else" if gave_some else f"{title} no longer matches",
            is_unpaired=True,
            evidence=rule.evidence.in_words if rule.evidence.is_proof else "the spider's own query finds it",
        )

    def _texts(self, rule: ReadRule, by_query: ByQuery) -> list[str]:
        results = by_query[rule.read]
        if rule.position is not None:
            results = results[rule.position :: self._translation.by_key[rule.read].width]
        return [text for result in results[:_MOST_SHOWN] if (text := collapse(result.text))]

    def _outermost_changed(self, key: int) -> int:
        """The read at which a chain of reads has broken."""
        outer = self._read(key).scope
        return self._outermost_changed(outer) if outer in self._translated.meant else key

    def _name(self, rule: ReadRule) -> str:
        """That of its field; or else of the items' keys that are made of it; or else of its query."""
        if fields := _fields_of(rule, self._plan.targets):
            return fields[0]
        return ", ".join(self._item_keys(rule)[:_MOST_NAMED_KEYS]) or query_name(self._read(rule.read))

    def _item_keys(self, rule: ReadRule) -> list[str]:
        assert self._task.proof is not None
        return self._task.proof.item_keys.get(rule.read, [])

    def _read(self, key: int) -> Read:
        return self._translation.by_key[key].read

    # What a repair is learned from

    def _sample(self, group: Group, reader: _LocatedReader, taught: StoredWrapper) -> Sample:
        targets, records = self._plan.targets_of(group), reader.records(group)
        rows = [self._real_row(row_of(targets, record), reader, taught) for record in records]
        nodes = [self._real_node(group, record) for record in records]
        return sample_of(self._page, record_heads(self._page.tree, nodes), rows)

    def _real_row(self, row: Row, reader: _LocatedReader, taught: StoredWrapper) -> Row:
        """With all of a wrapper's fields and no others, each in its places on the real page."""
        real_row = {}
        for name in taught.wrapper.by_name:
            cells = (self._translated.copy.real_cell(reader.as_cut(cell)) for cell in row.get(name, ()))
            real_row[name] = [cell for cell in cells if cell]
        return real_row

    def _real_node(self, group: Group, record: ReadRecord) -> int:
        for key in group.records:
            if str(record.scopes[key]).strip():
                return self._translated.copy.real_node(element_of(record.scopes[key]))
        return 0


class _LocatedReader(PageReader):
    """Gives the records of a plan as they were located, with their places on the new layout."""

    def __init__(self, plan: Plan, located: Result) -> None:
        super().__init__(plan, located.source)
        self._located: dict[tuple[int, Element], list[Source]] = {}
        self._cuts: dict[Element, str] = {}
        self._note(located)

    def _note(self, scope: Result) -> None:
        for key, results in scope.inner.items():
            self._located[key, scope.source] = [" " if result.source is None else result.source for result in results]
            for result in results:
                if result.cut:
                    self._cuts[element_of(result.source)] = result.cut
                self._note(result)

    def results(self, key: int, scope: Element) -> list[Source]:
        return self._located.get((key, scope), [])

    def as_cut(self, cell: Cell) -> Cell:
        """A cell with only that part of its text which the translation has cut out."""
        pattern = self._cuts.get(element_of(cell.source))
        if pattern and not cell.cut and (texts := cut(pattern, cell.text)):
            return cell._replace(text=texts[0], cut=pattern)
        return cell


def _has_new_place(rule: ReadRule) -> bool:
    return any(place.xpath for place in rule.places)


def _fields_of(rule: ReadRule, targets: Iterable[Target]) -> list[str]:
    """The fields that are made of what a rule gives."""
    return [part.field for target in targets if _is_for(rule, target) for part in target.parts]


def _is_for(rule: ReadRule, target: Target) -> bool:
    return rule.read == target.read and (None in (rule.position, target.position) or rule.position == target.position)


def _placed_fields(sample: Sample) -> frozenset[str]:
    return frozenset(name for row in sample.labels.places for name, places in row.items() if places)


def _edits(
    given: Sequence[ReadRecord],
    located: Sequence[ReadRecord],
    targets: Mapping[int, Target],
    reports: Mapping[str, FieldReport],
) -> tuple[Edit, ...]:
    """What each record owes to the restoring. `given` are the records that the real page gives."""
    change = next(iter(reports.values())).change
    edits = []
    for row, record in enumerate(located):
        had = given[row].texts if len(given) == len(located) else {}
        fields = [name for name in _changed_fields(had, record.texts, targets, reports) if name in reports]
        if fields:
            edits.append(Edit(fields, change, row, row if had else -1, is_new=not had))
    return tuple(edits)


def _changed_fields(
    had: Mapping[int, Sequence[ReadText]],
    has: Mapping[int, Sequence[ReadText]],
    targets: Mapping[int, Target],
    reports: Mapping[str, FieldReport],
) -> list[str]:
    """Of one record, whose texts are by target. A replaced field counts also where its words have stayed."""
    replaced = {name for name, report in reports.items() if report.action == "replaced"}
    fields: list[str] = []
    for n, target in targets.items():
        is_replaced = had and has[n] and target.fields & replaced
        if is_replaced or _squeezed(has[n]) != _squeezed(had.get(n, [])):
            fields += (part.field for part in target.parts)
    return list(dict.fromkeys(fields))


def _squeezed(texts: Sequence[ReadText]) -> list[str]:
    return [squeeze(given.text) for given in texts]
