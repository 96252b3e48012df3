"""Finds the callback that each saved page is for, by trying them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..values.packing import Item, is_blank, unpack_item
from .job import Job, TrialPage, TrialResult
from .parent import run

_MOST_CALLBACKS = 12  # that are tried, as each is run on every page
_LINKS_ALONE = 0.6  # the share of an item's fields that says as much for a callback as links to follow do

StoredRequest = Mapping[str, Any]  # as `stored_request` gives it


def with_callbacks(job: Job, pages: Sequence[TrialPage], advance: Callable[[], None]) -> list[TrialPage]:
    """Each page with a request for the callback that makes most of it.

    Every page is tried on the first callback, then on those that its requests name, and so on.
    """
    trials = _Trials(job, pages, advance)
    waiting: dict[str, StoredRequest] = {_callback_of({}): {}}
    while waiting and len(trials.scores) < _MOST_CALLBACKS:
        requests = trials.try_callbacks(waiting)
        waiting = {name: request for request in requests if (name := _callback_of(request)) not in trials.scores}
    return [replace(page, request=trials.best_request(number)) for number, page in enumerate(pages)]


class _Trials:
    def __init__(self, job: Job, pages: Sequence[TrialPage], advance: Callable[[], None]) -> None:
        self._job, self._pages, self._advance = job, pages, advance
        self.scores: dict[str, list[float]] = {}  # by callback, for each page
        self._tried_with: dict[str, StoredRequest] = {}  # by callback
        self._links: dict[str, StoredRequest] = {}  # by URL

    def try_callbacks(self, requests: Mapping[str, StoredRequest]) -> list[StoredRequest]:
        """Run these callbacks on every page. Returns the requests that they make."""
        pages = [replace(page, request=request) for request in requests.values() for page in self._pages]
        results, count = run(replace(self._job, pages=pages), self._advance).results, len(self._pages)
        for number, callback in enumerate(requests):
            self.scores[callback] = _scores(results[number * count : (number + 1) * count])
        self._tried_with |= requests
        made: list[StoredRequest] = [request for result in results for request in result.requests]
        self._links = {request["url"]: request for request in made} | self._links
        return made

    def best_request(self, number: int) -> StoredRequest:
        """The spider's own link to a page comes first, as it has that page's `meta` and arguments."""
        callback = max(self.scores, key=lambda name: self.scores[name][number])
        link = self._links.get(self._pages[number].url)
        return link if link and _callback_of(link) == callback else self._tried_with[callback]


def _callback_of(request: StoredRequest) -> str:
    """The rules of a CrawlSpider share one method, so the name has the rule too."""
    rule = request.get("values", {}).get("meta", {}).get("rule", "")
    return f"{request.get('callback') or 'parse'} {rule}"


def _scores(results: Sequence[TrialResult]) -> list[float]:
    """How well a callback reads each page. A loader leaves empty fields out, so the fullest item is the measure."""
    most_keys = max((len(item) for result in results for item in result.items), default=0)
    return [_score(result, max(most_keys, 1)) for result in results]


def _score(result: TrialResult, most_keys: int) -> float:
    if result.error:
        return 0
    fill = max(map(_count_values, unpack_item(result.items)), default=0) / most_keys
    return max(fill, _LINKS_ALONE) if result.requests else fill


def _count_values(item: Item) -> int:
    return sum(not is_blank(value) for value in item.values())
