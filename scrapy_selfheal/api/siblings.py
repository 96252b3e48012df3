"""A person gives a few of a page's records. This finds the others."""

from __future__ import annotations

from collections.abc import Sequence

from ..labelling.schema import Row
from ..page.text import DIGITS
from ..page.tree import Page
from ..wrapper.extract import Extraction, read_field
from ..wrapper.model import Wrapper


def other_records(wrapper: Wrapper, page: Page, heads: Sequence[int]) -> list[int]:
    """The records that stand as the given ones do. None if the mark-up tells all of them from the given ones."""
    names = [_names(page, head) for head in heads]
    shared = {
        route: set.intersection(*(own for head, own in zip(heads, names, strict=True) if page.route[head] == route))
        for route in {page.route[head] for head in heads}
    }
    alike = [
        node
        for node, route in enumerate(page.route)
        if route in shared and node not in heads and not page.hidden[node] and shared[route] <= _names(page, node)
    ]
    usual = [model for model in wrapper.required if not model.outside]
    found = [n for n in alike if 2 * sum(bool(read_field(model, page.elements[n])) for model in usual) > len(usual)]
    styles = {page.styles[head] for head in heads}
    return found if any(page.styles[node] in styles for node in found) else []


def _names(page: Page, node: int) -> set[tuple[int, str]]:
    """The classes and ids on the way down to an element, by depth."""
    return {
        (page.depth[each], DIGITS.sub("", name))
        for each in page.ancestors(node)
        for name in (*page.classes[each].split(), "#" + page.attribute(each, "id"))
    }


def rows_at(wrapper: Wrapper, page: Page, heads: Sequence[int]) -> list[Row]:
    elements = [page.elements[head] for head in heads]
    rows = [{model.name: read_field(model, element) for model in wrapper.present} for element in elements]
    return Extraction(wrapper, elements, rows).located(page)
