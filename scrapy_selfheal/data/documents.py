"""Finds the JSON in a response or a page."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, islice
from typing import Any

import msgspec
from lxml import etree

from ..page.tree import Element
from .model import Source, Style
from .paths import Step, follow, kinds_of
from .strings import STRING, unquoted
from .style import style_at

BODY, JSON_LD, STREAM, MARKUP = "", "JSON-LD", "the React stream", "the mark-up"  # names of sources
_MOST_LITERALS, _SHORTEST_LITERAL, _LONGEST_LEAD = 300, 16, 80
_LARGE, _KEPT_MEMBERS = 500_000, 300
_LEVELS, _NO_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff"), bytes(set(range(256)) - set(b"[{]}"))
_NAMING = re.compile(r"id|type|class|data-[\w-]+")
_REFERENCES, _DEEPEST_REFERENT = ("@id", "__ref"), 6
_RESOURCE = {"type", "id"}  # the keys of a reference in JSON:API
# What may stand before the JSON of a response: a guard against hijacking, or the call of JSONP.
_BODY = re.compile(r"\s*(?:\)\]\}',?|while ?\(1\);|for ?\(;;\);|(?:/\*\*/ ?)?[\w$.]+ ?\(|[\w$. ]+=)?\s*(?=[\[{])")
_START = re.compile(r"""[=(]\s*(?:JSON\.parse\(\s*(?=["'])|(?=\{\s*["'\w]|\[\s*[\[{"']))""")
_LEAD = re.compile(r"""(?:(?:var|let|const)\s+)?(?:[\w$]+\.)*([\w$]+)(?:\[["']([\w$-]+)["']\])?\s*$""", re.ASCII)
_TOKEN = re.compile(rf"{STRING}|`[^`]*+`|//[^\n]*+|/\*.*?\*/|[\[\]{{}}]", re.DOTALL)
_CHUNK = re.compile(rf"__next_f\.push\(\[1, ?({STRING})\]\)", re.DOTALL)
_ROW = re.compile(r"(?m)^[0-9a-f]+:(?=[\[{])")
_ATTRIBUTES: Any = etree.XPath("""//@*[starts-with(., '{"') or starts-with(., '[{"')]""")
_decode = json.JSONDecoder(strict=False).raw_decode


@dataclass(eq=False)
class Document:
    source: Source
    value: Any
    element: Element | None = None
    text: str = ""  # that holds it
    start: int = 0
    end: int = 0
    is_json: bool = True  # or else it is a literal that is only JavaScript

    @property
    def root(self) -> Node:
        return Node(self.value, self)

    @property
    def literal(self) -> str:
        """Its own text. For `JSON.parse`, that is what the string stands for."""
        text = self.text[self.start : self.end]
        return unquoted(text) if self.source.is_quoted else text

    @property
    def style(self) -> Style:
        outer_quote = self.text[self.start] if self.source.is_quoted else '"'
        return style_at(literal := self.literal, 0, len(literal), Style(is_json=self.is_json, outer_quote=outer_quote))


@dataclass(eq=False, slots=True)
class Node:
    """A value, with its place in a document."""

    value: Any
    document: Document
    holder: Node | None = None  # its list or object
    key: str | int = 0  # or index
    is_key: bool = False  # the value is the key of `holder`, a member of a map

    def follow(self, step: Step) -> list[Node]:
        pairs = follow(self.value, step)
        return [Node(value, self.document, self, int(key) if step.to == "index" else key) for key, value in pairs]

    def members(self) -> list[Node]:
        return self.follow(Step("map" if isinstance(self.value, dict) else "list"))

    def member(self, key: str | int) -> Node | None:
        return next(iter(self.follow(Step("key" if isinstance(key, str) else "index", str(key)))), None)


_Part = tuple[str, Callable[[], list[Document]]]  # a source's name, with what parses one of its places


def looks_like_json(text: str) -> bool:
    return _BODY.match(text) is not None


def is_deeper_than(text: str, most: int) -> bool:
    """Without parsing it. Few strings hold brackets, so those are taken out only if it seems to be."""

    def depth(text: str) -> int:
        return max(accumulate(array("b", text.encode("utf-8", "replace").translate(_LEVELS, _NO_BRACKETS))), default=0)

    return depth(text) > most and depth(re.sub(STRING, "", text)) > most


def abridged(text: str) -> str:
    """A large response with the first members of each list and map, which show all that is learned from it."""

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return dict(zip(value, map(cut, islice(value.values(), 2 * _KEPT_MEMBERS)), strict=False))
        return list(map(cut, value[:_KEPT_MEMBERS])) if isinstance(value, list) else value

    for document in body_document(text) if len(text) > _LARGE else ():
        style = document.style
        literal = json.dumps(cut(document.value), separators=(style.comma, style.colon))
        return text[: document.start] + literal + text[document.end :]
    return text


def body_document(text: str) -> list[Document]:
    start = _BODY.match(text)
    return _document(Source(BODY), None, text, start.end()) if start else []


def _document(source: Source, element: Element | None, text: str, start: int) -> list[Document]:
    """None if what starts there is neither JSON nor a literal of JavaScript."""
    try:
        with suppress(ValueError):
            if source.is_quoted:
                string = _TOKEN.match(text, start)
                value = json.loads(unquoted(string[0]) if string else "", strict=False)
                return [Document(source, value, element, text, start, string.end() if string else 0)]
            value, end = _decode(text, start)
            return [Document(source, value, element, text, start, end)]
        with suppress(ValueError):
            if not source.is_quoted and (end := end_of_literal(text, start)) >= start + _SHORTEST_LITERAL:
                return [Document(source, _literal(text[start:end]), element, text, start, end, is_json=False)]
    except RecursionError:
        pass
    return []


def _literal(text: str) -> Any:
    import chompjs

    return chompjs.parse_js_object(text, loader_kwargs={"strict": False})


def end_of_literal(text: str, start: int) -> int:
    """Behind the bracket that closes the one at `start`; or `start`, if none does."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return start


class PageData:
    """The JSON of one response. Each source is parsed when it is first asked for."""

    def __init__(self, parts: Callable[[str | None], Iterator[_Part]]) -> None:
        """Given a name, `parts` may leave out the other sources."""
        self._parts = parts
        self._searched: dict[str | None, list[_Part]] = {}
        self._documents: dict[str, list[Document]] = {}

    @classmethod
    def of_body(cls, text: str, parsed: Callable[[], Any] | None = None) -> PageData:
        """`parsed` gives the callback's own value of it, which saves a parse."""

        def documents() -> list[Document]:
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                value = parsed() if parsed else msgspec.json.decode(text)
                return [Document(Source(BODY), value, None, text, 0, len(text))]
            return body_document(text)  # it is wrapped, or no strict JSON

        return cls(lambda _: iter([(BODY, documents)]))

    @classmethod
    def of_page(cls, root: Element) -> PageData:
        return cls(partial(_in_page, root))

    def with_documents(self, name: str, values: list[Any]) -> PageData:
        def parts(_: str | None) -> Iterator[_Part]:
            yield from ((own, partial(self.documents, own)) for own in self.names)
            for text in (json.dumps(value, ensure_ascii=False) for value in values):
                yield name, partial(_document, Source(name), None, text, 0)

        return PageData(parts)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._parts_of(None)))

    def _parts_of(self, name: str | None) -> list[_Part]:
        """A search for all sources serves every later one."""
        if None not in self._searched and name not in self._searched:
            self._searched[name] = list(self._parts(name))
        return self._searched[None if None in self._searched else name]

    def documents(self, name: str) -> list[Document]:
        if name not in self._documents:
            parsed = (document for own, parser in self._parts_of(name) if own == name for document in parser())
            self._documents[name] = [own for own in parsed if isinstance(own.value, dict | list)]
        return self._documents[name]

    def follow(self, step: Step) -> list[Document]:
        return [own for own in self.documents(step.name) if not step.kind or step.kind in kinds_of(own.value)]

    def referred(self, value: Any) -> Any:
        """The object that a reference of JSON-LD, JSON:API or Apollo's cache stands for; any other value itself."""
        referent = self.referent(value)
        return referent.value | value if referent else value

    def referent(self, value: Any) -> Node | None:
        """The object that a value stands for, if it is a reference."""
        if type(value) is dict and len(value) < 4:
            name = next((value[key] for key in _REFERENCES if key in value), None)
            if isinstance(name, str):
                return self._objects.get(name)
            if value.keys() == _RESOURCE:
                return self._objects.get(_resource_name(value))
        return None

    @cached_property
    def _objects(self) -> dict[str, Node]:
        """By the name that references have for them. Of several with one name, the fullest."""
        found: dict[str, Node] = {}
        level = [document.root for name in self.names for document in self.documents(name)]
        for _ in range(_DEEPEST_REFERENT + 1):
            for node in (node for node in level if type(node.value) is dict):
                name = node.key if "__typename" in node.value else node.value.get("@id")
                if node.value.keys() > _RESOURCE and name is None:
                    name = _resource_name(node.value)
                if isinstance(name, str) and (name not in found or len(node.value) > len(found[name].value)):
                    found[name] = node
            level = [member for node in level for member in node.members() if isinstance(member.value, dict | list)]
        return found


def _resource_name(value: dict[str, Any]) -> str:
    return f"{value['type']}\0{value['id']}"


def _in_page(root: Element, wanted: str | None) -> Iterator[_Part]:
    chunks = []
    for script in root.iter("script"):
        text, kind = script.text or "", script.get("type", "").lower()
        if not text:
            continue
        if "json" in kind or text.lstrip()[:2] in ('{"', "[{"):
            attributes = _naming(script)
            other = next((f"script[{name}]" for name in attributes if name.startswith("data-")), "a JSON script")
            name = JSON_LD if "ld+json" in kind else f"script#{script.get('id')}" if script.get("id") else other
            if start := re.search(r"\{|\[(?!CDATA)", text):
                yield name, partial(_document, Source(name, attributes), script, text, start.start())
        elif "__next_f" in text[:_LONGEST_LEAD]:
            chunks += _CHUNK.findall(text) if wanted in (None, STREAM) else []
        elif wanted is None or (wanted.startswith("`") and wanted.strip("`") in text):
            yield from _in_code(script, text)
    if chunks:
        yield STREAM, partial(_in_stream, chunks)
    for value in islice(_ATTRIBUTES(root), _MOST_LITERALS) if wanted is None or wanted.startswith("@") else ():
        element, name = value.getparent(), value.attrname
        source = Source(f"@{name}", {key: own for key, own in _naming(element).items() if key != name}, name)
        yield source.name, partial(_document, source, element, str(value), 0)


def _naming(element: Element) -> dict[str, str]:
    return {name: value for name, value in element.items() if _NAMING.fullmatch(name) and len(value) < _LONGEST_LEAD}


def _in_code(script: Element, text: str) -> Iterator[_Part]:
    """What is assigned to a name, or given to a function."""
    for start in islice(_START.finditer(text), _MOST_LITERALS):
        if lead := _LEAD.search(text, max(start.start() - _LONGEST_LEAD, 0), start.start()):
            name, before = f"`{lead[2] or lead[1]}`", text[lead.start() : start.end()]
            source = Source(name, _naming(script), before=before, is_quoted="JSON.parse" in start[0])
            if not before.endswith("JSON.parse(") or source.is_quoted:
                yield name, partial(_document, source, script, text, start.end())


def _in_stream(chunks: list[str]) -> list[Document]:
    """The rows that Next.js streams. Values are found in them, and never written there."""
    with suppress(ValueError):
        text = "".join(json.loads(chunk, strict=False) for chunk in chunks)
        return [own for row in _ROW.finditer(text) for own in _document(Source(STREAM), None, text, row.end())]
    return []


def texts_with_data(root: Element) -> str:
    """The scripts of a page, and its attributes that hold JSON, one after another."""
    return "\n".join([*(script.text or "" for script in root.iter("script")), *_ATTRIBUTES(root)])
