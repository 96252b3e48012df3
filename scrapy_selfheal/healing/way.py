"""A page's way, from top to bottom."""

from __future__ import annotations

from collections.abc import AsyncIterator
from enum import Enum, auto

from ..checks.detectors import diagnose, shows_a_change
from ..checks.gate import is_usual_run
from ..learning.layouts import layout_that_lacks
from ..model.layouts import layouts_for
from ..model.page import Page
from ..model.visit import Visit
from ..store.state import State
from ..ways.routine import repeat_routine
from .crawl import Crawl
from .page_type import PageType
from .recording import count, record
from .restating import restate_on_proof
from .restored_output import with_filled_keys
from .treating import restore_on_proof
from .verifying import verify


class Pause(Enum):
    """Where a page's way stops, until the crawl lets it go on."""

    FOR_PAGES_AHEAD = auto()  # pages in question go one by one, each once those before it have taught what they can
    FOR_CALLBACK = auto()  # until the callback has run, and all earlier pages have been recorded


async def way_of(visit: Visit, page_type: PageType, crawl: Crawl) -> AsyncIterator[Pause]:
    """Takes one page from the downloader to the record.

    The steps only fill in the `visit`. What is known of the page type changes in the last one, with one exception:
    pages in question share their evidence while they wait for each other (see `proving`).
    """
    # Gate
    visit.known_as = page_type.gate.layouts_passed(visit)

    if not visit.known_as and await _is_in_question(visit, page_type, crawl):
        yield Pause.FOR_PAGES_AHEAD
        await crawl.check_repairs()
        visit.restoration = repeat_routine(visit, page_type, crawl.check_bytes)
        if visit.restoration is None:
            # Diagnose, prove, and restore
            visit.diagnosis = diagnose(visit, page_type)
            visit.restoration = await restore_on_proof(visit, page_type, crawl)
        visit.restoration = await restate_on_proof(visit, page_type, crawl)

    visit.replays.clear()  # the callback may edit the tree

    # Callback. If it fails on an odd record, it may get the rest of the page (see `odd_records`).
    yield Pause.FOR_CALLBACK

    if is_only_counted(visit, page_type):
        crawl.pass_on(visit)
        crawl.report(count(visit, page_type))
        return

    # Verify, and fill in
    visit.findings = await verify(visit, page_type, crawl)
    visit.restoration = with_filled_keys(visit)
    visit.findings = crawl.pass_on(visit)

    # Record
    crawl.report(record(visit, page_type))


async def _is_in_question(visit: Visit, page_type: PageType, crawl: Crawl) -> bool:
    if not visit.is_readable:
        return False
    if _is_unlike_its_samples(visit.page, page_type.state):
        await crawl.learn_all()
    return shows_a_change(visit, page_type)


def _is_unlike_its_samples(page: Page, state: State) -> bool:
    """Whether a page needs the wrappers that earlier crawls have left to be induced."""
    if not (state.unlearned and state.crawls and page.is_markup):
        return False
    # Without reads, only a wrapper tells that columns have changed places.
    layouts = (layout for layout in layouts_for(state, page) if layout.reads)
    return not any(page.marks <= layout.marks and layout.usual_names <= page.names for layout in layouts)


def is_only_counted(visit: Visit, page_type: PageType) -> bool:
    """Whether a page that has passed the gate gave just what is usual, and has no value that known pages lack."""
    return is_usual_run(visit) and not page_type.is_troubled and not layout_that_lacks(page_type.state, visit)
