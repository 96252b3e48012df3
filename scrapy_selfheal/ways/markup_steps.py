"""What giving a page its old mark-up took, in a form that can be repeated on the next page."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..model.page import Page
from ..model.restoration import Restoration
from ..outputs import Subject
from ..page.renaming import Renaming
from ..restore.plan import Group, Plan
from ..restore.reading import PageReader
from ..restore.rebuild import Grafted, Wanted, as_read, differing, graft_again
from ..restore.writing import TargetWriter, out_of_form, put_in_form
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
    is_sparing: bool
    grafted: Grafted | None
    wrappers: Mapping[Subject, Wrapper]  # the repair that gave the grafted values
    idle: Sequence[tuple[Wrapper, frozenset[str]]]  # repairs, each with the fields for which nothing had to be done
    rewrites: bool
    meant: Collection[int]  # the keys of the reads that gave something else for it

    def edited(self, page: Page) -> Page | None:
        """None if the page needs more than this, or would be harmed by it."""
        for wrapper, fields in self.idle:
            if any(row.get(name) for row in page.extraction(wrapper).rows for name in fields):
                return None
        wanted = {}
        for group in (group for group in self.plan.groups if group.subject in self.wrappers):
            if (records := self._wanted(page, group)) is None:
                return None
            wanted[group.subject] = records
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

    def _wanted(self, page: Page, group: Group) -> list[Wanted] | None:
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
