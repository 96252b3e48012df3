"""The end of a crawl: its last verdicts and repairs, which monitors need, all that is left to save, and its news."""

from __future__ import annotations

from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro

from ..model.code import SpiderCode
from .notifying.notifier import Notifier
from .registry import PageTypeRegistry
from .reporter import Reporter
from .review import review
from .slow_work import SlowWork
from .summary import crawl_finished
from .traffic import Traffic
from .waiting import Event

_LONGEST_WAIT = 2.0  # seconds that feeds may wait for the verdicts and repairs


class Closing:
    """It starts when it is made, and runs beside the closing of pipelines and feeds."""

    def __init__(
        self,
        crawler: Crawler,
        registry: PageTypeRegistry,
        traffic: Traffic,
        reporter: Reporter,
        work: SlowWork,
        heals: bool,
        code: SpiderCode,
        notifier: Notifier | None,
    ) -> None:
        self._crawler, self._registry, self._traffic = crawler, registry, traffic
        self._reporter, self._work, self._heals, self._code = reporter, work, heals, code
        self._notifier = notifier
        self._judged, self.saved = Event(), Event()
        work.is_closing = True
        deferred_from_coro(self._run())

    async def wait_for_verdicts(self) -> None:
        await self._work.wait(self._judged, _LONGEST_WAIT)

    async def _run(self) -> None:
        registry, reporter = self._registry, self._reporter
        try:
            await registry.settle()
            await self._review()
            await registry.conclude()
            reporter.finished(registry.states)  # in case the repairs take too long
            await registry.save_repairs()
            reporter.finished(registry.states)
            self._judged.set()
            await registry.save_the_rest()
            reporter.finished(states := registry.states)
            self._crawler.signals.send_catch_log(
                crawl_finished, states=states, audits=reporter.audits, heals=self._heals
            )
        except Exception as error:
            reporter.error(error, "closing")
        finally:
            self._judged.set()
            await self._notify_and_leave()

    async def _notify_and_leave(self) -> None:
        try:
            if self._notifier:
                await self._notifier.close()
            self._registry.close()
        except Exception as error:
            self._reporter.error(error, "closing")
        finally:
            self.saved.set()

    async def _review(self) -> None:
        try:
            await review(self._registry, self._traffic, self._code)
        except Exception as error:  # what was learned must still be stored
            self._reporter.error(error, "judging the crawl")
