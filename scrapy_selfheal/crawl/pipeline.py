"""The item pipeline: queues healed pages for repair, once the project's pipelines have judged their items."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro

from ..model.code import SpiderCode
from ..model.finding import Finding, Verdict
from ..model.visit import Visit
from . import messages, roll_call
from .buffer import OutputBuffer
from .compat import HAS_ASYNC_API, is_trial_command
from .page_type import LivePageType
from .reporter import Reporter
from .waiting import Event

_MOST_WAITING = 100
_REJECTED_MARGIN = 0.3  # how far above the usual share of items that pipelines reject healed ones may be
_LEAST_REJECTED = 3  # items; a pipeline may drop one or two of any crawl


@dataclass
class _Tally:
    items: int = 0
    rejected: int = 0

    def exceeds(self, usual: float) -> bool:
        return self.rejected > (usual + _REJECTED_MARGIN) * self.items

    def clearly_exceeds(self, usual: float) -> bool:
        by_chance = self.items * usual + 3 * sqrt(self.items * usual * (1 - usual))
        return self.rejected >= _LEAST_REJECTED and self.rejected > by_chance and self.exceeds(usual)


@dataclass
class _Waiting:
    page_type: LivePageType
    findings: list[Finding]
    code: SpiderCode
    restored: str  # the page that the callback got in the real one's place, if any
    given: frozenset[str]  # the outputs of which the spider gave some by itself
    reporter: Reporter
    expected: int
    tally: _Tally
    decided: Event


class RelabelPipeline:
    """Changes no item, and so has no `process_item`.

    It follows items by signals, which alone tell what other pipelines did and for which page, and it closes the
    middleware's work before monitors read the stats.
    """

    def __init__(self, crawler: Crawler) -> None:
        if not is_trial_command():  # the middlewares are off in those
            roll_call.answer(crawler, roll_call.RELABELLING)
        self._crawler = crawler
        self.on_close: Callable[[], Awaitable[None]] | None = None
        self._healthy: WeakKeyDictionary[Response, LivePageType] = WeakKeyDictionary()
        self._waiting: dict[Response, _Waiting] = {}
        self._healed: WeakKeyDictionary[LivePageType, _Tally] = WeakKeyDictionary()
        self._listening = False
        crawler.signals.connect(self._rejected, signals.item_dropped)
        crawler.signals.connect(self._rejected, signals.item_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def close_spider(self, spider: Spider | None = None) -> Any:
        return self._close() if HAS_ASYNC_API else deferred_from_coro(self._close())

    async def _close(self) -> None:
        while self._waiting:
            self._decide(next(iter(self._waiting)))
        if self.on_close:
            await self.on_close()

    def follow(self, response: Response, page_type: LivePageType) -> None:
        """Count the items of this page that other pipelines reject."""
        self._healthy[response] = page_type

    def expect(self, buffer: OutputBuffer, visit: Visit, outgoing: int, reporter: Reporter, decided: Event) -> bool:
        """Note a page whose last `outgoing` items are about to enter the pipelines.

        Returns whether a repair may be learned from it. `decided` is then set once the pipelines have judged its items.
        """
        page_type, response, worst = buffer.page_type, buffer.response, visit.worst
        if worst is None or visit.verdict == Verdict.HEALTHY or worst.doubt:
            page_type.healthy_items += buffer.items
            return False
        self._healthy.pop(response, None)
        trusted = [finding for finding in visit.findings if finding.lesson.trusted]
        if not trusted:
            return False
        code, given = visit.page.code, frozenset(visit.run.outputs)
        restored = visit.restoration.html if visit.restoration else ""
        self._waiting[response] = _Waiting(
            page_type, trusted, code, restored, given, reporter, outgoing, _Tally(), decided
        )
        self._listen(True)
        if not outgoing or not buffer.heals:  # in report mode the pipelines see no healed item
            self._decide(response)
        elif len(self._waiting) > _MOST_WAITING:  # a middleware may swallow items, and then no signal comes
            self._decide(next(iter(self._waiting)))
        return True

    def _listen(self, wanted: bool) -> None:
        """A handler for every item has a cost, which a healthy crawl should not pay."""
        if wanted != self._listening:
            manager = self._crawler.signals
            (manager.connect if wanted else manager.disconnect)(self._settled, signals.item_scraped)
            self._listening = wanted

    def _rejected(self, response: Any) -> None:
        if isinstance(response, Response):
            if page_type := self._healthy.get(response):
                page_type.rejected_items += 1
            elif waiting := self._waiting.get(response):
                waiting.tally.rejected += 1
                self._settled(response)

    def _settled(self, response: Any) -> None:
        if isinstance(response, Response) and (waiting := self._waiting.get(response)):
            waiting.tally.items += 1
            if waiting.tally.items >= waiting.expected:
                self._decide(response)

    def _decide(self, response: Response) -> None:
        waiting = self._waiting.pop(response)
        self._listen(bool(self._waiting))
        try:
            self._pass_on(waiting)
        except Exception as error:
            waiting.reporter.error(error, "relabelling a page")
        waiting.decided.set()

    def _pass_on(self, waiting: _Waiting) -> None:
        page_type, reporter = waiting.page_type, waiting.reporter
        known, state = page_type.known, page_type.known.state
        rejected, healthy = (
            state.rejected_items + page_type.rejected_items,
            state.healthy_items + page_type.healthy_items,
        )
        usual = min(rejected / (healthy or 1), 1)
        total = self._healed.setdefault(page_type, _Tally())
        total.items += waiting.tally.items
        total.rejected += waiting.tally.rejected
        if suspect := total.clearly_exceeds(usual):
            # The items that did get through were healed in the same way.
            known.samples.withdraw_repairs()
            message = messages.rejected(state, total.rejected, total.items, usual)
            reporter.once((state.name, "rejected"), logging.WARNING, message)
        if suspect or waiting.tally.exceeds(usual):
            reporter.count("pages/rejected_by_pipelines")
            return
        for finding in waiting.findings:
            known.samples.add_relabelled(finding, waiting.code, finding.output in waiting.given, waiting.restored)
        page_type.schedule_sync()
