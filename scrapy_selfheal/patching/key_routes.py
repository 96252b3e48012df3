"""Where each key that a spider looks up in JSON has to lead now, given where its values have moved."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from ..data.documents import PageData
from ..data.model import DataProfile, Moves
from ..data.nodes import nodes_at
from ..data.paths import Path, Step, of_any_kind, starts_with
from ..page.text import shared_start

_MOST_LOOKED_AT = 20  # values at one path; the records of a list are built alike


class Route(NamedTuple):
    """What takes the place of one key."""

    steps: Path
    takes_values: bool = False  # its list has become a map


def unchanged_route(path: Path) -> Route:
    """The last key of a path as it is, or no step for the top of a document."""
    return Route(path[-1:] if len(path) > 1 else ())


def reference_on(path: Path, data: PageData) -> Path:
    """The start of a path that ends at a reference, as in JSON:API, if the rest is in the object that it names."""
    for length in range(2, len(path)):
        nodes = islice(nodes_at(data, path[:length], {}), _MOST_LOOKED_AT)
        if any(data.referent(node.value) and not node.follow(path[length]) for node in nodes):
            return path[:length]
    return ()


class Routes:
    """Works out the new route of each key from the moves of the values."""

    def __init__(self, profile: DataProfile, moves: Moves) -> None:
        self._profile = profile
        self._places = {move.old: move.new for move in (*moves.fields, *moves.records) if len(move.old) > 1}
        self._moved_fields = {move.old for move in moves.fields}

    def route_for(self, path: Path) -> Route | None:
        """The route that replaces a path's last key, or None if no keys lead there.

        It starts at the holder of the key, or at the top of a document that was a list.
        """
        holder = self.place_of(path[:-1]) if len(path) > 1 else path
        members = next((inner for inner in self._paths_inside(path) if inner[-1].is_many), None)
        if members is None:
            return _route_between(holder, self.place_of(path), takes_values=False)
        new_members = self.place_of(members)
        old_kind, new_kind = members[-1].to, new_members[-1].to
        if new_kind != old_kind and (old_kind, new_kind) != ("list", "map"):
            return None
        return _route_between(holder, new_members[:-1], takes_values=new_kind != old_kind)

    def place_of(self, path: Path) -> Path:
        """Where an old value or object now stands. An object goes where the moved values in it have gone."""
        if path in self._places:
            return self._places[path]
        if len(path) == 1:
            return path
        if not self._holds_a_move(path):
            return self._place_in_holder(path)
        inside = self._paths_inside(path)
        moved = [inner for inner in inside if self._holds_a_move(inner)]
        if moved != inside and self._is_kept(path):
            return self._place_in_holder(path)
        return self._place_around(path, moved)

    def _place_around(self, path: Path, moved: list[Path]) -> Path:
        """What holds the new places of all that has moved in an object. Records can only become other records."""
        shared = tuple(shared_start([self.place_of(inner)[:-1] for inner in moved]))
        leads_to_members = bool(shared) and shared[-1].is_many
        if path[-1].is_many and not leads_to_members:
            return self._place_in_holder(path)
        return shared

    def _paths_inside(self, path: Path) -> list[Path]:
        return [need.path for need in self._profile.inside.get(path, ())]

    def _holds_a_move(self, path: Path) -> bool:
        return any(starts_with(moved, path) for moved in self._moved_fields)

    def _is_kept(self, path: Path) -> bool:
        """Whether an object is still there, as a required value in it that did not move shows."""
        stayed = (need.path for need in self._profile.leaves if need.path not in self._moved_fields)
        return any(starts_with(leaf, path) and leaf in self._profile.required for leaf in stayed)

    def _place_in_holder(self, path: Path) -> Path:
        """The place of what has not moved by itself, but at most with the records that hold it."""
        for length in range(len(path) - 1, 1, -1):
            if path[:length] in self._places:
                return self._places[path[:length]] + path[length:]
        return path


def _route_between(holder: Path, place: Path, takes_values: bool) -> Route | None:
    if not starts_with(of_any_kind(place), of_any_kind(holder)):
        return None
    steps = place[len(holder) :]
    if any(step.kind or step.to in ("map", "name") for step in steps):
        return None
    return Route(tuple(Step("index", "0") if step.to == "list" else step for step in steps), takes_values)
