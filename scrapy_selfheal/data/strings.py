"""The strings of JSON and of JavaScript: what their escapes stand for, and how a text is put between quotes."""

from __future__ import annotations

import json
import re
from collections.abc import Container
from functools import lru_cache

STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_PAIR = r"u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"  # of surrogates, for one character
ESCAPE = re.compile(rf"\\(?:{_PAIR}|u[0-9a-fA-F]{{4}}|u\{{[0-9a-fA-F]{{1,5}}\}}|x[0-9a-fA-F]{{2}}|\r\n|.)", re.DOTALL)
_JSON_ESCAPE = re.compile(rf"\\(?:{_PAIR}|u[0-9a-fA-F]{{4}}|[\\/bfnrt\"])")
_OTHER_ESCAPES = {"v": "\v", "0": "\0", "\n": "", "\r": "", "\r\n": "", "\u2028": "", "\u2029": ""}
_MAY_NEED_AN_ESCAPE = re.compile(rf"""{ESCAPE.pattern}|["']|[^ -~]|<(?=(?i:/script)|!--)""", re.DOTALL)


@lru_cache(maxsize=4096)
def meaning_of(escape: str) -> str:
    """The character that one escape stands for. One that continues a line stands for none."""
    if _JSON_ESCAPE.fullmatch(escape):
        return str(json.loads(f'"{escape}"'))
    if escape[1] in "ux" and len(escape) > 2:
        return chr(int(escape[2:].strip("{}"), 16))
    return _OTHER_ESCAPES.get(escape[1:], escape[1:])


def unquoted(string: str) -> str:
    """The text that a string stands for. The string is given with its quotes."""
    return ESCAPE.sub(lambda escape: meaning_of(escape[0]), string[1:-1])


def requoted(string: str, quote: str, writable: Container[str]) -> str:
    """A string of JSON or JavaScript between other quotes, fit to stand in a script. Between `"` it is JSON.

    The escapes that JSON has are kept. Characters beyond ASCII are escaped, unless they are `writable`.
    """

    def rewritten(match: re.Match[str]) -> str:
        text = match[0]
        if _JSON_ESCAPE.fullmatch(text) and text != '\\"':
            return text
        character = meaning_of(text) if text.startswith("\\") else text
        if character == quote:
            return "\\" + quote
        if character == "<":
            return "\\u003c"
        if character == '"' or (character.isprintable() and character in writable and character != "\\"):
            return character
        return json.dumps(character)[1:-1]

    return quote + _MAY_NEED_AN_ESCAPE.sub(rewritten, string[1:-1]) + quote
