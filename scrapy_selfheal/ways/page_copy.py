"""A page's tree to edit, in which each element can be traced to the real page."""

from __future__ import annotations

from ..model.page import Page
from ..page.records import heads_around
from ..page.tree import Element, PageTree, element_of
from ..restore.reading import on_page
from ..values.fields import Cell


class PageCopy:
    def __init__(self, page: Page) -> None:
        self._page = page
        self.root = page.editable()
        self.originals = dict(zip(self.root.iter(), page.root.iter(), strict=False))

    def real_node(self, element: Element) -> int:
        """An element's number in the real page's tree, or 0."""
        return self._page.tree.index.get(self._real_element(element), 0)

    def real_cell(self, cell: Cell) -> Cell | None:
        """A cell of the copy, with its place on the real page. None if that does not hold its text."""
        return on_page(cell, self._real_element(element_of(cell.source)), self._page.tree)

    def _real_element(self, element: Element) -> Element:
        """A box that was put around some elements stands for the first of them."""
        while element not in self.originals and len(element):
            element = element[0]
        return self.originals.get(element, self._page.root)


def record_heads(tree: PageTree, nodes: list[int]) -> list[int]:
    """The nodes at which records begin, given one node inside each."""
    return heads_around(tree, nodes) if len(set(nodes)) > 1 else nodes
