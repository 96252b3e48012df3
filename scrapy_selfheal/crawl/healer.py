"""Takes a page from the end of its callback to its healed output. All that is slow runs in threads."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import Deferred, DeferredLock, DeferredSemaphore

from .announcer import Announcer
from .compat import in_thread
from .page_types import PageType
from .passage import Passage
from .pipeline import RelabelPipeline
from .suspense import Suspense
from .waiting import Turn

# How long later pages wait for one that is in a thread. Order matters most while the crawl may be a healthy one.
PATIENCE, PATIENCE_WHILE_HEALTHY = 1.0, 10.0
_THREADS = 3  # with the two that learn, half of the pool that also resolves host names


class Healer:
    def __init__(self, crawler: Crawler, announcer: Announcer, pipeline: RelabelPipeline | None) -> None:
        self._crawler, self._announcer, self._pipeline = crawler, announcer, pipeline
        self._threads = DeferredSemaphore(_THREADS)
        self._locks: WeakKeyDictionary[PageType, DeferredLock] = WeakKeyDictionary()
        self._suspense = Suspense(crawler)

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
        tracker, patience = examination.tracker, self.patience if passage.holds_output else PATIENCE
        if tracker.teaching.is_behind(passage.visit) and (page_type.busy or tracker.waiting_samples):
            await turn.take(patience)
            await page_type.catch_up()
        if examination.may_be_skipped():
            turn.leave()
            await self._suspense.wait(lambda: not examination.may_be_skipped())
            await turn.take(patience)
        if not examination.review():
            return
        await turn.take(patience)
        await self._recover(passage)
        if examination.may_do_better_later():
            turn.leave()
            await self._suspense.wait(lambda: examination.is_outdated, lambda: page_type.busy)
            if examination.reopen():
                await self._recover(passage)

    async def _recover(self, passage: Passage) -> None:
        examination, lock = passage.examination, self._locks.setdefault(passage.page_type, DeferredLock())
        async with _held(lock):
            # A repair may have come while we waited.
            if not examination.is_outdated or examination.review():
                async with _held(self._threads):
                    await in_thread(examination.recover)


@asynccontextmanager
async def _held(lock: DeferredLock | DeferredSemaphore) -> AsyncIterator[None]:
    acquired: Deferred[Any] = lock.acquire()
    await maybe_deferred_to_future(acquired)
    try:
        yield
    finally:
        lock.release()
