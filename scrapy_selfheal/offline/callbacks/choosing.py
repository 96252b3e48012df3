"""Finds the callback that reads each saved page. It runs in the child process.

The pages are crawled as if they were the site: from the start requests, and along the links that the callbacks follow.
That gives a page its callback, its address and what its request sends along. Those that no link leads to are tried on
every callback.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...model.known import HAS_ADDRESS
from ...page.urls import is_next_address
from ...values.packing import Item, is_blank, unpack_item
from ..job import Choice, SavedPage, StoredRequest, Survey, TrialPage, TrialResult
from .linked_pages import Link, LinkedPages, links_of, sole_pairs

RunPages = Callable[[Sequence[TrialPage]], Awaitable[list[TrialResult]]]

# How well a callback reads a page goes from 0 to 1, which is for its fullest item.
_FEW_LINKS, _MOST_LINKS = 0.5, 0.9  # for one link to follow, and for as many as on any page
_LEAST_FIT = 0.4  # below it, a page only has a heading or the like in common with the callback's own


class _Trial(NamedTuple):
    """One callback on one page."""

    request: StoredRequest
    result: TrialResult
    fit: float


class _Gain(NamedTuple):
    """What a callback gives on a page, beyond what it gives on an empty one."""

    fields: int  # of its fullest item
    links: int


class CallbackChooser:
    """Gives each saved page to a callback, by running the spider on the pages."""

    def __init__(self, pages: Sequence[SavedPage], survey: Survey, run_pages: RunPages) -> None:
        self._pages, self._linked = [saved.page for saved in pages], LinkedPages(pages)
        self._survey, self._run_pages = survey, run_pages
        self._chosen: dict[int, Choice] = {}
        self._trials: dict[int, list[_Trial]] = {}  # of the pages that the start requests did not lead to
        self._links: list[Link] = []  # all that have been followed
        self._seen: dict[str, StoredRequest] = {}  # by callback: the first request that the spider has made for it
        self._asked: Counter[str] = Counter()  # by callback: how many requests it has made

    @property
    def _waiting(self) -> list[int]:
        return [number for number in range(len(self._pages)) if number not in self._chosen]

    async def choose(self) -> list[Choice]:
        """One choice for each page, in the order of the pages."""
        await self._follow(self._noted(Link(request, is_start=True) for request in self._survey.starts))
        self._trials = trials = await self._try_every_callback()
        await self._follow(list(self._links))
        # Lists first, as their links may lead to the other pages.
        for number in sorted(trials, key=lambda number: -max(len(trial.result.requests) for trial in trials[number])):
            if number not in self._chosen:
                best = max(trials[number], key=self._rank)
                await self._take(number, best)
        return [self._chosen[number] for number in range(len(self._pages))]

    async def _take(self, number: int, trial: _Trial) -> None:
        page = _with_request(self._pages[number], trial.request)
        is_stray = trial.fit < _LEAST_FIT and trial.result.has_values_or_requests
        self._chosen[number] = Choice(page.url, page.request, self._survey.name_of(trial.request), is_stray)
        if not is_stray:
            await self._follow(self._noted(links_of(page, trial.result.requests)))

    def _rank(self, trial: _Trial) -> tuple[float, bool, int]:
        """Of callbacks that read a page equally well, one without a page gets it, or else the one most asked for."""
        name = self._survey.name_of(trial.request)
        has_page = any(choice.callback == name for choice in self._chosen.values())
        return trial.fit, trial.fit > 0 and not has_page, self._asked[name]

    async def _follow(self, links: list[Link]) -> None:
        """Give pages to the links that lead to them, and go on from those pages."""
        while links and self._waiting:
            answered = {choice.url for choice in self._chosen.values() if choice.request.get(HAS_ADDRESS, True)}
            open_links = [link for link in links if link.url not in answered]
            paired = self._linked.pair(open_links, self._waiting)
            pages = []
            for number, link in (self._pair_by_paging(open_links, paired) | paired).items():
                page = _with_request(self._pages[number], link.request)
                pages.append(page := replace(page, url=link.url, request={**page.request, HAS_ADDRESS: True}))
                self._chosen[number] = Choice(page.url, page.request, self._survey.name_of(link.request))
            results = zip(pages, await self._run_pages(pages), strict=True)
            links = self._noted(link for page, result in results for link in links_of(page, result.requests))

    def _noted(self, links: Iterable[Link]) -> list[Link]:
        new = list(links)
        self._links += new
        for link in new:
            name = self._survey.name_of(link.request)
            self._seen.setdefault(name, link.request)
            self._asked[name] += 1
        return new

    def _pair_by_paging(self, links: Sequence[Link], paired: Mapping[int, Link]) -> dict[int, Link]:
        """A page of a list that leads to the third page is the second."""
        free = {link.url: link for link in links if link not in paired.values()}
        unknown = [n for n in self._waiting if n in self._trials and n not in paired and not self._pages[n].has_address]
        pairs = {(number, url) for number in unknown for url in self._addresses_before_next(number, free)}
        return {number: free[url] for number, url in sole_pairs(pairs)}

    def _addresses_before_next(self, number: int, links: Mapping[str, Link]) -> Iterator[str]:
        """Those of some links that come just before an address which a page's best callbacks ask for."""
        made_up, best = self._pages[number].url, max(trial.fit for trial in self._trials[number])
        for trial in self._trials[number]:
            if trial.fit < best:
                continue
            onward = [request["url"].removeprefix(made_up) for request in trial.result.requests]
            for url in self._addresses_for(self._survey.name_of(trial.request), links):
                if any(is_next_address(url, url, other) for other in onward):
                    yield url

    def _addresses_for(self, callback: str, links: Mapping[str, Link]) -> list[str]:
        return [url for url, link in links.items() if self._survey.name_of(link.request) == callback]

    async def _try_every_callback(self) -> dict[int, list[_Trial]]:
        """For each page that waits. A callback is tried with a request that the spider has made, if one is found."""
        trials: dict[int, list[_Trial]] = {number: [] for number in self._waiting}
        named = {callback.name: callback.request for callback in self._survey.callbacks}
        tried: set[str] = set()
        while trials and (name := next((name for name in [*self._seen, *named] if name not in tried), None)):
            tried.add(name)
            for number, trial in zip(trials, await self._try(name, self._seen.get(name) or named[name]), strict=True):
                trials[number].append(trial)
                for request in trial.result.requests:
                    self._seen.setdefault(self._survey.name_of(request), request)
        return trials

    async def _try(self, name: str, request: StoredRequest) -> list[_Trial]:
        """One callback on the pages that wait. Those that links have given it show what it can make of a page."""
        waiting = [_with_request(self._pages[number], request) for number in self._waiting]
        given = [choice.of(self._pages[number]) for number, choice in self._chosen.items() if choice.callback == name]
        empty = replace(waiting[0], html="<html></html>")
        on_empty, *results = await self._run_with_any_address([empty, *waiting, *given])
        gains = [_gain(result, on_empty) for result in results]
        most = _Gain(max(gain.fields for gain in gains), max(gain.links for gain in gains))
        return [
            _Trial(request, result, _fit(result, gain, most) if self._may_have(name, page) else 0)
            for page, result, gain in zip(waiting, results, gains, strict=False)
        ]

    async def _run_with_any_address(self, pages: Sequence[TrialPage]) -> list[TrialResult]:
        """A callback may raise at a made-up address. That of its request shows whether the page is for it."""
        results = await self._run_pages(pages)
        borrowing = {
            number: replace(page, url=page.request["url"])
            for number, page in enumerate(pages)
            if results[number].error and not page.has_address and "url" in page.request
        }
        for number, result in zip(borrowing, await self._run_pages(list(borrowing.values())), strict=True):
            results[number] = result
        return results

    def _may_have(self, name: str, page: TrialPage) -> bool:
        """A rule may allow only some addresses."""
        rules = [callback for callback in self._survey.callbacks if callback.name == name]
        return not page.has_address or not rules or any(rule.allows(page.url) for rule in rules)


def _with_request(page: TrialPage, request: StoredRequest) -> TrialPage:
    return replace(page, request={**request, **page.request})


def _gain(result: TrialResult, on_empty: TrialResult) -> _Gain:
    """A field or a link that needs no page, such as the page's own address, shows nothing."""
    if result.error:
        return _Gain(0, 0)
    anyway = set[str]().union(*map(_filled, unpack_item(on_empty.items)))
    fields = max((len(_filled(item) - anyway) for item in unpack_item(result.items)), default=0)
    return _Gain(fields, max(len(result.requests) - len(on_empty.requests), 0))


def _filled(item: Item) -> set[str]:
    return {key for key, value in item.items() if not is_blank(value)}


def _fit(result: TrialResult, gain: _Gain, most: _Gain) -> float:
    by_items = gain.fields / (most.fields or 1)
    by_links = _FEW_LINKS + (_MOST_LINKS - _FEW_LINKS) * gain.links / most.links if gain.links else 0
    if len(result.items) == 1 and by_items >= _LEAST_FIT:
        by_items = max(by_items * (1 - _share_of_repeats(result)), _LEAST_FIT)
    return max(by_items, by_links)


def _share_of_repeats(result: TrialResult) -> float:
    """Of the queries that a callback takes one result of, those that give more, as they do on a list of teasers."""
    widths = [width for key, width in result.widths.items() if width and _takes_one(result, key)]
    return sum(width > 1 for width in widths) / (len(widths) or 1)


def _takes_one(result: TrialResult, key: int) -> bool:
    return result.reads[key].takes_first or result.reads[key].is_loaded
