"""The spider middleware: sees each page with what its callback made of it, and takes it through `healing.process`."""

from __future__ import annotations

import logging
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
from scrapy.http import JsonResponse, Response

from ..healing import process
from ..healing.page import CrawledPage
from ..healing.result import PageResult, Restoration
from ..reads.recorder import Recording
from ..store import open_store
from . import moved_site
from .buffer import OutputBuffer
from .closing import Closing
from .compat import asks_for_retry, is_trial_command
from .outputs import Outputs
from .page_type import LivePageType
from .pipeline import RelabelPipeline
from .prover import Prover
from .registry import PageTypeRegistry
from .reporter import Reporter
from .responses import Name, crawled_page, is_readable, page_type_name
from .restorer import FLAG, Restorer, can_be_restored, restored_response
from .settings import Options
from .slow_work import SlowWork, Stopped
from .source import SpiderSource
from .summary import Summary
from .traffic import Traffic
from .waiting import PAUSE, with_pauses

_LONGEST_WAY = 300.0  # seconds from the downloader to the spider; another middleware may drop a response
_MOST_UNRECORDED = 200  # healthy pages that are kept in memory until a slow one before them is done


@dataclass
class _Visit:
    """What is known of a response before its callback runs."""

    name: Name
    is_sampled: bool
    page: CrawledPage | None = None
    restoration: Restoration | None = None
    recording: Recording | None = None
    sent: float = 0.0
    is_watched: bool = True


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
        self._work = SlowWork(crawler)
        self._reporter = Reporter(crawler, self._options, self._work)
        self._visits: dict[Request, _Visit] = {}  # on their way to the spider
        self._arrived: WeakKeyDictionary[Response, _Visit] = WeakKeyDictionary()  # with their callback
        self._recordings: set[Recording] = set()
        self._buffers: WeakKeyDictionary[Response, OutputBuffer] = WeakKeyDictionary()
        self._prover = Prover(crawler, self._work, self._reporter, may_recheck=self._options.heals)
        self._restorer = Restorer(crawler, self._work, self._prover)
        self._closing: Closing | None = None
        self._registry: PageTypeRegistry | None = None
        self._pipeline: RelabelPipeline | None = None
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
            self._pipeline = crawler.get_item_pipeline(RelabelPipeline)
            self._summary = Summary.unless_listed(crawler)
            self._source = SpiderSource(spider)
            self._traffic = Traffic(crawler, spider, reporter.error)
            outputs = partial(Outputs, spider, self._source, self._options.provenance_field)
            self._registry = PageTypeRegistry(self._store, self._options.policy, reporter, outputs, self._work)
            await self._registry.read_ahead(spider.name)
        except Exception as error:
            reporter.error(error, "starting")
        if self._pipeline:
            # Pipelines close first, so monitors that run on spider_closed see our final stats.
            self._pipeline.on_close = self._begin_closing
        else:
            message = "Pages are healed, but repairs need scrapy_selfheal.RelabelPipeline in ITEM_PIPELINES."
            reporter.log(logging.INFO, message)

    def _idle(self) -> None:
        if self._registry:
            self._registry.idle()

    async def _begin_closing(self) -> None:
        registry, self._registry = self._registry, None
        for recording in list(self._recordings):
            self._stop_recording(recording)
        if registry:
            heals = self._options.heals
            self._closing = Closing(
                self._crawler, registry, self._traffic, self._reporter, self._work, heals, self._source.code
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

    async def _page_type(self, registry: PageTypeRegistry, name: Name, page: CrawledPage) -> LivePageType:
        page_type = registry.get(name) or await registry.load(name)
        if page_type.starts_by_learning:  # so that the same pages get the same verdicts, however long that takes
            await page_type.wait_for_learning()
        if moved_site.may_have_moved(page_type) or (page_type.moves_tried and not page_type.arrivals):
            await moved_site.follow(name, page_type, page, registry, self._traffic, self._reporter)
        return page_type

    async def before_callback(self, request: Request, response: Response) -> Response:
        """For `RestoreMiddleware`: the response that the callback is to get. Never raises."""
        doing = "looking up a page type"
        try:
            name = self._name(request, response)
            registry, spider, options = self._registry, self._crawler.spider, self._options
            if not name or not registry or not spider or not is_readable(response):
                return response
            self._traffic.note_redirect(request)
            if not registry.watches(name, self._traffic):
                self._send_on(request, _Visit(name, is_sampled=False, is_watched=False))
                return response
            page = crawled_page(response, request, spider, self._source.code)
            if "json" in page.code.names and "loads" not in page.code.names and type(response) is JsonResponse:
                page.parsed = response.json
            page_type = await self._page_type(registry, name, page)
            visit = _Visit(name, registry.samples_next_page(name, self._source.code), page)
            doing = "restoring a page"
            may_edit = options.heals and options.policy.restores and can_be_restored(response)
            may_edit &= not page_type.tracker.state.is_suspended(page.code.fingerprint)
            visit.restoration = await self._restorer.restore(page_type, page, visit.is_sampled, may_edit)
            if visit.restoration and visit.restoration.html:
                response = restored_response(response, visit.restoration)
            # scrapy-poet may run a page object before the response reaches the spider.
            self._start_recording(visit, response)
            self._send_on(request, visit)
        except Stopped:
            pass  # the page is counted after its callback
        except Exception as error:
            self._reporter.error(error, doing)
        return response

    def _send_on(self, request: Request, visit: _Visit) -> None:
        visit.sent = monotonic()
        for earlier, old in list(
            takewhile(lambda pair: pair[1].sent < visit.sent - _LONGEST_WAY, self._visits.items())
        ):
            self._stop_recording(old.recording)
            del self._visits[earlier]
        self._visits[request] = visit

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        # A response that an earlier middleware refuses never reaches its callback, though an errback's output comes by.
        try:
            request = response.request
            visit = self._visits.pop(request, None) if request else None
            if visit and visit.restoration and visit.restoration.html and FLAG not in response.flags:
                visit = None  # another middleware has put its own response in the place of ours
            name = self._name(request, response) if request and not visit else None
            if name and self._registry and self._registry.watches(name, self._traffic):
                visit = _Visit(name, self._registry.samples_next_page(name, self._source.code))
                self._start_recording(visit, response)
            if visit and visit.is_watched:
                self._arrived[response] = visit
        except Exception as error:
            self._reporter.error(error, "looking up a page type")

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        visit = self._arrived.pop(response, None)
        recording = visit.recording if visit else None
        try:
            buffer = await self._begin(response, visit)
            if buffer and self._streams(response):
                result = with_pauses(result, partial(self._time_to_hold, buffer))
            try:
                async for thing in result:
                    for passed in self._take(buffer, thing) if buffer else (thing,):
                        yield passed
            except Exception as error:
                if buffer:
                    self._note(buffer, error)
                    for passed in await self._finish(buffer, recording):
                        yield passed
                raise
            if buffer:
                for passed in await self._finish(buffer, recording):
                    yield passed
        finally:
            self._stop_recording(recording)
            if buffer := self._buffers.pop(response, None):
                buffer.close()

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> AsyncIterator[Any] | None:
        if buffer := self._buffers.get(response):
            self._note(buffer, exception)  # a generator raised; its output loop is still open, and will heal the page
        elif response in self._arrived and not self._is_deliberate(exception, response):
            return self.process_spider_output(response, _raising(exception))
        elif visit := self._arrived.pop(response, None):
            self._stop_recording(visit.recording)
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

    def _start_recording(self, visit: _Visit, response: Response) -> None:
        restoration = visit.restoration
        if not is_readable(response):
            return
        if restoration.is_trial or (visit.is_sampled and not restoration.html) if restoration else visit.is_sampled:
            visit.recording = Recording(response.url, partial(str, response.text))
            self._recordings.add(visit.recording)

    def _stop_recording(self, recording: Recording | None) -> None:
        if recording:
            self._recordings.discard(recording)
            recording.close()

    async def _begin(self, response: Response, visit: _Visit | None) -> OutputBuffer | None:
        registry, spider, request = self._registry, self._crawler.spider, response.request
        if visit is None or registry is None or spider is None or request is None:
            return None
        try:
            is_unchanged = visit.page and (visit.page.url, visit.page.html) == (
                response.url,
                getattr(response, "text", ""),
            )
            is_ours = visit.page and (FLAG in response.flags or is_unchanged)
            page = visit.page if visit.page and is_ours else crawled_page(response, request, spider, self._source.code)
            page_type = await self._page_type(registry, visit.name, page)
            restoration, tracker = visit.restoration, page_type.tracker
            if not is_ours and is_readable(response):
                restoration = await self._restorer.restore(page_type, page, visit.is_sampled, may_edit=False)
            # While an earlier page is in question or under way, what it will show is not known yet.
            is_open = page_type.turns.is_taken or (bool(page_type.open_pages) and not tracker.learned)
            is_picked = visit.is_sampled and bool(tracker.learned)
            look_closer = is_open or is_picked or bool(restoration and (restoration.html or restoration.misled))
            heals = self._options.heals and (page.is_markup or bool(restoration and restoration.html))
            buffer = OutputBuffer(page_type, response, spider, page, restoration, heals, look_closer)
            if self._pipeline:
                self._pipeline.follow(response, page_type)
        except Stopped:
            self._reporter.stopped()
            return None
        except Exception as error:
            self._reporter.error(error, "looking up a page type")
            return None
        self._buffers[response] = buffer
        return buffer

    def _take(self, buffer: OutputBuffer, thing: Any) -> list[Any]:
        """What may go on, now that the callback has given this."""
        if thing is PAUSE:
            return buffer.release()
        if not buffer.has_failed:
            try:
                return buffer.feed(thing)
            except Exception as error:
                self._reporter.error(error, "reading the spider's output")
                buffer.is_abandoned = buffer.has_failed = buffer.page_type.tracker.audit.has_missed_items = True
        return [*buffer.release(), thing]

    def _note(self, buffer: OutputBuffer, exception: Exception) -> None:
        buffer.page.raised, buffer.page.raised_on_purpose = True, self._source.raised(exception)
        buffer.is_abandoned |= self._is_deliberate(exception, buffer.response)

    def _is_deliberate(self, exception: Exception, response: Response) -> bool:
        is_retried = asks_for_retry(exception, response, self._crawler)
        return is_retried or isinstance(exception, CloseSpider | IgnoreRequest)

    async def _finish(self, buffer: OutputBuffer, recording: Recording | None) -> list[Any]:
        """What is left of a page's output, healed if need be. Never raises."""
        page, page_type = buffer.page, buffer.page_type
        if recording:
            self._stop_recording(recording)
            page.reads = recording.whole_reads(page.code.names) if page.is_markup else {}
            page.queries = recording.queries
            if page.is_json and (refusal := page.refusal(self._options.policy)):
                self._reporter.refused(page_type.tracker.state, refusal)
        if buffer.is_abandoned or buffer.is_retried:
            return buffer.release()
        try:
            judgement = process.judge(page_type.tracker, page, buffer.check, buffer.restoration)
            is_healthy = judgement.is_plainly_healthy and not process.lacks_a_wrapper(page_type.tracker, page)
            if is_healthy and len(page_type.turns) < _MOST_UNRECORDED:
                output = buffer.release()
                page_type.turns.run(partial(self._record, buffer, process.conclude(judgement), 0))
                return output
            # A page in question is judged on all that the pages before it showed, however long they take.
            is_outdated = page_type.turns.is_taken
            async with page_type.turns:
                if process.lacks_a_wrapper(page_type.tracker, page):
                    page_type.tracker.samples.flush(repairs=False)
                    await page_type.learn_all()
                if not (buffer.restoration and buffer.restoration.html):
                    await page_type.check_repairs()
                judgement = await self._judge(buffer, None if is_outdated else judgement)
                if process.may_do_better_later(judgement):
                    process.record_postponed(page_type.tracker, judgement)
                    others_passed = await self._restorer.postpone(page_type.turns)
                    judgement = await self._judge(buffer, None if others_passed else judgement)
                outcome = process.conclude(judgement)
                proofs = list(page_type.tracker.state.proofs)
                asked = process.question_of_filling_in(page_type.tracker, outcome)
                if asked and not (proof := await self._prover.prove(page_type, page, *asked)):
                    outcome = process.as_left(outcome)
                elif asked and proof and proof.for_items and proof not in proofs:
                    outcome = process.conclude(await self._judge(buffer, None))
                outcome, output = buffer.healed(outcome, self._reporter)
                self._record(
                    buffer, outcome, sum(thing is not None and not isinstance(thing, Request) for thing in output)
                )
                return output
        except Stopped:
            self._reporter.stopped()
            return buffer.release()
        except Exception as error:
            self._reporter.error(error, "healing a page")
            return buffer.release()

    async def _judge(self, buffer: OutputBuffer, judgement: process.Judgement | None) -> process.Judgement:
        """A judgement with nothing unsettled. The one given is kept unless more has been learned since."""
        page_type = buffer.page_type

        def current(old: process.Judgement | None) -> process.Judgement:
            if old and old.versions == page_type.tracker.versions:
                return old
            return process.judge(page_type.tracker, buffer.page, buffer.check, buffer.restoration)

        await page_type.wait_for_learning()
        if (judgement := current(judgement)).unsettled:
            await page_type.learn_all()
            await page_type.train_classifiers(buffer.page)
            judgement = current(judgement)
        if judgement.unsettled:
            return await self._work.run(partial(process.recover, judgement, buffer.check), self._work.healing)
        return judgement

    def _record(self, buffer: OutputBuffer, outcome: PageResult, outgoing: int) -> None:
        """`outgoing` items of the page have yet to enter the pipelines."""
        page_type = buffer.page_type
        try:
            buffer.count_page()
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
