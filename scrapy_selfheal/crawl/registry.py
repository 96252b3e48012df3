"""The page types of a running crawl, of which only so many stay in memory."""

from __future__ import annotations

import logging
import secrets
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from time import monotonic

from scrapy.utils.defer import deferred_from_coro

from ..learning.budget import Budget
from ..model.code import SpiderCode
from ..page.text import printable
from ..policy import Policy
from ..store.base import Store, slug_for
from ..store.errors import StoreCorrupt, StoreTooNew, StoreUnavailable
from ..store.page_types import PageTypeStore, state_at
from ..store.state import State, now
from .admission import Admission
from .compat import in_thread
from .outputs import Outputs
from .page_type import POLL, LivePageType
from .reporter import Reporter
from .responses import Name
from .slow_work import SlowWork
from .sync import SyncedState
from .traffic import Traffic
from .waiting import Event, Turns

_LEAVING = 5  # page types that may wait to be saved, for each that fits in memory
_LEAVING_PAGES = 10  # pages that these may hold, for each page type that fits in memory
_LEAST_ROOM = 10  # page types that count as fitting, however low the setting is
_MOST_LEARNING = 10  # of those that wait; storing samples takes far less time than learning from them
_MOST_KNOWN = 100  # page types of a spider, beyond which none of their states is read at the start
_MOST_AHEAD = 12  # and beyond which none is loaded in full then
_MOST_REPORTED = 1000  # page types that have left memory, and need a person
_CROWDED = (
    "New page types come faster than they can be learned, so some are left to a later crawl. "
    "Raise SELFHEAL_MAX_PAGE_TYPES_IN_MEMORY to learn more of them now."
)
_NOTHING_KNOWN = (
    "Nothing is known of {spider} in the store at {location}, so this crawl has no earlier one to be audited against "
    "or healed from. Unless it is the first, the store was lost: keep it between crawls (SELFHEAL_STORE)."
)


@dataclass(eq=False)
class _Leaving:
    """A page type that is being saved, to leave memory."""

    name: Name
    page_type: LivePageType
    pages: int
    saved: Event = field(default_factory=Event)


class PageTypeRegistry:
    """Keeps the page types that were used last in memory."""

    def __init__(
        self, store: Store, policy: Policy, reporter: Reporter, outputs: Callable[[], Outputs], work: SlowWork
    ) -> None:
        self._store, self._policy, self._reporter, self._outputs = store, policy, reporter, outputs
        self.open: OrderedDict[Name, LivePageType] = OrderedDict()
        self._leaving: list[_Leaving] = []
        self._leaving_pages = 0
        self._unsaved: dict[Name, LivePageType] = {}  # those that left while the store was away
        self._troubled: dict[Name, State] = {}  # of those that left, for the summary
        self.known: dict[Name, State] = {}  # the spider's, as they were at the start, unless it has very many
        self._starts_with_nothing = False  # the store could be read, and had nothing of the spider
        self._ahead: dict[Name, SyncedState] = {}
        self._loading: dict[Name, Turns] = {}
        self._ahead_until = 0.0
        self.has_evicted = False
        self._work, self._budget = work, Budget(policy)
        self._admission = Admission(store, policy.most_stored_page_types, self._budget, reporter, work)
        self._closing: list[LivePageType] = []
        self.crawl, self.started = secrets.token_hex(4), now()

    async def read_ahead(self, spider: str) -> None:
        """Read a spider's page types before its first page. Responses would pile up while that waited for the store."""
        try:
            self._ahead = await in_thread(lambda: self._read_page_types(spider))
        except StoreUnavailable as error:
            self._reporter.error(error, "reading")
        self._ahead_until = monotonic() + 2 * POLL

    def _read_page_types(self, spider: str) -> dict[Name, SyncedState]:
        """Fills `known`. If the spider has few page types, returns those that could be loaded in full."""
        loaded = {}
        with suppress(StoreCorrupt, StoreTooNew):  # its first page will meet it again, and report it
            keys = self._keys_to_read(spider)
            if len(keys) > _MOST_KNOWN:
                return {}
            loads_all = len(keys) <= min(_MOST_AHEAD, self._policy.most_page_types)
            for key in keys:
                state = state_at(self._store, key)
                if state is None or state.spider != spider:
                    continue
                name = (spider, state.callback, state.site)
                self.known[name] = state
                if loads_all and not (synced := SyncedState(self.type_store(name), self._policy)).damage:
                    loaded[name] = synced
            self._starts_with_nothing = not self.known
        return loaded

    def _keys_to_read(self, spider: str) -> list[str]:
        """Those that may be the spider's."""
        return [key for key in self._admission.read() if key.startswith(slug_for(spider))]

    def watches(self, name: Name, traffic: Traffic) -> bool:
        """Whether the pages of a type are looked at. Ask once for each page."""
        if self._starts_with_nothing:  # said at the first page, as a spider may keep all its pages from us
            self._starts_with_nothing = False
            message = _NOTHING_KNOWN.format(spider=printable(name[0], 200), location=self._store.location)
            self._reporter.log(logging.INFO, message)
        return name in self.open or self._admission.admits(name, traffic)

    def _live(self, synced: SyncedState) -> LivePageType:
        return LivePageType(synced, self._outputs(), self._reporter, self._work, self._budget, self._note_rest)

    def type_store(self, name: Name) -> PageTypeStore:
        return PageTypeStore(self._store, *name)

    def _in_memory(self, name: Name) -> LivePageType | None:
        synced = self._ahead.pop(name, None)
        if synced and monotonic() < self._ahead_until and len(self.open) < self._policy.most_page_types:
            self.open[name] = self._live(synced)
        return self.open.get(name)

    def count_page(self, name: Name, code: SpiderCode) -> tuple[int, bool]:
        """For a page that is about to reach its callback: its number, and whether it is sampled, as the first are."""
        page_type = self._in_memory(name)
        if page_type is None:
            return 0, True
        page_type.arrivals += 1
        return page_type.arrivals, page_type.known.sampler.wants(page_type.arrivals, code)

    def get(self, name: Name) -> LivePageType | None:
        """The page type, or None if it has to be loaded."""
        page_type = self._in_memory(name)
        if page_type is None or page_type.is_stale or name in self._loading:
            return None
        self.open.move_to_end(name)
        page_type.last_used = monotonic()
        return page_type

    async def load(self, name: Name) -> LivePageType:
        """Pages that wait for the same page type go on in the order in which they came."""
        turns = self._loading.setdefault(name, Turns())
        is_first = not turns.is_taken
        try:
            async with turns:
                return self.open[name] if not is_first and name in self.open else await self._load(name)
        finally:
            if not turns.is_taken:
                self._loading.pop(name, None)

    async def _load(self, name: Name) -> LivePageType:
        page_type = self._still_held(name)
        if page_type is None:
            page_type = await self._read(name)
        elif page_type.is_stale:
            await page_type.refresh()
        self.open[name] = page_type
        self.open.move_to_end(name)
        self._troubled.pop(name, None)
        page_type.last_used, page_type.is_hurried = monotonic(), False
        await self._make_room(page_type)
        return page_type

    def _note_rest(self) -> None:
        """A page type has no page under way any more, and may have stayed in memory only for that."""
        if len(self.open) > self._policy.most_page_types and not self._work.is_closing:
            last_used = next(reversed(self.open.values()))
            deferred_from_coro(self._make_room(last_used))

    async def _make_room(self, wanted: LivePageType) -> None:
        while len(self.open) > self._policy.most_page_types and (idle := self._longest_idle(wanted)):
            await self._evict(idle, self.open.pop(idle))

    def _still_held(self, name: Name) -> LivePageType | None:
        """One that is open, or that has been evicted and is not saved yet."""
        being_saved = (leaving.page_type for leaving in self._leaving if leaving.name == name)
        return self.open.get(name) or self._unsaved.pop(name, None) or next(being_saved, None)

    async def _read(self, name: Name) -> LivePageType:
        synced = await in_thread(lambda: SyncedState(self.type_store(name), self._policy))
        for error in synced.damage:
            self._reporter.error(error, "reading")
        return self.open.get(name) or self._live(synced)

    def _longest_idle(self, wanted: LivePageType) -> Name | None:
        """One with a page under way stays: read again, it would know nothing of what was done to that page."""
        for name, page_type in self.open.items():
            if not (page_type is wanted or page_type.under_way or page_type.open_pages):
                return name
        return None

    async def _evict(self, name: Name, page_type: LivePageType) -> None:
        """Pages never wait for a healthy page type to be learned: a later crawl can do that."""
        self.has_evicted, room = True, max(self._policy.most_page_types, _LEAST_ROOM)
        crowded = len(self._leaving) >= _LEAVING * room or self._leaving_pages >= _LEAVING_PAGES * room
        if crowded and not page_type.known.incidents.incident_pages:
            page_type.abandon()
            self._reporter.count("page_types/unsaved")
            self._reporter.once("crowded", logging.INFO, _CROWDED)
            return
        page_type.is_hurried = len(self._leaving) >= _MOST_LEARNING
        leaving = _Leaving(name, page_type, len(page_type.known.samples))
        self._leaving.append(leaving)
        self._leaving_pages += leaving.pages
        deferred_from_coro(self._leave(leaving))
        if crowded and self._leaving:
            await self._leaving[0].saved.wait()

    async def _leave(self, leaving: _Leaving) -> None:
        name, page_type = leaving.name, leaving.page_type
        try:
            await self._conclude(page_type)
            await page_type.save()
            await self._keep_within_bound()
            incidents = page_type.known.state.incidents
            if name in self.open:
                return
            if len(self._unsaved) < self._policy.most_page_types and page_type.failed_to_save:
                self._unsaved[name] = page_type
            elif len(self._troubled) < _MOST_REPORTED and any(incident.needs_person for incident in incidents):
                self._troubled[name] = State(*name, incidents=incidents)
        except Exception as error:
            self._reporter.error(error, "learning or saving")
        finally:
            self._leaving.remove(leaving)
            self._leaving_pages -= leaving.pages
            leaving.saved.set()

    async def _conclude(self, page_type: LivePageType) -> None:
        # One that was in memory before has forgotten the broken pages that it saw then.
        recent = any(incident.seen > self.started for incident in page_type.known.state.incidents)
        await page_type.conclude(self.crawl, self.started, settles=not (self.has_evicted and recent))

    def idle(self) -> None:
        """For a spider that waits for more requests, and may never close."""
        for page_type in (*self.open.values(), *self._unsaved.values()):
            page_type.idle()

    async def settle(self) -> None:
        """Give every page its verdict, before the crawl is judged as a whole."""
        for page_type in list(self.open.values()):
            await page_type.settle()

    async def conclude(self) -> None:
        """Those with something for a person come first, as a stop signal leaves little time."""
        page_types = [*self.open.values(), *self._unsaved.values()]
        self._closing = sorted(page_types, key=lambda page_type: not page_type.known.incidents.incident_pages)
        self._store.retry()
        for page_type in self._closing:
            await self._conclude(page_type)

    @property
    def states(self) -> list[State]:
        page_types = [*self.open.values(), *self._unsaved.values()]
        return [*(page_type.known.state for page_type in page_types), *self._troubled.values()]

    async def save_repairs(self) -> None:
        """Repairs come before all else, as they decide whether an incident needs a person."""
        for page_type in [page_type for page_type in self._closing if page_type.may_repair]:
            await page_type.save()
            self._closing.remove(page_type)

    async def save_the_rest(self) -> None:
        for page_type in self._closing:
            await page_type.save()
        while self._leaving:
            await self._leaving[0].saved.wait()
        await self._admission.save()
        await self._keep_within_bound()

    def close(self) -> None:
        self._store.close()

    async def _keep_within_bound(self) -> None:
        await self._admission.keep_within_bound(chain(self.open, (leaving.name for leaving in self._leaving)))
