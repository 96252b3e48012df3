"""Chooses among the places of a page that show the same value."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..page.context import label_before, looks_like_label, names
from ..page.records import Record
from ..page.text import words
from ..page.tree import WHOLE, PageTree, TextRef
from .search import Match, Search

_LINK_NAMES = frozenset({"link", "url", "href", "uri"})
_LIST_LEVELS = 5  # how far above its values the element of a list may be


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
    """For each value of each record, the likeliest match: above all, one in a kind of place that many records have."""
    kinds = [_kinds_by_match(entry, per_value) for entry, per_value in zip(entries, candidates, strict=True)]
    votes = Counter(kind for by_match in kinds for kind in set[Hashable]().union(*by_match.values()))
    voters = sum(map(bool, candidates))
    chosen = []
    for entry, per_value, by_match in zip(entries, candidates, kinds, strict=True):
        support = {match: sum(votes[kind] for kind in of_match) / voters for match, of_match in by_match.items()}
        chosen.append(_choose_in_record(name, entry, per_value, support))
    return chosen


def _choose_in_record(
    name: str, entry: Entry, per_value: Candidates, support: dict[Match, float]
) -> list[Match | None]:
    together = _closeness(entry.page, per_value) if len(per_value) > 1 else {}

    def score(match: Match) -> float:
        return support[match] + together.get(match, 0) + _prior(name, entry, match)

    picks: list[Match | None] = []
    for matches in per_value:
        picks.append(max((match for match in matches if match not in picks), key=score, default=None))
    return picks


def _kinds_by_match(entry: Entry, per_value: Candidates) -> dict[Match, list[Hashable]]:
    return {match: _kinds_of_place(entry, match) for matches in per_value for match in matches}


def _kinds_of_place(entry: Entry, match: Match) -> list[Hashable]:
    """Four ways to describe a place, each of which may be the same in other records."""
    page, node = entry.page, match.ref.node
    accessor = "#1" if _is_lone_text(page, match.ref) else match.ref.accessor
    # Which of the record's elements holds it, and how far down.
    offset, steps = next(
        ((offset, page.depth[node] - page.depth[top]) for offset, top in entry.record.members if page.holds(top, node)),
        (None, 0),
    )
    if offset is None and node == page.parent[entry.record.head]:
        accessor = "loose"
    position = (offset, *((page.tags[n], page.nth[n]) for n in page.ancestors(node, steps)))
    return [
        ("class path", page.class_path[node], accessor, match.exact),
        ("tag path", page.tag_path[node], accessor, offset),
        ("position", position, accessor),
        ("label", label_before(page, match.ref, match.text), page.tags[node], match.ref.is_attribute),
    ]


def _is_lone_text(page: PageTree, ref: TextRef) -> bool:
    """Whether it is the whole text of an element that has just one text node, which is its own."""
    node = ref.node
    return ref.accessor == WHOLE and page.own_texts.get(node) == [ref.at] and page.last[node] - page.first[node] == 1


def _closeness(page: PageTree, per_value: Candidates) -> dict[Match, float]:
    """A bonus for each match that stands near matches of the list's other values."""
    holders: dict[tuple[int, int], set[int]] = defaultdict(set)
    for n, matches in enumerate(per_value):
        for match in matches:
            for holder in page.ancestors(match.ref.node, _LIST_LEVELS):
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
            for level, holder in enumerate(page.ancestors(match.ref.node, _LIST_LEVELS))
        )
        for matches in per_value
        for match in matches
    }


def _prior(name: str, entry: Entry, match: Match) -> float:
    """How likely a spider is to read a place, whatever the other records show."""
    page, ref, head = entry.page, match.ref, entry.record.head
    score = _prior_of_place(name, entry, match)
    if head and not page.holds(head, ref.node):  # shared by records: the nearest one above
        return score + (0.3 * ref.at / (page.first[head] + 1) if ref.at <= page.first[head] else -0.1)
    if not head:
        score += _landmark_bonus(entry, ref.node)
    return score - 0.1 * ref.at / (len(page.texts) + 1)


def _prior_of_place(name: str, entry: Entry, match: Match) -> float:
    """It prefers a whole, visible text under the field's own name, that no other field has taken."""
    page, ref, node = entry.page, match.ref, match.ref.node
    score = 0.7 * match.exact + 0.3 * len(match.text) / len(ref.text) + 0.6 * (not ref.is_attribute)
    score -= 0.5 * page.hidden[node] + 0.5 * page.boilerplate[node] + (page.tags[node] in ("title", "meta"))
    score += 0.3 * any(page.tags[n] == "h1" for n in page.ancestors(node, 3))
    score += 0.2 * (ref.at > 0 and looks_like_label(page, page.texts[ref.at - 1]))
    said = {word for n in page.ancestors(node, 2) for word in names(page.elements[n])}
    score += 0.3 * (not said.isdisjoint(words(name))) + 0.4 * (words(page.labels[ref.at]) == words(name))
    score += ref.accessor == "@href" and not _LINK_NAMES.isdisjoint(words(name))
    score -= 0.7 * ((ref.at, match.text, ref.attribute) in entry.taken)
    return score + 0.02 * (page.end[node] == node + 1 or node in page.own_texts)


def _landmark_bonus(entry: Entry, node: int) -> float:
    """For standing near the item's other values."""
    page, others = entry.page, [other for other in entry.landmarks if other != node]
    if not others:
        return 0.0
    return 0.6 * sum(page.depth[page.common_ancestor(node, n)] / (page.depth[n] or 1) for n in others) / len(others)
