"""Sets located records beside the spider's items, and states the facts that the rules for fields and records need."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..page.context import column_header
from ..page.fingerprints import resemblance
from ..page.text import digest, fold, spread
from ..policy import COMMON, PROVEN, REFUTED, REQUIRED, RUN, SAME_LAYOUT, STRONG
from ..values.packing import pack
from ..values.parsing import holds_date
from ..wrapper.model import FieldModel
from .case import odd_fields
from .causes import Causes
from .field_rules import AbsenceFacts, ValueFacts
from .locate import Located, is_missed
from .record_rules import RecordFacts

BY_EXAMPLES, BY_LABELS = "the spider was given examples in place of selectors", "a person has labelled this layout"
_JUDGED_ITEMS = 12


class Facts:
    def __init__(self, located: Located, causes: Causes) -> None:
        self._located, self._causes, self._comparison = located, causes, located.comparison
        self._case, self._wrapper, self._version = located.case, located.source.wrapper, located.source.version
        self.models = self._case.fields(self._wrapper)
        self.odd = odd_fields(self._wrapper, spread(self._case.given.rows(self._wrapper), _JUDGED_ITEMS))
        self._is_same_spider = self._version.code in ("", self._case.code.fingerprint)

    @cached_property
    def _exception(self) -> str:
        """Why no change in the page is needed, if it is not."""
        if self._located.source.from_examples or not self._case.history.taught:
            return BY_EXAMPLES
        is_labelled = self._located.source.from_labels and self._is_same_spider
        return BY_LABELS if is_labelled and (not self._causes.none or self._causes.of_guards()) else ""

    def value(self, model: FieldModel) -> tuple[ValueFacts, list[int]]:
        """The facts of a field, and the rows in which a change explains that the spider has no value."""
        name, case, causes = model.name, self._case, self._causes
        difference, recovered = self._comparison.differences[name], self._located.recovered
        is_override = name in self._version.overrides and not self._located.by_recovery
        wrong = difference.other + difference.unmatched
        # A repair knows where all fields are, also those that were still right on the pages that it was learned from.
        is_repaired = self._version.is_repair and self._is_same_spider and not self._located.by_recovery
        is_known = self._located.by_recovery or (is_repaired and bool(difference.other))
        disputed = bool(wrong) if is_override else len(wrong) > len(difference.agreed) and is_known
        if not (disputed or difference.blank or name in self.odd or (causes.old and name in causes.old.misheaded)):
            return ValueFacts(), []
        by_row = {row: self._change(model, row) for row in difference.blank}
        change = next(filter(None, by_row.values()), "")
        if disputed:
            change = BY_LABELS if is_override and self._located.source.from_labels else self._dispute(model) or change
        is_lost = not difference.agreed and name not in case.progress.given
        facts = ValueFacts(
            change=change,
            confidence=recovered.found[name].confidence if name in recovered.found else 0.0,
            is_vouched=is_override or is_repaired
            if disputed
            else name in self._version.healed or bool(self._exception),
            is_calm=causes.is_calm,
            is_required=model.required,
            is_missed=is_lost and is_missed(self._wrapper, model, len(case.given)),
            agreed=bool(difference.agreed),
            blank=any(by_row.values()),
            is_taken=bool(difference.blank) and self._is_taken(model, difference.blank),
            is_withheld=name in case.choices.withheld and not self._located.source.from_labels,
            disputed=disputed and (is_override or case.policy.matches_slots),
            is_refuted=recovered.support.get(name, 1.0) <= REFUTED,
            is_part=disputed and self._is_part(model),
            is_own=self._is_own(model, disputed),
            is_misheaded=causes.reads_another_column(model),
            has_own_heading=disputed and self._has_own_heading(model),
            is_default=disputed and self._is_default(model),
            is_labelled=is_override and self._located.source.from_labels,
            borrowed=(disputed and self._comparison.borrowed(name)) or "",
            heading_of=self._heading_of(model),
        )
        return facts, [row for row, cause in by_row.items() if cause]

    def _change(self, model: FieldModel, row: int, gave_another: bool = False) -> str:
        return self._exception or self._causes.of_value(model, self._located.rows[row][model.name], gave_another)

    def _dispute(self, model: FieldModel) -> str:
        """The change that explains most of the spider's differing values."""
        causes, rows = self._causes, self._comparison.differences[model.name].other[:_JUDGED_ITEMS]
        if not rows:  # we have no value to point at
            misheaded = causes.old is not None and model.name in causes.old.misheaded
            source = causes.of_source(model)
            return source if source is not None else "the columns of its table have changed" if misheaded else ""
        explained = [cause for row in rows if (cause := self._change(model, row, gave_another=True))]
        if len(explained) * 2 > len(rows):
            return explained[0]
        if causes.new_classes and (other := self._comparison.merged(model.name)):
            return f"its element now holds {other} too"
        # Without reads we cannot see where the spider looks, only that what it took is not this field.
        is_stray = causes.of_source(model) is None and (model.name in self.odd or self._comparison.borrowed(model.name))
        return "the page has new mark-up beside it" if is_stray and causes.new_classes else ""

    def _theirs(self, model: FieldModel) -> list[object]:
        return [value for item in self._comparison.theirs[:_JUDGED_ITEMS] for value in item[model.name]]

    def _old_values(self, model: FieldModel) -> list[object]:
        """What the spider would give if it still went by the old rule."""
        old = self._causes.old
        rows = old.rows[:_JUDGED_ITEMS] if old else []
        return [value for row in rows for value in model.field.convert(row.get(model.name, []), self._case.page.base)]

    def _is_own(self, model: FieldModel, disputed: bool) -> bool:
        is_edited = self._causes.is_edited if self._located.source.from_spider else not self._is_same_spider
        if is_edited and not self._case.history.from_examples:
            return self._causes.none or self._theirs(model)[:RUN] != self._old_values(model)[:RUN]
        return disputed and not self._causes.still_reads(model) and self._causes.is_in_a_script(self._theirs(model))

    def _is_taken(self, model: FieldModel, rows: Sequence[int]) -> bool:
        """Whether the spider gives our values under another key, which healthy items did not."""
        key, comparison = model.field.path[0], self._comparison
        shared = {other.field.path[0] for other in self.models if _were_alike(model, other)}
        disputed = {
            name for name, difference in comparison.differences.items() if difference.other or difference.unmatched
        }
        others = self._known_keys - {f.path[0] for f in self._wrapper.schema if f.source != "page"}
        others -= shared | {key} | (disputed if self._located.by_recovery else set(self._version.overrides))
        return all(
            any(
                (held := self._case.given.text(comparison.pairs[row], other))
                and fold(held) == fold(self._located.rows[row][model.name][0].text)
                for other in others
            )
            for row in rows[:_JUDGED_ITEMS]
        )

    @property
    def _known_keys(self) -> set[str]:
        if self._case.subject.is_direct:
            return set(self._case.output.blank)
        return {field.name for field in self._wrapper.schema}

    def _is_part(self, model: FieldModel) -> bool:
        comparison, name = self._comparison, model.name
        rows = comparison.differences[name].other
        sizes = ((len(comparison.ours[row][name]), len(comparison.theirs[comparison.pairs[row]][name])) for row in rows)
        return model.field.many and bool(rows) and all(ours > theirs for ours, theirs in sizes)

    def _is_default(self, model: FieldModel) -> bool:
        page, rows = self._case.page, self._comparison.differences[model.name].other
        values = [value for row in rows for value in self._comparison.theirs[self._comparison.pairs[row]][model.name]]
        if not values or not all(isinstance(value, str) and pack(value) in page.code.literals for value in values):
            return False
        return not self._causes.still_reads(model) and not any(map(page.shows, values))

    def _has_own_heading(self, model: FieldModel) -> bool:
        old = self._causes.old
        taught = old.wrapper.by_name.get(model.name) if old else None
        cell = next((row[model.name][0] for row in self._located.rows if row.get(model.name)), None)
        if taught is None or cell is None or not taught.header:
            return False
        return column_header(self._case.page.element(cell)) == taught.header

    def _heading_of(self, model: FieldModel) -> str:
        old = self._causes.old
        if old is None or model.name not in old.misheaded or self._theirs(model)[:1] != self._old_values(model)[:1]:
            return ""  # the spider may go by the headings, where our rule counts columns
        cell = next(row[model.name][0] for row in old.rows if row.get(model.name))
        heading = column_header(self._case.page.element(cell))
        displaced = (other for other in old.wrapper.fields if other.name in old.misheaded or other.name in old.lacking)
        return next((other.name for other in displaced if heading and other.header == heading), "")

    def withheld(self) -> tuple[str, ...]:
        """The fields that the spider could read here, and left out."""
        differences, rows = self._comparison.differences, self._located.rows
        blanks = ((model, row) for model in self.models for row in differences[model.name].blank[:RUN])
        return tuple({m.name: None for m, row in blanks if self._causes.is_withheld(m, rows[row][m.name])})

    def records(self) -> tuple[RecordFacts, dict[int, str]]:
        """The facts of the records that the spider did not give, and the rows that may be added, with their causes."""
        case, comparison, located = self._case, self._comparison, self._located
        rows, raised = comparison.extra_rows, case.raised
        if raised:
            rows = [row for row in rows if row > max(comparison.pairs, default=-1)]
        elif case.given:
            rows = self._whole_and_new(rows)
        if not self._exception:
            rows = [
                row for row in rows if not self._causes.is_filtered(self.models, located.heads[row], located.rows[row])
            ]
        tolerated = self._tolerated() if rows else ()
        causes = {
            row: self._exception or self._causes.of_record(self.models, located.rows[row], tolerated) for row in rows
        }
        explained = {row: cause for row, cause in causes.items() if cause}
        is_sure = located.recovered.confidence >= STRONG and case.policy.matches_slots
        is_vouched = self._exception == BY_EXAMPLES or (self._version.adds_records and not located.by_recovery)
        facts = RecordFacts(
            given=len(case.given),
            missing=len(rows),
            explained=len(explained),
            usual=self._wrapper.records_per_page,
            raised=raised,
            is_calm=self._causes.is_calm and not is_vouched and not self._has_lost_a_field(),
            is_sure=is_vouched or (is_sure and located.by_recovery and not self._causes.is_edited),
            has_strays=bool(comparison.strays),
            is_selective=self._wrapper.selective or case.choices.skips,
            varies=not self._wrapper.varying.isdisjoint(located.recovered.found),
        )
        if case.given and not raised:
            return facts, explained
        return facts, {row: cause or next(iter(explained.values()), "") for row, cause in causes.items()}

    def _has_lost_a_field(self) -> bool:
        differences = (self._comparison.differences[model.name] for model in self._wrapper.required)
        return any(difference.blank and not difference.agreed for difference in differences)

    def _whole_and_new(self, rows: Sequence[int]) -> list[int]:
        located, comparison = self._located, self._comparison
        required = [model.name for model in self._wrapper.required if model.name in located.recovered.found]
        had = {str([item[name] for name in required]) for item in comparison.theirs} if rows and required else set()
        whole = (row for row in rows if all(map(located.rows[row].get, required)))
        return [row for row in whole if str([located.values[row][name] for name in required]) not in had]

    def _tolerated(self) -> set[str]:
        """The fields without which the spider still gives an item."""
        if self._case.raised:
            return set()
        blank = {model.name for model in self.models if not all(item[model.name] for item in self._comparison.theirs)}
        return blank.union(self._version.healed) if self._version.keeps_records else blank

    def absence(self, model: FieldModel, is_healed: bool) -> AbsenceFacts:
        case, recovered = self._case, self._located.recovered
        values, name = model.original_values, model.name
        if values.fill <= REQUIRED and not (is_healed and recovered.chance(name)):
            return AbsenceFacts()
        is_healed = is_healed or (self._version.is_repair and not model.rules)
        is_possible = name in recovered.found or name in recovered.doubtful
        return AbsenceFacts(
            is_required=values.fill > REQUIRED,
            is_common=values.fill > COMMON,
            is_chosen=self._is_chosen(model, is_healed),
            is_possible=is_possible,
            has_room=not is_possible and self._has_room(model),
            is_healed=is_healed,
            is_proven=values.records >= PROVEN or self._exception == BY_EXAMPLES,
            has_moved=self._has_moved(model),
            is_many=min(len(case.given), values.records) >= RUN,
            was_given=name in case.progress.given or self._exception == BY_EXAMPLES,
        )

    def _is_chosen(self, model: FieldModel, is_healed: bool) -> bool:
        case, causes, name = self._case, self._causes, model.name
        if self._located.source.from_labels and name in self._version.overrides:
            return True  # a person has struck it out
        if self._exception or not case.given:
            return False
        blank = self._comparison.differences[name].blank
        if blank and (causes.was_read(model, self._located.rows[blank[0]][name]) or self._is_taken(model, blank)):
            return not self._change(model, blank[0]) or self._is_taken(model, blank)
        if is_healed:
            return False
        if causes.of_source(model) == "" or (causes.is_edited and not causes.new_classes):
            return True
        # Another kind of page has other fields, and so may one that other arguments lead to.
        known = {field.path[0] for field in self._wrapper.schema}
        is_other_kind = case.state.is_new_to(case.code.arguments) or not case.given.filled_keys <= known
        return is_other_kind and causes.is_calm

    def _has_moved(self, model: FieldModel) -> bool:
        page, causes = self._case.page, self._causes
        if self._exception == BY_EXAMPLES:
            return False
        if not causes.is_calm:
            is_other_layout = resemblance(self._wrapper.skeleton, page.skeleton) < SAME_LAYOUT
            return is_other_layout or self._located.recovered.chance(model.name) > 0
        is_likely = self._located.recovered.chance(model.name) > 1 - COMMON
        return is_likely and bool(causes.new_classes) and model.class_paths.isdisjoint(page.tree.class_path)

    def _has_room(self, model: FieldModel) -> bool:
        """Whether some string of the records could be a field's value, or hold it. If none could, the field is gone."""
        located, page = self._located, self._case.page
        values = model.original_values.values
        if not located.rows or not page.is_within(self._case.policy):
            return True
        if any(len(value) > 2 * PROVEN and value in page.html for value in values[:_JUDGED_ITEMS]):
            return True
        tree, is_date = page.tree, model.field.conversion.kind == "date" or all(map(holds_date, values[:RUN]))
        needs_digits = all(any(map(str.isdigit, value)) for value in values)
        is_attribute = any(accessor.startswith("@") for accessor in model.context.accessors)
        for head, row in zip(located.heads[:RUN], located.rows, strict=False):
            node, taken = tree.index.get(head, 0), {fold(cell.text) for cells in row.values() for cell in cells}
            refs = [ref for ref in tree.texts[tree.first[node] : tree.last[node]] if not tree.boilerplate[ref.node]]
            if is_date and any(holds_date(ref.text) for ref in refs):
                return True
            attributes = (value for element in head.iter("*") for key, value in element.items() if key != "class")
            for text in (*(ref.text for ref in refs), *(attributes if is_attribute else ())):
                is_fixed = digest(text.lower()) in self._wrapper.template or text.endswith(":")
                is_free = not is_fixed and not any(fold(text) in value for value in taken)
                if is_free and any(map(str.isdigit if needs_digits else str.isalnum, text)):
                    return True
        return False


def _were_alike(model: FieldModel, other: FieldModel) -> bool:
    """Whether two fields had the same values on healthy pages."""
    ours, theirs = model.original_values.known, other.original_values.known
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs)) > 0
