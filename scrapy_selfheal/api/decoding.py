"""Decodes saved files, whatever their encoding, and normalises their text."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

from w3lib.encoding import html_body_declared_encoding

_WESTERN = "cp1252"  # what a browser and Scrapy assume of a page that declares nothing
_LEGACY = (
    *("cp1250", "cp1251", "cp932", "gb18030", "big5", "cp949", "euc_jp", "koi8_r", "mac_roman", "cp850"),
    *("iso8859_2", "iso8859_15", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
)
_SPACES = dict.fromkeys(map(ord, "\xa0\u202f\u2007"), " ")


def tidy(text: str) -> str:
    """The text in NFC, with Unix line ends and no BOM."""
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def plain_spaces(text: str) -> str:
    return text.translate(_SPACES)


def decodings(data: bytes, declared: str | None = None) -> Iterator[str]:
    """What the bytes may say, the likeliest first. There is just one answer if they are Unicode, or declare it."""
    # Saving a page changes its bytes but not its <meta charset>, so valid UTF-8 counts for more than a declaration.
    unicode = json.detect_encoding(data)
    with suppress(UnicodeDecodeError):
        yield tidy(data.decode(unicode))
        return
    damaged = data.decode(unicode, "replace")
    lost = damaged.count("\ufffd")
    if unicode != "utf-8" or sum(not char.isascii() for char in damaged) - lost > 3 * lost:
        yield tidy(damaged)  # a few stray bytes
        return
    if declared and not declared.startswith("utf"):
        yield tidy(data.decode(declared, "replace"))
        return
    for encoding in dict.fromkeys((*_guesses(data), _WESTERN, *_LEGACY)):
        with suppress(UnicodeDecodeError):
            yield tidy(data.decode(encoding))
    yield tidy(data.decode(_WESTERN, "replace"))


def _guesses(data: bytes) -> list[str]:
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=[_WESTERN, *_LEGACY], preemptive_behaviour=False)
    least = min((match.chaos for match in matches), default=0)
    # A few accents fit many code pages equally well.
    western = any(_WESTERN in match.could_be_from_charset and match.chaos <= least + 0.02 for match in matches)
    encodings = [match.encoding for match in matches]
    return [_WESTERN, *encodings] if western else encodings


def decode_page(data: bytes, shown: Sequence[str] = ()) -> str:
    """Where the encoding is in doubt, the one wins in which most of the `shown` texts are on the page."""
    texts = decodings(data, html_body_declared_encoding(data))
    non_ascii = [text for text in shown if not text.isascii()]
    return max(texts, key=lambda html: count_shown(non_ascii, html)) if non_ascii else next(texts)


def count_shown(texts: Sequence[str], html: str) -> int:
    """How many of the words that depend on the encoding are in a page."""
    lowered = html.lower()
    return sum(word in lowered for text in texts for word in text.lower().split() if not word.isascii())
