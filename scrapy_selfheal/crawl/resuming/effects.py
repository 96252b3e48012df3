"""What a part of the spider's code does besides working out values, as far as its source shows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .scopes import Scope, name_of

_LOGGING = re.compile(r"(.*\.)?_?(log|logger|logging)(\.\w+)?|print|warnings\.warn", re.IGNORECASE)
# Calls that do something even where their result is used. Any call whose result is not used is made for its effect.
_CHANGING = ("pop", "popleft", "setdefault", "write", "send", "execute", "insert", "save", "create", "post", "put")
_REACHING_OUT = re.compile(r"open|next|(.*\.)?(urlopen|(requests|httpx|session|client)\.\w+)")
_BY_MEMBER = ("append", "extend", "add", "update", "get", "setdefault", "sort")
_CLOCKS_AND_DICE = ("now", "utcnow", "time", "time_ns", "monotonic", "uuid1", "uuid4", "random", "randint")


@dataclass
class Effects:
    yields: bool = False
    lasts: bool = False  # it changes something that outlives the callback: a counter of the spider's, a database
    varies: bool = False  # it gives other values each time
    filled: set[str] = field(default_factory=set)  # the function's own lists, dicts and such that it adds to


def effects_of(nodes: Iterable[ast.AST], scope: Scope) -> Effects:
    """Those of some nodes, and of the spider's functions that they call."""
    effects = Effects()
    for node in nodes:
        effects.yields |= isinstance(node, ast.Yield | ast.YieldFrom)
        if isinstance(node, ast.Call):
            effects.varies |= name_of(node) in _CLOCKS_AND_DICE
            _add_call(effects, node, scope)
        else:
            _add_statement(effects, node, scope)
    return effects


def _add_call(effects: Effects, call: ast.Call, scope: Scope) -> None:
    if is_logging(call) or name_of(call) == "sleep":
        return
    if called := scope.called(call):
        inner = effects_of(ast.walk(called.function), called)
        effects.lasts |= inner.lasts
        effects.varies |= inner.varies
        for name in inner.filled & called.arguments.keys():
            _add_change(effects, called.arguments[name], scope)
    elif isinstance(scope.parents[call], ast.Await) or _REACHING_OUT.fullmatch(ast.unparse(call.func)):
        effects.lasts = True
    elif isinstance(scope.parents[call], ast.Expr) or name_of(call) in _CHANGING:
        _add_change(effects, getattr(call.func, "value", call.func), scope)


def _add_statement(effects: Effects, node: ast.AST, scope: Scope) -> None:
    match node:
        case ast.Global() | ast.Nonlocal():
            effects.lasts = True
        case ast.AugAssign(target=ast.Attribute() | ast.Subscript() as target):
            _add_change(effects, target, scope)
        case ast.Assign(targets=[ast.Attribute() | ast.Subscript() as target], value=value):
            if ast.unparse(target) in map(ast.unparse, ast.walk(value)):
                effects.lasts = True
            elif isinstance(target, ast.Subscript) and _is_own(variable_of(target), scope):
                effects.filled.add(variable_of(target))  # to set another's key twice does no harm


def _add_change(effects: Effects, changed: ast.expr, scope: Scope) -> None:
    if _is_own(variable := variable_of(changed), scope):
        effects.filled.add(variable)
    else:
        effects.lasts = True


def variable_of(node: ast.expr) -> str:
    """`found` for `found[day]` and `found.get(day)`."""
    match node:
        case ast.Subscript(value=holder) | ast.Call(func=ast.Attribute(value=holder, attr="get" | "setdefault")):
            return variable_of(holder)
    return ast.unparse(node)


def _is_own(variable: str, scope: Scope) -> bool:
    """Whether it holds something that this run of the callback has made."""
    if scope.caller and variable in scope.arguments:
        return _is_own(variable_of(scope.arguments[variable]), scope.caller)
    values = list(filter(None, map(scope.assigned, scope.stores.get(variable, ()))))
    return bool(values) and not any(map(_is_borrowed, values))


def _is_borrowed(value: ast.expr) -> bool:
    return isinstance(value, ast.Name | ast.Attribute) or variable_of(value) != ast.unparse(value)


def is_logging(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(_LOGGING.fullmatch(ast.unparse(node.func)))


def loads(variable: str, nodes: Iterable[ast.AST], scope: Scope) -> Iterator[ast.expr]:
    """Where a variable is read, other than for the log."""
    for node in nodes:
        is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        if is_read and ast.unparse(node) == variable and not any(map(is_logging, scope.around(node))):
            assert isinstance(node, ast.expr)
            yield node


def is_taken_one_by_one(node: ast.AST, scope: Scope) -> bool:
    """Whether a collection is only handed on, looped over or looked up in. Then no value rests on its being whole."""
    match parent := scope.parents[node]:
        case ast.Return() | ast.YieldFrom():
            return not (scope.caller and scope.call) or is_taken_one_by_one(scope.call, scope.caller)
        case ast.Await() | ast.Call(func=ast.Name(id="list" | "sorted")) | ast.Attribute(attr="values" | "items"):
            return is_taken_one_by_one(parent, scope)
        case ast.Call(func=function, args=[]):
            return function is node and is_taken_one_by_one(parent, scope)
        case ast.Assign(targets=[ast.Name() | ast.Attribute() as target]):
            return is_only_taken_one_by_one(ast.unparse(target), scope)
        case ast.Subscript(slice=key):
            return not isinstance(key, ast.Constant | ast.UnaryOp | ast.Slice)  # a position, or a field of one item
        case ast.Attribute(attr=method):
            has_default = method == "get" and len(getattr(scope.parents[parent], "args", ())) > 1
            return method in _BY_MEMBER and not has_default
    return isinstance(parent, ast.For | ast.AsyncFor | ast.Expr | ast.If)


def is_only_taken_one_by_one(variable: str, scope: Scope) -> bool:
    if variable in scope.parameters:  # its owner may do anything with it
        return False
    return all(is_taken_one_by_one(use, scope) for use in loads(variable, ast.walk(scope.function), scope))
