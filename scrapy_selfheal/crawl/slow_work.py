"""Work in threads, which is given up soon after a stop signal."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from time import monotonic
from typing import TypeVar

from scrapy.crawler import Crawler
from twisted.internet.defer import DeferredSemaphore

from .compat import in_thread
from .waiting import Event

T = TypeVar("T")

# Together they take half of the reactor's pool, which also resolves host names.
_LEARNING_THREADS, _HEALING_THREADS = 2, 3
# Seconds after a stop signal: for all healing and learning together, and for saving once the crawl closes.
_WORK_AFTER_STOP, _SAVING_AFTER_STOP = 0.3, 1.0
_GLANCE = 0.05  # Scrapy sends no signal when it is told to stop, so we look


class Stopped(Exception):
    """The crawl was told to stop, and the work's result will never come."""


class SlowWork:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._was_crawling = crawler, crawler.crawling  # an engine can also be driven by hand
        self.learning, self.healing = DeferredSemaphore(_LEARNING_THREADS), DeferredSemaphore(_HEALING_THREADS)
        self._time_left = _WORK_AFTER_STOP
        self._saving_until: float | None = None
        self.is_closing = False

    @property
    def is_stopping(self) -> bool:
        """After a signal or `Crawler.stop()`. A spider that is closed, as by a limit, is in no hurry."""
        return self._was_crawling and not self._crawler.crawling

    async def run(self, work: Callable[[], T], limit: DeferredSemaphore | None = None) -> T:
        """`work` must change nothing, as it goes on after it was given up. Raises `Stopped`."""
        return await in_thread(partial(_until, work, self._is_out_of_time), limit)

    async def save(self, work: Callable[[], T]) -> T:
        """Is given up only while the crawl closes, when nothing reads what it changes. Raises `Stopped`."""
        return await in_thread(partial(_until, work, lambda _: self.is_too_late_to_save))

    async def wait(self, event: Event, seconds: float) -> bool:
        """As `Event.wait`, but no longer than until a stop signal."""
        deadline = monotonic() + seconds
        while not event.is_set and not self.is_stopping and (left := deadline - monotonic()) > 0:
            await event.wait(min(left, _GLANCE))
        return event.is_set

    @property
    def is_too_late_to_save(self) -> bool:
        if self._saving_until is None and self.is_closing and self.is_stopping:
            self._saving_until = monotonic() + _SAVING_AFTER_STOP
        return self._saving_until is not None and monotonic() > self._saving_until

    def _is_out_of_time(self, seconds: float) -> bool:
        if self.is_stopping:
            self._time_left -= seconds
        return self._time_left <= 0


def _until(work: Callable[[], T], is_over: Callable[[float], bool]) -> T:
    """A process waits for the pool's threads before it exits, so the work gets one that it does not wait for."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    if is_over(0):
        raise Stopped
    Thread(target=run, name="scrapy-selfheal", daemon=True).start()
    while True:
        started = monotonic()
        wait([outcome], _GLANCE)
        if is_over(monotonic() - started) or outcome.done():
            break
    if not outcome.done():
        raise Stopped
    return outcome.result()
