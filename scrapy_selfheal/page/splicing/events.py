"""A tree as a flat list of starts, ends, texts and comments, in the order of the source."""

from __future__ import annotations

from functools import cached_property
from typing import TypeAlias

from lxml import etree

from ..tree import Element, top_elements
from .parser_rules import ESCAPABLE, RAW, TEXT, content_of

START, END, COMMENT = "start", "end", "comment"
TEXT_KINDS = frozenset({TEXT, ESCAPABLE, RAW})  # the kind of a text is how the parser reads it
NOWHERE = -1  # in the place of an event's index

Attributes: TypeAlias = tuple[tuple[str, str], ...]
# Its kind; its tag, or else its characters; the attributes of a start. A plain tuple is much quicker to make.
Event: TypeAlias = tuple[str, str, Attributes]


class FlatTree:
    """Comments outside the top elements are no events: no edit touches them."""

    def __init__(self, root: Element) -> None:
        self.events: list[Event] = []
        add = self.events.append
        for top in top_elements(root):
            for step, node in etree.iterwalk(top, events=("start", "end", "comment", "pi")):
                if step == "start":
                    add((START, node.tag, tuple(node.items())))
                    if text := node.text:
                        add((content_of(node.tag), text, ()))
                    continue
                add((END, node.tag, ()) if step == "end" else (COMMENT, node.text or "", ()))
                if tail := node.tail:
                    add((TEXT, tail, ()))

    def __len__(self) -> int:
        return len(self.events)

    def kind(self, index: int) -> str:
        """'' past the last event."""
        return self.events[index][0] if index < len(self.events) else ""

    def tag(self, index: int) -> str:
        return self.events[index][1]

    def text(self, index: int) -> str:
        return self.events[index][1]

    def attributes(self, index: int) -> Attributes:
        return self.events[index][2]

    @cached_property
    def other_end(self) -> list[int]:
        """For a start, the index of its end, and the reverse. For a text or a comment, its own."""
        other_end = list(range(len(self.events)))
        open_starts = []
        for index, (kind, _, _) in enumerate(self.events):
            if kind == START:
                open_starts.append(index)
            elif kind == END:
                start = open_starts.pop()
                other_end[start], other_end[index] = index, start
        return other_end

    @cached_property
    def parent(self) -> list[int]:
        """For each event, the start of the element around its node, or NOWHERE."""
        parents = []
        open_starts = [NOWHERE]
        for index, (kind, _, _) in enumerate(self.events):
            if kind == END:
                open_starts.pop()
            parents.append(open_starts[-1])
            if kind == START:
                open_starts.append(index)
        return parents
