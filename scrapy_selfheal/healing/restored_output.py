"""Sets what was done to a page before its callback beside what the callback then gave."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ..model.finding import Finding, Verdict
from ..model.knowledge import Knowledge
from ..model.layouts import gaps, is_whole
from ..model.restoration import Restoration
from ..model.visit import CallbackRun, Visit
from ..outputs import Subject, output_kind
from ..values.packing import is_blank


def settled_outputs(visit: Visit) -> set[str]:
    """The outputs for which the callback had all that it needs, so that nothing is filled in."""
    restoration, run = visit.restoration, visit.run
    if restoration is None or not restoration.html:
        return set()
    layout = restoration.layout
    with_gaps = {output for output in run.outputs if gaps(layout, run, output)}
    whole = set() if run.raised else run.outputs.keys() - with_gaps
    restored = _restored_outputs(restoration, run)
    # What it leaves out or raises on a page that it can read is its own choice.
    is_read = _could_read(restoration, run)
    if visit.page.code.fingerprint != layout.code:
        return whole | (restored if is_read else restored & run.outputs.keys())
    return whole | (restored - with_gaps) if is_read else whole


def _restored_outputs(restoration: Restoration, run: CallbackRun) -> set[str]:
    layout = restoration.layout
    restored = {finding.output for finding in restoration.findings if finding.restored} | restoration.settled
    if not any(finding.restored == "renamed" for finding in restoration.findings):
        return restored
    return restored.union(layout.filled if not layout.reads and is_whole(layout, run) else layout.outputs)


def _could_read(restoration: Restoration, run: CallbackRun) -> bool:
    if not restoration.layout.reads and is_whole(restoration.layout, run):
        return True
    return restoration.is_complete and (run.raised_by_choice or not run.raised)


def verified(visit: Visit, findings: Sequence[Finding], known: Knowledge) -> list[Finding]:
    """All of a page's findings. Those given are of the outputs that were not settled, from the real page."""
    restoration = visit.restoration
    if restoration is None:
        return list(findings)
    unsure = _unsure_outputs(restoration, visit.run)
    findings = [_unless_guessed(finding) if finding.output in unsure else finding for finding in findings]
    failures = [] if _is_mended(visit, restoration, known) else _failures_before_the_callback(restoration, findings)
    if not restoration.html:
        failed = {failure.output for failure in failures}
        return [*(finding for finding in findings if finding.output not in failed), *failures]
    failures = [failure for failure in failures if failure.verdict == Verdict.FAILED]
    return [*_joined(_restored_findings(visit, restoration, known), findings, visit.run), *failures]


def with_filled_keys(visit: Visit) -> Restoration | None:
    """A page's restoration, in which the keys that are filled in no longer count as left out.

    Those that are left out are blanked in the items, which would undo the filling in.
    """
    restoration = visit.restoration
    if restoration is None or not restoration.left_out:
        return restoration
    return replace(restoration, left_out=frozenset(key for key in restoration.left_out if not _is_filled(key, visit)))


def _is_filled(key: str, visit: Visit) -> bool:
    """Whether filling in sets a key, and leaves in no item a value that the callback has computed for it."""
    edits = ((finding.output, edit) for finding in visit.findings for edit in finding.item_edits)
    filled = {(output, edit.index) for output, edit in edits if key in edit.values and not edit.is_new}
    computed = {
        (output, index)
        for output, items in visit.run.outputs.items()
        for index, item in enumerate(items)
        if output_kind(output) == "item" and not is_blank(item.get(key))
    }
    return bool(filled) and computed <= filled


def _restored_findings(visit: Visit, restoration: Restoration, known: Knowledge) -> list[Finding]:
    return [_with_output(finding, visit, known) for finding in restoration.findings if finding.restored]


def _unsure_outputs(restoration: Restoration, run: CallbackRun) -> frozenset[str]:
    """If the callback has refused a restored page, so is all that was restored on it."""
    if restoration.html and run.raised and not run.outputs:
        return restoration.unsure.union(finding.output for finding in restoration.findings)
    return restoration.unsure


def _is_mended(visit: Visit, restoration: Restoration, known: Knowledge) -> bool:
    """Whether a spider that has just been edited gave whole items of the real page. It may pick among its results."""
    if restoration.html or not known.may_be_mended(visit.page.code):
        return False
    return is_whole(restoration.layout, visit.run)


def _failures_before_the_callback(restoration: Restoration, findings: Sequence[Finding]) -> list[Finding]:
    """Those that only the reads show, of outputs that have no trouble of their own."""
    troubled = {finding.output for finding in findings if finding.incident}
    failures = (finding for finding in restoration.findings if finding.incident in ("failure", "no data"))
    return [finding for finding in failures if not finding.subject.is_direct and finding.output not in troubled]


def _joined(restored: Sequence[Finding], findings: Sequence[Finding], run: CallbackRun) -> list[Finding]:
    """What is filled in after the callback takes the place of what was restored for the same subject."""
    by_subject, served = {finding.subject: finding for finding in restored}, {finding.output for finding in restored}
    kept = []
    for finding in findings:
        if finding.output not in served or _adds_to_restoring(finding, run):
            earlier = by_subject.pop(finding.subject, finding)
            kept.append(replace(finding, fields={**earlier.fields, **finding.fields}).with_lesson(teaches=False))
    filled = {finding.output for finding in kept if finding.edits and finding.verdict == Verdict.HEALED}
    return [*_after_filling_in(by_subject.values(), filled), *kept]


def _adds_to_restoring(finding: Finding, run: CallbackRun) -> bool:
    """Beside what the callback gave on a restored page, a record that it left out may be one that it filters."""
    may_be_filtered = finding.created and finding.output in run.outputs and not run.raised
    return bool(finding.edits) and not may_be_filtered


def _after_filling_in(restored: Iterable[Finding], filled: Collection[str]) -> Iterator[Finding]:
    for finding in restored:
        if finding.output not in filled:
            yield finding
        elif finding.edits:
            yield replace(finding, verdict=Verdict.HEALED, lacking={})


def _unless_guessed(finding: Finding) -> Finding:
    """Items that lack what the callback computes are worth making only of records that its reads agree on."""
    is_partial = any(share == 1 and name not in finding.fields for name, share in finding.lacking.items())
    new = [edit for edit in finding.edits if edit.is_new and is_partial]
    return finding.without(new, "not re-created: the callback computes its items from texts that we cannot find again")


def _with_output(finding: Finding, visit: Visit, known: Knowledge) -> Finding:
    """The finding of a restored subject, now that the callback has had the page."""
    restoration, run = visit.restoration, visit.run
    assert restoration is not None
    if run.raised_by_choice and restoration.is_complete:
        return finding
    if not run.outputs and (failure := _for_nothing(finding, restoration, run)):
        return failure
    lacking = {**finding.lacking, **_gaps_of_ours(finding.output, visit, restoration, known)}
    if run.raised:
        detail = "the callback raised on the restored page"
        return replace(finding, verdict=Verdict.PARTLY_HEALED, lacking=lacking, detail=detail).with_lesson(
            trusted=False
        )
    return replace(finding, verdict=Verdict.PARTLY_HEALED, lacking=lacking) if lacking else finding


def _for_nothing(finding: Finding, restoration: Restoration, run: CallbackRun) -> Finding | None:
    """Of a callback that gave no output. None if that may be its choice."""
    if run.raised:
        failure = Finding.failure(finding.subject, "the page was restored, but the callback raised on it")
        if restoration.lost is None:
            return failure
        return replace(failure, fields=restoration.lost.paths).with_lesson(sample=finding.lesson.sample)
    if not restoration.layout.reads and finding.restored != "paths":
        return Finding.failure(Subject(finding.output), "old names were put back, but the callback still gave nothing")
    return None


def _gaps_of_ours(output: str, visit: Visit, restoration: Restoration, known: Knowledge) -> dict[str, float]:
    """Without the fields that the spider leaves out by choice, or that good crawls did not always have."""
    code, state = visit.page.code, known.state
    if restoration.is_complete and code.fingerprint != restoration.layout.code:
        return {}  # the edited spider's choice, of which the audit tells once
    found = gaps(restoration.layout, visit.run, output)
    if not found:
        return {}
    chosen = known.history_of(output).given_up(state, code).union(known.output(output).withheld)
    return {key: share for key, share in found.items() if key not in chosen and not state.may_lack(output, key)}
