"""Finds where the values of a document stand in its text.

JSON is scanned by the standard library, which is what callbacks read it with. (tree-sitter's grammar for JSON rejects
`1e+3`, `NaN` and line breaks in strings.) A literal that is only JavaScript is parsed by tree-sitter.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..page.limits import CannotSplice
from .documents import JsonDocument, JsonNode
from .model import Style
from .strings import ESCAPE, meaning_of, unquoted
from .style import style_at

if TYPE_CHECKING:
    import tree_sitter

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder(strict=False).raw_decode


class Span(NamedTuple):
    """Where one value stands, as offsets into `Syntax.text`."""

    key_start: int  # where it has no key, the same as `start`
    start: int
    end: int
    parsed: tree_sitter.Node | None = None  # if it is JavaScript


class Syntax:
    """The text of one document. Each list and object is scanned when one of its members is first asked for."""

    def __init__(self, document: JsonDocument) -> None:
        self.document = document
        self.text = document.literal  # for `JSON.parse`, what its string stands for
        self._members: dict[int, dict[str | int, Span]] = {}  # by the identity of a list or an object

    @cached_property
    def style(self) -> Style:
        return self.document.style

    def span(self, node: JsonNode) -> Span:
        if node.holder is None:
            return self._whole
        try:
            return self.members(node.holder)[node.key]
        except KeyError:
            raise CannotSplice("a key is read otherwise than it is written") from None

    def members(self, node: JsonNode) -> dict[str | int, Span]:
        """Where the members of a list or an object stand, by key or index. Of duplicate keys the last counts."""
        if id(node.value) not in self._members:
            span = self.span(node)
            found = list(self._in_javascript(span.parsed) if span.parsed else self._in_json(span))
            if isinstance(node.value, list) and len(found) != len(node.value):
                raise CannotSplice("the members of a list cannot be told apart")
            self._members[id(node.value)] = dict(found)
        return self._members[id(node.value)]

    def text_of(self, node: JsonNode) -> str:
        span = self.span(node)
        return self.text[span.start : span.end]

    def style_of(self, node: JsonNode) -> Style:
        span = self.span(node)
        return style_at(self.text, span.start, span.end, self.style)

    @cached_property
    def _whole(self) -> Span:
        start, end = len(self.text) - len(self.text.lstrip()), len(self.text.rstrip())
        return Span(start, start, end, None if self.document.is_json else _parse_javascript(self.text))

    def _in_json(self, container: Span) -> Iterator[tuple[str | int, Span]]:
        is_object = self.text[container.start] == "{"
        index, key_start = 0, self._next_value(container.start + 1)
        while key_start < container.end - 1:
            try:
                key, key_end = _decode(self.text, key_start) if is_object else (index, key_start)
                start = self._next_value(key_end)
                _, end = _decode(self.text, start)
            except ValueError as error:
                raise CannotSplice(f"its text is not JSON ({error})") from None
            yield key, Span(key_start, start, end)
            index, key_start = index + 1, self._next_value(end)

    def _next_value(self, offset: int) -> int:
        between = _BETWEEN_VALUES.match(self.text, offset)
        assert between
        return between.end()

    def _in_javascript(self, container: tree_sitter.Node) -> Iterator[tuple[str | int, Span]]:
        if container.type not in ("object", "array"):
            raise CannotSplice("a script computes what was taken for a list or an object")
        members = (child for child in container.named_children if child.type != "comment")
        for index, member in enumerate(members):
            if container.type == "array":
                yield index, Span(_start(member), _start(member), _end(member), member)
                continue
            key, value = member.child_by_field_name("key"), member.child_by_field_name("value")
            if key and value:
                name = self.text[_start(key) : _end(key)]
                name = unquoted(name) if key.type == "string" else name
                yield name, Span(_start(key), _start(value), _end(value), value)

    # The text that holds the document. It differs from `text` by the escapes of a string for `JSON.parse`.

    def bounds(self, node: JsonNode) -> tuple[int, int]:
        """Where a value starts and ends in the text that holds the document."""
        span = self.span(node)
        return self.place_of(span.start), self.place_of(span.end)

    def place_of(self, offset: int) -> int:
        """Where an offset into `text` is in the text that holds the document."""
        offsets, places = self._escapes
        nearest = bisect_right(offsets, offset) - 1
        return places[nearest] + offset - offsets[nearest]

    @cached_property
    def _escapes(self) -> tuple[list[int], list[int]]:
        """The start of `text` and the end of each escape: as offsets into `text`, and as places in the page's."""
        document = self.document
        if not document.source.is_quoted:
            return [0], [document.start]
        offsets, places = [0], [document.start + 1]
        for escape in ESCAPE.finditer(document.text, document.start + 1, document.end - 1):
            offsets.append(offsets[-1] + escape.start() - places[-1] + len(meaning_of(escape[0])))
            places.append(escape.end())
        return offsets, places

    @cached_property
    def spellings(self) -> dict[int, str]:
        """For `str.translate`: the characters that the string for `JSON.parse` has only as escapes, with those."""
        document = self.document
        string = document.text[document.start + 1 : document.end - 1]
        unescaped = set(ESCAPE.sub("", string))
        escapes = {meaning_of(escape): escape for escape in ESCAPE.findall(string)}
        return {ord(character): escapes[character] for character in escapes.keys() - unescaped - {""}}


class Syntaxes(dict[JsonDocument, Syntax]):
    """The syntax of each of a page's documents, made when it is first asked for."""

    def __missing__(self, document: JsonDocument) -> Syntax:
        self[document] = Syntax(document)
        return self[document]


def _parse_javascript(literal: str) -> tree_sitter.Node:
    import tree_sitter  # slow to import, and only changed pages need it
    import tree_sitter_javascript

    # tree-sitter counts bytes, so each character is given as one. The brackets keep an object from being a block.
    one_byte_each = re.sub(r"[^\x01-\x7f]", lambda match: " " if match[0].isspace() else "x", literal)
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language()))
    program = parser.parse(f"({one_byte_each})".encode()).root_node
    if program.has_error:
        raise CannotSplice("its script is not valid JavaScript")
    statement = program.named_children[0]
    return statement.named_children[0].named_children[0]


def _start(parsed: tree_sitter.Node) -> int:
    """The offset of a node, without the bracket that was put before the literal."""
    return parsed.start_byte - 1


def _end(parsed: tree_sitter.Node) -> int:
    return parsed.end_byte - 1
