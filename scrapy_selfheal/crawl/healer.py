"""Takes a page from the end of its callback to its healed output. All that is slow runs in threads."""

from __future__ import annotations

from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import DeferredLock, DeferredSemaphore

from .announcer import Announcer
from .compat import in_thread, pages_under_way
from .page_types import PageType
from .passage import Passage
from .pipeline import RelabelPipeline
from .waiting import Gate, Turn

# How long later pages wait for one that is in a thread. Order matters most while the crawl may be a healthy one.
PATIENCE, PATIENCE_WHILE_HEALTHY = 1.0, 10.0
_THREADS = 3  # with the two that learn, half of the pool that also resolves host names
_MOST_SUSPENDED, _LONGEST_SUSPENSE, _GLANCE = 16, 30.0, 0.02


class Healer:
    def __init__(self, crawler: Crawler, announcer: Announcer, pipeline: RelabelPipeline | None) -> None:
        self._crawler, self._announcer, self._pipeline = crawler, announcer, pipeline
        self._threads = DeferredSemaphore(_THREADS)
        self._locks: WeakKeyDictionary[PageType, DeferredLock] = WeakKeyDictionary()
        self._suspended: list[Passage] = []

    @property
    def patience(self) -> float:
        return PATIENCE if self._announcer.has_flagged else PATIENCE_WHILE_HEALTHY

    async def finish(self, passage: Passage, turn: Turn) -> list[Any]:
        """What is left of a page's output, healed if need be. Never raises."""
        page_type, examination, announcer = passage.page_type, passage.examination, self._announcer
        try:
            await self._examine(passage, turn)
            output = passage.healed(announcer)
        except Exception as error:
            announcer.error(error, "healing a page")
            return passage.release()
        try:
            conclusion, settled = examination.conclude(passage.recipe)
            announcer.pages(examination.tracker, settled)
            if self._pipeline:
                outgoing = sum(not isinstance(thing, Request) and thing is not None for thing in output)
                self._pipeline.expect(passage, conclusion, outgoing, announcer)
            page_type.nudge()
        except Exception as error:
            announcer.error(error, "reporting a page")
        return output

    async def _examine(self, passage: Passage, turn: Turn) -> None:
        page_type, examination = passage.page_type, passage.examination
        patience = self.patience if passage.holds_output else PATIENCE
        if examination.tracker.teaching.is_behind(passage.visit) and (
            page_type.busy or examination.tracker.waiting_samples
        ):
            await turn.take(patience)
            await page_type.catch_up()
        if examination.may_be_skipped():
            turn.leave()
            await self._suspend(passage)
            await turn.take(patience)
        if examination.review():
            versions = examination.tracker.state.last_version
            await turn.take(patience)
            lock = self._locks.setdefault(page_type, DeferredLock())
            await maybe_deferred_to_future(lock.acquire())
            try:
                # A repair may have come while we waited.
                if examination.tracker.state.last_version == versions or examination.review():
                    await self._recover(passage)
            finally:
                lock.release()

    async def _recover(self, passage: Passage) -> None:
        await maybe_deferred_to_future(self._threads.acquire())
        try:
            await in_thread(passage.examination.recover)
        finally:
            self._threads.release()

    async def _suspend(self, passage: Passage) -> None:
        """Wait until the callback works on another page, or too many fail, or no other page is coming."""
        suspended, deadline, idle = self._suspended, monotonic() + _LONGEST_SUSPENSE, 0
        suspended.append(passage)
        try:
            while True:
                await Gate().wait(_GLANCE)
                idle = idle + 1 if pages_under_way(self._crawler) <= len(suspended) else 0
                enough = idle > 1 or len(suspended) >= _MOST_SUSPENDED or monotonic() > deadline
                if suspended[0] is passage and (enough or not passage.examination.may_be_skipped()):
                    return
        finally:
            suspended.remove(passage)
