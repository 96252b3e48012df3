"""The differences between the versions of Scrapy that we support."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.threads import deferToThread

T = TypeVar("T")

try:
    from scrapy.utils.asyncio import run_in_thread as _run_in_thread

    HAS_RUN_IN_THREAD = True
except ImportError:  # before 2.15
    HAS_RUN_IN_THREAD = False


async def in_thread(work: Callable[[], T]) -> T:
    if HAS_RUN_IN_THREAD:
        return await _run_in_thread(work)
    return await maybe_deferred_to_future(deferToThread(work))


def close_spider(crawler: Crawler, reason: str) -> None:
    engine: Any = crawler.engine
    if hasattr(engine, "close_spider_async"):  # from 2.14
        deferred_from_coro(engine.close_spider_async(reason=reason))
    else:
        engine.close_spider(crawler.spider, reason)
