"""The subcommands that write: to the store, to a copy of it, or to the report."""

from __future__ import annotations

import re
from argparse import Namespace
from contextlib import suppress

from ..api.correction import Correction, Worksheet
from ..api.errors import ExampleError
from ..api.example_files import read_items
from ..api.examples import decide
from ..api.json_pages import JsonCorrection
from ..api.late_learning import learn_all_from_pages
from ..api.listing import find
from ..api.relearning import relearn_all
from ..store import StoreCorrupt, copy_store, transitions
from ..store.retention import PASSED_OVER, page_type_keys
from ..store.state import State, Version
from ..wording import command, output_title, plural
from .parser import BadInput, Exit
from .session import Session
from .terminal import Status, Terminal, shown
from .views import print_items, print_selectors, version_facts

_ASSIGNMENT = re.compile(r"(?:([1-9][0-9]{0,5}):)?([^=]+)=(.*)", re.DOTALL)
_ASKED_RECORDS = 2  # of a list; the rule learned from them finds the others
_ABSENT, _BETWEEN = "-", "|"
_UNATTENDED = "Give the values as FIELD=VALUE, or edit what --draft prints and pass it to --items."

Assignments = dict[tuple[int, str], list[str]]


def label(session: Session, options: Namespace) -> Exit:
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    assignments = _parsed(options.values)
    document = session.page(options.page, options.url) if options.page else None
    fields = {name for _, name in assignments}
    incident = transitions.incident_numbered(type_store.state() or type_store.empty(), options.incident, fields)
    correction: Correction | JsonCorrection
    with terminal.progress("Reading the page"):
        if incident.subject.is_json:
            correction = JsonCorrection(type_store, incident, session.policy, document)
        else:
            correction = Correction(type_store, incident, session.policy, document)
    if isinstance(correction, JsonCorrection):
        draft: object = _enter_paths(terminal, correction, options, assignments)
    else:
        draft = _enter_values(terminal, correction, options, assignments)
    if options.draft:
        terminal.json(draft)
        return Exit.DONE
    with terminal.progress("Repairing"):
        version, items = correction.repair()
    state, number = type_store.state() or correction.state, correction.incident.number
    terminal.result(page_type=state.name, incident=number, version=version_facts(state, version), items=items)
    terminal.heading(f"{state.name}: incident {number} is repaired by version {version.number}.")
    if state.whole(number).needs_person:
        terminal.line(f"It stays open until a crawl passes its audit. See: {command('show', state, number)}")
    terminal.line(f"It reads {plural(len(items), 'record')} from the page:")
    print_items(terminal, items)
    print_selectors(terminal, version.selectors, version.fields)
    terminal.line()
    terminal.line(f"To undo: {command('rollback', state, version.number)}")
    return Exit.DONE


def _enter_values(terminal: Terminal, correction: Correction, options: Namespace, assignments: Assignments) -> object:
    """Returns the draft."""
    if options.items:
        correction.sheet.enter_items(read_items(options.items, correction.document))
    for (index, name), given in assignments.items():
        correction.sheet.enter(index, name, given)
    if not (options.items or assignments or options.draft):
        _ask_values(terminal, correction)
    return correction.sheet.draft()


def _enter_paths(
    terminal: Terminal, correction: JsonCorrection, options: Namespace, assignments: Assignments
) -> object:
    """The same for JSON, where one record or path speaks for all."""
    for item in read_items(options.items, correction.document)[:1] if options.items else ():
        for name, value in item.items():
            correction.enter(name, value)
    for (_, name), given in assignments.items():
        correction.enter(name, given[0])
    if not (options.items or assignments or options.draft):
        terminal.note(f"Type the new path, or a value there. Enter keeps the one in brackets; {_ABSENT} means none.")
        for name, new in correction.draft().items():
            if answer := terminal.ask(f"  {name} [{new or _ABSENT}]:", _UNATTENDED):
                correction.enter(name, None if answer == _ABSENT else answer)
    return [correction.draft()]


def _parsed(words: list[str]) -> Assignments:
    """By the record's index and the field, in the order of the records."""
    assignments: Assignments = {}
    for word in words:
        if not (match := _ASSIGNMENT.fullmatch(word)):
            raise BadInput(f"'{word}' is not FIELD=VALUE or N:FIELD=VALUE. Put a value that has spaces in quotes.")
        assignments.setdefault((int(match[1] or 1) - 1, match[2].strip()), []).append(match[3])
    return dict(sorted(assignments.items(), key=lambda pair: pair[0][0]))


def _ask_values(terminal: Terminal, correction: Correction) -> None:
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


def relearn(session: Session, options: Namespace) -> Exit:
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state = type_store.state() or type_store.empty()
    with terminal.progress("Learning", len(state.active())) as advance:
        done = relearn_all(type_store, session.policy, advance)
    versions, rows = [], []
    for entry in done.versions:
        old, new, outcome = entry.old, entry.new, entry.outcome
        versions.append({"number": old.number, "outcome": outcome, "detail": entry.detail, "new": new and new.number})
        detail = f"by version {new.number}, from {plural(len(new.samples), 'page')}" if new else entry.detail
        rows.append([old.number, output_title(old.output), Status(outcome), detail])
    terminal.result(page_type=state.name, versions=versions, closed=[incident.number for incident in done.closed])
    terminal.heading(state.name)
    terminal.table(["Version", "Gives", "Result", ""], rows)
    for incident in done.closed:
        terminal.line(f"Incident {incident.number} is closed: its values count as usual from now on.")
    for incident in done.left:
        terminal.line(f"Incident {incident.number} stays open: its page is not stored, or cannot be learned from.")
    return Exit.PERSON_NEEDED if done.left or any(entry.outcome == "kept" for entry in done.versions) else Exit.DONE


def approve(session: Session, options: Namespace) -> Exit:
    type_store = session.page_type(options.page_type)

    def approve_all(state: State) -> tuple[list[Version], list[str]]:
        fields = transitions.approve_proposals(state, options.field) if options.version is None else []
        has_pending = any(version.status == "pending" for version in state.versions)
        is_done = fields and (options.field or not has_pending)
        return [] if is_done else transitions.approve(state, options.version), fields

    state, (versions, fields) = decide(type_store, approve_all)
    approved = [version_facts(state, version) for version in versions]
    session.terminal.result(page_type=state.name, approved=approved, fields=fields)
    for version in versions:
        session.terminal.line(f"{state.name}: version {version.number} is in use.")
    for name in fields:
        session.terminal.line(f"{state.name}: from the next crawl on, {name} gets the proposed values.")
    return Exit.DONE


def rollback(session: Session, options: Namespace) -> Exit:
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state, (version, restored) = decide(type_store, lambda state: transitions.roll_back(state, options.version))
    incident = state.incident(version.incident)
    reopened = incident if incident and incident.status == "open" else None
    in_use = [other.number for other in state.active(version.subject)]
    terminal.result(
        page_type=state.name,
        rolled_back=version_facts(state, version),
        restored=restored and restored.number,
        in_use=in_use,
        reopened=reopened and reopened.number,
    )
    numbers = ", ".join(map(str, in_use))
    terminal.line(f"{state.name}: version {version.number} is rolled back. In use: version {numbers}.")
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
        state, incident = decide(session.page_type(name), lambda state: transitions.dismiss(state, options.incident))
        terminal.result(page_type=state.name, closed=incident.number)
        terminal.line(f"{state.name}: incident {incident.number} is closed, and the last crawl counts as usual.")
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
    names, pages = [entry.name for entry in chosen], 0
    with terminal.progress("Deleting", len(chosen)) as advance:
        # One that cannot be read raises, so those come last.
        for entry in sorted(chosen, key=lambda entry: isinstance(entry.content, Exception)):
            if options.pages:
                with suppress(StoreCorrupt):  # damaged pages must still go
                    learn_all_from_pages(entry.page_type_store(store), session.policy)
                pages += entry.page_type_store(store).clear_pages()
            else:
                store.delete(entry.key)
            advance()
    if name is None and not options.pages and PASSED_OVER in store.keys():  # noqa: SIM118 (no dict)
        store.delete(PASSED_OVER)
    terminal.result(page_types=names, **({"pages": pages} if options.pages else {}))
    terminal.line(f"Deleted {what}.")
    return Exit.DONE


def copy(session: Session, options: Namespace) -> Exit:
    terminal, source, target = session.terminal, session.open(options.source), session.open(options.target)
    if source.location == target.location:
        raise BadInput(f"The source and the target are the same store, {source.location}.")
    wanted = page_type_keys(source)
    if not wanted:
        raise BadInput(f"The store at {source.location} is empty, so there is nothing to copy.")
    with terminal.progress("Copying", len(wanted)) as advance:
        keys = copy_store(source, target, lambda key: advance(), wanted)
    terminal.result(source=source.location, target=target.location, keys=keys)
    terminal.line(f"Copied {plural(len(keys), 'page type')} from {source.location} to {target.location}.")
    return Exit.DONE


def report(session: Session, options: Namespace) -> Exit:
    from ..report import write_report

    terminal, chosen, path = (
        session.terminal,
        session.learned(session.selection(options.page_types)),
        options.output.absolute(),
    )
    try:
        with terminal.progress("Writing the report", len(chosen)) as advance:
            write_report(session.store, path, [entry.key for entry in chosen], lambda key: advance())
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or error}.") from None
    terminal.result(path=str(path), page_types=[entry.name for entry in chosen])
    terminal.line(f"Wrote the report on {plural(len(chosen), 'page type')} to {path}")
    return Exit.DONE
