"""Write generated site changes, one folder for each case."""

import argparse
from pathlib import Path

from .apis import generate_api
from .case import generate


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.generator", description=__doc__)
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR", help="a new or empty folder")
    parser.add_argument("--cases", type=int, default=50, metavar="N", help="how many (default: 50)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="cases get seeds S, S+1, ... (default: 0)")
    parser.add_argument("--json", action="store_true", help="APIs and data in scripts, in place of mark-up")
    options = parser.parse_args()
    if options.cases < 1:
        parser.error("--cases must be at least 1")
    try:
        # Cases left by another run would be scored along with these.
        if options.out_dir.exists() and any(options.out_dir.iterdir()):
            parser.error(f"{options.out_dir} is not empty")
        for seed in range(options.seed, options.seed + options.cases):
            (generate_api if options.json else generate)(seed).write(options.out_dir)
    except OSError as error:
        parser.error(f"cannot write to {options.out_dir}: {error.strerror}")
    print(f"Wrote {options.cases} cases to {options.out_dir}")


if __name__ == "__main__":
    main()
