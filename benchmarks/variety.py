"""Warnings and changed items on healthy sites with natural variety. There should be none."""

from __future__ import annotations

import logging
import tempfile
from argparse import ArgumentParser
from collections import Counter
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import CrawlerRunner
from scrapy.http import HtmlResponse
from scrapy.utils.defer import maybe_deferred_to_future

from .crawling import QUIET, run
from .variety_site import Day, Shop, ShopSpider


async def crawl(shop: Shop, day: Day, store: str | None) -> tuple[list[str], list[str]]:
    """The items as text, and the add-on's warnings."""

    class Memory:
        def process_request(self, request: Request, spider: Any = None) -> HtmlResponse:
            return HtmlResponse(request.url, body=day.pages[request.url], encoding="utf-8", request=request)

    def on_item(item: Any) -> None:
        items.append(repr(item))

    items: list[str] = []
    warnings: list[str] = []
    handler, logger = logging.Handler(logging.WARNING), logging.getLogger("scrapy_selfheal")
    handler.emit = lambda record: warnings.append(handler.format(record))
    addon = {"ADDONS": {"scrapy_selfheal.Addon": 100}, "SELFHEAL_STORE": store} if store else {}
    runner = CrawlerRunner({**QUIET, **addon, "DOWNLOADER_MIDDLEWARES": {Memory: 999}})
    crawler = runner.create_crawler(ShopSpider)
    crawler.signals.connect(on_item, signals.item_scraped)
    arguments = {"region": day.region} if shop.has_region_argument else {}
    logger.setLevel(logging.WARNING)
    logger.addHandler(handler)
    await maybe_deferred_to_future(runner.crawl(crawler, shop=shop, **arguments))
    logger.removeHandler(handler)
    return sorted(items), warnings


async def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.variety", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first site's seed (default: %(default)s)")
    parser.add_argument("--sites", type=int, default=30, help="(default: %(default)s)")
    parser.add_argument("--days", type=int, default=7, help="crawls of each site (default: %(default)s)")
    options, totals = parser.parse_args(), Counter[str]()
    for shop in map(Shop, range(options.first, options.first + options.sites)):
        with tempfile.TemporaryDirectory() as store:
            for number, day in enumerate(map(shop.day, range(options.days))):
                (items, warnings), (plain, _) = await crawl(shop, day, store), await crawl(shop, day, None)
                totals.update(crawls=1, warnings=len(warnings), changed=int(items != plain))
                if warnings or items != plain:
                    site = f"site {shop.seed} ({shop.parser}{', lasting' * shop.is_lasting})"
                    what = f"{site}, day {number} ({', '.join(sorted(day.events))})"
                    print(what + ": changed items" * (items != plain), *warnings, sep="\n", flush=True)
    print("{crawls} crawls: {warnings} warnings, {changed} with changed items".format_map(totals))


if __name__ == "__main__":
    run(main)
