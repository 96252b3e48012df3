"""Many addresses that give one page: a wall, in any language."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..page.text import digest
from ..policy import LONG_RUN, PROVEN, RUN, WALLED
from ..store import transitions
from ..store.state import DICTS, is_next_page, main_output
from ..wrapper.model import Wrapper
from .incidents import Settled
from .no_data import is_empty_list, usual_page, wall_kind
from .page import CrawledPage
from .result import OutputResult, PageResult, Verdict

if TYPE_CHECKING:
    from .tracker import Tracker

_MOST_KEPT = 1000


class Repeats:
    """Counts the pages in trouble by their content, which shows those that only stand in for it."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._contents: Counter[int] = Counter()  # pages by content
        self._seen_items: set[int] = set()
        self._known_items: set[int] = set()  # those that came again on a page of a known layout
        self._urls: set[int] = set()  # of the pages that were counted by content
        self._walls: set[int] = set()
        self._pages = self._in_a_row = self._last = 0
        self._example: CrawledPage | None = None  # of the last content

    def admit(self, page: Settled) -> list[Settled]:
        """Hands a page on to the incidents, as a wall if it is one. Returns the pages whose verdict is now final."""
        outcome, tracker = page.outcome, self._tracker
        self._pages += 1
        for kept in (self._contents, self._seen_items, self._known_items, self._urls):
            if len(kept) > _MOST_KEPT:
                kept.clear()
        items = self._digest_of_items(outcome.page)
        content = self._content(outcome, items)
        self._seen_items |= {items} - {0}
        self._in_a_row, self._last = self._in_a_row + 1 if content == self._last else 1, content
        if not content:
            return tracker.incidents.admit(page, may_be_a_wall=False)
        self._contents[content] += 1
        self._example = outcome.page
        if content not in self._walls and self._is_wall(content):
            self._walls.add(content)
            tracker.update(partial(transitions.add_wall, content))
            tracker.incidents.retell(self._as_wall)
        may_be_a_wall = content not in self._walls and outcome.has_incident and not outcome.has_edits
        return tracker.incidents.admit(replace(page, outcome=self._as_wall(outcome)), may_be_a_wall)

    def finish(self) -> list[tuple[CrawledPage, OutputResult]]:
        """At the end of a first crawl: a page that came again and again is usual, unless no other did."""
        tracker, page, self._example = self._tracker, self._example, None
        if tracker.state.crawls or page is None:
            return []
        if self._in_a_row >= max(self._pages - 1, PROVEN) and not page.raised:
            return [(page, self._wall_result(page))]
        for content, count in self._contents.most_common(RUN):
            if count > 1 and (tracker.state.outputs or tracker.state.layouts):
                tracker.update(partial(transitions.accept, [usual_page(content)]))
        return []

    def _content(self, outcome: PageResult, items: int) -> int:
        """The digest of a page that may stand in for the content, or else 0."""
        page, tracker = outcome.page, self._tracker
        is_odd = outcome.has_incident or page.is_silent or items in self._seen_items
        if not is_odd or outcome.verdict == Verdict.HEALED or not page.is_markup or digest(page.url) in self._urls:
            return 0
        wrappers = [old.wrapper for name in tracker.learned for old in tracker.history(name).layouts]
        if tracker.state.crawls and any(result.skipped for result in outcome.results):
            return 0
        may_be_known = tracker.state.crawls and not outcome.has_incident
        if may_be_known and (items in self._known_items or _is_known(page, tracker, wrappers)):
            self._known_items |= {items} - {0}
            return 0
        if not page.is_within(tracker.policy) or not page.content or is_empty_list(page, wrappers):
            return 0
        self._urls.add(digest(page.url))
        return page.content

    def _is_wall(self, content: int) -> bool:
        state, count = self._tracker.state, self._contents[content]
        if not state.crawls:
            return False
        if usual_page(content) in state.accepted:
            return self._in_a_row >= max(self._pages, LONG_RUN)
        return self._in_a_row >= RUN or count >= max(PROVEN, WALLED * self._pages)

    def _as_wall(self, outcome: PageResult) -> PageResult:
        """As it is, unless it is one."""
        if outcome.has_edits or not outcome.page.is_markup or outcome.page.content not in self._walls:
            return outcome
        return PageResult(outcome.page, (self._wall_result(outcome.page),))

    def _wall_result(self, page: CrawledPage) -> OutputResult:
        names = [*self._tracker.learned, *page.outputs, *self._tracker.outputs, DICTS]
        output = main_output(names)
        tree = page.tree
        titles = [tree.whole(tree.tags.index(tag)).text for tag in ("h1", "h2", "title") if tag in tree.tags]
        headed = next((f", headed '{title[:60]}'" for title in titles if title), "")
        detail = f"{wall_kind(page)}: many addresses give one page{headed}"
        return OutputResult(output, Verdict.NO_DATA, incident="no data", detail=detail)

    def _digest_of_items(self, page: CrawledPage) -> int:
        """Of what a page's first and last record say, apart from its address. 0 if it gave none."""
        for name, items in page.outputs.items():
            if not is_next_page(name):
                wrappers = [old.wrapper for old in self._tracker.history(name).taught[:1]]
                keys = {model.field.path[0] for wrapper in wrappers for model in wrapper.present} or items[0].keys()
                texts = (item.get(key) for item in (items[0], items[-1]) for key in sorted(keys, key=str))
                said = [text for text in texts if isinstance(text, str) and text != page.url]
                return digest("\0".join(said)[:2000], len(items)) if said else 0
        return 0


def _is_known(page: CrawledPage, tracker: Tracker, wrappers: list[Wrapper]) -> bool:
    if not page.is_within(tracker.policy):
        return False
    has_known_names = any(old.usual_names <= page.names <= old.names for old in tracker.state.layouts)
    return has_known_names or any(map(page.has_layout, wrappers))
