"""Locates a changed page's records by putting its old names back, and says how far that can be trusted."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from time import monotonic

from ..deciding.case import Case
from ..deciding.locate import Located
from ..deciding.no_data import is_wall
from ..model.history import StoredVersion
from ..model.layouts import is_misheaded
from ..model.page import Page
from ..page.fingerprints import class_digests
from ..page.limits import check_time
from ..page.records import heads_around
from ..page.renaming import Renaming
from ..page.tree import Element, element_of
from ..policy import PROVEN
from ..proof.words import RENAMED
from ..recovery.outcome import FieldMatch, Recovered
from ..restore.plan import Group
from ..restore.reading import PageReader, ReadRecord
from ..values.fields import cells_in, first_cells_in
from ..wrapper.extract import extract
from .by_reads import rows_of
from .renamed import RenamedPage
from .task import Task

BY_NAMES = FieldMatch(0.99, "it is what the spider's query gives once the old names are put back", RENAMED)


class ByNames:
    def __init__(self, page: Page, task: Task, reader: PageReader) -> None:
        self._real, self._task, self._reader = page, task, reader
        self._old, self._plan, self._history = task.layout, task.plan, task.known.history
        self._deadline = monotonic() + task.known.policy.most_seconds

    @cached_property
    def renamed(self) -> RenamedPage | None:
        """With a repair's names if it knows the page; or else by alignment."""
        page, plan = self._real, self._plan
        repairs = [stored for stored in self._repairs() if stored.has_classes_of(page)]
        stored = [repair.renaming for repair in repairs if repair.renaming]
        is_known = bool(repairs) and not page.classes.difference(*(repair.content.classes for repair in repairs))
        may_align = self._task.known.policy.matches_slots
        if stored and (is_known or not may_align):
            renaming = Renaming.of_all(stored[::-1])
            return RenamedPage(page, plan, renaming, renaming.tables)
        if not may_align or (repairs and not stored and plan.reads) or is_wall(page, self._task.known.state):
            return None
        if (outline := self._task.old_pages.outline) is None:
            return None
        renamed = RenamedPage(page, plan, None, outline.tables)
        renamed.align(outline, partial(check_time, self._deadline))
        return renamed if renamed.renaming != Renaming() else None

    def _repairs(self) -> Iterator[StoredVersion]:
        for subject, history in self._task.known.histories.items():
            if subject.output in self._old.filled:
                yield from history.repairs

    @cached_property
    def gains(self) -> dict[int, list[Element]]:
        gains = self.renamed.gains(self._reader) if self.renamed else {}
        return {key: list(map(element_of, results)) for key, results in gains.items()}

    @cached_property
    def is_sure(self) -> bool:
        renamed = self.renamed
        if renamed is None or (self._plan.reads and not self.gains):
            return False
        elements = [element for own in self.gains.values() for element in own] or renamed.holders_of(
            self._real.code.names
        )
        return renamed.is_broad or renamed.is_stored or renamed.is_sure_of(elements)

    def locate(self, group: Group, case: Case) -> Located | None:
        """The records as the callback finds them on the renamed page, with their places on the real one."""
        renamed, tree = self.renamed, self._real.tree
        if renamed is None or not self.is_sure:
            return None
        layout = case.history.taught_on(self._old)
        if self._plan.reads:
            rows = rows_of(self._plan, group, records := renamed.reader.records(group), layout.wrapper)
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
            texts = [cell.text for cell in first_cells_in(rows[:PROVEN], model.name)]
            # An element that has kept its own name is no stand-in, whatever it now says.
            refs = (cell.ref for cell in first_cells_in(rows[:1], model.name) if cell.ref)
            is_kept = any(frozenset() < class_digests([tree.classes[ref.node]]) <= self._old.classes for ref in refs)
            is_odd = bool(texts) and not (renamed.is_broad or is_kept) and all(map(model.layout_values.is_odd, texts))
            if cells_in(rows, model.name) and not is_odd:
                findings[model.name] = BY_NAMES
        rows = [{name: row.get(name, []) for name in findings} for row in rows]
        if not findings:
            return None
        recovered = Recovered(
            heads, rows, findings, support=dict.fromkeys(findings, 0.0), confidence=BY_NAMES.confidence
        )
        elements = [tree.elements[head] for head in heads]
        return Located(case, layout, elements, recovered, by_recovery=True, matches=case.history.matches.copy())

    @property
    def _has_moved_columns(self) -> bool:
        """Whether a callback that goes through a row's cells now meets them under other headers."""
        if not self._plan.reads or self._task.diagnosis.broken:
            return False
        return is_misheaded(self._real, self._task.known.taught(self._old.outputs))

    def is_enough_alone(self, are_all_wrapped: bool, has_repair: bool) -> bool:
        """Whether names are put back although no wrapper asks for it: they all changed, or none can tell."""
        if self._has_moved_columns:
            return bool(self.renamed and self.renamed.renaming.tables)
        are_all_judged = are_all_wrapped and all(self._history(target.subject).taught for target in self._plan.targets)
        if self._plan.targets and are_all_judged and not has_repair and self._real.names <= self._old.names:
            return False  # no name is new, so there is no need to align the page
        renamed, worked = self.renamed, self._task.known.has_worked([self._old.page_subject.output])
        if renamed is None or not self.is_sure or (worked and self._real.url_pattern not in self._old.url_patterns):
            return False
        if renamed.is_broad or (renamed.is_stored and has_repair):
            return True
        if self._plan.reads:
            unwrapped = (t.read for t in self._plan.targets if not self._history(t.subject).taught)
            return not self.gains.keys().isdisjoint(unwrapped) or (not self._plan.targets and not are_all_wrapped)
        wrappers = self._task.known.taught(self._old.outputs)
        if not all(
            (found := extract(wrapper, renamed.root)).fits and found.known_place_share == 1 for wrapper in wrappers
        ):
            return False
        sought = (self._old.usual_names - self._real.names) & self._real.code.classes
        if (sought or renamed.renaming.tables) and sought <= class_digests(renamed.names):
            return True
        return self._task.diagnosis.has_failed and renamed.is_sure_of(renamed.root.iter())


def _anchor(group: Group, record: ReadRecord) -> Element:
    own = [record.scopes[key] for key in group.records if record.scopes[key] != ""]
    return element_of(own[0] if own else next(given.source for texts in record.texts.values() for given in texts))
