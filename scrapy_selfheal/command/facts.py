"""A page type as `--json` gives it. The stored structs may change; these keys stay."""

from __future__ import annotations

from typing import Any

from ..store.state import Incident, State, Version
from ..wording import choices
from ..wrapper.suggestions import RECORDS, Suggestion, as_code

Facts = dict[str, Any]


def health_of(state: State) -> str:
    statuses = {each.status for each in state.incidents}
    if "open" in statuses:
        return "needs a person"
    return next((status for status in ("awaiting approval", "repaired") if status in statuses), "healthy")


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
    """The loop over the records comes first."""
    code = as_code(selectors)
    return {
        name: {"kind": each.kind, "query": each.query, "code": code[name]}
        for name, each in sorted(selectors.items(), key=lambda pair: pair[0] != RECORDS)
    }


def incident_facts(state: State, incident: Incident) -> Facts:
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
        "lacking": incident.lacking,
        "fields": {
            name: {
                "action": each.action,
                "before": each.old,
                "after": each.new,
                "confidence": each.confidence,
                "reason": each.reason,
                "change": each.change,
            }
            for name, each in incident.fields.items()
        },
        "next": [{"when": when, "command": command} for when, command in choices(state, incident)],
    }
