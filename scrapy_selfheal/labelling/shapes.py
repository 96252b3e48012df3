"""The shape of a spider's items: their fields, the order of their keys, and how they say that something is absent."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..values.fields import OMITTED, Field
from ..values.packing import (
    EACH,
    MOST_FIELDS,
    PACKED_EMPTY_LIST,
    PACKED_NONE,
    Item,
    Path,
    field_name,
    is_blank,
    leaves,
    merged_order,
    pack,
)


class Shape:
    def __init__(self, items: Sequence[Item]) -> None:
        self._filled: dict[Path, None] = {}
        self._blanks: dict[Path, Counter[str]] = defaultdict(Counter)
        self._keys: dict[Path, Counter[tuple[str, ...]]] = defaultdict(Counter)  # of the dicts at each path
        for item in items:
            for path, value in leaves(item):
                if is_blank(value):
                    self._blanks[path][pack(value)] += 1
                else:
                    self._filled[path] = None
            self._note_keys(item, ())
        self._orders = {path: merged_order(keys) for path, keys in self._keys.items()}

    def _note_keys(self, value: Any, path: Path) -> None:
        if isinstance(value, dict):
            self._keys[path][tuple(value)] += 1
            for key, held in value.items():
                self._note_keys(held, (*path, key))
        elif isinstance(value, list | tuple):
            for held in value:
                self._note_keys(held, (*path, EACH))

    def fields(self) -> list[Field]:
        """The fields that hold a value in some item."""
        fields: dict[str, Field] = {}
        for path in list(self._filled)[:MOST_FIELDS]:
            if path:
                fields.setdefault(field_name(path), self._field(path))
        return list(fields.values())

    def ordered(self, fields: Iterable[Field]) -> list[Field]:
        """In the order of the spider's keys, with the nested keys that were blank in every item."""
        used = {path[:n] for path in self._filled for n in range(len(path) + 1)}
        idle = [path for path in self._blanks if len(path) > 1 and path not in used and path[:-1] in used]
        blank = [self._field(path, "constant") for path in idle[:MOST_FIELDS] if path[-1] != EACH]
        return sorted([*fields, *blank], key=lambda field: self._rank(field.path))

    def _rank(self, path: Path) -> list[int]:
        orders = (self._orders.get(path[:n], []) for n in range(len(path)))
        return [order.index(key) if key in order else len(order) for key, order in zip(path, orders, strict=True)]

    def _field(self, path: Path, source: Any = "page") -> Field:
        holder = path[:-1] if path[-1] == EACH else path
        empty = self._absence(holder) or (PACKED_EMPTY_LIST if path[-1] == EACH else PACKED_NONE)
        parents = [path[:n] for n in range(1, len(holder)) if EACH not in path[:n]]
        hollow = next(((len(parent), form) for parent in parents if (form := self._absence(parent))), None)
        return Field(field_name(path), path, source, empty=empty, hollow=hollow)

    def _absence(self, path: Path) -> str:
        """How the items say that they have nothing at a path; '' if none does."""
        if path in self._blanks:
            return self._blanks[path].most_common(1)[0][0]
        return OMITTED if any(path[-1] not in keys for keys in self._keys.get(path[:-1], ())) else ""
