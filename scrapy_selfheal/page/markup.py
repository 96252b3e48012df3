"""Edits a tree, and writes it as HTML that parses to the same tree again."""

from __future__ import annotations

import re
from collections.abc import Iterable
from xml.sax.saxutils import unescape

from lxml import etree

from .tree import Element, Source

RAW_TEXT = frozenset({"script", "style", "xmp", "iframe", "noembed", "noframes"})  # their content is never escaped
FRAME = frozenset({"html", "head", "body"})
_VOID = frozenset({"area", "base", "br", "col", "frame", "hr", "img", "input", "link", "meta", "param"})
_RAW = "|".join(RAW_TEXT)
_NOT_AS_IN_XML = re.compile(
    r"<(?:!--.*?-->|(?P<empty>[^\s/>]++)[^>]*+(?<=/)>"
    rf"|(?P<start>(?P<raw>{_RAW})(?: [^>]*)?>)(?P<text>[^<]*))",
    re.DOTALL,
)
_TAG = re.compile(rf"<!--.*?-->|(?P<tag><(?:(?P<raw>{_RAW})(?=[ >]))?[^>]*>)(?(raw).*?</(?P=raw)>)", re.DOTALL)
_CONTROL = "&#xFFFD;"  # what the writer makes of a character that XML does not have
_NAME = re.compile(r"[^\s\x00-\x1f\ufffe\uffff&<>/\"'{}]+")
_DOCTYPE = re.compile(r"<!doctype[^>]*>", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # lxml refuses to set these


def to_html(root: Element, original: str) -> str:
    """In the quotes and with the doctype of the original. lxml's writer for HTML would percent-encode every link."""
    root.getroottree().docinfo.clear()  # under an XHTML doctype, the writer would add elements
    tops = (etree.tostring(top, encoding="unicode") for top in (root, *root.itersiblings(etree.Element)))
    html = "".join(tops)
    if _CONTROL in html:
        controls = iter(_NOT_XML.findall(original))
        html = re.sub(_CONTROL, lambda _: next(controls, " "), html)
    html = _NOT_AS_IN_XML.sub(_as_html, html)
    if original.count("='") > original.count('="'):
        html = _TAG.sub(_in_single_quotes, html)
    return "".join(_DOCTYPE.findall(original, 0, 1000)[:1]) + html


def _as_html(match: re.Match[str]) -> str:
    if match["raw"]:
        return "<" + match["start"] + unescape(match["text"], {"&#13;": "\r"})
    if match["empty"]:
        return match[0][:-2] + (">" if match["empty"] in _VOID else f"></{match['empty']}>")
    return match[0]


def _in_single_quotes(match: re.Match[str]) -> str:
    tag = match["tag"] or ""
    return tag.replace("'", "&#39;").replace('"', "'").replace("&quot;", '"') + match[0][len(tag) :]


def settable(text: str) -> str:
    return _NOT_XML.sub(" ", text)


def is_settable(name: str) -> bool:
    """Whether lxml takes a name for a tag or an attribute. The parser makes others of damaged mark-up."""
    return bool(_NAME.fullmatch(name))


def settable_tag(tag: str) -> str:
    return tag if is_settable(tag) else "span"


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
    parent = element.getparent()
    index = parent.index(element)
    things = [*((element.text or "", *element) if keep_content else ()), element.tail or ""]
    parent.remove(element)
    if index == 0:
        things, parent.text = [parent.text or "", *things], None
    insert(parent, index, things)


def set_text(source: Source, text: str) -> None:
    """Put a text in the place of a query's result."""
    result: Element = source
    text = settable(text)
    if not isinstance(source, str):
        result[:], result.text = [], text
    elif result.is_attribute:
        result.getparent().set(result.attrname, text)
    else:
        setattr(result.getparent(), "tail" if result.is_tail else "text", text)
