"""What a page's forms would send, and which of its links are disabled. No edit may change either."""

from __future__ import annotations

from collections import Counter
from itertools import islice

from .text import words
from .tree import Element

CONTROLS = frozenset({"form", "input", "select", "option", "textarea", "button"})
SENT = ("action", "method", "enctype", "name", "type", "value", "checked", "selected", "disabled", "form", "formaction")


def is_sent(element: Element, attribute: str) -> bool:
    """Whether an attribute has a part in what a form sends. The form's own name has not."""
    return element.tag in CONTROLS and attribute in SENT and (element.tag, attribute) != ("form", "name")


def is_disabled(link: Element) -> bool:
    """By its own mark-up, or that of the element around it."""
    for element in (link, *islice(link.iterancestors(), 1)):
        is_marked = "disabled" in element.attrib or element.get("aria-disabled") == "true"
        if is_marked or not {"disabled", "inactive"}.isdisjoint(words(element.get("class", ""))):
            return True
    return False


def keeps_controls(before: Element, after: Element, may_add: bool) -> bool:
    """Whether an edited page has all the forms and controls that it had, and with `may_add` unset no others."""
    had, has = _controls(before), _controls(after)
    return Counter(had) <= Counter(has) if may_add else had == has


def _controls(root: Element) -> list[tuple[str | None, ...]]:
    controls = []
    for element in root.iter(*CONTROLS):
        form = next(element.iterancestors("form"), None)
        attributes = (element.get(name) for name in SENT if is_sent(element, name))
        text = element.text if element.tag in ("option", "textarea") else None
        controls.append((element.tag, *attributes, text, None if form is None else form.get("action", "")))
    return controls
