"""Finds a person's values on a page whose fields are already known."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..healing.items import Values
from ..labelling.label import Example, Labelling, label
from ..labelling.labelled import Labelled
from ..labelling.schema import Field, Row
from ..labelling.values import EACH, Item, is_blank, leaves, same_value
from ..page.records import WHOLE_PAGE, records_at
from ..page.tree import Page
from ..wrapper.induce import induce
from ..wrapper.model import Wrapper
from .errors import ExampleError
from .siblings import other_records, rows_at
from .typed import looked_up_cell


def flat_item(wrapper: Wrapper, values: Values) -> Item:
    """An item with each field under its own name, however deep it lies in the spider's."""
    item: Item = {}
    for name, found in values.items():
        flat = [value for _, value in leaves(found) if not is_blank(value)]
        item[name] = flat if EACH in wrapper.by_name[name].field.path else flat[0] if flat else None
    return item


def place(parent: Wrapper, page: Page, records: Sequence[Values]) -> tuple[Wrapper, list[int], list[Row]]:
    """The heads and rows of all the page's records, and the parent with the conversions that they need.

    A field that a record leaves out is unknown there.
    """
    looked_up = [model for model in parent.fields if model.field.conversion.kind == "lookup"]
    plain = [{k: v for k, v in record.items() if parent.by_name[k] not in looked_up} for record in records]
    labelling = label([Example(page, [flat_item(parent, record) for record in plain])])
    if not labelling.pages:
        raise ExampleError("The records cannot be told apart on the page: give values that differ between them.")
    found = labelling.pages[0]
    owners = [max(records, key=lambda record: _shared(labelling, row, record, page)) for row in found.rows]
    areas = records_at(page, found.heads) if labelling.is_list else [WHOLE_PAGE]
    for row, record, area in zip(found.rows, owners, areas, strict=True):
        for model in looked_up:
            cells = [looked_up_cell(model, value, page, area) for value in record.get(model.name, ())]
            row[model.name] = [cell for cell in cells if cell]
        for name in row.keys() - record.keys():
            del row[name]
    schema = [_converting(each, labelling, found, owners) for each in parent.schema]
    parent = replace(parent, schema=schema)
    if not labelling.is_list:
        return parent, found.heads, found.rows
    cuts = labelling.cuts | {model.name: model.cuts or [""] for model in looked_up}
    wrapper = induce(Labelling(schema, True, [found], cuts), parent)
    heads = sorted([*found.heads, *other_records(wrapper, page, found.heads)])
    return parent, heads, rows_at(wrapper, page, heads)


def _shared(labelling: Labelling, row: Row, record: Values, page: Page) -> int:
    return sum(_gives(each, row, record, page) for each in labelling.fields if row.get(each.name))


def _gives(field: Field, row: Row, record: Values, page: Page) -> bool:
    ours, theirs = field.convert(row[field.name], page.base), record.get(field.name, [])
    return len(ours) == len(theirs) and all(map(same_value, ours, theirs))


def _converting(field: Field, labelling: Labelling, found: Labelled, records: Sequence[Values]) -> Field:
    """The spider's own conversion stays, unless the page now writes the values in a way that it misreads."""
    pairs = [(row, record) for row, record in zip(found.rows, records, strict=True) if row.get(field.name)]
    fresh = next((each for each in labelling.fields if each.name == field.name and each.origin == "page"), None)
    if fresh is None or all(_gives(field, row, record, found.page) for row, record in pairs):
        return field
    return replace(field, conversion=fresh.conversion, join=fresh.join)
