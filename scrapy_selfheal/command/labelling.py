"""`label`."""

from __future__ import annotations

import re
from argparse import Namespace

from ..api.correction import Correction
from ..api.errors import ExampleError
from ..api.example_files import read_items
from ..api.worksheet import Worksheet
from ..wording import command, plural
from .exits import BadInput, Exit
from .facts import version_facts
from .session import Session
from .terminal import Terminal, shown
from .views import print_items, print_selectors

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
