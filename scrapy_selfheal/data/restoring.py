"""Drafts the old paths, with the new values, for changed JSON. A value that the callback still reads is left alone."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any, TypeGuard

from ..page.limits import CannotSplice
from ..page.tree import Element
from .code import MEMBER
from .conversion import Lossy, converted
from .documents import BODY, JsonDocument, JsonNode, PageData
from .drafts import EditedDocument, JsonDraft, Made, Value
from .model import DataProfile, Move, Moves, Need
from .needs import documents_seen
from .nodes import Within, nodes_at, reach
from .paths import Path, Step, kinds_of, of_any_kind, scope_of, starts_with, title_of, with_starts
from .splicing import OTHER_THINGS, is_string
from .syntax import Syntaxes
from .types import NULL, families, have_changed, type_of

STILL_READ = "the spider still reads it, so it is left as it is"
_PASSED_ON = "the spider yields the value that would hold it, so that is left as it is"
_GONE_THROUGH = "the spider goes through all the members of the object that would hold it, so that is left as it is"
_JUDGED = 200  # members of a list, of which one is picked
_SHOWN = 30  # values of a path, for the report

_Target = tuple[JsonDocument | None, Within]  # a document to edit, or None for a new one; and where its values are


@dataclass(frozen=True)
class _Place:
    """Where in the page the values for one old record are taken from."""

    within: Within
    picked: Within  # the same, with one member of each new list that stands where the old record had none
    is_real: bool  # what is there stands at its old path in the page itself, and not in a copy that we make


class PathWriter:
    """Drafts the documents of one page. Afterwards, its attributes say what was written and what was not."""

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
        self._touched = with_starts(self._fields)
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
        """The documents that are to be edited or added. Raises `CannotSplice`."""
        restored: list[EditedDocument] = []
        for need in self._touched_inside(()):
            edited = {document.old for document in restored}
            restored += self._documents_of(need, root, edited)
        return restored

    def _documents_of(
        self, need: Need, root: Element, edited: Collection[JsonDocument | None]
    ) -> Iterator[EditedDocument]:
        for old, way in self._targets(need, root, edited):
            value = self._record(need, old.root if old else None, way, is_real=True)
            if isinstance(value, JsonDraft):
                yield EditedDocument(self._profile.source(need.path), old, value)

    def _targets(self, need: Need, root: Element, edited: Collection[JsonDocument | None]) -> list[_Target]:
        source, new = self._profile.source(need.path), self._records.get(need.path)
        seen = documents_seen(source, need.path[0], self._data, root)
        if self._has_list_become_lines(need, seen):
            return [(None, {})]
        if new is None and seen:
            return [(old, {of_any_kind(need.path): old.root}) for old in seen if old not in edited]
        if new and (_are_lines(seen) or self._profile.is_in_lines(need.path)):
            return self._moved_lines(need, new, edited)
        return self._moved_documents(need, new, root, edited)

    def _has_list_become_lines(self, need: Need, seen: Sequence[JsonDocument]) -> bool:
        """Whether a response that was one document now has a line for each of its records."""
        if not _are_lines(seen) or self._profile.is_in_lines(need.path):
            return False
        return any(len(old) > 1 and len(new) == 1 for old, new in self._records.items())

    def _moved_lines(self, need: Need, new: Path, edited: Collection[JsonDocument | None]) -> list[_Target]:
        """Each line is edited where it stands. Records that now share a document get a new line each."""
        by_line: dict[JsonDocument, list[Within]] = defaultdict(list)
        for way in reach(self._data, new, {}):
            by_line[way[of_any_kind(new[:1])].document].append(way)
        if self._profile.is_in_lines(need.path) and any(len(ways) > 1 for ways in by_line.values()):
            return [(None, way) for ways in by_line.values() for way in ways]
        return [(line, self._fullest(need.path, ways)) for line, ways in by_line.items() if line not in edited]

    def _fullest(self, scope: Path, ways: Sequence[Within]) -> Within:
        return max(ways[:_JUDGED], key=lambda way: self._found(scope, way))

    def _moved_documents(
        self, need: Need, new: Path | None, root: Element, edited: Collection[JsonDocument | None]
    ) -> list[_Target]:
        """Each place of an old document's values, with the page's document that they can be put into, if any."""
        ways = list(reach(self._data, new, {})) if new else [{}]
        if ways and need.count <= self._profile.pages:  # old pages had one such document each
            ways = [self._fullest(need.path, ways)]
        if len(ways) != 1:
            return [(None, way) for way in ways]
        holder = ways[0][of_any_kind(new[:1])].document if new else None
        old = self._document_to_edit(need, holder, root)
        if old is None and need.path[0].name == BODY:
            raise CannotSplice(OTHER_THINGS)
        return [(None if old in edited else old, ways[0])]

    def _document_to_edit(self, need: Need, holder: JsonDocument | None, root: Element) -> JsonDocument | None:
        """The document that now holds the values, if the callback comes upon it; or the response itself."""
        source = self._profile.source(need.path)
        for document in documents_seen(source, Step("source", source.name), self._data, root):
            if document is holder or source.name == BODY:
                return None if _is_of_another_kind(document.value, need.path[0].kind) else document
        return None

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

    def _first(self, path: Path, within: Within) -> JsonNode | None:
        return next(nodes_at(self._data, path, within), None)

    def _has_holder(self, members: Path, within: Within) -> bool:
        """Whether a list or a map is there, if only without members."""
        ends = (n for n, step in enumerate(members) if n and step.is_many)
        end = next((n for n in ends if of_any_kind(members[: n + 1]) not in within), len(members))
        return self._first(members[:end], within) is not None

    # What is to stand at an old path. Each method is given what stands there now, if anything, and may return that.

    def _record(self, need: Need, current: JsonNode | None, within: Within, is_real: bool) -> Value | None:
        """Where its fields now stand in a list of their own, they all come from one member of that."""
        picked = within
        for path in dict.fromkeys(scope_of(move.new) for move in self._in_scope[need.path]):
            if of_any_kind(path) not in picked:
                ways = islice(reach(self._data, path, picked), _JUDGED)
                picked = max(ways, key=lambda way: self._found(need.path, way), default=picked)
        value = self._value(need, current, _Place(within, picked, is_real))
        kind = need.path[-1].kind
        if kind and isinstance(value, JsonDraft) and not value.is_list and not _says_its_kind(value):
            value.put("@type", Made(kind))
        return value

    def _value(self, need: Need, current: JsonNode | None, place: _Place) -> Value | None:
        if current is None:
            place = replace(place, is_real=False)
        if move := self._fields.get(need.path):
            return self._field(need, move, current, place)
        inner = self._touched_inside(need.path)
        if not inner:
            return current
        if current is None or not place.is_real:
            return self._container(need, inner, current, place)
        if not self._may_change(need, current):
            return current
        value = self._container(need, inner, current, place)
        if current.holder and isinstance(value, JsonDraft) and value.base is not current:
            self.has_reshaped = True
        return value

    def _container(self, need: Need, inner: Sequence[Need], current: JsonNode | None, place: _Place) -> Value | None:
        """If old pages had several shapes at a path, it gets that of its first need."""
        step = inner[0].path[-1]
        inner = [member for member in inner if member.path[-1].to == step.to]
        if step.is_many:
            return self._collection(inner, current, place)
        if step.to == "index":
            return self._tuple(inner, current, place)
        return self._object(need, inner, current, place)

    def _may_change(self, need: Need, real: JsonNode) -> bool:
        """Whether a value of the page's own may gain keys, or be given its old shape."""
        if real.value is None:
            return False
        if not self._profile.is_read_as_a_value(need.path):
            return True
        if real.value not in ([], {}):
            inside = (path for path in self._fields if starts_with(path, need.path))
            self.left |= dict.fromkeys(inside, _PASSED_ON if self._profile.is_passed_on(need.path) else STILL_READ)
        return False

    def _object(self, need: Need, inner: Sequence[Need], current: JsonNode | None, place: _Place) -> Value | None:
        moved = self._moved_object(need.path, place)
        objects = list(filter(_is_object, (current, moved)))
        draft = JsonDraft(next(iter(objects), None), is_list=False)
        if objects and self._is_gone_through(need.path):
            inner, objects = self._without_added_keys(inner, draft), objects[:1]
        if len(objects) == 2:
            self._copy_named_keys(objects[1], draft)
        if draft.base is not current:
            place = replace(place, is_real=False)
        self._put_keys(inner, objects, draft, place)
        if draft.base is None:
            return _new_object(draft, need, current, moved)
        return draft if draft.changes or draft.base is not current else current

    def _moved_object(self, path: Path, place: _Place) -> JsonNode | None:
        if path not in self._objects:
            return None
        node = self._first(self._objects[path], place.picked)
        return node and self._dereferenced(node)

    def _dereferenced(self, node: JsonNode) -> JsonNode:
        return self._data.referent(node.value) or node

    def _without_added_keys(self, inner: Sequence[Need], draft: JsonDraft) -> list[Need]:
        """The needs whose keys an object still has. The others are noted as left."""
        kept = []
        for need in inner:
            if draft.original(need.path[-1].name):
                kept.append(need)
            else:
                self.left |= {path: _GONE_THROUGH for path in self._fields if starts_with(path, need.path)}
        return kept

    def _copy_named_keys(self, moved: JsonNode, draft: JsonDraft) -> None:
        """Old pages may not have shown all the keys that the callback can use."""
        for member in moved.members():
            if member.key in self._keys and not draft.original(member.key):
                draft.put(member.key, member)

    def _put_keys(self, inner: Sequence[Need], objects: Sequence[JsonNode], draft: JsonDraft, place: _Place) -> None:
        for need in inner:
            key = need.path[-1].name
            is_real = place.is_real and draft.original(key) is not None
            current = next(filter(None, (node.member(key) for node in objects)), None)
            draft.put(key, self._value(need, current, replace(place, is_real=is_real)))

    def _is_gone_through(self, path: Path) -> bool:
        """Whether the callback goes through all the members of an object. A value under two keys would count twice."""
        steps = tuple(MEMBER if step.is_many else step.name for step in path)
        return any(steps[start:] in self._taken_whole for start in range(len(steps)))

    def _tuple(self, inner: Sequence[Need], current: JsonNode | None, place: _Place) -> Value | None:
        """A list in which need position has a meaning of its own."""
        draft = _draft_of(current, is_list=True)
        needs = {int(need.path[-1].name): need for need in inner}
        values = {index: self._value(need, draft.original(index), place) for index, need in needs.items()}
        if not any(values.values()):
            return current
        for index in range(max(needs) + 1):
            draft.put(index, values.get(index) or draft.original(index) or Made(None))
        return draft if draft.changes else current

    def _collection(self, needs: Sequence[Need], current: JsonNode | None, place: _Place) -> Value | None:
        """A list or a map. There is a need for each kind of member that the callback takes from it."""
        draft, is_found = _draft_of(current, is_list=needs[0].path[-1].to == "list"), False
        for need in needs:
            members = current.follow(need.path[-1]) if current else []
            if members and not self._have_moved(need.path):
                self._amend_members(need, members, draft, place)
            elif (moved := self._moved_members(need, current, place.within)) is not None:
                draft, is_found = _with_moved(draft, need.path[-1], members, moved), True
        return draft if draft.changes or (is_found and draft.base is None) else current

    def _have_moved(self, records: Path) -> bool:
        return of_any_kind(self._records.get(records, records)) != of_any_kind(records)

    def _amend_members(self, need: Need, members: Sequence[JsonNode], draft: JsonDraft, place: _Place) -> None:
        plain = of_any_kind(need.path)
        for member in members:
            draft.put(member.key, self._record(need, member, {**place.within, plain: member}, place.is_real))

    def _moved_members(self, need: Need, current: JsonNode | None, within: Within) -> list[tuple[str, Value]] | None:
        """The members for an old list or map, each with its key. None if not even an empty one is found."""
        new = self._records.get(need.path)
        if new is None and current and current.value in (None, [], {}):
            return None
        members = [] if self._lacks_its_keys(need.path) else self._drafted_members(need, new, within)
        if members or (new and self._has_holder(new, within)):
            return members
        return None

    def _lacks_its_keys(self, members: Path) -> bool:
        """Whether the callback reads the keys of a map, and they were not found."""
        keys = (*members, Step("name"))
        return keys in self._profile.by_path and keys not in self._fields

    def _drafted_members(self, need: Need, new: Path | None, within: Within) -> list[tuple[str, Value]]:
        members = []
        for key, node, way in self._new_members(need.path, new, within):
            value = self._record(need, node, way, is_real=False)
            old_key = self._old_key(need.path, way, default=key)
            if value is not None:
                members.append((old_key, value))
        return members

    def _new_members(
        self, scope: Path, new: Path | None, within: Within
    ) -> Iterator[tuple[str | int, JsonNode | None, Within]]:
        """The key, the node and the place of each new record. Without a new list, the fields make one record."""
        if new is None:
            yield 0, None, within
            return
        fields = self._in_scope[scope]
        for number, way in enumerate(reach(self._data, new, within)):
            if fields and not any(self._first(move.new, way) for move in fields):
                continue  # it is of another kind
            node = way[of_any_kind(new)]
            yield node.key if node.holder else number, self._dereferenced(node), way

    def _old_key(self, members: Path, way: Within, default: str | int) -> str:
        """The key of one member of an old map, which may now be one of its fields."""
        move = self._fields.get((*members, Step("name")))
        if move and (node := self._first(move.new, way)):
            self._note(move.old, node.value)
            return str(node.value)
        return str(default)

    def _field(self, need: Need, move: Move, current: JsonNode | None, place: _Place) -> Value | None:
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

    def _leave(self, need: Need, move: Move, real: JsonNode, located: JsonNode | None) -> None:
        """Note that the page has a value of another type at an old path itself. Raises `CannotSplice`."""
        if not have_changed(need.types, {type_of(real.value)}, self._formats is not None):
            return
        self.left[need.path] = STILL_READ
        is_elsewhere = not starts_with(of_any_kind(move.new), of_any_kind(move.old))
        if located and is_elsewhere and str(located.value) != str(real.value):
            # With its other values restored, the callback would take this one for what it was.
            raise CannotSplice(f"`{title_of(need.path)}` now holds something else, and is not overwritten")

    def _in_old_form(self, need: Need, move: Move, node: JsonNode, place: _Place) -> JsonNode | Made:
        """A value as the old path had it: the node itself, if it can be copied as it is written. Raises `Lossy`."""
        as_it_is = Made(node.value, node) if node.is_key else node
        if move.like is None or node.value is None or _is_one_of_several_types(node.value, need):
            return as_it_is
        if _was_joined(move):
            return Made(self._joined(move.new, place.within), node)
        if isinstance(node.value, dict | list):
            raise Lossy("it is no plain value")
        exact = self._exact(node)
        if exact is None:
            return as_it_is
        value = converted(exact, move, self._formats)
        return as_it_is if value is exact else Made(value, node)

    def _joined(self, members: Path, within: Within) -> str:
        return ", ".join(str(self._exact(member) or member.value) for member in nodes_at(self._data, members, within))

    def _exact(self, node: JsonNode) -> str | Decimal | bool | None:
        """A plain value, with all the digits of its text. None for `undefined`, `NaN` and code."""
        value = node.value
        if isinstance(value, bool):
            return value
        if node.is_key or (isinstance(value, str) and node.document.is_json):
            return str(value)
        text = self.syntaxes[node.document].text_of(node)
        if isinstance(value, str):
            return value if is_string(text) else None
        return Decimal(value) if isinstance(value, int) else _finite_number(text)

    def _note(self, path: Path, value: Any) -> None:
        values = self.written.setdefault(path, [])
        if value is not None and len(values) < _SHOWN:
            values.append(value)


def _are_lines(documents: Sequence[JsonDocument]) -> bool:
    return len(documents) > 1 and documents[0].source.name == BODY


def _is_of_another_kind(value: Any, kind: str) -> bool:
    return bool(kind and kinds_of(value)) and kind not in kinds_of(value)


def _says_its_kind(draft: JsonDraft) -> bool:
    return any(key in draft.changes or draft.original(key) for key in ("@type", "__typename"))


def _is_object(node: JsonNode | None) -> TypeGuard[JsonNode]:
    return node is not None and isinstance(node.value, dict)


def _is_null(value: Value) -> bool:
    return not isinstance(value, JsonDraft) and value.value is None


def _is_one_of_several_types(value: Any, need: Need) -> bool:
    """Whether the callback has met several types at a path, and that of a value among them."""
    old_families = families(need.types)
    return len(old_families) > 1 and families({type_of(value)}) <= old_families


def _was_joined(move: Move) -> bool:
    """Whether one text such as 'new, sale' has become a list."""
    is_now_a_list = move.new[-1].to == "list" and not move.old[-1].is_many
    return is_now_a_list and isinstance(move.like, str) and ", " in move.like


def _finite_number(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except ArithmeticError:
        return None
    return number if number.is_finite() else None


def _draft_of(current: JsonNode | None, is_list: bool) -> JsonDraft:
    """A draft that starts from what stands at a path, if that has the right shape."""
    has_its_shape = current is not None and isinstance(current.value, list if is_list else dict)
    return JsonDraft(current if has_its_shape else None, is_list)


def _new_object(draft: JsonDraft, need: Need, current: JsonNode | None, moved: JsonNode | None) -> Value | None:
    """What stands for an object that the page does not have. One of nothing but nulls replaces nothing."""
    if not all(map(_is_null, draft.changes.values())):
        return draft
    if current is not None:
        return current
    if moved and moved.value is None and NULL in need.types:
        return moved
    return draft if draft.changes else None


def _with_moved(
    draft: JsonDraft, step: Step, replaced: Sequence[JsonNode], moved: Sequence[tuple[str, Value]]
) -> JsonDraft:
    """A list or a map with moved members in the place of those that a step leads to. Other kinds of member stay."""
    if not step.kind:
        draft = JsonDraft(None, draft.is_list)
    elif replaced:
        draft = _without(draft, replaced)
    for key, value in moved:
        if draft.is_list:
            draft.append(value)
        else:
            draft.put(key, value)
    return draft


def _without(draft: JsonDraft, members: Sequence[JsonNode]) -> JsonDraft:
    """A new list or map with the members of a draft but these."""
    rest = JsonDraft(None, draft.is_list)
    dropped = {member.key for member in members}
    kept: dict[str | int, Value] = {member.key: member for member in draft.base.members()} if draft.base else {}
    for key, value in (kept | draft.changes).items():
        if key not in dropped:
            rest.put(len(rest.changes) if rest.is_list else key, value)
    return rest
