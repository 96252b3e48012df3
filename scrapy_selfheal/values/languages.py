"""The words for dates that dateparser has for each language. It is slow to import, so that waits until needed."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from importlib import import_module
from typing import Any

_COMMON = 60  # languages, of a list that is in order of how much of the web is in them
_WORD = re.compile(r"[^\W\d_]+")


def _all() -> list[str]:
    from dateparser.data import language_order

    return list(language_order)


def common() -> list[str]:
    return _all()[:_COMMON]


def date_words(language: str) -> dict[str, Any]:
    """By their English meaning, such as 'january'. Empty for an unknown language."""
    if language not in _all():
        return {}
    words: dict[str, Any] = import_module(f"dateparser.data.date_translation_data.{language}").info
    return words


def that_may_read(text: str) -> list[str]:
    """English, which also reads dates in figures, and each language that has a word of the text among its own."""
    text = unaccented(text.lower())
    words = set(_WORD.findall(text))
    # Some scripts have no spaces between their words.
    words.update(char for char in text if char.isalpha() and not char.isascii())
    return [language for language in _all() if language == "en" or not words.isdisjoint(_vocabulary(language))]


@cache
def _vocabulary(language: str) -> frozenset[str]:
    """Its words; or its letters, if it is written without spaces."""
    words = date_words(language)
    text = " ".join(map(unaccented, set(" ".join(_texts_in(words)).lower().split())))
    is_unspaced = str(words.get("no_word_spacing")).lower() == "true"
    return frozenset(text if is_unspaced else ()).union(_WORD.findall(text))


def _texts_in(data: Any) -> list[str]:
    """The texts in a language's data, without the English keys that they stand under."""
    if isinstance(data, dict):
        return [text for held in data.values() for text in _texts_in(held)]
    if not isinstance(data, list):
        return []
    # A dict in a list maps phrases to simpler ones.
    return [member if isinstance(member, str) else " ".join(member) for member in data]


def unaccented(word: str) -> str:
    if word.isascii():
        return word
    return "".join(char for char in unicodedata.normalize("NFKD", word) if not unicodedata.combining(char))
