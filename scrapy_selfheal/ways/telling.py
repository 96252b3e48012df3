"""Tells what was done to a restored page: by field where that can be told, and else by query or by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import msgspec

from ..data.markup import place_in_data
from ..deciding.locate import Located
from ..model.finding import Edit, Finding, ForLearning, Verdict
from ..model.history import StoredVersion
from ..model.page import Page
from ..page.renaming import Renaming
from ..page.text import collapse, fold
from ..page.tree import whole_text
from ..policy import PROVEN
from ..restore.plan import Group, Plan
from ..store.state import FieldReport, Method, Output
from ..values.packing import examples
from ..wrapper.samples import Sample
from ..wrapper.suggestions import RECORDS
from .by_names import BY_NAMES, ByNames
from .task import Corrected, Task

_MOST_REPORTED = 8  # names of one page


@dataclass(frozen=True)
class Decided:
    group: Group
    located: Located
    finding: Finding
    by_names: bool = False

    @property
    def is_healed(self) -> bool:
        return bool(self.finding.edits) and self.finding.incident == "change" and not self.finding.doubt


class Teller:
    """Makes the findings of a page whose mark-up has been restored."""

    def __init__(self, page: Page, corrected: Corrected | None, task: Task, names: ByNames) -> None:
        self._real, self._corrected, self._names = page, corrected, names
        self._old, self._plan, self._state = task.layout, task.plan, task.known.state
        self._history = task.known.history(task.layout.page_subject)

    def corrections(self) -> dict[str, FieldReport]:
        plan, reads = self._plan, {read.key: read for read in self._old.reads}
        fields = {target.read: target.parts[0].field for target in plan.targets if target.parts}
        fields = {plan.by_key[key].scope: name for key, name in fields.items() if _is_only_read(plan, key)} | fields
        withheld = {name for output in self._state.outputs.values() for name in output.withheld}
        reports = {
            key if isinstance(key, str) else fields.get(key) or reads[key].css or reads[key].xpath: report
            for key, report in (self._corrected.reports if self._corrected else {}).items()
        }
        return _without_values(reports, withheld)

    def of_output(self, decided: Decided, method: Method, failed: frozenset[int]) -> Finding:
        result, plan = decided.finding, self._plan
        targets = plan.targets_of(decided.group)
        lost = {name for n in failed & targets.keys() for name in targets[n].fields}
        tops = {plan.chain(target.read)[0] for target in targets.values()}
        unknown = [
            plan.by_key[key]
            for key in (plan.flags if method == "rebuilt" and result.created else ())
            if plan.chain(key)[0] in tops or not (decided.group.records or decided.group.subject.is_next_link)
        ]
        withheld = self._state.outputs.get(result.output, Output("item")).withheld
        reports = _without_values(result.fields, withheld)
        why = "it was found, but the spider's query cannot be made to give it"
        reports |= {name: FieldReport("unsure", reason=why) for name in lost}
        reports |= {
            (read.css or read.xpath): FieldReport(
                "unsure", reason="its element has no text to look for", change=read.title
            )
            for read in unknown
        }
        lacking = {**result.lacking, **{(read.css or read.xpath): 1.0 for read in unknown}}
        if result.lesson.sample and method == "renamed" and self._names.renamed:
            result.lesson.sample.labels.renaming = self._names.renamed.renaming
        if result.lesson.sample and self._corrected:
            cells = [(name, own[0]) for row in decided.located.rows[:PROVEN] for name, own in row.items() if own]
            edited = {name for name, cell in cells if fold(cell.text) in self._corrected.texts}
            places = {name: place for name, cell in cells if (place := place_in_data(self._real.element(cell)))}
            result.lesson.sample.labels.corrected = sorted(edited.union(places, [RECORDS] if places else ()))
            for name in places.keys() & reports.keys():
                change = f"{reports[name].change}; the value is now {places[name]}".removeprefix("; ")
                reports[name] = msgspec.structs.replace(reports[name], change=change)
        verdict = Verdict.PARTLY_HEALED if lacking else result.verdict
        records = len(decided.located.case.given) + result.created
        result = replace(result, restored=method, records=records, detail=_cause(result))
        return replace(result, verdict=verdict, fields=reports, lacking=lacking)

    @cached_property
    def page_repair(self) -> StoredVersion | None:
        return next((stored for stored in self._history.versions if stored.has_classes_of(self._real)), None)

    def of_page(self, method: Method, reports: dict[str, FieldReport]) -> Finding:
        """For a page on which no wrapper has a value to tell of."""
        renamed, repair, page = self._names.renamed if method == "renamed" else None, self.page_repair, self._real
        for key, elements in list(self._names.gains.items())[:_MOST_REPORTED] if renamed else ():
            read, texts = self._plan.by_key[key], [collapse(whole_text(element)) for element in elements[:3]]
            change = f"{read.title} no longer matches"
            reports[read.css or read.xpath] = FieldReport("filled", [], examples(texts), 0.99, BY_NAMES.reason, change)
        if renamed and not reports:
            names = sorted(renamed.names.items(), key=lambda pair: page.code.names.isdisjoint(pair[0].split()))
            reason = "the old name was put back"
            reports = {old: FieldReport("filled", [old], [new], 0.99, reason) for old, new in names[:_MOST_REPORTED]}
        sample = Sample.of_rows(page.html, page.url, [], [])
        sample.labels.renaming, sample.skeleton = renamed.renaming if renamed else Renaming(), page.skeleton
        return Finding(
            self._old.page_subject,
            Verdict.HEALED,
            (Edit(list(reports), ""),),
            repair.version if repair else None,
            confidence=BY_NAMES.confidence,
            restored=method,
            incident="change",
            known_incident=repair.version.incident if repair else "",
            fields=reports,
            shifts=("content",) if method == "rewritten" else ("context",),
            lesson=ForLearning(sample=sample, trusted=repair is None or bool(renamed and not renamed.is_stored)),
        )


def _without_values(reports: Mapping[str, FieldReport], withheld: Collection[str]) -> dict[str, FieldReport]:
    blank = partial(msgspec.structs.replace, old=[], new=[])
    return {name: blank(report) if name in withheld else report for name, report in reports.items()}


def _is_only_read(plan: Plan, key: int) -> bool:
    return sum(read.scope == plan.by_key[key].scope for read in plan.reads) == 1


def _cause(result: Finding) -> str:
    return next((edit.change for edit in result.edits if edit.is_new), "")
