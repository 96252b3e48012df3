"""Chooses the stored wrapper that reads a page."""

from __future__ import annotations

from ..model.history import StoredWrapper
from ..page.urls import is_next_address
from ..policy import KNOWN_PLACES
from ..wrapper.extract import Extraction
from .case import Case


def best_wrapper(case: Case) -> StoredWrapper | None:
    """The one that knows the page best, if any reads it. Of equals, the newest."""
    candidates = []
    for stored in case.history.wrappers:
        extraction = case.page.extraction(stored.wrapper)
        if _reads_page(case, stored, extraction):
            candidates.append(stored)
            if not extraction.lacking and not extraction.odd and extraction.known_place_share == 1:
                break
    return max(candidates, key=lambda stored: _rank(case, stored), default=None)


def _rank(case: Case, stored: StoredWrapper) -> tuple[bool, bool, float, bool]:
    extraction = case.page.extraction(stored.wrapper)
    return not extraction.lacking, not extraction.odd, extraction.known_place_share, stored.from_labels


def _reads_page(case: Case, stored: StoredWrapper, extraction: Extraction) -> bool:
    if not extraction.rows or extraction.misheaded or _may_be_another_link(case, extraction):
        return False
    lacks_much = 2 * len(extraction.lacking) >= len(extraction.places)
    if extraction.known_place_share == 1:
        return not lacks_much or stored.from_examples  # a few examples make every field look required
    is_near = stored.from_spider or extraction.known_place_share >= KNOWN_PLACES
    return is_near and not lacks_much and extraction.is_valid(case.policy.thresholds.validate)


def _may_be_another_link(case: Case, extraction: Extraction) -> bool:
    """On the last page of a list, a loose rule for the next link selects the link to the page before."""
    if not case.subject.is_next_link or case.given:
        return False
    if extraction.known_place_share < KNOWN_PLACES:
        return True
    link, cells = extraction.wrapper.by_name.get("url"), extraction.rows[0].get("url")
    if not link or not link.context.leads_on or not cells:
        return False
    return not is_next_address(case.page.url, case.page.base, cells[0].text)
