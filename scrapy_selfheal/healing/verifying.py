"""After the callback: whether its output is whole, and what is to be filled in if it is not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..checks.gate import is_usual_run
from ..checks.outputs import OutputCheck, PageCheck
from ..deciding import locate
from ..deciding.case import Case
from ..deciding.causes import Causes
from ..deciding.decide import decide
from ..deciding.filling import filled_in
from ..deciding.locate import Located
from ..deciding.no_data import has_other_address
from ..deciding.other_records import without_other_kinds
from ..model.diagnosis import Diagnosis
from ..model.finding import Finding, ForLaterPages, ForLearning
from ..model.history import filled_keys
from ..model.knowledge import Knowledge
from ..model.layouts import comparable_layouts, is_whole, layouts_for
from ..model.restoration import Treatment
from ..model.visit import CallbackRun, Visit
from ..outputs import Subject, output_kind
from ..policy import SEEN_PAGES
from ..values.packing import Item
from .concluding import as_left, conclude, gave_most
from .crawl import Crawl
from .page_type import PageType
from .postponing import LATER_PAGES, is_worth_postponing, note_searches
from .proving import Prover
from .questions import has_moved_columns, of_filling_in
from .restored_output import settled_outputs


@dataclass(frozen=True)
class _Judgement:
    """The findings on a page's outputs, and the outputs that only recovery can settle."""

    findings: tuple[Finding, ...]
    cases: Mapping[str, Case] = field(default_factory=dict)  # by output
    unsettled: tuple[tuple[Located, Causes], ...] = ()

    @property
    def is_healthy(self) -> bool:
        return not self.unsettled and not any(finding.incident or finding.edits for finding in self.findings)


async def verify(visit: Visit, page_type: PageType, crawl: Crawl) -> tuple[Finding, ...]:
    """The findings of a page. Their edits of items are those to make."""
    crawl.check.leave_the_short_path()
    if judgement := _plainly_healthy(visit, crawl.check, page_type):
        return conclude(visit, judgement.findings, judgement.cases, page_type)
    if _lacks_a_wrapper(visit, page_type):
        page_type.samples.flush(repairs=False)
        await crawl.learn_all()
    if not visit.is_restored:
        await crawl.check_repairs()
    judgement = await _judge_in_full(visit, page_type, crawl)
    if _may_do_better_later(visit, judgement, page_type):
        note_searches(page_type, judgement.findings)
        if await crawl.let_later_pages_pass(LATER_PAGES):
            judgement = await _judge_in_full(visit, page_type, crawl)
    findings = conclude(visit, judgement.findings, judgement.cases, page_type)
    return await _on_proof(visit.with_findings(findings), page_type, crawl)


def looks_healthy(visit: Visit, check: PageCheck, page_type: PageType) -> bool:
    """Whether a page's output may go on before the pages ahead of it have their verdicts."""
    if is_usual_run(visit):
        return True
    check.leave_the_short_path()
    return _plainly_healthy(visit, check, page_type) is not None


def _plainly_healthy(visit: Visit, check: PageCheck, page_type: PageType) -> _Judgement | None:
    """None if recovery, learning or earlier pages may yet have something to say."""
    if visit.restoration or _lacks_a_wrapper(visit, page_type):
        return None
    judgement = _judge(visit, check, page_type)
    return judgement if judgement.is_healthy else None


async def _on_proof(visit: Visit, page_type: PageType, crawl: Crawl) -> tuple[Finding, ...]:
    """Items are filled in only if their page shows a change."""
    unproven = [finding for finding in visit.findings if _needs_proof(finding)]
    diagnosis = _without_proof(visit, page_type) if unproven else None
    if diagnosis is None or has_moved_columns(diagnosis, visit.page, page_type):
        return visit.findings
    earlier_proofs = list(page_type.state.proofs)
    question = of_filling_in(diagnosis, visit.page, unproven, page_type)
    proof = await Prover(replace(visit, may_edit=True), diagnosis, page_type, crawl).prove(question)
    if proof is None:
        return as_left(visit)
    if not proof.for_items or proof in earlier_proofs:
        return visit.findings
    judgement = await _judge_in_full(visit, page_type, crawl)  # known pages have just shown where the values are
    return conclude(visit, judgement.findings, judgement.cases, page_type)


def _needs_proof(finding: Finding) -> bool:
    is_filled_in = bool(finding.edits) and not finding.restored and not finding.is_extracted
    return is_filled_in or bool(finding.proposed_fields)


def _without_proof(visit: Visit, known: Knowledge) -> Diagnosis | None:
    """The layout that a page is to be set beside. None if its change is proven, or the spider has worked on none."""
    layouts = comparable_layouts(known.state, visit.page)
    if not layouts:
        return None
    if visit.restoration is None:
        return Diagnosis(layouts[0])
    return None if visit.restoration.proof else Diagnosis(visit.restoration.layout)


def _lacks_a_wrapper(visit: Visit, page_type: PageType) -> bool:
    """Whether a page looks broken while the samples that could heal it have not been learned from."""
    kept = {samples.output for samples in page_type.state.unlearned}
    if kept and _fits_no_layout(visit, page_type):
        return True
    unlearned = (output for output in page_type.outputs if not page_type.history_of(output).wrappers)
    sampled = (output for output in unlearned if output in kept or page_type.samples.has_begun(output))
    return any(visit.run.is_silent or _lacks_a_key(visit.run, output, page_type) for output in sampled)


def _fits_no_layout(visit: Visit, known: Knowledge) -> bool:
    """In the first crawl, that is no sign of anything."""
    if not known.state.crawls or not visit.page.is_markup:
        return False
    return not any(is_whole(layout, visit.run) for layout in layouts_for(known.state, visit.page))


def _lacks_a_key(run: CallbackRun, output: str, known: Knowledge) -> bool:
    progress, items = known.progress(output), run.outputs.get(output)
    return items is not None and progress.worked >= SEEN_PAGES and not progress.usual_keys <= filled_keys(items)


def _may_do_better_later(visit: Visit, judgement: _Judgement, known: Knowledge) -> bool:
    """The first pages of a new layout are recovered with the least evidence. Links are never kept waiting."""
    if visit.restoration and visit.restoration.tried:  # it has had its chance before the callback
        return False
    given = {*visit.run.outputs, *(finding.output for finding in judgement.findings if finding.edits)}
    return all(output_kind(name) == "item" for name in given) and is_worth_postponing(judgement.findings, known)


async def _judge_in_full(visit: Visit, page_type: PageType, crawl: Crawl) -> _Judgement:
    """With nothing unsettled."""
    await crawl.wait_for_learning()
    judgement, versions = _judge(visit, crawl.check, page_type), page_type.versions
    if not judgement.unsettled:
        return judgement
    await crawl.learn_all()
    await crawl.train_classifiers(visit.page)
    if page_type.versions != versions:
        judgement = _judge(visit, crawl.check, page_type)
    return await crawl.in_thread(partial(_recover, judgement, crawl.check))


def _judge(visit: Visit, check: PageCheck, page_type: PageType) -> _Judgement:
    """Locate the records with a stored wrapper, and decide, where that is quick."""
    if failure := page_type.backoff.failure_like(visit):
        return _Judgement(failure)
    if not visit.page.is_markup or (visit.was(Treatment.LEFT) and gave_most(visit)):
        return _Judgement(tuple(_taken_as_given(output, items) for output, items in visit.run.outputs.items()))
    cases, findings, unsettled = _open_cases(visit, page_type), [], []
    for output, case in cases.items():
        if finding := _by_the_items(visit, check.of(output)) or _without_a_look(case, visit, page_type):
            findings.append(finding)
            continue
        located, needs_recovery = locate.extract(case, causes := Causes(case))
        if needs_recovery:
            unsettled.append((located, causes))
        else:
            findings.append(_decided(located, causes, check))
    return _Judgement(tuple(findings), cases, tuple(unsettled))


def _open_cases(visit: Visit, known: Knowledge) -> dict[str, Case]:
    """By output, for those that restoring has not settled."""
    settled = settled_outputs(visit)
    outputs = (output for output in {**visit.run.outputs, **known.learned} if output not in settled)
    return {output: Case.after_callback(output, visit, known) for output in outputs}


def _recover(judgement: _Judgement, check: PageCheck) -> _Judgement:
    """Search the page for what the stored wrappers leave in doubt. It is slow, and may run in a thread."""
    recovered = (_decided(locate.recover(located), causes, check) for located, causes in judgement.unsettled)
    return _Judgement((*judgement.findings, *recovered), judgement.cases)


def _decided(located: Located, causes: Causes, check: PageCheck) -> Finding:
    located = without_other_kinds(located)
    finding = filled_in(located, decide(located, causes))
    if checked := check.of(finding.output):
        return finding.with_notes(headings=checked.headings, tried=finding.notes.tried + checked.reasons)
    return finding


def _taken_as_given(output: str, items: Sequence[Item]) -> Finding:
    return Finding(Subject(output), notes=ForLaterPages(sound=filled_keys(items[:1])))


def _by_the_items(visit: Visit, checked: OutputCheck | None) -> Finding | None:
    return checked.finding() if checked and not visit.run.raised else None


def _without_a_look(case: Case, visit: Visit, known: Knowledge) -> Finding | None:
    """The finding on an output for which the page's mark-up does not matter."""
    wrappers = [stored.wrapper for stored in case.history.wrappers]
    if not wrappers:
        lesson = ForLearning(teaches=bool(case.given) and not case.raised)
        return Finding(case.subject, lesson=lesson, notes=ForLaterPages(sound=case.given.filled_keys))
    if not case.given:
        return _rightly_absent(case, visit, known)
    if len(case.given) > 1 and not any(wrapper.records for wrapper in wrappers):
        # The pages seen so far were lists of one record.
        is_lacking = any(model.required for model in case.absent(wrappers[0]))
        return Finding(case.subject, lesson=ForLearning(teaches=not is_lacking and not case.raised))
    return None


def _rightly_absent(case: Case, visit: Visit, known: Knowledge) -> Finding | None:
    is_edited = not case.raised and case.output.code not in ("", case.code.fingerprint)
    new_outputs = (name for name in visit.run.outputs if name not in known.learned)
    if is_edited and case.output.kind in map(output_kind, new_outputs):
        return Finding(case.subject, lesson=ForLearning(superseded=case.history.knows_address(case.page)))
    return Finding(case.subject) if has_other_address(case) else None
