"""Repairs an incident from the values that a person corrects or supplies for one page."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import cast

from msgspec.structs import replace

from ...labelling.label import Example, LabelledPage, Labelling, label
from ...learning.versions import NewVersion, induce_repair
from ...model.history import StoredWrapper, stored_wrappers
from ...page.fingerprints import resemblance
from ...page.records import WHOLE_PAGE, Record, records_at
from ...page.tree import PageTree
from ...patching.changed_pages import Repairs
from ...patching.selectors import HealedPage, new_selectors
from ...policy import SAME_LAYOUT, Policy
from ...recovery.missed import other_records
from ...store import decisions
from ...store.decisions import Refused
from ...store.errors import StoreCorrupt
from ...store.page_types import PageTypeStore, Snapshot
from ...store.state import FieldReport, Incident, State, Version
from ...values.fields import Field, Row
from ...values.packing import Item, same_value
from ...wrapper.extract import extract
from ...wrapper.induce import induce
from ...wrapper.items import Values, convert_rows
from ...wrapper.model import FieldModel, Wrapper
from ...wrapper.samples import Sample, most_telling
from ...wrapper.suggestions import Suggestion
from ..documents import Document, ExamplePage
from ..errors import ExampleError
from ..examples.diagnostics import Fault, faults_of, paths_in, refusal
from ..examples.learning import rows_at
from ..extraction import output_of, read
from .worksheet import Worksheet, flat_item, looked_up_cell


class MarkupCorrection:
    """Corrects an incident's page of HTML. Edit `sheet`, which starts with the recovered values, then call `repair`."""

    def __init__(
        self, type_store: PageTypeStore, incident: Incident, policy: Policy, document: Document | None
    ) -> None:
        self._type_store, self._policy = type_store, policy
        snapshot = type_store.snapshot()
        self.state, self.incident = snapshot.state, incident
        self._wrappers = _live_wrappers(snapshot, incident)
        self._stored = type_store.sample(incident.sample) if incident.sample and document is None else None
        self.document = document or Document.of_incident(incident, self._stored)
        self.document.check_size(policy)
        self._page = PageTree(self.document.root, self.document.address)
        self._parent = _broken_by(incident, self._wrappers)
        self._repairs = [stored for stored in self._wrappers if stored.version.incident == incident.key]
        # The repair that reads this page, if any does.
        self._fitting = next(
            (stored for stored in self._repairs if extract(stored.wrapper, self._page.root).fits), None
        )
        keys = output_of(self.state, incident.subject).blank
        self.sheet = Worksheet(self._parent.wrapper, self._page, self._recovered(), keys)

    def _recovered(self) -> list[Values]:
        """The values that the sheet starts with."""
        parent, stored = self._parent.wrapper, self._stored
        if self._fitting:
            return self._values_by(self._fitting.wrapper)
        if stored and (labelled := stored.labelled()) and labelled.rows:
            return convert_rows(parent, labelled.rows, self._page.base, labelled.page)
        output = output_of(self.state, self.incident.subject)
        items = stored.items if stored else read(self.document, output, self._wrappers, self._policy).items
        return [{model.name: model.field.given(item) for model in parent.fields} for item in items]

    def _values_by(self, wrapper: Wrapper) -> list[Values]:
        return convert_rows(wrapper, extract(wrapper, self._page.root).rows, self._page.base, self._page)

    def repair(self) -> tuple[Version, list[Item]]:
        """Learn a wrapper that gives the records as they now stand, and put it to use. Also returns what it reads."""
        records = self.sheet.to_learn()
        parent, heads, rows = _locate(self._parent.wrapper, self._page, records)
        sample = Sample.of_rows(self.document.html, self.document.address, heads, rows)
        draft, items = self._learn(parent, sample, records)
        draft.version = self._as_repair(draft.version, rows)
        serves = [other.key for other in self.state.incidents if self._fits_incident(draft, other)]
        add = partial(decisions.add_label, replaces=self._outdated_by(sample), serves=serves)
        added = self._type_store.commit([draft.addition(add)], most_pages=self._policy.most_stored_pages)
        return cast(Version, added[0]), items

    def _learn(self, parent: Wrapper, sample: Sample, records: list[Values]) -> tuple[NewVersion, list[Item]]:
        """A version that gives the records, from as many pages as allow that, and what it reads from this one."""
        for earlier in self._earlier_samples():
            samples = most_telling([*earlier, sample])
            induced = induce_repair(samples, parent)
            items = self._items_by(induced.content.wrapper if induced else None)
            faults = self._faults(items, records)
            if induced is None or faults:
                continue
            if induced.agreement == 1 or not earlier:
                selectors = self._new_selectors(induced.content.wrapper, samples)
                return NewVersion.of(induced, samples, self.incident.subject, "label", selectors), items
        raise refusal(faults)

    def _new_selectors(self, wrapper: Wrapper | None, samples: Sequence[Sample]) -> dict[str, Suggestion]:
        pages = [HealedPage(sample.html, sample.labels.url) for sample in samples]
        return new_selectors(pages, Repairs(self.state, [(self.incident.subject, wrapper)])) if wrapper else {}

    def _earlier_samples(self) -> Iterator[list[Sample]]:
        """Sets of the repair's samples to learn from as well, the fullest first: one page shows no optional field."""
        if self._fitting:
            version = self._fitting.version
            samples = [sample for sample in self._type_store.samples(version) if sample.html != self.document.html]
            if samples and version.learned_from == "label":
                yield samples
            if samples:
                yield [_without(sample, self.sheet.changed) for sample in samples]
        yield []

    def _items_by(self, wrapper: Wrapper | None) -> list[Item]:
        if wrapper is None:
            return []
        return [flat_item(self._parent.wrapper, self.sheet.blank() | values) for values in self._values_by(wrapper)]

    def _faults(self, made: list[Item], records: list[Values]) -> list[Fault]:
        """Where the items that a wrapper made differ from the person's records."""
        wanted = [flat_item(self._parent.wrapper, record) for record in records]
        paths = paths_in([*made, *wanted])
        faults: list[Fault] = []
        for number, item in enumerate(wanted, 1):
            places = [f"Record {number}"] if self.sheet.is_list else []
            example = ExamplePage(self.document, [item], places)
            faults += faults_of(example, self._page, made, [path for path in paths if path[0] in item])
        return faults

    def _as_repair(self, version: Version, rows: list[Row]) -> Version:
        """The version, tied to its incident, with the fields that it heals and those where it overrides the spider."""
        incident = self.incident
        earlier = _repairs_of(incident, self.state)
        wrong = {name for name, report in incident.fields.items() if _was_wrong(report)} | self.sheet.disputed
        healed = {name for name, report in incident.fields.items() if report.action == "filled"} | self.sheet.given
        settled = self.sheet.given.union(version.fields)  # the fields whose right values are known
        for repair in earlier:
            wrong.update(repair.overrides)
            healed.update(repair.healed)
            if repair.learned_from == "label":
                settled.update(repair.overrides)
        return replace(
            version,
            parent=self._parent.version.number,
            incident=incident.key,
            code=earlier[-1].code if earlier else output_of(self.state, incident.subject).code,
            healed=sorted(healed | wrong),
            overrides=sorted(wrong & settled),
            adds_records=self._spider_misses_records(rows, earlier),
        )

    def _spider_misses_records(self, rows: list[Row], earlier: list[Version]) -> bool:
        given = self._stored.items if self._stored else []
        return 0 < len(given) < len(rows) or any(repair.adds_records for repair in earlier)

    def _outdated_by(self, sample: Sample) -> list[int]:
        """The numbers of the repairs for this page's layout. An incident may span several, each with its own."""
        return [
            stored.version.number
            for stored in self._repairs
            if stored is self._fitting or resemblance(stored.wrapper.skeleton, sample.skeleton) >= SAME_LAYOUT
        ]

    def _fits_incident(self, draft: NewVersion, incident: Incident) -> bool:
        """Whether the new wrapper fits an open incident's page, as one change can cause several incidents."""
        if incident.subject != self.incident.subject or incident.status != "open" or incident.sample is None:
            return False
        try:
            root = self._type_store.sample(incident.sample).page.root
        except StoreCorrupt:
            return False
        return extract(draft.wrapper, root).fits


def _live_wrappers(snapshot: Snapshot, incident: Incident) -> list[StoredWrapper]:
    if wrappers := stored_wrappers(snapshot.state, snapshot.contents, incident.subject, "active", "pending"):
        return wrappers
    if snapshot.damage:
        raise snapshot.damage[0]
    raise Refused("Its output has no wrapper to repair.")


def _broken_by(incident: Incident, wrappers: list[StoredWrapper]) -> StoredWrapper:
    """The wrapper whose layout has changed; if that is not known, the newest that is no repair."""
    originals = [stored for stored in wrappers if not stored.version.is_repair] or wrappers
    return next((stored for stored in originals if stored.version.number == incident.old_version), originals[0])


def _repairs_of(incident: Incident, state: State) -> list[Version]:
    """All the repairs that an incident has had, in use or not."""
    return [version for version in state.versions if version.is_repair and version.incident == incident.key]


def _was_wrong(report: FieldReport) -> bool:
    """Whether the spider gave a wrong value, and not just none."""
    return report.action in ("replaced", "removed") or (report.action == "unsure" and bool(report.new))


def _without(sample: Sample, names: Collection[str]) -> Sample:
    places = [{name: refs for name, refs in row.items() if name not in names} for row in sample.labels.places]
    return Sample(sample.html, replace(sample.labels, places=places))


def _locate(parent: Wrapper, page: PageTree, records: Sequence[Values]) -> tuple[Wrapper, list[int], list[Row]]:
    """The parent with the conversions that the values need, and the heads and rows of all the page's records.

    A field that a record leaves out is unknown there.
    """
    # The values of these are not on the page: a table turns words into them.
    looked_up = [model for model in parent.fields if model.field.conversion.kind == "lookup"]
    labelling = _label(parent, page, records, but=looked_up)
    labelled = labelling.pages[0]
    owners = [max(records, key=lambda record: _shared(labelling, row, record, page)) for row in labelled.rows]
    areas = records_at(page, labelled.heads) if labelling.is_list else [WHOLE_PAGE]
    for row, record, area in zip(labelled.rows, owners, areas, strict=True):
        _match_to_record(row, record, looked_up, page, area)
    parent = replace(parent, schema=[_with_conversion(field, labelling, labelled, owners) for field in parent.schema])
    if not labelling.is_list:
        return parent, labelled.heads, labelled.rows
    return parent, *_all_records(parent, labelling, looked_up, page)


def _label(parent: Wrapper, page: PageTree, records: Sequence[Values], but: list[FieldModel]) -> Labelling:
    """Find the records' values on the page, but for those of some fields."""
    left_out = {model.name for model in but}
    shown = [{name: values for name, values in record.items() if name not in left_out} for record in records]
    labelling = label([Example(page, [flat_item(parent, record) for record in shown])])
    if not labelling.pages:
        raise ExampleError("The records cannot be told apart on the page: give values that differ between them.")
    return labelling


def _match_to_record(row: Row, record: Values, looked_up: list[FieldModel], page: PageTree, area: Record) -> None:
    """Give a row the words that stand for its record's looked-up values, and no field that the record leaves out."""
    for model in looked_up:
        cells = [looked_up_cell(model, value, page, area) for value in record.get(model.name, ())]
        row[model.name] = [cell for cell in cells if cell]
    for name in row.keys() - record.keys():
        del row[name]


def _all_records(
    parent: Wrapper, labelling: Labelling, looked_up: list[FieldModel], page: PageTree
) -> tuple[list[int], list[Row]]:
    """The heads and rows of a whole list, of which some records are labelled."""
    labelled = labelling.pages[0]
    cuts = labelling.cuts | {model.name: model.cuts or [""] for model in looked_up}
    wrapper = induce(Labelling(parent.schema, True, [labelled], cuts), parent)
    heads = sorted([*labelled.heads, *other_records(wrapper, page, labelled.heads)])
    return heads, rows_at(wrapper, page, heads)


def _shared(labelling: Labelling, row: Row, record: Values, page: PageTree) -> int:
    return sum(_gives(field, row, record, page) for field in labelling.fields if row.get(field.name))


def _gives(field: Field, row: Row, record: Values, page: PageTree) -> bool:
    ours, theirs = field.convert(row[field.name], page.base), record.get(field.name, [])
    return len(ours) == len(theirs) and all(map(same_value, ours, theirs))


def _with_conversion(field: Field, labelling: Labelling, labelled: LabelledPage, records: Sequence[Values]) -> Field:
    """The field, with a newly learned conversion if its own misreads the values as the page now writes them."""
    pairs = [(row, record) for row, record in zip(labelled.rows, records, strict=True) if row.get(field.name)]
    fresh = next((other for other in labelling.fields if other.name == field.name and other.source == "page"), None)
    if fresh is None or all(_gives(field, row, record, labelled.page) for row, record in pairs):
        return field
    return replace(field, conversion=fresh.conversion, join=fresh.join)
