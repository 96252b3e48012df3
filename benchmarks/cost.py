"""CPU time of a crawl with the add-on, as a ratio to the same crawl with working selectors and no add-on."""

from __future__ import annotations

import gc
import tempfile
from dataclasses import replace
from statistics import geometric_mean

from w3lib.url import add_or_replace_parameter

from .cases import changed_cases, parser_for, values_in
from .crawling import crawl, run
from .generator import Case, Page

_RUNS = 5


def copies(case: Case, side: str, count: int, lap: int) -> list[Page]:
    """Pages that differ in URL and bytes, as a cache would otherwise flatter us."""
    originals = [case.pages[side][n % len(case.pages[side])] for n in range(count)]
    return [
        replace(
            page,
            url=add_or_replace_parameter(page.url, "copy", f"{lap}.{n}"),
            body=page.body + (b" " * n if page.body[:1] in b"{[" else b"<!--%d.%d-->" % (lap, n)),
        )
        for n, page in enumerate(originals)
    ]


async def ratio(case: Case, side: str, store: str, count: int) -> tuple[float, float]:
    """Also the share of the expected values that came. The store is warmed first, and the fastest runs count."""
    await crawl(case, copies(case, side, 60, 0), store)
    ours, plain = [], []
    for lap in range(1, _RUNS + 1):
        pages = copies(case, side, count, lap)
        gc.collect()
        ours.append(await crawl(case, pages, store))
        gc.collect()
        plain.append((await crawl(case, pages, None, side)).seconds)
    wanted = values_in(item for page in pages for item in page.items)
    given = values_in(item for items in ours[-1].items.values() for item in items)
    return min(each.seconds for each in ours) / min(plain), (given & wanted).total() / wanted.total()


async def main() -> None:
    parser = parser_for("cost", __doc__, seeds=5)
    parser.add_argument("--pages", type=int, default=200, help="in each crawl (default: %(default)s)")
    options = parser.parse_args()
    ratios = []
    for case in changed_cases(options):
        with tempfile.TemporaryDirectory() as store:
            healthy, _ = await ratio(case, "before", store, options.pages)
            repaired, right = await ratio(case, "after", store, options.pages)
        print(f"{case.name:40} healthy {healthy:.2f}  repaired {repaired:.2f}, with {right:.0%} of values", flush=True)
        ratios.append((healthy, repaired))
    print("\nGeometric mean: healthy {:.2f}, repaired {:.2f}".format(*map(geometric_mean, zip(*ratios, strict=True))))


if __name__ == "__main__":
    run(main)
