"""The words of a function's source that bear on its output: all but its docstrings, annotations and log lines."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import getsource
from types import FunctionType

from ..values.packing import pack, type_name

_LOG_METHODS = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical", "log"})
_TELLING_METHODS = _LOG_METHODS | {"inc_value", "set_value", "max_value", "min_value"}  # with those of the stats
_ADDRESS = re.compile(r"str:[A-Za-z][A-Za-z0-9+.-]*://")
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


def closure_values(function: FunctionType) -> Iterator[object]:
    """Those of the variables that it takes from the functions around it."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not bound yet
            yield cell.cell_contents


def words_of(tree: ast.AST) -> FunctionWords:
    """The words of a function's syntax tree.

    >>> words = words_of(ast.parse("print('hi'); size = len(page)"))
    >>> sorted(words.working), sorted(words.idle)
    (['len', 'page', 'size'], ['print', 'str:hi'])
    """
    words = FunctionWords()
    assigned = _variables_assigned(tree)
    numbers: dict[str, int] = {}  # of the variables, in the order in which they come
    pending = [tree]
    while pending:
        node = pending.pop()
        if _is_idle(node):
            words.idle.update(filter(None, map(_word_of, ast.walk(node))))
            continue
        words.outline.append(type(node).__name__)
        pending += reversed(_children(node))
        word = _word_of(node)
        if not word:
            continue
        words.working.add(word)
        if isinstance(node, ast.Name) and word in assigned:
            words.outline.append(str(numbers.setdefault(word, len(numbers))))
        elif not is_an_address(word):
            words.outline.append(word)
    return words


def is_an_address(word: str) -> bool:
    """Such a literal says where a spider goes, and not what it makes of a page.

    >>> is_an_address(pack("https://example.com/")), is_an_address(pack("//td[a/@href='https://example.com/']"))
    (True, False)
    """
    return _ADDRESS.match(word) is not None


def _variables_assigned(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _children(node: ast.AST) -> list[ast.AST]:
    children = []
    for name, held in ast.iter_fields(node):
        if name in _UNSAID:
            continue
        if isinstance(held, ast.AST):
            children.append(held)
        elif isinstance(held, list):
            children += [member for member in held if isinstance(member, ast.AST)]
    return children


def _word_of(node: ast.AST) -> str:
    """The name or the packed literal of the node itself, or ''."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    if isinstance(node, ast.keyword) and node.arg:
        return pack(node.arg)
    if isinstance(node, ast.Constant) and type_name(node.value) != "other":
        return pack(node.value)
    return ""


def _is_idle(node: ast.AST) -> bool:
    """Whether a statement only tells a person something."""
    if isinstance(node, ast.If):
        if not all(map(_is_idle, (*node.body, *node.orelse))):
            return False
        return not any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node.test))
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) or _is_log_call(node.value)
    return isinstance(node, ast.Pass)


def _is_log_call(node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if isinstance(node.func, ast.Attribute):
        return node.func.attr in _TELLING_METHODS
    return isinstance(node.func, ast.Name) and node.func.id in ("print", "pprint")
