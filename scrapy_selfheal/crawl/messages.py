"""The words of the log. Anything that came from a page goes through `printable`."""

from __future__ import annotations

from ..healing.state import FieldReport, Incident, State, Version
from ..healing.verdicts import Review, Verdict
from ..page.text import printable
from ..repair.selectors import as_code

_SHIFTS = {"context": "context (mark-up)", "structure": "structural (fields)", "content": "content (values)"}
_ACTIONS = {
    "filled": "recovered",
    "replaced": "wrong value replaced",
    "removed": "wrong value removed",
    "gone": "gone from the page",
    "unsure": "not healed",
    "kept": "kept",
}


def output_title(name: str) -> str:
    """'item:Product' reads 'Product items'."""
    kind, _, rest = name.partition(":")
    callback, _, variant = rest.partition(":")
    if kind == "item":
        return printable("items" if rest == "dict" else f"{rest} items")
    return printable("the next-page link" if variant == "next" else f"{variant or 'links'} to {callback}")


def reference(state: State, incident: Incident) -> str:
    """How the command line names an incident."""
    return f"{printable(state.name, 200)} {incident.number}"


def flag(state: State, incident: Incident, review: Review, heals: bool, unexplained: list[str]) -> str:
    name, what, url = printable(state.name, 200), output_title(incident.output), printable(incident.url, 200)
    show = f"scrapy selfheal show {reference(state, incident)}"
    if incident.status == "repaired":
        verb = "heals" if heals else "would heal"
        return f"{name}: known incident {incident.number}; wrapper version {incident.repair} {verb} {what}. Selectors: {show}"
    if incident.kind == "no data":
        return (
            f"{name}: a run of pages has no data, and looks like {review.detail} (e.g. {url}). This is no change of "
            "layout: nothing was extracted or learned. Check whether the site is blocking the crawl."
        )
    shifts = " and ".join(_SHIFTS[shift] for shift in incident.shifts)
    lines = [
        f"{name}: the site has changed for {what}{f': {shifts} shift' if shifts else ''} (incident {incident.number})"
    ]
    lines.append(f"  Example: {url}" + (f" ({review.detail})" if review.detail else ""))
    lines += [f"  {printable(field)}: {_field_line(report)}" for field, report in incident.fields.items()]
    if unexplained and any(edit.is_new for edit in review.edits):
        lines.append(f"  Left empty, as we cannot tell where they come from: {printable(', '.join(unexplained), 200)}")
    done, following = _steps(state, incident, review, heals)
    return "\n".join([*lines, f"  Done: {done}", f"  Next: {following} Details: {show}"])


def _steps(state: State, incident: Incident, review: Review, heals: bool) -> tuple[str, str]:
    label = f"scrapy selfheal label {reference(state, incident)}"
    if incident.kind == "content":
        relearn = f"scrapy selfheal relearn {printable(state.name, 200)}"
        return "the spider's values were kept.", f"check that they are right; if so, run `{relearn}`."
    if review.verdict == Verdict.FAILED:
        return (
            "nothing; the spider's output went on as it was.",
            f"a person is needed: fix the selectors, or run `{label}`.",
        )
    made = sum(edit.is_new for edit in review.edits)
    parts = [
        f"{count} {verb}" for count, verb in ((made, "re-created"), (len(review.edits) - made, "corrected")) if count
    ]
    done = (
        f"{' and '.join(parts)} on this page." if heals else f"nothing (report mode); would be {' and '.join(parts)}."
    )
    if review.verdict == Verdict.PARTLY_HEALED or (review.sample and not review.trusted):
        return done, f"recovery is incomplete, so a person is needed: fix the selectors, or run `{label}`."
    return done, "update the spider's selectors when you can."


def _field_line(report: FieldReport) -> str:
    def values(texts: list[str]) -> str:
        return ", ".join(f"'{printable(text, 40)}'" for text in texts[:2])

    line = f"{_ACTIONS[report.action]}; was {values(report.old)}" + (
        f"; now {values(report.new)}" if report.new else ""
    )
    sure = f"confidence {report.confidence:.2f}" if report.confidence is not None else ""
    why = ": ".join(filter(None, (sure, printable(report.reason, 300))))
    return f"{line} ({why})" if why else line


def repaired(state: State, version: Version, pages: int) -> str:
    name, what = printable(state.name, 200), output_title(version.output)
    head = f"{name}: repaired {what} as wrapper version {version.number}, from {pages} page{'s' * (pages != 1)}."
    if version.status == "pending":
        head += f" It waits for: scrapy selfheal approve {name} {version.number}"
    if version.gone:
        head += f" Not found in this layout: {printable(', '.join(version.gone), 200)}."
    lines = [f"  {printable(field)}: {printable(code, 500)}" for field, code in as_code(version.selectors).items()]
    return "\n".join([head + " Selectors to paste:" * bool(lines), *lines])
