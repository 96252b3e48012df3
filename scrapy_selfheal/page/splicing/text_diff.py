"""What an edited text has kept of the old one. It takes linear time and follows moves, which difflib does not."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from .events import NOWHERE
from .pairing import Pairing, Side, anywhere, pair_after, pair_before

_LINES = re.compile(r"[^<>\n]+|.", re.DOTALL)  # and the tags and texts of mark-up
_PHRASES = re.compile(r"""[^<>\s"',]+|.""", re.DOTALL)
_WORDS = re.compile(r"[0-9A-Za-z]+|.", re.DOTALL)
_CHARACTERS = re.compile(r".", re.DOTALL)


class Kept(NamedTuple):
    old_start: int
    new_start: int
    length: int


class _Pieces:
    """A text in pieces. A range that is known to be kept is one piece, whose content is the range itself."""

    def __init__(self, text: str, kept_by_start: Iterable[tuple[int, Kept]], cut: re.Pattern[str]) -> None:
        self.contents: list[Hashable] = []
        self.offsets = [0]  # of each piece, and then of the end
        self.places: dict[Kept, int] = {}
        for start, kept in sorted(kept_by_start):
            self._add(cut.findall(text, self.offsets[-1], start))
            self.places[kept] = len(self.contents)
            self.contents.append(kept)
            self.offsets.append(start + kept.length)
        self._add(cut.findall(text, self.offsets[-1]))

    def _add(self, pieces: list[str]) -> None:
        self.contents += pieces
        for piece in pieces:
            self.offsets.append(self.offsets[-1] + len(piece))


def kept_ranges(old_text: str, new_text: str) -> list[Kept]:
    """In the order of the new text. What is not found again in large pieces is cut into smaller ones."""
    ranges: list[Kept] = []
    for cut in (_LINES, _PHRASES, _WORDS, _CHARACTERS):
        old = _Pieces(old_text, ((kept.old_start, kept) for kept in ranges), cut)
        new = _Pieces(new_text, ((kept.new_start, kept) for kept in ranges), cut)
        pairing = Pairing(Side(old.contents), Side(new.contents))
        for kept in ranges:
            pairing.join(old.places[kept], new.places[kept])
        if cut is not _CHARACTERS:  # a letter that is there once says nothing
            pairing.join_unique()
        pairing.join_neighbours()
        if cut is _WORDS:
            _join_in_order(pairing)
        ranges = _ranges(pairing.new.pair, old, new)
    return ranges


def _join_in_order(pairing: Pairing) -> None:
    for only_as_many in (True, False):
        for where in (pair_before, pair_after, anywhere):
            pairing.join_same(where, only_as_many)


def _ranges(old_pieces: list[int], old: _Pieces, new: _Pieces) -> list[Kept]:
    """`old_pieces` has the index of each new piece among the old ones. Those that follow each other make one range."""
    ranges = []
    first = 0
    for index, old_index in enumerate(old_pieces):
        if old_index == NOWHERE:
            first = index + 1
        elif old_pieces[index + 1 : index + 2] != [old_index + 1]:
            length = new.offsets[index + 1] - new.offsets[first]
            ranges.append(Kept(old.offsets[old_pieces[first]], new.offsets[first], length))
            first = index + 1
    return ranges
