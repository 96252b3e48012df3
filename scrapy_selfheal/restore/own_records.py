"""Records that have kept their inner mark-up. They need only their old frame, and all that is read is their own."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy

from ..page.tree import Element
from .plan import Node, Target
from .reading import PageReader, common_holder, holders_of


def own_element(node: Node | None, places: Sequence[Element]) -> Element | None:
    """The page's element around some values that has the tag of their old record, which is `node`."""
    if node is None or not places:
        return None
    return next((holder for holder in holders_of(common_holder(places)) if holder.tag == node.tag), None)


def reads_as_it_is(reader: PageReader, loop: int, record: Element, targets: Sequence[Target]) -> bool:
    """Whether each of some targets gives a text, if an element is taken as a result of the read `loop`."""
    return all(reader.texts(target, {loop: record}) for target in targets)


def in_old_names(record: Element, node: Node) -> Element:
    """A copy of a record that the query for the old ones matches."""
    copy = deepcopy(record)
    copy.tail = None
    for name, value in node.attributes.items():
        if name == "class":
            copy.set(name, f"{value} {copy.get(name, '')}".strip())
        elif value or name not in copy.attrib:
            copy.set(name, value)
    return copy
