"""The hand-over to a person: they correct or supply the values of a page, and we repair from it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from typing import cast

from msgspec.structs import replace

from ..page.fingerprints import resemblance
from ..page.tree import Page
from ..policy import Policy
from ..store import StoreCorrupt
from ..store import transitions as decisions
from ..store.page_types import PageTypeStore
from ..store.state import Incident, Version
from ..store.transitions import Refused
from ..values.fields import Row
from ..values.packing import Item
from ..wrapper.extract import extract
from ..wrapper.induce import Candidate, relearn
from ..wrapper.items import Values, convert_rows
from ..wrapper.samples import SAME_LAYOUT, Sample, most_telling
from .diagnostics import Fault, faults_of, paths_in, refuse
from .documents import Document, ExamplePage
from .examples import UnsavedVersion
from .extraction import read
from .listing import layouts_of
from .placing import flat_item, place
from .storing import addition
from .worksheet import Worksheet


class Correction:
    """`sheet` starts with our best guess at the page's values."""

    def __init__(
        self, archive: PageTypeStore, number: int | None, policy: Policy, document: Document | None = None
    ) -> None:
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
        taught = [each for each in self._layouts if not each.version.is_repair] or self._layouts
        self._parent = next((each for each in taught if each.version.number == incident.old_version), taught[0])
        self._own = [each for each in self._layouts if each.version.incident == incident.key]
        self._repair: Version | None = None  # the one that the draft comes from
        keys = state.output(incident.output).blank
        self.sheet = Worksheet(self._parent.wrapper, self._page, self._recovered(), keys)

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
            records = [{each.name: each.field.given(item) for each in self._parent.wrapper.fields} for item in items]
        return records

    def repair(self) -> tuple[Version, list[Item]]:
        """Learn a wrapper that gives the records as they now stand, and put it to use. Also returns what it reads."""
        records = self.sheet.settled()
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
        draft = UnsavedVersion.of(candidate, samples, self.incident.output, "label")
        draft.version = self._described(draft.version, rows)
        serves = [each.key for each in self.state.incidents if self._serves(draft, each)]
        # An incident may span several layouts, each with a repair of its own.
        alike = [each for each in self._own if resemblance(each.wrapper.skeleton, sample.skeleton) >= SAME_LAYOUT]
        replaces = [each.version.number for each in alike] + ([self._repair.number] if self._repair else [])
        add = partial(decisions.add_label, replaces=replaces, serves=serves)
        added = self._archive.commit([addition(draft, add)], most_pages=self._policy.most_stored_pages)
        return cast(Version, added[0]), found

    def _earlier_samples(self) -> Iterator[list[Sample]]:
        """Pages of the incident's repair that may join this one, the most first. One page shows no optional field."""
        if self._repair:
            samples = [each for each in self._archive.samples(self._repair) if each.html != self.document.html]
            if samples and self._repair.learned_from == "label":
                yield samples
            if samples:
                yield [_without(each, self.sheet.changed) for each in samples]
        yield []

    def _read_back(self, candidate: Candidate | None, records: list[Values]) -> tuple[list[Item], list[Fault]]:
        page, found = self._page, []
        if candidate:
            found = convert_rows(candidate.wrapper, extract(candidate.wrapper, page.root).rows, page.base, page)
        made = [flat_item(self._parent.wrapper, self.sheet.blank() | values) for values in found]
        paths = paths_in([*made, *(flat_item(self._parent.wrapper, record) for record in records)])
        faults: list[Fault] = []
        for number, record in enumerate(records, 1):
            shown = ExamplePage(
                self.document, [flat_item(self._parent.wrapper, record)], [f"Record {number}"] * self.sheet.is_list
            )
            faults += faults_of(shown, page, made, [path for path in paths if path[0] in record])
        return made, faults

    def _described(self, version: Version, rows: list[Row]) -> Version:
        """Say where the person's values overrule the spider's."""
        incident, given = self.incident, self._stored.items if self._stored else []
        earlier = [each for each in self.state.versions if each.is_repair and each.incident == incident.key]
        wrong = {name for name, report in incident.fields.items() if report.action in ("replaced", "removed")}
        wrong |= {name for name, report in incident.fields.items() if report.action == "unsure" and report.new}
        edited = self.sheet.given
        overrides = wrong.union(self.sheet.disputed, *(each.overrides for each in earlier))
        settled = edited.union(version.fields, *(each.overrides for each in earlier if each.learned_from == "label"))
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

    def _serves(self, draft: UnsavedVersion, incident: Incident) -> bool:
        """One change of the site can be behind several incidents."""
        if incident.output != self.incident.output or incident.status != "open" or incident.sample is None:
            return False
        try:
            root = self._archive.sample(incident.sample).page.root
        except StoreCorrupt:
            return False
        return extract(draft.wrapper, root).fits


def _without(sample: Sample, names: Collection[str]) -> Sample:
    places = [{name: found for name, found in row.items() if name not in names} for row in sample.labels.places]
    return Sample(sample.html, replace(sample.labels, places=places))
