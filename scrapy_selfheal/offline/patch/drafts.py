"""Finds the edits that one page type needs, and what is left to a person. Nothing here runs the spider."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import TypeVar

from ...data.documents import PageData
from ...data.model import DataProfile, Moves
from ...data.paths import title_of
from ...page.anchors import anchors
from ...page.limits import CannotSplice
from ...page.markup import set_text, to_html
from ...page.text import digest
from ...page.tree import parse
from ...patching.key_routes import Routes, reference_on
from ...patching.keys import KeyEdits, KeyRewriter
from ...patching.link_patterns import new_pattern
from ...patching.literals import Literal, Project, attribute_literal, constant, literals_for
from ...patching.proposals import has_parent
from ...patching.queries import Solution, Solver
from ...patching.selectors import suggested_queries
from ...patching.sources import SourceFile, Span
from ...patching.uses import cutting_edits, reordering_edits
from ...patching.wanted import ChangedPage, Reads, results_of
from ...patching.written import WrittenQuery
from ...reads.model import Call, Read
from ...values.packing import pack
from ...ways.paths_telling import describe
from ..job import Outcome, TrialPage, TrialResult
from ..stored_pages import StoredPages
from .dead_queries import lost_reads

T = TypeVar("T")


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


class PatchDraft:
    """One page type's part of a patch, before it is tried."""

    def __init__(self, stored: StoredPages, healed: list[TrialResult], spider: Outcome, project: Project) -> None:
        """`healed` is what its callback gives on its stored pages with the add-on, and `spider` is of that run."""
        self.stored, self.healed, self.name = stored, healed, stored.state.name
        self._spider, self._project = spider, project
        self.queries: dict[Literal, list[WrittenQuery]] = defaultdict(list)  # also those that stay
        self.code_edits: dict[Span, str] = {}  # of the keys of its JSON, and of the code that takes results
        self.left: list[Left] = []  # unless the trial shows that these do not matter
        self.dead: list[Left] = []  # the queries and keys that give nothing any more, and stay
        self.in_old_forms: list[TrialPage] = []  # its pages, with the texts that the code cannot parse put right
        self._literals: dict[int, list[Literal]] = {}  # by a read's key
        self.is_partial = False  # some read stays broken

    @property
    def has_edits(self) -> bool:
        pairs = ((literal, query) for literal, queries in self.queries.items() for query in queries)
        return bool(self.code_edits) or any(query != literal.query for literal, query in pairs)

    @property
    def is_edited(self) -> bool:
        """Whether the spider has been edited since its last crawl."""
        return self._spider.is_edited and self.stored.state.code != self._spider.former_code

    @cached_property
    def replaced_reads(self) -> set[int]:
        """The keys of the recorded reads that an edit, such as an earlier patch, has taken out of the code."""
        if not self.is_edited:
            return set()
        made = {read.xpath for read in self._reads_made.values()}
        reads = self.stored.recorded_reads.values()
        return {
            read.key
            for read in reads
            if read.xpath not in made and not read.is_among(self._spider.names) and self._was_always_made(read)
        }

    def _was_always_made(self, read: Read) -> bool:
        """Whether today's code shows that a read is gone. One that is built at run time may only be rare."""
        is_spelt_out = any(digest(read.css or read.xpath) in layout.strings for layout in self.stored.layouts)
        return is_spelt_out or bool(read.usual.least_fill)

    @cached_property
    def has_healed_output(self) -> bool:
        """Whether `healed` is right. Code that has been made to read the new layout may misread a restored page."""
        if not self.is_edited or not self.stored.incidents:
            return True
        if self.replaced_reads or all(result.error for result in self.healed):
            return False
        return not self.stored.agreement(self.healed).refuted

    def is_in_code(self, word: str) -> bool:
        return word in self._spider.names

    def solve(self) -> None:
        stored = self.stored
        for profile, moves in stored.moves:
            self._solve_keys(profile, moves)
        if stored.moves and all(incident.subject.is_json for incident in stored.incidents):
            return
        reads = stored.reads(self.healed, self._spider)
        pages = stored.changed_pages(self.healed, reads)
        solution = self._solve_queries(reads, pages)
        self._note_faults(reads, solution)
        if stored.incidents:
            self._note_lost_reads(reads, pages, solution)
        for number, patterns in enumerate(self._spider.link_patterns):
            self._solve_rule(number, patterns, pages)
        self.in_old_forms = _in_old_forms(stored.pages, pages, solution)

    @property
    def _spider_paths(self) -> list[str]:
        """Of the modules that hold the spider's code."""
        return [self._spider.paths[name] for name in self._spider.files]

    @cached_property
    def _modules(self) -> list[str]:
        """The paths of the project's imported modules, the spider's first."""
        paths = dict.fromkeys((*self._spider_paths, *self._spider.paths.values()))
        return [path for path in paths if not self._project.obstacle(path)]

    def _left_at(self, read: Read, reason: str, old: str = "", new: str = "") -> Left:
        return Left(self.name, reason, read.file, read.line, WrittenQuery.of(read).text, old, new)

    # Keys of JSON

    def _solve_keys(self, profile: DataProfile, moves: Moves) -> None:
        rewriter = KeyRewriter(profile, moves)
        found = rewriter.rewrite(self._project.files(self._spider_paths), self.stored.state.callback)
        self.code_edits |= found.edits
        for move in moves.fields:
            if not rewriter.is_mended(move.old):
                self.is_partial = True
                reason = f"{describe(move)}, which takes more than other keys"
            elif move.is_converted:
                reason = "its values have another type or form"
            else:
                continue
            old, new = title_of(move.old), title_of(move.new)
            self.left.append(Left(self.name, reason, *found.line_nearest_to(move.old), old, old, new))
        self._note_references(profile, Routes(profile, moves), found)
        self._note_lost_keys(profile, found)

    def _note_references(self, profile: DataProfile, routes: Routes, found: KeyEdits) -> None:
        """Healing follows a reference to the object that it names, and keys alone cannot."""
        pages = [_data_of(page) for page in self.stored.pages]
        for need in profile.leaves:
            place = routes.place_of(need.path)
            if reference := next(filter(None, (reference_on(place, data) for data in pages)), None):
                self.is_partial = True
                reason = f"`{title_of(reference)}` is only a reference, so the code has to look up the object it names"
                self.left.append(Left(self.name, reason, *found.line_nearest_to(need.path), title_of(need.path)))

    def _note_lost_keys(self, profile: DataProfile, found: KeyEdits) -> None:
        lacking = {name for incident in self.stored.incidents for name in incident.lacking}
        for need in profile.leaves:
            if (title := title_of(need.path)) in lacking:
                file, line = found.lines.get(need.path, ("", 0))
                self.dead.append(Left(self.name, "its value was not found in the changed JSON", file, line, title))

    # Queries

    def _solve_queries(self, reads: Reads, pages: Sequence[ChangedPage]) -> Solution:
        self._literals = {key: self._literals_of(read) for key, read in reads.by_key.items()}
        written = {key: _as_written(read, self._literals[key]) for key, read in reads.by_key.items()}
        solution = Solver(
            reads,
            written,
            can_write=lambda key, query: self._can_write(reads.by_key[key], query),
            can_reorder=lambda key, order: bool(self._edits_of_use(key, reordering_edits, order)),
            can_cut=lambda key: bool(self._edits_of_use(key, cutting_edits, "")),
            suggested=suggested_queries(self.stored.state),
        ).solve(pages)
        for key, order in solution.orders.items():
            self.code_edits |= self._edits_of_use(key, reordering_edits, order)
        for key, pattern in solution.cuts.items():
            self.code_edits |= self._edits_of_use(key, cutting_edits, pattern)
        for key, read in reads.by_key.items():
            query = self._query_to_write(read, reads, written[key], solution)
            # A read that no stored page has a use for goes along with the others of its literal.
            if query != written[key] or _is_wanted(reads.chain(key), pages):
                for literal in self._literals[key]:
                    self.queries[literal].append(query)
        return solution

    def _can_write(self, read: Read, query: WrittenQuery) -> bool:
        if read.key in self.replaced_reads:  # only the reads inside it depend on the choice
            return True
        literals = self._literals[read.key]
        keeps_variables = all(f"${name}" in query.text for name in read.variables)
        return keeps_variables and bool(literals) and all(literal.edits(query) for literal in literals)

    def _edits_of_use(self, key: int, make: Callable[[Literal, T], dict[Span, str]], change: T) -> dict[Span, str]:
        """For the code that takes a read's results. None without a healed output, as they may have been made before."""
        literals = self._literals[key]
        return make(literals[0], change) if len(literals) == 1 and self.has_healed_output else {}

    def _query_to_write(self, read: Read, reads: Reads, old: WrittenQuery, solution: Solution) -> WrittenQuery:
        """The old one, if a person has to write the new."""
        query = solution.queries.get(read.key, old)
        if query == old or self._can_write(read, query):
            return query
        self.is_partial = True
        (self.dead if read.key in solution.emptied else self.left).append(self._why_unwritten(read, reads, query))
        return old

    def _ways_of(self, read: Read) -> list[tuple[Call, ...]]:
        """The calls by which a read was made, for each way in which the spider's code made it."""
        keys = self._keys_of_today(read)
        ways = (calls for result in self.healed for key in keys for calls in result.calls.get(key, ()))
        return list(dict.fromkeys(filter(None, ways)))

    def _keys_of_today(self, read: Read) -> list[int]:
        """A read has another key if an edit has changed the query that it is made on."""
        made = self._reads_made
        if read.key in made or not self.replaced_reads:
            return [read.key]
        new = (other for key, other in made.items() if key not in self.stored.recorded_reads)
        return [other.key for other in new if (other.xpath, other.variables) == (read.xpath, read.variables)]

    @cached_property
    def _reads_made(self) -> dict[int, Read]:
        return {key: read for result in self.healed for key, read in result.reads.items()}

    def _literals_of(self, read: Read) -> list[Literal]:
        if read.key in self.replaced_reads:
            return []
        ways = self._ways_of(read)
        if not ways and _is_of_attribute(read):  # the code takes it from an element, without a query
            return list(filter(None, [attribute_literal(read, self._project)]))
        return literals_for(read, ways or [()], self._project, self._modules)

    def _why_unwritten(self, read: Read, reads: Reads, query: WrittenQuery) -> Left:
        old = WrittenQuery.of(read).text
        paths = [calls[0].file for calls in self._ways_of(read)] or self._spider_paths
        if paths and (obstacle := self._project.obstacle(paths[0])):
            return Left(self.name, f"the file is not edited, as {obstacle}", paths[0], read.line, old)
        if _is_of_attribute(read) and read.scope in reads.by_key:
            reason = "the value has moved from the attribute that the code takes of this element"
            return self._left_at(reads.by_key[read.scope], reason, read.xpath, query.text)
        reason = f"the query is built at run time, and needs to be this one for `{query.kind}()`"
        return self._left_at(read, reason, old, query.text)

    def _note_faults(self, reads: Reads, solution: Solution) -> None:
        for key, (old, new) in solution.faults.items():
            if key in self.replaced_reads:
                continue
            read = reads.by_key[key]
            if _is_of_attribute(read):
                read = reads.by_key.get(read.scope, read)
            if key in solution.reworded:
                self.left.append(self._left_at(read, "the page now writes this value in another form", old, new))
                continue
            self.is_partial = True
            left = self._left_at(read, "no query gives its value on every stored page", old, new)
            (self.dead if key in solution.emptied else self.left).append(left)

    def _note_lost_reads(self, reads: Reads, pages: Sequence[ChangedPage], solution: Solution) -> None:
        told = {*solution.faults, *solution.queries, *self.replaced_reads}
        for read in lost_reads(self.stored, reads, pages):
            if read.key not in told:
                self.dead.append(self._left_at(read, "its value was not found on the changed pages"))

    # The rules of a CrawlSpider

    def _solve_rule(self, number: int, patterns: Sequence[str], pages: Sequence[ChangedPage]) -> None:
        """If its `allow` patterns miss links that it follows on the restored pages, the idlest one is to take them."""
        followed = self._urls_followed_by(number)
        matched = {pattern: _matching(pattern, followed) for pattern in patterns}
        missed = followed.difference(*matched.values())
        if not patterns or not missed:
            return
        old = min(matched, key=lambda pattern: len(matched[pattern]))
        new = new_pattern(old, missed | matched[old], _links_on(pages) - followed)
        literal = constant(old, self._project, self._modules)
        if new and literal:
            self.queries[literal].append(WrittenQuery("", new))
            return
        self.is_partial = True
        file, line = (literal.span.file.name, literal.line) if literal else ("", 0)
        reason = "this pattern no longer matches the addresses of its links"
        self.left.append(Left(self.name, reason, file, line, old, old, min(missed)))

    def _urls_followed_by(self, rule: int) -> set[str]:
        requests = (request for result in self.healed for request in result.requests)
        return {request["url"] for request in requests if request["values"]["meta"].get("rule") == pack(rule)}


def _data_of(page: TrialPage) -> PageData:
    return PageData.of_body(page.html) if page.is_json else PageData.of_page(parse(page.html))


def _as_written(read: Read, literals: Sequence[Literal]) -> WrittenQuery:
    return literals[0].query if literals else WrittenQuery.of(read)


def _is_wanted(keys: Sequence[int], pages: Sequence[ChangedPage]) -> bool:
    """Whether the last read of a chain has to give anything on some page."""
    return any(results_of(page.wanted, keys) for page in pages)


def _is_of_attribute(read: Read) -> bool:
    return read.xpath.startswith("@")


def _matching(pattern: str, urls: Collection[str]) -> set[str]:
    return {url for url in urls if re.search(pattern, url)}


def _links_on(pages: Sequence[ChangedPage]) -> set[str]:
    return {address for page in pages for address, _ in anchors(page.tree.root, page.url)}


def _in_old_forms(pages: Sequence[TrialPage], changed: Sequence[ChangedPage], solution: Solution) -> list[TrialPage]:
    """The pages with each reworded text as it used to be. Empty if there is none, or they cannot be edited.

    It edits the trees of the `changed` pages.
    """
    if not solution.reworded:
        return []
    for source, text in chain.from_iterable(solution.reworded.values()):
        if has_parent(source):
            set_text(source, text)
    try:
        return [
            replace(page, html=to_html(edited.tree.root, page.html))
            for page, edited in zip(pages, changed, strict=True)
        ]
    except CannotSplice:  # then nothing shows that the other form is all that is wrong, and there is no patch
        return []


def edited_files(drafts: Sequence[PatchDraft]) -> dict[SourceFile, bytes]:
    """Each file that the drafts change, with its new content."""
    edits: dict[SourceFile, dict[Span, str]] = defaultdict(dict)
    code_edits = (edit for draft in drafts for edit in draft.code_edits.items())
    for span, text in chain(_query_edits(drafts), code_edits):
        edits[span.file][span] = text
    return {file: file.edited(in_file.items()) for file, in_file in edits.items()}


def _query_edits(drafts: Sequence[PatchDraft]) -> Iterator[tuple[Span, str]]:
    """A literal that serves several reads gets a query that gives the results of all."""
    pairs = [pair for draft in drafts for pair in draft.queries.items()]
    wanted: dict[Span, list[WrittenQuery]] = defaultdict(list)
    for literal, queries in pairs:
        wanted[literal.span] += map(literal.general, queries)
    for literal, _ in pairs:
        query = reduce(WrittenQuery.joined, dict.fromkeys(wanted[literal.span]))
        if query != literal.general(literal.query):
            yield from literal.edits(query)
