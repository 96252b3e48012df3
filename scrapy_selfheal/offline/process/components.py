"""The two middlewares of the child process: one hands out the pages, and one takes what the callbacks give."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus
from inspect import signature
from math import inf
from time import monotonic
from traceback import extract_tb
from typing import Any, Self
from urllib.parse import urljoin

from itemadapter import ItemAdapter
from parsel import Selector
from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, JsonResponse, Response, TextResponse
from scrapy.responsetypes import responsetypes
from scrapy.spiders import Rule
from scrapy.utils.defer import deferred_from_coro

from ...api.documents import is_url
from ...crawl.compat import compiled_rules
from ...crawl.item_classes import CannotMake
from ...crawl.items import CONTAINERS, build, snapshot
from ...crawl.making_requests import spider_method
from ...crawl.requests import (
    NO_ADDRESS,
    SourcePage,
    callback_name,
    request_values,
    spider_context,
    stored_request,
    with_body,
)
from ...crawl.responses import OPT_OUT, page_type_name
from ...crawl.restored_responses import FLAG
from ...crawl.source import SpiderSource
from ...crawl.waiting import GLANCE, Event
from ...learning.recorded_pages import recorded_request
from ...privacy import masked, secrets_among
from ...reads.recorder import Recording, running_calls
from ...values.packing import pack_item, unpack_item
from ..callbacks.choosing import CallbackChooser
from ..callbacks.survey import survey_of
from ..guarding.project_code import ProjectCode
from ..guarding.scratch import Scratch
from ..guarding.time_limit import TimeLimit
from ..job import Job, Outcome, SavedPage, Survey, TrialPage, TrialResult
from .clock import Clock
from .starting import set_up

RUN_SETTING = "OFFLINE_RUN"  # the setting that holds it
_NUMBER = "_offline_page"  # in a request's meta: the number of its page, and its URL
_MOST_CACHED = 200  # pages of one callback; far fewer are learned from
# A spider may have no end of start requests, or wait between them for as long as it lives.
_MOST_STARTS = 50_000
_LONGEST_START = 5.0  # seconds after the first request
_MOST_ERRBACKS = 1000  # that hear of pages which the cache lacks; each may ask for another
_MOST_LOOKUPS = 500_000  # after so many, a page that the cache lacks no longer counts as getting on
_MOST_LINES = 3  # of a traceback, the innermost ones
_TRIED_AT_ONCE = 20  # pages; every open recording hears each query
_NO_SITE = "it has no start URL to tell the site of the saved pages by; name one, as SPIDER/CALLBACK@SITE"
_TIME_TO_CLOSE = 10  # in time limits, as all that the pages have taught is learned then


@dataclass
class Run:
    """What the parts of the child process share."""

    job: Job
    code: ProjectCode
    time_limit: TimeLimit
    clock: Clock
    tell_page: Callable[[], object]  # for the progress bar
    pages: list[TrialPage]  # those of the job, and those that have been tried since
    outcome: Outcome = field(default_factory=Outcome)
    secrets: set[str] = field(default_factory=set)  # of the spider's arguments, settings and attributes
    recordings: list[Recording] = field(default_factory=list)  # that are still open

    @property
    def scratch(self) -> Scratch:
        return self.code.scratch

    def lines_of(self, error: BaseException) -> list[str]:
        """The project's lines through which an error came, each with its place. One mostly names the field."""
        frames = extract_tb(error.__traceback__)
        placed = ((self.code.first_place([(frame.filename, frame.lineno or 0)]), frame.line) for frame in frames)
        return [masked(f"{place}: {line}", self.secrets) for place, line in placed if place][-_MOST_LINES:]

    def describe(self, error: BaseException) -> str:
        """An error of the project's code in words, masked, as it may quote a secret without its name."""
        return masked(self.scratch.with_real_paths(f"{type(error).__name__}: {error}"), self.secrets)

    def __deepcopy__(self, memo: object) -> Self:
        """Scrapy copies its settings."""
        return self


class _Component:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._run: Run = crawler.settings[RUN_SETTING]
        self._job: Job = self._run.job
        self._outcome: Outcome = self._run.outcome

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


class _RecordingWithCalls(Recording):
    def __init__(self, response: Response, result: TrialResult, scratch: Scratch) -> None:
        super().__init__(response.url, partial(str, response.text))
        self._scratch = scratch
        result.reads, self._calls, self._widths = self.reads, result.calls, result.widths

    def note(self, selector: Selector, xpath: str, variables: Mapping[str, Any], results: list[Selector]) -> int | None:
        if (key := super().note(selector, xpath, variables, results)) is not None:
            calls = (call._replace(file=self._scratch.with_real_paths(call.file)) for call in running_calls())
            self._calls.setdefault(key, set()).add(tuple(calls))
            self._widths[key] = max(self._widths.get(key, 0), len(results))
        return key


class Pages(_Component):
    """The downloader middleware. It answers with the job's pages, or lets the cache answer."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._cached: Counter[str] = Counter()  # by callback
        self._requests = 0

    def process_request(self, request: Request, spider: Spider | None = None) -> Response | None:
        self._requests += 1
        # A spider that goes on scheduling requests by itself must run out of time.
        if self._requests <= (_MOST_LOOKUPS if self._job.uses_cache else len(self._run.pages)):
            self._run.time_limit.renew()
        if not self._job.uses_cache:
            return self._page_of_job(request)
        assert self._crawler.spider
        if self._requests - self._cached.total() > _MOST_ERRBACKS:
            request.errback = None
        if self._cached[callback_name(request, self._crawler.spider)] >= _MOST_CACHED:
            raise IgnoreRequest
        self._opt_out_if_listed(request, request.url)
        return None

    def _page_of_job(self, request: Request) -> Response:
        number, url = request.meta.get(_NUMBER, (0, None))
        if url != request.url:  # the spider has made this request
            raise IgnoreRequest
        self._opt_out_if_listed(request, number)
        page = self._run.pages[number]
        headers = {"Content-Type": page.content_type} if page.content_type else {}
        kind = _response_class(page)
        return kind(request.url, page.status, headers, page.body, encoding=page.encoding, request=request)

    def _opt_out_if_listed(self, request: Request, page: int | str) -> None:
        if page in self._job.not_learned:
            request.meta[OPT_OUT] = True

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        assert self._crawler.spider
        if self._job.uses_cache:
            self._cached[callback_name(request, self._crawler.spider)] += 1
            request.meta[_NUMBER] = (len(self._outcome.results), request.url)
            self._outcome.results.append(TrialResult())
        result = self._outcome.results[request.meta[_NUMBER][0]]
        result.url, result.page_type = request.url, page_type_name(request, response, self._crawler.spider)
        result.restored = response.text if FLAG in response.flags else ""
        if self._job.records_reads:
            self._run.recordings.append(_RecordingWithCalls(response, result, self._run.scratch))
        self._run.tell_page()
        return response


class ResultCollector(_Component):
    """The spider middleware next to the engine. It requests the job's pages, and notes what their callbacks give."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._outcome.results = [TrialResult() for _ in self._job.pages]
        self._done: dict[int, Event] = defaultdict(Event)  # by a page's number
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._raised, signals.spider_error)
        crawler.signals.connect(self._idle, signals.spider_idle)

    def _opened(self, spider: Spider) -> None:
        self._spider, self._source, outcome = spider, SpiderSource(spider), self._outcome
        self._run.secrets |= secrets_among(spider_context(spider)) | secrets_among(self._crawler.settings)
        outcome.code, outcome.names = self._source.code.fingerprint, self._source.code.names
        outcome.arguments, outcome.secrets = self._source.code.arguments, frozenset(self._run.secrets)
        outcome.files, outcome.former_code = self._source.files, self._source.former_fingerprint
        paths = ((name, getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items()))
        outcome.paths = {name: self._run.scratch.with_real_paths(path) for name, path in paths if isinstance(path, str)}
        outcome.link_patterns = [_allowed_patterns(rule) for rule in compiled_rules(spider)]
        outcome.survey = survey_of(spider)

    def _idle(self) -> None:
        self._run.time_limit.renew(_TIME_TO_CLOSE)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        if self._job.surveys:
            await self._survey(start)
        elif self._job.uses_cache:
            async for request in _first_of(start):
                yield request
        else:
            for request in await self._requests_for_pages(start):
                number, _ = request.meta[_NUMBER]
                yield request
                if self._job.page_by_page:
                    await self._done[number].wait()

    async def _survey(self, start: AsyncIterator[Any]) -> None:
        outcome, survey = self._outcome, self._outcome.survey
        survey.starts = [_noted(request) async for request in _first_of(start) if isinstance(request, Request)]
        try:
            if self._job.saved_pages:
                outcome.choices = await CallbackChooser(self._saved_pages(survey), survey, self._run_pages).choose()
        except CannotMake as error:
            outcome.failure = str(error)
        outcome.results = []

    def _saved_pages(self, survey: Survey) -> list[SavedPage]:
        """The job's saved pages, with absolute addresses."""
        if not survey.starts and not survey.callbacks:
            raise CannotMake("it has no start request, and names no callback; name one, as SPIDER/CALLBACK")
        base = self._job.site or next((request["url"] for request in survey.starts), "")
        if not base and not all(is_url(page.url) for _, page in self._job.saved_pages):
            raise CannotMake(_NO_SITE)
        return [SavedPage(name, replace(page, url=urljoin(base, page.url))) for name, page in self._job.saved_pages]

    async def _run_pages(self, pages: Sequence[TrialPage]) -> list[TrialResult]:
        """What their callbacks make of some more pages."""
        assert self._crawler.engine
        first = len(self._run.pages)
        self._run.pages += pages
        self._outcome.results += [TrialResult() for _ in pages]
        for batch in range(first, len(self._run.pages), _TRIED_AT_ONCE):
            numbers = list(filter(self._can_have, range(len(self._run.pages))[batch : batch + _TRIED_AT_ONCE]))
            for number in numbers:
                request = self._request(number, self._run.pages[number], "")
                self._crawler.engine.crawl(request.replace(errback=lambda failure: self._end(failure.request.meta)))
            for number in numbers:
                await self._done[number].wait()
            while self._run.recordings:
                self._run.recordings.pop().close()
        return self._outcome.results[first:]

    async def _requests_for_pages(self, start: AsyncIterator[Any]) -> list[Request]:
        pages, base = self._job.pages, self._job.site
        try:
            if not base and not all(is_url(page.url) for page in pages):
                base = await _first_url(start)
            else:
                await set_up(self._spider, start)
            return [self._request(number, page, base) for number, page in enumerate(pages) if self._can_have(number)]
        except CannotMake as error:
            self._outcome.failure = str(error)
            return []

    @property
    def _takes_pages_apart(self) -> bool:
        """Whether a callback that is gone, or that closes the spider, fails only its own pages."""
        return self._job.page_by_page or self._job.surveys

    def _can_have(self, number: int) -> bool:
        """Whether the spider has a page's callback."""
        try:
            spider_method(self._spider, self._run.pages[number].request.get("callback"))
        except CannotMake as error:
            if not self._takes_pages_apart:
                raise
            self._outcome.results[number] = TrialResult(error=str(error), lacks_callback=True)
            return False
        return True

    def _request(self, number: int, page: TrialPage, base: str) -> Request:
        given = self._sent_with(page.request)
        callback, arguments = spider_method(self._spider, page.request.get("callback")), given.get("cb_kwargs", {})
        if not self._injects:
            for name in _required_arguments(callback or self._spider.parse):
                arguments.setdefault(name, None)
        url, method = urljoin(base, page.url), page.request.get("method", "GET")
        request = Request(url, callback, method, cb_kwargs=arguments, priority=-number, dont_filter=True)
        request.meta.update({**given.get("meta", {}), _NUMBER: (number, request.url)})
        if not page.has_address:
            request.meta[NO_ADDRESS] = True
        if page.status != HTTPStatus.OK:
            request.meta["handle_httpstatus_list"] = [page.status]
        return request

    def _sent_with(self, stored: Mapping[str, Any]) -> Any:
        """The `meta` and `cb_kwargs` of a stored request, in those of their classes that the project still has."""
        classes = {}
        for path, name in stored.get("classes", {}).items():
            if found := CONTAINERS.get(name) or self._source.item_class(name):
                classes[path] = found
        return build(unpack_item(stored.get("values", {})), classes)

    @property
    def _injects(self) -> bool:
        """Whether scrapy-poet fills in the arguments that a request leaves out."""
        return "scrapy_poet" in str(list(self._crawler.settings["DOWNLOADER_MIDDLEWARES"]))

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        if self._job.page_by_page and _NUMBER in response.meta:
            self._run.clock.set(self._job.pages[response.meta[_NUMBER][0]].time)

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> list[Any] | None:
        """A callback that closes the spider must not keep the other pages from being tested."""
        if self._takes_pages_apart and isinstance(exception, CloseSpider):
            self._end(response.meta)
            return []
        self._result_for(response).error_lines = self._run.lines_of(exception)
        return None

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        noted, source = self._result_for(response), SourcePage(response, self._spider)
        async for thing in result:
            if isinstance(thing, Request):
                noted.requests.append(_noted(thing))
                if self._job.page_by_page and not source.is_repeated_by(thing):
                    link = recorded_request(with_body(request_values(thing), thing), response.text)
                    noted.links.setdefault(source.output_name(thing), []).append(link)
                if noted.url in self._job.not_learned:  # a callback may hand on its whole meta
                    thing.meta.pop(OPT_OUT, None)
                if self._job.uses_cache:
                    yield thing
            elif ItemAdapter.is_item(thing):
                noted.items.append(pack_item(snapshot(thing)))
        self._end(response.meta)

    def _raised(self, failure: Any, response: Response) -> None:
        self._result_for(response).error = self._run.describe(failure.value)
        self._end(response.meta)

    def _end(self, meta: Mapping[str, Any]) -> None:
        if _NUMBER in meta:
            self._done[meta[_NUMBER][0]].set()

    def _result_for(self, response: Response) -> TrialResult:
        return self._outcome.results[response.meta[_NUMBER][0]] if _NUMBER in response.meta else TrialResult()


def _noted(request: Request) -> dict[str, Any]:
    method = {} if request.method == "GET" else {"method": request.method}
    return stored_request(request) | {"url": request.url, "body": request.body} | method


async def _first_of(start: AsyncIterator[Any]) -> AsyncIterator[Any]:
    """As much of a spider's start as comes soon after its first request. It is read ahead of the crawl."""
    things: deque[Any] = deque()
    ended, deadline = Event(), inf

    async def read_ahead() -> None:
        nonlocal deadline
        try:
            for _ in range(_MOST_STARTS):
                things.append(await anext(start))
                deadline = min(deadline, monotonic() + _LONGEST_START)
                if monotonic() > deadline:
                    break
        finally:
            ended.set()

    # It may raise as it needs the network, and its callbacks do not.
    deferred_from_coro(read_ahead()).addErrback(lambda _: None)
    while things or not (ended.is_set or monotonic() > deadline):
        if things:
            yield things.popleft()
        else:
            await ended.wait(GLANCE)


def _response_class(page: TrialPage) -> type[TextResponse]:
    """The class that Scrapy gives a page's content type. Where that tells nothing, the text does."""
    declared = responsetypes.from_content_type(page.content_type)
    if issubclass(declared, TextResponse):
        return declared
    return JsonResponse if page.is_json else HtmlResponse


def _allowed_patterns(rule: Rule) -> list[str]:
    return [allowed.pattern for allowed in getattr(rule.link_extractor, "allow_res", ())]


def _required_arguments(callback: Callable[..., Any]) -> list[str]:
    """The names of the arguments that a callback needs beside the response."""
    parameters = list(signature(callback).parameters.values())[1:]
    named = (parameter for parameter in parameters if not str(parameter).startswith("*"))
    return [parameter.name for parameter in named if parameter.default is parameter.empty]


async def _first_url(start: AsyncIterator[Any]) -> str:
    async for request in start:
        if isinstance(request, Request):
            return request.url
    raise CannotMake(_NO_SITE)
