"""Walks a little of today's site as a spider would, to find the pages of a feed's records and the links to them.

The parent process downloads, and the child runs the callbacks. Beside the spider's own requests, the walk follows
only links to the feed's records, and those to the next page of a list of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...api.documents import Document, Fetching
from ...api.feeds.old_keys import with_old_keys
from ...api.feeds.records import Feed
from ...page.anchors import anchors
from ...page.urls import address_key, is_next_address
from ...recovery.next_link import onward_links
from ...wrapper.samples import MOST_SAMPLES
from ..job import Job, Outcome, StoredRequest, TrialPage
from ..process.parent import run

_MOST_ROUNDS = 4  # enough for a home page, a category, a list and a record
_MOST_LISTS = 3  # pages of each callback that leads to the records
_MOST_NEXT_PAGES = 5  # of a list; its first pages may have only records that are newer than the feed
_PAGED = 3  # pages of a list with the feed's records: what stood on one page may have been pushed across two
_PROBED = 3  # records whose own pages are set beside the list that shows them
_AS_FULL = 0.9  # of what their own pages show of records, from which a list has them whole
_MOST_RECORD_PAGES = 2 * MOST_SAMPLES  # some are gone by now, and the rest test what the first have taught
_SITEMAPS = "_parse_sitemap"  # the callback
_MOST = 0.5  # of a page's links to records, which a spider that still reaches them follows


@dataclass(eq=False)
class Visited:
    """One of today's pages, with what its callback asks for there."""

    request: StoredRequest
    callback: str
    document: Document
    own_links: list[StoredRequest] = field(default_factory=list)
    record_links: dict[str, int] = field(default_factory=dict)  # as `Feed.links_on` gives them
    records: set[int] = field(default_factory=set)  # that it links to, or that its callback may read from it
    next_url: str = ""  # of its list, if it is one

    def page(self, html: str = "") -> TrialPage:
        return TrialPage(self.document.url, html or self.document.html, self.request)

    def follows(self, url: str) -> bool:
        return address_key(url) in {address_key(request["url"]) for request in self.own_links}

    @property
    def reaches_records(self) -> bool:
        return sum(map(self.follows, self.record_links)) > _MOST * len(self.record_links)


class LostLinks(NamedTuple):
    """The links of one kind that one callback no longer finds."""

    source: str  # that callback
    request: StoredRequest  # one like those for the links
    pages: list[tuple[Document, list[str]]]
    lead_to_next_page: bool = False


class Walk:
    def __init__(self, job: Job, spider: Outcome, feed: Feed, callback: str) -> None:
        """`spider` is the outcome of a survey, and `callback` is the one that gave the feed's items."""
        self._job, self._spider, self._survey, self._feed, self.callback = job, spider, spider.survey, feed, callback
        self.visited: list[Visited] = []
        self.record_pages: list[Visited] = []  # those at the feed's URLs
        self.failures: dict[str, str] = {}  # by URL
        self.is_whole = True  # it has passed over no request
        self._asked: dict[str, StoredRequest] = {}  # by `address_key`, all that were or would have been made
        self._lists: dict[str, list[Visited]] = {}  # by callback: the pages of a list that it does not page through
        self._downloaded: dict[str, Document] = {}
        self._counts: Counter[str] = Counter()  # of pages, by callback

    def pages(self) -> Fetching[None]:
        wanted = self._survey.starts
        for _ in range(_MOST_ROUNDS):
            visited = yield from self._fetch(self._within_bounds(wanted))
            self._run(visited)
            for page in list(visited):
                if self._may_have_lost_its_next_link(page):
                    visited += yield from self._next_pages(page)
            self.visited += visited
            wanted = [request for page in visited for request in self._links_from(page)]
        self.is_whole &= not self._within_bounds(wanted)
        if not (yield from self._has_records_on_its_lists()):
            urls = self._feed.varied_urls(_MOST_RECORD_PAGES)
            self.record_pages = yield from self._fetch([self._request_for(url) for url in urls])

    def _within_bounds(self, requests: Iterable[StoredRequest]) -> list[StoredRequest]:
        """Those that are new and worth a download. The pages at the feed's URLs are fetched last."""
        taken = []
        for request in requests:
            key, callback = address_key(request["url"]), self._survey.name_of(request)
            if key in self._asked:
                continue
            self._asked[key] = request
            if callback == self.callback and self._feed.at(request["url"]) and not self._is_only_page(request):
                continue
            most = MOST_SAMPLES if callback == self.callback else _MOST_LISTS
            is_plain = request.get("method", "GET") == "GET" and callback != _SITEMAPS
            if is_plain and self._counts[callback] < most:
                self._counts[callback] += 1
                taken.append(request)
            else:
                self.is_whole = False
        return taken

    def _is_only_page(self, request: StoredRequest) -> bool:
        """Whether it is the one start page, which may have records of its own and lead to the others."""
        return self._survey.starts == [request]

    def _fetch(self, requests: Sequence[StoredRequest]) -> Fetching[list[Visited]]:
        answers = yield [request["url"] for request in requests if request["url"] not in self._downloaded]
        for url, answer in answers.items():
            if isinstance(answer, Document):
                self._downloaded[url] = answer
            else:
                self.failures[url] = answer
        answered = (request for request in requests if request["url"] in self._downloaded)
        return list(map(self._visited, answered))

    def _visited(self, request: StoredRequest) -> Visited:
        document = self._downloaded[request["url"]]
        page = Visited(request, self._survey.name_of(request), document, next_url=_next_url(document))
        page.record_links = self._feed.links_on(document)
        page.records = set(page.record_links.values())
        if page.callback == self.callback:
            page.records.update(self._feed.shown_on(document))
        return page

    def _may_have_lost_its_next_link(self, page: Visited) -> bool:
        """One list is enough for each callback. A record's own page may link to the next record."""
        may_be_a_list = page.callback != self.callback or page.request in self._survey.starts
        is_unfollowed = bool(page.next_url) and not page.follows(page.next_url)
        return may_be_a_list and is_unfollowed and page.callback not in self._lists

    def _next_pages(self, first: Visited) -> Fetching[list[Visited]]:
        """As many as it takes to tell whether the spider used to page through this list."""
        pages = self._lists[first.callback] = [first]
        while len(pages) <= _MOST_NEXT_PAGES and pages[-1].next_url and not _was_paged(pages):
            following = yield from self._fetch([{**first.request, "url": pages[-1].next_url}])
            if not following or any(page.document.url == following[0].document.url for page in pages):
                break
            pages += following
        self.is_whole &= not (_was_paged(pages) and pages[-1].next_url)
        self._run(pages[1:])
        return pages[1:]

    def _run(self, visited: list[Visited]) -> None:
        if not visited:
            return
        results = run(replace(self._job, pages=self.as_the_spider_knew(visited), page_by_page=True)).results
        for page, result in zip(visited, results, strict=True):
            page.own_links = list(result.requests)

    def as_the_spider_knew(self, visited: Sequence[Visited]) -> list[TrialPage]:
        """The pages, with the old keys in those that are JSON."""
        texts: dict[Visited, str] = {}
        for callback in {page.callback for page in visited}:
            pages = [page for page in visited if page.callback == callback and page.document.is_json]
            todays = [page.document.html for page in pages]
            old = with_old_keys(todays, self._feed, self._spider.names, self._survey.keys_by_field)
            texts.update(zip(pages, old, strict=True))
        return [page.page(texts.get(page, "")) for page in visited]

    def _links_from(self, page: Visited) -> Iterator[StoredRequest]:
        yield from page.own_links
        if page.callback != self.callback and not self._reaches_records:
            yield from map(self._request_for, page.record_links)

    def _request_for(self, url: str) -> StoredRequest:
        """For a page of records: the spider's own if it has made one, or else a bare one."""
        own = self._asked.get(address_key(url))
        if own and self._survey.name_of(own) == self.callback:
            return own
        bare = next((named.request for named in self._survey.callbacks if named.name == self.callback), None)
        return {**(bare or {"callback": self.callback}), "url": url}

    # What it has found

    @property
    def _reaches_records(self) -> bool:
        return any(page.reaches_records for page in self.visited)

    @property
    def callbacks_pages(self) -> list[Visited]:
        """Those that the callback got on the way."""
        return [page for page in self.visited if page.callback == self.callback]

    def _has_records_on_its_lists(self) -> Fetching[bool]:
        """Whether the callback reads its records from the pages that it got, and not from those at their URLs."""
        on_lists = self._shown_on_lists() if self._feed.url_field else {}
        if not on_lists or self._asks_for_the_feeds_urls():
            return False
        for page in (yield from self._fetch([self._request_for(url) for url in list(on_lists)[:_PROBED]])):
            number, count = on_lists[page.request["url"]]
            if count < _AS_FULL * self._feed.shown_on(page.document).get(number, 0):
                return False
        return True

    def _asks_for_the_feeds_urls(self) -> bool:
        own = [*self._survey.starts, *(link for page in self.visited for link in page.own_links)]
        return any(self._feed.at(link["url"]) and self._survey.name_of(link) == self.callback for link in own)

    def _shown_on_lists(self) -> dict[str, tuple[int, int]]:
        """By URL: a record that one of the callback's pages links to, and how many of its texts that page has."""
        on_lists: dict[str, tuple[int, int]] = {}
        for page in self.callbacks_pages:
            shown = self._feed.shown_on(page.document)
            on_lists |= {url: (number, shown.get(number, 0)) for url, number in page.record_links.items()}
        return on_lists

    def lost_links(self) -> list[LostLinks]:
        return [*(() if self._reaches_records else self._lost_record_links()), *self._lost_next_links()]

    def _lost_record_links(self) -> Iterator[LostLinks]:
        lists: dict[str, list[tuple[Document, list[str]]]] = {}  # by callback
        for page in self.visited:
            follows_its_records = page.callback != self.callback or bool(self.record_pages)
            if page.record_links and follows_its_records:
                lists.setdefault(page.callback, []).append((page.document, list(page.record_links)))
        for callback, pages in lists.items():
            _, urls = pages[0]
            yield LostLinks(callback, self._request_for(urls[0]), _without_side_bars(pages))

    def _lost_next_links(self) -> Iterator[LostLinks]:
        for callback, pages in self._lists.items():
            if _was_paged(pages):
                links = [(page.document, [page.next_url]) for page in pages if page.next_url]
                yield LostLinks(callback, pages[0].request, links, lead_to_next_page=True)

    @property
    def starts_at_records(self) -> bool:
        """Whether the spider needs no link: it has the feed's pages among its start URLs, or reads sitemaps."""
        starts = self._survey.starts
        reads_sitemaps = any(self._survey.name_of(request) == _SITEMAPS for request in starts)
        return reads_sitemaps or sum(bool(self._feed.at(request["url"])) for request in starts) > 1


def _without_side_bars(pages: list[tuple[Document, list[str]]]) -> list[tuple[Document, list[str]]]:
    """Links that every page of a list has, such as those to the latest records, do not show where its own stand."""
    everywhere = set.intersection(*(set(urls) for _, urls in pages))
    return [(document, [url for url in urls if url not in everywhere] or urls) for document, urls in pages]


def _was_paged(pages: Sequence[Visited]) -> bool:
    """Whether the feed's records on the later pages of a list have not just been pushed there from its first."""
    have_news, seen = [], set[int]()
    for page in pages:
        have_news.append(not page.records <= seen)
        seen |= page.records
    ends_with_records = len(pages) > 1 and have_news[-1] and not pages[-1].next_url
    return sum(have_news) >= _PAGED or ends_with_records


def _next_url(document: Document) -> str:
    """The link that a page calls the next, or else one to its own address with a number raised by one."""
    if document.is_json:
        return ""
    url, onward = document.url, onward_links(document.root, document.url, "utf-8")
    links = (link.partition("#")[0] for link, _ in anchors(document.root, url))
    others = [
        link for link in links if link.split("/")[:3] == url.split("/")[:3] and address_key(link) != address_key(url)
    ]
    marks = {link: (link in onward, is_next_address(url, url, link)) for link in others}
    return max((link for link in marks if any(marks[link])), key=marks.__getitem__, default="")
