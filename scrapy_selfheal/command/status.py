"""`scrapy selfheal status`: the health of each spider and page type, and what needs a person."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass, field

from rich.cells import cell_len

from ..api.listing import Listed
from ..learning.reach import Reach, reaches
from ..report.fleet import SpiderRow, fleet_of, health_of
from ..store.errors import StoreCorrupt, StoreError
from ..store.state import State
from ..wording import command, output_title, plural
from . import views
from .parser import Exit
from .session import Session
from .terminal import Status, Terminal
from .views import Facts

_WIDTH = 100  # columns, which fit a CI log, a chat message and half a screen
_MOST_IN_FULL = 10  # page types; with more, the healthy ones would push the spiders' rows off the screen


@dataclass
class _Inspected:
    listed: Listed
    damage: StoreError | None = None
    reach: dict[str, Reach] = field(default_factory=dict)  # by output, how much of it can be healed

    @property
    def is_healthy(self) -> bool:
        return self.damage is None and not self.listed.state.is_troubled


def status(session: Session, options: Namespace) -> Exit:
    """Print the health of the spiders and page types. The exit code says whether a person is needed."""
    terminal, location = session.terminal, session.store.location
    page_types = [_inspect(session, listed) for listed in session.learned(session.selection(options.page_types))]
    spiders = _spiders(page_types)
    code = _exit_code(page_types, spiders, options.strict)
    terminal.result(
        store=location,
        needs_person=code != Exit.DONE,
        spiders=list(map(views.spider_facts, spiders)),
        page_types=list(map(_facts, page_types)),
    )
    terminal.narrow_to(_WIDTH)
    terminal.paragraph(f"Store: {location}")
    if not page_types:
        terminal.paragraph("It is empty. Crawl with the add-on, or run `scrapy selfheal learn`.")
        return code
    _print_spiders(terminal, spiders)
    _print_page_types(terminal, page_types, are_named=bool(options.page_types))
    _print_audits(terminal, page_types)
    _print_trouble(terminal, page_types)
    _print_neglect(terminal, spiders)
    if code == Exit.DONE and not any(spider.is_overdue for spider in spiders):
        terminal.paragraph("Nothing needs a person.")
    return code


def _inspect(session: Session, listed: Listed) -> _Inspected:
    if listed.is_readable and listed.state.incidents:
        listed = Listed(listed.key, listed.page_type_store(session.store).masked(listed.state))
    if damage := listed.damage(session.store):
        return _Inspected(listed, damage)
    snapshot = listed.page_type_store(session.store).snapshot()
    return _Inspected(listed, reach=reaches(snapshot.state, snapshot.contents, session.policy.restores))


def _spiders(page_types: list[_Inspected]) -> list[SpiderRow]:
    """A row for each spider. A page type that cannot be read has lost its spider's name, and so is in no row."""
    named = [page_type for page_type in page_types if page_type.listed.is_readable]
    damaged = [page_type.listed.state.spider for page_type in named if page_type.damage]
    return fleet_of((page_type.listed.state for page_type in named), damaged)


def _exit_code(page_types: list[_Inspected], spiders: list[SpiderRow], is_strict: bool) -> Exit:
    if any(page_type.damage for page_type in page_types):
        return Exit.STORE_FAILED
    if any(page_type.listed.state.waiting for page_type in page_types):
        return Exit.PERSON_NEEDED
    is_neglected = not spiders or any(spider.patch_waits or spider.is_overdue for spider in spiders)
    return Exit.PERSON_NEEDED if is_strict and is_neglected else Exit.DONE


def _facts(page_type: _Inspected) -> Facts:
    listed = page_type.listed
    if page_type.damage:
        return {"name": listed.name, "key": listed.key, "health": "unreadable", "error": str(page_type.damage)}
    state = listed.state
    return {
        "name": state.name,
        "key": listed.key,
        "health": health_of(state),
        "fields": _fields(state),
        "heals": {output: reach.heals for output, reach in page_type.reach.items()},
        "versions": [version.number for version in state.active()],
        "pending": [version.number for version in state.pending],
        "incidents": [views.incident_facts(state, incident) for incident in state.unclosed],
        "audit": views.audit_facts(state.audit),
        "last_crawl": views.crawl_facts(state.crawls[-1]) if state.crawls else None,
    }


def _print_spiders(terminal: Terminal, spiders: list[SpiderRow]) -> None:
    columns = ["Spider", "Health", "Last crawl", "Items", "Trend", "Audit", "On a repair"]
    terminal.line()
    terminal.listing(columns, map(_spider_row, spiders), figures=["Items", "Trend", "On a repair"])
    terminal.line()


def _spider_row(spider: SpiderRow) -> list[object]:
    last_crawl = [spider.age_text, spider.items_text, spider.trend_text, Status(spider.audit)]
    return [spider.name, Status(spider.health), *last_crawl, spider.repair_text]


def _print_page_types(terminal: Terminal, page_types: list[_Inspected], are_named: bool) -> None:
    if are_named or len(page_types) <= _MOST_IN_FULL:
        _print_rows(terminal, page_types)
        _print_reach(terminal, page_types)
    else:
        troubled = [page_type for page_type in page_types if not page_type.is_healthy]
        _print_rows(terminal, troubled)
        if healthy := len(page_types) - len(troubled):
            terminal.paragraph(f"For {plural(healthy, 'healthy page type')}, see `scrapy selfheal status SPIDER`.")


def _print_rows(terminal: Terminal, page_types: list[_Inspected]) -> None:
    if page_types:
        terminal.listing(["Page type", "Health", "Fields", "Versions", "Last crawl"], map(_row, page_types))
        terminal.line()


def _print_reach(terminal: Terminal, page_types: list[_Inspected]) -> None:
    for page_type in page_types:
        for output, reach in page_type.reach.items():
            terminal.paragraph(f"{page_type.listed.name}: {output_title(output)} {reach.text}.")


def _print_audits(terminal: Terminal, page_types: list[_Inspected]) -> None:
    states = [page_type.listed.state for page_type in page_types if page_type.damage is None]
    for state in states:
        if state.waiting or len(states) <= _MOST_IN_FULL:
            views.print_audit(terminal, state)


def _row(page_type: _Inspected) -> list[object]:
    if page_type.damage:
        return [page_type.listed.name, Status("unreadable")]
    state = page_type.listed.state
    fields = [f"{output_title(output)}: {', '.join(names)}" for output, names in _fields(state).items()]
    versions = [", ".join(str(version.number) for version in state.active())]
    versions += [f"{version.number} waits" for version in state.pending]
    last_crawl = ["none yet"]
    if state.crawls:
        day = state.last_crawl_start.partition("T")[0]
        last_crawl = [day, *views.page_counts(state.crawls[-1])]
    return [state.name, Status(health_of(state)), fields, versions, last_crawl]


def _print_trouble(terminal: Terminal, page_types: list[_Inspected]) -> None:
    """Print the incidents and the damage. The most pressing comes last, as the end stays on the screen."""
    readable = (page_type.listed for page_type in page_types if page_type.damage is None)
    incidents = [(listed, incident) for listed in readable for incident in listed.state.unclosed]
    for listed, incident in sorted(incidents, key=lambda pair: pair[1].needs_person):
        summary = f": {views.summary(incident)}.{views.what_lacks(listed.state, incident)}"
        terminal.paragraph(f"Incident {incident.number} is ", Status(incident.status), summary)
        _print_command(terminal, "show", listed, incident.number)
    for page_type in page_types:
        if page_type.damage:
            _print_damage(terminal, page_type.listed, page_type.damage)


def _print_damage(terminal: Terminal, listed: Listed, damage: StoreError) -> None:
    terminal.paragraph(damage)
    if listed.is_readable:
        _print_command(terminal, "relearn", listed)
    elif isinstance(listed.content, StoreCorrupt):
        terminal.paragraph("Restore it from a copy, or start anew:")
        terminal.line(f"  scrapy selfheal forget {listed.key}")


def _print_command(terminal: Terminal, action: str, listed: Listed, number: int | None = None) -> None:
    """A folded command could not be pasted. So a long name gives way to the page type's key, which always fits."""
    line = f"  {command(action, listed.state, number)}"
    if cell_len(line) > _WIDTH:
        line = f"  scrapy selfheal {action} {listed.key} {number or ''}".rstrip()
    terminal.line(line)


def _print_neglect(terminal: Terminal, spiders: list[SpiderRow]) -> None:
    """Print what only `--strict` fails for."""
    if waiting := [spider.name for spider in spiders if spider.patch_waits]:
        terminal.paragraph(f"A patch waits for: {', '.join(waiting)}.")
    for spider in spiders:
        if spider.is_overdue:
            terminal.paragraph(f"{spider.name} is ", Status("overdue"), f": {spider.overdue_text}.")


def _fields(state: State) -> dict[str, list[str]]:
    """By output: those that are found for it, be they its own fields or the texts that its callback reads."""
    fields: dict[str, list[str]] = {}
    for version in state.active():
        fields[version.output] = list(dict.fromkeys([*fields.get(version.output, ()), *version.fields]))
    return {output: names for output, names in fields.items() if names}
