"""What the audit sees of an item: its fields by name, and of each value a digest, a form and a size."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from math import log10
from typing import Any

from ..page.text import digest, shape
from ..values.packing import is_blank, size_of
from ..values.parsing import NUMBER

GARBLED = "garbled"
WORDS, LIST, AMOUNT = "words", "list", "number"
AMOUNTS = (AMOUNT, "0")  # as a number, and as a text
_DEEPEST = 3  # levels of an item
_LONGEST_FIGURE = 40  # characters
_ADDRESS = re.compile(r"(?:https?:)?//\S|/\S*$")
_HOST = re.compile(r"(?:https?:)?//[\w.:-]+")
# A file is known by its name, as its folder and its query often hold a version.
_FILE = re.compile(r"(?<![^\s'])\S{0,200}?/([^\s?/']{1,100}\.\w{2,4})(?:\?[^\s']*)?(?![^\s'])")
_CURRENCY = re.compile(r"(?:[A-Z]{1,2})?[$¢£¤¥\u20a0-\u20cf円元]|\b[A-Z]{3}\b")
_AMOUNT = re.compile(rf"[^\W\d]{{0,3}}\.?\s*{NUMBER}\s*(?:[.,]-|[^\W\d]{{0,3}}\.?)")
_CODE = re.compile(r"(?=.*[A-Za-z])[A-Za-z\d_-]{8,}")
_NUMBER = re.compile(NUMBER)
_MARKS = re.compile(r"[\W_]+")


def fields_of(item: Mapping[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Those that are not blank. `{"by": {"name": "Ada"}, "offers": [{"net": 3}]}` has 'by.name' and 'offers[].net'."""
    fields: dict[str, Any] = {}
    for key, value in item.items():
        name = f"{prefix}{key}"
        if is_blank(value):
            continue
        if depth < _DEEPEST and isinstance(value, dict):
            fields |= fields_of(value, f"{name}.", depth + 1)
        elif depth < _DEEPEST and isinstance(value, list) and isinstance(value[0], dict):
            for member in value:
                inner_fields = fields_of(member, f"{name}[].", depth + 1) if isinstance(member, dict) else {}
                for inner, held in inner_fields.items():
                    fields.setdefault(inner, []).append(held)
        else:
            fields[name] = value
    return fields


def text_of(value: Any) -> str:
    try:
        return str(sorted(map(str, value))) if isinstance(value, set | frozenset) else str(value)
    except Exception:  # an item may hold any object
        return type(value).__name__


def digests_of(value: Any) -> int:
    """Two digests in one number: of the value as it is, and in the low 16 bits of it without marks or units."""
    text = _HOST.sub("//", text_of(value))  # sites move, and so do their pictures
    bare = _MARKS.sub("", _CURRENCY.sub("", _FILE.sub(r"\1", text).replace("\\n", ""))).casefold()
    return (digest(text, type(value) is str) & 0xFFFF0000) | (digest(bare) & 0xFFFF)


def say_the_same(one: int, other: int) -> bool:
    """Whether two values, given by their `digests_of`, differ at most in how they are written."""
    return one & 0xFFFF == other & 0xFFFF


def form_of(value: Any) -> str:
    """The same in any language or currency: '$12.50' and '3,90 €' are both '0'."""
    if isinstance(value, str):
        return _form_of_text(value.strip()[:200])
    if isinstance(value, list | tuple):
        # What says something of all its members, as placeholders do, says more than that it is a list.
        first = form_of(next(iter(value), None))
        return first if first in ("data", "mark-up", GARBLED) else LIST
    return type(value).__name__ if size_of(value) is None else AMOUNT


def is_figure(form: str) -> bool:
    """Whether values of this form are numbers, amounts, dates or states, which change in the life of a record."""
    return form not in (WORDS, LIST, "address", "code", "mark-up")


@lru_cache(maxsize=1024)
def _form_of_text(text: str) -> str:
    if not text.isascii():
        from ftfy.badness import is_bad  # most crawls never need it

        if "\ufffd" in text or is_bad(text):
            return GARBLED
    if text.startswith("data:"):
        return "data"
    if text.startswith("<"):
        return "mark-up"
    if _ADDRESS.match(text):
        return "address"
    if len(text) > _LONGEST_FIGURE or not any(map(str.isdigit, text)):
        return WORDS if any(map(str.isalnum, text)) else "marks"
    if _CODE.fullmatch(text):
        return "code"
    bare = _CURRENCY.sub("", text).strip()
    return (
        "0"
        if _AMOUNT.fullmatch(bare)
        else shape(_NUMBER.sub("0", bare.encode("utf-8", "replace").decode())).replace(" ", "")
    )


def magnitude_of(value: Any) -> float:
    """About the logarithm of a number, or of the length of a text or a list."""
    if isinstance(value, str | list | tuple):
        return log10(len(value))
    return log10(1 + (size_of(value) or 0))
