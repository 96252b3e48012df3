"""The spider's functions as syntax trees, and where each stood when an exception passed through it."""

from __future__ import annotations

import ast
import linecache
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from inspect import getattr_static, unwrap
from itertools import dropwhile, islice
from types import CodeType, FunctionType, TracebackType
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef
IsOwn = Callable[[str], bool]  # whether a module, by its name, is of the spider's project
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")  # parts of a function with frames of their own
_DEEPEST = 6  # calls that are followed; more are most likely a recursion


class CannotTell(Exception):
    """The code does not show what the callback has seen, or what it would do with the rest."""


@dataclass(eq=False)
class Scope:
    """One call of one of the spider's functions."""

    function: Function
    globals: Mapping[str, Any]
    is_own: IsOwn
    locals: Mapping[str, Any]  # as the exception left them; of a call that it did not pass through, only `self`
    caller: Scope | None = None
    call: ast.Call | None = None  # in the caller
    spot: ast.AST | None = None  # what it was doing when the exception came
    callee: Scope | None = field(default=None, repr=False)  # where that came from

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.function) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """A node, and those that hold it."""
        yield node
        while node in self.parents:
            yield (node := self.parents[node])

    @cached_property
    def parameters(self) -> list[str]:
        arguments = self.function.args
        return [argument.arg for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]

    @cached_property
    def stores(self) -> dict[str, list[ast.expr]]:
        """Where each variable is set, by its spelling: `rows`, or `self.rows`."""
        stores: dict[str, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(self.function):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                stores[ast.unparse(node)].append(node)
        return dict(stores)

    def assigned(self, target: ast.AST) -> ast.expr | None:
        """The expression after the `=`, if that is how a target is set."""
        statement = self.parents[target]
        return statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None

    def definition(self, name: str) -> ast.expr | None:
        """The expression that a variable stands for, if it is set only once."""
        stores = self.stores.get(name, [])
        return self.assigned(stores[0]) if len(stores) == 1 and name not in self.parameters else None

    @cached_property
    def arguments(self) -> dict[str, ast.expr]:
        """The caller's expression for each parameter."""
        if self.call is None or any(isinstance(argument, ast.Starred) for argument in self.call.args):
            return {}
        names = [name for name in self.parameters if name not in ("self", "cls")]
        by_keyword = {keyword.arg: keyword.value for keyword in self.call.keywords if keyword.arg}
        given = dict(zip(names, self.call.args, strict=False)) | by_keyword
        return {name: argument for name, argument in given.items() if name not in self.stores}

    @property
    def depth(self) -> int:
        return self.caller.depth + 1 if self.caller else 0

    def called(self, call: ast.Call) -> Scope | None:
        """The scope of a call, if that is of a function or a method of the spider's."""
        if self.callee and self.callee.call is call:
            return self.callee
        function = self._function(call.func)
        if not isinstance(function, FunctionType) or not self.is_own(function.__module__):
            return None
        if self.depth >= _DEEPEST:
            raise CannotTell
        known = {"self": self.locals.get("self")}
        return Scope(_tree_of(function.__code__), function.__globals__, self.is_own, known, self, call)

    def _function(self, name: ast.expr) -> object:
        match name:
            case ast.Name(id=word):
                found = self.globals.get(word)
            case ast.Attribute(value=ast.Name(id=owner), attr=word):
                found = getattr_static(self.locals.get(owner, self.globals.get(owner)), word, None)
            case _:
                return None
        found = found.__func__ if isinstance(found, staticmethod | classmethod) else found
        return unwrap(found) if isinstance(found, FunctionType) else None


def own_steps(error: BaseException, is_own: IsOwn) -> list[TracebackType]:
    """The steps of a traceback from the callback inwards, as far as they are the spider's own."""
    steps, step = [], error.__traceback__
    while step:
        steps.append((step, is_own(step.tb_frame.f_globals.get("__name__", ""))))
        step = step.tb_next
    own = []
    for step, is_spiders in dropwhile(lambda pair: not pair[1], steps):
        if not is_spiders:
            break
        own.append(step)
    return own


def scopes_of(error: BaseException, is_own: IsOwn) -> list[Scope]:
    """From the callback inwards, as far as each function plainly calls the next."""
    scopes: list[Scope] = []
    for step in own_steps(error, is_own):
        frame, caller = step.tb_frame, scopes[-1] if scopes else None
        if caller and frame.f_code.co_name in _COMPREHENSIONS:
            caller.locals, caller.spot = {**caller.locals, **frame.f_locals}, _spot(caller.function, step)
            continue
        call = _call_at(caller.spot, frame.f_code.co_name) if caller else None
        if caller and not call:  # a lambda, or a function that `map` has called
            break
        function = _tree_of(frame.f_code)
        scope = Scope(function, frame.f_globals, is_own, dict(frame.f_locals), caller, call, _spot(function, step))
        if caller:
            caller.callee, caller.spot = scope, call
        scopes.append(scope)
    return scopes


def _call_at(spot: ast.AST | None, name: str) -> ast.Call | None:
    """The call of the function with this name, or else the one whose generator or coroutine is being run."""
    if isinstance(spot, ast.For | ast.AsyncFor):
        spot = spot.iter
    if isinstance(spot, ast.YieldFrom | ast.Await) and isinstance(spot.value, ast.Call):
        spot = spot.value
    calls = (node for node in ast.walk(spot) if isinstance(node, ast.Call)) if spot else ()
    return next((call for call in calls if name_of(call) == name or _passes_all_on(call)), None)


def _passes_all_on(call: ast.Call) -> bool:
    """Whether it is like a decorator's `function(*args, **kwargs)`."""
    return any(keyword.arg is None for keyword in call.keywords) and isinstance(call.func, ast.Name)


def name_of(call: ast.Call) -> str:
    """That of the function or the method."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def start_of(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def _spot(function: Function, step: TracebackType) -> ast.AST:
    """The smallest part of a function that holds the instruction at which it stopped."""
    position: Any = next(islice(step.tb_frame.f_code.co_positions(), step.tb_lasti // 2, None))
    if None in position:
        raise CannotTell
    line, last_line, column, end = position
    parts = (node for node in ast.walk(function) if isinstance(node, ast.stmt | ast.expr))
    holders = [part for part in parts if start_of(part) <= (line, column) and (last_line, end) <= end_of(part)]
    if not holders:
        raise CannotTell
    return holders[-1]


def _tree_of(code: CodeType) -> Function:
    functions = _functions_in("".join(linecache.getlines(code.co_filename)))
    if (code.co_name, code.co_firstlineno) not in functions:  # it has no source, or that has been edited since
        raise CannotTell
    return functions[code.co_name, code.co_firstlineno]


@lru_cache(maxsize=16)
def _functions_in(source: str) -> dict[tuple[str, int], Function]:
    """By name and first line, which is that of the first decorator."""
    try:
        functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, Function)]
    except SyntaxError:
        return {}
    return {(node.name, min(start_of(part)[0] for part in (node, *node.decorator_list))): node for node in functions}
