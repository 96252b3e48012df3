"""What a crawl asked for, and what came of it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from time import monotonic
from typing import NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.url import url_is_from_any_domain

from ..page.secrets.names import is_private
from ..page.text import digest
from ..page.urls import site_of
from ..privacy import masked
from .compat import is_refused_status, keeps_its_requests
from .responses import Name, page_type_name

MOST_SITES = 3  # of one callback, beyond which a crawl is a broad one
_MOST_NAMES = 1000  # page types or sites in any one record, as a broad crawl has no end of them
_REDIRECTS = 300  # from this status on, Scrapy may keep a response from its callback
_DATE = re.compile(r"(?<!\d)(?:20\d\d[-/]?\d\d[-/]?\d\d|1\d{9}(?:\d{3})?)(?!\d)")  # or a time since 1970


class Failure(NamedTuple):
    """Why a request gave its callback no page."""

    url: str
    cause: str  # completes a sentence that starts with the URL
    status: int = 0


class Traffic:
    def __init__(self, crawler: Crawler, spider: Spider, on_error: Callable[[Exception, str], None]) -> None:
        self._crawler, self._spider, self._on_error = crawler, spider, on_error
        allowed = getattr(spider, "allowed_domains", None) or ()
        self._domains = tuple(domain.partition(":")[0] for domain in allowed if domain)
        self.sites: dict[str, set[str]] = defaultdict(set)  # by callback, those that it was asked to read
        self.moved_from: dict[str, str] = {}  # by site
        self.failures: dict[Name, tuple[int, Failure]] = {}  # how many, and the first
        self.failed_starts: set[Name] = set()
        self.start_types: set[Name] = set()
        self.first_url = ""
        self._is_idle, self._starts = False, 0
        self._requested_at: WeakKeyDictionary[Request, float] = WeakKeyDictionary()
        given = sorted((name, repr(held)) for name, held in vars(spider).items() if _is_argument(name, held))
        self._arguments = _DATE.sub("", repr((given, crawler.settings.getint("DEPTH_LIMIT"))))
        crawler.signals.connect(self._scheduled, signals.request_scheduled)
        crawler.signals.connect(self._requested, signals.request_reached_downloader)
        crawler.signals.connect(self._received, signals.response_received)
        crawler.signals.connect(self._idle, signals.spider_idle)

    @property
    def has_ended(self) -> bool:
        """Whether the crawl ran out of requests, and was not stopped."""
        return self._is_idle

    @property
    def is_broad(self) -> bool:
        return any(len(sites) > MOST_SITES for sites in self.sites.values())

    @property
    def scope(self) -> str:
        """A digest that is equal for crawls of the same arguments and start URLs, dates aside. '' for a part of one."""
        text = f"{self._arguments} {self._starts}".encode("utf-8", "replace")
        return sha256(text).hexdigest()[:12] if self.has_ended and keeps_its_requests(self._crawler.settings) else ""

    def _idle(self) -> None:
        self._is_idle = True

    def _name(self, request: Request) -> Name | None:
        return None if request.callback is NO_CALLBACK else page_type_name(request, request, self._spider)

    def _scheduled(self, request: Request) -> None:
        self._is_idle = False
        try:
            if not (name := self._name(request)):
                return
            if len(sites := self.sites[name[1]]) <= MOST_SITES:
                sites.add(name[2])
            if request.meta.get("is_start_request"):
                self._note_start(request, name)
            if self._is_offsite(request):
                self._fail(request, name, "is outside the spider's allowed_domains")
        except Exception as error:
            self._on_error(error, "following the crawl")

    def _is_offsite(self, request: Request) -> bool:
        if not self._domains or request.dont_filter or request.meta.get("allow_offsite"):
            return False
        return not _is_within(urlparse_cached(request).hostname, self._domains)

    def _note_start(self, request: Request, name: Name) -> None:
        self.first_url = self.first_url or masked(request.url)
        if len(self.start_types) < _MOST_NAMES:
            self.start_types.add(name)
        if request.meta.keys().isdisjoint(("redirect_urls", "retry_times")):
            self._starts += digest(_DATE.sub("", masked(request.url)))

    def _requested(self, request: Request) -> None:
        self._requested_at[request] = monotonic()

    def times_of(self, request: Request) -> tuple[float, float]:
        """When a page that has just come was requested, and received. One from a cache takes no time."""
        now = monotonic()
        return self._requested_at.pop(request, now), now

    def _received(self, response: Response, request: Request) -> None:
        if response.status < _REDIRECTS and "redirect_urls" not in request.meta:
            return
        try:
            if name := self._name(request):
                if response.status >= _REDIRECTS and is_refused_status(response, self._crawler):
                    self._fail(request, name, f"gives the status {response.status}", response.status)
                self.note_redirect(request)
        except Exception as error:
            self._on_error(error, "following the crawl")

    def note_redirect(self, request: Request) -> None:
        """A redirect that leads to the same path on another host, or from a start URL, may be a site's move."""
        if "redirect_urls" in request.meta and len(self.moved_from) < _MOST_NAMES:
            first, last = urlsplit(request.meta["redirect_urls"][0]), urlsplit(request.url)
            is_same_page = request.meta.get("is_start_request") or first.path.strip("/") == last.path.strip("/")
            if is_same_page and site_of(first.hostname) != site_of(last.hostname):
                self.moved_from[site_of(last.hostname)] = site_of(first.hostname)

    def note_error(self, request: Request, error: BaseException) -> None:
        """For a download that has failed for good. What a middleware ignores is the project's own choice."""
        name = self._name(request)
        if name is None:
            return
        if not isinstance(error, IgnoreRequest):
            self._fail(request, name, f"fails ({type(error).__name__})")
        elif "robots.txt" in str(error):
            self._fail(request, name, "is forbidden by robots.txt")

    def _fail(self, request: Request, name: Name, cause: str, status: int = 0) -> None:
        if name in self.failures or len(self.failures) < _MOST_NAMES:
            count, first = self.failures.get(name) or (0, Failure(masked(request.url), cause, status))
            self.failures[name] = (count + 1, first)
            if request.meta.get("is_start_request"):
                self.failed_starts.add(name)


@lru_cache(maxsize=256)
def _is_within(host: str | None, domains: tuple[str, ...]) -> bool:
    return url_is_from_any_domain(f"//{host}", domains)


def _is_argument(name: str, value: object) -> bool:
    members = value if isinstance(value, list | tuple) else [value]
    return name[0] != "_" and not is_private(name) and all(isinstance(member, str | int) for member in members)
