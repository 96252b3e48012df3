"""`scrapy selfheal learn`: from old pages, from a feed, or from a person's examples."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from functools import partial

from scrapy.settings import Settings, default_settings

from ..api.example_files import PAGE, read_examples
from ..api.examples import learn_examples, store_examples
from ..api.extraction import describe_rules
from ..api.feeds import LeftOut, examples_from_feed
from ..api.item_files import read_written
from ..api.listing import page_type_for_examples
from ..offline.job import Job, JobFailed
from ..offline.old_pages import is_cache, is_page_source, learn_from_cache, learn_from_pages, saved_pages
from ..offline.parent import run
from ..page.text import did_you_mean, printable
from ..store.state import State
from ..wording import output_title, plural
from .parser import BadInput, Exit
from .session import Session
from .views import version_facts


def learn(session: Session, options: Namespace) -> Exit:
    if options.cache == bool(options.items):
        raise BadInput(
            "Give either --cache, or files: saved pages, a feed or examples. See `scrapy selfheal learn -h`."
        )
    kinds = set(map(is_page_source, options.items))
    if len(kinds) > 1:
        raise BadInput('Give either saved pages or items. An example item names its saved page in "_page".')
    return _from_items(session, options) if kinds == {False} else _from_old_pages(session, options)


def _from_old_pages(session: Session, options: Namespace) -> Exit:
    terminal, store = session.terminal, session.store
    start, _, site = options.page_type.partition("@")
    spider, _, callback = start.rpartition("/") if "/" in start else (start, "", "")
    job, caches = session.job(spider, options), list(filter(is_cache, options.items))
    if options.cache or caches:
        with terminal.progress("Reading the cache") as advance:
            learned = learn_from_cache(job, next(iter(caches), None), store, session.policy, advance)
    else:
        documents = saved_pages(options.items, session.policy)
        with terminal.progress("Running the spider", len(documents) if callback else None) as advance:
            learned = learn_from_pages(job, documents, callback, site, store, session.policy, advance)
    rows = [[state.name, pages, list(map(output_title, state.outputs))] for state, pages in learned.page_types]
    facts = [
        {"name": state.name, "pages": pages, "versions": [version_facts(state, own) for own in state.active()]}
        for state, pages in learned.page_types
    ]
    left_out = [own._asdict() for own in learned.left_out]
    terminal.result(page_types=facts, left_out=left_out, notes=learned.notes, refused=learned.refusals)
    terminal.heading(f"Learned {plural(len(learned.page_types), 'page type')}.")
    terminal.table(["Page type", "Pages", "Gives"], rows)
    for own in learned.left_out:
        terminal.note(f"Left out: {printable(own.name, 200)}: {own.reason}.", "yellow")
    for note in (*learned.refusals, *learned.notes):
        terminal.note(f"{note}.", "yellow")
    if learned.needs_person or not learned.page_types:
        return Exit.PERSON_NEEDED
    terminal.line(
        f"Next: `scrapy crawl {spider}` heals the changed pages, and then `scrapy selfheal patch` has the fix."
    )
    return Exit.DONE


def _from_items(session: Session, options: Namespace) -> Exit:
    terminal, policy, job = session.terminal, session.policy, session.job("", options)
    files = {path: read_written(path) for path in options.items}
    written, left_out = [item for items in files.values() for item in items], list[LeftOut]()
    if options.page or any(PAGE in item for _, item in written):
        examples = read_examples(files, session.download, options.page)
    else:
        download = partial(session.download, skips_failures=True)
        examples, left_out = examples_from_feed(written, download, options.url_field, policy)
    urls = [example.document.url for example in examples]
    type_store = page_type_for_examples(session.store, options.page_type, urls)
    with terminal.progress("Learning", len(examples)) as advance:
        learned = learn_examples(examples, policy, advance)
    stored = store_examples(type_store, learned, policy)
    state = type_store.state() or type_store.empty()
    pages = [{"page": page.document.name, "given": len(page.items), "items": n} for page, n in learned.item_counts]
    terminal.result(
        page_type=state.name,
        changed=stored.is_new,
        versions=[version_facts(state, version) for version in stored.versions],
        retired=[version.number for version in stored.retired],
        pages=pages,
        left_out=[own._asdict() for own in left_out],
        left_to_spider=stored.left_to_spider,
        dropped=stored.dropped,
    )
    numbers = " and ".join(f"version {version.number}" for version in stored.versions)
    terminal.heading(f"{state.name}: {'learned' if stored.is_new else 'nothing new; the examples are'} {numbers}.")
    terminal.table(["Page", "Items given", "Items it reads"], (list(page.values()) for page in pages))
    for draft in learned.drafts:
        terminal.table(["Field", "Read at"], ([model.name, describe_rules(model)] for model in draft.wrapper.present))
    for own in left_out:
        terminal.note(f"Left out: {printable(own.name, 200)}: {own.reason}.", "yellow")
    if stored.left_to_spider:
        names = printable(", ".join(stored.left_to_spider), 300)
        terminal.note(
            f"Not in these items, and so healed only while the spider's queries ask for it: {names}.", "yellow"
        )
    if stored.dropped:
        names = printable(", ".join(stored.dropped), 300)
        terminal.note(f"Not in these items, and so no longer healed: {names}.", "yellow")
    if stored.retired:
        terminal.line(f"Retired: version {', '.join(str(version.number) for version in stored.retired)}.")
    for incident in stored.closed:
        terminal.line(f"Incident {incident.number} is closed.")
    if stored.is_new and (warning := _name_warning(session.settings, job, state)):
        terminal.note(warning, "yellow")
    return Exit.DONE


def _name_warning(settings: Settings, job: Job, state: State) -> str | None:
    """A warning if the project has no such spider or callback, as no crawl would then use the wrapper."""
    has_own_loader = settings["SPIDER_LOADER_CLASS"] != default_settings.SPIDER_LOADER_CLASS
    if not settings.getlist("SPIDER_MODULES") and not has_own_loader:
        return None
    try:
        project = run(replace(job, spider=state.spider, only_looks=True))
    except JobFailed:  # `scrapy list` will show what is wrong with the project's code
        return None
    if project.spiders and state.spider not in project.spiders:
        near = did_you_mean(state.spider, project.spiders)
        return f"This project has no spider named '{state.spider}', so no crawl may use the wrapper.{near}"
    if project.spiders and state.callback not in project.attributes:
        return f"{state.spider} has no callback '{state.callback}': only requests that name this page type will use it."
    return None
