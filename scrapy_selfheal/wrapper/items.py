"""Turns rows of page text into the items that the callback would have made."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ..page.text import DIGITS
from ..page.tree import PageTree, element_of
from ..values.fields import OMITTED, Cell, Field, Row, cells_in
from ..values.packing import EACH, PACKED_NONE, Item, Path, is_blank, merged_order, unpack, unpack_item
from .model import Wrapper

Values = dict[str, list[Any]]


class _Unreadable(list[Any]):
    """No values, though the page has a figure for the field: it is not absent, so no default may stand for it."""


def convert_rows(wrapper: Wrapper, rows: Sequence[Row], base: str, page: PageTree | None = None) -> list[Values]:
    """Each row's values by field. A field that a row leaves out stays out."""
    fields = {model.name: _adapted(model.field, rows) for model in wrapper.fields}
    converted = [
        {name: fields[name].convert(cells, base) or _nothing(cells) for name, cells in row.items()} for row in rows
    ]
    for holder in {field.members for field in fields.values()} - {None}:
        members = [field for field in fields.values() if field.members == holder]
        for row, values in zip(rows, converted, strict=True):
            _line_up(members, row, values, base, page)
    return converted


def _nothing(cells: list[Cell]) -> list[Any]:
    return _Unreadable() if any(DIGITS.search(cell.text) for cell in cells) else []


def _adapted(field: Field, rows: Sequence[Row]) -> Field:
    if field.conversion.kind not in ("date", "number"):
        return field
    texts = [cell.text for cell in cells_in(rows, field.name)]
    return replace(field, conversion=field.conversion.adapted(texts))


def _line_up(members: list[Field], row: Row, values: Values, base: str, page: PageTree | None) -> None:
    """In a list of dicts, a member that lacks a value must not take its neighbour's."""
    plain = [field for field in members if field.path[-1] != EACH] or members
    leads = max((row.get(field.name, []) for field in plain), key=len)
    if not leads:
        return
    for field in members:
        if _needs_lining_up(field, values.get(field.name, []), len(leads)):
            groups = _by_member(row.get(field.name, []), leads, page)
            values[field.name] = [_member_value(field, cells, base) for cells in groups]


def _needs_lining_up(field: Field, values: list[Any], member_count: int) -> bool:
    return bool(values) and (len(values) != member_count or field.path[-1] == EACH)


def _by_member(cells: list[Cell], leads: list[Cell], page: PageTree | None) -> list[list[Cell]]:
    """The cells of each member. `leads` are those of a field that every member has."""
    if cells is leads:
        return [[cell] for cell in cells]
    groups: list[list[Cell]] = [[] for _ in leads]
    for cell, number in zip(cells, members_of(cells, leads, page), strict=True):
        if number is not None:
            groups[number].append(cell)
    return groups


def _member_value(field: Field, cells: list[Cell], base: str) -> Any:
    values = field.convert(cells, base)
    return values if field.path[-1] == EACH else next(iter(values), None)


def members_of(cells: list[Cell], leads: list[Cell], page: PageTree | None = None) -> list[int | None]:
    """For each cell of a list that some members lack, the index of its member in a full list."""
    owners = _owners(leads, page)
    return [_member_of(_element(cell, page), owners) for cell in cells]


def _element(cell: Cell, page: PageTree | None) -> Any:
    return page.elements[cell.ref.node] if page and cell.ref else element_of(cell.source)


def _owners(leads: list[Cell], page: PageTree | None) -> dict[Any, int | None]:
    """For each element above the leads, the one lead that it holds; None if it holds several."""
    owners: dict[Any, int | None] = {}
    for n, lead in enumerate(leads):
        element = _element(lead, page)
        for holder in (element, *element.iterancestors()):
            owners[holder] = None if holder in owners else n
    return owners


def _member_of(element: Any, owners: dict[Any, int | None]) -> int | None:
    """Where members have no element of their own, as in a <dl>, a value belongs to the lead before it."""
    while element not in owners and element.getparent() not in owners and element.getparent() is not None:
        element = element.getparent()
    for holder in (element, element.getparent()):
        if owners.get(holder) is not None:
            return owners[holder]
    return next((owners[sibling] for sibling in element.itersiblings(preceding=True) if sibling in owners), None)


def make_items(
    wrapper: Wrapper,
    rows: Iterable[Values],
    blank: Mapping[str, Any],
    context: Mapping[str, Any],
    dropped: Collection[str] = (),
) -> Iterator[Item]:
    """An item for each row. `blank` has the packed values of keys that no sample filled.

    A field that we cannot explain is left out, never invented.
    """
    order = _key_order(wrapper, blank, dropped)
    carried = _carried(wrapper, blank, context)
    flat = {field.path[0] for field in wrapper.schema if field.is_flat}
    blanks = [(key, packed) for key, packed in blank.items() if key not in flat]
    for values in rows:
        item: Item = {key: unpack_item(packed) for key, packed in blanks}
        fill(item, wrapper, wrapper.schema, values, context)
        item.update(carried)
        yield {key: item[key] for key in order if key in item}


def _key_order(wrapper: Wrapper, blank: Mapping[str, Any], dropped: Collection[str]) -> list[str]:
    keys = list(dict.fromkeys(field.path[0] for field in wrapper.schema))
    left_out = wrapper.unmade_keys.union(dropped)
    return [key for key in merged_order([keys, list(blank)]) if key not in left_out]


def _carried(wrapper: Wrapper, blank: Mapping[str, Any], context: Mapping[str, Any]) -> Item:
    """A key that was blank in every sample may still come filled in an item that the request carries."""
    keys = {field.path[0] for field in wrapper.schema}
    names = (carrier + key for carrier in _carriers(wrapper) for key in blank if key not in keys)
    return {name.rpartition(".")[2]: context[name] for name in names if not is_blank(context.get(name))}


def _carriers(wrapper: Wrapper) -> list[str]:
    """The starts of the context's keys, such as 'meta.item.', under which fields come by their own names."""
    namesakes = (field for field in wrapper.schema if field.context.endswith(f".{field.name}"))
    return [carrier for field in namesakes if (carrier := field.context.removesuffix(field.name)) != "spider."]


def fill(item: Item, wrapper: Wrapper, fields: Sequence[Field], values: Values, context: Mapping[str, Any]) -> None:
    """Write fields into an item, each absent one in the form that the spider gives it."""
    shaped = []
    for field in fields:
        if not field.is_flat:
            shaped.append(field)
        elif found := values.get(field.name):
            item[field.path[0]] = list(found) if field.path[1:] else found[0]
        else:
            field.put(item, [])
    if shaped:
        _fill_shaped(item, wrapper, shaped, values, context)


def _fill_shaped(item: Item, wrapper: Wrapper, fields: list[Field], values: Values, context: Mapping[str, Any]) -> None:
    """For the fields that are nested, have a default, or do not come from the page."""
    found = {field.name: _found(field, values, context) for field in fields}
    sizes: dict[Path | None, int] = {}  # of each list of dicts
    for field in fields:
        sizes[field.members] = max(sizes.get(field.members, 0), len(found[field.name]))
    for field in fields:
        if field.source == "unknown":
            continue
        held = field.from_context(context) if field.source == "constant" else found[field.name]
        if field.members is not None:
            field.put(item, _for_each_member(field, held, sizes[field.members]))
        elif held or field.source != "page":
            field.put(item, held)
        else:
            _absent_form(field, values.get(field.name), wrapper).put(item, [])
    _empty_hollow_holders(item, fields, found)


def _found(field: Field, values: Values, context: Mapping[str, Any]) -> list[Any]:
    """What this record has for a field. A constant alone makes no member and fills no holder, so it counts as none."""
    if field.source == "context":
        return field.from_context(context)
    return values.get(field.name, []) if field.source == "page" else []


def _for_each_member(field: Field, held: list[Any], size: int) -> list[Any]:
    if field.source == "constant":
        held = held * size
    return [*held, *[None] * (size - len(held))]


def _empty_hollow_holders(item: Item, fields: list[Field], found: Values) -> None:
    """An optional dict without any value is absent as a whole."""
    for path, form in {(field.path[: field.hollow[0]], field.hollow[1]) for field in fields if field.hollow}:
        if not any(found[field.name] for field in fields if field.path[: len(path)] == path):
            Field("", path, empty=form).put(item, [])


def _absent_form(field: Field, converted: list[Any] | None, wrapper: Wrapper) -> Field:
    """A default such as 0 or False is a claim about the page, so it needs the field to be known as absent."""
    # A record without a look-up key that we know may have one that we do not.
    form = field.empty if field.conversion.kind == "lookup" else field.fallback or field.empty
    # A list page without the field in any record has more likely hidden it from us than dropped it.
    doubtful = isinstance(converted, _Unreadable) or (converted is None and wrapper.records is not None)
    claims = form != OMITTED and isinstance(unpack(form), int | float)
    return replace(field, empty=PACKED_NONE if doubtful and claims else form)


def given_rows(wrapper: Wrapper, items: Iterable[Item]) -> list[Values]:
    """What each item holds for each of a wrapper's fields."""
    return [{model.name: model.field.given(item) for model in wrapper.fields} for item in items]
