"""Which of a request's `meta` and `cb_kwargs` its callback uses, as the project's source code shows."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from inspect import getsource, unwrap
from textwrap import dedent
from types import FunctionType, ModuleType
from typing import Any

from scrapy import Request, Spider

from .compat import compiled_rules
from .function_words import closure_values

_CHOOSE_THE_CALLBACK = frozenset({"rule", "selfheal_page_type"})  # meta keys that Scrapy and the add-on read
_LOOKUPS = frozenset({"get", "pop", "setdefault"})
_NOT_THE_PROJECT = frozenset({"scrapy", "builtins"})


@dataclass(frozen=True)
class Inputs:
    """The keys that a callback uses. None stands for all, where the code does not show which."""

    meta: frozenset[str] | None = None
    arguments: frozenset[str] | None = None

    def uses_meta(self, key: str) -> bool:
        return self.meta is None or key in self.meta or key in _CHOOSE_THE_CALLBACK

    def uses_argument(self, key: str) -> bool:
        return self.arguments is None or key in self.arguments


class _Unreadable(Exception):
    """There is no telling what some code may call."""


def inputs_of(request: Request, spider: Spider) -> Inputs:
    callback = _function_behind(request.callback or spider.parse)
    if not isinstance(callback, FunctionType):
        return Inputs()
    # Objects that the spider has made for itself may be handed the response too.
    helpers: list[Any] = [type(value) for value in vars(spider).values()]
    if compiled_rules(spider):
        helpers += _hooks_of_rules(spider)
    elif _package(callback) in _NOT_THE_PROJECT:  # as in a feed's spider, where Scrapy's callback calls the project's
        return Inputs()
    return _inputs(callback, frozenset(helpers), type(spider))  # type: ignore[arg-type]


def _hooks_of_rules(spider: Spider) -> list[FunctionType]:
    """The functions to which a CrawlSpider hands its responses."""
    hooks = [hook for rule in compiled_rules(spider) for hook in (rule.callback, rule.process_request)]
    hooks += [getattr(spider, name, None) for name in ("parse_start_url", "process_results")]
    return [function for function in map(_function_behind, hooks) if isinstance(function, FunctionType)]


@lru_cache(maxsize=256)
def _inputs(callback: FunctionType, helpers: frozenset[Any], spider_class: type) -> Inputs:
    try:
        trees = list(_reached([callback, *helpers], spider_class))
        parameters = _parameters_used(unwrap(callback))
    except _Unreadable:
        return Inputs()
    meta, arguments = _keys_read(trees, "meta"), _keys_read(trees, "cb_kwargs")
    if arguments is None or parameters is None:
        return Inputs(meta, None)
    return Inputs(meta, arguments | parameters)


def _package(code: Any) -> str:
    return str(code.__module__).partition(".")[0]


def _function_behind(member: Any) -> Any:
    """The function of a method of any kind, a property, or a field of a page object."""
    for attribute in ("__func__", "fget", "func", "original_method"):
        if callable(function := getattr(member, attribute, None)):
            return function
    return member


def _tree_of(function: FunctionType) -> ast.AST:
    try:
        # Given the function itself, `getsource` would skip a decorator's wrapper, which gets the response too.
        return ast.parse(dedent(getsource(function.__code__)))
    except (OSError, SyntaxError, TypeError) as error:
        raise _Unreadable from error


def _reached(starts: list[Any], spider_class: type) -> Iterator[ast.AST]:
    """The source of some functions and classes, and of all the project's code that they name."""
    bases = [base for base in spider_class.__mro__ if _package(base) not in _NOT_THE_PROJECT]
    packages = {_package(code) for code in (*bases, starts[0])} - _NOT_THE_PROJECT
    waiting = list(starts)
    seen = set(map(id, bases))  # of the spider's methods, only those count that are named
    while waiting:
        code = waiting.pop()
        if id(code) in seen or not isinstance(code, FunctionType | type) or _package(code) not in packages:
            continue
        seen.add(id(code))
        if isinstance(code, type):
            waiting += [*code.__bases__, *map(_function_behind, vars(code).values())]
        else:
            tree = _tree_of(code)
            yield tree
            waiting += _callees_of(tree, code, bases)


def _callees_of(tree: ast.AST, function: FunctionType, bases: Sequence[type]) -> list[Any]:
    """What a function may call, but for the callbacks of its requests: those run on other pages."""
    nodes = list(ast.walk(tree))
    later = _methods_given_as_callbacks(nodes)
    values = list(closure_values(function))
    for node in nodes:
        if node not in later:
            values += _meanings(node, function.__globals__, bases)
    return [callee for value in values for callee in _callees_in(value)]


def _methods_given_as_callbacks(nodes: Sequence[ast.AST]) -> set[ast.AST]:
    given = (node.value for node in nodes if isinstance(node, ast.keyword) and node.arg in ("callback", "errback"))
    return {value for value in given if isinstance(value, ast.Attribute)}


def _meanings(node: ast.AST, variables: Mapping[str, Any], bases: Sequence[type]) -> list[Any]:
    """What a name or an attribute may stand for. `variables` are those of its module."""
    match node:
        case ast.Import() | ast.ImportFrom():
            raise _Unreadable
        case ast.Name(id="getattr"):  # it may pick any method
            return [member for base in bases for member in vars(base).values()]
        case ast.Name(id=name):
            return [variables.get(name)]
        case ast.Attribute(value=holder, attr=name):
            members = [vars(base).get(name) for base in bases]
            if isinstance(holder, ast.Name) and isinstance(module := variables.get(holder.id), ModuleType):
                members.append(vars(module).get(name))
            return members
    return []


def _callees_in(value: Any) -> Iterator[Any]:
    """A function, the class of an object, or those in a table of them."""
    members = [value]
    if isinstance(value, dict | list | tuple):
        members = list(value.values() if isinstance(value, dict) else value)
    for member in members:
        yield from (_function_behind(member), type(member))


def _parameters_used(callback: FunctionType) -> frozenset[str] | None:
    """The names that a callback uses. None if it uses its `**kwargs`, or all its variables at once."""
    nodes = list(ast.walk(_tree_of(callback)))
    names = frozenset(node.id for node in nodes if isinstance(node, ast.Name))
    catch_alls = {node.kwarg.arg for node in nodes if isinstance(node, ast.arguments) and node.kwarg}
    return names if names.isdisjoint({*catch_alls, "locals", "vars"}) else None


def _keys_read(trees: Sequence[ast.AST], attribute: str) -> frozenset[str] | None:
    """The keys that are looked up in `response.meta`, or in another such dict. None if one is used in another way."""
    keys: set[str] = set()
    for tree in trees:
        parents = {child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)}
        for use in _uses_of(tree, attribute, parents):
            parent = parents[use]
            if isinstance(parent, ast.keyword) and parent.arg == attribute:  # it is sent on with the next request
                continue
            key = _key_looked_up(use, parent, parents.get(parent))
            if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
                return None
            keys.add(key.value)
    return frozenset(keys)


def _uses_of(tree: ast.AST, attribute: str, parents: dict[ast.AST, ast.AST]) -> Iterator[ast.AST]:
    """Where an attribute is used, be it by way of a variable as in `meta = response.meta`."""
    variables = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr == attribute:
            match parents[node]:
                case ast.Assign(targets=[ast.Name(id=variable)]):
                    variables.add(variable)
                case _:
                    yield node
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in variables and isinstance(node.ctx, ast.Load):
            yield node


def _key_looked_up(use: ast.AST, parent: ast.AST, grandparent: ast.AST | None) -> ast.AST | None:
    """The key in `meta[key]`, `key in meta` and `meta.get(key)`."""
    match parent, grandparent:
        case ast.Subscript(value=holder, slice=key), _ if holder is use:
            return key
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]), _:
            return key
        case ast.Attribute(attr=method), ast.Call(args=[key, *_]) if method in _LOOKUPS:
            return key
    return None
