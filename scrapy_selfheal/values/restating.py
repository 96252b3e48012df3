"""Writes a text that says the same as old ones, in another way, as those were written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .clocks import RANGE_MARK
from .pieces import LINKING_WORD, Piece, TextForm, gaps_around, pieces_in

_WORD = re.compile(r"<[^<>]*>|[^\W_]+")
_SEPARATORS = re.compile(r"[\s,.;:@|/·•\-–—]*")
_CAPTION = re.compile(r"[^\d:]{1,40}:")
_LEAD = re.compile(r"\D{1,40}")
_REMARK = re.compile(r"[*†‡¹²³]\D*|[(\[]\D*[)\]]|[-–—|] \D+")
_QUALIFIER = re.compile(r"\b(?:[A-Z]{2,5}|(?i:[ap]\.?m|time))\b")  # a zone, or a half of the day
_FOOTNOTE_MARK = re.compile(r"[*†‡]+")


class Restated(NamedTuple):
    """A text in its old form."""

    text: str
    pieces: list[tuple[Piece, Piece]]  # each as the page has it, and as it is now written
    lead: str = ""  # what stood in front of the pieces and is left out, such as a caption
    remark: str = ""  # the same, behind them
    link: str = ""  # the same, between the ends of a range

    @property
    def may_say_more(self) -> bool:
        """Whether words are left out that nothing sets apart from the value, as in 'until 3 May' or '9:00 or 10:00'."""
        return bool(self.link) or (bool(self.lead) and not _CAPTION.fullmatch(self.lead))


def restated(text: str, form: TextForm, column: Sequence[Piece]) -> Restated | None:
    """None unless a text has just the form's pieces, and says no more than a caption or a remark does.

    `column` are the pieces of the texts like it.

    >>> from .pieces import text_form
    >>> result = restated("Sept. 3, 2021 at 7.30 pm (draft)", text_form(["June 4, 2021 - 18:00"], ()), ())
    >>> result.text, result.remark
    ('September 3, 2021 - 19:30', '(draft)')
    """
    found = form.typed_pieces(text)
    pieces = _in_order_of(form, found)
    gaps, old_gaps = gaps_around(found, text), list(_old_gaps(form))
    surplus = list(map(_surplus, gaps, old_gaps))
    if not pieces or not _may_be_left_out(surplus, form) or not _keeps_ranges(found, gaps, old_gaps):
        return None
    kept = [gap if old is None else old for gap, old in zip(gaps, old_gaps, strict=True)]
    written = _written(pieces, kept, form, column)
    read_back = form.typed_pieces(written)
    if list(map(_meaning, read_back)) != list(map(_meaning, pieces)):
        return None
    return Restated(written, list(zip(pieces, read_back, strict=True)), *_left_out(surplus, found))


def _written(pieces: Sequence[Piece], gaps: Sequence[str], form: TextForm, column: Sequence[Piece]) -> str:
    """Empty if the form cannot hold one of the pieces."""
    slots = [slot for slot in form.slots if slot.kind != "title"]
    texts = [slot.write(piece, column) for slot, piece in zip(slots, pieces, strict=True)]
    return "".join(f"{gap}{text}" for gap, text in zip(gaps, [*texts, ""], strict=True)) if all(texts) else ""


def _left_out(surplus: Sequence[str | None], pieces: Sequence[Piece]) -> tuple[str, str, str]:
    """The lead, the remark and the link, as `Restated` has them."""
    lead, *inner, remark = (words or "" for words in surplus)
    links = (words for words, (one, other) in zip(inner, pairwise(pieces), strict=True) if one.kind == other.kind)
    return lead, remark, "".join(links)


def _meaning(piece: Piece) -> object:
    """Only a time's value depends on the pieces beside it."""
    return piece.clock.time if piece.clock else piece.kind


def _in_order_of(form: TextForm, pieces: list[Piece]) -> list[Piece]:
    """Empty unless they are of the form's kinds. One date and one time may have changed places."""
    kinds = [piece.kind for piece in pieces]
    if kinds == form.kinds:
        return pieces
    has_swapped = sorted(kinds) == ["date", "time"] and kinds[::-1] == [slot.kind for slot in form.slots]
    return pieces[::-1] if has_swapped else []


def _old_gaps(form: TextForm) -> Iterator[str | None]:
    """What stood before, between and after the typed pieces. None where that has a title, and so stays as it is."""
    gap: str | None = form.words[0]
    for slot, words in zip(form.slots, form.words[1:], strict=True):
        if slot.kind != "title":
            yield gap
        gap = None if slot.kind == "title" else words
    yield gap


def _surplus(gap: str, old: str | None) -> str | None:
    """What a gap says that the old one did not. None if it lacks a word of that, which is not ours to add."""
    if old is None or _telling_words(gap) == _telling_words(old) != []:
        return ""
    if _telling_words(old):
        return None
    rest = gap.strip().removeprefix(old.strip()).strip()
    return "" if _SEPARATORS.fullmatch(rest) else rest


def _telling_words(gap: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(gap) if not LINKING_WORD.fullmatch(word)]


def _may_be_left_out(surplus: Sequence[str | None], form: TextForm) -> bool:
    """Words beside an amount may be its unit, or make it another amount, so they never may."""
    lead, *inner, remark = surplus
    if lead is None or remark is None or not all(map(_only_links, inner)):
        return False
    if "amount" in form.kinds:
        return not lead and not any(inner) and not _FOOTNOTE_MARK.sub("", remark)
    if "time" in form.kinds and _QUALIFIER.search(f"{lead} {remark}"):
        return False
    return _is_aside(lead, _LEAD) and _is_aside(remark, _REMARK)


def _only_links(surplus: str | None) -> bool:
    return surplus is not None and all(map(LINKING_WORD.fullmatch, _SEPARATORS.sub("", surplus).split()))


def _is_aside(words: str, pattern: re.Pattern[str]) -> bool:
    return not words or (bool(pattern.fullmatch(words)) and not pieces_in(words))


def _keeps_ranges(pieces: Sequence[Piece], gaps: Sequence[str], old_gaps: Sequence[str | None]) -> bool:
    """Two times that were a list must not become a range, nor the other way round."""
    for one, other, gap, old in zip(pieces, pieces[1:], gaps[1:], old_gaps[1:], strict=False):
        if one.kind != other.kind or old is None or gap.strip() == old.strip():
            continue
        if not (RANGE_MARK.fullmatch(gap) and RANGE_MARK.fullmatch(old)):
            return False
    return True
