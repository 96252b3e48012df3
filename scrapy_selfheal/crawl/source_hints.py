"""Reads what a spider's functions assign to each key of an item, without running them, as hints for labelling."""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from inspect import getsource
from textwrap import dedent
from types import FunctionType, ModuleType
from typing import Any

from itemadapter import ItemAdapter

from ..labelling.hints import Hint, Table, Use
from ..values.fields import OMITTED
from ..values.packing import pack, type_name
from .item_classes import defaults_of

UNKNOWN: Any = object()

GETTERS = ("get", "extract_first", "re_first")
_TIDYING = ("strip", "lstrip", "rstrip", "lower", "upper", "title", "capitalize")
_NUMBERS: dict[str, Any] = {"int": int, "float": float}
_LARGEST_TABLE = 30
_MOST_HOPS = 6  # from a name to the name that it was assigned from

_LOADER_VALUES = ("add_value", "replace_value")
_LOADER_SELECTORS = ("add_css", "add_xpath", "replace_css", "replace_xpath")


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
            member = next((vars(holder)[node.attr] for holder in holders if node.attr in vars(holder)), UNKNOWN)
            return member.__func__ if isinstance(member, staticmethod | classmethod) else member
        return UNKNOWN

    def literal(self, node: ast.AST, depth: int = 0) -> Any:
        """The value of an expression that is the same in every crawl, else UNKNOWN."""
        if len(choices := self._choices(node)) == 1 and depth < _MOST_HOPS:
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
        if depth > _MOST_HOPS:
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
            defaults = [keyword.value for keyword in node.keywords if keyword.arg == "default"] + positional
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


_USES: dict[str, Use] = {
    **dict.fromkeys(("css", "xpath", "add_css", "add_xpath", "replace_css", "replace_xpath"), "page"),
    **dict.fromkeys(("now", "utcnow", "today", "time", "uuid1", "uuid4", "hexdigest"), "clock"),
    **dict.fromkeys(("strptime", "strftime", "isoformat"), "date"),
    **dict.fromkeys(("int", "float", "Decimal", "replace", "sub", "re_first"), "number"),
    "lower": "lower",
    "upper": "upper",
    "title": "title",
    "capitalize": "capitalize",
}


@dataclass
class Assignment:
    scope: Scope
    key: str
    value: ast.AST
    holder: object = None  # tells the items of one function apart: their class or their keys
    conditional: bool = False
    by_loader: bool = False

    @cached_property
    def literal(self) -> Any:
        value = self.scope.literal(self.value)
        # An empty list or dict is there to be filled.
        return value if all(map(is_plain, _members(value))) and value not in ([], {}) else UNKNOWN


def _members(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set) else [value]


class Assignments:
    def __init__(self, functions: Iterable[FunctionType], spider: type, classes: Iterable[type]) -> None:
        self._defaults = [pair for cls in classes for pair in defaults_of(cls).items()]
        self._scopes = {function: scope for function in functions if (scope := Scope.of(function, spider))}
        self._by_key: dict[str, list[Assignment]] = defaultdict(list)
        for scope in self._scopes.values():
            for entry in _assignments(scope, scope.tree, None):
                self._by_key[entry.key].append(entry)

    @cached_property
    def hints(self) -> dict[str, Hint]:
        # What no code assigns keeps the default of its class.
        unset = {key: Hint(key, (pack(value),), uses=("computed",)) for key, value in self._defaults if is_plain(value)}
        return unset | {key: self._hint(key, assigned) for key, assigned in self._by_key.items()}

    @cached_property
    def set_directly(self) -> frozenset[str]:
        """The keys that the code sets without an item loader."""
        return frozenset(key for key, own in self._by_key.items() if not any(entry.by_loader for entry in own))

    @cached_property
    def kinds(self) -> dict[str, frozenset[str]]:
        """Keys such as 'type', by which one function tells its dicts apart, with their values."""
        kinds = {}
        for key, assigned in self._by_key.items():
            for own in _by_function(assigned):
                names = frozenset(entry.literal for entry in own if isinstance(entry.literal, str))
                if len(names) > 1 and all(_is_fixed(entry, own) for entry in own):
                    kinds[key] = names
        return kinds

    def _hint(self, key: str, assigned: list[Assignment]) -> Hint:
        groups = _by_function(assigned)
        fixed = [entry for own in groups for entry in own if _is_fixed(entry, own)]
        if any(entry.conditional for entry in assigned):
            fixed = []
        absences = {_absent(own) for own in groups if not all(_is_fixed(entry, own) for entry in own)}
        nodes = [pair for entry in assigned for pair in self._reached(entry.scope, entry.value)]
        uses = {_USES[name] for _, node in nodes if (name := called(node)) in _USES}
        if any(isinstance(node, ast.Attribute) and node.attr == "url" for _, node in nodes):
            uses.add("url")
        if len(fixed) < len(assigned):
            uses.add("computed")
        texts = [scope.literal(node) for scope, node in nodes if isinstance(node, ast.Constant | ast.Name)]
        formats = {text for text in texts if isinstance(text, str) and text.count("%") > 1 and "date" in uses}
        return Hint(
            key,
            fixed=tuple(sorted({pack(value) for entry in fixed for value in _members(entry.literal)})),
            absent=absences.pop() if len(absences) == 1 else "",
            uses=tuple(sorted(uses)),
            tables=tuple(dict.fromkeys(table for scope, node in nodes if (table := scope.table(node)))),
            date_formats=tuple(sorted(formats)),
        )

    def _reached(self, scope: Scope, value: ast.AST) -> Iterator[tuple[Scope, ast.AST]]:
        """The nodes that go into a value, those of the project's helper functions too."""
        for node in scope.closure(value):
            yield scope, node
            helper = scope.outer(node.func) if isinstance(node, ast.Call) else None
            if isinstance(helper, FunctionType) and (inner := self._scopes.get(helper)):
                yield from ((inner, part) for part in ast.walk(inner.tree))


def _by_function(assigned: Sequence[Assignment]) -> list[list[Assignment]]:
    groups: dict[Scope, list[Assignment]] = defaultdict(list)
    for entry in assigned:
        groups[entry.scope].append(entry)
    return list(groups.values())


def _is_fixed(one: Assignment, own: Sequence[Assignment]) -> bool:
    """Whether a literal is all that its function ever gives this key of this kind of item."""
    rivals = [entry for entry in own if entry.holder == one.holder or None in (entry.holder, one.holder)]
    agree = (rival.literal == one.literal and not rival.conditional for rival in rivals)
    return one.literal is not UNKNOWN and all(agree)


def _absent(own: Sequence[Assignment]) -> str:
    if any(entry.by_loader for entry in own):
        return OMITTED
    always = [entry for entry in own if not entry.conditional]
    if always:
        values = [entry.scope.fallback(entry.value) if entry.literal is UNKNOWN else entry.literal for entry in always]
    else:  # set in the branches of a condition, of which the last may give the default
        values = [entry.literal for entry in own[1:][-1:]]
    if not all(map(is_plain, values)) or len(forms := set(map(pack, values))) > 1:
        return ""
    return forms.pop() if forms else OMITTED


def _assignments(scope: Scope, node: ast.AST, branch: ast.AST | None) -> Iterator[Assignment]:
    """`branch` is the innermost condition around the node."""
    if isinstance(node, ast.Dict):
        keys = [scope.literal(key) if key else None for key in node.keys]
        holder = frozenset(key for key in keys if isinstance(key, str))
        pairs = zip(keys, node.values, strict=True)
        yield from (Assignment(scope, key, value, holder) for key, value in pairs if isinstance(key, str))
    elif isinstance(node, ast.Assign | ast.AugAssign):
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            yield from _stored(scope, target, node.value if isinstance(node, ast.Assign) else node, branch)
    elif isinstance(node, ast.Call):
        yield from _passed(scope, node, branch)
        if called(node) == "update":
            return
    inner = node if isinstance(node, ast.If | ast.IfExp | ast.Try | ast.Match) else branch
    for child in ast.iter_child_nodes(node):
        yield from _assignments(scope, child, inner)


def _stored(scope: Scope, target: ast.expr, value: ast.AST, branch: ast.AST | None) -> Iterator[Assignment]:
    if isinstance(target, ast.Subscript | ast.Attribute) and getattr(target.value, "id", "") != "self":
        key = target.attr if isinstance(target, ast.Attribute) else scope.literal(target.slice)
        if isinstance(key, str):
            yield Assignment(scope, key, value, conditional=_may_be_skipped(target.value, branch))


def _passed(scope: Scope, call: ast.Call, branch: ast.AST | None) -> Iterator[Assignment]:
    name, owner = called(call), getattr(call.func, "value", call.func)
    keywords = [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
    if name in (*_LOADER_VALUES, *_LOADER_SELECTORS, "setdefault"):
        if len(call.args) > 1 and isinstance(key := scope.literal(call.args[0]), str):
            value = call if name in _LOADER_SELECTORS else call.args[1]
            skipped = name == "setdefault" or _may_be_skipped(owner, branch)
            yield Assignment(scope, key, value, conditional=skipped, by_loader=name != "setdefault")
    elif name == "update":
        updates = [entry for argument in call.args for entry in _assignments(scope, argument, None)]
        updates += [Assignment(scope, key, value) for key, value in keywords]
        yield from (replace(entry, holder=None, conditional=_may_be_skipped(owner, branch)) for entry in updates)
    elif name not in GETTERS:
        made = scope.outer(call.func)
        if isinstance(made, type) and ItemAdapter.is_item_class(made):
            keywords += zip(ItemAdapter.get_field_names_from_class(made) or (), call.args, strict=False)
        holder = frozenset(key for key, _ in keywords) if name == "dict" else name
        yield from (Assignment(scope, key, value, holder) for key, value in keywords)


def _may_be_skipped(item: ast.AST, branch: ast.AST | None) -> bool:
    """Whether an item can exist without the code under a condition having run."""
    names = {node.id for node in ast.walk(item) if isinstance(node, ast.Name)}
    return branch is not None and not any(
        isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in names for node in ast.walk(branch)
    )
