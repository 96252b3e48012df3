"""Finds the string literal in which a query is written: at its call, at a helper's call, or in a constant."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..reads.model import Call, Read
from .sources import SourceFile, Span, name_of
from .written import WrittenQuery, as_xpath

_XPATH_NAMES = {"restrict_css": "restrict_xpaths"} | {
    f"{verb}css": f"{verb}xpath" for verb in ("", "add_", "get_", "replace_", "nested_")
}
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_FIRST_MARK = 0xE000  # characters for private use stand for the fields of an f-string


class _Expression(NamedTuple):
    """An expression with the file that it stands in."""

    file: SourceFile
    node: ast.expr

    @property
    def parent(self) -> ast.AST:
        return self.file.parents[self.node]

    @property
    def text(self) -> str:
        """The value of a string literal."""
        assert isinstance(self.node, ast.Constant)
        return str(self.node.value)

    def as_literal(self, query: WrittenQuery, before: str = "", after: str = "", method: Span | None = None) -> Literal:
        return Literal(self.file.span(self.node), self.node.lineno, query, before, after, method)


@dataclass(frozen=True)
class Literal:
    """The string in which a query is written."""

    span: Span
    line: int
    query: WrittenQuery  # as the code makes it
    before: str = ""  # what a helper puts around the literal
    after: str = ""
    method: Span | None = None  # the name that says CSS, if it can be made to say XPath
    fields: tuple[tuple[str, str], ...] = ()  # of an f-string: the code of each, and its value in this read

    def general(self, query: WrittenQuery) -> WrittenQuery:
        """A query with a mark in the place of each field's value, so that it is the same for all the line's reads."""
        text = query.text
        for number, (_, value) in enumerate(self.fields):
            marked, count = re.subn(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", _mark(number), text)
            text = marked if count == 1 else text
        return WrittenQuery(query.kind, text)

    def edits(self, query: WrittenQuery) -> list[tuple[Span, str]]:
        """The edits that make the code use another query. Empty if none do."""
        text = self.general(query).text
        if not (text.startswith(self.before) and text.removeprefix(self.before).endswith(self.after)):
            return []
        if not all(_mark(number) in text for number in range(len(self.fields))):
            return []
        edits = [(self.span, self._code_for(text.removeprefix(self.before).removesuffix(self.after)))]
        if query.kind == self.query.kind:
            return edits
        if self.method is None or self.before or self.after:
            return []
        return [*edits, (self.method, _XPATH_NAMES[self.method.text])]

    def _code_for(self, text: str) -> str:
        if not self.fields:
            return self.span.file.literal(text, self.span)
        text = text.replace("{", "{{").replace("}", "}}")
        for number, (code, _) in enumerate(self.fields):
            text = text.replace(_mark(number), f"{{{code}}}")
        return "f" + self.span.file.literal(text, self.span)


def _mark(field_number: int) -> str:
    return chr(_FIRST_MARK + field_number)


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

    def files(self, paths: Iterable[str]) -> list[SourceFile]:
        """The files at these paths that may be edited, each once."""
        return list(dict.fromkeys(filter(None, map(self.file, paths))))

    def obstacle(self, path: str) -> str:
        """Why a file is not ours to edit, or ''."""
        real = Path(path).resolve()
        if any(folder.suffix == ".egg" or folder.is_file() for folder in real.parents):
            return "it is in an egg; run `patch` in the project that the egg is built from"
        if not real.is_relative_to(self.root) or _INSTALLED.intersection(real.relative_to(self.root).parts):
            return "it is outside the project"
        return ""


def literals_for(read: Read, ways: Iterable[Sequence[Call]], project: Project, modules: Sequence[str]) -> list[Literal]:
    """The literals of a read's query: one for each way in which it was made, or none if any is unknown.

    `modules` are paths, the likeliest first.
    """
    found = [_literal_for(read, calls, project, modules) for calls in ways]
    return [] if None in found else list(dict.fromkeys(filter(None, found)))


def constant(text: str, project: Project, modules: Sequence[str]) -> Literal | None:
    """The only literal with a text, in the likeliest module that has any."""
    found = _first_filled(_strings(file, text.__eq__) for file in project.files(modules))
    return found[0].as_literal(WrittenQuery("", text)) if len(found) == 1 else None


def attribute_literal(read: Read, project: Project) -> Literal | None:
    """The name in `.attrib["src"]` or `.attrib.get("src")`, if the function that makes a read has just one such."""
    file = project.file(read.file)
    if file is None:
        return None
    function = file.function_at(read.line)
    names = [name for name in _strings(file, read.xpath[1:].__eq__) if _is_key_of_attrib(name)]
    found = [name for name in names if file.function_at(name.node.lineno) is function]
    return found[0].as_literal(WrittenQuery.of(read), before="@") if len(found) == 1 else None


def _is_key_of_attrib(string: _Expression) -> bool:
    match string.parent:
        case ast.Subscript(value=holder) | ast.Call(func=ast.Attribute(value=holder, attr="get")):
            return name_of(holder) == "attrib"
    return False


def _literal_for(read: Read, calls: Sequence[Call], project: Project, modules: Sequence[str]) -> Literal | None:
    """`calls` are those that were running when the read was made, the innermost first."""
    query = WrittenQuery.of(read)
    is_whole = partial(_spells_out, read)
    arguments_by_call = list(_arguments_of(calls, project))
    arguments = list(chain.from_iterable(arguments_by_call))
    if in_call := _literal_in_call(read, arguments):
        return in_call

    files = project.files([*(call.file for call in calls), *modules])
    may_be_anywhere = read.follows_links or not calls
    constants = _constants([_strings(file, is_whole) for file in files], arguments, may_be_anywhere)
    if not constants:
        return _part_given_to_helper(query, arguments_by_call)
    if len(constants) > 1:
        return None
    has_no_helper = len(arguments_by_call) == 1
    return _whole_literal(constants[0], query, arguments if has_no_helper else [])


def _literal_in_call(read: Read, arguments: Sequence[_Expression]) -> Literal | None:
    query = WrittenQuery.of(read)
    for argument in _literals_among(arguments):
        if _spells_out(read, argument.text):
            return _whole_literal(argument, query, [])
    return next(filter(None, (_f_string(argument, query) for argument in arguments)), None)


def _f_string(argument: _Expression, query: WrittenQuery) -> Literal | None:
    """For an f-string of plain variables that has made a query, and spells out more of it than an ending."""
    if not isinstance(argument.node, ast.JoinedStr):
        return None
    pattern, codes, spelt = "", [], ""
    for part in argument.node.values:
        match part:
            case ast.Constant(value=str(text)):
                pattern, spelt = pattern + re.escape(text), spelt + text
            case ast.FormattedValue(
                value=ast.Name() | ast.Attribute(value=ast.Name()), conversion=-1, format_spec=None
            ):
                pattern += "(.+?)"
                codes.append(ast.unparse(part.value))
            case _:
                return None
    made = re.fullmatch(pattern, query.text)
    if made is None or spelt.strip() in ("", query.ending.strip()):
        return None
    literal = argument.as_literal(query, method=_method_taking(argument))
    return replace(literal, fields=tuple(zip(codes, made.groups(), strict=True)))


def _spells_out(read: Read, text: str) -> bool:
    """Whether a string is a read's whole query. A LinkExtractor turns its CSS into XPath before we see it."""
    query = WrittenQuery.of(read).text
    return text == query or (read.follows_links and as_xpath(text) == query)


def _whole_literal(string: _Expression, query: WrittenQuery, arguments: Sequence[_Expression]) -> Literal:
    """`arguments` are those of the call that takes the string by its name."""
    written = query if string.text == query.text else WrittenQuery("css", string.text)
    methods = filter(None, map(_method_taking, (string, *arguments)))
    return string.as_literal(written, method=next(methods, None))


def _part_given_to_helper(query: WrittenQuery, arguments_by_call: Sequence[Sequence[_Expression]]) -> Literal | None:
    """A helper may add an ending, such as '::text', to what it is given."""
    for string in _literals_among(chain.from_iterable(arguments_by_call[1:])):
        text = string.text
        is_ending = "::" in text or text.startswith(("/t", "/@"))
        if is_ending or string in arguments_by_call[0]:
            continue
        if len(text) > 1 and query.text.count(text) == 1:
            before, _, after = query.text.partition(text)
            return string.as_literal(query, before, after)
    return None


def _arguments_of(calls: Sequence[Call], project: Project) -> Iterator[list[_Expression]]:
    """For each call in the project's files, the expressions in what it is given, the outer ones first."""
    for call in calls:
        file = project.file(call.file)
        if file and (node := _call_at(file, call)):
            given = (*node.args, *(keyword.value for keyword in node.keywords))
            parts = chain.from_iterable(map(ast.walk, given))
            yield [_Expression(file, part) for part in parts if isinstance(part, ast.expr)]


def _call_at(file: SourceFile, call: Call) -> ast.Call | None:
    return next(
        (node for node in file.calls if (node.end_lineno, node.end_col_offset) == (call.line, call.column)), None
    )


def _literals_among(expressions: Iterable[_Expression]) -> Iterator[_Expression]:
    return (expression for expression in expressions if expression.node in expression.file.strings)


def _strings(file: SourceFile, accepts: Callable[[str], bool]) -> list[_Expression]:
    return [_Expression(file, node) for node in file.strings if accepts(str(node.value))]


def _constants(
    strings_by_file: Sequence[list[_Expression]], arguments: Sequence[_Expression], may_be_anywhere: bool
) -> list[_Expression]:
    """The strings that are kept under a name which the arguments use; or else those of the likeliest file."""
    names = {_name_or_key(argument.node) for argument in arguments} - {""}
    named = _first_filled([string for string in strings if _kept_under(string) in names] for strings in strings_by_file)
    if named:
        return named
    if may_be_anywhere:
        return _first_filled(strings_by_file)
    return _first_filled(map(_outside_calls, strings_by_file))


def _outside_calls(strings: Sequence[_Expression]) -> list[_Expression]:
    """An equal query in a call of its own is another read."""
    return [string for string in strings if not isinstance(string.parent, ast.Call)]


def _first_filled(groups: Iterable[list[_Expression]]) -> list[_Expression]:
    return next(filter(None, groups), [])


def _name_or_key(node: ast.AST | None) -> object:
    """The name of a variable or an attribute, or the value of a literal; '' for anything else."""
    if isinstance(node, ast.Constant):
        return node.value
    return name_of(node) if node else ""


def _kept_under(value: _Expression) -> object:
    """The variable or the key that a literal is the value of, or ''."""
    match value.parent:
        case ast.Dict(keys=keys, values=values) if value.node in values:
            return _name_or_key(keys[values.index(value.node)])
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return name_of(target)
        case ast.List() | ast.Tuple() as members:
            return _kept_under(_Expression(value.file, members))
    return ""


def _method_taking(argument: _Expression) -> Span | None:
    """The name of the method or the keyword that an argument is given to, if it has a twin for XPath."""
    file, parent = argument.file, argument.parent
    if isinstance(parent, ast.List | ast.Tuple) and len(parent.elts) == 1:
        parent = file.parents[parent]
    match parent:
        case ast.keyword(arg=str(name)) if name in _XPATH_NAMES:
            start = file.span(parent).start
            return Span(file, start, start + len(name))
        case ast.Call(func=ast.Attribute(attr=name) as method) if name in _XPATH_NAMES:
            stop = file.span(method).stop
            return Span(file, stop - len(name), stop)
    return None
