"""Which page types a crawl watches: all that the store knows, and new ones as far as the budget goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from ..healing.budget import Budget
from ..page.text import digest
from ..store import key_for
from ..store.retention import MOST_PASSED_OVER
from .responses import Name


class Admission:
    def __init__(self, budget: Budget, keys: Collection[str], passed_over: Collection[int]) -> None:
        """`keys` are those in the store, and `passed_over` what earlier crawls had no budget for."""
        self._budget, self.keys, self._earlier = budget, set(keys), frozenset(passed_over)
        self._known = frozenset(keys)
        self.passed_over: Counter[int] = Counter()  # pages, by the digest of a name

    def admits(self, name: Name, moved_from: str | None) -> bool:
        """Ask once for each page. `moved_from` is the site that has redirected to this one."""
        short = digest("\0".join(name))
        if short not in self.passed_over:
            others = {"", moved_from or ""} if self._known else ()  # examples without a site serve every site
            if key_for(*name) in self.keys or any(key_for(*name[:2], site) in self._known for site in others):
                return True
        if self._budget.takes_page_type(self.passed_over[short] + 1, short in self._earlier):
            self.keys.add(key_for(*name))
            self.passed_over.pop(short, None)
            return True
        if len(self.passed_over) >= MOST_PASSED_OVER:
            self.passed_over.clear()
        self.passed_over[short] += 1
        return False
