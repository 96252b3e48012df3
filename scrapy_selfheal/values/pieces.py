"""Learns old texts as constant words and typed pieces, and writes new pieces in that form.

A range is two dates or two times with a constant between them.

>>> form = text_form(["Choir: May 3, 2021 at 06:30-20:00", "Brass band: June 14, 2021 at 10:00-11:30"], ())
>>> form.words, [slot.kind for slot in form.slots]
(('', ': ', ' at ', '-', ''), ['title', 'date', 'time', 'time'])
>>> form.write([title("Jazz"), *pieces_in("2021-09-01"), *pieces_in("7-9.30 p.m.")])
'Jazz: September 1, 2021 at 19:00-21:30'
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ..page.text import shared_start
from .clocks import Clock, clock_patterns, clocks_in, write_clock
from .forms import FIGURES, Form, form_of
from .moments import is_calendar_word
from .parsing import month_number

PieceKind = Literal["date", "time", "amount", "title"]
TYPED: tuple[PieceKind, ...] = ("date", "time", "amount")

_NAME = r"(?P<name>[^\W\d_]{3,12})"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:\b(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\.?,?\s+)?"
_DATES = [  # the longer forms first
    re.compile(rf"{_WEEKDAY}(?<!\d)(?<!\d[.:])(?:{form})(?!\d|:\d)")
    for form in (
        r"\d{4}([-/.])\d\d?\1\d\d?",
        r"\d\d?([-/.]) ?\d\d?\1 ?(?:\d{4}|\d\d)",
        rf"{_DAY}\.?[\s-](?:de |of )?{_NAME}\.?,?[\s-](?:de )?\d{{4}}",
        rf"\b{_NAME}\.?\s+{_DAY}(?:,\s*|\s+)\d{{4}}",
        rf"{_DAY}\.?\s(?:of )?{_NAME}\b",
        rf"\b{_NAME}\.?\s{_DAY}\b",
    )
]
DATE_DIRECTIVES = re.compile(r"%[aAdbBmyY].*%[aAdbBmyY]")
_AMOUNT = re.compile(FIGURES["number"])
_TOKEN = re.compile(r"</?\w[^<>]*>|[^\W_]+|.", re.DOTALL)
_CAPTION = re.compile(r"[^:\d]{1,30}:")
LINKING_WORD = re.compile(r"[a-zà]{1,4}|T")  # such as 'at' and 'from', or the letter in an ISO date
_MOST_TEXTS = 60  # that a form is learned from
_LONGEST = 300  # characters, beyond which a text is prose
_TAKEN = "\0"  # stands for the characters of a piece that has been found


class Piece(NamedTuple):
    """A date, a time of day, an amount or some free words, and where it starts in its text."""

    kind: PieceKind
    text: str
    start: int = 0
    clock: Clock | None = None  # of a time

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def title(text: str) -> Piece:
    return Piece("title", text)


def pieces_in(text: str, kinds: Collection[PieceKind] = TYPED) -> list[Piece]:
    """The typed pieces of a text, in their order. Where no amount is sought, '6.30' is a time."""
    found: list[Piece] = []
    for pattern in _DATES if "date" in kinds else ():
        dates = filter(_is_date, pattern.finditer(_without(found, text)))
        found += [Piece("date", date[0], date.start()) for date in dates]
    if "time" in kinds:
        clocks = clocks_in(_without(found, text), is_expected="amount" not in kinds)
        found += [Piece("time", clock.match[0], clock.match.start(), clock) for clock in clocks]
    if "amount" in kinds:
        found += [Piece("amount", amount[0], amount.start()) for amount in _AMOUNT.finditer(_without(found, text))]
    return sorted(found, key=lambda piece: piece.start)


def _without(pieces: Sequence[Piece], text: str) -> str:
    for piece in pieces:
        text = text[: piece.start] + _TAKEN * len(piece.text) + text[piece.end :]
    return text


def _is_date(match: re.Match[str]) -> bool:
    """Without a year, only an English month will do: too many words are a month in some language."""
    name = match.groupdict().get("name")
    if name is None:
        return True
    has_year = re.search(r"\d{4}", match[0])
    return bool((has_year or is_calendar_word(name)) and month_number(name))


def gaps_around(pieces: Sequence[Piece], text: str) -> list[str]:
    """What stands before, between and after the pieces of a text."""
    starts, ends = [0, *(piece.end for piece in pieces)], [*(piece.start for piece in pieces), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


class Slot(Struct, frozen=True, omit_defaults=True):
    """The place of one piece in a text, and how the pieces there were written."""

    kind: PieceKind
    form: Form | None = None  # of a date or an amount
    is_upper: bool = False  # a date's names are in capitals
    clocks: tuple[str, ...] = ()  # the patterns of a time
    has_all_hours: bool = False  # its times were surely those of a clock with 24 hours

    def write(self, piece: Piece, column: Sequence[Piece] = ()) -> str | None:
        """The same value as this slot had them, or None. `column` are its like, which tell how to read it."""
        if piece.kind != self.kind:
            return None
        if piece.clock:
            return self._time(piece.clock, [other.clock for other in (piece, *column) if other.clock])
        if self.form is None:
            return piece.text
        written = self.form.restate(" ".join(piece.text.split()), [other.text for other in (piece, *column)])
        return written.upper() if written and self.is_upper else written

    def _time(self, clock: Clock, column: Sequence[Clock]) -> str | None:
        """A bare '7:30' may be in the evening, so it is never turned into a time that says which, nor made of one."""
        for pattern in self.clocks:
            if "hour12" in pattern:
                is_clear = clock.has_half or any(other.shows_all_hours for other in column)
            else:
                is_clear = self.has_all_hours or not clock.has_half
            if is_clear and (written := write_clock(clock.time, pattern)):
                return written
        return None


class TextForm(Struct, frozen=True):
    """How old pages wrote a text. Its constant `words` stand before, between and after its `slots`."""

    words: tuple[str, ...]
    slots: tuple[Slot, ...]

    @property
    def kinds(self) -> list[PieceKind]:
        """Of its typed slots."""
        return [slot.kind for slot in self.slots if slot.kind != "title"]

    def write(self, pieces: Sequence[Piece], columns: Sequence[Sequence[Piece]] = ()) -> str | None:
        """A text of one piece for each slot. None unless each reads back from it as the same value."""
        if len(pieces) != len(self.slots):
            return None
        texts = list(map(Slot.write, self.slots, pieces, columns or [()] * len(pieces)))
        if not all(texts):
            return None
        written = "".join(f"{words}{text}" for words, text in zip(self.words, [*texts, ""], strict=True))
        return written if _times(self.typed_pieces(written)) == _times(pieces) else None

    def typed_pieces(self, text: str) -> list[Piece]:
        """Those of a text that are of the kinds which this form has."""
        return pieces_in(text, self.kinds)

    def split(self, text: str) -> list[Piece] | None:
        """One piece for each slot, if a text has this form's words and kinds. They may be written in any way."""
        typed = self.typed_pieces(text)
        if [piece.kind for piece in typed] != self.kinds:
            return None
        holes = ("(.+)" if slot.kind == "title" else f"({_TAKEN}+)" for slot in self.slots)
        pattern = "".join(re.escape(words) + hole for words, hole in zip(self.words, [*holes, ""], strict=True))
        match = re.fullmatch(pattern, _without(typed, text), re.DOTALL)
        if match is None:
            return None
        by_start = {piece.start: piece for piece in typed}
        spans = map(match.span, range(1, len(self.slots) + 1))
        return [by_start.get(start) or Piece("title", text[start:end], start) for start, end in spans]


def _times(pieces: Sequence[Piece]) -> list[object]:
    return [piece.clock.time for piece in pieces if piece.clock]


def text_form(texts: Sequence[str], strings: Collection[str]) -> TextForm | None:
    """The form of most of these texts, if they have typed pieces. `strings` are those of the spider's code.

    Words that all texts share may still be a value, such as the usual venue. So they are constant only if they
    link pieces, are a caption, or are spelled out by the spider.
    """
    texts = [text for text in dict.fromkeys(texts) if len(text) <= _LONGEST][:_MOST_TEXTS]
    best: dict[str, list[Piece]] = {}
    for kinds in (TYPED, ("date", "time")):  # a number in some titles is no piece
        best = max(best, _most_alike({text: pieces_in(text, kinds) for text in texts}), key=len)
    if not best:
        return None
    slots = [_slot_of(column, strings) for column in zip(*best.values(), strict=True)]
    gaps = zip(*(gaps_around(pieces, text) for text, pieces in best.items()), strict=True)
    return _assembled(list(gaps), list(filter(None, slots)), strings) if all(slots) else None


def _most_alike(found: dict[str, list[Piece]]) -> dict[str, list[Piece]]:
    """The texts with the commonest run of kinds."""
    runs = {text: tuple(piece.kind for piece in pieces) for text, pieces in found.items() if pieces}
    commonest = [run for run, _ in Counter(runs.values()).most_common(1)]
    return {text: found[text] for text, run in runs.items() if run in commonest}


def _slot_of(pieces: Sequence[Piece], strings: Collection[str]) -> Slot | None:
    kind, texts = pieces[0].kind, [piece.text for piece in pieces]
    if kind == "time":
        return _slot_of_times(pieces)
    is_upper = kind == "date" and all(map(str.isupper, texts))
    formats = sorted(found[0] for found in map(DATE_DIRECTIVES.search, strings) if found)
    form = form_of([text.title() for text in texts] if is_upper else texts, formats)
    return Slot(kind, form, is_upper) if form and (form.kind == "date") == (kind == "date") else None


def _slot_of_times(pieces: Sequence[Piece]) -> Slot | None:
    clocks = [piece.clock for piece in pieces if piece.clock]
    patterns, has_all_hours = clock_patterns(clocks), any(clock.shows_all_hours for clock in clocks)
    return Slot("time", clocks=patterns, has_all_hours=has_all_hours) if patterns else None


def _assembled(gaps: Sequence[Sequence[str]], typed: Sequence[Slot], strings: Collection[str]) -> TextForm:
    words: list[str] = []
    slots: list[Slot] = []
    for before, column in zip([None, *typed], gaps, strict=True):
        constants = _constants_of(column, strings, may_be_unit=before is not None and before.kind == "amount")
        words += constants
        slots += [before] if before else []
        slots += [Slot("title")] * (len(constants) - 1)
    return TextForm(tuple(words), tuple(slots))


def _constants_of(gaps: Sequence[str], strings: Collection[str], may_be_unit: bool) -> list[str]:
    """Of what stands in one place of all texts: all of it, or else what stands before and after a title."""
    tokenized = [_TOKEN.findall(gap) for gap in gaps]
    spelled = {token for string in strings if _spells_words_of(string, gaps) for token in _TOKEN.findall(string)}
    if caption := _CAPTION.match("".join(shared_start(tokenized))):
        spelled.update(_TOKEN.findall(caption[0]))
    start = list(_leading_constants(shared_start(tokenized), spelled, may_be_unit))
    if all(tokens == start for tokens in tokenized):
        return ["".join(start)]
    rests = [tokens[len(start) :][::-1] for tokens in tokenized]
    end = list(_leading_constants(shared_start(rests), spelled, may_be_unit))
    return ["".join(start), "".join(reversed(end))]


def _spells_words_of(string: str, gaps: Sequence[str]) -> bool:
    return all(string in gap for gap in gaps)


def _leading_constants(tokens: Sequence[str], spelled: Collection[str], may_be_unit: bool) -> Iterator[str]:
    for token in tokens:
        is_linking = not may_be_unit and LINKING_WORD.fullmatch(token)
        if token.isalnum() and token not in spelled and not is_linking:
            return
        yield token
