"""Builds the model of one field from labelled pages: its rules, and what its values and their places are like."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import mean, median
from typing import NamedTuple

from msgspec.structs import replace

from ..labelling.label import Labelling
from ..page.context import column_header, widest_gap
from ..page.fingerprints import CLASSES, NAMES, NEAREST_CLASSES, TAGS, innermost, place_hash
from ..page.records import WHOLE_PAGE, Record, records_at
from ..page.text import spread
from ..page.tree import Element, PageTree, TextRef, element_of
from ..values.fields import Cell, Field, Row
from .context_profile import ContextCache, ContextProfile
from .model import FieldModel, Relation
from .path_rules import induce_field_rules
from .rules import Rule
from .value_profile import ValueProfile

_RELIABLE = 0.5  # a field whose rules reproduce less of it was matched by chance
_MOST_DESCRIBED, _MOST_HASHED = 60, 400  # places of one field
_STEADY = 0.4  # distinct mark-up for each place, above which it holds something of the record's own, such as an id


class LabelledRecord(NamedTuple):
    contexts: ContextCache
    record: Record
    row: Row

    def read(self, rules: Sequence[Rule]) -> list[Cell]:
        """The first value that each rule finds in it."""
        head = self.contexts.page.elements[self.record.head]
        return [cell for rule in rules for cell in rule.read(head, False)]


class _Place(NamedTuple):
    """Where one record has a field's first value."""

    within: LabelledRecord
    page: PageTree
    ref: TextRef
    cells: list[Cell]

    @property
    def element(self) -> Element:
        return self.page.elements[self.ref.node]

    @property
    def is_in_record(self) -> bool:
        record = self.within.record
        return self.ref.node in record.nodes(self.page) or self.ref.at in record.texts(self.page)

    @property
    def gap(self) -> float:
        return widest_gap(self.page, [cell.ref for cell in self.cells if cell.ref])


def labelled_records(labelling: Labelling) -> list[LabelledRecord]:
    found = []
    for labelled in labelling.pages:
        contexts = ContextCache(labelled.page)
        records = records_at(labelled.page, labelled.heads) if labelling.is_list else [WHOLE_PAGE]
        found += [LabelledRecord(contexts, record, row) for record, row in zip(records, labelled.rows, strict=True)]
    return found


def field_model(field: Field, labelling: Labelling, records: Sequence[LabelledRecord]) -> FieldModel | None:
    """None if no rules find the field reliably."""
    rules, accuracy = induce_field_rules(field, labelling.pages, labelling.cuts.get(field.name, [""]))
    if accuracy < _RELIABLE:
        return None
    profile = _value_profile(field.name, rules, records)
    places = _places_of(field.name, records)
    sample = spread(places, _MOST_DESCRIBED)
    place_hashes, detail = _known_places(places, rules)
    return FieldModel(
        field=replace(field, conversion=field.conversion.adapted(profile.values)),
        rules=rules,
        original_values=profile,
        layout_values=profile,
        context=_context_profile(sample),
        relations=_relations(field, labelling.fields, sample),
        cuts=[rule.cut for rule in rules if rule.cut],
        place_hashes=place_hashes,
        detail=detail,
        class_paths=frozenset(place.page.class_path[place.ref.node] for place in sample),
        tag_paths=frozenset(place.page.tag_path[place.ref.node] for place in sample),
        gap=mean(place.gap for place in sample),
        header=_shared_header(sample) if labelling.is_list else "",
        outside=mean(place.is_in_record for place in sample) < 0.5,
    )


def _value_profile(name: str, rules: list[Rule], records: Sequence[LabelledRecord]) -> ValueProfile:
    columns = []
    for record in records:
        if name in record.row:
            columns.append([cell.text for cell in record.row[name]])
        elif not record.read(rules):
            columns.append([])  # neither the labels nor the rules have it here, so the field is optional
    return ValueProfile.of(columns)


def _places_of(name: str, records: Sequence[LabelledRecord]) -> list[_Place]:
    return [
        _Place(record, record.contexts.page, cells[0].ref, cells)
        for record in records
        if (cells := record.row.get(name)) and cells[0].ref
    ]


def _context_profile(places: Sequence[_Place]) -> ContextProfile:
    return ContextProfile.of(
        [within.contexts.around(ref, cells[0].text, within.record) for within, _, ref, cells in places]
    )


def _shared_header(places: Sequence[_Place]) -> str:
    headers = {column_header(place.element) for place in places}
    return headers.pop() if len(headers) == 1 else ""


def _relations(field: Field, fields: Sequence[Field], places: Sequence[_Place]) -> dict[str, Relation]:
    relations = {}
    for other in fields:
        if other is not field and (relation := _relation_to(other.name, places)):
            relations[other.name] = relation
    return relations


def _relation_to(name: str, places: Sequence[_Place]) -> Relation | None:
    """None if no record has both fields."""
    orders, distances, gaps = [], [], []
    for within, page, ours, _ in places:
        if (cells := within.row.get(name)) and (theirs := cells[0].ref):
            orders.append((ours.at < theirs.at) - (ours.at > theirs.at))
            distances.append(page.distance(ours.node, theirs.node))
            gaps.append(abs(ours.at - theirs.at))
    return Relation(mean(orders), median(distances), median(gaps)) if orders else None


def _known_places(places: Sequence[_Place], rules: list[Rule]) -> tuple[frozenset[int], int]:
    """Hashes of the mark-up around a field, and the detail in which they describe it."""
    elements = [place.element for place in spread(places, _MOST_HASHED)]
    detail = _steady_detail(elements)
    # What the rules select may be an element above or below the labelled one, so both are known places.
    for place in spread(places, _MOST_DESCRIBED):
        elements += [element_of(cell.source) for cell in place.within.read(rules)]
    return _hashes(elements, detail), detail


def _steady_detail(elements: list[Element]) -> int:
    """The most detail in which the mark-up around these elements is mostly the same."""
    for detail in (NAMES, CLASSES, NEAREST_CLASSES):
        if len(_hashes(elements, detail)) <= max(2, _STEADY * len(elements)):
            return detail
    return TAGS


def _hashes(elements: list[Element], detail: int) -> frozenset[int]:
    return frozenset(place_hash(innermost(element), detail) for element in elements)
