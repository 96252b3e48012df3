"""A stored page's JSON as a page of its own, with the places of the values that the spider reads."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from itertools import islice
from typing import Any, NamedTuple

from ..data.paths import Path, Step, follow
from ..page.text import printable
from ..page.tree import PageTree, parse
from ..values.fields import Cell, Row
from ..wrapper.samples import Sample

_MEMBERS = 3  # that are shown of a list
_OTHER_KEYS = 25  # that are shown of an object, beside those that lead to a value
_DEEPEST = 3  # below which what leads to no value is written on one line
_LONGEST = 120  # characters of a key or a value
_SEARCHED = 1000  # members of a list or an object, among which those that lead to a value are sought

Paths = Mapping[str, Path]  # by the name of a field


def json_page(sample: Sample, paths: Paths) -> tuple[PageTree, list[Row]]:
    """Write a sample's JSON as a page. Returns that, and one row with all the values at the paths."""
    html = "".join(_blocks(sample, paths)) or "<p>It holds no such JSON.</p>"
    page = PageTree(parse(html), sample.labels.url)
    row = Row()
    for node, element in enumerate(page.elements):
        if (field := element.get("data-field")) is not None and (ref := page.whole(node)):
            row.setdefault(field, []).append(Cell(ref.text, page.source(ref), "", ref))
    return page, [row] if row else []


def _blocks(sample: Sample, paths: Paths) -> Iterator[str]:
    """The mark-up of each JSON document in which a path starts; without paths, of the first one."""
    for name in dict.fromkeys(path[0].name for path in paths.values()) or sample.data.names[:1]:
        rests = {field: path[1:] for field, path in paths.items() if path[0].name == name}
        heading = f"<h4>{escape(printable(name))}</h4>" if name else ""
        for document in sample.data.documents(name)[:_MEMBERS]:
            yield f"{heading}<pre>{_written(document.value, rests, 0)}</pre>"


def _written(value: Any, rests: Paths, depth: int) -> str:
    """A value as mark-up. `rests` are the paths that go on from here."""
    has_members = isinstance(value, dict | list) and bool(value)
    if has_members and (rests or depth <= _DEEPEST):
        return _on_many_lines(value, rests, depth)
    for field, rest in rests.items():
        if not rest:
            return f'<span data-field="{escape(field)}">{_on_one_line(value)}</span>'
    return _on_one_line(value)


def _on_one_line(value: Any) -> str:
    return escape(printable(json.dumps(value, ensure_ascii=False), _LONGEST))


def _on_many_lines(value: dict[str, Any] | list[Any], rests: Paths, depth: int) -> str:
    lines = []
    for member in _shown_members(value, rests):
        key = f"{_on_one_line(member.key)}: " if isinstance(value, dict) else ""
        lines.append(key + _written(member.value, member.rests, depth + 1))
    if len(lines) < len(value):
        lines.append(f"… {len(value) - len(lines)} more")
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    line_start = "\n" + "  " * depth
    return opening + "".join(f"{line_start}  {line}" for line in lines) + line_start + closing


class _Member(NamedTuple):
    key: str | int
    value: Any
    rests: Paths  # the paths that go on from it


def _shown_members(value: dict[str, Any] | list[Any], rests: Paths) -> list[_Member]:
    """In their own order. Those that lead to a value have the first claim."""
    pairs: Iterable[tuple[str | int, Any]] = value.items() if isinstance(value, dict) else enumerate(value)
    members = [_Member(key, held, _going_through(key, held, rests)) for key, held in islice(pairs, _SEARCHED)]
    leading = sum(bool(member.rests) for member in members)
    room = _MEMBERS if _is_collection(value, rests) else leading + _OTHER_KEYS
    shown = {member.key for member in sorted(members, key=lambda member: not member.rests)[:room]}
    return [member for member in members if member.key in shown]


def _is_collection(value: Any, rests: Paths) -> bool:
    """Whether it is a list, or an object that the spider reads like one."""
    return isinstance(value, list) or any(rest and rest[0].to == "map" for rest in rests.values())


def _going_through(key: str | int, value: Any, rests: Paths) -> Paths:
    return {field: rest[1:] for field, rest in rests.items() if rest and _leads(rest[0], key, value)}


def _leads(step: Step, key: str | int, value: Any) -> bool:
    return bool(follow([value], Step("list", kind=step.kind))) if step.is_many else step.name == str(key)
