"""Tells of the queries that are made with BeautifulSoup, each as the XPath that means the same.

Its methods are wrapped only while a recording is open, and only if the project has imported it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, wraps
from inspect import signature
from threading import local
from typing import Any, NamedTuple, Protocol

from parsel.csstranslator import HTMLTranslator

from ..page.xpath import has_class, quoted

# Code with one of these names reaches or changes elements in ways that no query shows.
UNSEEN_USES = frozenset(
    """parent parents descendants contents attrs next_sibling next_siblings previous_sibling previous_siblings
    next_element previous_element find_parent find_parents find_next find_all_next find_previous find_all_previous
    find_next_sibling find_next_siblings find_previous_sibling find_previous_siblings findNext findParent nextSibling
    decompose unwrap replace_with prettify decode_contents encode_contents SoupStrainer""".split()  # noqa: SIM905
)
Arguments = Mapping[str, Any]  # of a method, by name


class SoupQuery(NamedTuple):
    xpath: str  # '' if none means the same
    takes_first: bool = False
    css: str = ""


class Listener(Protocol):
    def note_soup(self, soup: object, markup: object) -> None: ...

    def note_soup_query(self, tag: object, query: SoupQuery, results: Sequence[object]) -> None: ...


_originals: dict[tuple[type, str], Any] = {}  # while they are wrapped
_thread = local()


def wrap(listeners: Sequence[Listener]) -> None:
    """Until `unwrap`, tell whoever is in that list of each query."""
    bs4: Any = sys.modules.get("bs4")
    if _originals or not hasattr(bs4, "BeautifulSoup"):
        return
    _replace(bs4.BeautifulSoup, "__init__", listeners, None)
    for name, as_query in _QUERIES.items():
        _replace(bs4.Tag, name, listeners, as_query)


def unwrap() -> None:
    while _originals:
        (cls, name), original = _originals.popitem()
        setattr(cls, name, original)


def _replace(
    cls: type, name: str, listeners: Sequence[Listener], as_query: Callable[[Arguments], SoupQuery] | None
) -> None:
    original = vars(cls).get(name)
    method = original.fget if isinstance(original, property) else original
    if method is None:
        return
    parameters = signature(method)

    @wraps(method)
    def recorded(tag: Any, /, *arguments: Any, **options: Any) -> Any:
        if getattr(_thread, "is_inside", False):  # the library calls these methods too
            return method(tag, *arguments, **options)
        _thread.is_inside = True
        try:
            result = method(tag, *arguments, **options)
        finally:
            _thread.is_inside = False
        with suppress(Exception):  # a fault of ours must not reach the callback
            given = parameters.bind(tag, *arguments, **options).arguments
            for listener in tuple(listeners):
                if as_query:
                    listener.note_soup_query(tag, as_query(given), _tags_in(result))
                else:
                    listener.note_soup(tag, given.get("markup"))
        return result

    _originals[cls, name] = original
    setattr(cls, name, property(recorded, original.fset) if isinstance(original, property) else recorded)


def _tags_in(result: object) -> list[object]:
    members = result if isinstance(result, list) else [result]
    return [member for member in members if isinstance(member, sys.modules["bs4"].Tag)]


def _axis(given: Arguments) -> str:
    """Our queries start at the <html> element, and a soup stands above that."""
    if given["self"].parent is None:
        return "descendant-or-self::"
    return "descendant::" if given.get("recursive", True) else "./"


def _selecting(given: Arguments, takes_first: bool = False) -> SoupQuery:
    with suppress(Exception):  # soupsieve knows more of CSS than cssselect does
        return SoupQuery(HTMLTranslator().css_to_xpath(given["selector"], _axis(given)), takes_first, given["selector"])
    return SoupQuery("")


def _finding(given: Arguments, takes_first: bool = False) -> SoupQuery:
    name, attributes = given.get("name"), _attributes_asked(given)
    if given.get("string") is not None or "text" in attributes:
        return SoupQuery("")
    step, tests = "*", [_test_of_attribute(key, value) for key, value in attributes.items()]
    if isinstance(name, str) and name.isalnum():
        step = name
    elif name not in (None, True):
        tests.append(_test_of_tags(name))
    if not all(tests):
        return SoupQuery("")
    return SoupQuery(_axis(given) + step + "".join(f"[{test}]" for test in tests), takes_first)


def _attributes_asked(given: Arguments) -> dict[str, Any]:
    """`find("p", "new")`, `find("p", {"class": "new"})` and `find("p", class_="new")` all ask the same."""
    attributes = given.get("attrs") or {}
    if not isinstance(attributes, dict):
        attributes = {"class": attributes}
    return attributes | {key.removesuffix("_"): value for key, value in given.get("kwargs", {}).items()}


def _test_of_tags(names: object) -> str:
    """'' for a pattern or a function."""
    if isinstance(names, list | tuple) and all(isinstance(name, str) and name.isalnum() for name in names):
        return " or ".join(f"self::{name}" for name in names)
    return ""


def _test_of_attribute(name: str, value: object) -> str:
    """'' for a pattern or a function."""
    if isinstance(value, bool):
        return f"@{name}" if value else f"not(@{name})"
    if not isinstance(value, str):
        return ""
    is_one_class = name == "class" and len(value.split()) == 1 and "'" not in value
    return has_class(value) if is_one_class else f"@{name}={quoted(value)}"


def _attribute(given: Arguments) -> SoupQuery:
    return SoupQuery(f"@{given['key']}", takes_first=True)


def _content(_: Arguments) -> SoupQuery:
    return SoupQuery("descendant-or-self::text()")


_QUERIES: dict[str, Callable[[Arguments], SoupQuery]] = {
    "find_all": _finding,
    "find": partial(_finding, takes_first=True),
    "select": _selecting,
    "select_one": partial(_selecting, takes_first=True),
    "__getitem__": _attribute,
    "get": _attribute,
    "has_attr": _attribute,
    "_all_strings": _content,  # behind `text`, `get_text` and `stripped_strings`
    "string": _content,
}
