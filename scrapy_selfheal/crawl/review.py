"""At the end of a crawl, flags what it lacks that earlier ones had: start pages, later pages, or whole page types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from scrapy.http import Response

from ..healing.page import CrawledPage
from ..healing.result import OutputResult
from ..healing.tracker import Tracker
from ..healing.whole_crawl import Shortfall, failed_starts, leads_to, short_list, unreached, was_always_reached
from ..page.tree import parse
from ..policy import RUN
from ..store import transitions
from ..store.state import State, main_output
from .registry import PageTypeRegistry
from .reporter import Reporter
from .responses import Name
from .traffic import Traffic


async def review(registry: PageTypeRegistry, traffic: Traffic, reporter: Reporter) -> str:
    """Returns the crawl's setup, if later crawls are to be measured by this one; or else ''."""
    if registry.has_evicted:  # a crawl over so many sites always misses some
        return ""
    reached = {name: own.tracker for name, own in registry.open.items() if own.tracker.course.last_url}
    shortfalls = dict(_of_starts(registry.known, traffic))
    if traffic.setup and not shortfalls:
        shortfalls = dict(_of_lists(reached, traffic)) | dict(_of_page_types(registry.known, reached, traffic))
    for name, shortfall in shortfalls.items():
        tracker = (registry.open.get(name) or await registry.load(name)).tracker
        page = CrawledPage(shortfall.url, str, partial(parse, ""))
        page.response = Response(shortfall.url, status=shortfall.status or 503)
        result = OutputResult(_main_output(tracker.state), incident="crawl", detail=shortfall.detail)
        reporter.pages(tracker, [tracker.incidents.flag(page, result)])
    for name, tracker in reached.items():
        if (urls := traffic.worked_starts.get(name)) and (tracker.state.outputs or tracker.state.layouts):
            tracker.update(partial(transitions.add_starts, urls))
    is_whole = not shortfalls and not any(tracker.incidents.has_lost_pages for tracker in reached.values())
    return traffic.setup if is_whole else ""


def _main_output(state: State) -> str:
    return main_output([*state.outputs, *(name for old in state.layouts for name in old.filled)])


def _of_starts(known: Mapping[Name, State], traffic: Traffic) -> Iterator[tuple[Name, Shortfall]]:
    for name, state in known.items():
        failed = {
            url: own
            for other, urls in traffic.failed_starts.items()
            if other[1] == name[1]
            for url, own in urls.items()
        }
        failed = {url: own for url, own in failed.items() if url in state.starts} or traffic.failed_starts.get(name, {})
        # In a crawl that was stopped, the few that were tried say little.
        worked = traffic.worked_starts.get(name, set()) if traffic.has_ended else set(state.starts) - failed.keys()
        if shortfall := failed_starts(state, worked, failed):
            yield name, shortfall


def _of_lists(reached: Mapping[Name, Tracker], traffic: Traffic) -> Iterator[tuple[Name, Shortfall]]:
    for name, tracker in reached.items():
        shortfall = short_list(tracker.state, traffic.setup, tracker.course, traffic.failures.get(name[1]))
        if shortfall and not tracker.incidents.has_lost_pages:
            yield name, shortfall


def _of_page_types(
    known: Mapping[Name, State], reached: Mapping[Name, Tracker], traffic: Traffic
) -> Iterator[tuple[Name, Shortfall]]:
    callbacks = {name[1] for name in reached}
    for name, state in known.items():
        crawls = was_always_reached(state, list(known.values()), traffic.setup)
        if not crawls or name[1] in callbacks:
            continue
        parents = [tracker for tracker in reached.values() if leads_to(tracker.state, name[1])]
        if failure := traffic.failures.get(name[1]):
            yield name, unreached(crawls, failure, "")
        elif parents and name[1] not in traffic.sites and _should_lead_on(parents, crawls):
            yield name, unreached(crawls, None, parents[0].course.last_url)


def _should_lead_on(parents: Sequence[Tracker], crawls: int) -> bool:
    """Not if the spider left the links on purpose, if there were none, or if their loss has been flagged."""
    for tracker in parents:
        incidents = tracker.incidents
        if tracker.course.passed_over or incidents.has_lost_pages or incidents.pages["no_data"]:
            return False
    # A sitemap or an API does not show us whether the spider had anything new to fetch.
    return crawls >= RUN or all(old.is_markup for tracker in parents for old in tracker.state.layouts)
