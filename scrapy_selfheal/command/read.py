"""The subcommands that leave the store as it is: `status`, `show`, `history` and `extract`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from ..api.extraction import ExtractedPage, read_stored
from ..api.listing import Listed
from ..api.relearning import selectors_for
from ..store import StoreCorrupt, StoreError
from ..store.state import CrawlRecord, Incident, State
from ..store.transitions import incident_numbered
from ..values.packing import values_at
from ..wording import ACTIONS, KINDS, SHIFTS, choices, command, output_title, partly_healed, plural
from .parser import Exit
from .session import Session
from .terminal import Status, Terminal, shown
from .views import (
    Facts,
    health_of,
    incident_facts,
    moment,
    print_items,
    print_selectors,
    print_versions,
    selector_facts,
    version_facts,
)


def status(session: Session, options: Namespace) -> Exit:
    terminal, store, listed = session.terminal, session.store, session.selection(options.page_types)
    damage = {each.key: error for each in listed if (error := each.damage(store))}
    states = [each.state for each in listed if each.key not in damage]
    waiting = any(each.needs_person for state in states for each in state.incidents)
    facts = [_status_facts(each, damage.get(each.key)) for each in listed]
    terminal.result({"store": store.location, "needs_person": waiting or bool(damage), "page_types": facts})
    terminal.line(f"Store: {store.location}")
    rows = ([each.name, Status("unreadable")] if each.key in damage else _status_row(each.state) for each in listed)
    terminal.table(["Page type", "Health", "Fields", "Versions", "Last crawl"], rows)
    incidents = [(state, each) for state in states for each in state.incidents if each.status != "closed"]
    for state, each in sorted(incidents, key=lambda pair: pair[1].needs_person):  # the end stays on the screen
        terminal.line(f"Incident {each.number} is ", Status(each.status), f": {_summary(each)}.", _lacking(state, each))
        terminal.line(f"    {command('show', state, each.number)}")
    for damaged in (each for each in listed if each.key in damage):
        terminal.line(damage[damaged.key])
        if isinstance(damaged.content, State):
            terminal.line(f"    {command('relearn', damaged.state)}")
        elif isinstance(damaged.content, StoreCorrupt):
            terminal.line(f"    Restore it from a copy, or start anew: scrapy selfheal forget {damaged.key}")
    if not listed:
        terminal.line("It is empty. Crawl with the add-on, or run `scrapy selfheal learn`.")
    elif not waiting and not damage:
        terminal.line("Nothing needs a person.")
    return Exit.STORE_FAILED if damage else Exit.PERSON_NEEDED if waiting else Exit.DONE


def _lacking(state: State, incident: Incident) -> str:
    if partly := partly_healed(incident):
        return f" Its {partly}, so a person is needed."
    repair = state.version(incident.repair)
    return f" Version {repair.number} does not find: {', '.join(repair.gone)}." if repair and repair.gone else ""


def _summary(incident: Incident) -> str:
    return f"{KINDS[incident.kind]} ({output_title(incident.output)})"


def _status_facts(listed: Listed, damage: StoreError | None) -> Facts:
    if damage:
        return {"name": listed.name, "key": listed.key, "health": "unreadable", "error": str(damage)}
    state = listed.state
    return {
        "name": state.name,
        "key": listed.key,
        "health": health_of(state),
        "fields": _fields(state),
        "versions": [each.number for each in state.active()],
        "pending": [each.number for each in state.versions if each.status == "pending"],
        "incidents": [incident_facts(state, each) for each in state.incidents if each.status != "closed"],
        "last_crawl": _crawl_facts(state.crawls[-1]) if state.crawls else None,
    }


def _fields(state: State) -> dict[str, list[str]]:
    outputs = {name: versions for name in state.outputs if (versions := state.active(name))}
    return {
        name: list(dict.fromkeys(f for each in versions for f in each.fields)) for name, versions in outputs.items()
    }


def _crawl_facts(crawl: CrawlRecord) -> Facts:
    return {"started": crawl.started, "pages": crawl.pages}


def _pages(crawl: CrawlRecord) -> list[str]:
    return [f"{count} {verdict.replace('_', ' ')}" for verdict, count in crawl.pages.items()]


def _status_row(state: State) -> list[object]:
    fields = [f"{output_title(output)}: {', '.join(names)}" for output, names in _fields(state).items()]
    versions = [", ".join(str(each.number) for each in state.active())]
    versions += [f"{each.number} waits" for each in state.versions if each.status == "pending"]
    crawl = [moment(state.crawls[-1].started)[:10], *_pages(state.crawls[-1])] if state.crawls else "none yet"
    return [state.name, Status(health_of(state)), fields, versions, crawl]


def show(session: Session, options: Namespace) -> Exit:
    terminal, archive = session.terminal, session.archive(options.page_type)
    state = archive.state() or archive.empty()
    incident = incident_numbered(state, options.incident)
    repair = state.version(incident.repair)
    if repair:
        selectors, fields, source = repair.selectors, repair.fields, f" (version {repair.number})"
    else:
        with terminal.progress("Looking for selectors"):
            selectors, fields, source = selectors_for(archive, state, incident), [], " (checked on one page only)"
    terminal.result(
        {"page_type": state.name, **incident_facts(state, incident), "selectors": selector_facts(selectors)}
    )
    _print_incident(terminal, state, incident)
    print_selectors(terminal, selectors, fields, source)
    if steps := choices(state, incident):
        terminal.line()
    for when, line in steps:
        terminal.line(f"{when}: {line}")
    return Exit.DONE


def _print_incident(terminal: Terminal, state: State, incident: Incident) -> None:
    terminal.heading(f"{state.name}, incident {incident.number}: {_summary(incident)}")
    repair = state.version(incident.repair)
    by = f"version {repair.number}" + (", from your labels" if repair.learned_from == "label" else "") if repair else ""
    aside = incident.resolution or by
    terminal.line("Status:   ", Status(incident.status), f" ({aside})." if aside else ".", _lacking(state, incident))
    pages = f", on {plural(incident.pages, 'page')}" if incident.pages else ""
    terminal.line(f"Seen:     {moment(incident.opened)} to {moment(incident.seen)} UTC{pages}")
    terminal.line(f"Example:  {incident.url}", f" ({incident.detail})" if incident.detail else "")
    if incident.shifts:
        terminal.line(f"Changed:  {'; '.join(SHIFTS.get(each, each) for each in incident.shifts)}")
    rows = (
        [
            name,
            Status(ACTIONS[each.action]),
            shown(each.old[:2], 40),
            shown(each.new[:2], 40),
            None if each.confidence is None else f"{each.confidence:.2f}",
        ]
        for name, each in incident.fields.items()
    )
    terminal.table(["Field", "Result", "Before", "After", "Confidence"], rows)
    reasons: dict[str, list[str]] = {}
    for name, each in incident.fields.items():
        reasons.setdefault(each.reason, []).append(name)
    for reason, names in reasons.items():
        if reason:
            terminal.line(f"  {', '.join(names)}: {reason}")
    for name, report in incident.fields.items():
        if report.change:
            terminal.line(f"  {name}, what changed: {report.change}")


def history(session: Session, options: Namespace) -> Exit:
    terminal, archive = session.terminal, session.archive(options.page_type)
    state = archive.state() or archive.empty()
    terminal.result(
        {
            "page_type": state.name,
            "versions": [version_facts(state, each) for each in state.versions],
            "incidents": [incident_facts(state, each) for each in state.incidents],
            "crawls": [_crawl_facts(each) for each in state.crawls],
        }
    )
    terminal.heading(state.name)
    print_versions(terminal, state, state.versions)
    incidents = (
        [each.number, Status(each.status), _summary(each), moment(each.opened), each.pages, _outcome(each)]
        for each in state.incidents
    )
    terminal.table(["Incident", "Status", "What", "Opened", "Pages", "Outcome"], incidents)
    terminal.table(["Crawl (UTC)", "Pages"], ([moment(c.started), ", ".join(_pages(c))] for c in state.crawls[-10:]))
    return Exit.DONE


def _outcome(incident: Incident) -> str:
    return incident.resolution or (f"version {incident.repair}" if incident.repair else "")


def extract(session: Session, options: Namespace) -> Exit:
    terminal, archive, policy = session.terminal, session.archive(options.page_type), session.policy
    document = session.page(options.page, options.url)
    with terminal.progress("Extracting"):
        state, readings = read_stored(archive, document, policy, options.version)
    outputs = [_extracted_facts(name, reading) for name, reading in readings.items()]
    terminal.result({"page_type": state.name, "url": document.url or None, "outputs": outputs})
    terminal.heading(f"{state.name} on {document.name}")
    for name, reading in readings.items():
        _print_extracted(terminal, name, reading)
    whole = all(each.outcome not in ("failed", "partly recovered") for each in readings.values())
    return Exit.DONE if whole and any(each.items for each in readings.values()) else Exit.PERSON_NEEDED


def _extracted_facts(output: str, reading: ExtractedPage) -> Facts:
    return {
        "output": output,
        "outcome": reading.outcome,
        "detail": reading.detail,
        "version": reading.layout.version.number if reading.layout else None,
        "items": reading.items,
        "fields": {name: asdict(each) for name, each in reading.fields.items()},
    }


def _print_extracted(terminal: Terminal, output: str, reading: ExtractedPage) -> None:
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
