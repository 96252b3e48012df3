"""What an edited spider still reads, as far as the strings in its code show that."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from cssselect import SelectorError
from lxml import etree
from parsel import css2xpath

from ..page.fingerprints import class_digests
from ..page.text import digest
from ..reads.model import Read
from ..store.state import Layout, Version
from .code import SpiderCode
from .page import Page


def _strings(code: SpiderCode) -> Iterator[str]:
    """The strings of a spider without its addresses, which say nothing of how a page is read."""
    return (text for text in code.strings if "://" not in text)


@lru_cache(maxsize=8)
def strings_of(code: SpiderCode) -> frozenset[int]:
    """The digests of the strings that may be a spider's queries."""
    return frozenset(map(digest, _strings(code)))


def _is_spelled_out(read: Read, strings: Collection[int]) -> bool:
    return digest(read.css or read.xpath) in strings


def reads_as_before(layout: Layout, broken: Collection[int], page: Page, callback: str) -> bool:
    """Whether an edit has left the `broken` queries, and gave the callback none that finds anything on this page."""
    strings = strings_of(page.code)
    if not layout.strings:
        return False
    if not layout.strings <= strings and not _still_seeks(layout, broken, page):
        return False
    added = (text for text in _strings(page.code) if digest(text) not in layout.strings)
    elsewhere = page.code.strings_beyond(callback)
    return not any(_may_read(text, layout, page) for text in added if text not in elsewhere)


def _still_seeks(layout: Layout, broken: Collection[int], page: Page) -> bool:
    """Whether the code still spells out the broken queries; or, where none are known, a name that the page has lost."""
    if queries := [read for read in layout.reads if read.key in broken]:
        return all(_is_spelled_out(read, strings_of(page.code)) for read in queries)
    return not page.code.classes.isdisjoint(layout.usual_names - page.names)


def _may_read(text: str, layout: Layout, page: Page) -> bool:
    """Whether a string names something new on a page, or matches there as a query."""
    new_names = (page.names - layout.names) | (page.keys - layout.keys)
    if not new_names.isdisjoint(class_digests(re.findall(r"[\w-]+", text))):
        return True
    if text.isalpha():  # any word may happen to be a tag
        return False
    queries = [f"//{text.lstrip('./')}"]
    if "/" in text:
        queries.append(text)
    with suppress(SelectorError):
        queries.append(css2xpath(text))
    for query in queries:
        with suppress(etree.XPathError, ValueError):
            if page.root.xpath(query):
                return True
    return False


def fields_still_read(taught: Sequence[Version], layouts: Sequence[Layout], code: SpiderCode) -> set[str]:
    """Of the fields that a spider has taught, those for which its code still has a query."""
    current = [version for version in taught if version.code == code.fingerprint]
    return {
        name
        for version in current or taught
        for name in version.fields
        if _is_still_read(name, version, [layout for layout in layouts if layout.code == version.code], code)
    }


def _is_still_read(name: str, version: Version, layouts: Sequence[Layout], code: SpiderCode) -> bool:
    """`layouts` are those of the spider that taught `version`."""
    is_same_spider = version.code == code.fingerprint
    earlier = frozenset[int]().union(*(layout.strings for layout in layouts))
    removed, queries = earlier - strings_of(code), _queries(version.sources.get(name, ()), layouts)
    if not queries:
        return is_same_spider or not removed  # any string that is gone may have been its query
    if not earlier:  # an earlier release has stored no strings
        return is_same_spider or any(_is_spelled_out(read, strings_of(code)) for read in queries)
    return not all(_is_spelled_out(read, removed) for read in queries)


def _queries(keys: Collection[int], layouts: Sequence[Layout]) -> list[Read]:
    return [read for layout in layouts for read in layout.reads if read.key in keys]
