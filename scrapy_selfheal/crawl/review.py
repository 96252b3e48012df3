"""At the end of a crawl, tells each page type's audit what only the crawl as a whole shows, and has it judged."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from scrapy.http import Response

from ..audit.baseline import Objection
from ..model.code import SpiderCode
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import output_kind
from ..store.state import State
from .page_type import LivePageType
from .registry import PageTypeRegistry
from .responses import Name
from .traffic import MOST_SITES, Failure, Traffic

_NEVER_REACHED = Objection("count", "the crawl gave no item, and never reached a page of this type, which was taught")


async def review(registry: PageTypeRegistry, traffic: Traffic, code: SpiderCode) -> None:
    reached = _items_by_page_type(registry)
    items = sum(reached.values())
    scope = "" if registry.has_evicted else traffic.scope  # a crawl over so many sites always misses some
    start = min(traffic.start_types.intersection(reached), default=None)
    failures = await _blame_failures(registry, traffic, reached)
    unreached = [] if items or failures else _taught_but_unreached(registry, traffic, reached)

    total = _total_of(registry, reached, start, code)

    have_all_passed = True
    for name in _with_start_last([*reached, *failures, *unreached], start):
        page_type = await _page_type(name, registry)
        audit = page_type.known.audit
        audit.summary.scope = scope
        # The spider's total is judged last, and only if no page type explains a loss.
        if name == start and have_all_passed and total:
            audit.take_spiders_total(*total)
        _expect_as_on_another_host(name, page_type, registry, traffic, code)
        if name in unreached:
            page_type.judge(_stand_in(Failure(traffic.first_url, "", 200), code), [_NEVER_REACHED])
        elif name in failures:
            page_type.judge(_stand_in(failures[name], code), failure=failures[name])
        else:
            page_type.judge(None)
        have_all_passed &= page_type.known.state.has_passed


class _Total(NamedTuple):
    """Of a spider's items."""

    items: int
    are_lasting: bool


def _total_of(
    registry: PageTypeRegistry, reached: Mapping[Name, int], start: Name | None, code: SpiderCode
) -> _Total | None:
    """None if no item came because a callback passed over its records. Its own page type judges that."""
    items = sum(reached.values())
    later = [page_type.known for name, page_type in registry.open.items() if name in reached and name != start]
    if not items and any(known.audit.circumstances.passed_over for known in later):
        return None
    return _Total(items, bool(later) and all(known.audit.has_lasting_items(known.state, code) for known in later))


def _items_by_page_type(registry: PageTypeRegistry) -> dict[Name, int]:
    """For those of which the crawl has met a page."""
    audits = {name: page_type.known.audit for name, page_type in registry.open.items()}
    return {name: audit.items for name, audit in audits.items() if audit.summary.pages}


async def _page_type(name: Name, registry: PageTypeRegistry) -> LivePageType:
    return registry.open.get(name) or await registry.load(name)


def _with_start_last(names: Collection[Name], start: Name | None) -> list[Name]:
    return sorted(dict.fromkeys(names), key=lambda name: name == start)


async def _blame_failures(
    registry: PageTypeRegistry, traffic: Traffic, reached: Collection[Name]
) -> dict[Name, Failure]:
    """Add the failed requests to the audits of the page types that miss them. Returns the first failure of each."""
    failures: dict[Name, Failure] = {}
    for name, (count, failure) in traffic.failures.items():
        # A request that leaves for another host is missed by the page type that used to get it.
        blamed = name if name in reached or name in registry.known else _on_another_host(name, registry)
        if blamed:
            page_type = await _page_type(blamed, registry)
            page_type.known.audit.add_failures(count, name in traffic.failed_starts)
            failures.setdefault(blamed, failure)
    return failures


def _taught_but_unreached(registry: PageTypeRegistry, traffic: Traffic, reached: Collection[Name]) -> list[Name]:
    """The page types that were given examples, and whose callback a whole crawl has never run."""
    if not traffic.has_ended:
        return []
    callbacks = {callback for _, callback, _ in reached}
    return [name for name, state in registry.known.items() if _was_only_taught(state) and name[1] not in callbacks]


def _expect_as_on_another_host(
    name: Name, page_type: LivePageType, registry: PageTypeRegistry, traffic: Traffic, code: SpiderCode
) -> None:
    """A page type that has never worked is measured by what its callback gave on its former site."""
    if page_type.known.state.layouts or traffic.is_broad:
        return
    if sibling := _on_another_host(name, registry):
        page_type.known.audit.expect_as_much_as(registry.known[sibling].baselines.get(code.arguments))


def _on_another_host(name: Name, registry: PageTypeRegistry) -> Name | None:
    """The known page type of the same callback, if that keeps to very few hosts."""
    siblings = sorted(other for other in registry.known if other[1] == name[1] and other != name)
    return siblings[0] if 0 < len(siblings) < MOST_SITES else None


def _was_only_taught(state: State) -> bool:
    return not state.crawls and any(
        version.subject.is_direct and output_kind(version.output) == "item" for version in state.active()
    )


def _stand_in(failure: Failure, code: SpiderCode) -> Visit:
    """An incident needs a page, and its signal a response."""
    page = Page.of_text(failure.url, "", code, is_markup=False)
    return Visit(page, response=Response(failure.url, status=failure.status or 503))
