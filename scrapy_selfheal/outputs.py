"""The names of what callbacks yield, and of the things that are healed for it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

OutputKind = Literal["item", "request"]

DICTS = "item:dict"  # the output of plain dicts, and the one that is learned from examples
NEXT_PAGE = ":next"  # ends the name of an output that leads to the next page

VIA_PAGE, VIA_JSON = "page", "json"


def output_kind(name: str) -> OutputKind:
    """'item:Product' is an output of items, and 'request:parse_product' one of requests."""
    return "request" if name.startswith("request:") else "item"


def is_next_page(name: str) -> bool:
    return name.endswith(NEXT_PAGE)


def in_callback_order(name: str) -> tuple[OutputKind, bool]:
    """A sort key for outputs: items, then the links of records, then the next page."""
    return output_kind(name), is_next_page(name)


def main_output(names: Iterable[str]) -> str:
    """The output under which an incident of a whole page or crawl is kept."""
    return min(names, key=in_callback_order, default=DICTS)


class Subject(Struct, frozen=True, array_like=True):
    """What a wrapper, a repair or an incident is about: an output, and the thing through which we heal it.

    Subject("item:Product")              the items' own fields
    Subject("item:Product", "1a2b3c4d")  a group of queries, from whose texts the callback computes the items
    Subject("item:Product", VIA_PAGE)    the page as a whole, where no field tells what was done to it
    Subject("item:Product", VIA_JSON)    the JSON that the callback reads
    """

    output: str
    via: str = ""

    @property
    def is_direct(self) -> bool:
        """Whether it is about the fields of the output itself, so that we could make such items or requests."""
        return not self.via

    @property
    def is_json(self) -> bool:
        return self.via == VIA_JSON

    @property
    def is_next_link(self) -> bool:
        return self.is_direct and is_next_page(self.output)
