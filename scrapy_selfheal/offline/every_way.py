"""Heals pages in the child process, where a callback may run again and again, until a way of restoring serves it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from ..store import open_store
from ..store.base import copy_store
from ..store.errors import StoreError
from ..store.page_types import PageTypeStore
from ..store.state import Setback, State
from .job import Job, Outcome
from .process.parent import run

_Setbacks = Mapping[PageTypeStore, list[Setback]]


def run_every_way(job: Job, page_types: Sequence[PageTypeStore], advance: Callable[[], None]) -> Outcome:
    """Run a job with healing, and return the outcome in which the callbacks fail on the fewest restored pages.

    Raises `JobFailed`. Each run starts with the setbacks of the one before it, and so takes other ways. If that helps,
    the store gets those setbacks, so that the next crawl starts with the way that works.
    """
    stored = {page_type: page_type.state_or_empty().setbacks for page_type in page_types}
    pending: list[_Setbacks] = [{page_type: [] for page_type in page_types}, stored]  # a crawl may have met odd pages
    runs: dict[Hashable, tuple[Outcome, _Setbacks]] = {}
    while pending:
        setbacks = pending.pop()
        if _ways_in(setbacks) in runs:
            continue
        outcome, learned = runs[_ways_in(setbacks)] = _run_on_a_copy(job, setbacks, advance)
        if not _failures(outcome):
            break
        pending.append(learned)
    first, _ = next(iter(runs.values()))
    best, learned = min(runs.values(), key=lambda tried: _failures(tried[0]))
    if best is not first:
        with suppress(StoreError):  # a store that is only read leaves it to the crawls to find out
            _store(learned)
    return best


def _ways_in(setbacks: _Setbacks) -> Hashable:
    return frozenset((page_type.key, setback.ways) for page_type in setbacks for setback in setbacks[page_type])


def _failures(outcome: Outcome) -> int:
    """The number of restored pages on which a callback raised or gave nothing."""
    restored = (result for result in outcome.results if result.restored)
    return sum(bool(result.error) or not result.has_output for result in restored)


def _run_on_a_copy(job: Job, setbacks: _Setbacks, advance: Callable[[], None]) -> tuple[Outcome, _Setbacks]:
    """Starts with these setbacks in place of the stored ones, and gives those that it ends with."""
    with tempfile.TemporaryDirectory() as folder, closing(open_store(folder)) as copy:
        copies = {}
        for page_type in setbacks:
            copy_store(page_type.store, copy, only=[page_type.key])
            copies[page_type] = PageTypeStore.of(copy, page_type.empty())
        _store({copies[page_type]: setbacks[page_type] for page_type in setbacks})
        outcome = run(replace(job, store=folder), advance)
        return outcome, {page_type: its_copy.state_or_empty().setbacks for page_type, its_copy in copies.items()}


def _store(setbacks: _Setbacks) -> None:
    for page_type in setbacks:
        page_type.decide(partial(_set_setbacks, setbacks[page_type]))


def _set_setbacks(setbacks: list[Setback], state: State) -> None:
    state.setbacks = setbacks
