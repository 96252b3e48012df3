"""Reads from a spider's source how it parses texts."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from operator import attrgetter

from ..values.parsers import DATE_PARSERS, NUMBER_PARSERS, Parsers

_STRICT = DATE_PARSERS | NUMBER_PARSERS
_STRIPS = frozenset({"strip", "lstrip", "rstrip"})
_REMOVES = frozenset({"removeprefix", "removesuffix"})
_TEXT_METHODS = frozenset({"replace", "split", "partition"}) | _STRIPS | _REMOVES

_Function = tuple[str, ast.AST]  # its name and its source


def parsers_of(functions: Collection[_Function], strings: Collection[str]) -> Parsers:
    calls = [call for _, tree in functions for call in _calls_in(tree)]
    guarded = _guarded_calls(functions)
    in_order = sorted(calls, key=attrgetter("end_lineno", "end_col_offset"))
    return Parsers(
        called=_STRICT.intersection(map(_name_of, calls)),
        unguarded=_STRICT.intersection(_name_of(call) for call in calls if call not in guarded),
        strings=frozenset(strings),
        replacements=tuple(dict.fromkeys(pair for call in in_order for pair in _replacements_by(call))),
        text_keys=frozenset(key for call in calls for key in _key_taken_for_text(call)),
    )


def _calls_in(tree: ast.AST) -> Iterator[ast.Call]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Call))


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _guarded_calls(functions: Collection[_Function]) -> set[ast.Call]:
    """Those whose exceptions may be caught: in a `try` or a `suppress`, or in a function that is called in one."""
    bodies = (part for _, tree in functions for node in ast.walk(tree) for part in _guarded_by(node))
    guarded = {call for part in bodies for call in _calls_in(part)}
    while more := _calls_made_by({_name_of(call) for call in guarded}, functions) - guarded:
        guarded |= more
    return guarded


def _calls_made_by(names: Collection[str], functions: Collection[_Function]) -> set[ast.Call]:
    return {call for name, tree in functions if name in names for call in _calls_in(tree)}


def _guarded_by(node: ast.AST) -> list[ast.stmt]:
    if isinstance(node, ast.Try) and node.handlers:
        return node.body
    if isinstance(node, ast.With) and "suppress" in ast.unparse(node.items[0]):
        return node.body
    return []


def _strings_given_to(call: ast.Call) -> list[str]:
    return [given.value for given in call.args if isinstance(given, ast.Constant) and isinstance(given.value, str)]


def _replacements_by(call: ast.Call) -> list[tuple[str, str]]:
    match _name_of(call), _strings_given_to(call):
        case "replace", [old, new]:
            return [(old, new)]
        case name, [characters] if name in _STRIPS:
            return [(character, "") for character in characters if not character.isspace()]
        case name, [text] if name in _REMOVES:
            return [(text, "")]
    return []


def _key_taken_for_text(call: ast.Call) -> list[str]:
    """The key in `row["price"].strip()` or in `row.get("price").strip()`."""
    match call.func:
        case ast.Attribute(ast.Subscript(slice=ast.Constant(str(key))), method) if method in _TEXT_METHODS:
            return [key]
        case ast.Attribute(ast.Call() as lookup, method) if method in _TEXT_METHODS and _name_of(lookup) == "get":
            return _strings_given_to(lookup)[:1]
    return []
