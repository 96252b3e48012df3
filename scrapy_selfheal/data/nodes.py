"""Walks along paths through the JSON of a page, and keeps track of where each value stands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from .documents import JsonNode, PageData
from .model import Moves
from .paths import Path, Step, of_any_kind

_JUDGED = 200  # holders of a list, which show whether it is empty everywhere

# By a path without kinds: the value that is being read there, such as one member of a list.
Within = Mapping[Path, JsonNode]


def reach(data: PageData, path: Path, within: Within) -> Iterator[Within]:
    """Each way to the end of a path, from the innermost member on it. The value stands under the path itself."""
    plain = of_any_kind(path)
    start = next((n for n in range(len(path), 0, -1) if plain[:n] in within), 0)
    if start == len(path):
        yield within
        return
    if start:
        members = _follow(data, within[plain[:start]], path[start])
    else:
        members = [document.root for document in data.follow(path[0])]
    for member in members:
        yield from reach(data, path, {**within, plain[: start + 1]: member})


def _follow(data: PageData, node: JsonNode, step: Step) -> list[JsonNode]:
    """One step, which may lead through a reference."""
    if step.to == "name":
        return [JsonNode(node.key, node.document, node, node.key, is_key=True)]
    found = node.follow(step)
    referent = data.referent(node.value)
    if referent and (not found or step.to == "map"):
        return referent.follow(step)
    return found


def nodes_at(data: PageData, path: Path, within: Within) -> Iterator[JsonNode]:
    plain = of_any_kind(path)
    return (way[plain] for way in reach(data, path, within))


def values_at(data: PageData, path: Path, within: Within) -> Iterator[Any]:
    return (node.value for node in nodes_at(data, path, within))


def fits(moves: Moves, data: PageData) -> bool:
    """Whether a page is of the layout that some moves are for. Its lists may be empty."""
    there = sum(_is_reached(data, move.new) or _is_in_an_empty_list(data, move.new) for move in moves.fields)
    return 2 * there > len(moves.fields)


def _is_reached(data: PageData, path: Path) -> bool:
    return next(reach(data, path, {}), None) is not None


def _is_in_an_empty_list(data: PageData, path: Path) -> bool:
    for n, step in enumerate(path[1:], 1):
        if step.is_many and not step.kind:
            holders = list(islice(values_at(data, path[:n], {}), _JUDGED))
            if holders and not any(holders):
                return True
    return False
