"""States the facts of the records that we have located, and that the spider does not have."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..policy import STRONG
from ..wrapper.items import Values
from .causes import first_cause
from .facts import Facts, Warrant
from .filters import is_filtered
from .record_rules import RecordFacts


class MissingRecords:
    def __init__(self, facts: Facts) -> None:
        self._page_facts, self._case, self._causes = facts, facts.case, facts.causes
        self._located, self._comparison, self._wrapper = facts.located, facts.comparison, facts.wrapper

    @cached_property
    def facts(self) -> RecordFacts:
        case, is_vouched = self._case, self._is_vouched()
        return RecordFacts(
            given=len(case.given),
            missing=len(self._causes_by_row),
            explained=sum(map(bool, self._causes_by_row.values())),
            usual=self._wrapper.records_per_page,
            raised=case.raised,
            is_calm=self._causes.is_calm and not is_vouched and not self._has_lost_a_field(),
            is_sure=is_vouched or self._is_recovery_sure(),
            has_strays=bool(self._comparison.strays),
            is_selective=self._wrapper.selective or case.choices.skips,
            varies=not self._wrapper.varying.isdisjoint(self._located.recovered.found),
        )

    def to_add(self) -> dict[int, str]:
        """The rows that become records if any do, each with the change that explains its loss."""
        causes = self._causes_by_row
        if self._case.given and not self._case.raised:
            return {row: cause for row, cause in causes.items() if cause}
        # What has stopped the spider has cost it the unchanged records too.
        general_cause = first_cause(causes.values())
        return {row: cause or general_cause for row, cause in causes.items()}

    @cached_property
    def _causes_by_row(self) -> dict[int, str]:
        """For each missing row that the spider does not filter out: why it is missing, or ''."""
        rows, models = self._missing_rows(), self._page_facts.models
        if not rows:
            return {}
        if warrant := self._page_facts.warrant:
            return dict.fromkeys(rows, warrant.in_words)
        tolerated = self._tolerated()
        wanted = (row for row in rows if not self._is_filtered(row))
        return {row: self._causes.of_record(models, self._located.rows[row], tolerated) for row in wanted}

    def _missing_rows(self) -> list[int]:
        rows = self._comparison.extra_rows
        if self._case.raised:
            last_given = max(self._comparison.pairs, default=-1)
            return [row for row in rows if row > last_given]
        return self._whole_and_new(rows) if rows and self._case.given else rows

    def _whole_and_new(self, rows: Sequence[int]) -> list[int]:
        """Beside the spider's records, ours must have all required fields, and repeat none of them."""
        located = self._located
        required = [model.name for model in self._wrapper.required if model.name in located.recovered.found]
        if not required:
            return list(rows)
        given = {_identity(record, required) for record in self._comparison.theirs}
        whole = (row for row in rows if all(map(located.rows[row].get, required)))
        return [row for row in whole if _identity(located.values[row], required) not in given]

    def _is_filtered(self, row: int) -> bool:
        located = self._located
        return is_filtered(self._case, self._causes, self._page_facts.models, located.heads[row], located.rows[row])

    def _tolerated(self) -> set[str]:
        """The fields without which the spider still gives a record."""
        if self._case.raised:
            return set()
        version, theirs = self._page_facts.version, self._comparison.theirs
        blank = {model.name for model in self._page_facts.models if not all(record[model.name] for record in theirs)}
        return blank.union(version.healed) if version.keeps_records else blank

    def _is_vouched(self) -> bool:
        """Whether examples or a stored repair say that such rows are wanted."""
        if self._page_facts.warrant is Warrant.EXAMPLES:
            return True
        return self._page_facts.version.adds_records and not self._located.by_recovery

    def _is_recovery_sure(self) -> bool:
        if not self._located.by_recovery or self._causes.is_edited:
            return False
        return self._located.recovered.confidence >= STRONG and self._case.policy.matches_slots

    def _has_lost_a_field(self) -> bool:
        differences = (self._comparison.differences[model.name] for model in self._wrapper.required)
        return any(difference.blank and not difference.agreed for difference in differences)


def _identity(record: Values, names: Sequence[str]) -> str:
    return str([record[name] for name in names])
