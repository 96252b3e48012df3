"""JSON as mark-up, so that values which have moved into a script are located as any others."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..page.markup import settable
from ..page.text import digest
from ..page.tree import Element
from .documents import PageData

SHOWN = "selfheal-data"  # the class of the element that holds it all
SHOWN_CLASS = digest(SHOWN)
_SOURCE, _MEMBER = "selfheal-source", "selfheal-member"
_KEY = "j-"  # starts the class that stands for a key, so that no query of the spider's matches it
_MOST_ELEMENTS = 20_000  # for one document
_DEEPEST = 30  # levels of it
_FEWEST_VALUES = 2  # for a document to hold a record
_LINK = re.compile(r"(?:https?:)?//\S+|/[^\s/]\S*")
_IMAGE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg)\b", re.IGNORECASE)


def show_data(root: Element, data: PageData, names: list[str]) -> bool:
    """Add these sources to the end of a page's body. Returns whether they hold enough to be any records."""
    shown = root.makeelement("div", {"class": SHOWN})
    for name in names:
        for document in data.documents(name):
            holder = root.makeelement("section", {"class": _SOURCE, "data-selfheal": settable(name)})
            count = sum(islice(_add(holder, document.value, 0), _MOST_ELEMENTS))
            if count >= _FEWEST_VALUES:
                shown.append(holder)
    next(root.iter("body"), root).append(shown)
    return len(shown) > 0


def _add(element: Element, value: Any, depth: int) -> Iterator[bool]:
    """Show a value in an element. Yields for each element that is filled whether it has a plain value."""
    if not isinstance(value, dict | list):
        _show_plain(element, value)
        yield True
        return
    if depth < _DEEPEST:
        pairs = value.items() if isinstance(value, dict) else ((_MEMBER, member) for member in value)
        for key, held in pairs:
            if held not in (None, "", [], {}):
                element.append(inner := element.makeelement("div", {"class": _class_for(key)}))
                yield from _add(inner, held, depth + 1)
    yield False


def _class_for(key: str) -> str:
    return _MEMBER if key == _MEMBER or key.isdigit() else _KEY + "-".join(settable(key).split())


def _show_plain(element: Element, value: Any) -> None:
    if isinstance(value, str) and _LINK.fullmatch(value):
        element.tag, attribute = ("img", "src") if _IMAGE.search(value) else ("a", "href")
        element.set(attribute, settable(value))
    else:
        element.text = settable(str(value))


def hide_data(root: Element) -> bool:
    """Undo `show_data`. Returns whether there was any."""
    holders = root.xpath(f"//div[@class='{SHOWN}']")
    for shown in holders:
        shown.getparent().remove(shown)
    return bool(holders)


def place_in_data(element: Element) -> str:
    """The path and the source of what an element shows, or '' if it is the page's own."""
    path = ""
    for holder in (element, *element.iterancestors()):
        name = holder.get("class", "")
        if name == _SOURCE:
            return f"`{path.lstrip('.')}` in {holder.get('data-selfheal')}"
        path = ("[]" if name == _MEMBER else "." + name.removeprefix(_KEY)) + path
    return ""
