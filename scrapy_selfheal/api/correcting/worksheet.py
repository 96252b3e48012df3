"""The values that a person enters for the records of one page, each checked against what the page shows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ...labelling.search import Search
from ...page.records import WHOLE_PAGE, Record
from ...page.text import did_you_mean, fold, printable
from ...page.tree import PageTree, TextRef
from ...values.fields import Cell, Field
from ...values.packing import EACH, Item, is_blank, leaves, unpack, values_at
from ...values.patterns import cut
from ...wrapper.items import Values
from ...wrapper.model import FieldModel, Wrapper
from ..documents import clean
from ..errors import ExampleError
from ..examples.diagnostics import is_on_page, not_on_page

_LEAST_OF_A_LIST = 2  # records, from which a rule can find the others


class Worksheet:
    """The records of one page, as a person fills them in.

    Each holds the fields that are read from the page. A mistake raises an `ExampleError`.
    """

    def __init__(self, wrapper: Wrapper, page: PageTree, recovered: Sequence[Values], keys: Collection[str]) -> None:
        """`keys` are those of the spider's items."""
        self._wrapper, self._search = wrapper, Search(page)
        self._keys = {*keys, *(field.path[0] for field in wrapper.schema)}
        self.fields, self.is_list = wrapper.by_name, wrapper.records is not None
        flat = [{name: _filled(record.get(name)) for name in self.fields} for record in recovered]
        self.records = [record for record in flat if any(record.values())][: None if self.is_list else 1]
        self._given: dict[int, set[str]] = {}  # by record
        self.changed: set[str] = set()
        self.disputed: set[str] = set()  # the changed fields that had a value, and so a wrong one

    @property
    def given(self) -> set[str]:
        return {name for names in self._given.values() for name in names}

    def blank(self) -> Values:
        return {name: [] for name in self.fields}

    def draft(self) -> list[Item]:
        """The records for a person to edit, with blank ones where too few were recovered."""
        padding = [self.blank()] * ((_LEAST_OF_A_LIST if self.is_list else 1) - len(self.records))
        return [flat_item(self._wrapper, record) for record in self.records + padding]

    def enter(self, index: int, name: str, given: Sequence[Any]) -> None:
        """Set a field of a record. No values means that the record lacks it."""
        model = self._model(name)
        if index and not self.is_list:
            raise ExampleError(f"This page type has one record a page, so there is no record {index + 1}.")
        if index > len(self.records):
            raise ExampleError(f"Give record {len(self.records) + 1} before record {index + 1}.")
        values = _typed_values(model, given, self._search)
        if index == len(self.records):
            self.records.append(self.blank())
        if (before := self.records[index][name]) != values:
            self.changed.add(name)
            if before:
                self.disputed.add(name)
        self.records[index][name] = values
        self._given.setdefault(index, set()).add(name)

    def enter_items(self, items: Sequence[Item]) -> None:
        """Take these items for the page's records.

        Items may be flat, as in the draft, or as the spider makes them. What is not from the page is ignored.
        """
        del self.records[len(items) :]
        for index, item in enumerate(items):
            try:
                for key in item.keys() - self._keys:
                    self._model(key)
                for name, model in self.fields.items():
                    self.enter(index, name, _filled(item[name]) if name in item else values_at(item, model.field.path))
            except ExampleError as error:
                raise ExampleError(f"Item {index + 1}: {error}") from None

    def to_learn(self) -> list[Values]:
        """The records to learn from. A field that was given in some records is unknown in the others."""
        given = self.given
        records = [
            {name: values for name, values in record.items() if name not in given or name in self._given.get(n, ())}
            for n, record in enumerate(self.records)
        ]
        records = [record for record in records if any(record.values())]
        if not records:
            raise ExampleError("No value was given, and none was recovered, so there is nothing to repair from.")
        if self.is_list and len(records) < _LEAST_OF_A_LIST:
            raise ExampleError("This page type has many records a page: give the values of at least two.")
        return records

    def _model(self, name: str) -> FieldModel:
        if name not in self.fields:
            listed = printable(f"These are: {', '.join(self.fields)}.{did_you_mean(name, self.fields)}", 1000)
            raise ExampleError(f"'{printable(name)}' is not a field that is read from the page. {listed}")
        return self.fields[name]


def _filled(value: Any) -> list[Any]:
    return [leaf for _, leaf in leaves(value) if not is_blank(leaf)]


def _is_default(model: FieldModel, value: Any) -> bool:
    """Whether this is what the spider gives where the page has nothing, such as 'N/A' or False."""
    return model.field.has_stand_in and str(value).lower() == str(unpack(model.field.empty)).lower()


def flat_item(wrapper: Wrapper, values: Values) -> Item:
    """An item with each field under its own name, however deep it lies in the spider's."""
    item: Item = {}
    for name, held in values.items():
        filled = _filled(held)
        is_many = EACH in wrapper.by_name[name].field.path
        item[name] = filled if is_many else next(iter(filled), None)
    return item


def _typed_values(model: FieldModel, given: Sequence[Any], search: Search) -> list[Any]:
    """What a person gave for one field of a record, as the item holds it."""
    meant = [value for value in map(clean, given) if not is_blank(value) and not _is_default(model, value)]
    if len(meant) > 1 and not model.field.many:
        raise ExampleError(f"{printable(model.name)} holds one value, not {len(meant)}.")
    values = [_typed_value(model, value, search) for value in meant]
    if values and model.field.join is not None:
        return [model.field.join.join(values)]
    return values


def _typed_value(model: FieldModel, given: Any, search: Search) -> Any:
    """A typed value as the item holds it. Raises an ExampleError if the page does not show it."""
    field, page = model.field, search.page
    if field.conversion.kind == "lookup":
        return _looked_up(model, given, page)
    candidates = [value for value in _interpretations(field, given, search) if value is not None]
    for value in candidates:
        if is_on_page(search, value):
            return value
    if not candidates:
        kind = "whole number" if field.conversion.type == "int" else field.conversion.kind
        raise ExampleError(f"{printable(field.name)}: '{printable(str(given), 200)}' is not a {kind}.")
    raise ExampleError(f"{printable(field.name)}: {not_on_page(candidates[0], page)}")


def _interpretations(field: Field, given: Any, search: Search) -> Iterator[Any]:
    conversion, text, page = field.conversion, str(given), search.page
    if conversion.kind.endswith("html"):
        yield from (conversion.apply(page.source(m.ref), "", False, "") for m in search.exact(text, WHOLE_PAGE))
        yield text
    elif conversion.kind == "number":
        as_shown = [replace(conversion, decimal_mark=mark) for mark in (conversion.decimal_mark, ".", ",")]
        as_held = [replace(conversion, decimal_mark=".", scale=1)]
        order = as_shown + as_held if isinstance(given, str) else as_held
        yield from (form.apply(text, text, True, "") for form in order)
    else:
        yield conversion.apply(text, text, True, page.base)


def _looked_up(model: FieldModel, given: Any, page: PageTree) -> Any:
    table = {key: unpack(packed) for key, packed in model.field.conversion.table}
    for key, value in table.items():
        if fold(str(given)) in (key, fold(str(value))) and looked_up_cell(model, value, page, WHOLE_PAGE):
            return value
    known = ", ".join(f"'{key}' for {value}" for key, value in table.items())
    raise ExampleError(
        f"{printable(model.name)}: the page has no word that stands for '{printable(str(given))}'. "
        f"The spider knows {printable(known, 300)}."
    )


def looked_up_cell(model: FieldModel, value: Any, page: PageTree, record: Record) -> Cell | None:
    """The first word or class name in a record that the field's table turns into the value."""
    refs = [page.plainest(page.texts[at]) for at in record.texts(page)]
    refs += [TextRef(n, "@class", page.classes[n], page.first[n]) for n in record.nodes(page) if page.classes[n]]
    for ref in sorted(refs, key=lambda ref: (page.boilerplate[ref.node], ref.at)):
        for pattern in model.cuts or [""]:
            for text in cut(pattern, ref.text) if pattern else [ref.text]:
                if model.field.conversion.apply(text, text, True, "") == value:
                    return Cell(text, page.source(ref), pattern, ref)
    return None
