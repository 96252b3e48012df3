"""The last test of an edit of mark-up: all that it does not mean to change gives the callback just what it did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from lxml import etree

from ..model.code import SpiderCode
from ..model.page import Page
from ..page.controls import keeps_controls
from ..page.tree import Element
from ..reads.model import Read
from ..reads.replay import Replay, Replayed
from ..store.state import Layout

_PARSERS = frozenset({"BeautifulSoup", "lxml", "fromstring", "etree", "HTMLParser", "PyQuery"})


def is_harmless(real: Page, edited: Page, layout: Layout, meant: Collection[int]) -> bool:
    """Whether an edit spares a page's forms, and what the callback's reads and patterns give.

    `meant` are the keys of the reads that are to give something else.
    """
    if not keeps_controls(real.root, edited.root, may_add=not _sends_forms(layout, real.code)):
        return False
    return keeps_reads(real, edited.root, layout, meant) and _keeps_patterns(real, edited, bool(layout.reads))


def keeps_reads(real: Page, edited: Element, layout: Layout, meant: Collection[int]) -> bool:
    """Whether all reads give what they did, but for those whose keys are `meant`. None may lose mark-up."""
    reads = (*layout.reads, *layout.heirs.get(real.code.fingerprint, ()))  # an edited spider may have gained some
    before, after = Replay.of(reads, real.root), Replay.of(reads, edited)
    for read in reads:
        if read.takes_markup and not _markup(before, read) <= _markup(after, read):
            return False
        if read.key in meant or read.key not in before.leaves:
            continue
        if not _keeps_results(read, before, after):
            return False
    return True


def _keeps_results(read: Read, before: Replay, after: Replay) -> bool:
    if len(after[read.key].elements) < len(before[read.key].elements):  # the callback may test for one
        return False
    texts = _texts(before, read)
    return not any(map(str.strip, texts)) or texts == _texts(after, read)


def _sends_forms(layout: Layout, code: SpiderCode) -> bool:
    has_posted = any(name.endswith(":POST") for name in layout.filled)
    return has_posted or not code.names.isdisjoint(("FormRequest", "from_response", "form2request"))


def _keeps_patterns(real: Page, edited: Page, has_reads: bool) -> bool:
    if not has_reads and _PARSERS.isdisjoint(real.code.names):
        return True  # its patterns are all the queries that it has, and the edit is for them
    return all(pattern.gives_the_same(real.html, edited.html) for pattern in real.code.uses().patterns)


def _texts(replay: Replay, read: Read) -> list[str]:
    results = replay[read.key].taken
    if read.scope in replay.reads and replay.reads[read.scope].last_used == 0:
        # The callback was never seen to go on to a second element of the query around this one.
        firsts = (result for group in replay[read.scope].groups for result in group.results[:1])
        results = Replayed(read, list(filter(etree.iselement, firsts)), {}).taken
    return [str(result) for result in results if isinstance(result, str)]


def _markup(replay: Replay, read: Read) -> Counter[str]:
    elements: list[Element] = list(filter(etree.iselement, replay[read.key].taken))
    return Counter(etree.tostring(element, method="html", encoding=str, with_tail=False) for element in elements)
