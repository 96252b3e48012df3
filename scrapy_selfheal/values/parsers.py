"""What a spider's code does to parse texts, and so what it would make of one. The spider is never run for this."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum, auto
from functools import cached_property
from warnings import catch_warnings

from ..page.text import collapse
from .moments import is_calendar_word
from .parsing import read_as
from .pieces import DATE_DIRECTIVES, Piece, gaps_around, pieces_in
from .restating import Restated

DATE_PARSERS = frozenset({"strptime", "fromisoformat"})
NUMBER_PARSERS = frozenset({"float", "int", "Decimal"})
SEEKS_DIGITS = re.compile(r"\\d|\[0-9")  # in a pattern

_TIME_DIRECTIVES = re.compile(r"%[HIMSp](?:.*%[HIMSp])?")
_ISO_FORMATS = ("%Y-%m-%d", "%H:%M", "%H:%M:%S")
_PUNCTUATION = re.compile(r"[^\w%]+")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_PADDING = re.compile(r"(?<![\d:.,])0(?=\d)")
_WORD = re.compile(r"[^\W\d_]+")
_IS_A_PATTERN = re.compile(r"\\|\w\|\w|\.[*+]|\][*+]")
_SHORTEST_PART = 4  # letters of a string, for it to count inside a longer word
_STEM = 6  # letters, by which 'canceled' and 'cancelled' are one word


class Outcome(IntEnum):
    """What a callback makes of a text as the page has it, where it could read its old form."""

    COPES = auto()  # or nothing shows that it does not
    MISSES = auto()  # it gives something else or nothing, which may be its choice
    RAISES = auto()


@dataclass(frozen=True)
class Parsers:
    """The parts of a spider's code that tell how it parses texts."""

    called: frozenset[str] = frozenset()  # of `DATE_PARSERS` and `NUMBER_PARSERS`
    unguarded: frozenset[str] = frozenset()  # those of them whose exception nothing catches
    strings: frozenset[str] = frozenset()  # without those that only name the fields of items
    replacements: tuple[tuple[str, str], ...] = ()  # as `str.replace` makes them, or `strip` with nothing
    text_keys: frozenset[str] = frozenset()  # on whose values it calls a method of `str`

    def outcome(self, text: str, old_form: Restated) -> Outcome:
        if self._plain(text) == self._plain(old_form.text) or self._provides_for(text, old_form):
            return Outcome.COPES
        if self._takes_the_same(text, old_form) or self._reads_whole(text):
            return Outcome.COPES
        if self._passes_over(text, old_form):
            return Outcome.MISSES
        outcomes = (self._of_piece(new, old) for new, old in self._in_doubt(old_form))
        return max(outcomes, default=Outcome.COPES)

    def raises_on(self, text: str) -> bool:
        """Whether a text with a date reaches a parser that cannot read it, as nothing in the code cuts it."""
        pieces = pieces_in(text, ("date", "time"))
        if not pieces or self.unguarded.isdisjoint(DATE_PARSERS) or self._reads_whole(text):
            return False
        words = " ".join(gaps_around(pieces, text))
        sought = "".join(match[0] for pattern in self._sought for match in pattern.finditer(text))
        is_cut = any(mark in words for mark in self._marks) or any(map(str.isalnum, sought))
        return any(map(str.isalpha, words)) and not is_cut

    def _in_doubt(self, old_form: Restated) -> list[tuple[Piece, Piece]]:
        """The pieces whose parser meets the difference. If that lies beside the pieces, any of them may."""
        differing = [(new, old) for new, old in old_form.pieces if self._plain(new.text) != self._plain(old.text)]
        if not differing or old_form.lead or old_form.remark:
            return old_form.pieces
        return [(new, old) for new, old in differing if not self._has_format_for(new, old)]

    def _of_piece(self, new: Piece, old: Piece) -> Outcome:
        if old.kind == "amount":
            return self._of_amount(_as_float(self._replaced(new.text)), _as_float(self._replaced(old.text)))
        texts = {*_cleaned(old.text), *_cleaned(self._replaced(old.text))}
        if not any(self._is_of_a_format(text, old) for text in texts):
            return Outcome.COPES
        return Outcome.MISSES if self.unguarded.isdisjoint(DATE_PARSERS) else Outcome.RAISES

    def _of_amount(self, new: float | None, old: float | None) -> Outcome:
        if old is None or self.called.isdisjoint(NUMBER_PARSERS):
            return Outcome.COPES
        is_silent = self.unguarded.isdisjoint(NUMBER_PARSERS) or new not in (None, old)
        return Outcome.MISSES if is_silent else Outcome.RAISES

    # Its own cleaning

    def _replaced(self, text: str) -> str:
        for old, new in self.replacements:
            text = text.replace(old, new)
        return collapse(text)

    def _plain(self, text: str) -> str:
        """Without the differences that the spider removes, or that `strptime` ignores."""
        return _PADDING.sub("", self._replaced(collapse(text)).lower())

    def _provides_for(self, text: str, old_form: Restated) -> bool:
        """Whether it spells out something that rewriting would take away: a status, or what it cuts off."""
        real, written, dropped = text.lower(), old_form.text.lower(), f" {old_form.lead}  {old_form.remark}".lower()
        for mark in self._marks:
            if mark in dropped and mark not in written:
                return True
        return any(pattern.search(real) and not pattern.search(written) for pattern in self._sought)

    @cached_property
    def _marks(self) -> list[str]:
        return [text for text in self.strings if text.strip() and not any(map(str.isalnum, text))]

    @cached_property
    def _sought(self) -> list[re.Pattern[str]]:
        """Its strings, as what finds them in a text."""
        sources = [_finder_of(text.strip()) for text in self.strings if _WORD.search(text) and len(text.strip()) > 1]
        sources += [pattern.pattern for pattern in self._patterns]
        return [pattern for source in sources for pattern in _compiled(source, re.IGNORECASE)]

    # Its patterns

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return [pattern for text in self.strings if _IS_A_PATTERN.search(text) for pattern in _compiled(text)]

    def _takers(self, old_form: Restated) -> list[re.Pattern[str]]:
        """The patterns that take a whole piece out of the old form."""
        pieces = [self._replaced(_cleaned(old.text)[1]) for _, old in old_form.pieces]
        return [
            pattern
            for pattern in self._patterns
            if SEEKS_DIGITS.search(pattern.pattern) and any(piece in self._taken(pattern, old_form) for piece in pieces)
        ]

    def _taken(self, pattern: re.Pattern[str], old_form: Restated) -> str:
        return self._replaced(" ".join(match[0] for match in pattern.finditer(old_form.text)))

    def _takes_the_same(self, text: str, old_form: Restated) -> bool:
        takers = self._takers(old_form)
        return bool(takers) and all(pattern.findall(text) == pattern.findall(old_form.text) for pattern in takers)

    def _passes_over(self, text: str, old_form: Restated) -> bool:
        return any(not pattern.search(text) for pattern in self._takers(old_form))

    # Its formats

    @cached_property
    def _formats(self) -> list[str]:
        given = [text for text in self.strings if "%" in text] if "strptime" in self.called else []
        return [*given, *(_ISO_FORMATS if "fromisoformat" in self.called else ())]

    def _formats_of(self, piece: Piece) -> list[str]:
        """Of each format, the part for a piece's kind."""
        directives = DATE_DIRECTIVES if piece.kind == "date" else _TIME_DIRECTIVES
        return [found[0] for found in map(directives.search, self._formats) if found]

    def _is_of_a_format(self, text: str, piece: Piece) -> bool:
        """Give or take punctuation, and a year that the spider adds."""
        bare = collapse(_PUNCTUATION.sub(" ", text))
        formats = (_PUNCTUATION.sub(" ", form) for form in self._formats_of(piece))
        return any(_is_read(bare, form) or _is_read(f"{bare} 2000", form) for form in formats)

    def _has_format_for(self, new: Piece, old: Piece) -> bool:
        """Whether a piece is read as it is, or once it is cleaned as its old form must be."""
        if new.kind == "amount":
            return _as_float(self._replaced(new.text)) == _as_float(self._replaced(old.text))
        if any(_is_read(new.text, form) for form in self._formats_of(new)):
            return True
        for text, old_text in zip(_cleaned(self._replaced(new.text)), _cleaned(self._replaced(old.text)), strict=True):
            if any(_is_read(text, form) for form in self._formats_of(new)):
                return True
            if self._is_of_a_format(old_text, old):
                break
        return False

    def _reads_whole(self, text: str) -> bool:
        texts = {collapse(text), self._replaced(text)}
        if "fromisoformat" in self.called and any(map(_is_iso, texts)):
            return True
        return any(_is_read(text, form) for text in texts for form in self._formats)


def _finder_of(phrase: str) -> str:
    """A pattern for a string of the spider's."""
    if phrase.isalpha() and len(phrase) > _STEM:
        return phrase[:_STEM]
    return re.escape(phrase) if len(phrase) >= _SHORTEST_PART else rf"\b{re.escape(phrase)}\b"


def _cleaned(piece: str) -> list[str]:
    """A piece as it is, without its weekday, and also without the ending of its day."""
    first, _, rest = piece.partition(" ")
    is_weekday = is_calendar_word(first.strip(".,")) and not _is_read(first[:3], "%b")
    bare = rest if is_weekday else piece
    return [piece, bare, _ORDINAL.sub("", bare)]


def _is_read(text: str, form: str) -> bool:
    if "%y" not in form.lower():  # newer Pythons refuse a day without a year
        text, form = f"{text} 2000", f"{form} %Y"
    return read_as(text, form) is not None


def _is_iso(text: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.fromisoformat(text))
    return False


def _as_float(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return None


def _compiled(source: str, flags: int = 0) -> list[re.Pattern[str]]:
    """Empty for a string that is no pattern."""
    with suppress(re.error, ValueError, OverflowError), catch_warnings(action="ignore"):
        return [re.compile(source, flags)]
    return []
