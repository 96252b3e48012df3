"""Tells the last page of a list from a page whose next link has changed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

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
        """Of a next link that the spider does not find by itself."""
        if is_disabled(link):
            return True
        holders = [link, *(holder for holder in islice(link.iterancestors(), 1) if len(holder) == 1)]
        of_link = class_digests(holder.get("class", "") for holder in holders)
        of_page = page.classes - of_link
        if not self.classes or 2 * len(of_page & self.classes) < len(of_page):
            return False  # no page of this template has shown what a live link is like
        return not self.was_healed or not of_link <= self.classes
