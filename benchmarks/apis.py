"""Scores changes of JSON through real crawls, with a spider that computes its values."""

from argparse import ArgumentParser
from pathlib import Path

from .accuracy import score, summary
from .cases import case_folders, read_case
from .crawling import run
from .generator import generate_api


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.apis", description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, help="a folder of cases (default: generated ones)")
    parser.add_argument("--first", type=int, default=1000, help="seed; lower ones were in view while tuning")
    parser.add_argument("--seeds", type=int, default=200, metavar="N", help="generated cases (default: %(default)s)")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    cases = map(read_case, case_folders(options.corpus)) if options.corpus else map(generate_api, seeds)

    async def measure() -> None:
        print(summary([await score(case, computed=True) for case in cases]))

    run(measure)


if __name__ == "__main__":
    main()
