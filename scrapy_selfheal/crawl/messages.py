"""The words of the log. Anything that came from a page goes through `printable`."""

from __future__ import annotations

from ..healing.verdicts import Review, Verdict
from ..page.text import printable
from ..store.state import FieldReport, Incident, State, Version
from ..wording import ACTIONS, BLOCKS, SHIFTS
from ..wording import command as command
from ..wording import output_title as output_title
from ..wrapper.suggestions import as_code


def flag(state: State, incident: Incident, review: Review, heals: bool, unexplained: list[str]) -> str:
    name, what, url = printable(state.name, 200), output_title(incident.output), printable(incident.url, 200)
    show = command("show", state, incident.number)
    if incident.status == "repaired":
        does = f"wrapper version {incident.repair} {'heals' if heals else 'would heal'} {what}"
        return f"{name}: known incident {incident.number}; {does}. Selectors: {show}"
    if incident.kind == "no data":
        advice = "the site is blocking the crawl" if review.detail in BLOCKS else "these pages should have records"
        return (
            f"{name}: pages give no data, and look like {printable(review.detail, 200)} (incident {incident.number}, "
            f"e.g. {url}). Nothing was extracted or learned from them. Check whether {advice}."
        )
    lines = [f"{name}: {_headline(incident, what)} (incident {incident.number})"]
    lines.append(f"  Example: {url}" + (f" ({printable(review.detail, 300)})" if review.detail else ""))
    lines += [f"  {printable(field)}: {_field_line(report)}" for field, report in incident.fields.items()]
    if unexplained and any(edit.is_new for edit in review.edits):
        lines.append(f"  Left empty, as we cannot tell where they come from: {printable(', '.join(unexplained), 200)}")
    lines += [f"  Done: {_done(review, heals)}", f"  Next: {_next_step(state, incident, review)} Details: {show}"]
    return "\n".join(lines)


def _headline(incident: Incident, what: str) -> str:
    if incident.shifts:
        return f"the site has changed for {what}: {', '.join(SHIFTS[shift] for shift in incident.shifts)}"
    return f"{what} cannot be healed" if incident.kind == "failure" else f"the spider no longer gives {what} rightly"


def _done(review: Review, heals: bool) -> str:
    if review.incident == "content":
        return "the spider's values were kept."
    if not review.edits:
        return "nothing; the spider's output went on as it was."
    made = sum(edit.is_new for edit in review.edits)
    counts = ((made, "re-created"), (len(review.edits) - made, "corrected"))
    edits = " and ".join(f"{count} {verb}" for count, verb in counts if count)
    return f"{edits} on this page." if heals else f"nothing (report mode); would be {edits} on this page."


def _next_step(state: State, incident: Incident, review: Review) -> str:
    if incident.kind == "content":
        return f"check that they are right; if so, run `{command('relearn', state)}`."
    if incident.status == "awaiting approval":
        return f"check the repair, then run `{command('approve', state, incident.repair)}`."
    if review.refused and review.output.startswith("request:"):
        return "a person is needed: fix the selectors."
    by_hand = f"a person is needed: fix the selectors, or run `{command('label', state, incident.number)}`."
    if review.verdict == Verdict.FAILED:
        return by_hand
    if review.verdict == Verdict.PARTLY_HEALED:
        return f"recovery is incomplete, so {by_hand}"
    return "update the spider's selectors when you can."


def failure_reason(review: Review) -> str:
    fields = (f"{name}: {ACTIONS[report.action]}" for name, report in review.fields.items())
    return "; ".join(filter(None, (review.detail, *fields)))


def rejected(state: State, count: int, items: int, usual: float) -> str:
    return (
        f"{printable(state.name, 200)}: the pipelines rejected {count} of {items} healed items, against the usual "
        f"{usual:.0%}, so no repair is learned from them. A person is needed: {command('show', state)}"
    )


def _field_line(report: FieldReport) -> str:
    def values(texts: list[str]) -> str:
        return ", ".join(f"'{printable(text, 40)}'" for text in texts[:2])

    line = f"{ACTIONS[report.action]}; was {values(report.old)}" + (f"; now {values(report.new)}" if report.new else "")
    sure = f"confidence {report.confidence:.2f}" if report.confidence is not None else ""
    why = ": ".join(filter(None, (sure, printable(report.reason, 300))))
    return f"{line} ({why})" if why else line


def repaired(state: State, version: Version, pages: int, earlier: Version | None) -> str:
    """Of a repair that refines an `earlier` one, only the selectors that differ are shown."""
    name, what = printable(state.name, 200), output_title(version.output)
    did = f"refined the repair of {what}" if earlier else f"repaired {what}"
    head = f"{name}: {did} as wrapper version {version.number}, from {pages} page{'s' * (pages != 1)}."
    if version.gone:
        head += f" Not found in this layout: {printable(', '.join(version.gone), 200)}."
    if version.status == "pending":
        head += f" It waits for `{command('approve', state, version.number)}`."
    shown = as_code(earlier.selectors) if earlier else {}
    selectors = {field: code for field, code in as_code(version.selectors).items() if code != shown.get(field)}
    lines = [f"  {printable(field)}: {printable(code, 500)}" for field, code in selectors.items()]
    return "\n".join([head + " Selectors to paste:" * bool(lines), *lines])
