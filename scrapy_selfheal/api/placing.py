"""Reads the values that a person types, and finds them on a page whose fields are already known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ..labelling.label import Example, LabelledPage, Labelling, label
from ..labelling.search import Search
from ..page.records import WHOLE_PAGE, Record, records_at
from ..page.text import fold, printable
from ..page.tree import Page, TextRef
from ..values.fields import Cell, Field, Row
from ..values.packing import EACH, Item, is_blank, leaves, same_value, unpack
from ..values.patterns import cut
from ..wrapper.induce import induce
from ..wrapper.items import Values
from ..wrapper.model import FieldModel, Wrapper
from .diagnostics import is_on_page, not_on_page
from .errors import ExampleError
from .examples import other_records, rows_at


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


def _converting(field: Field, labelling: Labelling, found: LabelledPage, records: Sequence[Values]) -> Field:
    """The spider's own conversion stays, unless the page now writes the values in a way that it misreads."""
    pairs = [(row, record) for row, record in zip(found.rows, records, strict=True) if row.get(field.name)]
    fresh = next((each for each in labelling.fields if each.name == field.name and each.source == "page"), None)
    if fresh is None or all(_gives(field, row, record, found.page) for row, record in pairs):
        return field
    return replace(field, conversion=fresh.conversion, join=fresh.join)


def typed(model: FieldModel, given: Any, search: Search) -> Any:
    """Raises an ExampleError that names the field, if the page does not show the value."""
    field, page = model.field, search.page
    if field.conversion.kind == "lookup":
        return _looked_up(model, given, page)
    readings = [each for each in _readings(field, given, search) if each is not None]
    for value in readings:
        if is_on_page(search, value):
            return value
    if not readings:
        kind = "whole number" if field.conversion.type == "int" else field.conversion.kind
        raise ExampleError(f"{printable(field.name)}: '{printable(str(given), 200)}' is not a {kind}.")
    raise ExampleError(f"{printable(field.name)}: {not_on_page(readings[0], page)}")


def _readings(field: Field, given: Any, search: Search) -> Iterator[Any]:
    conversion, text, page = field.conversion, str(given), search.page
    if conversion.kind.endswith("html"):
        yield from (conversion.apply(page.source(m.ref), "", False, "") for m in search.exact(text, WHOLE_PAGE))
        yield text
    elif conversion.kind == "number":
        as_shown = [replace(conversion, decimal_mark=mark) for mark in (conversion.decimal_mark, ".", ",")]
        as_held = [replace(conversion, decimal_mark=".", scale=1)]
        order = as_shown + as_held if isinstance(given, str) else as_held
        yield from (each.apply(text, text, True, "") for each in order)
    else:
        yield conversion.apply(text, text, True, page.base)


def _looked_up(model: FieldModel, given: Any, page: Page) -> Any:
    table = {key: unpack(packed) for key, packed in model.field.conversion.table}
    for key, value in table.items():
        if fold(str(given)) in (key, fold(str(value))) and looked_up_cell(model, value, page, WHOLE_PAGE):
            return value
    known = ", ".join(f"'{key}' for {value}" for key, value in table.items())
    raise ExampleError(
        f"{printable(model.name)}: the page has no word that stands for '{printable(str(given))}'. "
        f"The spider knows {printable(known, 300)}."
    )


def looked_up_cell(model: FieldModel, value: Any, page: Page, record: Record) -> Cell | None:
    """The first word or class name in a record that the field's table turns into the value."""
    refs = [page.plainest(page.texts[at]) for at in record.texts(page)]
    refs += [TextRef(n, "@class", page.classes[n], page.first[n]) for n in record.nodes(page) if page.classes[n]]
    for ref in sorted(refs, key=lambda ref: (page.boilerplate[ref.node], ref.at)):
        for pattern in model.cuts or [""]:
            for text in cut(pattern, ref.text) if pattern else [ref.text]:
                if model.field.conversion.apply(text, text, True, "") == value:
                    return Cell(text, page.source(ref), pattern, ref)
    return None
