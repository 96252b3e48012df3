"""Learns from pages on which a spider used to work, by running its own callbacks on them."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ...api.errors import ExampleError
from ...api.feeds.examples import LeftOut
from ...api.listing import page_types, states_of_spider
from ...page.text import printable
from ...policy import Policy
from ...store import open_store
from ...store.base import Store
from ...store.page_types import PageTypeStore
from ...store.state import State
from ..every_way import run_every_way
from ..job import Choice, Job, JobFailed, Outcome, SavedPage, TrialPage, request_for
from ..process.parent import run
from ..stored_pages import StoredPages
from .adding import add_to_known
from .mixed_pages import notes_on_gaps, poorer_pages

_STRAY = "no link of the spider's leads to it, and no callback reads much of it"
_NO_ADDRESS = ". It reads the page's address, which is not known: name the file after it, and save its list too"
_MOST_TRIED = 10  # changed pages; a few show which way of restoring serves a callback
_WITHOUT_BUDGET = {"SELFHEAL_LEARNING_CPU_SHARE": 1, "SELFHEAL_LEARNING_MEMORY_MB": 1000}


class GivenPage(NamedTuple):
    """A saved page that was learned from, and the callback that got it."""

    page: str  # its file
    callback: str
    url: str | None  # None if it is not known


@dataclass
class LearningReport:
    """What `learn` has to tell."""

    page_types: list[tuple[State, int]] = field(default_factory=list)  # as stored now, and how many pages each got
    given: list[GivenPage] = field(default_factory=list)  # the saved pages that were learned from
    unlearned: list[str] = field(default_factory=list)  # the spider's callbacks that nothing is known of
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what crawls had taught
    refusals: list[str] = field(default_factory=list)
    needs_person: bool = False


def learn_from_cache(
    job: Job, path: Path | None, store: Store, policy: Policy, advance: Callable[[], None]
) -> LearningReport:
    """Learn by crawling an HTTP cache. Without a `path`, it is the project's own."""
    job = replace(job, uses_cache=True, cache_path=str(path.resolve()) if path else "")
    outcome, report = _learn(job, store, policy, advance)
    if not outcome.results:
        message = f"The HTTP cache holds none of the start URLs of {job.spider}. Check HTTPCACHE_DIR and -a."
        raise ExampleError("\n".join([message, *(f"{refusal}." for refusal in outcome.refusals)]))
    return report


def learn_from_saved_pages(
    job: Job, saved: Sequence[SavedPage], callback: str, store: Store, policy: Policy, advance: Callable[[], None]
) -> LearningReport:
    """Learn from saved pages. Without a `callback`, each page goes to the one that reads it."""
    choices = _choices(job, saved, callback, advance)
    pairs = list(zip(saved, choices, strict=True))
    taken = [SavedPage(name, choice.of(page)) for (name, page), choice in pairs if not choice.is_stray]
    report = learn_from_pages(job, taken, store, policy, advance)
    report.left_out += [LeftOut(name, _STRAY) for (name, _), choice in pairs if choice.is_stray]
    left_out = {entry.name for entry in report.left_out}
    for (name, page), choice in pairs:
        if name not in left_out:
            report.given.append(GivenPage(name, choice.callback, choice.url if choice.of(page).has_address else None))
    return report


def _choices(job: Job, saved: Sequence[SavedPage], callback: str, advance: Callable[[], None]) -> list[Choice]:
    if callback:
        return [Choice(page.url, {**page.request, **request_for(callback)}, callback) for _, page in saved]
    outcome = run(replace(job, surveys=True, saved_pages=saved, records_reads=True), advance)
    if not outcome.choices:
        raise JobFailed(f"Cannot tell which callback of {job.spider} reads each page. Name one, as SPIDER/CALLBACK.")
    return outcome.choices


def learn_from_pages(
    job: Job, pages: Sequence[SavedPage], store: Store, policy: Policy, advance: Callable[[], None]
) -> LearningReport:
    """Learn from pages that each have the request for their callback."""
    job = replace(job, pages=[page for _, page in pages])
    outcome, report = _learn(job, store, policy, advance, [name for name, _ in pages])
    for (name, page), result in zip(pages, outcome.results, strict=True):
        if result.error:
            reads_address = any(".url" in line for line in result.error_lines)
            hint = _NO_ADDRESS if reads_address and not page.has_address else ""
            report.left_out.append(LeftOut(name, f"the callback raises {printable(result.error, 400)}{hint}"))
        elif not result.has_values_or_requests:
            report.left_out.append(LeftOut(name, "the callback gives nothing"))
    return report


def _learn(
    job: Job, store: Store, policy: Policy, advance: Callable[[], None], names: Sequence[str] = ()
) -> tuple[Outcome, LearningReport]:
    """Run the spider on an empty store, and add what that has learned to the project's `store`.

    The store is empty so that no page is healed or judged by what crawls have taught. `names` are those of the job's
    pages, for messages.
    """
    job, report = replace(job, settings={**job.settings, **_WITHOUT_BUDGET}), LearningReport()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        outcome = run(replace(job, store=folder), advance)
        if poorer := poorer_pages(outcome, store):
            report.left_out, not_learned = _leave_out(poorer, job, outcome, names)
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            outcome = run(replace(job, store=folder, not_learned=not_learned), advance)
        report.notes, report.refusals = list(notes_on_gaps(outcome, store)), outcome.refusals
        with closing(open_store(folder)) as taught:
            _add_page_types(taught, store, outcome, policy, report)
    _try_changed_pages(job, outcome, poorer, store, report)
    report.unlearned = _unlearned_callbacks(job, outcome, store)
    has_nothing_to_tell = not (report.page_types or report.left_out)
    if has_nothing_to_tell and any(result.has_values for result in outcome.results):
        report.left_out.append(LeftOut(job.spider, "it gives too little on these pages to pass for a working spider"))
    return outcome, report


def _unlearned_callbacks(job: Job, outcome: Outcome, store: Store) -> list[str]:
    known = {state.callback for state in states_of_spider(store, job.spider)}
    are_all_callbacks = known <= outcome.attributes | set(outcome.survey.rule_names)
    if not are_all_callbacks or "selfheal_page_type" in outcome.attributes:
        return []  # its page types do not go by their callbacks
    return [name for name in dict.fromkeys(callback.name for callback in outcome.survey.callbacks) if name not in known]


def _try_changed_pages(
    job: Job, outcome: Outcome, poorer: Collection[int], store: Store, report: LearningReport
) -> None:
    """Heals the given and stored pages that the spider cannot read, so that the store knows which way serves it."""
    learned = [StoredPages(PageTypeStore.of(store, state), state) for state, _ in report.page_types]
    pages = [page for stored in learned for page in stored.unhealed_pages]
    pages += _unreadable_pages(job, outcome, poorer)
    if pages and learned:
        job = replace(job, pages=pages[:_MOST_TRIED], uses_cache=False)
        with suppress(JobFailed):  # all that the old pages teach has been stored
            run_every_way(job, [stored.store for stored in learned], lambda: None)


def _unreadable_pages(job: Job, outcome: Outcome, poorer: Collection[int]) -> Iterator[TrialPage]:
    for number, (page, result) in enumerate(zip(job.pages, outcome.results, strict=False)):
        if number in poorer or result.error or not result.has_values_or_requests:
            yield page


def _leave_out(
    poorer: Mapping[int, set[str]], job: Job, outcome: Outcome, names: Sequence[str]
) -> tuple[list[LeftOut], frozenset[int | str]]:
    """For pages that lack some keys, by number: what to tell of them, and how `Job.not_learned` has them."""
    urls = [result.url for result in outcome.results]
    left_out = [LeftOut((names or urls)[number], _lacking(keys)) for number, keys in poorer.items()]
    return left_out, frozenset(urls[number] if job.uses_cache else number for number in poorer)


def _add_page_types(taught: Store, store: Store, outcome: Outcome, policy: Policy, report: LearningReport) -> None:
    """Add what the pages have taught to the project's store, and note in the `report` what came of it."""
    for entry in page_types(taught):
        state = entry.state
        if not (state.layouts and state.crawls):
            continue
        target = PageTypeStore.of(store, state)
        addition = add_to_known(target, entry.page_type_store(taught), outcome.names, policy)
        report.left_out += [LeftOut(state.name, reason) for reason in addition.left_out]
        report.notes += [f"{printable(state.name, 200)}: {note}" for note in addition.notes]
        report.needs_person |= addition.needs_person
        if addition.is_stored:
            report.page_types.append((target.state() or state, sum(state.crawls[-1].pages.values())))


def _lacking(keys: set[str]) -> str:
    listed = printable(", ".join(sorted(keys)), 300)
    return f"it gives no {listed}, unlike every page that was learned from, and may be of the changed site"
