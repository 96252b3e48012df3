"""The subcommands that look at one page type: `show`, `history` and `extract`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict, replace

from ..api.extraction import ExtractedPage, FieldAccount, read_stored
from ..api.selectors import selectors_for
from ..page.text import excerpt
from ..privacy import masked, masked_data, masked_under, secrets_in
from ..store.decisions import incident_numbered
from ..store.state import FieldReport, Incident, State
from ..values.fields import Field
from ..values.packing import Item, values_at
from ..wording import ACTIONS, METHODS, SHIFTS, choices, output_title, plural
from . import views
from .parser import Exit
from .session import Session
from .terminal import Status, Terminal, shown
from .views import Facts

_MOST_CRAWLS = 10  # in the table of `history`


def show(session: Session, options: Namespace) -> Exit:
    """Explain one incident."""
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state = type_store.masked(type_store.state_or_empty())
    incident = incident_numbered(state, options.incident)
    repair = state.version(incident.repair)
    if repair:
        selectors, fields, source = repair.selectors, repair.fields, f" (version {repair.number})"
    else:
        with terminal.progress("Looking for selectors"):
            selectors, fields, source = selectors_for(type_store, state, incident), [], " (checked on one page only)"
    facts = views.incident_facts(state, incident) | {"audit": views.audit_facts(state.audit)}
    terminal.result(page_type=state.name, **facts, selectors=views.selector_facts(selectors))
    terminal.heading(f"{state.name}, incident {incident.number}: {views.summary(incident)}")
    _print_part(terminal, state, state.whole(incident.number))
    views.print_selectors(terminal, selectors, fields, source)
    for part in state.parts(incident.number)[1:]:
        terminal.line()
        terminal.heading(f"Also: {views.summary(part)}")
        _print_part(terminal, state, part)
        other_repair = state.version(part.repair)
        if other_repair and other_repair.selectors != selectors:
            views.print_selectors(terminal, other_repair.selectors, other_repair.fields)
    terminal.line()
    views.print_audit(terminal, state)
    if steps := choices(state, incident.number):
        terminal.line()
    for when, line in steps:
        terminal.line(f"{when}: {line}")
    return Exit.DONE


def _print_part(terminal: Terminal, state: State, incident: Incident) -> None:
    aside = incident.resolution or _repaired_by(state, incident)
    ending = f" ({aside})." if aside else "."
    terminal.line("Status:   ", Status(incident.status), ending, views.what_lacks(state, incident))
    pages = f", on {plural(incident.pages, 'page')}" if incident.pages else ""
    terminal.line(f"Seen:     {views.moment(incident.opened)} to {views.moment(incident.seen)} UTC{pages}")
    terminal.line(f"Example:  {incident.url}", f" ({incident.detail})" if incident.detail else "")
    if incident.restored:
        terminal.line(f"Restored: the callback got the page after {METHODS[incident.restored]}.")
    if incident.shifts:
        terminal.line(f"Changed:  {'; '.join(SHIFTS.get(shift, shift) for shift in incident.shifts)}")
    _print_fields(terminal, incident.fields)


def _repaired_by(state: State, incident: Incident) -> str:
    repair = state.version(incident.repair)
    if repair is None:
        return ""
    return f"version {repair.number}" + (", from your labels" if repair.learned_from == "label" else "")


def _print_fields(terminal: Terminal, reports: Mapping[str, FieldReport]) -> None:
    rows = [_field_row(name, report) for name, report in reports.items()]
    terminal.table(["Field", "Result", "Before", "After", "Evidence"], rows)
    by_reason: dict[str, list[str]] = {}
    for name, report in reports.items():
        if report.reason:
            by_reason.setdefault(report.reason, []).append(name)
    for reason, names in by_reason.items():
        terminal.line(f"  {', '.join(names)}: {reason}")
    for name, report in reports.items():
        if report.change:
            terminal.line(f"  {name}, what changed: {report.change}")


def _field_row(name: str, report: FieldReport) -> list[object]:
    old, new = ([masked(text) for text in texts[:2]] for texts in (report.old, report.new))
    before, after = ([excerpt(text, old + new, 40) for text in texts] for texts in (old, new))
    if report.is_unpaired and before and after:
        before.append("(of any record)")
    return [name, Status(ACTIONS[report.action]), before, after, report.evidence or None]


def history(session: Session, options: Namespace) -> Exit:
    """List a page type's versions, incidents and crawls."""
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state = type_store.masked(type_store.state_or_empty())
    terminal.result(
        page_type=state.name,
        versions=[views.version_facts(state, version) for version in state.versions],
        incidents=[views.incident_facts(state, incident) for incident in state.whole_incidents],
        crawls=[views.crawl_facts(crawl) for crawl in state.crawls],
    )
    terminal.heading(state.name)
    views.print_versions(terminal, state, state.versions)
    terminal.table(
        ["Incident", "Status", "What", "Opened", "Pages", "Outcome"], map(_history_row, state.whole_incidents)
    )
    crawls = [[views.moment(crawl.started), ", ".join(views.page_counts(crawl))] for crawl in state.crawls]
    terminal.table(["Crawl (UTC)", "Pages"], crawls[-_MOST_CRAWLS:])
    return Exit.DONE


def _history_row(incident: Incident) -> list[object]:
    outcome = incident.resolution or (f"version {incident.repair}" if incident.repair else "")
    opened = views.moment(incident.opened)
    return [incident.number, Status(incident.status), views.summary(incident), opened, incident.pages, outcome]


def extract(session: Session, options: Namespace) -> Exit:
    """Read a page with the stored wrappers, and explain each value."""
    terminal, type_store, policy = session.terminal, session.page_type(options.page_type), session.policy
    document = session.page(options.page, options.url)
    with terminal.progress("Extracting"):
        state, by_output = read_stored(type_store, document, policy, options.version)
    secrets = secrets_in(document.url, document.html)
    by_output = {name: _masked_page(extracted, secrets) for name, extracted in by_output.items()}
    terminal.hide(secrets)
    outputs = [_extracted_facts(name.output, extracted) for name, extracted in by_output.items()]
    terminal.result(page_type=state.name, url=document.url or None, outputs=outputs)
    terminal.heading(f"{state.name} on {document.name}")
    for name, extracted in by_output.items():
        _print_extracted(terminal, name.output, extracted)
    whole = all(extracted.outcome not in ("failed", "partly recovered") for extracted in by_output.values())
    return Exit.DONE if whole and any(extracted.items for extracted in by_output.values()) else Exit.PERSON_NEEDED


def _masked_page(extracted: ExtractedPage, secrets: frozenset[str]) -> ExtractedPage:
    """Its values are masked before a table cuts them short. `secrets` are those of the page."""
    items = masked_under("", masked_data(extracted.items, secrets))
    fields = {
        name: replace(account, text=masked_under(name, masked_data(account.text, secrets)))
        for name, account in extracted.fields.items()
    }
    return replace(extracted, items=items, fields=fields)


def _extracted_facts(output: str, extracted: ExtractedPage) -> Facts:
    return {
        "output": output,
        "outcome": extracted.outcome,
        "detail": extracted.detail,
        "version": extracted.source.version.number if extracted.source else None,
        "items": extracted.items,
        "fields": {name: asdict(account) for name, account in extracted.fields.items()},
    }


def _print_extracted(terminal: Terminal, output: str, extracted: ExtractedPage) -> None:
    title, items = output_title(output), extracted.items
    if extracted.source is None:
        _print_without_a_wrapper(terminal, title, extracted)
        return
    count, version = plural(len(items), "record"), extracted.source.version.number
    terminal.line(f"{title}: {count} ", Status(extracted.outcome), f" with version {version}")
    if len(items) > 1:
        views.print_items(terminal, items)
    rows = [_account_row(field, extracted.fields[field.name], items) for field in extracted.source.wrapper.schema]
    terminal.table(["Field", "Value" if len(items) == 1 else "First value", "Why"], rows)


def _print_without_a_wrapper(terminal: Terminal, title: str, extracted: ExtractedPage) -> None:
    """For JSON, and for a page that gave nothing."""
    terminal.line(f"{title}: ", Status(extracted.outcome), f" ({extracted.detail})" if extracted.detail else "")
    if extracted.items:
        views.print_items(terminal, extracted.items)
        terminal.table(["Path", "What changed"], ([name, account.reason] for name, account in extracted.fields.items()))


def _account_row(field: Field, account: FieldAccount, items: list[Item]) -> list[object]:
    first_values = next((values for item in items if (values := values_at(item, field.path))), [])
    cell = shown(first_values, 120)
    why = [f"{account.confidence:.2f} sure: {account.reason}" if account.confidence else account.reason]
    if account.text and shown(account.text, 120) != cell:
        why.append(f"the page shows '{shown(account.text[0], 60)}'")
    return [field.name, cell, why]
