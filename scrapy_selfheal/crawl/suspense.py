"""Where a page waits for what later pages will show."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic

from scrapy.crawler import Crawler

from .compat import pages_under_way
from .waiting import Gate

_MOST_PAGES = 16
_LONGEST_WAIT, _GLANCE = 30.0, 0.02  # seconds


class Suspense:
    """Downloads go on meanwhile. Pages leave in the order in which they came."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._pages: list[Gate] = []

    async def wait(self, is_settled: Callable[[], bool], is_working: Callable[[], bool] = bool) -> None:
        """Until the question is settled, too many pages wait, or no other page is coming and no work is under way."""
        pages, deadline, idle = self._pages, monotonic() + _LONGEST_WAIT, 0
        pages.append(page := Gate())
        try:
            while True:
                await page.wait(_GLANCE)
                # Between two downloads the engine is idle for a moment, so one glance is not enough.
                idle = idle + 1 if pages_under_way(self._crawler) <= len(pages) and not is_working() else 0
                enough = idle > 1 or len(pages) >= _MOST_PAGES or monotonic() > deadline
                if pages[0] is page and (enough or is_settled()):
                    return
        finally:
            pages.remove(page)
