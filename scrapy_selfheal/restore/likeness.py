"""How like an element of old pages one of a changed page is, from about 0 to 1.

Old pages show more than one page does, so what they have beyond it counts for little.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, partial

from ..page.markup import RAW_TEXT
from ..page.tree import FRAME
from .namesakes import Namesakes
from .outline import Outline, OutlineNode, constant

TIE = 0.025  # likenesses that differ by less are equal

# What each sign counts. Together they make 1, and names that the site had before come on top.
_TAG, _STRUCTURE, _CONTENT, _SHAPES, _HAS_TEXT, _SETTING = 0.17, 0.25, 0.2, 0.1, 0.04, 0.24
_ONE_SPAN_MORE = 0.9  # the structure that a text shares with the same in a span


class Likeness:
    """To the nodes of one old outline."""

    def __init__(self, old: Outline) -> None:
        self._old = old
        self._known: dict[tuple[OutlineNode, OutlineNode], float] = {}
        self._namesakes = cache(partial(Namesakes, old.root))  # by the root of a new outline

    def in_place(self, node: OutlineNode, old: OutlineNode) -> float:
        """By all that tells: what they hold, their names, and where they stand among their siblings."""
        if (known := self._known.get((node, old))) is None:
            known = self._known[node, old] = self._weigh(node, old)
        return known

    def anywhere(self, node: OutlineNode, old: OutlineNode) -> float:
        """By what they hold, and by the attributes that are no names."""
        attributes = _overlap(node.attributes.keys() - {"class", "id"}, old.attributes.keys() - {"class", "id"})
        return (_by_content(node, old) + _HAS_TEXT * attributes) / (1 - _SETTING + _HAS_TEXT)

    def _weigh(self, node: OutlineNode, old: OutlineNode) -> float:
        if node.tag != old.tag and not (FRAME | RAW_TEXT).isdisjoint((node.tag, old.tag)):
            return 0.0
        if node.tag in FRAME:
            return 1.0
        likeness = _by_content(node, old) + _SETTING * share(node.setting, old.setting) + self._by_names(node, old)
        if node.is_text and node.content.isdisjoint(old.content) and self._is_renamed_elsewhere(node, old):
            likeness += _CONTENT
        if caption := constant(old.captions):
            likeness += 0.1 if caption in node.captions else -0.15
        return likeness - 0.1 * contradicts(node, old)

    def _is_renamed_elsewhere(self, node: OutlineNode, old: OutlineNode) -> bool:
        """Whether known records show that a node's name has replaced an old one in a part of the records."""
        *_, root = node, *node.ancestors()
        namesakes = self._namesakes(root)
        return namesakes.stand_side_by_side(node, old) and namesakes.are_confirmed(node, old)

    def _by_names(self, node: OutlineNode, old: OutlineNode) -> float:
        """A name that the site had before speaks for the element that had it, and against any other."""
        ours, theirs = set(node.classes), set(old.classes)
        likeness = 0.0
        if kept := ours & self._old.classes:
            likeness += 0.3 * len(kept & theirs) / len(ours | theirs) - 0.25 * len(kept - theirs) / len(ours)
        if node.id and node.id in self._old.ids:
            likeness += 0.3 if node.id == old.id else -0.2
        return likeness


def _by_content(node: OutlineNode, old: OutlineNode) -> float:
    differ_by_a_span = bool((node.is_text and old.inner_span) or (node.inner_span and old.is_text))
    return (
        _TAG * (node.tag == old.tag)
        + _STRUCTURE * (_ONE_SPAN_MORE if differ_by_a_span and node.tag == old.tag else structure(node, old))
        + _CONTENT * share(node.content, old.content)
        + _SHAPES * share(node.shapes, old.shapes)
        + _HAS_TEXT * (bool(node.texts) == bool(old.texts))
    )


def structure(node: OutlineNode, old: OutlineNode) -> float:
    """By the tags in them."""
    return 0.7 * share(node.paths, old.paths) + 0.3 * share(old.paths, node.paths)


def share(ours: set[int] | set[str] | set[object], theirs: Collection[object]) -> float:
    """How many of ours are among theirs."""
    return len(ours.intersection(theirs)) / len(ours) if ours else float(not theirs)


def _overlap(ours: set[str], theirs: set[str]) -> float:
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def contradicts(node: OutlineNode, old: OutlineNode) -> bool:
    """Whether a text that was always the same is another one."""
    pairs = ((constant(old.texts), node.texts), (constant(old.captions), node.captions))
    return any(text and text not in texts for text, texts in pairs)
