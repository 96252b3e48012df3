"""Restores a changed page before its callback runs.

The callback's reads are made again, which shows what it would give. That goes through the same steps as a real output:
locate and decide. The edits are then made to the page, by putting names back or by rebuilding, and proven by the reads.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import monotonic

import msgspec

from ..page.fingerprints import class_digests, resemblance
from ..page.limits import PageTooLarge, check_time
from ..page.markup import to_html
from ..page.records import heads_around
from ..page.renaming import Renaming
from ..page.text import collapse, fold, spread, squeeze
from ..page.tree import Element, element_of, parse, whole_text
from ..policy import PROVEN, SAME_LAYOUT, Policy
from ..reads.model import ReadProfile
from ..reads.replay import Replay
from ..recovery.outcome import Finding, Recovered
from ..restore.plan import Group, Plan, is_reads, page_output, served_output
from ..restore.planning import PARSING
from ..restore.reading import PageReader, ReadRecord, row_of
from ..restore.rebuild import Wanted, as_wanted, differing, rebuild
from ..restore.writing import TargetWriter, out_of_form, put_in_form
from ..store.state import FieldReport, Method, OldLayout, Output, State, Version, is_next_page, output_kind
from ..values.fields import Row
from ..values.packing import examples
from ..wrapper.extract import extract
from ..wrapper.items import convert_rows, make_items
from ..wrapper.model import Wrapper, blank_wrapper
from ..wrapper.samples import Sample
from . import locate
from .by_reads import joined, with_inner_reads, without_stand_ins
from .changes import Changes
from .compare import Edit
from .correcting import Corrected, Misled, correct
from .decide import decide
from .history import OutputContext, OutputHistory, StoredWrapper
from .layouts import Restoring, Suspicion
from .locate import Located
from .no_data import has_other_address, is_wall
from .page import CrawledPage
from .renamed import RenamedPage
from .result import OutputResult, Restoration, Verdict

_BY_NAMES = Finding(0.99, "it is what the spider's query gives once the old names are put back")
_UNWRITTEN = "its values were found, but the spider's queries cannot be made to give them"
_MOST_REPORTED = 8  # names of one page


def restore(
    page: CrawledPage,
    suspicion: Suspicion,
    restoring: Restoring,
    histories: Mapping[str, OutputHistory],
    state: State,
    policy: Policy,
) -> Restoration:
    """It changes no state, and may run in a thread."""
    try:
        page.check_size(policy)
        old, corrected = suspicion.layout, None
        if state.crawls or suspicion.misled:
            wrappers = [own.wrapper for name in old.outputs if name in histories for own in histories[name].taught[:1]]
            corrected = correct(page, old, wrappers, state.accepted)
        if corrected and _is_rolled_back(histories, [page_output_of(old)], page):
            corrected = None
        restoration = _Attempt(page, corrected, suspicion, restoring, histories, state, policy).run()
        left = Misled(tuple(found for found in suspicion.misled.misreadings if not found.fix))
        return replace(restoration, misled=left, is_decoded_anew=bool(corrected and corrected.is_decoded_anew))
    except PageTooLarge:  # the check of the callback's output names the limit
        return Restoration(suspicion.layout, is_watched=True)


def page_output_of(old: OldLayout) -> str:
    return page_output(next(iter(old.outputs or old.filled)))


def _is_rolled_back(histories: Mapping[str, OutputHistory], names: Iterable[str], page: CrawledPage) -> bool:
    rejected = (old for name in names if name in histories for old in histories[name].rejected)
    refused = (old.wrapper for old in rejected if old.version.status == "rolled back")
    return any(resemblance(wrapper.skeleton, page.skeleton) >= SAME_LAYOUT for wrapper in refused)


@dataclass(frozen=True)
class _Decided:
    group: Group
    located: Located
    result: OutputResult
    by_names: bool = False

    @property
    def is_healed(self) -> bool:
        return bool(self.result.edits) and self.result.incident == "change" and not self.result.doubt


class _Attempt:
    def __init__(
        self,
        page: CrawledPage,
        corrected: Corrected | None,
        suspicion: Suspicion,
        restoring: Restoring,
        histories: Mapping[str, OutputHistory],
        state: State,
        policy: Policy,
    ) -> None:
        """All that follows is done to the corrected page, if there is one."""
        self._corrected, page = corrected, corrected.page if corrected else page
        self._real, self._old, self._restoring, self._plan = page, suspicion.layout, restoring, restoring.plan
        self._histories, self._state, self._policy = histories, state, policy
        self._has_failed = suspicion.has_failed
        self._is_labelled = False  # a person has given the values of this layout, and they are the last word
        self._unwritten: set[int] = set()  # the targets whose old form cannot hold a value
        self._deadline = monotonic() + policy.most_seconds
        self._reader = PageReader(self._plan, page.root)
        self._records = {group.output: self._reader.records(group) for group in self._plan.groups}
        self._page = copy(page)  # with the output that the callback would give
        self._page.outputs, self._page.code = {}, replace(page.code, fingerprint=self._old.code)
        self._page_output = page_output_of(self._old)

    def run(self) -> Restoration:
        groups = self._plan.groups or [Group(name, can_rebuild=False) for name in self._old.filled]
        contexts = [(group, self._context(group)) for group in groups if self._history(group.output).taught]
        decided = [found for group, context in contexts if (found := self._decide(group, context))]
        healed = [each for each in decided if each.is_healed]
        others = tuple(
            each.result.without(each.result.edits, _UNWRITTEN) if each.is_healed else each.result for each in decided
        )
        tried = tuple(each.result for each in decided)
        root, method, failed = self._edited(healed)
        if root is None and self._may_rename_alone(decided, len(contexts) == len(groups)):
            assert self._renamed
            root, method, healed = self._renamed.root, "renamed", []
        healed = [each for each in healed if root is not None and (each.group.can_rebuild or method == "renamed")]
        corrections = self._corrections()
        if root is None and corrections:
            root, method = parse(self._real.html), "corrected"
        root, rewritten = self._in_old_forms(root)
        if root is None or (html := self._proven(root)) is None:
            is_watched = bool(contexts) or any(self._history(name).layouts for name in self._old.outputs)
            return Restoration(self._old, "", others, tried, is_watched=is_watched, unsure=self._unsure(decided))
        method = method or "rewritten"
        failed |= self._unwritten if method == "rebuilt" else set()
        results = [self._result(each, method, failed) for each in healed]
        results = results or [self._page_result(method, rewritten | corrections)]
        results[0] = replace(results[0], fields={**corrections, **results[0].fields})
        is_complete = bool(self._plan.reads) and not failed and not any(result.lacking for result in results)
        unhealed = (each.result for each in decided if not each.is_healed and not (method == "renamed" and not healed))
        return Restoration(self._old, html, (*results, *unhealed), tried, is_complete)

    def _corrections(self) -> dict[str, FieldReport]:
        """By field where that can be told, and else by query."""
        plan, reads = self._plan, {read.key: read for read in self._old.reads}
        fields = {target.read: target.parts[0].field for target in plan.targets if target.parts}
        fields = {plan.by_key[key].scope: name for key, name in fields.items() if _is_only_read(plan, key)} | fields
        withheld = {name for output in self._state.outputs.values() for name in output.withheld}
        reports = {
            key if isinstance(key, str) else fields.get(key) or reads[key].css or reads[key].xpath: report
            for key, report in (self._corrected.reports if self._corrected else {}).items()
        }
        return _without_values(reports, withheld)

    def _unsure(self, decided: Sequence[_Decided]) -> frozenset[str]:
        """The outputs that the callback computes from reads which we could not find again, or which it filters."""
        found = {each.group.output for each in decided if each.is_healed}
        own = (group for group in self._plan.groups if is_reads(group.output))
        return frozenset(served_output(group.output) for group in own if group.output not in found or group.is_filtered)

    # What the callback would give

    def _history(self, name: str) -> OutputHistory:
        return self._histories.get(name) or OutputHistory()

    def _context(self, group: Group) -> OutputContext:
        """The callback itself will skip, filter and mask, so nothing is held back for its choices."""
        name, served = group.output, served_output(group.output)
        own, theirs = self._history(name), self._history(served)
        history = replace(own, pages=theirs.pages, worked=theirs.worked, given=own.given | theirs.given)
        stored = self._state.outputs.get(served) or Output(output_kind(served))
        wrapper = max((old.wrapper for old in own.taught), key=lambda w: resemblance(w.classes, self._old.classes))
        output = msgspec.structs.replace(stored, skips=False, withheld=[], optional=wrapper.unexplained, named=[])
        output.blank = self._state.outputs.get(name, output).blank
        if self._plan.reads:
            rows = self._rows(group, self._records[name], wrapper)
        else:
            found = self._real.extraction(wrapper)
            known = {field for field, is_known in found.places.items() if is_known and field not in found.misheaded}
            rows = [{field: row[field] for field in known} for row in found.rows if any(map(row.get, known))]
        values = convert_rows(wrapper, rows, self._real.base)
        request = self._real.context if wrapper.uses_context else {}
        if items := list(make_items(wrapper, values, output.blank, request)):
            self._page.outputs[name] = items
        return OutputContext(name, self._page, history, output, self._state, self._policy)

    def _rows(self, group: Group, records: Sequence[ReadRecord], wrapper: Wrapper) -> list[Row]:
        rows = (row_of(self._plan.targets_of(group), record) for record in records)
        return [{name: cells for name, cells in row.items() if name in wrapper.by_name} for row in rows]

    # Locate and decide

    def _decide(self, group: Group, context: OutputContext) -> _Decided | None:
        changes = Changes(context)
        if changes.none or has_other_address(replace(context, page=self._real)):
            return None
        located, needs_recovery = locate.extract(context, changes)
        self._is_labelled |= bool(located.rows) and located.layout.from_labels
        by_names = self._by_names(group, context) if needs_recovery and not self._is_labelled else None
        renamed = self._renamed if by_names else None
        is_enough = by_names and renamed and (renamed.is_broad or renamed.is_stored or not self._plan.reads)
        if (
            by_names
            and is_enough
            and context.history.taught[0].wrapper.required_names <= by_names.recovered.findings.keys()
        ):
            located = by_names
        elif needs_recovery and self._plan.reads:
            located = with_inner_reads(joined(by_names, locate.recover(located)), group, self._reader)
        elif needs_recovery:
            if by_names is None:
                return None
            located = by_names
        if not (renamed and renamed.is_broad):
            targets = self._plan.targets_of(group).values()
            located = without_stand_ins(located, targets, is_calm=changes.is_calm and context.history.worked > 0)
        is_by_names = by_names is not None and located.heads is by_names.heads
        return _Decided(group, located, decide(located, changes), is_by_names)

    @cached_property
    def _renamed(self) -> RenamedPage | None:
        """With a repair's names if it knows the page; or else by alignment."""
        page, plan = self._real, self._plan
        repairs = [
            layout.wrapper
            for name, history in self._histories.items()
            for layout in history.layouts
            if layout.version.is_repair and (name == self._page_output or served_output(name) in self._old.filled)
        ]
        repairs = [wrapper for wrapper in repairs if resemblance(wrapper.classes, page.classes) >= SAME_LAYOUT]
        stored = [wrapper.renaming for wrapper in repairs if wrapper.renaming]
        is_known = bool(repairs) and not page.classes.difference(*(wrapper.classes for wrapper in repairs))
        if stored and (is_known or not self._policy.matches_slots):
            renaming = Renaming.of_all(stored[::-1])
            return RenamedPage(page, plan, renaming, renaming.tables)
        if not self._policy.matches_slots or (repairs and not stored and plan.reads) or is_wall(page, self._state):
            return None
        if (outline := self._restoring.outline) is None:
            return None
        renamed = RenamedPage(page, plan, None, outline.tables)
        renamed.align(outline, partial(check_time, self._deadline))
        return renamed if renamed.renaming != Renaming() else None

    @cached_property
    def _gains(self) -> dict[int, list[Element]]:
        gains = self._renamed.gains(self._reader) if self._renamed else {}
        return {key: list(map(element_of, results)) for key, results in gains.items()}

    @cached_property
    def _is_surely_renamed(self) -> bool:
        renamed = self._renamed
        if renamed is None or (self._plan.reads and not self._gains):
            return False
        elements = [element for own in self._gains.values() for element in own] or renamed.holders_of(
            self._real.code.names
        )
        return renamed.is_broad or renamed.is_stored or renamed.is_sure_of(elements)

    def _by_names(self, group: Group, context: OutputContext) -> Located | None:
        """The records as the callback finds them on the renamed page, with their places on the real one."""
        renamed, tree = self._renamed, self._real.tree
        if renamed is None or not self._is_surely_renamed:
            return None
        layout = max(context.history.taught, key=lambda old: resemblance(old.wrapper.classes, self._old.classes))
        if self._plan.reads:
            rows = self._rows(group, records := renamed.reader.records(group), layout.wrapper)
            anchors = [_anchor(group, record) for record in records]
        else:
            found = extract(layout.wrapper, renamed.root)
            rows, anchors = found.rows, found.heads
            if found.known_place_share < 1 or not renamed.is_sure_of(
                element_of(cells[0].source) for row in rows[:PROVEN] for cells in row.values() if cells
            ):
                return None
        nodes = [tree.index.get(renamed.origin(anchor), 0) if layout.wrapper.records else 0 for anchor in anchors]
        heads = heads_around(tree, nodes) if len(set(nodes)) > 1 else nodes
        rows = [renamed.real_row(row) for row in rows]
        findings = {}
        for model in layout.wrapper.fields:
            texts = [cells[0].text for row in rows[:PROVEN] if (cells := row.get(model.name))]
            is_odd = bool(texts) and not renamed.is_broad and all(map(model.layout_values.is_odd, texts))
            if any(row.get(model.name) for row in rows) and not is_odd:
                findings[model.name] = _BY_NAMES
        rows = [{name: row.get(name, []) for name in findings} for row in rows]
        if not findings:
            return None
        recovered = Recovered(
            heads, rows, findings, support=dict.fromkeys(findings, 0.0), confidence=_BY_NAMES.confidence
        )
        elements = [tree.elements[head] for head in heads]
        return Located(context, layout, elements, recovered, by_recovery=True, matches=context.history.matches.copy())

    def _may_rename_alone(self, decided: Sequence[_Decided], are_all_wrapped: bool) -> bool:
        """Whether names are put back although no wrapper asks for it: they all changed, or none can tell."""
        renamed = self._renamed
        if renamed is None or self._is_labelled or not self._is_surely_renamed or self._is_rolled_back(decided):
            return False
        if (
            self._history(served_output(self._page_output)).worked
            and self._real.url_pattern not in self._old.url_patterns
        ):
            return False
        if renamed.is_broad or (renamed.is_stored and self._page_repair):
            return True
        if self._plan.reads:
            unwrapped = (t.read for t in self._plan.targets if not self._history(t.output).taught)
            return not self._gains.keys().isdisjoint(unwrapped) or (not self._plan.targets and not are_all_wrapped)
        wrappers = [self._history(name).taught[0].wrapper for name in self._old.outputs if self._history(name).taught]
        if not all(
            (found := extract(wrapper, renamed.root)).fits and found.known_place_share == 1 for wrapper in wrappers
        ):
            return False
        sought = (self._old.usual_names - self._real.names) & self._real.code.classes
        if (sought or renamed.renaming.tables) and sought <= class_digests(renamed.names):
            return True
        return self._has_failed and renamed.is_sure_of(renamed.root.iter())

    def _is_rolled_back(self, decided: Sequence[_Decided]) -> bool:
        names = [self._page_output, *(each.group.output for each in decided)]
        return _is_rolled_back(self._histories, names, self._real)

    # Edit and prove

    def _edited(self, healed: Sequence[_Decided]) -> tuple[Element | None, Method | None, frozenset[int]]:
        """The tree on which the callback finds what was decided; how it was made; the targets that are left out."""
        plan, nothing = self._plan, (None, None, frozenset[int]())
        if not healed:
            return nothing
        renamed = None if self._is_labelled else self._renamed
        if not plan.reads:
            return (renamed.root, "renamed", frozenset()) if renamed and self._is_surely_renamed else nothing
        as_read = {name: list(map(as_wanted, records)) for name, records in self._records.items()}
        wanted = as_read | {each.group.output: self._wanted(each) for each in healed}
        fixed = {each.group.output for each in healed if not each.group.can_rebuild}
        if renamed and self._gains:
            wrong = differing(renamed.reader, wanted)
            if self._is_surely_renamed and wrong:
                wanted, wrong = self._beyond_names(renamed, wanted, wrong, healed)
            if not wrong:
                return renamed.root, "renamed", frozenset()
            if self._is_surely_renamed:
                rebuilt = rebuild(plan, renamed.fresh, wanted)
                return (
                    (rebuilt.root, "renamed", rebuilt.failed)
                    if rebuilt
                    else (renamed.root, "renamed", frozenset(wrong))
                )
        wanted |= {name: as_read[name] for name in fixed}
        if not differing(self._reader, wanted):
            return nothing
        rebuilt = rebuild(plan, partial(parse, self._real.html), wanted)
        return (rebuilt.root, "rebuilt", rebuilt.failed) if rebuilt else nothing

    def _beyond_names(
        self, renamed: RenamedPage, wanted: Mapping[str, list[Wanted]], wrong: set[int], healed: Sequence[_Decided]
    ) -> tuple[dict[str, list[Wanted]], set[int]]:
        """What the renamed page gives, with the values that only the matcher found; and the targets of those."""
        records = {group.output: list(map(as_wanted, renamed.reader.records(group))) for group in self._plan.groups}
        for each in healed:
            name, findings = each.group.output, each.located.recovered.findings
            targets = self._plan.targets_of(each.group)
            matched = [
                n
                for n in wrong & targets.keys()
                if any(findings.get(p.field, _BY_NAMES) is not _BY_NAMES for p in targets[n].parts)
            ]
            if each.group.can_rebuild and each.by_names and len(records[name]) == len(wanted[name]):
                pairs = zip(records[name], wanted[name], strict=True)
                records[name] = [own | {n: other.get(n, []) for n in matched} for own, other in pairs]
            elif each.group.can_rebuild and not each.by_names:
                records[name] = wanted[name]
        return records, differing(renamed.reader, records)

    def _wanted(self, decided: _Decided) -> list[Wanted]:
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

    def _in_old_forms(self, root: Element | None) -> tuple[Element | None, dict[str, FieldReport]]:
        """Write in the old form what the callback still finds. A tree that needs no other edit must prove the need."""
        page, plan = self._real, self._plan
        has_worked = self._history(served_output(self._page_output)).worked and not self._page_repair
        is_doubtful = has_worked or self._old.items < PROVEN or PARSING.isdisjoint(page.code.names)
        if root is None and (is_doubtful or self._is_rolled_back(()) or not any(out_of_form(self._reader, page.base))):
            return None, {}
        root = parse(page.html) if root is None else root
        changes = dict(out_of_form(PageReader(plan, root), page.base))
        put_in_form(changes)
        return root, {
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

    def _proven(self, root: Element) -> str | None:
        """The page as text, if that gives what the tree does, and what an edited spider has come to read besides."""
        html = to_html(root, self._real.html)
        added = self._old.heirs.get(self._real.code.fingerprint, [])
        if not self._plan.reads and not added:
            return html
        parsed, reader = parse(html), PageReader(self._plan, root)
        wanted = {group.output: list(map(as_wanted, reader.records(group))) for group in self._plan.groups}
        profile = ReadProfile("", [], 1, frozenset(), added)
        before, after = (
            [squeeze(whole_text(r)) for read in added for group in replay[read.key].groups for r in group.results]
            for replay in (Replay(profile, self._real.root), Replay(profile, parsed))
        )
        return html if before == after and not differing(PageReader(self._plan, parsed), wanted) else None

    # Results

    def _result(self, decided: _Decided, method: Method, failed: frozenset[int]) -> OutputResult:
        result, plan = decided.result, self._plan
        targets = plan.targets_of(decided.group)
        lost = {part.field for n in failed & targets.keys() for part in targets[n].parts}
        tops = {plan.chain(target.read)[0] for target in targets.values()}
        unknown = [
            plan.by_key[key]
            for key in (plan.flags if method == "rebuilt" and result.created else ())
            if plan.chain(key)[0] in tops or not (decided.group.records or is_next_page(decided.group.output))
        ]
        withheld = self._state.outputs.get(served_output(result.output), Output("item")).withheld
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
        if result.sample and method == "renamed" and self._renamed:
            result.sample.labels.renaming = self._renamed.renaming
        if result.sample and self._corrected:
            cells = ((name, cell) for row in decided.located.rows[:PROVEN] for name, own in row.items() for cell in own)
            edited = {name for name, cell in cells if fold(cell.text) in self._corrected.texts}
            result.sample.labels.corrected = sorted(edited)
        verdict = Verdict.PARTLY_HEALED if lacking else result.verdict
        records = len(decided.located.context.items) + result.created
        result = replace(result, restored=method, records=records, detail=_cause(result))
        return replace(result, verdict=verdict, fields=reports, lacking=lacking)

    @cached_property
    def _page_repair(self) -> StoredWrapper | None:
        repairs = self._history(self._page_output).layouts
        return next(
            (old for old in repairs if resemblance(old.wrapper.classes, self._real.classes) >= SAME_LAYOUT), None
        )

    def _page_result(self, method: Method, reports: dict[str, FieldReport]) -> OutputResult:
        """For a page on which no wrapper has a value to tell of."""
        renamed, repair, page = self._renamed if method == "renamed" else None, self._page_repair, self._real
        for key, elements in list(self._gains.items())[:_MOST_REPORTED] if renamed else ():
            read, texts = self._plan.by_key[key], [collapse(whole_text(element)) for element in elements[:3]]
            change = f"{read.title} no longer matches"
            reports[read.css or read.xpath] = FieldReport("filled", [], examples(texts), 0.99, _BY_NAMES.reason, change)
        if renamed and not reports:
            names = sorted(renamed.names.items(), key=lambda pair: page.code.names.isdisjoint(pair[0].split()))
            reason = "the old name was put back"
            reports = {old: FieldReport("filled", [old], [new], 0.99, reason) for old, new in names[:_MOST_REPORTED]}
        sample = Sample.of_rows(page.html, page.url, [], [])
        sample.labels.renaming, sample.skeleton = renamed.renaming if renamed else Renaming(), page.skeleton
        unstored = Version(0, self._page_output, "spider", "active", "", [], "", [], 1.0)
        return OutputResult(
            self._page_output,
            Verdict.HEALED,
            (Edit(0, {}, list(reports), "", row=0),),
            repair.version if repair else unstored,
            confidence=_BY_NAMES.confidence,
            incident="change",
            known_incident=repair.version.incident if repair else "",
            fields=reports,
            shifts=("content",) if method == "rewritten" else ("context",),
            sample=sample,
            trusted=repair is None or bool(renamed and not renamed.is_stored),
            restored=method,
            parent=None if repair else StoredWrapper(unstored, blank_wrapper()),
        )


def _without_values(reports: Mapping[str, FieldReport], withheld: Collection[str]) -> dict[str, FieldReport]:
    blank = partial(msgspec.structs.replace, old=[], new=[])
    return {name: blank(report) if name in withheld else report for name, report in reports.items()}


def _is_only_read(plan: Plan, key: int) -> bool:
    return sum(read.scope == plan.by_key[key].scope for read in plan.reads) == 1


def _anchor(group: Group, record: ReadRecord) -> Element:
    own = [record.scopes[key] for key in group.records if record.scopes[key] != ""]
    return element_of(own[0] if own else next(given.source for texts in record.texts.values() for given in texts))


def _cause(result: OutputResult) -> str:
    return next((edit.change for edit in result.edits if edit.is_new), "")
