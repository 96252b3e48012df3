"""Finds the JSON in a response or a page, and writes it back."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, islice
from typing import Any, NamedTuple

import msgspec
from lxml import etree

from ..page.markup import settable
from ..page.tree import Element
from .model import Source
from .paths import Step, kinds_of

BODY, JSON_LD, STREAM, MARKUP = "", "JSON-LD", "the React stream", "the mark-up"  # names of sources
_MOST_LITERALS, _SHORTEST_LITERAL, _LONGEST_LEAD = 300, 16, 80
_LARGE, _KEPT_MEMBERS = 500_000, 300
_LEVELS, _NO_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff"), bytes(set(range(256)) - set(b"[{]}"))
_NAMING = re.compile(r"id|type|class|data-[\w-]+")
_REFERENCES = ("@id", "__ref")
# What may stand before the JSON of a response: a guard against hijacking, or the call of JSONP.
_BODY = re.compile(r"\s*(?:\)\]\}',?|while ?\(1\);|for ?\(;;\);|(?:/\*\*/ ?)?[\w$.]+ ?\(|[\w$. ]+=)?\s*(?=[\[{])")
_START = re.compile(r"""[=(]\s*(?:JSON\.parse\(\s*(?=["'])|(?=\{\s*["'\w]|\[\s*[\[{"']))""")
_LEAD = re.compile(r"""(?:(?:var|let|const)\s+)?(?:[\w$]+\.)*([\w$]+)(?:\[["']([\w$-]+)["']\])?\s*$""", re.ASCII)
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_TOKEN = re.compile(rf"{_STRING}|`[^`]*+`|//[^\n]*+|/\*.*?\*/|[\[\]{{}}]", re.DOTALL)
_CHUNK = re.compile(rf"__next_f\.push\(\[1, ?({_STRING})\]\)", re.DOTALL)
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

    def literal(self, value: Any) -> str:
        """Spaced as the old one was. It is ASCII, and ends no script."""
        is_spaced = '": ' in self.text[self.start : self.start + 200]
        literal = json.dumps(value, separators=(", ", ": ") if is_spaced else (",", ":"))
        literal = json.dumps(literal) if self.source.is_quoted else literal
        return literal if self.source.name == BODY else re.sub("<(?=[/!])", r"\\u003c", literal)

    def written(self, value: Any, text: str | None = None) -> str:
        """Its text with another value. A given `text` may differ after its own place."""
        text = self.text if text is None else text
        return text[: self.start] + self.literal(value) + text[self.end :]


_Part = tuple[str, Callable[[], list[Document]]]  # a source's name, with what parses one of its places


class Restored(NamedTuple):
    source: Source
    old: Document | None  # that it replaces
    value: Any


def looks_like_json(text: str) -> bool:
    return _BODY.match(text) is not None


def is_deeper_than(text: str, most: int) -> bool:
    """Without parsing it. Few strings hold brackets, so those are taken out only if it seems to be."""

    def depth(text: str) -> int:
        return max(accumulate(array("b", text.encode("utf-8", "replace").translate(_LEVELS, _NO_BRACKETS))), default=0)

    return depth(text) > most and depth(re.sub(_STRING, "", text)) > most


def abridged(text: str) -> str:
    """A large response with the first members of each list and map, which show all that is learned from it."""

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            return dict(zip(value, map(cut, islice(value.values(), 2 * _KEPT_MEMBERS)), strict=False))
        return list(map(cut, value[:_KEPT_MEMBERS])) if isinstance(value, list) else value

    return next((own.written(cut(own.value)) for own in body_document(text)), text) if len(text) > _LARGE else text


def body_document(text: str) -> list[Document]:
    start = _BODY.match(text)
    return _document(Source(BODY), None, text, start.end()) if start else []


def _document(source: Source, element: Element | None, text: str, start: int) -> list[Document]:
    """None if what starts there is neither JSON nor a literal of JavaScript."""
    try:
        with suppress(ValueError):
            if source.is_quoted:
                string = _TOKEN.match(text, start)
                value = json.loads(_literal(f"[{string[0]}]")[0] if string else "", strict=False)
                return [Document(source, value, element, text, start, string.end() if string else 0)]
            value, end = _decode(text, start)
            return [Document(source, value, element, text, start, end)]
        with suppress(ValueError):
            if not source.is_quoted and (end := _end_of_literal(text, start)) >= start + _SHORTEST_LITERAL:
                return [Document(source, _literal(text[start:end]), element, text, start, end)]
    except RecursionError:
        pass
    return []


def _literal(text: str) -> Any:
    import chompjs

    return chompjs.parse_js_object(text, loader_kwargs={"strict": False})


def _end_of_literal(text: str, start: int) -> int:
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
            yield name, lambda: [Document(Source(name), value) for value in values]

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
        """The object that a reference of JSON-LD or of Apollo's cache stands for; any other value itself."""
        if type(value) is dict and len(value) < 4:
            name = next((value[key] for key in _REFERENCES if key in value), None)
            if isinstance(name, str) and name in self._objects:
                return self._objects[name] | value
        return value

    @cached_property
    def _objects(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        level = [document.value for name in self.names for document in self.documents(name)]
        for _ in range(6):
            pairs = [pair for own in level for pair in (own.items() if isinstance(own, dict) else enumerate(own))]
            for key, own in ((key, own) for key, own in [*((0, own) for own in level), *pairs] if type(own) is dict):
                name = key if "__typename" in own else own.get("@id")
                if isinstance(name, str) and len(own) > len(found.get(name, ())):
                    found[name] = own
            level = [own for _, own in pairs if isinstance(own, dict | list)]
        return found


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


def write_into(root: Element, twins: Mapping[Element, Element], documents: Sequence[Restored]) -> None:
    """Put documents into a copy of their page. `twins` are the copy's elements, by those of the page."""
    firsts: dict[str, Element | None] = {}
    for source, old, value in sorted(documents, key=lambda own: -own.old.start if own.old else 0):
        if old and old.element is not None:
            element = twins[old.element]
            text = old.written(value, element.get(source.attribute) if source.attribute else element.text)
        else:
            element = root.makeelement("div" if source.attribute else "script", source.attributes)
            end = ")" * (source.before.count("(") - source.before.count(")")) + ";\n" * bool(source.before)
            text = source.before + Document(source, None).literal(value) + end
            # A callback may take the first of its kind.
            kin = (own for own in root.iter(element.tag) if source.attributes.items() <= dict(own.attrib).items())
            first = firsts.setdefault(source.name, next(kin, None) if source.attributes else None)
            (next(root.iter("body"), root).append if first is None else first.addprevious)(element)
        if source.attribute:
            element.set(source.attribute, settable(text))
        else:
            element.text = settable(text)
