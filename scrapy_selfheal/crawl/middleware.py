"""The spider middleware: sees each page with what its callback made of it, and takes it through `healing.way`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from inspect import isasyncgenfunction, unwrap
from itertools import takewhile
from time import monotonic
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest, NotConfigured
from scrapy.http import Response

from ..checks.watches import raises
from ..model.page import Page
from ..model.restoration import Treatment
from ..model.visit import Visit
from ..reads.recorder import Recording
from ..store import open_store
from . import moved_site, roll_call
from .buffer import OutputBuffer
from .closing import Closing
from .compat import asks_for_retry, is_next_to_the_spider, is_trial_command
from .escort import Escort, Services
from .notifying.notifier import Notifier
from .outputs import Outputs
from .page_type import LivePageType
from .pipeline import RelabelPipeline
from .registry import PageTypeRegistry
from .reporter import Reporter
from .responses import Name, crawled_page, is_readable, page_type_name
from .restored_responses import FLAG, can_be_restored
from .resuming.attempts import Attempts
from .settings import Options
from .slow_work import SlowWork, Stopped
from .source import SpiderSource
from .summary import Summary
from .traffic import Traffic
from .waiting import PAUSE, with_pauses

_LONGEST_WAY = 300.0  # seconds from the downloader to the spider; another middleware may drop a response


@dataclass
class _Passage:
    """A response between the downloader and its callback's output."""

    name: Name
    number: int = 0  # among the crawl's pages of its type
    is_sampled: bool = False
    is_watched: bool = True
    escort: Escort | None = None  # None until its way has begun
    recording: Recording | None = None
    sent: float = 0.0


class SelfHealMiddleware:
    """Learns from healthy pages; heals and flags broken ones."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._options = Options.from_settings(crawler.settings)
        if is_trial_command():
            raise NotConfigured
        roll_call.answer(crawler, roll_call.MAIN)
        try:
            self._store = open_store(self._options.store, crawler.settings)
        except ValueError as error:
            raise ValueError(f"SELFHEAL_STORE: {error}") from None
        self._work = SlowWork(crawler)
        self._reporter = Reporter(crawler, self._options, self._work)
        self._services = Services(crawler, self._work, self._reporter, self._options.heals)
        self._passages: dict[Request, _Passage] = {}  # on their way to the spider
        self._arrived: WeakKeyDictionary[Response, _Passage] = WeakKeyDictionary()  # with their callback
        self._recordings: set[Recording] = set()
        self._buffers: WeakKeyDictionary[Response, OutputBuffer] = WeakKeyDictionary()
        self._closing: Closing | None = None
        self._notifier: Notifier | None = None
        self._registry: PageTypeRegistry | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self._close, signals.spider_closed)
        # Told to stop while the spider closes, the engine does not wait for that.
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def _opened(self, spider: Spider) -> None:
        crawler, reporter = self._crawler, self._reporter
        try:
            self._services.pipeline = crawler.get_item_pipeline(RelabelPipeline)
            self._summary = Summary.unless_listed(crawler)
            self._source = SpiderSource(spider)
            self._traffic = Traffic(crawler, spider, reporter.error)
            outputs = partial(
                Outputs, spider, self._source, self._options.provenance_field, reporter.unfit_for_provenance
            )
            self._registry = PageTypeRegistry(self._store, self._options.policy, reporter, outputs, self._work)
            await self._registry.read_ahead(spider.name)
            if self._options.notify_urls:
                self._notifier = Notifier(spider.name, self._options, self._store, self._registry, reporter, self._work)
        except Exception as error:
            reporter.error(error, "starting")
        if self._services.pipeline:
            # Pipelines close first, so monitors that run on spider_closed see our final stats.
            self._services.pipeline.on_close = self._begin_closing

    def _idle(self) -> None:
        if self._registry:
            self._registry.idle()

    async def _begin_closing(self) -> None:
        registry, self._registry = self._registry, None
        for recording in list(self._recordings):
            self._stop_recording(recording)
        if registry:
            heals, code = self._options.heals, self._source.code
            self._closing = Closing(
                self._crawler, registry, self._traffic, self._reporter, self._work, heals, code, self._notifier
            )
            await self._closing.wait_for_verdicts()

    async def _close(self) -> None:
        await self._begin_closing()
        if self._closing:
            await self._closing.saved.wait()

    def note_error(self, request: Request, exception: Exception) -> None:
        """For `RestoreMiddleware`: a download has failed for good. Never raises."""
        try:
            if self._registry:
                self._traffic.note_error(request, exception)
        except Exception as error:
            self._reporter.error(error, "following the crawl")

    async def _page_type(self, registry: PageTypeRegistry, name: Name, page: Page) -> LivePageType:
        page_type = registry.get(name) or await registry.load(name)
        if page_type.starts_by_learning:  # so that the same pages get the same verdicts, however long that takes
            await page_type.wait_for_learning()
        if moved_site.may_have_moved(page_type) or (page_type.moves_tried and not page_type.arrivals):
            await moved_site.follow(name, page_type, page, registry, self._traffic, self._reporter)
        return page_type

    async def before_callback(self, request: Request, response: Response) -> Response:
        """For `RestoreMiddleware`: the response that the callback is to get. Never raises."""
        try:
            passage = self._passage(request, response) if is_readable(response) else None
        except Exception as error:
            self._reporter.error(error, "looking up a page type")
            return response
        if passage is None:
            return response
        try:
            response = await self._escort(passage, request, response, may_edit=True) if passage.is_watched else response
            # scrapy-poet may run a page object before the response reaches the spider.
            self._start_recording(passage, response)
            self._send_on(request, passage)
        except Stopped:
            self._end(passage)  # the page is counted after its callback
        except Exception as error:
            self._end(passage)
            self._reporter.error(error, "restoring a page" if passage.escort else "looking up a page type")
        return response

    def _passage(self, request: Request, response: Response) -> _Passage | None:
        """Ask once for each page. None if it is none of our business."""
        name = self._name(request, response)
        if not name or not self._registry:
            return None
        self._traffic.note_redirect(request)
        return _Passage(name, is_watched=self._registry.watches(name, self._traffic))

    async def _escort(self, passage: _Passage, request: Request, response: Response, may_edit: bool) -> Response:
        """Take a page as far as its callback. Returns the response that this is to get."""
        registry, spider, code = self._registry, self._crawler.spider, self._source.code
        if registry is None or spider is None:
            return response
        times = self._traffic.times_of(request)
        page = crawled_page(response, request, spider, code, shares_json=may_edit)
        page_type = await self._page_type(registry, passage.name, page)
        if may_edit:
            passage.number, passage.is_sampled = registry.count_page(passage.name, code)
        may_edit = may_edit and self._may_edit(response, page_type)
        visit = Visit(page, passage.number, passage.is_sampled, is_readable(response), may_edit, response=response)
        visit.requested_at, visit.received_at = times
        passage.escort = Escort(visit, request, page_type, self._services)
        return await passage.escort.to_callback()

    def _may_edit(self, response: Response, page_type: LivePageType) -> bool:
        if not self._options.heals or not self._options.policy.restores:
            return False
        is_suspended = page_type.known.state.is_suspended(self._source.code.fingerprint)
        return not is_suspended and is_readable(response) and can_be_restored(response)

    def _send_on(self, request: Request, passage: _Passage) -> None:
        passage.sent = monotonic()
        lost = takewhile(lambda earlier: self._passages[earlier].sent < passage.sent - _LONGEST_WAY, self._passages)
        for earlier in [*lost, request]:
            self._end(self._passages.pop(earlier, None))
        self._passages[request] = passage

    def _end(self, passage: _Passage | None) -> None:
        """Once a page has given all its output, or is known never to."""
        if passage is None:
            return
        self._stop_recording(passage.recording)
        if passage.escort:
            passage.escort.close()

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        # A response that an earlier middleware refuses never reaches its callback, though an errback's output comes by.
        try:
            passage = self._arriving(response.request, response) if response.request else None
            if passage and passage.is_watched:
                self._arrived[response] = passage
        except Exception as error:
            self._reporter.error(error, "looking up a page type")

    def _arriving(self, request: Request, response: Response) -> _Passage | None:
        passage = self._passages.pop(request, None)
        is_replaced = passage and passage.escort and passage.escort.visit.is_restored and FLAG not in response.flags
        if passage and not is_replaced:
            return passage
        self._end(passage)  # another middleware has put its own response in the place of ours
        passage = self._passage(request, response)
        if passage and passage.is_watched and self._registry:
            passage.number, passage.is_sampled = self._registry.count_page(passage.name, self._source.code)
            self._start_recording(passage, response)
        return passage

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        passage = self._arrived.pop(response, None)
        try:
            buffer = await self._begin(response, passage) if passage else None
            async for thing in self._watched(result, passage, buffer) if passage and buffer else result:
                yield thing
        finally:
            self._buffers.pop(response, None)
            self._end(passage)

    async def _watched(self, result: AsyncIterator[Any], passage: _Passage, buffer: OutputBuffer) -> AsyncIterator[Any]:
        """A callback's output, healed if need be. If the callback raises, so does this, after all that there is."""
        raised = None
        try:
            async for thing in self._paused(result, buffer):
                for passed in self._take(buffer, thing):
                    yield passed
        except Exception as error:
            self._note(buffer, raised := error)
        if raised:
            async for passed in self._resumed(raised, buffer):
                yield passed
        for passed in self._after_callback(passage, buffer):
            yield passed
        for passed in await self._finish(passage, buffer):
            yield passed
        if raised:
            raise raised

    async def _resumed(self, error: Exception, buffer: OutputBuffer) -> AsyncIterator[Any]:
        """If a callback has failed on an odd record, what it makes of the rest of its page."""
        if not is_next_to_the_spider(self, self._crawler):  # that output would pass by another middleware
            return
        is_deliberate = partial(self._is_deliberate, response=buffer.response)
        rest = Attempts(buffer, self._services, self._source).after(error, is_deliberate)
        async for thing in self._paused(rest, buffer):
            for passed in self._take(buffer, thing):
                yield passed

    def _paused(self, result: AsyncIterator[Any], buffer: OutputBuffer) -> AsyncIterator[Any]:
        return with_pauses(result, partial(self._time_to_hold, buffer)) if self._streams(buffer.response) else result

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> AsyncIterator[Any] | None:
        if buffer := self._buffers.get(response):
            self._note(buffer, exception)  # a generator raised; its output loop is still open, and will heal the page
        elif response in self._arrived and not self._is_deliberate(exception, response):
            return self.process_spider_output(response, _raising(exception))
        else:
            self._end(self._arrived.pop(response, None))
        return None

    def _name(self, request: Request, response: Response) -> Name | None:
        """The page type of a response, or None if it is none of our business."""
        spider = self._crawler.spider
        if not 200 <= response.status < 300 or not spider:
            return None
        return page_type_name(request, response, spider)

    def _streams(self, response: Response) -> bool:
        """Whether the callback may await something between two of its outputs."""
        request = response.request
        callback = (request.callback if request else None) or getattr(self._crawler.spider, "parse", None)
        return callback is not None and (isasyncgenfunction(callback) or isasyncgenfunction(unwrap(callback)))

    def _time_to_hold(self, buffer: OutputBuffer) -> float | None:
        seconds = buffer.timeout()
        return 0 if seconds and self._work.is_stopping else seconds

    def _start_recording(self, passage: _Passage, response: Response) -> None:
        """The reads on a restored page say nothing of the site. Those of an edited spider's trial always count."""
        visit = passage.escort.visit if passage.escort else None
        is_wanted = passage.is_sampled
        if visit:
            is_wanted = visit.was(Treatment.TRIAL) or (visit.is_sampled and not visit.is_restored)
        if is_wanted and is_readable(response):
            passage.recording = Recording(response.url, partial(str, response.text))
            self._recordings.add(passage.recording)

    def _stop_recording(self, recording: Recording | None) -> None:
        if recording:
            self._recordings.discard(recording)
            recording.close()

    async def _begin(self, response: Response, passage: _Passage) -> OutputBuffer | None:
        """None if the page's output is to go on unwatched."""
        try:
            if not _is_escorted(response, passage) and response.request:
                if passage.escort:
                    passage.escort.close()
                    passage.escort = None
                await self._escort(passage, response.request, response, may_edit=False)
            if passage.escort is None or self._registry is None:
                return None
            self._buffers[response] = passage.escort.begin_output(response)
        except Stopped:
            self._reporter.stopped()
        except Exception as error:
            self._reporter.error(error, "looking up a page type")
        return self._buffers.get(response)

    def _take(self, buffer: OutputBuffer, thing: Any) -> list[Any]:
        """What may go on, now that the callback has given this."""
        if thing is PAUSE:
            return buffer.release()
        if not buffer.has_failed:
            try:
                return buffer.feed(thing)
            except Exception as error:
                self._reporter.error(error, "reading the spider's output")
                buffer.is_abandoned = buffer.has_failed = buffer.page_type.known.audit.has_missed_items = True
        return [*buffer.release(), thing]

    def _note(self, buffer: OutputBuffer, exception: Exception) -> None:
        run, source = buffer.visit.run, self._source
        run.raised, run.raised_on_purpose, run.raised_at = True, source.raised(exception), source.origin(exception)
        run.raises_as_ever = raises(source.code, run.raised_at) in buffer.page_type.known.state.accepted
        buffer.is_abandoned |= self._is_deliberate(exception, buffer.response)

    def _is_deliberate(self, exception: Exception, response: Response) -> bool:
        is_retried = asks_for_retry(exception, response, self._crawler)
        return is_retried or isinstance(exception, CloseSpider | IgnoreRequest)

    def _after_callback(self, passage: _Passage, buffer: OutputBuffer) -> list[Any]:
        """Take up the callback's reads. Returns the output that may go on at once. Never raises."""
        page, run, recording = buffer.visit.page, buffer.visit.run, passage.recording
        self._stop_recording(recording)
        try:
            if recording:
                run.reads = recording.whole_reads(page.code.names) if page.is_markup else {}
                run.queries = recording.queries
            if recording and page.is_json and (refusal := page.refusal(self._options.policy)):
                self._reporter.refused(buffer.page_type.known.state, refusal)
            return passage.escort.output_that_need_not_wait() if passage.escort and buffer.is_judged else []
        except Exception as error:
            self._reporter.error(error, "healing a page")
            return []

    async def _finish(self, passage: _Passage, buffer: OutputBuffer) -> list[Any]:
        """What is left of a page's output, healed if need be. Never raises."""
        try:
            if passage.escort and buffer.is_judged:
                return await passage.escort.to_record()
        except Stopped:
            self._reporter.stopped()
        except Exception as error:
            self._reporter.error(error, "healing a page")
            buffer.page_type.known.audit.has_missed_items |= buffer.visit.run.is_silent
        return buffer.release()


def _is_escorted(response: Response, passage: _Passage) -> bool:
    """Whether a response that has reached the spider is the one whose way began in the downloader."""
    if passage.escort is None:
        return False
    visit = passage.escort.visit
    if response is visit.response or FLAG in response.flags:
        return True
    return (visit.page.url, visit.page.html) == (response.url, getattr(response, "text", ""))


async def _raising(exception: Exception) -> AsyncIterator[Any]:
    """A callback that raised before it returned, as a generator that did the same."""
    raise exception
    yield
