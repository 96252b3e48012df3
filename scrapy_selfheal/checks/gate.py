"""The short path. A page in known mark-up that is not sampled is only counted, as long as its items are whole."""

from __future__ import annotations

from collections.abc import Sequence

from cachetools import LRUCache

from ..model.knowledge import Knowledge
from ..model.layouts import is_misheaded, table_headings
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import is_next_page
from ..store.state import Layout
from ..values.packing import Item, is_blank
from .detectors import Examination, lost_json_paths, misled_reads, odd_texts

# What can come without any new mark-up: rows that change places, JSON that loses a path, and a text's form.
_DETECTORS_AT_THE_GATE = (misled_reads, lost_json_paths, odd_texts)
_MOST_HEADINGS = 100  # that are remembered


class Gate:
    """Of one page type."""

    def __init__(self, known: Knowledge) -> None:
        self._known = known
        self._misheaded: LRUCache[tuple[int, str], bool] = LRUCache(_MOST_HEADINGS)

    def layouts_passed(self, visit: Visit) -> list[Layout]:
        """Before the callback: those that the page is of to the letter. It passes if there is any."""
        if visit.is_sampled or visit.follows_a_doubt or not self._is_open:
            return []
        exam = Examination(visit, self._known, is_thorough=False)
        layouts = [layout for layout in exam.layouts if self._has_known_markup(visit.page, layout)]
        if not layouts or exam.lost_data or any(exam.changes(layouts[0], _DETECTORS_AT_THE_GATE)):
            return []
        return [] if self._has_moved_columns(visit.page, layouts[0]) else layouts

    @property
    def _is_open(self) -> bool:
        known = self._known
        is_misled = known.is_misled or any(history.always_compare for history in known.histories.values())
        # Examples may supply a field that the spider never gave on its layouts.
        has_examples = any(history.from_examples for history in known.histories.values())
        return not is_misled and not has_examples and not known.is_troubled

    def _has_known_markup(self, page: Page, layout: Layout) -> bool:
        if layout.code != page.code.fingerprint or page.url_pattern not in layout.url_patterns:
            return False
        if not page.is_markup:
            return True
        if layout.reads:
            return page.marks <= layout.marks and layout.usual_names & layout.classes <= page.classes
        # Without reads, any name may matter, and only a wrapper tells that columns have changed places.
        is_learned = not self._known.state.unlearned
        return is_learned and page.marks <= layout.marks and layout.usual_names <= page.names <= layout.names

    def _has_moved_columns(self, page: Page, layout: Layout) -> bool:
        """Columns that swap places give values that look right. Only their headings tell."""
        for wrapper in self._known.taught(layout.outputs):
            if (headings := table_headings(page, wrapper)) is None:
                continue
            if (id(wrapper), headings) not in self._misheaded:
                self._misheaded[id(wrapper), headings] = is_misheaded(page, [wrapper])
            if self._misheaded[id(wrapper), headings]:
                return True
        return False


def is_usual_item(layouts: Sequence[Layout], output: str, item: Item) -> bool:
    """While the callback runs: whether an item has all that those of one of the layouts always had."""
    for layout in layouts:
        keys = layout.filled.get(output)
        if keys is not None and not any(map(is_blank, map(item.get, keys))):
            return True
    return False


def is_usual_run(visit: Visit) -> bool:
    """After the callback: whether a page that has passed, and whose items were all usual, gave every output."""
    run = visit.run
    return not run.is_silent and any(run.outputs.keys() >= _expected_outputs(layout) for layout in visit.known_as)


def _expected_outputs(layout: Layout) -> set[str]:
    """The last page of a list rightly has no next link, but only a closer look tells that from a lost one."""
    return {*layout.outputs, *filter(is_next_page, layout.filled)}
