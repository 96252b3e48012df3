"""Splices the edits that were made to a tree into the source of its page."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import pairwise

from ..limits import CannotSplice
from ..tree import FRAME, NOT_XML, Element, parse
from .events import COMMENT, END, NOWHERE, START, TEXT_KINDS, Event, FlatTree
from .offsets import SourceMap
from .parser_rules import TEXT, end_tag_closes, is_void, start_tag_closes
from .shortcut import spliced_quickly
from .spelling import respell
from .start_tags import edited_start_tag, is_self_closing, new_start_tag, usual_quote, without_closing_slash
from .tag_syntax import END_TAG, MARKUP
from .tree_diff import origins_of


def spliced_html(root: Element, original: str) -> str:
    """Source that parses to an edited tree, and otherwise is the original. Raises `CannotSplice`."""
    return spliced_quickly(root, original) or _spliced_in_general(root, original)


def _spliced_in_general(root: Element, original: str) -> str:
    source, edited = SourceMap(original), FlatTree(root)
    if edited.events == source.tree.events:
        return original
    origins, quote = origins_of(edited, source.tree), usual_quote(original)
    # Mending changes source that no edit has touched, so it is the second try.
    for mends in (False, True):
        html = _Splice(source, edited, origins, quote, mends).html()
        difference = first_difference(edited, FlatTree(parse(html)))
        if not difference:
            return html
    raise CannotSplice(f"the edited page would be parsed otherwise, {difference}")


def first_difference(wanted: FlatTree, given: FlatTree) -> str:
    """Words for where two trees begin to differ, or '' if they do not."""
    if wanted.events == given.events:
        return ""
    for index, (one, other) in enumerate(zip(wanted.events, given.events, strict=False)):
        if one != other and _comparable(one) != _comparable(other):
            element = index if wanted.kind(index) in (START, END) else wanted.parent[index]
            return f"from a <{wanted.tag(element)}> on"
    return "" if len(wanted) == len(given) else "at its end"


def _comparable(event: Event) -> object:
    """The source keeps its order of attributes, and the control characters that an edit had to turn into spaces."""
    kind, characters, attributes = event
    return kind, NOT_XML.sub(" ", characters), {name: NOT_XML.sub(" ", value) for name, value in attributes}


class _Splice:
    """Copies the source of each run of events that still follow each other, and writes what is new or changed.

    An edit can give a missing or a stray tag another meaning. With `mends`, implied start tags beside an edit are
    written out, a page that now ends in white space gets an end tag, and stray end tags that would now close an
    element are dropped.
    """

    def __init__(self, source: SourceMap, edited: FlatTree, origins: list[int], quote: str, mends: bool) -> None:
        self._source, self._old, self._new = source, source.tree, edited
        self._origins, self._quote, self._mends = origins, quote, mends
        self._kept = set(origins)
        self._edited_start_tag = cache(partial(edited_start_tag, page_quote=quote))  # records repeat their edits
        self._written: dict[int, str] = {}  # by new event, where its source may not be that of its origin
        self._changed: list[int] = []  # the new events that have no origin, or differ from it
        self._seams: set[int] = set()  # those that have a new predecessor, or a new name

    def html(self) -> str:
        self._find_changes()
        self._find_new_neighbours()
        self._write_texts_and_comments()
        before_seams = (seam - 1 for seam in self._seams if seam)
        for index in {*self._changed, *self._seams, *before_seams}:
            if self._new.kind(index) == START:
                self._written[index] = self._start_tag(index)
        for ends in self._ends_at_seams():
            self._write_end_tags(ends)
        pieces = self._mended_pieces() if self._mends else self._pieces()
        original, first, last = self._source.html, self._source.start(0), self._source.start(len(self._old))
        return original[:first] + "".join(pieces) + original[last:]

    def _find_changes(self) -> None:
        old_events = self._old.events
        for index, (origin, event) in enumerate(zip(self._origins, self._new.events, strict=True)):
            if origin == NOWHERE or event != old_events[origin]:
                self._changed.append(index)
                if origin == NOWHERE or self._new.tag(index) != self._old.tag(origin):
                    self._seams.add(index)

    def _find_new_neighbours(self) -> None:
        for index, (previous, origin) in enumerate(pairwise(self._origins), 1):
            if previous == NOWHERE or origin != previous + 1:
                self._seams.add(index)
        if self._mends and self._ends_in_space():
            self._seams.add(len(self._new))

    def _ends_in_space(self) -> bool:
        """The parser is not given the white space at the end of a page, unless a tag follows it."""
        last = len(self._new) - 1
        while self._new.kind(last) == END:
            last -= 1
        return self._new.kind(last) in TEXT_KINDS and self._new.text(last)[-1].isspace()

    # Putting the page together

    def _pieces(self) -> Iterator[str]:
        source = self._source
        position = None  # up to which the present run has been copied
        for index, (origin, next_origin) in enumerate(pairwise([*self._origins, NOWHERE])):
            if origin == NOWHERE:
                yield self._written[index]
                continue
            if position is None:
                yield self._ignored_before(origin)
                position = source.start(origin)
            if index in self._written:
                yield source.html[position : source.start(origin)] + self._written[index]
                position = source.stop(origin)
            if next_origin != origin + 1:
                yield source.html[position : source.start(origin + 1)]
                position = None

    def _ignored_before(self, origin: int) -> str:
        """What the parser ignored among the events that are gone right before an old one. No edit has touched it."""
        first = origin
        while first and first - 1 not in self._kept:
            first -= 1
        return "".join(map(self._source.ignored_after, range(first, origin)))

    def _mended_pieces(self) -> Iterator[str]:
        """The source event by event, without the stray end tags that would now close an element."""
        innermost = NOWHERE  # the element that is open
        for index, origin in enumerate(self._origins):
            kind = self._new.kind(index)
            if origin != NOWHERE:
                yield self._without_closing_tags(self._ignored_before(origin), innermost)
            piece = self._written[index] if index in self._written else self._source.of(origin)
            yield self._without_closing_tags(piece, innermost) if kind == TEXT else piece
            innermost = index if kind == START else self._new.parent[index]
            if origin != NOWHERE:
                yield self._without_closing_tags(self._source.ignored_after(origin), innermost)

    def _without_closing_tags(self, piece: str, innermost: int) -> str:
        def unless_closing(markup: re.Match[str]) -> str:
            end_tag = END_TAG.match(markup[0])
            return "" if end_tag and self._would_close(end_tag["name"].lower(), innermost) else markup[0]

        return MARKUP.sub(unless_closing, piece)

    def _would_close(self, end_tag: str, element: int) -> bool:
        """Whether an end tag would close an element, or one around it."""
        if end_tag in FRAME:
            return False  # the parser ignores one for each start tag of the frame that was out of place
        while element != NOWHERE:
            tag = self._new.tag(element)
            if tag == end_tag:
                return True
            if not end_tag_closes(end_tag, tag):
                return False
            element = self._new.parent[element]
        return False

    # Texts and comments

    def _write_texts_and_comments(self) -> None:
        """Edits change, join and split texts. So all the new ones together are spelled after all that are gone."""
        to_respell = defaultdict(list)
        for index in self._changed:
            kind, text, _ = self._new.events[index]
            if kind == COMMENT:
                self._written[index] = self._copy(index) or f"<!--{text}-->"
            elif kind not in TEXT_KINDS:
                continue
            elif self._origins[self._new.parent[index]] == NOWHERE and (copied := self._copy(index)):
                self._written[index] = copied
            else:
                to_respell[kind].append(index)
        for kind, indexes in to_respell.items():
            self._respell(indexes, kind)

    def _respell(self, indexes: list[int], kind: str) -> None:
        gone = [self._source.of(index) for index in self._gone if self._old.kind(index) == kind]
        sources = respell(gone, [self._new.text(index) for index in indexes], kind)
        self._written.update(zip(indexes, sources, strict=True))

    @cached_property
    def _gone(self) -> list[int]:
        return sorted(set(range(len(self._old))) - self._kept)

    def _copy(self, index: int) -> str:
        """The source of the nearest old event that is the same as a new one, as for a cell that is repeated; or ''."""
        places = self._old_places.get(self._new.events[index])
        if not places:
            return ""
        here = self._latest_origins[index]
        after = bisect_left(places, here)
        return self._source.of(min(places[max(after - 1, 0) : after + 1], key=lambda place: abs(place - here)))

    @cached_property
    def _old_places(self) -> dict[Event, list[int]]:
        wanted = {event for event, origin in zip(self._new.events, self._origins, strict=True) if origin == NOWHERE}
        places = defaultdict(list)
        for index, event in enumerate(self._old.events):
            if event in wanted:
                places[event].append(index)
        return places

    @cached_property
    def _latest_origins(self) -> list[int]:
        """For each new event, the origin of the last one up to it that has one."""
        latest = [0]
        for origin in self._origins:
            latest.append(latest[-1] if origin == NOWHERE else origin)
        return latest[1:]

    # Tags

    def _start_tag(self, index: int) -> str:
        origin, event = self._origins[index], self._new.events[index]
        _, tag, attributes = event
        source = self._copy(index) if origin == NOWHERE else self._source.of(origin)
        is_unchanged = origin != NOWHERE and event == self._old.events[origin]
        if not source:
            return "" if is_unchanged and not self._mends else new_start_tag(tag, attributes, self._quote)
        if origin != NOWHERE and not is_unchanged:
            source = self._edited_start_tag(source, self._old.events[origin], event)
        if is_self_closing(source) and not self._may_close_itself(index):
            return without_closing_slash(source)
        return source

    def _may_close_itself(self, index: int) -> bool:
        origin, tag = self._origins[index], self._new.tag(index)
        if is_void(tag):
            return True
        is_empty = self._new.kind(index + 1) == END
        return is_empty and origin != NOWHERE and tag == self._old.tag(origin)

    def _ends_at_seams(self) -> Iterator[range]:
        """Each run of ends that has a seam in it or right after it."""
        stop = 0
        for seam in sorted(self._seams):
            if seam <= stop:
                continue
            first = stop = seam
            while self._new.kind(first - 1) == END:
                first -= 1
            while self._new.kind(stop) == END:
                stop += 1
            yield range(first, stop)

    def _write_end_tags(self, ends: range) -> None:
        """An end tag that the source leaves out stays out, as long as the next tag still ends the element."""
        following = ends.stop  # the next event that is written
        is_as_before = True  # all up to that event
        for index in reversed(ends):
            is_as_before = is_as_before and index + 1 not in self._seams
            tag, end_tag = self._new.tag(index), self._end_tag(index)
            if end_tag is None:
                end_tag = "" if is_as_before or self._closes(following, tag) else f"</{tag}>"
            self._written[index] = end_tag
            if end_tag:
                following, is_as_before = index, False

    def _end_tag(self, index: int) -> str | None:
        """'' for an element that ends with its start tag, and None if the source leaves the end tag out."""
        origin, tag = self._origins[index], self._new.tag(index)
        if is_void(tag):
            return ""
        if origin == NOWHERE:
            return f"</{tag}>"
        source = self._source.of(origin)
        if tag != self._old.tag(origin):
            end_tag = END_TAG.match(source)
            return f"</{tag}{end_tag['rest'] if end_tag else '>'}"
        if source:
            return source
        if is_self_closing(self._source.of(self._old.other_end[origin])):
            return "" if self._may_close_itself(self._new.other_end[index]) else f"</{tag}>"
        return None

    def _closes(self, index: int, open_tag: str) -> bool:
        """Whether a new event ends an element that is still open."""
        if index == len(self._new):
            return index not in self._seams
        kind, tag, _ = self._new.events[index]
        if kind == START:
            return start_tag_closes(tag, open_tag)
        return kind == END and tag != open_tag and end_tag_closes(tag, open_tag)
