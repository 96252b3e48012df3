"""The spider middleware: sees each page with what its callback made of it."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy.utils.httpobj import urlparse_cached
from twisted.internet.defer import DeferredLock

from ..store import open_store
from .announcer import Announcer
from .compat import in_thread
from .options import Options
from .outputs import Outputs
from .page_types import Name, PageTypes
from .passage import Passage
from .pipeline import RelabelPipeline
from .requests import callback_name, carries_objects, request_context, spider_context
from .source import SpiderSource
from .summary import Summary, crawl_finished

T = TypeVar("T")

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
        self._passages: WeakKeyDictionary[Response, Passage | None] = WeakKeyDictionary()
        # While one page waits for a thread, later ones queue behind it, so output keeps its order.
        self._turn = DeferredLock()
        self._page_types: PageTypes | None = None
        self._pipeline: RelabelPipeline | None = None
        self._summary: Summary | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _opened(self, spider: Spider) -> None:
        try:
            self._source = source = SpiderSource(spider)
            provenance = self._options.provenance_field
            self._pipeline = self._crawler.get_item_pipeline(RelabelPipeline)
            self._summary = Summary.unless_listed(self._crawler)
            self._page_types = PageTypes(
                self._store, self._options.policy, self._announcer, lambda: Outputs(spider, source, provenance)
            )
        except Exception as error:
            self._announcer.error(error, "starting")
        if self._pipeline is None:
            message = "Pages are healed, but repairs need scrapy_selfheal.RelabelPipeline in ITEM_PIPELINES."
            self._announcer.log(logging.INFO, message)

    async def _closed(self) -> None:
        try:
            if self._page_types:
                self._crawler.signals.send_catch_log(crawl_finished, states=await self._page_types.close())
        except Exception as error:
            self._announcer.error(error, "closing")

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        passage = await self._begin(response)
        try:
            async for thing in result:
                ready = [thing]
                try:
                    ready = passage.feed(thing) if passage else ready
                except Exception as error:
                    self._announcer.error(error, "reading the spider's output")
                    ready, passage = [*passage.release(), thing] if passage else ready, None
                for each in ready:
                    yield each
        except Exception as error:
            if passage:
                passage.visit.raised = True
                for each in passage.release() if _is_deliberate(error) else await self._finish(passage):
                    yield each
            raise
        finally:
            self._passages[response] = None
        for each in await self._finish(passage) if passage else ():
            yield each

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> AsyncIterator[Any] | None:
        if response in self._passages:
            # A generator raised. Its output loop is still open, and will heal the page.
            if passage := self._passages[response]:
                passage.visit.raised = True
            return None
        if _is_deliberate(exception) or self._name(response) is None:
            return None
        return self._heal_and_raise(response, exception)

    async def _heal_and_raise(self, response: Response, exception: Exception) -> AsyncIterator[Any]:
        if passage := await self._begin(response):
            self._passages[response], passage.visit.raised = None, True
            for each in await self._finish(passage):
                yield each
        raise exception

    def _name(self, response: Response) -> Name | None:
        """The page type of a response, or None if it is none of our business."""
        spider, request = self._crawler.spider, response.request
        if not isinstance(response, HtmlResponse) or response.status != 200 or not request or not spider:
            return None
        if request.meta.get(OPT_OUT, getattr(spider, OPT_OUT, False)):
            return None
        if named := request.meta.get(PAGE_TYPE, getattr(spider, PAGE_TYPE, None)):
            return spider.name, str(named), ""
        return spider.name, callback_name(request, spider), site_of(urlparse_cached(response).hostname)

    async def _begin(self, response: Response) -> Passage | None:
        self._passages[response] = None
        try:
            page_types, spider = self._page_types, self._crawler.spider
            if self._turn.locked:
                await self._in_turn(None)
            name = self._name(response)
            if name is None or page_types is None:
                return None
            assert isinstance(response, HtmlResponse) and response.request and spider
            request = response.request
            page_type = page_types.get(name) or await self._in_turn(lambda: page_types.load(name))
            # Taken now, as the callback may fill in an item that came with the request.
            carried = request_context(request) if carries_objects(request) else None

            def context() -> Mapping[str, Any]:
                return (carried or request_context(request)) | spider_context(spider)

            callback = callback_name(request, spider)
            passage = Passage(page_type, response, callback, context, self._source.code, self._options.heals)
        except Exception as error:
            self._announcer.error(error, "looking up a page type")
            return None
        self._passages[response] = passage
        if self._pipeline:
            self._pipeline.follow(response, page_type)
        return passage

    async def _in_turn(self, work: Callable[[], Awaitable[T]] | None) -> Any:
        await maybe_deferred_to_future(self._turn.acquire())
        try:
            return await work() if work else None
        finally:
            self._turn.release()

    async def _finish(self, passage: Passage) -> list[Any]:
        """What is left of a page's output, healed if need be."""
        page_type, examination = passage.page_type, passage.examination
        try:
            if self._turn.locked:
                await self._in_turn(None)
            if page_type.tracker.is_learning(passage.visit) and (page_type.busy or page_type.tracker.waiting_samples):
                await self._in_turn(page_type.catch_up)
            if examination.review():
                await self._in_turn(lambda: in_thread(examination.recover))
            conclusion = passage.conclude()
            output = passage.healed(conclusion, self._announcer)
        except Exception as error:
            self._announcer.error(error, "healing a page")
            return passage.release()
        try:
            self._announcer.page(page_type.tracker, conclusion, passage.response)
            if self._pipeline:
                outgoing = sum(not isinstance(thing, Request) and thing is not None for thing in output)
                self._pipeline.expect(passage, conclusion, outgoing, self._announcer)
            page_type.nudge()
        except Exception as error:
            self._announcer.error(error, "reporting a page")
        return output


def _is_deliberate(exception: Exception) -> bool:
    return isinstance(exception, CloseSpider | IgnoreRequest)
