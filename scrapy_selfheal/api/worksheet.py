"""The values of one page, while a person corrects them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..labelling.search import Search
from ..page.text import did_you_mean, printable
from ..page.tree import Page
from ..values.packing import Item, is_blank, leaves, unpack, values_at
from ..wrapper.items import Values
from ..wrapper.model import FieldModel, Wrapper
from .documents import clean
from .errors import ExampleError
from .placing import flat_item, typed


class Worksheet:
    """Each record holds the values of the fields that are read from the page. Mistakes raise an ExampleError."""

    def __init__(self, wrapper: Wrapper, page: Page, recovered: Sequence[Values], keys: Collection[str]) -> None:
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
        padding = [self.blank()] * (1 + self.is_list - len(self.records))
        return [flat_item(self._wrapper, record) for record in self.records + padding]

    def enter(self, index: int, name: str, given: Sequence[Any]) -> None:
        """With no values: the record lacks the field."""
        model = self._model(name)
        if index and not self.is_list:
            raise ExampleError(f"This page type has one record a page, so there is no record {index + 1}.")
        if index > len(self.records):
            raise ExampleError(f"Give record {len(self.records) + 1} before record {index + 1}.")
        given = [each for each in map(clean, given) if not is_blank(each) and not _is_stand_in(model, each)]
        if len(given) > 1 and not model.field.many:
            raise ExampleError(f"{printable(name)} holds one value, not {len(given)}.")
        values = [typed(model, each, self._search) for each in given]
        if values and model.field.join is not None:
            values = [model.field.join.join(values)]
        if index == len(self.records):
            self.records.append(self.blank())
        if (before := self.records[index][name]) != values:
            self.changed.add(name)
            self.disputed.update([name] if before else [])
        self.records[index][name] = values
        self._given.setdefault(index, set()).add(name)

    def enter_items(self, items: Sequence[Item]) -> None:
        """Items may be flat, as in the draft, or as the spider makes them. What is not from the page is ignored."""
        del self.records[len(items) :]
        for index, item in enumerate(items):
            try:
                for key in item.keys() - self._keys:
                    self._model(key)
                for name, model in self.fields.items():
                    self.enter(index, name, _filled(item[name]) if name in item else values_at(item, model.field.path))
            except ExampleError as error:
                raise ExampleError(f"Item {index + 1}: {error}") from None

    def settled(self) -> list[Values]:
        """The records to learn from. A field that was given in some records is unknown in the others."""
        given = self.given
        records = [
            {name: values for name, values in record.items() if name not in given or name in self._given.get(n, ())}
            for n, record in enumerate(self.records)
        ]
        records = [record for record in records if any(record.values())]
        if not records:
            raise ExampleError("No value was given, and none was recovered, so there is nothing to repair from.")
        if self.is_list and len(records) < 2:
            raise ExampleError("This page type has many records a page: give the values of at least two.")
        return records

    def _model(self, name: str) -> FieldModel:
        if name not in self.fields:
            listed = printable(f"These are: {', '.join(self.fields)}.{did_you_mean(name, self.fields)}", 1000)
            raise ExampleError(f"'{printable(name)}' is not a field that is read from the page. {listed}")
        return self.fields[name]


def _filled(value: Any) -> list[Any]:
    return [each for _, each in leaves(value) if not is_blank(each)]


def _is_stand_in(model: FieldModel, value: Any) -> bool:
    """Whether this is what the spider gives where the page has nothing, such as 'N/A' or False."""
    empty = model.field.empty
    return ":" in empty and empty not in ("none:", "list:") and str(value).lower() == str(unpack(empty)).lower()
