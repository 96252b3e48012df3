"""Requests that make no difference to a crawl, as another page makes them too.

A new pager often links to more pages than the old one did. Which of those links healing has followed is chance,
so a fix may take others, as long as the crawl still comes to the same pages.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .judging import Tried
from .records import text_of


class SpareLinks:
    """Tells which requests a healed page may add or leave out."""

    def __init__(self, pages: Sequence[Tried]) -> None:
        """`pages` are those of all the page types of one spider."""
        self._expected = {text_of(request) for page in pages for request in page.case.expected.requests}
        self._reached = _requests_made_from_the_start(pages)

    def noted_in(self, page: Tried) -> Tried:
        """The page with the requests that it may add or leave out. Only a healed page has any."""
        if page.case.source not in ("confirmed", "healed") or page.case.dead_ends:
            return page
        expected, given = set(map(text_of, page.case.expected.requests)), set(map(text_of, page.given.requests))
        added, left_out = given - expected, expected - given
        return replace(page, spare=frozenset((added & self._expected) | (left_out & self._reached)))


def _requests_made_from_the_start(pages: Sequence[Tried]) -> set[str]:
    """Those of the pages that no other is expected to lead to, and of all that the spider comes to from there."""
    linked = {request.get("url") for page in pages for request in page.case.expected.requests}
    unvisited = {page.case.page.url: page for page in pages}
    waiting = [url for url in unvisited if url not in linked]
    made = set()
    while waiting:
        if page := unvisited.pop(waiting.pop(), None):
            made |= set(map(text_of, page.given.requests))
            waiting += (request["url"] for request in page.given.requests)
    return made
