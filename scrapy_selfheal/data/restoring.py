"""Drafts the old paths, with the new values, for changed JSON. A value that the callback still reads is left alone."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any

from ..page.limits import CannotSplice
from ..page.tree import Element
from .code import MEMBER
from .conversion import Lossy, converted
from .documents import BODY, Document, Node, PageData
from .drafts import Draft, EditedDocument, Made, Value
from .model import DataProfile, Move, Moves, Need
from .needs import documents_seen
from .nodes import Within, nodes_at, reach
from .paths import Path, Step, kinds_of, of_any_kind, scope_of, starts_with, title_of
from .splicing import is_string
from .syntax import Syntaxes
from .types import NULL, families, have_changed, type_of

STILL_READ = "the spider still reads it, so it is left as it is"
_PASSED_ON = "the spider yields the value that would hold it, so that is left as it is"
_GONE_THROUGH = "the spider goes through all the members of the object that would hold it, so that is left as it is"
_JUDGED = 200  # members of a list, of which one is picked
_SHOWN = 30  # values of a path, for the report


@dataclass(frozen=True)
class _Place:
    """Where in the page the values for one old record are taken from."""

    within: Within
    picked: Within  # the same, with one member of each new list that stands where the old record had none
    is_real: bool  # what is there stands at its old path in the page itself, and not in a copy that we make


class PathWriter:
    def __init__(
        self,
        profile: DataProfile,
        moves: Moves,
        data: PageData,
        formats: Collection[str] | None,
        keys: Collection[str] = (),
        taken_whole: Collection[tuple[str, ...]] = (),
    ) -> None:
        """Of the callback's code, `formats` are those of dates, or None if it parses none; `keys` all that it names.

        `taken_whole` is as `Uses` has it.
        """
        self._taken_whole = taken_whole
        self._profile, self._data, self._formats = profile, data, formats
        self._keys = profile.named.union(keys)
        self._fields = {move.old: move for move in moves.fields if move.old in profile.by_path}
        self._records = {move.old: move.new for move in moves.records}
        self._touched = {path[:n] for path in self._fields for n in range(1, len(path) + 1)}
        self._in_scope: dict[Path, list[Move]] = defaultdict(list)
        for move in self._fields.values():
            self._in_scope[scope_of(move.old)].append(move)
        self._objects = {path: new for path in self._touched if (new := self._moved_whole(path))}
        self.syntaxes = Syntaxes()
        self.written: dict[Path, list[Any]] = {}  # by old path: the first few values
        self.lossy: dict[Path, str] = {}  # why the old type could not hold a value
        self.left: dict[Path, str] = {}  # why what the page has at or around an old path stays as it is
        self.has_reshaped = False  # a list or an object on the way to some values was given its old shape

    def documents(self, root: Element) -> list[EditedDocument]:
        """Raises `CannotSplice`."""
        restored: list[EditedDocument] = []
        for need in self._touched_inside(()):
            edited = {each.old for each in restored}
            restored += self._documents_of(need, root, edited)
        return restored

    def _documents_of(self, need: Need, root: Element, edited: Collection[Document | None]) -> Iterator[EditedDocument]:
        source, new = self._profile.source(need.path), self._records.get(need.path)
        seen = documents_seen(source, need.path[0], self._data, root)
        if new is None and seen:
            for document in (document for document in seen if document not in edited):
                value = self._record(need, document.root, {of_any_kind(need.path): document.root}, is_real=True)
                if isinstance(value, Draft):
                    yield EditedDocument(source, document, value)
            return
        ways = list(reach(self._data, new, {})) if new else [{}]
        if need.count <= self._profile.pages:  # old pages had one such document each
            ways = sorted(ways[:_JUDGED], key=lambda way: -self._found(need.path, way))[:1]
        old = None
        if len(ways) == 1:
            of_any = documents_seen(source, Step("source", source.name), self._data, root)
            holder = ways[0][of_any_kind(new[:1])].document if new else None
            old = next((document for document in of_any if document is holder or source.name == BODY), None)
        if old and (old in edited or _is_of_another_kind(old.value, need.path[0].kind)):
            old = None
        for way in ways:
            value = self._record(need, old.root if old else None, way, is_real=True)
            if isinstance(value, Draft):
                yield EditedDocument(source, old, value)

    # Where values are

    def _touched_inside(self, path: Path) -> list[Need]:
        inside = self._profile.inside.get(path, ())
        return [need for need in inside if need.path in self._touched and need.path[-1].to != "name"]

    def _moved_whole(self, path: Path) -> Path | None:
        """Where an object now stands whose keys have mostly kept their names."""
        in_scope = self._in_scope[scope_of(path)]
        moves = [move for move in in_scope if len(move.old) > len(path) and starts_with(move.old, path)]
        ends = ((move.new, move.old[len(path) :]) for move in moves)
        places = Counter(new[: -len(end)] for new, end in ends if new[-len(end) :] == end)
        return next((place for place, count in places.most_common(1) if 2 * count > len(moves) and place != path), None)

    def _found(self, scope: Path, within: Within) -> int:
        """How many fields of an old record have a value."""
        nodes = (self._first(move.new, within) for move in self._in_scope[scope])
        return sum(node is not None and node.value is not None for node in nodes)

    def _first(self, path: Path, within: Within) -> Node | None:
        return next(nodes_at(self._data, path, within), None)

    def _has_holder(self, members: Path, within: Within) -> bool:
        """Whether a list or a map is there, if only without members."""
        ends = (n for n, step in enumerate(members) if n and step.is_many)
        end = next((n for n in ends if of_any_kind(members[: n + 1]) not in within), len(members))
        return self._first(members[:end], within) is not None

    # What is to stand at an old path. Each method is given what stands there now, if anything, and may return that.

    def _record(self, need: Need, current: Node | None, within: Within, is_real: bool) -> Value | None:
        """Where its fields now stand in a list of their own, they all come from one member of that."""
        picked = within
        for path in dict.fromkeys(scope_of(move.new) for move in self._in_scope[need.path]):
            if of_any_kind(path) not in picked:
                ways = islice(reach(self._data, path, picked), _JUDGED)
                picked = max(ways, key=lambda way: self._found(need.path, way), default=picked)
        value = self._value(need, current, _Place(within, picked, is_real))
        kind = need.path[-1].kind
        if kind and isinstance(value, Draft) and not value.is_list and not _says_its_kind(value):
            value.put("@type", Made(kind))
        return value

    def _value(self, need: Need, current: Node | None, place: _Place) -> Value | None:
        if current is None:
            place = replace(place, is_real=False)
        if move := self._fields.get(need.path):
            return self._field(need, move, current, place)
        inner = self._touched_inside(need.path)
        if not inner:
            return current
        if current and place.is_real and not self._may_change(need, current):
            return current
        step = inner[0].path[-1]
        inner = [each for each in inner if each.path[-1].to == step.to]
        if step.is_many:
            value = self._collection(inner, current, place)
        elif step.to == "index":
            value = self._tuple(inner, current, place)
        else:
            value = self._object(need, inner, current, place)
        if current and current.holder and place.is_real and isinstance(value, Draft) and value.base is not current:
            self.has_reshaped = True
        return value

    def _may_change(self, need: Need, real: Node) -> bool:
        """Whether a value of the page's own may gain keys, or be given its old shape."""
        if real.value is None:
            return False
        if not self._profile.is_read_as_a_value(need.path):
            return True
        if real.value not in ([], {}):
            inside = (path for path in self._fields if starts_with(path, need.path))
            self.left |= dict.fromkeys(inside, _PASSED_ON if self._profile.is_passed_on(need.path) else STILL_READ)
        return False

    def _object(self, need: Need, inner: Sequence[Need], current: Node | None, place: _Place) -> Value | None:
        moved = self._first(self._objects[need.path], place.picked) if need.path in self._objects else None
        moved = moved and (self._data.referent(moved.value) or moved)
        objects = [node for node in (current, moved) if node and isinstance(node.value, dict)]
        draft = Draft(objects[0] if objects else None, is_list=False)
        if draft.base and self._is_gone_through(need.path):
            added = [each for each in inner if draft.own(each.path[-1].name) is None]
            self.left |= {path: _GONE_THROUGH for path in self._fields for new in added if starts_with(path, new.path)}
            inner, objects = [each for each in inner if each not in added], objects[:1]
        for member in objects[1].members() if len(objects) == 2 else ():
            # Old pages may not have shown all the keys that the callback can use.
            if member.key in self._keys and not draft.own(member.key):
                draft.put(member.key, member)
        for each in inner:
            key = each.path[-1].name
            is_real = place.is_real and draft.base is current and draft.own(key) is not None
            there = next(filter(None, (node.member(key) for node in objects)), None)
            draft.put(key, self._value(each, there, replace(place, is_real=is_real)))
        if draft.base is None and all(map(_is_null, draft.changes.values())):
            if current is None and moved and moved.value is None and NULL in need.types:
                return moved
            if current is not None or not draft.changes:
                return current
        return draft if draft.changes or draft.base is not current else current

    def _is_gone_through(self, path: Path) -> bool:
        """A value under two keys would then count twice."""
        steps = tuple(MEMBER if step.is_many else step.name for step in path)
        return any(steps[start:] in self._taken_whole for start in range(len(steps)))

    def _tuple(self, inner: Sequence[Need], current: Node | None, place: _Place) -> Value | None:
        """A list in which each position has a meaning of its own."""
        draft = Draft(current if current and isinstance(current.value, list) else None, is_list=True)
        needs = {int(each.path[-1].name): each for each in inner}
        values = {index: self._value(each, draft.own(index), place) for index, each in needs.items()}
        for index in range(max(needs) + 1) if any(values.values()) else ():
            draft.put(index, values.get(index) or draft.own(index) or Made(None))
        return draft if draft.changes else current

    def _collection(self, needs: Sequence[Need], current: Node | None, place: _Place) -> Value | None:
        """A list or a map. There is a need for each kind of member that the callback takes from it."""
        is_list = needs[0].path[-1].to == "list"
        has_its_shape = current is not None and isinstance(current.value, list if is_list else dict)
        draft, is_found = Draft(current if has_its_shape else None, is_list), False
        for need in needs:
            plain, new = of_any_kind(need.path), self._records.get(need.path)
            members = current.follow(need.path[-1]) if current else []
            if members and (new is None or of_any_kind(new) == plain):
                for member in members:
                    draft.put(member.key, self._record(need, member, {**place.within, plain: member}, place.is_real))
                continue
            if new is None and current and current.value in (None, [], {}):
                continue
            moved = self._moved_members(need, new, place.within)
            if not moved and not (new and self._has_holder(new, place.within)):
                continue
            is_found = True
            if members or not need.path[-1].kind:
                draft = _without(draft, members if need.path[-1].kind else None)
            for key, value in moved:
                if is_list:
                    draft.append(value)
                else:
                    draft.put(key, value)
        return draft if draft.changes or (is_found and draft.base is None) else current

    def _moved_members(self, need: Need, new: Path | None, within: Within) -> list[tuple[str, Value]]:
        """Each with its key, for a map."""
        name_path = (*need.path, Step("name"))
        name = self._fields.get(name_path)
        if name is None and name_path in self._profile.by_path:
            return []  # the callback reads the map's keys, and they were not found
        fields, members = self._in_scope[need.path], []
        for number, way in enumerate(reach(self._data, new, within) if new else [within]):
            if new and fields and not any(self._first(move.new, way) for move in fields):
                continue  # it is of another kind
            node = way[of_any_kind(new)] if new else None
            value = self._record(need, node and (self._data.referent(node.value) or node), way, is_real=False)
            key: object = node.key if node and node.holder else number
            if name and (named := self._first(name.new, way)):
                key = named.value
                self._note(name_path, key)
            if value is not None:
                members.append((str(key), value))
        return members

    def _field(self, need: Need, move: Move, current: Node | None, place: _Place) -> Value | None:
        node = self._first(move.new, place.picked)
        if current and place.is_real:
            self._leave(need, move, current, node)
            return current
        if node is None:
            is_null = current is None and NULL in need.types and need.path in self._profile.required
            return Made(None) if is_null else current
        try:
            value = self._in_old_form(need, move, node, place)
        except Lossy as error:
            self.lossy[need.path] = str(error)
            return current
        self._note(need.path, value.value)
        return value

    def _leave(self, need: Need, move: Move, real: Node, located: Node | None) -> None:
        """The page has a value at the old path itself."""
        if not have_changed(need.types, {type_of(real.value)}, self._formats is not None):
            return
        self.left[need.path] = STILL_READ
        is_elsewhere = not starts_with(of_any_kind(move.new), of_any_kind(move.old))
        if located and is_elsewhere and str(located.value) != str(real.value):
            # With its other values restored, the callback would take this one for what it was.
            raise CannotSplice(f"`{title_of(need.path)}` now holds something else, and is not overwritten")

    def _in_old_form(self, need: Need, move: Move, node: Node, place: _Place) -> Node | Made:
        """The node itself, if it can be copied as it is written. Raises `Lossy`."""
        as_it_is = Made(node.value, node) if node.is_key else node
        if move.like is None or node.value is None:
            return as_it_is
        old_families = families(need.types)
        if len(old_families) > 1 and families({type_of(node.value)}) <= old_families:
            return as_it_is  # the callback has met this type too
        was_joined = isinstance(move.like, str) and ", " in move.like
        if was_joined and move.new[-1].to == "list" and not need.path[-1].is_many:
            members = nodes_at(self._data, move.new, place.within)
            return Made(", ".join(str(self._exact(member) or member.value) for member in members), node)
        if isinstance(node.value, dict | list):
            raise Lossy("it is no plain value")
        exact = self._exact(node)
        if exact is None:
            return as_it_is
        value = converted(exact, move, self._formats)
        return as_it_is if value is exact else Made(value, node)

    def _exact(self, node: Node) -> str | Decimal | bool | None:
        """A plain value, with all the digits of its text. None for `undefined`, `NaN` and code."""
        value = node.value
        if isinstance(value, bool) or node.is_key or (isinstance(value, str) and node.document.is_json):
            return value if isinstance(value, bool) else str(value)
        text = self.syntaxes[node.document].text_of(node)
        if isinstance(value, str):
            return value if is_string(text) else None
        if isinstance(value, int):
            return Decimal(value)
        try:
            number = Decimal(text)
        except ArithmeticError:
            return None
        return number if number.is_finite() else None

    def _note(self, path: Path, value: Any) -> None:
        values = self.written.setdefault(path, [])
        if value is not None and len(values) < _SHOWN:
            values.append(value)


def _is_of_another_kind(value: Any, kind: str) -> bool:
    return bool(kind and kinds_of(value)) and kind not in kinds_of(value)


def _says_its_kind(draft: Draft) -> bool:
    return any(key in draft.changes or draft.own(key) for key in ("@type", "__typename"))


def _is_null(value: Value) -> bool:
    return not isinstance(value, Draft) and value.value is None


def _without(draft: Draft, members: Sequence[Node] | None) -> Draft:
    """A new list or map with the members of a draft but these; with none at all for None."""
    rest = Draft(None, draft.is_list)
    if members is None:
        return rest
    dropped = {member.key for member in members}
    kept: dict[str | int, Value] = {member.key: member for member in draft.base.members()} if draft.base else {}
    for key, value in (kept | draft.changes).items():
        if key not in dropped:
            rest.put(len(rest.changes) if rest.is_list else key, value)
    return rest
