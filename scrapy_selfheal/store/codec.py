"""States, wrappers and labels as JSON, and back."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ..privacy import masked_data
from ..restore.plan import Plan
from ..wrapper.model import Wrapper
from ..wrapper.repair import Repair
from ..wrapper.samples import SampleLabels
from .errors import StoreCorrupt
from .masking import masked_state
from .migration import migrate_plan, migrate_repair, migrate_state, migrate_wrapper, migrated
from .state import PassedOver, State
from .validation import check_content

T = TypeVar("T")


class _Format(msgspec.Struct):
    """Only what later formats have stored says which one it is in."""

    format: int = 1


# Every decoder of a struct is built on import: msgspec before 0.23 can crash if two threads first decode one at once.
_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(kind) for kind in (_Format, State, Wrapper, Repair, Plan, SampleLabels, PassedOver)
}
_MIGRATIONS: dict[type, Callable[[Any], Any]] = {
    State: migrate_state,
    Wrapper: migrate_wrapper,
    Repair: migrate_repair,
    Plan: migrate_plan,
}


def encode(value: object, secrets: Collection[str] = ()) -> bytes:
    """JSON with its secrets masked. `secrets` are those that a state's incidents may quote without a name."""
    if isinstance(value, State):
        return _json(masked_state(value, secrets))
    # The same wrapper must give the same bytes, and so the same blob name. Elsewhere the order of keys is an item's.
    if isinstance(value, Wrapper):
        return _json(_masked_wrapper(value), "deterministic")
    if isinstance(value, Repair):
        masked = _masked(replace(value, wrapper=None))
        return _json(replace(masked, wrapper=value.wrapper and _masked_wrapper(value.wrapper)), "deterministic")
    return _json(masked_data(value))


def _masked(value: T) -> T:
    """A masked copy of a value, with the types that it will be read back in."""
    masked: T = _DECODERS[type(value)].decode(_json(masked_data(value)))
    return masked


def _masked_wrapper(wrapper: Wrapper) -> Wrapper:
    """A wrapper with only its sample values masked. Its rules and constants make items, and must stay exact.

    A crawl learns those from masked samples.
    """
    masked = _masked(wrapper)
    fields = [
        replace(model, field=exact.field, rules=exact.rules, cuts=exact.cuts)
        for model, exact in zip(masked.fields, wrapper.fields, strict=True)
    ]
    return replace(masked, schema=wrapper.schema, fields=fields, records=wrapper.records)


def decode(data: bytes, kind: type[T], place: str) -> T:
    """Read and check what is stored in this format or an earlier one. `place` names the data in a `StoreCorrupt`."""
    try:
        value: T = _DECODERS[kind].decode(_migrated(data, kind))
        if isinstance(value, Wrapper | Repair):
            check_content(value)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise StoreCorrupt(f"{place} cannot be read: {error}") from error
    return value


def _migrated(data: bytes, kind: type) -> bytes:
    if kind not in _MIGRATIONS or _DECODERS[_Format].decode(data).format > 1:
        return data
    return migrated(data, _MIGRATIONS[kind])


def _json(value: object, order: Literal["deterministic"] | None = None) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=_unsupported, order=order)
    except UnicodeEncodeError:  # JSON may hold half a surrogate pair, as when an API cuts a text short
        text = json.dumps(msgspec.to_builtins(value, enc_hook=_unsupported, order=order), ensure_ascii=False)
        return msgspec.json.encode(json.loads(text.encode("utf-8", "replace")))


def _unsupported(value: object) -> object:
    if isinstance(value, str):  # lxml's strings, which know their element
        return str(value)
    raise TypeError(f"Cannot store a {type(value).__name__}")
