"""What restored JSON is to hold, in terms of the values that the page has."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from .documents import JsonDocument, JsonNode
from .model import Source

Plain = str | Decimal | bool | None


@dataclass(frozen=True)
class Made:
    """A plain value that the page does not have in this form."""

    value: Plain
    origin: JsonNode | None = None  # that it was converted from


@dataclass
class JsonDraft:
    """A list or an object: the page's own `base` with some changes, or else a new one that has only those."""

    base: JsonNode | None
    is_list: bool
    changes: dict[str | int, Value] = field(default_factory=dict)  # by key or index

    def original(self, key: str | int) -> JsonNode | None:
        """What the base has under a key."""
        return self.base.member(key) if self.base else None

    def put(self, key: str | int, value: Value | None) -> None:
        """Nothing changes if the value is None, or is what the base has there."""
        if value is not None and not (isinstance(value, JsonNode) and self.has_in_place(key, value)):
            self.changes[key] = value

    def append(self, value: Value) -> None:
        last_changed = next(reversed(self.changes), -1)
        self.changes[max(int(last_changed) + 1, len(self.base.value) if self.base else 0)] = value

    def has_in_place(self, key: str | int, node: JsonNode | None) -> bool:
        """Whether a node is the very one that the base has under a key."""
        if self.base is None or node is None or node.holder is None or node.is_key:
            return False
        return node.holder.value is self.base.value and node.key == key


Value = JsonNode | Made | JsonDraft  # a node is copied as it is written


class EditedDocument(NamedTuple):
    source: Source
    old: JsonDocument | None  # that is edited; without one, the page gets a new script or element
    value: Value
