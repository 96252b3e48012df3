"""Tells a page that is UTF-8 from one whose bytes are valid UTF-8 by chance."""

from __future__ import annotations

import re

from ..policy import RUN

# Two bytes that are UTF-8 by chance mostly start with an accented capital, at the end of a word such as 'NESCAFÉ®'.
_TELLING = re.compile(r"(?<![A-Z])[\xc0-\u07ff]|[^\x00-\x7f\xc0-\u07ff]")


def is_surely_utf8(text: str, declared: str) -> bool:
    """Of a body's text as UTF-8. Chance gives few characters, and mostly such as the declared encoding lacks."""
    characters = "".join(set(_TELLING.findall(text)))
    if len(characters) >= RUN:
        return True
    return bool(characters) and characters.encode(declared, "ignore").decode(declared) == characters
