"""Finds the element of each item on a page that lists many, by its most telling field."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from ..page.records import WHOLE_PAGE, exclusive_chains, head_like, heads_around, widest_record
from ..page.tree import WHOLE, Page, Piece
from .readings import readings_for
from .search import Search

Columns = dict[str, list[Any]]  # for each field, each item's value or None


def find_heads(searches: Sequence[Search], columns: Sequence[Columns]) -> list[list[int | None]]:
    """For each page, the element of each of its items, where it could be found."""
    options = [_options(search, page_columns) for search, page_columns in zip(searches, columns, strict=True)]
    votes: dict[Hashable, float] = defaultdict(float)
    for page_options in options:
        for key, (score, _) in page_options.items():
            votes[key] += score
    anchors = [
        max(found.items(), key=lambda option: (round(option[1][0], 1), votes[option[0]]))[1][1] if found else []
        for found in options
    ]
    heads: list[list[int | None]] = [[] for _ in searches]
    usual: tuple[int, str] | None = None
    # The fullest page shows best how far a record reaches; a page with one record cannot show it at all.
    for n in sorted(range(len(searches)), key=lambda n: -len(anchors[n])):
        page, nodes = searches[n].page, [node for node in anchors[n] if node is not None]
        if not nodes:
            continue
        chains = exclusive_chains(page, nodes)
        if usual and all(any(page.route[node] == usual[0] for node in chain) for chain in chains):
            found = [head_like(page, chain, *usual) for chain in chains]
        else:
            found = heads_around(page, nodes) if len(nodes) > 1 or not usual else [head_like(page, chains[0], *usual)]
            commonest = Counter(page.route[head] for head in found).most_common(1)[0][0]
            usual = usual or next((commonest, page.styles[head]) for head in found if page.route[head] == commonest)
        remaining = iter(found)
        heads[n] = [None if node is None else next(remaining) for node in anchors[n]]
    return heads


def _options(search: Search, columns: Columns) -> dict[Hashable, tuple[float, list[int | None]]]:
    page = search.page
    options: dict[Hashable, tuple[float, list[int | None]]] = {}
    places: dict[str, list[list[Piece]]] = {}
    for thorough in (False, True):
        for name, values in columns.items():
            found = places[name] = _places(search, values, thorough)
            groups: dict[Hashable, dict[int, list[Piece]]] = defaultdict(lambda: defaultdict(list))
            for n, pieces in enumerate(found):
                for piece in pieces:
                    groups[name, "look", page.look[piece.node], _kind(piece)][n].append(piece)
                    groups[name, "route", page.route[piece.node], _kind(piece)][n].append(piece)
            variety = len(set(map(str, values))) / len(values)
            for key in sorted(groups, key=lambda key: -len(groups[key]))[:6]:
                score, nodes = _assign(page, groups[key], found)
                options[key] = (score + 0.3 * variety, nodes)
        if any(None not in nodes and score > 1.1 for score, nodes in options.values()):
            break
    best = sorted(options, key=lambda key: -options[key][0])[:8]
    company = {nodes: _company(page, nodes, places) for nodes in {tuple(options[key][1]) for key in best}}
    return {key: (score + company.get(tuple(nodes), 0), nodes) for key, (score, nodes) in options.items()}


def _company(page: Page, anchors: Sequence[int | None], places: dict[str, list[list[Piece]]]) -> float:
    """How many of the items' other values stand with the anchors. A table of contents repeats only one field."""
    found = [(n, node) for n, node in enumerate(anchors) if node is not None]
    if len(found) < 2:
        return 0.0
    heads = heads_around(page, [node for _, node in found])
    known, near = set(heads), []
    for (n, _), head in list(zip(found, heads, strict=True))[:: len(found) // 6 + 1]:
        record = widest_record(page, head, known)
        nodes, texts = record.nodes(page), record.texts(page)
        near += [any(p.node in nodes or p.at in texts for p in own[n]) for own in places.values() if own[n]]
    return 0.6 * sum(near) / len(near)


def _kind(piece: Piece) -> str:
    """An element's whole text and its first text are one place: many records have nothing else in it."""
    return WHOLE if piece.how == "#1" else piece.how


def _places(search: Search, values: list[Any], thorough: bool) -> list[list[Piece]]:
    given = [value for value in values if value is not None]
    find = Search.exact
    if given and (thorough or all(isinstance(value, str) and "://" in value[:12] for value in given)):
        reading = next(readings_for(given, many=True), None)
        if reading is None or (thorough and len(given) > 300):
            return [[] for _ in values]
        find = reading.find  # type: ignore[assignment]
    elif not all(isinstance(value, str) for value in given):
        return [[] for _ in values]
    known = {value: [match.piece for match in find(search, value, WHOLE_PAGE)] for value in set(given)}
    return [known.get(value, []) for value in values]


def _assign(page: Page, group: dict[int, list[Piece]], found: list[list[Piece]]) -> tuple[float, list[int | None]]:
    """Give each item a place of its own, in page order where equal values leave a choice."""
    model = next(iter(group.values()))[0]
    used: set[int] = set()
    nodes: list[int | None] = []
    previous, score = -1, 0.0
    for n, anywhere in enumerate(found):
        alike = [p for p in anywhere if _kind(p) == _kind(model) and page.tags[p.node] == page.tags[model.node]]
        free = [p.node for p in group.get(n, ()) if p.node not in used] or [p.node for p in alike if p.node not in used]
        node = next((node for node in free if node > previous), free[0] if free else None)
        nodes.append(node)
        if node is not None:
            unseen = page.hidden[node] or page.furniture[node]
            score += 1 - 0.2 * (n not in group) - 0.1 * (node < previous) - 0.15 * unseen
            used.add(node)
            previous = node
    score -= 3 * nodes.count(None) / 4 + 0.1 * len(found) * (None in nodes)
    spare = len({piece.node for pieces in group.values() for piece in pieces} - used)
    return (score - 0.05 * min(spare, len(found))) / len(found), nodes
