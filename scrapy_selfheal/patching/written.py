"""A query as a spider writes it, in CSS or XPath, and the steps and names that it is made of."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from cssselect import SelectorError
from msgspec.structs import replace
from parsel import css2xpath

from ..page.tree import Element, Source
from ..page.xpath import has_class
from ..reads.evaluator import evaluate
from ..reads.model import Read
from ..wrapper.rules import with_descendant_axis, with_parsel_classes

_LITERAL = r"""(?:'([^']*)'|"([^"]*)")"""
_NAME_IN = {
    "css": re.compile(rf"\[(?:class|id)\W?=\s*{_LITERAL}|\[[^\]]*\]|([.#][\w-]+)"),
    "xpath": re.compile(rf"(?:@(?:class|id)\)?(?:, *' '\))?\s*[,=]\s*(?!' '\))|has-class\(){_LITERAL}()"),
}
_PARSEL_CLASS_TEST = re.compile(r"""has-class\(['"]([\w-]+)['"]\)""")
_BRACKETS = re.compile(rf"{_LITERAL}|\[[^\[\]]*\]|\([^()]*\)")
_HIDDEN = "\0"  # stands for each character in quotes or brackets

# These are matched with what is in quotes and brackets hidden
_ALTERNATIVE = {"css": re.compile(r"[^,]+"), "xpath": re.compile(r"[^|]+")}
_ENDING = {
    "css": re.compile(r"\s*::(?:text|attr\0+)$|$"),
    "xpath": re.compile(r"(?:^|/+)(?:(?:[\w-]+::)?(?:text|node)\0+|@[\w:*-]+\0*)$|$"),
}
_STEP = {"css": re.compile(r"\s*[>+~]?\s*[^\s>+~]+"), "xpath": re.compile(r"(?:^\.(?=/))?/*[^/]+")}


class Name(NamedTuple):
    """A class or an id in a query: '.price' or '#price' in CSS, or else what stands in quotes."""

    text: str
    start: int


class WrittenQuery(NamedTuple):
    """The text of a CSS or XPath query."""

    kind: str  # 'css' or 'xpath'
    text: str

    @classmethod
    def of(cls, read: Read) -> WrittenQuery:
        return cls("css", read.css) if read.css else cls("xpath", read.xpath)

    @property
    def xpath(self) -> str:
        return css2xpath(self.text) if self.kind == "css" else self.text

    def results(self, read: Read, scope: Element) -> list[Source]:
        """What it gives in a scope, when it is made in place of a read. Nothing if it is not valid."""
        with suppress(SelectorError):
            if self.xpath == read.xpath:
                return evaluate(read, scope)
            # parsel's own function is slower, and raises on what is no element.
            xpath = _PARSEL_CLASS_TEST.sub(lambda test: has_class(test[1]), self.xpath)
            return evaluate(replace(read, xpath=with_descendant_axis(xpath)), scope)
        return []

    def joined(self, other: WrittenQuery) -> WrittenQuery:
        """A query that gives the results of both."""
        if self.kind == other.kind == "css":
            return WrittenQuery("css", f"{self.text}, {other.text}")
        return WrittenQuery("xpath", f"{with_parsel_classes(self.xpath)} | {with_parsel_classes(other.xpath)}")

    @property
    def alternatives(self) -> list[WrittenQuery]:
        """The queries that it joins, or itself."""
        parts = _ALTERNATIVE[self.kind].finditer(_without_brackets(self.text))
        return [WrittenQuery(self.kind, self.text[part.start() : part.end()].strip()) for part in parts]

    @property
    def ending(self) -> str:
        """What takes a text or an attribute of its last element."""
        found = _ENDING[self.kind].search(_without_brackets(self.text))
        return self.text[found.start() :] if found else ""

    @property
    def steps(self) -> list[str]:
        """Its steps, each with what joins it to the one before, and without the ending.

        >>> WrittenQuery("css", "ul.a > li[b='c d'] a::text").steps
        ['ul.a', " > li[b='c d']", ' a']
        >>> WrittenQuery("xpath", ".//li[a/b]/p/text()[1]").steps
        ['.//li[a/b]', '/p']
        """
        path = self.text.removesuffix(self.ending)
        return [path[step.start() : step.end()] for step in _STEP[self.kind].finditer(_without_brackets(path))]

    def with_test(self, test: str) -> WrittenQuery:
        """The query with a test added to its last element.

        >>> WrittenQuery("css", "p::text").with_test(":not(.old)").text
        'p:not(.old)::text'
        """
        return WrittenQuery(self.kind, self.text.removesuffix(self.ending) + test + self.ending)

    def names(self) -> Iterator[Name]:
        for match in _NAME_IN[self.kind].finditer(self.text):
            if (group := next((n for n in (1, 2, 3) if match[n]), 0)) and match[group].strip():
                yield Name(match[group].strip(), self.text.index(match[group].strip(), match.start(group)))

    @property
    def words(self) -> set[str]:
        """Its class names and ids, without their marks."""
        return {word.lstrip(".#") for name in self.names() for word in name.text.split()}


def as_xpath(css: str) -> str:
    """The XPath of a CSS query; '' for a string that is no CSS."""
    with suppress(SelectorError):
        return css2xpath(css)
    return ""


@lru_cache(maxsize=256)
def _without_brackets(text: str) -> str:
    """A text of the same length, in which nothing in quotes or brackets can be taken for a joint."""
    while (hidden := _BRACKETS.sub(lambda match: _HIDDEN * len(match[0]), text)) != text:
        text = hidden
    return text
