"""The facts of an incident, as they are kept for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from ..model.finding import Finding
from ..model.restoration import Restoration
from ..policy import PROVEN
from ..privacy import masked
from ..store.state import FieldReport, State
from ..values.fields import Row
from ..values.packing import examples
from ..wrapper.model import Wrapper
from .field_rules import FieldDecision
from .locate import Located

_ALWAYS_BEFORE = 0.9


def field_report(located: Located, name: str, decision: FieldDecision, change: str) -> FieldReport:
    """Our values are shown only if they go into items: one that the spider withholds must not reach the log."""
    is_ours = decision.action in ("filled", "replaced")
    finding = located.recovered.found.get(name) if is_ours else None
    is_withheld = name in located.case.choices.withheld and not is_ours
    wrapper = located.source.wrapper
    recalled = None if wrapper.records else wrapper.remembered.get(masked(located.case.page.url), {}).get(name)
    if decision.action == "proposed" and not is_withheld:
        old, proposal = examples(wrapper.by_name[name].original_values.values), located.recovered.proposed[name]
        new = examples(proposal.texts)
        return FieldReport("proposed", old, new, None, decision.why, proposal.change, True, key=proposal.key)
    return FieldReport(
        decision.action,
        old=[] if is_withheld else examples(recalled or wrapper.by_name[name].original_values.values),
        new=[]
        if decision.action == "removed"
        else examples(located.values if is_ours else located.comparison.theirs, name),
        confidence=round(finding.confidence, 3) if finding else None,
        reason="; ".join(filter(None, (decision.why, finding.reason if finding else ""))),
        change=change,
        is_unpaired=not recalled,
        evidence=finding.evidence if finding else "",
    )


def shifts_of(
    wrapper: Wrapper, rows: Sequence[Row], reports: Mapping[str, FieldReport], moved: bool
) -> tuple[str, ...]:
    """The paper's three kinds of change: in the mark-up, in the set or order of fields, in the values themselves."""
    first = {name: cells[0].ref for row in rows[:1] for name, cells in row.items() if cells}
    reordered = any(
        relation.before > _ALWAYS_BEFORE and (other := first.get(name)) and other.at < ours.at
        for model in wrapper.fields
        if (ours := first.get(model.name))
        for name, relation in model.relations.items()
    )
    reworded = any(
        (texts := [row[model.name][0].text for row in rows[:5] if row.get(model.name)])
        and len(model.original_values.values) >= PROVEN
        and all(map(model.original_values.is_odd, texts))
        for model in wrapper.fields
    )
    lost = any(report.action in ("gone", "removed") for report in reports.values())
    shown = {"context": moved, "structure": lost or reordered, "content": reworded}
    return tuple(name for name, is_shown in shown.items() if is_shown)


def with_evidence(result: Finding, restoration: Restoration | None, state: State) -> Finding:
    """Each healed field with what known records say of it; or else with the evidence that its repair was made on."""
    if not result.fields:
        return result
    confirmed = restoration.proof.evidence if restoration and restoration.proof else {}
    incident = state.incident(result.known_incident)
    reports = dict(result.fields)
    for name, report in result.fields.items():
        if report.action not in ("filled", "replaced"):
            continue
        if name in confirmed and confirmed[name].is_proof:
            reports[name] = msgspec.structs.replace(report, evidence=confirmed[name].in_words)
        elif incident and name in incident.fields and not report.evidence:
            reports[name] = msgspec.structs.replace(report, evidence=incident.fields[name].evidence)
    return replace(result, fields=reports)
