"""A page on which recovery is unsure lets later pages go first, as they may show what it lacks."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.finding import Finding
from ..model.knowledge import Knowledge

LATER_PAGES = 8  # that an unsure page lets pass; five trusted ones make a repair
_MOST_POSTPONED = 30  # pages of one crawl; after these, more evidence is unlikely to help


def is_worth_postponing(findings: Iterable[Finding], known: Knowledge) -> bool:
    unsure = (finding for finding in findings if finding.notes.is_tentative)
    is_early = any(known.history(finding.subject).postponed < _MOST_POSTPONED for finding in unsure)
    return is_early and known.policy.matches_slots


def note_searches(known: Knowledge, findings: Iterable[Finding]) -> None:
    """What recovery has seen on a page counts for the next ones, also while that page waits for them."""
    for finding in findings:
        known.histories[finding.subject] = known.history(finding.subject).after_search(finding)
