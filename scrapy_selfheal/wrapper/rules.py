"""Path rules: the form of a wrapper that runs inside lxml."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from lxml import etree
from msgspec import Struct

from ..page.tree import Element, own_text, whole_text
from ..values.fields import Cell
from ..values.patterns import cut

_CLASS_TEST = re.compile(r"contains\(concat\(' ', normalize-space\(@class\), ' '\), ' ([\w-]+) '\)")
_CLASS_PREDICATE = re.compile(rf"\[{_CLASS_TEST.pattern}\]")
_LITERAL = re.compile(r"'[^']*'|\"[^\"]*\"")
_ANY_DEPTH = re.compile(r"//(?=[\w*-]+((?:\[(?:[^\[\]]|\[[^\[\]]*\])*\])*)(?:/| \||$))")
_POSITION = re.compile(r"\[\d|last\(|position\(")


def with_parsel_classes(xpath: str) -> str:
    """The tests of `has_class` in parsel's short form, which plain lxml does not know."""
    return _CLASS_TEST.sub(r"has-class('\1')", xpath)


@lru_cache(maxsize=2048)
def compiled(xpath: str) -> Any:
    # The exact test for a class is slow, so a cheap one goes first.
    fast = _CLASS_PREDICATE.sub(lambda match: f"[contains(@class, '{match[1]}')]{match[0]}", xpath)
    return etree.XPath(with_descendant_axis(fast), regexp=False)


def with_descendant_axis(xpath: str) -> str:
    """'//' collects every node first, and libxml2 takes quadratic time to merge those of several elements."""
    masked = _LITERAL.sub(lambda literal: "_" * len(literal[0]), xpath)
    for step in reversed(list(_ANY_DEPTH.finditer(masked))):
        if not _POSITION.search(step[1]):  # a position would count descendants, and not siblings
            xpath = f"{xpath[: step.start()]}/descendant::{xpath[step.start() + 2 :]}"
    return xpath


class Rule(Struct, frozen=True, omit_defaults=True):
    """A selector, and how to take values from what it selects."""

    xpath: str
    css: str = ""  # the same selector, where CSS can say it
    own: bool = False  # read an element's own text, without that of its children
    cut: str = ""

    def select(self, scope: Element) -> list[Any]:
        return compiled(self.xpath)(scope)  # type: ignore[no-any-return]

    def read(self, scope: Element, many: bool) -> list[Cell]:
        cells = []
        for source in compiled(self.xpath)(scope):
            raw = own_text(source) if self.own and not isinstance(source, str) else whole_text(source)
            text = " ".join(raw.split())
            if self.cut:
                cells += [Cell(part, source, self.cut) for part in cut(self.cut, text, many)]
            elif text:
                # Marked with a pattern, so that the conversion does not read the element's whole text again.
                cells.append(Cell(text, source, "(.+)" if self.own else ""))
            if cells and not many:
                break
        return cells
