"""`scrapy selfheal learn`: from old pages, from a feed, or from a person's examples."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from scrapy.settings import Settings, default_settings

from ..api.documents import ExamplePage
from ..api.examples.files import PAGE, read_examples
from ..api.examples.learning import LearnedExamples, learn_examples
from ..api.examples.storing import Stored, store_examples
from ..api.extraction import describe_place
from ..api.feeds.audit import FeedComparison
from ..api.feeds.examples import LeftOut
from ..api.feeds.records import Feed
from ..api.item_files.reading import read_written
from ..api.listing import page_type_for_examples, parts_of
from ..offline.job import Job, JobFailed, Outcome
from ..offline.learn.old_feed import FeedLearner, FeedReport, callback_for
from ..offline.learn.old_pages import GivenPage, LearningReport, learn_from_cache, learn_from_saved_pages
from ..offline.learn.saved_pages import are_pages, saved_pages
from ..offline.process.caches import is_cache
from ..offline.process.parent import run
from ..page.text import did_you_mean, printable
from ..store.state import State
from ..wording import output_title, plural
from .parser import BadInput, Exit
from .session import Session
from .terminal import Terminal
from .views import Facts, version_facts

_MOST_LISTED = 20  # saved pages of one callback


def learn(session: Session, options: Namespace) -> Exit:
    """Learn from whatever the arguments are: a cache, saved pages, a feed or examples."""
    if options.cache == bool(options.items):
        raise BadInput(
            "Give either --cache, or files: saved pages, a feed or examples. See `scrapy selfheal learn -h`."
        )
    if options.cache or any(map(is_cache, options.items)) or are_pages(options.items):
        return _from_old_pages(session, options)
    return _from_items(session, options)


def _learned_from_old_pages(session: Session, options: Namespace) -> tuple[str, LearningReport]:
    """Learn from a cache or from saved pages. Returns the spider's name and the report."""
    terminal, store = session.terminal, session.store
    start, _, site = options.page_type.partition("@")
    spider, _, callback = start.rpartition("/") if "/" in start else (start, "", "")
    job, caches = session.job(spider, options), list(filter(is_cache, options.items))
    if caches and len(options.items) > 1:
        raise BadInput(f"{caches[0]} is an HTTP cache. Give it alone, and the rest in another call.")
    if options.cache or caches:
        with terminal.progress("Reading the cache") as advance:
            return spider, learn_from_cache(job, next(iter(caches), None), store, session.policy, advance)
    job, saved = replace(job, site=f"https://{site}/" if site else ""), saved_pages(options.items, session.policy)
    with terminal.progress("Running the spider", len(saved) if callback else None) as advance:
        return spider, learn_from_saved_pages(job, saved, callback, store, session.policy, advance)


def _from_old_pages(session: Session, options: Namespace) -> Exit:
    terminal, (spider, learned) = session.terminal, _learned_from_old_pages(session, options)
    terminal.result(
        page_types=[_page_type_facts(state, pages) for state, pages in learned.page_types],
        pages=[page._asdict() for page in learned.given],
        unlearned=learned.unlearned,
        left_out=[entry._asdict() for entry in learned.left_out],
        notes=learned.notes,
        refused=learned.refusals,
    )
    _print_given_pages(terminal, learned.given)
    _print_page_types(terminal, learned.page_types)
    _print_left_out(terminal, learned.left_out)
    for note in (*learned.refusals, *learned.notes):
        terminal.note(f"{note}.", "yellow")
    if learned.needs_person or not learned.page_types:
        return Exit.PERSON_NEEDED
    terminal.line(_outlook(spider, learned))
    return Exit.DONE


def _outlook(spider: str, learned: LearningReport) -> str:
    sentences = [f"Next: run `scrapy crawl {spider}`. Its log says what it could heal, and how to get the fix."]
    if learned.unlearned:
        sentences.append(f"Nothing is known of {', '.join(learned.unlearned)}: a change of those pages is not healed.")
    if count := sum(page.url is None for page in learned.given):
        sentences.append(f"No address is known for {plural(count, 'page')}, so fewer values can be proven and healed.")
    return " ".join(sentences)


def _print_given_pages(terminal: Terminal, given: Sequence[GivenPage]) -> None:
    rows = []
    for callback in dict.fromkeys(page.callback for page in given):
        pages = [page for page in given if page.callback == callback]
        rows += [[callback, page.page, page.url or "not known"] for page in pages[:_MOST_LISTED]]
        if len(pages) > _MOST_LISTED:
            rows.append([callback, f"and {len(pages) - _MOST_LISTED} more", "--json lists them all"])
    terminal.listing(["Callback", "Saved page", "Address"], rows)


def _page_type_facts(state: State, pages: int) -> Facts:
    return {
        "name": state.name,
        "pages": pages,
        "versions": [version_facts(state, version) for version in state.active()],
    }


def _print_page_types(terminal: Terminal, page_types: Sequence[tuple[State, int]]) -> None:
    terminal.heading(f"Learned {plural(len(page_types), 'page type')}.")
    rows = ([state.name, pages, list(map(output_title, _outputs_of(state)))] for state, pages in page_types)
    terminal.table(["Page type", "Pages", "Gives"], rows)


def _outputs_of(state: State) -> dict[str, None]:
    return dict.fromkeys([*state.outputs, *(name for layout in state.layouts for name in layout.filled)])


def _print_left_out(terminal: Terminal, left_out: Sequence[LeftOut]) -> None:
    for name, reason in left_out:
        terminal.note(f"Left out: {printable(name, 200)}: {reason}.", "yellow")


def _from_items(session: Session, options: Namespace) -> Exit:
    """Items that name their pages are a person's examples. Any others are a feed."""
    files = {path: read_written(path, session.terminal.note) for path in options.items}
    written = [item for items in files.values() for item in items]
    if options.page or any(PAGE in item for _, item in written):
        return _from_examples(session, options, read_examples(files, session.download, options.page))
    return _from_feed(session, options, Feed(written, options.url_field))


def _from_examples(session: Session, options: Namespace, examples: list[ExamplePage]) -> Exit:
    terminal, policy, job = session.terminal, session.policy, session.job("", options)
    urls = [example.document.url for example in examples]
    type_store = page_type_for_examples(session.store, options.page_type, urls)
    with terminal.progress("Learning", len(examples)) as advance:
        learned = learn_examples(examples, policy, advance)
    stored = store_examples(type_store, learned, policy)
    state = type_store.state_or_empty()
    terminal.result(page_type=state.name, left_out=[], **_example_facts(state, learned, stored))
    _print_wrappers(terminal, state, learned, stored)
    _print_consequences(terminal, stored)
    if stored.is_new and (warning := _name_warning(session.settings, job, state)):
        terminal.note(warning, "yellow")
    return Exit.DONE


def _example_facts(state: State, learned: LearnedExamples, stored: Stored) -> Facts:
    counts = learned.item_counts
    return {
        "changed": stored.is_new,
        "versions": [version_facts(state, version) for version in stored.versions],
        "retired": [version.number for version in stored.retired],
        "pages": [{"page": page.document.name, "given": len(page.items), "items": count} for page, count in counts],
        "left_to_spider": stored.left_to_spider,
        "dropped": stored.dropped,
    }


def _from_feed(session: Session, options: Namespace, feed: Feed) -> Exit:
    terminal, (name, callback, site) = session.terminal, parts_of(options.page_type)
    job = session.job(name, options)
    spider, failure = _surveyed(job)
    if "/" not in options.page_type:
        callback = callback_for(feed, spider)
    learner = FeedLearner(feed, job, spider, session.store, session.policy)
    report = learner.learn(callback, f"@{site}" if site else "", session.fetch)
    state, comparison = report.type_store.state_or_empty(), report.comparison
    terminal.result(**_feed_facts(state, report))
    _print_feed(terminal, state, report)
    if comparison is None:
        terminal.note(_name_warning(session.settings, job, state) or failure, "yellow")
    terminal.line(_what_comes_back(report, len(feed.records)))
    return Exit.DONE if comparison is None or comparison.whole or comparison.partly else Exit.PERSON_NEEDED


def _feed_facts(state: State, report: FeedReport) -> Facts:
    comparison = report.comparison
    facts = {
        "page_type": state.name,
        "left_out": [entry._asdict() for entry in report.left_out],
        "links": [links._asdict() for links in report.links],
        "comes_back": comparison and {"whole": comparison.whole, "partly": comparison.partly, "lost": comparison.lost},
        "unreached": report.gaps,
    }
    return facts | _example_facts(state, *report.examples) if report.examples else facts


def _surveyed(job: Job) -> tuple[Outcome, str]:
    """Survey a spider; or else give an empty outcome, and why. A feed with URLs teaches its fields all the same."""
    try:
        return run(replace(job, surveys=True)), ""
    except JobFailed as error:
        return Outcome(), str(error)


def _print_feed(terminal: Terminal, state: State, report: FeedReport) -> None:
    if report.examples:
        _print_wrappers(terminal, state, *report.examples)
        _print_consequences(terminal, report.examples[1])
    else:
        terminal.heading(f"{state.name}: learned from today's responses, with the keys that the spider asks for.")
    rows = ([links.page_type, output_title(links.output), links.selector] for links in report.links)
    terminal.table(["Page type", "Links that the spider has lost", "Read at"], rows)
    _print_left_out(terminal, report.left_out)
    fix = "put these selectors into the spider" if report.examples else "run `scrapy selfheal patch`"
    terminal.line(f"Next: run `scrapy crawl {state.spider}`. For a lasting fix, {fix}.")


def _what_comes_back(report: FeedReport, records: int) -> str:
    comparison = report.comparison
    if comparison is None:
        return "The spider was not tried: only the fields above will come back, and only on the pages that it reaches."
    coming = [_as_it_comes(name, comparison) for name in (*comparison.whole, *comparison.partly)]
    sentences = [
        f"Tried on {comparison.records} of the feed's {plural(records, 'record')}.",
        f"Will come back: {', '.join(coming) or 'nothing'}.",
    ]
    if lost := list(filter(None, [", ".join(comparison.lost), *report.gaps])):
        sentences.append(f"Will not: {'; '.join(lost)}.")
    if report.examples:
        sentences.append("Records that the spider's code would skip may come too.")
    return " ".join(sentences)


def _as_it_comes(name: str, comparison: FeedComparison) -> str:
    reservations = [f"as in the feed for {comparison.partly[name]}"] if name in comparison.partly else []
    if comparison.is_respaced(name):
        reservations.append("with other white space")
    return f"{name} ({'; '.join(reservations)})" if reservations else name


def _print_wrappers(terminal: Terminal, state: State, learned: LearnedExamples, stored: Stored) -> None:
    numbers = " and ".join(f"version {version.number}" for version in stored.versions)
    terminal.heading(f"{state.name}: {'learned' if stored.is_new else 'nothing new; the examples are'} {numbers}.")
    rows = ([page.document.name, len(page.items), count] for page, count in learned.item_counts)
    terminal.table(["Page", "Items given", "Items it reads"], rows)
    for draft in learned.drafts:
        places = ([model.name, describe_place(draft.wrapper, model)] for model in draft.wrapper.present)
        terminal.table(["Field", "Read at"], places)


def _print_consequences(terminal: Terminal, stored: Stored) -> None:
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
