"""Learns from the feed of a good crawl and today's pages, and tries what a crawl would now give on those pages.

HTML teaches wrappers, as examples do. JSON is given its old keys, and then teaches as old pages do.
"""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ...api.documents import ExamplePage, Fetch
from ...api.errors import ExampleError
from ...api.examples.files import PAGE
from ...api.examples.learning import LearnedExamples, learn_examples
from ...api.examples.storing import Stored, store_examples
from ...api.feeds.audit import FeedComparison, baseline_of
from ...api.feeds.examples import LeftOut, as_shown_today
from ...api.feeds.links import learn_links
from ...api.feeds.records import Feed
from ...api.item_files.cells import settled_by
from ...api.listing import page_type_for_examples, page_types
from ...outputs import DICTS, NEXT_PAGE, output_kind
from ...page.urls import address_key
from ...policy import Policy
from ...privacy import masked
from ...store import open_store
from ...store.base import Store, copy_store
from ...store.page_types import PageTypeStore
from ...store.state import DeadValues, State
from ...values.packing import Item, unpack_item
from ..job import Callback, Job, JobFailed, Outcome, SavedPage, StoredRequest, TrialPage, TrialResult
from ..process.parent import run
from .old_pages import learn_from_pages
from .todays_site import LostLinks, Visited, Walk

_MOST_RECORDS = 0.7  # the share of a feed that a site still has, a few days later


class LearnedLinks(NamedTuple):
    page_type: str
    output: str
    selector: str


@dataclass
class FeedReport:
    """What `learn` has to tell of a feed."""

    type_store: PageTypeStore
    left_out: list[LeftOut]
    examples: tuple[LearnedExamples, Stored] | None = None  # None for JSON
    links: list[LearnedLinks] = field(default_factory=list)
    comparison: FeedComparison | None = None  # None if the spider could not be tried
    gaps: list[str] = field(default_factory=list)  # clauses on the records that will not be reached


class _RecordPage(NamedTuple):
    visited: Visited
    numbers: list[int]  # of the feed's records that it is the page of


def callback_for(feed: Feed, spider: Outcome) -> str:
    """The callback that gave a feed's items: of those that may give any, the one that names most of its fields.

    Of equal ones it is the last, as lists come first.
    """
    fields = {key for item in feed.records for key in item}

    def fitness(callback: Callback) -> tuple[bool, int]:
        return not callback.gives_only_requests, len(callback.words & fields)

    best = max(reversed(spider.survey.callbacks), key=fitness, default=None)
    return best.name if best else "parse"


class FeedLearner:
    def __init__(self, feed: Feed, job: Job, spider: Outcome, store: Store, policy: Policy) -> None:
        """`spider` is the outcome of a survey; an empty one if the spider cannot be run."""
        self._feed, self._job, self._spider, self._store, self._policy = feed, job, spider, store, policy

    def learn(self, callback: str, site: str, fetch: Fetch) -> FeedReport:
        """`site` is the end of the page type's name, with its '@', or ''."""
        walk = Walk(self._job, self._spider, self._feed, callback)
        fetch(walk.pages())
        pages, left_out = self._record_pages(walk)
        records = settled_by([self._example(page) for page in pages], self._feed.records)
        if pages[0].visited.document.is_json:
            report = self._from_json(walk, pages, records)
        else:
            report = self._from_html(f"{self._job.spider}/{callback}{site}", pages, records)
        report.left_out[:0] = left_out
        lost = list(walk.lost_links())
        report.links = [learned for links in lost if (learned := self._learn_links(links, site))]
        if self._spider.code:
            self._try(walk, pages, records, lost, report)
        return report

    # The pages of the records

    def _record_pages(self, walk: Walk) -> tuple[list[_RecordPage], list[LeftOut]]:
        """All are HTML, or all JSON."""
        pages = self._pages_with_records(walk)
        if not pages:
            raise ExampleError(self._why_no_pages(walk))
        left_out = [LeftOut(masked(url), "it cannot be downloaded") for url in walk.failures if self._feed.at(url)]
        of_json = [page for page in pages if page.visited.document.is_json]
        if 2 * len(of_json) > len(pages):
            return of_json, left_out
        left_out += [LeftOut(page.visited.document.name, "it is JSON") for page in of_json]
        return [page for page in pages if page not in of_json], left_out

    def _pages_with_records(self, walk: Walk) -> list[_RecordPage]:
        """Those at the feed's URLs, unless the callback reads an API and they are its pages for people."""
        at_urls = [_RecordPage(page, self._feed.at(page.request["url"])) for page in walk.record_pages]
        placed = self._feed.placed_on([page.document for page in walk.callbacks_pages])
        on_the_way = [_RecordPage(*pair) for pair in zip(walk.callbacks_pages, placed, strict=True) if pair[1]]
        if _has_json(on_the_way) and not _has_json(at_urls):
            return on_the_way
        return at_urls or on_the_way

    def _why_no_pages(self, walk: Walk) -> str:
        if walk.failures and (self._feed.url_field or not walk.visited):
            return next(iter(walk.failures.values()))
        return (
            f'{self._feed.places[0]}: the item needs a "{PAGE}", the file or URL that it comes from; or give --page. '
            f"A feed needs a field with the URL of each item's page, as the spider leads {walk.callback} to no page "
            "that shows its records."
        )

    def _example(self, page: _RecordPage, records: Sequence[Item] = ()) -> ExamplePage:
        """Without `records`, it has them as the file does."""
        document, key = page.visited.document, self._feed.url_field
        document.check_size(self._policy)
        items = [(records or self._feed.records)[number] for number in page.numbers]
        # The page may have been redirected.
        moved = [item | {key: document.url} if item.get(key) == page.visited.request["url"] else item for item in items]
        return ExamplePage(document, moved, [self._feed.places[number] for number in page.numbers])

    # Learning

    def _from_html(self, name: str, pages: Sequence[_RecordPage], records: Sequence[Item]) -> FeedReport:
        examples = [self._example(page, records) for page in pages]
        key, first = self._feed.url_field, examples[0]
        examples, left_out = as_shown_today(examples, key if first.items[0].get(key) == first.document.url else "")
        type_store = page_type_for_examples(self._store, name, [example.document.url for example in examples])
        learned = learn_examples(examples, self._policy)
        return FeedReport(type_store, left_out, (learned, store_examples(type_store, learned, self._policy)))

    def _from_json(self, walk: Walk, pages: Sequence[_RecordPage], records: Sequence[Item]) -> FeedReport:
        """Today's responses count as old ones only if the spider makes the feed's values of them."""
        if not self._spider.code:
            pages[0].visited.document.check_is_markup()
        visited = [page for page in _with_others(pages, walk) if page.document.is_json]
        old_pages = walk.as_the_spider_knew(visited)
        results = self._results(old_pages[: len(pages)], store=None)
        comparison = self._compared(pages, records, results)
        if len(comparison.lost) >= len(comparison.whole) + len(comparison.partly):
            raise ExampleError(
                f"More than the names of keys has changed in the JSON of {walk.callback}, so a feed cannot teach it. "
                "Give `learn` a folder of responses from before the change, or --cache."
            )
        named = [SavedPage(page.document.name, old) for page, old in zip(visited, old_pages, strict=True)]
        report = learn_from_pages(self._job, named, self._store, self._policy, lambda: None)
        page_type = next(result.page_type for result in results if result.page_type)
        return FeedReport(PageTypeStore(self._store, *page_type), report.left_out)

    def _learn_links(self, links: LostLinks, site: str) -> LearnedLinks | None:
        target = self._spider.survey.name_of(links.request)
        output = f"request:{target}{NEXT_PAGE if links.lead_to_next_page else ''}"
        recipe = {"callback": links.request.get("callback")}
        if target in self._spider.survey.rule_names and target != recipe["callback"]:
            recipe["rule"] = target
        pages = [ExamplePage(document, [{"url": url} for url in urls]) for document, urls in links.pages]
        name = f"{self._job.spider}/{links.source}{site}"
        type_store = page_type_for_examples(self._store, name, [page.document.url for page in pages])
        selector = learn_links(type_store, output, recipe, pages, self._policy)
        return LearnedLinks(type_store.empty().name, output, selector) if selector else None

    # What a crawl would now give

    def _try(
        self, walk: Walk, pages: list[_RecordPage], records: list[Item], lost: list[LostLinks], report: FeedReport
    ) -> None:
        """Heals today's pages with a copy of the store, and then makes the feed what crawls are audited against."""
        visited = _with_others(pages, walk)
        trial_pages = [page.page() for page in visited]
        try:
            results = self._healed(trial_pages)
            dead_values = self._compared(pages, records, results[: len(pages)]).dead_values()
            if dead_values and report.examples:
                report.type_store.decide(partial(_set_dead_values, DeadValues(self._spider.code, dead_values)))
                results = self._healed(trial_pages)
        except JobFailed:
            return
        report.comparison = self._compared(pages, records, results[: len(pages)])
        asked = _reached(self._spider.survey.starts, dict(zip(visited, results, strict=True)))
        report.gaps = self._gaps(walk, pages, lost, asked)
        fields = report.comparison.audited_fields(self._spider.names)
        report.type_store.decide(partial(self._set_baseline, records, fields, len(pages)))

    def _healed(self, pages: Sequence[TrialPage]) -> list[TrialResult]:
        keys = [entry.key for entry in page_types(self._store) if entry.name.startswith(f"{self._job.spider}/")]
        with tempfile.TemporaryDirectory() as folder, closing(open_store(folder)) as copy:
            copy_store(self._store, copy, only=keys)
            return self._results(pages, folder)

    def _results(self, pages: Sequence[TrialPage], store: str | None) -> list[TrialResult]:
        return run(replace(self._job, pages=pages, store=store)).results

    def _compared(
        self, pages: Sequence[_RecordPage], records: Sequence[Item], results: Sequence[TrialResult]
    ) -> FeedComparison:
        fed = (self._example(page, records).items for page in pages)
        return FeedComparison(zip(fed, (unpack_item(result.items) for result in results), strict=True))

    def _gaps(self, walk: Walk, pages: Sequence[_RecordPage], lost: Sequence[LostLinks], asked: set[str]) -> list[str]:
        """`asked` are the addresses that the healed spider asks for, on the pages of the walk."""
        if walk.starts_at_records:
            return []
        unfound = [links for links in lost if not _are_found(links, asked)]
        count, total = len(self._reached_records(pages, asked)), len(self._feed.records)
        if not count or not all(links.lead_to_next_page for links in unfound):
            return ["any record, unless the spider reaches their pages: no link to them could be learned"]
        gaps = [f"records past the first page of {links.source}, whose next link was not learned" for links in unfound]
        if walk.is_whole and count < _MOST_RECORDS * total:
            gaps.append(f"{total - count} of the feed's {total} records, which no link was found to")
        return gaps

    def _reached_records(self, pages: Sequence[_RecordPage], asked: set[str]) -> set[int]:
        linked = {number for key in asked for number in self._feed.by_page.get(key, ())}
        return linked.union(*(page.numbers for page in pages if address_key(page.visited.request["url"]) in asked))

    def _set_baseline(self, records: Sequence[Item], fields: set[str], pages: int, state: State) -> None:
        is_of_examples = any(version.learned_from == "examples" for version in state.active())
        outputs = (name for layout in state.layouts for name in layout.filled if output_kind(name) == "item")
        output = DICTS if is_of_examples else next(outputs, DICTS)
        known = [{key: held for key, held in item.items() if key in fields} for item in records]
        state.baselines[self._spider.arguments] = baseline_of(known, output, pages, self._spider.code, self._policy)


def _set_dead_values(dead_values: DeadValues, state: State) -> None:
    state.outputs[DICTS].dead_values = dead_values


def _has_json(pages: Sequence[_RecordPage]) -> bool:
    return any(page.visited.document.is_json for page in pages)


def _with_others(pages: Sequence[_RecordPage], walk: Walk) -> list[Visited]:
    """The pages of records, and then the other pages of the walk."""
    first = [page.visited for page in pages]
    urls = {page.document.url for page in first}
    return first + [page for page in walk.visited if page.document.url not in urls]


def _reached(starts: Sequence[StoredRequest], results: Mapping[Visited, TrialResult]) -> set[str]:
    """The `address_key` of each request that a crawl would make, as far as these pages show."""
    links = {address_key(page.request["url"]): result.requests for page, result in results.items()}
    reached, waiting = set(), list(starts)
    while waiting:
        reached.add(key := address_key(waiting.pop()["url"]))
        waiting += links.pop(key, ())
    return reached


def _are_found(links: LostLinks, asked: set[str]) -> bool:
    """On those of their pages that are reached."""
    reached = [urls for document, urls in links.pages if address_key(document.url) in asked] or [links.pages[0][1]]
    found = [address_key(url) in asked for urls in reached for url in urls]
    return sum(found) >= _MOST_RECORDS * len(found)
