"""What giving a page its old mark-up took, in a form that can be repeated on the next page."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..model.page import Page
from ..model.restoration import Restoration
from ..outputs import Subject
from ..page.renaming import Renaming
from ..restore.old_forms import out_of_form, put_in_form
from ..restore.plan import Group, Plan
from ..restore.reading import PageReader
from ..restore.rebuild import Grafted, Wanted, WantedRecords, as_read, differing, graft_again
from ..restore.writing import TargetWriter
from ..store.state import Layout
from ..wrapper.model import Wrapper
from .by_reads import changed_constants
from .harm import is_harmless
from .renamed import Renamer


@dataclass(frozen=True)
class MarkupSteps:
    """What restoring did to one page, without any of its values."""

    layout: Layout
    plan: Plan
    renaming: Renaming | None
    is_sparing: bool  # only the names that the callback asks for are put back
    grafted: Grafted | None
    wrappers: Mapping[Subject, Wrapper]  # the repair that gave the grafted values
    idle: Sequence[tuple[Wrapper, frozenset[str]]]  # repairs, each with the fields for which nothing had to be done
    rewrites: bool  # values are written in their old form
    meant: Collection[int]  # the keys of the reads that gave something else for it

    def edited(self, page: Page) -> Page | None:
        """None if the page needs more than this, or would be harmed by it."""
        if self._has_idle_fields(page):
            return None
        wanted = self._wanted(page)
        if wanted is None:
            return None
        root = Renamer(page, self.plan).renamed(self.renaming, self.is_sparing) if self.renaming else page.editable()
        if self.grafted and not graft_again(self.plan, root, wanted, self.grafted):
            return None
        if self.rewrites:
            put_in_form(dict(out_of_form(PageReader(self.plan, root), PageReader(self.plan, page.root), page.base)))
        edited = page.with_tree(root)
        return edited if is_harmless(page, edited, self.layout, self.meant) else None

    def gives_the_same(self, edited: Page, restoration: Restoration) -> bool:
        if not self.grafted or restoration.root is None:
            return edited.html == restoration.html
        return not differing(PageReader(self.plan, edited.root), as_read(PageReader(self.plan, restoration.root)))

    @property
    def classes(self) -> frozenset[int]:
        return frozenset[int]().union(*(wrapper.classes for wrapper in self.wrappers.values()))

    def _has_idle_fields(self, page: Page) -> bool:
        """Whether a repair finds values on a page that these steps would not write."""
        for wrapper, fields in self.idle:
            if any(row.get(name) for row in page.extraction(wrapper).rows for name in fields):
                return True
        return False

    def _wanted(self, page: Page) -> WantedRecords | None:
        """The records to graft into a page. None if those of some subject need a closer look."""
        wanted = {}
        for group in self.plan.groups:
            if group.subject in self.wrappers:
                records = self._records_of(group, page)
                if records is None:
                    return None
                wanted[group.subject] = records
        return wanted

    def _records_of(self, group: Group, page: Page) -> list[Wanted] | None:
        assert self.grafted
        found, targets = page.extraction(self.wrappers[group.subject]), self.plan.targets_of(group)
        if not page.has_layout(found.wrapper) or found.odd:
            return None
        if changed_constants(found.wrapper, found.rows, targets.values()):
            return None
        records: list[Wanted] = [{} for _ in found.rows]
        for n in self.grafted.filled & targets.keys():
            writer = TargetWriter(self.plan, targets[n], found.rows, page.base, page.element)
            for record, row in zip(records, found.rows, strict=True):
                record[n] = writer.texts(row)
                if not record[n] and any(map(row.get, targets[n].written_fields)):
                    return None  # the old form cannot hold it, which must be told
        return records
