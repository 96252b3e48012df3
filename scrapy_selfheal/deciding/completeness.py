"""How much of a page's records is still missing after its edits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..model.finding import Edit
from ..store.state import FieldReport
from ..wrapper.items import Values
from ..wrapper.model import FieldModel
from .locate import Located

_MOST_GAPS = 0.02  # the share of required values that the paper's scans may miss on a page that we learn from


def lacking_shares(located: Located, edits: Sequence[Edit]) -> dict[str, float]:
    """For each field that healthy records always had, the share of the page's that lack it after the edits."""
    rows = _rows_after(located, edits)
    usual = (model for model in located.case.fields(located.source.wrapper) if _is_always_there(located, model))
    gaps = {model.name: sum(not row.get(model.name) for row in rows) for model in usual}
    return {name: count / len(rows) for name, count in gaps.items() if count}


def _rows_after(located: Located, edits: Sequence[Edit]) -> list[Values]:
    rows = list(located.case.given.rows(located.source.wrapper))
    for edit in edits:
        values = located.values[edit.row]
        if edit.is_new:
            rows.append(values)
        else:
            rows[edit.index] = rows[edit.index] | {name: values.get(name, []) for name in edit.fields}
    return rows


def _is_always_there(located: Located, model: FieldModel) -> bool:
    case = located.case
    if model.original_values.fill < 1 or (located.is_struck_out(model) and not model.rules):
        return False
    output = case.subject.output
    is_an_items_field = case.subject.is_direct or case.state.has_field(output, model.name)
    return not (is_an_items_field and case.state.may_lack(output, model.name))


def is_complete(located: Located, reports: Mapping[str, FieldReport]) -> bool:
    """Whether we have all that the page shows: most fields were found, and none is left that may be there."""
    if located.comparison.strays or _leaves_a_field_open(located, reports):
        return False
    case = located.case
    expected = [model.name for model in case.fields(located.source.wrapper) if model.required]
    found = [name for name in expected if name in located.recovered.found]
    if 2 * len(found) < len(expected):
        return False
    is_by_scans = located.by_recovery and not case.policy.matches_slots
    return not is_by_scans or _has_few_gaps(located, found, len(expected))


def _leaves_a_field_open(located: Located, reports: Mapping[str, FieldReport]) -> bool:
    unsure = (name for name, report in reports.items() if report.action == "unsure")
    return any(located.recovered.chance(name) or reports[name].new for name in unsure)


def _has_few_gaps(located: Located, found: Sequence[str], expected: int) -> bool:
    """The paper's scans give no confidence, so only their gaps show that they have gone wrong."""
    gaps = sum(not row.get(name) for name in found for row in located.rows)
    return gaps <= _MOST_GAPS * len(located.rows) * expected and not located.recovered.doubtful
