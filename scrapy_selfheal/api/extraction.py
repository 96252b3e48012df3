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
from ..store.decisions import Refused, version_numbered
from ..store.page_types import PageTypeStore, Snapshot
from ..store.state import FieldReport, Output, State, Version
from ..values.fields import Field, Row
from ..values.packing import Item
from ..wrapper.items import convert_rows, make_items
from ..wrapper.model import FieldModel, Wrapper
from .documents import Document
from .json_extraction import JsonPage, layouts_with_json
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
    """How a field came by its value, or why it has none."""

    reason: str
    confidence: float | None = None
    text: list[str] = field(default_factory=list)  # what the page shows, in the first record that has the field


@dataclass
class ExtractedPage:
    """The items of one output on one page, and how they were found."""

    outcome: Outcome
    source: StoredWrapper | None = None  # the wrapper that read it
    items: list[Item] = field(default_factory=list)
    fields: dict[str, FieldAccount] = field(default_factory=dict)
    detail: str = ""


def read_stored(
    type_store: PageTypeStore, document: Document, policy: Policy, number: int | None
) -> tuple[State, dict[Subject, ExtractedPage]]:
    """Read a page with a page type's wrappers, for each of its subjects.

    With a version's `number`, only that version reads, whatever its status.
    """
    snapshot = whole_snapshot(type_store, policy)
    state = snapshot.state
    if number is not None:
        version = version_numbered(state, number)
        return state, {version.subject: _read_with(version, type_store, snapshot, document, policy)}
    if of_json := layouts_with_json(state, document):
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
    """How a subject's records are made. Those of a group of queries are plain dicts of their fields."""
    known = state.outputs.get(subject.output) if subject.is_direct else None
    return known or Output(output_kind(subject.output))


def _of_json(page: JsonPage) -> ExtractedPage:
    records = page.records()
    lost = page.restoration.lost if page.restoration else None
    if not records:
        if lost is None:
            return ExtractedPage("no data")
        return ExtractedPage("no data" if lost.is_notice else "failed", detail=lost.change)
    reports = {name: report for finding in page.findings for name, report in finding.fields.items()}
    if lost and lost.paths:
        return ExtractedPage("partly recovered", None, records, _accounts_of_paths({**reports, **lost.paths}))
    return ExtractedPage("recovered" if reports else "extracted", None, records, _accounts_of_paths(reports))


def _accounts_of_paths(reports: Mapping[str, FieldReport]) -> dict[str, FieldAccount]:
    return {
        name: FieldAccount(_joined(report.change, report.reason), report.confidence, report.new)
        for name, report in reports.items()
    }


def _joined(*reasons: str | None) -> str:
    return "; ".join(reason for reason in reasons if reason)


def read(
    document: Document,
    output: Output,
    wrappers: Sequence[StoredWrapper],
    policy: Policy,
    rejected: Sequence[StoredVersion] = (),
) -> ExtractedPage:
    """Extract a page's items, and recover them if it has changed. `wrappers` are of one output, the newest first."""
    page = document.page()
    try:
        page.check_size(policy)
    except PageTooLarge as error:
        return ExtractedPage("failed", detail=str(error))
    case = Case.without_a_spider(page, wrappers, rejected, output, policy)
    causes = Causes(case)
    located, needs_recovery = locate.extract(case, causes)
    if located.rows and page.has_layout(located.source.wrapper):
        return _reading("extracted", located.source, located.rows, output, page, {})
    if needs_recovery:
        located = locate.recover(located)
    finding = filled_in(located, decide(located, causes))
    if not finding.edits:
        return ExtractedPage("failed" if finding.verdict == Verdict.FAILED else "no data", detail=finding.detail)
    if located.by_recovery:
        outcome: Outcome = "recovered" if finding.verdict == Verdict.HEALED else "partly recovered"
        reading = _reading(outcome, located.source, located.rows, output, page, finding.fields)
    else:
        reading = _reading("extracted", located.source, located.rows, output, page, {})
    reading.items = [edit.values for edit in finding.item_edits]
    return reading


def _reading(
    outcome: Outcome,
    source: StoredWrapper,
    rows: list[Row],
    output: Output,
    page: Page,
    reports: Mapping[str, FieldReport],
) -> ExtractedPage:
    wrapper = source.wrapper
    values = convert_rows(wrapper, rows, page.base, page.tree if reports else None)
    items = list(make_items(wrapper, values, output.blank, {"url": page.url} if page.url else {}))
    accounts = {}
    for part in wrapper.schema:
        if part.source == "page":
            accounts[part.name] = _account(part, wrapper, rows, reports.get(part.name))
        else:
            accounts[part.name] = FieldAccount(_not_from_page(part, page))
    return ExtractedPage(outcome, source, items, accounts)


def _account(part: Field, wrapper: Wrapper, rows: list[Row], report: FieldReport | None) -> FieldAccount:
    """The account of a field that is read from the page. It has a `report` if it was recovered."""
    cells = next((row[part.name] for row in rows if row.get(part.name)), None)
    if cells is None:
        return FieldAccount(report.reason if report and report.reason else "not on this page")
    texts, conversion = [cell.text for cell in cells], _CONVERSIONS.get(part.conversion.kind)
    if report:
        return FieldAccount(_joined(report.reason, conversion), report.confidence, texts)
    return FieldAccount(_joined(f"at {_describe_rules(wrapper.by_name[part.name])}", conversion), None, texts)


def _describe_rules(model: FieldModel) -> str:
    places = " or ".join(rule.css or rule.xpath for rule in model.rules)
    return places + "".join(f"; cut by {pattern}" for pattern in dict.fromkeys(model.cuts))


def describe_place(wrapper: Wrapper, model: FieldModel) -> str:
    """The selectors of a field in words. In a list they start at the records, so those are named too."""
    records = wrapper.records
    return _describe_rules(model) + (
        f" in each {records.css or records.xpath}" if records and not model.outside else ""
    )


def _not_from_page(part: Field, page: Page) -> str:
    if part.source == "constant":
        return "a constant of the spider"
    if part.source == "unknown":
        return "its source is unknown, so it is never filled in"
    if part.context != "url":
        return f"comes with the request ({part.context}), so only a crawl has it"
    source = "a part of the page's URL" if part.context_cut else "the page's URL"
    return source if page.url else f"{source}, which was not given"
