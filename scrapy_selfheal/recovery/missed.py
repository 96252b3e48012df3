"""Records beside the known ones: those that a person's examples leave out, or that a spider no longer reaches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..page.text import DIGITS
from ..page.tree import Element, PageTree
from ..policy import LONG_PAGE, SHORT_PAGE
from ..values.fields import Row
from ..wrapper.extract import Extraction, read_field
from ..wrapper.model import FieldModel, Wrapper
from .outcome import Recovered

_MOST_UNCLES = 20  # siblings of the records' parent that are searched too


def has_look_alikes(extraction: Extraction) -> bool:
    return next(_look_alikes(extraction), None) is not None


def _look_alikes(extraction: Extraction) -> Iterator[Element]:
    """Unknown elements that stand beside the records, and are about as large."""
    wrapper, heads = extraction.wrapper, set(extraction.heads)
    if not wrapper.records or not heads:
        return
    size = min(map(_size, extraction.heads[:3]))
    for element in _beside(extraction.heads):
        if element not in heads and not wrapper.knows(element) and 0.5 * size <= _size(element) <= 3 * size + 3:
            yield element


def _beside(heads: Sequence[Element]) -> Iterator[Element]:
    """The children of the heads' parents, and of the siblings of those that have the same tag."""
    for parent in dict.fromkeys(head.getparent() for head in heads):
        yield from parent.iterchildren("*")
        for uncle in [*parent.itersiblings("*"), *parent.itersiblings("*", preceding=True)][:_MOST_UNCLES]:
            if uncle.tag == parent.tag:
                yield from uncle.iterchildren("*")


def _size(element: Element) -> int:
    return sum(1 for _ in element.iter("*"))


def with_look_alikes(recovered: Recovered, extraction: Extraction, page: PageTree) -> Recovered:
    """Add the look-alikes that bring a short page back to its usual length. Adverts would come on top of that."""
    if extraction.heads != [page.elements[head] for head in recovered.heads]:
        return recovered
    wrapper = extraction.wrapper
    if len(_required_inside(wrapper)) < 2 or len(recovered.heads) >= SHORT_PAGE * wrapper.records_per_page:
        return recovered
    more = _whole_look_alikes(recovered, extraction, page)
    rows = dict(zip((page.index[head] for head in more.heads), more.located(page), strict=True))
    rows |= dict(zip(recovered.heads, recovered.rows, strict=True))
    if not SHORT_PAGE <= len(rows) / wrapper.records_per_page <= LONG_PAGE:
        return recovered
    return replace(recovered, heads=sorted(rows), rows=[rows[head] for head in sorted(rows)])


def _whole_look_alikes(recovered: Recovered, extraction: Extraction, page: PageTree) -> Extraction:
    """The look-alikes that have a usual value for every required field."""
    wrapper = extraction.wrapper
    found, required = [model for model in wrapper.present if model.name in recovered.found], _required_inside(wrapper)
    holders = {node for head in recovered.heads for node in page.ancestors(head)}
    whole = Extraction(wrapper, [], [])
    for head in dict.fromkeys(_look_alikes(extraction)):
        if page.index[head] in holders:
            continue
        row = {model.name: read_field(model, head) for model in found}
        if _has_usual_values(row, required):
            whole.heads.append(head)
            whole.rows.append(row)
    return whole


def _has_usual_values(row: Row, models: list[FieldModel]) -> bool:
    return all(row.get(model.name) and not model.layout_values.is_odd(row[model.name][0].text) for model in models)


def _required_inside(wrapper: Wrapper) -> list[FieldModel]:
    return [model for model in wrapper.required if not model.outside]


def other_records(wrapper: Wrapper, page: PageTree, heads: Sequence[int]) -> list[int]:
    """The heads of the other records at the same place as `heads`. Empty if none has the same classes as these."""
    usual = _required_inside(wrapper)
    others = [
        node
        for node in _at_the_same_place(page, heads)
        if 2 * sum(bool(read_field(model, page.elements[node])) for model in usual) > len(usual)
    ]
    styles = {page.styles[head] for head in heads}
    return others if any(page.styles[node] in styles for node in others) else []


def _at_the_same_place(page: PageTree, heads: Sequence[int]) -> list[int]:
    """The other visible elements with the tag path of some heads, and with all the names that those share."""
    shared: dict[int, set[tuple[int, str]]] = {}
    for head in heads:
        names = _names(page, head)
        shared[page.tag_path[head]] = shared.get(page.tag_path[head], names) & names
    return [
        node
        for node, tag_path in enumerate(page.tag_path)
        if tag_path in shared and node not in heads and not page.hidden[node] and shared[tag_path] <= _names(page, node)
    ]


def _names(page: PageTree, node: int) -> set[tuple[int, str]]:
    """The classes and ids on the way down to an element, by depth."""
    return {
        (page.depth[above], DIGITS.sub("", name))
        for above in page.ancestors(node)
        for name in (*page.classes[above].split(), "#" + page.attribute(above, "id"))
    }
