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
_MOST_ELEMENTS, _DEEPEST, _FEWEST_VALUES = 20_000, 30, 2
_LINK = re.compile(r"(?:https?:)?//\S+|/[^\s/]\S*")
_IMAGE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg)\b", re.IGNORECASE)


def show_data(root: Element, data: PageData, names: list[str]) -> bool:
    """Add these sources to the end of a page's body. Returns whether they hold enough to be any records."""
    shown = root.makeelement("div", {"class": SHOWN})
    for name in names:
        for document in data.documents(name):
            holder = root.makeelement("section", {"class": _SOURCE, "data-selfheal": settable(name)})
            count = sum(islice(_add(holder, document.value, 0), _MOST_ELEMENTS))
            shown.extend([holder] if count >= _FEWEST_VALUES else [])
    next(root.iter("body"), root).append(shown)
    return len(shown) > 0


def _add(element: Element, value: Any, depth: int) -> Iterator[bool]:
    """Yields for each element whether it is a value."""
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((_MEMBER, member) for member in value)
        for key, held in pairs if depth < _DEEPEST else ():
            if held not in (None, "", [], {}):
                name = _MEMBER if key == _MEMBER or key.isdigit() else _KEY + "-".join(settable(key).split())
                element.append(inner := element.makeelement("div", {"class": name}))
                yield from _add(inner, held, depth + 1)
        yield False
        return
    if isinstance(value, str) and _LINK.fullmatch(value):
        element.tag, attribute = ("img", "src") if _IMAGE.search(value) else ("a", "href")
        element.set(attribute, settable(value))
    else:
        element.text = settable(str(value))
    yield True


def hide_data(root: Element) -> bool:
    """Undo `show_data`. Returns whether there was any."""
    holders = root.xpath(f"//div[@class='{SHOWN}']")
    for shown in holders:
        shown.getparent().remove(shown)
    return bool(holders)


def place_in_data(element: Element) -> str:
    """The path and the source of what an element shows, or '' if it is the page's own."""
    path = ""
    for own in (element, *element.iterancestors()):
        if own.get("class") == _SOURCE:
            return f"`{path.lstrip('.')}` in {own.get('data-selfheal')}"
        path = ("[]" if own.get("class") == _MEMBER else "." + own.get("class", "").removeprefix(_KEY)) + path
    return ""
