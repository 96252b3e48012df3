"""Items of any class as plain dicts, and back."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from itemadapter import ItemAdapter

from ..values.packing import DEEPEST, EACH, Item
from .item_classes import construct, is_address, member_of, updated_model

_PLAIN = frozenset({str, int, float, bool, type(None), Decimal, date})
CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}

Classes = Mapping[str, Any]  # by path, such as '' or 'offers/[]': the class to make there


def snapshot(item: Any, depth: int = 0) -> Item:
    """The values of an item as they are now: a callback may refill an item that it has yielded."""
    pairs = item.items() if isinstance(item, dict) else ItemAdapter(item).items()
    return {str(key): value if type(value) in _PLAIN else _plain(value, depth + 1) for key, value in pairs}


def _plain(value: Any, depth: int) -> Any:
    if type(value) in _PLAIN or depth > DEEPEST:
        return value
    if is_simple(value):
        return list(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str) or is_address(value):
        return str(value)
    if isinstance(value, set | frozenset):  # in an order that is the same in every process
        return sorted((_plain(member, depth + 1) for member in value), key=str)
    if isinstance(value, list | tuple):
        return [_plain(member, depth + 1) for member in value]
    return snapshot(value, depth) if ItemAdapter.is_item(value) else value


def is_simple(value: Any) -> bool:
    """Whether a value has no class worth noting."""
    return type(value) in _PLAIN or (type(value) is list and _PLAIN.issuperset(map(type, value)))


def classes_in(value: Any, note: Callable[[type], str], path: str = "") -> dict[str, str]:
    """The name of each class in an item that is not a plain dict or list, by its path."""
    names: dict[str, str] = {}
    members: Iterable[tuple[str, Any]] = ()
    if type(value) in _PLAIN:
        return names
    if isinstance(value, list | tuple | set | frozenset):
        names.update((path, name) for name, kind in CONTAINERS.items() if isinstance(value, kind))
        members = [(EACH, member) for member in islice(value, 10)]
    elif isinstance(value, Enum):
        names = {path: note(type(value))}
    elif ItemAdapter.is_item(value):
        names = {} if type(value) is dict else {path: note(type(value))}
        members = ItemAdapter(value).items()
    if path.count("/") < DEEPEST:
        for key, member in members:
            names |= classes_in(member, note, f"{path}/{key}")
    return names


def classes_of(item: Any) -> Classes:
    """The classes in a live item."""
    seen: dict[str, Any] = dict(CONTAINERS)

    def note(cls: type) -> str:
        seen[str(id(cls))] = cls
        return str(id(cls))

    return {path: seen[name] for path, name in classes_in(item, note).items()}


def build(value: Any, classes: Classes, path: str = "") -> Any:
    """Plain values as the classes that the spider gave them in."""
    if isinstance(value, list):
        kind = classes[path] if classes.get(path) in CONTAINERS.values() else list
        return kind([build(member, classes, f"{path}/{EACH}") for member in value])
    if not classes or value is None:
        return value
    if not isinstance(value, dict):
        is_choice = path in classes and issubclass(classes[path], Enum)
        return member_of(classes[path], value) if is_choice else value
    values = {key: build(held, classes, f"{path}/{key}") for key, held in value.items()}
    return construct(classes[path], values) if path in classes else values


def patched(item: Any, values: Mapping[str, Any], deleted: Iterable[str] = ()) -> Any:
    """A copy of an item, of the same class, with some fields changed. The spider's own object stays as it was."""
    if isinstance(item, MutableMapping):
        changed = item.copy() if hasattr(item, "copy") and not isinstance(item, dict) else copy.copy(item)
        changed.update(values)
        for key in deleted:
            changed.pop(key, None)
        return changed
    values = {**dict.fromkeys(deleted), **values}
    if hasattr(item, "model_copy"):
        return updated_model(item, values)
    if hasattr(item, "__fields__"):  # pydantic 1
        return item.copy(update=values)
    changed = copy.copy(item)
    for key, value in values.items():
        object.__setattr__(changed, key, value)  # frozen classes too
    return changed


def accepts(item: Any, name: str) -> bool:
    declared = ItemAdapter.get_field_names_from_class(type(item))
    return declared is None or name in declared
