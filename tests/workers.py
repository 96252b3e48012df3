"""Crawls of the shelves in processes of their own, and what they leave in a store."""

import json
import time

from scrapy import signals

from scrapy_selfheal.store import open_store
from scrapy_selfheal.store.page_types import PageTypeStore, state_at
from scrapy_selfheal.store.retention import page_type_keys
from tests.forking import PROCESSES
from tests.harness import QUIET, mark_recheck


def type_store(location):
    return PageTypeStore(open_store(str(location)), "shelves", "parse", "127.0.0.1")


def stored_versions(location, learned_from=None):
    stored = type_store(location)
    try:
        state = stored.state()
    finally:
        stored.store.close()
    return [each for each in (state.versions if state else []) if learned_from in (None, each.learned_from)]


def states(location):
    store = open_store(str(location))
    return [state_at(store, key) for key in page_type_keys(store)]


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def wait_until(condition, what):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting until {what}"
        time.sleep(0.02)


class Worker:
    """A crawl with the add-on in another process. `prepare(*arguments)` runs there first."""

    def __init__(self, spider, settings, prepare=(), **arguments):
        self.items, self.warnings, self.stats = [], [], None
        self._pipe, theirs = PROCESSES.Pipe(duplex=False)
        self.process = PROCESSES.Process(target=_work, args=(theirs, spider, settings, prepare, arguments), daemon=True)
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
    crawler.signals.connect(mark_recheck, signals.request_reached_downloader)
    crawler.signals.connect(keep, signals.item_scraped)
    if prepare:
        prepare[0](*prepare[1:])
    process.crawl(crawler, **arguments)
    process.start()
    send("stats", crawler.stats.get_stats())
