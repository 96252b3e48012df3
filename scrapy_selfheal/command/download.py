"""Downloads pages as the project's spiders would: with its headers, proxies and downloader middlewares."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeGuard

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.settings import SETTINGS_PRIORITIES, Settings, default_settings

from ..api.documents import Document
from ..crawl.settings import replace_settings
from ..data.bodies import is_json
from ..offline.closing import ignore_closing_handlers
from ..offline.scratch import is_installed
from ..privacy import masked
from .parser import BadInput
from .settings import NO_LOG_OR_SPIDERS

# What belongs to a real crawl, and must not see this one: feeds, queues, caches, monitors and limits.
_RESET = [
    "FEEDS",
    "FEED_URI",
    "JOBDIR",
    "HTTPCACHE_ENABLED",
    "ITEM_PIPELINES",
    "SPIDER_MIDDLEWARES",
    "EXTENSIONS",
    "SCHEDULER",
    "DUPEFILTER_CLASS",
    "STATS_CLASS",
    "CLOSESPIDER_PAGECOUNT",
    "CLOSESPIDER_ERRORCOUNT",
    "TWISTED_REACTOR_ENABLED",
    "SELFHEAL_NOTIFY",
]
_QUIET = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, **NO_LOG_OR_SPIDERS}


class _Downloader(Spider):
    name = "selfheal"
    dont_selfheal = True

    urls: Sequence[str]
    done: Callable[[str, Response | str], None]

    async def start(self) -> AsyncIterator[Request]:
        for url in self.urls:
            yield Request(url, self._received, errback=self._failed, dont_filter=True, cb_kwargs={"url": url})

    def _received(self, response: Response, url: str) -> None:
        self.done(url, response)

    def _failed(self, failure: Any) -> None:
        self.done(failure.request.cb_kwargs["url"], getattr(failure.value, "response", None) or str(failure.value))


def download(
    urls: Sequence[str], project: Settings, advance: Callable[[], None], skips_failures: bool
) -> dict[str, Document]:
    """The pages by URL, or BadInput. It runs the reactor, so it can be called only once in a process."""
    settings = project.copy()
    replace_settings(settings, {name: getattr(default_settings, name, None) for name in _RESET} | _QUIET)
    answers: dict[str, Response | str] = {}

    def done(url: str, answer: Response | str) -> None:
        answers[url] = answer
        advance()

    settings.set("LOG_ENABLED", settings.getpriority("LOG_LEVEL") == SETTINGS_PRIORITIES["cmdline"], "cmdline")
    ignore_closing_handlers(may_run=_is_library)
    process = CrawlerProcess(settings)
    failures: list[Any] = []
    process.crawl(_Downloader, urls=urls, done=done).addErrback(failures.append)
    if not failures:
        process.start()
    if failures:
        raise BadInput(f"Cannot start Scrapy's downloader: {failures[0].value}")
    worked = [url for url in urls if _is_readable(page := answers.get(url)) and page.status == 200]
    wanted = worked if skips_failures and worked else urls
    return {url: _document(url, answers.get(url, "the download was stopped")) for url in wanted}


def _is_library(module: str) -> bool:
    """Whether a module is not the project's own. A library may have a browser or a connection to close."""
    package = module.partition(".")[0]
    if package in ("scrapy", "scrapy_selfheal"):
        return True
    if package == os.environ.get("SCRAPY_SETTINGS_MODULE", "").partition(".")[0]:
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    return bool(file and is_installed(file))


def _is_readable(answer: Response | str | None) -> TypeGuard[TextResponse]:
    return isinstance(answer, HtmlResponse) or (isinstance(answer, TextResponse) and is_json(answer.text))


def _document(url: str, answer: Response | str) -> Document:
    name = masked(url)
    if isinstance(answer, str):
        raise BadInput(f"Cannot download {name}: {answer}")
    if answer.status != 200:
        raise BadInput(f"Cannot download {name}: the answer has status {answer.status}.")
    if not _is_readable(answer):
        raise BadInput(f"{name} is not an HTML page, nor JSON.")
    return Document(name, answer.text, answer.url)
