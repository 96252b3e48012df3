"""The spider middleware: sees each page with what its callback made of it."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from inspect import isasyncgenfunction, unwrap
from typing import Any, Self
from weakref import WeakKeyDictionary, WeakSet

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.httpobj import urlparse_cached

from ..store import open_store
from .announcer import Announcer
from .healer import Healer
from .outputs import Outputs
from .page_types import Name, PageTypes
from .passage import Passage
from .pipeline import RelabelPipeline
from .requests import callback_name
from .settings import Options
from .source import SpiderSource
from .summary import Summary, crawl_finished
from .waiting import PAUSE, Line, Turn, with_pauses

OPT_OUT, PAGE_TYPE = "dont_selfheal", "selfheal_page_type"  # meta keys, and attributes of a spider


def site_of(host: str | None) -> str:
    return (host or "").removeprefix("www.")


class SelfHealMiddleware:
    """Learns from healthy pages; heals and flags broken ones."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._options = Options.from_settings(crawler.settings)
        try:
            self._store = open_store(self._options.store)
        except ValueError as error:
            raise ValueError(f"SELFHEAL_STORE: {error}") from None
        self._announcer = Announcer(crawler, self._options)
        # None for a response that we leave alone, or are done with.
        self._passages: WeakKeyDictionary[Response, Passage | None] = WeakKeyDictionary()
        self._admitted: WeakSet[Response] = WeakSet()
        self._line = Line()
        self._page_types: PageTypes | None = None
        self._pipeline: RelabelPipeline | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def _opened(self, spider: Spider) -> None:
        crawler, announcer, provenance = self._crawler, self._announcer, self._options.provenance_field
        try:
            self._pipeline = crawler.get_item_pipeline(RelabelPipeline)
            self._healer = Healer(crawler, announcer, self._pipeline)
            self._summary = Summary.unless_listed(crawler)
            self._source = source = SpiderSource(spider)
            self._page_types = PageTypes(
                self._store, self._options.policy, announcer, lambda: Outputs(spider, source, provenance)
            )
            await self._page_types.read_ahead(spider.name)
        except Exception as error:
            announcer.error(error, "starting")
        if self._pipeline:
            # Pipelines close first, so monitors that run on spider_closed see our final stats.
            self._pipeline.on_close = self._close
        else:
            message = "Pages are healed, but repairs need scrapy_selfheal.RelabelPipeline in ITEM_PIPELINES."
            announcer.log(logging.INFO, message)

    def _idle(self) -> None:
        if self._page_types:
            self._page_types.idle()

    async def _close(self) -> None:
        page_types, self._page_types = self._page_types, None
        try:
            if page_types:
                self._announcer.settle_last_pages()
                states = await page_types.close()
                self._announcer.finished(states)
                self._crawler.signals.send_catch_log(crawl_finished, states=states, heals=self._options.heals)
        except Exception as error:
            self._announcer.error(error, "closing")

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        # A response that an earlier middleware refuses never reaches its callback, though an errback's output comes by.
        self._admitted.add(response)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        turn = Turn(self._line)
        try:
            passage = await self._begin(response, turn)
            if self._streams(response):
                turn.leave()
                result = with_pauses(result, passage.patience) if passage else result
            try:
                async for thing in result:
                    for each in self._take(passage, thing) if passage else (thing,):
                        yield each
            except Exception as error:
                if passage:
                    _note(passage, error)
                    for each in await self._finish(passage, turn):
                        yield each
                raise
            for each in await self._finish(passage, turn) if passage else ():
                yield each
        finally:
            self._passages[response] = None
            turn.leave()

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> AsyncIterator[Any] | None:
        if response in self._passages:
            # A generator raised. Its output loop is still open, and will heal the page.
            if passage := self._passages[response]:
                _note(passage, exception)
            return None
        if _is_deliberate(exception) or self._name(response) is None:
            return None
        return self.process_spider_output(response, _raising(exception))

    def _name(self, response: Response) -> Name | None:
        """The page type of a response, or None if it is none of our business."""
        spider, request = self._crawler.spider, response.request
        if not isinstance(response, HtmlResponse) or response.status != 200 or not request or not spider:
            return None
        if response not in self._admitted or request.meta.get(OPT_OUT, getattr(spider, OPT_OUT, False)):
            return None
        if named := request.meta.get(PAGE_TYPE, getattr(spider, PAGE_TYPE, None)):
            return spider.name, str(named), ""
        return spider.name, callback_name(request, spider), site_of(urlparse_cached(response).hostname)

    def _streams(self, response: Response) -> bool:
        """Whether the callback may await something between two of its outputs."""
        request = response.request
        callback = (request.callback if request else None) or getattr(self._crawler.spider, "parse", None)
        return callback is not None and (isasyncgenfunction(callback) or isasyncgenfunction(unwrap(callback)))

    async def _begin(self, response: Response, turn: Turn) -> Passage | None:
        self._passages[response] = None
        try:
            page_types, spider = self._page_types, self._crawler.spider
            if page_types is None or spider is None:
                return None
            if self._line.turns:
                await turn.take(self._healer.patience)
            name = self._name(response)
            if name is None:
                return None
            page_type = page_types.get(name)
            if page_type is None:
                await turn.take(self._healer.patience)
                page_type = await page_types.load(name)
            assert isinstance(response, HtmlResponse)
            self._passages[response] = passage = Passage(
                page_type, response, spider, self._source.code, self._options.heals
            )
            if self._pipeline:
                self._pipeline.follow(response, page_type)
        except Exception as error:
            self._announcer.error(error, "looking up a page type")
            return None
        return passage

    def _take(self, passage: Passage, thing: Any) -> list[Any]:
        """What may go on, now that the callback has given this."""
        if thing is PAUSE:
            return passage.release()
        if not passage.abandoned:
            try:
                return passage.feed(thing)
            except Exception as error:
                self._announcer.error(error, "reading the spider's output")
                passage.abandoned = True
        return [*passage.release(), thing]

    async def _finish(self, passage: Passage, turn: Turn) -> list[Any]:
        return passage.release() if passage.abandoned else await self._healer.finish(passage, turn)


def _is_deliberate(exception: Exception) -> bool:
    return isinstance(exception, CloseSpider | IgnoreRequest)


def _note(passage: Passage, exception: Exception) -> None:
    passage.visit.raised = True
    passage.abandoned = passage.abandoned or _is_deliberate(exception)


async def _raising(exception: Exception) -> AsyncIterator[Any]:
    """A callback that raised before it returned, as a generator that did the same."""
    raise exception
    yield
