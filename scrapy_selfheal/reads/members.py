"""What sets one of a loop's members apart from a plain record. Healthy pages show what a callback is used to."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from lxml import etree

from ..page.text import DIGITS, squeeze
from ..page.tree import Element, Source
from .model import Read

# These are stored among the traits of a read.
BLANK = "blank"  # it has no text, and no attribute that may hold a value
NESTED = "nested"  # it is inside another member
BANNER = "banner"  # it is a table row whose only cell spans several columns
NO_DIGIT = "no digit"  # in its text

_VALUE_ATTRIBUTES = ("href", "src", "value", "content", "datetime", "title", "alt", "data-", "on")


def is_looped_over(read: Read) -> bool:
    """Whether the callback makes other reads on several of its results."""
    return read.last_used > read.first_used and not read.takes_first


def members_among(results: Sequence[Source]) -> list[Element]:
    return [result for result in results if etree.iselement(result) and isinstance(result.tag, str)]


def traits_of_members(read: Read, results: Sequence[Source]) -> set[str]:
    """Those that some of a read's results in one scope have. A first one that is skipped may be a heading."""
    members = members_among(results) if is_looped_over(read) else []
    others = set(members)
    traits = {trait for member in members for trait in oddities(member, others)}
    return traits if all(map(has_digit, members[read.first_used :])) else traits | {NO_DIGIT}


def oddities(member: Element, members: Collection[Element]) -> Iterator[str]:
    if _is_blank(member):
        yield BLANK
    if any(holder in members for holder in member.iterancestors()):
        yield NESTED
    if member.tag == "tr" and len(member) == 1 and member[0].get("colspan", "1") != "1":
        yield BANNER


def has_digit(member: Element) -> bool:
    return any(map(DIGITS.search, member.itertext()))


def _is_blank(member: Element) -> bool:
    if any(map(squeeze, member.itertext())):
        return False
    return not any(name.startswith(_VALUE_ATTRIBUTES) for inner in member.iter(etree.Element) for name in inner.attrib)
