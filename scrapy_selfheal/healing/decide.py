"""The decision on one output of one page: what is changed, what is said, and what may be learned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..page.fingerprints import resemblance
from ..policy import LASTING, LONG_RUN, MOST_GAPS, SAME_REPAIR, STRONG
from ..proof.words import UNPROVEN
from ..store.state import FieldReport, is_next_page
from ..values.packing import Item, is_blank, values_at
from ..wrapper.items import Values, convert_rows, make_items
from ..wrapper.samples import MOST_SAMPLES, Sample
from .changes import Changes
from .compare import Edit
from .decide_fields import FieldDecision, decide_absence, decide_value
from .decide_records import RecordDecision, decide_records
from .facts import Facts
from .history import StoredWrapper, filled_keys
from .locate import Located, next_link, without_dead_links
from .no_data import nothing_found, without_data
from .reports import field_report, shifts_of
from .result import Doubt, OutputResult, Verdict


def decide(located: Located, changes: Changes) -> OutputResult:
    result = _decide(without_dead_links(located), changes)
    return replace(
        result,
        tried=(located.tried,) if located.tried else (),
        matches=located.matches,
        is_tentative=located.matches is not None and _is_unsure(located, result),
    )


def _is_unsure(located: Located, result: OutputResult) -> bool:
    """Whether what recovery sees on the next pages may change the result."""
    recovered, context = located.recovered, located.context
    if not result.incident and located.rows:  # the spider may have given an odd value
        disputed = (name for name, own in located.comparison.differences.items() if own.other or own.unmatched)
        return any(name not in result.sound and recovered.chance(name) for name in disputed)
    is_weak = recovered.weak_evidence or any(found.confidence < STRONG for found in recovered.findings.values())
    is_unsure = is_weak if result.edits else context.history.is_broken and not result.refused
    is_unsure |= not result.doubt and any(name in recovered.doubtful for name in result.fields)
    is_unsure |= bool(recovered.proposed)
    return is_unsure and result.incident in ("change", "failure")


def _decide(located: Located, changes: Changes) -> OutputResult:
    context, layout = located.context, located.layout
    if located.no_data:
        return without_data(context, located.no_data)
    if located.is_other_kind:
        return OutputResult(context.name)
    absent = context.absent(layout.wrapper)
    if located.error and not located.rows and any(model.required for model in absent):
        return OutputResult.failure(context.name, located.error)
    if not located.rows and not changes.none and (not context.items or 2 * len(absent) > len(layout.wrapper.present)):
        return _not_located(located)

    facts = Facts(located, changes)
    decisions: dict[str, FieldDecision] = {}
    causes: dict[str, str] = {}
    imposed: dict[str, list[int]] = {}  # by field, the rows in which our value goes into the spider's item
    for model in facts.models:
        value_facts, fillable = facts.value(model)
        if decision := decide_value(value_facts):
            decisions[model.name], causes[model.name] = decision, value_facts.change
            difference = located.comparison.differences[model.name]
            wrong = difference.unmatched if value_facts.borrowed or value_facts.is_vouched else []
            rows = {"filled": fillable, "removed": wrong, "replaced": difference.blank + difference.other + wrong}
            imposed[model.name] = rows.get(decision.action, [])

    record_facts, new_rows = facts.records()
    verdict = decide_records(record_facts)
    if verdict in (RecordDecision.PICKS, RecordDecision.ALIKE):
        return OutputResult.failure(context.name, verdict.value)
    new_rows = new_rows if verdict is RecordDecision.ADD else {}
    edits = _edits(located, imposed, causes, new_rows)
    if not context.items and not edits:
        return _passed_over(located, changes, is_filtered=not record_facts.missing)

    is_extracted = not located.by_recovery and (layout.from_examples or context.history.from_examples)
    for model in facts.models:
        if new_rows and model.name in located.recovered.findings:
            decisions.setdefault(model.name, FieldDecision("filled"))
    for model in absent:
        is_healed = bool(edits) and not is_extracted
        if model.name in located.recovered.proposed:
            decisions.setdefault(model.name, FieldDecision("proposed", UNPROVEN))
        if model.name not in decisions and (decision := decide_absence(facts.absence(model, is_healed))):
            decisions[model.name] = decision
    troubles = {name: decision for name, decision in decisions.items() if decision.action != "filled"}
    result = _healthy(located, changes, facts, edits if is_extracted else ())
    if troubles or (edits and not is_extracted):
        reports = {
            name: field_report(located, name, decision, causes.get(name, "")) for name, decision in decisions.items()
        }
        result = replace(result, edits=edits, fields=reports, version=layout.version)
        result = (
            _healed(located, changes, result) if edits and not is_extracted else _flagged(located, result, troubles)
        )
    return _with_required_fields(located, result)


def _edits(
    located: Located, imposed: Mapping[str, list[int]], causes: Mapping[str, str], new_rows: Mapping[int, str]
) -> tuple[Edit, ...]:
    if not new_rows and not any(imposed.values()):
        return ()
    context, wrapper = located.context, located.layout.wrapper
    request = context.page.context if new_rows and wrapper.uses_context else {}
    rows = (
        {name: values for name, values in located.values[row].items() if name not in context.given_up}
        for row in new_rows
    )
    made = make_items(wrapper, rows, context.output.blank, request, context.dropped)
    created = {row: (item, change) for (row, change), item in zip(new_rows.items(), made, strict=True)}
    return tuple(located.comparison.edits(imposed, causes, created))


def _not_located(located: Located) -> OutputResult:
    context, wrapper = located.context, located.layout.wrapper
    if not is_next_page(context.name):
        return nothing_found(context, located.layout)
    may_be_lost = not (context.items or context.output.skips or context.policy.recovers) and "url" in wrapper.by_name
    is_lost = may_be_lost and next_link(context, wrapper).rows
    return OutputResult.failure(context.name, "recovery is off") if is_lost else OutputResult(context.name)


def _passed_over(located: Located, changes: Changes, is_filtered: bool) -> OutputResult:
    """The spider gave nothing, and no change in its records explains that."""
    context, page = located.context, located.context.page
    if changes.is_edited or context.history.worked:
        doubt = ""
    elif is_filtered and located.rows:
        doubt = "its selector no longer matches these records"
    else:
        lost = (changes.of_source(model) for model in located.layout.wrapper.required if not changes.none)
        doubt = changes.of_guards() or next((change for change in lost if change and changes.new_classes), "")
    is_skip = bool(located.rows) and not page.raised and not is_filtered and page.has_layout(located.layout.wrapper)
    if not doubt or not page.is_silent:
        return OutputResult(context.name, skipped=is_skip and (changes.none or context.history.worked > 0))
    detail = f"{doubt}, and we cannot tell whether the spider passes over such pages on purpose"
    result = OutputResult.failure(context.name, detail)
    return replace(result, version=located.layout.version, doubt=Doubt(LONG_RUN), skipped=is_skip)


def _healthy(located: Located, changes: Changes, facts: Facts, extracted: tuple[Edit, ...]) -> OutputResult:
    context, layout, comparison = located.context, located.layout, located.comparison
    items = context.items or [edit.values for edit in extracted]
    sound = frozenset(model.name for model in facts.models if any(map(model.field.given, items))).difference(facts.odd)
    if layout.from_examples or (layout.version.is_repair and context.history.from_examples):
        return OutputResult(context.name, edits=extracted, version=layout.version, sound=sound)
    if layout.version.is_repair and located.rows:
        # The spider has been fixed if it gives something that it once lacked. This page may just not need healing.
        differences = [comparison.differences[name] for name in layout.version.healed]
        if not layout.version.adds_records and not any(each.agreed or each.other for each in differences):
            return OutputResult(context.name, version=layout.version, sound=sound)
    withheld = facts.withheld()
    known_keys = {field.path[0] for field in layout.wrapper.schema} | context.output.blank.keys()
    is_news = (
        not layout.from_spider
        or layout.wrapper.pages < MOST_SAMPLES
        or not (context.page.has_layout(layout.wrapper) and comparison.same)
        or not filled_keys(items) <= {field.path[0] for field in layout.wrapper.schema}
        or not items[0].keys() <= known_keys
        or bool(context.dropped or facts.odd)
        or changes.is_edited
    )
    teaches = is_news and not context.page.raised and not withheld
    return OutputResult(context.name, sound=sound, teaches=teaches, withheld=withheld)


def _flagged(located: Located, result: OutputResult, troubles: Mapping[str, FieldDecision]) -> OutputResult:
    """Something is wrong with the items, and we change nothing."""
    layout = located.layout
    pages = min(decision.pages for decision in troubles.values())
    result = replace(result, doubt=Doubt(pages, is_suspect=pages < LASTING) if pages > 1 else None)
    lacking = _lacking(located, result.edits)
    result = replace(result, verdict=Verdict.FAILED, lacking=lacking, detail=_detail(located, ()))
    if layout.version.is_repair and all(not layout.wrapper.by_name[name].rules for name in troubles):
        return replace(result, incident="change", known_incident=layout.version.incident)
    shifts = shifts_of(layout.wrapper, located.rows, result.fields, moved=False)
    return replace(result, incident="failure", shifts=shifts, sample=_sample(located) if located.by_recovery else None)


def _healed(located: Located, changes: Changes, result: OutputResult) -> OutputResult:
    context, layout, recovered = located.context, located.layout, located.recovered
    if not layout.from_labels and (twin := _rolled_back_twin(located, result.edits)):
        detail = f"recovery gives the same values as version {twin.version.number}, which was rolled back"
        return OutputResult.failure(context.name, detail)
    lacking = _lacking(located, result.edits)
    is_complete = _is_complete(located, result.fields)
    result = replace(
        result,
        verdict=Verdict.HEALED if is_complete and not lacking else Verdict.PARTLY_HEALED,
        incident="change",
        confidence=min((report.confidence for report in result.fields.values() if report.confidence), default=0.0),
        lacking=lacking,
        detail=_detail(located, result.edits),
        teaches=False,
    )
    if layout.version.is_repair and not located.by_recovery:
        return replace(result, known_incident=layout.version.incident)
    moved = bool(result.created) or any(report.change for report in result.fields.values())
    result = replace(result, shifts=shifts_of(layout.wrapper, located.rows, result.fields, moved))
    if located.matches is None or not context.policy.recovers:  # only `recover` has the time to label a page
        return result
    repair = _repair_of_layout(located)
    is_news = repair is None or repair.version.code != context.page.code.fingerprint or not _gives(located, repair)
    known = repair.version.incident if repair else ""
    traces = frozenset(recovered.findings | recovered.doubtful)
    return replace(
        result, sample=_sample(located), traces=traces, trusted=is_complete and is_news, known_incident=known
    )


def _with_required_fields(located: Located, result: OutputResult) -> OutputResult:
    """Take back the new items that lack a field which the user has named."""
    context, names = located.context, located.context.policy.required_fields
    if not names or context.output.kind != "item":
        return result
    paths = {key: (key,) for key in context.output.blank} | {
        f.path[0]: f.path[:1] for f in located.layout.wrapper.schema
    }
    paths |= {field.name: field.path for field in located.layout.wrapper.schema}
    required = {name: path for name, path in paths.items() if name in names and path[0] not in context.dropped}
    gaps = [
        (edit, name)
        for edit in result.edits
        if edit.is_new
        for name, path in required.items()
        if not values_at(edit.values, path)
    ]
    reason = f"not re-created: SELFHEAL_REQUIRED_FIELDS names {', '.join(sorted({name for _, name in gaps}))}"
    return result.without([edit for edit, _ in gaps], reason)


def _lacking(located: Located, edits: Sequence[Edit]) -> dict[str, float]:
    """For each field that healthy items always had, the share of items without it."""
    context, wrapper = located.context, located.layout.wrapper
    items: list[Item] = [*context.items, *(edit.values for edit in edits if edit.is_new)]
    for edit in edits:
        if not edit.is_new:
            items[edit.index] = items[edit.index] | edit.values | dict.fromkeys(edit.deleted)
    models = [model for model in context.fields(wrapper) if model.original_values.fill == 1]
    if located.layout.from_labels:  # a person may strike a field out
        models = [model for model in models if model.rules or model.name not in located.layout.version.overrides]
    gaps = {model.name: sum(not model.field.given(item) for item in items) for model in models}
    for field in wrapper.schema:
        is_usual = field.name not in context.output.optional and field.path[0] not in context.dropped
        if field.source == "unknown" and is_usual and context.output.kind == "item":
            gaps[field.name] = sum(is_blank(values_at(item, field.path)) for item in items)
    may_lack = partial(context.state.may_lack, context.name)
    return {name: count / len(items) for name, count in gaps.items() if count and not may_lack(name)}


def _is_complete(located: Located, reports: Mapping[str, FieldReport]) -> bool:
    """Whether we have all that the page shows: most fields were found, and none is left that may be there."""
    context, recovered = located.context, located.recovered
    in_question = (name for name, report in reports.items() if report.action == "unsure")
    if located.comparison.strays or any(recovered.chance(name) or reports[name].new for name in in_question):
        return False
    expected = [model.name for model in context.fields(located.layout.wrapper) if model.required]
    found = [name for name in expected if name in recovered.findings]
    gaps = sum(not row.get(name) for name in found for row in recovered.rows)
    is_even = gaps <= MOST_GAPS * len(recovered.rows) * len(expected) and not recovered.doubtful
    return len(found) * 2 >= len(expected) and (is_even or context.policy.matches_slots or not located.by_recovery)


def _detail(located: Located, edits: Sequence[Edit]) -> str:
    context = located.context
    loss = "the callback raised" if context.page.raised else "" if context.items else "the callback gave none"
    return ": ".join(filter(None, (loss, next((edit.change for edit in edits if edit.is_new), ""))))


def _sample(located: Located) -> Sample:
    page, rows = located.context.page, located.rows
    if not located.by_recovery:
        rows = page.extraction(located.layout.wrapper).located(page.tree)
    sample = Sample.of_rows(page.html, page.url, [page.tree.index[head] for head in located.heads], rows)
    sample.skeleton = page.skeleton  # or it would parse the page again, on the reactor
    return sample


def _repair_of_layout(located: Located) -> StoredWrapper | None:
    """The repair whose incident the page belongs to: one that misfits, if at all, only for what it has not met."""
    page = located.context.page
    for layout in located.context.history.layouts:
        if layout.version.is_repair and resemblance(layout.wrapper.skeleton, page.skeleton) > SAME_REPAIR:
            firsts = {
                m.name: [row[m.name][0] for row in located.rows[:3] if row.get(m.name)] for m in layout.wrapper.present
            }
            moved = any(
                cells and not any(layout.wrapper.by_name[name].knows_place(page.element(cell)) for cell in cells)
                for name, cells in firsts.items()
            )
            extraction = page.extraction(layout.wrapper)
            if not extraction.misheaded and (not moved or (layout is located.layout and extraction.fits)):
                return layout
    return None


def _stored_values(located: Located, layout: StoredWrapper) -> list[Values]:
    page = located.context.page
    return convert_rows(layout.wrapper, page.extraction(layout.wrapper).rows, page.base)


def _gives(located: Located, layout: StoredWrapper) -> bool:
    """Whether a stored wrapper reads from the page just what recovery found, and is surprised by nothing."""
    extraction = located.context.page.extraction(layout.wrapper)
    stored, ours = (
        [{name: values for name, values in row.items() if values} for row in rows]
        for rows in (_stored_values(located, layout), located.values)
    )
    return not (extraction.lacking or extraction.odd) and stored == ours


def _rolled_back_twin(located: Located, edits: Sequence[Edit]) -> StoredWrapper | None:
    """A repair that a person has refused, and whose values these edits would give again."""
    if located.layout.version.is_repair and not located.by_recovery:
        return None  # a person has left this one in use
    ours = {(name, repr(located.values[edit.row].get(name))) for edit in edits for name in edit.fields}
    for layout in located.context.history.rejected:
        if layout.version.status == "rolled back" and layout.version.is_repair:
            rows = _stored_values(located, layout)
            if ours <= {(name, repr(row.get(name))) for row in rows for name in layout.wrapper.by_name}:
                return layout
    return None
