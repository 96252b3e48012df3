"""The shape of the addresses that a spider requests: which of their parts are constant. It holds digests alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from msgspec import Struct

from ..page.text import digest
from ..page.urls import site_of

_MOST_SHAPES = 50
_MOST_CONSTANTS = 3  # a part with more values names a record; with so few it may name an action, such as 'view'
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
            is_constant = 0 < len(values) <= _most_values(n) and (len(values) == 1 or len(values) < len(self.seen))
            if is_constant and not value <= values:
                return False
        return True

    def joined(self, other: AddressShape) -> AddressShape:
        aspects = []
        for n, (ours, theirs) in enumerate(zip(self.aspects, other.aspects, strict=True)):
            has_room = bool(ours and theirs) and len(ours | theirs) <= _most_values(n)
            aspects.append(ours | theirs if has_room else frozenset())
        seen = self.seen if len(self.seen) > _MOST_CONSTANTS else self.seen | other.seen
        return AddressShape(self.frame, seen, tuple(aspects))


def _most_values(aspect: int) -> int:
    """A first or last word counts only if it never varied: titles share theirs by chance."""
    return _MOST_CONSTANTS if aspect % 3 == 0 else 1


def shape_of(url: str, page_url: str) -> AddressShape:
    """Of a link on the page at `page_url`. A site that moves to another host keeps the shapes of its own links."""
    address = urlsplit(url)
    site = site_of(address.hostname)
    is_own_site = site == site_of(urlsplit(page_url).hostname)
    steps = [step for step in address.path.split("/") if step]
    parameters = dict(sorted(pair.partition("=")[::2] for pair in address.query.split("&") if pair))
    names = " ".join(map(_without_numbers, parameters))
    frame = digest(f"{is_own_site or site} {len(steps)} {names}")
    aspects = tuple(aspect for part in (*steps, *parameters.values()) for aspect in _aspects(part))
    return AddressShape(frame, frozenset([digest(url)]), aspects)


@lru_cache(maxsize=1024)
def _aspects(part: str) -> tuple[frozenset[int], ...]:
    words = _WORD.findall(_without_numbers(part)) or [""]
    return tuple(frozenset([digest(text)]) for text in (" ".join(words), words[0], words[-1]))


def _without_numbers(text: str) -> str:
    return _WORD.sub(lambda word: word[0] if word[0].isalpha() else _NOT_A_NAME.sub("0", word[0]), text)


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
