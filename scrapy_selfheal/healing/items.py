"""Turns rows of page text into the items that the callback would have made."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ..labelling.schema import Cell, Field, Row
from ..labelling.values import EACH, Item, unpack_item
from ..page.tree import Page
from ..wrapper.extract import element_of
from ..wrapper.model import Wrapper

Values = dict[str, list[Any]]


def convert_rows(wrapper: Wrapper, rows: Sequence[Row], base: str, page: Page | None = None) -> list[Values]:
    """Each row's values by field. A field that a row leaves out stays out."""
    fields = {model.name: _adapted(model.field, rows) for model in wrapper.fields}
    converted = [{name: fields[name].convert(cells, base) for name, cells in row.items()} for row in rows]
    nested = [field for field in fields.values() if EACH in field.path[:-1]]
    for holder in {field.path[: field.path.index(EACH)] for field in nested}:
        members = [field for field in nested if field.path[: len(holder)] == holder]
        for row, values in zip(rows, converted, strict=True):
            _line_up(members, row, values, base, page)
    return converted


def _adapted(field: Field, rows: Sequence[Row]) -> Field:
    if field.conversion.kind != "date":
        return field
    return replace(
        field, conversion=field.conversion.adapted([c.text for row in rows for c in row.get(field.name, ())])
    )


def _line_up(members: list[Field], row: Row, values: Values, base: str, page: Page | None) -> None:
    """In a list of dicts, a member that lacks a value must not take its neighbour's."""
    plain = [field for field in members if field.path[-1] != EACH] or members
    leads = max((row.get(field.name, []) for field in plain), key=len)
    for field in members:
        cells = row.get(field.name, [])
        if leads and field.name in row and (len(values[field.name]) != len(leads) or field.path[-1] == EACH):
            groups: list[list[Cell]] = [[] for _ in leads]
            for n, cell in enumerate(cells):
                groups[n if cells is leads else _nearest(cell, leads, page)].append(cell)
            made = [field.convert(group, base) for group in groups]
            values[field.name] = [each if field.path[-1] == EACH else each[0] if each else None for each in made]


def _nearest(cell: Cell, leads: list[Cell], page: Page | None) -> int:
    def above(each: Cell) -> set[Any]:
        element = page.elements[each.piece.node] if page and each.piece else element_of(each.source)
        return {element, *element.iterancestors()}

    ours = above(cell)
    return max(range(len(leads)), key=lambda n: len(ours & above(leads[n])))


def make_item(
    wrapper: Wrapper,
    values: Values,
    blank: Mapping[str, Any],
    context: Mapping[str, Any],
    dropped: Collection[str] = (),
) -> Item:
    """A field that we cannot explain is left out, never invented."""
    item: Item = {key: unpack_item(packed) for key, packed in blank.items()}
    for field in wrapper.schema:
        if field.origin == "page":
            field.put(item, values.get(field.name, ()))
        elif field.origin != "unknown":
            field.put(item, field.from_context(context))
    return {key: value for key, value in item.items() if key not in wrapper.unmade_keys and key not in dropped}
