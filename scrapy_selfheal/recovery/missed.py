"""Records beside the known ones: those that a person's examples leave out, or that a spider no longer reaches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..page.text import DIGITS
from ..page.tree import Element, PageTree
from ..policy import LONG_PAGE, SHORT_PAGE
from ..wrapper.extract import Extraction, read_field
from ..wrapper.model import Wrapper
from .outcome import Recovered

_MOST_UNCLES = 20


def has_look_alikes(extraction: Extraction) -> bool:
    return next(_look_alikes(extraction), None) is not None


def _look_alikes(extraction: Extraction) -> Iterator[Element]:
    """Unknown elements that stand beside the records, and are about as large."""
    wrapper = extraction.wrapper
    heads = set(extraction.heads) if wrapper.records else set()
    size = min(map(_size, extraction.heads[:3])) if heads else 0
    for parent in dict.fromkeys(head.getparent() for head in extraction.heads) if heads else ():
        uncles = [*parent.itersiblings("*"), *parent.itersiblings("*", preceding=True)][:_MOST_UNCLES]
        for holder in (parent, *(uncle for uncle in uncles if uncle.tag == parent.tag)):
            for element in holder.iterchildren("*"):
                if element not in heads and not wrapper.knows(element) and 0.5 * size <= _size(element) <= 3 * size + 3:
                    yield element


def _size(element: Element) -> int:
    return sum(1 for _ in element.iter("*"))


def with_look_alikes(recovered: Recovered, extraction: Extraction, page: PageTree) -> Recovered:
    """Add those that hold every usual field and bring a short page back to its usual length. Adverts come on top."""
    if extraction.heads != [page.elements[head] for head in recovered.heads]:
        return recovered
    wrapper = extraction.wrapper
    required = [model for model in wrapper.required if not model.outside]
    if len(required) < 2 or len(recovered.heads) >= SHORT_PAGE * wrapper.records_per_page:
        return recovered
    more = Extraction(wrapper, [], [])
    holders = {node for head in recovered.heads for node in page.ancestors(head)}
    for head in (each for each in dict.fromkeys(_look_alikes(extraction)) if page.index[each] not in holders):
        row = {model.name: read_field(model, head) for model in wrapper.present if model.name in recovered.found}
        if all(row.get(model.name) and not model.layout_values.is_odd(row[model.name][0].text) for model in required):
            more.heads.append(head)
            more.rows.append(row)
    rows = dict(zip((page.index[head] for head in more.heads), more.located(page), strict=True))
    rows |= dict(zip(recovered.heads, recovered.rows, strict=True))
    if not SHORT_PAGE <= len(rows) / wrapper.records_per_page <= LONG_PAGE:
        return recovered
    return replace(recovered, heads=sorted(rows), rows=[rows[head] for head in sorted(rows)])


def other_records(wrapper: Wrapper, page: PageTree, heads: Sequence[int]) -> list[int]:
    """The heads of the other records at the same place as `heads`. Empty if none has the same classes as these."""
    names = [_names(page, head) for head in heads]
    shared = {
        tag_path: set.intersection(
            *(own for head, own in zip(heads, names, strict=True) if page.tag_path[head] == tag_path)
        )
        for tag_path in {page.tag_path[head] for head in heads}
    }
    alike = [
        node
        for node, tag_path in enumerate(page.tag_path)
        if tag_path in shared and node not in heads and not page.hidden[node] and shared[tag_path] <= _names(page, node)
    ]
    usual = [model for model in wrapper.required if not model.outside]
    others = [n for n in alike if 2 * sum(bool(read_field(model, page.elements[n])) for model in usual) > len(usual)]
    styles = {page.styles[head] for head in heads}
    return others if any(page.styles[node] in styles for node in others) else []


def _names(page: PageTree, node: int) -> set[tuple[int, str]]:
    """The classes and ids on the way down to an element, by depth."""
    return {
        (page.depth[above], DIGITS.sub("", name))
        for above in page.ancestors(node)
        for name in (*page.classes[above].split(), "#" + page.attribute(above, "id"))
    }
