"""Finds the JMESPath queries in a source file, and the keys in them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from jmespath.lexer import Lexer

from ..data.paths import as_identifier
from .key_routes import Route
from .sources import SourceFile, name_of

_SEARCHES = re.compile(r"jmespath|search|compile|SelectJmes|(?:add|replace|get)_jmes")
_IDENTIFIER = re.compile(r'"(?:[^"\\]|\\.)*"|\w+')
# Types of tokens
_OPENS = ("lbrace", "lbracket", "filter", "lparen")
_CLOSES = ("rbrace", "rbracket", "rparen")
_GOES_ON = ("dot", "star", "flatten", "pipe", "number", "current")


class KeyInQuery(NamedTuple):
    """Where a JMESPath query spells out one key."""

    start: int
    stop: int
    keys: tuple[str, ...]  # those that lead to it, and itself


def jmespath_literals(file: SourceFile) -> Iterator[ast.Constant]:
    """The strings that are given to JMESPath, by themselves or under a name."""
    arguments = [argument for call in file.calls if _is_search(call) for argument in call.args[:2]]
    names = {name_of(argument) for argument in arguments}
    for literal in file.strings:
        if literal in arguments or names & _variables_set_by(file.parents[literal]):
            yield literal


def _is_search(call: ast.Call) -> bool:
    match call.func:
        case ast.Attribute(value=ast.Name(id="re")):
            return False
    return bool(_SEARCHES.fullmatch(name_of(call.func)))


def _variables_set_by(statement: ast.AST) -> set[str]:
    if not isinstance(statement, ast.Assign):
        return set()
    return {target.id for target in statement.targets if isinstance(target, ast.Name)}


def keys_in_query(query: str) -> Iterator[KeyInQuery]:
    """The keys in a JMESPath query. Raises a `JMESPathError` if it is none.

    >>> [key.keys for key in keys_in_query("items[*].{a: name, b: price}")]
    [('items',), ('items', 'name'), ('items', 'price')]
    """
    keys: tuple[str, ...] = ()
    enclosing: list[tuple[str, ...]] = [()]  # for each open bracket, the keys before it
    for token, following in pairwise(list(Lexer().tokenize(query))):
        if token["type"].endswith("_identifier") and following["type"] not in ("colon", "lparen"):
            keys += (token["value"],)
            written = _IDENTIFIER.match(query, token["start"])
            yield KeyInQuery(token["start"], written.end() if written else token["start"], keys)
        elif token["type"] in _OPENS:
            enclosing.append(keys)
        elif token["type"] in _CLOSES:
            keys = enclosing.pop() if len(enclosing) > 1 else ()
        elif token["type"] not in _GOES_ON:
            keys = enclosing[-1]


def rerouted(query: str, key: KeyInQuery, route: Route) -> str:
    """The query with a route in the place of one of its keys."""
    steps = (f"[{step.name}]" if step.to == "index" else f".{as_identifier(step.name)}" for step in route.steps)
    text = "".join(steps).removeprefix(".")
    if route.takes_values:
        text = f"values({text or '@'})"
    before, after = query[: key.start], query[key.stop :]
    if text.startswith("["):
        return before.removesuffix(".") + text + after
    if text:
        return before + text + after
    # The key is gone, and one of the dots beside it goes too.
    if after.startswith("."):
        return before + after[1:]
    if before.endswith("."):
        return before[:-1] + after
    return f"{before}@{after}"
