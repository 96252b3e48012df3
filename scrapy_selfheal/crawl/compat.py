"""The differences between the versions of Scrapy that we support, and every private name of Scrapy that we use."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import main_thread
from typing import Any, Protocol, TypeVar

from scrapy import Request, Selector, Spider, version_info
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.settings import BaseSettings, default_settings
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from scrapy.spiders import Rule
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from scrapy.utils.response import get_base_url
from twisted.internet.defer import DeferredSemaphore
from twisted.internet.threads import deferToThread
from twisted.python.failure import Failure

T = TypeVar("T")

HAS_ASYNC_API = version_info >= (2, 14)  # coroutines in place of Deferreds, and timers for any event loop
COUNTS_LIVE_RESPONSES = version_info >= (2, 20)  # towards RESPONSE_MAX_ACTIVE_SIZE, whoever keeps them alive
HAS_RUN_IN_THREAD = version_info >= (2, 15)

RULE_CALLBACK = "_callback"  # all the rules of a CrawlSpider share it
OWN_CALLBACKS = ("parse", RULE_CALLBACK, "_errback", "_parse_sitemap")
_TRIAL_COMMANDS = frozenset(f"scrapy.commands.{name}" for name in ("check", "parse", "shell", "fetch"))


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


async def in_thread(work: Callable[[], T], limit: DeferredSemaphore | None = None) -> T:
    if limit:
        await maybe_deferred_to_future(limit.acquire())
        try:
            return await in_thread(work)
        finally:
            limit.release()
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


async def download(crawler: Crawler, request: Request) -> Response:
    """Through the downloader middlewares, and to no callback."""
    engine: Any = crawler.engine
    response: Response = await (
        engine.download_async(request) if HAS_ASYNC_API else maybe_deferred_to_future(engine.download(request))
    )
    return response


def pages_under_way(crawler: Crawler) -> int:
    """How many pages are being downloaded, or are with their callback."""
    engine: Any = crawler.engine
    return len(engine.downloader.active) + len(engine.scraper.slot.active) + len(engine.scraper.slot.queue)


@contextmanager
def extra_download(crawler: Crawler) -> Iterator[None]:
    """A response that waits in a downloader middleware counts as a download. Let another one take its place."""
    engine: Any = crawler.engine
    step = int(engine.downloader.total_concurrency > 0)  # 0 is no limit
    engine.downloader.total_concurrency += step
    wake_engine(crawler)
    try:
        yield
    finally:
        engine.downloader.total_concurrency -= step


def set_tree(response: HtmlResponse, root: Any) -> None:
    """Spare a response the parse of its text."""
    root.getroottree().docinfo.URL = get_base_url(response)
    selector: Any = Selector(root=root, type="html")
    if version_info >= (2, 20):
        selector._response = weakref.ref(response)
    else:
        selector.response = response
    response._cached_selector = selector


def keeps_its_requests(settings: BaseSettings) -> bool:
    """A scheduler that stores its requests gives back other objects, and those of other crawls."""
    return not settings.get("JOBDIR") and settings.get("SCHEDULER") == default_settings.SCHEDULER


def is_refused_status(response: Response, crawler: Crawler) -> bool:
    """Whether Scrapy keeps a response from its callback. Asking its middleware has no side effect."""
    middleware = crawler.get_spider_middleware(HttpErrorMiddleware)
    try:
        if middleware:
            middleware.process_spider_input(response, *(() if HAS_ASYNC_API else (crawler.spider,)))
    except HttpError:
        return True
    return False


def compiled_rules(spider: Spider) -> list[Rule]:
    """The rules of a CrawlSpider, in the order that `meta["rule"]` counts in."""
    return list(getattr(spider, "_rules", ()))


def callback_of(request: Request, crawler: Crawler) -> Callable[..., Any]:
    spider: Any = crawler.spider
    callback: Callable[..., Any] = request.callback or spider._parse
    return callback


def report_spider_error(crawler: Crawler, error: Exception, response: Response) -> None:
    """Have Scrapy log and count a callback's exception, and send `spider_error`."""
    engine: Any = crawler.engine
    failure: Any = Failure
    engine.scraper.handle_spider_error(failure(error), response.request, response)


def is_next_to_the_spider(middleware: object, crawler: Crawler) -> bool:
    """Whether a spider middleware gets a callback's output before any other that is not Scrapy's own."""
    engine: Any = crawler.engine
    middlewares = list(engine.scraper.spidermw.middlewares)
    nearer = middlewares[middlewares.index(middleware) + 1 :]
    others = (other for other in nearer if not type(other).__module__.startswith("scrapy."))
    hooks = ("process_spider_output", "process_spider_output_async")
    return not any(hasattr(other, hook) for other in others for hook in hooks)


def is_trial_command() -> bool:
    """Whether a developer is trying a spider out. Scrapy does not say which command runs, but its stack does."""
    frame = sys._current_frames().get(main_thread().ident or 0)
    while frame:
        command = frame.f_locals.get("self") if frame.f_code.co_name == "run" else None
        if any(base.__module__ in _TRIAL_COMMANDS for base in type(command).__mro__):
            return True
        frame = frame.f_back
    return False


def asks_for_retry(exception: Exception, response: Response, crawler: Crawler) -> bool:
    """Whether a page object has asked for its page again, and scrapy-poet has a try left to give it."""
    retry = getattr(sys.modules.get("web_poet.exceptions"), "Retry", ())
    if not isinstance(exception, retry) or response.request is None:
        return False
    meta = response.request.meta
    usual = meta.get("max_retry_times", crawler.settings.getint("RETRY_TIMES"))
    most = getattr(exception, "max_retries", None) or usual
    return bool(meta.get("retry_times", 0) < most)


def is_being_scraped(response: Response, crawler: Crawler) -> bool:
    """Whether a response's callback runs, or its items are still in the pipelines."""
    engine: Any = crawler.engine
    slot = engine.scraper.slot
    return slot is not None and response.request in slot.active


def stop_counting(response: Response) -> None:
    """Take a response out of the size at which Scrapy pauses a crawl. Scrapy would wait until it is freed."""
    for reference in weakref.getweakrefs(response):
        finalizer: Any = getattr(reference, "__callback__", None)
        pending = finalizer.peek() if isinstance(finalizer, weakref.finalize) else None
        if pending and getattr(getattr(pending[1], "func", None), "__name__", "") == "_discount_response_size":
            finalizer()


def wake_engine(crawler: Crawler) -> None:
    """Have it look for requests to send now, and not at its next heartbeat."""
    engine: Any = crawler.engine
    if engine._slot:
        engine._slot.nextcall.schedule()
