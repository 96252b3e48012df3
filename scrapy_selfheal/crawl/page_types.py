"""The page types of a running crawl, and their background work."""

from __future__ import annotations

import secrets
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic

from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from ..healing.policy import Policy
from ..healing.state import CrawlRecord, SampleRef, State, now
from ..healing.tracker import Tracker
from ..store import Store, StoreError
from ..store.archive import Archive, Snapshot
from ..store.sync import Round
from .announcer import Announcer
from .compat import in_thread
from .outputs import Outputs

_POLL = 2.0  # seconds between looks at what other workers have stored
_MOST_IN_MEMORY = 200

Name = tuple[str, str, str]  # spider, callback, site


class PageType:
    """One round of background work runs at a time."""

    def __init__(
        self, archive: Archive, snapshot: Snapshot, policy: Policy, outputs: Outputs, announcer: Announcer
    ) -> None:
        self.archive, self.outputs, self._announcer = archive, outputs, announcer
        self.tracker = Tracker(snapshot.state, snapshot.wrappers, policy)
        self.healthy_items = self.rejected_items = 0
        self._revision = snapshot.revision
        self._next_poll = monotonic() + _POLL
        self._failing = False
        self._waiters: list[Deferred[None]] | None = None  # not None while a round runs

    @property
    def busy(self) -> bool:
        return self._waiters is not None

    def nudge(self) -> None:
        """Start a round if there is something to learn or write, or it is time to look at the store."""
        tracker = self.tracker
        if not self.busy and (
            tracker.has_lessons or (tracker.changes and not self._failing) or monotonic() > self._next_poll
        ):
            self._waiters = []
            deferred_from_coro(self._round(everything=False))

    async def catch_up(self) -> None:
        """Learn and store all that waits."""
        while self._waiters is not None:
            self._waiters.append(waiter := Deferred())
            await maybe_deferred_to_future(waiter)
        self._waiters = []
        await self._round(everything=True)

    async def _round(self, everything: bool) -> None:
        announcer = self._announcer
        try:
            work = Round(self.archive, self.tracker, self._revision, everything)
            await in_thread(work.run)
            outcome = work.finish()
            self._revision, self._failing = work.revision, bool(outcome.errors)
            for error in outcome.errors:
                announcer.error(error, "learning or saving")
            for learned, version in outcome.promoted:
                announcer.promoted(self.tracker.state, learned, version)
            for learned in outcome.refused:
                announcer.refused(self.tracker.state, learned)
        except Exception as error:
            self._failing = True
            announcer.error(error, "learning or saving")
        finally:
            waiters, self._waiters, self._next_poll = self._waiters or [], None, monotonic() + _POLL
            for waiter in waiters:
                waiter.callback(None)

    async def close(self, crawl: str, started: str, last: bool) -> None:
        """`last` is False when the page type only makes room for another."""
        tracker = self.tracker
        for incident in tracker.close_incidents() if last else ():
            self._announcer.closed(tracker.state, incident)
        pages, by_incident, counts = (
            dict(tracker.pages),
            dict(tracker.incident_pages),
            (self.healthy_items, self.rejected_items),
        )

        def record(state: State, _: list[SampleRef]) -> None:
            if state.outputs:
                state.add_crawl(CrawlRecord(crawl, started, {str(verdict): count for verdict, count in pages.items()}))
                state.add_items(*counts)
            for key, count in by_incident.items():
                if incident := state.incident(key):
                    incident.pages += count

        tracker.change(record)
        await self.catch_up()


class PageTypes:
    def __init__(self, store: Store, policy: Policy, announcer: Announcer, outputs: Callable[[], Outputs]) -> None:
        self._store, self._policy, self._announcer, self._outputs = store, policy, announcer, outputs
        self._open: OrderedDict[Name, PageType] = OrderedDict()
        self._crawl, self._started = secrets.token_hex(4), now()

    def get(self, name: Name) -> PageType | None:
        if name in self._open:
            self._open.move_to_end(name)
        return self._open.get(name)

    async def load(self, name: Name) -> PageType:
        if name in self._open:  # another page asked first
            return self._open[name]
        archive, snapshot = await in_thread(lambda: self._read(name))
        for error in snapshot.damage:
            self._announcer.error(error, "reading")
        self._open[name] = PageType(archive, snapshot, self._policy, self._outputs(), self._announcer)
        if len(self._open) > _MOST_IN_MEMORY:
            await self._open.popitem(last=False)[1].close(self._crawl, self._started, last=False)
        return self._open[name]

    def _read(self, name: Name) -> tuple[Archive, Snapshot]:
        archive = Archive(self._store, *name)
        try:
            snapshot = archive.snapshot()
            # Examples given as files may name no site, and then serve every site.
            general = Archive(self._store, *name[:2], "")
            if snapshot.revision is None and self._store.revision(general.key):
                return general, general.snapshot()
        except StoreError as error:
            return archive, Snapshot(archive.empty(), damage=[error])
        return archive, snapshot

    async def close(self) -> list[State]:
        for page_type in list(self._open.values()):
            await page_type.close(self._crawl, self._started, last=True)
        self._store.close()
        return [page_type.tracker.state for page_type in self._open.values()]
