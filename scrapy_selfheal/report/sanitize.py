"""Makes a stored page safe to show: no script runs, and nothing is fetched.

The page is written anew from a list of harmless tags and attributes. As a second barrier, the report shows it in a
sandboxed frame, under a content security policy that allows no request.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any

import tinycss2
from tinycss2.ast import IdentToken

from ..page.text import printable
from ..page.tree import PageTree
from .highlights import Highlight, Highlights, Stretch

_GROUPING_RULES = frozenset({"media", "supports", "layer", "container"})
_LOADING_FUNCTIONS = frozenset({"url", "src", "image", "image-set", "-webkit-image-set", "expression"})


def inert_sheet(css: str) -> str:
    """A style sheet without what would load anything, fit to stand inside a <style> element."""
    # An escape such as '\3c /style>' is written back as the plain character.
    return _text(tinycss2.parse_stylesheet(css, skip_comments=True)).replace("</", r"<\/")


def inert_declarations(css: str) -> str:
    """The content of a style attribute, without what would load anything.

    >>> inert_declarations("color: red; background: url(a.png)")
    'color:red;background:none;'
    """
    return _text(tinycss2.parse_blocks_contents(css, skip_comments=True))


def _text(nodes: Iterable[Any]) -> str:
    try:
        return "".join(_rules(nodes))
    except RecursionError:
        return ""


def _rules(nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        if node.type == "declaration":
            value = tinycss2.serialize(_inert(node.value)).strip()
            # Banners and dialogs would stay on top of the fields, with no script to close them.
            if node.lower_name != "position" or value.lower() not in ("fixed", "sticky"):
                yield f"{tinycss2.serialize_identifier(node.name)}:{value}{'!important' if node.important else ''};"
        elif node.type == "qualified-rule":
            yield from _block("", node)
        elif node.type == "at-rule" and node.lower_at_keyword in _GROUPING_RULES and node.content is not None:
            yield from _block(f"@{node.lower_at_keyword}", node)


def _block(keyword: str, rule: Any) -> Iterator[str]:
    yield f"{keyword}{tinycss2.serialize(_inert(rule.prelude))}{{"
    yield from _rules(tinycss2.parse_blocks_contents(rule.content))
    yield "}"


def _inert(tokens: Iterable[Any]) -> list[Any]:
    kept = []
    for token in tokens:
        loads = token.type == "url" or (token.type == "function" and token.lower_name in _LOADING_FUNCTIONS)
        if loads or token.type in ("error", "at-keyword"):
            token = IdentToken(token.source_line, token.source_column, "none")
        elif token.type == "function":
            token.arguments = _inert(token.arguments)
        elif token.type.endswith("block"):
            token.content = _inert(token.content)
        kept.append(token)
    return kept


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VOID = _names("br col hr img input")
_TAGS = _VOID | _names(
    """a abbr address article aside b bdi big blockquote button caption center cite code colgroup data dd del details
    dfn div dl dt em fieldset figcaption figure font footer h1 h2 h3 h4 h5 h6 header hgroup i ins kbd label legend li
    main mark menu nav ol p picture pre q s samp section small span strike strong sub summary sup table tbody td tfoot
    th thead time tr tt u ul var"""
)
_REPLACED_TAGS = {"form": "div", "dialog": "div", "xmp": "pre", "textarea": "pre"}
_CUSTOM_TAG = re.compile(r"(?!selfheal)[a-z][a-z0-9]*(-[a-z0-9]+)+")
# These go with all that they hold. Any other tag goes alone: the parser puts a page's content inside some, as <source>.
_DROPPED = _names("script style title iframe svg math audio video canvas noembed noframes")
_UNSEEN = _names("select datalist template noscript dialog")  # dropped unless a field is inside
_ATTRIBUTES = _names("colspan rowspan dir lang start type value placeholder")
_STYLING = _names("class id role hidden width height align valign bgcolor border cellpadding cellspacing color size")


_MOST_ELEMENTS = 4000
_LEAD = 300  # elements kept before the first field of a longer page
_MOST_CHARACTERS = 20_000  # of a text without a field
_MOST_CSS = 200_000


@dataclass
class InertPage:
    """A stored page that is safe to show."""

    css: str
    body: str
    plain: bool  # it is shown in our style
    restyled: bool  # in place of one of its own
    shortened: bool
    shown: set[str]  # the fields that are highlighted
    unseen: list[Highlight]  # values that stand where no reader sees them, such as in <meta>


def inert_page(page: PageTree, highlights: Highlights, hues: Mapping[str, int]) -> InertPage:
    """Write a page anew without scripts and requests, and with its fields marked in their hues."""
    css = _style_sheets(page)
    writer = _Writer(page, highlights, hues, plain=not css)
    body = writer.write()
    unseen = [highlight for name, highlight in highlights.first.items() if name not in writer.shown]
    return InertPage(inert_sheet(css or ""), body, not css, css is None, writer.shortened, writer.shown, unseen)


def _style_sheets(page: PageTree) -> str | None:
    """The page's style sheets; None if any is external, as a part of a design reads worse than a plain one."""
    sheets = []
    for node, tag in enumerate(page.tags):
        if tag == "link" and "stylesheet" in page.attribute(node, "rel").lower():
            return None
        if tag == "style" and not page.hidden[node] and page.attribute(node, "media") != "print":
            sheets.append(page.elements[node].text or "")
    css = "\n".join(sheets).strip()
    return css if len(css) <= _MOST_CSS and "@import" not in css.lower() else None


class _Writer:
    def __init__(self, page: PageTree, highlights: Highlights, hues: Mapping[str, int], plain: bool) -> None:
        self._page, self._highlights, self._hues, self._plain = page, highlights, hues, plain
        self._holders = {above for node in highlights.nodes for above in page.ancestors(node)}
        first = min((node for node in highlights.nodes if not page.boilerplate[node]), default=0)
        start = max(min(first - _LEAD, len(page.tags) - _MOST_ELEMENTS), 0)
        self._window = range(start, start + _MOST_ELEMENTS)
        self.shortened = len(page.tags) > _MOST_ELEMENTS
        self.shown: set[str] = set()

    def write(self) -> str:
        # A stack of its own, as pages nest deeper than Python recurses.
        parts, stack = [], [self._element(0)]
        while stack:
            part = next(stack[-1], None)
            if part is None:
                stack.pop()
            elif isinstance(part, str):
                parts.append(part)
            elif self._is_kept(part):
                stack.append(self._element(part))
        return "".join(parts)

    def _is_kept(self, node: int) -> bool:
        page, tag = self._page, self._page.tags[node]
        if tag in _DROPPED or (tag == "input" and page.attribute(node, "type").lower() in ("hidden", "image")):
            return False
        unseen = tag in _UNSEEN or (self._plain and page.hidden[node])
        near = node < self._window.stop and page.end[node] > self._window.start
        return node in self._holders or (near and not unseen)

    def _element(self, node: int) -> Iterator[str | int]:
        """Its mark-up, with a number in the place of each child."""
        tag = _REPLACED_TAGS.get(self._page.tags[node], self._page.tags[node])
        if not _is_harmless(tag):
            yield from self._content(node)
            return
        outlined = self._highlights.elements.get(node, [])
        names = "".join(self._name(highlight) for highlight in outlined)
        if tag in _VOID and names:
            yield f"<selfheal-corner>{names}</selfheal-corner>"
        yield f"<{tag}{self._attributes(node, tag, outlined)}>"
        yield from self._content(node)
        if tag not in _VOID:
            yield f"{names}</{tag}>"

    def _content(self, node: int) -> Iterator[str | int]:
        """An element's texts as mark-up, and the numbers of its children."""
        page, element = self._page, self._page.elements[node]
        texts = iter(page.own_texts.get(node, ()))
        yield self._text(element.text, texts)
        for child in element:
            if child in page.index:
                yield page.index[child]
            yield self._text(child.tail, texts)
        if node == 0:
            # Mark-up after </html>.
            yield from (page.index[sibling] for sibling in element.itersiblings() if sibling in page.index)

    def _attributes(self, node: int, tag: str, outlined: list[Highlight]) -> str:
        kept = self._harmless_attributes(node)
        if tag == "img":
            kept["alt"] = ""  # or a browser draws it as broken
        if tag in ("button", "input", "summary"):
            kept["tabindex"] = "-1"
        if node in self._holders:
            kept["data-selfheal-holder"] = ""
            if tag == "details":
                kept["open"] = ""
        elif self._plain and self._page.boilerplate[node]:
            kept["data-selfheal-boilerplate"] = ""
        if outlined:
            kept |= self._marks(outlined[0])
            kept["style"] = kept.get("style", "") + self._colour(outlined[0])["style"]
        return _written(kept)

    def _harmless_attributes(self, node: int) -> dict[str, str]:
        attributes = self._page.elements[node].items()
        if self._plain:
            return {name: value for name, value in attributes if name in _ATTRIBUTES}
        kept = {}
        for name, value in attributes:
            if name == "style":
                kept[name] = inert_declarations(value[:_MOST_CSS])
            elif name in _ATTRIBUTES or name in _STYLING:
                kept[name] = value
        return kept

    def _text(self, raw: str | None, texts: Iterator[int]) -> str:
        """`texts` gives the index of each of an element's texts that is not blank."""
        if not raw or raw.isspace():
            return raw or ""
        stretches = self._highlights.texts.get(next(texts), [])
        if not stretches:
            self.shortened |= len(raw) > _MOST_CHARACTERS
            return escape(raw[:_MOST_CHARACTERS])
        edges = {0, len(raw)}
        for stretch in stretches:
            edges.update((stretch.start, stretch.stop))
        return "".join(self._piece(raw, start, stop, stretches) for start, stop in pairwise(sorted(edges)))

    def _piece(self, raw: str, start: int, stop: int, stretches: list[Stretch]) -> str:
        """A part of a text within which no stretch starts or stops."""
        text = escape(raw[start:stop])
        covering = [stretch for stretch in stretches if stretch.start <= start < stretch.stop]
        if not covering:
            return text
        covering.sort(key=lambda stretch: stretch.stop - stretch.start)  # the narrowest gives the colour
        names = "".join(self._name(stretch.highlight) for stretch in covering if stretch.stop == stop)
        marks = self._marks(covering[0].highlight) | self._colour(covering[0].highlight)
        return f"<selfheal-mark{_written(marks)}>{text}</selfheal-mark>{names}"

    def _marks(self, highlight: Highlight) -> dict[str, str]:
        return {"data-selfheal-field": highlight.field, "title": f"{highlight.field}: {highlight.text[:200]}"}

    def _colour(self, highlight: Highlight) -> dict[str, str]:
        return {"style": f"--selfheal-hue:{self._hues[highlight.field]}"}

    def _name(self, highlight: Highlight) -> str:
        self.shown.add(highlight.field)
        if not highlight.named:
            return ""
        attributes = _written({"data-selfheal-field": highlight.field} | self._colour(highlight))
        return f"<selfheal-name{attributes}>{escape(printable(highlight.field, 30))}</selfheal-name>"


def _is_harmless(tag: str) -> bool:
    return tag in _TAGS or tag == "body" or bool(_CUSTOM_TAG.fullmatch(tag))


def _written(attributes: Mapping[str, str]) -> str:
    return "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
