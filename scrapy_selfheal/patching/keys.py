"""Rewrites the literal keys and the JMESPath with which a spider reads JSON, so that they lead to the new paths."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from jmespath.exceptions import JMESPathError
from jmespath.lexer import Lexer

from ..data.model import DataProfile, Moves
from ..data.paths import Path, Step, as_identifier, keys_in, of_any_kind, starts_with
from ..page.text import shared_start
from .sources import SourceFile, Span

_PARSES = frozenset({"json", "loads", "parse_js_object"})
_SEARCHES = re.compile(r"jmespath|search|compile|SelectJmes|(?:add|replace|get)_jmes")
_OPENS, _CLOSES = ("lbrace", "lbracket", "filter", "lparen"), ("rbrace", "rbracket", "rparen")
_GOES_ON = ("dot", "star", "flatten", "pipe", "number", "current")


class Way(NamedTuple):
    """What takes the place of one key."""

    steps: Path
    takes_values: bool = False  # its list has become a map


class _Chain(NamedTuple):
    keys: tuple[str, ...]
    is_whole: bool  # it starts at the top of the document


@dataclass
class KeyEdits:
    edits: dict[Span, str] = field(default_factory=dict)
    rewritten: set[Path] = field(default_factory=set)
    lines: dict[Path, tuple[str, int]] = field(default_factory=dict)  # where each path is read


class KeyRewriter:
    def __init__(self, profile: DataProfile, moves: Moves) -> None:
        self._profile = profile
        self._places = {move.old: move.new for move in (*moves.fields, *moves.records) if len(move.old) > 1}
        self._moved = {move.old for move in moves.fields}
        self._result = KeyEdits()

    def rewrite(self, files: Sequence[SourceFile], callback: str) -> KeyEdits:
        for file in files:
            for node in file.parents:
                self._in_python(file, node)
            for node in file.strings:
                self._in_jmespath(file, node)
        for need in (need for need in self._profile.needs if len(need.path) == 2 and need.path[1].is_many):
            self._at_the_top(need.path[:1], files, callback)
        return self._result

    def is_mended(self, path: Path) -> bool:
        """Whether every key on the way to a value leads where it should."""
        ways = ((path[:n], self._way(path[:n])) for n in range(1, len(path) + 1) if n == 1 or path[n - 1].to == "key")
        same = (own in self._result.rewritten or way == Way(own[1:][-1:]) for own, way in ways)
        return all(same) and self._places[path][0].name == path[0].name

    # Where each old object now stands

    def _place(self, path: Path) -> Path:
        if path in self._places:
            return self._places[path]
        inside = self._profile.inside.get(path, [])
        if len(path) == 1:
            return path
        if not any(starts_with(old, path) for old in self._moved):
            return self._stayed(path)
        if any(not any(starts_with(old, need.path) for old in self._moved) for need in inside) and self._is_kept(path):
            return self._stayed(path)
        places = [
            self._place(need.path)[:-1] for need in inside if any(starts_with(old, need.path) for old in self._moved)
        ]
        shared = tuple(shared_start(places))
        return self._stayed(path) if path[-1].is_many and not (shared and shared[-1].is_many) else shared

    def _is_kept(self, path: Path) -> bool:
        """Whether an object is still there, as a value in it that did not move shows."""
        stayed = (need.path for need in self._profile.leaves if need.path not in self._moved)
        return any(starts_with(own, path) and own in self._profile.required for own in stayed)

    def _stayed(self, path: Path) -> Path:
        outer = next((path[:n] for n in range(len(path) - 1, 1, -1) if path[:n] in self._places), path[:1])
        return self._places.get(outer, outer) + path[len(outer) :]

    def _way(self, path: Path) -> Way | None:
        """From the holder of a key, or from the top of a document that was a list. None if no keys lead there."""
        members = next((need.path for need in self._profile.inside.get(path, ()) if need.path[-1].is_many), None)
        outer, new = self._place(path[:-1]) if len(path) > 1 else path, self._place(members or path)
        if (members and not new[-1].is_many) or (members and new[-1].to == "source"):
            return None
        takes_values = bool(members) and members[-1].to != new[-1].to if members else False
        new = new[:-1] if members else new
        steps = new[len(outer) :]
        is_inside = starts_with(of_any_kind(new), of_any_kind(outer))
        if not is_inside or any(step.kind or step.to in ("map", "name") for step in steps):
            return None
        if members and members[-1].to == "map" and takes_values:
            return None
        return Way(tuple(Step("index", "0") if step.to == "list" else step for step in steps), takes_values)

    def _way_for(self, chain: _Chain, file: SourceFile, node: ast.expr) -> tuple[Way, list[Path]] | None:
        """If all the needs that some keys may stand for agree on one that is not the key itself."""
        ends = ((need.path, tuple(keys_in(need.path))) for need in self._profile.needs if need.path[-1].to == "key")
        paths = [path for path, keys in ends if (keys if chain.is_whole else keys[-len(chain.keys) :]) == chain.keys]
        for path in paths:
            self._result.lines.setdefault(path, (file.name, node.lineno))
        ways = {self._way(path) for path in paths}
        way = ways.pop() if len(ways) == 1 else None
        return (way, paths) if way and way != Way(paths[0][-1:]) else None

    # Python

    def _in_python(self, file: SourceFile, node: ast.AST) -> None:
        tested = node.left if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn) else None
        holder, key = (node.comparators[0], tested) if isinstance(node, ast.Compare) else _lookup(node)
        if not (holder and isinstance(key, ast.Constant) and isinstance(key.value, str) and isinstance(node, ast.expr)):
            return
        span, outer = file.span(key), _chain(file, holder)
        if outer is None or key.value not in file.text[span.start : span.stop]:
            return
        found = self._way_for(_Chain((*outer.keys, key.value), outer.is_whole), file, key)
        if found and (edits := _python_edits(file, node, span, found[0])):
            self._result.edits |= edits
            self._result.rewritten.update(found[1])

    def _at_the_top(self, source: Path, files: Sequence[SourceFile], callback: str) -> None:
        """A list that has gained an envelope is taken out of it where it is parsed."""
        functions = ((file, node) for file in files for node in file.parents if isinstance(node, _FUNCTIONS))
        own = ((file, inner) for file, node in functions if node.name == callback for inner in ast.walk(node))
        calls = [(file, node) for file, node in own if isinstance(node, ast.Call) and _called(node) in _PARSES]
        if len(calls) == 1 and (way := self._way(source)) and way != Way(()):
            file, call = calls[0]
            steps = "".join(f"[{step.name}]" if step.to == "index" else f"[{_quoted(step.name)}]" for step in way.steps)
            self._result.edits[_after(file.span(call))] = steps + ".values()" * way.takes_values
            self._result.rewritten.add(source)

    # JMESPath

    def _in_jmespath(self, file: SourceFile, node: ast.Constant) -> None:
        if not _is_searched(file, node):
            return
        old = text = str(node.value)
        with suppress(JMESPathError):
            for start, stop, keys in reversed(list(_identifiers(old))):
                if found := self._way_for(_Chain(keys, is_whole=False), file, node):
                    text = _in_query(text, start, stop, found[0])
                    self._result.rewritten.update(found[1])
        if text != old:
            self._result.edits[file.span(node)] = file.literal(text, file.span(node))


_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _lookup(node: ast.AST) -> tuple[ast.expr | None, ast.expr | None]:
    """What a key is looked up in, and that key."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        return node.value, node.slice
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ("get", "pop"):
        return node.func.value, next(iter(node.args), None)
    return None, None


def _chain(file: SourceFile, node: ast.expr, depth: int = 0) -> _Chain | None:
    """The keys that lead to a value, as far as its function shows them. None if it is no part of a response."""
    holder, key = _lookup(node)
    if holder:
        outer = _chain(file, holder, depth)
        is_key = isinstance(key, ast.Constant) and isinstance(key.value, str)
        return outer and (_Chain((*outer.keys, str(getattr(key, "value", ""))), outer.is_whole) if is_key else outer)
    if isinstance(node, ast.BoolOp):
        return _chain(file, node.values[0], depth)
    if isinstance(node, ast.Call) and _called(node) in ("values", "items") and isinstance(node.func, ast.Attribute):
        return _chain(file, node.func.value, depth)
    if isinstance(node, ast.Name) and depth < 10 and len(values := list(_assigned(file, node))) == 1:
        return _chain(file, values[0], depth + 1)
    return (
        None if isinstance(node, ast.Attribute) else _Chain((), isinstance(node, ast.Call) and _called(node) in _PARSES)
    )


def _assigned(file: SourceFile, name: ast.Name) -> Iterator[ast.expr]:
    """What a variable is set to, or loops over, in its function or else in its module."""
    scopes: list[ast.AST] = [name]
    while scopes[-1] in file.parents:
        scopes.append(file.parents[scopes[-1]])
    for scope in (own for own in scopes if isinstance(own, (*_FUNCTIONS, ast.Module))):
        nodes = scope.body if isinstance(scope, ast.Module) else ast.walk(scope)
        pairs = ((getattr(own, "targets", [getattr(own, "target", None)])[0], own) for own in nodes)
        found = [own for target, own in pairs if getattr(getattr(target, "elts", [target])[-1], "id", "") == name.id]
        if found:
            yield from filter(None, (getattr(own, "iter", None) or getattr(own, "value", None) for own in found))
            return


def _quoted(key: str) -> str:
    return f'"{key}"' if key.isascii() and key.isprintable() and not set(key) & set('"\\') else ascii(key)


def _after(span: Span) -> Span:
    return Span(span.file, span.stop, span.stop)


def _python_edits(file: SourceFile, node: ast.expr, key: Span, way: Way) -> dict[Span, str]:
    """Empty if the lookup cannot be made to go that way."""
    parts = [step.name if step.to == "index" else file.literal(step.name, key) for step in way.steps]
    end, is_call = file.span(node).stop, isinstance(node, ast.Call)
    if isinstance(node, ast.Compare):
        return {key: parts[0]} if len(parts) == 1 and way.steps[0].to == "key" else {}
    if not parts:
        start = file.text.rfind("." if is_call else "[", 0, key.start)
        return {Span(file, start, end): ".values()" * way.takes_values}
    if is_call and (way.takes_values or any(step.to == "index" for step in way.steps)):
        return {}
    edits = {key: (", {}).get(" if is_call else "][").join(parts)}
    return edits | ({Span(file, end, end): ".values()"} if way.takes_values else {})


def _is_searched(file: SourceFile, node: ast.Constant) -> bool:
    """Whether a string is given to JMESPath, by itself or under a name."""
    parent = file.parents[node]
    names = {getattr(own, "id", None) for own in getattr(parent, "targets", ())} - {None}
    calls = (call for call in file.parents if isinstance(call, ast.Call) and _SEARCHES.fullmatch(_called(call)))
    given = (
        own for call in calls if getattr(getattr(call.func, "value", None), "id", "") != "re" for own in call.args[:2]
    )
    return any(own is node or getattr(own, "id", getattr(own, "attr", None)) in names for own in given)


def _identifiers(query: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Each key of a query with its place, and with the keys that lead to it."""
    tokens = list(Lexer().tokenize(query))
    keys: tuple[str, ...] = ()
    outer: list[tuple[str, ...]] = [()]
    for token, following in pairwise(tokens):
        if token["type"].endswith("_identifier") and following["type"] not in ("colon", "lparen"):
            keys += (token["value"],)
            written = re.compile(r'"(?:[^"\\]|\\.)*"|\w+').match(query, token["start"])
            yield token["start"], written.end() if written else token["start"], keys
        elif token["type"] in _OPENS:
            outer.append(keys)
        elif token["type"] in _CLOSES:
            keys = outer.pop() if outer[1:] else ()
        elif token["type"] not in _GOES_ON:
            keys = outer[-1]


def _in_query(query: str, start: int, stop: int, way: Way) -> str:
    text = "".join(f"[{step.name}]" if step.to == "index" else "." + as_identifier(step.name) for step in way.steps)
    text = f"values({text.removeprefix('.') or '@'})" if way.takes_values else text.removeprefix(".")
    before, after = query[:start], query[stop:]
    if text:
        return (before.removesuffix(".") if text[0] == "[" else before) + text + after
    return (
        before + after[1:] if after[:1] == "." else before[:-1] + after if before[-1:] == "." else f"{before}@{after}"
    )
