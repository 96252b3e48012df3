"""Real Scrapy crawls of a case's pages, answered from memory."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha1
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import CrawlerRunner
from scrapy.http import HtmlResponse, JsonResponse, TextResponse
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from scrapy.utils.reactor import install_reactor

from .cases import select_items
from .generator import Case, Page

PROVENANCE = "_healed"
QUIET = dict.fromkeys(("LOG_ENABLED", "METAREFRESH_ENABLED", "TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED"), False)


@dataclass
class Crawled:
    items: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by URL
    provenance: dict[str, list[dict[str, Any] | None]] = field(default_factory=dict)  # of each of them
    seconds: float = 0.0  # of CPU, in all threads


class CaseSpider(Spider):
    name = "case"
    select: Callable[[Any], list[dict[str, Any]]]  # an argument, so that its helpers do not count as parsing values
    pages: Sequence[Page]
    texts: dict[str, str] | None  # by token, for a spider that computes its values

    async def start(self) -> Any:
        for number, page in enumerate(self.pages):
            yield Request(page.url, priority=-number, dont_filter=True, meta={"number": number})

    def parse(self, response: Any) -> Any:
        for item in self.select(response):
            yield item if self.texts is None else _mapped(item, self._token)

    def _token(self, text: str) -> str:
        """What only the callback can make of a text."""
        token = sha1(text.encode("utf-8", "replace")).hexdigest()[:16]
        self.texts[token] = text
        return token


def _mapped(item: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    return {
        key: list(map(change, held)) if isinstance(held, list) else held and change(held) for key, held in item.items()
    }


class Memory:
    """A downloader middleware that leaves nothing to download."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Any) -> Memory:
        return cls(crawler)

    def process_request(self, request: Request, spider: Any = None) -> TextResponse:
        pages = self._crawler.spider.pages
        if request.meta.get("selfheal_recheck"):
            body = next((page.body for page in pages if page.url == request.url), None)
        else:
            body = pages[request.meta["number"]].body
        if body is None:
            return TextResponse(request.url, status=404, request=request)
        return (JsonResponse if body[:1] in (b"{", b"[") else HtmlResponse)(request.url, body=body, request=request)


async def crawl(
    case: Case, pages: Sequence[Page], store: str | None, side: str = "before", computed: bool = False, **settings: Any
) -> Crawled:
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
    result, texts = Crawled(), {} if computed else None

    def on_item(item: dict[str, Any], response: Any) -> None:
        result.provenance.setdefault(response.url, []).append(item.pop(PROVENANCE, None))
        values = _mapped(item, lambda token: texts.get(token, "not the callback's")) if computed else item
        result.items.setdefault(response.url, []).append(values)

    crawler = runner.create_crawler(CaseSpider)
    crawler.signals.connect(on_item, signals.item_scraped)
    started = time.process_time()
    select = partial(select_items, case, side)
    await maybe_deferred_to_future(runner.crawl(crawler, select=select, pages=pages, texts=texts))
    result.seconds = time.process_time() - started
    return result


def run(main: Callable[[], Awaitable[None]]) -> None:
    """Run a coroutine function that crawls, and exit."""
    install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    from twisted.internet.task import react

    logging.getLogger("scrapy_selfheal").setLevel(logging.ERROR)
    react(lambda _: deferred_from_coro(main()))
