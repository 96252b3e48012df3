"""A page whose records are known, and the choice of the element that stands for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..page.records import exclusive_chains, head_like, heads_around, records_at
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


def align_heads(pages: Sequence[Labelled]) -> None:
    """Where a record is several siblings, recovery may take any of them for its head. Take the same on every page."""
    rows = [row for each in pages for row in each.rows]
    routes = {each.page.route[head] for each in pages for head in each.heads}
    spread = any(len(records_at(each.page, each.heads[:12])[0].members) > 1 for each in pages if each.heads)
    if not rows or (len(routes) == 1 and not spread):
        return
    for name in [name for name in rows[0] if all(row.get(name) for row in rows)]:
        anchors = [[piece.node for row in each.rows if (piece := row[name][0].piece)] for each in pages]
        if all(len(set(nodes)) == len(each.rows) for nodes, each in zip(anchors, pages, strict=True)):
            fullest = max(range(len(pages)), key=lambda n: len(anchors[n]))
            model = pages[fullest].page
            usual = heads_around(model, anchors[fullest])[-1]
            for nodes, each in zip(anchors, pages, strict=True):
                chains = exclusive_chains(each.page, nodes)
                each.heads = [head_like(each.page, chain, model.route[usual], model.styles[usual]) for chain in chains]
            return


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
