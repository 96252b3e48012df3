"""The shape of the addresses that a spider requests: which of their parts are constant. It holds digests alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from ..page.text import digest
from ..page.urls import site_of

_MOST_SHAPES = 50
_MOST_CONSTANTS = 3  # a part with more values names a record; with so few it may name an action, such as 'view'
_ASPECTS = 3  # of each part
_WORD = re.compile(r"[^\W_]+")
_NOT_A_NAME = re.compile(r"(?:\d|(?<![^\W\d_])[^\W\d_]{1,3}(?![^\W\d_]))+")  # '12', and the 'AB3' of a code


class AddressShape(Struct, frozen=True, array_like=True):
    """Of addresses with the same site, depth and parameter names.

    Each step of the path and each parameter's value has three aspects: all of it, its first word and its last.
    """

    frame: int
    seen: frozenset[int]  # the first few addresses
    aspects: tuple[frozenset[int], ...]  # the values of each; empty once there have been too many

    def fits(self, other: AddressShape) -> bool:
        """Whether the shape of one address has all the constant parts of this one."""
        if other.frame != self.frame:
            return False
        for n, (values, value) in enumerate(zip(self.aspects, other.aspects, strict=True)):
            if not value <= values and self._is_constant(n):
                return False
        return True

    def _is_constant(self, aspect: int) -> bool:
        count = len(self.aspects[aspect])
        has_repeated = count == 1 or count < len(self.seen)
        return 0 < count <= _most_values(aspect) and has_repeated

    def joined(self, other: AddressShape) -> AddressShape:
        aspects = list(self.aspects)
        for n, (ours, theirs) in enumerate(zip(self.aspects, other.aspects, strict=True)):
            if ours and ours != theirs:
                has_room = bool(theirs) and len(ours | theirs) <= _most_values(n)
                aspects[n] = ours | theirs if has_room else frozenset()
        seen = self.seen if len(self.seen) > _MOST_CONSTANTS else self.seen | other.seen
        return AddressShape(self.frame, seen, tuple(aspects))


def _most_values(aspect: int) -> int:
    """A first or last word counts only if it never varied: titles share theirs by chance."""
    return _MOST_CONSTANTS if aspect % _ASPECTS == 0 else 1


def shape_of(url: str, page_url: str) -> AddressShape:
    """Of a link on the page at `page_url`. A site that moves to another host keeps the shapes of its own links."""
    address = urlsplit(url)
    parts = [step for step in address.path.split("/") if step]
    parameters = _parameters_in(address.query)
    frame = _frame_of(address.netloc, urlsplit(page_url).netloc, len(parts), tuple(parameters))
    aspects: tuple[frozenset[int], ...] = ()
    for part in (*parts, *parameters.values()):
        aspects += _aspects(part)
    return AddressShape(frame, frozenset([digest(url)]), aspects)


def _parameters_in(query: str) -> dict[str, str]:
    if not query:
        return {}
    return dict(sorted([pair.partition("=")[::2] for pair in query.split("&") if pair]))


@lru_cache(maxsize=256)
def _frame_of(netloc: str, page_netloc: str, depth: int, parameter_names: tuple[str, ...]) -> int:
    site, page_site = (site_of(SplitResult("", place, "", "", "").hostname) for place in (netloc, page_netloc))
    names = _WORD.sub(lambda word: _without_numbers(word[0]), " ".join(parameter_names))
    return digest(f"{site == page_site or site} {depth} {names}")


@lru_cache(maxsize=1024)
def _aspects(part: str) -> tuple[frozenset[int], ...]:
    words = list(map(_without_numbers, _WORD.findall(part))) or [""]
    return frozenset([digest(" ".join(words))]), frozenset([digest(words[0])]), frozenset([digest(words[-1])])


def _without_numbers(word: str) -> str:
    if word.isalpha():
        return word
    return "0" if word.isdecimal() else _NOT_A_NAME.sub("0", word)


def with_shapes(shapes: Sequence[AddressShape], more: Sequence[AddressShape]) -> list[AddressShape]:
    by_frame = {shape.frame: shape for shape in shapes}
    for shape in more:
        if shape.frame in by_frame:
            by_frame[shape.frame] = by_frame[shape.frame].joined(shape)
        elif len(by_frame) < _MOST_SHAPES:
            by_frame[shape.frame] = shape
    return list(by_frame.values())


def has_known_shape(url: str, page_url: str, shapes: Sequence[AddressShape]) -> bool:
    shape = shape_of(url, page_url)
    return any(known.fits(shape) for known in shapes)
