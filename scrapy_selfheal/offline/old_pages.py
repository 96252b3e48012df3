"""Learns from pages on which a spider used to work, by running its own callbacks on them."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from ..api.documents import Document
from ..api.errors import ExampleError
from ..api.feeds import LeftOut
from ..api.item_files import read_file
from ..api.listing import page_types
from ..page.text import printable
from ..policy import Policy
from ..store import open_store
from ..store.base import Store
from ..store.page_types import PageTypeStore
from ..store.state import State
from .adding import add_to_known
from .choosing_callbacks import with_callbacks
from .every_way import run_every_way
from .job import Job, JobFailed, Outcome, TrialPage
from .mixed_pages import notes_on_gaps, poorer_pages
from .parent import run
from .stored_pages import StoredPages

_SUFFIXES = frozenset({".html", ".htm", ".xhtml", ".shtml", ".mhtml", ".mht"})
_MOST_TRIED = 10  # changed pages; a few show which way of restoring serves a callback
_WITHOUT_BUDGET = {"SELFHEAL_LEARNING_CPU_SHARE": 1, "SELFHEAL_LEARNING_MEMORY_MB": 1000}


@dataclass
class LearningReport:
    """What `learn` has to tell."""

    page_types: list[tuple[State, int]] = field(default_factory=list)  # as stored now, and how many pages each got
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what crawls had taught
    refusals: list[str] = field(default_factory=list)
    needs_person: bool = False


def is_page_source(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _SUFFIXES


def is_cache(path: Path) -> bool:
    """Whether a folder is Scrapy's HTTP cache, or one spider's part of it."""
    return any(next(path.glob(pattern), None) for pattern in ("*/*/pickled_meta", "*/*/*/pickled_meta"))


def saved_pages(paths: Sequence[Path], policy: Policy) -> list[Document]:
    documents = []
    for path in paths:
        files = _pages_in(path) if path.is_dir() else [path]
        documents += [Document.of(file.name, read_file(file)) for file in files]
    for document in documents:
        document.check_size(policy)
    return documents


def _pages_in(folder: Path) -> list[Path]:
    """Its HTML files, or else its JSON files."""
    files = [path for path in sorted(folder.rglob("*")) if path.is_file() and not _is_attachment(path)]
    for suffixes in (_SUFFIXES, {".json"}):
        if pages := [file for file in files if file.suffix.lower() in suffixes]:
            return pages
    raise ExampleError(f"{printable(str(folder), 300)} holds no saved page (.html, .mhtml or .json).")


def _is_attachment(file: Path) -> bool:
    """Beside a page, a browser saves its frames in a folder, and macOS its attributes in a hidden file."""
    return file.name.startswith(".") or file.parent.name.endswith("_files")


def learn_from_cache(
    job: Job, folder: Path | None, store: Store, policy: Policy, advance: Callable[[], None]
) -> LearningReport:
    if folder:
        folder = folder.resolve().parent if next(folder.glob("*/*/pickled_meta"), None) else folder.resolve()
        job = replace(job, settings={**job.settings, "HTTPCACHE_DIR": str(folder)})
    outcome, report = _learn(replace(job, uses_cache=True), store, policy, advance)
    if not outcome.results:
        message = f"The HTTP cache holds none of the start URLs of {job.spider}. Check HTTPCACHE_DIR and -a."
        raise ExampleError("\n".join([message, *(f"{refusal}." for refusal in outcome.refusals)]))
    return report


def learn_from_pages(
    job: Job,
    documents: Sequence[Document],
    callback: str,
    site: str,
    store: Store,
    policy: Policy,
    advance: Callable[[], None],
) -> LearningReport:
    """Without a `callback`, each page goes to the one that makes most of it."""
    job = replace(job, site=f"https://{site}/" if site else "")
    pages = [_trial_page(document, callback) for document in documents]
    if not callback:
        pages = with_callbacks(job, pages, advance)
    names = [document.name for document in documents]
    outcome, report = _learn(replace(job, pages=pages), store, policy, advance, names)
    for name, result in zip(names, outcome.results, strict=True):
        if result.error:
            report.left_out.append(LeftOut(name, f"the callback raises {printable(result.error, 400)}"))
        elif not (result.has_values or result.requests):
            report.left_out.append(LeftOut(name, "the callback gives nothing"))
    return report


def _trial_page(document: Document, callback: str) -> TrialPage:
    url = document.url or quote(document.name, errors="replace")
    return TrialPage(url, document.html, {"callback": None if callback == "parse" else callback}, document.encoding)


def _learn(
    job: Job, store: Store, policy: Policy, advance: Callable[[], None], names: Sequence[str] = ()
) -> tuple[Outcome, LearningReport]:
    """The spider runs on an empty store, so that no page is healed or judged by what crawls have taught.

    `names` are those of the job's pages, for messages.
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
    has_nothing_to_tell = not (report.page_types or report.left_out)
    if has_nothing_to_tell and any(result.has_values for result in outcome.results):
        report.left_out.append(LeftOut(job.spider, "it gives too little on these pages to pass for a working spider"))
    return outcome, report


def _try_changed_pages(
    job: Job, outcome: Outcome, poorer: Collection[int], store: Store, report: LearningReport
) -> None:
    """Heals the given and stored pages that the spider cannot read, so that the store knows which way serves it."""
    page_types = [StoredPages(PageTypeStore.of(store, state), state) for state, _ in report.page_types]
    pages = [page for stored in page_types for page in stored.unhealed_pages]
    pages += _unreadable_pages(job, outcome, poorer)
    if pages and page_types:
        job = replace(job, pages=pages[:_MOST_TRIED], uses_cache=False)
        with suppress(JobFailed):  # all that the old pages teach has been stored
            run_every_way(job, [stored.store for stored in page_types], lambda: None)


def _unreadable_pages(job: Job, outcome: Outcome, poorer: Collection[int]) -> Iterator[TrialPage]:
    for number, (page, result) in enumerate(zip(job.pages, outcome.results, strict=False)):
        if number in poorer or result.error or not (result.has_values or result.requests):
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
