"""The fields of a spider's records: where each comes from, and how values go back into an item."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote_plus

from msgspec import Struct

from ..page.tree import Source, TextRef
from .conversions import Conversion
from .packing import EACH, PACKED_BLANKS, PACKED_NONE, Item, Path, is_blank, unpack, values_at
from .patterns import cut

OMITTED = "omitted"


class Cell(NamedTuple):
    """A field's text, and where it was read."""

    text: str
    source: Source
    cut: str = ""
    ref: TextRef | None = None  # known only where the page was flattened


Row = dict[str, list[Cell]]


def cells_in(rows: Iterable[Row], name: str) -> list[Cell]:
    """All the cells of one field."""
    return [cell for row in rows for cell in row.get(name, ())]


def all_cells(rows: Iterable[Row]) -> list[Cell]:
    return [cell for row in rows for cells in row.values() for cell in cells]


def first_cells_in(rows: Iterable[Row], name: str) -> list[Cell]:
    """The first cell of each row that has the field."""
    return [row[name][0] for row in rows if row.get(name)]


class Field(Struct, frozen=True, omit_defaults=True, dict=True):
    """One place in an item, and where its values come from.

    >>> field, item = Field("offers[].price", ("offers", EACH, "price")), {}
    >>> field.put(item, [3, None])
    >>> item, field.given(item)
    ({'offers': [{'price': 3}, {'price': None}]}, [3])
    """

    name: str
    path: Path
    source: Literal["page", "constant", "context", "unknown"] = "page"
    conversion: Conversion = Conversion()
    join: str | None = None  # the page holds a list, and the item one string
    sorts: bool = False  # the item holds the page's list sorted
    empty: str = PACKED_NONE  # the packed value that stands for absence, or OMITTED
    fallback: str = ""  # packed: a true value, such as 0 or False, that a broken selector also gives
    hollow: tuple[int, str] | None = None  # how many steps of the path lead to an optional holder, and its `empty`
    constant: tuple[str, ...] = ()  # packed
    context: str = ""  # a key of the request's context, such as 'url' or 'cb_kwargs.category'
    context_cut: str = ""
    context_unquoted: bool = False
    context_default: str = ""  # the packed value for a request without that key, as the first often is
    context_step: int = 0  # a counter, such as a page number, that each request raises

    @cached_property
    def many(self) -> bool:
        return self.join is not None or EACH in self.path

    @cached_property
    def is_flat(self) -> bool:
        """Whether it is the page's value, or list of them, under a key of its own, with no default."""
        plain = self.source == "page" and not (self.hollow or self.fallback or self.has_stand_in)
        return plain and self.path[1:] in ((), (EACH,))

    @cached_property
    def members(self) -> Path | None:
        """The path of the list of dicts that the field is in, if any."""
        return self.path[: self.path.index(EACH)] if EACH in self.path[:-1] else None

    @cached_property
    def has_stand_in(self) -> bool:
        """Whether the spider gives a value, such as 'N/A' or 0, where the page has none."""
        return self.empty not in (OMITTED, *PACKED_BLANKS)

    def given(self, item: Item) -> list[Any]:
        """The field's values in an item, without the spider's default for an absent value."""
        if len(self.path) == 1 and self.is_flat:  # fast path: every item is checked through here
            value = item.get(self.path[0])
            return [] if is_blank(value) else [value]
        if self.is_flat and type(held := item.get(self.path[0])) is list:
            return [value for value in held if not is_blank(value)]
        return self.without_stand_in(values_at(item, self.path))

    def without_stand_in(self, values: list[Any]) -> list[Any]:
        if not self.has_stand_in:
            return values
        stand_in = unpack(self.empty)
        return [value for value in values if value != stand_in]

    def convert(self, cells: Sequence[Cell], base: str) -> list[Any]:
        apply = self.conversion.apply
        values = [value for cell in cells if (value := apply(cell.source, cell.text, bool(cell.cut), base)) is not None]
        if self.sorts:
            values.sort()
        return [self.join.join(values)] if values and self.join is not None else values

    def from_context(self, context: Mapping[str, Any]) -> list[Any]:
        """The values of a constant, or of a field that comes with the request."""
        if self.source == "constant":
            return [unpack(packed) for packed in self.constant]
        value = context.get(self.context)
        if value is None:
            return [unpack(self.context_default)] if self.context_default else []
        if self.context_step:
            return [value + self.context_step] if type(value) is int else []
        if self.context_cut:
            return self._cut_from(str(value))
        return self._copied_from(value)

    def _cut_from(self, text: str) -> list[Any]:
        parts = cut(self.context_cut, text)
        if self.context_unquoted:
            parts = [unquote_plus(part) for part in parts]
        return self.convert([Cell(part, part, self.context_cut) for part in parts], "")

    def _copied_from(self, value: Any) -> list[Any]:
        if not isinstance(value, list | tuple):
            return [] if is_blank(value) else [value]
        if self.members is None:
            return list(value)
        per_member = [values_at(member, self.path[len(self.members) + 1 :]) for member in value]
        return per_member if self.path[-1] == EACH else [next(iter(held), None) for held in per_member]

    def put(self, item: Item, values: Sequence[Any]) -> None:
        """Write values into an item. In a list of dicts, the nth value goes to the nth dict and None leaves a gap."""
        split = self.path.index(EACH) if EACH in self.path else len(self.path)
        (*parents, key), rest = self.path[:split], self.path[split + 1 :]
        for step in parents:
            if not isinstance(item.get(step), dict):
                item[step] = {}
            item = item[step]
        if rest:
            item[key] = [member for member in item.get(key) or () if isinstance(member, dict)]
            Field(self.name, rest, empty=self.empty)._put_in_members(item[key], values)
        else:
            self._put_under(key, item, values)

    def _put_in_members(self, members: list[Item], values: Sequence[Any]) -> None:
        members += [{} for _ in range(len(values) - len(members))]
        for member, value in zip_longest(members, values):
            if value is None:
                self.put(member, [])
            else:
                self.put(member, value if isinstance(value, list) else [value])

    def _put_under(self, key: str, holder: Item, values: Sequence[Any]) -> None:
        if values:
            holder[key] = list(values) if EACH in self.path else values[0]
        elif self.empty == OMITTED:
            holder.pop(key, None)
        else:
            holder[key] = unpack(self.empty)
