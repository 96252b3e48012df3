"""The words of a function's source that bear on its output: all but its docstrings, annotations and log lines."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from inspect import getsource
from types import FunctionType

from ..values.packing import pack, type_name

_LOG_METHODS = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical", "log"})
_STAT_METHODS = frozenset({"inc_value", "set_value", "max_value", "min_value"})
_UNSAID = frozenset({"annotation", "returns", "type_params", "ctx"})


@dataclass
class FunctionWords:
    """A word is a name or a packed literal."""

    outline: list[str] = field(default_factory=list)  # its syntax in order, without the names of its variables
    working: set[str] = field(default_factory=set)
    idle: set[str] = field(default_factory=set)  # those of its docstrings and log lines


def parsed_source(function: FunctionType) -> ast.AST | None:
    """None if it has no source that stands alone, as a lambda in the middle of a statement may not."""
    try:
        source = getsource(function.__code__)
        # Dedenting would change, or trip over, a string of several lines.
        return ast.parse(f"if 1:\n{source}" if source[0].isspace() else f"if 1:\n pass\n{source}")
    except (OSError, SyntaxError, TypeError):
        return None


def words_of(tree: ast.AST) -> FunctionWords:
    words = FunctionWords()
    variables: dict[str, int] = {}
    assigned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    pending = [tree]
    while pending:
        node = pending.pop()
        if _is_idle(node):
            words.idle.update(word for inner in ast.walk(node) for word in _own_words(inner))
            continue
        words.working.update(_own_words(node))
        words.outline.append(type(node).__name__)
        if isinstance(node, ast.Name) and node.id in assigned:
            words.outline.append(str(variables.setdefault(node.id, len(variables))))
        else:
            words.outline += (word for word in _own_words(node) if "://" not in word)
        pending += reversed(list(_children(node)))
    return words


def _children(node: ast.AST) -> Iterator[ast.AST]:
    for name, held in ast.iter_fields(node):
        if name not in _UNSAID:
            yield from (child for child in (held if isinstance(held, list) else [held]) if isinstance(child, ast.AST))


def _own_words(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.Attribute):
        yield node.attr
    elif isinstance(node, ast.keyword) and node.arg:
        yield pack(node.arg)
    elif isinstance(node, ast.Constant) and type_name(node.value) != "other":
        yield pack(node.value)


def _is_idle(node: ast.AST) -> bool:
    """Whether a statement only tells a person something."""
    if isinstance(node, ast.If):
        assigns = any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node.test))
        return not assigns and all(map(_is_idle, (*node.body, *node.orelse)))
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) or _is_log_call(node.value)
    return isinstance(node, ast.Pass)


def _is_log_call(node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if isinstance(node.func, ast.Attribute):
        return node.func.attr in _LOG_METHODS | _STAT_METHODS
    return isinstance(node.func, ast.Name) and node.func.id in ("print", "pprint")
