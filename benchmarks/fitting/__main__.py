"""Fit the weights of slot matching: `python -m benchmarks.fitting [CORPUS] [--leave-out GLOB ...]`."""

from __future__ import annotations

import argparse
from fnmatch import fnmatch
from pathlib import Path

import msgspec
from joblib import Parallel, delayed

from scrapy_selfheal import recovery

from ..cases import case_folders
from .collect import trials_of
from .train import Tuning, fit

FIRST_SEED = 1000  # the benchmarks use lower seeds, so that they judge on sites that the fit has not seen


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.fitting", description="Fit the weights of slot matching."
    )
    parser.add_argument("corpus", nargs="?", type=Path, help="a folder of cases; without it, only generated sites")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="GLOB", help="cases to keep for judging")
    parser.add_argument("--generated", type=int, default=120, metavar="N", help="generated sites (default: 120)")
    parser.add_argument("--output", type=Path, default=Path(recovery.__file__).with_name("weights.json"))
    options = parser.parse_args()
    folders = case_folders(options.corpus) if options.corpus else []
    sources: list[Path | int] = [f for f in folders if not any(fnmatch(f.name, glob) for glob in options.leave_out)]
    sources += range(FIRST_SEED, FIRST_SEED + options.generated)
    trials = [trial for own in Parallel(n_jobs=-1)(map(delayed(trials_of), sources)) for trial in own]
    options.output.write_bytes(msgspec.json.encode(fit(trials, Tuning())) + b"\n")
    print(f"Fitted on {len(trials)} pages of {len(sources)} cases, and wrote {options.output}")


if __name__ == "__main__":
    main()
