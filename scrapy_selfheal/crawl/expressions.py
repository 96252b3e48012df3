"""What can be told of an expression in a spider's function without running it."""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from inspect import getsource
from textwrap import dedent
from types import FunctionType, ModuleType
from typing import Any

from ..labelling.hints import Table
from ..labelling.values import pack, type_name

UNKNOWN: Any = object()

GETTERS = ("get", "extract_first", "re_first")
_TIDYING = ("strip", "lstrip", "rstrip", "lower", "upper", "title", "capitalize")
_NUMBERS: dict[str, Any] = {"int": int, "float": float}
_LARGEST_TABLE = 30
_DEEPEST = 6


def called(node: ast.AST) -> str:
    """The name of the function or method that a node calls, or ''."""
    function = node.func if isinstance(node, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def is_plain(value: object) -> bool:
    return type_name(value) != "other"


class Scope:
    """One function of a spider, with what its local names stand for."""

    def __init__(self, function: FunctionType, spider: type, tree: ast.AST) -> None:
        self.function, self.tree, self._spider = function, tree, spider
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        self._derived: dict[str, list[ast.expr]] = defaultdict(list)  # loop variables and unpacked names
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign):
                for target in node.targets:
                    self._bind(target, node.value, whole=True)
            elif isinstance(node, ast.AnnAssign | ast.NamedExpr | ast.AugAssign) and node.value:
                self._bind(node.target, node.value, whole=not isinstance(node, ast.AugAssign))
            elif isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
                self._bind(node.target, node.iter, whole=False)
            elif isinstance(node, ast.arg):
                self._derived[node.arg] += []

    @classmethod
    def of(cls, function: FunctionType, spider: type) -> Scope | None:
        """None if the function's source is not to be had."""
        try:
            return cls(function, spider, ast.parse(dedent(getsource(function))))
        except (OSError, TypeError, SyntaxError, ValueError):
            return None

    def _bind(self, target: ast.expr, value: ast.expr, whole: bool) -> None:
        if isinstance(target, ast.Name):
            (self._assigned if whole else self._derived)[target.id].append(value)
        for member in getattr(target, "elts", ()):
            self._bind(member, value, whole=False)

    def _choices(self, node: ast.AST) -> list[ast.expr]:
        """The expressions that a local name may hold, if it only ever gets whole ones."""
        return self._assigned.get(node.id, []) if isinstance(node, ast.Name) and node.id not in self._derived else []

    def outer(self, node: ast.AST) -> Any:
        """The object that a global name, or an attribute of the spider's class, stands for."""
        if isinstance(node, ast.Name):
            if node.id in ("self", "cls"):
                return self._spider
            if node.id in self._assigned or node.id in self._derived:
                return UNKNOWN
            return self.function.__globals__.get(node.id, UNKNOWN)
        if isinstance(node, ast.Attribute) and isinstance(owner := self.outer(node.value), type | ModuleType):
            if isinstance(owner, type) and issubclass(owner, Enum):
                return owner.__members__.get(node.attr, UNKNOWN)
            holders = owner.__mro__ if isinstance(owner, type) else (owner,)
            found = next((vars(each)[node.attr] for each in holders if node.attr in vars(each)), UNKNOWN)
            return found.__func__ if isinstance(found, staticmethod | classmethod) else found
        return UNKNOWN

    def literal(self, node: ast.AST, depth: int = 0) -> Any:
        """The value of an expression that is the same in every crawl, else UNKNOWN."""
        if len(choices := self._choices(node)) == 1 and depth < _DEEPEST:
            return self.literal(choices[0], depth + 1)
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            value = self.outer(node)
        if isinstance(value, Enum):
            return value.value
        if isinstance(node, ast.Attribute) and self.outer(node.value) is self._spider:
            return UNKNOWN  # an argument of the spider may replace it
        if not isinstance(value, str | int | float):
            return UNKNOWN
        # A global with digits may be the day or the id of this run, unless the module spells it out.
        source = linecache.getlines(self.function.__code__.co_filename, self.function.__globals__)
        return value if not any(map(str.isdigit, str(value))) or str(value) in "".join(source) else UNKNOWN

    def fallback(self, node: ast.AST, depth: int = 0) -> Any:
        """What an expression gives where the page has nothing, if the code says."""
        if depth > _DEEPEST:
            return UNKNOWN
        if len(choices := self._choices(node)) == 1:
            return self.fallback(choices[0], depth + 1)
        if choices:  # price = None, then under a condition: price = ...
            return self.literal(min(choices, key=lambda choice: choice.lineno))
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
            return self._literal_or_fallback(node.values[-1], depth)
        if isinstance(node, ast.IfExp):
            flipped = self.literal(node.orelse) is UNKNOWN and self.literal(node.body) is not UNKNOWN
            return self.literal(node.body if flipped else node.orelse)
        return self._fallback_of_call(node, depth) if isinstance(node, ast.Call) else UNKNOWN

    def _literal_or_fallback(self, node: ast.AST, depth: int) -> Any:
        value = self.literal(node)
        return self.fallback(node, depth + 1) if value is UNKNOWN else value

    def _fallback_of_call(self, node: ast.Call, depth: int) -> Any:
        name, owner = called(node), getattr(node.func, "value", None)
        if name in GETTERS and owner:
            selects = name == "extract_first" or called(owner) in ("css", "xpath")
            positional = node.args[0 if selects and name != "re_first" else 1 :]
            defaults = [each.value for each in node.keywords if each.arg == "default"] + positional
            return self.literal(defaults[0]) if defaults else None
        if name == "join" and owner and isinstance(self.literal(owner), str):
            return ""
        if name in (*_TIDYING, "replace") and owner:
            inner = self.fallback(owner, depth + 1)
            if isinstance(inner, str) and (not inner or (name in _TIDYING and not node.args)):
                return getattr(inner, name)() if inner else ""
            return inner if name == "replace" and isinstance(inner, str) and inner.isdigit() else UNKNOWN
        if name in _NUMBERS and len(node.args) == 1:
            try:
                return _NUMBERS[name](self.fallback(node.args[0], depth + 1))
            except (TypeError, ValueError):
                return UNKNOWN
        return UNKNOWN

    def closure(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes of an expression, and of those that made the local names in it."""
        pending, seen = [node], set()
        while pending:
            for inner in ast.walk(pending.pop()):
                yield inner
                if isinstance(inner, ast.Name) and inner.id not in seen:
                    seen.add(inner.id)
                    pending += self._assigned.get(inner.id, []) + self._derived.get(inner.id, [])

    def table(self, node: ast.AST) -> Table:
        """The texts that a node maps to values: a dict, or a test for a phrase."""
        pairs = self.literal(node) if isinstance(node, ast.Dict) else self.outer(node)
        if isinstance(node, ast.Compare) and (phrase := self._phrase(node)):
            pairs = {phrase: isinstance(node.ops[0], ast.In | ast.Eq)}
        elif isinstance(node, ast.IfExp) and isinstance(node.test, ast.Compare) and (phrase := self._phrase(node.test)):
            pairs = {phrase: self.literal(node.body if isinstance(node.test.ops[0], ast.In | ast.Eq) else node.orelse)}
        if not isinstance(pairs, Mapping) or len(pairs) > _LARGEST_TABLE:
            return ()
        values = {key: value.value if isinstance(value, Enum) else value for key, value in pairs.items()}
        return tuple((key, pack(value)) for key, value in values.items() if isinstance(key, str) and is_plain(value))

    def _phrase(self, test: ast.Compare) -> str:
        sides = [test.left, test.comparators[0]][: 2 if isinstance(test.ops[0], ast.Eq | ast.NotEq) else 1]
        return next((text for side in sides if isinstance(text := self.literal(side), str)), "")
