"""Fields that do not come from the page: constants, and values that came with the request."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

from msgspec.structs import replace

from ..privacy import is_masked
from ..values.conversions import CASES, Conversion
from ..values.fields import Field
from ..values.packing import is_blank, pack, packed_type, type_name, values_at
from ..values.patterns import literal
from .locate import Entry

# Starts the keys of a context that hold the literals of the spider's code. A secret one is never stored as a constant,
# but taken from the running spider.
LITERAL = "spider.<literal>"

_WHOLE = r"(?s)(.+)"
_URL_CUTS = (
    r"^[^?#]*/([^/?#]+)/?(?:[?#]|$)",
    r"^[^?#]*/([^/?#]+)\.\w+(?:[?#]|$)",
    r"(\d+)\D*$",
    r"^\w+://([^/?#]+)",
    r"^\w+://([^/?#:]+)",
    r"^[^?#]*/([^/?#]+)/[^/?#]+/?(?:[?#]|$)",
    *(rf"^\w+://[^/]+(?:/[^/?#]*){{{skipped}}}/([^/?#]+)" for skipped in range(4)),
    r"^[^?#]*[-_]([^-_/?#.]+)(?:\.\w+|/)?(?:[?#]|$)",
    r"^\w+://[^/]+/\D*(\d+)",
    r"^\w+://[^/]+(/[^?#]*)",
    r"^([^?#]+)",
)


def from_request(field: Field, entries: Sequence[Entry]) -> Field | None:
    """The field as a copy of the URL, a callback argument or a meta key."""
    return _copied(field, entries, [key for key in _keys(field, entries) if not key.startswith("spider.")])


def from_spider(field: Field, entries: Sequence[Entry]) -> Field | None:
    """The field as a copy of an attribute of the spider, or of a secret in its code."""
    keys = [key for key in _keys(field, entries) if key.startswith("spider.")]
    if not any(is_masked(str(value)) for entry in entries for value in field.given(entry.item)):
        keys = [key for key in keys if not key.startswith(LITERAL)]
    return _copied(field, entries, keys)


def _keys(field: Field, entries: Sequence[Entry]) -> list[str]:
    keys = dict.fromkeys(key for entry in entries for key in entry.context)
    return sorted(keys, key=lambda key: key != "url" and not _is_namesake(key, field))


def _is_namesake(key: str, field: Field) -> bool:
    return key.rpartition(".")[2] == (field.members or (field.name,))[-1].rpartition(".")[2]


def _copied(field: Field, entries: Sequence[Entry], keys: list[str]) -> Field | None:
    given = [field.given(entry.item) for entry in entries]
    firsts = [values[0] for values in given if values]
    # A count or a flag equals some argument or attribute by chance too often.
    if not isinstance(firsts[0], str) and len(set(map(pack, firsts))) == 1:
        keys = [key for key in keys if _is_namesake(key, field)]
    copies = _copies(field, entries, keys, firsts[0])
    return next((copy for copy in copies if _reproduces(copy, entries, given)), None)


def _copies(field: Field, entries: Sequence[Entry], keys: list[str], example: Any) -> Iterator[Field]:
    """The ways in which a field may come from one of these keys, the plainest first."""
    for key in keys:
        copy = replace(field, source="context", context=key)
        yield copy
        if _is_namesake(key, field) and not field.many:
            copy = replace(copy, context_default=_default_without(key, field, entries))
            yield copy
            if type(example) is int:
                yield replace(copy, context_step=1)
    if not field.many:
        for key, conversion in product(keys, _conversions(example)):
            yield replace(field, source="context", context=key, context_cut=_WHOLE, conversion=conversion)


def _default_without(key: str, field: Field, entries: Sequence[Entry]) -> str:
    """The one packed value of the items whose request lacks a key, as from `response.meta.get("page", 1)`; or ''."""
    unasked = {pack(value) for entry in entries if key not in entry.context for value in field.given(entry.item)}
    return unasked.pop() if len(unasked) == 1 else ""


def _conversions(value: Any) -> Iterator[Conversion]:
    if type_name(value) == "int":
        yield Conversion("number", "int")
    elif isinstance(value, str):
        yield from (Conversion(case=case) for case in CASES)


def _reproduces(field: Field, entries: Sequence[Entry], given: Sequence[list[Any]]) -> bool:
    for entry, values in zip(entries, given, strict=True):
        ours = [
            member for value in field.from_context(entry.context) for member in _members(value) if not is_blank(member)
        ]
        if list(map(pack, ours)) != list(map(pack, values)) or "other" in map(type_name, ours):
            return False
    return True


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def from_url(field: Field, entries: Sequence[Entry]) -> Field | None:
    """The field as a part of the URL."""
    given = [field.given(entry.item) for entry in entries]
    example, value = next((entry, values[0]) for entry, values in zip(entries, given, strict=True) if values)
    url = str(example.context.get("url", ""))
    patterns = [f"[?&]{name}=([^&#]*)" for name in re.findall(r"[?&](\w+)=", url)] + list(_URL_CUTS)
    for lead in re.findall(rf"(/[^\W\d]+[-_/=]?){re.escape(str(value))}", url):
        patterns += [literal(lead) + r"(\d+)", literal(lead) + r"([^/?#]+)"]
    for unquoted, conversion, pattern in product((False, True), _conversions(value), patterns):
        candidate = replace(
            field,
            source="context",
            context="url",
            context_cut=pattern,
            conversion=conversion,
            context_unquoted=unquoted,
        )
        if _reproduces(candidate, entries, given):
            return candidate
    return None


def stated_constant(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Field | None:
    """The field as a string literal from anywhere in the spider's code."""
    packed = _only_values(field, entries)
    spelt = all(text in stated and packed_type(text) == "str" for text in packed)
    return replace(field, source="constant", constant=packed) if packed and spelt else None


def request_setting(field: Field, entries: Sequence[Entry], stated: Collection[str]) -> Field | None:
    """The field as a meta key or URL that is the same in every request, unless its digits may vary by crawl."""
    packed = _only_values(field, entries)
    if len(packed) != 1 or not (field.path[0] == "meta" or ("://" in packed[0] and packed[0] in stated)):
        return None
    steady = packed[0] in stated or packed_type(packed[0]) != "str" or not re.search(r"\d{2}", packed[0])
    return replace(field, source="constant", constant=packed) if steady else None


def _only_values(field: Field, entries: Sequence[Entry]) -> tuple[str, ...]:
    """The packed values that every item has. In a list of dicts, the one value that every member has."""
    holder = field.path[: field.hollow[0] if field.hollow else 0]
    distinct = {tuple(map(pack, field.given(entry.item))) for entry in entries if values_at(entry.item, holder)}
    if field.members is not None:
        distinct = {(packed,) for values in distinct for packed in values}
    only = distinct.pop() if len(distinct) == 1 else ()
    # A mask is the same in every item, and is no value of the spider's.
    return () if "other:" in only or any(map(is_masked, only)) else only
