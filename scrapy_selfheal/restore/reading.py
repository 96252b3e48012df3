"""What a callback would be given on a page: its reads, made again record by record."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse, zip_longest
from typing import Any, NamedTuple

from lxml import etree

from ..outputs import Subject
from ..page.text import collapse, squeeze
from ..page.tree import Element, PageTree, Source, TextRef, element_of, whole_text
from ..reads.model import DOCUMENT
from ..reads.replay import evaluate
from ..values.fields import Cell, Row
from ..values.patterns import cut
from .plan import Group, Plan, Target

Scopes = dict[int, Source]  # by a read's key, the one of its results that belongs to a record


class Given(NamedTuple):
    text: str
    source: Source


class ReadRecord(NamedTuple):
    scopes: Scopes
    texts: dict[int, list[Given]]  # by a target's index


def common_holder(sources: Sequence[Source]) -> Element:
    """The innermost element that holds them all."""
    first = element_of(sources[0])
    others = [{holder, *holder.iterancestors()} for holder in map(element_of, (*sources[1:8], sources[-1]))]
    return next((holder for holder in (first, *first.iterancestors()) if all(holder in each for each in others)), first)


def is_blank(source: Source) -> bool:
    return isinstance(source, str) and not source.strip()


def without_blanks(results: Iterable[Source]) -> list[Source]:
    return list(filterfalse(is_blank, results))


def is_node(result: Any) -> bool:
    """Whether it is an element, a text or an attribute, and not a comment or what a function gives."""
    if etree.iselement(result):
        return isinstance(result.tag, str)
    return hasattr(result, "getparent") and result.getparent() is not None


class PageReader:
    def __init__(self, plan: Plan, root: Element, as_used: bool = True) -> None:
        """With `as_used`, the results that the callback was seen to pass over by their position are left out.

        It remembers what it has read, so an edited tree needs another.
        """
        self.plan, self.root, self._as_used = plan, root, as_used
        self._results: dict[tuple[int, Element], list[Source]] = {}
        self._records: dict[Subject, list[ReadRecord]] = {}

    def results(self, key: int, scope: Element) -> list[Source]:
        if (results := self._results.get((key, scope))) is None:
            read = self.plan.by_key[key]
            results = [result for result in evaluate(read, scope) if is_node(result)]
            if self._as_used:
                results = results[read.first_used : 1 if read.last_used == 0 else None]
            self._results[key, scope] = results
        return results

    def under(self, key: int, scopes: Mapping[int, Source]) -> list[list[Source]]:
        """A read's results in a record, for each element that it is made on."""
        if key in scopes:
            return [[scopes[key]]]
        outer = self.plan.by_key[key].scope
        holders = [self.root] if outer == DOCUMENT else self.all(outer, scopes)
        return [self.results(key, holder) for holder in holders if etree.iselement(holder)]

    def all(self, key: int, scopes: Mapping[int, Source]) -> list[Source]:
        return [result for results in self.under(key, scopes) for result in results]

    def filled(self, key: int, scopes: Mapping[int, Source]) -> list[Source]:
        """The same without the blank texts."""
        return without_blanks(self.all(key, scopes))

    def scopes(self, keys: Sequence[int]) -> list[Scopes]:
        """One for each record of the group with these `records`."""
        columns = []
        for key in keys:
            column: list[Scopes] = [{}]
            for step in self.plan.chain(key):
                column = [outer | {step: own} for outer in column for own in self.filled(step, outer)]
            columns.append(column)
        rows = zip_longest(*columns, fillvalue=None)
        missing = dict.fromkeys(keys, "")
        return [missing | {k: v for part in row if part for k, v in part.items()} for row in rows] if keys else [{}]

    def texts(self, target: Target, scopes: Mapping[int, Source]) -> list[Given]:
        given = []
        for results in self.under(target.read, scopes):
            if target.position is not None:
                results = results[target.position : target.position + 1]
            if target.joined and len(pieces := without_blanks(results)) > 1:
                given.append(Given(collapse("".join(results)), common_holder(pieces)))
            else:
                given += [Given(text, result) for result in results if (text := collapse(whole_text(result)))]
        return given

    def records(self, group: Group) -> list[ReadRecord]:
        """Those in which some read of their own gives a text."""
        if group.subject not in self._records:
            self._records[group.subject] = self._read_records(group)
        return self._records[group.subject]

    def _read_records(self, group: Group) -> list[ReadRecord]:
        targets, records = self.plan.targets_of(group), []
        own = [n for n, target in targets.items() if not set(group.records).isdisjoint(self.plan.chain(target.read))]
        for scopes in self.scopes(group.records):
            texts = {n: self.texts(target, scopes) for n, target in targets.items()}
            if any(texts[n] for n in own or texts):
                records.append(ReadRecord(scopes, texts))
        return records


def row_of(targets: Mapping[int, Target], record: ReadRecord) -> Row:
    """A record's fields. A text that has lost its frame is given whole, as the callback gets it."""
    row: Row = {}
    for n, target in targets.items():
        for part in target.parts:
            given = record.texts[n] if target.member else record.texts[n][:1]
            cells = [
                Cell(text, source, part.cut if text != whole else "")
                for whole, source in given
                for text in cut(part.cut, whole, many=not part.is_written and not target.member) or [whole]
            ]
            row[part.field] = row.get(part.field) or cells
    return row


def on_page(cell: Cell, element: Element, page: PageTree) -> Cell | None:
    """A cell with its place on a page, where `element` holds its text."""
    node = page.index.get(element)
    if node is None:
        return None
    is_attribute = getattr(cell.source, "is_attribute", False)
    named = [page.ref(node, "@" + cell.source.attrname)] if is_attribute else []
    own = [page.plainest(page.texts[at]) for at in page.own.get(node, ())] if isinstance(cell.source, str) else []
    refs: Iterable[TextRef | None] = (
        [*named, *page.attributes(node)] if is_attribute else [*own, page.ref(node, "text")]
    )
    wanted = squeeze(cell.text)
    holding = [ref for ref in refs if ref and wanted in squeeze(ref.text)]
    ref = next((ref for ref in holding if squeeze(ref.text) == wanted), holding[0] if holding else None)
    if ref is None:
        return None
    is_whole = squeeze(ref.text) == wanted
    return Cell(ref.text if is_whole else cell.text, page.source(ref), "" if is_whole else cell.cut, ref)
