"""Repeats a repair's edit on pages like those on which it gave just what `restoring` does, without judging them.

Every sampled page, and every page with something new, is still restored in full, and so tests the edit again.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..page.limits import CannotSplice
from ..page.renaming import Renaming
from ..policy import RUN
from ..restore.plan import Group, Plan
from ..restore.reading import PageReader
from ..restore.rebuild import Grafted, Wanted, as_read, differing, graft_again
from ..restore.writing import TargetWriter, out_of_form, put_in_form
from ..store.state import OldLayout
from ..wrapper.model import Wrapper
from .by_reads import changed_constants
from .compare import Edit
from .harm import is_harmless
from .layouts import Suspicion
from .page import CrawledPage
from .renamed import Renamer
from .result import OutputResult, Restoration, Verdict


@dataclass(frozen=True)
class Steps:
    """What restoring did to one page, without any of its values."""

    layout: OldLayout
    plan: Plan
    renaming: Renaming | None
    is_sparing: bool
    grafted: Grafted | None
    wrappers: Mapping[str, Wrapper]  # by output, the repair that gave the grafted values
    idle: Sequence[tuple[Wrapper, frozenset[str]]]  # repairs, each with the fields for which nothing had to be done
    rewrites: bool
    meant: Collection[int]  # the keys of the reads that gave something else for it

    def edited(self, page: CrawledPage) -> CrawledPage | None:
        """None if the page needs more than this, or would be harmed by it."""
        for wrapper, fields in self.idle:
            if any(row.get(name) for row in page.extraction(wrapper).rows for name in fields):
                return None
        wanted = {}
        for group in (group for group in self.plan.groups if group.output in self.wrappers):
            if (records := self._wanted(page, group)) is None:
                return None
            wanted[group.output] = records
        root = Renamer(page, self.plan).renamed(self.renaming, self.is_sparing) if self.renaming else page.editable()
        if self.grafted and not graft_again(self.plan, root, wanted, self.grafted):
            return None
        if self.rewrites:
            put_in_form(dict(out_of_form(PageReader(self.plan, root), PageReader(self.plan, page.root), page.base)))
        edited = page.with_tree(root)
        return edited if is_harmless(page, edited, self.layout, self.meant) else None

    def _wanted(self, page: CrawledPage, group: Group) -> list[Wanted] | None:
        assert self.grafted
        found, targets = page.extraction(self.wrappers[group.output]), self.plan.targets_of(group)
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


@dataclass(frozen=True)
class ProvenEdit:
    steps: Steps
    example: Restoration  # without what only its own page had
    code: str
    reasons: frozenset[Hashable]  # for which its pages were suspected
    marks: frozenset[int]
    pages: int = 1

    def is_for(self, suspicion: Suspicion, page: CrawledPage) -> bool:
        is_same = (self.example.layout.key, self.code) == (suspicion.layout.key, page.code.fingerprint)
        return (
            is_same
            and self.pages >= RUN
            and (suspicion.reason, page.url_pattern) in self.reasons
            and page.marks <= self.marks
        )

    def restoration(self, page: CrawledPage) -> Restoration | None:
        try:
            edited = self.steps.edited(page)
            return replace(self.example, html=edited.html, root=edited.root) if edited else None
        except CannotSplice:
            return None


def tested(
    earlier: ProvenEdit | None, page: CrawledPage, suspicion: Suspicion, restoration: Restoration, steps: Steps | None
) -> ProvenEdit | None:
    """The edit to go on with, now that a page has been restored in full. `steps` are that page's own."""
    reasons = frozenset({(suspicion.reason, page.url_pattern)})
    if earlier and _gives_the_same(earlier.steps, page, restoration):
        lacking = {name for result in restoration.results for name in result.lacking}
        results = (_of_any_page(result, lacking) for result in earlier.example.results)
        example = replace(earlier.example, results=tuple(results))
        marks = earlier.marks | page.marks
        return ProvenEdit(earlier.steps, example, earlier.code, earlier.reasons | reasons, marks, earlier.pages + 1)
    if steps is None or not _gives_the_same(steps, page, restoration):
        return None
    results = (_of_any_page(result, set(result.lacking)) for result in restoration.results if result.restored)
    example = Restoration(restoration.layout, "", tuple(results), is_complete=restoration.is_complete)
    marks = page.marks.union(*(wrapper.classes for wrapper in steps.wrappers.values()))
    return ProvenEdit(steps, example, page.code.fingerprint, reasons, marks)


def _gives_the_same(steps: Steps, page: CrawledPage, restoration: Restoration) -> bool:
    if (edited := steps.edited(page)) is None:
        return False
    if not steps.grafted:
        return edited.html == restoration.html
    return not differing(PageReader(steps.plan, edited.root), as_read(PageReader(steps.plan, restoration.root)))


def _of_any_page(result: OutputResult, lacking: set[str]) -> OutputResult:
    """One edit stands for all. What a page's items lack is seen after the callback, unless every page lacks it."""
    fields = list(dict.fromkeys(name for edit in result.edits for name in edit.fields))
    edit = Edit(-1, {}, fields, result.edits[0].change, is_new=bool(result.created))
    always = {name: share for name, share in result.lacking.items() if name in lacking and share == 1}
    verdict = Verdict.PARTLY_HEALED if always else Verdict.HEALED
    return replace(
        result, verdict=verdict, edits=(edit,), records=0, lacking=always, sample=None, tried=(), matches=None
    )
