"""Tells a list that has no records today from one whose records have gone elsewhere, or now come by script."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lxml import etree

from ..page.fingerprints import script_digests
from ..page.tree import Element
from ..reads.model import DOCUMENT
from ..wrapper.model import Wrapper
from .case import Case

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[\[\]()]|(?:/descendant-or-self::\*)?/+""")
_NOTICE_TEXTS = 2  # a heading and a sentence, which an empty box may have
_CONTENT = ".//text()[normalize-space()][not(ancestor::th or ancestor::thead or ancestor::caption)]"


def has_empty_box(case: Case, wrapper: Wrapper) -> bool:
    """Whether what held a list's records still stands, with no more in it than its headers and a notice."""
    queries = (box_of(loop) for loop in _loops(case, wrapper))
    found = (_elements(case.page.root, query) for query in queries if query)
    return any(boxes and all(len(box.xpath(_CONTENT)) <= _NOTICE_TEXTS for box in boxes) for boxes in found)


def _loops(case: Case, wrapper: Wrapper) -> Iterator[str]:
    """The queries for the records: the wrapper's, and those of the spider's on whose results it makes others."""
    if wrapper.records is None:
        return
    yield wrapper.records.xpath
    for layout in case.state.layouts:
        scopes = {read.scope for read in layout.reads} if case.subject.output in layout.filled else ()
        yield from (read.xpath for read in layout.reads if read.scope == DOCUMENT and read.key in scopes)


def box_of(xpath: str) -> str:
    """A query without its last step.

    >>> box_of("//table[1]//tr[td/a]"), box_of("//li")
    ('//table[1]', '')
    """
    depth = end = 0
    for token in _TOKEN.finditer(xpath):
        depth += (token[0] in "[(") - (token[0] in "])")
        if not depth and token[0].startswith("/"):
            end = token.start()
    return xpath[:end]


def _elements(root: Element, query: str) -> list[Element]:
    try:
        return list(filter(etree.iselement, root.xpath(query)))
    except (etree.XPathError, TypeError):  # it needs the spider's variables, or gives no nodes
        return []


def awaits_a_script(case: Case, wrapper: Wrapper) -> bool:
    """Whether a page has a script or a placeholder that it did not need while its records came with it."""
    page = case.page
    return not (script_digests(page.root) <= wrapper.scripts and page.classes <= wrapper.classes)
