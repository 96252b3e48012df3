"""The stored pages that a page type's callback has to read today, and what its reads must give on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from ..api.documents import is_url
from ..data.model import DataProfile, Moves
from ..page.tree import PageTree, parse
from ..patching.wanted import ChangedPage, Reads, add_located, given_in
from ..reads.model import Read
from ..restore.plan import Plan
from ..restore.targets import node_reads
from ..store.page_types import PageTypeStore
from ..store.state import Incident, Layout, SampleRef, State, Version
from ..wrapper.extract import extract
from ..wrapper.model import Wrapper
from .job import Outcome, Visit, Visited

_OLD_PAGES = 3


@dataclass(eq=False)
class StoredPages:
    store: PageTypeStore
    state: State

    @cached_property
    def incidents(self) -> list[Incident]:
        """Those whose pages are healed. One that the last crawl did not meet has been overtaken by a later change."""
        active = {version.incident for version in self.state.active() if version.is_repair}
        unused = {version.incident for version in self.state.versions} - active  # a person has yet to agree, or did not
        restored = {own.key for own in self.state.incidents if own.kind == "change" and own.restored} - unused
        repaired = [own for own in self.state.incidents if own.key in active | restored and own.status != "closed"]
        started = self.state.crawls[-1].started if self.state.crawls else ""
        newest = {own.subject: own for own in repaired}
        met = {own.subject for own in repaired if own.seen >= started}
        return [
            own for own in repaired if own.seen >= started or (own.subject not in met and own is newest[own.subject])
        ]

    @cached_property
    def _repairs(self) -> list[Version]:
        keys = {incident.key for incident in self.incidents}
        return [version for version in self.state.active() if version.is_repair and version.incident in keys]

    @cached_property
    def layouts(self) -> list[Layout]:
        return [
            old
            for old in self.state.layouts
            if self.state.code in (old.code, *old.heirs) and (old.is_markup or old.data)
        ]

    @cached_property
    def _new_pages(self) -> list[SampleRef]:
        refs = [ref for version in self._repairs for ref in version.samples]
        return list({ref.page: ref for ref in (*refs, *filter(None, (own.sample for own in self.incidents)))}.values())

    @property
    def has_new_pages(self) -> bool:
        return bool(self._new_pages)

    @cached_property
    def visits(self) -> list[Visit]:
        """The changed pages, and old ones too if the spider could still read some in the last crawl."""
        old = [self.store.sample(ref) for layout in self.layouts for ref in layout.samples[:_OLD_PAGES]]
        request = next(
            (sample.labels.request for sample in old if sample.labels.request), {"callback": self.state.callback}
        )
        urls = [url for url in (*(own.url for own in self.incidents), *(own.labels.url for own in old)) if is_url(url)]
        encoding = request.get("encoding", "utf-8")
        new = map(self.store.sample, self._new_pages)
        visits = [
            Visit(
                own.labels.url if is_url(own.labels.url) or not urls else urls[0],
                own.uncorrected or own.html,
                request,
                encoding,
            )
            for own in new
        ]
        worked = self.state.crawls[-1].worked if self.state.crawls else []
        if not self.incidents or any(own.output in worked for own in self.incidents):
            visits += [Visit(own.labels.url, own.html, own.labels.request or request, encoding) for own in old]
        return visits

    @cached_property
    def moves(self) -> list[tuple[DataProfile, Moves]]:
        """Of its JSON, as its repairs or else its incidents' pages have them."""
        pages = [(part.subject, part.sample) for part in self.incidents if part.subject.is_json]
        moves = {subject: self.store.sample(ref).labels.moves for subject, ref in pages if ref}
        moves |= {repair.subject: self.store.repair(repair).moves for repair in self._repairs if repair.subject.is_json}
        layouts = sorted(
            (old for old in self.layouts if old.data), key=lambda old: len(old.data.needs if old.data else ())
        )
        profiles = {old.json_subject: old.data for old in layouts}
        return [(profile, own) for output, own in moves.items() if own and (profile := profiles.get(output))]

    @cached_property
    def _plans(self) -> list[Plan]:
        return [self.store.plan(old) for old in self.layouts if old.plan]

    def reads(self, visited: Sequence[Visited], outcome: Outcome) -> Reads:
        """Those that the callback has just made, and those that it made on its old pages."""
        layouts = (old for old in self.layouts if old.code in (outcome.code, outcome.former_code))
        known: dict[int, Read] = {read.key: read for layout in layouts for read in layout.reads}
        for read in (read for page in visited for read in page.reads.values()):
            earlier = known.get(read.key)
            known[read.key] = replace(earlier, last_used=max(earlier.last_used, read.last_used)) if earlier else read
        roots = [parse(page.restored or visit.html) for page, visit in zip(visited, self.visits, strict=True)]
        plain = [read for read in known.values() if not read.follows_links]
        implied = [read for read in node_reads(plain, roots, outcome.names) if read.key not in known]
        by_position = {target.read for plan in self._plans for target in plan.targets if target.position is not None}
        return Reads([*known.values(), *(replace(read, css="") for read in implied)], by_position)

    def changed_pages(self, visited: Sequence[Visited], reads: Reads) -> list[ChangedPage]:
        pages, wrappers = (
            [],
            [(version, wrapper) for version in reversed(self._repairs) if (wrapper := self.store.wrapper(version))],
        )
        for number, (visit, own) in enumerate(zip(self.visits, visited, strict=True)):
            tree = PageTree(parse(visit.html), visit.url)
            restored = parse(own.restored) if own.restored else tree.root
            pages.append(ChangedPage(tree, restored, given_in(restored, reads)))
            done = set()
            for version, wrapper in wrappers if number < len(self._new_pages) else ():
                found = extract(wrapper, tree.root)
                if version.subject not in done and found.rows and found.known_place_share == 1:
                    done.add(version.subject)
                    keys = self._reads_of(version, wrapper, reads)
                    add_located(pages[-1].wanted, reads, found.rows, keys, wrapper.records is not None)
        return pages

    def _reads_of(self, repair: Version, wrapper: Wrapper, reads: Reads) -> Mapping[str, int]:
        """By field, the read whose whole text it is made of."""
        taught = (version for version in self.state.active(repair.subject) if not version.is_repair)
        keys = {name: own[0] for version in taught for name, own in version.sources.items() if len(own) == 1}
        for target in (target for plan in self._plans for target in plan.targets if target.subject == repair.subject):
            keys |= {part.field: target.read for part in target.parts[:1] if target.position is None}
        present = {model.name for model in wrapper.present}
        keys = {name: key for name, key in keys.items() if name in present and not reads.inside[key]}
        return {name: key for name, key in keys.items() if list(keys.values()).count(key) == 1}
