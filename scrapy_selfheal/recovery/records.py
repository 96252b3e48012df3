"""Guesses at the records of a changed list page."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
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
from .rough import RoughScorer, among, readable, wanted_attributes
from .scoring import Array

_MOST_CANDIDATES = 5  # guesses that are weighed
_ANCHOR_FIELDS = 5  # whose strings guesses are made from
_ANCHORS = 3  # runs of strings for each of those
_MOST_RUNS = 10  # that are kept for each field of a list

Heads = tuple[int, ...]
Runs = dict[str, list[tuple[float, list[int]]]]  # for each field: the fit and the nodes of each run of like strings


class RecordProposal(NamedTuple):
    heads: Heads
    promise: float  # a rough score; only that of other proposals on the page compares with it


def propose_records(inputs: MatchInput) -> list[RecordProposal]:
    """Each guess takes a run of like strings as one field, and gives each string a record. The likeliest come first."""
    runs, known = _runs(inputs, least=2), _known_heads(inputs)
    chosen = [RecordProposal(heads, _promise(inputs, heads, runs)) for heads in known]
    guesses = [
        RecordProposal(heads, _promise(inputs, heads, runs)) for heads in _guesses(inputs, runs) if heads not in known
    ]
    most_kin = 2 + max(len(known), 1)  # variations of one list must not crowd out another list
    for proposal in sorted(guesses, key=lambda guess: -guess.promise):
        heads = set(proposal.heads)
        kin = sum(not heads.isdisjoint(other.heads) for other in chosen)
        if kin < most_kin and len(chosen) < _MOST_CANDIDATES:
            chosen.append(proposal)
    return chosen


def _known_heads(inputs: MatchInput) -> list[Heads]:
    """What the stored rule for records selects: on the page as it is, and once it is aligned."""
    index = inputs.page.index
    stored = tuple(index[head] for head in inputs.extraction.heads if head in index)
    aligned = tuple(sorted(set(inputs.aligned.heads)))
    return _distinct([_with_other_groups(inputs, stored), inputs.admitted(_with_other_groups(inputs, aligned))])


def _guesses(inputs: MatchInput, runs: Runs) -> list[Heads]:
    anchors = _distinct(tuple(nodes) for model in _anchor_fields(inputs) for _, nodes in runs[model.name][:_ANCHORS])
    around = _distinct(tuple(sorted(set(heads_around(inputs.page, nodes)))) for nodes in anchors)
    varied = _distinct(varied for heads in around for varied in _variations(inputs, heads))
    return _distinct(inputs.admitted(_with_other_groups(inputs, heads)) for heads in varied)


def _with_other_groups(inputs: MatchInput, heads: Heads) -> Heads:
    """Heads under some of the old records' titles, with their like under the other titles, however those are nested."""
    page, old = inputs.page, inputs.wrapper.sections
    if not old or len(old) < 2:
        return heads
    titles = frozenset[int]().union(*map(inputs.groups.names, heads))
    if old.isdisjoint(titles) or old <= titles:
        return heads
    others = [node for node in _built_alike(page, heads) if (old - titles) & inputs.groups.names(node)]
    return tuple(sorted({*heads, *others}))


def _built_alike(page: PageTree, heads: Heads) -> list[int]:
    """The elements with the tag of some head, and the same inside. A bare tag says too little."""
    tags, builds = {page.tags[head] for head in heads}, {_build(page, head) for head in heads} - {frozenset()}
    return [node for node, tag in enumerate(page.tags) if tag in tags and _build(page, node) in builds]


def _build(page: PageTree, node: int) -> frozenset[str]:
    """The tags that an element is made of. One table may have a column more than another."""
    return frozenset(page.tags[child] for child in page.children(node))


def _distinct(groups: Iterable[Heads]) -> list[Heads]:
    """Groups of nodes in their order, without repeated and empty ones."""
    return [group for group in dict.fromkeys(groups) if group]


def left_out(inputs: MatchInput, records: Sequence[Record]) -> list[int]:
    """The elements that stand among some records, look like them, and belong to none."""
    page = inputs.page
    found: list[int] = []
    for node in _like_heads(page, records):
        if found and node < page.end[found[-1]]:
            continue
        has_text = page.last[node] != page.first[node]
        is_as_visible = page.hidden[node] <= page.hidden[records[0].head]
        if has_text and is_as_visible:
            found.append(node)
    return list(inputs.admitted(found))


def _taken_by(page: PageTree, records: Sequence[Record]) -> set[int]:
    """The nodes in and above some records."""
    taken: set[int] = set()
    for record in records:
        taken.update(record.nodes(page), page.ancestors(record.head))
    # A record of several siblings runs on to the next known head, and so may have swallowed one.
    return taken - {
        node
        for record in records
        for offset, node in record.members
        if offset and page.styles[node] == page.styles[record.head] and page.classes[node]
    }


def _like_heads(page: PageTree, records: Sequence[Record]) -> list[int]:
    """The elements between some records that have a head's classes; or its place, if a record is one element."""
    heads, taken = [record.head for record in records], _taken_by(page, records)
    top = page.parent[heads[0]] if len(heads) == 1 else page.common_ancestor(heads[0], heads[-1])
    styles = {page.styles[head] for head in heads if page.classes[head]}
    places = _places_of(page, heads) if len(records[0].members) == 1 else set()
    return [
        node
        for node in sorted(set(range(top + 1, page.end[top])) - taken)
        if page.styles[node] in styles or (page.tag_path[node], page.class_path[page.parent[node]]) in places
    ]


def _places_of(page: PageTree, heads: Sequence[int]) -> set[tuple[int, int]]:
    return {(page.tag_path[head], page.class_path[page.parent[head]]) for head in heads}


def propose_lone_record(inputs: MatchInput) -> list[list[Record]]:
    """A list that has shrunk to one record repeats nothing, so look for where its fields come together."""
    page, best = inputs.page, _best_holders(inputs)[:8]
    by_text: dict[tuple[int, int], int] = {}  # of the elements with the very same text, the best
    for node in best:
        by_text.setdefault((page.first[node], page.last[node]), node)
    candidates = [[Record(head, [(0, head)])] for head in list(by_text.values())[:3]]
    if any(model.context.features.offset for model in inputs.wrapper.fields):  # old records had several siblings
        heads = [node for node in best if page.next_sibling(node)]
        candidates += [[Record(head, [(0, head), (1, page.end[head])])] for head in heads[:2]]
    return candidates


def _best_holders(inputs: MatchInput) -> list[int]:
    """Elements, ranked by how well they hold a string for each field and little else."""
    page, fits = inputs.page, _fits_by_holder(inputs)
    size = {node: log(2 + page.last[node] - page.first[node]) for node in fits if page.depth[node] > 1}
    return sorted(inputs.admitted(size), key=lambda node: (0.9 * size[node] - sum(fits[node].values()), -node))


def _fits_by_holder(inputs: MatchInput) -> dict[int, dict[str, float]]:
    """By element and field: the best fit of a string inside it that the page hardly repeats."""
    fits: dict[int, dict[str, float]] = defaultdict(dict)
    for name, runs in _runs(inputs, least=1).items():
        short = [(fit, nodes) for fit, nodes in runs if len(nodes) <= 3]
        for fit, nodes in short[:8]:
            for holder in inputs.page.ancestors(nodes[-1], 7):
                fits[holder][name] = max(fits[holder].get(name, 0.0), fit)
    return fits


def _anchor_fields(inputs: MatchInput) -> list[FieldModel]:
    """The fields that are likeliest to have just one string in each record, and another in each."""

    def rank(model: FieldModel) -> tuple[bool, float, float]:
        return model.field.many, -round(model.original_values.fill, 1), -model.original_values.variety

    inside = [model for model in inputs.wrapper.fields if not model.outside]
    return sorted(inside or inputs.wrapper.fields, key=rank)[:_ANCHOR_FIELDS]


def _runs(inputs: MatchInput, least: int) -> Runs:
    """For each field, the runs of at least so many like strings that may be its values, the best first."""
    scorer = _RunScorer(inputs, [run for run in _like_strings(inputs) if len(run) >= least])
    most = _MOST_RUNS if least > 1 else None
    return {model.name: scorer.best(model, most) for model in inputs.wrapper.fields}


class _RunScorer:
    """Scores runs of like strings for a field, by a few texts of each and by its first string."""

    def __init__(self, inputs: MatchInput, runs: list[list[TextRef]]) -> None:
        self._inputs, self._runs = inputs, runs
        self._texts = [[ref.text for ref in spread(run, 4)] for run in runs]
        self._samples = RoughScorer(self._texts)
        self._worth = 1 + np.array([_prominence(inputs.page, run) for run in runs])
        self._is_constant = np.array([len(texts) > 2 and len(set(texts)) == 1 for texts in self._texts])
        self._names = [inputs.contexts.names(run[0].node).keys() for run in runs]
        self._accessors = [run[0].accessor for run in runs]

    def best(self, model: FieldModel, most: int | None) -> list[tuple[float, list[int]]]:
        is_readable = readable(model, self._accessors)
        fits = self._by_content(model, is_readable)
        if given := self._inputs.given[model.name]:
            fits += 2 * self._samples.mean(among(map(fold, self._samples.texts), given))
        fits += 0.7 * np.array([not names.isdisjoint(model.context.own_words) for names in self._names])
        fits = (fits + self._worth - 1.5 * self._is_constant * (model.original_values.variety > 0.3)) * is_readable
        ranked = np.argsort(-fits, kind="stable")[:most].tolist()
        return [(float(fits[n]), [ref.node for ref in self._runs[n]]) for n in ranked if fits[n] > 0]

    def _by_content(self, model: FieldModel, is_readable: Array) -> Array:
        """The fit of each run's texts; or, for a little less, that of what one of the field's cuts takes from them."""
        fits = self._samples.fits(model)
        for pattern in filter(None, self._inputs.cuts[model.name][:3]):
            unsure = np.flatnonzero(is_readable * (fits < 1.5)).tolist()
            parts = {n: texts for n in unsure if (texts := _cut_all(pattern, self._texts[n]))}
            numbers = list(parts)
            fits[numbers] = np.maximum(fits[numbers], RoughScorer(list(parts.values())).fits(model) - 0.7)
        return fits


def _prominence(page: PageTree, run: list[TextRef]) -> float:
    node = run[0].node
    return 0.3 * log(min(len(run), 30)) - 0.7 * page.boilerplate[node] - 0.4 * page.hidden[node]


def _cut_all(pattern: str, texts: list[str]) -> list[str]:
    """What a cut takes from each text; nothing if it fails on any."""
    parts = []
    for text in texts:
        if not (found := cut(pattern, text)):
            return []
        parts += found
    return parts


def _like_strings(inputs: MatchInput) -> list[list[TextRef]]:
    """The page's strings, in runs of those that have the same mark-up in one of several senses."""
    page, cell = inputs.page, _table_columns(inputs.page)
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


def _table_columns(page: PageTree) -> list[int]:
    """For each node, the column of the table cell that it is in, or else 0."""
    columns = [0] * len(page.tags)
    if "td" not in page.tags:
        return columns
    for node, tag in enumerate(page.tags):
        if tag in ("td", "th"):
            columns[node] = page.nth[node]
        elif node:
            columns[node] = columns[page.parent[node]]
    return columns


def _strands(run: list[TextRef]) -> list[list[TextRef]]:
    """Where the rows of a record look alike, several fields take turns in one run."""
    shapes = [shape(ref.text)[:3] for ref in run[:13]]

    def repeats(step: int) -> float:
        return sum(map(str.__eq__, shapes, shapes[step:])) / (len(shapes) - step)

    step = next((step for step in (2, 3) if repeats(1) < 0.45 and repeats(step) >= 0.75), 0)
    return [run[start::step] for start in range(step)]


def _variations(inputs: MatchInput, heads: Heads) -> Iterator[Heads]:
    """The heads as they are; with the like elements that lack the anchor; and without look-alike lists."""
    yield heads
    yield from _widened(inputs.page, heads)
    if inputs.sections_here and len(in_section := inputs.in_section(heads)) > 1:
        yield in_section
    yield from _narrowed(inputs.page, heads)


def _widened(page: PageTree, heads: Heads) -> Iterator[Heads]:
    alike = _at_like_places(page, heads)
    styles = {page.styles[head] for head in heads}
    yield tuple(sorted({*heads, *(node for node in alike if page.styles[node] in styles)}))
    # Where a record is several siblings, its other rows stand at a like place too.
    has_several_rows = len(records_at(page, heads[:12])[0].members) > 1
    if not has_several_rows or len(alike) < 2 * len(heads) - 1:
        yield tuple(sorted({*heads, *alike}))


def _at_like_places(page: PageTree, heads: Heads) -> list[int]:
    tag_paths, parents = {page.tag_path[head] for head in heads}, {page.class_path[page.parent[head]] for head in heads}
    return [
        node
        for tag_path in tag_paths
        for node in page.by_tag_path[tag_path]
        if page.class_path[page.parent[node]] in parents
    ]


def _narrowed(page: PageTree, heads: Heads) -> Iterator[Heads]:
    """The two largest groups, where heads fall into a few: by their parent's classes, by visibility, or by parent."""
    for key in (lambda head: page.class_path[page.parent[head]], page.hidden.__getitem__, page.parent.__getitem__):
        kinds = Counter(map(key, heads))
        if not 1 < len(kinds) <= 4:
            continue
        for kind, count in kinds.most_common(2):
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
