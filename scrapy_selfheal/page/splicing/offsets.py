"""Where each event of a page's tree stands in its source.

libxml2 says where the start tags are. The source between two of them is read only when an edit is near.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from lxml import etree

from ..limits import CannotSplice
from ..tree import parse, top_elements
from .events import COMMENT, END, START, FlatTree
from .parser_rules import ESCAPABLE, RAW, TEXT, end_tag_closes, is_void
from .spelling import read
from .start_tags import is_self_closing
from .tag_syntax import END_TAG, MARKUP, START_TAG

_OFFSET = "selfheal-offset"
# What may open a start tag. In a script or a comment, it does not stop in the middle of '</script' or '-->'.
_TAG_OPENING = re.compile(r"<[A-Za-z][^ \t\n\f\r/><]*(?:</?[^ \t\n\f\r/><]*)*(?<![-!])")
_SKIPPED = " \t\n\f\r\ufeff"  # where no text can stand, the parser passes over these

Span = tuple[int, int]


class SourceMap:
    """An implied tag has no characters. What the parser ignores, such as a stray end tag, stands between events."""

    def __init__(self, html: str) -> None:
        self.html, self.tree = html, FlatTree(parse(html))
        # The parser gets the text stripped and without NULs. The private offsets count in that text.
        stripped = html.strip()
        self._parsed = stripped.replace("\0", "")
        self._margin = len(html) - len(html.lstrip())
        self._nuls = [nul.start() - count for count, nul in enumerate(re.finditer("\0", stripped))]
        self._spans: dict[int, Span] = {}

    def start(self, index: int) -> int:
        """The offset of an event. Past the last one, that of the white space at the end of the page."""
        offset = self._start(index)
        return self._margin + offset + bisect_right(self._nuls, offset)

    def stop(self, index: int) -> int:
        start, stop = self._span(index)
        return self.start(index) if start == stop else self._margin + stop + bisect_left(self._nuls, stop)

    def of(self, index: int) -> str:
        """The source of an event."""
        return self.html[self.start(index) : self.stop(index)]

    def ignored_after(self, index: int) -> str:
        return self.html[self.stop(index) : self.start(index + 1)]

    def _start(self, index: int) -> int:
        if index == len(self.tree):
            return len(self._parsed)
        offset = self._tag_offsets.get(index)
        return self._span(index)[0] if offset is None else offset

    @cached_property
    def _tag_offsets(self) -> dict[int, int]:
        """By event, the offsets of the start tags that are not implied.

        All that looks like a start tag gets its offset as an attribute. The parser then shows which are real.
        """
        marked = parse(_TAG_OPENING.sub(lambda opening: f"{opening[0]} {_OFFSET}={opening.start()} ", self._parsed))
        offsets = [element.get(_OFFSET) for top in top_elements(marked) for element in top.iter(etree.Element)]
        starts = [index for index, (kind, _, _) in enumerate(self.tree.events) if kind == START]
        if len(offsets) != len(starts):
            raise CannotSplice("the page's tags cannot be found in its source")
        pairs = zip(starts, offsets, strict=True)
        return {index: int(offset) for index, offset in pairs if offset and offset.isdecimal()}

    @cached_property
    def _tagged(self) -> list[int]:
        """The events that have a start tag, and then the end of the page."""
        return [*self._tag_offsets, len(self.tree)]

    def _span(self, index: int) -> Span:
        if index not in self._spans:
            if index in self._tag_offsets:
                self._read_start_tag(index)
            else:
                self._read_gap(index)
        return self._spans[index]

    def _read_start_tag(self, index: int) -> None:
        start, limit = self._tag_offsets[index], self._start(self._tagged[bisect_right(self._tagged, index)])
        tag = START_TAG.match(self._parsed, start, limit)
        if tag is None:
            raise CannotSplice("the page's tags cannot be found in its source")
        self._spans[index] = tag.span()

    def _read_gap(self, index: int) -> None:
        """Find all the events between the start tags before and after this event."""
        place = bisect_left(self._tagged, index)
        first, position = 0, 0
        if place:
            start_tag = self._tagged[place - 1]
            tag_start, position = self._span(start_tag)
            first = start_tag + 1
            if is_void(self.tree.tag(start_tag)) or is_self_closing(self._parsed[tag_start:position]):
                self._spans[first] = (position, position)
                first += 1
        last = self._tagged[place]
        gap = _Gap(self.tree, range(first, last), self._parsed, position)
        self._spans.update(gap.spans_up_to(self._start(last)))


class _Gap:
    """Matches the source between two start tags with the events that the parser made of it.

    What fits no event counts as ignored. If that is wrong and matters, the check of the spliced page shows it.
    """

    def __init__(self, tree: FlatTree, events: range, source: str, position: int) -> None:
        self._tree, self._source, self._position = tree, source, position
        self._next, self._limit = events.start, events.stop
        self._matched = 0  # characters of the next event, if it is a text that ignored mark-up interrupts
        self._spans: dict[int, Span] = {}
        self._is_last = events.stop == len(tree)
        self._last_stop = position

    def spans_up_to(self, stop: int) -> dict[int, Span]:
        if self._next < self._limit and self._tree.kind(self._next) in (RAW, ESCAPABLE):
            self._match_text_without_tags(stop)
        for markup in MARKUP.finditer(self._source, self._position, stop):
            self._match_text(markup.start())
            if end_tag := END_TAG.match(markup[0]):
                self._match_end_tag(end_tag["name"].lower(), markup.span())
            elif not markup[0][1].isalpha():
                self._match_comment(markup)
            self._position = markup.end()
        self._match_text(stop)
        # What is added at the end of a page must stand before a tag that is cut off there.
        self._imply_up_to(self._limit, self._last_stop if self._is_last else stop)
        return self._spans

    def _match_text_without_tags(self, stop: int) -> None:
        kind, text, _ = self._tree.events[self._next]
        if self._source.startswith(text + "</", self._position):
            length = len(text)
        else:
            length = sum(map(len, read(self._source[self._position : stop], kind).spellings[: len(text)]))
        self._place(self._next, (self._position, self._position + length))
        self._position += length

    def _match_text(self, stop: int) -> None:
        """The characters up to an offset may be part of a text, or several texts with implied tags between them."""
        while self._position < stop:
            index = self._next_that_is_no_tag()
            if index == self._limit or self._tree.kind(index) != TEXT:
                return
            source = self._source[self._position : stop]
            given, spellings = read(source, TEXT)
            wanted = self._tree.text(index)[self._matched : self._matched + len(given)]
            if given.startswith(wanted):
                length = len(source) if given == wanted else sum(map(len, spellings[: len(wanted)]))
                self._add_to_text(index, len(wanted), length)
            elif skipped := len(source) - len(source.lstrip(_SKIPPED)):
                self._position += skipped
            else:
                return

    def _add_to_text(self, index: int, characters: int, length: int) -> None:
        start = self._spans[index][0] if index in self._spans else self._position
        self._position += length
        self._place(index, (start, self._position))
        self._matched += characters
        if self._matched < len(self._tree.text(index)):
            self._next = index
        else:
            self._matched = 0

    def _match_comment(self, markup: re.Match[str]) -> None:
        index = self._next_that_is_no_tag()
        if index == self._limit or self._tree.kind(index) != COMMENT:
            return
        first_word = "".join(self._tree.text(index).split(maxsplit=1)[:1])
        if first_word in markup[0]:
            self._place(index, markup.span())

    def _match_end_tag(self, name: str, span: Span) -> None:
        for index in range(self._next, self._limit):
            kind, tag, _ = self._tree.events[index]
            if kind == END and tag == name:
                self._place(index, span)
                return
            if kind != END or not end_tag_closes(name, tag):
                return

    def _next_that_is_no_tag(self) -> int:
        index = self._next
        while index < self._limit and self._tree.kind(index) in (START, END):
            index += 1
        return index

    def _place(self, index: int, span: Span) -> None:
        self._imply_up_to(index, span[0])
        self._spans[index] = span
        self._next, self._last_stop = index + 1, span[1]

    def _imply_up_to(self, limit: int, offset: int) -> None:
        for index in range(self._next, limit):
            self._spans.setdefault(index, (offset, offset))
