"""Takes one page along `healing.way`, and is the crawl to it: threads, turns, the store, rechecks and its output."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..checks.outputs import PageCheck
from ..healing.incidents import Settled
from ..healing.verifying import looks_healthy
from ..healing.way import Pause, way_of
from ..model.code import SpiderCode
from ..model.finding import Finding
from ..model.known import Template
from ..model.page import Page
from ..model.restoration import Restoration, Treatment
from ..model.visit import Visit
from ..page.text import printable
from ..privacy import is_masked
from ..store.state import Layout
from ..ways.task import OldPages
from ..wording import plural
from .buffer import OutputBuffer
from .compat import extra_download, pages_under_way
from .kept_responses import KeptResponses
from .page_type import LivePageType
from .pipeline import RelabelPipeline
from .recheck import can_be_modelled_on, fetched, recheck_request
from .reporter import Reporter
from .responses import crawled_page, is_readable
from .restored_responses import restored_body, restored_response
from .slow_work import SlowWork
from .waiting import Event

T = TypeVar("T")


@dataclass
class Services:
    """What all the pages of a crawl share."""

    crawler: Crawler
    work: SlowWork
    reporter: Reporter
    heals: bool  # or else it only reports
    pipeline: RelabelPipeline | None = None
    waiting: int = 0  # pages that wait for other pages

    @cached_property
    def kept_responses(self) -> KeptResponses:
        return KeptResponses(self.crawler)

    def is_idle(self, queued: int = 0) -> bool:
        """Whether no page is under way that could end a wait. `queued` more are held up by the one that asks."""
        return self.work.is_stopping or pages_under_way(self.crawler) <= self.waiting + queued

    @contextmanager
    def waiting_for_others(self) -> Iterator[None]:
        self.waiting += 1
        try:
            with extra_download(self.crawler):
                yield
        finally:
            self.waiting -= 1


class Escort:
    """Call `to_callback`, then `begin_output`, then `to_record`; and `close` however far the page has come."""

    def __init__(self, visit: Visit, request: Request, page_type: LivePageType, services: Services) -> None:
        self.visit, self.page_type = visit, page_type
        self._request, self._services, self._order = request, services, page_type.order
        self._way: AsyncIterator[Pause] | None = way_of(visit, page_type.known, self)
        self._lane = self._order.restoring  # whose turn it has, if any
        self._taught = Event()  # it has nothing more to tell later pages
        self._is_with_pipelines = False
        self._body: tuple[str, bytes] = "", b""  # the last text that was spliced into the response's bytes
        self._output: list[Any] = []
        self._real_response = visit.response
        self.buffer: OutputBuffer | None = None
        visit.follows_a_doubt = bool(page_type.in_question)
        page_type.under_way.add(visit)

    # The way

    async def to_callback(self) -> Response:
        """Returns the response that the callback is to get."""
        if await self._go_on() is Pause.FOR_CALLBACK:
            self._order.add_readable(self._taught)
        else:
            await self._restore_in_turn()
        response, restoration = self.visit.response, self.visit.restoration
        if restoration and restoration.html:
            self.check_bytes(restoration)
            self.visit.response = restored_response(response, restoration, self._body[1])
        return cast(Response, self.visit.response)

    async def _restore_in_turn(self) -> None:
        self.page_type.in_question.add(self.visit)
        async with self._lane.turns:
            self._lane.in_question += 1
            await self._wait_for_pages_ahead()
            await self._go_on()
            if _has_news(self.visit):
                self._order.add_ahead(self._taught)

    def begin_output(self, response: Response) -> OutputBuffer:
        """`response` is what the callback has got."""
        services, visit, page_type = self._services, self.visit, self.page_type
        assert services.crawler.spider is not None
        visit.response = response
        heals = services.heals and (visit.page.is_markup or visit.is_restored)
        check = PageCheck(visit, page_type.known, self._needs_a_closer_look())
        self.buffer = OutputBuffer(page_type, visit, services.crawler.spider, check, heals)
        page_type.open_pages.add(self.buffer.done)
        if services.pipeline:
            services.pipeline.follow(response, page_type)
        return self.buffer

    def _needs_a_closer_look(self) -> bool:
        restoration, is_learned = self.visit.restoration, bool(self.page_type.known.learned)
        if restoration and (restoration.html or restoration.misleading or restoration.to_be_filled_in):
            return True
        # While an earlier page is in question or under way, what it will show is not known yet.
        if self._order.judging.turns.is_taken:
            return True
        return self.visit.is_sampled if is_learned else bool(self.page_type.open_pages)

    def output_that_need_not_wait(self) -> list[Any]:
        """Once the callback has run: that of a healthy page, while an earlier one is being healed."""
        assert self.buffer is not None
        is_held_up = self._order.judging.turns.is_taken
        return (
            self.buffer.release() if is_held_up and looks_healthy(self.visit, self.check, self.page_type.known) else []
        )

    async def to_record(self) -> list[Any]:
        """Returns what is left of the callback's output, healed if need be."""
        self._lane = self._order.judging
        async with self._lane.turns:
            try:
                await self._go_on()
            except Exception as error:
                if not self.buffer or not self.buffer.is_counted:
                    raise
                self._services.reporter.error(error, "reporting a page")  # its output is ready, and must go on
            self._lane.in_question += self.visit.has_incident
        return self._output

    def close(self) -> None:
        self._way = None
        for response in {self._real_response, self.visit.response}:
            self._services.kept_responses.add(response)
        self.page_type.under_way.discard(self.visit)
        self.page_type.in_question.discard(self.visit)
        if not self._is_with_pipelines:
            self._taught.set()
        if self.buffer:
            self.buffer.count_page()
            self.page_type.open_pages.discard(self.buffer.done)
            self.buffer.done.set()
        if not self.page_type.under_way and not self._is_with_pipelines:  # their verdict may yet give a repair
            self.page_type.on_rest()

    async def _go_on(self) -> Pause | None:
        assert self._way is not None
        try:
            return await anext(self._way)  # with a default, Twisted's own reactors cannot drive it
        except StopAsyncIteration:
            return None

    # Slow work and the store

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await self._services.work.run(work, self._services.work.healing)

    async def learn_all(self) -> None:
        await self.page_type.learn_all()

    async def wait_for_learning(self) -> None:
        await self.page_type.wait_for_learning()

    async def train_classifiers(self, page: Page) -> None:
        await self.page_type.train_classifiers(page)

    async def old_pages(self, layout: Layout, code: SpiderCode) -> OldPages:
        return await self.page_type.old_pages(layout, code.names)

    async def template(self, layout: Layout, code: SpiderCode) -> Template:
        return await self.page_type.template(layout, code)

    async def refresh(self) -> None:
        await self.page_type.refresh()

    async def check_repairs(self) -> None:
        await self.page_type.check_repairs()

    def share_proof(self) -> None:
        self.page_type.schedule_sync()

    # Other pages

    async def let_later_pages_pass(self, count: int) -> bool:
        lane = self._lane
        lane.in_question += lane is self._order.judging  # the other lane has counted it already
        before = lane.in_question
        await self.wait_for_other_pages(lambda: lane.in_question >= before + count)
        return lane.in_question > before

    async def wait_for_other_pages(self, is_settled: Callable[[], bool]) -> None:
        if self._lane is self._order.judging:
            self._taught.set()  # or those pages would wait for this one
        with self._services.waiting_for_others():
            await self._lane.turns.step_aside(is_settled, self._services.is_idle)
        if self._lane is self._order.restoring:
            await self._wait_for_pages_ahead()

    async def _wait_for_pages_ahead(self) -> None:
        if self._order.has_pages_ahead:
            with self._services.waiting_for_others():
                await self._order.wait_for_pages_ahead(lambda: self._services.is_idle(len(self._lane.turns)))

    def can_fetch(self, old: Page) -> bool:
        if not self._services.heals or self._services.work.is_stopping:
            return False
        is_whole_address = old.url.startswith(("http://", "https://")) and not is_masked(old.url)
        return is_whole_address and can_be_modelled_on(self._request, old.url)

    async def fetch(self, old: Page) -> Page | None:
        services, page = self._services, self.visit.page
        request, spider = recheck_request(self._request, old.url), services.crawler.spider
        if spider is None or services.work.is_stopping:
            return None
        services.reporter.count("pages/rechecked")
        with extra_download(services.crawler):
            response = await fetched(services.crawler, services.work, request)
        if response is None or not is_readable(response):
            return None
        services.kept_responses.add(response)
        new = crawled_page(response, request, spider, page.code)
        is_elsewhere = response.url != request.url and new.url_kind not in (old.url_kind, page.url_kind)
        return None if is_elsewhere else new

    def tell_of_rechecks(self, count: int, outcome: str) -> None:
        name = printable(self.page_type.known.state.name, 200)
        message = f"{name}: a page looks different, so we rechecked {plural(count, 'known page')}: {outcome}."
        self._services.reporter.log(logging.INFO, message)

    # The callback

    def check_bytes(self, restoration: Restoration) -> None:
        if self._body[0] is not restoration.html:
            self._body = restoration.html, restored_body(self.visit.response, restoration)

    @property
    def check(self) -> PageCheck:
        assert self.buffer is not None
        return self.buffer.check

    def pass_on(self, visit: Visit) -> tuple[Finding, ...]:
        assert self.buffer is not None
        findings, self._output = self.buffer.healed(self._services.reporter)
        self.buffer.count_page()
        return findings

    def report(self, settled: list[Settled]) -> None:
        assert self.buffer is not None
        services = self._services
        services.reporter.pages(self.page_type.known, settled)
        if services.pipeline:
            final = next((page.visit for page in settled if page.visit.page is self.visit.page), self.visit)
            outgoing = sum(thing is not None and not isinstance(thing, Request) for thing in self._output)
            self._is_with_pipelines = services.pipeline.expect(
                self.buffer, final, outgoing, services.reporter, self._taught
            )
        self.page_type.schedule_sync()


def _has_news(visit: Visit) -> bool:
    """Whether what becomes of a page in question may change what is done with the next."""
    restoration = visit.restoration
    if restoration is None or restoration.treatment not in (Treatment.TRIED, Treatment.TRIAL):
        return False
    if restoration.treatment == Treatment.TRIAL or restoration.was_in_vain or restoration.routine:
        return True
    if any(finding.lesson.trusted for finding in restoration.findings):
        return True
    return any(finding.notes.matches for finding in restoration.tried)
