"""The time for the first changed page, from its response to its last item, beside that of another tool."""

from __future__ import annotations

import asyncio
import gc
import json
import shlex
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import lru_cache
from statistics import median
from typing import Any

from .cases import changed_cases, parser_for
from .crawling import Memory, crawl, run
from .generator import Case

_CACHED = lru_cache(str)


class Stopwatch:
    """A middleware of both kinds, around ours. It times parsing, restoring and the callback, in CPU seconds."""

    started = 0.0
    seconds: list[float] = []

    def process_response(self, request: Any, response: Any, spider: Any = None) -> Any:
        Stopwatch.started = time.process_time()
        return response

    async def process_spider_output(self, response: Any, result: Any, spider: Any = None) -> Any:
        outputs = [output async for output in result]
        Stopwatch.seconds.append(time.process_time() - Stopwatch.started)
        for output in outputs:
            yield output


async def our_seconds(case: Case) -> tuple[float, float]:
    """Of a page's recovery, and of the learning that precedes the first.

    The page comes twice in a crawl that makes no repair. The second time, all is learned, and it is recovered anew.
    """
    with tempfile.TemporaryDirectory() as store:
        await crawl(case, case.pages["before"], store)
        Stopwatch.seconds = []
        await crawl(
            case,
            [case.pages["after"][0], replace(case.pages["after"][0], url=case.pages["after"][0].url + "#again")],
            store,
            DOWNLOADER_MIDDLEWARES={Memory: 1, Stopwatch: 546},
            SPIDER_MIDDLEWARES={Stopwatch: 940, OneAtATime: 1},
            ITEM_PIPELINES={"scrapy_selfheal.RelabelPipeline": None},
        )
    first, again = Stopwatch.seconds
    return again, max(first - again, 0)


class OneAtATime:
    """Asks for a page once the one before is done, with the caches of texts emptied, as they would flatter us."""

    async def process_start(self, start: Any) -> Any:
        done = 0
        async for request in start:
            while len(Stopwatch.seconds) < done:
                await asyncio.sleep(0.05)
            for cached in (own for own in gc.get_objects() if type(own) is type(_CACHED)):
                if getattr(cached, "__module__", "").startswith("scrapy_selfheal") and cached.cache_info().maxsize:
                    cached.cache_clear()
            done += 1
            yield request


async def main() -> None:
    parser = parser_for("first_page", __doc__, seeds=20)
    parser.add_argument(
        "--peer",
        metavar="COMMAND",
        help='gets a case\'s folder as its last argument, and prints {"after/01": {"seconds": ...}}',
    )
    options = parser.parse_args()
    if options.peer and not options.corpus:
        parser.error("--peer needs a folder of cases; python -m benchmarks.generator writes one")
    rows = []
    for case in changed_cases(options):
        rows.append([*await our_seconds(case)])
        if options.peer:
            command = [*shlex.split(options.peer), str(options.corpus / case.name)]
            printed = subprocess.run(command, capture_output=True, check=True).stdout
            rows[-1].append(json.loads(printed)["after/01"]["seconds"])
        print(f"{case.name:40}", *(f"{1000 * seconds:7.0f} ms" for seconds in rows[-1]), flush=True)
    ours, learning, *peer = map(median, zip(*rows, strict=True))
    print(f"\nMedian of {len(rows)} cases: {1000 * ours:.0f} ms, after {1000 * learning:.0f} ms of learning")
    if peer:
        print(f"The peer's: {1000 * peer[0]:.0f} ms, {peer[0] / ours:.1f} times as long", end="; ")
        print(f"median of the cases' own ratios: {median(theirs / own for own, _, theirs in rows):.1f}")


if __name__ == "__main__":
    run(main)
