"""The extent of a page's records: one element each, or a run of siblings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .tree import PageTree

_LONGEST_RUN = 8  # siblings on one side of a head
_RECORD_DEPTH = 2  # the least: <html> and <body> are no records
_FAIR_SHARE = 0.25  # of records, that must meet a neighbour at a level
_MOST_SHARE = 0.6  # of records, that should have an element at a level
# What is compared, to tell which of two heads a sibling belongs to.
_INNER_RUNS, _OUTER_RUNS = 5, 10
_ELEMENTS_OF_SIBLING = 40
_FOLLOWING_BONUS = 0.05  # in doubt, a sibling belongs to the head before it

Members = list[tuple[int, int]]  # (offset from the head, node)


@dataclass(frozen=True)
class Record:
    head: int
    members: Members

    def nodes(self, page: PageTree) -> range:
        return range(self.members[0][1], page.end[self.members[-1][1]])

    def texts(self, page: PageTree) -> range:
        """Its text nodes, with the loose text that follows its last element."""
        last = self.members[-1][1]
        return range(page.first[self.members[0][1]], page.last[last] + (last in page.tail))


WHOLE_PAGE = Record(0, [(0, 0)])


def exclusive_chains(page: PageTree, anchors: Sequence[int]) -> list[list[int]]:
    """For each anchor, itself and its ancestors that hold no other anchor, from the inside out."""
    ordered = sorted(set(anchors))
    chains = {}
    for n, anchor in enumerate(ordered):
        neighbours = ordered[max(n - 1, 0) : n] + ordered[n + 1 : n + 2]
        chain = chains[anchor] = [anchor]
        for node in page.ancestors(page.parent[anchor]):
            if page.depth[node] < _RECORD_DEPTH or any(node <= other < page.end[node] for other in neighbours):
                break
            chain.append(node)
    return [chains[anchor] for anchor in anchors]


def heads_around(page: PageTree, anchors: Sequence[int]) -> list[int]:
    """The element of each anchor's record. A record alone in its section gets the same level as the others."""
    chains = exclusive_chains(page, anchors)
    tops = Counter(chain[-1] for chain in chains)
    tag_paths = Counter(page.tag_path[top] for top in tops)
    shared = Counter(tag_path for chain in chains for tag_path in {page.tag_path[node] for node in chain})
    # The lowest level at which a fair share of records meet a neighbour is the records' own.
    fair_share = min(_FAIR_SHARE * len(tops), max(tag_paths.values(), default=0))
    usual = max(
        (top for top in tops if tag_paths[page.tag_path[top]] >= fair_share),
        key=lambda top: (shared[page.tag_path[top]] >= _MOST_SHARE * len(chains), page.depth[top], -top),
    )
    return [head_like(page, chain, page.tag_path[usual], page.styles[usual]) for chain in chains]


def head_like(page: PageTree, chain: list[int], tag_path: int, style: str) -> int:
    """The outermost element of a chain that has this tag path; or else this style; or else any."""
    same = [node for node in chain if page.tag_path[node] == tag_path]
    return (same or [node for node in chain if page.styles[node] == style] or chain)[-1]


def records_at(page: PageTree, heads: Sequence[int]) -> list[Record]:
    """Records with the siblings that belong to each head, where heads are spaced evenly apart."""
    spacing = _Spacing(page, heads)
    if not spacing.gap:
        return [Record(head, [(0, head)]) for head in heads]
    leading = spacing.gap - spacing.trailing_count()
    return [spacing.record(head, leading) for head in heads]


def widest_record(page: PageTree, head: int, heads: set[int]) -> Record:
    """A head with all the siblings that may belong to it."""
    return _record(head, list(_run(page, head, heads, forward=False)), list(_run(page, head, heads, forward=True)))


def _record(head: int, before: list[int], after: list[int]) -> Record:
    """Both lists of siblings run away from the head."""
    leading = [(-offset, node) for offset, node in enumerate(before, 1)]
    return Record(head, [*reversed(leading), (0, head), *enumerate(after, 1)])


class _Spacing:
    """The siblings that stand between the heads of records."""

    def __init__(self, page: PageTree, heads: Sequence[int]) -> None:
        self._page, self._heads = page, set(heads)
        self._after = {head: list(_run(page, head, self._heads, forward=True)) for head in heads}
        self._next_heads = {
            head: following
            for head, run in self._after.items()
            if (following := page.next_sibling((run or [head])[-1])) in self._heads
        }
        gaps = Counter(len(self._after[head]) for head in self._next_heads)
        self.gap = gaps.most_common(1)[0][0] if gaps else 0  # their usual number

    def record(self, head: int, leading: int) -> Record:
        """`leading` siblings before each head belong to it."""
        between = len(self._after[head]) if head in self._next_heads else self.gap
        return _record(head, self._before(head)[:leading], self._after[head][: max(between - leading, 0)])

    def _before(self, head: int) -> list[int]:
        return list(_run(self._page, head, self._heads, forward=False))

    def trailing_count(self) -> int:
        """How many of the siblings between two heads belong to the first.

        Those that do are also found after the last head; the others are also found before the first.
        """
        lasts = sorted(self._heads.difference(self._next_heads))[:_OUTER_RUNS]
        firsts = sorted(self._heads.difference(self._next_heads.values()))[:_OUTER_RUNS]
        finals, initials = [self._after[head] for head in lasts], [self._before(head) for head in firsts]
        as_trailing, as_leading = [], []
        for position, usual in enumerate(self._usual_make_ups()):
            as_trailing.append(self._likeness(finals, position, usual) + _FOLLOWING_BONUS)
            as_leading.append(self._likeness(initials, self.gap - 1 - position, usual))
        return max(range(self.gap + 1), key=lambda count: sum(as_trailing[:count]) + sum(as_leading[count:]))

    def _usual_make_ups(self) -> list[list[set[str]]]:
        """For each position between two heads, what some of the siblings there are made of."""
        runs = [self._after[head] for head in sorted(self._next_heads) if len(self._after[head]) == self.gap]
        return [[_make_up(self._page, run[position]) for run in runs[:_INNER_RUNS]] for position in range(self.gap)]

    def _likeness(self, runs: list[list[int]], step: int, usual: list[set[str]]) -> float:
        """From 0 to 1: how like the usual ones the siblings are that stand at one step of some runs."""
        make_ups = [_make_up(self._page, run[step]) for run in runs if step < len(run)]
        best = (max(len(make_up & other) / len(make_up | other) for other in usual) for make_up in make_ups)
        return sum(best) / len(runs)


def _make_up(page: PageTree, node: int) -> set[str]:
    """The styles in an element, its tag, and whether it holds text."""
    has_text = page.last[node] > page.first[node]
    return {
        *page.styles[node : min(page.end[node], node + _ELEMENTS_OF_SIBLING)],
        f"is {page.tags[node]}",
        "text" if has_text else "bare",
    }


def _run(page: PageTree, head: int, heads: set[int], forward: bool) -> Iterator[int]:
    """The siblings on one side of a head, up to the next head."""
    node = head
    for _ in range(_LONGEST_RUN):
        sibling = page.next_sibling(node) if forward else page.previous_sibling(node)
        if sibling is None or sibling in heads:
            return
        node = sibling
        yield node
