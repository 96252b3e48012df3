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

CLASS_TEST = re.compile(r"contains\(concat\(' ', normalize-space\(@class\), ' '\), ' ([\w-]+) '\)")  # of `has_class`
_CLASS_PREDICATE = re.compile(rf"\[{CLASS_TEST.pattern}\]")


def has_class(token: str) -> str:
    return f"contains(concat(' ', normalize-space(@class), ' '), ' {token} ')"


@lru_cache(maxsize=2048)
def compiled(xpath: str) -> Any:
    # The exact test for a class is slow, so a cheap one goes first; and '//' would visit every text node too.
    fast = _CLASS_PREDICATE.sub(lambda match: f"[contains(@class, '{match[1]}')]{match[0]}", xpath)
    if fast.startswith("//") and not re.search(r"\[(\d|last|position)", fast.split("/")[2]):
        fast = "/descendant::" + fast[2:]
    return etree.XPath(fast, regexp=False)


class Rule(Struct, frozen=True, omit_defaults=True):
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
