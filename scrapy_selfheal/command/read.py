"""The subcommands that leave the store as it is: `status`, `show`, `history` and `extract`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict, replace

from ..api.extraction import ExtractedPage, read_stored
from ..api.listing import Listed
from ..api.relearning import selectors_for
from ..learning.reach import Reach, reaches
from ..privacy import masked_data, masked_under, secrets_in
from ..store import StoreCorrupt, StoreError
from ..store.state import CrawlRecord, Incident, State
from ..store.transitions import incident_numbered
from ..values.packing import values_at
from ..wording import ACTIONS, METHODS, SHIFTS, choices, command, kind_text, output_title, partly_healed, plural
from . import views
from .parser import Exit
from .session import Session
from .terminal import Status, Terminal, shown
from .views import Facts

_MOST_AUDITS = 10  # with more page types, `status` has the tables only of those that need a person


def status(session: Session, options: Namespace) -> Exit:
    terminal, store, listed = session.terminal, session.store, session.learned(session.selection(options.page_types))
    listed = [_masked_entry(session, entry) for entry in listed]
    damage = {entry.key: error for entry in listed if (error := entry.damage(store))}
    states = [entry.state for entry in listed if entry.key not in damage]
    waiting = any(state.waiting for state in states)
    reach = {entry.key: _reaches(session, entry) for entry in listed if entry.key not in damage}
    facts = [_status_facts(entry, damage.get(entry.key), reach.get(entry.key, {})) for entry in listed]
    terminal.result(store=store.location, needs_person=waiting or bool(damage), page_types=facts)
    terminal.line(f"Store: {store.location}")
    rows = ([entry.name, Status("unreadable")] if entry.key in damage else _status_row(entry.state) for entry in listed)
    terminal.table(["Page type", "Health", "Fields", "Versions", "Last crawl"], rows)
    for entry in listed:
        for output, own in reach.get(entry.key, {}).items():
            terminal.line(f"{entry.name}: {output_title(output)} {own.text}.")
    for state in states:
        if state.waiting or len(states) <= _MOST_AUDITS:
            views.print_audit(terminal, state)
    incidents = [(state, incident) for state in states for incident in _unclosed(state)]
    for state, incident in sorted(incidents, key=lambda pair: pair[1].needs_person):  # the end stays on the screen
        summary = f": {_summary(incident)}.{_lacking(state, incident)}"
        terminal.line(f"Incident {incident.number} is ", Status(incident.status), summary)
        terminal.line(f"    {command('show', state, incident.number)}")
    for damaged in (entry for entry in listed if entry.key in damage):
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


def _unclosed(state: State) -> list[Incident]:
    return [incident for incident in state.whole_incidents if incident.status != "closed"]


def _masked_entry(session: Session, entry: Listed) -> Listed:
    if not isinstance(entry.content, State) or not entry.content.incidents:
        return entry
    return Listed(entry.key, entry.page_type_store(session.store).masked(entry.content))


def _lacking(state: State, incident: Incident) -> str:
    if partly := partly_healed(incident):
        return f" Its {partly}, so a person is needed."
    repair = state.version(incident.repair)
    return f" Version {repair.number} does not find: {', '.join(repair.gone)}." if repair and repair.gone else ""


def _summary(incident: Incident) -> str:
    return f"{kind_text(incident)} ({output_title(incident.output)})"


def _reaches(session: Session, listed: Listed) -> dict[str, Reach]:
    snapshot = listed.page_type_store(session.store).snapshot()
    return reaches(snapshot.state, snapshot.contents, session.policy.restores)


def _status_facts(listed: Listed, damage: StoreError | None, reach: Mapping[str, Reach]) -> Facts:
    if damage:
        return {"name": listed.name, "key": listed.key, "health": "unreadable", "error": str(damage)}
    state = listed.state
    return {
        "name": state.name,
        "key": listed.key,
        "health": views.health_of(state),
        "fields": _fields(state),
        "heals": {output: own.heals for output, own in reach.items()},
        "versions": [version.number for version in state.active()],
        "pending": [version.number for version in state.versions if version.status == "pending"],
        "incidents": [views.incident_facts(state, incident) for incident in _unclosed(state)],
        "audit": views.audit_facts(state.audit),
        "last_crawl": _crawl_facts(state.crawls[-1]) if state.crawls else None,
    }


def _fields(state: State) -> dict[str, list[str]]:
    """By output: those that are found for it, be they its own fields or the texts that its callback reads."""
    fields: dict[str, list[str]] = {}
    for version in state.active():
        fields[version.output] = list(dict.fromkeys([*fields.get(version.output, ()), *version.fields]))
    return {output: names for output, names in fields.items() if names}


def _crawl_facts(crawl: CrawlRecord) -> Facts:
    return {"started": crawl.started, "pages": crawl.pages}


def _pages(crawl: CrawlRecord) -> list[str]:
    return [f"{count} {verdict.replace('_', ' ')}" for verdict, count in crawl.pages.items()]


def _status_row(state: State) -> list[object]:
    fields = [f"{output_title(output)}: {', '.join(names)}" for output, names in _fields(state).items()]
    versions = [", ".join(str(version.number) for version in state.active())]
    versions += [f"{version.number} waits" for version in state.versions if version.status == "pending"]
    crawl = [views.moment(state.crawls[-1].started)[:10], *_pages(state.crawls[-1])] if state.crawls else "none yet"
    return [state.name, Status(views.health_of(state)), fields, versions, crawl]


def show(session: Session, options: Namespace) -> Exit:
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state = type_store.masked(type_store.state() or type_store.empty())
    incident = incident_numbered(state, options.incident)
    repair = state.version(incident.repair)
    if repair:
        selectors, fields, source = repair.selectors, repair.fields, f" (version {repair.number})"
    else:
        with terminal.progress("Looking for selectors"):
            selectors, fields, source = selectors_for(type_store, state, incident), [], " (checked on one page only)"
    facts = views.incident_facts(state, incident) | {"audit": views.audit_facts(state.audit)}
    terminal.result(page_type=state.name, **facts, selectors=views.selector_facts(selectors))
    terminal.heading(f"{state.name}, incident {incident.number}: {_summary(incident)}")
    _print_part(terminal, state, state.whole(incident.number))
    views.print_selectors(terminal, selectors, fields, source)
    for part in state.parts(incident.number)[1:]:
        terminal.line()
        terminal.heading(f"Also: {_summary(part)}")
        _print_part(terminal, state, part)
        if other_repair := state.version(part.repair):
            views.print_selectors(terminal, other_repair.selectors, other_repair.fields)
    terminal.line()
    views.print_audit(terminal, state)
    if steps := choices(state, incident.number):
        terminal.line()
    for when, line in steps:
        terminal.line(f"{when}: {line}")
    return Exit.DONE


def _print_part(terminal: Terminal, state: State, incident: Incident) -> None:
    repair = state.version(incident.repair)
    by = f"version {repair.number}" + (", from your labels" if repair.learned_from == "label" else "") if repair else ""
    aside = incident.resolution or by
    terminal.line("Status:   ", Status(incident.status), f" ({aside})." if aside else ".", _lacking(state, incident))
    pages = f", on {plural(incident.pages, 'page')}" if incident.pages else ""
    terminal.line(f"Seen:     {views.moment(incident.opened)} to {views.moment(incident.seen)} UTC{pages}")
    terminal.line(f"Example:  {incident.url}", f" ({incident.detail})" if incident.detail else "")
    if incident.restored:
        terminal.line(f"Restored: the callback got the page after {METHODS[incident.restored]}.")
    if incident.shifts:
        terminal.line(f"Changed:  {'; '.join(SHIFTS.get(shift, shift) for shift in incident.shifts)}")
    rows = []
    reasons: dict[str, list[str]] = {}
    for name, report in incident.fields.items():
        before, after = shown(report.old[:2], 40), shown(report.new[:2], 40)
        before = [*before, "(of any record)"] if report.is_unpaired and report.new and report.old else before
        rows.append([name, Status(ACTIONS[report.action]), before, after, report.evidence or None])
        reasons.setdefault(report.reason, []).append(name)
    terminal.table(["Field", "Result", "Before", "After", "Evidence"], rows)
    for reason, names in reasons.items():
        if reason:
            terminal.line(f"  {', '.join(names)}: {reason}")
    for name, report in incident.fields.items():
        if report.change:
            terminal.line(f"  {name}, what changed: {report.change}")


def history(session: Session, options: Namespace) -> Exit:
    terminal, type_store = session.terminal, session.page_type(options.page_type)
    state = type_store.masked(type_store.state() or type_store.empty())
    terminal.result(
        page_type=state.name,
        versions=[views.version_facts(state, version) for version in state.versions],
        incidents=[views.incident_facts(state, incident) for incident in state.whole_incidents],
        crawls=[_crawl_facts(crawl) for crawl in state.crawls],
    )
    terminal.heading(state.name)
    views.print_versions(terminal, state, state.versions)
    terminal.table(
        ["Incident", "Status", "What", "Opened", "Pages", "Outcome"], map(_history_row, state.whole_incidents)
    )
    terminal.table(
        ["Crawl (UTC)", "Pages"], ([views.moment(c.started), ", ".join(_pages(c))] for c in state.crawls[-10:])
    )
    return Exit.DONE


def _history_row(incident: Incident) -> list[object]:
    outcome = incident.resolution or (f"version {incident.repair}" if incident.repair else "")
    opened = views.moment(incident.opened)
    return [incident.number, Status(incident.status), _summary(incident), opened, incident.pages, outcome]


def extract(session: Session, options: Namespace) -> Exit:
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
        "version": extracted.layout.version.number if extracted.layout else None,
        "items": extracted.items,
        "fields": {name: asdict(account) for name, account in extracted.fields.items()},
    }


def _print_extracted(terminal: Terminal, output: str, extracted: ExtractedPage) -> None:
    title = output_title(output)
    if extracted.layout is None:
        terminal.line(f"{title}: ", Status(extracted.outcome), f" ({extracted.detail})" if extracted.detail else "")
        if extracted.items:
            views.print_items(terminal, extracted.items)
            terminal.table(["Path", "What changed"], ([name, own.reason] for name, own in extracted.fields.items()))
        return
    count, version = plural(len(extracted.items), "record"), extracted.layout.version.number
    terminal.line(f"{title}: {count} ", Status(extracted.outcome), f" with version {version}")
    if len(extracted.items) > 1:
        views.print_items(terminal, extracted.items)
    rows = []
    for field in extracted.layout.wrapper.schema:
        why = extracted.fields[field.name]
        values = shown(next(filter(None, (values_at(item, field.path) for item in extracted.items)), []), 120)
        reason = [f"{why.confidence:.2f} sure: {why.reason}" if why.confidence else why.reason]
        if why.text and shown(why.text, 120) != values:
            reason.append(f"the page shows '{shown(why.text[0], 60)}'")
        rows.append([field.name, values, reason])
    terminal.table(["Field", "Value" if len(extracted.items) == 1 else "First value", "Why"], rows)
