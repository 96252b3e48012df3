"""The facts of an incident, as they are kept for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from ..model.finding import Finding
from ..model.restoration import Restoration
from ..policy import PROVEN
from ..privacy import masked
from ..proof.model import Proof
from ..store.state import FieldReport, Incident, State
from ..values.fields import Row, first_cells_in
from ..values.packing import examples
from ..wrapper.model import FieldModel, Wrapper
from .field_rules import FieldDecision
from .locate import Located

_ALWAYS_BEFORE = 0.9  # the relation of two fields from which their order is a rule
_JUDGED_ROWS = 5  # for whether a field's values have another form


def field_report(located: Located, name: str, decision: FieldDecision, change: str) -> FieldReport:
    """Our values are shown only if they are used: one that the spider withholds must not reach the log."""
    if decision.action in ("filled", "replaced"):
        return _with_our_values(located, name, decision, change)
    is_withheld = name in located.case.choices.withheld
    if decision.action == "proposed" and not is_withheld:
        return _with_proposal(located, name, decision)
    return FieldReport(
        decision.action,
        old=[] if is_withheld else _old_examples(located, name),
        new=[] if decision.action == "removed" else examples(located.comparison.theirs, name),
        confidence=None,
        reason=decision.why,
        change=change,
        is_unpaired=not _remembered(located, name),
    )


def _with_our_values(located: Located, name: str, decision: FieldDecision, change: str) -> FieldReport:
    match = located.recovered.found.get(name)
    return FieldReport(
        decision.action,
        old=_old_examples(located, name),
        new=examples(located.values, name),
        confidence=round(match.confidence, 3) if match else None,
        reason="; ".join(filter(None, (decision.why, match.reason if match else ""))),
        change=change,
        is_unpaired=not _remembered(located, name),
        evidence=match.evidence if match else "",
    )


def _with_proposal(located: Located, name: str, decision: FieldDecision) -> FieldReport:
    proposal = located.recovered.proposed[name]
    return FieldReport(
        "proposed",
        old=examples(located.source.wrapper.by_name[name].original_values.values),
        new=examples(proposal.texts),
        confidence=None,
        reason=decision.why,
        change=proposal.change,
        is_unpaired=True,
        key=proposal.key,
    )


def _remembered(located: Located, name: str) -> list[str]:
    """The texts that a field had at this address, if the page is one record."""
    wrapper = located.source.wrapper
    return [] if wrapper.records else wrapper.remembered.get(masked(located.case.page.url), {}).get(name, [])


def _old_examples(located: Located, name: str) -> list[str]:
    return examples(_remembered(located, name) or located.source.wrapper.by_name[name].original_values.values)


def shifts_of(
    wrapper: Wrapper, rows: Sequence[Row], reports: Mapping[str, FieldReport], moved: bool
) -> tuple[str, ...]:
    """The paper's three kinds of change: in the mark-up, in the set or order of fields, in the values themselves."""
    has_lost_a_field = any(report.action in ("gone", "removed") for report in reports.values())
    shown = {
        "context": moved,
        "structure": has_lost_a_field or (bool(rows) and _is_reordered(wrapper, rows[0])),
        "content": any(_is_reworded(model, rows) for model in wrapper.fields),
    }
    return tuple(name for name, is_shown in shown.items() if is_shown)


def _is_reordered(wrapper: Wrapper, row: Row) -> bool:
    """Whether a field now stands after one that it always stood before."""
    positions = {name: cells[0].ref.at for name, cells in row.items() if cells and cells[0].ref}
    for model in wrapper.fields:
        followers = {name for name, relation in model.relations.items() if relation.before > _ALWAYS_BEFORE}
        followers &= positions.keys()
        if model.name in positions and any(positions[name] < positions[model.name] for name in followers):
            return True
    return False


def _is_reworded(model: FieldModel, rows: Sequence[Row]) -> bool:
    cells, old_values = first_cells_in(rows[:_JUDGED_ROWS], model.name), model.original_values
    return bool(cells) and len(old_values.values) >= PROVEN and all(old_values.is_odd(cell.text) for cell in cells)


def with_evidence(finding: Finding, restoration: Restoration | None, state: State) -> Finding:
    """Each healed field with what known records say of it; or else with the evidence that its repair was made on."""
    if not finding.fields:
        return finding
    proof = restoration.proof if restoration else None
    incident = state.incident(finding.known_incident)
    reports = dict(finding.fields)
    for name, report in finding.fields.items():
        if report.action in ("filled", "replaced"):
            evidence = _proven(name, proof) or report.evidence or _recorded(name, incident)
            reports[name] = msgspec.structs.replace(report, evidence=evidence)
    return replace(finding, fields=reports)


def _proven(name: str, proof: Proof | None) -> str:
    evidence = proof.evidence.get(name) if proof else None
    return evidence.in_words if evidence is not None and evidence.is_proof else ""


def _recorded(name: str, incident: Incident | None) -> str:
    return incident.fields[name].evidence if incident and name in incident.fields else ""
