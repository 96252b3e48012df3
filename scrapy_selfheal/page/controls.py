"""What a page's forms would send, and which of its links are disabled. No edit may change either."""

from __future__ import annotations

from collections import Counter
from itertools import islice

from .text import collapse, words
from .tree import Element

CONTROLS = frozenset({"form", "input", "select", "option", "textarea", "button"})
SENT = ("action", "method", "enctype", "name", "type", "value", "checked", "selected", "disabled", "form", "formaction")
STATES = ("checked", "selected")  # by which a control says what its record is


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
    """Whether an edited page has all the forms and controls that it had, and with `may_add` unset no others.

    Those that are added must not contradict the page's own.
    """
    had, has = _controls(before), _controls(after)
    if had == has:
        return True
    return may_add and Counter(had) <= Counter(has) and not ticks_a_choice(before, after)


def ticks_a_choice(before: Element, after: Element) -> bool:
    """Whether an edited page has a choice as ticked or selected that the real one offers, and has not.

    >>> from lxml.html import fromstring
    >>> menu = "<select><option selected>Tea</option><option>Tools</option></select>"
    >>> [ticks_a_choice(fromstring(menu), fromstring(f"{menu}<option selected>{text}")) for text in ("Tools", "Tea")]
    [True, False]
    """
    passed_over = _choices(before, are_ticked=False) - _choices(before, are_ticked=True)
    return not passed_over.isdisjoint(_choices(after, are_ticked=True))


def _choices(root: Element, are_ticked: bool) -> set[tuple[str, str]]:
    """The tags and texts of a page's options and boxes that are in one state."""
    controls = (element for element in root.iter("option", "input") if _is_ticked(element) == are_ticked)
    return {(element.tag, collapse(element.text or "")) for element in controls if are_ticked or _is_a_choice(element)}


def _is_ticked(control: Element) -> bool:
    return any(state in control.attrib for state in STATES)


def _is_a_choice(control: Element) -> bool:
    return control.tag == "option" or control.get("type") in ("checkbox", "radio")


def _controls(root: Element) -> list[tuple[object, ...]]:
    controls: list[tuple[object, ...]] = []
    for element in root.iter(*CONTROLS):
        form = next(element.iterancestors("form"), None)
        attributes = frozenset(pair for pair in element.items() if is_sent(element, pair[0]))
        text = element.text if element.tag in ("option", "textarea") else None
        controls.append((element.tag, attributes, text, None if form is None else form.get("action", "")))
    return controls
