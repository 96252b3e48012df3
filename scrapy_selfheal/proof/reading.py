"""A callback's reads as a tree of queries, and what they give on a page as a tree of results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from lxml import etree
from msgspec.structs import replace

from ..page.text import collapse, digest, shape
from ..page.tree import Element, Source, element_of, style_of, whole_text
from ..reads.evaluator import Evaluator, evaluate, is_node
from ..reads.model import DOCUMENT, Read, Usual
from ..reads.replay import Replay
from ..reads.syntax import for_text_holders
from ..restore.reading import is_blank, without_blanks
from ..restore.targets import node_reads
from .model import Query

SELF = "."  # the query for a scope's own content
_MOST_CELLS = 20  # results in one scope that may each have a meaning of their own
_LONGEST_CELL = 200  # characters; longer texts are the paragraphs of one text


@dataclass(eq=False)
class Result:
    """One result of a query. The page itself is the result that holds all others."""

    source: Source  # None for a constant
    text: str = ""
    inner: dict[int, list[Result]] = field(default_factory=dict)  # by query
    is_rewritten: bool = False  # its text is not its source's
    chrome: dict[Element, str] = field(default_factory=dict)  # parts of its source, each with the text to give it
    cut: str = ""  # the pattern that took its value out of its source's text

    def leaves(self) -> Iterator[Result]:
        """All that the callback takes from it, or tests for."""
        for results in self.inner.values():
            for result in results:
                yield from result.leaves() if result.inner else [result]


class Reader:
    """Makes queries as a callback does. Each call reads the tree as it is then."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self.queries = queries
        self.inside: dict[int, list[Query]] = defaultdict(list)  # by the key of their scope
        for query in queries:
            self.inside[query.read.scope].append(query)

    def page(self, root: Element) -> Result:
        return self.scope(root, DOCUMENT)

    def scope(self, element: Element, key: int) -> Result:
        """An element with all that is read in it, if it is a result of the query with this key."""
        return self._scope(element, key, Evaluator())

    def _scope(self, element: Element, key: int, evaluator: Evaluator) -> Result:
        scope = Result(element)
        for query in self.inside[key]:
            sources = _used(query, evaluator.results(query.read, element))
            if query.kind == "scope":
                scope.inner[query.key] = [self._scope(source, query.key, evaluator) for source in sources]
            else:
                scope.inner[query.key] = [Result(source, whole_text(source)) for source in sources]
        return scope


def given(query: Query, scope: Element) -> list[Source]:
    """Those of a query's results that the callback has a use for."""
    return _used(query, evaluate(query.read, scope))


def _used(query: Query, results: Sequence[Source]) -> list[Source]:
    sources = list(filter(is_node, results))
    if query.kind == "scope":
        sources = list(filter(etree.iselement, sources))[query.read.first_used :]
    if query.takes_one:
        sources = sources[:1]
    if query.width:
        return sources
    return outermost(sources) if query.kind == "element" else without_blanks(sources)


def outermost(sources: Sequence[Source]) -> list[Source]:
    """Those that hold anything, and are not inside another."""
    elements = set(filter(etree.iselement, sources))
    filled = (source for source in sources if whole_text(source).strip() or (len(source) and source in elements))
    return [source for source in filled if source not in elements or elements.isdisjoint(source.iterancestors())]


def queries_of(reads: Sequence[Read], roots: Sequence[Element], names: Collection[str]) -> list[Query]:
    """Of the reads that gave anything on some old pages. `names` are the strings and identifiers of the code."""
    written = {read.key: read.xpath for read in reads}
    plain = _of_link_regions(node_reads(reads, roots, names))
    scopes = {read.scope for read in plain}
    replays = [Replay.of(plain, root) for root in roots]
    queries = []
    for read in plain:
        if groups := _groups_of(read, replays):
            takes_content = read.takes_markup or written.get(read.key, read.xpath) != read.xpath
            stored = replace(read, usual=Usual(), setting=None)
            queries += _as_queries(stored, groups, read.key in scopes, takes_content)
    return queries


def _groups_of(read: Read, replays: Sequence[Replay]) -> list[list[Source]]:
    """A read's results in each old scope in which it gave any. Nothing if none of them is a node."""
    groups = [group.results for replay in replays for group in replay[read.key].groups if group.results]
    return groups if any(is_node(result) for results in groups for result in results) else []


def _as_queries(read: Read, groups: Sequence[list[Source]], is_scope: bool, takes_content: bool) -> list[Query]:
    """A read is two queries if the callback both takes the content of its results and reads further in them."""
    takes_one = read.takes_first and not read.is_searched
    if not etree.iselement(groups[0][0]):
        return [_for_strings(read, groups, takes_one)]
    if takes_content and not is_scope:
        return [Query(read, "element", takes_one, 0 if takes_one else _width(groups))]
    scope = _for_scopes(read, groups, takes_one, is_scope)
    if not takes_content:
        return [scope]
    content = replace(read, key=digest(SELF, read.key), scope=read.key, xpath=SELF, first_used=0, last_used=-1)
    return [scope, Query(content, "element")]


def _for_strings(read: Read, groups: Sequence[list[Source]], takes_one: bool) -> Query:
    if takes_one:
        return Query(read, "text", takes_one=True)
    if holders := for_text_holders(read.xpath):
        return Query(replace(read, xpath=holders), "element")
    return Query(read, "text", width=0 if read.follows_links else _width(groups))


def _for_scopes(read: Read, groups: Sequence[list[Source]], takes_one: bool, is_read_further: bool) -> Query:
    gave_several = any(len(results) > 1 for results in groups)
    if takes_one or (gave_several and (read.last_used == 0 or _are_one_link(groups))):
        return Query(read, "scope", takes_one=True)
    return Query(read, "scope", width=_width(groups) if is_read_further and not read.first_used else 0)


def _are_one_link(groups: Sequence[list[Source]]) -> bool:
    """As where a pager stands above and below its list."""
    links = [{result.get("href") for result in results} for results in groups]
    return all(len(addresses) == 1 and None not in addresses for addresses in links)


def _of_link_regions(reads: Sequence[Read]) -> list[Read]:
    """A LinkExtractor has no use for a region but for the links in it."""
    regions = {read.key for read in reads if read.follows_links}
    return [
        replace(read, xpath=f"({read.xpath})/descendant-or-self::a/@href") if read.follows_links else read
        for read in reads
        if read.scope not in regions
    ]


def _width(groups: Sequence[list[Source]]) -> int:
    """How many results a query always gave, if they are the cells of a record and not the members of a list."""
    width = len(groups[0])
    if not 1 < width <= _MOST_CELLS or any(len(results) != width for results in groups):
        return 0
    elements = list(map(element_of, groups[0]))
    if all(element.tag in ("td", "th") for element in elements):
        is_one_row = len({element.getparent() for element in elements}) == 1
        return width if is_one_row else 0
    return width if _has_steady_kinds(groups) else 0


def _has_steady_kinds(groups: Sequence[list[Source]]) -> bool:
    """Whether several scopes gave short results of different kinds, and each kind at the same position."""
    kinds = {tuple(map(_kind_of, results)) for results in groups}
    if len(groups) < 2 or len(kinds) > 1 or len(set(*kinds)) < 2:
        return False
    return all(len(collapse(whole_text(result))) < _LONGEST_CELL for results in groups for result in results)


def _kind_of(result: Source) -> object:
    if is_blank(result):
        return None
    element = element_of(result)
    is_plain = isinstance(result, str) or not len(result)
    return style_of(element) if is_plain else element.tag, is_plain and "0" in shape(collapse(whole_text(result)))
