"""Edits the code that takes a query's results: by their new positions, or with a pattern that cuts them."""

from __future__ import annotations

import ast

from .literals import Literal
from .queries import Order
from .sources import SourceFile, Span

_CUTTING = {"get": "re_first", "extract_first": "re_first", "getall": "re", "extract": "re"}


def cutting_edits(literal: Literal, pattern: str) -> dict[Span, str]:
    """The edits that turn `.get()` into `.re_first(pattern)`. Empty unless such a call follows the query at once."""
    file, string = literal.span.file, _node_of(literal)
    method = file.parents.get(file.parents[string]) if string else None
    if not isinstance(method, ast.Attribute) or method.attr not in _CUTTING:
        return {}
    call, stop = file.parents[method], file.span(method).stop
    if not isinstance(call, ast.Call) or file.text[stop] != "(":
        return {}
    joint = ", " if call.args or call.keywords else ""
    opening = f"{_CUTTING[method.attr]}({file.literal(pattern, literal.span)}{joint}"
    return {Span(file, stop - len(method.attr), stop + 1): opening}


def _node_of(literal: Literal) -> ast.AST | None:
    file = literal.span.file
    return next((node for node in file.strings if file.span(node) == literal.span), None)


def reordering_edits(literal: Literal, order: Order) -> dict[Span, str]:
    """The edits that take a query's results from their new positions.

    Empty unless the results are unpacked into names or taken by fixed indexes, in the function of the query.
    """
    file = literal.span.file
    edits: dict[Span, str] = {}
    for use in _uses(file, literal):
        match file.parents[use]:
            case ast.Subscript(slice=index):
                made = _with_new_index(file, index, order)
            case ast.Assign(targets=[ast.Tuple(elts=names) | ast.List(elts=names)]):
                made = _in_new_order(file, names, order)
            case _:
                continue
        if made is None:
            return {}
        edits |= made
    return edits


def _uses(file: SourceFile, literal: Literal) -> list[ast.AST]:
    """The expression that is made of the query's results, or else each use of the variable that holds it."""
    value = _node_of(literal)
    if value is None:
        return []
    while not isinstance(file.parents[value], ast.stmt | ast.Subscript):
        value = file.parents[value]
    match file.parents[value], file.function_at(literal.line):
        case ast.Assign(targets=[ast.Name(id=variable)]), ast.AST() as function:
            return [node for node in ast.walk(function) if _is_use_of(variable, node)]
    return [value]


def _is_use_of(variable: str, node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Load)


def _with_new_index(file: SourceFile, index: ast.expr, order: Order) -> dict[Span, str] | None:
    match index:
        case ast.Constant(value=int(old)):
            pass
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(from_end))):
            old = max(order.positions) + 1 - from_end
        case _:
            return None
    if old not in order.positions:
        return None
    is_unmoved = isinstance(index, ast.Constant) and order.positions[old] == old
    return {} if is_unmoved else {file.span(index): str(order.positions[old])}


def _in_new_order(file: SourceFile, names: list[ast.expr], order: Order) -> dict[Span, str] | None:
    """A result that the code has no name for goes to `_`."""
    if list(order.positions) != list(range(len(names))) or any(isinstance(name, ast.Starred) for name in names):
        return None
    spans = list(map(file.span, names))
    by_position = {order.positions[old]: span.text for old, span in enumerate(spans)}
    texts = [by_position.get(position, "_") for position in range(order.width)]
    last = len(spans) - 1
    return dict(zip(spans, [*texts[:last], ", ".join(texts[last:])], strict=True))
