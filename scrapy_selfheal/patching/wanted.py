"""What each read of a callback must give on a changed page: that which it gives on the restored one."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lxml import etree
from msgspec.structs import replace

from ..labelling.search import Search
from ..page.text import digest, squeeze
from ..page.tree import Element, PageTree, Source, whole_text
from ..proof.reading import Result
from ..reads.evaluator import attribute_name, evaluate
from ..reads.model import DOCUMENT, Read, chain_of
from ..values.fields import Row
from .written import WrittenQuery

Signature = tuple[str, str, int]  # an element's tag, its text or address, and how many children it has


def signature_of(element: Element) -> Signature:
    """What stays the same when only the names in a page change."""
    return element.tag, squeeze(text_of(element)) or element.get("href") or element.get("src", ""), len(element)


@dataclass
class WantedResult:
    """One result that a read must give."""

    text: str
    is_element: bool = False
    shown: str = ""  # the same value as the real page writes it, if that differs
    inner: ResultsByRead = field(default_factory=dict)  # of the reads that are made on it
    signature: Signature | None = None  # of an element

    def texts(self) -> Iterator[str]:
        """The texts that the callback takes from it, as the real page has them."""
        if not self.inner and self.text.strip():
            yield self.shown or self.text
        for results in self.inner.values():
            for result in results:
                yield from result.texts()


ResultsByRead = dict[int, list[WantedResult]]  # by a read's key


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

    def of_attribute(self, read: Read, name: str) -> Read:
        """The read of an attribute that the code takes of another's elements, as `follow` does. It may be new."""
        key = digest(f"@{name}", read.key)
        if key not in self.by_key:
            self.by_key[key] = replace(read, key=key, scope=read.key, xpath=f"@{name}", css="", last_used=-1)
            self.inside[read.key].append(self.by_key[key])
        return self.by_key[key]

    def used(self, read: Read, results: list[Source]) -> list[Source]:
        """The results that the callback takes; for a LinkExtractor, the addresses in them."""
        if read.follows_links:
            return _addresses_in(results)
        if self.inside[read.key]:
            takes_first = read.last_used == 0 and max(read.usual.widths, default=0) > 1
            return list(filter(etree.iselement, results))[read.first_used : 1 if takes_first else None]
        if read.key in self._by_position and len(read.usual.widths) == 1:
            return results[: max(read.usual.widths)]
        return results[:1] if read.takes_first else results


def _addresses_in(results: Sequence[Source]) -> list[Source]:
    elements = filter(etree.iselement, results)
    return list(dict.fromkeys(link for element in elements for link in element.xpath("descendant-or-self::a/@href")))


def text_of(result: Source) -> str:
    """All the text of a result; '' for a comment."""
    return whole_text(result) if isinstance(result, str) or isinstance(result.tag, str) else ""


def given_in(scope: Element, reads: Reads, key: int = DOCUMENT) -> ResultsByRead:
    """What the reads that are made on the results of another give in one of them."""
    given: ResultsByRead = {}
    for read in reads.inside[key]:
        given[read.key] = [_as_wanted(result, read, reads) for result in reads.used(read, evaluate(read, scope))]
    return given


def _as_wanted(result: Source, read: Read, reads: Reads) -> WantedResult:
    if not etree.iselement(result):
        return WantedResult(text_of(result))
    inner = given_in(result, reads, read.key)
    return WantedResult(text_of(result), is_element=True, inner=inner, signature=signature_of(result))


def results_of(wanted: ResultsByRead, chain: Sequence[int]) -> list[WantedResult]:
    """The results of the last read of a chain, on the whole page."""
    results = wanted.get(chain[0], [])
    for key in chain[1:]:
        results = [inner for result in results for inner in result.inner.get(key, [])]
    return results


def add_located(
    wanted: ResultsByRead, reads: Reads, rows: Sequence[Row], keys: Mapping[str, int], is_list: bool
) -> None:
    """Add what a repair finds on the real page. `keys` are the reads that gave its fields.

    Where the restored page has a value, it may be in another form. Where it has none, items were filled in.
    """
    givers = {name: _giver(reads.by_key[key], reads, rows, name) for name, key in keys.items() if key in reads.by_key}
    chains = {name: reads.chain(read.key) for name, read in givers.items() if not reads.inside[read.key]}
    loop = _shared_reads(chains.values()) if is_list else []
    records = _records(wanted, loop, len(rows))
    for name, chain in chains.items():
        texts_by_row = _texts_by_row(rows, name)
        column = list(itertools.chain.from_iterable(texts_by_row))
        if given := filled(results_of(wanted, chain)):
            _note_other_forms(given, column)
        elif not loop:
            _fill_in([wanted], chain, [column])
        elif len(records) == len(rows):
            _fill_in(records, chain[len(loop) :], texts_by_row)


def _giver(read: Read, reads: Reads, rows: Sequence[Row], field_name: str) -> Read:
    """The read that gives a field's text. For a query that selects links, it is that of their addresses."""
    names = {attribute_name(cell.source) for row in rows for cell in row.get(field_name, ())}
    if names == {"href"} and not (WrittenQuery.of(read).ending or read.follows_links or read.takes_markup):
        return reads.of_attribute(read, "href")
    return read


def add_translated(wanted: ResultsByRead, located: Result) -> None:
    """Note how the real page writes the texts that a translation, which has `located` them there, rewrites."""
    for key, found in located.inner.items():
        results = wanted.get(key, [])
        if len(results) != len(found):
            continue
        for result, its in zip(results, found, strict=True):
            add_translated(result.inner, its)
            if its.is_rewritten and its.source is not None and not its.inner:
                _note_other_forms([result], [text_of(its.source)])


def filled(results: Sequence[WantedResult]) -> list[WantedResult]:
    """The wanted results that are not blank."""
    return [result for result in results if result.text.strip()]


def _shared_reads(chains: Collection[Sequence[int]]) -> list[int]:
    """The reads that all these are made inside: those that give the records of a list."""
    levels = zip(*(chain[:-1] for chain in chains), strict=False)
    return [keys[0] for keys in levels if len(set(keys)) == 1]


def _records(wanted: ResultsByRead, loop: Sequence[int], count: int) -> list[ResultsByRead]:
    """What is wanted in each result of a loop. One without any result is given `count` empty ones."""
    if not loop:
        return []
    if not results_of(wanted, loop):
        _first_scope(wanted, loop[:-1])[loop[-1]] = [WantedResult("", is_element=True) for _ in range(count)]
    return [record.inner for record in results_of(wanted, loop)]


def _texts_by_row(rows: Sequence[Row], name: str) -> list[list[str]]:
    return [[whole_text(cell.source) for cell in row.get(name, ())] for row in rows]


def _note_other_forms(given: Sequence[WantedResult], shown: Sequence[str]) -> None:
    if len(given) == len(shown):
        for result, text in zip(given, shown, strict=True):
            result.shown = "" if squeeze(text) == squeeze(result.text) else text


def _fill_in(records: Sequence[ResultsByRead], chain: Sequence[int], texts_by_record: Sequence[list[str]]) -> None:
    for record, texts in zip(records, texts_by_record, strict=True):
        if texts:
            _first_scope(record, chain[:-1])[chain[-1]] = [WantedResult(text) for text in texts]


def _first_scope(wanted: ResultsByRead, chain: Sequence[int]) -> ResultsByRead:
    """What is wanted in the first result of a chain of reads. A read without a result is given an empty one."""
    for key in chain:
        wanted[key] = wanted.get(key) or [WantedResult("", is_element=True)]
        wanted = wanted[key][0].inner
    return wanted


@dataclass(eq=False)
class ChangedPage:
    """A real page, its restored form, and what the reads must give on it."""

    tree: PageTree
    restored: Element  # the real root, if the page needs no restoring
    wanted: ResultsByRead
    url: str = ""

    @property
    def address(self) -> object:
        """What tells it from other pages."""
        return self.url or self

    @cached_property
    def search(self) -> Search:
        return Search(self.tree)

    @cached_property
    def values(self) -> set[int]:
        """The text nodes that hold a value. They change from page to page, so no query may quote them."""
        texts = {squeeze(text) for text in WantedResult("", inner=self.wanted).texts()}
        return {text.at for text in self.tree.texts if squeeze(text.text) in texts}

    @cached_property
    def _by_signature(self) -> dict[Signature, list[Element]]:
        found = defaultdict(list)
        for element in self.tree.elements:
            found[signature_of(element)].append(element)
        return found

    def twins_of(self, element: Element) -> list[Element]:
        """The real page's elements that may be one of the restored page under other names."""
        return self._by_signature.get(signature_of(element), [])


class Demand(NamedTuple):
    """One element on which a read is made, and what it must give there."""

    page: ChangedPage
    scope: Element
    wanted: list[WantedResult]

    @property
    def head(self) -> int:
        """The scope's number in the page's tree."""
        return self.page.tree.index.get(self.scope, 0)
