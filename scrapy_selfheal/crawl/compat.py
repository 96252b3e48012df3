"""The differences between the versions of Scrapy that we support."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from scrapy import version_info
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.threads import deferToThread

T = TypeVar("T")

HAS_ASYNC_API = version_info >= (2, 14)  # coroutines in place of Deferreds, and timers for any event loop
HAS_RUN_IN_THREAD = version_info >= (2, 15)


class Timer(Protocol):
    def cancel(self) -> None: ...


def call_later(seconds: float, function: Callable[[], object]) -> Timer:
    """The timer may be cancelled only before it fires."""
    if HAS_ASYNC_API:
        from scrapy.utils import asyncio

        return asyncio.call_later(seconds, function)
    from twisted.internet import reactor

    clock: Any = reactor
    timer: Timer = clock.callLater(seconds, function)
    return timer


async def in_thread(work: Callable[[], T]) -> T:
    if HAS_RUN_IN_THREAD:
        from scrapy.utils.asyncio import run_in_thread

        return await run_in_thread(work)
    return await maybe_deferred_to_future(deferToThread(work))


def close_spider(crawler: Crawler, reason: str) -> None:
    engine: Any = crawler.engine
    if HAS_ASYNC_API:
        deferred_from_coro(engine.close_spider_async(reason=reason))
    else:
        engine.close_spider(crawler.spider, reason)


def pages_under_way(crawler: Crawler) -> int:
    """Those that are being downloaded, or are with their callback."""
    engine: Any = crawler.engine
    return len(engine.downloader.active) + len(engine.scraper.slot.active) + len(engine.scraper.slot.queue)
