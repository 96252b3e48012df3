"""The fields of a spider's records: where each comes from, and how values go back into an item."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ..page.tree import Piece, Source
from .conversions import Conversion
from .cuts import cut
from .values import EACH, Item, Path, unpack, values_at

OMITTED = "omitted"


class Cell(NamedTuple):
    """A field's text, and where it was read."""

    text: str
    source: Source
    cut: str = ""
    piece: Piece | None = None  # known only where the page was flattened


Row = dict[str, list[Cell]]


class Field(Struct, frozen=True, omit_defaults=True):
    name: str
    path: Path
    origin: Literal["page", "constant", "context", "unknown"] = "page"
    conversion: Conversion = Conversion()
    join: str | None = None  # the page holds a list, and the item one string
    empty: str = "none:"  # the packed value that stands for absence, or OMITTED
    constant: str = ""
    context: str = ""  # a key of the request's context, such as 'url' or 'cb_kwargs.category'
    context_cut: str = ""
    context_step: int = 0  # a counter, such as a page number, that each request raises

    @property
    def many(self) -> bool:
        return self.join is not None or EACH in self.path

    def given(self, item: Item) -> list[Any]:
        """The field's values in an item; none if it only holds the spider's stand-in for absence."""
        found = values_at(item, self.path)
        if len(found) == 1 and self.empty not in (OMITTED, "none:", "list:") and found[0] == unpack(self.empty):
            return []
        return found

    def convert(self, cells: Sequence[Cell], base: str) -> list[Any]:
        apply = self.conversion.apply
        found = [value for cell in cells if (value := apply(cell.source, cell.text, bool(cell.cut), base)) is not None]
        return [self.join.join(found)] if found and self.join is not None else found

    def from_context(self, context: Mapping[str, Any]) -> list[Any]:
        if self.origin == "constant":
            return [unpack(self.constant)]
        value = context.get(self.context) if self.origin == "context" else None
        if self.context_step:
            return [value + self.context_step] if type(value) is int else []
        if value is not None and self.context_cut:
            return self.convert([Cell(text, text, self.context_cut) for text in cut(self.context_cut, str(value))], "")
        return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]

    def put(self, item: Item, values: Sequence[Any]) -> None:
        """Write values into an item. In a list of dicts, the nth value goes to the nth dict and None leaves a gap."""
        if not values and self.empty == OMITTED and not values_at(item, self.path):
            return
        split = self.path.index(EACH) if EACH in self.path else len(self.path)
        (*parents, key), rest = self.path[:split], self.path[split + 1 :]
        for step in parents:
            if not isinstance(item.get(step), dict):
                item[step] = {}
            item = item[step]
        if rest:
            members = item[key] = [each for each in item.get(key) or () if isinstance(each, dict)]
            members += [{} for _ in range(len(values) - len(members))]
            inner = Field(self.name, rest, empty=self.empty)
            for member, value in zip(members, values, strict=False):
                inner.put(member, [] if value is None else value if isinstance(value, list) else [value])
        elif values:
            item[key] = list(values) if split < len(self.path) else values[0]
        elif self.empty == OMITTED:
            item.pop(key, None)
        else:
            item[key] = unpack(self.empty)
