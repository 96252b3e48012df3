"""Cross-validates by site: fits the weights on the other folds, and scores each fold through real crawls."""

from __future__ import annotations

import re
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import sha1
from multiprocessing import Process, Queue, cpu_count
from pathlib import Path

from joblib import Parallel, delayed

from scrapy_selfheal.recovery import matcher
from scrapy_selfheal.recovery.scoring import Weights

from .accuracy import Score, score, summary
from .cases import case_folders, html_of, read_case
from .crawling import run
from .fitting.collect import GENERATED, Trial, all_trials
from .fitting.train import fit

FOLDS = 5  # the first is set aside
Task = tuple[Path, bool, Mapping[str, Weights]]


def folds_of(folders: Sequence[Path]) -> list[list[Path]]:
    """Cases share a site if their names have the same second word, or their pages link most to the same host."""
    sites: list[tuple[set[str], list[Path]]] = []
    for folder in folders:
        hosts = Counter(
            re.findall(r'<a [^>]*href="https?://(?:www\.)?([^/"]+)', html_of(read_case(folder).pages["before"][0]))
        )
        marks, own = {*folder.name.split("-")[1:2], *(host for host, n in hosts.most_common(1) if n > 9)}, [folder]
        for other in [site for site in sites if site[0] & marks]:
            sites.remove(other)
            marks, own = marks | other[0], other[1] + own
        sites.append((marks, own))
    folds: list[list[Path]] = [[] for _ in range(FOLDS)]
    for _, own in sorted(sites, key=lambda site: sha1(min(site[1]).name.encode()).digest()):
        min(folds, key=len).extend(own)
    return folds


def fitted_without(trials: Sequence[Trial], folds: Sequence[Sequence[Path]]) -> list[dict[str, Weights]]:
    names = [{folder.name for folder in fold} for fold in folds]
    return Parallel(n_jobs=-1)(delayed(fit)([trial for trial in trials if trial.case not in own]) for own in names)


def _work(tasks: Queue[Task | None], scores: Queue[Score | None]) -> None:
    async def main() -> None:
        try:
            for folder, computed, weights in iter(tasks.get, None):
                matcher.shipped = lambda weights=weights: weights
                scores.put(await score(read_case(folder), computed))
        finally:
            scores.put(None)

    run(main)


def scored(tasks: Sequence[Task]) -> list[Score]:
    """Twisted starts once in a process, so each worker stays for many cases."""
    waiting, done = Queue(), Queue()
    workers = [Process(target=_work, args=(waiting, done)) for _ in range(cpu_count())]
    for task in (*tasks, *(None for _ in workers)):
        waiting.put(task)
    for worker in workers:
        worker.start()
    scores = [own for _ in workers for own in iter(done.get, None)]
    if len(scores) < len(tasks):
        raise SystemExit("A case could not be scored")
    return sorted(scores, key=lambda own: own.name)


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of cases")
    parser.add_argument("--all", action="store_true", help="also use the sites that are set aside; only for a release")
    parser.add_argument("--generated", type=int, default=GENERATED, metavar="N", help="generated sites in each fit")
    options = parser.parse_args()
    aside, *others = folds = folds_of(case_folders(options.corpus))
    folds = folds if options.all else others
    weights = fitted_without(all_trials([folder for fold in folds for folder in fold], options.generated), folds)
    for computed in (False, True):
        pairs = ((folder, own) for fold, own in zip(folds, weights, strict=True) for folder in fold)
        scores = scored([(folder, computed, own) for folder, own in pairs if any(folder.glob("after/*.json"))])
        print(*(f"{own.name:36} F1 {own.after_f1:.2f}  whole {own.whole:.2f}" for own in scores), sep="\n")
        kind = "Computed values" if computed else "Plain values"
        print(f"{kind}, {summary(scores)}", flush=True)
        if options.all:
            print(f"{kind}, set aside, {summary([own for own in scores if options.corpus / own.name in aside])}")


if __name__ == "__main__":
    main()
