"""Which of the layouts that a spider has worked on a page may be of, and whether its output is whole by one."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..page.fingerprints import resemblance
from ..page.text import DIGITS, digest
from ..policy import SEEN_PAGES
from ..store.state import Layout, State
from ..values.packing import is_blank
from ..wrapper.model import Wrapper
from .code import SpiderCode
from .page import Page
from .visit import CallbackRun

_JUDGED_ITEMS = 50  # of a page, for what they show


def layouts_for(state: State, page: Page) -> list[Layout]:
    """Those that a page may be of, the likeliest first. An edited spider has none of its own yet."""
    code = page.code.fingerprint
    layouts = [layout for layout in state.layouts if state.crawls or layout.pages >= SEEN_PAGES]
    layouts = _preferring(layouts, lambda layout: layout.is_markup == page.is_markup)
    layouts = _preferring(layouts, lambda layout: page.url_pattern in layout.url_patterns)
    candidates = [layout for layout in layouts if layout.serves(code)] or layouts[::-1]
    if len(candidates) > 1:
        candidates.sort(key=lambda layout: (code != layout.code, -resemblance(layout.classes, page.classes)))
    return candidates


def comparable_layouts(state: State, page: Page) -> list[Layout]:
    """The same, without those of JSON for a page of HTML, or the other way round."""
    return [layout for layout in layouts_for(state, page) if layout.is_markup == page.is_markup]


def _preferring(layouts: list[Layout], is_better: Callable[[Layout], bool]) -> list[Layout]:
    return list(filter(is_better, layouts)) or layouts


def gaps(layout: Layout, run: CallbackRun, output: str) -> dict[str, float]:
    """For each key that healthy items of an output always had, the share of a page's items without it."""
    items = run.outputs.get(output, ())
    counts = {key: sum(is_blank(item.get(key)) for item in items) for key in layout.filled.get(output, ())}
    return {key: count / len(items) for key, count in counts.items() if count}


def lost_keys(layout: Layout, run: CallbackRun, output: str) -> list[str]:
    """The keys that healthy items of an output always had, and that none of a page's items has."""
    return [key for key, share in gaps(layout, run, output).items() if share == 1]


def is_whole(layout: Layout, run: CallbackRun) -> bool:
    """Whether a callback has given all that it always gave on a layout."""
    return not run.raised and all(name in run.outputs and not gaps(layout, run, name) for name in layout.outputs)


def shown_in_items(run: CallbackRun, code: SpiderCode) -> frozenset[int]:
    """Digests of the fields that a page's first items have; for a flag, of each of its values."""
    pairs = set()
    for items in run.outputs.values():
        for item in items[:_JUDGED_ITEMS]:
            pairs |= {
                (key, value if type(value) is bool else None) for key, value in item.items() if not is_blank(value)
            }
    return frozenset(digest(f"{key} {flag}") for key, flag in pairs if key in code.names)


def is_misheaded(page: Page, wrappers: Iterable[Wrapper]) -> bool:
    """Whether a column that one of these wrappers reads now has another heading."""
    return any(wrapper.headings is not None and page.extraction(wrapper).misheaded for wrapper in wrappers)


def table_headings(page: Page, wrapper: Wrapper) -> str | None:
    """The text of the row that heads a wrapper's records, without its digits. None if they stand in no table."""
    return None if wrapper.headings is None else DIGITS.sub("", str(wrapper.headings(page.root)))
