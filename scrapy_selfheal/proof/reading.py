"""A callback's reads as a tree of queries, and what they give on a page as a tree of results."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from lxml import etree
from msgspec.structs import replace

from ..page.text import collapse, digest, shape
from ..page.tree import Element, Source, element_of, style_of, whole_text
from ..reads.model import DOCUMENT, Read, Usual
from ..reads.replay import Replay, evaluate
from ..restore.reading import is_blank, is_node, without_blanks
from ..restore.targets import node_reads
from .model import Query

SELF = "."  # the query for a scope's own content
_ALL_TEXTS = re.compile(r"(?:(?:^|/)descendant(?:-or-self)?::(?:\*/)?|//)text\(\)$")
_MOST_CELLS = 20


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
    """Makes queries as a callback does."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self.queries = queries
        self.inside: dict[int, list[Query]] = defaultdict(list)  # by the key of their scope
        for query in queries:
            self.inside[query.read.scope].append(query)

    def page(self, root: Element) -> Result:
        return self.scope(root, DOCUMENT)

    def scope(self, element: Element, key: int) -> Result:
        """An element with all that is read in it, if it is a result of the query with this key."""
        return Result(element, inner={query.key: self._results(query, element) for query in self.inside[key]})

    def _results(self, query: Query, scope: Element) -> list[Result]:
        if query.kind == "scope":
            return [self.scope(element, query.key) for element in given(query, scope)]
        return [Result(source, whole_text(source)) for source in given(query, scope)]


def given(query: Query, scope: Element) -> list[Source]:
    """Those of a query's results that the callback has a use for."""
    sources = list(filter(is_node, evaluate(query.read, scope)))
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
        groups = [group.results for replay in replays for group in replay[read.key].groups if group.results]
        if not any(map(is_node, (result for results in groups for result in results))):
            continue
        takes_content = read.takes_markup or written.get(read.key, read.xpath) != read.xpath
        queries += _as_queries(replace(read, usual=Usual(), setting=None), groups, read.key in scopes, takes_content)
    return queries


def _as_queries(read: Read, groups: Sequence[list[Source]], is_scope: bool, takes_content: bool) -> list[Query]:
    """`groups` are its results in each old scope."""
    takes_one = read.takes_first and not read.is_searched
    if not etree.iselement(groups[0][0]):
        holders = _ALL_TEXTS.sub("", read.xpath) or SELF
        if holders != read.xpath and not takes_one and "|" not in holders:
            return [Query(replace(read, xpath=holders), "element")]
        return [Query(read, "text", takes_one, 0 if takes_one or read.follows_links else _width(groups))]
    if takes_content and not is_scope:
        return [Query(read, "element", takes_one, 0 if takes_one else _width(groups))]
    takes_one |= any(len(results) > 1 for results in groups) and (read.last_used == 0 or _are_one_link(groups))
    is_whole = not takes_one and not read.first_used
    scope = Query(read, "scope", takes_one, _width(groups) if is_whole and is_scope else 0)
    if not takes_content:
        return [scope]
    content = replace(read, key=digest(SELF, read.key), scope=read.key, xpath=SELF, first_used=0, last_used=-1)
    return [scope, Query(content, "element")]


def _are_one_link(groups: Sequence[list[Source]]) -> bool:
    """As where a pager stands above and below its list."""
    links = [{result.get("href") for result in results} for results in groups]
    return all(len(own) == 1 and None not in own for own in links)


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
    if all(element_of(result).tag in ("td", "th") for result in groups[0]):
        return width * (len({element_of(result).getparent() for result in groups[0]}) == 1)
    kinds = {tuple(map(_kind_of, results)) for results in groups}
    is_short = all(len(collapse(whole_text(result))) < 200 for results in groups for result in results)
    return width * (len(groups) > 1 and is_short and len(kinds) == 1 and len(set(*kinds)) > 1)


def _kind_of(result: Source) -> object:
    if is_blank(result):
        return None
    element = element_of(result)
    is_plain = isinstance(result, str) or not len(result)
    return style_of(element) if is_plain else element.tag, is_plain and "0" in shape(collapse(whole_text(result)))
