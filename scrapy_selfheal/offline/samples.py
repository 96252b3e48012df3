"""What it takes to run a callback on a stored page again, and what the callback gave on it in its crawl."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from ..outputs import DICTS
from ..store.state import Layout
from ..wrapper.samples import Sample, SampleLabels
from .job import StoredRequest, TrialPage


def trial_page(sample: Sample, request: StoredRequest, default_time: str = "") -> TrialPage:
    """A stored page as the site gave it. `default_time` is for one that was stored without the time of its crawl."""
    html, encoding = sample.uncorrected or sample.html, str(request.get("encoding", "utf-8"))
    return TrialPage(sample.labels.url, html, request, encoding, _moment_of(sample.time or default_time))


def _moment_of(stored: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(stored)
    return None


def records_in(labels: SampleLabels) -> dict[str, list[dict[str, Any]]]:
    """The packed items and requests that a page gave, by the name of their output."""
    first = next(iter(labels.outputs), DICTS)
    return ({first: labels.items} if labels.items else {}) | labels.given


def files_with_reads(layouts: Iterable[Layout]) -> list[str]:
    """The source files in which the layouts' queries were made. A spider that no project lists is sought there."""
    return list(dict.fromkeys(read.file for layout in layouts for read in layout.reads))
