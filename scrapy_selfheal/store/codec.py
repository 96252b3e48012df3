"""States, wrappers and labels as JSON, and back."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ..privacy import masked_data
from ..restore.plan import Plan
from ..wrapper.model import Wrapper
from ..wrapper.samples import SampleLabels
from .errors import StoreCorrupt
from .masking import masked_state
from .state import PassedOver, State
from .validation import check_wrapper

T = TypeVar("T")

# Every decoder of a struct is built on import: msgspec before 0.23 can crash if two threads first decode one at once.
_DECODERS: dict[type, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(kind) for kind in (State, Wrapper, Plan, SampleLabels, PassedOver)
}


def encode(value: object, secrets: Collection[str] = ()) -> bytes:
    """JSON with its secrets masked. `secrets` are those that a state's incidents may quote without a name."""
    if isinstance(value, State):
        return _json(masked_state(value, secrets))
    if not isinstance(value, Wrapper):
        return _json(masked_data(value))
    # Of a wrapper only the sample values are masked. Its rules and constants make items, and must stay exact;
    # a crawl learns them from masked samples.
    masked = _DECODERS[Wrapper].decode(_json(masked_data(value)))  # with the types that it will be read back in
    fields = [
        replace(model, field=exact.field, rules=exact.rules, cuts=exact.cuts)
        for model, exact in zip(masked.fields, value.fields, strict=True)
    ]
    # The same wrapper must give the same bytes, and so the same blob name. Elsewhere the order of keys is an item's.
    return _json(replace(masked, schema=value.schema, fields=fields, records=value.records), "deterministic")


def decode(data: bytes, kind: type[T], place: str) -> T:
    try:
        value: T = _DECODERS[kind].decode(data)
        if isinstance(value, Wrapper):
            check_wrapper(value)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise StoreCorrupt(f"{place} cannot be read: {error}") from error
    return value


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
