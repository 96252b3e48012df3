"""Restores a changed page before its callback runs.

The callback's reads are made again, which shows what it would give. That goes through the same steps as a real output:
locate and decide. The edits are then made to the page, by putting names back or by rebuilding, and proven by the reads.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

import msgspec

from ..data.markup import hide_data
from ..page.controls import keeps_controls
from ..page.fingerprints import resemblance
from ..page.limits import PageTooLarge
from ..page.markup import to_html
from ..page.metadata import hide_json_ld
from ..page.renaming import order_columns
from ..page.text import spread, squeeze
from ..page.tree import Element, whole_text
from ..policy import PROVEN, SAME_LAYOUT
from ..reads.model import ReadProfile
from ..reads.replay import Replay
from ..restore.plan import Group, is_reads, served_output
from ..restore.planning import PARSING
from ..restore.reading import PageReader, row_of
from ..restore.rebuild import Grafted, Rebuilt, Wanted, WantedRecords, as_wanted, differing, keeps, rebuild
from ..restore.writing import TargetWriter, out_of_form, put_in_form
from ..store.state import FieldReport, Method, Output, output_kind
from ..values.fields import Row
from ..values.packing import examples
from ..wrapper.items import convert_rows, make_items
from . import locate
from .by_names import BY_NAMES, ByNames
from .by_reads import joined, rows_of, with_inner_reads, without_stand_ins
from .changes import Changes
from .correcting import Corrected, correct, with_metadata
from .data_in_scripts import in_scripts_too
from .decide import decide
from .history import OutputContext, OutputHistory
from .links import sends_forms
from .no_data import has_other_address
from .page import CrawledPage
from .proven import ProvenEdit, Steps, tested
from .renamed import RenamedPage
from .restored_results import Decided, RestoredResults
from .restoring_data import restore_data
from .restoring_input import RestoringInput
from .result import Restoration

_UNWRITTEN = "its values were found, but the spider's queries cannot be made to give them"


def restore(page: CrawledPage, inputs: RestoringInput, edits: Mapping[Hashable, ProvenEdit]) -> Restoration:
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
    wrappers = [own.wrapper for name in old.outputs if name in histories for own in histories[name].taught[:1]]
    if state.crawls or suspicion.misled:
        corrected = correct(page, old, wrappers, state.accepted, suspicion.is_changed)
    if corrected and _is_rolled_back(histories, [old.page_output], page):
        corrected = None
    if suspicion.broken:
        taught = (own.wrapper for history in histories.values() for own in history.taught)
        corrected = with_metadata(page, corrected, taught)

    def attempt(corrected: Corrected | None) -> Restoration:
        made = _Attempt(page, corrected, inputs)
        restoration, devices = made.run(), corrected.devices if corrected else ()
        if restoration.html and devices is not None and not suspicion.misled:
            steps = made.steps and replace(made.steps, devices=devices, layout=old, taught=wrappers)
            restoration = replace(
                restoration, proven=tested(edits.get(restoration.repairs), page, suspicion, restoration, steps)
            )
        for result in restoration.results:
            if corrected and result.sample:
                result.sample.uncorrected = page.html
        left = suspicion.misled.left if restoration.html else suspicion.misled
        return replace(restoration, misled=left, is_decoded_anew=bool(corrected and corrected.is_decoded_anew))

    return in_scripts_too(attempt, page, corrected, suspicion, histories)


def _is_rolled_back(histories: Mapping[str, OutputHistory], names: Iterable[str], page: CrawledPage) -> bool:
    rejected = (old for name in names if name in histories for old in histories[name].rejected)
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
        self._may_add_controls = not sends_forms(self._old, page.code)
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
            if self._keeps_what_works(self._names.renamed.reader, []):
                edited, method, healed = self._names.renamed.reader, "renamed", []
        healed = [each for each in healed if edited is not None and (each.group.can_rebuild or method == "renamed")]
        corrections = self._results.corrections()
        if edited is None and corrections:
            edited, method = PageReader(self._plan, self._real.editable()), "corrected"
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
        return Steps(
            self._plan, renamed.renaming if renamed else None, grafted, wrappers, idle, rewrites, self._may_add_controls
        )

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
            located = with_inner_reads(joined(by_names, locate.recover(located)), group, self._reader)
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
        return _is_rolled_back(self._inputs.histories, names, self._real)

    # Edit and prove

    def _edited(self, healed: Sequence[Decided]) -> tuple[PageReader | None, Method | None, frozenset[int]]:
        """The tree on which the callback finds what was decided; how it was made; the targets that are left out."""
        plan, nothing = self._plan, (None, None, frozenset[int]())
        if not healed:
            return nothing
        renamed = None if self._is_labelled else self._names.renamed
        if not plan.reads:
            return (renamed.reader, "renamed", frozenset()) if renamed and self._names.is_sure else nothing
        as_read = {name: list(map(as_wanted, records)) for name, records in self._records.items()}
        wanted = as_read | {each.group.output: self._wanted(each) for each in healed}
        fixed = {each.group.output for each in healed if not each.group.can_rebuild}
        if renamed and self._names.gains and self._keeps_what_works(renamed.reader, healed):
            wrong = differing(renamed.reader, wanted)
            if self._names.is_sure and wrong:
                wanted, wrong = self._beyond_names(renamed, wanted, wrong, healed)
            if not wrong:
                return renamed.reader, "renamed", frozenset()
            if self._names.is_sure:
                rebuilt = self._rebuilt(renamed.reader, renamed.fresh, wanted)
                return (
                    (rebuilt.reader, "renamed", rebuilt.failed)
                    if rebuilt
                    else (renamed.reader, "renamed", frozenset(wrong))
                )
        wanted |= {name: as_read[name] for name in fixed}
        if not differing(self._reader, wanted):
            return nothing
        rebuilt = self._rebuilt(self._reader, self._real.editable, wanted)
        return (rebuilt.reader, "rebuilt", rebuilt.failed) if rebuilt else nothing

    def _keeps_what_works(self, renamed: PageReader, healed: Sequence[Decided]) -> bool:
        """Whether the old names leave alone what the reads give, once the columns are under their old headings."""
        assert self._names.renamed
        before = self._reader
        if tables := self._names.renamed.renaming.tables:
            order_columns(root := self._real.editable(), tables)
            before = PageReader(self._plan, root)
        overruled = {
            n
            for each in healed
            for n, target in self._plan.targets_of(each.group).items()
            for part in target.parts
            if (report := each.result.fields.get(part.field)) and report.action in ("replaced", "removed")
        }
        return keeps(before, renamed, but_for=overruled)

    def _rebuilt(self, reader: PageReader, fresh: Callable[[], Element], wanted: WantedRecords) -> Rebuilt | None:
        rebuilt = rebuild(reader, fresh, wanted)
        self._grafted = rebuilt.grafted if rebuilt else None
        return rebuilt

    def _beyond_names(
        self, renamed: RenamedPage, wanted: Mapping[str, list[Wanted]], wrong: set[int], healed: Sequence[Decided]
    ) -> tuple[dict[str, list[Wanted]], set[int]]:
        """What the renamed page gives, with the values that only the matcher found; and the targets of those."""
        records = {group.output: list(map(as_wanted, renamed.reader.records(group))) for group in self._plan.groups}
        for each in healed:
            name, findings = each.group.output, each.located.recovered.findings
            targets = self._plan.targets_of(each.group)
            matched = [
                n
                for n in wrong & targets.keys()
                if any(findings.get(p.field, BY_NAMES) is not BY_NAMES for p in targets[n].parts)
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
        return records, differing(renamed.reader, records)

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
                if any(part.field in edit.fields and part.is_written for part in target.parts):
                    records[edit.index][n] = writers[n].texts(own)
        for n, writer in writers.items():
            fields = {part.field for part in targets[n].parts if part.is_written}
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
        """The page as text, if that gives what the tree does, and what an edited spider has come to read besides."""
        wanted = {group.output: list(map(as_wanted, reader.records(group))) for group in self._plan.groups}
        hide_data(reader.root)
        hide_json_ld(reader.root)
        if not keeps_controls(self._real.root, reader.root, self._may_add_controls):
            return None
        page = self._real.with_html(to_html(reader.root, self._real.html))
        added = self._old.heirs.get(self._real.code.fingerprint, [])
        if not self._plan.reads and not added:
            return page
        profile = ReadProfile("", [], 1, frozenset(), added)
        before, after = (
            [squeeze(whole_text(r)) for read in added for group in replay[read.key].groups for r in group.results]
            for replay in (Replay(profile, self._real.root), Replay(profile, page.root))
        )
        return page if before == after and not differing(PageReader(self._plan, page.root), wanted) else None
