"""Records as flat columns of plain values, and those values as text for the store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from math import isfinite
from typing import Any

from ..page.text import squeeze
from ..privacy import masked

Item = dict[str, Any]
Path = tuple[str, ...]

EACH = "[]"  # in a path: every member of a list
DEEPEST = 6  # levels of an item that we look into
MOST_FIELDS = 100
_MOST_MERGED = 3 * MOST_FIELDS  # items whose keys are data would have no end of them
_EXAMPLES, _SEARCHED_FOR_EXAMPLES, _LONGEST_EXAMPLE = 3, 30, 200
_COLLECTIONS, _NUMBERS = (list, tuple, set), (int, float, Decimal)
# A packed value is 'type:text'.
PACKED_NONE, PACKED_EMPTY_TEXT, PACKED_EMPTY_LIST, PACKED_FALSE = "none:", "str:", "list:", "bool:False"
PACKED_BLANKS = (PACKED_NONE, PACKED_EMPTY_TEXT, PACKED_EMPTY_LIST)
_READERS: dict[str, Callable[[str], Any]] = {
    "bool": lambda text: text == "True",
    "int": int,
    "float": float,
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "str": str,
    "none": lambda _: None,
    "list": lambda _: [],
    "other": lambda _: _Opaque(),
}
_TYPES = ((bool, "bool"), (int, "int"), (float, "float"), (Decimal, "decimal"), (datetime, "datetime"), (date, "date"))


class _Opaque:
    """Stands for a value of a type that cannot be packed."""

    def __repr__(self) -> str:
        return "<object>"


def type_name(value: object) -> str:
    if isinstance(value, str):
        return "str"
    if value is None:
        return "none"
    if isinstance(value, _COLLECTIONS) and not value:
        return "list"
    return next((name for kind, name in _TYPES if isinstance(value, kind)), "other")


def pack(value: object) -> str:
    """A plain value as a text that keeps its type.

    >>> pack(3), pack(date(2021, 5, 3)), pack([])
    ('int:3', 'date:2021-05-03', 'list:')
    """
    name = type_name(value)
    if name in ("none", "list", "other"):
        return f"{name}:"
    text = value.isoformat() if isinstance(value, date) else str(value)
    return f"{name}:{text.encode('utf-8', 'replace').decode()}"


def unpack(packed: str) -> Any:
    name, _, text = packed.partition(":")
    return _READERS[name](text)


def packed_type(packed: str) -> str:
    """The `type_name` of a packed value."""
    return packed.partition(":")[0]


def pack_item(value: Any, depth: int = 0) -> Any:
    """An item as JSON data that keeps the types of its values."""
    if isinstance(value, Mapping) and depth < DEEPEST:
        return {str(key): pack_item(held, depth + 1) for key, held in value.items()}
    if isinstance(value, _COLLECTIONS) and depth < DEEPEST:
        return [pack_item(held, depth + 1) for held in value]
    return pack(value)


def unpack_item(packed: Any) -> Any:
    if isinstance(packed, dict):
        return {key: unpack_item(held) for key, held in packed.items()}
    return [unpack_item(held) for held in packed] if isinstance(packed, list) else unpack(packed)


def is_blank(value: object) -> bool:
    """Whether a value is None or white space, or holds nothing else. 0 and False are values."""
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, _COLLECTIONS):
        return all(map(is_blank, value))
    if isinstance(value, dict):
        return all(map(is_blank, value.values()))
    return value is None


def blank_form(items: Sequence[Item], key: str) -> str:
    """The packed value that items have for an empty `key`: the first blank among them, or else [] or None."""
    for item in items:
        if is_blank(item[key]) and not isinstance(item[key], dict):
            return pack(item[key])
    return pack([] if isinstance(items[0][key], list) else None)


def size_of(value: object) -> float | None:
    """The absolute value of a finite number; None for anything else."""
    if isinstance(value, _NUMBERS) and not isinstance(value, bool):
        with suppress(OverflowError, ValueError):
            return abs(float(value)) if isfinite(value) else None
    return None


def same_value(one: Any, other: Any) -> bool:
    """Whether two values are equal, ignoring white space and Unicode form."""
    return bool(one == other) or (isinstance(one, str) and isinstance(other, str) and squeeze(one) == squeeze(other))


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every plain value of an item with its path, blank ones too."""
    if isinstance(value, dict) and len(path) < DEEPEST:
        for key, held in value.items():
            yield from leaves(held, (*path, key))
    elif isinstance(value, _COLLECTIONS) and value and len(path) < DEEPEST:
        for held in value:
            yield from leaves(held, (*path, EACH))
    else:
        yield path, value


def values_at(value: Any, path: Path) -> list[Any]:
    """The values at a path that are not blank."""
    level = [value]
    for step in path:
        if step == EACH:
            level = [held for node in level if isinstance(node, _COLLECTIONS) for held in node]
        else:
            level = [node.get(step) for node in level if isinstance(node, dict)]
    return [node for node in level if not is_blank(node)]


def field_name(path: Path) -> str:
    """('tags', EACH) is 'tags'; ('offers', EACH, 'price') is 'offers[].price'."""
    steps = path[:-1] if path[-1] == EACH else path
    return ".".join(steps).replace(f".{EACH}", EACH)


def merged_order(orders: Iterable[Sequence[Any]]) -> list[Any]:
    """One order of all members. A member that only some orders have follows its neighbour in them."""
    merged: list[Any] = []
    for order in dict.fromkeys(map(tuple, orders)):
        at = 0
        for member in order:
            if member in merged:
                at = merged.index(member) + 1
            elif len(merged) < _MOST_MERGED:
                merged.insert(at, member)
                at += 1
    return merged


def examples(values: Sequence[Any], name: str | None = None) -> list[str]:
    """A few distinct values as text; with a name, from rows of values."""
    given = (
        values if name is None else (value for row in values[:_SEARCHED_FOR_EXAMPLES] for value in row.get(name, ()))
    )
    texts = dict.fromkeys(str(value) for value in islice(given, _SEARCHED_FOR_EXAMPLES) if value is not None)
    return [masked(text)[:_LONGEST_EXAMPLE] for text in islice(texts, _EXAMPLES)]
