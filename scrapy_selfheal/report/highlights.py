"""Where a saved page shows each field, down to the characters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..labelling.label import label
from ..page.tree import OWN, PageTree, TextRef, reads_attribute
from ..values.fields import Cell, Row
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample

_MOST_RECORDS = 50  # that are highlighted on one page

_Character = tuple[int, int]  # the index of a text node, and an offset in it


@dataclass(frozen=True)
class Highlight:
    """One value that is marked on a page."""

    field: str
    text: str
    named: bool  # the field's name is written beside it; once a page is enough


class Stretch(NamedTuple):
    """The characters of a text node that a highlight covers."""

    start: int
    stop: int
    highlight: Highlight


def rows_of(sample: Sample, wrapper: Wrapper | None) -> list[Row]:
    """The page's records: as a wrapper reads them, or else as recovery or the spider found them."""
    page = sample.page
    if wrapper and (extraction := extract(wrapper, page.root)).fits:
        return extraction.located(page)
    if sample.labels.places:
        labelled = sample.labelled()
        return labelled.rows if labelled else []
    if not sample.labels.items:
        return []
    return [row for labelled in label([sample.example()]).pages for row in labelled.rows]


class Highlights:
    """The texts and elements of a page that hold its records' values."""

    def __init__(self, page: PageTree, rows: Sequence[Row]) -> None:
        self._page = page
        self.first: dict[str, Highlight] = {}  # by field
        self.texts: dict[int, list[Stretch]] = defaultdict(list)  # by text node
        self.elements: dict[int, list[Highlight]] = defaultdict(list)  # whose attribute is the value
        self.nodes: set[int] = set()
        for row in rows[:_MOST_RECORDS]:
            for name, cells in row.items():
                for cell in cells:
                    self._add(name, cell)

    def _add(self, name: str, cell: Cell) -> None:
        ref = cell.ref
        if ref is None:
            return
        highlight = Highlight(name, cell.text, named=name not in self.first)
        self.first.setdefault(name, highlight)
        self.nodes.add(ref.node)
        if not reads_attribute(ref.accessor):
            self._add_text(ref, highlight)
        elif all(other.field != name for other in self.elements[ref.node]):
            self.elements[ref.node].append(highlight)

    def _add_text(self, ref: TextRef, highlight: Highlight) -> None:
        offsets: dict[int, list[int]] = defaultdict(list)  # by text node
        for at, offset in self._characters_of(highlight.text, ref):
            offsets[at].append(offset)
        for at, marked in offsets.items():
            piece = Highlight(highlight.field, highlight.text, named=highlight.named and at == max(offsets))
            if all((other.start, other.highlight.field) != (marked[0], piece.field) for other in self.texts[at]):
                self.texts[at].append(Stretch(marked[0], marked[-1] + 1, piece))
            self.nodes.add(self._page.texts[at].node)

    def _characters_of(self, value: str, ref: TextRef) -> list[_Character]:
        """Where a value stands in the text at `ref`; all of that text if the value is not found in it."""
        # A value's white space is collapsed, so it is sought among the other characters.
        characters = self._visible_characters(ref)
        text = "".join(self._page.raw[at][offset] for at, offset in characters)
        wanted = "".join(value.split())
        if not wanted or wanted not in text:
            return characters
        start = text.find(wanted)
        # Equal values that are cut from one text stand one after the other.
        while self._is_taken(*characters[start]) and (later := text.find(wanted, start + 1)) >= 0:
            start = later
        return characters[start : start + len(wanted)]

    def _visible_characters(self, ref: TextRef) -> list[_Character]:
        page = self._page
        covered = page.own_texts[ref.node] if ref.accessor == OWN else page.span(ref)
        return [(at, offset) for at in covered for offset, char in enumerate(page.raw[at]) if not char.isspace()]

    def _is_taken(self, at: int, offset: int) -> bool:
        return any(stretch.start <= offset < stretch.stop for stretch in self.texts.get(at, ()))
