"""Paths into JSON. They are part of the store's format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from ..page.text import digest

_KIND_KEYS = ("@type", "__typename")
_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Step(NamedTuple):
    """To the documents of a source; to one key or index; to the members of a list or a map; or to a member's key."""

    to: Literal["source", "key", "index", "list", "map", "name"]
    name: str = ""
    kind: str = ""  # only to the members of this kind

    @property
    def is_many(self) -> bool:
        return self.to in ("source", "list", "map")


Path = tuple[Step, ...]  # it starts with a source


def kinds_of(member: Any) -> list[str]:
    """What an object says that it is, as those of JSON-LD and GraphQL do."""
    said = next((member[key] for key in _KIND_KEYS if key in member), ()) if isinstance(member, dict) else ()
    return [kind for kind in (said if isinstance(said, list) else [said]) if isinstance(kind, str)]


def follow(value: Any, step: Step) -> list[tuple[Any, Any]]:
    """What one step leads to, each with its key or index. Only a `PageData` has sources.

    >>> follow({"a": 1}, Step("key", "a")), follow(["x", "y"], Step("list"))
    ([('a', 1)], [(0, 'x'), (1, 'y')])
    """
    if step.to == "key":
        return [(step.name, value[step.name])] if isinstance(value, dict) and step.name in value else []
    if step.to == "index":
        return [(step.name, value[int(step.name)])] if isinstance(value, list) and int(step.name) < len(value) else []
    members = _members(value, step)
    return _of_kind(members, step.kind) if step.kind else members


def _members(value: Any, step: Step) -> list[tuple[Any, Any]]:
    if step.to == "map" and isinstance(value, dict):
        return list(value.items())
    if step.to in ("list", "source") and isinstance(value, list):
        return list(enumerate(value))
    return []


def _of_kind(members: list[tuple[Any, Any]], kind: str) -> list[tuple[Any, Any]]:
    return [(key, member) for key, member in members if kind in kinds_of(member)]


def scope_of(path: Path) -> Path:
    """The path of the records that a path is a field of."""
    return path[: max(n for n, step in enumerate(path, 1) if step.is_many)]


def starts_with(path: Path, start: Path) -> bool:
    return path[: len(start)] == start


def with_starts(paths: Iterable[Path]) -> set[Path]:
    """Some paths, and all those that lead to them."""
    return {path[:n] for path in paths for n in range(1, len(path) + 1)}


def of_any_kind(path: Path) -> Path:
    return tuple(Step(step.to, step.name) if step.kind else step for step in path)


def path_digest(path: Path) -> int:
    return digest("\0".join(step.name or step.to for step in path))


def keys_in(path: Path) -> list[str]:
    return [step.name for step in path if step.to == "key"]


def as_identifier(key: str) -> str:
    return key if _BARE.fullmatch(key) else json.dumps(key, ensure_ascii=False)


def as_jmespath(path: Path) -> str:
    """A path as JMESPath, within its document.

    >>> as_jmespath((Step("source"), Step("key", "books"), Step("list"), Step("key", "list-price")))
    'books[]."list-price"'
    """
    text = ""
    for step in path:
        if step.to == "name":
            text = f"keys({text.removesuffix('*').removesuffix('.') or '@'})"
        elif step.to == "index":
            text += f"[{step.name}]"
        elif step.to == "list":
            kind = step.kind.replace("'", "\\'")
            text += f"""[?contains(to_array("@type"), '{kind}')]""" if kind else "[]"
        elif step.to != "source":
            text += "." * bool(text) + (as_identifier(step.name) if step.to == "key" else "*")
    return text or "@"


def title_of(path: Path) -> str:
    """A path for people: as JMESPath, but a kind is written `[Recipe]`."""
    steps = (Step("index", step.kind) if step.kind and step.to == "list" else step for step in path)
    return as_jmespath(tuple(steps))
