"""Edits a copy of a page until the callback's reads give what was decided: by names if they can, or by rebuilding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from ..model.finding import Edit
from ..model.page import Page
from ..page.text import spread
from ..page.tree import Element
from ..restore.plan import Plan
from ..restore.reading import PageReader, row_of
from ..restore.rebuild import Grafted, Rebuilt, Wanted, WantedRecords, as_read, as_wanted, differing, keeps, rebuild
from ..restore.writing import TargetWriter
from ..store.state import Method
from .by_names import BY_NAMES, ByNames
from .harm import keeps_reads
from .markup_deciding import Decided, Decisions
from .renamed import RenamedPage, Renamer
from .task import Task

_PROBED_ROWS = 5  # spread over a list: a form that cannot hold a field's values fails on most of them


@dataclass(frozen=True)
class MarkupEdit:
    """An edited tree, and how it was made."""

    reader: PageReader
    method: Method
    healed: Sequence[Decided] = ()  # the decisions that it carries out
    failed: frozenset[int] = frozenset()  # the targets that do not give what was decided
    grafted: Grafted | None = None


class MarkupEditor:
    def __init__(self, page: Page, task: Task, reader: PageReader, names: ByNames) -> None:
        """`reader` is of the page as it is."""
        self._page, self._reader, self._names = page, reader, names
        self._layout, self._plan, self._without = task.layout, task.plan, task.without

    def edit_for(self, decisions: Decisions) -> MarkupEdit | None:
        """None if nothing is owed, or if no edit gives it."""
        healed = decisions.healed
        if not healed:
            return None
        renamed = None if decisions.is_labelled or "renamed" in self._without else self._names.renamed
        if not self._plan.reads:  # nothing could prove a rebuilt page
            return MarkupEdit(renamed.for_callback, "renamed", healed) if renamed and self._names.is_sure else None
        claims = [_Claim(decided, self._page, self._reader) for decided in healed]
        edit = self._by_renaming(renamed, claims) if renamed else None
        return edit or self._by_rebuilding(claims)

    def names_alone(self) -> MarkupEdit | None:
        """The page with its old names, for no decision's sake. None if they would cost the callback something."""
        renamed = self._names.renamed
        assert renamed is not None
        return MarkupEdit(renamed.for_callback, "renamed") if self._keeps_what_works(renamed, ()) else None

    # Put names back

    def _by_renaming(self, renamed: RenamedPage, claims: Sequence[_Claim]) -> MarkupEdit | None:
        """Where the names are sure, what they leave out is grafted in beside them."""
        healed = [claim.decided for claim in claims]
        if not self._names.gains or not self._keeps_what_works(renamed, healed):
            return None
        reader = renamed.for_callback
        wrong = differing(reader, self._wanted(claims))
        if not wrong:
            return MarkupEdit(reader, "renamed", healed)
        if not self._names.is_sure:
            return None
        wanted = as_read(reader)
        for claim in claims:
            wanted[claim.decided.subject] = claim.beyond_names(wanted[claim.decided.subject], wrong)
        wrong = differing(reader, wanted)
        if wrong and (rebuilt := self._rebuilt(reader, renamed.fresh, wanted)):
            return MarkupEdit(rebuilt.reader, "renamed", healed, rebuilt.failed, rebuilt.grafted)
        return MarkupEdit(reader, "renamed", healed, frozenset(wrong))

    def _keeps_what_works(self, renamed: RenamedPage, healed: Sequence[Decided]) -> bool:
        """Whether the old names leave alone what the reads give, once the columns are under their old headings."""
        before = self._reader
        if tables := renamed.renaming.tables:
            root = self._page.editable()
            Renamer(self._page, self._plan).order_columns(root, tables)
            before = PageReader(self._plan, root)
        overruled = {n for decided in healed for n in self._overruled_targets(decided)}
        return keeps(before, renamed.for_callback, but_for=overruled)

    def _overruled_targets(self, decided: Decided) -> list[int]:
        reports = decided.finding.fields
        fields = {name for name, report in reports.items() if report.action in ("replaced", "removed")}
        return [n for n, target in self._plan.targets_of(decided.group).items() if target.fields & fields]

    # Rebuild

    def _by_rebuilding(self, claims: Sequence[_Claim]) -> MarkupEdit | None:
        if "rebuilt" in self._without:
            return None
        rebuildable = [claim for claim in claims if claim.decided.group.can_rebuild]
        wanted = self._wanted(rebuildable)
        if not differing(self._reader, wanted):
            return None
        rebuilt = self._rebuilt(self._reader, self._page.editable, wanted)
        if rebuilt is None:
            return None
        failed = rebuilt.failed.union(*(claim.unwritable_targets() for claim in claims))
        return MarkupEdit(rebuilt.reader, "rebuilt", [claim.decided for claim in rebuildable], failed, rebuilt.grafted)

    def _rebuilt(self, reader: PageReader, fresh: Callable[[], Element], wanted: WantedRecords) -> Rebuilt | None:
        """`fresh` gives a copy of the tree that `reader` is of."""
        meant = reads_of_targets(self._plan, differing(self._reader, wanted))
        return rebuild(reader, fresh, wanted, partial(keeps_reads, self._page, layout=self._layout, meant=meant))

    def _wanted(self, claims: Sequence[_Claim]) -> WantedRecords:
        """All of the page's records, with what is owed in some of them."""
        return as_read(self._reader) | {claim.decided.subject: claim.records for claim in claims}


def reads_of_targets(plan: Plan, targets: Iterable[int]) -> set[int]:
    """The keys of the reads behind the targets with these indexes."""
    return {plan.targets[n].read for n in targets}


class _Claim:
    """What one decision owes the callback, as the texts that its reads are to give."""

    def __init__(self, decided: Decided, page: Page, reader: PageReader) -> None:
        self.decided, self._rows = decided, decided.located.rows
        self._given = reader.records(decided.group)
        self._targets = reader.plan.targets_of(decided.group)
        self._writers = {
            n: TargetWriter(reader.plan, target, self._rows, page.base, page.element)
            for n, target in self._targets.items()
        }
        self.records = self._records()

    def _records(self) -> list[Wanted]:
        """Those that the callback is given anyway, with the decision's edits, and with new ones in their places."""
        given = list(map(as_wanted, self._given))
        added: dict[int, list[Wanted]] = defaultdict(list)  # by the index of the given record before them, or -1
        for edit in self.decided.finding.edits:
            if edit.is_new:
                added[edit.index].append({n: writer.texts(self._rows[edit.row]) for n, writer in self._writers.items()})
            else:
                given[edit.index] |= self._edited_texts(edit)
        records = added[-1]
        for index, record in enumerate(given):
            records += [record, *added[index]]
        return records

    def _edited_texts(self, edit: Edit) -> Wanted:
        """Of the targets that an edit touches. Their other fields stay as the callback gets them."""
        row = row_of(self._targets, self._given[edit.index])
        row |= {name: self._rows[edit.row].get(name, []) for name in edit.fields}
        touched = (n for n, target in self._targets.items() if not target.written_fields.isdisjoint(edit.fields))
        return {n: self._writers[n].texts(row) for n in touched}

    def unwritable_targets(self) -> set[int]:
        """Those whose old form cannot hold a value that was found."""
        unwritable = set()
        for n, writer in self._writers.items():
            fields = self._targets[n].written_fields
            rows = [self._rows[edit.row] for edit in self.decided.finding.edits if not fields.isdisjoint(edit.fields)]
            if any(any(map(row.get, fields)) and not writer.texts(row) for row in spread(rows, _PROBED_ROWS)):
                unwritable.add(n)
        return unwritable

    def beyond_names(self, by_names: list[Wanted], wrong: set[int]) -> list[Wanted]:
        """The records that a renamed page gives, with the values that only the matcher found for `wrong` targets."""
        located = self.decided.located
        if not self.decided.group.can_rebuild:
            return by_names
        matched = self._matched_targets(wrong)
        names_give_the_records = self.decided.is_by_names
        if located.source.renaming and not located.by_recovery:
            # The repair's rules only imitate its names, and so they add nothing but what those leave empty.
            names_give_the_records = len(by_names) >= len(self.records)
            matched = [n for n in matched if _filled(self.records, n) > _filled(by_names, n)]
        if not names_give_the_records:
            return self.records
        if len(by_names) != len(self.records):
            return by_names
        pairs = zip(by_names, self.records, strict=True)
        return [record | {n: owed.get(n, []) for n in matched} for record, owed in pairs]

    def _matched_targets(self, among: set[int]) -> list[int]:
        """Those with a field that was found otherwise than by names."""
        matched = {name for name, match in self.decided.located.recovered.found.items() if match is not BY_NAMES}
        return [n for n in among & self._targets.keys() if self._targets[n].fields & matched]


def _filled(records: Iterable[Wanted], target: int) -> int:
    return sum(bool(record.get(target)) for record in records)
