"""Many addresses that give one page: a wall, in any language."""

from __future__ import annotations

from collections import Counter
from functools import partial

from cachetools import LRUCache

from ..deciding.no_data import is_empty_list, usual_page, wall_kind
from ..model.finding import Finding, Verdict
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import DICTS, Subject, is_next_page, main_output
from ..page.text import digest
from ..policy import LONG_RUN, PROVEN, RUN, WALLED
from ..store import transitions
from ..wrapper.model import Wrapper
from .incidents import IncidentDetector, Settled

_MOST_KEPT = 1000


class Repeats:
    """Counts the pages in trouble by their content, which shows those that only stand in for it."""

    def __init__(self, known: Knowledge, incidents: IncidentDetector) -> None:
        self._known, self._incidents = known, incidents
        self._contents: LRUCache[int, int] = LRUCache(_MOST_KEPT)  # how many pages had each
        # By the digest of a page's items: whether they came again on a page of a known layout.
        self._items: LRUCache[int, bool] = LRUCache(_MOST_KEPT)
        self._urls: LRUCache[int, None] = LRUCache(_MOST_KEPT)  # of the pages that were counted by content
        self._walls: set[int] = set()
        self._pages = self._in_a_row = self._last = 0
        self._example: Visit | None = None  # of the last content

    def admit_usual(self, visit: Visit) -> list[Settled]:
        """As `admit`, for a page that is known to be no wall."""
        self._note(0)
        return self._incidents.admit(Settled(visit), may_be_a_wall=False)

    def admit(self, visit: Visit) -> list[Settled]:
        """Hands a page on to the incidents, as a wall if it is one. Returns the pages whose verdict is now final."""
        items = self._digest_of_items(visit)
        content = self._content(visit, items)
        if items:
            self._items.setdefault(items, False)
        if not content:
            return self.admit_usual(visit)
        self._note(content)
        self._contents[content] = self._contents.get(content, 0) + 1
        self._example = visit
        if content not in self._walls and self._is_wall(content):
            self._walls.add(content)
            self._known.update(partial(transitions.add_wall, content))
            self._incidents.retell(self._as_wall)
        may_be_a_wall = content not in self._walls and visit.has_incident and not visit.has_edits
        return self._incidents.admit(Settled(self._as_wall(visit)), may_be_a_wall)

    def _note(self, content: int) -> None:
        self._pages += 1
        self._in_a_row = self._in_a_row + 1 if content == self._last else 1
        self._last = content

    def finish(self) -> list[Settled]:
        """At the end of a first crawl: a page that came again and again is usual, unless no other did."""
        state, example, self._example = self._known.state, self._example, None
        if state.crawls or example is None:
            return []
        if self._in_a_row >= max(self._pages - 1, PROVEN) and not example.run.raised:
            return [self._incidents.flag(example, self._wall_finding(example))]
        if state.outputs or state.layouts:
            commonest = Counter(dict(self._contents)).most_common(RUN)
            self._known.accept(usual_page(content) for content, count in commonest if count > 1)
        return []

    def _content(self, visit: Visit, items: int) -> int:
        """The digest of a page that may stand in for the content, or else 0."""
        page, known = visit.page, self._known
        is_odd = visit.has_incident or visit.run.is_silent or items in self._items
        if not is_odd or visit.verdict == Verdict.HEALED or not page.is_markup or digest(page.url) in self._urls:
            return 0
        wrappers = [old.wrapper for name in known.learned for old in known.history_of(name).wrappers]
        if known.state.crawls and any(finding.lesson.skipped for finding in visit.findings):
            return 0
        may_be_known = known.state.crawls and not visit.has_incident
        if may_be_known and (self._items.get(items) or _is_known(page, known, wrappers)):
            if items:
                self._items[items] = True
            return 0
        if not page.is_within(known.policy) or not page.content or is_empty_list(page, wrappers):
            return 0
        self._urls[digest(page.url)] = None
        return page.content

    def _is_wall(self, content: int) -> bool:
        state, count = self._known.state, self._contents[content]
        if not state.crawls:
            return False
        if usual_page(content) in state.accepted:
            return self._in_a_row >= max(self._pages, LONG_RUN)
        return self._in_a_row >= RUN or count >= max(PROVEN, WALLED * self._pages)

    def _as_wall(self, visit: Visit) -> Visit:
        """As it is, unless it is one."""
        if visit.has_edits or not visit.page.is_markup or visit.page.content not in self._walls:
            return visit
        return visit.only_with(self._wall_finding(visit))

    def _wall_finding(self, visit: Visit) -> Finding:
        page = visit.page
        names = [*self._known.learned, *visit.run.outputs, *self._known.outputs, DICTS]
        output = main_output(names)
        tree = page.tree
        titles = [tree.whole(tree.tags.index(tag)).text for tag in ("h1", "h2", "title") if tag in tree.tags]
        headed = next((f", headed '{title[:60]}'" for title in titles if title), "")
        detail = f"{wall_kind(page)}: many addresses give one page{headed}"
        return Finding(Subject(output), Verdict.NO_DATA, incident="no data", detail=detail)

    def _digest_of_items(self, visit: Visit) -> int:
        """Of what a page's first and last record say, apart from its address. 0 if it gave none."""
        for name, items in visit.run.outputs.items():
            if not is_next_page(name):
                wrappers = self._known.taught([name])
                keys = {model.field.path[0] for wrapper in wrappers for model in wrapper.present} or items[0].keys()
                texts = (item.get(key) for item in (items[0], items[-1]) for key in sorted(keys, key=str))
                said = [text for text in texts if isinstance(text, str) and text != visit.page.url]
                return digest("\0".join(said)[:2000], len(items)) if said else 0
        return 0


def _is_known(page: Page, known: Knowledge, wrappers: list[Wrapper]) -> bool:
    if not page.is_within(known.policy):
        return False
    has_known_names = any(old.usual_names <= page.names <= old.names for old in known.state.layouts)
    return has_known_names or any(map(page.has_layout, wrappers))
