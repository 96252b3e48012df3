"""Reads one page with stored wrappers, as a crawl would if its spider gave nothing, and explains each field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec.structs import replace as replace_fields

from ..healing import locate
from ..healing.changes import Changes
from ..healing.decide import decide
from ..healing.history import StoredWrapper, without_a_spider
from ..healing.page import CrawledPage
from ..healing.result import Verdict
from ..healing.tracker import layouts_of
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
from .json_pages import JsonPage
from .late_learning import whole_snapshot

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
    layout: StoredWrapper | None = None
    items: list[Item] = field(default_factory=list)
    fields: dict[str, FieldAccount] = field(default_factory=dict)
    detail: str = ""


def read_stored(
    type_store: PageTypeStore, document: Document, policy: Policy, number: int | None
) -> tuple[State, dict[str, ExtractedPage]]:
    """By output. With a version's number, only that version reads, whatever its status."""
    snapshot = whole_snapshot(type_store, policy)
    state, wrappers = snapshot.state, snapshot.wrappers
    of_json = [old for old in state.layouts if old.data and old.is_markup != document.is_json]
    if of_json and number is None:
        return state, {of_json[-1].data_output: _of_json(JsonPage(type_store, snapshot, document, policy))}
    if number is not None:
        version = version_numbered(state, number)
        wrappers = {**wrappers, version.wrapper: wrappers.get(version.wrapper) or type_store.wrapper(version)}
        if wrappers[version.wrapper].moves:
            alone = replace_fields(state, versions=[replace_fields(version, status="active")])
            page = JsonPage(type_store, replace(snapshot, state=alone, wrappers=wrappers), document, policy)
            return state, {version.output: _of_json(page)}
        layout = next(
            own for own in layouts_of(state, wrappers, version.output, version.status) if own.version is version
        )
        return state, {version.output: read(document, state.output(version.output), [layout], policy)}
    if snapshot.damage:
        raise snapshot.damage[0]
    readings = {
        name: read(document, output, layouts, policy, layouts_of(state, wrappers, name, "pending", "rolled back"))
        for name, output in state.outputs.items()
        if (layouts := layouts_of(state, wrappers, name, "active")) and layouts[0].wrapper.fields
    }
    if not readings:
        raise Refused(f"{state.name} has no wrapper in use.")
    return state, readings


def _of_json(page: JsonPage) -> ExtractedPage:
    records, restoration = page.records(), page.restoration
    lost = restoration.lost if restoration else None
    if not records:
        return ExtractedPage("failed" if lost and not lost.is_notice else "no data", detail=lost.change if lost else "")
    reports = {
        name: own for result in (restoration.results if restoration else ()) for name, own in result.fields.items()
    }
    fields = {
        name: FieldAccount("; ".join(filter(None, (own.change, own.reason))), own.confidence, own.new)
        for name, own in (reports | dict(lost.paths if lost else {})).items()
    }
    outcome: Outcome = "partly recovered" if lost and lost.paths else "recovered" if reports else "extracted"
    return ExtractedPage(outcome, None, records, fields)


def read(
    document: Document,
    output: Output,
    layouts: Sequence[StoredWrapper],
    policy: Policy,
    rejected: Sequence[StoredWrapper] = (),
) -> ExtractedPage:
    """`layouts` are those of one output, the newest first."""
    page = document.page()
    try:
        page.check_size(policy)
    except PageTooLarge as error:
        return ExtractedPage("failed", detail=str(error))
    context = without_a_spider(page, layouts, rejected, output, policy)
    changes = Changes(context)
    located, needs_recovery = locate.extract(context, changes)
    if located.rows and page.has_layout(located.layout.wrapper):
        return _reading("extracted", located.layout, located.rows, output, page, {})
    located = locate.recover(located) if needs_recovery else located
    result = decide(located, changes)
    if not result.edits:
        return ExtractedPage("failed" if result.verdict == Verdict.FAILED else "no data", detail=result.detail)
    outcome: Outcome = "recovered" if result.verdict == Verdict.HEALED else "partly recovered"
    reports = result.fields if located.by_recovery else {}
    reading = _reading(
        outcome if located.by_recovery else "extracted", located.layout, located.rows, output, page, reports
    )
    reading.items = [edit.values for edit in result.edits]
    return reading


def _reading(
    outcome: Outcome,
    layout: StoredWrapper,
    rows: list[Row],
    output: Output,
    page: CrawledPage,
    reports: Mapping[str, FieldReport],
) -> ExtractedPage:
    wrapper, context = layout.wrapper, {"url": page.url} if page.url else {}
    values = convert_rows(wrapper, rows, page.base, page.tree if reports else None)
    reading = ExtractedPage(outcome, layout, list(make_items(wrapper, values, output.blank, context)))
    for part in wrapper.schema:
        texts = next(([cell.text for cell in row[part.name]] for row in rows if row.get(part.name)), [])
        report = reports.get(part.name)
        if part.source != "page":
            reading.fields[part.name] = FieldAccount(_not_from_page(part, page))
        elif not texts:
            reading.fields[part.name] = FieldAccount(report.reason if report and report.reason else "not on this page")
        else:
            reason = report.reason if report else f"at {describe_rules(wrapper.by_name[part.name])}"
            reason = "; ".join(filter(None, (reason, _CONVERSIONS.get(part.conversion.kind))))
            reading.fields[part.name] = FieldAccount(reason, report.confidence if report else None, texts)
    return reading


def describe_rules(model: FieldModel) -> str:
    places = " or ".join(rule.css or rule.xpath for rule in model.rules)
    return places + "".join(f"; cut by {pattern}" for pattern in dict.fromkeys(model.cuts))


def _not_from_page(part: Field, page: CrawledPage) -> str:
    if part.source == "constant":
        return "a constant of the spider"
    if part.source == "unknown":
        return "its source is unknown, so it is never filled in"
    if part.context != "url":
        return f"comes with the request ({part.context}), so only a crawl has it"
    return ("a part of " if part.context_cut else "") + "the page's URL" + ("" if page.url else ", which was not given")
