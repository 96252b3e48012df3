"""Guesses at the records of a changed list page."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from math import log

from ..labelling.cuts import cut
from ..page.records import Record, heads_around, records_at
from ..page.text import fold
from ..page.tree import Piece
from ..wrapper.content import Texture
from ..wrapper.model import FieldModel
from .clues import Clues
from .columns import field_cuts, spread
from .shortlist import content_fit, reads, wanted_attributes

_MOST_GUESSES = 5
_ANCHORS = 3  # for each field

Heads = tuple[int, ...]
Runs = dict[str, list[tuple[float, list[int]]]]  # for each field: the fit and the nodes of each run of like strings


def guess_records(clues: Clues) -> list[list[Record]]:
    """Each guess takes a run of like strings as one field, and gives each string a record."""
    page, runs = clues.page, _runs(clues, least=2)
    guesses: dict[Heads, None] = {}
    stored = tuple(page.index[head] for head in clues.extraction.heads if head in page.index)
    anchors = [nodes for model in _anchor_fields(clues) for _, nodes in runs[model.name][:_ANCHORS]]
    for nodes in dict.fromkeys(map(tuple, anchors)):
        heads = tuple(sorted(set(heads_around(page, nodes))))
        guesses.update(dict.fromkeys(_variations(clues, heads)))
    ranked = sorted(guesses, key=lambda heads: -_promise(clues, heads, runs))
    chosen: list[Heads] = [stored] if stored else []
    for heads in ranked:
        # Variations of one list must not crowd out another list.
        kin = sum(not set(heads).isdisjoint(other) for other in chosen)
        if heads not in chosen and kin < 3 and len(chosen) < _MOST_GUESSES:
            chosen.append(heads)
    return [records_at(page, heads) for heads in chosen]


def guess_lone_record(clues: Clues) -> list[list[Record]]:
    """A list that has shrunk to one record repeats nothing, so look for where its fields come together."""
    page, runs = clues.page, _runs(clues, least=1)
    holders: dict[int, dict[str, float]] = defaultdict(dict)
    for name, found in runs.items():
        for fit, nodes in [run for run in found if len(run[1]) <= 3][:8]:
            for holder in page.ancestors(nodes[-1], 7):
                holders[holder][name] = max(holders[holder].get(name, 0.0), fit)
    size = {node: log(2 + page.last[node] - page.first[node]) for node in holders if page.depth[node] > 1}
    ranked = sorted(size, key=lambda node: (0.9 * size[node] - sum(holders[node].values()), -node))
    distinct = {(page.first[node], page.last[node]): node for node in reversed(ranked[:8])}
    heads = [node for node in ranked if node in distinct.values()][:3]
    guesses = [[Record(head, [(0, head)])] for head in heads]
    if heads and any(model.habitat.traits.offset for model in clues.wrapper.fields):
        rows = [node for node in ranked[:8] if page.next_sibling(node)]
        guesses += [[Record(node, [(0, node), (1, page.end[node])])] for node in rows[:2]]
    return guesses


def _anchor_fields(clues: Clues) -> list[FieldModel]:
    own = [model for model in clues.wrapper.fields if not model.outside] or clues.wrapper.fields
    return sorted(own, key=lambda model: (model.field.many, -round(model.taught.fill, 1), -model.taught.variety))[:5]


def _runs(clues: Clues, least: int) -> Runs:
    page, wanted = clues.page, wanted_attributes(clues.wrapper)
    pieces = list(page.texts)
    for node, element in enumerate(page.elements):
        pieces += [p for name in element.keys() if wanted("@" + name) and (p := page.piece(node, "@" + name))]  # noqa: SIM118
    cell = [0] * len(page.tags)  # the column, inside a table
    for node, tag in enumerate(page.tags):
        cell[node] = page.nth[node] if tag in ("td", "th") else cell[page.parent[node]] if node else 0
    groups: dict[Hashable, list[Piece]] = defaultdict(list)
    for piece in pieces:
        node, how = piece.node, piece.how
        groups[page.route[node], cell[node], page.styles[node], how].append(piece)
        groups[page.route[node], cell[node], page.nth[node], how].append(piece)
        groups[page.look[node], cell[node], how].append(piece)
        if page.classes[node]:  # records may be nested at any depth
            groups[page.styles[node], page.styles[page.parent[node]], how].append(piece)
    distinct = {(run[0], run[-1], len(run)): run for run in groups.values() if len(run) >= least}
    runs: Runs = {model.name: [] for model in clues.wrapper.fields}
    cuts = {model.name: [pattern for pattern in field_cuts(model)[:3] if pattern] for model in clues.wrapper.fields}
    for run in distinct.values():
        sample, nodes = spread(run, 5), [piece.node for piece in run]
        texts = [piece.text for piece in sample]
        texture = Texture(texts)
        penalty = 0.7 * page.furniture[nodes[0]] + 0.4 * page.hidden[nodes[0]] - 0.3 * log(min(len(run), 30))
        for model in clues.wrapper.fields:
            if not reads(model, run[0].how):
                continue
            fit = content_fit(model, texture)
            for pattern in cuts[model.name] if fit < 1.5 else ():
                if len(parts := [part for text in texts for part in cut(pattern, text)]) == len(texts):
                    fit = max(fit, content_fit(model, Texture(parts)) - 0.7)
            fit += (
                2 * sum(fold(text) in clues.given[model.name] for text in texts) / len(texts)
                if clues.given[model.name]
                else 0
            )
            fit += 0.7 * (not clues.survey.names(nodes[0]).keys().isdisjoint(model.habitat.own_words))
            fit -= 1.5 * (len(texts) > 2 and len(set(texts)) == 1 and model.taught.variety > 0.3)
            if fit - penalty > -1:
                runs[model.name].append((fit - penalty + 1, nodes))
    for found in runs.values():
        found.sort(key=lambda run: -run[0])
    return runs


def _variations(clues: Clues, heads: Heads) -> Iterator[Heads]:
    """The heads as they are; with the like elements that lack the anchor; and without look-alike lists."""
    page = clues.page
    yield heads
    routes, parents = {page.route[head] for head in heads}, {page.look[page.parent[head]] for head in heads}
    styles = {page.styles[head] for head in heads}
    spaced = len(records_at(page, heads[:12])[0].members) > 1
    alike = [
        node for node, route in enumerate(page.route) if route in routes and page.look[page.parent[node]] in parents
    ]
    yield tuple(sorted({*heads, *(node for node in alike if page.styles[node] in styles)}))
    if not spaced or len(alike) < 2 * len(heads) - 1:
        yield tuple(sorted({*heads, *alike}))
    for key in (lambda head: page.look[page.parent[head]], page.hidden.__getitem__, page.parent.__getitem__):
        kinds = Counter(map(key, heads))
        for kind, count in kinds.most_common(2) if 1 < len(kinds) <= 4 else ():
            if count > 1:
                yield tuple(head for head in heads if key(head) == kind)


def _promise(clues: Clues, heads: Heads, runs: Runs) -> float:
    """How well the fields could be filled with one string from each record."""
    page = clues.page
    limit = max(page.end[heads[-1]], page.end[page.parent[heads[-1]]] if heads[-1] else 0)
    start = page.parent[heads[0]]
    total = 0.0
    for model in clues.wrapper.fields:
        best = 0.0
        for fit, nodes in runs[model.name][:10]:
            if fit > best and nodes[-1] >= start and nodes[0] < limit:
                covered = len({bisect_right(heads, node) for node in nodes if start <= node < limit})
                explained = 1.0 if model.field.many else min(covered / len(nodes) + 0.2, 1.0)
                best = max(best, fit * min(covered / len(heads) / model.taught.fill, 1.0) * explained)
        total += best * model.taught.fill
    return total - 0.5 * page.hidden[heads[0]]
