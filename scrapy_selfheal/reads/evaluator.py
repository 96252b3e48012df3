"""Runs reads on a tree. All that makes a callback's queries again goes through here."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from lxml import etree

from ..page.tree import Element, Source
from .model import Read
from .syntax import is_absolute

_NAMESPACES = {"re": "http://exslt.org/regular-expressions", "set": "http://exslt.org/sets"}  # parsel's


class Evaluator:
    """Runs reads on one tree, each at most once in a scope. An edited tree needs another evaluator.

    >>> page = etree.fromstring("<ul><li>Emma</li><li>Ivanhoe</li></ul>")
    >>> Evaluator().results(Read(key=1, scope=0, xpath="li/text()"), page)
    ['Emma', 'Ivanhoe']
    """

    def __init__(self) -> None:
        self._results: dict[tuple[int, Element | None], list[Source]] = {}

    def results(self, read: Read, scope: Element) -> list[Source]:
        """All that a read gives in a scope. The list is shared, and must not be changed."""
        asked = (read.key, None if is_absolute(read.xpath) else scope)
        results = self._results.get(asked)
        if results is None:
            results = self._results[asked] = evaluate(read, scope)
        return results


def evaluate(read: Read, scope: Element) -> list[Source]:
    """What a read gives in a scope as the tree is now. The value of a function comes as one string."""
    try:
        given = _compiled(read.xpath)(scope, **read.variables)
    except (etree.XPathError, ValueError):  # such as a prefix that only the callback's selector knows
        return []
    if isinstance(given, list):
        return given
    return [str(given)] if given else []


@lru_cache(maxsize=1024)
def _compiled(xpath: str) -> Any:
    # A compiled query that knows the prefix `set` keeps a little memory from each of its calls.
    if "set:" in xpath:
        return lambda scope, **variables: scope.xpath(xpath, namespaces=_NAMESPACES, **variables)
    return etree.XPath(xpath, namespaces={"re": _NAMESPACES["re"]})


def is_node(result: Source) -> bool:
    """Whether a result is an element, a text or an attribute, and not a comment or what a function gives."""
    if etree.iselement(result):
        return isinstance(result.tag, str)
    return hasattr(result, "getparent") and result.getparent() is not None


def is_attribute(result: Source) -> bool:
    return bool(getattr(result, "is_attribute", False))


def attribute_name(result: Source) -> str:
    """'' for an element or a text."""
    return getattr(result, "attrname", None) or ""
