"""A change of a page, as data. It is put into words only for people."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from .data.paths import Path
from .reads.model import Read


class Effect(Enum):
    """What a change does to a callback. That decides what becomes of its page."""

    BREAKS = auto()  # a query or a path gives less than it did; once that is proven, the page is restored
    ALTERS = auto()  # the page is unlike the old ones in a way that may matter; a search of it will show
    MISLEADS = auto()  # the callback gets a wrong value; the page is flagged, unless it can be corrected
    GARBLES = auto()  # the callback gets its text in another form; it is rewritten if the callback cannot parse that


class Kind(NamedTuple):
    """A kind of change."""

    code: str  # stores keep it, so it must stay the same
    effect: Effect
    wording: str  # completes a sentence that starts with the query; '{}' stands for the change's detail


class ChangeKey(Struct, frozen=True, array_like=True):
    """What a store keeps of a change that is accepted: one that the first crawl met, or that a person has allowed."""

    code: str
    read: int = 0
    detail: str = ""


@dataclass(frozen=True)
class Change:
    """One thing in which a page differs from those on which its callback worked.

    >>> recaptioned = Kind("caption", Effect.MISLEADS, "now gives what stands under '{}'")
    >>> change = Change(recaptioned, Read(7, 0, "//td[2]"), "Deposit")
    >>> change.in_words
    "`//td[2]` now gives what stands under 'Deposit'"
    >>> change.key
    ChangeKey(code='caption', read=7, detail='Deposit')
    """

    kind: Kind
    read: Read | None = None  # None if it concerns the page as a whole
    detail: str = ""
    path: Path = ()  # in JSON
    wrong_texts: Sequence[str] = field(default=(), compare=False)  # that a misled query gives
    is_taken: bool = True  # the callback takes these texts for values; or else only its output can show that
    can_be_corrected: bool = False  # it is one of pure form, which is undone without any proof

    @property
    def key(self) -> ChangeKey:
        return ChangeKey(self.kind.code, self.read.key if self.read else 0, self.detail)

    @property
    def in_words(self) -> str:
        reader = self.read.title if self.read else "the spider"
        return f"{reader} {self.kind.wording.format(self.detail)}"
