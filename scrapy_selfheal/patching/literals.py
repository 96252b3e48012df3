"""Finds the string literal in which a query is written: at its call, at a helper's call, or in a constant."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cssselect import SelectorError
from parsel import css2xpath

from ..reads.model import Call, Read
from .proposals import Query
from .sources import SourceFile, Span

_XPATH_NAMES = {"restrict_css": "restrict_xpaths"} | {
    f"{verb}css": f"{verb}xpath" for verb in ("", "add_", "get_", "replace_", "nested_")
}
_INSTALLED = frozenset({"site-packages", "dist-packages"})

Strings = list[tuple[SourceFile, ast.Constant]]


@dataclass(frozen=True)
class Literal:
    span: Span
    line: int
    query: Query  # as the code makes it
    before: str = ""  # what a helper puts around the literal
    after: str = ""
    method: Span | None = None  # the name that says CSS, if it can be made to say XPath

    def edits(self, query: Query) -> list[tuple[Span, str]]:
        """Those that make the code use another query. Empty if none do."""
        file, text = self.span.file, query.text
        if not (text.startswith(self.before) and text.removeprefix(self.before).endswith(self.after)):
            return []
        edits = [(self.span, file.literal(text.removeprefix(self.before).removesuffix(self.after), self.span))]
        if query.kind == self.query.kind:
            return edits
        if self.method is None or self.before or self.after:
            return []
        return [*edits, (self.method, _XPATH_NAMES[self.method.file.text[self.method.start : self.method.stop]])]


class Project:
    """The files that may be edited."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._files: dict[str, SourceFile | None] = {}

    def file(self, path: str) -> SourceFile | None:
        real = Path(path).resolve()
        if str(real) not in self._files:
            self._files[str(real)] = None
            with suppress(OSError, SyntaxError, ValueError):
                if real.suffix == ".py" and not self.obstacle(path):
                    self._files[str(real)] = SourceFile(real, real.relative_to(self.root).as_posix())
        return self._files[str(real)]

    def obstacle(self, path: str) -> str:
        """Why a file is not ours to edit, or ''."""
        real = Path(path).resolve()
        if any(folder.suffix == ".egg" or folder.is_file() for folder in real.parents):
            return "it is in an egg; run `patch` in the project that the egg is built from"
        if not real.is_relative_to(self.root) or _INSTALLED.intersection(real.relative_to(self.root).parts):
            return "it is outside the project"
        return ""


def literals_for(read: Read, ways: Iterable[Sequence[Call]], project: Project, modules: Sequence[str]) -> list[Literal]:
    """One for each way in which a read was made; none if any is unknown. `modules` are paths, the likeliest first."""
    query = Query("css", read.css) if read.css else Query("xpath", read.xpath)
    found = [_literal(query, read.follows_links, calls, project, modules) for calls in ways]
    return [] if None in found else list(dict.fromkeys(filter(None, found)))


def constant(text: str, project: Project, modules: Sequence[str]) -> Literal | None:
    """The only literal with a text, in the likeliest module that has any."""
    files = filter(None, map(project.file, modules))
    found = next(filter(None, (_strings(file, text.__eq__) for file in files)), [])
    return Literal(found[0][0].span(found[0][1]), found[0][1].lineno, Query("", text)) if len(found) == 1 else None


def _literal(
    query: Query, is_link: bool, calls: Sequence[Call], project: Project, modules: Sequence[str]
) -> Literal | None:
    def is_whole(text: str) -> bool:
        return text == query.text or (is_link and _translated(text) == query.text)

    def is_part(text: str) -> bool:
        return len(text) > 1 and query.text.count(text) == 1 and "::" not in text and text[:2] not in ("/t", "/@")

    made = [(file, node) for call in calls if (file := project.file(call.file)) and (node := _call_at(file, call))]
    arguments = [(file, argument) for file, call in made for argument in _arguments(call)]
    given = [(file, own) for file, own in arguments if isinstance(own, ast.Constant) and own in file.strings]
    direct = [(file, own) for file, own in given if is_whole(str(own.value))]
    files = list(dict.fromkeys(filter(None, map(project.file, (*(call.file for call in calls), *modules)))))
    whole = direct[:1] or _constants(files, is_whole, [own for _, own in arguments], is_link or not calls)
    # A helper may add an ending, such as '::text', to what it is given.
    parts = [(file, own) for file, own in given if is_part(str(own.value)) and own not in _arguments(made[0][1])]
    if len(whole or parts[:1]) != 1:
        return None
    file, found = (whole or parts)[0]
    span, text = file.span(found), str(found.value)
    if not whole:
        return Literal(span, found.lineno, query, *query.text.partition(text)[::2])
    is_named = not direct and len(made) == 1  # no helper stands between the constant and its call
    methods = (_method(*own) for own in [(file, found), *(arguments if is_named else ())])
    written = query if text == query.text else Query("css", text)
    return Literal(span, found.lineno, written, method=next(filter(None, methods), None))


def _translated(css: str) -> str:
    with suppress(SelectorError):
        return css2xpath(css)
    return ""


def _call_at(file: SourceFile, call: Call) -> ast.Call | None:
    ending = (node for node in file.parents if isinstance(node, ast.Call) and node.end_lineno == call.line)
    return next((node for node in ending if node.end_col_offset == call.column), None)


def _arguments(call: ast.Call) -> Iterator[ast.expr]:
    """The expressions in what a call is given, the outer ones first."""
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        yield from (node for node in ast.walk(argument) if isinstance(node, ast.expr))


def _strings(file: SourceFile, accepts: Callable[[str], bool]) -> Strings:
    return [(file, node) for node in file.strings if accepts(str(node.value))]


def _constants(
    files: Sequence[SourceFile], accepts: Callable[[str], bool], used: Sequence[ast.expr], is_any: bool
) -> Strings:
    """Those that are kept under a name which the call uses; or else those of the likeliest file."""
    found = [own for file in files if (own := _strings(file, accepts))]
    names = {name for node in used for name in _names(node)}
    named = [own for own in ([pair for pair in own if names & _kept_under(*pair)] for own in found) if own]
    return next(iter(named or (found if is_any else _unused(found))), [])


def _unused(found: Sequence[Strings]) -> Iterator[Strings]:
    """Without those that stand in a call of their own: an equal query elsewhere is another read."""
    return filter(None, ([pair for pair in own if not isinstance(pair[0].parents[pair[1]], ast.Call)] for own in found))


def _names(node: ast.AST) -> set[object]:
    return {getattr(node, "id", None), getattr(node, "attr", None), getattr(node, "value", None)} - {None}


def _kept_under(file: SourceFile, node: ast.AST) -> set[object]:
    """The variable or the key that a literal is the value of."""
    parent = file.parents[node]
    if isinstance(parent, ast.Dict) and node in parent.values and (key := parent.keys[parent.values.index(node)]):
        return _names(key)
    if isinstance(parent, ast.Assign | ast.AnnAssign):
        return _names(parent.targets[0] if isinstance(parent, ast.Assign) else parent.target)
    return _kept_under(file, parent) if isinstance(parent, ast.List | ast.Tuple) else set()


def _method(file: SourceFile, argument: ast.expr) -> Span | None:
    """The name of the method or the keyword that an argument is given to, if it has a twin for XPath."""
    parent = file.parents[argument]
    if isinstance(parent, ast.List | ast.Tuple) and len(parent.elts) == 1:
        parent = file.parents[parent]
    if isinstance(parent, ast.keyword) and parent.arg in _XPATH_NAMES:
        return Span(file, start := file.span(parent).start, start + len(parent.arg))
    if isinstance(parent, ast.Call) and isinstance(parent.func, ast.Attribute) and parent.func.attr in _XPATH_NAMES:
        return Span(file, (stop := file.span(parent.func).stop) - len(parent.func.attr), stop)
    return None
