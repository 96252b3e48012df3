"""Weighs the findings on a page's outputs against each other, and takes back the edits that must not be made."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..checks.watches import watched
from ..deciding.case import Case
from ..deciding.links import REFUSAL, KnownLinks
from ..deciding.reports import with_evidence
from ..model.finding import Doubt, Finding, Verdict
from ..model.knowledge import Knowledge
from ..model.layouts import lost_keys
from ..model.page import Page
from ..model.restoration import Treatment
from ..model.visit import CallbackRun, Visit
from ..outputs import Subject, is_next_page, output_kind
from ..policy import LASTING
from ..store.state import State
from ..wrapper.model import Wrapper
from .restored_output import settled_outputs, verified

_SUSPENDED = "healing is suspended, as known records have refuted its values"


def conclude(
    visit: Visit, findings: Sequence[Finding], cases: Mapping[str, Case], known: Knowledge
) -> tuple[Finding, ...]:
    """`findings` are those on the outputs of the real page, and `cases` what they rest on."""
    if cases and any(map(_is_certain_trouble, findings)):
        findings = list(_that_can_be_made(visit, findings, cases, known.state))
    if any(finding.incident for finding in findings):
        findings = _without_repeated_no_data(_beside_edits(findings, cases))
    findings = _with_refused_links(visit, verified(visit, findings, known), known)
    if known.state.is_suspended(visit.page.code.fingerprint):
        findings = list(map(_suspended, findings))
    visit = visit.with_findings(with_evidence(finding, visit.restoration, known.state) for finding in findings)
    if visit.was(Treatment.LEFT):
        visit = visit.with_findings(as_left(visit))
    return watched(visit, known)


def _is_certain_trouble(finding: Finding) -> bool:
    return finding.incident in ("change", "failure") and not finding.doubt


def _suspended(finding: Finding) -> Finding:
    return finding if finding.restored or finding.is_extracted else finding.without(finding.edits, _SUSPENDED)


def _beside_edits(findings: Sequence[Finding], cases: Mapping[str, Case]) -> Sequence[Finding]:
    """A page that gave us something is not also an empty or failed page of another kind."""
    if not any(finding.edits and not finding.doubt for finding in findings):
        return findings
    return [replace(finding, doubt=None) for finding in findings if finding.edits or _is_expected(finding, cases)]


def _is_expected(finding: Finding, cases: Mapping[str, Case]) -> bool:
    """Whether an output that we could not find belongs beside the page's other outputs."""
    if finding.verdict == Verdict.HEALTHY or finding.refused or finding.fields:
        return True
    case = cases[finding.output]
    return finding.verdict != Verdict.NO_DATA and case.page.url_kind not in case.output.bare_kinds


def _without_repeated_no_data(findings: Sequence[Finding]) -> list[Finding]:
    """A page without data is one finding, however many outputs it lacks."""
    first = next((finding for finding in findings if finding.verdict == Verdict.NO_DATA), None)
    return [finding for finding in findings if finding.verdict != Verdict.NO_DATA or finding is first]


# New items and requests


def _that_can_be_made(
    visit: Visit, findings: Sequence[Finding], cases: Mapping[str, Case], state: State
) -> Iterator[Finding]:
    """The findings without the new items and requests that we could not make exactly."""
    lacks_its_records = _lacks_its_records(visit, findings, state)
    for finding in findings:
        if finding.subject.is_next_link and lacks_its_records:
            yield Finding(finding.subject)  # past the end of a list, each empty page may link to one more
        elif finding.created and (reason := _why_not_made(finding, cases[finding.output], visit.run)):
            yield finding.without([edit for edit in finding.edits if edit.is_new], f"not re-created: {reason}")
        else:
            yield finding
    yield from _never_made(visit, {*cases, *settled_outputs(visit)}, state)


def _never_made(visit: Visit, judged: Collection[str], state: State) -> Iterator[Finding]:
    """Failures for the outputs that have no wrapper, as we could not make one of them anyway."""
    for name, output in state.outputs.items():
        reason = output.recipe.get("unsupported")
        if reason and name not in judged and visit.page.url_kind not in output.bare_kinds:
            yield Finding.failure(Subject(name), f"not re-created: {reason}")


def _lacks_its_records(visit: Visit, findings: Sequence[Finding], state: State) -> bool:
    given = {*visit.run.outputs, *(finding.output for finding in findings if finding.edits or finding.refused)}
    return all(map(is_next_page, given)) and not all(map(is_next_page, state.outputs))


def _gave_something_else(finding: Finding, run: CallbackRun, state: State) -> bool:
    """Whether the callback has made as many things of another kind, which never came beside those that it lacks."""
    layouts = [layout for layout in state.layouts if finding.output in layout.filled]
    if not layouts or is_next_page(finding.output):
        return False
    others = (
        name for name in run.outputs if output_kind(name) != output_kind(finding.output) and not is_next_page(name)
    )
    unusual = (name for name in others if not any(name in layout.filled for layout in layouts))
    return any(len(run.outputs[name]) >= finding.created for name in unusual)


def _why_not_made(finding: Finding, case: Case, run: CallbackRun) -> str:
    if _gave_something_else(finding, run, case.state):
        return "the callback has made something else of these records"
    if case.output.kind == "request":
        wrapper = next(stored.wrapper for stored in case.history.wrappers if stored.version is finding.version)
        if unknown := _unknown_fields(wrapper, case.page):
            return f"we cannot tell where {', '.join(unknown)} comes from"
    return str(case.output.recipe.get("unsupported") or "")


def _unknown_fields(wrapper: Wrapper, page: Page) -> list[str]:
    """What a request would lack. A CrawlSpider's link text is the one thing that it does well without."""
    lost = [field.name for field in wrapper.schema if field.context_step and not field.from_context(page.context)]
    return [name for name in wrapper.unexplained if name != "meta.link_text"] + lost


def _with_refused_links(visit: Visit, findings: Sequence[Finding], known: Knowledge) -> list[Finding]:
    """The findings without the requests that nothing vouches for, and with a failure for each output that had some."""
    run, kept = visit.run, []
    for finding in findings:
        if not finding.restored or finding.output not in run.refused_links:
            kept.append(_vouched_for(finding, visit.page, known))
        elif finding.output in run.outputs:
            kept.append(finding.with_lesson(trusted=False))
    failed = {finding.subject for finding in kept if finding.incident == "failure"}
    refused = map(Subject, sorted(run.refused_links))
    return kept + [Finding.failure(subject, REFUSAL) for subject in refused if subject not in failed]


def _vouched_for(finding: Finding, page: Page, known: Knowledge) -> Finding:
    if output_kind(finding.output) != "request" or not finding.item_edits:
        return finding
    links = KnownLinks(finding.output, page, known.state, known.history(finding.subject))
    linked = (edit for edit in finding.item_edits if edit.values.get("url"))
    return finding.without([edit for edit in linked if not links.vouch_for(edit.values["url"])], REFUSAL)


# Pages of a site that has not changed


def as_left(visit: Visit) -> tuple[Finding, ...]:
    """A page's findings without their edits, as other pages show that the site has not changed."""
    may_be_a_wall = visit.restoration is not None and not gave_most(visit)
    findings = []
    for finding in visit.findings:
        if finding.incident == "failure" and may_be_a_wall:  # which its repetition will show
            findings.append(replace(finding, edits=(), fields={}, doubt=Doubt(LASTING, is_suspect=False)))
        elif finding.incident not in ("change", "failure"):
            findings.append(Finding(finding.subject) if finding.edits and finding.incident else finding)
    return tuple(findings)


def gave_most(visit: Visit) -> bool:
    """Whether the callback has given at least half of the usual fields of a page in question."""
    assert visit.restoration is not None
    layout, run = visit.restoration.layout, visit.run
    usual = sum(len(layout.filled.get(output, ())) for output in run.outputs)
    lost = sum(len(lost_keys(layout, run, output)) for output in run.outputs)
    return not run.is_silent and 2 * lost <= usual
