"""States the facts of one field, in the records that both the spider and we have."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from ..page.context import column_header
from ..store.state import Action
from ..values.fields import first_cells_in
from ..values.packing import pack
from ..wrapper.model import FieldModel
from .causes import first_cause
from .facts import JUDGED_RECORDS, Facts, Warrant
from .field_rules import ValueFacts
from .locate import is_missed
from .old_places import MOVED_COLUMNS

_COMPARED_VALUES = 3  # that show whether an edited spider still goes by the old rule
_REFUTED = 0.12  # the most that may speak for a value that we replace


class ComparedField:
    def __init__(self, facts: Facts, model: FieldModel) -> None:
        self._page_facts, self._model, self._name = facts, model, model.name
        self._case, self._causes, self._places = facts.case, facts.causes, facts.causes.places
        self._located, self._comparison, self._version = facts.located, facts.comparison, facts.version
        self._difference = facts.comparison.differences[model.name]
        # A repair or a person's labels say that the spider's values are wrong.
        self._is_override = model.name in facts.version.overrides and not facts.located.by_recovery

    @cached_property
    def facts(self) -> ValueFacts:
        if self._is_disputed():
            return self._with_dispute(self._plain_facts())
        if self._difference.blank or self._name in self._places.misheaded:
            return self._plain_facts()
        return ValueFacts()

    def rows_for(self, action: Action) -> list[int]:
        """Those in which our value, or our lack of one, takes the place of the spider's."""
        difference = self._difference
        if action == "filled":
            return [row for row, cause in self._causes_of_blanks.items() if cause]
        wrong = difference.unmatched if self.facts.borrowed or self.facts.is_vouched else []
        if action == "removed":
            return wrong
        return difference.blank + difference.other + wrong if action == "replaced" else []

    def _plain_facts(self) -> ValueFacts:
        name, case, found = self._name, self._case, self._located.recovered.found
        is_lost = not self._difference.agreed and name not in case.progress.given
        return ValueFacts(
            change=first_cause(self._causes_of_blanks.values()),
            confidence=found[name].confidence if name in found else 0.0,
            is_vouched=name in self._version.healed or self._page_facts.warrant is not None,
            is_calm=self._causes.is_calm,
            is_required=self._model.required,
            is_missed=is_lost and is_missed(self._page_facts.wrapper, self._model, len(case.given)),
            agreed=bool(self._difference.agreed),
            blank=any(self._causes_of_blanks.values()),
            is_taken=self._page_facts.is_taken(self._model),
            is_withheld=name in case.choices.withheld and not self._located.source.from_labels,
            is_deliberate=self._is_edited and self._has_left_the_old_rule(),
            heading_of=self._heading_of(),
        )

    @cached_property
    def _causes_of_blanks(self) -> dict[int, str]:
        """By row: why the spider has no value there."""
        return {row: self._page_facts.cause(self._model, row) for row in self._difference.blank}

    # The spider has other values

    @property
    def _is_by_repair(self) -> bool:
        """A repair knows where all fields are, also those that were still right on the pages that taught it."""
        return self._version.is_repair and self._page_facts.is_same_spider and not self._located.by_recovery

    def _is_disputed(self) -> bool:
        difference = self._difference
        if self._is_override:
            return bool(difference.disputed)
        if len(difference.disputed) <= len(difference.agreed) or self._is_beyond_its_table():
            return False
        return self._located.by_recovery or (self._is_by_repair and bool(difference.other))

    def _is_beyond_its_table(self) -> bool:
        """Whether we look the field up, and the spider gives a number that our table lacks. So the table was chance."""
        conversion = self._model.field.conversion
        if conversion.kind != "lookup":
            return False
        numbers = (value for value in self._theirs() if value and type(value) in (int, float))
        return any(pack(number) not in dict(conversion.table).values() for number in numbers)

    def _with_dispute(self, facts: ValueFacts) -> ValueFacts:
        is_labelled = self._is_override and self._located.source.from_labels
        return replace(
            facts,
            change=Warrant.LABELS.in_words if is_labelled else self._cause_of_dispute() or facts.change,
            is_vouched=self._is_override or self._is_by_repair,
            disputed=self._is_override or self._case.policy.matches_slots,
            is_refuted=self._located.recovered.support.get(self._name, 1.0) <= _REFUTED,
            is_part=self._is_part(),
            is_deliberate=facts.is_deliberate if self._is_edited else self._is_from_a_script(),
            is_misheaded=self._causes.reads_another_column(self._model),
            has_own_heading=self._has_own_heading(),
            is_default=self._is_default(),
            is_labelled=is_labelled,
            borrowed=self._comparison.borrowed(self._name),
        )

    def _cause_of_dispute(self) -> str:
        """The change that explains most of the spider's differing values."""
        rows = self._difference.other[:JUDGED_RECORDS]
        if not rows:
            return self._cause_without_our_values()
        explained = [cause for row in rows if (cause := self._page_facts.cause(self._model, row, gave_another=True))]
        if 2 * len(explained) > len(rows):
            return explained[0]
        if self._places.new_classes and (other := self._comparison.merged(self._name)):
            return f"its element now holds {other} too"
        return ""

    def _cause_without_our_values(self) -> str:
        if self._causes.knows_source(self._model):
            return self._causes.of_source(self._model)
        return MOVED_COLUMNS if self._name in self._places.misheaded else ""

    def _is_part(self) -> bool:
        """Whether each of the spider's differing lists is shorter than ours."""
        comparison, name, rows = self._comparison, self._name, self._difference.other
        if not self._model.field.many or not rows:
            return False
        return all(len(comparison.theirs_at(row, name)) < len(comparison.ours[row][name]) for row in rows)

    def _is_default(self) -> bool:
        """Whether the spider's values are constants of its code, which it gives as its query finds nothing."""
        page = self._case.page
        values = [value for row in self._difference.other for value in self._comparison.theirs_at(row, self._name)]
        if not values or not all(isinstance(value, str) and pack(value) in page.code.literals for value in values):
            return False
        return not self._causes.still_reads(self._model) and not any(map(page.shows, values))

    # The spider may have a source of its own

    @property
    def _is_edited(self) -> bool:
        """Whether the spider has been edited since our wrapper was made."""
        if self._case.history.from_examples:
            return False
        return self._causes.is_edited if self._located.source.from_spider else not self._page_facts.is_same_spider

    def _has_left_the_old_rule(self) -> bool:
        return self._causes.none or not self._follows_the_old_rule(_COMPARED_VALUES)

    def _is_from_a_script(self) -> bool:
        return not self._causes.still_reads(self._model) and self._causes.is_in_a_script(self._theirs())

    def _theirs(self) -> list[object]:
        return [value for record in self._comparison.theirs[:JUDGED_RECORDS] for value in record[self._name]]

    def _follows_the_old_rule(self, count: int) -> bool:
        """Whether the spider's first values are those that the old rule selects."""
        extraction, field, base = self._places.extraction, self._model.field, self._case.page.base
        rows = extraction.rows[:JUDGED_RECORDS] if extraction else []
        selected = [value for row in rows for value in field.convert(row.get(self._name, []), base)]
        return self._theirs()[:count] == selected[:count]

    # Columns

    def _has_own_heading(self) -> bool:
        """Whether our values stand in the column that has the field's old heading."""
        taught, cells = self._places.taught_model(self._model), first_cells_in(self._located.rows, self._name)
        if taught is None or not taught.header or not cells:
            return False
        return column_header(self._case.page.element(cells[0])) == taught.header

    def _heading_of(self) -> str:
        """The field whose old heading now stands above the spider's values, or ''."""
        extraction = self._places.extraction
        if extraction is None or self._name not in extraction.misheaded:
            return ""
        if not self._follows_the_old_rule(1):
            return ""  # the spider may go by the headings, where our rule counts columns
        heading = column_header(self._case.page.element(first_cells_in(extraction.rows, self._name)[0]))
        if not heading:
            return ""
        displaced = {*extraction.misheaded, *extraction.lacking}
        owners = (other.name for other in extraction.wrapper.fields if other.header == heading)
        return next((name for name in owners if name in displaced), "")
