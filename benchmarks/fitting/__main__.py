"""Fit the weights of slot matching: `python -m benchmarks.fitting [CORPUS]`."""

from __future__ import annotations

import argparse
from pathlib import Path

import msgspec

from scrapy_selfheal import recovery

from ..cases import case_folders
from .collect import GENERATED, all_trials
from .train import fit


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.fitting", description="Fit the weights of slot matching."
    )
    parser.add_argument("corpus", nargs="?", type=Path, help="a folder of cases; without it, only generated sites")
    parser.add_argument("--generated", type=int, default=GENERATED, metavar="N", help="generated sites")
    parser.add_argument("--output", type=Path, default=Path(recovery.__file__).with_name("weights.json"))
    options = parser.parse_args()
    trials = all_trials(case_folders(options.corpus) if options.corpus else [], options.generated)
    options.output.write_bytes(msgspec.json.encode(fit(trials)) + b"\n")
    print(f"Fitted on {len(trials)} pages, and wrote {options.output}")


if __name__ == "__main__":
    main()
