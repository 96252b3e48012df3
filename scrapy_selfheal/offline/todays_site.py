"""Walks a little of today's site as a spider would, to find the pages of a feed's records and the links to them.

The parent process downloads, and the child runs the callbacks. Beside the spider's own requests, the walk follows
only links to the feed's records, and those to the next page of a list of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..api.documents import Document, Fetching
from ..api.feed_records import Feed
from ..api.old_keys import with_old_keys
from ..page.anchors import anchors
from ..page.urls import address_key, is_next_address
from ..recovery.next_link import onward_links
from ..wrapper.samples import MOST_SAMPLES
from .job import Job, Outcome, StoredRequest, TrialPage
from .parent import run

_MOST_ROUNDS = 4  # enough for a home page, a category, and two pages of its list
_MOST_LISTS = 3  # pages of each callback that leads to the records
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
    records: set[int] = field(default_factory=set)  # that it names or links to
    next_url: str = ""  # of its list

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
        self._downloaded: dict[str, Document] = {}
        self._counts: Counter[str] = Counter()  # of pages, by callback

    def pages(self) -> Fetching[None]:
        wanted = self._survey.starts
        for _ in range(_MOST_ROUNDS):
            visited = yield from self._fetch(self._within_bounds(wanted))
            self._run(visited)
            self.visited += visited
            wanted = [request for page in visited for request in self._links_from(page)]
        self.is_whole &= not self._within_bounds(wanted)
        if not self._has_records_on_its_lists():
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
        return [Visited(sent, self._survey.name_of(sent), self._downloaded[sent["url"]]) for sent in answered]

    def _run(self, visited: list[Visited]) -> None:
        if not visited:
            return
        results = run(replace(self._job, pages=self.as_the_spider_knew(visited), page_by_page=True)).results
        for page, result in zip(visited, results, strict=True):
            page.own_links, page.record_links = list(result.requests), self._feed.links_on(page.document)
            page.records = {*page.record_links.values(), *self._feed.shown_on(page.document)}
            page.next_url = _next_url(page.document) if page.records else ""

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
        if page.next_url:
            yield {**page.request, "url": page.next_url}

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

    def _has_records_on_its_lists(self) -> bool:
        """Whether the callback reads its records from the pages that it got, and not from those at their URLs."""
        own = [*self._survey.starts, *(link for page in self.visited for link in page.own_links)]
        if any(self._feed.at(link["url"]) and self._survey.name_of(link) == self.callback for link in own):
            return False
        return any(self._shows_whole_records(page.document) for page in self.callbacks_pages)

    def _shows_whole_records(self, document: Document) -> bool:
        return any(count > _MOST * len(self._feed.texts_in(n)) for n, count in self._feed.shown_on(document).items())

    def lost_links(self) -> Iterator[LostLinks]:
        for callback in dict.fromkeys(page.callback for page in self.visited):
            pages = [page for page in self.visited if page.callback == callback]
            lists = [(page.document, list(page.record_links)) for page in pages if page.record_links]
            leads_to_records = callback != self.callback or bool(self.record_pages)
            if lists and leads_to_records and not self._reaches_records:
                yield LostLinks(callback, self._request_for(lists[0][1][0]), lists)
            if paged := [page for page in pages if not page.follows(page.next_url) and self._was_paged(page)]:
                yield LostLinks(callback, paged[0].request, [(page.document, [page.next_url]) for page in paged], True)

    def _was_paged(self, page: Visited) -> bool:
        """Whether the feed has so many records of a list's next page that they have not just been pushed there."""
        following = next((other for other in self.visited if other.request["url"] == page.next_url), None)
        if following is None or following.callback != page.callback:
            return False
        more = following.records - page.records
        return len(more) >= _MOST * len(page.records) or (bool(more) and not following.next_url)

    @property
    def starts_at_records(self) -> bool:
        """Whether the spider needs no link: it has the feed's pages among its start URLs, or reads sitemaps."""
        starts = self._survey.starts
        reads_sitemaps = any(self._survey.name_of(request) == _SITEMAPS for request in starts)
        return reads_sitemaps or sum(bool(self._feed.at(request["url"])) for request in starts) > 1


def _next_url(document: Document) -> str:
    if document.is_json:
        return ""
    url, onward = document.url, onward_links(document.root, document.url, "utf-8")
    links = [
        link.partition("#")[0] for link, _ in anchors(document.root, url) if link.split("/")[:3] == url.split("/")[:3]
    ]
    others = [link for link in links if address_key(link) != address_key(url)]
    # Most of all one that both its words and its address call the next.
    marks = {link: (link in onward) + is_next_address(url, url, link) for link in others}
    return max(filter(marks.__getitem__, marks), key=marks.__getitem__, default="")
