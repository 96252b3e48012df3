"""Measures how time, memory and the store grow: python -m benchmarks.scale [part ...]

Every figure comes from a real crawl in a process of its own. Times are CPU times, so other load matters little.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.scale_site import Page, measure, size_of

_NO_REPAIRS = {"ITEM_PIPELINES": {"scrapy_selfheal.RelabelPipeline": None}}
_NO_BUDGET = {"SELFHEAL_LEARNING_CPU_SHARE": 1, "SELFHEAL_LEARNING_MEMORY_MB": 1000}
_LAPS = 6
_PROCESSES = multiprocessing.get_context("spawn")
_ONCE = ("scrapy_selfheal.recovery.matcher", "sklearn.tree")  # imports, which do not grow with anything


def crawl(pages, store, settings=None, every=0, preload=()):
    with ProcessPoolExecutor(1, _PROCESSES) as pool:
        return pool.submit(measure, pages, store, settings, every, preload).result()


def table(title, headings, rows):
    print(f"\n{title}\n")
    for row in (headings, ["---"] * len(headings)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def pages(options, folder):
    """Each stage on pages with ever more records, then with ever more around the records."""
    taught, repaired = folder / "taught", folder / "repaired"
    crawl([Page(n) for n in range(12)], taught)
    shutil.copytree(taught, repaired)
    crawl([Page(n, changed=True) for n in range(20, 32)], repaired)
    stages = {  # pages, whether they have changed, the store to start with, settings
        "learn": (3, False, None, _NO_BUDGET),
        "healthy check": (8, False, taught, None),
        "recovery": (1, True, taught, _NO_REPAIRS),
        "repaired extraction": (4, True, repaired, None),
    }
    steps = (100, 10, 1)
    shapes = [Page(0, max(options.records // step, 2)) for step in steps]
    shapes += [Page(0, 20, options.kilobytes // step) for step in steps]
    shapes.append(Page(0, options.records, options.kilobytes))

    def rows():
        for stage, (count, changed, start, settings) in stages.items():
            for shape in shapes:
                store = Path(tempfile.mkdtemp(dir=folder))
                if start:
                    shutil.copytree(start, store, dirs_exist_ok=True)
                series = [replace(shape, number=100 + n) for n in range(count)]
                plain = crawl(series, None, preload=_ONCE)  # the old layout, so that both crawls carry the same items
                ours = crawl([replace(page, changed=changed) for page in series], store, settings, preload=_ONCE)
                yield [
                    stage,
                    f"{shape.records:,}",
                    f"{len(shape.html()) / 1000:,.0f}",
                    *(f"{1000 * each.seconds / count:,.0f}" for each in (plain, ours)),
                    f"{ours.megabytes - plain.megabytes:,.0f}",
                    *(f"{1000 * each.stall:,.0f}" for each in (plain, ours)),
                    f"{ours.items / plain.items:.0%}",
                ]

    headings = ["Stage", "Records", "kB", "ms a page, plain", "with add-on", "MB added", "Stall ms, plain"]
    table("Page size and record count", [*headings, "with add-on", "Whole items"], rows())


def first(options, folder):
    """Healthy first crawls, from the start of the process to its end."""
    crawls = {
        "200 pages of 20 records": [Page(n) for n in range(200)],
        "2,000 pages of 20 records": [Page(n) for n in range(2000)],
        "14 pages of 1,000 records": [Page(n, 1000) for n in range(14)],
        "2,000 hosts, 3 pages of 5 records each": [Page(n, 5, site=n // 3) for n in range(6000)],
    }

    def rows():
        for name, series in crawls.items():
            # In turn, as a shared machine's speed drifts.
            runs = [(crawl(series, None), crawl(series, tempfile.mkdtemp(dir=folder))) for _ in range(options.runs)]
            plain, ours = (min(own, key=_total) for own in zip(*runs, strict=True))
            ratio, added = ours.total / plain.total, ours.megabytes - plain.megabytes
            yield [name, f"{plain.total:.1f}", f"{ratio:.2f}", f"{added:.0f}", "yes" if ours.has_numpy else "no"]

    table("Healthy first crawls", ["Crawl", "CPU s, plain", "Ratio", "MB added", "NumPy"], rows())


def _total(measurement):
    return measurement.total


def _curve(title, series, store, settings=None):
    every = max(len(series) // 16, 1)
    ours = crawl(series, store, settings, every)
    rows = ([f"{n:,}", f"{seconds:,.0f}", f"{peak:,.0f}", f"{size:,.2f}"] for n, seconds, peak, size in ours.curve)
    table(title, ["Pages", "CPU s", "Peak MB", "Store MB"], rows)
    whole = ours.items / sum(page.records for page in series)
    print(f"\nAt the end: {size_of(store):,.2f} MB stored, {whole:.1%} of items whole, ", end="")
    print(f"longest stall {1000 * ours.stall:,.0f} ms.\n{ours.stats}", flush=True)


def long(options, folder):
    """One page type, whose site changes half-way."""
    series = [Page(n, 5, changed=n >= options.pages // 2) for n in range(options.pages)]
    _curve(f"A crawl of {options.pages:,} pages that changes half-way", series, folder / "long")


def types(options, folder):
    """Ten pages of each site in turn; then a page of each in laps, the worst order for a cache. All are watched."""
    sites = range(options.page_types)
    series = [Page(10 * site + n, 5, site=site) for site in sites for n in range(10)]
    series += [Page(10 * len(sites) * lap + site, 5, site=site) for lap in range(1, _LAPS + 1) for site in sites]
    _curve(f"{options.page_types:,} page types", series, folder / "types", _NO_BUDGET)


def imports(options, folder):
    """What our modules add once Scrapy's command line is loaded."""

    def seconds(module):
        code = (
            "import time, scrapy.cmdline; start = time.process_time(); "
            f"import {module}; print(time.process_time() - start)"
        )
        return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))

    modules = {
        "scrapy_selfheal": "every `scrapy` command",
        "scrapy_selfheal.command": "every `scrapy` command",
        "scrapy_selfheal.crawl.addon": "a crawl with the add-on",
    }
    rows = ([f"`{module}`", payer, f"{1000 * seconds(module):,.0f}"] for module, payer in modules.items())
    table("Imports", ["Module", "Imported by", "ms"], rows)


def main():
    parts = {part.__name__: part for part in (imports, first, pages, long, types)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--records", type=int, default=5000, help="on the largest page (default: %(default)s)")
    parser.add_argument("--kilobytes", type=int, default=5000, help="of the largest page (default: %(default)s)")
    parser.add_argument("--pages", type=int, default=50_000, help="of the long crawl (default: %(default)s)")
    parser.add_argument("--page-types", type=int, default=1000, help="(default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="of which the fastest counts (default: %(default)s)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if min(options.records, options.kilobytes, options.pages, options.page_types, options.runs) < 1:
        parser.error("sizes must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts or parts:
            parts[name](options, Path(folder))


if __name__ == "__main__":
    main()
