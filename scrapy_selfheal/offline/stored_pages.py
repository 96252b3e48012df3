"""The stored pages that a page type's callback has to read today, and what its reads must give on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from ..api.documents import is_url
from ..data.model import DataProfile, Moves
from ..outputs import Subject
from ..page.tree import PageTree, parse
from ..patching.wanted import ChangedPage, Reads, add_located, given_in
from ..reads.model import Read
from ..restore.plan import Target
from ..restore.targets import node_reads
from ..store.page_types import PageTypeStore
from ..store.state import Incident, Layout, SampleRef, State, Version
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from ..wrapper.samples import Sample
from .clock import moment_of
from .job import Outcome, TrialPage, TrialResult

_OLD_PAGES = 3  # of each layout, on which a patch is tried


@dataclass(eq=False)
class StoredPages:
    store: PageTypeStore
    state: State

    # Its changes

    @cached_property
    def incidents(self) -> list[Incident]:
        """Those whose pages are healed. One that the last crawl did not meet has been overtaken by a later change."""
        healed = self._healed_incidents()
        started = crawl.started if (crawl := self.state.last_answered_crawl) else ""
        met_subjects = {incident.subject for incident in healed if incident.seen >= started}
        newest = {incident.subject: incident for incident in healed}

        def is_current(incident: Incident) -> bool:
            if incident.subject in met_subjects:
                return incident.seen >= started
            return incident is newest[incident.subject]

        return list(filter(is_current, healed))

    def _healed_incidents(self) -> list[Incident]:
        in_use = {version.incident for version in self.state.active() if version.is_repair}
        with_repair = {version.incident for version in self.state.versions}

        def is_healed(incident: Incident) -> bool:
            if incident.key in with_repair:  # a person may have yet to agree to it, or did not
                return incident.key in in_use
            if incident.kind == "failure":  # it was restored in vain, and another way may serve
                return self.state.code in self._codes_with_setbacks
            return incident.kind == "change" and bool(incident.restored)

        return [incident for incident in self.state.incidents if incident.status != "closed" and is_healed(incident)]

    @property
    def _codes_with_setbacks(self) -> set[str]:
        return {setback.code for setback in self.state.setbacks}

    @cached_property
    def _repairs(self) -> list[Version]:
        keys = {incident.key for incident in self.incidents}
        return [version for version in self.state.active() if version.is_repair and version.incident in keys]

    @cached_property
    def layouts(self) -> list[Layout]:
        """Those in which the reads or the JSON paths of the spider's present code were recorded."""
        current = (layout for layout in self.state.layouts if self.state.code in (layout.code, *layout.heirs))
        return [layout for layout in current if layout.is_markup or layout.data]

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
        refs = [ref for version in self._repairs for ref in version.samples]
        refs += [incident.sample for incident in self.incidents if incident.sample]
        return list({ref.page: ref for ref in refs}.values())

    @property
    def has_new_pages(self) -> bool:
        return bool(self._new_pages)

    @cached_property
    def _old_samples(self) -> list[Sample]:
        return [self.store.sample(ref) for layout in self.layouts for ref in layout.samples[:_OLD_PAGES]]

    @cached_property
    def pages(self) -> list[TrialPage]:
        """The changed pages, and then old ones if the spider could still read some in the last crawl."""
        pages = list(map(self._changed_page, self._new_pages))
        if self._still_meets_old_pages():
            for sample in self._old_samples:
                request = sample.labels.request or self._request
                pages.append(TrialPage(sample.labels.url, sample.html, request, self._encoding, moment_of(sample.time)))
        return pages

    @property
    def unhealed_pages(self) -> list[TrialPage]:
        """Those of the incidents in which the spider has failed."""
        failures = (part for part in self.state.incidents if part.kind == "failure" and part.needs_person)
        return [self._changed_page(part.sample) for part in failures if part.sample]

    def _changed_page(self, ref: SampleRef) -> TrialPage:
        sample = self.store.sample(ref)
        seen = moment_of(max((incident.seen for incident in self.state.incidents), default=""))
        html = sample.uncorrected or sample.html
        return TrialPage(self._address_of(sample), html, self._request, self._encoding, seen)

    @cached_property
    def _request(self) -> Mapping[str, Any]:
        """That of an old page, as changed ones are stored without theirs."""
        requests = (sample.labels.request for sample in self._old_samples)
        return next(filter(None, requests), {"callback": self.state.callback})

    @property
    def _encoding(self) -> str:
        return str(self._request.get("encoding", "utf-8"))

    def _address_of(self, new: Sample) -> str:
        """A page that was stored without an address takes that of another page."""
        urls = [new.labels.url, *(incident.url for incident in self.incidents)]
        urls += [sample.labels.url for sample in self._old_samples]
        return next(filter(is_url, urls), new.labels.url)

    def _still_meets_old_pages(self) -> bool:
        worked = crawl.worked if (crawl := self.state.last_answered_crawl) else []
        return not self.incidents or any(incident.output in worked for incident in self.incidents)

    # Its reads

    @cached_property
    def _targets(self) -> list[Target]:
        return [target for layout in self.layouts if layout.plan for target in self.store.plan(layout).targets]

    def reads(self, healed: Sequence[TrialResult], outcome: Outcome) -> Reads:
        """Those that the callback made, and those of attributes that it takes from their elements without a query."""
        made = self._reads_made(healed, outcome)
        roots = [parse(result.restored or page.html) for result, page in zip(healed, self.pages, strict=True)]
        implied = node_reads([read for read in made.values() if not read.follows_links], roots, outcome.names)
        implied = [replace(read, css="") for read in implied if read.key not in made]
        by_position = {target.read for target in self._targets if target.position is not None}
        return Reads([*made.values(), *implied], by_position)

    def _reads_made(self, healed: Sequence[TrialResult], outcome: Outcome) -> dict[int, Read]:
        """By key, those that the callback has just made, and those that it made on its old pages."""
        layouts = (layout for layout in self.layouts if layout.code in (outcome.code, outcome.former_code))
        made = {read.key: read for layout in layouts for read in layout.reads}
        for result in healed:
            for read in result.reads.values():
                earlier = made.get(read.key, read)
                made[read.key] = replace(earlier, last_used=max(earlier.last_used, read.last_used))
        return made

    def changed_pages(self, healed: Sequence[TrialResult], reads: Reads) -> list[ChangedPage]:
        """Each of its `pages`, with what the reads must give there."""
        changed = []
        for page, result in zip(self.pages, healed, strict=True):
            tree = PageTree(parse(page.html), page.url)
            restored = parse(result.restored) if result.restored else tree.root
            changed.append(ChangedPage(tree, restored, given_in(restored, reads)))
        wrappers = [(repair, wrapper) for repair in reversed(self._repairs) if (wrapper := self.store.wrapper(repair))]
        for new in changed[: len(self._new_pages)]:
            self._add_what_repairs_locate(new, wrappers, reads)
        return changed

    def _add_what_repairs_locate(
        self, page: ChangedPage, wrappers: Sequence[tuple[Version, Wrapper]], reads: Reads
    ) -> None:
        """For each subject, the first of the repairs counts that knows the page's mark-up."""
        done = set()
        for repair, wrapper in wrappers:
            if repair.subject in done:
                continue
            found = extract(wrapper, page.tree.root)
            if found.rows and found.known_place_share == 1:
                done.add(repair.subject)
                keys = self._reads_by_field(repair.subject, wrapper, reads)
                add_located(page.wanted, reads, found.rows, keys, wrapper.records is not None)

    def _reads_by_field(self, subject: Subject, wrapper: Wrapper, reads: Reads) -> Mapping[str, int]:
        """For the fields that a wrapper finds, the key of the read whose whole text is that field alone."""
        present = {model.name for model in wrapper.present}
        sources = dict(self._sources_of_fields(subject))
        keys = {name: key for name, key in sources.items() if name in present and not reads.inside[key]}
        fields_fed = Counter(keys.values())
        return {name: key for name, key in keys.items() if fields_fed[key] == 1}

    def _sources_of_fields(self, subject: Subject) -> Iterator[tuple[str, int]]:
        """Each field with the key of the one read that it came from while the spider worked."""
        for version in self.state.active(subject):
            if not version.is_repair:
                yield from ((name, keys[0]) for name, keys in version.sources.items() if len(keys) == 1)
        for target in self._targets:
            if target.subject == subject and target.position is None and target.parts:
                yield target.parts[0].field, target.read
