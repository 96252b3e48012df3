"""Pages as they are compared: by what their strings say, however those are written and wherever they stand."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote, urljoin, urlsplit

from lxml import etree

from ..page.controls import is_disabled
from ..page.text import collapse
from ..page.tree import NOT_TEXT, Element, PageTree, Source, TextRef, base_url, whole_text
from ..page.urls import is_link_attribute, is_next_address
from ..reads.evaluator import attribute_name
from ..values.parsing import holds_date, read_date, read_number
from ..values.pieces import pieces_in
from .reading import Result

Facts = frozenset[str]

_MARKS = re.compile(r"[\W_]+")
_FIGURE = re.compile(r"[^\W_]*\d[\w.,-]*")
_SHORT = 80  # characters of a text whose dates and figures count by themselves
_MOST_PIECES = 12  # of an element whose whole text may be one value
_NO_CONTENT = frozenset({"class", "style", "role", "type", "rel", "target", "d", "viewbox"})  # attributes


def bare(text: str) -> str:
    """A text's letters and digits, in lower case; or its marks, if it has nothing else."""
    return _MARKS.sub("", text).casefold() or text.strip()


@lru_cache(maxsize=16384)
def facts_in(text: str) -> Facts:
    """What a text says as a whole, and the dates and figures in it.

    >>> sorted(facts_in("June 2, 2021"))
    ['2021-06-02', 'june22021']
    """
    text = collapse(text)
    whole = frozenset({bare(text)} - {""})
    if len(text) > _SHORT or not any(map(str.isdigit, text)):
        return whole
    return whole | (_dates_in(text) if holds_date(text) else _figures_in(text))


def _dates_in(text: str) -> set[str]:
    """Each of several says what it would by itself, as one may be the whole text of an old record."""
    pieces = pieces_in(text, ["date"])
    if len(pieces) > 1:
        return _first_date_in(text).union(*(facts_in(piece.text) for piece in pieces))
    return _first_date_in(text)


def _first_date_in(text: str) -> set[str]:
    dates = {read_date(text, day_first) for day_first in (True, False)}
    return {f"{date:%Y-%m-%d}" for date in dates if date}


def _figures_in(text: str) -> set[str]:
    """Each as it is spelt, and the text's number with either decimal mark."""
    numbers = {read_number(text, mark) for mark in ".,"}
    return set(map(bare, _FIGURE.findall(text))) | {
        f"={number.normalize():f}" for number in numbers if number is not None
    }


def is_link(source: Source) -> bool:
    return is_link_attribute("@" + attribute_name(source))


class ComparedPage:
    """A page with what each of its elements says."""

    def __init__(self, root: Element, url: str) -> None:
        self.root, self.url, self.base = root, url, base_url(root, url)
        self._direct: dict[Element, Facts] = {}
        self._whole: dict[Element, Facts] = {}

    def forget_tree(self) -> None:
        """After an edit that has added elements."""
        for name in ("tree", "_refs"):
            vars(self).pop(name, None)

    @cached_property
    def tree(self) -> PageTree:
        return PageTree(self.root, self.url)

    def address(self, link: str) -> str:
        """Where a link leads, however it is written. Sites move, so the host is left out."""
        with suppress(ValueError):
            parts = urlsplit(urljoin(self.base, link.strip()))
            return unquote(f"{parts.path}?{parts.query}#{parts.fragment}")
        return link

    @cached_property
    def next_link(self) -> str | None:
        """The link whose address is the page's own, one further."""
        for anchor in self.root.iter("a"):
            link: str | None = anchor.get("href")
            if link and not is_disabled(anchor) and is_next_address(self.url, self.base, link):
                return link
        return None

    def said(self, source: Source) -> str:
        """What a result says as a whole."""
        text = whole_text(source)
        return self.address(text) if is_link(source) else bare(text)

    def facts(self, source: Source) -> Facts:
        """All that a result says. An element says what its texts and attributes do, at any depth."""
        if isinstance(source, str):
            return frozenset([self.address(source)]) if is_link(source) else facts_in(str(source))
        if source not in self._whole:
            self._whole[source] = Facts().union(*map(self._direct_facts, source.iter(etree.Element)))
        return self._whole[source]

    def _direct_facts(self, element: Element) -> Facts:
        if element not in self._direct:
            texts = [] if element.tag in NOT_TEXT else [element.text, *(child.tail for child in element)]
            facts = [facts_in(text) for text in texts if text and not text.isspace()]
            for name, value in element.items():
                facts.append(self._of_attribute(name, value))
            self._direct[element] = Facts().union(*facts)
        return self._direct[element]

    def _of_attribute(self, name: str, value: str) -> Facts:
        if name in _NO_CONTENT or not value.strip():
            return Facts()
        if is_link_attribute(f"@{name}"):
            return frozenset([self.address(value)])
        return facts_in(value) | {self.address(value)} if value.startswith(("/", "http")) else facts_in(value)

    def taken_from(self, result: Result) -> Facts:
        """What the callback takes from a scope; or all that it says, if that is nothing."""
        taken = (leaf.source for leaf in result.leaves() if leaf.text.strip())
        return Facts().union(*map(self._of_texts, taken)) or self._of_texts(result.source) or self.facts(result.source)

    def _of_texts(self, source: Source) -> Facts:
        if isinstance(source, str):
            return self.facts(source)
        return Facts().union(*(facts_in(text) for text in source.itertext() if not text.isspace()))

    @cached_property
    def _refs(self) -> dict[str, list[TextRef]]:
        refs = defaultdict(list)
        for ref, facts in self._strings():
            for fact in facts:
                refs[fact].append(ref)
        return refs

    def _strings(self) -> Iterator[tuple[TextRef, Facts]]:
        tree = self.tree
        for text in tree.texts:
            yield tree.plainest(text), facts_in(text.text)
        for node in range(len(tree.tags)):
            if 1 < tree.last[node] - tree.first[node] <= _MOST_PIECES:
                yield tree.whole(node), frozenset([bare(tree.whole(node).text)])
            for ref in tree.attributes(node):
                name = ref.accessor.removeprefix("@")
                yield ref, facts_in(ref.text) if name == "class" else self._of_attribute(name, ref.text)

    def refs(self, fact: str) -> list[TextRef]:
        """The strings that say something."""
        return self._refs.get(fact, [])


@dataclass(frozen=True)
class ScopeCase:
    """A scope of an old page, and what stands for it on a new one."""

    old: Result
    scopes: tuple[Element, ...]  # the new element, and then those of the scopes around it
    old_page: ComparedPage
    page: ComparedPage
    old_record: Element  # the member of a list that the scope is in, or else the whole page
    up: int = 0  # how many scopes above it that is

    @property
    def record(self) -> Element:
        """What stands for `old_record` on the new page."""
        return self.scopes[self.up]

    @property
    def is_whole_page(self) -> bool:
        """Whether the scope is in no member of a list."""
        return self.old_record is self.old_page.root


Cases = Sequence[tuple[ScopeCase, list[Result]]]  # each with the old results of one read
