"""The way that searches a changed page for its values, and gives them their old mark-up.

The callback's reads are made again, which shows what it would get. Those rows are set beside the located ones, as a
real output would be. What the spider is owed is then written into the page, by putting names back or by rebuilding, and
proven by the reads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..data.markup import hide_data
from ..deciding import locate
from ..deciding.case import Case, GivenTexts
from ..deciding.causes import Causes
from ..deciding.decide import decide
from ..deciding.no_data import has_other_address
from ..model.page import Page
from ..model.restoration import Restoration
from ..outputs import Subject
from ..page.markup import to_html
from ..page.text import spread
from ..page.tree import Element
from ..policy import PROVEN
from ..restore.plan import Group
from ..restore.planning import PARSING
from ..restore.reading import PageReader, row_of
from ..restore.rebuild import Grafted, Rebuilt, Wanted, WantedRecords, as_read, as_wanted, differing, keeps, rebuild
from ..restore.writing import TargetWriter, out_of_form, put_in_form
from ..store.state import FieldReport, Method
from ..values.fields import Row
from ..values.packing import examples
from .by_names import BY_NAMES, ByNames
from .by_reads import joined, rows_of, without_stand_ins
from .data_in_scripts import in_scripts_too
from .harm import is_harmless, keeps_reads
from .markup_steps import MarkupSteps
from .renamed import RenamedPage, Renamer
from .task import Corrected, Draft, Task, is_rolled_back, searches_markup
from .telling import Decided, Teller

_UNWRITTEN = "its values were found, but the spider's queries cannot be made to give them"


def write_old_markup(draft: Draft, task: Task) -> None:
    """If the page's JSON has been restored, this builds on that. Raises `CannotSplice`."""
    if not searches_markup(draft, task):
        return
    markup = in_scripts_too(partial(_attempt, draft, task), draft.page, draft.corrected, task)
    is_corrected = bool(markup.html and draft.corrected)
    left = (change for change in task.diagnosis.misleading if not (is_corrected and change.can_be_corrected))
    draft.restoration = _after_json(draft.restoration, replace(markup, misleading=tuple(left)))


def _attempt(draft: Draft, task: Task, corrected: Corrected | None) -> Restoration:
    attempt = _Attempt(draft.page, corrected, task)
    restoration = attempt.run()
    draft.steps = None if corrected or task.diagnosis.lost else attempt.steps
    if corrected is None:
        return restoration
    for finding in restoration.findings:
        if finding.lesson.sample:
            finding.lesson.sample.uncorrected = draft.page.html
    return replace(restoration, is_decoded_anew=corrected.is_decoded_anew)


def _after_json(json: Restoration, markup: Restoration) -> Restoration:
    if not json.html:
        return replace(markup, lost=json.lost)
    last = markup if markup.html else json
    return replace(
        markup,
        html=last.html,
        root=last.root,
        findings=json.findings + markup.findings,
        tried=json.tried + markup.tried,
        is_complete=json.is_complete and (markup.is_complete or not markup.tried),
        lost=json.lost,
    )


def _filled(records: Iterable[Wanted], target: int) -> int:
    return sum(bool(record.get(target)) for record in records)


class _Attempt:
    def __init__(self, page: Page, corrected: Corrected | None, task: Task) -> None:
        """All that follows is done to the corrected page, if there is one."""
        page = corrected.page if corrected else page
        self._real, self._old, self._plan = page, task.layout, task.plan
        self._task, self._history = task, task.known.history
        self._is_labelled = False  # a person has given the values of this layout, and they are the last word
        self._unwritten: set[int] = set()  # the targets whose old form cannot hold a value
        self._grafted: Grafted | None = None
        self._meant: set[int] = set()  # the keys of the reads that are to give something else
        self.steps: MarkupSteps | None = None  # once it has run, if stored repairs were all that it took
        self._reader = PageReader(self._plan, page.root)
        self._records = {group.subject: self._reader.records(group) for group in self._plan.groups}
        self._names = ByNames(page, task, self._reader)
        self._teller = Teller(page, corrected, task, self._names)

    def run(self) -> Restoration:
        groups = self._plan.groups or [Group(Subject(name), can_rebuild=False) for name in self._old.filled]
        cases = self._cases([group for group in groups if self._history(group.subject).taught])
        decided = [found for group, case in cases if (found := self._decide(group, case))]
        healed = [each for each in decided if each.is_healed]
        others = tuple(
            each.finding.without(each.finding.edits, _UNWRITTEN) if each.is_healed else each.finding for each in decided
        )
        tried = tuple(each.finding for each in decided)
        edited, method, failed = self._edited(healed)
        if edited is None and self._may_rename_alone(decided, len(cases) == len(groups)):
            assert self._names.renamed
            if self._keeps_what_works(self._names.renamed.for_callback, []):
                edited, method, healed = self._names.renamed.for_callback, "renamed", []
        healed = [each for each in healed if edited is not None and (each.group.can_rebuild or method == "renamed")]
        corrections = self._teller.corrections()
        if edited is None and corrections:
            edited, method = PageReader(self._plan, self._real.editable()), "corrected"
        self._meant = self._reads_of(differing(edited, as_read(self._reader)) if edited else ())
        edited, rewritten = self._in_old_forms(edited)
        if edited is None or (proven := self._proven(edited)) is None:
            return Restoration(self._old, findings=others, tried=tried, unsure=self._unsure(decided))
        method = method or "rewritten"
        failed |= self._unwritten if method == "rebuilt" else set()
        results = [self._teller.of_output(each, method, failed) for each in healed]
        results = results or [self._teller.of_page(method, rewritten | corrections)]
        results[0] = replace(results[0], fields={**corrections, **results[0].fields})
        is_complete = bool(self._plan.reads) and not failed and not any(result.lacking for result in results)
        unhealed = (each.finding for each in decided if not each.is_healed and not (method == "renamed" and not healed))
        restoration = Restoration(
            self._old,
            html=proven.html,
            root=proven.root,
            findings=(*results, *unhealed),
            tried=tried,
            is_complete=is_complete,
        )
        if not failed:
            self.steps = self._steps(healed, method, bool(rewritten))
        return restoration

    def _steps(self, healed: Sequence[Decided], method: Method, rewrites: bool) -> MarkupSteps | None:
        renamed, grafted = self._names.renamed if method == "renamed" else None, self._grafted
        if (renamed and not renamed.is_stored) or self._old.heirs.get(self._real.code.fingerprint):
            return None
        filled = {self._plan.targets[n].subject for n in grafted.filled} if grafted else set()
        wrappers = {each.group.subject: each.located.source.wrapper for each in healed if each.group.subject in filled}
        done = {each.group.subject: {name for edit in each.finding.edits for name in edit.fields} for each in healed}
        idle = [
            (layout.wrapper, fields)
            for group in (self._plan.groups if grafted or not renamed else ())
            for layout in self._history(group.subject).wrappers
            if layout.wrapper is wrappers.get(group.subject, layout.wrapper)
            if (fields := frozenset(layout.version.healed).difference(done.get(group.subject, ())))
        ]
        renaming, is_sparing = (renamed.renaming, renamed.is_sparing) if renamed else (None, False)
        return MarkupSteps(self._old, self._plan, renaming, is_sparing, grafted, wrappers, idle, rewrites, self._meant)

    def _unsure(self, decided: Sequence[Decided]) -> frozenset[str]:
        """The outputs that the callback computes from reads which we could not find again, or which it filters."""
        found = {each.group.subject for each in decided if each.is_healed}
        own = (group for group in self._plan.groups if not group.subject.is_direct)
        return frozenset(group.subject.output for group in own if group.subject not in found or group.is_filtered)

    # What the callback would give

    def _cases(self, groups: Sequence[Group]) -> list[tuple[Group, Case]]:
        """The callback itself will skip, filter and mask, so nothing is held back for its choices."""
        tables = [self._given(group) for group in groups]
        # An edited spider that needs this layout reads it as the layout's own spider did.
        code = replace(self._real.code, fingerprint=self._old.code)
        cases = (
            Case.of(group.subject, self._real, given, self._task.known)
            for group, given in zip(groups, tables, strict=True)
        )
        return [
            (group, replace(case, code=code, gave_anything=any(tables)))
            for group, case in zip(groups, cases, strict=True)
        ]

    def _given(self, group: Group) -> GivenTexts:
        wrapper = self._history(group.subject).taught_on(self._old).wrapper
        if self._plan.reads:
            return GivenTexts(
                wrapper, rows_of(self._plan, group, self._records[group.subject], wrapper), self._real.base
            )
        # Without reads, the callback is taken to get what stands in the places that its wrapper knows.
        found = self._real.extraction(wrapper)
        kept = {field for field, is_known in found.places.items() if is_known and field not in found.misheaded}
        rows = [{field: row[field] for field in kept} for row in found.rows if any(map(row.get, kept))]
        return GivenTexts(wrapper, rows, self._real.base)

    # Locate and decide

    def _decide(self, group: Group, case: Case) -> Decided | None:
        causes = Causes(case)
        if causes.none or has_other_address(replace(case, gave_anything=False)):
            return None
        located, needs_recovery = locate.extract(case, causes)
        self._is_labelled |= bool(located.rows) and located.source.from_labels
        by_names = self._names.locate(group, case) if needs_recovery and not self._is_labelled else None
        renamed = self._names.renamed if by_names else None
        is_enough = by_names and renamed and (renamed.is_broad or renamed.is_stored or not self._plan.reads)
        if by_names and is_enough and case.history.taught[0].wrapper.required_names <= by_names.recovered.found.keys():
            located = by_names
        elif needs_recovery and self._plan.reads:
            if not self._is_labelled and self._names.renamed:
                located = replace(located, align=self._names.renamed.aligned)
            located = joined(by_names, locate.recover(located))
        elif needs_recovery:
            if by_names is None:
                return None
            located = by_names
        if not (renamed and renamed.is_broad):
            targets = self._plan.targets_of(group).values()
            located = without_stand_ins(located, targets, causes.is_calm, case.progress.worked > 0)
        is_by_names = by_names is not None and located.heads is by_names.heads
        return Decided(group, located, decide(located, causes), is_by_names)

    def _may_rename_alone(self, decided: Sequence[Decided], are_all_wrapped: bool) -> bool:
        is_enough = self._names.is_enough_alone(are_all_wrapped, self._teller.page_repair is not None)
        return is_enough and not self._is_labelled and not self._is_rolled_back(decided)

    def _is_rolled_back(self, decided: Sequence[Decided]) -> bool:
        names = [self._old.page_subject, *(each.group.subject for each in decided)]
        return is_rolled_back(self._task, names, self._real)

    # Edit and prove

    def _edited(self, healed: Sequence[Decided]) -> tuple[PageReader | None, Method | None, frozenset[int]]:
        """The tree on which the callback finds what was decided; how it was made; the targets that are left out."""
        plan, nothing = self._plan, (None, None, frozenset[int]())
        if not healed:
            return nothing
        renamed = None if self._is_labelled else self._names.renamed
        if not plan.reads:
            return (renamed.for_callback, "renamed", frozenset()) if renamed and self._names.is_sure else nothing
        given = as_read(self._reader)
        wanted = given | {each.group.subject: self._wanted(each) for each in healed}
        fixed = {each.group.subject for each in healed if not each.group.can_rebuild}
        if renamed and self._names.gains and self._keeps_what_works(reader := renamed.for_callback, healed):
            wrong = differing(reader, wanted)
            if self._names.is_sure and wrong:
                wanted, wrong = self._beyond_names(renamed, wanted, wrong, healed)
            if not wrong:
                return reader, "renamed", frozenset()
            if self._names.is_sure:
                rebuilt = self._rebuilt(reader, renamed.fresh, wanted)
                return (rebuilt.reader, "renamed", rebuilt.failed) if rebuilt else (reader, "renamed", frozenset(wrong))
        wanted |= {name: given[name] for name in fixed}
        if not differing(self._reader, wanted):
            return nothing
        rebuilt = self._rebuilt(self._reader, self._real.editable, wanted)
        return (rebuilt.reader, "rebuilt", rebuilt.failed) if rebuilt else nothing

    def _reads_of(self, targets: Iterable[int]) -> set[int]:
        return {self._plan.targets[n].read for n in targets}

    def _keeps_what_works(self, renamed: PageReader, healed: Sequence[Decided]) -> bool:
        """Whether the old names leave alone what the reads give, once the columns are under their old headings."""
        assert self._names.renamed
        before = self._reader
        if tables := self._names.renamed.renaming.tables:
            Renamer(self._real, self._plan).order_columns(root := self._real.editable(), tables)
            before = PageReader(self._plan, root)
        overruled = {
            n
            for each in healed
            for n, target in self._plan.targets_of(each.group).items()
            for name in target.fields & each.finding.fields.keys()
            if each.finding.fields[name].action in ("replaced", "removed")
        }
        return keeps(before, renamed, but_for=overruled)

    def _rebuilt(self, reader: PageReader, fresh: Callable[[], Element], wanted: WantedRecords) -> Rebuilt | None:
        meant = self._reads_of(differing(self._reader, wanted))
        rebuilt = rebuild(reader, fresh, wanted, partial(keeps_reads, self._real, layout=self._old, meant=meant))
        self._grafted = rebuilt.grafted if rebuilt else None
        return rebuilt

    def _beyond_names(
        self, renamed: RenamedPage, wanted: Mapping[Subject, list[Wanted]], wrong: set[int], healed: Sequence[Decided]
    ) -> tuple[dict[Subject, list[Wanted]], set[int]]:
        """What the renamed page gives, with the values that only the matcher found; and the targets of those."""
        records = as_read(renamed.for_callback)
        for each in healed:
            name, findings = each.group.subject, each.located.recovered.found
            targets = self._plan.targets_of(each.group)
            matched = [
                n
                for n in wrong & targets.keys()
                if any(findings.get(field, BY_NAMES) is not BY_NAMES for field in targets[n].fields)
            ]
            by_names = each.by_names
            if each.located.source.renaming and not each.located.by_recovery:
                # The repair's rules only imitate its names, and so they add nothing but what those leave empty.
                by_names = len(records[name]) >= len(wanted[name])
                matched = [n for n in matched if _filled(wanted[name], n) > _filled(records[name], n)]
            if each.group.can_rebuild and by_names and len(records[name]) == len(wanted[name]):
                pairs = zip(records[name], wanted[name], strict=True)
                records[name] = [own | {n: other.get(n, []) for n in matched} for own, other in pairs]
            elif each.group.can_rebuild and not by_names:
                records[name] = wanted[name]
        return records, differing(renamed.for_callback, records)

    def _wanted(self, decided: Decided) -> list[Wanted]:
        """The records that the callback is given anyway, with the decision's edits."""
        located, targets = decided.located, self._plan.targets_of(decided.group)
        writers = {
            n: TargetWriter(self._plan, target, located.rows, self._real.base, self._real.element)
            for n, target in targets.items()
        }
        records = list(map(as_wanted, self._records[decided.group.subject]))
        added: dict[int, list[Wanted]] = {}
        for edit in decided.finding.edits:
            row: Row = located.rows[edit.row]
            if edit.is_new:
                added.setdefault(edit.index, []).append({n: writer.texts(row) for n, writer in writers.items()})
                continue
            own = row_of(targets, self._records[decided.group.subject][edit.index])
            own |= {name: row.get(name, []) for name in edit.fields}
            for n, target in targets.items():
                if not target.written_fields.isdisjoint(edit.fields):
                    records[edit.index][n] = writers[n].texts(own)
        for n, writer in writers.items():
            fields = targets[n].written_fields
            rows = (located.rows[edit.row] for edit in decided.finding.edits if not fields.isdisjoint(edit.fields))
            if any(any(map(row.get, fields)) and not writer.texts(row) for row in spread(list(rows), PROVEN)):
                self._unwritten.add(n)
        following = ([record, *added.get(index, ())] for index, record in enumerate(records))
        return [*added.get(-1, ()), *(record for run in following for record in run)]

    def _in_old_forms(self, edited: PageReader | None) -> tuple[PageReader | None, dict[str, FieldReport]]:
        """Write in the old form what the callback still finds. A tree that needs no other edit must prove the need."""
        page, plan = self._real, self._plan
        has_worked = self._task.known.has_worked([self._old.page_subject.output]) and not self._teller.page_repair
        is_doubtful = has_worked or self._old.items < PROVEN or PARSING.isdisjoint(page.code.names)
        if edited is None and (
            is_doubtful or self._is_rolled_back(()) or not any(out_of_form(self._reader, self._reader, page.base))
        ):
            return None, {}
        edited = edited or PageReader(plan, page.editable())
        if changes := dict(out_of_form(edited, self._reader, page.base)):
            put_in_form(changes)
            self._meant |= self._reads_of(changes)
            edited = PageReader(plan, edited.root)
        return edited, {
            plan.targets[n].parts[0].field: FieldReport(
                "replaced",
                examples([text for _, text in pairs]),
                examples([given.text for given, _ in pairs]),
                1.0,
                "it was written in its old form, and reads back the same",
                f"{plan.by_key[plan.targets[n].read].title} now gives its text in another form",
            )
            for n, pairs in changes.items()
        }

    def _proven(self, reader: PageReader) -> Page | None:
        """The page as text, if that gives what the tree does, and changes nothing else for the callback."""
        wanted = as_read(reader)
        hide_data(reader.root)
        page = self._real.with_html(to_html(reader.root, self._real.html))
        if differing(PageReader(self._plan, page.root), wanted):
            return None
        return page if is_harmless(self._as_given(), page, self._old, self._meant) else None

    def _as_given(self) -> Page:
        """The page before this edit, without the data that was shown on it for our own search."""
        root = self._real.editable()
        return self._real.with_tree(root) if hide_data(root) else self._real
