"""Tells the last page of a list from a page whose next link has changed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ..outputs import is_next_page
from ..page.controls import is_disabled
from ..page.fingerprints import class_digests
from ..page.tree import Element
from .page import Page


@dataclass(frozen=True)
class Paging:
    """What the pages had from which this crawl has gone on to a next page."""

    classes: frozenset[int] = frozenset()
    was_healed: bool = False  # or else the spider has found all those links by itself
    may_come_first: bool = True  # the callback may give the link before the page's records

    def after(self, page: Page, outputs: Collection[str], is_healed: bool) -> Paging:
        """`outputs` are those that the callback gave, in its order."""
        comes_first = len(outputs) > 1 and is_next_page(next(iter(outputs)))
        return Paging(self.classes | page.classes, self.was_healed or is_healed, comes_first)

    def is_switched_off(self, link: Element, page: Page) -> bool:
        """Whether a next link that the spider does not find by itself is that of a last page."""
        if is_disabled(link):
            return True
        of_link = _classes_of(link)
        if not self._is_of_the_template(page.classes - of_link):
            return False  # no page of this template has shown what a live link is like
        return not self.was_healed or not of_link <= self.classes

    def _is_of_the_template(self, classes: frozenset[int]) -> bool:
        return bool(self.classes) and 2 * len(classes & self.classes) >= len(classes)


def _classes_of(link: Element) -> frozenset[int]:
    """With those of a parent that holds nothing else."""
    parent = link.getparent()
    holders = [link, parent] if parent is not None and len(parent) == 1 else [link]
    return class_digests(holder.get("class", "") for holder in holders)
