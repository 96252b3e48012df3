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
    default: Callable[[], Any] | None  # None if it is required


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
        if hasattr(cls, "__fields__"):
            return _old_model(cls, values)
        return _instance(cls, values)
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


# Dataclasses and attrs classes


def _instance(cls: Any, values: Item) -> Any:
    """A dataclass or an attrs class. A required field that we have no value for gets None."""
    attributes = list(_dataclass_attributes(cls) if dataclasses.is_dataclass(cls) else _attrs_attributes(cls))
    try:
        item = cls(**_init_arguments(attributes, values))
    except Exception as error:
        if not _may_expect_raw_values(cls, error):
            raise
        item = _without_init(cls, attributes, values)
    for name, value in _altered(item, values).items():
        object.__setattr__(item, name, value)
    return item


def _init_arguments(attributes: Iterable[_Attribute], values: Item) -> dict[str, Any]:
    given = (attribute for attribute in attributes if attribute.name in values or attribute.default is None)
    return {attribute.argument: values.get(attribute.name) for attribute in given if attribute.argument}


def _may_expect_raw_values(cls: Any, error: Exception) -> bool:
    """Whether a class may expect the page's text, and have failed on the value that it once made of it."""
    converts = any(field.converter for field in getattr(cls, "__attrs_attrs__", ()))
    return converts or isinstance(error, TypeError | AttributeError)


def _without_init(cls: Any, attributes: Iterable[_Attribute], values: Item) -> Any:
    """An instance that its converters have not seen, and its validators have."""
    item = object.__new__(cls)
    for name, _, default in attributes:
        object.__setattr__(item, name, default() if default and name not in values else values.get(name))
    for field in getattr(cls, "__attrs_attrs__", ()):
        if field.validator:
            field.validator(item, field, getattr(item, field.name))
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


def _altered(item: Any, values: Item) -> Item:
    """Those of our values that a new item holds in another form, and that have to be put back."""
    given = ((name, value) for name, value in values.items() if value is not None)
    return {name: value for name, value in given if _is_altered(getattr(item, name, None), value)}


def _is_altered(held: Any, value: Any) -> bool:
    """Whether a class has made another value of ours, and not only given it its type."""
    if isinstance(held, list | tuple) and isinstance(value, list | tuple) and len(held) == len(value):
        return any(map(_is_altered, held, value))
    return bool(held != value) and not (is_address(held) or isinstance(held, Enum))


# pydantic


def is_address(value: Any) -> bool:
    """Whether a value is of one of pydantic's URL types."""
    return hasattr(type(value), "unicode_string") and type(value).__module__.startswith("pydantic")


def _model(cls: Any, values: Item) -> Any:
    """A model of pydantic 2."""
    given = _values_for_model(cls, values)
    try:
        item = cls.model_validate({_alias(cls, name): value for name, value in given.items()})
    except Exception as error:
        if not _is_refused_by_parsers(cls, error):
            raise
        return cls.model_construct(**{_alias(cls, name): _typed(cls, name, value) for name, value in given.items()})
    return item.model_copy(update=_altered(item, given))


def _values_for_model(cls: Any, values: Item) -> Item:
    """A required field without a value gets None. Another that takes no None falls back on its default."""
    required = {name: None for name, field in cls.model_fields.items() if field.is_required()}
    given = required | values
    for name in cls.model_fields.keys() - required.keys():
        if name in given and given[name] is None and not _takes(cls, name, None):
            del given[name]
    return given


def _is_refused_by_parsers(cls: Any, error: Exception) -> bool:
    """Whether all the fields that a model has refused expect raw input."""
    refused = {name for name in cls.model_fields if _alias(cls, name) in _refused_fields(error)}
    parsing = _parsed_fields(cls)
    return bool(parsing) and refused <= parsing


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
