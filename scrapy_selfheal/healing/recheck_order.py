"""Which known pages are most worth fetching again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..data.nodes import values_at
from ..model.known import names_of
from ..model.page import Page
from ..reads.replay import Replay, Replayed
from ..store.state import Layout

_Traits = dict[object, float]  # what a page can teach, each with its weight

# The weights: a value above all, then its kind, then a list, then that a value is absent
_VALUE = 1.0
_KIND_OF_TEXT = 0.4  # with a digit or without: the latter may stand in for a figure, as '-' does
_NEWNESS = 0.35  # the newest pages are the likeliest to be there still, with the same records
_LIST = 0.3
_ABSENCE = 0.2
_OTHER_TEXT = 0.15  # where pages all have the same value, it may stand in a wrong place too
_ALL_NAMES = 0.1  # shared among a page's class names or keys

_NEWEST = 2  # pages that count as new
_PROBED = 30  # scopes and results of one read, which are enough to show what it gives


def most_telling_first(pages: Sequence[Page], layouts: Sequence[Layout], shows: Callable[[Page], bool]) -> list[Page]:
    """Old pages, given the newest first, in an order in which each has the most that those before it do not.

    The first is one that `shows` what is in question. The list is empty if none does.
    """
    traits = {page: _traits(layouts, page) for page in pages}
    for page in pages[:_NEWEST]:
        traits[page][page] = _NEWNESS
    ordered: list[Page] = []
    shown: set[object] = set()

    def news_of(page: Page) -> float:
        return sum(weight for trait, weight in traits[page].items() if trait not in shown)

    candidates = list(filter(shows, pages))
    while candidates:
        best = max(candidates, key=news_of)
        ordered.append(best)
        shown.update(traits[best])
        candidates = [page for page in pages if page not in ordered]
    return ordered


def _traits(layouts: Sequence[Layout], page: Page) -> _Traits:
    names = names_of(page)
    traits: _Traits = dict.fromkeys(names, _ALL_NAMES / max(len(names), 1))
    for layout in layouts:
        replay = Replay(layout, page.root, _PROBED)
        for key in replay.reads:
            traits.update(_traits_of_read(key, replay[key]))
        for need in layout.data.leaves if layout.data else ():
            if any(value not in (None, "", []) for value in values_at(page.read_data(), need.path, {})):
                traits[need.path] = _VALUE
    return traits


def _traits_of_read(key: int, replayed: Replayed) -> Iterator[tuple[object, float]]:
    sizes = {len(group.results) for group in replayed.groups}
    if 0 in sizes:
        yield (key, "absence"), _ABSENCE
    if any(sizes):
        yield (key, "value"), _VALUE
    if max(sizes, default=0) > 1:
        yield (key, "list"), _LIST
    results = replayed.results[:_PROBED]
    for result in results:
        if isinstance(result, str):
            yield (key, "digit", any(map(str.isdigit, result))), _KIND_OF_TEXT
    if results and isinstance(results[0], str):
        yield (key, "text", str(results[0])), _OTHER_TEXT
