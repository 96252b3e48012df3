"""A catalogue of any size for scale.py: its pages, its spider, and one measured crawl of it."""

import asyncio
import random
import re
import sys
import time
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import scrapy
from scrapy import signals
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse

_SYLLABLES = ["ba", "del", "fi", "gor", "hu", "ka", "lim", "mo", "nar", "pe", "ros", "su", "tan", "vi", "wel"]
_WORDS = [a + b + c for a in _SYLLABLES for b in _SYLLABLES for c in ("", "n", "ta")]
_OLD = (
    '<li class="offer"><h3><a href="/offer/{code}">{name}</a></h3><span class="price">{price}</span>'
    '<p class="blurb">{blurb}</p><small>Ref: <b>{code}</b></small></li>'
)
_NEW = (
    '<article class="card"><header><a class="card-title" href="/offer/{code}">{name}</a></header>'
    '<div class="card-text">{blurb}</div><footer><i>Ref: <u>{code}</u></i><em class="cost">{price}</em></footer>'
    "</article>"
)


@dataclass(frozen=True)
class Page:
    number: int
    records: int = 20
    kilobytes: int = 0  # at least; reached with notes outside the records
    changed: bool = False
    site: int = 0

    def items(self):
        chance = random.Random(self.number)
        return [
            {
                "name": " ".join(chance.choices(_WORDS, k=3)).title(),
                "price": f"${chance.randrange(5, 900)}.{chance.randrange(10, 99)}",
                "blurb": " ".join(chance.choices(_WORDS, k=chance.randrange(15, 30))).capitalize() + ".",
                "code": f"X{self.number:05}-{n:04}",
            }
            for n in range(self.records)
        ]

    def html(self):
        records = "".join((_NEW if self.changed else _OLD).format(**item) for item in self.items())
        chance, notes, size = random.Random(-self.number), [], len(records)
        while size < 1000 * self.kilobytes:
            text = " ".join(chance.choices(_WORDS, k=25))
            notes.append(f'<div class="note"><a href="/note/{len(notes)}">Note</a> <span>{text}</span></div>')
            size += len(notes[-1])
        main = f'<section class="cards">{records}</section>' if self.changed else f'<ul class="offers">{records}</ul>'
        return (
            f"<html><head><title>Offers {self.number}</title></head><body><nav><a href='/'>Home</a></nav>"
            f"<main><h1>Offers</h1>{main}</main><aside>{''.join(notes)}</aside></body></html>"
        )


class Offers(scrapy.Spider):
    name = "offers"

    async def start(self):
        for page in self._pages:
            # Scrapy would otherwise queue them all, and its memory would hide ours.
            while self.crawler.engine.needs_backout() or self.crawler.engine.scheduler.has_pending_requests():
                await asyncio.sleep(0.001)
            url = f"http://site{page.site}.invalid/offers/{page.number}"
            self._waiting[url] = page
            yield scrapy.Request(url, dont_filter=True)

    def parse(self, response):
        for offer in response.css("li.offer"):
            yield {
                "name": offer.css("h3 a::text").get(),
                "price": offer.css(".price::text").get(),
                "blurb": offer.css(".blurb::text").get(),
                "code": offer.css("b::text").get(),
            }


class Offline:
    """Answers every request itself, so nothing is downloaded."""

    @classmethod
    def from_crawler(cls, crawler):
        offline = cls()
        offline.crawler = crawler
        return offline

    async def process_request(self, request, spider=None):
        await asyncio.sleep(0.001)
        page = self.crawler.spider._waiting.pop(request.url)
        return HtmlResponse(request.url, body=page.html(), encoding="utf-8", request=request)


@dataclass
class Measurement:
    seconds: float = 0.0  # of CPU, all threads
    total: float = 0.0  # the same, with the start of the process
    has_numpy: bool = False
    megabytes: float = 0.0  # the process's peak
    stall: float = 0.0  # the most CPU seconds that passed while the reactor could not run
    items: int = 0
    stats: dict = field(default_factory=dict)
    curve: list = field(default_factory=list)  # pages, CPU seconds, peak megabytes, megabytes of store


def measure(pages, store, settings=None, every=0, preload=()):
    """Crawl the pages, with the add-on if there is a store. A process can do this once."""
    for module in preload:
        import_module(module)
    found, seen = Measurement(), 0
    process = CrawlerProcess(
        {
            "TWISTED_REACTOR": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
            "ADDONS": {"scrapy_selfheal.Addon": 100} if store else {},
            "SELFHEAL_STORE": store and str(store),
            "DOWNLOADER_MIDDLEWARES": {Offline: 1},
            "CONCURRENT_REQUESTS": 1,
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            **(settings or {}),
        }
    )

    def tick(last):
        now = time.process_time()
        found.stall = max(found.stall, now - last)
        asyncio.get_running_loop().call_later(0.005, tick, now)

    def opened():
        found.seconds = time.process_time()
        asyncio.get_event_loop().call_soon(tick, found.seconds)

    def scraped(item):
        found.items += all(item.values())

    def received():
        nonlocal seen
        seen += 1
        if every and seen % every == 0:
            found.curve.append((seen, time.process_time() - found.seconds, _peak(), size_of(store) if store else 0))

    crawler = process.create_crawler(Offers)
    crawler.signals.connect(opened, signals.spider_opened)
    crawler.signals.connect(scraped, signals.item_scraped)
    crawler.signals.connect(received, signals.response_received)
    process.crawl(crawler, _pages=pages, _waiting={})
    process.start()
    found.seconds, found.megabytes = time.process_time() - found.seconds, _peak()
    found.total, found.has_numpy = time.process_time(), "numpy" in sys.modules
    found.stats = {key: value for key, value in crawler.stats.get_stats().items() if key.startswith("selfheal/")}
    return found


def size_of(store):
    """In megabytes."""
    total = 0
    for path in Path(store).rglob("*.*"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:  # the crawl has just replaced it
            continue
    return total / 1e6


def _peak():
    """Of this program. `ru_maxrss` would count that of the one that started it too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
