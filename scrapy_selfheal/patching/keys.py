"""Rewrites the literal keys and the JMESPath with which a spider reads JSON, so that they lead to the new paths."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from jmespath.exceptions import JMESPathError

from ..data.model import DataProfile, Moves
from ..data.paths import Path, keys_in
from .jmespath_keys import jmespath_literals, keys_in_query, rerouted
from .key_routes import Route, Routes, unchanged_route
from .sources import SourceFile, Span, name_of

_PARSES = frozenset({"json", "loads", "parse_js_object"})
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_MOST_VARIABLES = 10  # that a value is traced back through, as one may be set to a part of itself


class _Chain(NamedTuple):
    """The keys that lead to a value, as far as the code shows them."""

    keys: tuple[str, ...] = ()
    is_whole: bool = False  # it starts at the top of the document

    def then(self, key: str) -> _Chain:
        return _Chain((*self.keys, key), self.is_whole)

    def may_stand_for(self, path: Path) -> bool:
        if path[-1].to != "key":
            return False
        keys = tuple(keys_in(path))
        return self.keys == (keys if self.is_whole else keys[-len(self.keys) :])


@dataclass
class KeyEdits:
    """The edits of a spider's keys, and the paths that they mend."""

    edits: dict[Span, str] = field(default_factory=dict)
    rewritten: set[Path] = field(default_factory=set)
    lines: dict[Path, tuple[str, int]] = field(default_factory=dict)  # where each path is read

    def line_nearest_to(self, path: Path) -> tuple[str, int]:
        """The file and the line in which a value is read, or else the innermost object that holds it."""
        for length in range(len(path), 1, -1):
            if path[:length] in self.lines:
                return self.lines[path[:length]]
        return "", 0


class KeyRewriter:
    """Finds where source files look up the keys of a profile, and edits those whose values have moved."""

    def __init__(self, profile: DataProfile, moves: Moves) -> None:
        self._needed = [need.path for need in profile.needs]
        self._routes = Routes(profile, moves)
        self._made = KeyEdits()

    def rewrite(self, files: Sequence[SourceFile], callback: str) -> KeyEdits:
        for file in files:
            for node in file.parents:
                if isinstance(node, ast.expr):
                    self._rewrite_lookup(file, node)
            for literal in jmespath_literals(file):
                self._rewrite_jmespath(file, literal)
        for path in self._needed:
            if len(path) == 2 and path[1].is_many:
                self._unwrap_list(path[:1], files, callback)
        return self._made

    def is_mended(self, path: Path) -> bool:
        """Whether every key on the way to a moved value leads where it should."""
        if self._routes.place_of(path)[0].name != path[0].name:  # it is in another document
            return False
        keys = [path[:length] for length, step in enumerate(path, 1) if step.to == "key"]
        untouched = (start for start in (path[:1], *keys) if start not in self._made.rewritten)
        return all(self._routes.route_for(start) == unchanged_route(start) for start in untouched)

    def _paths_read(self, chain: _Chain, file: SourceFile, line: int) -> list[Path]:
        """The needed paths that some keys may stand for. Their line is noted."""
        paths = [path for path in self._needed if chain.may_stand_for(path)]
        for path in paths:
            self._made.lines.setdefault(path, (file.name, line))
        return paths

    def _new_route(self, paths: Sequence[Path]) -> Route | None:
        """The route that all these paths agree on, unless that is their old key."""
        routes = {self._routes.route_for(path) for path in paths}
        if len(routes) != 1 or unchanged_route(paths[0]) in routes:
            return None
        return routes.pop()

    def _rewrite_lookup(self, file: SourceFile, node: ast.expr) -> None:
        holder, key = _lookup(node) or _membership_test(node) or (None, None)
        if holder is None or not isinstance(key, ast.Constant) or not isinstance(key.value, str):
            return
        span, chain = file.span(key), _chain_to(file, holder)
        if chain is None or key.value not in span.text:  # as in an f-string, whose places Python 3.11 gets wrong
            return
        paths = self._paths_read(chain.then(key.value), file, key.lineno)
        route = self._new_route(paths)
        if route and (edits := _lookup_edits(node, span, route)):
            self._made.edits |= edits
            self._made.rewritten.update(paths)

    def _rewrite_jmespath(self, file: SourceFile, literal: ast.Constant) -> None:
        old = new = str(literal.value)
        with suppress(JMESPathError):
            for key in reversed(list(keys_in_query(old))):
                paths = self._paths_read(_Chain(key.keys), file, literal.lineno)
                if route := self._new_route(paths):
                    new = rerouted(new, key, route)
                    self._made.rewritten.update(paths)
        if new != old:
            span = file.span(literal)
            self._made.edits[span] = file.literal(new, span)

    def _unwrap_list(self, source: Path, files: Sequence[SourceFile], callback: str) -> None:
        """A list that has gained an envelope is taken out of it where it is parsed."""
        calls = [file.span(call) for file in files for call in _parsing_calls(file, callback)]
        route = self._new_route([source])
        if len(calls) != 1 or route is None:
            return
        steps = (step.name if step.to == "index" else _quoted(step.name) for step in route.steps)
        self._made.edits[calls[0].end] = "".join(f"[{step}]" for step in steps) + _values_call(route)
        self._made.rewritten.add(source)


# Reading the code


def _is_parsing(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) in _PARSES


def _parsing_calls(file: SourceFile, callback: str) -> Iterator[ast.Call]:
    for function in file.parents:
        if isinstance(function, _FUNCTIONS) and function.name == callback:
            yield from (node for node in ast.walk(function) if isinstance(node, ast.Call) and _is_parsing(node))


def _lookup(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The holder and the key in `holder[key]`, `holder.get(key)` and `holder.pop(key)`."""
    match node:
        case ast.Subscript(value=holder, slice=key, ctx=ast.Load()):
            return holder, key
        case ast.Call(func=ast.Attribute(value=holder, attr="get" | "pop"), args=[key, *_]):
            return holder, key
    return None


def _membership_test(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The holder and the key in `key in holder`."""
    match node:
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[holder]):
            return holder, key
    return None


def _chain_to(file: SourceFile, node: ast.expr, variables: int = 0) -> _Chain | None:
    """The keys that lead to a value, as far as its function shows them. None if it is no part of a response."""
    if lookup := _lookup(node):
        holder, key = lookup
        chain = _chain_to(file, holder, variables)
        if chain and isinstance(key, ast.Constant) and isinstance(key.value, str):
            return chain.then(key.value)
        return chain
    match node:
        case ast.BoolOp(values=[whole, *_]) | ast.Call(func=ast.Attribute(value=whole, attr="values" | "items")):
            return _chain_to(file, whole, variables)
        case ast.Name() if variables < _MOST_VARIABLES and len(values := _values_of(file, node)) == 1:
            return _chain_to(file, values[0], variables + 1)
        case ast.Attribute():
            return None
    return _Chain(is_whole=_is_parsing(node))


def _values_of(file: SourceFile, variable: ast.Name) -> list[ast.expr]:
    """What a variable is set to, or loops over, in its function or else in its module."""
    scope: ast.AST = variable
    while not isinstance(scope, ast.Module):
        scope = file.parents[scope]
        if isinstance(scope, _FUNCTIONS) and (values := _values_bound(variable.id, list(ast.walk(scope)))):
            return values
    return _values_bound(variable.id, scope.body)


def _values_bound(variable: str, nodes: Sequence[ast.AST]) -> list[ast.expr]:
    values = []
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[target, *_], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.NamedExpr(target=target, value=value)
                | ast.For(target=target, iter=value)
                | ast.AsyncFor(target=target, iter=value)
                | ast.comprehension(target=target, iter=value)
            ) if _binds(target, variable):
                values.append(value)
    return values


def _binds(target: ast.expr, variable: str) -> bool:
    """Of several targets only the last counts, as in `for key, record in records.items()`."""
    match target:
        case ast.Name(id=name) | ast.Tuple(elts=[*_, ast.Name(id=name)]):
            return name == variable
    return False


# Writing it


def _quoted(key: str) -> str:
    is_plain = key.isascii() and key.isprintable() and set(key).isdisjoint('"\\')
    return f'"{key}"' if is_plain else ascii(key)


def _values_call(route: Route) -> str:
    return ".values()" if route.takes_values else ""


def _lookup_edits(lookup: ast.expr, key: Span, route: Route) -> dict[Span, str]:
    """The edits that make a lookup take a route. Empty if none can."""
    file = key.file
    steps = [step.name if step.to == "index" else file.literal(step.name, key) for step in route.steps]
    if isinstance(lookup, ast.Compare):
        return {key: steps[0]} if len(steps) == 1 and route.steps[0].to == "key" else {}
    whole, is_call = file.span(lookup), isinstance(lookup, ast.Call)
    if not steps:
        start = file.text.rfind("." if is_call else "[", 0, key.start)
        return {Span(file, start, whole.stop): _values_call(route)}
    if is_call:
        return _get_edits(key, steps, route)
    edits = {key: "][".join(steps)}
    if route.takes_values:
        edits[whole.end] = _values_call(route)
    return edits


def _get_edits(key: Span, steps: Sequence[str], route: Route) -> dict[Span, str]:
    """`get` may give None, so only further keys can follow it."""
    if route.takes_values or any(step.to == "index" for step in route.steps):
        return {}
    return {key: ", {}).get(".join(steps)}
