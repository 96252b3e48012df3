"""Edits a tree, and splices the edits into the source of its page."""

from __future__ import annotations

import re
from collections.abc import Iterable

from lxml import etree

from .splicing.html import spliced_html
from .splicing.parser_rules import TEXT, content_of, is_void, start_tag_closes
from .tree import NOT_XML, Element, Source

RAW_TEXT = frozenset({"script", "style", "xmp", "iframe", "noembed", "noframes"})  # their content is never escaped
_NAME = re.compile(r"[^\s\x00-\x1f\ufffe\uffff&<>/\"'{}]+")


def to_html(root: Element, original: str) -> str:
    """The source of an edited tree. It differs from the original only where the tree does. Raises `CannotSplice`."""
    return spliced_html(root, original)


def settable(text: str) -> str:
    """With a space for each character that lxml refuses."""
    return NOT_XML.sub(" ", text)


def is_settable(name: str) -> bool:
    """Whether lxml takes a name for a tag or an attribute. The parser makes others of damaged mark-up."""
    return bool(_NAME.fullmatch(name))


def settable_tag(tag: str) -> str:
    return tag if is_settable(tag) else "span"


def can_hold(tag: str, child: Element) -> bool:
    """Whether the parser would leave a child in such an element. It ends a <p> at a <div>, and an <input> at once."""
    if is_void(tag) or content_of(tag) != TEXT:
        return False
    return not isinstance(child.tag, str) or not start_tag_closes(child.tag, tag)


def is_writable(element: Element) -> bool:
    """Whether HTML can give an element its parent and its content. If not, its tree cannot be spliced."""
    parent = element.getparent()
    if parent is not None and not can_hold(parent.tag, element):
        return False
    if element.text and is_void(element.tag):
        return False
    return all(can_hold(element.tag, child) for child in element)


def elements_in(parent: Element) -> list[Element]:
    """Its children, without comments."""
    return list(parent.iterchildren(etree.Element))


def insert(parent: Element, index: int, things: Iterable[Element | str]) -> None:
    """Put elements and texts before the child with this index; at 0, before the parent's own text too."""
    following = ""
    if index == 0:
        following, parent.text = parent.text or "", None
    for thing in (*things, following):
        if not isinstance(thing, str):
            parent.insert(index, thing)
            index += 1
        elif thing and index:
            parent[index - 1].tail = settable((parent[index - 1].tail or "") + thing)
        elif thing:
            parent.text = settable((parent.text or "") + thing)


def take_out(element: Element, keep_content: bool) -> None:
    """Remove an element, but not the text that follows it."""
    if keep_content:
        _add_text_before(element, element.text)
        for child in list(element):
            element.addprevious(child)
    _add_text_before(element, element.tail)
    element.getparent().remove(element)


def _add_text_before(element: Element, text: str | None) -> None:
    if not text:
        return
    previous, parent = element.getprevious(), element.getparent()
    if previous is None:
        parent.text = settable((parent.text or "") + text)
    else:
        previous.tail = settable((previous.tail or "") + text)


def set_text(source: Source, text: str) -> None:
    """Put a text in the place of a query's result."""
    result: Element = source
    text = settable(text)
    if not isinstance(source, str):
        result[:], result.text = [], text
    elif result.is_attribute:
        result.getparent().set(result.attrname, text)
    elif result.is_tail:
        result.getparent().tail = text
    else:
        result.getparent().text = text
