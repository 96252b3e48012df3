"""At the end of a crawl, tells each page type's audit what only the crawl as a whole shows, and has it judged."""

from __future__ import annotations

from scrapy.http import Response

from ..audit.baseline import Objection
from ..model.code import SpiderCode
from ..model.page import Page
from ..model.visit import Visit
from ..outputs import output_kind
from ..store.state import State
from .registry import PageTypeRegistry
from .responses import Name
from .traffic import MOST_SITES, Failure, Traffic

_NEVER_REACHED = Objection("count", "the crawl gave no item, and never reached a page of this type, which was taught")


async def review(registry: PageTypeRegistry, traffic: Traffic, code: SpiderCode) -> None:
    reached = {name: page_type for name, page_type in registry.open.items() if page_type.known.audit.summary.pages}
    items = sum(page_type.known.audit.items for page_type in reached.values())
    scope = "" if registry.has_evicted else traffic.scope  # a crawl over so many sites always misses some
    start = min(traffic.start_types & reached.keys(), default=None)

    failures: dict[Name, Failure] = {}
    for name, (count, failure) in traffic.failures.items():
        # A request that leaves for another host is missed by the page type that used to get it.
        blamed = name if name in reached or name in registry.known else _on_another_host(name, registry)
        if blamed:
            (registry.open.get(blamed) or await registry.load(blamed)).known.audit.add_failures(
                count, name in traffic.failed_starts
            )
            failures.setdefault(blamed, failure)

    unreached = []
    if traffic.has_ended and not items and not failures:
        unreached = [name for name, state in registry.known.items() if _was_only_taught(state)]
        unreached = [name for name in unreached if all(name[1] != other[1] for other in reached)]

    have_all_passed = True
    for name in sorted({**reached, **failures, **dict.fromkeys(unreached)}, key=lambda name: name == start):
        page_type = registry.open.get(name) or await registry.load(name)
        audit = page_type.known.audit
        audit.summary.scope = scope
        # The spider's total is judged last, and only if no page type explains a loss.
        audit.summary.spider_items = items if name == start and have_all_passed else None
        has_worked = bool(page_type.known.state.layouts)
        if not has_worked and not traffic.is_broad and (sibling := _on_another_host(name, registry)):
            audit.expect_as_much_as(registry.known[sibling].baselines.get(code.arguments))
        if name in unreached:
            page_type.judge(_stand_in(Failure(traffic.first_url, "", 200), code), [_NEVER_REACHED])
        else:
            page_type.judge(_stand_in(failures[name], code) if name in failures else None, failure=failures.get(name))
        have_all_passed &= page_type.known.state.has_passed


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
