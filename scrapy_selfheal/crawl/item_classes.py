"""Makes an item of a project's class from its final values.

What we read from a spider's items has been through their converters and validators already. Those may refuse a value,
but must not work on it twice.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from enum import Enum
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from itemadapter import ItemAdapter

from ..values.packing import Item


class CannotMake(Exception):
    """An item or request cannot be made. The message says why, for the log."""


class _Attribute(NamedTuple):
    name: str
    argument: str | None  # None if __init__ does not take it
    default: Callable[[], Any] | None


def construct(cls: Any, values: Item) -> Any:
    """An item of the class, with those values that it has fields for. Raises CannotMake if it refuses them."""
    declared = ItemAdapter.get_field_names_from_class(cls)
    if declared is not None and getattr(cls, "model_config", {}).get("extra") != "allow":
        values = {key: value for key, value in values.items() if key in declared}
    if issubclass(cls, MutableMapping):
        item = cls()
        item.update(values)
        return item
    try:
        if hasattr(cls, "model_fields"):
            return _model(cls, values)
        return _old_model(cls, values) if hasattr(cls, "__fields__") else _instance(cls, values)
    except Exception as error:
        raise _refusal(cls, error) from error


def member_of(cls: type[Enum], value: Any) -> Any:
    try:
        return cls(value)
    except ValueError as error:
        raise _refusal(cls, error) from error


def _refusal(cls: type, error: Exception, fields: Iterable[str] = ()) -> CannotMake:
    names = ", ".join(fields or _refused_fields(error))
    values = f"the values of {names}" if names else "the values"
    return CannotMake(f"{cls.__name__} refuses {values} ({type(error).__name__})")


def _refused_fields(error: Exception) -> list[str]:
    details = errors() if callable(errors := getattr(error, "errors", None)) else []
    return list(dict.fromkeys(str(detail["loc"][0]) for detail in details if detail["loc"]))


def _instance(cls: Any, values: Item) -> Any:
    """A dataclass or an attrs class. A required field that we have no value for gets None."""
    attributes = list(_dataclass_attributes(cls) if dataclasses.is_dataclass(cls) else _attrs_attributes(cls))
    given = {attr.name: values.get(attr.name) for attr in attributes if attr.name in values or attr.default is None}
    try:
        item = cls(**{attr.argument: given[attr.name] for attr in attributes if attr.argument and attr.name in given})
    except Exception as error:
        converts = any(field.converter for field in getattr(cls, "__attrs_attrs__", ()))
        if not (converts or isinstance(error, TypeError | AttributeError)):
            raise
        # The class expects the page's text, and fails on the value that it once made of it.
        item = object.__new__(cls)
        for attr in attributes:
            object.__setattr__(item, attr.name, given[attr.name] if attr.name in given else attr.default())  # type: ignore[misc]
        for field in getattr(cls, "__attrs_attrs__", ()):
            if field.validator:
                field.validator(item, field, getattr(item, field.name))
    for name, value in values.items():
        if value is not None and _is_altered(getattr(item, name, None), value):
            object.__setattr__(item, name, value)
    return item


def _dataclass_attributes(cls: Any) -> Iterable[_Attribute]:
    for field in dataclasses.fields(cls):
        default = None if field.default is dataclasses.MISSING else _giving(field.default)
        factory = default if field.default_factory is dataclasses.MISSING else field.default_factory
        yield _Attribute(field.name, field.name if field.init else None, factory)


def _attrs_attributes(cls: Any) -> Iterable[_Attribute]:
    import attrs  # Twisted depends on it

    for field in attrs.fields(cls):
        default = None if field.default is attrs.NOTHING else _giving(field.default)
        yield _Attribute(field.name, field.alias if field.init else None, getattr(field.default, "factory", default))


def _giving(value: Any) -> Callable[[], Any]:
    return lambda: value


def _is_altered(held: Any, value: Any) -> bool:
    """Whether a class has made another value of ours, and not only given it its type."""
    if isinstance(held, list | tuple) and isinstance(value, list | tuple) and len(held) == len(value):
        return any(map(_is_altered, held, value))
    return bool(held != value) and not (is_address(held) or isinstance(held, Enum))


def is_address(value: Any) -> bool:
    """Whether a value is of one of pydantic's URL types."""
    return hasattr(type(value), "unicode_string") and type(value).__module__.startswith("pydantic")


def _model(cls: Any, values: Item) -> Any:
    fields = cls.model_fields
    given = {name: None for name, field in fields.items() if field.is_required()} | values
    # A field that takes no None falls back on its default.
    for name in [name for name, field in fields.items() if not field.is_required() and given.get(name, 0) is None]:
        if not _takes(cls, name, None):
            del given[name]
    try:
        item = cls.model_validate({_alias(cls, name): value for name, value in given.items()})
    except Exception as error:
        refused = {name for name in fields if _alias(cls, name) in _refused_fields(error)}
        parsing = _parsed_fields(cls)
        if not parsing or not refused <= parsing:
            raise
        return cls.model_construct(**{_alias(cls, name): _typed(cls, name, value) for name, value in given.items()})
    altered = (name for name, value in given.items() if value is not None and _is_altered(getattr(item, name), value))
    return item.model_copy(update={name: given[name] for name in altered})


def _alias(cls: Any, name: str) -> str:
    field = cls.model_fields.get(name)
    if field is None or cls.model_config.get("validate_by_alias") is False:
        return name
    choices = getattr(field.validation_alias, "choices", [field.validation_alias])
    return next((alias for alias in (*choices, field.alias) if isinstance(alias, str)), name)


def _parsed_fields(cls: Any) -> set[str]:
    """The fields with a validator that takes raw input, and so may fail on a final value."""
    decorators, fields = cls.__pydantic_decorators__, cls.model_fields
    if any(validator.info.mode != "after" for validator in decorators.model_validators.values()):
        return set(fields)
    validators = (*decorators.field_validators.values(), *decorators.validators.values())
    names = {name for validator in validators if validator.info.mode != "after" for name in validator.info.fields}
    raw = ("BeforeValidator", "WrapValidator", "PlainValidator")
    names |= {name for name, field in fields.items() if any(type(marker).__name__ in raw for marker in field.metadata)}
    return set(fields) if "*" in names else names


def _typed(cls: Any, name: str, value: Any) -> Any:
    """A value checked against the type and constraints of a pydantic field, without the model's own validators."""
    adapter = _adapter(cls, name)
    return adapter.validate_python(value) if adapter else value


@lru_cache(maxsize=512)
def _adapter(cls: Any, name: str) -> Any:
    from pydantic import PydanticUserError, TypeAdapter  # the project uses it

    if (field := cls.model_fields.get(name)) is None:
        return None
    constraints = (marker for marker in field.metadata if not hasattr(marker, "func"))
    annotation: Any = Annotated[field.annotation, None, *constraints]
    try:
        return TypeAdapter(annotation)
    except PydanticUserError:  # a type that only the model's own settings allow
        return None


def _takes(cls: Any, name: str, value: Any) -> bool:
    try:
        _typed(cls, name, value)
    except ValueError:
        return False
    return True


def _old_model(cls: Any, values: Item) -> Any:
    """A model of pydantic 1."""
    fields = cls.__fields__
    given = {name: value for name, value in values.items() if value is not None or fields[name].allow_none}
    item = cls(**{fields[name].alias: value for name, value in given.items()})
    return item.copy(update={name: value for name, value in given.items() if _is_altered(getattr(item, name), value)})


def updated_model(item: Any, values: Mapping[str, Any]) -> Any:
    """A copy of a pydantic model with some fields changed. A value that its field cannot hold is refused."""
    cls = type(item)
    try:
        return item.model_copy(update={name: _typed(cls, name, value) for name, value in values.items()})
    except ValueError as error:
        raise _refusal(cls, error, values) from error
