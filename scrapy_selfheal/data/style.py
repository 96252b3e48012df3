"""Tells how a piece of JSON or a JavaScript literal is written, so that more can be written like it."""

from __future__ import annotations

import re
from itertools import islice

from msgspec.structs import replace

from .model import Style
from .strings import STRING

_TOKEN = re.compile(
    rf"(?P<comment>//[^\n]*+|/\*.*?\*/)|(?P<word>{STRING}|[\w$]++)(?P<colon>\s*+:\s*+)?|(?P<comma>,\s*+)",
    re.DOTALL,
)
_MOST_TOKENS = 100  # the first few members show a style


def style_at(text: str, start: int, end: int, outer: Style) -> Style:
    """The style of the list or object between two offsets. What it does not show is taken from `outer`."""
    shown: dict[str, str] = {}
    for token in islice(_TOKEN.finditer(text, start, end), _MOST_TOKENS):
        quote = token[0][0] if token[0][0] in "\"'" else ""
        if token["colon"]:
            shown.setdefault("key_quote", quote)
            shown.setdefault("colon", _on_one_line(token["colon"]))
        elif token["comma"] and not text.startswith(("}", "]"), token.end()):
            shown.setdefault("comma", _on_one_line(token["comma"]))
        elif quote:
            shown.setdefault("string_quote", quote)
        if len(shown) == 4:
            break
    if "colon" in shown:
        shown.setdefault("comma", ", " if shown["colon"].endswith(" ") else ",")
    return replace(outer, **shown)


def _on_one_line(separator: str) -> str:
    return re.sub(r"\s+", " ", separator)
