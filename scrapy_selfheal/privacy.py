"""Keeps secrets out of the store, the log, the commands' output and the report. `masked` does it for them all."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from itertools import takewhile
from operator import eq
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from .page.secrets.escapes import Layer, Span, as_masked, layers_of, unescaped
from .page.secrets.finding import found_in
from .page.secrets.names import confirms, is_secret, suspicion_of

T = TypeVar("T")

_SHORTEST_KNOWN = 6  # characters; a shorter secret would be found in ordinary words and numbers
_TELLING_START = 24  # characters that give a secret away in a text that was cut short
_MAY_HOLD_SECRET = re.compile(r"""[=:<%&\\"']|Bearer |eyJ|k_live_|AIza|AKIA|gh[pousr]_|PRIVATE KEY""")
_PARAMETER = re.compile(r"[?&;#]([^?&;#=]+)=([^?&;#]+)|://([^/?#]+)@")
_ALWAYS_MASKED_IN_FIRST_RELEASE = ("token", "signature", "auth", "sig", "sid")  # endings of parameters' names
_MASKED_RUN = re.compile(r"(?<![^\W_])(?=0*[xX])[xX0]{6,}(?![^\W_])")


def masked(text: str, known: Collection[str] = ()) -> str:
    """A text with its secrets masked, and all else as it was. Masking it again changes nothing.

    A secret is told by its name and its form, and is then masked wherever else the text has it. So are the `known`
    ones, which `secrets_in` has found in other texts.
    """
    if not _MAY_HOLD_SECRET.search(text) and not any(secret[:_TELLING_START] in text for secret in known):
        return text
    return SearchedText(text).masked(known)


def secrets_in(*texts: str) -> frozenset[str]:
    """The secrets of some texts that can be told again where they stand without their names."""
    return frozenset(secret for text in texts for secret in SearchedText(text).secrets)


def secrets_among(values: Mapping[Any, Any]) -> set[str]:
    """The values, such as settings or arguments, whose names say that they are secrets."""
    texts = ((str(name), value) for name, value in values.items() if isinstance(value, str))
    return {text for name, text in texts if len(text) >= _SHORTEST_KNOWN and is_secret(name, text)}


class SearchedText:
    """A long text that is searched only once, both for its `secrets` and to mask it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._layers = list(layers_of(text))
        self._spans, self.secrets = found_in(self._layers)

    def masked(self, known: Collection[str] = ()) -> str:
        spans = list(self._spans)
        for layer in {self._layers[0], self._layers[-1]}:
            for secret in self.secrets.union(known):
                spans += _places_of(secret, layer)
        parts, done = [], 0
        for start, end in _merged(spans):
            parts += [self._text[done:start], as_masked(self._text[start:end])]
            done = end
        return "".join([*parts, self._text[done:]])


def _places_of(secret: str, layer: Layer) -> Iterator[Span]:
    text, opening = layer.text, secret[:_TELLING_START]
    start = text.find(opening)
    while start >= 0:
        are_equal = map(eq, secret, text[start : start + len(secret)])
        end = start + sum(takewhile(bool, are_equal))
        is_inside_word = _joins_a_word(text, start) or _joins_a_word(text, end)
        if not is_inside_word or (end - start == len(secret) >= _TELLING_START):
            yield layer.in_source((start, end))
        start = text.find(opening, end)


def _joins_a_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and text[position - 1 : position + 1].isalnum()


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def masked_data(data: T, known: Collection[str] = ()) -> T:
    """A copy of some structs, dicts, lists, tuples and sets, with `masked` applied to each of their texts and keys."""
    masked_once = cache(partial(masked, known=known))

    def walk(value: Any) -> Any:
        if isinstance(value, str):
            safe = masked_once(value)
            return value if safe == value else safe  # a text without a secret keeps its class
        if isinstance(value, dict):
            return {walk(key): walk(held) for key, held in value.items()}
        if isinstance(value, Struct):
            return replace(value, **{name: walk(getattr(value, name)) for name in value.__struct_fields__})
        if isinstance(value, list | tuple | set | frozenset):
            make = getattr(type(value), "_make", type(value))  # a named tuple has its own way
            return make([member if type(member) in (int, float) else walk(member) for member in value])
        return value

    result: T = walk(data)
    return result


def masked_under(name: str, value: Any) -> Any:
    """A field's value, masked where the name of the field, or of one inside it, says that it is a secret."""
    if isinstance(value, dict):
        return {key: masked_under(str(key), held) for key, held in value.items()}
    if isinstance(value, list):
        return [masked_under(name, member) for member in value]
    return as_masked(value) if isinstance(value, str) and is_secret(name, value) else value


def is_masked(text: str) -> bool:
    """Whether an address or a value holds a mask, and so must be neither requested nor given to a spider.

    It errs towards yes: `?token=x` and `/xxxxxx` may have been just that.
    """
    for layer in layers_of(text):
        if _MASKED_RUN.search(layer.text):
            return True
        for name, value, user in _PARAMETER.findall(layer.text):
            if _is_mask(user) or (_is_mask(value) and _is_masked_parameter(name, value)):
                return True
    return False


def _is_masked_parameter(name: str, value: str) -> bool:
    return confirms(suspicion_of(name, True), value) or name.lower().endswith(_ALWAYS_MASKED_IN_FIRST_RELEASE)


def _is_mask(value: str) -> bool:
    characters = "".join(filter(str.isalnum, unescaped(value)))
    return bool(re.fullmatch(r"[xX0]*[xX][xX0]*|[01]0*", characters))
