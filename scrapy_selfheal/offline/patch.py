"""Makes a patch and tries it: heal the stored pages, find the new queries, and run the patched spider alone."""

from __future__ import annotations

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from urllib.parse import urljoin

from ..audit.baseline import Audit
from ..data.model import DataProfile, Moves
from ..data.paths import title_of
from ..page.limits import CannotSplice
from ..page.markup import set_text, to_html
from ..page.text import printable
from ..patching.keys import KeyRewriter
from ..patching.link_patterns import new_pattern
from ..patching.literals import Literal, Project, constant, literals_for
from ..patching.proposals import Query
from ..patching.queries import Solution, Solver
from ..patching.sources import SourceFile, Span
from ..patching.wanted import ChangedPage, Reads, results_of
from ..reads.model import Read
from ..store import copy_store, open_store
from ..values.packing import unpack
from ..ways.paths import describe
from .comparing import Differences, differences
from .job import Job, JobFailed, Outcome, Visit, Visited
from .parent import run
from .stored_pages import StoredPages


@dataclass(frozen=True)
class Left:
    """What the patch does not mend."""

    page_type: str
    reason: str
    file: str = ""
    line: int = 0
    query: str = ""
    old: str = ""  # a text as the code knows it
    new: str = ""  # and as the page has it


@dataclass
class Patch:
    files: dict[SourceFile, bytes] = field(default_factory=dict)  # each with its new content
    tried: dict[str, int] = field(default_factory=dict)  # by page type that it mends, on how many pages
    left: list[Left] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # what the spiders tried and were not let do


@dataclass(eq=False)
class _PageType:
    stored: StoredPages
    healed: list[Visited]
    spider: Outcome
    queries: dict[Literal, list[Query]] = field(default_factory=lambda: defaultdict(list))  # also those that stay
    keys: dict[Span, str] = field(default_factory=dict)  # the edits for its JSON
    left: list[Left] = field(default_factory=list)  # unless the trial shows that these do not matter
    lost: list[Left] = field(default_factory=list)  # that healing does not bring back either
    in_old_forms: list[Visit] = field(
        default_factory=list
    )  # its pages, with the texts that the code cannot parse put right
    is_partial: bool = False  # some read stays broken

    @property
    def name(self) -> str:
        return self.stored.state.name

    @property
    def has_edits(self) -> bool:
        return bool(self.keys) or any(new != old.query for old, queries in self.queries.items() for new in queries)


class Patcher:
    def __init__(self, project: Project, job: Job, advance: Callable[[], None]) -> None:
        """`job` has the arguments and settings for every spider."""
        self._project, self._job, self._advance = project, job, advance
        self._patch = Patch()
        self._failed_spiders: set[str] = set()

    def make(self, broken: Sequence[StoredPages], others: Sequence[StoredPages]) -> Patch:
        """`others` must go on working, as they may share a query with the broken page types."""
        ready = [own for own in broken if self._is_ready(own)]
        sharing = [own for own in others if not own.incidents and any(_may_share(own, other) for other in ready)]
        page_types = list(self._healed([*ready, *(own for own in sharing if own.visits)]))
        if untried := [own for own in sharing if own.state.spider in self._failed_spiders]:
            self._leave(untried[0], "nothing is patched, as this page type may share a query and cannot be tried")
            return self._patch
        for page_type in page_types:
            self._solve(page_type)
        while page_types and (failed := self._try(page_types)):
            if any(not own.stored.incidents for own in failed):  # no part of the patch is safe
                return Patch(left=self._patch.left, refusals=self._patch.refusals)
            page_types = [own for own in page_types if own not in failed]
        self._patch.files = _edited(page_types)
        # A query that is built at run time is another read for each value that it is built of.
        self._patch.left = list(
            {(own.page_type, own.file, own.line, own.reason): own for own in self._patch.left}.values()
        )
        return self._patch

    def _leave(self, stored: StoredPages, reason: str, file: str = "") -> None:
        self._patch.left.append(Left(stored.state.name, reason, file))

    def _is_ready(self, stored: StoredPages) -> bool:
        if not stored.layouts:
            self._leave(stored, "no query of its callback was recorded while it worked; `show` has selectors to paste")
        elif any(read.is_soup for layout in stored.layouts if not layout.data for read in layout.reads):
            self._leave(stored, "the queries of BeautifulSoup are not rewritten; `show` has selectors to paste")
        elif not stored.has_new_pages:
            self._leave(stored, "no changed page is stored to try a patch on; `show` has selectors to paste")
        else:
            return True
        return False

    def _run(
        self, pages: Mapping[StoredPages, Sequence[Visit]], job: Job
    ) -> Iterator[tuple[StoredPages, list[Visited], Outcome]]:
        """One child process for each spider. One that cannot be run is left."""
        for spider in dict.fromkeys(own.state.spider for own in pages):
            mine = [own for own in pages if own.state.spider == spider]
            files = list({read.file: None for own in mine for old in own.layouts for read in old.reads})
            visits = [visit for own in mine for visit in pages[own]]
            try:
                outcome = run(replace(job, spider=spider, visits=visits, spider_files=files), self._advance)
            except JobFailed as error:
                self._failed_spiders.add(spider)
                self._leave(mine[0], str(error).replace("\n", " "))
                continue
            self._patch.refusals += [own for own in outcome.refusals if own not in self._patch.refusals]
            visited = iter(outcome.pages)
            yield from ((own, list(islice(visited, len(pages[own]))), outcome) for own in mine)

    def _healed(self, stored: Sequence[StoredPages]) -> Iterator[_PageType]:
        """Run the spiders as they are, with the add-on on a copy of the store."""
        with tempfile.TemporaryDirectory() as folder, closing(open_store(folder)) as copy:
            for own in stored:
                copy_store(own.store.store, copy, only=[own.store.key])
            job = replace(self._job, store=folder, records_reads=True)
            for own, visited, outcome in self._run({own: own.visits for own in stored}, job):
                state = own.state
                if own.incidents and state.code not in (outcome.code, outcome.former_code):
                    changed = [name for name, now in outcome.files.items() if state.files.get(name, now) != now]
                    path = outcome.paths[(changed or list(outcome.files))[0]] if outcome.files else ""
                    file = self._project.file(path)
                    what = "this file" if changed else "a constant that this file uses"
                    reason = f"{what} has changed since its queries were recorded; crawl once, and run `patch` again"
                    self._leave(own, reason, file.name if file else path)
                elif own.incidents and not any(page.items or page.requests for page in visited):
                    error = next((f" ({printable(page.error, 200)})" for page in visited if page.error), "")
                    self._leave(own, f"its callback gives nothing on the stored pages, even with healing{error}")
                else:
                    yield _PageType(own, visited, outcome)

    def _solve(self, page_type: _PageType) -> None:
        stored, spider = page_type.stored, page_type.spider
        modules = list(dict.fromkeys((*map(spider.paths.__getitem__, spider.files), *spider.paths.values())))
        modules = [path for path in modules if not self._project.obstacle(path)]
        for profile, moves in stored.moves:
            self._solve_keys(page_type, profile, moves)
        if stored.moves and all(incident.subject.is_json for incident in stored.incidents):
            return
        reads = stored.reads(page_type.healed, spider)
        literals = {key: self._literals(read, page_type, modules) for key, read in reads.by_key.items()}
        written = {
            key: own[0].query
            if (own := literals[key])
            else Query("css" if read.css else "xpath", read.css or read.xpath)
            for key, read in reads.by_key.items()
        }

        def can_write(key: int, query: Query) -> bool:
            return bool(literals[key]) and all(literal.edits(query) for literal in literals[key])

        pages = stored.changed_pages(page_type.healed, reads)
        solution = Solver(reads, written, can_write).solve(pages)
        for key, read in reads.by_key.items():
            query = solution.queries.get(key, written[key])
            if query != written[key] and not can_write(key, query):
                page_type.is_partial, query = True, written[key]
                page_type.left.append(self._unwritten(page_type, read, reads, solution.queries[key]))
            for literal in literals[key]:
                page_type.queries[literal].append(query)
        page_type.left += _faults(page_type, reads, solution)
        page_type.is_partial |= solution.faults.keys() > solution.reworded.keys()
        page_type.lost += _lost(page_type, reads, pages, solution) if stored.incidents else []
        self._solve_links(page_type, pages, modules)
        page_type.in_old_forms = _in_old_forms(stored.visits, pages, solution)

    def _solve_keys(self, page_type: _PageType, profile: DataProfile, moves: Moves) -> None:
        spider, rewriter = page_type.spider, KeyRewriter(profile, moves)
        files = list(filter(None, (self._project.file(spider.paths[name]) for name in spider.files)))
        found = rewriter.rewrite(files, page_type.stored.state.callback)
        page_type.keys |= found.edits
        for move in moves.fields:
            file, line = next(
                (found.lines[move.old[:n]] for n in range(len(move.old), 1, -1) if move.old[:n] in found.lines), ("", 0)
            )
            reason = f"{describe(move)}, which takes more than other keys"
            if rewriter.is_mended(move.old):
                reason = "its values have another type or form"
            else:
                page_type.is_partial = True
            if move.is_converted or not rewriter.is_mended(move.old):
                page_type.left.append(
                    Left(page_type.name, reason, file, line, title_of(move.old), title_of(move.old), title_of(move.new))
                )
        lacking = {name for incident in page_type.stored.incidents for name in incident.lacking}
        for path in (need.path for need in profile.leaves if title_of(need.path) in lacking):
            reason = "its value was not found in the changed JSON"
            page_type.lost.append(Left(page_type.name, reason, *found.lines.get(path, ("", 0)), title_of(path)))

    def _literals(self, read: Read, page_type: _PageType, modules: Sequence[str]) -> list[Literal]:
        ways = {calls for page in page_type.healed for calls in page.calls.get(read.key, ())}
        is_implied = not ways and read.xpath.startswith("@")
        return [] if is_implied else literals_for(read, ways or [()], self._project, modules)

    def _unwritten(self, page_type: _PageType, read: Read, reads: Reads, query: Query) -> Left:
        ways = (calls for page in page_type.healed for calls in page.calls.get(read.key, ()))
        paths = [calls[0].file for calls in ways if calls] or [
            page_type.spider.paths[name] for name in page_type.spider.files
        ]
        if obstacle := next(filter(None, map(self._project.obstacle, paths[:1])), ""):
            return Left(
                page_type.name, f"the file is not edited, as {obstacle}", paths[0], read.line, read.css or read.xpath
            )
        if read.xpath.startswith("@") and read.scope in reads.by_key:
            reason = "the value has moved from the attribute that the code takes of this element"
            return _at(page_type, reads.by_key[read.scope], reason, read.xpath, query.text)
        reason = f"the query is built at run time, and needs to be this one for `{query.kind}()`"
        return _at(page_type, read, reason, read.css or read.xpath, query.text)

    def _solve_links(self, page_type: _PageType, pages: Sequence[ChangedPage], modules: Sequence[str]) -> None:
        """The `allow` patterns of a CrawlSpider's rules."""
        requests = [request for page in page_type.healed for request in page.requests]
        for number, patterns in enumerate(page_type.spider.link_patterns):
            wanted = {own["url"] for own in requests if unpack(own["values"]["meta"].get("rule", "none:")) == number}
            missed = {url for url in wanted if patterns and not any(re.search(old, url) for old in patterns)}
            if not missed:
                continue
            links = {urljoin(page.tree.base, href) for page in pages for href in page.tree.root.xpath("//a/@href")}
            old = min(patterns, key=lambda old: sum(bool(re.search(old, url)) for url in wanted))
            own = missed | {url for url in wanted if re.search(old, url)}
            new, literal = new_pattern(old, own, links - wanted), constant(old, self._project, modules)
            if new and literal:
                page_type.queries[literal].append(Query("", new))
            else:
                page_type.is_partial = True
                file, line = (literal.span.file.name, literal.line) if literal else ("", 0)
                reason = "this pattern no longer matches the addresses of its links"
                page_type.left.append(Left(page_type.name, reason, file, line, old, old, min(missed)))

    def _try(self, page_types: Sequence[_PageType]) -> list[_PageType]:
        """Returns those whose part of the patch must be taken back."""
        sources = {str(file.path): data for file, data in _edited(page_types).items()}
        job = replace(self._job, sources=sources)
        found = self._compared(page_types, {own.stored: own.stored.visits for own in page_types}, job)
        explained = [own for own in found if found[own] and own.in_old_forms]
        rest = found | self._compared(explained, {own.stored: own.in_old_forms for own in explained}, job)
        if any(own.wrong for own in found.values()):  # a time or a random id differs in every run
            again = {own.stored: own.healed for own in self._healed([own.stored for own in found])}
            for own in (own for own in found if own.stored in again):
                passing = differences(own.healed, again[own.stored]).values
                found[own], rest[own] = found[own].without(passing), rest[own].without(passing)
        failed = [own for own in page_types if own not in rest or (rest[own].wrong if own.is_partial else rest[own])]
        for own in failed if failed else page_types:
            self._patch.left += [*(own.left if found.get(own) else ()), *own.lost]
            if own in failed and own in rest:
                self._leave(own.stored, _why_not(own, rest[own].example))
            elif own.has_edits and own not in failed:
                self._patch.tried[own.name] = len(own.healed)
        return failed

    def _compared(
        self, page_types: Sequence[_PageType], pages: Mapping[StoredPages, Sequence[Visit]], job: Job
    ) -> dict[_PageType, Differences]:
        by_pages = {own.stored: own for own in page_types}
        given = ((by_pages[stored], visited) for stored, visited, _ in self._run(pages, job))
        return {own: differences(own.healed, visited) for own, visited in given}


def _why_not(page_type: _PageType, example: str) -> str:
    if not page_type.stored.incidents:
        return f"nothing is patched, as this page type shares a query with a broken one, and then {example}"
    if page_type.has_edits:
        return f"it is not patched, as with the new queries {example}"
    return f"no change of a query mends it: without healing, {example}. `show` has selectors to paste"


def _may_share(one: StoredPages, other: StoredPages) -> bool:
    ours, theirs = (
        {
            query
            for old in own.layouts
            for query in (*(read.xpath for read in old.reads), *(old.data.spelt if old.data else ()))
        }
        for own in (one, other)
    )
    packages = ({name.partition(".")[0] for name in own.state.files} for own in (one, other))
    return not ours.isdisjoint(theirs) and not set.isdisjoint(*packages)


def _at(page_type: _PageType, read: Read, reason: str, old: str = "", new: str = "") -> Left:
    return Left(page_type.name, reason, read.file, read.line, read.css or read.xpath, old, new)


def _faults(page_type: _PageType, reads: Reads, solution: Solution) -> Iterator[Left]:
    for key, (old, new) in solution.faults.items():
        read = reads.by_key[key]
        read = reads.by_key.get(read.scope, read) if read.xpath.startswith("@") else read
        reason = (
            "the page now writes this value in another form"
            if key in solution.reworded
            else "no query gives its value on every stored page"
        )
        yield _at(page_type, read, reason, old, new)


def _lost(page_type: _PageType, reads: Reads, pages: Sequence[ChangedPage], solution: Solution) -> Iterator[Left]:
    """The reads that give nothing even on the restored pages. An optional one counts if the audit misses a field."""
    audit = page_type.stored.state.audit or Audit()
    lacks_a_field = any(finding.trouble == "fill" for finding in audit.findings)
    for key, read in reads.by_key.items():
        chain = reads.chain(key)
        gives = [any(results_of(page.wanted, own) for page in pages) for own in (chain, chain[:-1] or chain)]
        is_needed = read.usual.least_fill or (lacks_a_field and read.usual.results)
        if is_needed and not gives[0] and (gives[1] or len(chain) == 1) and key not in solution.faults:
            yield _at(page_type, read, "its value was not found on the changed pages")


def _in_old_forms(visits: Sequence[Visit], pages: Sequence[ChangedPage], solution: Solution) -> list[Visit]:
    """It edits the pages' trees. Empty if no text needs it, or they cannot be edited."""
    for source, text in (own for edits in solution.reworded.values() for own in edits):
        if hasattr(source, "getparent") and source.getparent() is not None:
            set_text(source, text)
    pairs = zip(visits, pages, strict=True) if solution.reworded else ()
    try:
        return [replace(visit, html=to_html(page.tree.root, visit.html)) for visit, page in pairs]
    except CannotSplice:  # then nothing shows that the other form is all that is wrong, and there is no patch
        return []


def _edited(page_types: Sequence[_PageType]) -> dict[SourceFile, bytes]:
    """A literal that serves several reads gets a query that gives the results of all."""
    wanted: dict[Span, dict[Query, Literal]] = defaultdict(dict)
    for literal, queries in (pair for own in page_types for pair in own.queries.items()):
        wanted[literal.span] |= dict.fromkeys(queries, literal)
    edits: dict[SourceFile, dict[Span, str]] = defaultdict(dict)
    for own in page_types:
        for literal in own.queries:
            if (query := reduce(Query.joined, wanted[literal.span])) != literal.query:
                for span, text in literal.edits(query):
                    edits[span.file][span] = text
        for span, text in own.keys.items():
            edits[span.file][span] = text
    return {file: file.edited(own.items()) for file, own in edits.items()}
