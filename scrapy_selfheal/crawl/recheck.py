"""Fetches a known page again, in the way in which the spider is fetching its like."""

from __future__ import annotations

import logging
import re
from copy import copy
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.defer import deferred_from_coro

from .compat import download
from .slow_work import SlowWork
from .waiting import Event

logger = logging.getLogger("scrapy_selfheal")

RECHECK = "selfheal_recheck"  # in the meta of such a request
_LONGEST_DOWNLOAD = 30.0  # seconds
_LONGEST_DELAY = 1.5  # times DOWNLOAD_DELAY, as Scrapy varies it
# They tell of the other request's own way, or would leave a browser's page open.
_NOT_CARRIED = re.compile(
    r"redirect_|retry_times$|depth$|download_(latency|slot)$|is_start_request$|cached_response$|_dont_cache$"
    r"|playwright_(include_)?page$"
)
_CONDITIONS = ("If-None-Match", "If-Modified-Since", "Range")


def can_be_modelled_on(model: Request, url: str) -> bool:
    """Headers and cookies may hold a secret of their site, so they go to no other."""
    return model.method == "GET" and not model.body and urlsplit(model.url).netloc == urlsplit(url).netloc


def recheck_request(model: Request, url: str) -> Request:
    """A request with the headers, cookies, proxy and browser options of a request of this crawl."""
    meta = {key: _unshared(value) for key, value in model.meta.items() if not _NOT_CARRIED.match(str(key))}
    timeout = min(meta.get("download_timeout") or _LONGEST_DOWNLOAD, _LONGEST_DOWNLOAD)
    meta |= {RECHECK: True, "dont_cache": True, "dont_retry": True, "download_timeout": timeout}
    request = Request(url, NO_CALLBACK, headers=model.headers, cookies=model.cookies, meta=meta, dont_filter=True)
    for name in _CONDITIONS:
        request.headers.pop(name, None)
    return request


def _unshared(value: Any) -> Any:
    """scrapy-playwright writes results into its page methods, and the other request's callback may read them."""
    if isinstance(value, dict):
        return {key: copy(held) if hasattr(held, "result") else held for key, held in value.items()}
    if isinstance(value, list):
        return [copy(held) if hasattr(held, "result") else held for held in value]
    return value


async def fetched(crawler: Crawler, work: SlowWork, request: Request) -> Response | None:
    """The response to a request. None if it fails, takes too long, or the crawl is told to stop."""
    responses: list[Response] = []
    done = Event()

    async def fetch() -> None:
        try:
            responses.append(await download(crawler, request))
        except Exception as error:  # whatever the project's middlewares and handlers raise
            logger.debug("A known page could not be fetched again: %s", type(error).__name__)
        finally:
            done.set()

    fetching = deferred_from_coro(fetch())
    fetching.addErrback(lambda _: None)  # when it is cancelled
    # It waits for its turn behind the requests that the downloader has already.
    settings = crawler.settings
    queue = _LONGEST_DELAY * settings.getfloat("DOWNLOAD_DELAY") * settings.getint("CONCURRENT_REQUESTS")
    try:
        await work.wait(done, 2 * _LONGEST_DOWNLOAD + queue)
    finally:
        fetching.cancel()  # or the engine would wait for it before it closes
    return responses[0] if responses else None
