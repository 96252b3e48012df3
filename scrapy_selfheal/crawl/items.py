"""Items of any class as plain dicts, and back."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from itemadapter import ItemAdapter

from ..values.packing import DEEPEST, EACH, Item
from .item_classes import construct, is_address, member_of, updated_model

_PLAIN = frozenset({str, int, float, bool, type(None), Decimal, date})
_MEMBERS_EXAMINED = 10  # of a list, for their classes
CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}

Classes = Mapping[str, Any]  # by path, such as '' or 'offers/[]': the class to make there


def snapshot(item: Any, depth: int = 0) -> Item:
    """The values of an item as they are now: a callback may refill an item that it has yielded."""
    pairs = item.items() if isinstance(item, dict) else ItemAdapter(item).items()
    return {str(key): value if type(value) in _PLAIN else _plain(value, depth + 1) for key, value in pairs}


def _plain(value: Any, depth: int) -> Any:
    if type(value) in _PLAIN or depth > DEEPEST:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list | tuple | set | frozenset):
        return _plain_list(value, depth)
    if isinstance(value, str) or is_address(value):
        return str(value)
    return snapshot(value, depth) if ItemAdapter.is_item(value) else value


def _plain_list(members: Collection[Any], depth: int) -> list[Any]:
    if is_simple(members):
        return list(members)
    plain = [_plain(member, depth + 1) for member in members]
    if isinstance(members, set | frozenset):
        plain.sort(key=str)  # an order that is the same in every process
    return plain


def is_simple(value: Any) -> bool:
    """Whether a value has no class worth noting."""
    return type(value) in _PLAIN or (type(value) is list and _PLAIN.issuperset(map(type, value)))


def classes_in(value: Any, note: Callable[[type], str], path: str = "") -> dict[str, str]:
    """The name of each class in an item that is not a plain dict or list, by its path. `note` gives a class its name.

    >>> classes_in({"name": "Ann", "sizes": [(1, 2)]}, str)
    {'/sizes/[]': 'tuple'}
    """
    if type(value) in _PLAIN:
        return {}
    name = _class_name(value, note)
    names = {path: name} if name else {}
    if path.count("/") < DEEPEST:
        for key, member in _members(value):
            names |= classes_in(member, note, f"{path}/{key}")
    return names


def _class_name(value: Any, note: Callable[[type], str]) -> str:
    """'' for a value that needs no class of its own."""
    if type(value) in (dict, list):
        return ""
    for name, kind in CONTAINERS.items():
        if isinstance(value, kind):
            return name
    return note(type(value)) if isinstance(value, Enum) or ItemAdapter.is_item(value) else ""


def _members(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, list | tuple | set | frozenset):
        return [(EACH, member) for member in islice(value, _MEMBERS_EXAMINED)]
    return ItemAdapter(value).items() if ItemAdapter.is_item(value) else ()


def classes_of(item: Any) -> Classes:
    """The classes in a live item."""
    seen: dict[str, Any] = dict(CONTAINERS)

    def note(cls: type) -> str:
        seen[str(id(cls))] = cls
        return str(id(cls))

    return {path: seen[name] for path, name in classes_in(item, note).items()}


def build(value: Any, classes: Classes, path: str = "") -> Any:
    """Plain values as the classes that the spider gave them in.

    >>> build({"sizes": [[1, 2]]}, {"/sizes/[]": tuple})
    {'sizes': [(1, 2)]}
    """
    cls = classes.get(path)
    if isinstance(value, list):
        members = [build(member, classes, f"{path}/{EACH}") for member in value]
        return classes[path](members) if cls in CONTAINERS.values() else members
    if isinstance(value, dict):
        return _build_item(value, classes, path)
    if value is not None and cls and issubclass(cls, Enum):
        return member_of(cls, value)
    return value


def _build_item(values: Item, classes: Classes, path: str) -> Any:
    if not classes:
        return values
    built = {key: build(value, classes, f"{path}/{key}") for key, value in values.items()}
    return construct(classes[path], built) if path in classes else built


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
    """Whether an item can have a field of that name."""
    declared = ItemAdapter.get_field_names_from_class(type(item))
    return declared is None or name in declared
