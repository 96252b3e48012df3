"""One page type in a running crawl, and its background work."""

from __future__ import annotations

from time import monotonic

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import CancelledError, Deferred, DeferredSemaphore

from ..healing.tracker import Tracker
from ..store.state import CrawlRecord, SampleRef, State
from .announcer import Announcer
from .compat import in_thread
from .outputs import Outputs
from .sync import Replica, Round

POLL = 2.0  # seconds between looks at what other workers have stored
_LONGEST_WAIT = 8  # polls between tries of a store that fails
_QUIET = 5  # polls without a page, after which we learn from the few samples there are
_FIRST_PAGES = 20


class PageType:
    """One round of background work runs at a time."""

    def __init__(self, replica: Replica, outputs: Outputs, announcer: Announcer, threads: DeferredSemaphore) -> None:
        self.outputs, self._replica, self._announcer, self._threads = outputs, replica, announcer, threads
        self.healthy_items = self.rejected_items = 0
        self.last_used = monotonic()
        self._next_poll = monotonic() + POLL
        self._failures = int(replica.blind)  # rounds in a row
        self._waiters: list[Deferred[None]] | None = None  # not None while a round runs
        self._queued: Deferred[DeferredSemaphore] | None = None

    @property
    def tracker(self) -> Tracker:
        return self._replica.tracker

    @property
    def busy(self) -> bool:
        return self._waiters is not None

    @property
    def failed_to_save(self) -> bool:
        return self._failures > 0

    @property
    def is_stale(self) -> bool:
        """Whether the next page should wait for a look at the store, as other workers may know much more by now."""
        tracker = self.tracker
        ignorant = not tracker.learned and tracker.pages.total() < _FIRST_PAGES
        return not self.busy and not self._failures and (ignorant or monotonic() > self._next_poll + POLL)

    async def refresh(self) -> None:
        if await in_thread(self._replica.may_be_outdated):
            await self.catch_up(everything=False)
        else:
            self._next_poll = monotonic() + POLL

    def nudge(self) -> None:
        """Start a round if there is something to learn or write, or it is time to look at the store."""
        if self._has_work or monotonic() > self._next_poll:
            self._start(everything=False)

    def idle(self) -> None:
        """No page may come for a long time."""
        now, tracker = monotonic(), self.tracker
        quiet = now > self.last_used + _QUIET * POLL
        if (quiet and tracker.waiting_samples) or (tracker.changes and now > self._next_poll):
            self._start(everything=quiet)

    @property
    def _has_work(self) -> bool:
        return self.tracker.has_lessons or bool(self.tracker.changes and not self._failures)

    def _start(self, everything: bool) -> None:
        if not self.busy:
            self._waiters = []
            deferred_from_coro(self._round(everything))

    async def catch_up(self, everything: bool = True) -> None:
        """Learn and store all that waits."""
        await self.rest()
        self._waiters = []
        await self._round(everything)

    async def rest(self) -> None:
        """Wait until no round runs."""
        while self._waiters is not None:
            waiter: Deferred[None] = Deferred()
            self._waiters.append(waiter)
            await maybe_deferred_to_future(waiter)

    async def _round(self, everything: bool) -> None:
        announcer, reached = self._announcer, False
        self._queued = self._threads.acquire()
        try:
            await maybe_deferred_to_future(self._queued)
        except CancelledError:
            self._end_round()
            return
        try:
            work = Round(self._replica, everything)
            await in_thread(work.run)
            outcome = work.finish()
            reached = outcome.reached
            for error in outcome.errors:
                announcer.error(error, "learning or saving")
            for learned, version in outcome.promoted:
                announcer.promoted(self.tracker.state, learned, version)
            for learned in outcome.refused:
                announcer.refused(self.tracker.state, learned)
        except Exception as error:
            announcer.error(error, "learning or saving")
        finally:
            self._failures = 0 if reached else self._failures + 1
            self._next_poll = monotonic() + POLL * min(self._failures or 1, _LONGEST_WAIT)
            self._threads.release()
            self._end_round()
        if reached and self._has_work:  # it came during the round, perhaps with the last page
            self._start(everything=False)

    def _end_round(self) -> None:
        waiters, self._waiters = self._waiters or [], None
        for waiter in waiters:
            waiter.callback(None)

    def abandon(self) -> None:
        """Give up what waits to be learned and stored."""
        self.tracker.take_lessons(everything=True)
        if self._queued and not self._queued.called:
            self._queued.cancel()

    async def save(self, crawl: str, started: str, settles: bool) -> None:
        """Add this crawl's figures, and store all that waits. With `settles`, close the incidents that are over."""
        if self._replica.blind:  # first see what is there, as that may replace the tracker
            await self.catch_up()
        tracker = self.tracker
        for incident in tracker.close_incidents() if settles else ():
            self._announcer.closed(tracker.state, incident)
        pages = {str(verdict): count for verdict, count in tracker.pages.items()}
        by_incident, items = dict(tracker.incident_pages), (self.healthy_items, self.rejected_items)
        tracker.pages.clear()
        tracker.incident_pages.clear()
        self.healthy_items = self.rejected_items = 0

        def record(state: State, _: list[SampleRef]) -> None:
            if state.outputs and pages:
                state.add_crawl(CrawlRecord(crawl, started, pages))
                state.add_items(*items)
            for key, count in by_incident.items():
                if incident := state.incident(key):
                    incident.pages += count

        tracker.change(record)
        await self.catch_up()
