"""Takes a page through `healing.restoring`: in turn, in a thread, and after a trial if the spider has been edited."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, JsonResponse, TextResponse

from ..healing import process
from ..healing.layouts import Suspicion
from ..healing.page import CrawledPage
from ..healing.restoring import restore
from ..healing.restoring_input import RestoringInput
from ..healing.result import Restoration
from ..page.limits import CannotSplice
from ..page.splicing.body import spliced_body
from .compat import extra_download, pages_under_way, set_tree
from .page_type import LivePageType
from .responses import holds_html
from .slow_work import SlowWork
from .waiting import Event, Turns

logger = logging.getLogger("scrapy_selfheal")

FLAG = "restored"
_LATER_PAGES = 8  # that an unsure page lets pass; five trusted ones make a repair
_LONGEST_CALLBACK = 2.0  # seconds that a page waits for the callback of another
_LONGEST_TRIAL = 10.0  # seconds that pages wait for the one on which an edited spider is tried


class Restorer:
    def __init__(self, crawler: Crawler, work: SlowWork) -> None:
        self._crawler, self._work = crawler, work
        self._postponed = 0  # pages that wait for later ones

    async def restore(
        self, page_type: LivePageType, page: CrawledPage, is_sampled: bool, may_edit: bool
    ) -> Restoration | None:
        """None if the callback can read the page as it is."""
        number = page_type.arrivals
        recorded = page_type.under_way[page] = Event()
        if process.is_unlike_its_samples(page_type.tracker, page):
            await page_type.learn_all()
        tracker = page_type.tracker
        suspicion = _suspect(page_type, page, is_sampled, number)
        if suspicion is None and page_type.first_readable is None:
            page_type.first_readable = recorded
        elif suspicion and may_edit and (readable := page_type.first_readable) and not readable.is_set:
            # That the spider works on other pages speaks against a change, however far the downloads are ahead.
            await self._work.wait(readable, _LONGEST_CALLBACK)
            readable.set()
            suspicion = _suspect(page_type, page, is_sampled, number)
        page_type.unsuspected += suspicion is None
        unsuspected = page_type.unsuspected
        if suspicion is None or not page.is_within(tracker.policy):
            return None
        if not suspicion.lost and (not may_edit or not (suspicion.is_changed or suspicion.misled.can_be_corrected)):
            return None if _needs_trial(suspicion, page) else process.unrestored(tracker, suspicion)
        if _needs_trial(suspicion, page):
            if page_type.trial is None:
                page_type.trial = Event()
                return process.trial(suspicion)
            if not await self._work.wait(page_type.trial, _LONGEST_TRIAL):
                page_type.trial.set()
            suspicion = _suspect(page_type, page, is_sampled, number)
        if suspicion is None or _needs_trial(suspicion, page):
            return None
        suspicion = replace(suspicion, may_edit=may_edit)
        async with page_type.restoring_turns:
            restoration = await self._attempt(page_type, page, suspicion)
            if process.may_restore_better_later(page_type.tracker, restoration):
                with extra_download(self._crawler):
                    others_passed = await self.postpone(page_type.restoring_turns)
                if others_passed:
                    # The repair is learned from their output.
                    await self._work.wait(page_type.last_restored, _LONGEST_CALLBACK)
                    restoration = await self._attempt(page_type, page, suspicion)
            if restoration.html:
                page_type.last_restored = recorded
            return replace(restoration, is_overtaken=page_type.unsuspected > unsuspected)

    async def _attempt(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        try:
            return await self._restoration(page_type, page, suspicion)
        except CannotSplice as error:
            logger.debug("A page is not restored: %s", error)
        # It is judged as a page that may not be edited, so that what it has lost is still told.
        if not suspicion.lost:
            return process.unrestored(page_type.tracker, suspicion)
        return await self._restoration(page_type, page, replace(suspicion, may_edit=False, edit=None))

    async def _restoration(self, page_type: LivePageType, page: CrawledPage, suspicion: Suspicion) -> Restoration:
        await page_type.check_repairs()
        tracker = page_type.tracker
        if quick := process.repeated(tracker, suspicion, page) or process.skipped(tracker, suspicion):
            _check_bytes(page, quick)
            return quick
        restoring = await page_type.restoring(suspicion.layout, page.code.names)
        await page_type.learn_all()
        await page_type.train_classifiers(page)
        tracker = page_type.tracker
        inputs = RestoringInput(suspicion, restoring, dict(tracker.histories), tracker.state, tracker.policy)
        work = partial(restore, page, inputs, dict(tracker.edits))
        restoration = await self._work.run(work, self._work.healing)
        _check_bytes(page, restoration)
        process.record_attempt(page_type.tracker, suspicion, restoration)
        return replace(restoration, suspicion=suspicion)

    async def postpone(self, turns: Turns) -> bool:
        """Let later pages go first. Returns whether any did."""
        self._postponed += 1
        try:
            return await turns.let_others_pass(_LATER_PAGES, self._is_wait_over)
        finally:
            self._postponed -= 1

    def _is_wait_over(self) -> bool:
        return self._work.is_stopping or pages_under_way(self._crawler) <= self._postponed


def _suspect(page_type: LivePageType, page: CrawledPage, is_sampled: bool, number: int) -> Suspicion | None:
    suspicion = process.suspect(page_type.tracker, page, is_sampled, number)
    return suspicion and process.record_suspicion(page_type.tracker, suspicion, page, number)


def _needs_trial(suspicion: Suspicion, page: CrawledPage) -> bool:
    return page.code.fingerprint not in (suspicion.layout.code, *suspicion.layout.heirs)


def _check_bytes(page: CrawledPage, restoration: Restoration) -> None:
    """Raises `CannotSplice` before a page counts as restored, if its edited text cannot be turned into bytes."""
    if restoration.html:
        _restored_body(page.response, restoration)


def _encoding(response: TextResponse, restoration: Restoration) -> str:
    """Links are encoded in a page's encoding, so that stays, if it is true."""
    return "utf-8" if restoration.is_decoded_anew else response.encoding


def _restored_body(response: TextResponse, restoration: Restoration) -> bytes:
    return spliced_body(response.body, _encoding(response, restoration), restoration.html, holds_html(response))


def restored_response(response: TextResponse, restoration: Restoration) -> TextResponse:
    """The same response, with the edits spliced into its body."""
    body, encoding = _restored_body(response, restoration), _encoding(response, restoration)
    restored: TextResponse = response.replace(body=body, encoding=encoding, flags=[*response.flags, FLAG])
    if type(restored) is HtmlResponse and restoration.root is not None and restored.text == restoration.html:
        with suppress(ValueError):  # with older w3lib, a page whose <base> is no URL has no selector
            set_tree(restored, restoration.root)
    return restored


def can_be_restored(response: TextResponse) -> bool:
    """A class that takes its body out of something else, as scrapy-splash's does out of JSON, cannot be given one."""
    try:
        return (
            type(response) in (HtmlResponse, JsonResponse, TextResponse) or response.replace(body=b"<p>").body == b"<p>"
        )
    except (TypeError, ValueError):
        return False
