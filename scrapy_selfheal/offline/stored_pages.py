"""The stored pages that a page type's callback has to read today, and what its reads must give on them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

from msgspec.structs import replace as replace_fields

from ..api.documents import is_url
from ..data.model import DataProfile, Moves
from ..outputs import Subject, output_kind
from ..page.tree import Element, parse
from ..patching.changed_pages import Repairs, unrepaired_page, with_implied_reads
from ..patching.wanted import ChangedPage, Reads
from ..reads.model import Read
from ..store.page_types import PageTypeStore
from ..store.patchable import is_healed, layouts_in_use, recorded_reads
from ..store.state import AUDIT, Incident, Layout, SampleRef, State, Version
from ..values.packing import Item, unpack_item
from ..wrapper.samples import Sample
from .job import Outcome, TrialPage, TrialResult
from .old_items import Agreement, OldItems, PageItems
from .samples import records_in, trial_page

_OLD_PAGES = 3  # of each layout, on which a patch is tried


@dataclass(eq=False)
class StoredPages:
    """One page type as `patch` sees it: its changes, its pages, its old items and its reads."""

    store: PageTypeStore
    state: State

    # Its changes

    @cached_property
    def incidents(self) -> list[Incident]:
        """The incidents whose pages are healed.

        One that the last crawl did not meet has been overtaken by a later change.
        """
        healed = [incident for incident in self.state.incidents if is_healed(self.state, incident)]
        started = crawl.started if (crawl := self.state.last_answered_crawl) else ""
        met_subjects = {incident.subject for incident in healed if incident.seen >= started}
        newest = {incident.subject: incident for incident in healed}

        def is_current(incident: Incident) -> bool:
            if incident.subject in met_subjects:
                return incident.seen >= started
            return incident is newest[incident.subject]

        return list(filter(is_current, healed))

    @property
    def unhealed_incidents(self) -> list[Incident]:
        """The incidents in which the spider fails on changed pages, and gets no help."""
        breaks = (part for part in self.state.incidents if part.kind in ("change", "failure") and part.key != AUDIT)
        return [part for part in breaks if part.needs_person and not is_healed(self.state, part)]

    @cached_property
    def _repairs(self) -> list[Version]:
        keys = {incident.key for incident in self.incidents}
        return [version for version in self.state.active() if version.is_repair and version.incident in keys]

    @cached_property
    def layouts(self) -> list[Layout]:
        return layouts_in_use(self.state)

    @cached_property
    def moves(self) -> list[tuple[DataProfile, Moves]]:
        """Where the values of its JSON have gone, each with what the callback needs of that JSON."""
        with_data = [(layout.json_subject, layout.data) for layout in self.layouts if layout.data]
        fullest = dict(sorted(with_data, key=lambda pair: len(pair[1].needs)))
        found = self._moves_by_subject().items()
        return [(fullest[subject], moves) for subject, moves in found if moves and subject in fullest]

    def _moves_by_subject(self) -> dict[Subject, Moves | None]:
        """As the repairs have them, or else the incidents' pages."""
        moves: dict[Subject, Moves | None] = {}
        for incident in self.incidents:
            if incident.subject.is_json and incident.sample:
                moves[incident.subject] = self.store.sample(incident.sample).labels.moves
        for repair in self._repairs:
            if repair.subject.is_json:
                moves[repair.subject] = self.store.repair(repair).moves
        return moves

    # Its pages

    @cached_property
    def _new_pages(self) -> list[SampleRef]:
        """The changed pages: those that repairs were learned from, and those that were kept with their requests."""
        refs = [ref for version in self._repairs for ref in version.samples]
        refs += [incident.sample for incident in self.incidents if incident.sample]
        recorded = self.state.change.pages if self.state.change and self.incidents else []
        healed = [ref for ref in recorded if self.store.sample(ref).labels.healing in ("confirmed", "healed")]
        return list({ref.page: ref for ref in (*refs, *healed)}.values())

    @property
    def has_new_pages(self) -> bool:
        return bool(self._new_pages)

    @cached_property
    def _old_samples(self) -> list[Sample]:
        return [self.store.sample(ref) for layout in self.layouts for ref in layout.samples[:_OLD_PAGES]]

    @cached_property
    def _known_pages(self) -> dict[str, Sample]:
        """All the old pages, by address."""
        return {ref.url: self.store.sample(ref) for layout in self.layouts for ref in layout.samples}

    @cached_property
    def pages(self) -> list[TrialPage]:
        """The changed pages, and then old ones if the spider could still read some in the last crawl."""
        pages = list(map(self._changed_page, self._new_pages))
        if self._still_meets_old_pages():
            pages += (trial_page(sample, sample.labels.request or self._request) for sample in self._old_samples)
        return pages

    @property
    def unhealed_pages(self) -> list[TrialPage]:
        """The pages of the incidents in which the spider has failed."""
        failures = (part for part in self.state.incidents if part.kind == "failure" and part.needs_person)
        return [self._changed_page(part.sample) for part in failures if part.sample]

    def _changed_page(self, ref: SampleRef) -> TrialPage:
        sample = self.store.sample(ref)
        last_seen = max((incident.seen for incident in self.state.incidents), default="")
        page = trial_page(sample, self._own_request(sample) or self._request, last_seen)
        return replace(page, url=self._address_of(sample))

    def _own_request(self, sample: Sample) -> Mapping[str, Any]:
        """The request of a changed page, or of the known page at its address. Empty if neither is stored."""
        known = self._known_pages.get(sample.labels.url)
        return sample.labels.request or (known.labels.request if known else {})

    @cached_property
    def _request(self) -> Mapping[str, Any]:
        """The request of any old page, for a changed one that is stored without its own."""
        requests = (sample.labels.request for sample in self._old_samples)
        return next(filter(None, requests), {"callback": self.state.callback})

    def _address_of(self, new: Sample) -> str:
        """A page that was stored without an address takes that of another page."""
        urls = [new.labels.url, *(incident.url for incident in self.incidents)]
        urls += [sample.labels.url for sample in self._old_samples]
        return next(filter(is_url, urls), new.labels.url)

    def _still_meets_old_pages(self) -> bool:
        worked = crawl.worked if (crawl := self.state.last_answered_crawl) else []
        return not self.incidents or any(incident.output in worked for incident in self.incidents)

    # Its old items

    def agreement(self, results: Sequence[TrialResult]) -> Agreement:
        """How far the results for its `pages` agree with the old items.

        A page that borrows the values of another's request is left out.
        """
        borrows_values = any(self._request.get("values", {}).get(part) for part in ("cb_kwargs", "meta"))
        given = [
            PageItems(result.url, list(map(unpack_item, result.items)))
            for ref, result in zip(self._new_pages, results, strict=False)
            if not borrows_values or self._own_request(self.store.sample(ref))
        ]
        return self._old_items.compare(given)

    @cached_property
    def _old_items(self) -> OldItems:
        return OldItems(self.state, (PageItems(url, _items_of(sample)) for url, sample in self._known_pages.items()))

    def old_forms_of(self, pages: Sequence[ChangedPage]) -> Iterator[Element]:
        """The known pages that stood at the addresses of these."""
        known = (self._known_pages.get(page.url) for page in pages)
        return (sample.page.root for sample in known if sample)

    # Its reads

    @cached_property
    def repairs(self) -> Repairs:
        wrappers = [(repair.subject, self.store.wrapper(repair)) for repair in reversed(self._repairs)]
        targets = [target for layout in self.layouts if layout.plan for target in self.store.plan(layout).targets]
        return Repairs(self.state, [(subject, wrapper) for subject, wrapper in wrappers if wrapper], targets)

    @cached_property
    def recorded_reads(self) -> dict[int, Read]:
        return recorded_reads(self.state)

    def reads(self, healed: Sequence[TrialResult], outcome: Outcome) -> Reads:
        """The recorded reads, at their lines of today, and those that the callback has just made."""
        made = dict(self.recorded_reads)
        for read in (read for result in healed for read in result.reads.values()):
            earlier = made.get(read.key, read)
            last_used = max(earlier.last_used, read.last_used)
            made[read.key] = replace_fields(earlier, last_used=last_used, file=read.file, line=read.line)
        roots = [parse(result.restored or page.html) for result, page in zip(healed, self.pages, strict=True)]
        return with_implied_reads(made.values(), roots, outcome.names, self.repairs.targets)

    def changed_pages(self, healed: Sequence[TrialResult], reads: Reads) -> list[ChangedPage]:
        """Each of its `pages`, with what the reads must give there."""
        changed = []
        for number, (page, result) in enumerate(zip(self.pages, healed, strict=True)):
            make = self.repairs.changed_page if number < len(self._new_pages) else unrepaired_page
            changed.append(make(page.html, page.url, result.restored, reads))
        return changed

    def drop_unhealed_pages(self, healed: Sequence[TrialResult]) -> list[TrialResult]:
        """Drop the changed pages that a trial has not healed, and return the results of the others.

        Such a page shows nothing to hold a patch to.
        """
        count = len(self._new_pages)
        kept = [number >= count or bool(result.restored) or result.has_output for number, result in enumerate(healed)]
        self._new_pages, self.pages = list(compress(self._new_pages, kept)), list(compress(self.pages, kept))
        return list(compress(healed, kept))


def _items_of(known: Sample) -> list[Item]:
    outputs = (packed for name, packed in records_in(known.labels).items() if output_kind(name) == "item")
    return [unpack_item(item) for packed in outputs for item in packed]
