"""The last step before the callback: the texts that it can no longer parse are given their old form."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..checks.odd_texts import given_in, is_odd, odd_changes
from ..data.figures import Figures
from ..model.diagnosis import Diagnosis
from ..model.page import Page
from ..model.restoration import Restoration
from ..model.visit import Visit
from ..page.limits import CannotSplice
from ..reads.replay import Replay
from ..store.state import Layout
from ..ways.old_texts import Rewriting, rewritings, rewritten, told
from .crawl import Crawl
from .page_type import PageType
from .proving import Prover
from .questions import of_figures
from .treating import restore_with

logger = logging.getLogger("scrapy_selfheal")


async def restate_on_proof(visit: Visit, page_type: PageType, crawl: Crawl) -> Restoration | None:
    """The page's restoration, with that edit if there is one to make. A restored page may need it too."""
    earlier = visit.restoration or _nothing_done(visit.diagnosis)
    if earlier is None or not _may_be_restated(visit, earlier, page_type):
        return visit.restoration
    layout, page = earlier.layout, visit.page.with_html(earlier.html) if earlier.html else visit.page
    if not any(odd_changes(layout.parsed, page, Replay(layout, page.root), page_type.turned_columns)):
        return visit.restoration
    old_pages = (await crawl.template(layout, page.code)).pages
    accepted, turned = list(page_type.state.accepted), set(page_type.turned_columns)
    try:
        changes = await crawl.in_thread(partial(rewritings, page, layout, old_pages, accepted, turned))
        changes = await _proven(changes, earlier, visit, page_type, crawl)
        page_type.turned_columns |= _turned_columns(changes)
        if changes:
            return await _written(changes, earlier, page, visit, crawl)
        return await _translated(earlier, visit, page_type, crawl) or visit.restoration
    except CannotSplice as error:
        logger.debug("A page's texts are not rewritten: %s", error)
        return visit.restoration


def _turned_columns(changes: Sequence[Rewriting]) -> set[Figures]:
    return {change.column for change in changes if change.is_turned}


def _nothing_done(diagnosis: Diagnosis | None) -> Restoration | None:
    return Restoration(diagnosis.layout) if diagnosis and diagnosis.odd else None


def _may_be_restated(visit: Visit, earlier: Restoration, page_type: PageType) -> bool:
    page, policy = visit.page, page_type.policy
    if not earlier.layout.parsed or not earlier.layout.serves(page.code.fingerprint):
        return False
    return visit.may_edit and policy.recovers and page.is_within(policy)


async def _proven(
    changes: list[Rewriting], earlier: Restoration, visit: Visit, page_type: PageType, crawl: Crawl
) -> list[Rewriting]:
    """Without those that need proof of a change, if the site has not changed."""
    columns = {change.column for change in changes if change.needs_proof}
    if not columns or earlier.proof:
        return changes
    prover = Prover(visit, Diagnosis(earlier.layout), page_type, crawl)
    proof = await prover.prove(of_figures(earlier.layout, columns))
    return changes if proof else [change for change in changes if not change.needs_proof]


async def _translated(earlier: Restoration, visit: Visit, page_type: PageType, crawl: Crawl) -> Restoration | None:
    """For texts that say more than their old form can hold. Only known records show which part is the old value."""
    if earlier.html or earlier.proof or visit.diagnosis is None:
        return None
    layout = earlier.layout
    columns = _unreadable_columns(layout, visit.page)
    if not columns:
        return None
    proof = await Prover(visit, Diagnosis(layout), page_type, crawl).prove(of_figures(layout, columns))
    if proof is None or proof.translation is None:
        return None
    restoration = await restore_with(proof, visit, page_type, crawl)
    return restoration if restoration.html else None


def _unreadable_columns(layout: Layout, page: Page) -> list[Figures]:
    replay = Replay(layout, page.root)
    return [column for column in layout.parsed if not column.path and _raises_on_all(column, page, replay)]


def _raises_on_all(column: Figures, page: Page, replay: Replay) -> bool:
    given, parsers = [one for one in given_in(column, page, replay) if one.shape], page.code.parsers()
    return bool(given) and all(is_odd(one.shape, column, page.code) and parsers.raises_on(one.value) for one in given)


async def _written(
    changes: Sequence[Rewriting], earlier: Restoration, page: Page, visit: Visit, crawl: Crawl
) -> Restoration:
    """Raises `CannotSplice`."""
    edited = await crawl.in_thread(partial(rewritten, page, earlier.layout, changes))
    restoration = told(earlier, visit.page, edited, changes)
    crawl.check_bytes(restoration)
    if earlier.html or visit.diagnosis is None:
        return restoration
    return replace(restoration, is_complete=not visit.diagnosis.broken and restoration.lost is None)
