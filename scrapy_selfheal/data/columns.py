"""Reads documents as columns: for each path, some of its values."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from .documents import PageData
from .model import JsonColumn, Scalar
from .paths import Path, Step, follow, kinds_of, of_any_kind
from .types import BLANK, NULL, type_of

_MOST_COLUMNS = 4000
_MOST_VALUES = 300  # of one column
_MOST_MEMBERS = 10 * _MOST_VALUES  # of the lists at one path, before they are sorted by kind
_MOST_KEYS = 400  # of one object
_SHOWN_KEYS = 20  # that stand for an object in a column
LONGEST_VALUE = 200  # characters, at which a column's texts are cut off
_SAMPLED = 3  # objects that show what keys their like have
_FEWEST_ALIKE = 4  # objects with the same keys, for what holds them to be a map
_MOST_COORDINATES = 3
_MOST_REFERENCES = 2  # on one path
_LONG_KEY = 12  # characters, from which a value that equals it is no accident
_AS_GOOD = 0.6  # of the named keys that the best kind of member has
_ID = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*|.*(?:\d{3}|[/(]).*|[A-Z]\w+:.+|\w{1,12}[-_]\d+|(?=.*\d.*\d)[0-9a-f-]{8,}")


class _Held(NamedTuple):
    value: Any
    row: int
    key: Any  # under which its list or map holds it
    data: PageData


class _Branch(NamedTuple):
    """The values at a path, which become a column and lead to further ones."""

    path: Path
    held: list[_Held]
    position: int = 0  # this and the next two are those of its `JsonColumn`
    width: float = 1.0
    kinds: frozenset[str] = frozenset()
    references: int = 0  # that were followed on the way

    def filled(self, container: type) -> list[_Held]:
        """Its lists, or its objects, that are not empty."""
        return [held for held in self.held if type(held.value) is container and held.value]


class Columns:
    """Reads documents as columns.

    With `named`, as the callback that names these keys sees them: it takes only some members of a mixed list.
    Without, as any may: by kind, and through references. `maps` are then the paths that are known to lead into maps.
    """

    def __init__(self, depth: int, named: Collection[str] | None = None, maps: Collection[Path] = ()) -> None:
        self._depth, self._named, self._maps = depth, named, maps

    def of(
        self, documents: Iterable[tuple[PageData, str, Sequence[Any]]], only_named: bool = False
    ) -> list[JsonColumn]:
        """The columns of some documents, given by page and source. A path comes before those that go on from it."""
        waiting = deque(self._roots(documents))
        columns: list[JsonColumn] = []
        while waiting and len(columns) < _MOST_COLUMNS:
            branch = self._dereferenced(waiting.popleft())
            columns.append(_column(branch))
            if len(branch.path) > self._depth:
                continue
            named = []  # these go first, so that a large document cannot crowd them out
            for inner in self._inside(branch):
                if self._is_named(inner.path[-1]):
                    named.append(inner)
                elif not only_named:
                    waiting.append(inner)
            waiting.extendleft(reversed(named))
        return columns

    def of_page(self, data: PageData) -> list[JsonColumn]:
        """The columns of all the sources of a page."""
        return self.of((data, name, [document.value for document in data.documents(name)]) for name in data.names)

    def _roots(self, documents: Iterable[tuple[PageData, str, Sequence[Any]]]) -> list[_Branch]:
        groups: dict[Step, list[_Held]] = defaultdict(list)
        for data, name, values in documents:
            held = [_Held(value, 0, 0, data) for value in _first_and_last(values)]
            for step, members in self._by_kind(Step("source", name), held):
                groups[step] += members
        return [_Branch((step,), _numbered(held), width=len(held)) for step, held in groups.items()]

    def _is_named(self, step: Step) -> bool:
        return self._named is not None and (step.to != "key" or step.name in self._named)

    def _dereferenced(self, branch: _Branch) -> _Branch:
        if self._named is not None or branch.references >= _MOST_REFERENCES or type(branch.held[0].value) is not dict:
            return branch
        referred = [held._replace(value=held.data.referred(held.value)) for held in branch.held]
        return branch._replace(held=referred, references=branch.references + (referred != branch.held))

    def _inside(self, branch: _Branch) -> Iterator[_Branch]:
        if branch.path[-1].to == "map":
            names = [held._replace(value=held.key) for held in branch.held]
            yield _Branch((*branch.path, Step("name")), names, -1)
        if objects := branch.filled(dict):
            yield from self._inside_objects(branch, objects)
        if lists := branch.filled(list):
            yield from self._inside_lists(branch, lists)

    def _inside_objects(self, branch: _Branch, objects: list[_Held]) -> Iterator[_Branch]:
        if self._is_map(branch.path, [held.value for held in objects]):
            yield from self._members(branch, Step("map"), objects)
            return
        kinds = frozenset(kind for held in objects for kind in kinds_of(held.value))
        keys = dict.fromkeys(key for held in objects for key in islice(held.value, _MOST_KEYS))
        for position, key in enumerate(islice(keys, _MOST_KEYS)):
            inner = [_Held(held.value[key], held.row, key, held.data) for held in objects if key in held.value]
            yield _Branch((*branch.path, Step("key", key)), inner, position, 1, kinds, branch.references)

    def _inside_lists(self, branch: _Branch, lists: list[_Held]) -> Iterator[_Branch]:
        if not _are_tuples(branch.path, [held.value for held in lists]):
            yield from self._members(branch, Step("list"), lists)
            return
        for index in range(len(lists[0].value)):
            inner = [held._replace(value=held.value[index]) for held in lists]
            yield _Branch((*branch.path, Step("index", str(index))), inner, index, references=branch.references)

    def _members(self, branch: _Branch, step: Step, holders: list[_Held]) -> Iterator[_Branch]:
        pairs = ((held, pair) for held in holders for pair in follow(held.value, step))
        members = [_Held(value, 0, key, held.data) for held, (key, value) in islice(pairs, _MOST_MEMBERS)]
        is_mixed = step.to == "map" or branch.path[-1].to == "source" or branch.path[-1].name == "@graph"
        groups = self._by_kind(step, members) if is_mixed else [(step, members)]
        for inner, group in groups:
            width, held = len(group) / len(holders), _numbered(group[:_MOST_VALUES])
            yield _Branch((*branch.path, inner), held, branch.position, width, branch.kinds, branch.references)

    def _by_kind(self, step: Step, members: list[_Held]) -> list[tuple[Step, list[_Held]]]:
        """The members of a mixed list that are read, in groups, each with the step to it."""
        kinds = defaultdict(list)
        for held in members:
            kinds[_kind_of(held.value, self._named)].append(held)
        groups = [(step._replace(kind=kind), group) for kind, group in kinds.items()]
        if self._named is None or not members:
            return groups
        if any(kind in self._named for kind in kinds if kind):
            return [(inner, group) for inner, group in groups if inner.kind in self._named]
        return [(step, _with_named_keys(members, kinds, self._named))]

    def _is_map(self, path: Path, objects: list[dict[str, Any]]) -> bool:
        """Whether the keys of some objects are data, such as ids, and not the names of fields."""
        if self._named is not None and any(key in self._named for value in objects[:_SAMPLED] for key in value):
            return False
        return of_any_kind(path) in self._maps or _looks_like_a_map(dict(islice(objects[0].items(), _MOST_KEYS)))


def _first_and_last(documents: Sequence[Any]) -> Sequence[Any]:
    """Those that stand for all. The last line of JSON Lines may be unlike the others, and hold a cursor."""
    return [*documents[: _MOST_VALUES - 1], documents[-1]] if len(documents) > _MOST_VALUES else documents


def _kind_of(value: Any, named: Collection[str] | None) -> str:
    """Of the kinds that an object says it is, the first that the callback names; or else the first."""
    kinds = kinds_of(value)
    for kind in kinds:
        if named is None or kind in named:
            return kind
    return kinds[0] if kinds else ""


def _with_named_keys(members: list[_Held], kinds: dict[str, list[_Held]], named: Collection[str]) -> list[_Held]:
    """The members of the kinds that have most of the named keys. A callback that names no kind takes those."""
    counts = {kind: max(_named_keys(held.value, named) for held in group[:_SAMPLED]) for kind, group in kinds.items()}
    least = _AS_GOOD * max(counts.values())
    chosen = {id(held) for kind, group in kinds.items() if counts[kind] >= least for held in group}
    return [held for held in members if id(held) in chosen]


def _looks_like_a_map(value: dict[str, Any]) -> bool:
    """Whether an object holds records, or lists of them, under keys that are data.

    >>> _looks_like_a_map({"17": {"name": "Ann"}}), _looks_like_a_map({"author": {"name": "Ann"}})
    (True, False)
    """
    if 2 * sum(type(member) in (dict, list) for member in value.values()) <= len(value):
        return False
    if 2 * sum(bool(_ID.fullmatch(key[:100])) for key in value) > len(value):
        return True
    records = {key: _first_record(member) for key, member in value.items()}
    if not all(records.values()):
        return False
    return _are_keyed_by_a_field(records) or _have_alike_keys(list(records.values()))


def _first_record(value: Any) -> dict[str, Any]:
    """An object itself, or the one that a list starts with. Empty for anything else."""
    first = value[0] if type(value) is list and value else value
    return first if type(first) is dict else {}


def _are_keyed_by_a_field(records: dict[str, dict[str, Any]]) -> bool:
    if len(records) == 1 and len(next(iter(records))) <= _LONG_KEY:
        return False
    sample = islice(records.items(), _SAMPLED)
    return all(key in map(str, islice(record.values(), _MOST_KEYS)) for key, record in sample)


def _have_alike_keys(records: list[dict[str, Any]]) -> bool:
    if len(records) < _FEWEST_ALIKE:
        return False
    return all(2 * len(record.keys() & records[0].keys()) > len(record) > 1 for record in records)


def _named_keys(value: Any, named: Collection[str]) -> int:
    """How many named keys an object has, or the fullest member of a list or a graph."""
    if isinstance(value, list):
        return max((_named_keys(member, named) for member in value[:_MOST_KEYS]), default=0)
    if not isinstance(value, dict):
        return 0
    count = sum(key in named for key in value if not key.startswith("@"))
    if "@graph" in named and isinstance(graph := value.get("@graph"), list):
        return max(count, _named_keys(graph, named))
    return count


def _are_tuples(path: Path, lists: list[list[Any]]) -> bool:
    """Whether each position has a meaning of its own, as in a pair of coordinates or the row of a table."""
    first = lists[0]
    if len(first) < 2 or any(len(other) != len(first) for other in lists):
        return False
    types = set(map(type, first)) - {type(None), list}
    if not types or dict in types:
        return False
    are_coordinates = len(first) <= _MOST_COORDINATES and float in types and types <= {float, int}
    return are_coordinates or path[-1].to == "list"


def _numbered(members: list[_Held]) -> list[_Held]:
    return [_Held(held.value, row, held.key, held.data) for row, held in enumerate(members)]


def _column(branch: _Branch) -> JsonColumn:
    types = [type_of(held.value) for held in branch.held]
    filled = [held for held, name in zip(branch.held, types, strict=True) if name not in (BLANK, NULL)]
    values, rows = [_as_scalar(held.value) for held in filled], [held.row for held in filled]
    return JsonColumn(
        branch.path, frozenset(types), values, rows, branch.position, branch.width, branch.kinds, len(branch.held)
    )


def _as_scalar(value: Any) -> Scalar:
    if isinstance(value, dict | list):
        first = value[0] if isinstance(value, list) else value
        return " ".join(islice(first, _SHOWN_KEYS))[:LONGEST_VALUE] if isinstance(first, dict) else ""
    return value[:LONGEST_VALUE] if isinstance(value, str) else value
