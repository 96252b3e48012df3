"""A tree or a source as a list of tags, each with the text after it.

libxml2 and `re` make these lists without a step in Python for each node, which is what makes `shortcut` quick.
"""

from __future__ import annotations

import re
from copy import deepcopy
from html import unescape
from itertools import takewhile
from typing import NamedTuple

from lxml import etree

from ..tree import FRAME, Element, top_elements
from .events import NOWHERE, START, Event
from .parser_rules import is_void

NO_ELEMENT = "!"  # the name of a comment or a doctype

_XML_TAG = re.compile(r"(<(?=(!|/?[^ />]*+))(?:!--.*?--|[^>]*+)>)", re.DOTALL)
_XML_ATTRIBUTE = re.compile(r' ([^ ][^ =]*+)="([^"]*+)"')
# A tag, a comment or a doctype; and after the start tag of a script or the like, its content, which has no tags.
_SOURCE_TAG = re.compile(
    r"""
    (<(?=(?P<name>!|/?[^\s/>]*+))(?:
        (?=[a-zA-Z/])(?P<raw>(?i:script|style|title|textarea|xmp|iframe|noembed|noframes)(?=[\s/>]))?
        [^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*+
        |!--(?:-?(?=>)|.*?--!?(?=>))
        |[!?][^>]*+
    )>)
    ((?(raw)(?:(?<=/>)|[^<]*+(?:<(?!/(?i:(?P=raw)))[^<]*+)*)))
    """,
    re.DOTALL | re.VERBOSE | re.ASCII,
)


class TagList(NamedTuple):
    """Comments count as tags."""

    lead: str  # what stands before the first tag
    tags: list[str]
    names: list[str]  # 'p' for a start tag, '/p' for an end tag, or NO_ELEMENT
    texts: list[str]


def xml_of(root: Element) -> str:
    """A tree in the one spelling that XML gives it. Only void elements, such as <br/>, have no end tag."""
    tops = top_elements(root)
    if "xhtml" in root.getroottree().docinfo.doctype.lower():
        tops = [deepcopy(top) for top in tops]  # under that doctype, libxml2 would add attributes of its own
    *parts, rest = "".join(etree.tostring(top, encoding="unicode") for top in tops).split("/>")
    return "".join(map(_with_end, parts)) + rest


def _with_end(xml: str) -> str:
    """Ends the empty element in whose start tag some XML stops."""
    tag = xml[xml.rfind("<") + 1 :].partition(" ")[0]
    return f"{xml}/>" if is_void(tag) else f"{xml}></{tag}>"


def tags_of_xml(xml: str) -> TagList:
    """The tags of what `xml_of` gives.

    >>> tags_of_xml('<p id="a">one<br/>two</p>')
    TagList(lead='', tags=['<p id="a">', '<br/>', '</p>'], names=['p', 'br', '/p'], texts=['one', 'two', ''])
    """
    parts = _XML_TAG.split(xml)
    return TagList(parts[0], parts[1::3], parts[2::3], parts[3::3])


def tags_of_source(html: str) -> TagList:
    """The tags of a page as they are written, also those that the parser ignores.

    >>> tags_of_source("<P id='>'>a < b<script>'<i>'</script>")[2:]
    (['p', 'script', '/script'], ['a < b', "'<i>'", ''])
    """
    parts = _SOURCE_TAG.split(html)
    texts = list(map(str.__add__, parts[4::5], parts[5::5]))
    return TagList(parts[0], parts[1::5], list(map(str.lower, parts[2::5])), texts)


def start_event(xml_tag: str, name: str) -> Event:
    attributes = tuple((attribute, unescape(value)) for attribute, value in _XML_ATTRIBUTE.findall(xml_tag))
    return START, name, attributes


def places_in_source(parsed: list[str], written: list[str]) -> list[int] | None:
    """For each name of a tree's tags, its index among those of the source; NOWHERE if the parser has implied it.

    None if the two do not have the same start tags.

    >>> places_in_source(["html", "body", "p", "/p", "p", "/p", "/body", "/html"], ["!", "p", "/b", "p", "/p"])
    [-1, -1, 1, -1, 3, 4, -1, -1]
    """
    places: list[int] = []
    place = 0
    for index, name in enumerate(parsed):
        while place < len(written) and written[place] != name and _is_ignored(written[place], parsed, index):
            place += 1
        if place < len(written) and written[place] == name:
            places.append(place)
            place += 1
        elif _may_be_unpaired(name):
            places.append(NOWHERE)
        else:
            return None
    return places


def _may_be_unpaired(name: str) -> bool:
    """Whether the parser may imply or ignore such a tag: all but the start tags of a page's content."""
    return name in FRAME or not name[:1].isalpha()


def _is_ignored(name: str, parsed: list[str], index: int) -> bool:
    """Whether a tag of the source is not among the tree's, from an index up to the next one that must be written."""
    if name == NO_ELEMENT:
        return True
    coming = (parsed[later] for later in range(index, len(parsed)))
    return _may_be_unpaired(name) and name not in takewhile(_may_be_unpaired, coming)
