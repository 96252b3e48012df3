"""Fields that do not come from the page: constants, and values that came with the request."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from .conversions import Conversion
from .schema import Field
from .values import pack, type_name
from .voting import Entry

_URL_CUTS = (
    r"([^/?#]+)/?(?:[?#]|$)",
    r"([^/?#]+)\.\w+(?:[?#]|$)",
    r"(\d+)\D*$",
    r"^\w+://([^/]+)",
    r"([^/]+)/[^/]+/?$",
)


def from_request(field: Field, entries: Sequence[Entry]) -> Field | None:
    """The field as a copy of the URL, a callback argument, a meta key or an attribute of the spider."""
    given = [field.given(entry.item) for entry in entries]
    pairs = list(zip(entries, given, strict=True))
    for key in dict.fromkeys(key for entry in entries for key in entry.context):
        candidate = replace(field, origin="context", context=key)
        if all(list(map(pack, candidate.from_context(e.context))) == list(map(pack, values)) for e, values in pairs):
            # A count or a flag equals some attribute of the spider by chance too often.
            telling = any(isinstance(value, str) for values in given for value in values)
            if telling or key.rpartition(".")[2] == field.name or (len({pack(v[0]) for v in given if v}) > 1):
                return candidate
        counter = replace(candidate, context_step=1)
        known = [(counter.from_context(entry.context), values) for entry, values in pairs if key in entry.context]
        if key == field.name and all(ours == values for ours, values in known):
            return counter
    return None


def from_url(field: Field, entries: Sequence[Entry]) -> Field | None:
    """The field as a part of the URL."""
    kind = next(type_name(value) for entry in entries for value in field.given(entry.item))
    if kind not in ("str", "int") or field.many:
        return None
    parameters = re.findall(r"[?&](\w+)=", str(entries[0].context.get("url", "")))
    for pattern in (*(f"[?&]{name}=([^&#]*)" for name in parameters), *_URL_CUTS):
        conversion = Conversion("number", "int") if kind == "int" else Conversion()
        candidate = replace(field, origin="context", context="url", context_cut=pattern, conversion=conversion)
        if all(candidate.from_context(entry.context) == field.given(entry.item) for entry in entries):
            return candidate
    return None


def stated_constant(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Field | None:
    """The field as a value that the spider's code spells out."""
    value = _only_value(field, entries)
    # Where the code has both True and False, it may choose between them. A request's settings do not vary so.
    chosen = isinstance(value, bool) and pack(not value) in stated
    if value is None or not (
        (pack(value) in stated and not chosen) or (field.path[0] == "meta" and isinstance(value, int))
    ):
        return None
    return replace(field, origin="constant", constant=pack(value))


def steady_constant(field: Field, entries: Sequence[Entry]) -> Field | None:
    """The field as words that never vary. Digits may be the day or the id of one crawl, so they do not count."""
    value = _only_value(field, entries)
    if not isinstance(value, str) or re.search(r"\d{2}", value) or len({id(entry.search) for entry in entries}) < 2:
        return None
    return replace(field, origin="constant", constant=pack(value))


def _only_value(field: Field, entries: Sequence[Entry]) -> Any:
    given = [field.given(entry.item) for entry in entries]
    if any(len(values) != 1 for values in given) or len({pack(values[0]) for values in given}) > 1:
        return None
    return None if type_name(given[0][0]) == "other" else given[0][0]
