"""A value as a person writes it, either as the page shows it or as the item holds it, in the type of its field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ..labelling.cuts import cut
from ..labelling.schema import Cell, Field
from ..labelling.search import Search
from ..labelling.values import unpack
from ..page.records import WHOLE_PAGE, Record
from ..page.text import fold, printable
from ..page.tree import Page, Piece
from ..wrapper.model import FieldModel
from .errors import ExampleError
from .faults import is_on_page, not_on_page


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
        yield from (conversion.apply(page.source(m.piece), "", False, "") for m in search.exact(text, WHOLE_PAGE))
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
    pieces = [page.plainest(page.texts[at]) for at in record.texts(page)]
    pieces += [Piece(n, "@class", page.classes[n], page.first[n]) for n in record.nodes(page) if page.classes[n]]
    for piece in sorted(pieces, key=lambda piece: (page.furniture[piece.node], piece.at)):
        for pattern in model.cuts or [""]:
            for text in cut(pattern, piece.text) if pattern else [piece.text]:
                if model.field.conversion.apply(text, text, True, "") == value:
                    return Cell(text, page.source(piece), pattern, piece)
    return None
