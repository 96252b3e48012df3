"""Learns where the pieces of a read's old texts now stand, once no one place has such a text whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from ..page.text import DIGITS, collapse, spread
from ..page.tree import PageTree, TextRef
from ..values.parsing import shown_order
from ..values.pieces import Piece, Slot, TextForm
from . import proposals
from .agreement import OldValues
from .composing import has_other_words, pieces_of, shown, take, text_at, wordings
from .lesson import Lesson
from .model import Composition, PiecePlace, Place
from .old_texts import edges_of, meanings_of
from .pages import Cases, ScopeCase
from .rewriting import RewritingLearner, TextPair

_SEEDS = 3  # known records in which a piece is looked for
_PLACES = 4  # of each
_MOST_TRIED = 60  # proposals for one piece
_MOST_TEXTS = 8  # of an element whose whole text may hold a piece
_NEAR = 8  # texts from the date, within which a time or an amount is of the same thing
_LONGEST_GROUP = 1000  # texts between a heading and its last record
_RANGE = 2  # pieces of one kind in a text. Among more, a position says nothing of the next page
_SHORT = 3  # characters of a title that may be in any other by chance
_ORDERS = ("13/01/2000", "01/13/2000")  # that show the order of day and month


class _Known(NamedTuple):
    """A known record, with one piece of its old text."""

    case: ScopeCase
    piece: Piece


class _Rival(NamedTuple):
    place: PiecePlace
    right: int  # known records to which it gives their old piece


class PieceLearner:
    """For one read whose old texts have a `form`. `name` has the words by which a good path would go."""

    def __init__(self, lesson: Lesson, values: OldValues, form: TextForm, name: str) -> None:
        self._lesson, self._values, self._form, self._name = lesson, values, form, name
        self._anchors: dict[int, int] = {}  # by the id of a case, the text at which its first piece was found
        split = filter(None, (form.split(collapse(text)) for text in values.texts))
        self._old_pieces = list(zip(*split, strict=True))  # by slot

    def place(self, cases: Cases) -> Place | None:
        """One that puts the text together. None unless most known records have each piece in one place."""
        slots = self._form.slots
        split = [
            (case, pieces) for case, olds in cases if olds and (pieces := self._form.split(collapse(olds[0].text)))
        ]
        order = sorted(range(len(slots)), key=lambda n: ("date", "time", "amount", "title").index(slots[n].kind))
        places: dict[int, PiecePlace] = {}
        for n in order:
            alike = [place for other, place in places.items() if slots[other].kind == slots[n].kind]
            place = self._place_of(n, [_Known(case, pieces[n]) for case, pieces in split], alike)
            if place is None:
                return None
            places[n] = place
        composition = Composition(self._form, [places[n] for n in sorted(places)], edges_of(self._values.texts))
        return Place(places[order[0]].xpath, places[order[0]].up, composition=composition)

    def _place_of(self, n: int, known: Sequence[_Known], others: Sequence[PiecePlace]) -> PiecePlace | None:
        """The one that gives most records their old piece for slot `n`; of equals, the one with the least beside it.

        None is among the `others`, those of earlier slots: an end that equals its start is no reason to copy that.
        """
        slot = self._form.slots[n]
        by_texts: dict[tuple[str, ...], PiecePlace] = {}
        for plain in self._proposed(slot, known):
            self._lesson.check_time()
            by_texts.setdefault(tuple(text_at(plain, case.scopes) for case, _ in known), plain)
        rivals = [
            _Rival(place, sum(_gives(slot, place, text, old) for text, (_, old) in zip(texts, known, strict=True)))
            for texts, plain in by_texts.items()
            for place in self._readings(n, plain, known, texts)
            if place not in others
        ]
        best = max(rivals, key=lambda rival: (rival.right, -rival.place.among, rival.place.is_alone), default=None)
        return best.place if best and 2 * best.right > len(known) else None

    def _proposed(self, slot: Slot, known: Sequence[_Known]) -> list[PiecePlace]:
        """In a list, none goes by the whole page: that would give all records the heading of the known ones."""
        seeds = spread(list({old.piece.text: old for old in known}.values()), _SEEDS)
        found = [(case, ref) for case, piece in seeds for ref in self._strings_with(slot, case, piece)]
        proposed = proposals.for_strings(self._values, found, self._name)
        is_in_list = any(not case.is_whole_page for case, _ in known)
        kept = [proposal for proposal in proposed if not (is_in_list and proposal.xpath.startswith(("/", "(/")))]
        return [PiecePlace(proposal.xpath, proposal.up) for proposal in kept[:_MOST_TRIED]]

    def _strings_with(self, slot: Slot, case: ScopeCase, piece: Piece) -> list[TextRef]:
        """Those that hold a piece, in its record or before that as a heading is. The nearest and likest come first."""
        tree = case.page.tree
        record = tree.index[case.record]
        start, end = tree.first[record], tree.last[record]
        anchor = self._anchors.get(id(case))
        if anchor is None:
            anchor = start
        elif case.is_whole_page and slot.kind != "title":
            start, end = max(anchor - _NEAR, 0), min(anchor + _NEAR, end)
        before = range(0) if case.is_whole_page else range(max(start - _LONGEST_GROUP, 0), start)
        strings = dict.fromkeys([*_strings(tree, range(start, end), record), *_strings(tree, before, 0)])
        refs = sorted(
            (ref for ref in strings if _holds(ref.text, piece)),
            key=lambda ref: (not _is_the_title(ref.text, piece), ref.at < start, abs(ref.at - anchor)),
        )
        if refs:
            self._anchors.setdefault(id(case), refs[0].at)
        return refs[:_PLACES]

    def _readings(
        self, n: int, plain: PiecePlace, known: Sequence[_Known], texts: Sequence[str]
    ) -> Iterator[PiecePlace]:
        """The ways to take a piece from the texts at a place, the simplest first."""
        kind = self._form.slots[n].kind
        among = max(len(pieces_of(text, kind)) for text in texts)
        places = [replace(plain, position=position, among=among) for position in range(among)]
        if kind == "title":
            for place in places:
                yield from self._respelt(n, place, known, texts)
        elif among <= _RANGE:
            is_alone = 2 * sum(map(has_other_words, texts)) < len(texts)
            for place, example in product(places, _examples(texts, kind)):
                yield replace(place, is_alone=is_alone, example=example)

    def _respelt(
        self, n: int, place: PiecePlace, known: Sequence[_Known], texts: Sequence[str]
    ) -> Iterator[PiecePlace]:
        """A title as it is; in other case or between other words; or as the old pages spelt the same words."""
        yield place
        olds = [piece.text for piece in self._old_pieces[n]]
        pairs = [
            TextPair(old.text, new.text, "")
            for (_, old), text in zip(known, texts, strict=True)
            for new in pieces_of(text, "title")[place.position : place.position + 1]
        ]
        if len(set(olds)) > 1:  # or else any of its words may be a value
            yield replace(place, rewriting=RewritingLearner(olds, False, (), ()).learn(pairs))
        if 2 * len(set(olds)) <= len(olds):  # they name groups, and no records
            yield replace(place, spellings={wordings(old)[0]: old for old, _ in Counter(olds).most_common()[::-1]})


def _gives(slot: Slot, place: PiecePlace, text: str, old: Piece) -> bool:
    taken = take(slot, place, text)
    return taken is not None and slot.write(*taken) == old.text


def _strings(tree: PageTree, indexes: range, record: int) -> Iterator[TextRef]:
    """Each of some texts; and the short elements in a record that start with it, as a date may be in several."""
    for at in indexes:
        text = tree.texts[at]
        if tree.boilerplate[text.node] and not tree.boilerplate[record]:
            continue
        yield tree.plainest(text)
        for node in tree.ancestors(text.node, 2):
            if node >= record and tree.first[node] == at and tree.last[node] - at <= _MOST_TEXTS:
                yield tree.whole(node)._replace(text=shown(tree.elements[node]))


def _is_the_title(text: str, piece: Piece) -> bool:
    return piece.kind == "title" and wordings(piece.text)[0] in wordings(text)


def _holds(text: str, piece: Piece) -> bool:
    """Whether a text may have a piece, however it is written."""
    if piece.kind != "title":
        found = pieces_of(text, piece.kind) if DIGITS.search(text) else []
        return any(meanings_of(piece) & meanings_of(other) for other in found)
    old = wordings(piece.text)[0]
    pairs = (sorted((old, new), key=len) for other in pieces_of(text, "title") for new in wordings(other.text))
    return any(
        short == long or (short in long and 2 * len(short) > max(len(long), 2 * _SHORT)) for short, long in pairs
    )


def _examples(texts: Sequence[str], kind: str) -> list[str]:
    """Texts that may show how to read those at a place: the order of day and month, or a clock with 24 hours."""
    if kind == "time":
        clocks = (piece.clock for text in texts for piece in pieces_of(text, "time") if piece.clock)
        return ["13:00" if any(clock.shows_all_hours for clock in clocks) else ""]
    order = shown_order(texts) if kind == "date" else None
    return ["", *_ORDERS] if order is None else [_ORDERS[not order]]
