"""Finds the element of each item on a list, and chooses among the places that show the same value."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..page.context import label_before, looks_like_label, names
from ..page.records import WHOLE_PAGE, Record, exclusive_chains, head_like, heads_around, widest_record
from ..page.text import spread, words
from ..page.tree import WHOLE, PageTree, TextRef
from .candidates import theories_for
from .search import Match, Search

_LINK_NAMES = frozenset({"link", "url", "href", "uri"})

Columns = dict[str, list[Any]]  # for each field, each item's value or None


@dataclass
class Entry:
    """One item, and the part of its page in which its values are sought."""

    search: Search
    record: Record
    item: dict[str, Any]
    context: dict[str, Any]
    landmarks: list[int] = field(default_factory=list)  # the elements of its values that the page shows only once
    taken: set[Hashable] = field(default_factory=set)  # places that other fields have

    def take(self, match: Match) -> None:
        self.taken.add((match.ref.at, match.text, match.ref.attribute))

    @property
    def page(self) -> PageTree:
        return self.search.page


Candidates = list[list[Match]]  # for each value of one record


def choose(name: str, entries: Sequence[Entry], candidates: Sequence[Candidates]) -> list[list[Match | None]]:
    keys = [
        {match: _keys(entry, match) for matches in per_value for match in matches}
        for entry, per_value in zip(entries, candidates, strict=True)
    ]
    votes = Counter(key for known in keys for key in {key for match_keys in known.values() for key in match_keys})
    voters = sum(map(bool, candidates)) or 1
    chosen = []
    for entry, per_value, known in zip(entries, candidates, keys, strict=True):
        together = _closeness(entry.page, per_value) if len(per_value) > 1 else {}
        picks: list[Match | None] = []
        for matches in per_value:
            free = [match for match in matches if match not in picks]
            scores = [
                sum(votes[key] for key in known[match]) / voters + together.get(match, 0) + _prior(name, entry, match)
                for match in free
            ]
            picks.append(free[scores.index(max(scores))] if free else None)
        chosen.append(picks)
    return chosen


def _keys(entry: Entry, match: Match) -> list[Hashable]:
    page, (node, accessor, _, _) = entry.page, match.ref
    if accessor == WHOLE and page.own.get(node) == [match.ref.at] and page.last[node] - page.first[node] == 1:
        accessor = "#1"
    head = entry.record.head
    top = next(((offset, n) for offset, n in entry.record.members if page.holds(n, node)), None)
    if top is None and node == page.parent[head]:
        accessor = "loose"
    steps = page.depth[node] - page.depth[top[1]] if top else 0
    position = (top and top[0], *((page.tags[n], page.nth[n]) for n in page.ancestors(node, steps)))
    label = label_before(page, match.ref, match.text)
    return [
        ("class path", page.class_path[node], accessor, match.exact),
        ("tag path", page.tag_path[node], accessor, top and top[0]),
        ("position", position, accessor),
        ("label", label, page.tags[node], match.ref.is_attribute),
    ]


def _closeness(page: PageTree, per_value: Candidates) -> dict[Match, float]:
    """A bonus for each match that stands near matches of the list's other values."""
    holders: dict[tuple[int, int], set[int]] = defaultdict(set)
    for n, matches in enumerate(per_value):
        for match in matches:
            for holder in page.ancestors(match.ref.node, 5):
                holders[holder, page.tag_path[match.ref.node]].add(n)
    scores = {}
    for (holder, tag_path), members in holders.items():
        alike = page.by_tag_path[tag_path]
        count = bisect_left(alike, page.end[holder]) - bisect_left(alike, holder)
        # A menu may hold the same words among many others.
        scores[holder, tag_path] = len(members) / len(per_value) * (2 + 0.7 * min(len(members) / count, 1))
    return {
        match: max(
            scores[holder, page.tag_path[match.ref.node]] - 0.05 * level
            for level, holder in enumerate(page.ancestors(match.ref.node, 5))
        )
        for matches in per_value
        for match in matches
    }


def _prior(name: str, entry: Entry, match: Match) -> float:
    page, ref = entry.page, match.ref
    node, head = ref.node, entry.record.head
    score = 0.7 * match.exact + 0.3 * len(match.text) / len(ref.text) + 0.6 * (not ref.is_attribute)
    score -= 0.5 * page.hidden[node] + 0.5 * page.boilerplate[node] + (page.tags[node] in ("title", "meta"))
    score += 0.3 * any(page.tags[n] == "h1" for n in page.ancestors(node, 3))
    score += 0.2 * (ref.at > 0 and looks_like_label(page, page.texts[ref.at - 1]))
    said = {word for n in page.ancestors(node, 2) for word in names(page.elements[n])}
    score += 0.3 * (not said.isdisjoint(words(name))) + 0.4 * (words(page.labels[ref.at]) == words(name))
    score += ref.accessor == "@href" and not _LINK_NAMES.isdisjoint(words(name))
    score -= 0.7 * ((ref.at, match.text, ref.attribute) in entry.taken)
    score += 0.02 * (page.end[node] == node + 1 or node in page.own)
    if head and not page.holds(head, node):  # shared by records: the nearest one above
        return score + (0.3 * ref.at / (page.first[head] + 1) if ref.at <= page.first[head] else -0.1)
    if not head and (others := [other for other in entry.landmarks if other != node]):
        score += (
            0.6 * sum(page.depth[page.common_ancestor(node, n)] / (page.depth[n] or 1) for n in others) / len(others)
        )
    return score - 0.1 * ref.at / (len(page.texts) + 1)


def find_heads(searches: Sequence[Search], columns: Sequence[Columns]) -> list[list[int | None]]:
    """For each page, the element of each of its items, where it could be found."""
    options = [_options(search, page_columns) for search, page_columns in zip(searches, columns, strict=True)]
    votes: dict[Hashable, float] = defaultdict(float)
    for page_options in options:
        for key, (score, _) in page_options.items():
            votes[key] += score
    anchors = [
        max(offered.items(), key=lambda option: (round(option[1][0], 1), votes[option[0]]))[1][1] if offered else []
        for offered in options
    ]
    heads: list[list[int | None]] = [[] for _ in searches]
    usual: tuple[int, str] | None = None
    # The fullest page shows best how far a record reaches; a page with one record cannot show it at all.
    for n in sorted(range(len(searches)), key=lambda n: -len(anchors[n])):
        page, nodes = searches[n].page, [node for node in anchors[n] if node is not None]
        if not nodes:
            continue
        chains = exclusive_chains(page, nodes)
        if usual and all(any(page.tag_path[node] == usual[0] for node in chain) for chain in chains):
            located = [head_like(page, chain, *usual) for chain in chains]
        else:
            located = heads_around(page, nodes) if len(nodes) > 1 or not usual else [head_like(page, chains[0], *usual)]
            commonest = Counter(page.tag_path[head] for head in located).most_common(1)[0][0]
            usual = usual or next(
                (commonest, page.styles[head]) for head in located if page.tag_path[head] == commonest
            )
        remaining = iter(located)
        heads[n] = [None if node is None else next(remaining) for node in anchors[n]]
    return heads


def _options(search: Search, columns: Columns) -> dict[Hashable, tuple[float, list[int | None]]]:
    page = search.page
    options: dict[Hashable, tuple[float, list[int | None]]] = {}
    places: dict[str, list[list[TextRef]]] = {}
    for thorough in (False, True):
        for name, values in columns.items():
            per_item = places[name] = _places(search, values, thorough)
            groups: dict[Hashable, dict[int, list[TextRef]]] = defaultdict(lambda: defaultdict(list))
            for n, refs in enumerate(per_item):
                for ref in refs:
                    groups[name, "class path", page.class_path[ref.node], _kind(ref)][n].append(ref)
                    groups[name, "tag path", page.tag_path[ref.node], _kind(ref)][n].append(ref)
            variety = len(set(map(str, values))) / len(values)
            for key in sorted(groups, key=lambda key: -len(groups[key]))[:6]:
                score, nodes = _assign(page, groups[key], per_item)
                options[key] = (score + 0.3 * variety, nodes)
        if any(None not in nodes and score > 1.1 for score, nodes in options.values()):
            break
    best = sorted(options, key=lambda key: -options[key][0])[:8]
    company = {nodes: _share_nearby(page, nodes, places) for nodes in {tuple(options[key][1]) for key in best}}
    return {key: (score + company.get(tuple(nodes), 0), nodes) for key, (score, nodes) in options.items()}


def _share_nearby(page: PageTree, anchors: Sequence[int | None], places: dict[str, list[list[TextRef]]]) -> float:
    """A bonus for anchors that have the items' other values nearby, as a table of contents has not."""
    anchored = [(n, node) for n, node in enumerate(anchors) if node is not None]
    if len(anchored) < 2:
        return 0.0
    heads = heads_around(page, [node for _, node in anchored])
    known, near = set(heads), []
    for (n, _), head in spread(list(zip(anchored, heads, strict=True)), 6):
        record = widest_record(page, head, known)
        nodes, texts = record.nodes(page), record.texts(page)
        near += [any(ref.node in nodes or ref.at in texts for ref in own[n]) for own in places.values() if own[n]]
    return 0.6 * sum(near) / (len(near) or 1)


def _kind(ref: TextRef) -> str:
    """The accessor, with the first text node counted as WHOLE: in many records the two are the same."""
    return WHOLE if ref.accessor == "#1" else ref.accessor


def _places(search: Search, values: list[Any], thorough: bool) -> list[list[TextRef]]:
    given = [value for value in values if value is not None]
    find = Search.exact
    if given and (thorough or all(isinstance(value, str) and "://" in value[:12] for value in given)):
        theory = next(theories_for(given, many=True), None)
        if theory is None or (thorough and len(given) > 300):
            return [[] for _ in values]
        find = theory.find  # type: ignore[assignment]
    elif not all(isinstance(value, str) for value in given):
        return [[] for _ in values]
    known = {value: [match.ref for match in find(search, value, WHOLE_PAGE)] for value in set(given)}
    return [known.get(value, []) for value in values]


def _assign(
    page: PageTree, group: dict[int, list[TextRef]], per_item: list[list[TextRef]]
) -> tuple[float, list[int | None]]:
    """Give each item a place of its own, in page order where equal values leave a choice."""
    model = next(iter(group.values()))[0]
    used: set[int] = set()
    nodes: list[int | None] = []
    previous, score = -1, 0.0
    for n, anywhere in enumerate(per_item):
        alike = [ref for ref in anywhere if _kind(ref) == _kind(model) and page.tags[ref.node] == page.tags[model.node]]
        free = [ref.node for ref in group.get(n, ()) if ref.node not in used] or [
            ref.node for ref in alike if ref.node not in used
        ]
        node = next((node for node in free if node > previous), free[0] if free else None)
        nodes.append(node)
        if node is not None:
            unseen = page.hidden[node] or page.boilerplate[node]
            score += 1 - 0.2 * (n not in group) - 0.1 * (node < previous) - 0.15 * unseen
            used.add(node)
            previous = node
    score -= 3 * nodes.count(None) / 4 + 0.1 * len(per_item) * (None in nodes)
    spare = len({ref.node for refs in group.values() for ref in refs} - used)
    return (score - 0.05 * min(spare, len(per_item))) / len(per_item), nodes
