"""Finds the places in a page that could have given a value."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

from ..page.records import Record
from ..page.text import collapse, fold
from ..page.tree import OWN, PageTree, TextRef, language_of, parse, text_nodes
from ..page.urls import is_link_attribute
from ..values.conversions import Conversion
from ..values.parsing import DATE, magnitude, numbers_in, read_date, read_number

_MOST_MATCHES = 80  # of one value
_MOST_HITS = 2000  # places where a value's letters stand, that are looked at
_MOST_TEXT_NODES = 30  # of an element whose whole text may be a value
_HTML_LEVELS = 5  # how far above its text the element of some HTML may be
_LONGEST_SEARCHED = 200  # characters of a string that is searched for numbers and dates
_LONGEST_FIGURE = 40  # characters of a string that stands for its one number
_MOST_FIGURE_PARTS, _LONGEST_SPLIT_FIGURE = 4, 30  # text nodes and characters, as of 12<sup>.50</sup>
_SLACK = 60  # characters that an element may have beyond twice those of a value that runs across its children
_HTML_FORMS = (
    Conversion("outer html", spacing="strip"),
    Conversion("inner html", spacing="strip"),
    Conversion("inner html", spacing="strip", unescaped=True),
)
ADDRESS_FORMS = (Conversion("url"), Conversion("url", quoted=True), Conversion("url", bare=True))


class Match(NamedTuple):
    """A span of one of a page's strings."""

    ref: TextRef
    start: int
    stop: int

    @classmethod
    def of(cls, ref: TextRef) -> Match:
        return cls(ref, 0, len(ref.text))

    @property
    def text(self) -> str:
        return self.ref.text[self.start : self.stop]

    @property
    def exact(self) -> bool:
        return self.stop - self.start == len(self.ref.text)


class Search:
    """Seeks values in one page. Each method looks within one record, which may be the whole page."""

    def __init__(self, page: PageTree) -> None:
        self.page = page
        self._folded = [fold(ref.text) for ref in page.texts]
        self._joined = "".join(self._folded)
        self._offsets = [0, *accumulate(map(len, self._folded))]
        self._attributes = [ref for node in range(len(page.tags)) for ref in page.attributes(node)]
        self._attribute_nodes = [ref.node for ref in self._attributes]
        self._numbers: dict[int, dict[Decimal, list[tuple[int, Match]]]] = {}  # by the record's head
        self._dates: dict[int, dict[date, list[Match]]] = {}

    @cached_property
    def _exact(self) -> dict[str, list[TextRef]]:
        page, index = self.page, defaultdict(list)
        for node, (first, last) in enumerate(zip(page.first, page.last, strict=True)):
            if 0 < last - first <= _MOST_TEXT_NODES:
                index[self._joined[self._offsets[first] : self._offsets[last]]].append(page.whole(node))
            if last - first > 1 and (own_texts := page.own_texts.get(node, [])):
                for at in own_texts:
                    index[self._folded[at]].append(page.texts[at])
                if 1 < len(own_texts) < last - first and (ref := page.ref(node, OWN)):
                    index[fold(ref.text)].append(ref)
        for ref in self._attributes:
            index[fold(ref.text)].append(ref)
        return _in_node_order(index)

    @cached_property
    def _addresses(self) -> dict[str, list[TextRef]]:
        index = defaultdict(list)
        for ref in self._attributes:
            if is_link_attribute(ref.accessor) or "/" in ref.text:  # the item's URL confirms a match
                forms = ADDRESS_FORMS[: 3 if "?" in ref.text or "#" in ref.text else 2]
                for address in {form.apply(None, ref.text, False, self.page.base) for form in forms}:
                    index[address].append(ref)
        return index

    def exact(self, value: str, record: Record) -> list[Match]:
        return self._within(self._exact.get(fold(value), []), record)

    def text(self, value: str, record: Record) -> list[Match]:
        matches = self.exact(value, record)
        matches += islice(self._in_texts(fold(value), record), _MOST_MATCHES)
        if not any(match.exact for match in matches):
            for ref in self._attributes_of(record):
                start = ref.text.find(value)
                if start >= 0 and _stands_alone(ref.text, start, start + len(value)) and len(matches) < _MOST_MATCHES:
                    matches.append(Match(ref, start, start + len(value)))
        return list(dict.fromkeys(matches))

    def address(self, value: str, record: Record) -> list[Match]:
        return self._within(self._addresses.get(value, []), record)

    def number(self, value: Decimal, record: Record) -> list[Match]:
        if record.head not in self._numbers:
            self._numbers[record.head] = self._index_numbers(record)
        places = self._numbers[record.head]
        ranked = [pair for wanted in {value, value / 100} for pair in places.get(wanted, [])[:_MOST_MATCHES]]
        return list(dict.fromkeys(match for _, match in sorted(ranked)))[:_MOST_MATCHES]

    def _index_numbers(self, record: Record) -> dict[Decimal, list[tuple[int, Match]]]:
        """An element of several texts counts only for a number that none holds alone, as in 12<sup>.50</sup>."""
        index: dict[Decimal, list[tuple[int, Match]]] = defaultdict(list)
        alone: set[tuple[int, Decimal]] = set()
        for n, ref in enumerate(self._short_refs(record)):
            span = self.page.span(ref)
            for number, match in _numbers_of(ref):
                if len(span) == 1:
                    alone.add((ref.at, number))
                if len(span) < 2 or not any((at, number) in alone for at in span):
                    index[number].append((n, match))
        return index

    def date(self, value: date, record: Record) -> list[Match]:
        if record.head not in self._dates:
            index = self._dates[record.head] = defaultdict(list)
            for ref in self._short_refs(record):
                for day, match in _dates_of(self.page, ref):
                    index[day].append(match)
        return self._dates[record.head].get(value.date() if isinstance(value, datetime) else value, [])[:_MOST_MATCHES]

    def html(self, value: str, record: Record) -> list[Match]:
        visible = fold("".join(text_nodes(parse(f"<div>{value}</div>"))))
        return [
            Match.of(self.page.whole(node))
            for node in self._elements_with_text(visible, record)
            if any(form.apply(self.page.elements[node], "", False, "") == value.strip() for form in _HTML_FORMS)
        ]

    def _elements_with_text(self, folded: str, record: Record) -> list[int]:
        page, offsets = self.page, self._offsets
        matches = self._in_texts(folded, record)
        above = dict.fromkeys(node for match in matches for node in page.ancestors(match.ref.node, _HTML_LEVELS))
        return [node for node in above if offsets[page.last[node]] - offsets[page.first[node]] == len(folded)]

    def _within(self, refs: list[TextRef], record: Record) -> list[Match]:
        nodes, texts = record.nodes(self.page), record.texts(self.page)
        low, high = (bisect_left(refs, end, key=lambda ref: ref.node) for end in (nodes.start, nodes.stop))
        inside = refs[low : min(high, low + _MOST_MATCHES)]
        # Loose text between a record's elements belongs to their parent.
        loose = (self.page.tail.get(node) for _, node in record.members if record.head)
        wanted = fold(refs[0].text) if refs else None
        inside += [self.page.texts[at] for at in loose if at is not None and at in texts and self._folded[at] == wanted]
        return [Match.of(ref) for ref in inside]

    def _attributes_of(self, record: Record) -> list[TextRef]:
        nodes = record.nodes(self.page)
        low, high = (bisect_left(self._attribute_nodes, end) for end in (nodes.start, nodes.stop))
        return self._attributes[low:high]

    def _short_refs(self, record: Record) -> Iterator[TextRef]:
        page = self.page
        yield from (
            page.plainest(page.texts[at]) for at in record.texts(page) if len(page.texts[at].text) < _LONGEST_SEARCHED
        )
        for node in record.nodes(page):
            if (
                1 < page.last[node] - page.first[node] <= _MOST_FIGURE_PARTS
                and len(page.whole(node).text) < _LONGEST_SPLIT_FIGURE
            ):
                yield page.whole(node)
        yield from (ref for ref in self._attributes_of(record) if len(ref.text) < _LONGEST_SEARCHED)

    def _in_texts(self, folded: str, record: Record) -> Iterator[Match]:
        page, texts = self.page, record.texts(self.page)
        position, limit = self._offsets[texts.start], self._offsets[texts.stop]
        for _ in range(_MOST_HITS):
            position = self._joined.find(folded, position, limit) if folded else -1
            if position < 0:
                return
            first = bisect_right(self._offsets, position) - 1
            last = bisect_right(self._offsets, position + len(folded) - 1) - 1
            ref = page.plainest(page.texts[first])
            if last > first:
                ref = page.whole(page.common_ancestor(ref.node, page.texts[last].node))
            if last == first or len(ref.text) < 2 * len(folded) + _SLACK:
                match = _match_at(ref, position - self._offsets[ref.at], folded)
                if match and _stands_alone(ref.text, match.start, match.stop):
                    yield match
            position += 1


def _numbers_of(ref: TextRef) -> Iterator[tuple[Decimal, Match]]:
    """Every number that a string can be read to hold."""
    tokens = numbers_in(ref.text)
    for token in tokens:
        whole = len(tokens) == 1 and len(ref.text) <= _LONGEST_FIGURE
        text, match = (ref.text, Match.of(ref)) if whole else (token[0], Match(ref, *token.span()))
        marks = (".", ",") if "." in token[0] or "," in token[0] else ("",)
        read = {number for mark in marks if (number := read_number(text, mark)) is not None}
        yield from ((number, match) for number in read | {number * magnitude(text) for number in read})


def _dates_of(page: PageTree, ref: TextRef) -> Iterator[tuple[date, Match]]:
    """Every day that a string can be read to hold."""
    for token in re.finditer(DATE, ref.text):
        language = language_of(page.elements[ref.node])
        days = {moment.date() for order in (True, False) if (moment := read_date(token[0], order, language))}
        yield from ((day, Match(ref, *token.span())) for day in days)


def _in_node_order(index: dict[str, list[TextRef]]) -> dict[str, list[TextRef]]:
    for refs in index.values():
        refs.sort(key=lambda ref: ref.node)
    return index


def _match_at(ref: TextRef, offset: int, folded: str) -> Match | None:
    """The span of a reference that begins at an offset into its folded text."""
    if fold(ref.text) == folded:
        return Match.of(ref)
    ends = list(accumulate(len(fold(char)) for char in ref.text))
    start, stop = bisect_right(ends, offset), bisect_left(ends, offset + len(folded)) + 1
    return Match(ref, start, stop) if fold(collapse(ref.text[start:stop])) == folded else None


def _stands_alone(text: str, start: int, stop: int) -> bool:
    """Whether a span splits no word or number. Scripts without case have no spaces to go by."""

    def joined(at: int) -> bool:
        if not 0 < at < len(text):
            return False
        left, right = text[at - 1], text[at]
        cased = left.lower() != left.upper() and right.lower() != right.upper()
        return cased or (left.isdigit() and right.isdigit())

    return not joined(start) and not joined(stop)
