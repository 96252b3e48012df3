"""A page type as `--json` gives it. The stored structs may change; these keys stay."""

from __future__ import annotations

from typing import Any

from ..crawl.messages import command
from ..store.state import Incident, State, Version
from ..wrapper.suggestions import RECORDS, Suggestion, as_code

Facts = dict[str, Any]


def command_for(state: State, subcommand: str, *arguments: object) -> str:
    return " ".join([command(subcommand, state), *map(str, arguments)])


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
        "fields": {
            name: {
                "action": each.action,
                "before": each.old,
                "after": each.new,
                "confidence": each.confidence,
                "reason": each.reason,
            }
            for name, each in incident.fields.items()
        },
        "next": [{"when": when, "command": command} for when, command in next_steps(state, incident)],
    }


def next_steps(state: State, incident: Incident) -> list[tuple[str, str]]:
    """Each command that may help, after when it does."""
    label = command_for(state, "label", incident.number)
    dismiss = command_for(state, "forget", "--incident", incident.number)
    if incident.status == "closed":
        return []
    if incident.status != "open":
        approve = [("If the values are right", command_for(state, "approve", incident.repair))]
        undo = [("If a value is wrong", label), ("To drop the repair", command_for(state, "rollback", incident.repair))]
        return approve * (incident.status == "awaiting approval") + undo
    if incident.kind == "content":
        return [("If the values are right", command_for(state, "relearn")), ("If not, fix the spider or", label)]
    if incident.kind == "no data":
        return [("Once the site serves its pages again", dismiss)]
    return [("Fix the spider, or give the right values", label), ("If nothing is wrong", dismiss)]
