"""Repeats an edit on pages like those on which it gave just what restoring in full does, without judging them.

Every sampled or known page, and every page with something new, is still restored in full, and so tests the edit again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

from ..checks.detectors import Examination
from ..model.diagnosis import Diagnosis
from ..model.finding import Edit, Finding, Verdict
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..model.restoration import Restoration, Routine, Steps, Treatment
from ..model.visit import Visit
from ..page.limits import CannotSplice
from ..store.state import State
from .task import Draft, Task

_PROVING_PAGES = 3  # on which an edit must have given the same, as the first may have lacked an optional part


def repeat_routine(visit: Visit, known: Knowledge, check_bytes: Callable[[Restoration], object]) -> Restoration | None:
    """The restoration of a page for which a proven edit is all that it takes."""
    routine = routine_for(visit, known)
    if routine is None:
        return None
    try:
        edited = routine.steps.edited(visit.page)
        if edited is None:
            return None
        restoration = replace(routine.example, html=edited.html, root=edited.root)
        check_bytes(restoration)
    except CannotSplice:
        return None
    return restoration


def routine_for(visit: Visit, known: Knowledge) -> Routine | None:
    page = visit.page
    routines = [routine for routine in known.routines.values() if _has_met_its_like(routine, page)]
    if not routines or _needs_restoring_in_full(visit, known):
        return None
    exam = Examination(visit, known, is_thorough=False)
    for routine in routines:
        layout = routine.example.layout
        diagnosis = Diagnosis(layout, tuple(exam.changes(layout)))
        if not exam.lost_data and not diagnosis.misleading and _pattern(diagnosis, page) in routine.patterns:
            return routine
    return None


def _needs_restoring_in_full(visit: Visit, known: Knowledge) -> bool:
    if not visit.may_edit or visit.is_sampled or known.is_misled:
        return True
    return _is_known(visit.page, known.state) or not visit.page.is_within(known.policy)


def _has_met_its_like(routine: Routine, page: Page) -> bool:
    return routine.pages >= _PROVING_PAGES and routine.code == page.code.fingerprint and page.marks <= routine.marks


def _is_known(page: Page, state: State) -> bool:
    return any(sample.url == page.url for layout in state.layouts for sample in layout.samples)


def _pattern(diagnosis: Diagnosis, page: Page) -> Hashable:
    return diagnosis.pattern, page.url_pattern


def tested_routine(draft: Draft, task: Task) -> Routine | None:
    """The routine to go on with, now that a page has been restored in full."""
    page, restoration = task.page, draft.restoration
    if task.diagnosis.misleading or task.diagnosis.lost:
        return None
    patterns = frozenset({_pattern(task.diagnosis, page)})
    earlier = task.known.routines.get(restoration.repairs)
    if earlier and earlier.example.made_by == restoration.made_by and _gives_the_same(earlier.steps, page, restoration):
        example = _example(earlier.example, restoration)
        marks = earlier.marks | page.marks
        return Routine(earlier.steps, example, earlier.code, earlier.patterns | patterns, marks, earlier.pages + 1)
    steps = draft.steps
    if steps is None or not _rests_on_repairs(restoration) or not _gives_the_same(steps, page, restoration):
        return None
    example = _example(replace(restoration, proof=task.proof), restoration)
    return Routine(steps, example, page.code.fingerprint, patterns, page.marks | steps.classes)


def _rests_on_repairs(restoration: Restoration) -> bool:
    """Until a stored repair covers a page, that has something to teach."""
    return all(finding.is_by_repair or not finding.incident for finding in restoration.findings)


def _gives_the_same(steps: Steps, page: Page, restoration: Restoration) -> bool:
    edited = steps.edited(page)
    return edited is not None and steps.gives_the_same(edited, restoration)


def _example(example: Restoration, latest: Restoration) -> Restoration:
    """A restoration without what only its own page had. What a page's items lack is seen after its callback."""
    lacking = {name for finding in latest.findings for name in finding.lacking}
    findings = tuple(_of_any_page(finding, lacking) for finding in example.findings if finding.restored)
    return replace(example, treatment=Treatment.REPEATED, html="", root=None, findings=findings, tried=())


def _of_any_page(finding: Finding, lacking: Collection[str]) -> Finding:
    edit = Edit(finding.edited_fields, finding.edits[0].change, is_new=bool(finding.created))
    always = {name: share for name, share in finding.lacking.items() if name in lacking and share == 1}
    verdict = Verdict.PARTLY_HEALED if always else Verdict.HEALED
    finding = replace(finding, verdict=verdict, edits=(edit,), records=0, lacking=always)
    return finding.with_lesson(sample=None).with_notes(tried=(), matches=None)
