"""Reads from a spider's source how it uses a response, apart from its queries."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from warnings import catch_warnings

from ..data.code import MEMBER, TextPattern, Uses
from .code_loops import Source, habits_of

_RESPONSES = frozenset({"response", "resp", "res", "r"})
_SAME_TEXT = frozenset({"decode", "lower", "upper", "strip", "replace"})  # methods whose result is the page's text too
_SEEKS_A_STRING = frozenset({"count", "find", "rfind", "index", "split", "rsplit", "partition", "rpartition"})
_TAKES_FIRST = frozenset({"search", "match", "find", "index", "partition"})
_GIVES_ALL_MEMBERS = frozenset({"values", "items", "keys"})
_TAKES_ALL_MEMBERS = frozenset({"len", "list", "set", "sorted", "max", "min", "dumps"})
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_CLIENTS = frozenset({"requests", "httpx", "urlopen", "treq", "session", "engine", "inline_requests"})


def uses_of(trees: Mapping[FunctionType, ast.AST | None], spider: type) -> Uses:
    functions = [_Function(function, tree, spider) for function, tree in trees.items() if tree]
    _hand_text_to_helpers(functions)
    patterns: set[TextPattern] = set()
    taken_whole: set[tuple[str, ...]] = set()
    for function in functions:
        patterns.update(function.patterns())
        taken_whole.update(place for place in function.places_taken_whole() if set(place) - {MEMBER})
    may_download = any(function.may_download() for function in functions)
    habits = habits_of([function.source for function in functions])
    return Uses(frozenset(patterns), frozenset(taken_whole), may_download, habits)


def _hand_text_to_helpers(functions: Sequence[_Function]) -> None:
    """Any parameter of a function that is called with the response's text may hold that."""
    helpers = {_name_of(call.func) for function in functions for call in function.calls_on_the_text()}
    for function in functions:
        if function.name in helpers:
            function.texts.update(function.parameters)


def _name_of(node: ast.AST) -> str:
    """The name of a variable or an attribute; '' for anything else."""
    return str(getattr(node, "attr", getattr(node, "id", "")))


def _compiled(constant: object, flags: int, is_literal: bool) -> re.Pattern[str] | None:
    """A string or a pattern of the spider's, as a pattern for text. None if it is neither."""
    source = getattr(constant, "pattern", constant)
    if isinstance(source, bytes):
        source = source.decode(errors="replace")
    if isinstance(source, str):
        with suppress(re.error, ValueError, OverflowError), catch_warnings(action="ignore"):
            return re.compile(re.escape(source) if is_literal else source, getattr(constant, "flags", flags))
    return None


class _Function:
    def __init__(self, function: FunctionType, tree: ast.AST, spider: type) -> None:
        self.name, self._globals, self._spider = function.__name__, function.__globals__, spider
        self._nodes = list(ast.walk(tree))
        definition = next((node for node in self._nodes if isinstance(node, _DEFINITIONS)), tree)
        self.source = Source(definition, self._constants_in)
        self.parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
        is_callback = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in self._nodes)
        self._responses = _RESPONSES.union(self.parameters if is_callback else ())
        self.texts: set[str] = set()  # the variables that hold the response's text
        self._values: dict[str, ast.expr] = {}  # by any other variable
        self._places: dict[str, tuple[str, ...]] = {}  # by variable, the last steps to its value in JSON
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                if isinstance(node.targets[0], ast.Name):
                    self._note_assignment(node.targets[0].id, node.value)
            elif isinstance(node, ast.For | ast.comprehension):
                self._places[_name_of(node.target)] = (*self._place_of(node.iter), MEMBER)

    def _note_assignment(self, name: str, value: ast.expr) -> None:
        self._places[name] = self._place_of(value)
        if self._is_the_text(value):
            self.texts.add(name)
        else:
            self._values[name] = value

    def may_download(self) -> bool:
        return any(isinstance(node, ast.Await) or _name_of(node) in _CLIENTS for node in self._nodes)

    # Patterns on the response's text

    def _is_the_text(self, node: ast.AST) -> bool:
        match node:
            case ast.Attribute(holder, "text" | "body"):
                return _name_of(holder) in self._responses
            case ast.Call(ast.Attribute(text, method)):
                return method in _SAME_TEXT and self._is_the_text(text)
        return isinstance(node, ast.Name) and node.id in self.texts

    def calls_on_the_text(self) -> Iterator[ast.Call]:
        return (node for node in self._nodes if isinstance(node, ast.Call) and any(map(self._is_the_text, node.args)))

    def patterns(self) -> Iterator[TextPattern]:
        for call in self.calls_on_the_text():
            if _name_of(call.func) != "sub":  # what it gives is no match, but all the rest
                yield from self._patterns_in(call, is_literal=False)
        for node in self._nodes:
            match node:
                case ast.Call(ast.Attribute(text, method)) if method in _SEEKS_A_STRING and self._is_the_text(text):
                    yield from self._patterns_in(node, is_literal=True)
                case ast.Compare(_, _, [text]) if self._is_the_text(text):
                    yield from self._patterns_in(node, is_literal=True)

    def _patterns_in(self, use: ast.AST, is_literal: bool) -> Iterator[TextPattern]:
        takes_first = not isinstance(use, ast.Call) or _name_of(use.func) in _TAKES_FIRST
        constants = self._constants_in(use)
        flags = sum({constant for constant in constants if isinstance(constant, re.RegexFlag)})
        for constant in constants:
            if pattern := _compiled(constant, flags, is_literal):
                yield TextPattern(pattern, takes_first)

    def _constants_in(self, expression: ast.AST) -> list[object]:
        """Those that it names, and those that its variables were set from."""
        parts = list(ast.walk(expression))
        for variable in self._values.keys() & {part.id for part in parts if isinstance(part, ast.Name)}:
            parts += ast.walk(self._values[variable])
        return list(map(self._constant, parts))

    def _constant(self, node: ast.AST) -> object:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._globals.get(name)
            case ast.Attribute(ast.Name("re"), name):
                return getattr(re, name, None)
            case ast.Attribute(ast.Name("self" | "cls"), name):
                return getattr(self._spider, name, None)
        return None

    # Objects of JSON that are gone through

    def _place_of(self, node: ast.AST) -> tuple[str, ...]:
        """The last keys on the way to a value, as far as they are spelled out."""
        match node:
            case ast.Subscript(holder, ast.Constant(str(key))):
                return (*self._place_of(holder), key)
            case ast.Call(ast.Attribute(holder, "get"), [ast.Constant(str(key)), *_]):
                return (*self._place_of(holder), key)
            case ast.BoolOp(_, [value, *_]):
                return self._place_of(value)
            case ast.Name(name):
                return self._places.get(name, ())
        return ()

    def places_taken_whole(self) -> Iterator[tuple[str, ...]]:
        for node in self._nodes:
            match node:
                case ast.Call(ast.Attribute(whole, method)) if method in _GIVES_ALL_MEMBERS:
                    yield self._place_of(whole)
                case ast.Call(function, [whole, *_]) if _name_of(function) in _TAKES_ALL_MEMBERS:
                    yield self._place_of(whole)
                case ast.For(iter=whole) | ast.comprehension(iter=whole):
                    yield self._place_of(whole)
