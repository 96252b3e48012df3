"""Says which of the three components a crawl lacks, as one that lists them by hand may, and what is lost by that."""

from __future__ import annotations

import logging
from typing import NamedTuple
from weakref import WeakKeyDictionary

from scrapy import Spider, signals
from scrapy.crawler import Crawler

from ..log import logger


class Component(NamedTuple):
    name: str
    setting: str
    place: int
    loss: str  # what a crawl without it loses


# Above the depth and referer middlewares, so that they see the requests that we make.
MAIN = Component("SelfHealMiddleware", "SPIDER_MIDDLEWARES", 950, "nothing is learned, healed or flagged")
# After retries, redirects and decompression, and before scrapy-poet makes its page objects.
RESTORING = Component(
    "RestoreMiddleware",
    "DOWNLOADER_MIDDLEWARES",
    545,
    "changed pages are not restored for the callback, so healed items may lack their computed and constant fields, "
    "and failed downloads go unnoticed",
)
RELABELLING = Component(
    "RelabelPipeline", "ITEM_PIPELINES", 1000, "no repair is learned, so each crawl heals anew and there is no patch"
)

_present: WeakKeyDictionary[Crawler, set[Component]] = WeakKeyDictionary()


def answer(crawler: Crawler, component: Component) -> None:
    """Each component calls this when it is made, as any of them may be the only one."""
    if crawler not in _present:
        crawler.signals.connect(_tell_missing, signals.spider_opened)
    _present.setdefault(crawler, set()).add(component)


def is_present(crawler: Crawler, component: Component) -> bool:
    return component in _present.get(crawler, ())


def _tell_missing(sender: Crawler, spider: Spider) -> None:
    missing = [component for component in (MAIN, RESTORING, RELABELLING) if not is_present(sender, component)]
    if not missing:
        return
    entries = " and ".join(f'{each.setting} lacks "scrapy_selfheal.{each.name}": {each.place}' for each in missing)
    loss = MAIN.loss if MAIN in missing else "; ".join(component.loss for component in missing)
    # While the main one runs, a healthy crawl gives no warning, and a break gives its own.
    level = logging.WARNING if MAIN in missing and not _is_turned_off(sender, MAIN) else logging.INFO
    logger.log(level, "%s. As a result, %s.", entries, loss, extra={"spider": spider})


def _is_turned_off(crawler: Crawler, component: Component) -> bool:
    """Whether the project lists it with None, and so means to do without it."""
    listed = crawler.settings.getdict(component.setting)
    return any(place is None and component.name in str(key) for key, place in listed.items())
