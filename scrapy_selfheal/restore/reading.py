"""What a callback would be given on a page: its reads, made again record by record."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, filterfalse, zip_longest
from typing import NamedTuple

from lxml import etree
from msgspec.structs import replace

from ..outputs import Subject
from ..page.text import collapse, squeeze
from ..page.tree import Element, PageTree, Source, TextRef, element_of, whole_text
from ..reads.evaluator import Evaluator, evaluate, is_attribute, is_node
from ..reads.model import DOCUMENT
from ..values.fields import Cell, Row
from ..values.patterns import cut
from .plan import Group, Plan, Target

Scopes = dict[int, Source]  # by a read's key, the one of its results that belongs to a record

_HELD_SOURCES = 8  # the first ones, which with the last show what holds them all
_STEP_TO_A_STRING = re.compile(r"(?:^|/+)(?:@[\w:-]+|(?:descendant(?:-or-self)?::)?text\(\))$")


class ReadText(NamedTuple):
    text: str
    source: Source


class ReadRecord(NamedTuple):
    scopes: Scopes
    texts: dict[int, list[ReadText]]  # by a target's index


def common_holder(sources: Sequence[Source]) -> Element:
    """The innermost element that holds all of some results."""
    holders = holders_of(sources[0])
    shared = set(holders).intersection(*map(holders_of, (*sources[1:_HELD_SOURCES], sources[-1])))
    return next((holder for holder in holders if holder in shared), holders[0])


def holders_of(source: Source) -> list[Element]:
    """The element of a result, and then all those around it."""
    element = element_of(source)
    return [element, *element.iterancestors()]


def is_blank(source: Source) -> bool:
    return isinstance(source, str) and not source.strip()


def without_blanks(results: Iterable[Source]) -> list[Source]:
    return list(filterfalse(is_blank, results))


class PageReader:
    """The reads of a plan on one page. It remembers what it has read, so an edited tree needs another."""

    def __init__(self, plan: Plan, root: Element, as_used: bool = True) -> None:
        """With `as_used`, the results that the callback was seen to pass over by their position are left out."""
        self.plan, self.root, self._as_used = plan, root, as_used
        self._evaluator = Evaluator()
        self._records: dict[Subject, list[ReadRecord]] = {}

    def results(self, key: int, scope: Element) -> list[Source]:
        read = self.plan.by_key[key]
        nodes = list(filter(is_node, self._evaluator.results(read, scope)))
        if not self._as_used:
            return nodes
        return nodes[read.first_used : 1 if read.last_used == 0 else None]

    def under(self, key: int, scopes: Mapping[int, Source]) -> list[list[Source]]:
        """A read's results in a record, for each element that it is made on."""
        if key in scopes:
            return [[scopes[key]]]
        return [self.results(key, holder) for holder in self._made_on(key, scopes)]

    def _made_on(self, key: int, scopes: Mapping[int, Source]) -> list[Element]:
        outer = self.plan.by_key[key].scope
        return [self.root] if outer == DOCUMENT else list(filter(etree.iselement, self.all(outer, scopes)))

    def reached(self, key: int, scopes: Mapping[int, Source]) -> list[Element]:
        """The elements of a record in which a read looks for a text or an attribute, whether or not they have one."""
        read = self.plan.by_key[key]
        for_elements = replace(read, xpath=_STEP_TO_A_STRING.sub("", read.xpath) or ".")
        results = (evaluate(for_elements, scope) for scope in self._made_on(key, scopes))
        return list(filter(etree.iselement, chain.from_iterable(results)))

    def all(self, key: int, scopes: Mapping[int, Source]) -> list[Source]:
        return [result for results in self.under(key, scopes) for result in results]

    def filled(self, key: int, scopes: Mapping[int, Source]) -> list[Source]:
        """A read's results in a record, without the blank texts."""
        return without_blanks(self.all(key, scopes))

    def scopes(self, keys: Sequence[int]) -> list[Scopes]:
        """One for each record of the group with these `records`. A read that has run out of results has ''."""
        if not keys:
            return [{}]
        records = []
        for row in zip_longest(*map(self._scopes_of, keys), fillvalue=Scopes()):
            scopes: Scopes = dict.fromkeys(keys, "")
            for part in row:
                scopes |= part
            records.append(scopes)
        return records

    def _scopes_of(self, key: int) -> list[Scopes]:
        """Each result of a read, with the results of the reads around it."""
        column: list[Scopes] = [{}]
        for step in self.plan.chain(key):
            column = [outer | {step: result} for outer in column for result in self.filled(step, outer)]
        return column

    def texts(self, target: Target, scopes: Mapping[int, Source]) -> list[ReadText]:
        given = []
        for results in self.under(target.read, scopes):
            if target.position is not None:
                results = results[target.position : target.position + 1]
            if target.joined and len(pieces := without_blanks(results)) > 1:
                given.append(ReadText(collapse("".join(results)), common_holder(pieces)))
            else:
                given += [ReadText(text, result) for result in results if (text := collapse(whole_text(result)))]
        return given

    def records(self, group: Group) -> list[ReadRecord]:
        """A group's records in which some read of their own gives a text."""
        if group.subject not in self._records:
            self._records[group.subject] = self._read_records(group)
        return self._records[group.subject]

    def _read_records(self, group: Group) -> list[ReadRecord]:
        targets, records = self.plan.targets_of(group), []
        inside = self._read_within(targets, group.records)
        varying = self._read_within(targets, self.plan.chains(group.records))
        # What is read outside the records and their scopes is the same for all of them.
        shared = {n: [] if n in varying else self.texts(target, {}) for n, target in targets.items()}
        for scopes in self.scopes(group.records):
            texts = shared | {n: self.texts(targets[n], scopes) for n in varying}
            if any(texts[n] for n in inside or texts):
                records.append(ReadRecord(scopes, texts))
        return records

    def _read_within(self, targets: Mapping[int, Target], keys: Iterable[int]) -> list[int]:
        """The targets of some reads, and of all that are made on their results."""
        outer = set(keys)
        return [n for n, target in targets.items() if not outer.isdisjoint(self.plan.chain(target.read))]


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
    wanted = squeeze(cell.text)
    holding = [ref for ref in _strings_like(cell.source, node, page) if ref and wanted in squeeze(ref.text)]
    for ref in holding:
        if squeeze(ref.text) == wanted:
            return Cell(ref.text, page.source(ref), "", ref)
    return Cell(cell.text, page.source(holding[0]), cell.cut, holding[0]) if holding else None


def _strings_like(source: Source, node: int, page: PageTree) -> Sequence[TextRef | None]:
    """The strings of a node that may stand for a result, the likeliest first."""
    if is_attribute(source):
        return [page.ref(node, "@" + source.attrname), *page.attributes(node)]
    pieces = page.own_texts.get(node, ()) if isinstance(source, str) else ()
    return [*(page.plainest(page.texts[at]) for at in pieces), page.ref(node, "text")]
