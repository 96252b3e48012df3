"""The last step of a page's way, which changes what is known: histories, incidents, samples and the audit."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ..audit.baseline import Objection
from ..checks.watches import has_failed_its_trial
from ..model.code import SpiderCode
from ..model.diagnosis import Diagnosis
from ..model.finding import Finding
from ..model.knowledge import Knowledge
from ..model.layouts import is_whole
from ..model.restoration import Restoration, Treatment
from ..model.visit import Visit
from ..outputs import Subject, is_next_page
from ..reads.model import Read
from ..reads.replay import Replay
from ..store import transitions
from ..store.state import Layout
from .auditing import as_finding
from .incidents import Settled
from .page_type import PageType
from .postponing import note_searches

_LAP = 1000  # pages between the audits of a crawl that is still running
_CHECKED_PAGES = 32  # healed pages are set beside known records after each of so many, and then once in so many


def count(visit: Visit, page_type: PageType) -> list[Settled]:
    """For a page that has passed the gate and gave what is usual. Returns the pages whose verdict is now final."""
    for output in visit.run.outputs:
        progress = page_type.progress(output)
        page_type.progresses[output] = replace(progress, pages=progress.pages + 1, worked=progress.worked + 1)
    _record_paging(visit, page_type)
    page_type.inquiry.note_working(visit, is_translated=False)
    page_type.sampler.take_usual(visit)
    return page_type.repeats.admit_usual(visit) + _audit_early(visit, page_type)


def record(visit: Visit, page_type: PageType) -> list[Settled]:
    """Once for each other page, and in their order. Returns the pages whose verdict is now final."""
    if visit.diagnosis:
        _record_diagnosis(visit, visit.diagnosis, page_type)
    if visit.restoration:
        _record_restoration(visit, visit.restoration, page_type)
    for finding in visit.findings:
        _record_finding(visit, finding, page_type)
    _record_paging(visit, page_type)
    _record_whether_it_works(visit, page_type)
    page_type.is_alert |= visit.has_incident
    page_type.audit.note(visit)
    settled = page_type.repeats.admit(visit)
    for page in settled:
        if _may_be_learned_from(page.visit, page_type):
            page_type.sampler.take(page.visit)
    return settled + _audit_early(visit, page_type)


def _record_diagnosis(visit: Visit, diagnosis: Diagnosis, page_type: PageType) -> None:
    layout = diagnosis.layout
    page_type.accept((change.key for change in diagnosis.usual), may_wait=True)
    page_type.is_misled |= any(change.read or layout.reads for change in diagnosis.misleading)
    page_type.has_tried_the_spider |= visit.was(Treatment.TRIAL)
    if has_failed_its_trial(visit):
        _add_heir(layout, visit.page.code, _gained_reads(visit, layout), page_type)
    elif diagnosis.is_new_heir:
        _add_heir(layout, visit.page.code, [], page_type)


def _add_heir(layout: Layout, code: SpiderCode, gained: list[Read], known: Knowledge) -> None:
    """An edited spider needs a layout as before."""
    known.update(partial(transitions.add_heir, layout.key, code.fingerprint, gained))


def _gained_reads(visit: Visit, layout: Layout) -> list[Read]:
    """Those that an edited spider has made beside the layout's, and that give something."""
    made = visit.run.reads or {}
    replay = Replay.of(made.values(), visit.page.root)
    new = made.keys() - {read.key for read in layout.reads}
    gained = replay.chains(key for key in new if replay[key].gives_any)
    return [read for key, read in made.items() if key in gained]


def _record_restoration(visit: Visit, restoration: Restoration, page_type: PageType) -> None:
    note_searches(page_type, restoration.tried)
    page_type.backoff.note(visit)
    page_type.is_alert |= _calls_for_alert(visit, restoration)
    if restoration.html and restoration.treatment == Treatment.TRIED:
        _record_edit(restoration, page_type)
    page_type.setbacks.note(visit)
    for subject in map(Subject, restoration.to_be_filled_in):
        page_type.histories[subject] = replace(page_type.history(subject), always_compare=True)
    if page_type.may_be_mended(visit.page.code) and not visit.has_incident:
        # What does not mislead an edited spider is something that it provides for.
        harmless = (change for change in restoration.misleading if change.read and not change.can_be_corrected)
        page_type.accept((change.key for change in harmless), may_wait=True)


def _calls_for_alert(visit: Visit, restoration: Restoration) -> bool:
    if restoration.html or restoration.treatment == Treatment.LEFT:
        return True
    has_broken_reads = visit.diagnosis is not None and bool(visit.diagnosis.broken)
    return has_broken_reads and any(finding.incident for finding in restoration.tried)


def _record_edit(restoration: Restoration, page_type: PageType) -> None:
    """What the next such page can take over."""
    if restoration.routine:
        page_type.routines[restoration.repairs] = restoration.routine
    else:
        page_type.routines.pop(restoration.repairs, None)
    if restoration.proof and restoration.ways:
        page_type.inquiry.ways[restoration.proof.new_names] = restoration.ways


def _record_finding(visit: Visit, finding: Finding, known: Knowledge) -> None:
    subject, history = finding.subject, known.history(finding.subject)
    items = visit.run.outputs.get(subject.output, ()) if subject.is_direct else ()
    known.progresses[subject.output] = known.progress(subject.output).after(finding, items, history)
    known.histories[subject] = history.after(visit.page, finding, gave_some=bool(items))


def _record_paging(visit: Visit, known: Knowledge) -> None:
    filled_in = (finding.output for finding in visit.findings if finding.created and not finding.restored)
    for output in filter(is_next_page, (*visit.run.outputs, *filled_in)):
        progress = known.progress(output)
        paging = progress.paging.after(visit.page, visit.run.outputs, visit.has_edits)
        known.progresses[output] = replace(progress, paging=paging)


def _record_whether_it_works(visit: Visit, page_type: PageType) -> None:
    restoration = visit.restoration
    is_translated = restoration is not None and restoration.ways is not None and restoration.is_complete
    if not visit.run.outputs or not (is_translated or _is_unaided(visit)):
        return
    if any(is_whole(layout, visit.run) for layout in page_type.state.layouts):
        page_type.inquiry.note_working(visit, is_translated)


def _is_unaided(visit: Visit) -> bool:
    is_proven = visit.restoration is not None and visit.restoration.proof is not None
    return not (visit.has_incident or visit.was(Treatment.LEFT) or is_proven)


def _may_be_learned_from(visit: Visit, page_type: PageType) -> bool:
    """Not from items that look healthy, and are unlike those of good crawls."""
    may_teach = visit.run.reads is not None or any(finding.lesson.teaches for finding in visit.findings)
    return visit.has_incident or not may_teach or page_type.audit.is_usual(visit, page_type.state)


# The audit


def _audit_early(visit: Visit, page_type: PageType) -> list[Settled]:
    """A wrong repair is stopped as soon as known records refute it, and a long crawl is not judged only at its end."""
    audit, code = page_type.audit, visit.page.code
    pages, is_healed = int(audit.summary.pages), visit.has_edits and visit.has_incident
    ends_a_lap = pages > 0 and pages % _LAP == 0
    if ends_a_lap and page_type.policy.may_never_end:
        return record_audit(page_type, code)
    if not (ends_a_lap or (is_healed and _is_checked(pages))) or page_type.state.is_suspended(code.fingerprint):
        return []
    objections = audit.early_findings(page_type.state, code)
    if not ends_a_lap:
        objections = [objection for objection in objections if objection.refutes]
    return _flag(visit, objections, is_healed, page_type)


def _is_checked(pages: int) -> bool:
    return pages <= _CHECKED_PAGES or pages % _CHECKED_PAGES == 0


def record_audit(
    page_type: PageType,
    code: SpiderCode,
    example: Visit | None = None,
    more: Collection[Objection] = (),
    cause: str = "",
) -> list[Settled]:
    """Judge all that has come since the last audit.

    `more` is what only the crawl as a whole shows, and `cause` says why requests gave no page.
    """
    crawl_audit, incidents = page_type.audit, page_type.incidents
    example, is_healed = example or crawl_audit.example, crawl_audit.circumstances.is_healed
    settled = []
    if incidents.is_undecided:
        crawl_audit.suspect(incidents.suspects_a_change)
        settled = incidents.decide(is_trouble=crawl_audit.has_findings(page_type.state, code))
    audit, update = crawl_audit.finish(page_type.state, code, more)
    if cause and (lost := next((objection for objection in audit.findings if not objection.field), None)):
        lost.detail += f" (of the requests that failed, {cause})"
    page_type.update(update)
    settled += _flag(example, audit.findings, is_healed, page_type) if example else []
    page_type.keeper.store()
    return settled


def _flag(example: Visit, objections: Collection[Objection], is_healed: bool, page_type: PageType) -> list[Settled]:
    if not objections:
        return []
    finding = as_finding(objections, page_type.state, example.page.code, is_healed)
    if finding.suspends:
        page_type.samples.withdraw_repairs()
    return [page_type.incidents.flag(example, finding)]
