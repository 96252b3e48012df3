"""A source file of the user's, and edits that leave the rest of it byte for byte."""

from __future__ import annotations

import ast
import difflib
import io
import re
import tokenize
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ..privacy import masked

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")  # `splitlines` also breaks where Python does not
_CONTEXT_LINES = (3, 2, 1)  # of a diff, from the usual number down


class Span(NamedTuple):
    """A stretch of characters in a source file."""

    file: SourceFile
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.stop]

    @property
    def end(self) -> Span:
        """The empty span behind it, for what is to be added there."""
        return Span(self.file, self.stop, self.stop)


def name_of(node: ast.AST) -> str:
    """The name of a variable or an attribute; '' for anything else."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


class SourceFile:
    """A Python file, with its text and its syntax tree."""

    def __init__(self, path: Path, name: str) -> None:
        """`name` is its path within the project. Raises an OSError, a SyntaxError or a ValueError."""
        self.path, self.name, self.data = path, name, path.read_bytes()
        self._encoding, _ = tokenize.detect_encoding(io.BytesIO(self.data).readline)
        self.text = self.data.decode(self._encoding)
        self._tree = ast.parse(self.data)
        self._lines: list[str] = _LINE.findall(self.text)
        self._starts = [0, *accumulate(map(len, self._lines))]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """The parent of every node of its syntax tree."""
        return {child: node for node in ast.walk(self._tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def strings(self) -> list[ast.Constant]:
        """Its string literals, without the pieces of f-strings."""
        constants = (node for node in self.parents if isinstance(node, ast.Constant) and isinstance(node.value, str))
        return [node for node in constants if not isinstance(self.parents[node], ast.JoinedStr | ast.Expr)]

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.parents if isinstance(node, ast.Call)]

    def function_at(self, line: int) -> ast.AST | None:
        """The innermost function that has this line."""
        functions = (node for node in self.parents if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        around = (node for node in functions if node.lineno <= line <= (node.end_lineno or 0))
        return max(around, key=lambda node: node.lineno, default=None)

    def span(self, node: ast.expr | ast.keyword) -> Span:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return Span(
            self, self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)
        )

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def literal(self, text: str, old: Span) -> str:
        """Python for any text, in the quotes of the literal that it replaces where those will do."""
        opening = re.match(r"\w*(.)", old.text)
        assert opening
        quote = _quote_for(text, opening[1])
        if not self._can_hold(text):
            escaped = text.encode("unicode_escape").decode()
        else:
            is_better_raw = "r" in opening[0].lower() or "\\" in text
            if is_better_raw and quote not in text and not text.endswith("\\"):
                return f"r{quote}{text}{quote}"
            escaped = text.replace("\\", "\\\\")
        return quote + escaped.replace(quote, "\\" + quote) + quote

    def _can_hold(self, text: str) -> bool:
        """Whether each character can stand in this file as it is."""
        return text.isprintable() and text.encode(self._encoding, "replace").decode(self._encoding) == text

    def edited(self, edits: Iterable[tuple[Span, str]]) -> bytes:
        text = self.text
        for span, new in sorted(edits, key=lambda edit: -edit[0].start):
            text = text[: span.start] + new + text[span.stop :]
        return text.encode(self._encoding)

    def diff(self, edited: bytes) -> bytes:
        """A unified diff, as `git apply` and `patch -p1` take it in the project's folder.

        A masked line would not apply. So the diff has fewer lines of context, if that leaves a secret out.
        """
        diffs = [self._diff(edited, context) for context in _CONTEXT_LINES]
        return next((diff for diff in diffs if masked(text := diff.decode("latin-1")) == text), diffs[0])

    def _diff(self, edited: bytes, context: int) -> bytes:
        old, new = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (self.data, edited))
        before, after = (f"{side}/{self.name}".encode() + b"\t" * (" " in self.name) for side in "ab")
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, before, after, n=context)
        return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def _quote_for(text: str, preferred: str) -> str:
    other = "'" if preferred == '"' else '"'
    return other if preferred in text and other not in text else preferred
