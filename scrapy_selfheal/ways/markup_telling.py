"""Tells what was done to a page's mark-up: by field where that can be told, and else by query or by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import msgspec

from ..data.markup import place_in_data
from ..model.finding import Edit, Finding, ForLearning, Verdict
from ..model.history import StoredVersion
from ..model.page import Page
from ..model.restoration import Restoration
from ..page.renaming import Renaming
from ..page.text import collapse, fold
from ..page.tree import whole_text
from ..reads.model import Read
from ..restore.plan import Group, Plan
from ..restore.reading import ReadText
from ..store.state import FieldReport, Method
from ..values.fields import Cell, Row
from ..values.packing import examples
from ..wrapper.suggestions import RECORDS
from .by_names import BY_NAMES, ByNames
from .markup_deciding import Decided, Decisions
from .markup_editing import MarkupEdit
from .renamed import RenamedPage
from .task import Corrected, Task
from .telling_parts import UNWRITTEN, cause_of_new_records, query_name, sample_of, shifts_of, without_values

Rewritten = Mapping[int, Sequence[tuple[ReadText, str]]]  # by target: the page's texts, each with its old form

_NONE_WRITTEN = "its values were found, but the spider's queries cannot be made to give them"
_MOST_REPORTED = 8  # queries or names of one page
_MOST_SHOWN = 3  # texts of one query
_PROBED_ROWS = 5  # the rows of a list share their mark-up, so the first few speak for all


class MarkupTeller:
    def __init__(self, page: Page, corrected: Corrected | None, task: Task, names: ByNames) -> None:
        self._page, self._corrected, self._names = page, corrected, names
        self._layout, self._plan, self._known = task.layout, task.plan, task.known

    def unrestored(self, decisions: Decisions) -> Restoration:
        findings = [
            decided.finding.without(decided.finding.edits, _NONE_WRITTEN) if decided.is_healed else decided.finding
            for decided in decisions.all
        ]
        unsure = self._unsure_outputs(decisions)
        return Restoration(self._layout, findings=tuple(findings), tried=decisions.findings, unsure=unsure)

    def _unsure_outputs(self, decisions: Decisions) -> frozenset[str]:
        """Those that the callback computes from reads which we could not find again, or which it filters."""
        found = {decided.subject for decided in decisions.healed}
        computed = (group for group in self._plan.groups if not group.subject.is_direct)
        return frozenset(group.subject.output for group in computed if group.subject not in found or group.is_filtered)

    def restored(self, proven: Page, decisions: Decisions, edit: MarkupEdit, rewritten: Rewritten) -> Restoration:
        findings = self._of_edit(edit, rewritten)
        is_complete = bool(self._plan.reads) and not edit.failed and not any(finding.lacking for finding in findings)
        if edit.healed or edit.method != "renamed":  # names alone outweigh what the wrappers made of the new ones
            findings += [decided.finding for decided in decisions.all if not decided.is_healed]
        return Restoration(
            self._layout,
            html=proven.html,
            root=proven.root,
            findings=tuple(findings),
            tried=decisions.findings,
            is_complete=is_complete,
        )

    def _of_edit(self, edit: MarkupEdit, rewritten: Rewritten) -> list[Finding]:
        """The first also tells of the corrections."""
        if edit.healed:
            first, *others = (self._of_output(decided, edit) for decided in edit.healed)
        else:
            first, others = self._of_page(edit.method, self._rewritings(rewritten) | self.corrections), []
        return [replace(first, fields={**self.corrections, **first.fields}), *others]

    # Corrections and old forms

    @cached_property
    def corrections(self) -> dict[str, FieldReport]:
        """Of what misled the callback and has been undone: by field, or else by query."""
        if self._corrected is None:
            return {}
        names: dict[int | str, str] = {read.key: query_name(read) for read in self._layout.reads}
        names.update(_fields_by_read(self._plan).items())
        reports = {names.get(key, str(key)): report for key, report in self._corrected.reports.items()}
        withheld = {name for output in self._known.state.outputs.values() for name in output.withheld}
        return without_values(reports, withheld)

    def _rewritings(self, rewritten: Rewritten) -> dict[str, FieldReport]:
        reports = {}
        for n, pairs in rewritten.items():
            target = self._plan.targets[n]
            reports[target.parts[0].field] = FieldReport(
                "replaced",
                examples([old_form for _, old_form in pairs]),
                examples([given.text for given, _ in pairs]),
                1.0,
                "it was written in its old form, and reads back the same",
                f"{self._plan.by_key[target.read].title} now gives its text in another form",
            )
        return reports

    # The finding for one wrapper

    def _of_output(self, decided: Decided, edit: MarkupEdit) -> Finding:
        finding = decided.finding
        flags = self._flags_of(decided.group) if edit.method == "rebuilt" and finding.created else []
        reports = without_values(finding.fields, self._known.output(finding.output).withheld)
        reports |= self._left_out(decided.group, edit.failed, flags)
        lacking = {**finding.lacking, **dict.fromkeys(map(query_name, flags), 1.0)}
        finding = replace(
            finding,
            verdict=Verdict.PARTLY_HEALED if lacking else finding.verdict,
            restored=edit.method,
            records=len(decided.located.case.given) + finding.created,
            fields=reports,
            lacking=lacking,
            detail=cause_of_new_records(finding.edits),
        )
        if finding.lesson.sample and (renamed := self._renamed(edit.method)):
            finding.lesson.sample.labels.renaming = renamed.renaming
        return self._with_corrected_places(finding, decided.located.rows)

    def _flags_of(self, group: Group) -> list[Read]:
        """The reads that test a group's records for an element without text, which no rebuilt record has."""
        plan = self._plan
        if not group.records and not group.subject.is_next_link:  # the whole page is its record
            return [plan.by_key[key] for key in plan.flags]
        tops = {plan.chain(target.read)[0] for target in plan.targets_of(group).values()}
        return [plan.by_key[key] for key in plan.flags if plan.chain(key)[0] in tops]

    def _left_out(self, group: Group, failed: frozenset[int], flags: Sequence[Read]) -> dict[str, FieldReport]:
        targets = self._plan.targets_of(group)
        unwritten = (name for n in failed & targets.keys() for name in targets[n].fields)
        reports = {name: FieldReport("unsure", reason=UNWRITTEN) for name in unwritten}
        no_text = "its element has no text to look for"
        return reports | {query_name(read): FieldReport("unsure", reason=no_text, change=read.title) for read in flags}

    def _with_corrected_places(self, finding: Finding, rows: Sequence[Row]) -> Finding:
        """Notes the fields that the real page does not have where they were found, as those that stand in its JSON."""
        sample, corrected = finding.lesson.sample, self._corrected
        if sample is None or corrected is None:
            return finding
        cells = _first_cells(rows[:_PROBED_ROWS])
        undone = {name for name, cell in cells if fold(cell.text) in corrected.texts}
        in_data = {name: place for name, cell in cells if (place := place_in_data(self._page.element(cell)))}
        sample.labels.corrected = sorted(undone.union(in_data, [RECORDS] if in_data else ()))
        return replace(finding, fields=_with_places(finding.fields, in_data))

    # The finding for the page

    @cached_property
    def page_repair(self) -> StoredVersion | None:
        """The stored version for the page as a whole that knows its class names."""
        versions = self._known.history(self._layout.page_subject).versions
        return next((stored for stored in versions if stored.has_classes_of(self._page)), None)

    def _of_page(self, method: Method, reports: dict[str, FieldReport]) -> Finding:
        """For a page on which no wrapper has a value to tell of."""
        renamed, repair = self._renamed(method), self.page_repair
        sample = sample_of(self._page)
        sample.labels.renaming = Renaming()
        has_news = repair is None
        if renamed:
            reports = (reports | self._gained_reads()) or self._names_put_back(renamed)
            sample.labels.renaming = renamed.renaming
            has_news |= not renamed.is_stored
        return Finding(
            self._layout.page_subject,
            Verdict.HEALED,
            (Edit(list(reports), ""),),
            repair.version if repair else None,
            confidence=BY_NAMES.confidence,
            restored=method,
            incident="change",
            known_incident=repair.version.incident if repair else "",
            fields=reports,
            shifts=shifts_of(method),
            lesson=ForLearning(sample=sample, trusted=has_news),
        )

    def _renamed(self, method: Method) -> RenamedPage | None:
        return self._names.renamed if method == "renamed" else None

    def _gained_reads(self) -> dict[str, FieldReport]:
        reports = {}
        for key, elements in islice(self._names.gains.items(), _MOST_REPORTED):
            read = self._plan.by_key[key]
            texts = examples([collapse(whole_text(element)) for element in elements[:_MOST_SHOWN]])
            change = f"{read.title} no longer matches"
            reports[query_name(read)] = FieldReport("filled", [], texts, BY_NAMES.confidence, BY_NAMES.reason, change)
        return reports

    def _names_put_back(self, renamed: RenamedPage) -> dict[str, FieldReport]:
        """Those that the callback's code spells out come first."""
        spelled = self._page.code.names
        old_names = sorted(renamed.names, key=lambda old: spelled.isdisjoint(old.split()))
        return {
            old: FieldReport("filled", [old], [renamed.names[old]], BY_NAMES.confidence, "the old name was put back")
            for old in old_names[:_MOST_REPORTED]
        }


def _fields_by_read(plan: Plan) -> dict[int, str]:
    """The field that each read goes into. A scope in which only one read is made counts for that read's field."""
    fields = {target.read: target.parts[0].field for target in plan.targets if target.parts}
    of_scopes = {plan.by_key[key].scope: name for key, name in fields.items() if _is_only_read(plan, key)}
    return of_scopes | fields


def _is_only_read(plan: Plan, key: int) -> bool:
    return sum(read.scope == plan.by_key[key].scope for read in plan.reads) == 1


def _first_cells(rows: Sequence[Row]) -> list[tuple[str, Cell]]:
    return [(name, cells[0]) for row in rows for name, cells in row.items() if cells]


def _with_places(reports: Mapping[str, FieldReport], places: Mapping[str, str]) -> dict[str, FieldReport]:
    """Reports that also say where in a page's JSON their fields now stand."""
    told = dict(reports)
    for name in places.keys() & reports.keys():
        change = f"{reports[name].change}; the value is now {places[name]}".removeprefix("; ")
        told[name] = msgspec.structs.replace(reports[name], change=change)
    return told
