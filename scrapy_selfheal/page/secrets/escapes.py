"""The escapes of HTML, JSON, JavaScript and addresses: reading through them, and masking around them."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, lru_cache
from html import unescape

Span = tuple[int, int]

_MOST_LAYERS = 3  # as for an address in HTML in JSON
_ESCAPE = re.compile(
    r"%[2357][0-9A-Fa-f]|%[46]0|\\(?:u00[2-7][0-9A-Fa-f]|x[2-7][0-9A-Fa-f]|[\"'/\\nrt])"
    r"|&(?:quot|apos|amp|lt|gt|#[0-9]{2,3}|#[xX][2-7][0-9A-Fa-f]);"
)
# An escape, which may itself be escaped, or else a letter or a digit.
_CHARACTER = re.compile(
    r"(?P<hex_lead>%(?:25){0,3}(?=[0-9A-Fa-f]{2})|\\{1,8}x(?=[0-9A-Fa-f]{2}))(?P<byte>..)"
    r"|(?P<unicode_lead>\\{1,8}u)(?P<unicode>[0-9A-Fa-f]{4})"
    r"|\\{1,8}[bfnrt]|&(?:amp;){0,3}#?\w{2,8};"
    r"|(?P<plain>[^\W_])"
)


class Layer:
    """A text, or what becomes of it when its escapes are undone once or several times."""

    def __init__(self, text: str, outer: Layer | None = None) -> None:
        self.text, self._outer = text, outer

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """Where each undone escape stands here, and by how much the text is shorter before each and at its end."""
        assert self._outer is not None
        positions, shortened = [], [0]
        for escape in _ESCAPE.finditer(self._outer.text):
            positions.append(escape.start() - shortened[-1])
            shortened.append(shortened[-1] + len(escape[0]) - 1)
        return positions, shortened

    def in_source(self, span: Span) -> Span:
        """Where a stretch of this layer stands in the text as it was given."""
        if self._outer is None:
            return span
        positions, shortened = self._shifts
        start, end = (position + shortened[bisect_left(positions, position)] for position in span)
        return self._outer.in_source((start, end))


def layers_of(text: str) -> Iterator[Layer]:
    """The text itself comes first."""
    layer = Layer(text)
    yield layer
    for _ in range(_MOST_LAYERS):
        inner, count = _ESCAPE.subn(lambda escape: _character_of(escape[0]), layer.text)
        if not count:
            return
        layer = Layer(inner, layer)
        yield layer


def unescaped(text: str) -> str:
    return list(layers_of(text))[-1].text


@lru_cache(maxsize=1024)
def _character_of(escape: str) -> str:
    if escape[0] == "&":
        return unescape(escape) or " "
    if len(escape) > 2:
        return chr(int(escape[-2:], 16))
    return " " if escape[1].isalpha() else escape[1]


def as_masked(secret: str) -> str:
    """'aB3%2F' gives 'xX0%2F'. Length, punctuation and escapes stay, as healing judges values by their shape."""
    if secret.isascii() and secret.isdigit():
        return "1".ljust(len(secret), "0")  # JSON has no number that starts with 0
    return _CHARACTER.sub(_masked_character, secret)


def _masked_character(match: re.Match[str]) -> str:
    if match["plain"]:
        return _stand_in(match["plain"])
    code = match["byte"] or match["unicode"]
    if code is None:
        return match[0]
    character = chr(int(code, 16))
    if character.isascii() and not character.isalnum():
        return match[0]
    lead = match["hex_lead"] or match["unicode_lead"]
    return f"{lead}{ord(_stand_in(character)):0{len(code)}x}"


def _stand_in(character: str) -> str:
    if character.isdigit():
        return "0"
    return "X" if character.isupper() else "x"
