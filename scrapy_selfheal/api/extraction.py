"""Reads one page with stored wrappers, as a crawl would if its spider gave nothing, and explains each field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec.structs import replace as replace_fields

from ..deciding import locate
from ..deciding.case import Case
from ..deciding.causes import Causes
from ..deciding.decide import decide
from ..deciding.filling import filled_in
from ..model.finding import Verdict
from ..model.history import StoredVersion, StoredWrapper, stored_wrappers
from ..model.knowledge import Knowledge
from ..model.page import Page
from ..outputs import Subject, output_kind
from ..page.limits import PageTooLarge
from ..policy import Policy
from ..store.page_types import PageTypeStore, Snapshot
from ..store.state import FieldReport, Output, State, Version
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
) -> tuple[State, dict[Subject, ExtractedPage]]:
    """With a version's number, only that version reads, whatever its status."""
    snapshot = whole_snapshot(type_store, policy)
    state = snapshot.state
    if number is not None:
        version = version_numbered(state, number)
        return state, {version.subject: _read_with(version, type_store, snapshot, document, policy)}
    if of_json := [layout for layout in state.layouts if layout.data and layout.is_markup != document.is_json]:
        return state, {of_json[-1].json_subject: _of_json(JsonPage(type_store, snapshot, document, policy))}
    if snapshot.damage:
        raise snapshot.damage[0]
    readings = {
        subject: read(document, output_of(state, subject), history.wrappers, policy, history.rejected)
        for subject, history in Knowledge(state, snapshot.contents, policy).histories.items()
        if history.wrappers
    }
    if not readings:
        raise Refused(f"{state.name} has no wrapper in use.")
    return state, readings


def _read_with(
    version: Version, type_store: PageTypeStore, snapshot: Snapshot, document: Document, policy: Policy
) -> ExtractedPage:
    state = snapshot.state
    contents = {**snapshot.contents, version.blob: snapshot.contents.get(version.blob) or type_store.content(version)}
    if version.subject.is_json:
        alone = replace_fields(state, versions=[replace_fields(version, status="active")])
        return _of_json(JsonPage(type_store, replace(snapshot, state=alone, contents=contents), document, policy))
    wrappers = stored_wrappers(state, contents, version.subject, version.status)
    wrappers = [stored for stored in wrappers if stored.version is version]
    if not wrappers:
        raise Refused(f"Version {version.number} only puts old names back, and reads no values by itself.")
    return read(document, output_of(state, version.subject), wrappers, policy)


def output_of(state: State, subject: Subject) -> Output:
    """How its records are made. Those of a group of queries are plain dicts, with nothing but their fields."""
    known = state.outputs.get(subject.output) if subject.is_direct else None
    return known or Output(output_kind(subject.output))


def _of_json(page: JsonPage) -> ExtractedPage:
    records, restoration = page.records(), page.restoration
    lost = restoration.lost if restoration else None
    if not records:
        return ExtractedPage("failed" if lost and not lost.is_notice else "no data", detail=lost.change if lost else "")
    reports = {
        name: own for result in (restoration.findings if restoration else ()) for name, own in result.fields.items()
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
    rejected: Sequence[StoredVersion] = (),
) -> ExtractedPage:
    """`layouts` are those of one output, the newest first."""
    page = document.page()
    try:
        page.check_size(policy)
    except PageTooLarge as error:
        return ExtractedPage("failed", detail=str(error))
    context = Case.without_a_spider(page, layouts, rejected, output, policy)
    changes = Causes(context)
    located, needs_recovery = locate.extract(context, changes)
    if located.rows and page.has_layout(located.source.wrapper):
        return _reading("extracted", located.source, located.rows, output, page, {})
    located = locate.recover(located) if needs_recovery else located
    result = filled_in(located, decide(located, changes))
    if not result.edits:
        return ExtractedPage("failed" if result.verdict == Verdict.FAILED else "no data", detail=result.detail)
    outcome: Outcome = "recovered" if result.verdict == Verdict.HEALED else "partly recovered"
    reports = result.fields if located.by_recovery else {}
    reading = _reading(
        outcome if located.by_recovery else "extracted", located.source, located.rows, output, page, reports
    )
    reading.items = [edit.values for edit in result.item_edits]
    return reading


def _reading(
    outcome: Outcome,
    layout: StoredWrapper,
    rows: list[Row],
    output: Output,
    page: Page,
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


def _not_from_page(part: Field, page: Page) -> str:
    if part.source == "constant":
        return "a constant of the spider"
    if part.source == "unknown":
        return "its source is unknown, so it is never filled in"
    if part.context != "url":
        return f"comes with the request ({part.context}), so only a crawl has it"
    return ("a part of " if part.context_cut else "") + "the page's URL" + ("" if page.url else ", which was not given")
