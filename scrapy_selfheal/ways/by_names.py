"""Locates a changed page's records by putting its old names back, and says how far that can be trusted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from time import monotonic

from ..deciding.case import Case
from ..deciding.locate import Located
from ..deciding.no_data import is_wall
from ..model.history import StoredVersion
from ..model.known import is_restyled
from ..model.layouts import is_misheaded
from ..model.page import Page
from ..page.fingerprints import class_digests
from ..page.limits import check_time
from ..page.renaming import Renaming
from ..page.tree import Element, element_of
from ..proof.words import RENAMED
from ..recovery.outcome import FieldMatch, Recovered
from ..restore.plan import Group
from ..restore.reading import PageReader, ReadRecord
from ..values.fields import Row, cells_in, first_cells_in
from ..wrapper.extract import extract
from ..wrapper.model import FieldModel, Wrapper
from .by_reads import rows_of
from .data_in_scripts import is_a_notice
from .page_copy import record_heads
from .renamed import RenamedPage
from .task import Task

BY_NAMES = FieldMatch(0.99, "it is what the spider's query gives once the old names are put back", RENAMED)
_PROBED_ROWS = 5  # the rows of a list share their mark-up, so the first few speak for all


class ByNames:
    """For one page. It is aligned with old ones only when that is first asked for."""

    def __init__(self, page: Page, task: Task, reader: PageReader) -> None:
        """`reader` is of the page as it is."""
        self._page, self._reader, self._task = page, reader, task
        self._layout, self._plan, self._known = task.layout, task.plan, task.known
        self._deadline = monotonic() + task.known.policy.most_seconds

    # The renamed page

    @cached_property
    def renamed(self) -> RenamedPage | None:
        """With the names of the repairs that know the page; or else by alignment."""
        repairs = list(self._repairs_of_page())
        renamings = [repair.renaming for repair in repairs if repair.renaming]
        may_align = self._known.policy.matches_slots
        if renamings and (self._have_met_all_classes(repairs) or not may_align):
            renaming = Renaming.of_all(renamings[::-1])
            return RenamedPage(self._page, self._plan, renaming, renaming.tables)
        is_rebuilt = repairs and not renamings and self._plan.reads  # so names have not served pages like it
        keeps_rebuilding = is_rebuilt and "rebuilt" not in self._task.without
        return self._aligned() if may_align and not keeps_rebuilding else None

    def _repairs_of_page(self) -> Iterator[StoredVersion]:
        for subject, history in self._known.histories.items():
            if subject.output in self._layout.filled:
                yield from (repair for repair in history.repairs if repair.has_classes_of(self._page))

    def _have_met_all_classes(self, repairs: Sequence[StoredVersion]) -> bool:
        return not self._page.classes.difference(*(repair.content.classes for repair in repairs))

    def _aligned(self) -> RenamedPage | None:
        if is_wall(self._page, self._known.state):
            return None
        outline = self._task.outline
        if outline is None:
            return None
        renamed = RenamedPage.by_alignment(self._page, self._plan, outline, partial(check_time, self._deadline))
        return renamed if renamed.renaming != Renaming() else None

    @cached_property
    def gains(self) -> dict[int, list[Element]]:
        """By read, the elements that it finds only with the old names."""
        return self.renamed.gains(self._reader) if self.renamed else {}

    @cached_property
    def is_sure(self) -> bool:
        """Whether the old names serve the callback, and those that it needs are beyond doubt."""
        renamed = self.renamed
        if renamed is None or (self._plan.reads and not self.gains):
            return False
        if renamed.is_broad or renamed.is_stored:
            return True
        if any(read.key in self.gains for read in renamed.unserved):
            return False  # it now gives something, and not what it used to
        gained = [element for elements in self.gains.values() for element in elements]
        return renamed.is_sure_of(gained or renamed.holders_of(self._page.code.names))

    @cached_property
    def serves_the_callback(self) -> bool:
        """Whether the old names alone give the callback all that it usually gets. Its records need not be known."""
        renamed = self.renamed
        if renamed is None or not self.is_sure or not renamed.serves_usual_reads:
            return False
        if self._is_any_field_refuted():
            return False
        if self._task.diagnosis.misleading:  # a query that still gives something is not second-guessed
            return False
        return not self._is_another_kind_of_page() and not is_a_notice(self._page, self._task)

    def _is_any_field_refuted(self) -> bool:
        proof = self._task.proof
        return proof is not None and not all(evidence.is_proof for evidence in proof.evidence.values())

    @property
    def leaves_nothing_to_search(self) -> bool:
        """Not even an optional value."""
        return self.serves_the_callback and self.renamed is not None and not self.renamed.unserved

    def are_elsewhere(self, heads: Sequence[Element]) -> bool:
        """Whether records have changed their state, as past events have. In a new template, nothing tells."""
        outline, renamed = self._task.outline, self.renamed
        if not heads or outline is None or is_restyled(self._layout, self._page):
            return False
        if self._plan.reads and all(map(outline.has_passed_over, heads)):
            return True
        return renamed is not None and not renamed.is_broad and all(map(renamed.has_moved, heads))

    # Its records

    def locate(self, group: Group, case: Case) -> Located | None:
        """The records as the callback finds them on the renamed page, with their places on the real one."""
        renamed = self.renamed
        if renamed is None or not self.is_sure:
            return None
        taught = case.history.taught_on(self._layout)
        rows, anchors = self._records(renamed, group, taught.wrapper)
        rows = list(map(renamed.real_row, rows))
        fields = [model.name for model in taught.wrapper.fields if self._is_found(model, rows, renamed)]
        if not fields:
            return None
        tree = self._page.tree
        nodes = [renamed.copy.real_node(anchor) if taught.wrapper.records else 0 for anchor in anchors]
        recovered = _with_fields(fields, record_heads(tree, nodes), rows)
        heads = [tree.elements[head] for head in recovered.heads]
        return Located(case, taught, heads, recovered, by_recovery=True, matches=case.history.matches.copy())

    def _records(self, renamed: RenamedPage, group: Group, wrapper: Wrapper) -> tuple[list[Row], Sequence[Element]]:
        """The rows of the renamed page, and an element of each. Without reads, the wrapper stands in for them."""
        if self._plan.reads:
            records = renamed.reader.records(group)
            return rows_of(self._plan, group, records, wrapper), [_anchor(group, record) for record in records]
        found = extract(wrapper, renamed.root)
        holders = (element_of(cells[0].source) for row in found.rows[:_PROBED_ROWS] for cells in row.values() if cells)
        if found.known_place_share < 1 or not renamed.is_sure_of(holders):
            return [], []
        return found.rows, found.heads

    def _is_found(self, model: FieldModel, rows: Sequence[Row], renamed: RenamedPage) -> bool:
        """Whether a field has values, and not just something odd that stands in their place."""
        if not cells_in(rows, model.name):
            return False
        if renamed.is_broad or self._has_kept_its_classes(model, rows):
            return True
        texts = [cell.text for cell in first_cells_in(rows[:_PROBED_ROWS], model.name)]
        return not texts or not all(map(model.layout_values.is_odd, texts))

    def _has_kept_its_classes(self, model: FieldModel, rows: Sequence[Row]) -> bool:
        """An element that has kept its own name is no stand-in, whatever it now says."""
        nodes = (cell.ref.node for cell in first_cells_in(rows[:1], model.name) if cell.ref)
        digests = (class_digests([self._page.tree.classes[node]]) for node in nodes)
        return any(classes and classes <= self._layout.classes for classes in digests)

    # Names that no wrapper asks for

    def is_enough_alone(self, are_all_wrapped: bool, has_repair: bool) -> bool:
        """Whether names are put back although no wrapper asks for it: they all changed, or none can tell."""
        if self._has_moved_columns():
            return bool(self.renamed and self.renamed.renaming.tables)
        if self.serves_the_callback:
            return True
        if are_all_wrapped and not has_repair and self._wrappers_tell_all():
            return False  # which spares aligning the page
        return self._is_needed(has_repair)

    def _has_moved_columns(self) -> bool:
        """Whether a callback that goes through a row's cells now meets them under other headers."""
        if not self._plan.reads or self._task.diagnosis.broken:
            return False
        return is_misheaded(self._page, self._known.taught(self._layout.outputs))

    def _wrappers_tell_all(self) -> bool:
        """Whether a wrapper has judged every read, on a page without any new name."""
        return bool(self._plan.targets) and not self._unwrapped_reads() and self._page.names <= self._layout.names

    def _unwrapped_reads(self) -> set[int]:
        return {target.read for target in self._plan.targets if not self._known.history(target.subject).taught}

    def _is_needed(self, has_repair: bool) -> bool:
        renamed = self.renamed
        if renamed is None or not self.is_sure or self._is_another_kind_of_page():
            return False
        if renamed.is_broad or (renamed.is_stored and has_repair):
            return True
        if self._plan.reads:
            return not self._unwrapped_reads().isdisjoint(self.gains)
        return self._serves_all_wrappers(renamed) and self._serves_the_code(renamed)

    def _is_another_kind_of_page(self) -> bool:
        has_worked = self._known.has_worked([self._layout.page_subject.output])
        return has_worked and self._page.url_pattern not in self._layout.url_patterns

    def _serves_all_wrappers(self, renamed: RenamedPage) -> bool:
        extractions = (extract(wrapper, renamed.root) for wrapper in self._known.taught(self._layout.outputs))
        return all(found.fits and found.known_place_share == 1 for found in extractions)

    def _serves_the_code(self, renamed: RenamedPage) -> bool:
        """Without reads: the lost names that the code spells out are back, or it has failed and none is in doubt."""
        sought = (self._layout.usual_names - self._page.names) & self._page.code.classes
        if (sought or renamed.renaming.tables) and sought <= class_digests(renamed.names):
            return True
        return self._task.diagnosis.has_failed and renamed.is_sure_of(renamed.root.iter())


def _anchor(group: Group, record: ReadRecord) -> Element:
    """An element of a record: the one that the callback loops over, or else that of its first text."""
    for key in group.records:
        if record.scopes[key] != "":
            return element_of(record.scopes[key])
    return element_of(next(given.source for texts in record.texts.values() for given in texts))


def _with_fields(fields: Sequence[str], heads: list[int], rows: Sequence[Row]) -> Recovered:
    return Recovered(
        heads,
        [{name: row.get(name, []) for name in fields} for row in rows],
        dict.fromkeys(fields, BY_NAMES),
        support=dict.fromkeys(fields, 0.0),
        confidence=BY_NAMES.confidence,
    )
