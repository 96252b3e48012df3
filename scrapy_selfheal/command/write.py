"""The subcommands that write: to the store, to a copy of it, or to the report."""

from __future__ import annotations

import re
from argparse import Namespace

from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from ..api.correction import Correction, Worksheet
from ..api.errors import ExampleError
from ..api.example_files import read_examples, read_items
from ..api.examples import decide, learn_examples, store_examples
from ..api.extraction import describe_rules
from ..api.listing import archive_for_examples, find
from ..api.relearning import relearn_all
from ..page.text import did_you_mean
from ..store import copy_store
from ..store import transitions as decisions
from ..store.state import State
from ..wording import command, output_title, plural
from .parser import BadInput, Exit
from .session import Session
from .terminal import Status, Terminal, shown
from .views import print_items, print_selectors, version_facts

_ASSIGNMENT = re.compile(r"(?:([1-9][0-9]{0,5}):)?([^=]+)=(.*)", re.DOTALL)
_ASKED_RECORDS = 2  # of a list; the rule that they teach finds the others
_ABSENT, _BETWEEN = "-", "|"
_UNATTENDED = "Give the values as FIELD=VALUE, or edit what --draft prints and pass it to --items."


def label(session: Session, options: Namespace) -> Exit:
    terminal, archive, assignments = session.terminal, session.archive(options.page_type), _parsed(options.values)
    document = session.page(options.page, options.url) if options.page else None
    with terminal.progress("Reading the page"):
        correction = Correction(archive, options.incident, session.policy, document)
    if options.items:
        correction.sheet.enter_items(read_items(options.items, correction.document.html))
    for (index, name), given in assignments.items():
        correction.sheet.enter(index, name, given)
    if options.draft:
        terminal.json(correction.sheet.draft())
        return Exit.DONE
    if not options.items and not assignments:
        _interview(terminal, correction)
    with terminal.progress("Repairing"):
        version, items = correction.repair()
    state, number = archive.state() or correction.state, correction.incident.number
    terminal.result(
        {"page_type": state.name, "incident": number, "version": version_facts(state, version), "items": items}
    )
    terminal.heading(f"{state.name}: incident {number} is repaired by version {version.number}.")
    terminal.line(f"It reads {plural(len(items), 'record')} from the page:")
    print_items(terminal, items)
    print_selectors(terminal, version.selectors, version.fields)
    terminal.line()
    terminal.line(f"To undo: {command('rollback', state, version.number)}")
    return Exit.DONE


def _parsed(words: list[str]) -> dict[tuple[int, str], list[str]]:
    """By the record's index and the field, in the order of the records."""
    assignments: dict[tuple[int, str], list[str]] = {}
    for word in words:
        if not (found := _ASSIGNMENT.fullmatch(word)):
            raise BadInput(f"'{word}' is not FIELD=VALUE or N:FIELD=VALUE. Put a value that has spaces in quotes.")
        assignments.setdefault((int(found[1] or 1) - 1, found[2].strip()), []).append(found[3])
    return dict(sorted(assignments.items(), key=lambda pair: pair[0][0]))


def _interview(terminal: Terminal, correction: Correction) -> None:
    terminal.note(f"{correction.state.name}, incident {correction.incident.number}: {correction.document.name}", "bold")
    terminal.note(f"Type each value as the page shows it. Enter keeps the one in brackets; {_ABSENT} means none.")
    sheet = correction.sheet
    for index in range(_ASKED_RECORDS if sheet.is_list else 1):
        if sheet.is_list:
            terminal.note(f"Record {index + 1}:", "bold")
        for name in sheet.fields:
            while not _answered(terminal, sheet, index, name):
                pass


def _answered(terminal: Terminal, sheet: Worksheet, index: int, name: str) -> bool:
    model = sheet.fields[name]
    current = sheet.records[index][name] if index < len(sheet.records) else []
    hint = f" ({_BETWEEN} between values)" if model.field.many else ""
    if not current and model.original_values.values:
        hint += f" (e.g. {shown(model.original_values.values[0], 30)})"
    answer = terminal.ask(f"  {name}{hint} [{f' {_BETWEEN} '.join(shown(current, 60)) or _ABSENT}]:", _UNATTENDED)
    try:
        if answer:
            given = [] if answer == _ABSENT else answer.split(_BETWEEN) if model.field.many else [answer]
            sheet.enter(index, name, given)
    except ExampleError as error:
        terminal.note(f"  {error}", "red")
        return False
    return True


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


def approve(session: Session, options: Namespace) -> Exit:
    archive = session.archive(options.page_type)
    state, versions = decide(archive, lambda state: decisions.approve(state, options.version))
    session.terminal.result({"page_type": state.name, "approved": [version_facts(state, each) for each in versions]})
    for version in versions:
        session.terminal.line(f"{state.name}: version {version.number} is in use.")
    return Exit.DONE


def rollback(session: Session, options: Namespace) -> Exit:
    terminal, archive = session.terminal, session.archive(options.page_type)
    state, (version, restored) = decide(archive, lambda state: decisions.roll_back(state, options.version))
    incident = state.incident(version.incident)
    reopened = incident if incident and incident.status == "open" else None
    terminal.result(
        {
            "page_type": state.name,
            "rolled_back": version_facts(state, version),
            "restored": restored and restored.number,
            "in_use": [each.number for each in state.active(version.output)],
            "reopened": reopened and reopened.number,
        }
    )
    in_use = ", ".join(str(each.number) for each in state.active(version.output))
    terminal.line(f"{state.name}: version {version.number} is rolled back. In use: version {in_use}.")
    if reopened:
        terminal.line(f"Incident {reopened.number} is open again, and crawls will not repeat this repair.")
        terminal.line(f"Fix the spider, or give the right values: {command('label', state, reopened.number)}")
    terminal.line(f"To undo: {command('approve', state, version.number)}")
    return Exit.DONE


def forget(session: Session, options: Namespace) -> Exit:
    terminal, store, name = session.terminal, session.store, options.page_type
    if options.incident is not None:
        if name is None or options.pages or options.all:
            raise BadInput("--incident goes with a PAGE_TYPE, and with neither --pages nor --all.")
        state, incident = decide(session.archive(name), lambda state: decisions.dismiss(state, options.incident))
        terminal.result({"page_type": state.name, "closed": incident.number})
        terminal.line(f"{state.name}: incident {incident.number} is closed. It opens again if a crawl meets it.")
        return Exit.DONE
    if options.all == (name is not None) and not (options.pages and name is None):
        raise BadInput("Name one PAGE_TYPE, or give --all.")
    chosen = [find(store, name)] if name is not None else session.selection([])
    whose = chosen[0].name if len(chosen) == 1 else f"{plural(len(chosen), 'page type')} in {store.location}"
    what = f"the stored pages of {whose}" if options.pages else f"all that was learned about {whose}"
    if chosen and not options.yes:
        answer = terminal.ask(f"Delete {what}? [y/N]", "Give --yes to delete without being asked.")
        if answer.lower() not in ("y", "yes"):
            raise BadInput("Nothing was deleted.")
    names, pages = [each.name for each in chosen], 0
    with terminal.progress("Deleting", len(chosen)) as advance:
        # One that cannot be read raises, so those come last.
        for each in sorted(chosen, key=lambda each: isinstance(each.content, Exception)):
            if options.pages:
                pages += each.archive(store).clear_pages()
            else:
                store.delete(each.key)
            advance()
    terminal.result({"page_types": names, "pages": pages} if options.pages else {"page_types": names})
    terminal.line(f"Deleted {what}.")
    return Exit.DONE


def copy(session: Session, options: Namespace) -> Exit:
    terminal, source, target = session.terminal, session.open(options.source), session.open(options.target)
    if source.location == target.location:
        raise BadInput(f"The source and the target are the same store, {source.location}.")
    total = len(source.keys())
    if not total:
        raise BadInput(f"The store at {source.location} is empty, so there is nothing to copy.")
    with terminal.progress("Copying", total) as advance:
        keys = copy_store(source, target, lambda key: advance())
    terminal.result({"source": source.location, "target": target.location, "keys": keys})
    terminal.line(f"Copied {plural(len(keys), 'page type')} from {source.location} to {target.location}.")
    return Exit.DONE


def report(session: Session, options: Namespace) -> Exit:
    from ..report import write_report

    terminal, chosen, path = session.terminal, session.selection(options.page_types), options.output.absolute()
    try:
        with terminal.progress("Writing the report", len(chosen)) as advance:
            write_report(session.store, path, [each.key for each in chosen], lambda key: advance())
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or error}.") from None
    terminal.result({"path": str(path), "page_types": [each.name for each in chosen]})
    terminal.line(f"Wrote the report on {plural(len(chosen), 'page type')} to {path}")
    return Exit.DONE
