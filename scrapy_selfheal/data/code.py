"""The keys that a piece of code may look up, and what else it does with a response."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

MEMBER = "[]"  # among keys, the step to a member of a list
_PATH = re.compile(r"[.\[|{]")
_OTHER_QUERY = re.compile(r"::|//|^/")
_WORD = re.compile(r"""["'`]([^"'`]+)["'`]|([A-Za-z_@$][\w@$-]*)""")
_FILLS_A_FIELD = re.compile(r"(?:add|replace)_(?:value|css|xpath|jmes)|setdefault")


class TextPattern(NamedTuple):
    """A regular expression that a spider tries on the text of a response."""

    pattern: re.Pattern[str]
    takes_first: bool

    def results(self, text: str) -> list[tuple[str, ...]]:
        matches = islice(self.pattern.finditer(text), 1 if self.takes_first else None)
        return [match.groups("") or (match[0],) for match in matches]

    def gives_the_same(self, real: str, edited: str) -> bool:
        """Where it matches nothing, the edit may be just what it needs."""
        given = self.results(real)
        return not given or given == self.results(edited)


class Habits(NamedTuple):
    """How far a spider trusts its queries. Each is given as it is written."""

    loops: frozenset[str] = frozenset()  # it goes through their results, whose positions do not matter
    guarded_loops: frozenset[str] = frozenset()  # those of them in which it may pass over a result
    unchecked: frozenset[str] = frozenset()  # it raises if they give nothing


class Uses(NamedTuple):
    """What a spider does with a response that none of its recorded queries shows."""

    patterns: frozenset[TextPattern] = frozenset()
    taken_whole: frozenset[tuple[str, ...]] = frozenset()  # the last keys to each value whose members it goes through
    may_download: bool = False  # by itself, so that we never see the request
    habits: Habits = Habits()


def keys_named(texts: Iterable[str]) -> frozenset[str]:
    """Each text, and the words of those that look like JMESPath or a dotted path.

    >>> sorted(keys_named(["books[].title", "a.next::text"]))
    ['a.next::text', 'books', 'books[].title', 'title']
    """
    texts = set(texts)
    paths = filter(_looks_like_a_path, texts)
    return frozenset(texts.union(quoted or bare for path in paths for quoted, bare in _WORD.findall(path)))


def _looks_like_a_path(text: str) -> bool:
    return bool(_PATH.search(text) or text.startswith('"')) and not _OTHER_QUERY.search(text)


def keys_read(code: ast.AST) -> frozenset[str]:
    """The keys that some code names, without the strings that only name the fields of an item.

    >>> keys_read(ast.parse("item['price'] = data['cost']"))
    frozenset({'cost'})
    """
    written = {part for node in ast.walk(code) for part in _parts_not_looked_up(node)}
    constants = (node for node in ast.walk(code) if isinstance(node, ast.Constant) and node not in written)
    return keys_named(node.value for node in constants if isinstance(node.value, str))


def _parts_not_looked_up(node: ast.AST) -> Iterable[ast.AST | None]:
    """The keys that a node writes, and the texts of a docstring or an f-string."""
    if isinstance(node, ast.Dict):
        is_a_table = all(isinstance(value, ast.Constant) for value in node.values)  # such as one of keys to rename
        return () if is_a_table else node.keys
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.slice]
    if isinstance(node, ast.Call) and _FILLS_A_FIELD.fullmatch(getattr(node.func, "attr", "")):
        return node.args[:1]
    if isinstance(node, ast.Expr | ast.JoinedStr):
        return ast.iter_child_nodes(node)
    return ()
