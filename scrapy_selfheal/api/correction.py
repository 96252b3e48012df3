"""The hand-over to a person: they correct or supply the values of a page, and we repair from it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from ..healing import decisions
from ..healing.decisions import Refused
from ..healing.items import Values, convert_rows
from ..healing.policy import Policy
from ..healing.state import Incident, Version
from ..labelling.schema import Row
from ..labelling.search import Search
from ..labelling.values import Item, is_blank, leaves, unpack, values_at
from ..page.text import printable
from ..page.tree import Page
from ..repair.learn import Candidate, relearn
from ..repair.samples import SAME_LAYOUT, Sample, most_telling
from ..store import StoreCorrupt
from ..store.archive import Archive
from ..wrapper.extract import extract
from ..wrapper.model import FieldModel, resemblance
from .documents import Document, Shown, clean
from .errors import ExampleError
from .faults import Fault, faults_of, paths_in, refuse
from .listing import layouts_of
from .placing import flat_item, place
from .reading import read
from .storing import addition
from .teaching import Draft
from .typed import typed


@dataclass
class _Edits:
    by_record: dict[int, set[str]] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    disputed: set[str] = field(default_factory=set)  # those of them that had a value, and a wrong one


class Correction:
    """`records` start as our best draft. Each holds the values of the fields that are read from the page."""

    def __init__(self, archive: Archive, number: int | None, policy: Policy, document: Document | None = None) -> None:
        self._archive, self._policy, self._snapshot = archive, policy, archive.snapshot()
        self.state = state = self._snapshot.state
        self.incident = incident = decisions.incident_numbered(state, number)
        self._layouts = layouts_of(state, self._snapshot.wrappers, incident.output, "active", "pending")
        if not self._layouts:
            raise self._snapshot.damage[0] if self._snapshot.damage else Refused("Its output has no wrapper to repair.")
        self._stored = archive.sample(incident.sample) if incident.sample and document is None else None
        self.document = document or self._stored_page()
        self.document.check_size(policy)
        self._page = Page(self.document.root, self.document.address)
        self._search = Search(self._page)
        taught = [each for each in self._layouts if not each.version.is_repair] or self._layouts
        self._parent = next((each for each in taught if each.version.number == incident.old_version), taught[0])
        self.fields: Mapping[str, FieldModel] = self._parent.wrapper.by_name
        self.is_list = self._parent.wrapper.records is not None
        self._own = [each for each in self._layouts if each.version.incident == incident.key]
        self._repair: Version | None = None  # the one that the draft comes from
        self.records = self._recovered()
        self._edits = _Edits()

    def _stored_page(self) -> Document:
        if self._stored is None:
            raise Refused(f"Incident {self.incident.number} has no stored page. Give one with --page.")
        return Document(self._stored.labels.url, self._stored.html, self._stored.labels.url)

    def _recovered(self) -> list[Values]:
        page, stored = self._page, self._stored
        if repair := next((each for each in self._own if extract(each.wrapper, page.root).fits), None):
            self._repair = repair.version
            records = convert_rows(repair.wrapper, extract(repair.wrapper, page.root).rows, page.base, page)
        elif stored and (labelled := stored.labelled()) and labelled.rows:
            records = convert_rows(self._parent.wrapper, labelled.rows, page.base, labelled.page)
        else:
            output = self.state.output(self.incident.output)
            items = stored.items if stored else read(self.document, output, self._layouts, self._policy).items
            records = [{name: model.field.given(item) for name, model in self.fields.items()} for item in items]
        flat = [
            {name: [value for _, value in leaves(each.get(name)) if not is_blank(value)] for name in self.fields}
            for each in records
        ]
        return [each for each in flat if any(each.values())][: None if self.is_list else 1]

    def draft(self) -> list[Item]:
        """The records for a person to edit, with blank ones where too few were recovered."""
        blank: Values = {name: [] for name in self.fields}
        padding = [blank] * (1 + self.is_list - len(self.records))
        return [flat_item(self._parent.wrapper, record) for record in self.records + padding]

    def set(self, index: int, name: str, given: Sequence[Any]) -> None:
        """With no values: the record lacks the field."""
        model = self._model(name)
        if index and not self.is_list:
            raise ExampleError(
                f"{printable(self.state.name, 200)} gives one record a page, so it has no record {index + 1}."
            )
        if index > len(self.records):
            raise ExampleError(f"Give record {len(self.records) + 1} before record {index + 1}.")
        given = [each for each in map(clean, given) if not is_blank(each) and not _is_stand_in(model, each)]
        if len(given) > 1 and not model.field.many:
            raise ExampleError(f"{printable(name)} holds one value, not {len(given)}.")
        values = [typed(model, each, self._search) for each in given]
        if values and model.field.join is not None:
            values = [model.field.join.join(values)]
        if index == len(self.records):
            self.records.append({name: [] for name in self.fields})
        if (before := self.records[index][name]) != values:
            self._edits.changed.add(name)
            self._edits.disputed.update([name] if before else [])
        self.records[index][name] = values
        self._edits.by_record.setdefault(index, set()).add(name)

    def _model(self, name: str) -> FieldModel:
        if name not in self.fields:
            near = "".join(f" Did you mean {each}?" for each in get_close_matches(name, self.fields, 1))
            listed = f"These are: {', '.join(self.fields)}.{near}"
            raise ExampleError(
                f"'{printable(name)}' is not a field that is read from the page. {printable(listed, 999)}"
            )
        return self.fields[name]

    def replace_all(self, items: Sequence[Item]) -> None:
        """Items may be flat, as in the draft, or as the spider makes them. What is not from the page is ignored."""
        known = {each.path[0] for each in self._parent.wrapper.schema} | self.state.output(
            self.incident.output
        ).blank.keys()
        del self.records[len(items) :]
        for index, item in enumerate(items):
            for key in item.keys() - known:
                self._model(key)
            for name, model in self.fields.items():
                given = (
                    [value for _, value in leaves(item[name])] if name in item else values_at(item, model.field.path)
                )
                try:
                    self.set(index, name, given)
                except ExampleError as error:
                    raise ExampleError(f"Item {index + 1}: {error}") from None

    def repair(self) -> tuple[Version, list[Item]]:
        """Learn a wrapper that gives the records as they now stand, and put it to use. Also returns what it reads."""
        records = self._settled()
        parent, heads, rows = place(self._parent.wrapper, self._page, records)
        sample = Sample.of_rows(self.document.html, self.document.address, heads, rows)
        for earlier in self._earlier_samples():
            samples = most_telling([*earlier, sample])
            candidate = relearn(samples, parent)
            found, faults = self._read_back(candidate, records)
            if candidate and not faults and (candidate.agreement == 1 or not earlier):
                break
        else:
            refuse(faults)
        draft = Draft.of(candidate, samples, self.incident.output, "label")
        draft.version = self._described(draft.version, rows)
        serves = [each.key for each in self.state.incidents if self._serves(draft, each)]
        # An incident may span several layouts, each with a repair of its own.
        alike = [each for each in self._own if resemblance(each.wrapper.skeleton, sample.skeleton) >= SAME_LAYOUT]
        replaces = [each.version.number for each in alike] + ([self._repair.number] if self._repair else [])
        add = partial(decisions.add_label, replaces=replaces, serves=serves)
        added = self._archive.commit([addition(draft, add)], most_pages=self._policy.most_stored_pages)
        return cast(Version, added[0]), found

    def _settled(self) -> list[Values]:
        """A field that was corrected in some records is unknown in the others."""
        edits = self._edits.by_record
        corrected = {name for names in edits.values() for name in names}
        records = [
            {name: values for name, values in record.items() if name not in corrected or name in edits.get(n, ())}
            for n, record in enumerate(self.records)
        ]
        records = [record for record in records if any(record.values())]
        if not records:
            raise ExampleError("No value was given, and none was recovered, so there is nothing to repair from.")
        if self.is_list and len(records) < 2:
            raise ExampleError("This page type has many records a page: give the values of at least two.")
        return records

    def _earlier_samples(self) -> Iterator[list[Sample]]:
        """Pages of the incident's repair that may join this one, the most first. One page shows no optional field."""
        if self._repair:
            samples = [each for each in self._archive.samples(self._repair) if each.html != self.document.html]
            if samples and self._repair.origin == "label":
                yield samples
            if samples:
                yield [_without(each, self._edits.changed) for each in samples]
        yield []

    def _read_back(self, candidate: Candidate | None, records: list[Values]) -> tuple[list[Item], list[Fault]]:
        page, found = self._page, []
        if candidate:
            found = convert_rows(candidate.wrapper, extract(candidate.wrapper, page.root).rows, page.base, page)
        made = [flat_item(self._parent.wrapper, {name: [] for name in self.fields} | values) for values in found]
        paths = paths_in([*made, *(flat_item(self._parent.wrapper, record) for record in records)])
        faults: list[Fault] = []
        for number, record in enumerate(records, 1):
            shown = Shown(self.document, [flat_item(self._parent.wrapper, record)], [f"Record {number}"] * self.is_list)
            faults += faults_of(shown, page, made, [path for path in paths if path[0] in record])
        return made, faults

    def _described(self, version: Version, rows: list[Row]) -> Version:
        """Say where the person's values overrule the spider's."""
        incident, given = self.incident, self._stored.items if self._stored else []
        earlier = [each for each in self.state.versions if each.is_repair and each.incident == incident.key]
        wrong = {name for name, report in incident.fields.items() if report.action in ("replaced", "removed")}
        wrong |= {name for name, report in incident.fields.items() if report.action == "unsure" and report.new}
        edited = {name for names in self._edits.by_record.values() for name in names}
        overrides = wrong.union(self._edits.disputed, *(each.overrides for each in earlier))
        settled = edited.union(version.fields, *(each.overrides for each in earlier if each.origin == "label"))
        lost = {name for name, report in incident.fields.items() if report.action == "filled"}
        return replace(
            version,
            parent=self._parent.version.number,
            incident=incident.key,
            code=earlier[-1].code if earlier else self.state.output(incident.output).code,
            healed=sorted(overrides.union(edited, lost, *(each.healed for each in earlier))),
            overrides=sorted(overrides & settled),
            adds_records=any(each.adds_records for each in earlier) or 0 < len(given) < len(rows),
        )

    def _serves(self, draft: Draft, incident: Incident) -> bool:
        """One change of the site can be behind several incidents."""
        if incident.output != self.incident.output or not incident.needs_person or incident.kind == "content":
            return False
        try:
            return bool(
                incident.sample and extract(draft.wrapper, self._archive.sample(incident.sample).page.root).fits
            )
        except StoreCorrupt:
            return False


def _without(sample: Sample, names: Collection[str]) -> Sample:
    places = [{name: found for name, found in row.items() if name not in names} for row in sample.labels.places]
    return Sample(sample.html, replace(sample.labels, places=places))


def _is_stand_in(model: FieldModel, value: Any) -> bool:
    """Whether this is what the spider gives where the page has nothing, such as 'N/A' or False."""
    empty = model.field.empty
    return ":" in empty and empty not in ("none:", "list:") and str(value).lower() == str(unpack(empty)).lower()
