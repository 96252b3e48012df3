"""Real crawls against a real server, inside the test process."""

import asyncio
import logging
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import CrawlerRunner
from scrapy.utils.reactor import install_reactor

QUIET = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_ENABLED": False,
    "ROBOTSTXT_OBEY": False,
    "RETRY_ENABLED": False,
    "DOWNLOAD_DELAY": 0,
}


@cache
def documented_stats():
    reference = (Path(__file__).parents[1] / "docs/reference.md").read_text("utf-8")
    section = reference.split("\n## Stats")[1].split("\n## ")[0]
    cells = re.findall(r"(?m)^\| (`[^|]*)\|", section)
    return {f"selfheal/{name}" for cell in cells for name in re.findall(r"`(.*?)`", cell)}


_RECHECK = "X-Recheck"


def mark_recheck(request):
    """So that a `Site` can tell it from the spider's requests."""
    if request.meta.get("selfheal_recheck"):
        request.headers[_RECHECK] = "1"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # a connection that does not fit is tried again only after a second


class Site:
    """Serves `pages`: by path, a body, or (status, content type, body), or a function that gives either.

    The body of a redirect is its address. A path in `changed` has that page once it has been served.
    """

    def __init__(self):
        self.pages = {}
        self.changed, self.served = {}, set()
        self.requested, self.rechecked = [], []  # paths, by the spider and by the add-on
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                (site.rechecked if self.headers.get(_RECHECK) else site.requested).append(self.path)
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                page = site.pages.get(self.path, (404, "text/html", "<h1>Not found</h1>"))
                page = site.changed.get(self.path, page) if self.path in site.served else page
                site.served.add(self.path)
                page = page() if callable(page) else page
                status, kind, body = page if isinstance(page, tuple) else (200, "text/html; charset=utf-8", page)
                self.send_response(status)
                if status in (301, 302):
                    self.send_header("Location", body)
                body = body.encode() if isinstance(body, str) else body
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Connection", "close")  # Twisted would reuse it, and retries only a GET
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def urls(self):
        return [self.url + path for path in self.pages]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class InTurn:
    """A spider middleware that makes each start request once the one before is answered, as a chain of links would."""

    def __init__(self, crawler):
        self._url, self._answered, self._last = None, asyncio.Event(), None
        crawler.signals.connect(self._note, signals.response_downloaded)
        crawler.signals.connect(self._note, signals.request_dropped)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def _note(self, request):
        if request.url == self._url:
            self._answered.set()

    async def process_start(self, start):
        async for request in start:
            if self._url:
                await self._answered.wait()
            self._url = request.url
            self._answered.clear()
            yield request

    async def process_spider_output(self, response, result, spider=None):
        """Scrapy 2.13 runs several callbacks side by side. A page that the add-on holds back is not waited for."""
        earlier, self._last = self._last, (started := asyncio.Event(), ended := asyncio.Event())
        if earlier:
            await earlier[0].wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(earlier[1].wait(), 0.5)
        started.set()
        try:
            async for thing in result:
                yield thing
        finally:
            ended.set()


@dataclass
class Result:
    items: list = field(default_factory=list)
    urls: list = field(default_factory=list)  # of each item's response
    records: list = field(default_factory=list)  # of every logger
    stats: dict = field(default_factory=dict)

    @property
    def dicts(self):
        return [ItemAdapter(item).asdict() for item in self.items]

    def messages(self, level=logging.INFO):
        """What the add-on logged, at a level or above."""
        ours = (record for record in self.records if record.name.startswith("scrapy_selfheal"))
        return [record.getMessage() for record in ours if record.levelno >= level]

    @property
    def warnings(self):
        return self.messages(logging.WARNING)


class Reactor:
    """Twisted cannot start twice, so one reactor serves every test, and runs only while a crawl does."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
        from twisted.internet import reactor

        self._reactor = reactor
        reactor.startRunning(installSignalHandlers=False)

    def crawl(self, spider, settings, connect=None, in_turn=False, **arguments):
        """Pages arrive in any order, unless they are asked for `in_turn`."""
        if in_turn:
            settings = settings | {"SPIDER_MIDDLEWARES": settings.get("SPIDER_MIDDLEWARES", {}) | {InTurn: 1}}
        result = Result()
        handler = logging.Handler()
        handler.emit = result.records.append

        def keep(item, response):
            result.items.append(item)
            result.urls.append(getattr(response, "url", None))

        async def run():
            runner = CrawlerRunner({**QUIET, **settings})
            crawler = runner.create_crawler(spider)
            crawler.signals.connect(keep, signals.item_scraped)
            crawler.signals.connect(mark_recheck, signals.request_reached_downloader)
            for signal, receiver in (connect or {}).items():
                crawler.signals.connect(receiver, signal)
            await asyncio.wait_for(runner.crawl(crawler, **arguments).asFuture(self.loop), 240)
            result.stats = crawler.stats.get_stats()

        logging.getLogger("scrapy_selfheal").setLevel(logging.INFO)
        logging.root.addHandler(handler)
        asyncio.set_event_loop(self.loop)
        try:
            self.loop.run_until_complete(run())
        finally:
            logging.root.removeHandler(handler)
        return result

    def close(self):
        if self._reactor.threadpool:
            self._reactor.threadpool.stop()
