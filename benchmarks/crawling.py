"""Real Scrapy crawls of a case's pages, answered from memory."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import CrawlerRunner
from scrapy.http import HtmlResponse
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from scrapy.utils.reactor import install_reactor

from .cases import select_items
from .generator import Case, Page

QUIET = dict.fromkeys(("LOG_ENABLED", "METAREFRESH_ENABLED", "TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED"), False)


@dataclass
class Crawled:
    items: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by URL
    seconds: float = 0.0  # of CPU, in all threads


class CaseSpider(Spider):
    name = "case"
    case: Case
    pages: Sequence[Page]
    side: str

    async def start(self) -> Any:
        for number, page in enumerate(self.pages):
            yield Request(page.url, priority=-number, dont_filter=True, meta={"number": number})

    def parse(self, response: Any) -> Any:
        yield from select_items(self.case, self.side, response.selector)


class Memory:
    """A downloader middleware that leaves nothing to download."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Any) -> Memory:
        return cls(crawler)

    def process_request(self, request: Request, spider: Any = None) -> HtmlResponse:
        return HtmlResponse(request.url, body=self._crawler.spider.pages[request.meta["number"]].body, request=request)


async def crawl(case: Case, pages: Sequence[Page], store: str | None, side: str = "before", **settings: Any) -> Crawled:
    """With the selectors of one side, and with the add-on if there is a store."""
    runner = CrawlerRunner(
        {
            "ADDONS": {"scrapy_selfheal.Addon": 100} if store else {},
            "SELFHEAL_STORE": store,
            "DOWNLOADER_MIDDLEWARES": {Memory: 1},
            "CONCURRENT_REQUESTS": 1,
            **QUIET,
            **settings,
        }
    )
    result = Crawled()

    def on_item(item: dict[str, Any], response: Any) -> None:
        result.items.setdefault(response.url, []).append(item)

    crawler = runner.create_crawler(CaseSpider)
    crawler.signals.connect(on_item, signals.item_scraped)
    started = time.process_time()
    await maybe_deferred_to_future(runner.crawl(crawler, case=case, pages=pages, side=side))
    result.seconds = time.process_time() - started
    return result


def run(main: Callable[[], Awaitable[None]]) -> None:
    """Run a coroutine function that crawls, and exit."""
    install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    from twisted.internet.task import react

    logging.getLogger("scrapy_selfheal").setLevel(logging.ERROR)
    react(lambda _: deferred_from_coro(main()))
