"""The page types of a running crawl, and their background work."""

from __future__ import annotations

import secrets
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred, DeferredSemaphore

from ..healing.policy import Policy
from ..healing.state import CrawlRecord, SampleRef, State, now
from ..healing.tracker import Tracker
from ..store import Store
from ..store.archive import Archive
from ..store.sync import Replica, Round
from .announcer import Announcer
from .compat import in_thread
from .outputs import Outputs

POLL = 2.0  # seconds between looks at what other workers have stored
_LONGEST_WAIT = 8  # polls between tries of a store that fails
_QUIET = 5  # polls without a page, after which we learn from the few samples there are
_FIRST_PAGES = 20
_THREADS = 2  # the reactor's thread pool also resolves host names, so most of it must stay free
_MOST_LEAVING = 8  # page types being saved to make room, before pages wait for them
_MOST_REPORTED = 1000

Name = tuple[str, str, str]  # spider, callback, site


class PageType:
    """One round of background work runs at a time."""

    def __init__(self, replica: Replica, outputs: Outputs, announcer: Announcer, threads: DeferredSemaphore) -> None:
        self.outputs, self._replica, self._announcer, self._threads = outputs, replica, announcer, threads
        self.healthy_items = self.rejected_items = 0
        self.last_used = monotonic()
        self._next_poll = monotonic() + POLL
        self._failures = int(replica.blind)  # rounds in a row
        self._waiters: list[Deferred[None]] | None = None  # not None while a round runs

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
        await maybe_deferred_to_future(self._threads.acquire())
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
            waiters, self._waiters = self._waiters or [], None
            self._threads.release()
            for waiter in waiters:
                waiter.callback(None)
        if reached and not waiters and self._has_work:  # it came during the round, perhaps with the last page
            self._start(everything=False)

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


class PageTypes:
    """Keeps the page types that were used last in memory."""

    def __init__(self, store: Store, policy: Policy, announcer: Announcer, outputs: Callable[[], Outputs]) -> None:
        self._store, self._policy, self._announcer, self._outputs = store, policy, announcer, outputs
        self._open: OrderedDict[Name, PageType] = OrderedDict()
        self._leaving: dict[Name, list[Deferred[None]]] = {}  # those being saved, with who waits for that
        self._unsaved: dict[Name, PageType] = {}  # those that left while the store was away
        self._troubled: dict[Name, State] = {}  # of those that left, for the summary
        self._has_evicted = False
        self._threads = DeferredSemaphore(_THREADS)
        self._crawl, self._started = secrets.token_hex(4), now()

    def get(self, name: Name) -> PageType | None:
        """None if it has to be loaded."""
        page_type = self._open.get(name)
        if page_type is None or page_type.is_stale:
            return None
        self._open.move_to_end(name)
        page_type.last_used = monotonic()
        return page_type

    async def load(self, name: Name) -> PageType:
        if name in self._leaving:
            await self._until_gone(name)
        page_type = self._open.get(name) or self._unsaved.pop(name, None)
        if page_type and page_type.is_stale:
            await page_type.refresh()
        elif page_type is None:
            replica = await in_thread(lambda: Replica(Archive(self._store, *name), self._policy))
            for error in replica.damage:
                self._announcer.error(error, "reading")
            page_type = self._open.get(name) or PageType(replica, self._outputs(), self._announcer, self._threads)
        self._open[name] = page_type
        self._open.move_to_end(name)
        self._troubled.pop(name, None)
        page_type.last_used = monotonic()
        while len(self._open) > self._policy.most_page_types:
            self._evict(*self._open.popitem(last=False))
        if len(self._leaving) > _MOST_LEAVING:
            await self._until_gone(next(iter(self._leaving)))
        return page_type

    def _evict(self, name: Name, page_type: PageType) -> None:
        self._leaving[name], self._has_evicted = [], True
        deferred_from_coro(self._leave(name, page_type))

    async def _leave(self, name: Name, page_type: PageType) -> None:
        try:
            await self._save(page_type)
            tracker = page_type.tracker
            if len(self._unsaved) < self._policy.most_page_types and page_type.failed_to_save:
                self._unsaved[name] = page_type
            elif len(self._troubled) < _MOST_REPORTED and any(each.needs_person for each in tracker.state.incidents):
                self._troubled[name] = State(*name, incidents=tracker.state.incidents)
        except Exception as error:
            self._announcer.error(error, "learning or saving")
        finally:
            for waiter in self._leaving.pop(name):
                waiter.callback(None)

    async def _save(self, page_type: PageType) -> None:
        # One that was in memory before has forgotten the broken pages that it saw then.
        recent = any(each.seen > self._started for each in page_type.tracker.state.incidents)
        await page_type.save(self._crawl, self._started, settles=not (self._has_evicted and recent))

    async def _until_gone(self, name: Name) -> None:
        waiter: Deferred[None] = Deferred()
        self._leaving[name].append(waiter)
        await maybe_deferred_to_future(waiter)

    def idle(self) -> None:
        """For a spider that waits for more requests, and may never close."""
        for page_type in (*self._open.values(), *self._unsaved.values()):
            page_type.idle()

    async def close(self) -> list[State]:
        while self._leaving:
            await self._until_gone(next(iter(self._leaving)))
        self._store.retry()
        page_types = [*self._open.values(), *self._unsaved.values()]
        for page_type in page_types:
            await self._save(page_type)
        for page_type in page_types:
            await page_type.rest()
        self._store.close()
        return [*(page_type.tracker.state for page_type in page_types), *self._troubled.values()]
