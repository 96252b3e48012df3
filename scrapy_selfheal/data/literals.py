"""Reads the JSON, or the literal of JavaScript, that starts at some place in a text."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from .strings import STRING

_SHORTEST_LITERAL = 16  # characters of JavaScript that are worth parsing
# A loose escape is a token too, or each `\"` in a string that is cut off would start another search for its end.
TOKEN = re.compile(rf"{STRING}|\\.|`[^`]*+`|//[^\n]*+|/\*.*?(?:\*/|\Z)|[\[\]{{}}]", re.DOTALL)
_decode = json.JSONDecoder(strict=False).raw_decode


class Parsed(NamedTuple):
    """A value, and the offsets of its text."""

    value: Any
    start: int
    end: int
    is_json: bool = True  # or else it is a literal that is only JavaScript


def json_at(text: str, start: int) -> Parsed | None:
    with suppress(ValueError, RecursionError):
        value, end = _decode(text, start)
        return Parsed(value, start, end)
    return None


def literal_at(text: str, start: int) -> Parsed | None:
    """None if what starts at the offset is neither JSON nor a literal of JavaScript."""
    return json_at(text, start) or _javascript_at(text, start)


def _javascript_at(text: str, start: int) -> Parsed | None:
    end = end_of_literal(text, start)
    if end - start < _SHORTEST_LITERAL:
        return None
    import chompjs

    with suppress(ValueError, RecursionError):
        value: Any = chompjs.parse_js_object(text[start:end], loader_kwargs={"strict": False})
        return Parsed(value, start, end, is_json=False)
    return None


def end_of_literal(text: str, start: int) -> int:
    """The offset behind the bracket that closes the one at `start`; or `start`, if none does.

    >>> end_of_literal("{a: '}'}; more()", 0)
    8
    """
    depth = 0
    for token in TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return start
