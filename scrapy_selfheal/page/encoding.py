"""Tells a page that is UTF-8 from one whose bytes are valid UTF-8 by chance."""

from __future__ import annotations

import re

_BEYOND_CHANCE = 3  # different characters
# Two bytes that are UTF-8 by chance mostly start with an accented capital, at the end of a word such as 'NESCAFÉ®'.
_TELLING = re.compile(r"(?<![A-Z])[\xc0-\u07ff]|[^\x00-\x7f\xc0-\u07ff]")


def is_surely_utf8(text: str, declared: str) -> bool:
    """Whether a body that gives this text as UTF-8 is UTF-8, although it declares another encoding.

    Chance gives few characters, and mostly such as the declared encoding lacks.
    """
    characters = "".join(set(_TELLING.findall(text)))
    if len(characters) >= _BEYOND_CHANCE:
        return True
    return bool(characters) and characters.encode(declared, "ignore").decode(declared) == characters
