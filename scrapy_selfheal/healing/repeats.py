"""Many addresses that give one page: a wall, in any language."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial

from cachetools import LRUCache

from ..deciding.no_data import is_empty_list, usual_page, wall_kind
from ..model.finding import Finding, Verdict
from ..model.knowledge import Knowledge
from ..model.visit import Visit
from ..outputs import DICTS, Subject, is_next_page, main_output
from ..page.text import digest
from ..policy import LONG_RUN, RUN
from ..store import transitions
from ..values.packing import Item
from ..wrapper.model import Wrapper
from .incidents import IncidentDetector, Settled

_MOST_KEPT = 1000  # digests of each kind: a bound on what a crawl remembers
_LEAST_REPEATS = 5  # of one page, to be more than a few dead links
_MOST_USUAL = 3  # repeated pages that a first crawl accepts, such as one for "not found" and one for "no results"
_MOST_CHARACTERS = 2000  # of what two records say, which is enough to tell them from others
_MOST_OF_HEADING = 60  # characters in the log
_WALLED = 0.25  # the share of pages that are all one page, from which they are more than a few dead links


class Repeats:
    """Counts the pages in trouble by their content, which shows those that only stand in for it."""

    def __init__(self, known: Knowledge, incidents: IncidentDetector) -> None:
        self._known, self._incidents = known, incidents
        self._contents: LRUCache[int, int] = LRUCache(_MOST_KEPT)  # how many pages had each
        # By the digest of a page's items: whether they came again on a page of a known layout.
        self._items: LRUCache[int, bool] = LRUCache(_MOST_KEPT)
        self._urls: LRUCache[int, None] = LRUCache(_MOST_KEPT)  # of the pages that were counted by content
        self._walls: set[int] = set()
        self._pages = 0
        self._last = 0  # the last page's content
        self._in_a_row = 0  # pages with that
        self._example: Visit | None = None  # of the last content

    def admit_usual(self, visit: Visit) -> list[Settled]:
        """Hands on a page that is known to be no wall. Returns the pages whose verdict is now final."""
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
        is_all_one_page = bool(self._last) and self._in_a_row >= max(self._pages - 1, _LEAST_REPEATS)
        if is_all_one_page and not example.run.raised:
            return [self._incidents.flag(example, self._wall_finding(example))]
        if state.outputs or state.layouts:
            commonest = Counter(dict(self._contents)).most_common(_MOST_USUAL)
            self._known.accept(usual_page(content) for content, count in commonest if count > 1)
        return []

    def _content(self, visit: Visit, items: int) -> int:
        """The digest of a page that may stand in for the content, or else 0. `items` is the digest of its items."""
        page, known = visit.page, self._known
        if not self._is_suspect(visit, items) or not page.is_within(known.policy):
            return 0
        wrappers = self._wrappers()
        if self._is_of_a_known_layout(visit, items, wrappers):
            if items:
                self._items[items] = True
            return 0
        if not page.content or is_empty_list(page, wrappers):
            return 0
        self._urls[digest(page.url)] = None
        return page.content

    def _is_suspect(self, visit: Visit, items: int) -> bool:
        """Whether a page at a new address is in trouble, gave nothing, or gave the items of another."""
        if not (visit.has_incident or visit.run.is_silent or items in self._items):
            return False
        if visit.page.code.is_mute(self._known.state.callback):
            return False
        if visit.verdict == Verdict.HEALED or not visit.page.is_markup or digest(visit.page.url) in self._urls:
            return False
        is_passed_over = any(finding.lesson.skipped for finding in visit.findings)
        return not (self._known.state.crawls and is_passed_over)

    def _wrappers(self) -> list[Wrapper]:
        return [stored.wrapper for name in self._known.learned for stored in self._known.history_of(name).wrappers]

    def _is_of_a_known_layout(self, visit: Visit, items: int, wrappers: Sequence[Wrapper]) -> bool:
        """Such a page without any trouble is a real one, though the site shows it at several addresses."""
        page, state = visit.page, self._known.state
        if not state.crawls or visit.has_incident:
            return False
        if self._items.get(items):
            return True
        has_known_names = any(layout.usual_names <= page.names <= layout.names for layout in state.layouts)
        return has_known_names or any(map(page.has_layout, wrappers))

    def _is_wall(self, content: int) -> bool:
        state, count = self._known.state, self._contents[content]
        if not state.crawls:
            return False
        if usual_page(content) in state.accepted:
            return self._in_a_row >= max(self._pages, LONG_RUN)
        return self._in_a_row >= RUN or count >= max(_LEAST_REPEATS, _WALLED * self._pages)

    def _as_wall(self, visit: Visit) -> Visit:
        """A page with the finding of a wall in place of its own, if it is one."""
        if visit.has_edits or not visit.page.is_markup or visit.page.content not in self._walls:
            return visit
        return visit.only_with(self._wall_finding(visit))

    def _wall_finding(self, visit: Visit) -> Finding:
        page = visit.page
        names = [*self._known.learned, *visit.run.outputs, *self._known.outputs, DICTS]
        output = main_output(names)
        tree = page.tree
        titles = [tree.whole(tree.tags.index(tag)).text for tag in ("h1", "h2", "title") if tag in tree.tags]
        headed = next((f", headed '{title[:_MOST_OF_HEADING]}'" for title in titles if title), "")
        detail = f"{wall_kind(page)}: many addresses give one page{headed}"
        return Finding(Subject(output), Verdict.NO_DATA, incident="no data", detail=detail)

    def _digest_of_items(self, visit: Visit) -> int:
        """Of what a page's first and last record say, apart from its address. 0 if it gave none."""
        for output, items in visit.run.outputs.items():
            if not is_next_page(output):
                texts = self._texts_of_ends(output, items)
                said = [text for text in texts if text != visit.page.url]
                return digest("\0".join(said)[:_MOST_CHARACTERS], len(items)) if said else 0
        return 0

    def _texts_of_ends(self, output: str, items: Sequence[Item]) -> list[str]:
        """Those of the first and the last item. Where a wrapper tells, only those that come from the page."""
        wrappers = self._known.taught([output])
        keys = {model.field.path[0] for wrapper in wrappers for model in wrapper.present} or items[0].keys()
        values = (item.get(key) for item in (items[0], items[-1]) for key in sorted(keys, key=str))
        return [value for value in values if isinstance(value, str)]
