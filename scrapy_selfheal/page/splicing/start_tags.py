"""Writes a new start tag, or changes only some of one."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from ..limits import CannotSplice
from .events import Attributes, Event
from .parser_rules import VALUE
from .spelling import escape, respell
from .tag_syntax import ATTRIBUTE, START_TAG

_FIRST_QUOTE = re.compile(r"""<[A-Za-z][^<>=]*+=\s*+(["'])""")
_MOST_QUOTES = 500  # that are counted
_NEEDS_QUOTES = re.compile(r"""^$|[\s"'`=<>]""")


class _Attribute(NamedTuple):
    """The pieces of its source. Without a value, `equals` is empty."""

    space: str
    name: str
    equals: str
    value: str  # with its quotes

    def __str__(self) -> str:
        return self.space + self.name + self.equals + self.value

    @property
    def parsed_name(self) -> str:
        return self.name.replace("\0", "").lower()

    @property
    def quote(self) -> str:
        return self.value[0] if self.value.startswith(('"', "'")) else ""


def usual_quote(html: str) -> str:
    counts = Counter(match[1] for match in islice(_FIRST_QUOTE.finditer(html), _MOST_QUOTES))
    return "'" if counts["'"] > counts['"'] else '"'


def new_start_tag(tag: str, attributes: Attributes, quote: str) -> str:
    return "<" + tag + "".join(f" {name}={_quoted(value, quote)}" for name, value in attributes) + ">"


def _quoted(value: str, quote: str) -> str:
    return quote + escape(value, VALUE, quote) + quote


def is_self_closing(source: str) -> bool:
    """libxml2 ends any element at a start tag like <div/>."""
    return source.endswith("/>") and _parts_of(source)["closing"].endswith("/>")


def without_closing_slash(source: str) -> str:
    parts = _parts_of(source)
    return source[: parts.start("closing")] + parts["closing"].replace("/", "")


def _parts_of(source: str) -> re.Match[str]:
    parts = START_TAG.fullmatch(source)
    if parts is None:
        raise CannotSplice("a start tag that is to change is too damaged")
    return parts


def edited_start_tag(source: str, old: Event, new: Event, page_quote: str) -> str:
    """`source` gives the start `old`. The result gives `new`, and differs no more than it must."""
    (_, old_tag, old_attributes), (_, new_tag, new_attributes) = old, new
    parts = _parts_of(source)
    written = list(map(_Attribute._make, ATTRIBUTE.findall(parts["attributes"])))
    quote = next((attribute.quote for attribute in written if attribute.quote), page_quote)
    old_values, new_values = dict(old_attributes), dict(new_attributes)
    attributes = _kept_attributes(written, old_values, new_values, quote)
    _add_attributes(attributes, _added_attributes(written, old_values, new_values, quote), quote)
    closing = parts["closing"]
    if closing.startswith("/") and attributes and attributes[-1].equals and not attributes[-1].quote:
        closing = " " + closing  # or the slash would be part of the value
    name = parts["name"] if new_tag == old_tag else new_tag
    return "<" + name + "".join(map(str, attributes)) + closing


def _kept_attributes(
    written: list[_Attribute], old_values: dict[str, str], new_values: dict[str, str], quote: str
) -> list[_Attribute]:
    """The attributes that were not removed, with their new values."""
    kept = []
    unmet = dict(old_values)  # of two with one name, the parser takes the first
    follows_removed = False
    for attribute in written:
        name = attribute.parsed_name
        if name in old_values and name not in new_values:
            follows_removed = True
            continue
        if name in unmet and unmet.pop(name) != new_values[name]:
            attribute = _with_value(attribute, new_values[name], quote)
        if follows_removed and not attribute.space[:1].isspace():
            attribute = attribute._replace(space=" " + attribute.space)
        kept.append(attribute)
        follows_removed = False
    return kept


def _added_attributes(
    written: list[_Attribute], old_values: dict[str, str], new_values: dict[str, str], quote: str
) -> list[_Attribute]:
    """A value that is copied from another attribute is spelled as it is there."""
    added = {name: value for name, value in new_values.items() if name not in old_values}
    if not added:
        return []
    sources = {attribute.parsed_name: attribute.value for attribute in reversed(written)}
    spellings = {value: sources[name] for name, value in old_values.items() if sources.get(name)}
    return [_Attribute(" ", name, "=", spellings.get(value) or _quoted(value, quote)) for name, value in added.items()]


def _add_attributes(attributes: list[_Attribute], added: list[_Attribute], quote: str) -> None:
    if added and attributes and attributes[-1].equals and not attributes[-1].value:
        attributes[-1] = attributes[-1]._replace(value=quote + quote)  # or the next attribute would be its value
    attributes += added


def _with_value(attribute: _Attribute, value: str, usual: str) -> _Attribute:
    quote = attribute.quote or usual
    old_source = attribute.value[1:-1] if attribute.quote else attribute.value
    (source,) = respell([old_source], [value], VALUE, quote)
    is_bare = bool(attribute.value) and not attribute.quote
    if is_bare and not _NEEDS_QUOTES.search(source):
        return attribute._replace(value=source)
    return attribute._replace(equals=attribute.equals or "=", value=quote + source + quote)
