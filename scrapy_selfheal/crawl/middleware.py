"""The spider middleware: sees each page with what its callback made of it, and takes it through `healing.process`."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator
from functools import partial
from inspect import isasyncgenfunction, unwrap
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest, NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.utils.httpobj import urlparse_cached
from twisted.internet.defer import DeferredSemaphore

from ..healing import process
from ..healing.result import PageResult
from ..page.urls import site_of
from ..reads.recorder import Recording
from ..store import open_store
from .buffer import OutputBuffer
from .compat import asks_for_retry, in_thread, is_trial_command, pages_under_way
from .outputs import Outputs
from .pipeline import RelabelPipeline
from .registry import Name, PageTypeRegistry
from .reporter import Reporter
from .requests import callback_name
from .settings import Options
from .source import SpiderSource
from .summary import Summary, crawl_finished
from .waiting import PAUSE, Turns, with_pauses

OPT_OUT, PAGE_TYPE = "dont_selfheal", "selfheal_page_type"  # meta keys, and attributes of a spider
_THREADS = 3  # that recover; with the two that learn, half of the pool that also resolves host names
_LATER_PAGES = 8  # that an unsure page lets pass; five trusted ones make a repair
_MOST_UNRECORDED = 200  # healthy pages that are kept in memory until a slow one before them is done


class SelfHealMiddleware:
    """Learns from healthy pages; heals and flags broken ones."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._options = Options.from_settings(crawler.settings)
        if is_trial_command():
            raise NotConfigured
        try:
            self._store = open_store(self._options.store)
        except ValueError as error:
            raise ValueError(f"SELFHEAL_STORE: {error}") from None
        self._reporter = Reporter(crawler, self._options)
        self._names: WeakKeyDictionary[Response, Name] = WeakKeyDictionary()  # of the responses that we look at
        self._recordings: dict[Response, Recording] = {}
        self._buffers: WeakKeyDictionary[Response, OutputBuffer] = WeakKeyDictionary()
        self._postponed = 0  # pages that wait for later ones
        self._threads = DeferredSemaphore(_THREADS)
        self._registry: PageTypeRegistry | None = None
        self._pipeline: RelabelPipeline | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def _opened(self, spider: Spider) -> None:
        crawler, reporter = self._crawler, self._reporter
        try:
            self._pipeline = crawler.get_item_pipeline(RelabelPipeline)
            self._summary = Summary.unless_listed(crawler)
            self._source = SpiderSource(spider)
            outputs = partial(Outputs, spider, self._source, self._options.provenance_field)
            self._registry = PageTypeRegistry(self._store, self._options.policy, reporter, outputs)
            await self._registry.read_ahead(spider.name)
        except Exception as error:
            reporter.error(error, "starting")
        if self._pipeline:
            # Pipelines close first, so monitors that run on spider_closed see our final stats.
            self._pipeline.on_close = self._close
        else:
            message = "Pages are healed, but repairs need scrapy_selfheal.RelabelPipeline in ITEM_PIPELINES."
            reporter.log(logging.INFO, message)

    def _idle(self) -> None:
        if self._registry:
            self._registry.idle()

    async def _close(self) -> None:
        registry, self._registry = self._registry, None
        for response in list(self._recordings):
            self._stop_recording(response)
        try:
            if registry:
                self._reporter.settle_last_pages()
                states = await registry.close()
                self._reporter.finished(states)
                self._crawler.signals.send_catch_log(crawl_finished, states=states, heals=self._options.heals)
        except Exception as error:
            self._reporter.error(error, "closing")

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        # A response that an earlier middleware refuses never reaches its callback, though an errback's output comes by.
        try:
            if self._registry and isinstance(response, HtmlResponse) and (name := self._name(response)):
                self._names[response] = name
                if self._registry.samples_next_page(name, self._source.code):
                    self._recordings[response] = Recording(response, lambda: response.text)
        except Exception as error:
            self._reporter.error(error, "looking up a page type")

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        try:
            buffer = await self._begin(response)
            if buffer and self._streams(response):
                result = with_pauses(result, buffer.timeout)
            try:
                async for thing in result:
                    for passed in self._take(buffer, thing) if buffer else (thing,):
                        yield passed
            except Exception as error:
                if buffer:
                    self._note(buffer, error)
                    for passed in await self._finish(buffer):
                        yield passed
                raise
            if buffer:
                for passed in await self._finish(buffer):
                    yield passed
        finally:
            self._stop_recording(response)
            if buffer := self._buffers.pop(response, None):
                buffer.close()

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> AsyncIterator[Any] | None:
        if buffer := self._buffers.get(response):
            self._note(buffer, exception)  # a generator raised; its output loop is still open, and will heal the page
        elif response in self._names and not self._is_deliberate(exception, response):
            return self.process_spider_output(response, _raising(exception))
        else:
            self._names.pop(response, None)
            self._stop_recording(response)
        return None

    def _name(self, response: HtmlResponse) -> Name | None:
        """The page type of a response, or None if it is none of our business."""
        spider, request = self._crawler.spider, response.request
        if response.status != 200 or not request or not spider:
            return None
        if request.meta.get(OPT_OUT, getattr(spider, OPT_OUT, False)):
            return None
        if named := request.meta.get(PAGE_TYPE, getattr(spider, PAGE_TYPE, None)):
            return spider.name, str(named), ""
        return spider.name, callback_name(request, spider), site_of(urlparse_cached(response).hostname)

    def _streams(self, response: Response) -> bool:
        """Whether the callback may await something between two of its outputs."""
        request = response.request
        callback = (request.callback if request else None) or getattr(self._crawler.spider, "parse", None)
        return callback is not None and (isasyncgenfunction(callback) or isasyncgenfunction(unwrap(callback)))

    def _stop_recording(self, response: Response) -> Recording | None:
        if recording := self._recordings.pop(response, None):
            recording.close()
        return recording

    async def _begin(self, response: Response) -> OutputBuffer | None:
        name, registry, spider = self._names.pop(response, None), self._registry, self._crawler.spider
        if name is None or registry is None or spider is None:
            return None
        assert isinstance(response, HtmlResponse)
        try:
            page_type = registry.get(name) or await registry.load(name)
            # While an earlier page is in question, what it will show is not known yet.
            look_closer = response in self._recordings or page_type.turns.is_taken
            buffer = OutputBuffer(page_type, response, spider, self._source.code, self._options.heals, look_closer)
            if self._pipeline:
                self._pipeline.follow(response, page_type)
        except Exception as error:
            self._reporter.error(error, "looking up a page type")
            return None
        self._buffers[response] = buffer
        return buffer

    def _take(self, buffer: OutputBuffer, thing: Any) -> list[Any]:
        """What may go on, now that the callback has given this."""
        if thing is PAUSE:
            return buffer.release()
        if not buffer.is_abandoned:
            try:
                return buffer.feed(thing)
            except Exception as error:
                self._reporter.error(error, "reading the spider's output")
                buffer.is_abandoned = True
        return [*buffer.release(), thing]

    def _note(self, buffer: OutputBuffer, exception: Exception) -> None:
        buffer.page.raised = True
        buffer.is_abandoned |= self._is_deliberate(exception, buffer.response)

    def _is_deliberate(self, exception: Exception, response: Response) -> bool:
        is_retried = asks_for_retry(exception, response, self._crawler)
        return is_retried or isinstance(exception, CloseSpider | IgnoreRequest)

    async def _finish(self, buffer: OutputBuffer) -> list[Any]:
        """What is left of a page's output, healed if need be. Never raises."""
        page, page_type = buffer.page, buffer.page_type
        if recording := self._stop_recording(buffer.response):
            page.reads = recording.reads
        if buffer.is_abandoned or buffer.is_retried:
            return buffer.release()
        try:
            judgement = process.judge(page_type.tracker, page, buffer.check)
            is_healthy = judgement.is_plainly_healthy and not process.lacks_a_wrapper(page_type.tracker, page)
            if is_healthy and len(page_type.turns) < _MOST_UNRECORDED:
                page_type.turns.run(partial(self._record, buffer, process.conclude(judgement), 0))
                return buffer.release()
            # A page in question is judged on all that the pages before it showed, however long they take.
            is_outdated = page_type.turns.is_taken
            async with page_type.turns:
                if process.lacks_a_wrapper(page_type.tracker, page):
                    page_type.tracker.samples.flush(repairs=False)
                judgement = await self._judge(buffer, None if is_outdated else judgement)
                if process.may_do_better_later(judgement):
                    process.record_postponed(page_type.tracker, judgement)
                    others_passed = await self._postpone(page_type.turns)
                    judgement = await self._judge(buffer, None if others_passed else judgement)
                outcome, output = buffer.healed(process.conclude(judgement), self._reporter)
                self._record(
                    buffer, outcome, sum(thing is not None and not isinstance(thing, Request) for thing in output)
                )
                return output
        except Exception as error:
            self._reporter.error(error, "healing a page")
            return buffer.release()

    async def _judge(self, buffer: OutputBuffer, judgement: process.Judgement | None) -> process.Judgement:
        """A judgement with nothing unsettled. The one given is kept unless more has been learned since."""
        await buffer.page_type.wait_for_learning()
        if judgement is None or judgement.last_version != buffer.page_type.tracker.state.last_version:
            judgement = process.judge(buffer.page_type.tracker, buffer.page, buffer.check)
        if judgement.unsettled:
            return await in_thread(partial(process.recover, judgement, buffer.check), self._threads)
        return judgement

    async def _postpone(self, turns: Turns) -> bool:
        self._postponed += 1
        try:
            return await turns.let_others_pass(_LATER_PAGES, lambda: pages_under_way(self._crawler) <= self._postponed)
        finally:
            self._postponed -= 1

    def _record(self, buffer: OutputBuffer, outcome: PageResult, outgoing: int) -> None:
        """`outgoing` items of the page have yet to enter the pipelines."""
        page_type = buffer.page_type
        try:
            settled = process.record(page_type.tracker, outcome, buffer.recipe)
            self._reporter.pages(page_type.tracker, settled)
            if self._pipeline:
                final = next((page.outcome for page in settled if page.outcome.page is outcome.page), outcome)
                self._pipeline.expect(buffer, final, outgoing, self._reporter)
            page_type.schedule_sync()
        except Exception as error:
            self._reporter.error(error, "reporting a page")


async def _raising(exception: Exception) -> AsyncIterator[Any]:
    """A callback that raised before it returned, as a generator that did the same."""
    raise exception
    yield
