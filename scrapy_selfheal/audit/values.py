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
_LOOKED_AT = 200  # the characters of a text that tell its form
_EXACT_HALF, _BARE_HALF = 0xFFFF0000, 0xFFFF  # of a value's digests
_SEQUENCES, _SETS, _SIZED = (list, tuple), (set, frozenset), (str, list, tuple)
_ADDRESS = re.compile(r"(?:https?:)?//\S|/\S*$|[\w./;=-]*\?[\w.-]+=\S*$")  # a relative one is known by its query
_HOST = re.compile(r"(?:https?:)?//[\w.:-]+")
# A file is known by its name, as its folder and its query often hold a version.
_FILE = re.compile(r"(?<![^\s'])\S{0,200}?/([^\s?/']{1,100}\.\w{2,4})(?:\?[^\s']*)?(?![^\s'])")
_CURRENCY = re.compile(r"(?:[A-Z]{1,2})?[$¢£¤¥\u20a0-\u20cf円元]|\b[A-Z]{3}\b")
_AMOUNT = re.compile(rf"[^\W\d]{{0,3}}\.?\s*{NUMBER}\s*(?:[.,]-|[^\W\d]{{0,3}}\.?)")
_CODE = re.compile(r"(?=.*[A-Za-z])[A-Za-z\d_-]{8,}")
_NUMBER = re.compile(NUMBER)
_MARKS = re.compile(r"[\W_]+")


def fields_of(item: Mapping[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """The values of an item that are not blank, by name.

    >>> fields_of({"by": {"name": "Ada"}, "offers": [{"net": 3}, {"net": 4}], "note": " "})
    {'by.name': 'Ada', 'offers[].net': [3, 4]}
    """
    fields: dict[str, Any] = {}
    for key, value in item.items():
        if type(value) is str:  # most are, and every item of a crawl comes here
            if value and not value.isspace():
                fields[f"{prefix}{key}"] = value
        elif not is_blank(value):
            _add_field(fields, f"{prefix}{key}", value, depth)
    return fields


def _add_field(fields: dict[str, Any], name: str, value: Any, depth: int) -> None:
    if depth >= _DEEPEST:
        fields[name] = value
    elif isinstance(value, dict):
        fields |= fields_of(value, f"{name}.", depth + 1)
    elif isinstance(value, list) and isinstance(value[0], dict):
        for member in value:
            if isinstance(member, dict):
                for inner, held in fields_of(member, f"{name}[].", depth + 1).items():
                    fields.setdefault(inner, []).append(held)
    else:
        fields[name] = value


def text_of(value: Any) -> str:
    if type(value) is str:
        return value
    try:
        return str(sorted(map(str, value))) if isinstance(value, _SETS) else str(value)
    except Exception:  # an item may hold any object
        return type(value).__name__


def digests_of(value: Any) -> int:
    """Two digests in one number: of the value as it is, and in the low 16 bits of it without marks or units."""
    text = _without_hosts(text_of(value))
    with_file_names = _FILE.sub(r"\1", text) if "/" in text else text
    bare = _MARKS.sub("", _CURRENCY.sub("", with_file_names.replace("\\n", ""))).casefold()
    return _exact_digest(value, text) | (digest(bare) & _BARE_HALF)


def may_have_digests(value: Any, digests: int) -> bool:
    """A quick test that rules out nearly every value whose `digests_of` are others."""
    return _exact_digest(value, _without_hosts(text_of(value))) == digests & _EXACT_HALF


def _exact_digest(value: Any, text: str) -> int:
    return digest(text, type(value) is str) & _EXACT_HALF


def _without_hosts(text: str) -> str:
    """Sites move, and so do their pictures."""
    return _HOST.sub("//", text) if "//" in text else text


def say_the_same(one: int, other: int) -> bool:
    """Whether two values, given by their `digests_of`, differ at most in how they are written."""
    return one & _BARE_HALF == other & _BARE_HALF


def form_of(value: Any) -> str:
    """What kind of value it is, in any language or currency.

    >>> form_of("$12.50"), form_of("3,90 €"), form_of(12.5), form_of("Red mug"), form_of("2021-05-03")
    ('0', '0', 'number', 'words', '0-0-0')
    """
    if isinstance(value, str):
        return _form_of_text(value.strip()[:_LOOKED_AT])
    if isinstance(value, _SEQUENCES):
        # What says something of all its members, as placeholders do, says more than that it is a list.
        first = form_of(next(iter(value), None))
        return first if first in ("data", "mark-up", GARBLED) else LIST
    return type(value).__name__ if size_of(value) is None else AMOUNT


def is_figure(form: str) -> bool:
    """Whether values of this form are numbers, amounts, dates or states, which change in the life of a record."""
    return form not in (WORDS, LIST, "address", "code", "mark-up")


@lru_cache(maxsize=1024)
def _form_of_text(text: str) -> str:
    if _is_garbled(text):
        return GARBLED
    if text.startswith("data:"):
        return "data"
    if text.startswith("<"):
        return "mark-up"
    if _ADDRESS.match(text):
        return "address"
    if len(text) > _LONGEST_FIGURE or not any(map(str.isdigit, text)):
        return WORDS if any(map(str.isalnum, text)) else "marks"
    return _form_of_figure(text)


def _is_garbled(text: str) -> bool:
    if text.isascii():
        return False
    from ftfy.badness import is_bad  # most crawls never need it

    return "\ufffd" in text or is_bad(text)


def _form_of_figure(text: str) -> str:
    if _CODE.fullmatch(text):
        return "code"
    bare = _CURRENCY.sub("", text).strip()
    if _AMOUNT.fullmatch(bare):
        return "0"
    return shape(_NUMBER.sub("0", bare.encode("utf-8", "replace").decode())).replace(" ", "")


def magnitude_of(value: Any) -> float:
    """About the logarithm of a number, or of the length of a text or a list."""
    if isinstance(value, _SIZED):
        return log10(len(value))
    return log10(1 + (size_of(value) or 0))
