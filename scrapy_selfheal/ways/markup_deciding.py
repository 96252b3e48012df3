"""Locates a changed page's values, and decides which of them the callback is owed beyond what its reads give."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..deciding import locate
from ..deciding.case import Case, GivenTexts
from ..deciding.causes import Causes
from ..deciding.decide import decide
from ..deciding.locate import Located
from ..deciding.no_data import has_other_address
from ..deciding.other_records import without_other_kinds
from ..model.finding import Finding
from ..model.page import Page
from ..outputs import Subject
from ..restore.plan import Group
from ..restore.reading import PageReader
from ..values.fields import Row
from ..wrapper.model import Wrapper
from .by_names import ByNames
from .by_reads import joined, rows_of, with_blanks_kept, without_partial_lists, without_stand_ins
from .task import Task


@dataclass(frozen=True)
class Decided:
    """For the reads that one wrapper locates."""

    group: Group
    located: Located
    finding: Finding
    is_by_names: bool  # its records are those that the callback finds once the old names are put back

    @property
    def subject(self) -> Subject:
        return self.group.subject

    @property
    def is_healed(self) -> bool:
        return bool(self.finding.edits) and self.finding.incident == "change" and not self.finding.doubt


@dataclass(frozen=True)
class Decisions:
    """For one page."""

    all: list[Decided]
    is_labelled: bool  # a person has given the values of its layout, and they are the last word
    are_all_wrapped: bool  # the spider has taught a wrapper for each of its groups

    @property
    def healed(self) -> list[Decided]:
        return [decided for decided in self.all if decided.is_healed]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(decided.finding for decided in self.all)


def decide_page(page: Page, task: Task, reader: PageReader, names: ByNames) -> Decisions:
    """`reader` is of the page as it is."""
    groups = task.plan.groups or [Group(Subject(name), can_rebuild=False) for name in task.layout.filled]
    wrapped = [group for group in groups if task.known.history(group.subject).taught]
    decider = _Decider(task, names)
    decisions = map(decider.decide, wrapped, _cases(wrapped, page, task, reader))
    made = [decided for decided in decisions if decided]
    return Decisions(made, decider.is_labelled, are_all_wrapped=len(wrapped) == len(groups))


# What the reads give


def _cases(groups: list[Group], page: Page, task: Task, reader: PageReader) -> list[Case]:
    """One for each group. The callback itself will skip, filter and mask, so nothing is held back for its choices."""
    tables = [_given(group, page, task, reader) for group in groups]
    # An edited spider that needs this layout reads it as the layout's own spider did.
    code = replace(page.code, fingerprint=task.layout.code)
    return [
        replace(Case.of(group.subject, page, given, task.known), code=code, gave_anything=any(tables))
        for group, given in zip(groups, tables, strict=True)
    ]


def _given(group: Group, page: Page, task: Task, reader: PageReader) -> GivenTexts:
    wrapper = task.known.history(group.subject).taught_on(task.layout).wrapper
    if task.plan.reads:
        return GivenTexts(wrapper, rows_of(task.plan, group, reader.records(group), wrapper), page.base)
    return GivenTexts(wrapper, _in_known_places(wrapper, page), page.base)


def _in_known_places(wrapper: Wrapper, page: Page) -> list[Row]:
    """What a callback without reads is taken to get."""
    found = page.extraction(wrapper)
    kept = {field for field, is_known in found.places.items() if is_known and field not in found.misheaded}
    return [{field: row[field] for field in kept} for row in found.rows if any(map(row.get, kept))]


# Locate and decide


class _Decider:
    """Takes a page's groups in turn. Once a person's labels have served one, names are not tried for the rest."""

    def __init__(self, task: Task, names: ByNames) -> None:
        self._plan, self._names = task.plan, names
        self.is_labelled = False

    def decide(self, group: Group, case: Case) -> Decided | None:
        """None if there is nothing to say of a group."""
        causes = Causes(case)
        if causes.none or has_other_address(replace(case, gave_anything=False)):
            return None
        stored, needs_recovery = locate.extract(case, causes)
        if stored.rows and stored.source.from_labels:
            self.is_labelled = True
        if not needs_recovery:
            stored = self._with_blanks_kept(group, stored) if stored.source.renaming else stored
            return self._decided(group, stored, causes, by_names=None)
        by_names = None if self.is_labelled else self._names.locate(group, case)
        located = self._recovered(group, stored, by_names)
        return self._decided(group, located, causes, by_names) if located else None

    def _recovered(self, group: Group, stored: Located, by_names: Located | None) -> Located | None:
        """By names where they are enough, or where there are no reads to rebuild for; and else with the matcher."""
        if not self._plan.reads or self._names.leaves_nothing_to_search or self._are_names_enough(by_names):
            return by_names
        if not self.is_labelled and self._names.renamed:
            stored = replace(stored, align=self._names.renamed.aligned)
        return joined(by_names, self._with_blanks_kept(group, locate.recover(stored)))

    def _with_blanks_kept(self, group: Group, located: Located) -> Located:
        """Only names that are beyond doubt show which elements are empty, and a person's labels outweigh them."""
        renamed = None if self.is_labelled else self._names.renamed
        return with_blanks_kept(located, group, renamed) if renamed and self._names.is_sure else located

    def _are_names_enough(self, by_names: Located | None) -> bool:
        renamed = self._names.renamed
        if by_names is None or renamed is None or not (renamed.is_broad or renamed.is_stored):
            return False
        return by_names.case.history.taught[0].wrapper.required_names <= by_names.recovered.found.keys()

    def _decided(self, group: Group, located: Located, causes: Causes, by_names: Located | None) -> Decided:
        renamed = self._names.renamed if by_names else None
        if not (renamed and renamed.is_broad):  # where only the names have changed, nothing stands in for a value
            targets = self._plan.targets_of(group).values()
            located = without_stand_ins(located, targets, causes.is_calm and located.case.progress.worked > 0)
        if not group.subject.is_direct:
            located = without_partial_lists(located, self._plan.targets_of(group).values())
        located = without_other_kinds(located)
        is_by_names = by_names is not None and located.heads is by_names.heads
        return Decided(group, located, decide(located, causes), is_by_names)
