"""Reads one page with stored wrappers, as a crawl would if its spider gave nothing, and explains each field."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ..healing.recover import review_by_recovery
from ..healing.review import Case, review_by_wrappers
from ..healing.verdicts import Review, Verdict
from ..healing.visit import Visit
from ..healing.watch import Layout, Watch
from ..page.limits import PageTooLarge
from ..policy import Policy
from ..store.page_types import PageTypeStore
from ..store.state import FieldReport, Output, State
from ..store.transitions import Refused, version_numbered
from ..values.fields import Field, Row
from ..values.packing import Item
from ..wrapper.items import convert_rows, make_items
from ..wrapper.model import FieldModel
from .documents import Document
from .listing import layouts_of

Outcome = Literal["extracted", "recovered", "partly recovered", "no data", "failed"]

_CONVERSIONS = {
    "url": "made absolute",
    "number": "read as a number",
    "date": "read as a date",
    "lookup": "looked up in a table",
    "outer html": "kept as HTML",
    "inner html": "kept as HTML",
}


@dataclass
class FieldAccount:
    reason: str
    confidence: float | None = None
    text: list[str] = field(default_factory=list)  # what the page shows, in the first record that has the field


@dataclass
class ExtractedPage:
    outcome: Outcome
    layout: Layout | None = None
    items: list[Item] = field(default_factory=list)
    fields: dict[str, FieldAccount] = field(default_factory=dict)
    detail: str = ""


def read_stored(
    archive: PageTypeStore, document: Document, policy: Policy, number: int | None
) -> tuple[State, dict[str, ExtractedPage]]:
    """By output. With a version's number, only that version reads, whatever its status."""
    snapshot = archive.snapshot()
    state, wrappers = snapshot.state, snapshot.wrappers
    if number is not None:
        version = version_numbered(state, number)
        layout = Layout(version, archive.wrapper(version))
        return state, {version.output: read(document, state.output(version.output), [layout], policy)}
    if snapshot.damage:
        raise snapshot.damage[0]
    readings = {
        name: read(document, output, layouts, policy, layouts_of(state, wrappers, name, "pending", "rolled back"))
        for name, output in state.outputs.items()
        if (layouts := layouts_of(state, wrappers, name, "active"))
    }
    if not readings:
        raise Refused(f"{state.name} has no wrapper in use.")
    return state, readings


def read(
    document: Document, output: Output, layouts: Sequence[Layout], policy: Policy, rejected: Sequence[Layout] = ()
) -> ExtractedPage:
    """`layouts` are those of one output, the newest first."""
    visit = document.visit()
    try:
        visit.check_size(policy)
    except PageTooLarge as error:
        return ExtractedPage("failed", detail=str(error))
    for layout in layouts:
        found = visit.extraction(layout.wrapper)
        # A few examples make every field look required. Where no mark-up is new, a missing one is simply absent.
        known = (
            layout.version.learned_from == "examples" and found.lacking and visit.skeleton <= layout.wrapper.skeleton
        )
        if found.known_place_share == 1 and (found.fits or (known and not found.misheaded)):
            return _reading("extracted", layout, found.rows, output, visit, {})
    watch = Watch()
    watch.use(list(layouts), list(rejected))
    # There is no spider here, to pass over the page or to have dropped a field.
    case = Case(layouts[0].version.output, replace(output, skips=False, named=[]), watch, visit, policy, None)
    return _reviewed(review_by_wrappers(case) or review_by_recovery(case), layouts, output, visit)


def _reviewed(review: Review, layouts: Sequence[Layout], output: Output, visit: Visit) -> ExtractedPage:
    layout = next((each for each in layouts if each.version is review.version), None)
    if layout is None or not review.edits:
        if review.verdict == Verdict.FAILED:
            return ExtractedPage("failed", detail=review.detail)
        return ExtractedPage("no data", detail=review.detail)
    if labelled := review.sample.labelled() if review.sample else None:
        outcome: Outcome = "partly recovered" if review.verdict == Verdict.PARTLY_HEALED else "recovered"
        reading = _reading(outcome, layout, labelled.rows, output, visit, review.fields)
    else:
        reading = _reading("extracted", layout, visit.extraction(layout.wrapper).rows, output, visit, {})
    reading.items = [edit.values for edit in review.edits]
    return reading


def _reading(
    outcome: Outcome, layout: Layout, rows: list[Row], output: Output, visit: Visit, reports: dict[str, FieldReport]
) -> ExtractedPage:
    wrapper, context = layout.wrapper, {"url": visit.url} if visit.url else {}
    values = convert_rows(wrapper, rows, visit.base)
    reading = ExtractedPage(outcome, layout, list(make_items(wrapper, values, output.blank, context)))
    for each in wrapper.schema:
        texts = next(([cell.text for cell in row[each.name]] for row in rows if row.get(each.name)), [])
        report = reports.get(each.name)
        if each.source != "page":
            reading.fields[each.name] = FieldAccount(_not_from_page(each, visit))
        elif not texts:
            reading.fields[each.name] = FieldAccount(report.reason if report and report.reason else "not on this page")
        else:
            reason = report.reason if report else f"at {describe_rules(wrapper.by_name[each.name])}"
            reason = "; ".join(filter(None, (reason, _CONVERSIONS.get(each.conversion.kind))))
            reading.fields[each.name] = FieldAccount(reason, report.confidence if report else None, texts)
    return reading


def describe_rules(model: FieldModel) -> str:
    places = " or ".join(rule.css or rule.xpath for rule in model.rules)
    return places + "".join(f"; cut by {pattern}" for pattern in dict.fromkeys(model.cuts))


def _not_from_page(each: Field, visit: Visit) -> str:
    if each.source == "constant":
        return "a constant of the spider"
    if each.source == "unknown":
        return "its source is unknown, so it is never filled in"
    if each.context != "url":
        return f"comes with the request ({each.context}), so only a crawl has it"
    return (
        ("a part of " if each.context_cut else "") + "the page's URL" + ("" if visit.url else ", which was not given")
    )
