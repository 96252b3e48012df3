"""Which fields a spider has been seen to give, so that `learn` forgets none of them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from ...outputs import output_kind
from ...store.errors import StoreCorrupt
from ...store.page_types import PageTypeStore
from ...store.state import Layout
from ...values.packing import Item, field_name, is_blank, leaves


def _fields_in(items: Iterable[Item]) -> set[str]:
    """The names of the fields that have a value, such as 'price' or 'offers[].price'."""
    return {field_name(path) for item in items for path, value in leaves(item) if not is_blank(value)}


def key_of(field: str) -> str:
    """The item's own key: 'offers' of 'offers[].price'."""
    return re.split(r"\.|\[\]", field)[0]


def fields_of_layout(type_store: PageTypeStore, layout: Layout) -> set[str]:
    """The fields that the items of any of a layout's pages had."""
    fields: set[str] = set()
    for ref in layout.samples:
        with suppress(StoreCorrupt):
            sample = type_store.sample(ref)
            if output_kind(next(iter(sample.labels.outputs), "")) == "item":
                fields |= _fields_in(sample.items)
    # Without stored items, as of JSON, only the keys are known that every item had.
    always = {key for output, keys in layout.filled.items() if output_kind(output) == "item" for key in keys}
    return fields | always.difference(map(key_of, fields))
