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
from .bodies import documents_in
from .literals import TOKEN, literal_at
from .model import Source, Style
from .paths import Step, follow, kinds_of
from .strings import STRING, unquoted
from .style import style_at

BODY, JSON_LD, STREAM, MARKUP = "", "JSON-LD", "the React stream", "the mark-up"  # names of sources
_MOST_LITERALS = 300  # in one script, or in the attributes of one page
_LONGEST_LEAD = 80  # characters of code that are searched for what the data after them is called
_LONGEST_NAME = 80  # characters of an attribute, from which it holds data and does not name its element
_LARGE = 500_000  # characters of a response, beyond which it is stored abridged
_KEPT_MEMBERS = 300  # of each list in it, and of its lines
_LEVELS, _NO_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff"), bytes(set(range(256)) - set(b"[{]}"))
_NAMING = re.compile(r"id|type|class|data-[\w-]+")
_REFERENCES = ("@id", "__ref")  # the keys of a reference in JSON-LD and in Apollo's cache
_MOST_REFERENCE_KEYS = 3  # an object with more is the thing itself
_DEEPEST_REFERENT = 6  # levels of a document that are searched for what references stand for
_RESOURCE = {"type", "id"}  # the keys of a reference in JSON:API
_START = re.compile(r"""[=(]\s*(?:JSON\.parse\(\s*(?=["'])|(?=\{\s*["'\w]|\[\s*[\[{"']))""")
_LEAD = re.compile(r"""(?:(?:var|let|const)\s+)?(?:[\w$]+\.)*([\w$]+)(?:\[["']([\w$-]+)["']\])?\s*$""", re.ASCII)
_CHUNK = re.compile(rf"__next_f\.push\(\[1, ?({STRING})\]\)", re.DOTALL)
_ROW = re.compile(r"(?m)^[0-9a-f]+:(?=[\[{])")
_ATTRIBUTES: Any = etree.XPath("""//@*[starts-with(., '{"') or starts-with(., '[{"')]""")


@dataclass(eq=False)
class JsonDocument:
    source: Source
    value: Any
    element: Element | None = None
    text: str = ""  # that holds it
    start: int = 0
    end: int = 0
    is_json: bool = True  # or else it is a literal that is only JavaScript

    @property
    def root(self) -> JsonNode:
        return JsonNode(self.value, self)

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
class JsonNode:
    """A value, with its place in a document."""

    value: Any
    document: JsonDocument
    holder: JsonNode | None = None  # its list or object
    key: str | int = 0  # or index
    is_key: bool = False  # the value is the key of `holder`, a member of a map

    def follow(self, step: Step) -> list[JsonNode]:
        pairs = follow(self.value, step)
        return [JsonNode(value, self.document, self, int(key) if step.to == "index" else key) for key, value in pairs]

    def members(self) -> list[JsonNode]:
        return self.follow(Step("map" if isinstance(self.value, dict) else "list"))

    def member(self, key: str | int) -> JsonNode | None:
        return next(iter(self.follow(Step("key" if isinstance(key, str) else "index", str(key)))), None)


_Part = tuple[str, Callable[[], list[JsonDocument]]]  # a source's name, with what parses one of its places


def is_deeper_than(text: str, most: int) -> bool:
    """Whether JSON has more than `most` levels, without parsing it."""

    def depth(text: str) -> int:
        return max(accumulate(array("b", text.encode("utf-8", "replace").translate(_LEVELS, _NO_BRACKETS))), default=0)

    # Few strings hold brackets, so they are taken out only if it seems too deep.
    return depth(text) > most and depth(re.sub(STRING, "", text)) > most


def abridged(text: str) -> str:
    """A large response with the first members of each list and map, which show all that is learned from it."""

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return dict(zip(value, map(cut, islice(value.values(), 2 * _KEPT_MEMBERS)), strict=False))
        return list(map(cut, value[:_KEPT_MEMBERS])) if isinstance(value, list) else value

    documents = _body_documents(text) if len(text) > _LARGE else []
    if not documents:
        return text
    pieces: list[str] = []
    offset = 0
    for document in documents[:_KEPT_MEMBERS]:
        style = document.style
        pieces += text[offset : document.start], json.dumps(cut(document.value), separators=(style.comma, style.colon))
        offset = document.end
    return "".join([*pieces, text[documents[-1].end :]])


def _body_documents(text: str) -> list[JsonDocument]:
    source = Source(BODY)
    return [
        JsonDocument(source, value, None, text, start, end, is_json)
        for value, start, end, is_json in documents_in(text)
    ]


def _document(source: Source, element: Element | None, text: str, start: int) -> list[JsonDocument]:
    """The document that starts at an offset. Empty if that is neither JSON nor a literal of JavaScript."""
    if source.is_quoted:
        return _quoted_document(source, element, text, start)
    parsed = literal_at(text, start)
    return [JsonDocument(source, parsed.value, element, text, start, parsed.end, parsed.is_json)] if parsed else []


def _quoted_document(source: Source, element: Element | None, text: str, start: int) -> list[JsonDocument]:
    if string := TOKEN.match(text, start):
        with suppress(ValueError, RecursionError):
            value = json.loads(unquoted(string[0]), strict=False)
            return [JsonDocument(source, value, element, text, start, string.end())]
    return []


class PageData:
    """The JSON of one response. Each source is parsed when it is first asked for."""

    def __init__(self, parts: Callable[[str | None], Iterator[_Part]]) -> None:
        """Given a name, `parts` may leave out the other sources."""
        self._parts = parts
        self._searched: dict[str | None, list[_Part]] = {}
        self._documents: dict[str, list[JsonDocument]] = {}

    @classmethod
    def of_body(cls, text: str, parsed: Callable[[], Any] | None = None) -> PageData:
        """`parsed` gives the callback's own value of it, which saves a parse."""

        def documents() -> list[JsonDocument]:
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                value = parsed() if parsed else msgspec.json.decode(text)
                return [JsonDocument(Source(BODY), value, None, text, 0, len(text))]
            return _body_documents(text)  # it is wrapped, has several lines, or is no strict JSON

        return cls(lambda _: iter([(BODY, documents)]))

    @classmethod
    def of_page(cls, root: Element) -> PageData:
        return cls(partial(_in_page, root))

    def with_documents(self, name: str, values: list[Any]) -> PageData:
        def parts(_: str | None) -> Iterator[_Part]:
            yield from ((source, partial(self.documents, source)) for source in self.names)
            for text in (json.dumps(value, ensure_ascii=False) for value in values):
                yield name, partial(_document, Source(name), None, text, 0)

        return PageData(parts)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self._parts_of(None)))

    def _parts_of(self, name: str | None) -> list[_Part]:
        if None in self._searched:  # a search for all sources serves every later one
            return self._searched[None]
        if name not in self._searched:
            self._searched[name] = list(self._parts(name))
        return self._searched[name]

    def documents(self, name: str) -> list[JsonDocument]:
        if name not in self._documents:
            parsed = (document for source, parser in self._parts_of(name) if source == name for document in parser())
            self._documents[name] = [document for document in parsed if isinstance(document.value, dict | list)]
        return self._documents[name]

    def follow(self, step: Step) -> list[JsonDocument]:
        documents = self.documents(step.name)
        return [document for document in documents if not step.kind or step.kind in kinds_of(document.value)]

    def referred(self, value: Any) -> Any:
        """The object that a reference of JSON-LD, JSON:API or Apollo's cache stands for; any other value itself."""
        referent = self.referent(value)
        return referent.value | value if referent else value

    def referent(self, value: Any) -> JsonNode | None:
        """The object that a value stands for, if it is a reference."""
        if type(value) is dict and len(value) <= _MOST_REFERENCE_KEYS:
            name = next((value[key] for key in _REFERENCES if key in value), None)
            if isinstance(name, str):
                return self._objects.get(name)
            if value.keys() == _RESOURCE:
                return self._objects.get(_resource_name(value))
        return None

    @cached_property
    def _objects(self) -> dict[str, JsonNode]:
        """The page's objects, by the name that references have for them. Of several with one name, the fullest."""
        found: dict[str, JsonNode] = {}
        for node in self._outer_containers():
            name = _name_in_references(node)
            if name is None:
                continue
            if name not in found or len(node.value) > len(found[name].value):
                found[name] = node
        return found

    def _outer_containers(self) -> Iterator[JsonNode]:
        level = [document.root for name in self.names for document in self.documents(name)]
        for _ in range(_DEEPEST_REFERENT + 1):
            yield from level
            level = [member for node in level for member in node.members() if isinstance(member.value, dict | list)]


def _name_in_references(node: JsonNode) -> str | None:
    if type(node.value) is not dict:
        return None
    name = node.key if "__typename" in node.value else node.value.get("@id")
    if name is None and node.value.keys() > _RESOURCE:
        return _resource_name(node.value)
    return name if isinstance(name, str) else None


def _resource_name(value: dict[str, Any]) -> str:
    return f"{value['type']}\0{value['id']}"


def _in_page(root: Element, wanted: str | None) -> Iterator[_Part]:
    """The places of a page's JSON. Given a source's name, the slow searches for others are left out."""
    yield from _in_scripts(root, wanted)
    if wanted is None or wanted.startswith("@"):
        yield from _in_attributes(root)


def _in_scripts(root: Element, wanted: str | None) -> Iterator[_Part]:
    streamed = []
    for script in root.iter("script"):
        text = script.text
        if not text:
            continue
        if "json" in script.get("type", "").lower() or text.lstrip().startswith(('{"', "[{")):
            yield from _in_json_script(script, text)
        elif "__next_f" in text[:_LONGEST_LEAD]:
            streamed.append(text)
        elif _may_assign(text, wanted):
            yield from _in_code(script, text)
    if wanted in (None, STREAM):
        yield from _in_streaming_scripts(streamed)


def _may_assign(code: str, wanted: str | None) -> bool:
    """Whether a script may hold the wanted source. That of a variable or a function has its name in backticks."""
    return wanted is None or (wanted.startswith("`") and wanted.strip("`") in code)


def _in_json_script(script: Element, text: str) -> Iterator[_Part]:
    if start := re.search(r"\{|\[(?!CDATA)", text):
        source = Source(_name_of_json_script(script), _naming(script))
        yield source.name, partial(_document, source, script, text, start.start())


def _name_of_json_script(script: Element) -> str:
    if "ld+json" in script.get("type", "").lower():
        return JSON_LD
    if script.get("id"):
        return f"script#{script.get('id')}"
    return next((f"script[{name}]" for name in _naming(script) if name.startswith("data-")), "a JSON script")


def _in_attributes(root: Element) -> Iterator[_Part]:
    for value in islice(_ATTRIBUTES(root), _MOST_LITERALS):
        element, name = value.getparent(), value.attrname
        naming = _naming(element)
        naming.pop(name, None)
        source = Source(f"@{name}", naming, name)
        yield source.name, partial(_document, source, element, str(value), 0)


def _naming(element: Element) -> dict[str, str]:
    return {name: value for name, value in element.items() if _NAMING.fullmatch(name) and len(value) < _LONGEST_NAME}


def _in_code(script: Element, text: str) -> Iterator[_Part]:
    """What is assigned to a name, or given to a function."""
    for start in islice(_START.finditer(text), _MOST_LITERALS):
        if lead := _LEAD.search(text, max(start.start() - _LONGEST_LEAD, 0), start.start()):
            name, before = f"`{lead[2] or lead[1]}`", text[lead.start() : start.end()]
            source = Source(name, _naming(script), before=before, is_quoted="JSON.parse" in start[0])
            yield name, partial(_document, source, script, text, start.end())


def _in_streaming_scripts(texts: list[str]) -> Iterator[_Part]:
    if chunks := [chunk for text in texts for chunk in _CHUNK.findall(text)]:
        yield STREAM, partial(_in_stream, chunks)


def _in_stream(chunks: list[str]) -> list[JsonDocument]:
    """The rows that Next.js streams. Values are found in them, and never written there."""
    with suppress(ValueError):
        text = "".join(json.loads(chunk, strict=False) for chunk in chunks)
        return [
            document for row in _ROW.finditer(text) for document in _document(Source(STREAM), None, text, row.end())
        ]
    return []


def texts_with_data(root: Element) -> str:
    """The scripts of a page, and its attributes that hold JSON, one after another."""
    return "\n".join([*(script.text or "" for script in root.iter("script")), *_ATTRIBUTES(root)])
