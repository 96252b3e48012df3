"""Applies a wrapper's path rules to a page, and judges whether the page still has the wrapper's layout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..page.context import column_header
from ..page.fingerprints import Known
from ..page.groups import RecordGroups
from ..page.tree import Element, PageTree, element_of
from ..values.fields import Cell, Row, first_cells_in
from .model import FieldModel, Wrapper

_JUDGED, _PLACED, _CLASSIFIED = 3, 2, 10  # records whose values are tested for their form, mark-up and content
_MANY = 0.3  # the share of records without a required field, above which the layout is another


def read_field(model: FieldModel, scope: Element) -> list[Cell]:
    many = model.field.many
    for rule in model.rules:
        if cells := rule.read(scope, many):
            return cells
    return []


@dataclass
class Extraction:
    """What a wrapper finds on one page: an element and a row for each record."""

    wrapper: Wrapper
    heads: list[Element]
    rows: list[Row]

    def _first(self, model: FieldModel, count: int) -> list[Cell]:
        return first_cells_in(self.rows, model.name)[:count]

    @cached_property
    def lacking(self) -> list[str]:
        """Required fields that many records lack."""
        return [
            model.name
            for model in self.wrapper.required
            if sum(row.get(model.name) == [] for row in self.rows) > _MANY * len(self.rows)
        ]

    @cached_property
    def odd(self) -> list[str]:
        """Fields whose values are unlike all that this layout has shown."""
        return [
            model.name
            for model in self.wrapper.present
            if (cells := self._first(model, _JUDGED)) and all(model.layout_values.is_odd(cell.text) for cell in cells)
        ]

    @cached_property
    def misheaded(self) -> list[str]:
        """Fields whose column has another heading than it had."""
        return [
            model.name
            for model in self.wrapper.present
            if model.header
            for cell in self._first(model, 1)
            if column_header(element_of(cell.source)) != model.header
        ]

    @cached_property
    def places(self) -> dict[str, bool]:
        """For each field found, whether it stands in mark-up that is known to the letter."""
        known: Known = {}
        return {
            model.name: any(model.knows_place(element_of(cell.source), known) for cell in cells)
            for model in self.wrapper.present
            if (cells := self._first(model, _PLACED))
        }

    @cached_property
    def known_place_share(self) -> float:
        return sum(self.places.values()) / (len(self.places) or 1)

    @property
    def fits(self) -> bool:
        return bool(self.rows) and not (self.lacking or self.misheaded)

    def is_valid(self, threshold: float) -> bool:
        """Whether the content classifier accepts the values of every field."""
        if self.wrapper.lacks_classifier:  # its pages are lost
            return not self.odd
        return not self.odd and all(self._is_accepted(model, threshold) for model in self.wrapper.present)

    def _is_accepted(self, model: FieldModel, threshold: float) -> bool:
        cells = self._first(model, _CLASSIFIED)
        if not cells or model.cuts or model.context.features.compound:  # the classifier knows only whole strings
            return True
        # A text that all records share gets only one chance with the classifier, so a known place says more.
        if len(cells) > 1 and len({cell.text for cell in cells}) == 1 and self.places[model.name]:
            return True
        return any(self.wrapper.classifier.confidence(cell.text, model.name) >= threshold for cell in cells)

    def located(self, page: PageTree) -> list[Row]:
        """The rows with each cell's place in the page's tree."""
        return [
            {
                name: [cell._replace(ref=page.locate(cell.source, only_own_text=cell.cut == "(.+)")) for cell in cells]
                for name, cells in row.items()
            }
            for row in self.rows
        ]


def heads_of(wrapper: Wrapper, root: Element) -> list[Element]:
    """The element of each record on a page."""
    if wrapper.records is None:
        return [root]
    heads = wrapper.records.select(root)
    if not wrapper.goes_by_titles or not heads:
        return heads
    page = PageTree(root, "")
    groups, titles = RecordGroups(page), wrapper.sections or frozenset()
    return [head for head in heads if head in page.index and titles & groups.names(page.index[head])]


def extract(wrapper: Wrapper, root: Element) -> Extraction:
    shared: Row = {}
    in_records = []
    for model in wrapper.present:
        if all(rule.xpath[0] == "/" for rule in model.rules):  # from the root, and so the same for every record
            shared[model.name] = read_field(model, root)
        else:
            in_records.append(model)
    found = Extraction(wrapper, [], [])
    for head in heads_of(wrapper, root):
        row = {model.name: read_field(model, head) for model in in_records}
        if any((row or shared).values()):
            found.heads.append(head)
            found.rows.append(row | shared)
    return found
