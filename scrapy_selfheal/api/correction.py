"""Repairs an incident from the values that a person corrects or supplies for one page."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from ..labelling.label import Example, LabelledPage, Labelling, label
from ..labelling.search import Search
from ..learning.versions import Induced, NewVersion
from ..model.history import stored_wrappers
from ..page.fingerprints import resemblance
from ..page.records import WHOLE_PAGE, Record, records_at
from ..page.text import did_you_mean, fold, printable
from ..page.tree import PageTree, TextRef
from ..policy import SAME_LAYOUT, Policy
from ..recovery.missed import other_records
from ..store import StoreCorrupt, transitions
from ..store.page_types import PageTypeStore
from ..store.state import Incident, Version
from ..store.transitions import Refused
from ..values.fields import Cell, Field, Row
from ..values.packing import EACH, Item, is_blank, leaves, same_value, unpack, values_at
from ..values.patterns import cut
from ..wrapper.extract import extract
from ..wrapper.induce import Candidate, induce, relearn
from ..wrapper.items import Values, convert_rows
from ..wrapper.model import FieldModel, Wrapper
from ..wrapper.repair import Repair
from ..wrapper.samples import Sample, most_telling
from .diagnostics import Fault, faults_of, is_on_page, not_on_page, paths_in, refuse
from .documents import Document, ExamplePage, clean
from .errors import ExampleError
from .examples import rows_at
from .extraction import output_of, read


class Correction:
    """One page of an incident. Edit `sheet`, which starts with the recovered values, then call `repair`."""

    def __init__(
        self, type_store: PageTypeStore, incident: Incident, policy: Policy, document: Document | None = None
    ) -> None:
        self._type_store, self._policy, self._snapshot = type_store, policy, type_store.snapshot()
        self.state = state = self._snapshot.state
        self.incident = incident
        self._layouts = stored_wrappers(state, self._snapshot.contents, incident.subject, "active", "pending")
        if not self._layouts:
            raise self._snapshot.damage[0] if self._snapshot.damage else Refused("Its output has no wrapper to repair.")
        self._stored = type_store.sample(incident.sample) if incident.sample and document is None else None
        self.document = document or Document.of_incident(incident, self._stored)
        self.document.check_size(policy)
        self._page = PageTree(self.document.root, self.document.address)
        originals = [layout for layout in self._layouts if not layout.version.is_repair] or self._layouts
        self._parent = next((old for old in originals if old.version.number == incident.old_version), originals[0])
        self._own = [layout for layout in self._layouts if layout.version.incident == incident.key]
        self._repair: Version | None = None  # the one that the draft comes from
        keys = output_of(state, incident.subject).blank
        self.sheet = Worksheet(self._parent.wrapper, self._page, self._recovered(), keys)

    def _recovered(self) -> list[Values]:
        page, stored = self._page, self._stored
        if repair := next((layout for layout in self._own if extract(layout.wrapper, page.root).fits), None):
            self._repair = repair.version
            records = convert_rows(repair.wrapper, extract(repair.wrapper, page.root).rows, page.base, page)
        elif stored and (labelled := stored.labelled()) and labelled.rows:
            records = convert_rows(self._parent.wrapper, labelled.rows, page.base, labelled.page)
        else:
            output = output_of(self.state, self.incident.subject)
            items = stored.items if stored else read(self.document, output, self._layouts, self._policy).items
            records = [{model.name: model.field.given(item) for model in self._parent.wrapper.fields} for item in items]
        return records

    def repair(self) -> tuple[Version, list[Item]]:
        """Learn a wrapper that gives the records as they now stand, and put it to use. Also returns what it reads."""
        records = self.sheet.to_learn()
        parent, heads, rows = _locate(self._parent.wrapper, self._page, records)
        sample = Sample.of_rows(self.document.html, self.document.address, heads, rows)
        for earlier in self._earlier_samples():
            samples = most_telling([*earlier, sample])
            candidate = relearn(samples, parent)
            items, faults = self._read_back(candidate, records)
            if candidate and not faults and (candidate.agreement == 1 or not earlier):
                break
        else:
            refuse(faults)
        draft = NewVersion.of(
            Induced(Repair.of(samples, candidate.wrapper), candidate.agreement), samples, self.incident.subject, "label"
        )
        draft.version = self._as_repair(draft.version, rows)
        serves = [other.key for other in self.state.incidents if self._fits_incident(draft, other)]
        # An incident may span several layouts, each with a repair of its own.
        alike = [layout for layout in self._own if resemblance(layout.wrapper.skeleton, sample.skeleton) >= SAME_LAYOUT]
        replaces = [layout.version.number for layout in alike] + ([self._repair.number] if self._repair else [])
        add = partial(transitions.add_label, replaces=replaces, serves=serves)
        added = self._type_store.commit([draft.addition(add)], most_pages=self._policy.most_stored_pages)
        return cast(Version, added[0]), items

    def _earlier_samples(self) -> Iterator[list[Sample]]:
        """Sets of the repair's samples to learn from as well, the fullest first: one page shows no optional field."""
        if self._repair:
            samples = [sample for sample in self._type_store.samples(self._repair) if sample.html != self.document.html]
            if samples and self._repair.learned_from == "label":
                yield samples
            if samples:
                yield [_without(sample, self.sheet.changed) for sample in samples]
        yield []

    def _read_back(self, candidate: Candidate | None, records: list[Values]) -> tuple[list[Item], list[Fault]]:
        page, extracted = self._page, []
        if candidate:
            extracted = convert_rows(candidate.wrapper, extract(candidate.wrapper, page.root).rows, page.base, page)
        made = [_flat_item(self._parent.wrapper, self.sheet.blank() | values) for values in extracted]
        paths = paths_in([*made, *(_flat_item(self._parent.wrapper, record) for record in records)])
        faults: list[Fault] = []
        for number, record in enumerate(records, 1):
            places = [f"Record {number}"] if self.sheet.is_list else []
            example = ExamplePage(self.document, [_flat_item(self._parent.wrapper, record)], places)
            faults += faults_of(example, page, made, [path for path in paths if path[0] in record])
        return made, faults

    def _as_repair(self, version: Version, rows: list[Row]) -> Version:
        """The version, tied to its incident, with the fields that it heals and those where it overrides the spider."""
        incident, given = self.incident, self._stored.items if self._stored else []
        earlier = [repair for repair in self.state.versions if repair.is_repair and repair.incident == incident.key]
        wrong = {name for name, report in incident.fields.items() if report.action in ("replaced", "removed")}
        wrong |= {name for name, report in incident.fields.items() if report.action == "unsure" and report.new}
        edited = self.sheet.given
        overrides = wrong.union(self.sheet.disputed, *(repair.overrides for repair in earlier))
        settled = edited.union(version.fields, *(old.overrides for old in earlier if old.learned_from == "label"))
        lost = {name for name, report in incident.fields.items() if report.action == "filled"}
        return replace(
            version,
            parent=self._parent.version.number,
            incident=incident.key,
            code=earlier[-1].code if earlier else output_of(self.state, incident.subject).code,
            healed=sorted(overrides.union(edited, lost, *(repair.healed for repair in earlier))),
            overrides=sorted(overrides & settled),
            adds_records=any(repair.adds_records for repair in earlier) or 0 < len(given) < len(rows),
        )

    def _fits_incident(self, draft: NewVersion, incident: Incident) -> bool:
        """Whether the new wrapper fits an open incident's page, as one change can cause several incidents."""
        if incident.subject != self.incident.subject or incident.status != "open" or incident.sample is None:
            return False
        try:
            root = self._type_store.sample(incident.sample).page.root
        except StoreCorrupt:
            return False
        return extract(draft.wrapper, root).fits


def _without(sample: Sample, names: Collection[str]) -> Sample:
    places = [{name: refs for name, refs in row.items() if name not in names} for row in sample.labels.places]
    return Sample(sample.html, replace(sample.labels, places=places))


class Worksheet:
    """Each record holds the values of the fields that are read from the page. Mistakes raise an ExampleError."""

    def __init__(self, wrapper: Wrapper, page: PageTree, recovered: Sequence[Values], keys: Collection[str]) -> None:
        """`keys` are those of the spider's items."""
        self._wrapper, self._search = wrapper, Search(page)
        self._keys = {*keys, *(field.path[0] for field in wrapper.schema)}
        self.fields, self.is_list = wrapper.by_name, wrapper.records is not None
        flat = [{name: _filled(record.get(name)) for name in self.fields} for record in recovered]
        self.records = [record for record in flat if any(record.values())][: None if self.is_list else 1]
        self._given: dict[int, set[str]] = {}  # by record
        self.changed: set[str] = set()
        self.disputed: set[str] = set()  # the changed fields that had a value, and so a wrong one

    @property
    def given(self) -> set[str]:
        return {name for names in self._given.values() for name in names}

    def blank(self) -> Values:
        return {name: [] for name in self.fields}

    def draft(self) -> list[Item]:
        """The records for a person to edit, with blank ones where too few were recovered."""
        padding = [self.blank()] * ((2 if self.is_list else 1) - len(self.records))
        return [_flat_item(self._wrapper, record) for record in self.records + padding]

    def enter(self, index: int, name: str, given: Sequence[Any]) -> None:
        """Set a field of a record. No values means that the record lacks it."""
        model = self._model(name)
        if index and not self.is_list:
            raise ExampleError(f"This page type has one record a page, so there is no record {index + 1}.")
        if index > len(self.records):
            raise ExampleError(f"Give record {len(self.records) + 1} before record {index + 1}.")
        given = [value for value in map(clean, given) if not is_blank(value) and not _is_default(model, value)]
        if len(given) > 1 and not model.field.many:
            raise ExampleError(f"{printable(name)} holds one value, not {len(given)}.")
        values = [_typed_value(model, value, self._search) for value in given]
        if values and model.field.join is not None:
            values = [model.field.join.join(values)]
        if index == len(self.records):
            self.records.append(self.blank())
        if (before := self.records[index][name]) != values:
            self.changed.add(name)
            self.disputed.update([name] if before else [])
        self.records[index][name] = values
        self._given.setdefault(index, set()).add(name)

    def enter_items(self, items: Sequence[Item]) -> None:
        """Items may be flat, as in the draft, or as the spider makes them. What is not from the page is ignored."""
        del self.records[len(items) :]
        for index, item in enumerate(items):
            try:
                for key in item.keys() - self._keys:
                    self._model(key)
                for name, model in self.fields.items():
                    self.enter(index, name, _filled(item[name]) if name in item else values_at(item, model.field.path))
            except ExampleError as error:
                raise ExampleError(f"Item {index + 1}: {error}") from None

    def to_learn(self) -> list[Values]:
        """The records to learn from. A field that was given in some records is unknown in the others."""
        given = self.given
        records = [
            {name: values for name, values in record.items() if name not in given or name in self._given.get(n, ())}
            for n, record in enumerate(self.records)
        ]
        records = [record for record in records if any(record.values())]
        if not records:
            raise ExampleError("No value was given, and none was recovered, so there is nothing to repair from.")
        if self.is_list and len(records) < 2:
            raise ExampleError("This page type has many records a page: give the values of at least two.")
        return records

    def _model(self, name: str) -> FieldModel:
        if name not in self.fields:
            listed = printable(f"These are: {', '.join(self.fields)}.{did_you_mean(name, self.fields)}", 1000)
            raise ExampleError(f"'{printable(name)}' is not a field that is read from the page. {listed}")
        return self.fields[name]


def _filled(value: Any) -> list[Any]:
    return [leaf for _, leaf in leaves(value) if not is_blank(leaf)]


def _is_default(model: FieldModel, value: Any) -> bool:
    """Whether this is what the spider gives where the page has nothing, such as 'N/A' or False."""
    return model.field.has_stand_in and str(value).lower() == str(unpack(model.field.empty)).lower()


def _flat_item(wrapper: Wrapper, values: Values) -> Item:
    """An item with each field under its own name, however deep it lies in the spider's."""
    item: Item = {}
    for name, held in values.items():
        flat = [value for _, value in leaves(held) if not is_blank(value)]
        item[name] = flat if EACH in wrapper.by_name[name].field.path else flat[0] if flat else None
    return item


def _locate(parent: Wrapper, page: PageTree, records: Sequence[Values]) -> tuple[Wrapper, list[int], list[Row]]:
    """The heads and rows of all the page's records, and the parent with the conversions that they need.

    A field that a record leaves out is unknown there.
    """
    looked_up = [model for model in parent.fields if model.field.conversion.kind == "lookup"]
    plain = [{k: v for k, v in record.items() if parent.by_name[k] not in looked_up} for record in records]
    labelling = label([Example(page, [_flat_item(parent, record) for record in plain])])
    if not labelling.pages:
        raise ExampleError("The records cannot be told apart on the page: give values that differ between them.")
    labelled = labelling.pages[0]
    owners = [max(records, key=lambda record: _shared(labelling, row, record, page)) for row in labelled.rows]
    areas = records_at(page, labelled.heads) if labelling.is_list else [WHOLE_PAGE]
    for row, record, area in zip(labelled.rows, owners, areas, strict=True):
        for model in looked_up:
            cells = [_looked_up_cell(model, value, page, area) for value in record.get(model.name, ())]
            row[model.name] = [cell for cell in cells if cell]
        for name in row.keys() - record.keys():
            del row[name]
    schema = [_with_conversion(field, labelling, labelled, owners) for field in parent.schema]
    parent = replace(parent, schema=schema)
    if not labelling.is_list:
        return parent, labelled.heads, labelled.rows
    cuts = labelling.cuts | {model.name: model.cuts or [""] for model in looked_up}
    wrapper = induce(Labelling(schema, True, [labelled], cuts), parent)
    heads = sorted([*labelled.heads, *other_records(wrapper, page, labelled.heads)])
    return parent, heads, rows_at(wrapper, page, heads)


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


def _typed_value(model: FieldModel, given: Any, search: Search) -> Any:
    """A typed value as the item holds it. Raises an ExampleError if the page does not show it."""
    field, page = model.field, search.page
    if field.conversion.kind == "lookup":
        return _looked_up(model, given, page)
    candidates = [value for value in _interpretations(field, given, search) if value is not None]
    for value in candidates:
        if is_on_page(search, value):
            return value
    if not candidates:
        kind = "whole number" if field.conversion.type == "int" else field.conversion.kind
        raise ExampleError(f"{printable(field.name)}: '{printable(str(given), 200)}' is not a {kind}.")
    raise ExampleError(f"{printable(field.name)}: {not_on_page(candidates[0], page)}")


def _interpretations(field: Field, given: Any, search: Search) -> Iterator[Any]:
    conversion, text, page = field.conversion, str(given), search.page
    if conversion.kind.endswith("html"):
        yield from (conversion.apply(page.source(m.ref), "", False, "") for m in search.exact(text, WHOLE_PAGE))
        yield text
    elif conversion.kind == "number":
        as_shown = [replace(conversion, decimal_mark=mark) for mark in (conversion.decimal_mark, ".", ",")]
        as_held = [replace(conversion, decimal_mark=".", scale=1)]
        order = as_shown + as_held if isinstance(given, str) else as_held
        yield from (form.apply(text, text, True, "") for form in order)
    else:
        yield conversion.apply(text, text, True, page.base)


def _looked_up(model: FieldModel, given: Any, page: PageTree) -> Any:
    table = {key: unpack(packed) for key, packed in model.field.conversion.table}
    for key, value in table.items():
        if fold(str(given)) in (key, fold(str(value))) and _looked_up_cell(model, value, page, WHOLE_PAGE):
            return value
    known = ", ".join(f"'{key}' for {value}" for key, value in table.items())
    raise ExampleError(
        f"{printable(model.name)}: the page has no word that stands for '{printable(str(given))}'. "
        f"The spider knows {printable(known, 300)}."
    )


def _looked_up_cell(model: FieldModel, value: Any, page: PageTree, record: Record) -> Cell | None:
    """The first word or class name in a record that the field's table turns into the value."""
    refs = [page.plainest(page.texts[at]) for at in record.texts(page)]
    refs += [TextRef(n, "@class", page.classes[n], page.first[n]) for n in record.nodes(page) if page.classes[n]]
    for ref in sorted(refs, key=lambda ref: (page.boilerplate[ref.node], ref.at)):
        for pattern in model.cuts or [""]:
            for text in cut(pattern, ref.text) if pattern else [ref.text]:
                if model.field.conversion.apply(text, text, True, "") == value:
                    return Cell(text, page.source(ref), pattern, ref)
    return None
