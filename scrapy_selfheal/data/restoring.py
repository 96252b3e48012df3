"""Adds the old paths, with the new values, to changed JSON. Nothing is taken away that is not in their place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from ..page.tree import Element
from .documents import BODY, PageData, Restored
from .model import DataProfile, Move, Moves, Need
from .names import is_in_cents
from .needs import documents_seen
from .paths import Path, Step, follow, of_any_kind, scope_of, starts_with
from .types import NULL, converted

_ABSENT: Any = object()
_JUDGED = 200  # members of a list, of which one is picked

# By the path of a list or a map, without kinds: the member that is being read, with its key.
Within = Mapping[Path, tuple[Any, Any]]


def reach(data: PageData, path: Path, within: Within) -> Iterator[Within]:
    """Each way to the end of a path, from the innermost member on it. The value stands under the path itself."""
    plain = of_any_kind(path)
    start = next((n for n in range(len(path), 0, -1) if plain[:n] in within), 0)
    if start == len(path):
        yield within
        return
    step = path[start]
    if not start:
        members = [(0, document.value) for document in data.follow(step)]
    else:
        key, value = within[plain[:start]]
        members = [(key, key)] if step.to == "name" else follow(data.referred(value), step)
    for member in members:
        yield from reach(data, path, {**within, plain[: start + 1]: member})


def values_at(data: PageData, path: Path, within: Within) -> Iterator[Any]:
    plain = of_any_kind(path)
    return (way[plain][1] for way in reach(data, path, within))


def fits(moves: Moves, data: PageData) -> bool:
    """Whether a page is of the layout that some moves are for. Its lists may be empty."""

    def is_there(path: Path) -> bool:
        ends = [n for n, step in enumerate(path) if n and step.is_many and not step.kind]
        if any(True for _ in islice(reach(data, path, {}), 1)):
            return True
        holders = (list(islice(values_at(data, path[:n], {}), _JUDGED)) for n in ends)
        return any(own and not any(own) for own in holders)

    return 2 * sum(is_there(move.new) for move in moves.fields) > len(moves.fields)


class Restorer:
    def __init__(self, profile: DataProfile, moves: Moves, data: PageData, formats: Collection[str] | None) -> None:
        """`formats` are those of dates in the callback's code, or None if it parses none."""
        self._profile, self._data, self._formats = profile, data, formats
        self._fields = {move.old: move for move in moves.fields if move.old in profile.by_path}
        self._records = {move.old: move.new for move in moves.records}
        self._touched = {path[:n] for path in self._fields for n in range(1, len(path) + 1)}
        self._in_scope: dict[Path, list[Move]] = defaultdict(list)
        for move in self._fields.values():
            self._in_scope[scope_of(move.old)].append(move)
        self._objects = {path: new for path in self._touched if (new := self._moved_whole(path))}
        self.written: dict[Path, list[Any]] = defaultdict(list)  # by old path: the first few values
        self.unwritten: dict[Path, str] = {}  # why the old type could not hold a value

    def documents(self, root: Element) -> list[Restored]:
        made: list[Restored] = []
        for need in (need for need in self._profile.inside[()] if need.path in self._touched):
            source, plain = self._profile.source(need.path), of_any_kind(need.path)
            seen = documents_seen(source, need.path[0], self._data, root)
            new = self._records.get(need.path)
            if new is None and seen:
                values = [(own, self._member(need, own.value, {plain: (0, own.value)})) for own in seen]
                made += [
                    Restored(source, own, value) for own, value in values if value is not _ABSENT and value != own.value
                ]
                continue
            ways = list(reach(self._data, new, {})) if new else [{}]
            if need.count <= self._profile.pages:
                ways = sorted(ways[:_JUDGED], key=lambda way: -self._found(need.path, way))[:1]
            for way in ways:
                holder = way.get(of_any_kind(new[:1]), (0, None))[1] if new else None
                own = documents_seen(source, Step("source", source.name), self._data, root)
                same = (each for each in own if each.value is holder or source.name == BODY)
                old = next(same, None) if len(ways) == 1 else None
                if (value := self._member(need, old.value if old else _ABSENT, way)) is not _ABSENT:
                    made.append(Restored(source, old, value))
        return made

    def _moved_whole(self, path: Path) -> Path | None:
        """Where an object now stands whose keys have mostly kept their names. Its other keys come along."""
        own = [
            move for move in self._in_scope[scope_of(path)] if len(move.old) > len(path) and starts_with(move.old, path)
        ]
        ends = ((move.new, move.old[len(path) :]) for move in own)
        places = Counter(new[: -len(end)] for new, end in ends if new[-len(end) :] == end)
        return next((place for place, count in places.most_common(1) if 2 * count > len(own) and place != path), None)

    def _found(self, scope: Path, within: Within) -> int:
        return sum(self._first(move.new, within) not in (_ABSENT, None) for move in self._in_scope[scope])

    def _first(self, path: Path, within: Within) -> Any:
        return next(values_at(self._data, path, within), _ABSENT)

    def _member(self, need: Need, current: Any, within: Within) -> Any:
        """One record. Where its fields now stand in a list of their own, they all come from one member of that."""
        picked = within
        for path in dict.fromkeys(scope_of(move.new) for move in self._in_scope[need.path]):
            if of_any_kind(path) not in picked:
                ways = islice(reach(self._data, path, picked), _JUDGED)
                picked = max(ways, key=lambda way: self._found(need.path, way), default=picked)
        value = self._value(need, current, within, picked)
        if need.path[-1].kind and isinstance(value, dict) and "__typename" not in value:
            return {"@type": need.path[-1].kind, **value}
        return value

    def _value(self, need: Need, current: Any, within: Within, picked: Within) -> Any:
        if need.path not in self._touched:
            return current
        if move := self._fields.get(need.path):
            return self._field(need, move, current, within, picked)
        inner = [own for own in self._profile.inside[need.path] if own.path[-1].to != "name"]
        touched = [own for own in inner if own.path in self._touched]
        if not touched:
            return current
        step = touched[0].path[-1]
        if step.is_many:
            for own in (own for own in touched if own.path[-1].is_many):
                current = self._members(own, current, within)
            return current
        if step.to == "index":
            old = current if isinstance(current, list) else []
            values = {int(own.path[-1].name): own for own in inner if own.path[-1].to == "index"}
            listed = [old[n] if n < len(old) else _ABSENT for n in range(max(*values, len(old) - 1) + 1)]
            listed = [
                self._value(values[n], own, within, picked) if n in values else own for n, own in enumerate(listed)
            ]
            return (
                current
                if all(own is _ABSENT for own in listed)
                else [None if own is _ABSENT else own for own in listed]
            )
        whole = self._first(self._objects[need.path], picked) if need.path in self._objects else _ABSENT
        parts = (self._data.referred(whole), current)
        made = {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}
        for own in (own for own in touched if own.path[-1].to == "key"):
            if (value := self._value(own, made.get(own.path[-1].name, _ABSENT), within, picked)) is not _ABSENT:
                made[own.path[-1].name] = value
        if whole is None and not any(made.values()) and NULL in need.types:
            return None
        return made or current

    def _field(self, need: Need, move: Move, current: Any, within: Within, picked: Within) -> Any:
        value = self._first(move.new, picked)
        if value is _ABSENT:
            is_null = current is _ABSENT and NULL in need.types and need.path in self._profile.required
            return None if is_null else current
        if isinstance(move.like, str) and move.new[-1].to == "list" and not need.path[-1].is_many and ", " in move.like:
            value = ", ".join(map(str, values_at(self._data, move.new, within)))
        try:
            value = converted(_in_old_unit(value, move), move.like, self._formats)
        except ValueError as error:
            self.unwritten[need.path] = str(error)
            return current
        if value is not None and len(self.written[need.path]) < 30:
            self.written[need.path].append(value)
        return value

    def _members(self, need: Need, current: Any, within: Within) -> Any:
        step, plain, new = need.path[-1], of_any_kind(need.path), self._records.get(need.path)
        if new is None or of_any_kind(new) == plain:
            if own := follow(current, step):
                changed = {key: self._member(need, old, {**within, plain: (key, old)}) for key, old in own}
                pairs = [(key, changed.get(key, old)) for key, old in follow(current, Step(step.to))]
                return dict(pairs) if step.to == "map" else [value for _, value in pairs]
            if new is None and current in (None, [], {}):
                return current
        ways = list(reach(self._data, new, within)) if new else [within]
        made = []
        for number, way in enumerate(ways):
            key, old = way[of_any_kind(new)] if new else (number, _ABSENT)
            if new and self._in_scope[need.path] and not self._found(need.path, way):
                continue  # it is of another kind
            if (value := self._member(need, self._data.referred(old), way)) is not _ABSENT:
                name = self._fields.get((*need.path, Step("name")))
                made.append((str(self._first(name.new, way)) if name else str(key), value))
        if not made:
            return ({} if step.to == "map" else []) if new and self._has_holder(new, within) else current
        if step.to == "map":
            is_named = (*need.path, Step("name")) in self._profile.by_path
            return current if is_named and (*need.path, Step("name")) not in self._fields else dict(made)
        others = [own for _, own in follow(current, Step("list")) if step.kind and not follow([own], step)]
        return [*others, *(value for _, value in made)]

    def _has_holder(self, members: Path, within: Within) -> bool:
        """Whether a list or a map is there, if only without members."""
        ends = (n for n, step in enumerate(members) if n and step.is_many)
        end = next((n for n in ends if of_any_kind(members[: n + 1]) not in within), len(members))
        return self._first(members[:end], within) is not _ABSENT


def _in_old_unit(value: Any, move: Move) -> Any:
    was, is_now = is_in_cents(move.old), is_in_cents(move.new)
    if was == is_now or type(value) not in (int, float):
        return value
    return round(value * 100) if was else value / 100
