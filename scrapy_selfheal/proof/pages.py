"""Pages as they are compared: by what their strings say, however those are written and wherever they stand."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote, urljoin, urlsplit

from lxml import etree

from ..page.text import collapse
from ..page.tree import NOT_TEXT, Element, PageTree, Source, TextRef, base_url, whole_text
from ..page.urls import is_link_attribute
from ..values.parsing import holds_date, read_date, read_number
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
    """What a text says as a whole, and the dates and figures in it."""
    text = collapse(text)
    facts = {bare(text)} - {""}
    if len(text) > _SHORT or not any(map(str.isdigit, text)):
        return frozenset(facts)
    if holds_date(text):
        dates = {read_date(text, day_first) for day_first in (True, False)}
        return frozenset(facts | {f"{date:%Y-%m-%d}" for date in dates if date})
    numbers = {read_number(text, mark) for mark in ".,"}
    figures = {bare(figure) for figure in _FIGURE.findall(text)}
    return frozenset(facts | figures | {f"={number.normalize():f}" for number in numbers if number is not None})


def is_link(source: Source) -> bool:
    return is_link_attribute("@" + (getattr(source, "attrname", None) or ""))


class ComparedPage:
    def __init__(self, root: Element, url: str) -> None:
        self.root, self.url, self.base = root, url, base_url(root, url)
        self._own: dict[Element, Facts] = {}
        self._whole: dict[Element, Facts] = {}

    def forget_tree(self) -> None:
        """After an edit that has added elements."""
        for name in ("tree", "_refs"):
            vars(self).pop(name, None)

    @cached_property
    def tree(self) -> PageTree:
        return PageTree(self.root, self.url)

    def address(self, link: str) -> str:
        """The same for a link however it is written. Sites move, so the host is left out."""
        with suppress(ValueError):
            parts = urlsplit(urljoin(self.base, link.strip()))
            return unquote(f"{parts.path}?{parts.query}#{parts.fragment}")
        return link

    def said(self, source: Source, text: str | None = None) -> str:
        """What a result says as a whole. `text` stands in for its own."""
        text = whole_text(source) if text is None else text
        return self.address(text) if is_link(source) else bare(text)

    def facts(self, source: Source) -> Facts:
        """All that a result says. An element says what its texts and attributes do, at any depth."""
        if isinstance(source, str):
            return frozenset([self.address(source)]) if is_link(source) else facts_in(str(source))
        if source not in self._whole:
            self._whole[source] = Facts().union(*map(self._own_facts, source.iter(etree.Element)))
        return self._whole[source]

    def _own_facts(self, element: Element) -> Facts:
        if element not in self._own:
            texts = [] if element.tag in NOT_TEXT else [element.text, *(child.tail for child in element)]
            facts = [facts_in(text) for text in texts if text and not text.isspace()]
            for name, value in element.items():
                facts.append(self._of_attribute(name, value))
            self._own[element] = Facts().union(*facts)
        return self._own[element]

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
                yield (
                    ref,
                    facts_in(ref.text) if ref.accessor == "@class" else self._of_attribute(ref.accessor[1:], ref.text),
                )

    def refs(self, fact: str) -> list[TextRef]:
        """The strings that say something."""
        return self._refs.get(fact, [])


@dataclass(frozen=True)
class Case:
    """A scope of an old page, and what stands for it on a new one."""

    old: Result
    scopes: tuple[Element, ...]  # the new element, and then those of the scopes around it
    old_page: ComparedPage
    page: ComparedPage
    old_record: Element  # the member of a list that the scope is in, or else the whole page
    up: int = 0  # how many scopes above it that is

    def stood_there(self, source: Source, text: str) -> bool:
        """Whether a text of the new page was somewhere in the old record."""
        return self.page.said(source, text) in self.old_page.facts(self.old_record)
