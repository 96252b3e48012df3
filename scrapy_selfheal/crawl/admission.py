"""Which page types a crawl watches: all that the store knows, and new ones as far as the budget and the store go."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from functools import partial

from cachetools import LRUCache

from ..learning.budget import Budget
from ..page.text import digest
from ..store.base import Store, key_for
from ..store.errors import StoreCorrupt, StoreError
from ..store.retention import MOST_PASSED_OVER, PASSED_OVER, add_passed_over, drop_surplus, page_type_keys, passed_over
from .reporter import Reporter
from .responses import Name
from .slow_work import SlowWork, Stopped
from .traffic import Traffic

_SLACK = 10  # the store may grow by one part in so many before it is cut again
_OVER_BUDGET = (
    "There are more new page types than the budget for learning allows, so some are not watched. Those that come back "
    "go first in later crawls. Raise SELFHEAL_LEARNING_CPU_SHARE to learn more of them now."
)


class Admission:
    def __init__(self, store: Store, most_stored: int, budget: Budget, reporter: Reporter, work: SlowWork) -> None:
        self._store, self._most_stored, self._budget = store, most_stored, budget
        self._reporter, self._work = reporter, work
        self._known: frozenset[str] = frozenset()  # the store's keys at the start
        self._keys: set[str] = set()  # with those that were added and dropped since
        self._passed_over: LRUCache[int, int] = LRUCache(MOST_PASSED_OVER)  # pages, by the digest of a name
        self._passed_over_before: frozenset[int] = frozenset()
        self._left = 0  # page types, after the store was last cut
        self._is_dropping = False

    def read(self) -> list[str]:
        """Before the first page, in a thread. Returns the store's page types, or raises a `StoreError`."""
        keys = page_type_keys(self._store)
        self._known, self._keys = frozenset(keys), set(keys)
        try:
            self._passed_over_before = frozenset(passed_over(self._store))
        except StoreCorrupt:  # it only orders what crawls learn, and so is started anew
            self._store.delete(PASSED_OVER)
        return keys

    def admits(self, name: Name, traffic: Traffic) -> bool:
        """Whether a page type that is not in memory is watched. Ask once for each page."""
        short = digest("\0".join(name))
        self._budget.is_broad = traffic.is_broad
        if short not in self._passed_over and self._is_known(name, traffic.moved_from.get(name[2], "")):
            return True
        pages = self._passed_over.get(short, 0) + 1
        if self._budget.takes_page_type(pages, short in self._passed_over_before):
            self._keys.add(key_for(*name))
            self._passed_over.pop(short, None)
            return True
        self._passed_over[short] = pages
        self._reporter.count("pages/unwatched")
        self._reporter.count("page_types/unsaved", pages == 1)
        self._reporter.once("budget", logging.INFO, _OVER_BUDGET)
        return False

    def _is_known(self, name: Name, moved_from: str) -> bool:
        others = {"", moved_from} if self._known else ()  # examples without a site serve every site
        return key_for(*name) in self._keys or any(key_for(*name[:2], site) in self._known for site in others)

    async def keep_within_bound(self, in_use: Iterable[Name]) -> None:
        """Delete page types from the store if it holds too many."""
        most = self._most_stored
        # Where too many page types have to stay, the store is not read again for each new one.
        limit = most if self._work.is_closing else max(most, self._left + most // _SLACK)
        if len(self._keys) > limit and not self._is_dropping and not self._work.is_stopping:
            self._is_dropping = True
            spared = {key_for(*name) for name in in_use}
            names: dict[str, str] = {}  # of those that are deleted, by key
            await self._change_store(partial(drop_surplus, self._store, most, spared, names.__setitem__))
            dropped = names.copy()  # a stop signal does not wait for the thread
            self._keys.difference_update(dropped)
            self._reporter.dropped(sorted(dropped.values()), most)
            self._left, self._is_dropping = len(self._keys), False

    async def save(self) -> None:
        if self._passed_over:
            await self._change_store(partial(add_passed_over, self._store, self._passed_over))

    async def _change_store(self, work: Callable[[], None]) -> None:
        try:
            await self._work.save(work)
        except StoreError as error:
            self._reporter.error(error, "learning or saving")
        except Stopped:
            pass
