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

_MOST_RECORDS = 50


@dataclass(frozen=True)
class Highlight:
    field: str
    text: str
    named: bool  # the field's name is written beside it; once a page is enough


class Stretch(NamedTuple):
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
    return [row for labelled in label([sample.example()]).pages for row in labelled.rows] if sample.labels.items else []


class Highlights:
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
        page = self._page
        covered = page.own[ref.node] if ref.accessor == OWN else page.span(ref)
        # A value's white space is collapsed, so it is sought among the other characters.
        places = [(at, n) for at in covered for n, char in enumerate(page.raw[at]) if not char.isspace()]
        text, wanted = "".join(page.raw[at][n] for at, n in places), "".join(highlight.text.split())
        start = text.find(wanted) if wanted else -1
        # Equal values that are cut from one text stand one after the other.
        while start >= 0 and self._is_taken(*places[start]) and (later := text.find(wanted, start + 1)) >= 0:
            start = later
        offsets: dict[int, list[int]] = defaultdict(list)
        if start >= 0:
            places = places[start : start + len(wanted)]
        for at, n in places:
            offsets[at].append(n)
        for at, own_offsets in offsets.items():
            own = Highlight(highlight.field, highlight.text, highlight.named and at == max(offsets))
            if all((other.start, other.highlight.field) != (own_offsets[0], own.field) for other in self.texts[at]):
                self.texts[at].append(Stretch(own_offsets[0], own_offsets[-1] + 1, own))
            self.nodes.add(page.texts[at].node)

    def _is_taken(self, at: int, offset: int) -> bool:
        return any(stretch.start <= offset < stretch.stop for stretch in self.texts.get(at, ()))
