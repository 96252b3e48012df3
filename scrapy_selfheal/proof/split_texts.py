"""Knows an old record again whose text is now in pieces, as 'TITLE, DATE' is in a heading and a cell under it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ..page.surroundings import headings_of
from ..page.text import DIGITS, collapse
from ..page.tree import Element, PageTree, style_of, text_nodes, whole_text
from .composing import pieces_of, wordings
from .old_texts import SEPARATOR, meanings_of
from .pages import ComparedPage, Facts, bare, is_link
from .reading import Result

_LONGEST = 150  # characters of a title with its date
_MOST_TEXTS = 40  # of a record or a heading
_MOST_PARTS = 4  # texts of one date
_MOST_SIBLINGS = 100  # records of one group
_MOST_PLACES = 30  # of one piece, around which its record is looked for
_LEVELS = 4  # elements around a piece that may be its record


class _SplitText(NamedTuple):
    fact: str  # what it said as a whole
    titles: Facts
    moments: list[Facts]  # the meanings of each date and time


class SplitTexts:
    """Those texts of some old records that are made of several titles, dates or times."""

    def __init__(self, records: Iterable[Result]) -> None:
        texts = {collapse(leaf.text) for record in records for leaf in record.leaves() if not is_link(leaf.source)}
        self._texts = {bare(text): text for text in sorted(texts) if len(text) <= _LONGEST}
        self._gone: dict[ComparedPage, dict[str, list[_SplitText]]] = {}
        self._pieces: dict[Element, Facts] = {}

    def said_by(self, run: Sequence[Element], page: ComparedPage) -> Facts:
        """The old texts of which a new record has all the pieces: some in it, and the others in headings over it."""
        gone = self._gone_from(page)
        if not gone:
            return Facts()
        inside = Facts().union(*map(self._pieces_of, run))
        pieces = inside.union(*map(self._pieces_of, _headings(run[0])))
        titled = (text for title in gone.keys() & pieces for text in gone[title] if text.titles <= pieces)
        whole = (text for text in titled if all(meanings & pieces for meanings in text.moments))
        return frozenset(text.fact for text in whole if inside & text.titles.union(*text.moments))

    def nodes_saying(self, fact: str, page: ComparedPage) -> list[int]:
        """The smallest node of a new page that has an old text in pieces, if any has."""
        tree = page.tree
        sought = self._sought_for(fact, page)
        starts = (node for node, text in _short_texts(tree) if sought & _pieces_in(text)) if sought else ()
        nodes = {holder for node in islice(starts, _MOST_PLACES) for holder in tree.ancestors(node, _LEVELS)}
        by_size = sorted(nodes, key=lambda node: (tree.end[node] - node, node))
        return list(islice((node for node in by_size if fact in self.said_by([tree.elements[node]], page)), 1))

    def _sought_for(self, fact: str, page: ComparedPage) -> Facts:
        """The pieces of an old text that its record has itself: its first date or time, or else any title."""
        texts = [text for titled in self._gone_from(page).values() for text in titled if text.fact == fact]
        return Facts().union(*(text.moments[0] if text.moments else text.titles for text in texts))

    def _gone_from(self, page: ComparedPage) -> dict[str, list[_SplitText]]:
        """By one of its titles, each text that a page no longer has whole, though it has those titles."""
        if page not in self._gone:
            gone = [text for fact in self._texts.keys() - page.facts(page.root) for text in _splits(self._texts[fact])]
            standing = Facts().union(*(_titles_in(text) for _, text in _short_texts(page.tree))) if gone else Facts()
            self._gone[page] = defaultdict(list)
            for text in gone:
                if text.titles <= standing:
                    self._gone[page][min(text.titles)].append(text)
        return self._gone[page]

    def _pieces_of(self, element: Element) -> Facts:
        if element not in self._pieces:
            texts = [text for text in map(collapse, text_nodes(element)) if text]
            texts = [*texts, " ".join(texts)] if len(texts) <= _MOST_TEXTS else []
            self._pieces[element] = Facts().union(*(_pieces_in(text) for text in texts if len(text) <= _LONGEST))
        return self._pieces[element]


def _short_texts(tree: PageTree) -> Iterator[tuple[int, str]]:
    """Each with its node. The few texts of one element count together too, as a date may be in several."""
    yield from ((text.node, text.text) for text in tree.texts if len(text.text) <= _LONGEST)
    for node in range(len(tree.tags)):
        parts = tree.texts[tree.first[node] : tree.last[node]] if _has_few_texts(tree, node) else []
        if 0 < len(joined := " ".join(part.text for part in parts)) <= _LONGEST:
            yield node, joined


def _has_few_texts(tree: PageTree, node: int) -> bool:
    return 1 < tree.last[node] - tree.first[node] <= _MOST_PARTS


def _splits(text: str) -> Iterator[_SplitText]:
    """A text cut at its dates and times, and also at its separators."""
    moments = _moments_in(text)
    gaps = [title.text for title in pieces_of(text, "title")[1:]] if moments else [text]
    for titles in dict.fromkeys((tuple(gaps), tuple(part for gap in gaps for part in SEPARATOR.split(gap)[::2]))):
        worded = frozenset(wordings(title)[0] for title in titles) - {""}
        if worded and len(worded) + len(moments) > 1:
            yield _SplitText(bare(text), worded, moments)


def _moments_in(text: str) -> list[Facts]:
    pieces = (*pieces_of(text, "date"), *pieces_of(text, "time")) if DIGITS.search(text) else ()
    return list(map(meanings_of, pieces))


def _titles_in(text: str) -> Facts:
    titles = [title.text for title in pieces_of(text, "title")] if DIGITS.search(text) else [text]
    return Facts().union(*map(wordings, titles))


@lru_cache(maxsize=4096)
def _pieces_in(text: str) -> Facts:
    return _titles_in(text).union(*_moments_in(text))


def _headings(record: Element) -> Iterator[Element]:
    """Those over a record; and at each level around it the nearest element of another kind, if that is short."""
    yield from (heading.element for heading in headings_of(record))
    for holder in (record, *record.iterancestors()):
        before = islice(holder.itersiblings("*", preceding=True), _MOST_SIBLINGS)
        other = next((sibling for sibling in before if _kind(sibling) != _kind(holder)), None)
        if other is not None and len(collapse(whole_text(other))) <= _LONGEST:
            yield other


def _kind(element: Element) -> tuple[str, int]:
    return style_of(element), len(element) if element.tag == "tr" else 0
