"""Splices the usual edits quickly: tags and texts that are changed where they stand, and elements that are added.

It gives up where anything has moved or gone, or where the source leaves out a tag beside an edit.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from html import unescape
from itertools import pairwise
from typing import NamedTuple

from ..tree import Element, parse
from .events import NOWHERE
from .parser_rules import TEXT, content_of
from .spelling import respell
from .start_tags import edited_start_tag, new_start_tag, usual_quote
from .tag_lists import NO_ELEMENT, TagList, places_in_source, start_event, tags_of_source, tags_of_xml, xml_of

_CONTROL_CHARACTER = "&#xFFFD;"  # libxml2 writes them all so, which hides what they are
_NAMES = ("class", "id")  # the attributes that a renaming changes


class _Unusual(Exception):
    """The edits need the general way."""


def spliced_quickly(root: Element, original: str) -> str | None:
    """Source that parses to an edited tree, and otherwise is the original; or None if the edits are unusual."""
    old_xml, new_xml = xml_of(parse(original)), xml_of(root)
    if _CONTROL_CHARACTER in old_xml:
        return None
    if new_xml == old_xml:
        return original
    old, new = tags_of_xml(old_xml), tags_of_xml(new_xml)
    try:
        html = _Writer(original, old, new).html(_origins(old, new))
    except _Unusual:
        return None
    return html if xml_of(parse(html)) == new_xml else None


def _origins(old: TagList, new: TagList) -> list[int]:
    """For each new tag, the index of the old one, or NOWHERE. Every old tag is there, and in its order."""
    if len(new.tags) == len(old.tags):
        return list(range(len(old.tags)))
    try:
        origins = _origins_among_additions(old, new)
    except IndexError:  # the old tags, or the open elements, have run out
        raise _Unusual from None
    if origins[-1] != len(old.tags) - 1:
        raise _Unusual
    return origins


def _origins_among_additions(old: TagList, new: TagList) -> list[int]:
    additions = _Additions(old, new)
    origins: list[int] = []
    are_added: list[bool] = []  # of the open elements
    origin = 0
    for index, (tag, name) in enumerate(zip(new.tags, new.names, strict=True)):
        if tag[1] == "/":
            is_added = are_added.pop()
        else:
            is_added = tag != old.tags[origin] and additions.has(index, origin)
            if name != NO_ELEMENT and tag[-2] != "/":
                are_added.append(is_added)
        if is_added:
            origins.append(NOWHERE)
        elif name == old.names[origin]:
            origins.append(origin)
            origin += 1
        else:
            raise _Unusual
    return origins


class _Additions:
    """Tells an added start tag from an old one that was edited."""

    def __init__(self, old: TagList, new: TagList) -> None:
        self._old, self._new = old, new
        self._added_names = Counter(new.names) - Counter(old.names)
        self._old_counts, self._new_counts = Counter(old.tags), Counter(new.tags)

    def has(self, index: int, origin: int) -> bool:
        """Whether a new start tag was added, given the other old tag that is due in its place."""
        old, new = self._old, self._new
        name, old_tag = new.names[index], old.tags[origin]
        if name not in self._added_names:
            return False
        if name != old.names[origin] or self._new_counts[old_tag] >= self._old_counts[old_tag]:
            return True
        if new.texts[index] == old.texts[origin] and _without_names(new.tags[index]) == _without_names(old_tag):
            return False
        raise _Unusual


def _without_names(xml_tag: str) -> list[tuple[str, str]]:
    _, _, attributes = start_event(xml_tag, "")
    return [(name, value) for name, value in attributes if name not in _NAMES]


class _Gap(NamedTuple):
    """What stands between an old tag and the next, where that has changed."""

    origin: int  # the old tag
    indexes: range  # the same tag among the new ones, and those that were added after it


class _Writer:
    """Changes only those pieces of a source whose tags or texts differ between two trees."""

    def __init__(self, original: str, old: TagList, new: TagList) -> None:
        self._original, self._old, self._new = original, old, new
        self._source = tags_of_source(original)
        places = places_in_source(old.names, self._source.names)
        if places is None:
            raise _Unusual
        self._places = [*places, NOWHERE]
        self._pieces = [""] * (2 * len(self._source.tags))  # each tag, and then its text
        self._pieces[::2], self._pieces[1::2] = self._source.tags, self._source.texts
        self._gone: set[str] = set()  # the start tags and texts that the edits took away
        self._come: set[str] = set()  # and those that they brought
        # Records repeat their edits.
        self._edited_tag, self._added_tag = cache(self._edit_tag), cache(self._add_tag)

    def html(self, origins: list[int]) -> str:
        old, new = self._old, self._new
        kept = [index for index, origin in enumerate(origins) if origin != NOWHERE]
        gaps = []
        for origin, (index, following) in enumerate(pairwise([*kept, len(origins)])):
            if new.tags[index] != old.tags[origin]:
                self._write_tag(origin, index)
            if following > index + 1 or new.texts[index] != old.texts[origin]:
                gaps.append(_Gap(origin, range(index, following)))
        self._write_gaps(gaps)
        if not self._gone.isdisjoint(self._come):  # it has moved, and must take its spelling along
            raise _Unusual
        return self._source.lead + "".join(self._pieces)

    def _piece_of(self, origin: int) -> int:
        """The index of an old tag among the pieces."""
        if self._places[origin] == NOWHERE:
            raise _Unusual
        return 2 * self._places[origin]

    def _pieces_after(self, origin: int) -> slice:
        """Between an old tag and the next: one text, unless the parser has ignored a tag there."""
        return slice(self._piece_of(origin) + 1, self._piece_of(origin + 1))

    def _write_gaps(self, gaps: list[_Gap]) -> None:
        texts = self._texts_in(gaps)
        for gap in gaps:
            pieces = self._pieces_after(gap.origin)
            emptied = [""] * (pieces.stop - pieces.start - 1)
            self._pieces[pieces] = ["".join(self._new_pieces(gap, texts)), *emptied]

    def _new_pieces(self, gap: _Gap, texts: dict[int, str]) -> Iterator[str]:
        yield texts.get(gap.indexes[0], "")
        for index in gap.indexes[1:]:
            yield self._added_tag(self._new.tags[index], self._new.names[index])
            yield texts.get(index, "")

    # Tags

    def _write_tag(self, origin: int, index: int) -> None:
        old, new, piece = self._old, self._new, self._piece_of(origin)
        self._pieces[piece] = self._edited_tag(
            self._pieces[piece], old.tags[origin], old.names[origin], new.tags[index], new.names[index]
        )

    def _edit_tag(self, source: str, old_tag: str, old_name: str, new_tag: str, new_name: str) -> str:
        if old_name.startswith("/") and new_name.startswith("/"):
            return f"<{new_name}{source[1 + len(old_name) :]}"
        if not (old_name[:1].isalpha() and new_name[:1].isalpha()):
            raise _Unusual
        self._gone.add(old_tag)
        self._come.add(new_tag)
        return edited_start_tag(source, start_event(old_tag, old_name), start_event(new_tag, new_name), self._quote)

    def _add_tag(self, tag: str, name: str) -> str:
        if name.startswith("/"):
            return tag
        if name == NO_ELEMENT:
            raise _Unusual
        self._come.add(tag)
        if (place := self._places_of_tags.get(tag, NOWHERE)) != NOWHERE:
            return self._source.tags[place]
        _, _, attributes = start_event(tag, name)
        return new_start_tag(name, attributes, self._quote)

    @cached_property
    def _quote(self) -> str:
        return usual_quote(self._original)

    @cached_property
    def _places_of_tags(self) -> dict[str, int]:
        return dict(zip(self._old.tags, self._places, strict=False))

    # Texts

    def _texts_in(self, gaps: list[_Gap]) -> dict[int, str]:
        """By new tag, the source of its text. Edits join and split texts, so the new are spelled after all the gone."""
        sources: dict[int, str] = {}
        gone, to_respell = defaultdict(list), defaultdict(list)  # by how the parser reads them
        for gap in gaps:
            holder = self._holder_of_old_text(gap)
            if holder is None:
                gone[_kind_of_text(self._old, gap.origin)].append(self._take_text(gap.origin))
            else:
                sources[holder] = "".join(self._pieces[self._pieces_after(gap.origin)])
            for index in self._holders_of_new_texts(gap, holder):
                if index > gap.indexes.start and (copied := self._copy(index)):
                    sources[index] = copied
                else:
                    to_respell[_kind_of_text(self._new, index)].append(index)
        for kind, indexes in to_respell.items():
            texts = [unescape(self._new.texts[index]) for index in indexes]
            sources.update(zip(indexes, respell(gone[kind], texts, kind), strict=True))
        return sources

    def _holder_of_old_text(self, gap: _Gap) -> int | None:
        """The new tag that a gap's old text now follows, if that is unchanged."""
        old_text = self._old.texts[gap.origin]
        return next((index for index in gap.indexes if self._new.texts[index] == old_text), None)

    def _holders_of_new_texts(self, gap: _Gap, holder_of_old: int | None) -> list[int]:
        holders = [index for index in gap.indexes if self._new.texts[index] and index != holder_of_old]
        self._come.update(self._new.texts[index] for index in holders)
        return holders

    def _take_text(self, origin: int) -> str:
        """The source of an old text that is gone. Nothing that the parser has ignored may go with it."""
        source, *ignored = self._pieces[self._pieces_after(origin)]
        text = self._old.texts[origin]
        if ignored or (source and not text):
            raise _Unusual
        self._gone.add(text)
        return source

    def _copy(self, index: int) -> str:
        """The source of an old text that is the same as an added one, as for a cell that is repeated; or ''."""
        origin = self._origins_of_texts.get(self._new.texts[index])
        if origin is None:
            return ""
        place = self._places[origin]
        is_one_piece = place != NOWHERE and self._places[origin + 1] == place + 1
        return self._source.texts[place] if is_one_piece else ""

    @cached_property
    def _origins_of_texts(self) -> dict[str, int]:
        return {text: origin for origin, text in enumerate(self._old.texts)}


def _kind_of_text(tags: TagList, index: int) -> str:
    name = tags.names[index]
    return content_of(name) if name[:1].isalpha() else TEXT
