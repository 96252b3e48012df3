"""A page whose records are known, and the choice of the element that stands for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..page.tree import Page
from .schema import Row

_RECORD_TAGS = ("tr", "li", "article")


@dataclass
class Labelled:
    """A field that a row leaves out is unknown; an empty one is absent."""

    page: Page
    heads: list[int]
    rows: list[Row]
    complete: bool = True  # every record of the page is among them


def tighten_heads(pages: Sequence[Labelled]) -> None:
    """Move each record's head down to the innermost kind of element that holds the fields of nearly every record."""
    votes: Counter[tuple[str, str]] = Counter()
    choices = []
    for each in pages:
        page = each.page
        for head, row in zip(each.heads, each.rows, strict=True):
            nodes = [cell.piece.node for cells in row.values() for cell in cells if cell.piece]
            held = [node for node in nodes if page.holds(head, node)] or [head]
            above = [page.ancestors(node, page.depth[node] - page.depth[head] + 1) for node in held[:1] + held[-1:]]
            named = [node for chain in above for node in chain if page.classes[node] or page.tags[node] in _RECORD_TAGS]
            kinds = {(page.tags[node], page.classes[node].partition(" ")[0]): node for node in named}
            votes.update(kind for kind, node in kinds.items() if all(page.holds(node, other) for other in nodes))
            choices.append(kinds)
    usual = [kind for kind, count in votes.items() if count >= 0.9 * len(choices)]
    usual = [kind for kind in usual if all(kind in kinds for kinds in choices)]
    if usual:
        kind = next((kind for kind in usual if kind[0] in _RECORD_TAGS), usual[0])
        tightened = (kinds[kind] for kinds in choices)
        for each in pages:
            each.heads = [next(tightened) for _ in each.heads]
