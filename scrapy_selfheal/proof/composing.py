"""Puts a text together from pieces that a page of the new layout has in other places, or in longer texts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from lxml import etree

from ..page.text import collapse
from ..page.tree import Element, Source, whole_text
from ..reads.evaluator import is_node
from ..values.moments import other_words
from ..values.parsing import read_date, shown_order
from ..values.pieces import Piece, PieceKind, Slot, TextForm, gaps_around, pieces_in, title
from ..wrapper.rules import compiled
from .model import Composition, PiecePlace
from .rewriting import rewritten
from .sales import is_former

LONGEST_TEXT = 400  # characters, beyond which a text is prose, and its dates may be those of anything
_MARKS = " ,;:|·•@-–—/()"  # that set a title off from a date
_LINKING = re.compile(r"[\W_]*(?:[a-zà]{1,5}\b[\W_]*)?")  # marks, and at most one short word such as 'at'
_TEXTS = "descendant::text()[not(parent::script or parent::style)]"
_SHORTEST_PLURAL = 4  # letters


class Taken(NamedTuple):
    """A piece, with those that tell how it is to be read."""

    piece: Piece
    column: Sequence[Piece] = ()


def composed(composition: Composition, source: Source, scopes: Sequence[Element]) -> str | None:
    """The text as the old page had it, or None if any piece is missing. `source` holds its first piece."""
    form = composition.form
    if composition.places:
        places = zip(form.slots, composition.places, strict=True)
        found = [take(slot, place, text_at(place, scopes)) for slot, place in places]
    else:
        found = _first_line(form, shown(source))
    taken = list(filter(None, found))
    text = form.write([piece for piece, _ in taken], [column for _, column in taken])
    return text and composition.edges[0] + text + composition.edges[1]


def text_at(place: PiecePlace, scopes: Sequence[Element]) -> str:
    """That of the first node at a place which is no former value, or ''."""
    with suppress(etree.XPathError):
        sources = filter(is_node, compiled(place.xpath)(scopes[place.up]))
        return next((shown(source) for source in sources if whole_text(source).strip() and not is_former(source)), "")
    return ""


def shown(source: Source) -> str:
    """Without former values. Texts of two elements stay apart, as a date's and a time's must."""
    if isinstance(source, str):
        return collapse(str(source))
    return collapse(" ".join(text for text in compiled(_TEXTS)(source) if not is_former(text)))


@lru_cache(maxsize=4096)
def pieces_of(text: str, kind: PieceKind) -> list[Piece]:
    """Those of one kind. A text's titles are all of it, and then the words around its dates and times."""
    if not text or len(text) > LONGEST_TEXT:
        return []
    if kind != "title":
        return _of_kind(pieces_in(text), kind)
    moments = pieces_in(text, ("date", "time"))
    gaps = [gap.strip(_MARKS) for gap in gaps_around(moments, text) if moments and not _LINKING.fullmatch(gap)]
    return list(map(title, [text, *gaps]))


def take(slot: Slot, place: PiecePlace, text: str) -> Taken | None:
    """A slot's piece of the text at its place. None if that says more than known records did, as 'Cancelled'."""
    pieces = pieces_of(text, slot.kind)
    if not place.position < len(pieces) <= place.among:
        return None
    if slot.kind == "title":
        words = _as_spelt_before(place, pieces[place.position].text)
        return Taken(title(words)) if words else None
    if place.is_alone and has_other_words(text):
        return None
    return Taken(pieces[place.position], [*pieces, *pieces_of(place.example, slot.kind)])


def has_other_words(text: str) -> bool:
    """Whether a text says more than its dates, times and amounts."""
    return not all(map(_LINKING.fullmatch, gaps_around(pieces_in(text), text))) and bool(other_words(text))


def _as_spelt_before(place: PiecePlace, words: str) -> str | None:
    if not place.spellings:
        return rewritten(place.rewriting, words, "")
    return next(filter(None, map(place.spellings.get, wordings(words))), None)


@lru_cache(maxsize=4096)
def wordings(text: str) -> tuple[str, ...]:
    """A title's words, whatever their case and number; and the same with what follows its first 'of' in front.

    >>> wordings("Meetings of the Council")
    ('meeting council', 'council meeting')
    """
    words = [word.removesuffix("s") if len(word) >= _SHORTEST_PLURAL else word for word in _words(text)]
    turn = words.index("of") if "of" in words else 0
    orders = (words, words[turn:] + words[:turn])
    return tuple(dict.fromkeys(" ".join(word for word in order if word not in ("of", "the")) for order in orders))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _first_line(form: TextForm, text: str) -> list[Taken | None]:
    """The pieces with which a text starts, side by side, after its caption. That is the form's title, if it has one."""
    pieces = form.typed_pieces(text[:LONGEST_TEXT])
    line = pieces[: len(form.kinds)]
    caption, *between = gaps_around(line, text)[:-1] or [""]
    if not _are_one_line(caption, between) or _goes_back(pieces):
        return []
    titles = [Taken(title(caption.strip(_MARKS)))] if form.slots[0].kind == "title" else []
    return [*titles, *(Taken(piece, _of_kind(pieces, piece.kind)) for piece in line)]


def _are_one_line(caption: str, between: Sequence[str]) -> bool:
    """Whether only a caption stands before some pieces, and only links between them."""
    return caption.strip()[-1:] in ("", ":") and all(map(_LINKING.fullmatch, between))


def _of_kind(pieces: Sequence[Piece], kind: PieceKind) -> list[Piece]:
    return [piece for piece in pieces if piece.kind == kind]


def _goes_back(pieces: Sequence[Piece]) -> bool:
    """Whether the dates among some pieces are anything but a schedule, which starts with the earliest."""
    dates = [piece.text for piece in _of_kind(pieces, "date")]
    days = [day for date in dates if (day := read_date(date, shown_order(dates)))]
    return len(dates) > 1 and (len(days) < len(dates) or days != sorted(days))
