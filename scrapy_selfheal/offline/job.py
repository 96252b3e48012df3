"""What the child process is asked to do, and what it tells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ..data.bodies import is_json
from ..reads.model import Call, Read
from ..values.packing import is_blank, unpack_item

TIME_LIMIT = 60.0  # seconds


class JobFailed(Exception):
    """The spider cannot be run. The message names the cause."""


@dataclass(frozen=True)
class TrialPage:
    """A page for a callback."""

    url: str  # one that is not absolute is made up, and is joined to the job's site
    html: str
    request: Mapping[str, Any] = field(default_factory=dict)  # as `stored_request` gives it
    encoding: str = "utf-8"  # of the response's body
    time: datetime | None = None  # at which a crawl met it

    @property
    def status(self) -> int:
        return int(self.request.get("status", 200))

    @property
    def content_type(self) -> str:
        """As the site gave it, which may be not at all. For a page that was stored without it, the usual one."""
        usual = "application/json" if self.is_json else f"text/html; charset={self.encoding}"
        return str(self.request.get("content_type", usual))

    @property
    def is_json(self) -> bool:
        return is_json(self.html)

    @property
    def body_encoding(self) -> str:
        """JSON may be in UTF-8 whatever it declares."""
        return str(self.request.get("body_encoding", self.encoding))

    @property
    def body(self) -> bytes:
        return self.html.encode(self.body_encoding, "xmlcharrefreplace")


@dataclass(frozen=True)
class Job:
    """A run of one spider on some pages."""

    spider: str
    arguments: Mapping[str, str]
    settings: Mapping[str, Any]  # on top of the project's
    pages: Sequence[TrialPage] = ()
    site: str = ""  # a URL; by default the spider's first start URL
    uses_cache: bool = False  # crawl the HTTP cache from the start URLs, in place of any pages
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

    @property
    def has_values(self) -> bool:
        return not is_blank(unpack_item(self.items))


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
    failure: str = ""
