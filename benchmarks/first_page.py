"""The time for the first changed page, from its response to its last item, beside that of another tool."""

from __future__ import annotations

import json
import shlex
import subprocess
import tempfile
import time
from statistics import median
from typing import Any

from .cases import changed_cases, parser_for
from .crawling import crawl, run
from .generator import Case


class Stopwatch:
    """A spider middleware around ours. It times parsing, the callback, recovery and the making of items."""

    seconds = 0.0

    async def process_spider_output(self, response: Any, result: Any, spider: Any = None) -> Any:
        started = time.perf_counter()
        outputs = [output async for output in result]
        Stopwatch.seconds = time.perf_counter() - started
        for output in outputs:
            yield output


async def our_seconds(case: Case) -> float:
    with tempfile.TemporaryDirectory() as store:
        await crawl(case, case.pages["before"], store)
        pages = [case.pages["before"][0], case.pages["after"][0]]  # the site changes in mid-crawl
        await crawl(case, pages, store, SPIDER_MIDDLEWARES={Stopwatch: 940})
    return Stopwatch.seconds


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
        rows.append([await our_seconds(case)])
        if options.peer:
            command = [*shlex.split(options.peer), str(options.corpus / case.name)]
            printed = subprocess.run(command, capture_output=True, check=True).stdout
            rows[-1].append(json.loads(printed)["after/01"]["seconds"])
        print(f"{case.name:40}", *(f"{1000 * seconds:7.0f} ms" for seconds in rows[-1]), flush=True)
    ours, *peer = map(median, zip(*rows, strict=True))
    print(f"\nMedian of {len(rows)} cases: {1000 * ours:.0f} ms")
    if peer:
        print(f"The peer's: {1000 * peer[0]:.0f} ms, {peer[0] / ours:.1f} times as long", end="; ")
        print(f"median of the cases' own ratios: {median(theirs / own for own, theirs in rows):.1f}")


if __name__ == "__main__":
    run(main)
