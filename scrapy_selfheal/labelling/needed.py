"""What a sample keeps of its spider's code and its request: no more than labelling needs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..page.text import fold
from ..values.packing import Item, leaves, pack, pack_item, packed_type, unpack

_LONGEST_WORD = 40  # characters of a literal that may be a class name or a phrase of the page


def needed_code(items: Sequence[Item], html: str, stated: Collection[str]) -> list[str]:
    """Those of the packed literals of the spider's code that bear on the items."""
    shown = {pack(value) for item in items for _, value in leaves(item)}
    return sorted(text for text in stated if text in shown or packed_type(text) == "bool" or _on_page(text, html))


def _on_page(packed: str, html: str) -> bool:
    """Whether the page has a literal, or the last class name of a selector such as 'p.in-stock::text'."""
    if packed_type(packed) != "str":
        return False
    word = unpack(packed).rpartition(".")[2].partition("::")[0]
    return 1 < len(word) < _LONGEST_WORD and (word in html or word.capitalize() in html)


def needed_context(items: Sequence[Item], context: Mapping[str, Any]) -> dict[str, Any]:
    """The request's URL, and those of its values that the items show anyway; packed."""
    values = _plain_values(list(items))
    shown = set(map(_folded, values))
    shown |= {str(value - 1) for value in values if type(value) is int}  # a counter that each request raises
    return {
        key: pack_item(value)
        for key, value in context.items()
        if key == "url" or not shown.isdisjoint(map(_folded, _plain_values([value])))
    }


def _plain_values(holders: list[Any]) -> list[Any]:
    return [value for holder in holders for _, value in leaves(holder) if value is not None]


def _folded(value: Any) -> str:
    return fold(pack(value).partition(":")[2])
