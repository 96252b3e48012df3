"""What each read of a callback must give on a changed page: that which it gives on the restored one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lxml import etree

from ..labelling.search import Search
from ..page.text import squeeze
from ..page.tree import Element, PageTree, Source, whole_text
from ..reads.model import DOCUMENT, Read, chain_of
from ..reads.replay import evaluate
from ..values.fields import Row

Content = tuple[str, str, int]


def content_of(element: Element) -> Content:
    """What stays the same when only the names in a page change."""
    return element.tag, squeeze(text_of(element)) or element.get("href") or element.get("src", ""), len(element)


@dataclass
class Result:
    """One result of a read."""

    text: str
    is_element: bool = False
    shown: str = ""  # the same value as the real page writes it, if that differs
    inner: Wanted = field(default_factory=dict)
    content: Content | None = None  # of an element

    def texts(self) -> Iterator[str]:
        """Those that the callback takes from it, as the real page has them."""
        if not self.inner and self.text.strip():
            yield self.shown or self.text
        for results in self.inner.values():
            for result in results:
                yield from result.texts()


Wanted = dict[int, list[Result]]  # by a read's key


class Reads:
    """A callback's reads as a tree."""

    def __init__(self, reads: Collection[Read], by_position: Collection[int] = ()) -> None:
        """`by_position` are the keys of those whose results the callback tells apart by their position."""
        self.by_key, self._by_position = {read.key: read for read in reads}, by_position
        self.inside: dict[int, list[Read]] = defaultdict(list)
        for read in reads:
            self.inside[read.scope].append(read)

    def chain(self, key: int) -> list[int]:
        return chain_of(self.by_key, key)

    def used(self, read: Read, results: list[Source]) -> list[Source]:
        """The results that the callback takes; for a LinkExtractor, the addresses in them."""
        if read.follows_links:
            elements = filter(etree.iselement, results)
            return list(dict.fromkeys(link for own in elements for link in own.xpath("descendant-or-self::a/@href")))
        if self.inside[read.key]:
            takes_first = read.last_used == 0 and max(read.usual.widths, default=0) > 1
            return list(filter(etree.iselement, results))[read.first_used : 1 if takes_first else None]
        if read.key in self._by_position and len(read.usual.widths) == 1:
            return results[: max(read.usual.widths)]
        return results[:1] if read.takes_first else results


def text_of(result: Source) -> str:
    return whole_text(result) if isinstance(result, str) or isinstance(result.tag, str) else ""


def given_in(scope: Element, reads: Reads, key: int = DOCUMENT) -> Wanted:
    """What the reads that are made on the results of another give in one of them."""
    return {
        read.key: [
            Result(text_of(result), True, inner=given_in(result, reads, read.key), content=content_of(result))
            if etree.iselement(result)
            else Result(text_of(result))
            for result in reads.used(read, evaluate(read, scope))
        ]
        for read in reads.inside[key]
    }


def results_of(wanted: Wanted, chain: Sequence[int]) -> list[Result]:
    """Those of the last read of a chain, on the whole page."""
    results = wanted.get(chain[0], [])
    return [own for result in results for own in results_of(result.inner, chain[1:])] if chain[1:] else results


def add_located(wanted: Wanted, reads: Reads, rows: Sequence[Row], keys: Mapping[str, int], is_list: bool) -> None:
    """Add what a repair finds on the real page. `keys` are the reads that gave its fields.

    Where the restored page has a value, it may be in another form. Where it has none, items were filled in.
    """
    chains = {name: chain for name, key in keys.items() if (chain := reads.chain(key))}
    shared = [steps[0] for steps in zip(*(chain[:-1] for chain in chains.values()), strict=False) if len({*steps}) == 1]
    loop = shared if is_list else []
    if loop and not results_of(wanted, loop):
        _scope(wanted, loop[:-1])[loop[-1]] = [Result("", True) for _ in rows]
    scopes = [record.inner for record in results_of(wanted, loop)] if loop else [wanted]
    for name, chain in chains.items():
        texts = [[whole_text(cell.source) for cell in row.get(name, ())] for row in rows]
        column = [text for own in texts for text in own]
        given = [result for result in results_of(wanted, chain) if result.text.strip()]
        if not given and (not loop or len(scopes) == len(rows)):
            for scope, own in zip(scopes, texts if loop else [column], strict=True):
                if own:
                    _scope(scope, chain[len(loop) : -1])[chain[-1]] = list(map(Result, own))
        elif len(given) == len(column):
            for result, text in zip(given, column, strict=True):
                result.shown = "" if squeeze(text) == squeeze(result.text) else text


def _scope(wanted: Wanted, chain: Sequence[int]) -> Wanted:
    for key in chain:
        wanted[key] = wanted.get(key) or [Result("", True)]
        wanted = wanted[key][0].inner
    return wanted


@dataclass(eq=False)
class ChangedPage:
    tree: PageTree
    restored: Element  # the real root, if the page needs no restoring
    wanted: Wanted

    @cached_property
    def search(self) -> Search:
        return Search(self.tree)

    @cached_property
    def values(self) -> set[int]:
        """The text nodes that hold a value. They change from page to page, so no query may quote them."""
        texts = {squeeze(text) for text in Result("", inner=self.wanted).texts()}
        return {text.at for text in self.tree.texts if squeeze(text.text) in texts}

    @cached_property
    def _by_content(self) -> dict[Content, list[Element]]:
        found = defaultdict(list)
        for element in self.tree.elements:
            found[content_of(element)].append(element)
        return found

    def twins_of(self, element: Element) -> list[Element]:
        """The real page's elements that may be one of the restored page under other names."""
        return self._by_content.get(content_of(element), [])
