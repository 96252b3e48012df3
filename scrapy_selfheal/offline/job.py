"""What the child process is asked to do, what it tells, and how it is started."""

from __future__ import annotations

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..reads.model import Call, Read


class JobFailed(Exception):
    """The spider cannot be started. The message names the cause."""


@dataclass(frozen=True)
class Visit:
    """A page for a callback."""

    url: str  # one that is not absolute is made up, and is joined to the job's site
    html: str
    request: Mapping[str, Any] = field(default_factory=dict)  # as `stored_request` gives it


@dataclass(frozen=True)
class Job:
    spider: str
    arguments: Mapping[str, str]
    settings: Mapping[str, Any]  # on top of the project's
    visits: Sequence[Visit] = ()
    site: str = ""  # a URL; by default the spider's first start URL
    uses_cache: bool = False  # crawl the HTTP cache from the start URLs, in place of any visits
    store: str | None = None  # a directory; None runs the spider without the add-on
    records_reads: bool = False
    sources: Mapping[str, bytes] = field(default_factory=dict)  # by path: what is imported in place of these files
    spider_files: Sequence[str] = ()  # where to look for a spider that the project does not list


@dataclass
class Visited:
    """What a callback made of a page."""

    restored: str = ""  # the page as the callback got it, if that is not the real one
    items: list[dict[str, Any]] = field(default_factory=list)  # packed
    requests: list[dict[str, Any]] = field(default_factory=list)  # as `stored_request` gives them, with URL and body
    error: str = ""
    reads: dict[int, Read] = field(default_factory=dict)
    calls: dict[int, set[tuple[Call, ...]]] = field(default_factory=dict)  # by read, each way in which it was made


@dataclass
class Outcome:
    pages: list[Visited] = field(default_factory=list)  # one for each visit, or for each page of the cache
    code: str = ""  # the spider's fingerprint
    names: frozenset[str] = frozenset()  # its strings and identifiers
    files: dict[str, int] = field(default_factory=dict)  # as `State` has them
    paths: dict[str, str] = field(default_factory=dict)  # of the imported modules, by name
    link_patterns: list[list[str]] = field(default_factory=list)  # by rule of a CrawlSpider
    failure: str = ""


def run(job: Job, advance: Callable[[], None] = lambda: None) -> Outcome:
    """`advance` is called for each page. Raises `JobFailed`."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps((sys.path, job)))
        command = [sys.executable, "-m", f"{__package__}.child", str(exchange)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as child:
            assert child.stdout
            while child.stdout.read(1):
                advance()
        outcome = pickle.loads(exchange.read_bytes())
        if not isinstance(outcome, Outcome):
            log.seek(0)
            last = log.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
            outcome = Outcome(failure=last or f"its process ended with {child.returncode}")
    if outcome.failure:
        raise JobFailed(f"Cannot run the spider {job.spider}: {outcome.failure}")
    return outcome
