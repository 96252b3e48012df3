"""Restores a changed page before its callback runs.

The callback's reads are made again, which shows what it would give. That goes through the same steps as a real output:
locate and decide. The edits are then made to the page, by putting names back or by rebuilding, and proven by the reads.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import msgspec

from ..data.markup import hide_data
from ..page.fingerprints import resemblance
from ..page.limits import CannotSplice, PageTooLarge
from ..page.markup import to_html
from ..page.text import spread
from ..page.tree import Element
from ..policy import PROVEN, SAME_LAYOUT
from ..restore.plan import Group, is_reads, served_output
from ..restore.planning import PARSING
from ..restore.reading import PageReader, row_of
from ..restore.rebuild import Grafted, Rebuilt, Wanted, WantedRecords, as_read, as_wanted, differing, keeps, rebuild
from ..restore.writing import TargetWriter, out_of_form, put_in_form
from ..store.state import FieldReport, Method, Output, output_kind
from ..values.fields import Row
from ..values.packing import examples
from ..wrapper.items import convert_rows, make_items
from . import locate
from .by_names import BY_NAMES, ByNames
from .by_reads import joined, rows_of, without_stand_ins
from .changes import Changes
from .correcting import Corrected, correct
from .data_in_scripts import in_scripts_too
from .decide import decide
from .harm import is_harmless, keeps_reads
from .history import OutputContext
from .links import leads_astray
from .no_data import has_other_address
from .page import CrawledPage
from .proven import ProvenEdit, Steps, tested
from .renamed import RenamedPage, Renamer
from .restored_results import Decided, RestoredResults
from .restoring_data import restore_data
from .restoring_input import RestoringInput
from .result import Restoration

_UNWRITTEN = "its values were found, but the spider's queries cannot be made to give them"


def restore(page: CrawledPage, inputs: RestoringInput, edits: Mapping[Hashable, ProvenEdit]) -> Restoration:
    """Raises `CannotSplice`."""
    restoration = _restore(page, inputs, edits)
    if not restoration.html or not page.code.uses().may_download:
        return restoration
    # Requests that are yielded are looked at later. These we would never see, so each page is tested here.
    outline = inputs.restoring.outline
    old_roots = outline.root.elements if outline else []
    if leads_astray(page, page.with_html(restoration.html), restoration.layout, old_roots):
        raise CannotSplice("the callback may download links that are unlike its old ones")
    return replace(restoration, proven=None)


def _restore(page: CrawledPage, inputs: RestoringInput, edits: Mapping[Hashable, ProvenEdit]) -> Restoration:
    suspicion = inputs.suspicion
    try:
        page.check_size(inputs.policy)
        if not suspicion.lost:
            return _restore_markup(page, inputs, edits)
        data = restore_data(page, inputs)
        if not suspicion.may_edit or not (suspicion.is_changed or suspicion.misled.can_be_corrected):
            return replace(data, misled=suspicion.misled)
        page = page.with_html(data.html) if data.html else page
        return _both(data, _restore_markup(page, inputs, {}))
    except PageTooLarge:  # the check of the callback's output names the limit
        return Restoration(suspicion.layout, is_watched=True)


def _both(data: Restoration, markup: Restoration) -> Restoration:
    """The mark-up was restored after the JSON."""
    if not data.html:
        return replace(markup, lost=data.lost, proven=None)
    last, results, tried = markup if markup.html else data, data.results + markup.results, data.tried + markup.tried
    is_complete = data.is_complete and (markup.is_complete or not markup.tried)
    whole = replace(markup, html=last.html, root=last.root, results=results, tried=tried)
    return replace(whole, is_complete=is_complete, lost=data.lost, proven=None)


def _restore_markup(page: CrawledPage, inputs: RestoringInput, edits: Mapping[Hashable, ProvenEdit]) -> Restoration:
    suspicion, histories, state = inputs.suspicion, inputs.histories, inputs.state
    old, corrected = suspicion.layout, None
    wrappers = [own.wrapper for name in old.outputs for own in inputs.history(name).taught[:1]]
    if state.crawls or suspicion.misled:
        corrected = correct(page, old, wrappers, state.accepted, suspicion.is_changed)
    if corrected and _is_rolled_back(inputs, [old.page_output], page):
        corrected = None
    is_corrected = corrected is not None

    def attempt(corrected: Corrected | None) -> Restoration:
        made = _Attempt(page, corrected, inputs)
        restoration = made.run()
        if restoration.html and not corrected and not suspicion.misled:
            restoration = replace(
                restoration, proven=tested(edits.get(restoration.repairs), page, suspicion, restoration, made.steps)
            )
        for result in restoration.results:
            if corrected and result.sample:
                result.sample.uncorrected = page.html
        left = suspicion.misled.left if restoration.html and is_corrected else suspicion.misled
        return replace(restoration, misled=left, is_decoded_anew=bool(corrected and corrected.is_decoded_anew))

    return in_scripts_too(attempt, page, corrected, suspicion, histories)


def _is_rolled_back(inputs: RestoringInput, names: Iterable[str], page: CrawledPage) -> bool:
    rejected = (old for name in names for old in inputs.history(name).rejected)
    refused = (old.wrapper for old in rejected if old.version.status == "rolled back")
    return any(resemblance(wrapper.skeleton, page.skeleton) >= SAME_LAYOUT for wrapper in refused)


def _filled(records: Iterable[Wanted], target: int) -> int:
    return sum(bool(record.get(target)) for record in records)


class _Attempt:
    def __init__(self, page: CrawledPage, corrected: Corrected | None, inputs: RestoringInput) -> None:
        """All that follows is done to the corrected page, if there is one."""
        page = corrected.page if corrected else page
        self._real, self._old, self._plan = page, inputs.suspicion.layout, inputs.restoring.plan
        self._inputs, self._history = inputs, inputs.history
        self._is_labelled = False  # a person has given the values of this layout, and they are the last word
        self._unwritten: set[int] = set()  # the targets whose old form cannot hold a value
        self._grafted: Grafted | None = None
        self._meant: set[int] = set()  # the keys of the reads that are to give something else
        self.steps: Steps | None = None  # once it has run, if stored repairs were all that it took
        self._reader = PageReader(self._plan, page.root)
        self._records = {group.output: self._reader.records(group) for group in self._plan.groups}
        self._page = copy(page)  # with the output that the callback would give
        self._page.outputs, self._page.code = {}, replace(page.code, fingerprint=self._old.code)
        self._names = ByNames(page, inputs, self._reader)
        history = self._history(self._old.page_output)
        self._results = RestoredResults(page, corrected, self._old, self._plan, self._names, history, inputs.state)

    def run(self) -> Restoration:
        groups = self._plan.groups or [Group(name, can_rebuild=False) for name in self._old.filled]
        contexts = [(group, self._context(group)) for group in groups if self._history(group.output).taught]
        decided = [found for group, context in contexts if (found := self._decide(group, context))]
        healed = [each for each in decided if each.is_healed]
        others = tuple(
            each.result.without(each.result.edits, _UNWRITTEN) if each.is_healed else each.result for each in decided
        )
        tried = tuple(each.result for each in decided)
        edited, method, failed = self._edited(healed)
        if edited is None and self._may_rename_alone(decided, len(contexts) == len(groups)):
            assert self._names.renamed
            if self._keeps_what_works(self._names.renamed.for_callback, []):
                edited, method, healed = self._names.renamed.for_callback, "renamed", []
        healed = [each for each in healed if edited is not None and (each.group.can_rebuild or method == "renamed")]
        corrections = self._results.corrections()
        if edited is None and corrections:
            edited, method = PageReader(self._plan, self._real.editable()), "corrected"
        self._meant = self._reads_of(differing(edited, as_read(self._reader)) if edited else ())
        edited, rewritten = self._in_old_forms(edited)
        if edited is None or (proven := self._proven(edited)) is None:
            is_watched = bool(contexts) or any(self._history(name).layouts for name in self._old.outputs)
            return Restoration(self._old, "", others, tried, is_watched=is_watched, unsure=self._unsure(decided))
        method = method or "rewritten"
        failed |= self._unwritten if method == "rebuilt" else set()
        results = [self._results.of_output(each, method, failed) for each in healed]
        results = results or [self._results.of_page(method, rewritten | corrections)]
        results[0] = replace(results[0], fields={**corrections, **results[0].fields})
        is_complete = bool(self._plan.reads) and not failed and not any(result.lacking for result in results)
        unhealed = (each.result for each in decided if not each.is_healed and not (method == "renamed" and not healed))
        restoration = Restoration(self._old, proven.html, (*results, *unhealed), tried, is_complete, root=proven.root)
        if not failed and all(result.is_by_repair or not result.incident for result in restoration.results):
            self.steps = self._steps(healed, method, bool(rewritten))
        return restoration

    def _steps(self, healed: Sequence[Decided], method: Method, rewrites: bool) -> Steps | None:
        renamed, grafted = self._names.renamed if method == "renamed" else None, self._grafted
        if (renamed and not renamed.is_stored) or self._old.heirs.get(self._real.code.fingerprint):
            return None
        filled = {self._plan.targets[n].output for n in grafted.filled} if grafted else set()
        wrappers = {each.group.output: each.located.layout.wrapper for each in healed if each.group.output in filled}
        done = {each.group.output: {name for edit in each.result.edits for name in edit.fields} for each in healed}
        idle = [
            (layout.wrapper, fields)
            for group in (self._plan.groups if grafted or not renamed else ())
            for layout in self._history(group.output).layouts
            if layout.wrapper is wrappers.get(group.output, layout.wrapper)
            if (fields := frozenset(layout.version.healed).difference(done.get(group.output, ())))
        ]
        renaming, is_sparing = (renamed.renaming, renamed.is_sparing) if renamed else (None, False)
        return Steps(self._old, self._plan, renaming, is_sparing, grafted, wrappers, idle, rewrites, self._meant)

    def _unsure(self, decided: Sequence[Decided]) -> frozenset[str]:
        """The outputs that the callback computes from reads which we could not find again, or which it filters."""
        found = {each.group.output for each in decided if each.is_healed}
        own = (group for group in self._plan.groups if is_reads(group.output))
        return frozenset(served_output(group.output) for group in own if group.output not in found or group.is_filtered)

    # What the callback would give

    def _context(self, group: Group) -> OutputContext:
        """The callback itself will skip, filter and mask, so nothing is held back for its choices."""
        name, served = group.output, served_output(group.output)
        own, theirs = self._history(name), self._history(served)
        history = replace(own, pages=theirs.pages, worked=theirs.worked, given=own.given | theirs.given)
        history = replace(history, paging=theirs.paging)
        stored = self._inputs.state.outputs.get(served) or Output(output_kind(served))
        wrapper = max((old.wrapper for old in own.taught), key=lambda w: resemblance(w.classes, self._old.classes))
        output = msgspec.structs.replace(stored, skips=False, withheld=[], optional=wrapper.unexplained, named=[])
        output.blank = self._inputs.state.outputs.get(name, output).blank
        if self._plan.reads:
            rows = rows_of(self._plan, group, self._records[name], wrapper)
        else:
            found = self._real.extraction(wrapper)
            known = {field for field, is_known in found.places.items() if is_known and field not in found.misheaded}
            rows = [{field: row[field] for field in known} for row in found.rows if any(map(row.get, known))]
        values = convert_rows(wrapper, rows, self._real.base)
        for row, converted in zip(rows, values, strict=True):
            # The callback gets a text that we cannot convert all the same, so there is no blank to fill.
            converted |= {name: [cell.text for cell in row[name]] for name, own in converted.items() if not own}
        request = self._real.context if wrapper.uses_context else {}
        if items := list(make_items(wrapper, values, output.blank, request)):
            self._page.outputs[name] = items
        return OutputContext(name, self._page, history, output, self._inputs.state, self._inputs.policy)

    # Locate and decide

    def _decide(self, group: Group, context: OutputContext) -> Decided | None:
        changes = Changes(context)
        if changes.none or has_other_address(replace(context, page=self._real)):
            return None
        located, needs_recovery = locate.extract(context, changes)
        self._is_labelled |= bool(located.rows) and located.layout.from_labels
        by_names = self._names.locate(group, context) if needs_recovery and not self._is_labelled else None
        renamed = self._names.renamed if by_names else None
        is_enough = by_names and renamed and (renamed.is_broad or renamed.is_stored or not self._plan.reads)
        if (
            by_names
            and is_enough
            and context.history.taught[0].wrapper.required_names <= by_names.recovered.findings.keys()
        ):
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
            located = without_stand_ins(located, targets, changes.is_calm, context.history.worked > 0)
        is_by_names = by_names is not None and located.heads is by_names.heads
        return Decided(group, located, decide(located, changes), is_by_names)

    def _may_rename_alone(self, decided: Sequence[Decided], are_all_wrapped: bool) -> bool:
        is_enough = self._names.is_enough_alone(are_all_wrapped, self._results.page_repair is not None)
        return is_enough and not self._is_labelled and not self._is_rolled_back(decided)

    def _is_rolled_back(self, decided: Sequence[Decided]) -> bool:
        names = [self._old.page_output, *(each.group.output for each in decided)]
        return _is_rolled_back(self._inputs, names, self._real)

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
        wanted = given | {each.group.output: self._wanted(each) for each in healed}
        fixed = {each.group.output for each in healed if not each.group.can_rebuild}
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
            for name in target.fields & each.result.fields.keys()
            if each.result.fields[name].action in ("replaced", "removed")
        }
        return keeps(before, renamed, but_for=overruled)

    def _rebuilt(self, reader: PageReader, fresh: Callable[[], Element], wanted: WantedRecords) -> Rebuilt | None:
        meant = self._reads_of(differing(self._reader, wanted))
        rebuilt = rebuild(reader, fresh, wanted, partial(keeps_reads, self._real, layout=self._old, meant=meant))
        self._grafted = rebuilt.grafted if rebuilt else None
        return rebuilt

    def _beyond_names(
        self, renamed: RenamedPage, wanted: Mapping[str, list[Wanted]], wrong: set[int], healed: Sequence[Decided]
    ) -> tuple[dict[str, list[Wanted]], set[int]]:
        """What the renamed page gives, with the values that only the matcher found; and the targets of those."""
        records = as_read(renamed.for_callback)
        for each in healed:
            name, findings = each.group.output, each.located.recovered.findings
            targets = self._plan.targets_of(each.group)
            matched = [
                n
                for n in wrong & targets.keys()
                if any(findings.get(field, BY_NAMES) is not BY_NAMES for field in targets[n].fields)
            ]
            by_names = each.by_names
            if each.located.layout.wrapper.renaming and not each.located.by_recovery:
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
        records = list(map(as_wanted, self._records[decided.group.output]))
        added: dict[int, list[Wanted]] = {}
        for edit in decided.result.edits:
            row: Row = located.rows[edit.row]
            if edit.is_new:
                added.setdefault(edit.index, []).append({n: writer.texts(row) for n, writer in writers.items()})
                continue
            own = row_of(targets, self._records[decided.group.output][edit.index])
            own |= {name: row.get(name, []) for name in edit.fields}
            for n, target in targets.items():
                if not target.written_fields.isdisjoint(edit.fields):
                    records[edit.index][n] = writers[n].texts(own)
        for n, writer in writers.items():
            fields = targets[n].written_fields
            rows = (located.rows[edit.row] for edit in decided.result.edits if not fields.isdisjoint(edit.fields))
            if any(any(map(row.get, fields)) and not writer.texts(row) for row in spread(list(rows), PROVEN)):
                self._unwritten.add(n)
        following = ([record, *added.get(index, ())] for index, record in enumerate(records))
        return [*added.get(-1, ()), *(record for run in following for record in run)]

    def _in_old_forms(self, edited: PageReader | None) -> tuple[PageReader | None, dict[str, FieldReport]]:
        """Write in the old form what the callback still finds. A tree that needs no other edit must prove the need."""
        page, plan = self._real, self._plan
        has_worked = self._history(served_output(self._old.page_output)).worked and not self._results.page_repair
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

    def _proven(self, reader: PageReader) -> CrawledPage | None:
        """The page as text, if that gives what the tree does, and changes nothing else for the callback."""
        wanted = as_read(reader)
        hide_data(reader.root)
        page = self._real.with_html(to_html(reader.root, self._real.html))
        if differing(PageReader(self._plan, page.root), wanted):
            return None
        return page if is_harmless(self._as_given(), page, self._old, self._meant) else None

    def _as_given(self) -> CrawledPage:
        """The page before this edit, without the data that was shown on it for our own search."""
        root = self._real.editable()
        return self._real.with_tree(root) if hide_data(root) else self._real
