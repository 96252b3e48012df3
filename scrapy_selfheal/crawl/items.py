"""Items of any class as plain dicts, and back."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from datetime import date
from decimal import Decimal
from typing import Any

from itemadapter import ItemAdapter

from ..labelling.values import EACH, Item

_PLAIN = frozenset({str, int, float, bool, type(None), Decimal, date})
_DEEPEST = 6

Classes = Mapping[str, Any]  # by path, such as '' or 'offers/[]': the class to make there


class CannotMake(Exception):
    """An item or request cannot be made. The message says why, for the log."""


def snapshot(item: Any, depth: int = 0) -> Item:
    """The values of an item as they are now: a callback may refill an item that it has yielded."""
    pairs = item.items() if isinstance(item, dict) else ItemAdapter(item).items()
    return {str(key): value if type(value) in _PLAIN else _plain(value, depth + 1) for key, value in pairs}


def _plain(value: Any, depth: int) -> Any:
    if type(value) in _PLAIN or depth > _DEEPEST:
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, list | tuple | set):
        return [each if type(each) is str else _plain(each, depth + 1) for each in value]
    return snapshot(value, depth) if ItemAdapter.is_item(value) else value


def classes_in(value: Any, note: Callable[[type], str], path: str = "") -> dict[str, str]:
    """The name of each class in an item that is not a plain dict or list, by its path."""
    found: dict[str, str] = {}
    members: Iterable[tuple[str, Any]] = ()
    if isinstance(value, list | tuple | set):
        found = {} if isinstance(value, list) else {path: "set" if isinstance(value, set) else "tuple"}
        members = [(EACH, each) for each in value][:3]
    elif ItemAdapter.is_item(value):
        found = {} if type(value) is dict else {path: note(type(value))}
        members = ItemAdapter(value).items()
    for key, member in members if path.count("/") < _DEEPEST else ():
        found |= classes_in(member, note, f"{path}/{key}")
    return found


def build(value: Any, classes: Classes, path: str = "") -> Any:
    """Plain values as the classes that the spider gave them in."""
    if isinstance(value, list):
        return classes.get(path, list)([build(each, classes, f"{path}/{EACH}") for each in value])
    if not isinstance(value, dict):
        return value
    if not classes:
        return value
    values = {key: build(held, classes, f"{path}/{key}") for key, held in value.items()}
    return _construct(classes[path], values) if path in classes else values


def _construct(cls: Any, values: Item) -> Any:
    declared = ItemAdapter.get_field_names_from_class(cls)
    values = {key: value for key, value in values.items() if declared is None or key in declared}
    if issubclass(cls, MutableMapping):
        item = cls()
        item.update(values)
        return item
    if hasattr(cls, "model_fields"):
        return _construct_model(cls, values)
    if dataclasses.is_dataclass(cls):
        missing = dataclasses.MISSING
        fields = [(f.name, f.name, f.init, f.default is missing is f.default_factory) for f in dataclasses.fields(cls)]
    else:
        import attrs  # Twisted depends on it

        fields = [(f.name, f.alias, f.init, f.default is attrs.NOTHING) for f in attrs.fields(cls)]
    # Where the page has nothing, an optional field takes its default, and a required one None.
    given = {
        alias: values.get(name)
        for name, alias, init, required in fields
        if init and (required or values.get(name) is not None)
    }
    try:
        item = cls(**given)  # type: ignore[operator]
    except Exception as error:
        raise CannotMake(f"{cls.__name__} refuses the values ({type(error).__name__})") from error  # type: ignore[union-attr]
    # What we read are the item's final values; converters and __post_init__ must not work on them twice.
    for name, value in values.items():
        if value is not None:
            object.__setattr__(item, name, value)
    return item


def _construct_model(cls: Any, values: Item) -> Any:
    given = {}
    for name, field in cls.model_fields.items():
        if field.is_required() or values.get(name) is not None:
            alias = field.validation_alias if isinstance(field.validation_alias, str) else field.alias
            given[alias or name] = values.get(name)
    try:
        return cls.model_validate(given)
    except Exception as error:
        raise CannotMake(f"{cls.__name__} refuses the values ({type(error).__name__})") from error


def patched(item: Any, values: Mapping[str, Any], deleted: Iterable[str] = ()) -> Any:
    """A copy of an item, of the same class, with some fields changed. The spider's own object stays as it was."""
    if isinstance(item, MutableMapping):
        changed = item.copy() if hasattr(item, "copy") else copy.copy(item)
        changed.update(values)
        for key in deleted:
            changed.pop(key, None)
        return changed
    values = {**dict.fromkeys(deleted), **values}
    if hasattr(item, "model_copy"):
        return item.model_copy(update=values)
    changed = copy.copy(item)
    for key, value in values.items():
        object.__setattr__(changed, key, value)  # frozen classes too
    return changed


def accepts(item: Any, name: str) -> bool:
    declared = ItemAdapter.get_field_names_from_class(type(item))
    return declared is None or name in declared
