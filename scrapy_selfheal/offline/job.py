"""What the child process is asked to do, and what it tells."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from ..crawl.compat import RULE_CALLBACK
from ..data.bodies import is_json
from ..model.known import HAS_ADDRESS
from ..privacy import masked, masked_under
from ..reads.model import Call, Read
from ..values.packing import is_blank, unpack_item

TIME_LIMIT = 60.0  # seconds

StoredRequest = Mapping[str, Any]  # as `stored_request` gives it


def request_for(callback: str) -> dict[str, Any]:
    """A bare request for a spider's method."""
    return {"callback": None if callback == "parse" else callback}


class JobFailed(Exception):
    """The spider cannot be run. The message names the cause."""


@dataclass(frozen=True)
class TrialPage:
    """A page for a callback."""

    url: str  # one that is not absolute is made up, and is joined to the job's site
    html: str
    request: StoredRequest = field(default_factory=dict)
    encoding: str = "utf-8"  # of the response's body
    time: datetime | None = None  # at which a crawl met it

    @property
    def has_address(self) -> bool:
        """Whether its URL is the one that it had on its site."""
        return "://" in self.url and bool(self.request.get(HAS_ADDRESS, True))

    @property
    def status(self) -> int:
        return int(self.request.get("status", 200))

    @property
    def content_type(self) -> str:
        """The Content-Type that the site gave, which may be none. For a page stored without it, the usual one."""
        usual = "application/json" if self.is_json else f"text/html; charset={self.encoding}"
        return str(self.request.get("content_type", usual))

    @property
    def is_json(self) -> bool:
        return is_json(self.html)

    @property
    def body_encoding(self) -> str:
        """The encoding that its bytes are really in. JSON may be in UTF-8 whatever it declares."""
        return str(self.request.get("body_encoding", self.encoding))

    @property
    def body(self) -> bytes:
        return self.html.encode(self.body_encoding, "xmlcharrefreplace")


class SavedPage(NamedTuple):
    """A page that a person has saved to a file."""

    name: str  # of its file
    page: TrialPage


class Choice(NamedTuple):
    """The callback that reads a saved page, with the address and the request under which it gets it."""

    url: str
    request: StoredRequest
    callback: str
    is_stray: bool = False  # it reads little of the page, and no other callback reads more

    def of(self, page: TrialPage) -> TrialPage:
        return replace(page, url=self.url, request=self.request)


@dataclass
class Callback:
    """A callback that a spider's code or rules name."""

    name: str  # as in its page type
    request: StoredRequest  # a bare one for it
    allowed: Sequence[re.Pattern[str]] = ()  # by its rule; without any, every address is
    denied: Sequence[re.Pattern[str]] = ()
    words: frozenset[str] = frozenset()  # its strings and attributes
    gives_only_requests: bool = False

    def allows(self, url: str) -> bool:
        is_allowed = not self.allowed or any(pattern.search(url) for pattern in self.allowed)
        return is_allowed and not any(pattern.search(url) for pattern in self.denied)


@dataclass
class Survey:
    """Where a spider starts, and which callbacks it has."""

    starts: list[StoredRequest] = field(default_factory=list)  # with their URLs
    callbacks: list[Callback] = field(default_factory=list)
    rule_names: list[str] = field(default_factory=list)  # of a CrawlSpider
    keys_by_field: dict[str, str] = field(default_factory=dict)  # the keys of JSON that fields are taken straight from

    def name_of(self, request: StoredRequest) -> str:
        """The name of a request's callback, as in its page type. The rules of a CrawlSpider share one method."""
        rule = unpack_item(request.get("values", {})).get("meta", {}).get("rule")
        if request.get("callback") == RULE_CALLBACK and rule in range(len(self.rule_names)):
            return str(self.rule_names[rule])
        return request.get("callback") or "parse"


@dataclass(frozen=True)
class Job:
    """A run of one spider on some pages."""

    spider: str
    arguments: Mapping[str, str]
    settings: Mapping[str, Any]  # on top of the project's
    pages: Sequence[TrialPage] = ()
    site: str = ""  # a URL; by default the spider's first start URL
    uses_cache: bool = False  # crawl the HTTP cache from the start URLs, in place of any pages
    cache_path: str = ""  # by default, the project's
    surveys: bool = False  # tell the spider's start requests and callbacks, in place of running any pages
    saved_pages: Sequence[SavedPage] = ()  # with a survey: tell which callback reads each
    store: str | None = None  # a directory; None runs the spider without the add-on
    not_learned: frozenset[int | str] = frozenset()  # the numbers of its pages, or the URLs of cached ones
    records_reads: bool = False
    poses_as: str = ""  # the fingerprint under which the add-on is to know the spider, however it has been edited
    sources: Mapping[str, bytes] = field(default_factory=dict)  # by path: what is imported in place of these files
    spider_files: Sequence[str] = ()  # where to look for a spider that the project does not list
    only_looks: bool = False  # tell the project's spiders and this one's attributes, and run nothing
    time_limit: float = TIME_LIMIT  # for the start, and for each page
    allowed_drivers: Sequence[str] = ()
    # Each page is done before the next comes, and has the clock at its own time. Otherwise all have the newest's.
    page_by_page: bool = False
    hash_seed: int | None = None  # it decides the order of sets; by default chance does

    @property
    def public_arguments(self) -> dict[str, str]:
        """The spider's arguments, but for those that hold a secret."""
        return {name: value for name, value in self.arguments.items() if masked(masked_under(name, value)) == value}


@dataclass
class TrialResult:
    """What a callback made of a page."""

    url: str = ""  # of its request
    page_type: tuple[str, str, str] | None = None  # spider, callback and site
    restored: str = ""  # the page as the callback got it, if that is not the real one
    items: list[dict[str, Any]] = field(default_factory=list)  # packed
    requests: list[dict[str, Any]] = field(default_factory=list)  # as `stored_request` gives them, with URL and body
    links: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # the same, as `recorded_request` gives them
    error: str = ""
    error_lines: list[str] = field(default_factory=list)  # of the project's code, each with its place
    lacks_callback: bool = False  # the spider has none of that name, as `error` says
    reads: dict[int, Read] = field(default_factory=dict)
    calls: dict[int, set[tuple[Call, ...]]] = field(default_factory=dict)  # by read, each way in which it was made
    widths: dict[int, int] = field(default_factory=dict)  # by read, the most results that it gave at once

    @property
    def has_values(self) -> bool:
        return not is_blank(unpack_item(self.items))

    @property
    def has_values_or_requests(self) -> bool:
        return self.has_values or bool(self.requests)

    @property
    def has_output(self) -> bool:
        """Whether the callback gave any item or request, be it a blank item."""
        return bool(self.items or self.requests)


@dataclass
class Outcome:
    """All that the child process tells."""

    results: list[TrialResult] = field(default_factory=list)  # one for each page of the job, or of the cache
    code: str = ""  # the spider's fingerprint
    arguments: str = ""  # a digest of its arguments
    secrets: frozenset[str] = frozenset()  # of its arguments, settings and attributes
    is_edited: bool = False  # its own fingerprint is not the one that it poses under
    former_code: str = ""  # as a store of format 1 has it
    names: frozenset[str] = frozenset()  # its strings and identifiers
    files: dict[str, int] = field(default_factory=dict)  # as `State` has them
    paths: dict[str, str] = field(default_factory=dict)  # of the imported modules, by name
    link_patterns: list[list[str]] = field(default_factory=list)  # by rule of a CrawlSpider
    spiders: list[str] = field(default_factory=list)  # the names of all in the project
    attributes: frozenset[str] = frozenset()  # of the spider's class, and the page type that it names
    refusals: list[str] = field(default_factory=list)  # what the spider tried and was not let do, in words
    survey: Survey = field(default_factory=Survey)
    choices: list[Choice] = field(default_factory=list)  # one for each saved page of the job
    failure: str = ""
