"""Keeps the responses that we hold on to, such as examples and known pages, from pausing the crawl.

Scrapy sends no more requests while the responses in memory exceed a size. Ours are not work that waits to be done.
"""

from __future__ import annotations

from weakref import WeakSet

from scrapy.crawler import Crawler
from scrapy.http import Response

from .compat import COUNTS_LIVE_RESPONSES, call_later, is_being_scraped, stop_counting, wake_engine
from .waiting import GLANCE


class KeptResponses:
    """Of one crawl."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._counted: WeakSet[Response] = WeakSet()
        self._is_sweep_due = False

    def add(self, response: Response) -> None:
        """One that we may keep. It still counts until its items have left the pipelines, as those may be slow."""
        if COUNTS_LIVE_RESPONSES:
            self._counted.add(response)
            self._sweep_soon()

    def _sweep_soon(self) -> None:
        if self._counted and not self._is_sweep_due:
            self._is_sweep_due = True
            call_later(GLANCE, self._sweep)

    def _sweep(self) -> None:
        self._is_sweep_due = False
        for response in list(self._counted):
            if not is_being_scraped(response, self._crawler):
                stop_counting(response)
                self._counted.discard(response)
        if self._crawler.crawling:
            wake_engine(self._crawler)
            self._sweep_soon()
