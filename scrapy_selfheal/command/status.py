"""`scrapy selfheal status`: the health of each page type, and what needs a person."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass, field

from ..api.listing import Listed
from ..learning.reach import Reach, reaches
from ..store.errors import StoreCorrupt, StoreError
from ..store.state import Incident, State
from ..wording import command, output_title
from . import views
from .parser import Exit
from .session import Session
from .terminal import Status, Terminal
from .views import Facts

_MOST_AUDITS = 10  # with more page types, only those that need a person get their table


@dataclass
class _Inspected:
    listed: Listed
    damage: StoreError | None = None
    reach: dict[str, Reach] = field(default_factory=dict)  # by output, how much of it can be healed


def status(session: Session, options: Namespace) -> Exit:
    terminal, location = session.terminal, session.store.location
    page_types = [_inspect(session, listed) for listed in session.learned(session.selection(options.page_types))]
    states = [page_type.listed.state for page_type in page_types if page_type.damage is None]
    code = _exit_code(page_types)
    facts = [_facts(page_type) for page_type in page_types]
    terminal.result(store=location, needs_person=code != Exit.DONE, page_types=facts)
    terminal.line(f"Store: {location}")
    _print_overview(terminal, page_types)
    _print_audits(terminal, states)
    _print_incidents(terminal, states)
    for page_type in page_types:
        if page_type.damage:
            _print_damage(terminal, page_type.listed, page_type.damage)
    if not page_types:
        terminal.line("It is empty. Crawl with the add-on, or run `scrapy selfheal learn`.")
    elif code == Exit.DONE:
        terminal.line("Nothing needs a person.")
    return code


def _inspect(session: Session, listed: Listed) -> _Inspected:
    if isinstance(listed.content, State) and listed.content.incidents:
        listed = Listed(listed.key, listed.page_type_store(session.store).masked(listed.content))
    if damage := listed.damage(session.store):
        return _Inspected(listed, damage)
    snapshot = listed.page_type_store(session.store).snapshot()
    return _Inspected(listed, reach=reaches(snapshot.state, snapshot.contents, session.policy.restores))


def _exit_code(page_types: list[_Inspected]) -> Exit:
    if any(page_type.damage for page_type in page_types):
        return Exit.STORE_FAILED
    if any(page_type.listed.state.waiting for page_type in page_types):
        return Exit.PERSON_NEEDED
    return Exit.DONE


def _facts(page_type: _Inspected) -> Facts:
    listed = page_type.listed
    if page_type.damage:
        return {"name": listed.name, "key": listed.key, "health": "unreadable", "error": str(page_type.damage)}
    state = listed.state
    return {
        "name": state.name,
        "key": listed.key,
        "health": views.health_of(state),
        "fields": _fields(state),
        "heals": {output: reach.heals for output, reach in page_type.reach.items()},
        "versions": [version.number for version in state.active()],
        "pending": [version.number for version in state.pending],
        "incidents": [views.incident_facts(state, incident) for incident in _unclosed(state)],
        "audit": views.audit_facts(state.audit),
        "last_crawl": views.crawl_facts(state.crawls[-1]) if state.crawls else None,
    }


def _print_overview(terminal: Terminal, page_types: list[_Inspected]) -> None:
    terminal.table(["Page type", "Health", "Fields", "Versions", "Last crawl"], map(_row, page_types))
    for page_type in page_types:
        for output, reach in page_type.reach.items():
            terminal.line(f"{page_type.listed.name}: {output_title(output)} {reach.text}.")


def _row(page_type: _Inspected) -> list[object]:
    if page_type.damage:
        return [page_type.listed.name, Status("unreadable")]
    state = page_type.listed.state
    fields = [f"{output_title(output)}: {', '.join(names)}" for output, names in _fields(state).items()]
    versions = [", ".join(str(version.number) for version in state.active())]
    versions += [f"{version.number} waits" for version in state.pending]
    last_crawl = ["none yet"]
    if state.crawls:
        day = state.crawls[-1].started.partition("T")[0]
        last_crawl = [day, *views.page_counts(state.crawls[-1])]
    return [state.name, Status(views.health_of(state)), fields, versions, last_crawl]


def _print_audits(terminal: Terminal, states: list[State]) -> None:
    for state in states:
        if state.waiting or len(states) <= _MOST_AUDITS:
            views.print_audit(terminal, state)


def _print_incidents(terminal: Terminal, states: list[State]) -> None:
    incidents = [(state, incident) for state in states for incident in _unclosed(state)]
    for state, incident in sorted(incidents, key=lambda pair: pair[1].needs_person):  # the end stays on the screen
        summary = f": {views.summary(incident)}.{views.what_lacks(state, incident)}"
        terminal.line(f"Incident {incident.number} is ", Status(incident.status), summary)
        terminal.line(f"    {command('show', state, incident.number)}")


def _print_damage(terminal: Terminal, listed: Listed, damage: StoreError) -> None:
    terminal.line(damage)
    if isinstance(listed.content, State):
        terminal.line(f"    {command('relearn', listed.content)}")
    elif isinstance(listed.content, StoreCorrupt):
        terminal.line(f"    Restore it from a copy, or start anew: scrapy selfheal forget {listed.key}")


def _unclosed(state: State) -> list[Incident]:
    return [incident for incident in state.whole_incidents if incident.status != "closed"]


def _fields(state: State) -> dict[str, list[str]]:
    """By output: those that are found for it, be they its own fields or the texts that its callback reads."""
    fields: dict[str, list[str]] = {}
    for version in state.active():
        fields[version.output] = list(dict.fromkeys([*fields.get(version.output, ()), *version.fields]))
    return {output: names for output, names in fields.items() if names}
