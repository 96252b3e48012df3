"""An lxml tree flattened into arrays, so that later stages work on indexes and never recurse."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import urljoin

from lxml import etree
from parsel import Selector
from w3lib.url import safe_url_string

from .text import DIGITS, as_label, collapse, digest

Element: TypeAlias = Any  # lxml.html.HtmlElement; the stubs of lxml do not describe it
Source: TypeAlias = Any  # what an XPath gives: an element, or the string of a text node or attribute

_Key = TypeVar("_Key", int, str)

WHOLE, OWN = "text", "own"
NOT_TEXT = frozenset({"script", "style"})
FRAME = frozenset({"html", "head", "body"})
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # lxml refuses to set these
NAMING_ATTRIBUTES = ("id", "itemprop", "data-testid", "data-test", "name", "property", "rel")
_LONGEST_JOINED = 60  # characters of a caption, as no more of it are read
_LONGEST_ATTRIBUTE = 2000  # characters; a longer one is data or an image, and no value
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_BOILERPLATE = frozenset({"nav", "footer", "aside", "select", "head"})
_BOILERPLATE_ROLES = frozenset({"navigation", "contentinfo", "complementary", "menu", "dialog"})
_UNSEEN_TAGS = frozenset({"template", "noscript"})
_UNSEEN_CLASSES = frozenset({"hidden", "hide", "d-none", "sr-only", "visually-hidden", "is-hidden", "invisible"})
_UNSEEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_RESPONSIVE = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")
_VISIBLE_TEXT: Any = etree.XPath("descendant::text()[not(parent::script or parent::style)]", smart_strings=False)


class TextRef(NamedTuple):
    """A reference to a string of a page. `accessor` is WHOLE, OWN, '#n' (the node's nth own text) or '@name'."""

    node: int
    accessor: str
    text: str
    at: int  # the index of its first text node: its place in reading order

    @property
    def is_attribute(self) -> bool:
        return self.accessor[0] == "@"

    @property
    def is_text_node(self) -> bool:
        return self.accessor[0] == "#"

    @property
    def attribute(self) -> str:
        """'@name' for an attribute, '' for text."""
        return self.accessor if self.accessor[0] == "@" else ""


def reads_attribute(accessor: str) -> bool:
    return accessor[0] == "@"


def parse(html: str) -> Element:
    """The same tree as a Scrapy response gives."""
    try:
        root = Selector(text=html, type="html").root
    except (etree.LxmlError, ValueError):
        root = None
    return root if isinstance(root, etree._Element) else Selector(text="<html/>", type="html").root


def top_elements(root: Element) -> list[Element]:
    """Mark-up after </html> becomes a sibling of the root."""
    return [root, *root.itersiblings(etree.Element)]


def copy_of(root: Element, make: Callable[[], Element]) -> Element:
    """Another such tree, to edit. A copy is quicker than `make`, but leaves out the elements that follow </html>."""
    if len(top_elements(root)) > 1:
        return make()
    return deepcopy(root.getroottree()).getroot()  # the document has the comments around the root


def base_url(root: Element, url: str) -> str:
    """The URL that a page's links are relative to, as in Scrapy's `response.urljoin`."""
    base = root.find(".//base[@href]")  # libxml2 ends <head> at the first tag that does not belong there
    try:
        joined = url if base is None else safe_url_string(urljoin(url, base.get("href").strip()))
    except ValueError:
        return url
    return url if joined.startswith(("data:", "javascript:")) else joined


@lru_cache(maxsize=4096)
def _class_facts(tag: str, classes: str) -> tuple[str, str, bool]:
    tokens = classes.split()
    unseen = tag in _UNSEEN_TAGS or not (_UNSEEN_CLASSES.isdisjoint(tokens) or _RESPONSIVE.search(classes))
    # The classes of <html> and <body> name the page, not the place.
    style = tag if tag in ("html", "body") else f"{tag}.{DIGITS.sub('', ' '.join(tokens))}"
    return " ".join(tokens), style, unseen


_step = lru_cache(maxsize=8192)(digest)


def style_of(element: Element) -> str:
    return _class_facts(element.tag, element.get("class", ""))[1]


def is_unseen(element: Element) -> bool:
    """Whether an element's own mark-up hides it."""
    style = element.get("style")
    is_hidden = element.get("hidden") is not None or bool(style and _UNSEEN_STYLE.search(style))
    return is_hidden or _class_facts(element.tag, element.get("class", ""))[2]


def language_of(source: Source) -> str:
    """The language that a page states for a place in it: 'pt' for 'pt-BR'; or ''."""
    element = element_of(source) if hasattr(source, "getparent") else None
    while element is not None:
        if stated := element.get("lang") or element.get("xml:lang"):
            return str(stated).replace("_", "-").partition("-")[0].strip().lower()
        element = element.getparent()
    return ""


def is_boilerplate(element: Element) -> bool:
    return element.tag in _BOILERPLATE or element.get("role") in _BOILERPLATE_ROLES


def _nodes_by(keys: list[_Key]) -> dict[_Key, list[int]]:
    nodes: dict[_Key, list[int]] = {}
    for node, key in enumerate(keys):
        nodes.setdefault(key, []).append(node)
    return nodes


class PageTree:
    """Elements are numbered in document order, and so are the text nodes that are not blank."""

    def __init__(self, root: Element, url: str) -> None:
        self.root, self.url = root, url
        self.elements: list[Element] = []
        self.tags: list[str] = []
        self.attrs: list[dict[str, str]] = []
        self.classes: list[str] = []
        self.styles: list[str] = []  # tag and classes, without digits
        self.parent: list[int] = []
        self.depth: list[int] = []
        self.nth: list[int] = []  # among siblings of the same tag, from 1
        self.end: list[int] = []  # one past the last descendant
        self.first: list[int] = []  # the element's text nodes are texts[first:last]
        self.last: list[int] = []
        self.tag_path: list[int] = []  # a hash of the tags from the root
        self.class_path: list[int] = []  # a hash of the tags and classes from the root
        self.hidden: list[bool] = []
        self.boilerplate: list[bool] = []
        self.texts: list[TextRef] = []
        self.raw: list[str] = []  # the text nodes with their white space
        self.own_texts: dict[int, list[int]] = {}  # the text nodes that stand directly in an element
        self.tail: dict[int, int] = {}  # the text node right after an element
        self._spaced: list[str] = []
        self._whole: dict[int, str] = {}
        self._blank_before = False
        self._walk()

    def _walk(self) -> None:
        open_nodes: list[tuple[int, dict[str, int]]] = []
        for top in top_elements(self.root):
            for event, element in etree.iterwalk(top, events=("start", "end", "comment", "pi")):
                if event == "start":
                    node = self._open(element, open_nodes)
                    if (text := element.text) and element.tag not in NOT_TEXT:
                        self._add_text(node, text)
                    continue
                node = -1
                if event == "end":
                    node = open_nodes[-1][0]
                    self.end[node], self.last[node] = len(self.tags), len(self.texts)
                    if node:
                        open_nodes.pop()
                if (text := element.tail) and self._add_text(open_nodes[-1][0], text) and node > 0:
                    self.tail[node] = len(self.texts) - 1
        self.end[0], self.last[0] = len(self.tags), len(self.texts)

    def _open(self, element: Element, open_nodes: list[tuple[int, dict[str, int]]]) -> int:
        node, tag = len(self.tags), element.tag
        attributes = dict(element.items())
        classes, style, unseen = _class_facts(tag, attributes.get("class", ""))
        boilerplate = tag in _BOILERPLATE
        if attributes:
            boilerplate = boilerplate or attributes.get("role") in _BOILERPLATE_ROLES
            unseen = unseen or "hidden" in attributes
            unseen = unseen or ("style" in attributes and bool(_UNSEEN_STYLE.search(attributes["style"])))
        parent, counts = open_nodes[-1] if open_nodes else (-1, {})
        counts[tag] = nth = counts.get(tag, 0) + 1
        self.elements.append(element)
        self.tags.append(tag)
        self.attrs.append(attributes)
        self.classes.append(classes)
        self.styles.append(style)
        self.parent.append(parent)
        self.depth.append(len(open_nodes))
        self.nth.append(nth)
        self.end.append(0)
        self.first.append(len(self.texts))
        self.last.append(0)
        self.tag_path.append(_step(tag, self.tag_path[parent] if node else 0))
        self.class_path.append(_step(style, self.class_path[parent] if node else 0))
        self.hidden.append(len(open_nodes) > 1 and (unseen or self.hidden[parent]))
        self.boilerplate.append(
            node > 0 and (boilerplate or (self.boilerplate[parent] and tag not in ("body", "main")))
        )
        open_nodes.append((node, {}))
        return node

    def _add_text(self, node: int, raw: str) -> bool:
        if raw.isspace():
            self._blank_before = True
            return False
        text, at, own_texts = collapse(raw), len(self.texts), self.own_texts.setdefault(node, [])
        own_texts.append(at)
        self.texts.append(TextRef(node, f"#{len(own_texts)}", text, at))
        self.raw.append(raw)
        self._spaced.append(" " + text if self._blank_before or raw[0].isspace() else text)
        self._blank_before = raw[-1].isspace()
        return True

    @cached_property
    def base(self) -> str:
        return base_url(self.root, self.url)

    @cached_property
    def index(self) -> dict[Element, int]:
        return {element: node for node, element in enumerate(self.elements)}

    @cached_property
    def by_tag_path(self) -> dict[int, list[int]]:
        return _nodes_by(self.tag_path)

    @cached_property
    def by_class_path(self) -> dict[int, list[int]]:
        return _nodes_by(self.class_path)

    @cached_property
    def by_style(self) -> dict[str, list[int]]:
        return _nodes_by(self.styles)

    @cached_property
    def headings(self) -> list[int]:
        return [node for node, tag in enumerate(self.tags) if tag in _HEADINGS and self.last[node] > self.first[node]]

    def attribute_refs(self, wanted: Callable[[str], bool]) -> list[TextRef]:
        """The attributes whose '@name' is wanted."""
        names = {name for name in {name for attrs in self.attrs for name in attrs} if wanted("@" + name)}
        if not names:
            return []
        return [
            ref
            for node, attrs in enumerate(self.attrs)
            for name in attrs
            if name in names and (ref := self.ref(node, "@" + name))
        ]

    @cached_property
    def labels(self) -> list[str]:
        """For each place in reading order, its caption: the last words before it."""
        captions, latest, text, after_elements = [""], "", "", set(self.tail.values())
        for ref in self.texts:
            # Texts that only a comment separates are one caption: frameworks put comments around inserted values.
            joined = ref.at not in after_elements and ref.accessor != "#1" and self.texts[ref.at - 1].node == ref.node
            text = text[:_LONGEST_JOINED] + self._spaced[ref.at] if joined else ref.text
            latest = as_label(text) or latest
            captions.append(latest)
        return captions

    def whole(self, node: int) -> TextRef:
        text = self._whole.get(node)
        if text is None:
            text = self._whole[node] = "".join(self._spaced[self.first[node] : self.last[node]]).lstrip()
        return TextRef(node, WHOLE, text, self.first[node])

    def ref(self, node: int, accessor: str) -> TextRef | None:
        """The string at a place, or None if it is blank."""
        if accessor == WHOLE:
            return self.whole(node) if self.last[node] > self.first[node] else None
        if reads_attribute(accessor):
            text = collapse(self.attribute(node, accessor[1:]))
            return TextRef(node, accessor, text, self.first[node]) if text else None
        own_texts = self.own_texts.get(node)
        if not own_texts:
            return None
        if accessor == OWN:
            return TextRef(node, OWN, collapse("".join(self.raw[at] for at in own_texts)), own_texts[0])
        number = int(accessor[1:])
        return self.texts[own_texts[number - 1]] if number <= len(own_texts) else None

    def attribute(self, node: int, name: str) -> str:
        return self.attrs[node].get(name, "")

    def attributes(self, node: int) -> Iterator[TextRef]:
        for name, value in self.attrs[node].items():
            if name != "style" and len(value) < _LONGEST_ATTRIBUTE and (text := collapse(value)):
                yield TextRef(node, "@" + name, text, self.first[node])

    def plainest(self, ref: TextRef) -> TextRef:
        """The same reference, with the accessor WHOLE if it is the only text node in its element."""
        if ref.is_text_node and self.last[ref.node] - self.first[ref.node] == 1:
            return TextRef(ref.node, WHOLE, ref.text, ref.at)
        return ref

    def source(self, ref: TextRef) -> Source:
        if ref.accessor == WHOLE:
            return self.elements[ref.node]
        if ref.accessor == OWN:
            return "".join(self.raw[at] for at in self.own_texts[ref.node])
        return self.raw[ref.at] if ref.is_text_node else self.attribute(ref.node, ref.accessor[1:])

    def locate(self, source: Source, only_own_text: bool = False) -> TextRef | None:
        """The reference for an XPath result, or None if it is blank or not of this page.

        With `only_own_text`, that of an element is to its own text, without that of its children.
        """
        if isinstance(source, str):
            return self._locate_string(source)
        if source not in self.index:
            return None
        return self.ref(self.index[source], OWN if only_own_text else WHOLE)

    def _locate_string(self, result: Source) -> TextRef | None:
        holder = result.getparent()
        node = self.index.get(holder.getparent() if result.is_tail else holder)
        if node is None:
            return None
        if result.is_attribute:
            return self.ref(node, "@" + result.attrname)
        if result.is_tail and self.index.get(holder) in self.tail:
            return self.texts[self.tail[self.index[holder]]]
        return next((self.texts[at] for at in self.own_texts.get(node, ()) if self.raw[at] == result), None)

    def span(self, ref: TextRef) -> range:
        """The text nodes that a reference covers; none for an attribute."""
        if ref.accessor == WHOLE:
            return range(self.first[ref.node], self.last[ref.node])
        return range(ref.at, ref.at if ref.is_attribute else ref.at + 1)

    def ancestors(self, node: int, limit: int = 10_000) -> Iterator[int]:
        """The node itself, then its ancestors."""
        while node >= 0 and limit:
            yield node
            node, limit = self.parent[node], limit - 1

    def children(self, node: int) -> Iterator[int]:
        child = node + 1
        while child < self.end[node]:
            yield child
            child = self.end[child]

    def next_sibling(self, node: int) -> int | None:
        return self.end[node] if node and self.end[node] < self.end[self.parent[node]] else None

    def previous_sibling(self, node: int) -> int | None:
        if node - 1 == self.parent[node]:
            return None
        return next(n for n in self.ancestors(node - 1) if self.parent[n] == self.parent[node])

    def holds(self, node: int, other: int) -> bool:
        return node <= other < self.end[node]

    def common_ancestor(self, node: int, other: int) -> int:
        while not node <= other < self.end[node]:
            node = self.parent[node]
        return node

    def distance(self, node: int, other: int) -> int:
        return self.depth[node] + self.depth[other] - 2 * self.depth[self.common_ancestor(node, other)]


def text_nodes(source: Source) -> list[str]:
    """The raw text nodes of an XPath result, without those of scripts and styles."""
    if isinstance(source, str):
        return [source]
    if not len(source):
        return [source.text or ""]
    return list(_VISIBLE_TEXT(source))


def whole_text(source: Source) -> str:
    if isinstance(source, str):
        return source
    return "".join(_VISIBLE_TEXT(source)) if len(source) else source.text or ""


def own_text(element: Element) -> str:
    return "".join(text for text in (element.text, *(child.tail for child in element)) if text and text.strip())


def element_of(source: Source) -> Element:
    if not isinstance(source, str):
        return source
    result: Source = source
    return result.getparent().getparent() if result.is_tail else result.getparent()
