"""The decision on one subject of one page: which values the spider is owed, what is said, and what is learned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..model.finding import Doubt, Edit, Finding, ForLaterPages, ForLearning, Verdict
from ..model.history import StoredWrapper, with_wrappers
from ..page.fingerprints import resemblance
from ..policy import LASTING, LONG_RUN, MOST_GAPS, SAME_REPAIR, STRONG
from ..proof.words import UNPROVEN
from ..store.state import FieldReport
from ..wrapper.items import Values, convert_rows
from ..wrapper.model import FieldModel
from ..wrapper.samples import MOST_SAMPLES, Sample
from .causes import Causes
from .facts import Facts
from .field_rules import FieldDecision, decide_absence, decide_value
from .locate import Located, next_link, without_dead_links
from .no_data import nothing_found, without_data
from .record_rules import RecordDecision, decide_records
from .reports import field_report, shifts_of


def decide(located: Located, causes: Causes) -> Finding:
    """Its edits name rows and fields. Restoring writes those into the page, and filling in writes them into items."""
    finding = _decide(without_dead_links(located), causes)
    return finding.with_notes(
        tried=(located.tried,) if located.tried else (),
        matches=located.matches,
        is_tentative=located.matches is not None and _is_unsure(located, finding),
    )


def _is_unsure(located: Located, result: Finding) -> bool:
    """Whether what recovery sees on the next pages may change the result."""
    recovered, case = located.recovered, located.case
    if not result.incident and located.rows:  # the spider may have given an odd value
        disputed = (name for name, own in located.comparison.differences.items() if own.other or own.unmatched)
        return any(name not in result.notes.sound and recovered.chance(name) for name in disputed)
    is_weak = recovered.weak_evidence or any(found.confidence < STRONG for found in recovered.found.values())
    is_unsure = is_weak if result.edits else case.history.is_broken and not result.refused
    is_unsure |= not result.doubt and any(name in recovered.doubtful for name in result.fields)
    is_unsure |= bool(recovered.proposed)
    return is_unsure and result.incident in ("change", "failure")


def _decide(located: Located, causes: Causes) -> Finding:
    case, layout = located.case, located.source
    if located.no_data:
        return without_data(case, located.no_data)
    if located.is_other_kind:
        return Finding(case.subject)
    absent = case.absent(layout.wrapper)
    if located.error and not located.rows and any(model.required for model in absent):
        return Finding.failure(case.subject, located.error)
    if not located.rows and not causes.none and (not case.given or 2 * len(absent) > len(layout.wrapper.present)):
        return _not_located(located)

    facts = Facts(located, causes)
    decisions: dict[str, FieldDecision] = {}
    explained: dict[str, str] = {}
    imposed: dict[str, list[int]] = {}  # by field, the rows in which our value goes into the spider's item
    for model in facts.models:
        value_facts, fillable = facts.value(model)
        if decision := decide_value(value_facts):
            decisions[model.name], explained[model.name] = decision, value_facts.change
            difference = located.comparison.differences[model.name]
            wrong = difference.unmatched if value_facts.borrowed or value_facts.is_vouched else []
            rows = {"filled": fillable, "removed": wrong, "replaced": difference.blank + difference.other + wrong}
            imposed[model.name] = rows.get(decision.action, [])

    record_facts, new_rows = facts.records()
    verdict = decide_records(record_facts)
    if verdict in (RecordDecision.PICKS, RecordDecision.ALIKE):
        return Finding.failure(case.subject, verdict.value)
    new_rows = new_rows if verdict is RecordDecision.ADD else {}
    edits = tuple(located.comparison.edits(imposed, explained, new_rows))
    if not case.given and not edits:
        return _passed_over(located, causes, is_filtered=not record_facts.missing)

    is_extracted = not located.by_recovery and (layout.from_examples or case.history.from_examples)
    for model in facts.models:
        if new_rows and model.name in located.recovered.found:
            decisions.setdefault(model.name, FieldDecision("filled"))
    for model in absent:
        is_healed = bool(edits) and not is_extracted
        if model.name in located.recovered.proposed:
            decisions.setdefault(model.name, FieldDecision("proposed", UNPROVEN))
        if model.name not in decisions and (decision := decide_absence(facts.absence(model, is_healed))):
            decisions[model.name] = decision
    troubles = {name: decision for name, decision in decisions.items() if decision.action != "filled"}
    result = _healthy(located, causes, facts, edits if is_extracted else ())
    if troubles or (edits and not is_extracted):
        reports = {
            name: field_report(located, name, decision, explained.get(name, "")) for name, decision in decisions.items()
        }
        result = replace(result, edits=edits, fields=reports, version=layout.version)
        result = _healed(located, causes, result) if edits and not is_extracted else _flagged(located, result, troubles)
    return result


def _not_located(located: Located) -> Finding:
    case, wrapper = located.case, located.source.wrapper
    if not case.subject.is_next_link:
        return nothing_found(case, located.source)
    may_be_lost = not (case.given or case.choices.skips or case.policy.recovers) and "url" in wrapper.by_name
    is_lost = may_be_lost and next_link(case, wrapper).rows
    return Finding.failure(case.subject, "recovery is off") if is_lost else Finding(case.subject)


def _passed_over(located: Located, causes: Causes, is_filtered: bool) -> Finding:
    """The spider gave nothing, and no change in its records explains that."""
    case, page = located.case, located.case.page
    if causes.is_edited or case.progress.worked:
        doubt = ""
    elif is_filtered and located.rows:
        doubt = "its selector no longer matches these records"
    else:
        lost = (causes.of_source(model) for model in located.source.wrapper.required if not causes.none)
        doubt = causes.of_guards() or next((change for change in lost if change and causes.new_classes), "")
    is_skip = bool(located.rows) and not case.raised and not is_filtered and page.has_layout(located.source.wrapper)
    if not doubt or not case.is_silent:
        return Finding(case.subject, lesson=ForLearning(skipped=is_skip and (causes.none or case.progress.worked > 0)))
    detail = f"{doubt}, and we cannot tell whether the spider passes over such pages on purpose"
    result = Finding.failure(case.subject, detail)
    return replace(result, version=located.source.version, doubt=Doubt(LONG_RUN), lesson=ForLearning(skipped=is_skip))


def _healthy(located: Located, causes: Causes, facts: Facts, extracted: tuple[Edit, ...]) -> Finding:
    case, source = located.case, located.source
    rows = case.given.rows(source.wrapper) or [located.values[edit.row] for edit in extracted]
    given = frozenset(model.name for model in facts.models if any(row.get(model.name) for row in rows))
    finding = Finding(case.subject, notes=ForLaterPages(sound=given.difference(facts.odd)))
    if source.from_examples or (source.version.is_repair and case.history.from_examples):
        return replace(finding, edits=extracted, version=source.version)
    if _only_needs_no_healing(located):
        return replace(finding, version=source.version)
    withheld = facts.withheld()
    teaches = not case.raised and not withheld and _is_news(located, causes, facts)
    return finding.with_lesson(teaches=teaches, withheld=withheld)


def _only_needs_no_healing(located: Located) -> bool:
    """Whether a page of a repaired layout just lacks what the spider has lost. A fixed spider would give some."""
    version = located.source.version
    if not version.is_repair or not located.rows or version.adds_records:
        return False
    differences = [located.comparison.differences[name] for name in version.healed]
    return not any(difference.agreed or difference.other for difference in differences)


def _is_news(located: Located, causes: Causes, facts: Facts) -> bool:
    """Whether a wrapper could learn anything from a healthy page."""
    case, wrapper = located.case, located.source.wrapper
    if not located.source.from_spider or wrapper.pages < MOST_SAMPLES or causes.is_edited:
        return True
    if case.choices.dropped or facts.odd:
        return True
    keys = {field.path[0] for field in wrapper.schema}
    has_known_keys = case.given.filled_keys <= keys and case.given.keys <= keys.union(case.output.blank)
    return not (has_known_keys and case.page.has_layout(wrapper) and located.comparison.same)


def _flagged(located: Located, result: Finding, troubles: Mapping[str, FieldDecision]) -> Finding:
    """Something is wrong with the items, and we change nothing."""
    layout = located.source
    pages = min(decision.pages for decision in troubles.values())
    result = replace(result, doubt=Doubt(pages, is_suspect=pages < LASTING) if pages > 1 else None)
    lacking = _lacking(located, result.edits)
    result = replace(result, verdict=Verdict.FAILED, lacking=lacking, detail=_detail(located, ()))
    if layout.version.is_repair and all(not layout.wrapper.by_name[name].rules for name in troubles):
        return replace(result, incident="change", known_incident=layout.version.incident)
    shifts = shifts_of(layout.wrapper, located.rows, result.fields, moved=False)
    return replace(result, incident="failure", shifts=shifts).with_lesson(
        sample=_sample(located) if located.by_recovery else None
    )


def _healed(located: Located, causes: Causes, result: Finding) -> Finding:
    case, layout, recovered = located.case, located.source, located.recovered
    if not layout.from_labels and (twin := _rolled_back_twin(located, result.edits)):
        detail = f"recovery gives the same values as version {twin.version.number}, which was rolled back"
        return Finding.failure(case.subject, detail)
    lacking = _lacking(located, result.edits)
    is_complete = _is_complete(located, result.fields)
    result = replace(
        result,
        verdict=Verdict.HEALED if is_complete and not lacking else Verdict.PARTLY_HEALED,
        incident="change",
        confidence=min((report.confidence for report in result.fields.values() if report.confidence), default=0.0),
        lacking=lacking,
        detail=_detail(located, result.edits),
    ).with_lesson(teaches=False)
    if layout.version.is_repair and not located.by_recovery:
        return replace(result, known_incident=layout.version.incident)
    moved = bool(result.created) or any(report.change for report in result.fields.values())
    result = replace(result, shifts=shifts_of(layout.wrapper, located.rows, result.fields, moved))
    if located.matches is None or not case.policy.recovers:  # only `recover` has the time to label a page
        return result
    repair = _repair_of_layout(located)
    is_news = repair is None or repair.version.code != case.code.fingerprint or not _gives(located, repair)
    known = repair.version.incident if repair else ""
    traces = frozenset(recovered.found | recovered.doubtful)
    result = replace(result, known_incident=known)
    return result.with_lesson(sample=_sample(located), traces=traces, trusted=is_complete and is_news)


def _lacking(located: Located, edits: Sequence[Edit]) -> dict[str, float]:
    """For each field that healthy records always had, the share of the page's that lack it after the edits."""
    rows = _rows_after(located, edits)
    gaps = {model.name: sum(not row.get(model.name) for row in rows) for model in _always_there(located)}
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


def _always_there(located: Located) -> Iterator[FieldModel]:
    case, source = located.case, located.source
    for model in case.fields(source.wrapper):
        is_struck_out = source.from_labels and not model.rules and model.name in source.version.overrides
        may_lack = case.subject.is_direct and case.state.may_lack(case.subject.output, model.name)
        if model.original_values.fill == 1 and not is_struck_out and not may_lack:
            yield model


def _is_complete(located: Located, reports: Mapping[str, FieldReport]) -> bool:
    """Whether we have all that the page shows: most fields were found, and none is left that may be there."""
    case, recovered = located.case, located.recovered
    in_question = (name for name, report in reports.items() if report.action == "unsure")
    if located.comparison.strays or any(recovered.chance(name) or reports[name].new for name in in_question):
        return False
    expected = [model.name for model in case.fields(located.source.wrapper) if model.required]
    found = [name for name in expected if name in recovered.found]
    gaps = sum(not row.get(name) for name in found for row in recovered.rows)
    is_even = gaps <= MOST_GAPS * len(recovered.rows) * len(expected) and not recovered.doubtful
    return len(found) * 2 >= len(expected) and (is_even or case.policy.matches_slots or not located.by_recovery)


def _detail(located: Located, edits: Sequence[Edit]) -> str:
    case = located.case
    loss = "the callback raised" if case.raised else "" if case.given else "the callback gave none"
    return ": ".join(filter(None, (loss, next((edit.change for edit in edits if edit.is_new), ""))))


def _sample(located: Located) -> Sample:
    page, rows = located.case.page, located.rows
    if not located.by_recovery:
        rows = page.extraction(located.source.wrapper).located(page.tree)
    sample = Sample.of_rows(page.html, page.url, [page.tree.index[head] for head in located.heads], rows)
    sample.skeleton = page.skeleton  # or it would parse the page again, on the reactor
    return sample


def _repair_of_layout(located: Located) -> StoredWrapper | None:
    """The repair whose incident the page belongs to: one that misfits, if at all, only for what it has not met."""
    page = located.case.page
    for layout in located.case.history.wrappers:
        if layout.version.is_repair and resemblance(layout.wrapper.skeleton, page.skeleton) > SAME_REPAIR:
            firsts = {
                m.name: [row[m.name][0] for row in located.rows[:3] if row.get(m.name)] for m in layout.wrapper.present
            }
            moved = any(
                cells and not any(layout.wrapper.by_name[name].knows_place(page.element(cell)) for cell in cells)
                for name, cells in firsts.items()
            )
            extraction = page.extraction(layout.wrapper)
            if not extraction.misheaded and (not moved or (layout is located.source and extraction.fits)):
                return layout
    return None


def _stored_values(located: Located, layout: StoredWrapper) -> list[Values]:
    page = located.case.page
    return convert_rows(layout.wrapper, page.extraction(layout.wrapper).rows, page.base)


def _gives(located: Located, layout: StoredWrapper) -> bool:
    """Whether a stored wrapper reads from the page just what recovery found, and is surprised by nothing."""
    extraction = located.case.page.extraction(layout.wrapper)
    stored, ours = (
        [{name: values for name, values in row.items() if values} for row in rows]
        for rows in (_stored_values(located, layout), located.values)
    )
    return not (extraction.lacking or extraction.odd) and stored == ours


def _rolled_back_twin(located: Located, edits: Sequence[Edit]) -> StoredWrapper | None:
    """A repair that a person has refused, and whose values these edits would give again."""
    if located.source.version.is_repair and not located.by_recovery:
        return None  # a person has left this one in use
    ours = {(name, repr(located.values[edit.row].get(name))) for edit in edits for name in edit.fields}
    for layout in with_wrappers(located.case.history.rolled_back):
        if layout.version.is_repair:
            rows = _stored_values(located, layout)
            if ours <= {(name, repr(row.get(name))) for row in rows for name in layout.wrapper.by_name}:
                return layout
    return None
