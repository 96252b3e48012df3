"""Learns from pages on which a spider used to work, by running its own callbacks on them."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..api.documents import Document
from ..api.errors import ExampleError
from ..api.feeds import LeftOut
from ..api.item_files import read_file
from ..api.listing import page_types
from ..page.text import printable
from ..policy import Policy
from ..store import Store, open_store
from ..store.page_types import PageTypeStore
from ..store.state import State
from ..values.packing import is_blank, unpack_item
from .adding import add_to_known
from .job import Job, Outcome, Visit, Visited
from .mixed_pages import notes_on_gaps, poorer_pages
from .parent import run

_SUFFIXES = frozenset({".html", ".htm", ".xhtml", ".shtml", ".mhtml", ".mht"})
_WITHOUT_BUDGET = {"SELFHEAL_LEARNING_CPU_SHARE": 1, "SELFHEAL_LEARNING_MEMORY_MB": 1000}
_MOST_CALLBACKS = 12
_LINKS_ALONE = 0.6  # the share of an item's fields that says as much for a callback as links to follow do

Request = Mapping[str, Any]  # as `stored_request` gives it


@dataclass
class Learned:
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
        inside = (own for own in sorted(path.rglob("*")) if own.is_file())
        # Beside a page, a browser saves its frames in a folder, and macOS its attributes in a hidden file.
        files = [own for own in inside if own.name[0] != "." and not own.parent.name.endswith("_files")]
        pages = [own for own in files if own.suffix.lower() in _SUFFIXES]
        files = pages or [own for own in files if own.suffix.lower() == ".json"]
        if path.is_dir() and not files:
            raise ExampleError(f"{printable(str(path), 300)} holds no saved page (.html, .mhtml or .json).")
        documents += [Document.of(file.name, read_file(file)) for file in files or [path]]
    for document in documents:
        document.check_size(policy)
    return documents


def learn_from_cache(
    job: Job, folder: Path | None, store: Store, policy: Policy, advance: Callable[[], None]
) -> Learned:
    if folder:
        folder = folder.resolve().parent if next(folder.glob("*/*/pickled_meta"), None) else folder.resolve()
        job = replace(job, settings={**job.settings, "HTTPCACHE_DIR": str(folder)})
    outcome, learned = _learn(replace(job, uses_cache=True), store, policy, advance)
    if not outcome.pages:
        message = f"The HTTP cache holds none of the start URLs of {job.spider}. Check HTTPCACHE_DIR and -a."
        raise ExampleError("\n".join([message, *(f"{refusal}." for refusal in outcome.refusals)]))
    return learned


def learn_from_pages(
    job: Job,
    documents: Sequence[Document],
    callback: str,
    site: str,
    store: Store,
    policy: Policy,
    advance: Callable[[], None],
) -> Learned:
    """Without a `callback`, each page goes to the one that makes most of it."""
    job = replace(job, site=site and f"https://{site}/")
    visits = [Visit(own.url or quote(own.name, errors="replace"), own.html, encoding=own.encoding) for own in documents]
    if callback:
        visits = [replace(visit, request={"callback": None if callback == "parse" else callback}) for visit in visits]
    else:
        visits = list(_with_callbacks(job, visits, advance))
    outcome, learned = _learn(replace(job, visits=visits), store, policy, advance, [own.name for own in documents])
    for document, page in zip(documents, outcome.pages, strict=True):
        if page.error or (is_blank(unpack_item(page.items)) and not page.requests):
            reason = f"the callback raises {printable(page.error, 400)}" if page.error else "the callback gives nothing"
            learned.left_out.append(LeftOut(document.name, reason))
    return learned


def _with_callbacks(job: Job, visits: Sequence[Visit], advance: Callable[[], None]) -> Iterator[Visit]:
    """Try every page on the first callback, then on those that its requests name, and so on."""
    tried: dict[str, tuple[Request, list[Visited]]] = {}
    waiting: dict[str, Request] = {_name({}): {}}
    linked: dict[str, Request] = {}
    while waiting and len(tried) < _MOST_CALLBACKS:
        trials = [replace(visit, request=request) for request in waiting.values() for visit in visits]
        pages = run(replace(job, visits=trials), advance).pages
        for n, (name, request) in enumerate(waiting.items()):
            tried[name] = request, pages[n * len(visits) : (n + 1) * len(visits)]
        requests = [request for page in pages for request in page.requests]
        linked = {request["url"]: request for request in requests} | linked
        waiting = {_name(request): request for request in requests if _name(request) not in tried}
    scores = {name: _scores(pages) for name, (_, pages) in tried.items()}
    for n, visit in enumerate(visits):
        best = max(tried, key=lambda name: scores[name][n])
        own = linked.get(visit.url)
        yield replace(visit, request=own if own and _name(own) == best else tried[best][0])


def _name(request: Request) -> str:
    rule = request.get("values", {}).get("meta", {}).get("rule", "")
    return f"{request.get('callback') or 'parse'} {rule}"


def _scores(pages: Sequence[Visited]) -> list[float]:
    """How well a callback reads each page. A loader leaves empty fields out, so the fullest item is the measure."""
    items = [[unpack_item(item) for item in page.items] for page in pages]
    keys = max((len(item) for own in items for item in own), default=1) or 1
    fills = [
        max((sum(not is_blank(held) for held in item.values()) for item in own), default=0) / keys for own in items
    ]
    return [
        0 if page.error else max(fill, _LINKS_ALONE * bool(page.requests))
        for page, fill in zip(pages, fills, strict=True)
    ]


def _learn(
    job: Job, store: Store, policy: Policy, advance: Callable[[], None], names: Sequence[str] = ()
) -> tuple[Outcome, Learned]:
    """The spider runs on an empty store, so that no page is healed or judged by what crawls have taught.

    `names` are those of the job's visits, for messages.
    """
    job, left_out = replace(job, settings={**job.settings, **_WITHOUT_BUDGET}), []
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        outcome = run(replace(job, store=folder), advance)
        if poorer := poorer_pages(outcome, store):
            urls = [page.url for page in outcome.pages]
            left_out = [LeftOut((names or urls)[number], _lacking(keys)) for number, keys in poorer.items()]
            not_learned = frozenset(urls[number] if job.uses_cache else number for number in poorer)
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            outcome = run(replace(job, store=folder, not_learned=not_learned), advance)
        learned = Learned(left_out=left_out, notes=list(notes_on_gaps(outcome, store)), refusals=outcome.refusals)
        empty = stack.enter_context(closing(open_store(folder)))
        for entry in page_types(empty):
            state = entry.state
            if not (state.layouts and state.crawls):
                continue
            target = PageTypeStore.of(store, state)
            addition = add_to_known(target, entry.page_type_store(empty), outcome.names, policy)
            learned.left_out += [LeftOut(state.name, reason) for reason in addition.left_out]
            learned.notes += [f"{printable(state.name, 200)}: {note}" for note in addition.notes]
            learned.needs_person |= addition.needs_person
            if addition.is_stored:
                learned.page_types.append((target.state() or state, sum(state.crawls[-1].pages.values())))
    gave_items = any(not is_blank(unpack_item(page.items)) for page in outcome.pages)
    if gave_items and not (learned.page_types or learned.left_out):
        learned.left_out.append(LeftOut(job.spider, "it gives too little on these pages to pass for a working spider"))
    return outcome, learned


def _lacking(keys: set[str]) -> str:
    listed = printable(", ".join(sorted(keys)), 300)
    return f"it gives no {listed}, unlike every page that was learned from, and may be of the changed site"
