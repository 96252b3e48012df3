"""Where a value appears more than once, chooses the place that is consistent across records and pages."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..page.context import label_before, looks_like_label, names
from ..page.records import Record
from ..page.text import words
from ..page.tree import WHOLE, Page
from .search import Match, Search, is_visible

_LINK_NAMES = frozenset({"link", "url", "href", "uri"})


@dataclass
class Entry:
    """One item, and the part of its page in which its values are sought."""

    search: Search
    record: Record
    item: dict[str, Any]
    context: dict[str, Any]
    landmarks: list[int] = field(default_factory=list)  # the elements of its values that were beyond doubt
    taken: set[Hashable] = field(default_factory=set)  # places that other fields have

    def take(self, match: Match) -> None:
        self.taken.add((match.piece.at, match.text, is_visible(match.piece) or match.piece.how))

    @property
    def page(self) -> Page:
        return self.search.page


Candidates = list[list[Match]]  # for each value of one record


def choose(name: str, entries: Sequence[Entry], candidates: Sequence[Candidates]) -> list[list[Match | None]]:
    keys = [
        {match: _keys(entry, match) for matches in found for match in matches}
        for entry, found in zip(entries, candidates, strict=True)
    ]
    votes = Counter(key for known in keys for key in {key for each in known.values() for key in each})
    voters = sum(map(bool, candidates)) or 1
    chosen = []
    for entry, found, known in zip(entries, candidates, keys, strict=True):
        together = _togetherness(entry.page, found) if len(found) > 1 else {}
        picks: list[Match | None] = []
        for matches in found:
            free = [match for match in matches if match not in picks]
            scores = [
                sum(votes[key] for key in known[match]) / voters + together.get(match, 0) + _prior(name, entry, match)
                for match in free
            ]
            picks.append(free[scores.index(max(scores))] if free else None)
        chosen.append(picks)
    return chosen


def _keys(entry: Entry, match: Match) -> list[Hashable]:
    page, (node, how, _, _) = entry.page, match.piece
    if how == WHOLE and page.own.get(node) == [match.piece.at] and page.last[node] - page.first[node] == 1:
        how = "#1"
    head = entry.record.head
    top = next(((offset, n) for offset, n in entry.record.members if page.holds(n, node)), None)
    if top is None and node == page.parent[head]:
        how = "loose"
    steps = page.depth[node] - page.depth[top[1]] if top else 0
    position = (top and top[0], *((page.tags[n], page.nth[n]) for n in page.ancestors(node, steps)))
    label = label_before(page, match.piece, match.text)
    return [
        ("look", page.look[node], how, match.exact),
        ("route", page.route[node], how, top and top[0]),
        ("position", position, how),
        ("label", label, page.tags[node], is_visible(match.piece)),
    ]


def _togetherness(page: Page, found: Candidates) -> dict[Match, float]:
    """The members of a list stand close to each other."""
    holders: dict[tuple[int, int], set[int]] = defaultdict(set)
    for n, matches in enumerate(found):
        for match in matches:
            for holder in page.ancestors(match.piece.node, 5):
                holders[holder, page.route[match.piece.node]].add(n)
    scores = {}
    for (holder, route), members in holders.items():
        alike = page.by_route[route]
        count = bisect_left(alike, page.end[holder]) - bisect_left(alike, holder)
        # A menu may hold the same words among many others.
        scores[holder, route] = len(members) / len(found) * (2 + 0.7 * min(len(members) / count, 1))
    return {
        match: max(
            scores[holder, page.route[match.piece.node]] - 0.05 * level
            for level, holder in enumerate(page.ancestors(match.piece.node, 5))
        )
        for matches in found
        for match in matches
    }


def _prior(name: str, entry: Entry, match: Match) -> float:
    page, piece = entry.page, match.piece
    node, head = piece.node, entry.record.head
    score = 0.7 * match.exact + 0.3 * len(match.text) / len(piece.text) + 0.6 * is_visible(piece)
    score -= 0.5 * page.hidden[node] + 0.5 * page.furniture[node] + (page.tags[node] in ("title", "meta"))
    score += 0.3 * any(page.tags[n] == "h1" for n in page.ancestors(node, 3))
    score += 0.2 * (piece.at > 0 and looks_like_label(page, page.texts[piece.at - 1]))
    said = {word for n in page.ancestors(node, 2) for word in names(page.elements[n])}
    score += 0.3 * (not said.isdisjoint(words(name))) + 0.4 * (words(page.labels[piece.at]) == words(name))
    score += piece.how == "@href" and not _LINK_NAMES.isdisjoint(words(name))
    score -= 0.7 * ((piece.at, match.text, is_visible(piece) or piece.how) in entry.taken)
    score += 0.02 * (page.end[node] == node + 1 or node in page.own)
    if head and not page.holds(head, node):  # shared by records: the nearest one above
        return score + (0.3 * piece.at / (page.first[head] + 1) if piece.at <= page.first[head] else -0.1)
    if not head and (others := [other for other in entry.landmarks if other != node]):
        score += (
            0.6 * sum(page.depth[page.common_ancestor(node, n)] / (page.depth[n] or 1) for n in others) / len(others)
        )
    return score - 0.1 * piece.at / (len(page.texts) + 1)
