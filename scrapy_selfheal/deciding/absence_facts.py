"""States the facts of a field that none of the spider's records has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..page.fingerprints import resemblance
from ..page.text import digest, fold
from ..page.tree import Element, PageTree
from ..policy import PROVEN, REQUIRED, SAME_LAYOUT
from ..values.fields import Row
from ..values.parsing import holds_date
from ..wrapper.model import FieldModel
from .facts import JUDGED_RECORDS, Facts, Warrant
from .field_rules import AbsenceFacts

_SEVERAL_RECORDS = 3  # that all lack a field, for that to be more than one odd record
_TELLING_LENGTH = 10  # characters, beyond which an old value does not stand on a page by chance
_SEARCHED_RECORDS = 3  # for a text that could be the field
_DATED_VALUES = 3  # that show a field to hold dates
_COMMON = 0.3  # the share of records with a field, from which a trace of it is worth a word


def absence_facts(facts: Facts, model: FieldModel, is_healed: bool) -> AbsenceFacts:
    """`is_healed` if other fields or records of the page are."""
    case, recovered = facts.case, facts.located.recovered
    values, name = model.original_values, model.name
    if values.fill <= REQUIRED and not (is_healed and recovered.chance(name)):
        return AbsenceFacts()
    is_lost_to_a_repair = facts.version.is_repair and not model.rules
    is_healed = is_healed or is_lost_to_a_repair
    is_possible = name in recovered.found or name in recovered.doubtful
    by_examples = facts.warrant is Warrant.EXAMPLES
    return AbsenceFacts(
        is_required=values.fill > REQUIRED,
        is_common=values.fill > _COMMON,
        is_chosen=_is_chosen(facts, model, is_healed),
        is_possible=is_possible,
        has_room=not is_possible and _has_room(facts, model),
        is_healed=is_healed,
        is_proven=values.records >= PROVEN or by_examples,
        has_moved=_has_moved(facts, model),
        is_many=min(len(case.given), values.records) >= _SEVERAL_RECORDS,
        was_given=name in case.progress.given or by_examples,
    )


def _is_chosen(facts: Facts, model: FieldModel, is_healed: bool) -> bool:
    """Whether the spider or a person does without a field on purpose."""
    located, causes = facts.located, facts.causes
    if located.is_struck_out(model):
        return True
    if facts.warrant or not facts.case.given:
        return False
    if facts.is_taken(model):
        return True
    blank = facts.comparison.differences[model.name].blank
    if blank and causes.was_read(model, located.rows[blank[0]][model.name][0]):
        return not facts.cause(model, blank[0])
    return not is_healed and (_has_no_cause(facts, model) or _is_other_kind_of_page(facts))


def _has_no_cause(facts: Facts, model: FieldModel) -> bool:
    """Whether a field's reads are as ever, or the spider has changed and the page has not."""
    causes = facts.causes
    if causes.knows_source(model) and not causes.of_source(model):
        return True
    return causes.is_edited and not causes.places.new_classes


def _is_other_kind_of_page(facts: Facts) -> bool:
    """Another kind of page has other fields, and so may one that other arguments lead to."""
    case = facts.case
    is_unusual = case.state.is_new_to(case.code.arguments) or case.given.has_values_beyond(facts.wrapper)
    return is_unusual and facts.causes.is_calm


def _has_moved(facts: Facts, model: FieldModel) -> bool:
    """Whether the mark-up of other fields, or the place of this one, is new."""
    page, chance = facts.case.page, facts.located.recovered.chance(model.name)
    if facts.warrant is Warrant.EXAMPLES:
        return False
    if not facts.causes.is_calm:
        return chance > 0 or resemblance(facts.wrapper.skeleton, page.skeleton) < SAME_LAYOUT
    is_likely = chance > 1 - _COMMON
    return is_likely and bool(facts.causes.places.new_classes) and model.class_paths.isdisjoint(page.tree.class_path)


def _has_room(facts: Facts, model: FieldModel) -> bool:
    """Whether some string of the records could be a field's value, or hold it. If none could, the field is gone."""
    located, page = facts.located, facts.case.page
    if not located.rows or not page.is_within(facts.case.policy):
        return True
    old_values = model.original_values.values[:JUDGED_RECORDS]
    if any(len(value) > _TELLING_LENGTH and value in page.html for value in old_values):
        return True
    records = zip(located.heads[:_SEARCHED_RECORDS], located.rows, strict=False)
    return any(_has_room_in_record(facts, model, head, row) for head, row in records)


def _has_room_in_record(facts: Facts, model: FieldModel, head: Element, row: Row) -> bool:
    texts, old_values = _texts_in(head, facts.case.page.tree), model.original_values.values
    is_date = model.field.conversion.kind == "date" or all(map(holds_date, old_values[:_DATED_VALUES]))
    if is_date and any(map(holds_date, texts)):
        return True
    if any(accessor.startswith("@") for accessor in model.context.accessors):
        texts += _attributes_in(head)
    is_needed = str.isdigit if all(any(map(str.isdigit, value)) for value in old_values) else str.isalnum
    return any(any(map(is_needed, text)) for text in _free_texts(texts, row, facts.wrapper.template))


def _texts_in(head: Element, tree: PageTree) -> list[str]:
    node = tree.index.get(head, 0)
    return [ref.text for ref in tree.texts[tree.first[node] : tree.last[node]] if not tree.boilerplate[ref.node]]


def _attributes_in(head: Element) -> list[str]:
    return [value for element in head.iter("*") for name, value in element.items() if name != "class"]


def _free_texts(texts: Sequence[str], row: Row, template: frozenset[int]) -> Iterator[str]:
    """Those that are neither the template's, nor captions, nor a part of another field's value."""
    taken = {fold(cell.text) for cells in row.values() for cell in cells}
    for text in texts:
        is_fixed = digest(text.lower()) in template or text.endswith(":")
        if not is_fixed and not any(fold(text) in value for value in taken):
            yield text
