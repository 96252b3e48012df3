"""`extract`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from ..api.extraction import ExtractedPage, read_stored
from ..values.packing import values_at
from ..wording import output_title, plural
from .exits import Exit
from .facts import Facts
from .session import Session
from .terminal import Status, Terminal, shown
from .views import print_items


def extract(session: Session, options: Namespace) -> Exit:
    terminal, archive, policy = session.terminal, session.archive(options.page_type), session.policy
    document = session.page(options.page, options.url)
    with terminal.progress("Extracting"):
        state, readings = read_stored(archive, document, policy, options.version)
    outputs = [_facts(name, reading) for name, reading in readings.items()]
    terminal.result({"page_type": state.name, "url": document.url or None, "outputs": outputs})
    terminal.heading(f"{state.name} on {document.name}")
    for name, reading in readings.items():
        _print(terminal, name, reading)
    whole = all(each.outcome not in ("failed", "partly recovered") for each in readings.values())
    return Exit.DONE if whole and any(each.items for each in readings.values()) else Exit.PERSON_NEEDED


def _facts(output: str, reading: ExtractedPage) -> Facts:
    return {
        "output": output,
        "outcome": reading.outcome,
        "detail": reading.detail,
        "version": reading.layout.version.number if reading.layout else None,
        "items": reading.items,
        "fields": {name: asdict(each) for name, each in reading.fields.items()},
    }


def _print(terminal: Terminal, output: str, reading: ExtractedPage) -> None:
    title = output_title(output)
    if reading.layout is None:
        terminal.line(f"{title}: ", Status(reading.outcome), f" ({reading.detail})" if reading.detail else "")
        return
    count, version = plural(len(reading.items), "record"), reading.layout.version.number
    terminal.line(f"{title}: {count} ", Status(reading.outcome), f" with version {version}")
    if len(reading.items) > 1:
        print_items(terminal, reading.items)
    rows = []
    for field in reading.layout.wrapper.schema:
        why = reading.fields[field.name]
        values = shown(next(filter(None, (values_at(item, field.path) for item in reading.items)), []), 120)
        reason = [f"{why.confidence:.2f} sure: {why.reason}" if why.confidence else why.reason]
        if why.text and shown(why.text, 120) != values:
            reason.append(f"the page shows '{shown(why.text[0], 60)}'")
        rows.append([field.name, values, reason])
    terminal.table(["Field", "Value" if len(reading.items) == 1 else "First value", "Why"], rows)
