"""Pairs the headings of groups of records, be they headings, bold lines, summaries or tabs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, NamedTuple

from lxml import etree

from ..page.text import as_label, collapse, spread
from ..page.tree import Element, element_of, whole_text
from .outline import SPANS, Outline, OutlineNode

_SEEN_GROUPS = 12  # of one kind
_LONGEST = 100  # characters of a heading
_LEVELS = 3  # elements around a text that may be its heading
_REACH = 3  # elements around a group, one of which also holds its heading
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6", "summary", "legend", "dt"})
_BOLD_OR_TAB = frozenset({"strong", "b", "a", "button", "label"})
_MOST_LINES = 3  # a line or two of notes may stand between a heading and its group
_TEXTS: Any = etree.XPath("descendant::text()[normalize-space()][not(parent::script | parent::style)]")
_BLANK = " \t\r\n"


class OldHeading(NamedTuple):
    """What stood over some groups, and was taken by the callback or named by its queries."""

    node: OutlineNode
    labels: frozenset[str]
    heads_several: bool

    @property
    def has_figures(self) -> bool:
        return all("0" in label for label in self.labels)


class NewHeading(NamedTuple):
    nodes: list[OutlineNode]
    has_old_words: bool


def old_heading(groups: Sequence[OutlineNode], outline: Outline) -> OldHeading | None:
    """None unless most of the groups had one."""
    elements = spread([element for node in groups for element in node.elements], _SEEN_GROUPS)
    places = {node.place for node in groups}
    found = (_heading_in_use(element, places, outline) for element in elements)
    headings = [heading for heading in found if heading is not None]
    if 2 * len(headings) <= len(elements):
        return None
    [(node, _)] = Counter(outline.node_of[heading] for heading in headings).most_common(1)
    pages = {heading.getroottree().getroot() for heading in headings}
    return OldHeading(node, frozenset(map(_label, headings)), len(set(headings)) > len(pages))


def _heading_in_use(group: Element, places: set[int], outline: Outline) -> Element | None:
    for line in _lines_before(group, places, outline):
        is_marked = _has_tag(line, _HEADINGS | _BOLD_OR_TAB)
        taken = [element for element in reversed(line) if is_marked and outline.node_of[element].taken_by]
        if in_use := taken or [element for element in line if _is_named(element, outline)]:
            return in_use[0]
    return None


def _is_named(element: Element, outline: Outline) -> bool:
    """Whether a query spells out one of an element's names, or its text."""
    names = outline.node_of[element].names - {element.tag}
    return not outline.literals.isdisjoint((*names, collapse(whole_text(element))))


def new_heading(groups: OutlineNode, old: OldHeading, outline: Outline) -> NewHeading | None:
    """None unless each group has one, in mark-up that is mostly for such headings."""
    headings = _headings_of(groups, old, outline)
    if any(heading is None for heading in headings):
        return None
    counts = Counter(map(outline.node_of.__getitem__, set(headings)))
    if any(2 * count < len(node.elements) for node, count in counts.items()):
        return None
    return NewHeading(list(counts), not old.labels.isdisjoint(map(_label, headings)))


def _headings_of(groups: OutlineNode, old: OldHeading, outline: Outline) -> list[Element | None]:
    lines = [list(_lines_before(element, {groups.place}, outline)) for element in groups.elements]
    told = [_heading_like(before, old) for before in lines]
    places = {outline.node_of[heading].place for heading in told if heading is not None}
    return [_at(places, before, outline) if found is None else found for before, found in zip(lines, told, strict=True)]


def _at(places: set[int], lines: Sequence[Sequence[Element]], outline: Outline) -> Element | None:
    """One group's heading shows where the others have theirs."""
    return next((element for line in lines for element in line if outline.node_of[element].place in places), None)


def _heading_like(lines: Sequence[Sequence[Element]], old: OldHeading) -> Element | None:
    """The line with old words; or else the nearest that is marked as a heading, where each group had its own."""
    options = [line for line in lines if _label(line[0]) in old.labels]
    if old.heads_several:
        options += [line for line in _marked(lines) if "0" in _label(line[0]) or not old.has_figures]
    return _stand_in(options[0], old.node) if options else None


def _marked(lines: Sequence[Sequence[Element]]) -> list[Sequence[Element]]:
    """A bold line or a link may be anything, so it counts only right before its group."""
    headings = [line for line in lines if _has_tag(line, _HEADINGS)]
    return headings + [line for line in lines[:1] if _has_tag(line, _BOLD_OR_TAB)]


def _stand_in(line: Sequence[Element], old: OutlineNode) -> Element:
    """The element to give a heading's tag. A query may take only its own text, so a span in it will be taken away."""
    for element in line:
        if element.tag == old.tag:
            return element
    if not old.texts:
        return line[-1]
    return line[1] if len(line) > 1 and line[0].tag in SPANS and old.tag not in SPANS else line[0]


def _lines_before(group: Element, places: set[int], outline: Outline) -> Iterator[list[Element]]:
    """The short texts between a group and the last one at these places, the nearest first.

    Each comes as the elements that hold nothing else, from the innermost.
    """
    around = set(islice(group.iterancestors(), _REACH))
    for holder in islice(_holders_before(group), _MOST_LINES):
        if around.isdisjoint(islice(holder.iterancestors(), _REACH + _LEVELS)) or holder in around:
            return
        node = outline.node_of[holder]
        if any(outer.place in places for outer in (node, *node.ancestors())):
            return
        if len(collapse(whole_text(holder))) <= _LONGEST:
            yield _line_of(holder)


def _holders_before(element: Element) -> Iterator[Element]:
    """The element of each text before another, the nearest first. XPath would first collect those of the whole page."""
    for parent in element.iterancestors():
        for sibling in element.itersiblings(preceding=True):
            if (sibling.tail or "").strip(_BLANK):
                yield parent
            if isinstance(sibling.tag, str):
                yield from map(element_of, reversed(_TEXTS(sibling)))
        if (parent.text or "").strip(_BLANK):
            yield parent
        element = parent


def _line_of(holder: Element) -> list[Element]:
    said = collapse(whole_text(holder))
    around = islice(holder.iterancestors(), _LEVELS - 1)
    return [holder, *takewhile(lambda outer: collapse(whole_text(outer)) == said, around)]


def _has_tag(line: Sequence[Element], tags: frozenset[str]) -> bool:
    return any(element.tag in tags for element in line)


def _label(element: Element) -> str:
    return as_label(collapse(whole_text(element)))
