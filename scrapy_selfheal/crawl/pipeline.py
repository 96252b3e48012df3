"""The item pipeline: passes relabelled pages on for repair, once the project's pipelines have judged their items."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..healing.tracker import Conclusion
from ..healing.verdicts import Review, Verdict
from ..page.text import printable
from .announcer import Announcer
from .page_types import PageType

if TYPE_CHECKING:
    from .passage import Passage

_MARGIN = 0.3  # how far above the usual share of rejected items a page may be


@dataclass
class _Waiting:
    page_type: PageType
    reviews: list[Review]
    code: str
    announcer: Announcer
    items: int
    settled: int = 0
    rejected: int = 0


class RelabelPipeline:
    """Changes no item. It follows items by signals, as those alone tell what other pipelines did, and for which page."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._healthy: WeakKeyDictionary[Response, PageType] = WeakKeyDictionary()
        self._waiting: WeakKeyDictionary[Response, _Waiting] = WeakKeyDictionary()
        self._listening = False
        crawler.signals.connect(self._rejected, signals.item_dropped)
        crawler.signals.connect(self._rejected, signals.item_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def follow(self, response: Response, page_type: PageType) -> None:
        """Count the items of this page that other pipelines reject."""
        self._healthy[response] = page_type

    def expect(self, passage: Passage, conclusion: Conclusion, outgoing: int, announcer: Announcer) -> None:
        """Note a page whose last `outgoing` items are about to enter the pipelines."""
        page_type = passage.page_type
        if conclusion.verdict == Verdict.HEALTHY:
            page_type.healthy_items += passage.items
            return
        self._healthy.pop(passage.response, None)
        if trusted := [review for review in conclusion.reviews if review.trusted]:
            waiting = _Waiting(page_type, trusted, passage.visit.code.fingerprint, announcer, outgoing)
            if outgoing:
                self._waiting[passage.response] = waiting
                self._listen(True)
            else:
                self._decide(waiting)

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
                waiting.rejected += 1
                self._settled(response)

    def _settled(self, response: Any) -> None:
        waiting = self._waiting.get(response) if isinstance(response, Response) else None
        if waiting:
            waiting.settled += 1
            if waiting.settled >= waiting.items:
                del self._waiting[response]
                self._listen(bool(self._waiting))
                self._decide(waiting)

    def _decide(self, waiting: _Waiting) -> None:
        page_type, state = waiting.page_type, waiting.page_type.tracker.state
        usual = (state.rejected_items + page_type.rejected_items) / (state.healthy_items + page_type.healthy_items or 1)
        if waiting.rejected > min(usual + _MARGIN, 1) * waiting.items:
            waiting.announcer.count("pages/rejected_by_pipelines")
            name = printable(state.name, 200)
            message = f"{name}: the pipelines reject healed items far more often than usual, so no repair is learned from them."
            waiting.announcer.once((name, "rejected"), logging.WARNING, message)
            return
        for review in waiting.reviews:
            page_type.tracker.relabelled(review, waiting.code)
        page_type.nudge()
