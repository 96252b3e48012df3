"""What a sample keeps of its spider's code and its request. Only samples of the first release hold hints."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from ..page.text import fold
from ..values.packing import EACH, Item, Path, leaves, pack, pack_item, packed_type, unpack

Use = Literal["computed", "page", "url", "clock", "date", "number", "lower", "upper", "title", "capitalize"]
Table = tuple[tuple[str, str], ...]  # text, packed value

_PREFIX = "hint:"


class Hint(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that the code assigns to keys of one name. It only chooses among explanations that fit the pages."""

    key: str
    fixed: tuple[str, ...] = ()  # packed literals that it is given unconditionally
    absent: str = ""  # the packed value that it takes where the page has nothing, or OMITTED
    uses: tuple[Use, ...] = ()
    tables: tuple[Table, ...] = ()
    date_formats: tuple[str, ...] = ()


_HINT = msgspec.json.Decoder(Hint)  # on import: see `store.codec`


def hints_in(stated: Iterable[str]) -> dict[str, Hint]:
    """The hints among packed literals, by key. Of two for one key the later counts."""
    hints = (_HINT.decode(text[len(_PREFIX) :]) for text in stated if text.startswith(_PREFIX))
    return {hint.key: hint for hint in hints}


def last_key(path: Path) -> str:
    return next((step for step in reversed(path) if step != EACH), "")


def needed_code(items: Sequence[Item], html: str, stated: Collection[str]) -> list[str]:
    """What a sample keeps of the spider's code: only what bears on its items."""
    shown = {pack(value) for item in items for _, value in leaves(item)}
    return sorted(text for text in stated if text in shown or packed_type(text) == "bool" or _on_page(text, html))


def _on_page(packed: str, html: str) -> bool:
    if packed_type(packed) != "str":
        return False
    word = unpack(packed).rpartition(".")[2].partition("::")[0]
    return 1 < len(word) < 40 and (word in html or word.capitalize() in html)


def needed_context(items: Sequence[Item], context: Mapping[str, Any]) -> dict[str, Any]:
    """What a sample keeps of its request, packed: only what the items show anyway."""
    values = [value for item in items for _, value in leaves(item) if value is not None]
    shown = {fold(pack(value).partition(":")[2]) for value in values}
    shown |= {str(value - 1) for value in values if type(value) is int}  # a counter that each request raises
    return {
        key: pack_item(value)
        for key, value in context.items()
        if key == "url"
        or any(fold(pack(held).partition(":")[2]) in shown for _, held in leaves(value) if held is not None)
    }
