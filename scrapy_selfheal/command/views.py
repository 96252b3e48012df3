"""Stored things as the subcommands print them. The stored structs may change; the keys of the JSON must not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..audit.baseline import Audit
from ..report.fleet import SpiderRow
from ..store.state import CrawlRecord, Incident, State, Version
from ..values.packing import Item
from ..wording import (
    AUDIT_COLUMNS,
    LEARNED_FROM,
    audit_counts,
    audit_rows,
    choices,
    kind_text,
    output_title,
    partly_healed,
)
from ..wrapper.suggestions import RECORDS, Suggestion, as_code, as_statements, without_a_selector
from .terminal import Status, Terminal, shown

Facts = dict[str, Any]

_MOST_ROWS = 10  # of items in a table


def spider_facts(spider: SpiderRow) -> Facts:
    return {
        "name": spider.name,
        "health": spider.health,
        "last_crawl": spider.last_crawl,
        "overdue": spider.is_overdue,
        "items": spider.items,
        "recent_items": spider.recent_items,
        "trend": spider.trend,
        "audit": spider.audit,
        "days_on_repair": spider.days_on_repair,
        "patch_waits": spider.patch_waits,
    }


def version_facts(state: State, version: Version) -> Facts:
    incident = state.incident(version.incident)
    return {
        "number": version.number,
        "output": version.output,
        "origin": version.learned_from,
        "status": version.status,
        "created": version.created,
        "fields": version.fields,
        "gone": version.gone,
        "pages": len(version.samples),
        "agreement": version.agreement,
        "parent": version.parent,
        "incident": incident.number if incident else None,
        "selectors": selector_facts(version.selectors),
    }


def selector_facts(selectors: dict[str, Suggestion]) -> Facts:
    """The selectors as JSON, by field, after the selector of the records."""
    code = as_code(selectors)
    return {
        name: {"kind": selector.kind, "query": selector.query, "code": code[name]}
        for name, selector in sorted(selectors.items(), key=lambda pair: pair[0] != RECORDS)
    }


def incident_facts(state: State, incident: Incident) -> Facts:
    """An incident as JSON: its main part with the status of the whole, its other parts, and the next steps."""
    others = [_part_facts(part) for part in state.parts(incident.number)[1:]]
    return _part_facts(state.whole(incident.number)) | {"other_parts": others, "next": _steps(state, incident)}


def _steps(state: State, incident: Incident) -> list[Facts]:
    return [{"when": when, "command": command} for when, command in choices(state, incident.number)]


def _part_facts(incident: Incident) -> Facts:
    return {
        "number": incident.number,
        "output": incident.output,
        "kind": incident.kind,
        "status": incident.status,
        "needs_person": incident.needs_person,
        "opened": incident.opened,
        "seen": incident.seen,
        "pages": incident.pages,
        "url": incident.url,
        "shifts": incident.shifts,
        "detail": incident.detail,
        "resolution": incident.resolution,
        "repair": incident.repair,
        "restored": incident.restored,
        "lacking": incident.lacking,
        "fields": {
            name: {
                "action": report.action,
                "before": report.old,
                "after": report.new,
                "same_record": not report.is_unpaired,
                "confidence": report.confidence,
                "evidence": report.evidence,
                "reason": report.reason,
                "change": report.change,
            }
            for name, report in incident.fields.items()
        },
    }


def audit_facts(audit: Audit | None) -> Facts | None:
    if audit is None:
        return None
    return {
        "passed": not audit.findings,
        "counts": {output: {"then": then, "now": now} for output, (then, now) in audit.counts.items()},
        "fields": [
            {
                "output": row.table,
                "field": row.field,
                "filled_then": row.fill_then,
                "filled_now": row.fill_now,
                "known_records": row.known,
                "agreeing": row.agreeing,
            }
            for row in audit.rows
        ],
        "findings": [
            {"output": finding.table, "field": finding.field, "detail": finding.detail} for finding in audit.findings
        ],
    }


def crawl_facts(crawl: CrawlRecord) -> Facts:
    return {"started": crawl.started, "pages": crawl.pages, "items": crawl.items}


def page_counts(crawl: CrawlRecord) -> list[str]:
    """A crawl's pages by verdict, such as ['12 healthy', '1 no data']."""
    return [f"{count} {verdict.replace('_', ' ')}" for verdict, count in crawl.pages.items()] or ["no pages"]


def summary(incident: Incident) -> str:
    """An incident's kind and output, in a few words."""
    return f"{kind_text(incident)} ({output_title(incident.output)})"


def what_lacks(state: State, incident: Incident) -> str:
    """A sentence to append on the fields that a repair does not give; '' if it gives all."""
    if partly := partly_healed(incident):
        return f" Its {partly}, so a person is needed."
    repair = state.version(incident.repair)
    return f" Version {repair.number} does not find: {', '.join(repair.gone)}." if repair and repair.gone else ""


def print_audit(terminal: Terminal, state: State) -> None:
    if state.audit:
        terminal.paragraph(f"Audit of {state.name}: {audit_counts(state.audit)}.")
        terminal.table(AUDIT_COLUMNS, ([*row[:-1], Status(row[-1])] for row in audit_rows(state.audit)))


def moment(timestamp: str) -> str:
    """A stored time, to the minute."""
    return timestamp[:16].replace("T", " ")


def print_selectors(
    terminal: Terminal, selectors: dict[str, Suggestion], fields: Sequence[str], note: str = ""
) -> None:
    """Print selectors as Python that can be pasted into a callback."""
    if not selectors:
        return
    terminal.line()
    terminal.heading(f"Selectors to paste{note}:")
    for statement in as_statements(selectors):
        terminal.line(f"    {statement}")
    if lacking := without_a_selector(fields, selectors):
        terminal.line(f"    # No selector passed the check for: {', '.join(lacking)}")


def print_versions(terminal: Terminal, state: State, versions: Sequence[Version]) -> None:
    rows = []
    for version in versions:
        incident = state.incident(version.incident)
        learned_from = LEARNED_FROM[version.learned_from] + (f" (incident {incident.number})" if incident else "")
        fields = [", ".join(version.fields)]
        if version.gone:
            fields.append(f"gone: {', '.join(version.gone)}")
        made = [learned_from, moment(version.created)]
        rows.append([version.number, Status(version.status), output_title(version.output), made, fields])
    terminal.table(["Version", "Status", "Gives", "From", "Fields"], rows)


def print_items(terminal: Terminal, items: Sequence[Item]) -> None:
    if len(items) == 1:
        terminal.table(["Field", "Value"], ([name, shown(value)] for name, value in items[0].items()))
        return
    names = list(dict.fromkeys(name for item in items for name in item))
    rows = ([n, *(shown(item.get(name), 60) for name in names)] for n, item in enumerate(items[:_MOST_ROWS], 1))
    terminal.table(["#", *names], rows)
    if len(items) > _MOST_ROWS:
        terminal.line(f"And {len(items) - _MOST_ROWS} more; --json prints all.")
