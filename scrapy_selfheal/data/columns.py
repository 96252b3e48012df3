"""Reads documents as columns: for each path, some of its values."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ..policy import RUN
from .documents import PageData
from .model import Column, Scalar
from .paths import Path, Step, follow, kinds_of, of_any_kind
from .types import BLANK, NULL, type_of

_MOST_COLUMNS, _MOST_VALUES, _MOST_KEYS = 4000, 300, 400
_LONGEST_VALUE = 200
_MOST_REFERENCES = 2  # on one path
_LONG_KEY = 12  # characters, from which a value that equals it is no accident
_AS_GOOD = 0.6  # of the named keys that the best kind of member has
_ID = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*|.*(?:\d{3}|[/(]).*|[A-Z]\w+:.+|\w{1,12}[-_]\d+|(?=.*\d.*\d)[0-9a-f-]{8,}")


class _Held(NamedTuple):
    value: Any
    row: int
    key: Any  # under which its list or map holds it
    data: PageData


class _Waiting(NamedTuple):
    path: Path
    held: list[_Held]
    position: int = 0
    width: float = 1.0
    kinds: frozenset[str] = frozenset()
    references: int = 0


class Columns:
    """With `named`, as the callback that names these keys sees them: it takes only some members of a mixed list.

    Without, as any may: by kind, and through references. `maps` are then the paths that are known to lead into maps.
    """

    def __init__(self, depth: int, named: Collection[str] | None = None, maps: Collection[Path] = ()) -> None:
        self._depth, self._named, self._maps = depth, named, maps

    def of(self, documents: Iterable[tuple[PageData, str, Sequence[Any]]], only_named: bool = False) -> list[Column]:
        """Of the values of some sources of some pages. A path comes before those that go on from it."""
        groups: dict[Step, list[_Held]] = defaultdict(list)
        for data, name, values in documents:
            for step, members in self._by_kind(Step("source", name), [_Held(own, 0, 0, data) for own in values]):
                groups[step] += members
        waiting = deque(_Waiting((step,), _numbered(held), width=len(held)) for step, held in groups.items())
        columns: list[Column] = []
        while waiting and len(columns) < _MOST_COLUMNS:
            own = waiting.popleft()
            own = self._dereferenced(own)
            columns.append(_column(own))
            first = []
            for inner in self._inside(own) if len(own.path) <= self._depth else ():
                step = inner.path[-1]
                if self._named is not None and (step.to != "key" or step.name in self._named):
                    first.append(inner)
                elif not only_named:
                    waiting.append(inner)
            waiting.extendleft(reversed(first))
        return columns

    def of_page(self, data: PageData) -> list[Column]:
        """Of all its sources."""
        return self.of((data, name, [own.value for own in data.documents(name)]) for name in data.names)

    def _dereferenced(self, own: _Waiting) -> _Waiting:
        if self._named is not None or own.references >= _MOST_REFERENCES or type(own.held[0].value) is not dict:
            return own
        held = [old._replace(value=old.data.referred(old.value)) for old in own.held]
        return own._replace(held=held, references=own.references + (held != own.held))

    def _inside(self, own: _Waiting) -> Iterator[_Waiting]:
        objects = [held for held in own.held if type(held.value) is dict and held.value]
        lists = [held for held in own.held if type(held.value) is list and held.value]
        if own.path[-1].to == "map":
            names = [held._replace(value=held.key) for held in own.held]
            yield _Waiting((*own.path, Step("name")), names, -1)
        if objects and self._is_map(own.path, [held.value for held in objects]):
            yield from self._members(own, Step("map"), objects)
        elif objects:
            kinds = frozenset(kind for held in objects for kind in kinds_of(held.value))
            keys = dict.fromkeys(key for held in objects for key in islice(held.value, _MOST_KEYS))
            for position, key in enumerate(islice(keys, _MOST_KEYS)):
                inner = [_Held(held.value[key], held.row, key, held.data) for held in objects if key in held.value]
                yield _Waiting((*own.path, Step("key", key)), inner, position, 1, kinds, own.references)
        if lists and _are_tuples(own.path, [held.value for held in lists]):
            for n in range(len(lists[0].value)):
                inner = [held._replace(value=held.value[n]) for held in lists]
                yield _Waiting((*own.path, Step("index", str(n))), inner, n, references=own.references)
        elif lists:
            yield from self._members(own, Step("list"), lists)

    def _members(self, own: _Waiting, step: Step, holders: list[_Held]) -> Iterator[_Waiting]:
        pairs = ((held, pair) for held in holders for pair in follow(held.value, step))
        members = [_Held(value, 0, key, held.data) for held, (key, value) in islice(pairs, 10 * _MOST_VALUES)]
        is_mixed = step.to == "map" or own.path[-1].to == "source" or own.path[-1].name == "@graph"
        for inner, held in self._by_kind(step, members) if is_mixed else [(step, members)]:
            width, held = len(held) / len(holders), _numbered(held[:_MOST_VALUES])
            yield _Waiting((*own.path, inner), held, own.position, width, own.kinds, own.references)

    def _by_kind(self, step: Step, members: list[_Held]) -> list[tuple[Step, list[_Held]]]:
        named, kinds = self._named, defaultdict(list)
        for held in members:
            own = kinds_of(held.value)
            kinds[next((kind for kind in own if named is None or kind in named), own[0] if own else "")].append(held)
        if named is None or any(kind in named for kind in kinds if kind):
            return [(step._replace(kind=kind), held) for kind, held in kinds.items() if named is None or kind in named]
        cover = {kind: max(_named_keys(own.value, named) for own in held[:RUN]) for kind, held in kinds.items()}
        chosen = {
            id(own) for kind, held in kinds.items() if cover[kind] >= _AS_GOOD * max(cover.values()) for own in held
        }
        return [(step, [held for held in members if id(held) in chosen])] if members else []

    def _is_map(self, path: Path, objects: list[dict[str, Any]]) -> bool:
        """Whether the keys are data."""
        first = dict(islice(objects[0].items(), _MOST_KEYS))
        if self._named is not None and any(key in self._named for own in objects[:RUN] for key in own):
            return False
        if of_any_kind(path) in self._maps:
            return True
        members = [own for own in first.values() if type(own) in (dict, list)]
        if 2 * len(members) <= len(first):
            return False
        if 2 * sum(bool(_ID.fullmatch(key[:100])) for key in first) > len(first):
            return True
        firsts = ((key, own[0] if type(own) is list and own else own) for key, own in first.items())
        records = [(key, own) for key, own in firsts if type(own) is dict and own]
        if len(records) < len(first):
            return False
        is_by_field = all(key in map(str, islice(own.values(), _MOST_KEYS)) for key, own in records[:RUN])
        are_alike = all(2 * len(own.keys() & records[0][1].keys()) > len(own) > 1 for _, own in records)
        return (is_by_field and (len(records) > 1 or len(records[0][0]) > _LONG_KEY)) or (
            are_alike and len(records) > RUN
        )


def _named_keys(value: Any, named: Collection[str]) -> int:
    """Of an object, or of the fullest member of a list or a graph."""
    members = value if isinstance(value, list) else value.get("@graph", ()) if isinstance(value, dict) else ()
    own = sum(key in named for key in value if not key.startswith("@")) if isinstance(value, dict) else 0
    is_entered = isinstance(members, list) and (members is value or "@graph" in named)
    return max([own, *(_named_keys(member, named) for member in (members[:_MOST_KEYS] if is_entered else ()))])


def _are_tuples(path: Path, lists: list[list[Any]]) -> bool:
    """Whether each position has a meaning of its own, as in a pair of coordinates or the row of a table."""
    first = lists[0]
    if len(first) < 2 or any(len(own) != len(first) for own in lists) or any(type(own) is dict for own in first):
        return False
    types = set(map(type, first)) - {type(None), list}
    return (len(first) <= RUN and float in types and types <= {float, int}) or (path[-1].to == "list" and bool(types))


def _numbered(members: list[_Held]) -> list[_Held]:
    return [_Held(held.value, row, held.key, held.data) for row, held in enumerate(members)]


def _column(own: _Waiting) -> Column:
    types = [type_of(held.value) for held in own.held]
    filled = [held for held, name in zip(own.held, types, strict=True) if name not in (BLANK, NULL)]
    values, rows = [_as_scalar(held.value) for held in filled], [held.row for held in filled]
    return Column(own.path, frozenset(types), values, rows, own.position, own.width, own.kinds, len(own.held))


def _as_scalar(value: Any) -> Scalar:
    if isinstance(value, dict | list):
        first = value[0] if isinstance(value, list) else value
        return " ".join(islice(first, 20))[:_LONGEST_VALUE] if isinstance(first, dict) else ""
    return value[:_LONGEST_VALUE] if isinstance(value, str) else value
