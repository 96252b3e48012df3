"""Guesses at the records of a changed list page."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np

from ..page.records import Record, heads_around, records_at
from ..page.text import fold, shape, spread
from ..page.tree import PageTree, TextRef
from ..values.patterns import cut
from ..wrapper.model import FieldModel
from .inputs import MatchInput
from .rough import RoughScorer, among, reads, wanted_attributes

_MOST_CANDIDATES = 5
_ANCHORS = 3  # for each field

Heads = tuple[int, ...]
Runs = dict[str, list[tuple[float, list[int]]]]  # for each field: the fit and the nodes of each run of like strings


class Proposal(NamedTuple):
    heads: Heads
    promise: float  # a rough score; only that of other proposals on the page compares with it


def propose_records(inputs: MatchInput) -> list[Proposal]:
    """Each guess takes a run of like strings as one field, and gives each string a record. The likeliest come first."""
    page, runs = inputs.page, _runs(inputs, least=2)
    candidates: dict[Heads, None] = {}
    stored = tuple(page.index[head] for head in inputs.extraction.heads if head in page.index)
    anchors = [nodes for model in _anchor_fields(inputs) for _, nodes in runs[model.name][:_ANCHORS]]
    for heads in dict.fromkeys(tuple(sorted(set(heads_around(page, n)))) for n in dict.fromkeys(map(tuple, anchors))):
        candidates.update(dict.fromkeys(filter(None, map(inputs.admitted, _variations(inputs, heads)))))
    ranked = sorted(
        (Proposal(heads, _promise(inputs, heads, runs)) for heads in candidates), key=lambda each: -each.promise
    )
    known = [heads for heads in dict.fromkeys((stored, inputs.admitted(sorted(set(inputs.aligned.heads))))) if heads]
    chosen = [Proposal(heads, _promise(inputs, heads, runs)) for heads in known]
    for proposal in ranked:
        # Variations of one list must not crowd out another list.
        own = set(proposal.heads)
        kin = sum(not own.isdisjoint(other.heads) for other in chosen)
        if proposal.heads not in known and kin < 2 + max(len(known), 1) and len(chosen) < _MOST_CANDIDATES:
            chosen.append(proposal)
    return chosen


def left_out(inputs: MatchInput, records: Sequence[Record]) -> list[int]:
    """The elements that stand among some records, look like them, and belong to none."""
    page, heads = inputs.page, [record.head for record in records]
    top = page.parent[heads[0]] if len(heads) == 1 else page.common_ancestor(heads[0], heads[-1])
    taken = {node for record in records for node in record.nodes(page)}.union(*map(page.ancestors, heads))
    # A record of several siblings runs on to the next known head, and so may have swallowed one.
    taken -= {
        n
        for r in records
        for offset, n in r.members
        if offset and page.styles[n] == page.styles[r.head] and page.classes[n]
    }
    places = {(page.tag_path[head], page.class_path[page.parent[head]]) for head in heads}
    styles = {page.styles[head] for head in heads if page.classes[head]}
    found: list[int] = []
    for node in range(top + 1, page.end[top]):
        if node in taken or (found and node < page.end[found[-1]]) or page.last[node] == page.first[node]:
            continue
        placed = len(records[0].members) == 1 and (page.tag_path[node], page.class_path[page.parent[node]]) in places
        if (placed or page.styles[node] in styles) and page.hidden[node] <= page.hidden[heads[0]]:
            found.append(node)
    return list(inputs.admitted(found))


def propose_lone_record(inputs: MatchInput) -> list[list[Record]]:
    """A list that has shrunk to one record repeats nothing, so look for where its fields come together."""
    page, runs = inputs.page, _runs(inputs, least=1)
    holders: dict[int, dict[str, float]] = defaultdict(dict)
    for name, found in runs.items():
        for fit, nodes in [run for run in found if len(run[1]) <= 3][:8]:
            for holder in page.ancestors(nodes[-1], 7):
                holders[holder][name] = max(holders[holder].get(name, 0.0), fit)
    size = {node: log(2 + page.last[node] - page.first[node]) for node in holders if page.depth[node] > 1}
    ranked = sorted(inputs.admitted(size), key=lambda node: (0.9 * size[node] - sum(holders[node].values()), -node))
    distinct = {(page.first[node], page.last[node]): node for node in reversed(ranked[:8])}
    heads = [node for node in ranked if node in distinct.values()][:3]
    candidates = [[Record(head, [(0, head)])] for head in heads]
    if heads and any(model.context.features.offset for model in inputs.wrapper.fields):
        rows = [node for node in ranked[:8] if page.next_sibling(node)]
        candidates += [[Record(node, [(0, node), (1, page.end[node])])] for node in rows[:2]]
    return candidates


def _anchor_fields(inputs: MatchInput) -> list[FieldModel]:
    own = [model for model in inputs.wrapper.fields if not model.outside] or inputs.wrapper.fields
    return sorted(
        own, key=lambda model: (model.field.many, -round(model.original_values.fill, 1), -model.original_values.variety)
    )[:5]


def _runs(inputs: MatchInput, least: int) -> Runs:
    page, found = inputs.page, [run for run in _like_strings(inputs) if len(run) >= least]
    texts = [[ref.text for ref in spread(run, 4)] for run in found]
    samples, firsts = RoughScorer(texts), [run[0] for run in found]
    worth = 1 + np.array(
        [
            0.3 * log(min(len(run), 30)) - 0.7 * page.boilerplate[p.node] - 0.4 * page.hidden[p.node]
            for run, p in zip(found, firsts, strict=True)
        ]
    )
    constant = np.array([len(each) > 2 and len(set(each)) == 1 for each in texts])
    names, accessors = [inputs.contexts.names(ref.node).keys() for ref in firsts], [ref.accessor for ref in firsts]
    runs: Runs = {}
    for model in inputs.wrapper.fields:
        readable = among(accessors, {accessor for accessor in set(accessors) if reads(model, accessor)})
        fits = samples.fits(model)
        for pattern in filter(None, inputs.cuts[model.name][:3]):
            parts = {n: _cut_all(pattern, texts[n]) for n in np.flatnonzero(readable * (fits < 1.5)).tolist()}
            whole = [n for n, each in parts.items() if each]
            fits[whole] = np.maximum(fits[whole], RoughScorer([parts[n] for n in whole]).fits(model) - 0.7)
        if given := inputs.given[model.name]:
            fits += 2 * samples.mean(among(map(fold, samples.texts), given))
        fits += 0.7 * np.array([not said.isdisjoint(model.context.own_words) for said in names])
        fits = (fits + worth - 1.5 * constant * (model.original_values.variety > 0.3)) * readable
        ranked = np.argsort(-fits, kind="stable")[: 10 if least > 1 else None].tolist()
        runs[model.name] = [(float(fits[n]), [ref.node for ref in found[n]]) for n in ranked if fits[n] > 0]
    return runs


def _cut_all(pattern: str, texts: list[str]) -> list[str]:
    """What a cut takes from each text; nothing if it fails on any."""
    parts = []
    for text in texts:
        if not (found := cut(pattern, text)):
            return []
        parts += found
    return parts


def _like_strings(inputs: MatchInput) -> list[list[TextRef]]:
    page = inputs.page
    cell = [0] * len(page.tags)  # the column, inside a table
    for node, tag in enumerate(page.tags if "td" in page.tags else ()):
        cell[node] = page.nth[node] if tag in ("td", "th") else cell[page.parent[node]] if node else 0
    groups: dict[Hashable, list[TextRef]] = defaultdict(list)
    for ref in page.texts + page.attribute_refs(wanted_attributes(inputs.wrapper)):
        node, accessor = ref.node, ref.accessor
        groups[page.tag_path[node], cell[node], page.styles[node], accessor].append(ref)
        groups[page.tag_path[node], cell[node], page.nth[node], accessor].append(ref)
        groups[page.class_path[node], cell[node], accessor].append(ref)
        if page.classes[node]:  # records may be nested at any depth
            groups[page.styles[node], page.styles[page.parent[node]], accessor].append(ref)
    runs = list({(run[0], run[-1], len(run)): run for run in groups.values()}.values())
    return runs + [strand for run in runs if len(run) >= 6 for strand in _strands(run)]


def _strands(run: list[TextRef]) -> list[list[TextRef]]:
    """Where the rows of a record look alike, several fields take turns in one run."""
    shapes = [shape(ref.text)[:3] for ref in run[:13]]

    def repeats(step: int) -> float:
        return sum(map(str.__eq__, shapes, shapes[step:])) / (len(shapes) - step)

    step = next((step for step in (2, 3) if repeats(1) < 0.45 and repeats(step) >= 0.75), 0)
    return [run[start::step] for start in range(step)]


def _variations(inputs: MatchInput, heads: Heads) -> Iterator[Heads]:
    """The heads as they are; with the like elements that lack the anchor; and without look-alike lists."""
    page = inputs.page
    yield heads
    tag_paths, parents = {page.tag_path[head] for head in heads}, {page.class_path[page.parent[head]] for head in heads}
    styles = {page.styles[head] for head in heads}
    spaced = len(records_at(page, heads[:12])[0].members) > 1
    alike = [
        node
        for tag_path in tag_paths
        for node in page.by_tag_path[tag_path]
        if page.class_path[page.parent[node]] in parents
    ]
    yield tuple(sorted({*heads, *(node for node in alike if page.styles[node] in styles)}))
    if not spaced or len(alike) < 2 * len(heads) - 1:
        yield tuple(sorted({*heads, *alike}))
    if inputs.sections_here and len(own := inputs.in_section(heads)) > 1:
        yield own
    for key in (lambda head: page.class_path[page.parent[head]], page.hidden.__getitem__, page.parent.__getitem__):
        kinds = Counter(map(key, heads))
        for kind, count in kinds.most_common(2) if 1 < len(kinds) <= 4 else ():
            if count > 1:
                yield tuple(head for head in heads if key(head) == kind)


def _promise(inputs: MatchInput, heads: Heads, runs: Runs) -> float:
    """How well the fields could be filled with one string from each record."""
    page = inputs.page
    limit = max(page.end[heads[-1]], page.end[page.parent[heads[-1]]] if heads[-1] else 0)
    start = page.parent[heads[0]]
    total = 0.0
    for model in inputs.wrapper.fields:
        best = 0.0
        for fit, nodes in runs[model.name]:
            if fit > best and nodes[-1] >= start and nodes[0] < limit:
                covered = len({bisect_right(heads, node) for node in nodes if start <= node < limit})
                explained = 1.0 if model.field.many else min(covered / len(nodes) + 0.2, 1.0)
                best = max(best, fit * min(covered / len(heads) / model.original_values.fill, 1.0) * explained)
        total += best * model.original_values.fill
    return total * (1 + 0.08 * log(min(len(heads), 100)) - 0.3 * unevenness(page, heads)) - 0.5 * page.hidden[heads[0]]


def unevenness(page: PageTree, heads: Sequence[int]) -> float:
    """The share of neighbouring heads that are not the usual number of siblings apart."""
    pairs = [(one, other) for one, other in pairwise(heads) if page.parent[one] == page.parent[other]]
    steps = Counter(page.nth[other] - page.nth[one] for one, other in pairs)
    return 1 - max(steps.values()) / len(pairs) if pairs else 0.0
