"""The downloader middleware: hands the callback a changed page in the form that it knows."""

from __future__ import annotations

from typing import Self
from weakref import WeakSet

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from . import roll_call
from .compat import is_trial_command, keeps_its_requests
from .middleware import SelfHealMiddleware


class RestoreMiddleware:
    """Gives each response to the spider middleware before its callback has it.

    It does nothing without that middleware.
    """

    def __init__(self, crawler: Crawler) -> None:
        if is_trial_command():
            raise NotConfigured
        roll_call.answer(crawler, roll_call.RESTORING)
        self._crawler = crawler
        self._main: SelfHealMiddleware | None = None
        self._scheduled: WeakSet[Request] = WeakSet()
        self._knows_requests = keeps_its_requests(crawler.settings)
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._note, signals.request_scheduled)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _opened(self) -> None:
        self._main = self._crawler.get_spider_middleware(SelfHealMiddleware)

    def _note(self, request: Request) -> None:
        if request.callback is None:
            self._scheduled.add(request)

    async def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        # What a spider or a component downloads by itself never reaches a callback.
        is_inline = request.callback is None and self._knows_requests and request not in self._scheduled
        if self._main is None or is_inline or request.callback is NO_CALLBACK:
            return response
        return await self._main.before_callback(request, response)

    def process_exception(self, request: Request, exception: Exception, spider: Spider | None = None) -> None:
        if self._main:
            self._main.note_error(request, exception)
