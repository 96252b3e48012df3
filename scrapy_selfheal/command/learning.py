"""`learn` and `relearn`."""

from __future__ import annotations

from argparse import Namespace

from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from ..api.example_files import read_examples
from ..api.examples import learn_examples
from ..api.extraction import describe_rules
from ..api.listing import archive_for_examples
from ..api.relearning import relearn_all
from ..api.storing import store_examples
from ..page.text import did_you_mean
from ..store.state import State
from ..wording import output_title, plural
from .exits import Exit
from .facts import version_facts
from .session import Session
from .terminal import Status


def learn(session: Session, options: Namespace) -> Exit:
    terminal, policy = session.terminal, session.policy
    examples = read_examples(options.items, session.download, options.page)
    archive = archive_for_examples(session.store, options.page_type, [each.document.url for each in examples])
    with terminal.progress("Learning", len(examples)) as advance:
        learned = learn_examples(examples, policy, advance)
    stored = store_examples(archive, learned, policy)
    state = archive.state() or archive.empty()
    pages = [{"page": each.document.name, "given": len(each.items), "items": count} for each, count in learned.found]
    terminal.result(
        {
            "page_type": state.name,
            "changed": stored.is_new,
            "versions": [version_facts(state, each) for each in stored.versions],
            "retired": [each.number for each in stored.retired],
            "pages": pages,
        }
    )
    numbers = " and ".join(f"version {each.number}" for each in stored.versions)
    terminal.heading(f"{state.name}: {'learned' if stored.is_new else 'nothing new; the examples are'} {numbers}.")
    terminal.table(["Page", "Items given", "Items it reads"], (list(each.values()) for each in pages))
    for draft in learned.drafts:
        fields = draft.wrapper.present
        rows = ([each.name, describe_rules(each)] for each in fields)
        terminal.table(["Field", "Read at"], rows)
    if stored.retired:
        terminal.line(f"Retired: version {', '.join(str(each.number) for each in stored.retired)}.")
    for incident in stored.closed:
        terminal.line(f"Incident {incident.number} is closed.")
    if stored.is_new and (doubt := _doubt(session.settings, state)):
        terminal.note(doubt, "yellow")
    return Exit.DONE


def _doubt(settings: Settings, state: State) -> str | None:
    """A mistyped name is stored without an error, and then no crawl would ever use it."""
    try:
        loader = get_spider_loader(settings)
        names = loader.list()
        spider = loader.load(state.spider) if state.spider in names else None
    except Exception:  # the project's own code; `scrapy list` will show what is wrong with it
        return None
    if spider is None and names:
        near = did_you_mean(state.spider, names)
        return f"This project has no spider named '{state.spider}', so no crawl may use the wrapper.{near}"
    if spider and not hasattr(spider, state.callback) and getattr(spider, "selfheal_page_type", None) != state.callback:
        return f"{state.spider} has no callback '{state.callback}': only requests that name this page type will use it."
    return None


def relearn(session: Session, options: Namespace) -> Exit:
    terminal, archive = session.terminal, session.archive(options.page_type)
    state = archive.state() or archive.empty()
    with terminal.progress("Learning", len(state.active())) as advance:
        done = relearn_all(archive, session.policy, advance)
    versions = [
        {"number": each.old.number, "outcome": each.outcome, "detail": each.detail, "new": each.new and each.new.number}
        for each in done.versions
    ]
    terminal.result({"page_type": state.name, "versions": versions, "closed": [each.number for each in done.closed]})
    terminal.heading(state.name)
    rows = (
        [
            each.old.number,
            output_title(each.old.output),
            Status(each.outcome),
            f"by version {each.new.number}, from {plural(len(each.new.samples), 'page')}" if each.new else each.detail,
        ]
        for each in done.versions
    )
    terminal.table(["Version", "Gives", "Result", ""], rows)
    for incident in done.closed:
        terminal.line(f"Incident {incident.number} is closed: its values count as usual from now on.")
    for incident in done.left:
        terminal.line(f"Incident {incident.number} stays open: its page is not stored, or cannot be learned from.")
    return Exit.PERSON_NEEDED if done.left or any(each.outcome == "kept" for each in done.versions) else Exit.DONE
