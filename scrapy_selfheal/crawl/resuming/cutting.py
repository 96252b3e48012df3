"""Takes records out of a page's source. All else stays as it is written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from lxml import etree
from parsel import Selector

from ...data.documents import BODY, JsonDocument, JsonNode
from ...data.model import Source
from ...data.splicing import Splice, applied
from ...data.syntax import Span, Syntax
from ...page.markup import take_out, to_html
from ...page.tree import Element, parse
from .scopes import CannotTell


def element_of(record: Any) -> Any:
    """A selector's element, or else the record itself."""
    return record.root if isinstance(record, Selector) else record


def text_of(record: Any) -> str:
    """What a person would know a record by."""
    element = element_of(record)
    texts = element.itertext() if etree.iselement(element) else [element]
    return " ".join(" ".join(map(str, texts)).split())


def without_elements(html: str, records: Sequence[Any]) -> str:
    root = parse(html)
    for twin in [_twin(element_of(record), root) for record in records]:
        take_out(twin, keep_content=False)
    return to_html(root, html)


def _twin(element: Any, root: Element) -> Element:
    """The same element in another tree of its page."""
    if not etree.iselement(element) or element.getparent() is None:
        raise CannotTell
    twin = root
    for parent, step in pairwise(reversed([element, *element.iterancestors()])):
        index = parent.index(step)
        if index >= len(twin) or twin[index].tag != step.tag:
            raise CannotTell
        twin = twin[index]
    return twin


def without_members(text: str, data: Any, records: Sequence[Any]) -> str:
    """`data` is the parsed text, and the records are lists or objects in it."""
    if not all(isinstance(record, dict | list) for record in records):
        raise CannotTell
    document = JsonDocument(Source(BODY), data, None, text, 0, len(text))
    return applied(list(_cuts(Syntax(document), document.root, set(map(id, records)))), text)


def _cuts(syntax: Syntax, node: JsonNode, unwanted: set[int]) -> Iterator[Splice]:
    members = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
    cut = {key for key, member in members.items() if id(member) in unwanted}
    if cut:
        spans = syntax.members(node)
        for start, end in _stretches(list(spans.values()), [key in cut for key in spans]):
            yield Splice(syntax.place_of(start), syntax.place_of(end), "")
    for key, member in members.items():
        if key not in cut and isinstance(member, dict | list):
            yield from _cuts(syntax, JsonNode(member, node.document, node, key), unwanted)


def _stretches(spans: Sequence[Span], is_cut: Sequence[bool]) -> Iterator[tuple[int, int]]:
    """Each member goes with the comma after it; those at the end go with the one before them."""
    last_kept = max((n for n, goes in enumerate(is_cut) if not goes), default=-1)
    yield from ((spans[n].key_start, spans[n + 1].key_start) for n in range(last_kept) if is_cut[n])
    if is_cut[-1]:
        yield spans[last_kept].end if last_kept >= 0 else spans[0].key_start, spans[-1].end
