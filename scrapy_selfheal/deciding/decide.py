"""The decision on one subject of one page: which values the spider is owed, what is said, and what is learned."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..model.finding import Doubt, Edit, Finding, ForLaterPages, ForLearning, Verdict
from ..policy import LASTING, LONG_RUN, STRONG
from ..proof.words import UNPROVEN
from ..values.addresses import has_known_shape
from ..wrapper.samples import MOST_SAMPLES, Sample
from .absence_facts import absence_facts
from .causes import Causes, first_cause
from .completeness import is_complete, lacking_shares
from .earlier_repairs import needs_no_change, repair_of_layout, rolled_back_twin
from .facts import Facts
from .field_rules import FieldDecision, decide_absence, decide_value
from .locate import Located, next_link, without_dead_links
from .no_data import nothing_found, without_data
from .record_facts import MissingRecords
from .record_rules import RecordDecision, decide_records
from .reports import field_report, shifts_of
from .value_facts import ComparedField


def decide(located: Located, causes: Causes) -> Finding:
    """Its edits name rows and fields. Restoring writes those into the page, and filling in writes them into items."""
    live = without_dead_links(located)
    finding = _without_rows(live, causes) or _by_comparison(Facts(live, causes))
    return finding.with_notes(
        tried=(located.tried,) if located.tried else (),
        matches=located.matches,
        is_tentative=located.matches is not None and _is_tentative(located, finding),
    )


# Nothing was located


def _without_rows(located: Located, causes: Causes) -> Finding | None:
    """None if there is something to compare."""
    case, wrapper = located.case, located.source.wrapper
    if located.no_data:
        return without_data(case, located.no_data)
    if located.is_other_kind:
        return Finding(case.subject)
    if located.rows:
        return None
    absent = case.absent(wrapper)
    if located.error and any(model.required for model in absent):
        return Finding.failure(case.subject, located.error)
    has_most_fields = bool(case.given) and 2 * len(absent) <= len(wrapper.present)
    return None if causes.none or has_most_fields else _not_located(located)


def _not_located(located: Located) -> Finding:
    case, wrapper = located.case, located.source.wrapper
    if not case.subject.is_next_link:
        return nothing_found(case, located.source)
    was_not_sought = not case.given and not case.policy.recovers
    if was_not_sought and "url" in wrapper.by_name and next_link(case, wrapper).rows:
        return Finding.failure(case.subject, "recovery is off")
    return Finding(case.subject)  # the last page of a list


# Our rows beside the spider's records


def _by_comparison(facts: Facts) -> Finding:
    if facts.causes.places.misheaded and facts.comparison.strays and not facts.comparison.pairs:
        return Finding.failure(facts.case.subject, "its columns have moved, and its records cannot be told apart")
    fields = {model.name: ComparedField(facts, model) for model in facts.models}
    decisions = {name: decision for name, field in fields.items() if (decision := decide_value(field.facts))}
    changes = {name: fields[name].facts.change for name in decisions}
    imposed = {name: fields[name].rows_for(decision.action) for name, decision in decisions.items()}

    missing = MissingRecords(facts)
    on_records = decide_records(missing.facts)
    if on_records.is_refusal:
        return Finding.failure(facts.case.subject, on_records.value)
    new_rows = missing.to_add() if on_records is RecordDecision.ADD else {}

    edits = tuple(facts.comparison.edits(imposed, changes, new_rows))
    if not edits and not facts.case.given:
        return _passed_over(facts.located, facts.causes, is_filtered=not missing.facts.missing)
    return _finding(facts, edits, _with_other_fields(facts, decisions, edits), changes)


def _with_other_fields(
    facts: Facts, on_values: Mapping[str, FieldDecision], edits: Sequence[Edit]
) -> dict[str, FieldDecision]:
    """The decisions on values, with those on the fields of new records, and on the fields that nobody has."""
    located, decisions = facts.located, dict(on_values)
    if any(edit.is_new for edit in edits):
        for model in facts.models:
            if model.name in located.recovered.found:
                decisions.setdefault(model.name, FieldDecision("filled"))
    is_healed = located.is_healed_by(edits)
    for model in facts.case.absent(facts.wrapper):
        if model.name in decisions:
            continue
        if model.name in located.recovered.proposed:
            decisions[model.name] = FieldDecision("proposed", UNPROVEN)
        elif decision := decide_absence(absence_facts(facts, model, is_healed)):
            decisions[model.name] = decision
    return decisions


def _finding(
    facts: Facts, edits: tuple[Edit, ...], decisions: Mapping[str, FieldDecision], changes: Mapping[str, str]
) -> Finding:
    located, is_healed = facts.located, facts.located.is_healed_by(edits)
    finding = _healthy(facts, extracted=() if is_healed else edits)
    troubles = {name: decision for name, decision in decisions.items() if decision.action != "filled"}
    if not troubles and not is_healed:
        return finding
    reports = {
        name: field_report(located, name, decision, changes.get(name, "")) for name, decision in decisions.items()
    }
    finding = replace(finding, edits=edits, fields=reports, version=facts.version)
    return _healed(located, finding) if is_healed else _flagged(located, finding, troubles)


# The spider gave nothing, and no change in its records explains that


def _passed_over(located: Located, causes: Causes, is_filtered: bool) -> Finding:
    """`is_filtered` if its selector may leave out all the located rows on purpose."""
    case = located.case
    could_read = bool(located.rows) and not is_filtered and case.page.has_layout(located.source.wrapper)
    is_skip = could_read and not case.raised
    reason = _reason_to_doubt(located, causes, is_filtered) if case.is_silent else ""
    if not reason:
        is_on_purpose = is_skip and (causes.none or case.progress.worked > 0)
        return Finding(case.subject, lesson=ForLearning(skipped=is_on_purpose))
    detail = f"{reason}, and we cannot tell whether the spider passes over such pages on purpose"
    failure = Finding.failure(case.subject, detail)
    return replace(failure, version=located.source.version, doubt=Doubt(LONG_RUN), lesson=ForLearning(skipped=is_skip))


def _has_only_new_addresses(located: Located) -> bool:
    """Whether no located link is like those that the spider followed, so that a filter of its may refuse them all."""
    case = located.case
    shapes = case.state.addresses.get(case.subject.output)
    urls = [str(url) for values in located.values for url in values.get("url", ())]
    return bool(shapes and urls) and not any(has_known_shape(url, case.page.url, shapes or ()) for url in urls)


def _reason_to_doubt(located: Located, causes: Causes, is_filtered: bool) -> str:
    """What suggests that the spider has not chosen to pass over a page, or ''."""
    if causes.is_edited or located.case.progress.worked:
        return ""
    if is_filtered and located.rows:
        return "its selector no longer matches these records"
    if _has_only_new_addresses(located):
        return "its links now have another kind of address"
    if lost_guard := causes.of_guards():
        return lost_guard
    if causes.none or not causes.places.new_classes:
        return ""
    return first_cause(map(causes.of_source, located.source.wrapper.required))


# Nothing is wrong


def _healthy(facts: Facts, extracted: tuple[Edit, ...]) -> Finding:
    case, source = facts.case, facts.located.source
    finding = Finding(case.subject, notes=ForLaterPages(sound=_sound_fields(facts, extracted)))
    if source.from_examples or (source.version.is_repair and case.history.from_examples):
        return replace(finding, edits=extracted, version=source.version)
    if _just_lacks_the_lost_fields(facts.located):
        return replace(finding, version=source.version)
    withheld = facts.withheld()
    return finding.with_lesson(teaches=not case.raised and not withheld and _is_news(facts), withheld=withheld)


def _sound_fields(facts: Facts, extracted: Sequence[Edit]) -> frozenset[str]:
    """Those that have values, and of the usual form."""
    rows = facts.case.given.rows(facts.wrapper) or [facts.located.values[edit.row] for edit in extracted]
    given = frozenset(model.name for model in facts.models if any(row.get(model.name) for row in rows))
    return given.difference(facts.odd)


def _just_lacks_the_lost_fields(located: Located) -> bool:
    """Whether a page of a repaired layout has none of what the spider has lost. A fixed spider would give some."""
    version = located.source.version
    if not version.is_repair or not located.rows or version.adds_records:
        return False
    differences = [located.comparison.differences[name] for name in version.healed]
    return not any(difference.agreed or difference.other for difference in differences)


def _is_news(facts: Facts) -> bool:
    """Whether a wrapper could learn anything from a healthy page."""
    case, wrapper = facts.case, facts.wrapper
    if not facts.located.source.from_spider or wrapper.pages < MOST_SAMPLES or facts.causes.is_edited:
        return True
    if facts.odd or case.given.has_values_beyond(wrapper):
        return True
    return not (case.page.has_layout(wrapper) and facts.comparison.is_same)


# Something is wrong


def _flagged(located: Located, finding: Finding, troubles: Mapping[str, FieldDecision]) -> Finding:
    """Something is wrong with the records, and we change nothing."""
    source, pages = located.source, min(decision.pages for decision in troubles.values())
    finding = replace(
        finding,
        verdict=Verdict.FAILED,
        doubt=Doubt(pages, is_suspect=pages < LASTING) if pages > 1 else None,
        lacking=lacking_shares(located, finding.edits),
        detail=_loss(located),
    )
    if _is_known_to_be_gone(located, troubles):
        return replace(finding, incident="change", known_incident=source.version.incident)
    shifts = shifts_of(source.wrapper, located.rows, finding.fields, moved=False)
    sample = _sample(located) if located.by_recovery else None
    return replace(finding, incident="failure", shifts=shifts).with_lesson(sample=sample)


def _is_known_to_be_gone(located: Located, names: Collection[str]) -> bool:
    """Whether a repair has been made without these fields."""
    source = located.source
    return source.version.is_repair and not any(source.wrapper.by_name[name].rules for name in names)


def _healed(located: Located, finding: Finding) -> Finding:
    case, source = located.case, located.source
    if twin := rolled_back_twin(located, finding.edits):
        detail = f"recovery gives the same values as version {twin.version.number}, which was rolled back"
        return Finding.failure(case.subject, detail)
    has_all = is_complete(located, finding.fields)
    finding = _as_a_change(located, finding, has_all)
    if located.is_by_repair:
        return replace(finding, known_incident=source.version.incident)
    moved = bool(finding.created) or any(report.change for report in finding.fields.values())
    finding = replace(finding, shifts=shifts_of(source.wrapper, located.rows, finding.fields, moved))
    if located.matches is None or not case.policy.recovers:  # only `recover` has the time to label a page
        return finding
    return _with_sample(located, finding, has_all)


def _as_a_change(located: Located, finding: Finding, has_all: bool) -> Finding:
    lacking = lacking_shares(located, finding.edits)
    cause_of_loss = next((edit.change for edit in finding.edits if edit.is_new), "")
    return replace(
        finding,
        verdict=Verdict.HEALED if has_all and not lacking else Verdict.PARTLY_HEALED,
        incident="change",
        confidence=min((report.confidence for report in finding.fields.values() if report.confidence), default=0.0),
        lacking=lacking,
        detail=": ".join(filter(None, (_loss(located), cause_of_loss))),
    ).with_lesson(teaches=False)


def _loss(located: Located) -> str:
    if located.case.raised:
        return "the callback raised"
    return "" if located.case.given else "the callback gave none"


def _with_sample(located: Located, finding: Finding, has_all: bool) -> Finding:
    """A repair is learned from a complete page, unless a stored one reads it just so."""
    recovered, repair = located.recovered, repair_of_layout(located)
    is_news = repair is None or not needs_no_change(repair, located)
    finding = replace(finding, known_incident=repair.version.incident if repair else "")
    traces = frozenset(recovered.found | recovered.doubtful)
    return finding.with_lesson(sample=_sample(located), traces=traces, trusted=has_all and is_news)


def _sample(located: Located) -> Sample:
    page, rows = located.case.page, located.rows
    if not located.by_recovery:
        rows = page.extraction(located.source.wrapper).located(page.tree)
    sample = Sample.of_rows(page.html, page.url, [page.tree.index[head] for head in located.heads], rows)
    sample.skeleton = page.skeleton  # or it would parse the page again, on the reactor
    return sample


# Whether later pages may tell more


def _is_tentative(located: Located, finding: Finding) -> bool:
    """Whether what recovery sees on the next pages may change a finding."""
    if finding.incident in ("change", "failure"):
        return _has_open_fields(located, finding) or _rests_on_weak_evidence(located, finding)
    if finding.incident or not located.rows:
        return False
    # The spider may have given an odd value.
    disputed = located.comparison.disputed_fields - finding.notes.sound
    return any(map(located.recovered.chance, disputed))


def _has_open_fields(located: Located, finding: Finding) -> bool:
    if located.recovered.proposed:
        return True
    return not finding.doubt and not located.recovered.doubtful.keys().isdisjoint(finding.fields)


def _rests_on_weak_evidence(located: Located, finding: Finding) -> bool:
    recovered = located.recovered
    if finding.edits:
        return recovered.weak_evidence or any(match.confidence < STRONG for match in recovered.found.values())
    return located.case.history.is_broken and not finding.refused  # other pages could be healed
