"""Reads from a spider's source whether its loops and queries provide for a result that is not what they expect."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeGuard

from ..data.code import Habits

_GIVES_FIRST = frozenset({"get", "extract_first"})  # or else None
_FINDS_FIRST = frozenset({"select_one"})  # the same, of BeautifulSoup
_GIVES_ALL = frozenset({"getall", "extract"})
_QUERIES = frozenset({"css", "xpath", "select"})
_CONVERSIONS = frozenset({"int", "float", "Decimal", "strptime", "search", "match"})  # None makes them raise
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.With)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Source(NamedTuple):
    """One function of a spider."""

    tree: ast.AST
    constants_in: Callable[[ast.AST], Iterable[object]]  # that an expression in it names

    def strings_in(self, expression: ast.AST) -> set[str]:
        return {constant for constant in self.constants_in(expression) if isinstance(constant, str)}


def habits_of(sources: Sequence[Source]) -> Habits:
    generators = {node.name: node for source in sources for node in ast.walk(source.tree) if _is_generator(node)}
    loops, guarded, unchecked = set[str](), set[str](), set[str]()
    for source in sources:
        for members, is_guarded in _loops(source.tree, generators):
            loops |= source.strings_in(members)
            guarded |= source.strings_in(members) if is_guarded else set()
        unchecked.update(*map(source.strings_in, _unchecked_queries(source.tree)))
    return Habits(frozenset(loops), frozenset(guarded), frozenset(unchecked))


def _called(node: ast.AST) -> str:
    """The name of the function or method that a node calls; '' if it is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


def _has(node: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(inner, kinds) for inner in ast.walk(node))


def _is_generator(node: ast.AST) -> TypeGuard[ast.FunctionDef]:
    return isinstance(node, ast.FunctionDef) and _has(node, ast.Yield, ast.YieldFrom)


# Loops


def _loops(tree: ast.AST, generators: Mapping[str, ast.FunctionDef]) -> Iterator[tuple[ast.expr, bool]]:
    """What each loop goes through, and whether it may pass over a member. None of them counts on positions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.comprehension) and not _counts_on_positions(node):
            yield node.iter, bool(node.ifs)
        elif isinstance(node, ast.For) and not _counts_on_positions(node):
            helpers = [generators[name].body for name in map(_called, ast.walk(node)) if name in generators]
            yield node.iter, any(map(_may_pass_over, (node.body, *helpers)))


def _counts_on_positions(loop: ast.For | ast.comprehension) -> bool:
    """Whether it pairs its members with those of another list, or takes every nth."""
    if any(isinstance(node, ast.Slice) and node.step for node in ast.walk(loop.iter)):
        return True
    if _called(loop.iter) == "enumerate":
        return any(isinstance(node, ast.Subscript) and _has(node.slice, ast.Name) for node in ast.walk(loop))
    return _called(loop.iter) in ("zip", "zip_longest", "range")


def _may_pass_over(body: Sequence[ast.stmt]) -> bool:
    """Whether a test or a handler can cut a body short, or stands around its last step."""
    guards = list(filter(_is_a_guard, body))
    return body[-1] in guards or any(_has(guard, ast.Continue, ast.Break, ast.Return) for guard in guards)


def _is_a_guard(statement: ast.stmt) -> bool:
    """A filter such as `start < today` is none, as it needs a record to have its values."""
    if not isinstance(statement, ast.If):
        return isinstance(statement, ast.Try | ast.With)
    return not _has(statement.test, *_ORDERINGS) or "len" in map(_called, ast.walk(statement.test))


# Queries


def _unchecked_queries(tree: ast.AST) -> Iterator[ast.expr]:
    """The text of each query without whose result a function is sure to raise."""
    in_branches = {inner for node in ast.walk(tree) if isinstance(node, _BRANCHES) for inner in ast.walk(node)}
    named_there = {node.id for node in in_branches if isinstance(node, ast.Name)}
    values = {name: value for name, value in _assignments(tree) if name not in named_there}
    for node in ast.walk(tree):
        if node not in in_branches:
            yield from _queries_needed_by(node, values)


def _assignments(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], value):
                yield name, value


def _queries_needed_by(node: ast.AST, values: Mapping[str, ast.expr]) -> Iterator[ast.expr]:
    """`values` are those of the variables that are never tested."""

    def value_of(part: ast.expr) -> ast.expr:
        return values.get(part.id, part) if isinstance(part, ast.Name) else part

    match node:
        case ast.Attribute(holder):
            yield from _query_of_first(value_of(holder))
        case ast.Subscript(holder, ast.Constant()):
            yield from _query_of_all(value_of(holder))
        case ast.Call(_, arguments) if _called(node) in _CONVERSIONS:
            yield from (query for argument in arguments for query in _query_of_first(value_of(argument)))


def _query_of_first(value: ast.expr) -> Iterator[ast.expr]:
    """For an expression that gives a query's first result, and has no default."""
    match value:
        case ast.Call(ast.Attribute(results, method), [], []) if method in _GIVES_FIRST:
            yield from _query_of_all(results)
        case ast.Call(ast.Attribute(_, method), [query]) if method in _FINDS_FIRST:
            yield query


def _query_of_all(value: ast.expr) -> Iterator[ast.expr]:
    """For an expression that gives a list of a query's results."""
    match value:
        case ast.Call(ast.Attribute(results, method), []) if method in _GIVES_ALL:
            yield from _query_of_all(results)
        case ast.Call(ast.Attribute(_, method), [query, *_]) if method in _QUERIES:
            yield query
