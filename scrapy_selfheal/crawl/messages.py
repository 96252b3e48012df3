"""The lines of the log. Anything that came from a page goes through `printable`."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.finding import Finding
from ..page.text import excerpt, printable
from ..store.state import AUDIT, FieldReport, Incident, State, Version
from ..wording import ACTIONS, METHODS, SHIFTS, advice, command, kind_text, next_step, output_title, plural
from ..wrapper.suggestions import as_code, replace_queries

_EXAMPLES = 2  # of a field's old values, and of its new ones
_LONGEST_VALUE = 60  # characters


def flag(state: State, incident: Incident, finding: Finding, heals: bool, unexplained: list[str]) -> str:
    """The message about one part of an incident. `unexplained` are the fields whose source is not known."""
    name, what, url = printable(state.name, 200), output_title(incident.output), printable(incident.url, 200)
    show = command("show", state, incident.number)
    if incident.status == "repaired":
        does = f"the repair (version {incident.repair}) {'heals' if heals else 'would heal'} {what}"
        return f"{name}: known incident {incident.number}; {does}. Next: {next_step(state, incident)} Details: {show}"
    if incident.kind == "no data":
        return (
            f"{name}: pages give no data, and look like {printable(finding.detail, 200)} (incident {incident.number}, "
            f"e.g. {url}). Nothing was extracted or learned from them. {advice(state, incident).text.capitalize()}."
        )
    lines = [f"{name}: {_headline(incident, what)} (incident {incident.number})"]
    lines.append(f"  Example: {url}" + (f" ({printable(finding.detail, 400)})" if finding.detail else ""))
    lines += [f"  {printable(field)}: {_field_line(report)}" for field, report in incident.fields.items()]
    if unexplained and finding.created:
        lines.append(f"  Left empty, as we cannot tell where they come from: {printable(', '.join(unexplained), 200)}")
    lines += [f"  Done: {_done(finding, heals)}", f"  Next: {next_step(state, incident)} Details: {show}"]
    return "\n".join(lines)


def as_one(parts: list[str]) -> str:
    """The messages about the parts of one incident. Only the first says what to do next."""
    others = (line for text in parts[1:] for line in f"Also: {text.partition(': ')[2]}".splitlines())
    lines = parts[0].splitlines()
    told = [f"  {line.partition(' Next: ')[0]}" for line in others if not line.startswith("  Next: ")]
    return "\n".join([*lines[:-1], *told, lines[-1]] if len(lines) > 1 else [*lines, *told])


def _headline(incident: Incident, what: str) -> str:
    if incident.key == AUDIT:
        return kind_text(incident)
    if incident.shifts:
        return f"the site has changed for {what}: {', '.join(SHIFTS[shift] for shift in incident.shifts)}"
    return f"{what} cannot be healed" if incident.kind == "failure" else f"the spider no longer gives {what} correctly"


def _done(finding: Finding, heals: bool) -> str:
    if finding.suspends:
        return "healing is suspended for this page type, as known records contradict the healed values."
    if finding.incident == "content" or finding.known_incident == AUDIT:
        return "the values were kept."
    if finding.is_resumed:
        return "the callback got the rest of the page, without the records on which it failed."
    if not finding.edits:
        return "nothing; the spider's output went on as it was."
    if finding.restored:
        return f"the page was restored for the callback: {METHODS[finding.restored]}."
    counts = ((finding.created, "re-created"), (len(finding.edits) - finding.created, "corrected"))
    edits = " and ".join(f"{count} {verb}" for count, verb in counts if count)
    return f"{edits} on this page." if heals else f"nothing (report mode); would be {edits} on this page."


def failure_reason(finding: Finding) -> str:
    fields = (f"{name}: {ACTIONS[report.action]}" for name, report in finding.fields.items())
    return "; ".join(filter(None, (finding.detail, *fields)))


def rejected(state: State, count: int, items: int, usual: float) -> str:
    return (
        f"{printable(state.name, 200)}: the pipelines rejected {count} of {items} healed items, against the usual "
        f"{usual:.0%}, so no repair is learned from them. A person is needed: {command('show', state)}"
    )


def dropped(names: Sequence[str], most: int) -> str:
    listed = ", ".join(printable(name, 200) for name in names)
    return (
        f"The store held more than {plural(most, 'page type')} (SELFHEAL_MAX_STORED_PAGE_TYPES), so these were "
        f"deleted, and cannot be healed until they are learned again: {listed}"
    )


def _field_line(report: FieldReport) -> str:
    line = ACTIONS[report.action]
    old, new = report.old[:_EXAMPLES], report.new[:_EXAMPLES]
    if report.action == "kept" and old == new:
        old = new = []  # only the start of a long value is stored, and the difference lies beyond it
    if old:
        was = "had values such as" if report.is_unpaired and report.new else "was"
        line += f"; {was} {_quoted(old, beside=new)}"
    if new:
        line += f"; now {_quoted(new, beside=old)}"
    if why := "; ".join(filter(None, (report.evidence, printable(report.reason, 300)))):
        line += f" ({why})"
    if report.change:
        line += f". Change: {printable(report.change, 300)}"
    return line


def _quoted(texts: Sequence[str], beside: Sequence[str]) -> str:
    return ", ".join(f"'{excerpt(text, [*texts, *beside], _LONGEST_VALUE)}'" for text in texts)


def repaired(state: State, version: Version, pages: int, earlier: Version | None) -> str:
    """Selectors that an `earlier` repair, or one of another output, has shown already are left out."""
    head = _repair_headline(state, version, pages, is_refined=earlier is not None)
    others = [other for other in state.live() if other.number < version.number and replace_queries(other.selectors)]
    shown = {code for other in (*others, earlier) if other for code in as_code(other.selectors).values()}
    lines = [
        f"  {printable(field)}: {printable(code + version.selectors[field].comment, 1000)}"
        for field, code in as_code(version.selectors).items()
        if code not in shown
    ]
    return "\n".join([f"{head} Selectors to paste:", *lines]) if lines else head


def _repair_headline(state: State, version: Version, pages: int, is_refined: bool) -> str:
    name, what = printable(state.name, 200), output_title(version.output)
    incident = state.incident(version.incident)
    lacking = incident.lacking if incident else []
    did = "partly repaired" if lacking else "repaired"
    if is_refined:
        did = "refined the repair of"
    head = f"{name}: {did} {what} as version {version.number}, from {plural(pages, 'page')}."
    if missing := dict.fromkeys([*version.gone, *lacking]):
        head += f" Not found in this layout: {printable(', '.join(missing), 200)}."
    if version.status == "pending":
        head += f" It waits for `{command('approve', state, version.number)}`."
    return head
