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

from ..api.documents import Document, Fetching
from ..crawl.settings import replace_settings
from ..crawl.waiting import Event
from ..data.bodies import is_json
from ..offline.guarding.closing import ignore_closing_handlers
from ..offline.guarding.scratch import is_installed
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
    """Fetches what a procedure asks for, round by round."""

    name = "selfheal"
    dont_selfheal = True

    procedure: Fetching[None]
    advance: Callable[[], None]
    endings: list[Exception]  # what the procedure has raised; StopIteration if it came to its end

    async def start(self) -> AsyncIterator[Request]:
        try:
            urls = next(self.procedure)
            while True:
                self._answers: dict[str, Document | str] = {}
                self._awaited, self._round = set(urls), Event()
                for url in dict.fromkeys(urls):
                    yield Request(url, self._received, errback=self._failed, dont_filter=True, cb_kwargs={"url": url})
                if urls:
                    await self._round.wait()
                urls = self.procedure.send({url: self._answers[url] for url in urls})
        except Exception as ending:
            self.endings.append(ending)

    def _received(self, response: Response | str, url: str) -> None:
        self._answers[url] = _document(url, response)
        self.advance()
        if self._awaited <= self._answers.keys():
            self._round.set()

    def _failed(self, failure: Any) -> None:
        self._received(getattr(failure.value, "response", None) or str(failure.value), failure.request.cb_kwargs["url"])


def download(urls: Sequence[str], project: Settings, advance: Callable[[], None]) -> dict[str, Document]:
    """Download pages and return them by URL, or raise `BadInput`. Like `fetch`, it works only once in a process."""
    documents = {}

    def all_of_them() -> Fetching[None]:
        for url, answer in (yield urls).items():
            if isinstance(answer, str):
                raise BadInput(answer)
            documents[url] = answer

    fetch(all_of_them(), project, advance)
    return documents


def fetch(procedure: Fetching[None], project: Settings, advance: Callable[[], None]) -> None:
    """Runs a procedure to its end. It runs the reactor, so it can be called only once in a process."""
    settings = project.copy()
    replace_settings(settings, {name: getattr(default_settings, name, None) for name in _RESET} | _QUIET)
    settings.set("LOG_ENABLED", settings.getpriority("LOG_LEVEL") == SETTINGS_PRIORITIES["cmdline"], "cmdline")
    ignore_closing_handlers(may_run=_is_library)
    process = CrawlerProcess(settings)
    failures: list[Any] = []
    endings: list[Exception] = []
    process.crawl(_Downloader, procedure=procedure, advance=advance, endings=endings).addErrback(failures.append)
    if not failures:
        process.start()
    if failures:
        raise BadInput(f"Cannot start Scrapy's downloader: {failures[0].value}")
    if not endings:
        raise BadInput("The download was stopped.")
    if not isinstance(endings[0], StopIteration):
        raise endings[0]


def _is_library(module: str) -> bool:
    """Whether a module is not the project's own. A library may have a browser or a connection to close."""
    package = module.partition(".")[0]
    if package in ("scrapy", "scrapy_selfheal"):
        return True
    if package == os.environ.get("SCRAPY_SETTINGS_MODULE", "").partition(".")[0]:
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    return bool(file and is_installed(file))


def _is_readable(answer: Response) -> TypeGuard[TextResponse]:
    return isinstance(answer, HtmlResponse) or (isinstance(answer, TextResponse) and is_json(answer.text))


def _document(url: str, answer: Response | str) -> Document | str:
    """The document of an answer, or why there is none."""
    name = masked(url)
    if isinstance(answer, str):
        return f"Cannot download {name}: {answer}"
    if answer.status != 200:
        return f"Cannot download {name}: the answer has status {answer.status}."
    if not _is_readable(answer):
        return f"{name} is not an HTML page, nor JSON."
    return Document(name, answer.text, answer.url)
