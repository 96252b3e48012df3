"""A small shop in two layouts, its spider, and crawls in processes of their own."""

import json
import multiprocessing
import random
import time

import scrapy
from scrapy import signals

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore
from tests.harness import QUIET

ADJECTIVES = ["Amber", "Brisk", "Cosy", "Dusty", "Elder", "Frosted", "Gilded", "Hollow", "Ivory", "Jolly", "Keen"]
THINGS = ["kettle", "lantern", "mitten", "notebook", "oar", "pillow", "quill", "rucksack", "saucer", "trowel"]
OLD = '<li class="ware"><h3>{name}</h3><span class="price">{price}</span><small>Ref: <b>{code}</b></small></li>'
NEW = '<li class="ware"><h3>{name}</h3><em class="cost">{price}</em><small>Ref: <b>{code}</b></small></li>'
RECORDS = 5


def wares(number, count=RECORDS):
    """The right items of a page."""
    chance = random.Random(number)
    return [
        {
            "name": f"{chance.choice(ADJECTIVES)} {chance.choice(THINGS)}",
            "price": f"${chance.randrange(5, 400)}.{chance.randrange(10, 99)}",
            "code": f"WR-{number:04}-{n}",
        }
        for n in range(count)
    ]


def right(numbers):
    return by_code(item for number in numbers for item in wares(number))


def unhealed(numbers):
    """What the spider itself gets from the new layout."""
    return [item | {"price": None} for item in right(numbers)]


def by_code(items):
    return sorted(items, key=lambda item: item["code"])


def page(number, layout=OLD, extra=""):
    records = "".join(layout.format(**item) for item in wares(number))
    return (
        f"<html><head><title>Wares, shelf {number}</title></head><body><nav><a href='/'>Home</a></nav>"
        f"<h1>Our wares</h1><ul class='wares'>{records}</ul><footer>Open daily{extra}</footer></body></html>"
    )


def serve(site, numbers, layout=OLD):
    """Returns the pages' URLs."""
    site.pages.update({f"/shelf/{number}": page(number, layout) for number in numbers})
    return [f"{site.url}/shelf/{number}" for number in numbers]


def parse_wares(response):
    for ware in response.css("li.ware"):
        yield {
            "name": ware.css("h3::text").get(),
            "price": ware.css(".price::text").get(),
            "code": ware.css("b::text").get(),
        }


class Wares(scrapy.Spider):
    name = "wares"
    events = {}  # by a page's number: what happens when its callback starts

    def parse(self, response):
        self.events.get(int(response.url.partition("?")[0].rpartition("/")[2]), lambda: None)()
        yield from parse_wares(response)


def archive(location):
    return PageTypeStore(open_store(str(location)), "wares", "parse", "127.0.0.1")


def stored_versions(location, learned_from=None):
    stored = archive(location)
    try:
        state = stored.state()
    finally:
        stored.store.close()
    return [each for each in (state.versions if state else []) if learned_from in (None, each.learned_from)]


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def wait_until(condition, what):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting until {what}"
        time.sleep(0.02)


# Forked from a server that has imported what takes seconds, but has no reactor yet.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["tests.fleet", "scrapy_selfheal.crawl.addon", "scrapy.core.engine", "sklearn.tree", "scipy.optimize", "joblib"]
)


class Worker:
    """A crawl with the add-on in another process. `prepare(*arguments)` runs there first."""

    def __init__(self, spider, settings, prepare=(), **arguments):
        self.items, self.warnings, self.stats = [], [], None
        self._pipe, theirs = _PROCESSES.Pipe(duplex=False)
        self.process = _PROCESSES.Process(
            target=_work, args=(theirs, spider, settings, prepare, arguments), daemon=True
        )
        self.process.start()
        theirs.close()

    def read(self):
        """Take in what it has sent so far. False once it has ended."""
        try:
            while self._pipe.poll():
                kind, value = json.loads(self._pipe.recv_bytes())
                if kind == "stats":
                    self.stats = value
                else:
                    getattr(self, kind).append(value)
        except (EOFError, OSError):
            return False
        return True

    def finish(self):
        try:
            wait_until(lambda: not self.read(), "a worker ends")
            self.process.join(60)
        finally:
            self.process.kill()
        return self


def _work(pipe, spider, settings, prepare, arguments):
    import logging

    from scrapy.crawler import CrawlerProcess

    def send(kind, value):
        pipe.send_bytes(json.dumps([kind, value], default=str).encode())

    def keep(item):
        send("items", item)

    process = CrawlerProcess({**QUIET, "ADDONS": {"scrapy_selfheal.Addon": 100}, **settings})
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: send("warnings", handler.format(record))
    logging.getLogger("scrapy_selfheal").addHandler(handler)
    crawler = process.create_crawler(spider)
    crawler.signals.connect(keep, signals.item_scraped)
    if prepare:
        prepare[0](*prepare[1:])
    process.crawl(crawler, **arguments)
    process.start()
    send("stats", crawler.stats.get_stats())
