"""The patch's queries as selectors to paste. They are stored with a repair, and the patch starts from them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..page.tree import parse
from ..reads.model import DOCUMENT, Read
from ..store.patchable import obstacle_to_queries, recorded_reads
from ..store.state import State
from ..wrapper.suggestions import RECORDS, Suggestion
from .changed_pages import Repairs, with_implied_reads
from .queries import Solution, Solver
from .wanted import Reads
from .written import WrittenQuery, as_xpath

_MOST_RECORDS = 50  # of one list; a crawl has no time for more, and `patch` checks all
_MOST_SECONDS = 4.0  # of CPU time, for which the end of a crawl may wait


class HealedPage(NamedTuple):
    """A changed page that a crawl or a person has healed."""

    html: str
    url: str
    restored: str = ""  # as the callback got it, if that is not the real one


def suggested_queries(state: State) -> dict[int, list[WrittenQuery]]:
    """The queries that a page type's repairs have shown, by a read's key, the newest first."""
    queries = defaultdict(list)
    for version in reversed(state.live()):
        for selector in version.selectors.values():
            if selector.replaces:
                queries[selector.read].append(WrittenQuery(selector.kind, selector.query))
    return queries


def new_selectors(pages: Sequence[HealedPage], repairs: Repairs, names: Collection[str] = ()) -> dict[str, Suggestion]:
    """The new query of each broken read, after those of the loops around it. `names` are those in the spider's code.

    Empty if the patch would change none.
    """
    state = repairs.state
    if obstacle_to_queries(state):
        return {}
    made = [_with_its_css(read, names) for read in recorded_reads(state).values()]
    reads = with_implied_reads(made, [parse(page.restored or page.html) for page in pages], names)
    changed = [repairs.changed_page(*page, reads) for page in pages]
    written = {key: WrittenQuery.of(read) for key, read in reads.by_key.items()}

    def can_write(key: int, query: WrittenQuery) -> bool:
        """As far as that can be told without the source: what `follow` takes of a link is not written anywhere."""
        return written[key].text != "@href"

    solver = Solver(
        reads,
        written,
        can_write,
        suggested=suggested_queries(state),
        most_records=_MOST_RECORDS,
        most_seconds=_MOST_SECONDS,
    )
    return _by_name(_in_order(DOCUMENT, reads, solver.solve(changed), depth=0), _fields_by_read(state))


def _by_name(selectors: Iterable[Suggestion], fields: Mapping[int, str]) -> dict[str, Suggestion]:
    named: dict[str, Suggestion] = {}
    for selector in selectors:
        unknown = "elements" if selector.is_scope else "value"
        name = RECORDS if selector.is_loop else fields.get(selector.read, unknown)
        named[f"{name}_{len(named)}" if name in named else name] = selector
    return named


def _with_its_css(read: Read, names: Collection[str]) -> Read:
    """A LinkExtractor turns its CSS into XPath before we see it."""
    spelt = (text for text in (*names, read.shown) if read.follows_links and as_xpath(text) == read.xpath)
    return replace(read, css=read.css or next(spelt, ""))


def _in_order(key: int, reads: Reads, solution: Solution, depth: int) -> Iterator[Suggestion]:
    """For the reads in a scope that change, or that hold one which does."""
    for read in reads.inside[key]:
        inner, old = list(_in_order(read.key, reads, solution, depth + 1)), WrittenQuery.of(read)
        new = solution.queries.get(read.key, old)
        pattern = solution.cuts.get(read.key, "")
        is_changed = new != old or bool(pattern)
        if is_changed or inner:
            yield Suggestion(
                new.kind,
                new.text,
                pattern,
                many=not read.takes_first,
                read=read.key,
                replaces=old.text if is_changed else "",
                place=read.file and f"{read.file}:{read.line}",
                depth=depth,
                is_loop=bool(inner),
                is_scope=bool(reads.inside[read.key]) or read.follows_links,
            )
            yield from inner


def _sources(state: State) -> Iterator[tuple[int, str]]:
    for version in state.active():
        if version.subject.is_direct:
            yield from ((key, name) for name, keys in version.sources.items() for key in keys)


def _fields_by_read(state: State) -> dict[int, str]:
    """The field of the items that each read gives, where that is known and it gives just one."""
    fields: dict[int, set[str]] = defaultdict(set)
    for proof in state.proofs:
        for key, names in proof.item_keys.items():
            fields[key].update(names)
    for key, name in _sources(state):
        fields[key].add(name)
    return {key: names.pop() for key, names in fields.items() if len(names) == 1}
