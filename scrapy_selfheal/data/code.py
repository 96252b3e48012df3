"""The keys that a piece of code may look up."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

_PATH = re.compile(r"[.\[|{]")
_OTHER_QUERY = re.compile(r"::|//|^/")
_WORD = re.compile(r"""["'`]([^"'`]+)["'`]|([A-Za-z_@$][\w@$-]*)""")
_FILLS_A_FIELD = re.compile(r"(?:add|replace)_(?:value|css|xpath|jmes)|setdefault")


def keys_named(texts: Iterable[str]) -> frozenset[str]:
    """Each text, and the words of those that look like JMESPath or a dotted path."""
    texts = set(texts)
    paths = (text for text in texts if (_PATH.search(text) or text[:1] == '"') and not _OTHER_QUERY.search(text))
    return frozenset(texts.union(quoted or bare for path in paths for quoted, bare in _WORD.findall(path)))


def keys_read(code: ast.AST) -> frozenset[str]:
    """Without the strings that only name the fields of an item."""
    written: set[ast.AST | None] = set()
    for node in ast.walk(code):
        if isinstance(node, ast.Dict) and not all(isinstance(value, ast.Constant) for value in node.values):
            written.update(node.keys)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            written.add(node.slice)
        elif isinstance(node, ast.Call) and _FILLS_A_FIELD.fullmatch(getattr(node.func, "attr", "")):
            written.update(node.args[:1])
        elif isinstance(node, ast.Expr | ast.JoinedStr):
            written.update(ast.iter_child_nodes(node))
    strings = (node for node in ast.walk(code) if isinstance(node, ast.Constant) and node not in written)
    return keys_named(node.value for node in strings if isinstance(node.value, str))
