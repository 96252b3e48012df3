"""`scrapy selfheal label`: repairs an incident from the values that a person gives."""

from __future__ import annotations

import re
from argparse import Namespace

from ..api.correcting.json_paths import JsonCorrection
from ..api.correcting.markup import MarkupCorrection
from ..api.correcting.worksheet import Worksheet
from ..api.errors import ExampleError
from ..api.examples.files import read_items
from ..store.decisions import incident_numbered
from ..store.state import State, Version
from ..values.packing import Item
from ..wording import command, plural
from .parser import BadInput, Exit
from .session import Session
from .terminal import Terminal, shown
from .views import print_items, print_selectors, version_facts

_ASSIGNMENT = re.compile(r"(?:([1-9][0-9]{0,5}):)?([^=]+)=(.*)", re.DOTALL)
_ASKED_RECORDS = 2  # of a list; the rule learned from them finds the others
_ABSENT, _BETWEEN = "-", "|"
_UNATTENDED = "Give the values as FIELD=VALUE, or edit what --draft prints and pass it to --items."

Assignments = dict[tuple[int, str], list[str]]


def label(session: Session, options: Namespace) -> Exit:
    """Take a person's values for an incident's page, and repair from them."""
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    assignments = _parsed(options.values)
    document = session.page(options.page, options.url) if options.page else None
    incident = incident_numbered(type_store.state_or_empty(), options.incident, {name for _, name in assignments})
    kind = JsonCorrection if incident.subject.is_json else MarkupCorrection
    with terminal.progress("Reading the page"):
        correction = kind(type_store, incident, session.policy, document)
    if isinstance(correction, JsonCorrection):
        draft = _enter_paths(terminal, correction, options, assignments)
    else:
        draft = _enter_values(terminal, correction, options, assignments)
    if options.draft:
        terminal.json(draft)
        return Exit.DONE
    with terminal.progress("Repairing"):
        version, items = correction.repair()
    _print_repair(terminal, type_store.state() or correction.state, incident.number, version, items)
    return Exit.DONE


def _print_repair(terminal: Terminal, state: State, incident: int, version: Version, items: list[Item]) -> None:
    terminal.result(page_type=state.name, incident=incident, version=version_facts(state, version), items=items)
    terminal.heading(f"{state.name}: incident {incident} is repaired by version {version.number}.")
    if state.whole(incident).needs_person:
        terminal.line(f"It stays open until a crawl passes its audit. See: {command('show', state, incident)}")
    terminal.line(f"It reads {plural(len(items), 'record')} from the page:")
    print_items(terminal, items)
    print_selectors(terminal, version.selectors, version.fields)
    terminal.line()
    terminal.line(f"To undo: {command('rollback', state, version.number)}")


def _must_ask(options: Namespace) -> bool:
    return not (options.items or options.values or options.draft)


def _enter_values(
    terminal: Terminal, correction: MarkupCorrection, options: Namespace, assignments: Assignments
) -> list[Item]:
    """Enter what a person gives for a page of HTML. Returns the records as they then stand."""
    if options.items:
        correction.sheet.enter_items(read_items(options.items, correction.document, terminal.note))
    for (index, name), given in assignments.items():
        correction.sheet.enter(index, name, given)
    if _must_ask(options):
        _ask_values(terminal, correction)
    return correction.sheet.draft()


def _enter_paths(
    terminal: Terminal, correction: JsonCorrection, options: Namespace, assignments: Assignments
) -> list[Item]:
    """Enter what a person gives for JSON, where one record speaks for all. Returns the paths as they then stand."""
    if options.items:
        for name, value in read_items(options.items, correction.document, terminal.note)[0].items():
            correction.enter(name, value)
    for (_, name), given in assignments.items():
        correction.enter(name, given[0])
    if _must_ask(options):
        _ask_paths(terminal, correction)
    return [correction.draft()]


def _ask_paths(terminal: Terminal, correction: JsonCorrection) -> None:
    terminal.note(f"Type the new path, or a value there. Enter keeps the one in brackets; {_ABSENT} means none.")
    for name, new in correction.draft().items():
        if answer := terminal.ask(f"  {name} [{new or _ABSENT}]:", _UNATTENDED):
            correction.enter(name, None if answer == _ABSENT else answer)


def _parsed(words: list[str]) -> Assignments:
    """By the record's index and the field, in the order of the records."""
    assignments: Assignments = {}
    for word in words:
        if not (match := _ASSIGNMENT.fullmatch(word)):
            raise BadInput(f"'{word}' is not FIELD=VALUE or N:FIELD=VALUE. Put a value that has spaces in quotes.")
        assignments.setdefault((int(match[1] or 1) - 1, match[2].strip()), []).append(match[3])
    return dict(sorted(assignments.items(), key=lambda pair: pair[0][0]))


def _ask_values(terminal: Terminal, correction: MarkupCorrection) -> None:
    terminal.note(f"{correction.state.name}, incident {correction.incident.number}: {correction.document.name}", "bold")
    terminal.note(f"Type each value as the page shows it. Enter keeps the one in brackets; {_ABSENT} means none.")
    sheet = correction.sheet
    for index in range(_ASKED_RECORDS if sheet.is_list else 1):
        if sheet.is_list:
            terminal.note(f"Record {index + 1}:", "bold")
        for name in sheet.fields:
            _ask_value(terminal, sheet, index, name)


def _ask_value(terminal: Terminal, sheet: Worksheet, index: int, name: str) -> None:
    """Ask until the answer is empty, or is one that the sheet takes."""
    while answer := terminal.ask(_question(sheet, index, name), _UNATTENDED):
        given = answer.split(_BETWEEN) if sheet.fields[name].field.many else [answer]
        try:
            sheet.enter(index, name, [] if answer == _ABSENT else given)
            return
        except ExampleError as error:
            terminal.note(f"  {error}", "red")


def _question(sheet: Worksheet, index: int, name: str) -> str:
    model = sheet.fields[name]
    current = sheet.records[index][name] if index < len(sheet.records) else []
    hint = f" ({_BETWEEN} between values)" if model.field.many else ""
    if not current:
        return f"  {name}{hint} (e.g. {shown(model.original_values.values[0], 30)}) [{_ABSENT}]:"
    return f"  {name}{hint} [{f' {_BETWEEN} '.join(shown(current, 60))}]:"
