"""The extent of a page's records: one element each, or a run of siblings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .tree import PageTree

_LONGEST_RUN = 8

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
            if page.depth[node] < 2 or any(node <= other < page.end[node] for other in neighbours):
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
    usual = max(
        (top for top in tops if tag_paths[page.tag_path[top]] >= min(0.25 * len(tops), max(tag_paths.values()))),
        key=lambda top: (shared[page.tag_path[top]] >= 0.6 * len(chains), page.depth[top], -top),
    )
    return [head_like(page, chain, page.tag_path[usual], page.styles[usual]) for chain in chains]


def head_like(page: PageTree, chain: list[int], tag_path: int, style: str) -> int:
    same = [node for node in chain if page.tag_path[node] == tag_path]
    return (same or [node for node in chain if page.styles[node] == style] or chain)[-1]


def records_at(page: PageTree, heads: Sequence[int]) -> list[Record]:
    """Records with the siblings that belong to each head, where heads are spaced evenly apart."""
    known = set(heads)
    after = {head: list(_run(page, head, known, forward=True)) for head in heads}
    gaps = Counter(len(run) for head, run in after.items() if page.next_sibling((run or [head])[-1]) in known)
    gap = gaps.most_common(1)[0][0] if gaps else 0
    if not gap:
        return [Record(head, [(0, head)]) for head in heads]
    behind = gap - _trailing_count(page, after, known, gap)
    records = []
    for head in heads:
        before = list(_run(page, head, known, forward=False))[:behind]
        run = after[head]
        inner = page.next_sibling((run or [head])[-1]) in known
        following = run[: max(len(run) - behind, 0) if inner else gap - behind]
        members = [(-n, node) for n, node in enumerate(before, 1)][::-1]
        records.append(Record(head, [*members, (0, head), *enumerate(following, 1)]))
    return records


def widest_record(page: PageTree, head: int, heads: set[int]) -> Record:
    """A head with all the siblings that may belong to it."""
    before = [(-n, node) for n, node in enumerate(_run(page, head, heads, forward=False), 1)]
    return Record(head, [*before[::-1], (0, head), *enumerate(_run(page, head, heads, forward=True), 1)])


def _trailing_count(page: PageTree, after: dict[int, list[int]], heads: set[int], gap: int) -> int:
    """How many of the siblings between two heads belong to the first.

    Those that do are also found after the last head; the others are also found before the first.
    """
    closed = {head for head, run in after.items() if page.next_sibling((run or [head])[-1]) in heads}
    followers = {page.next_sibling((after[head] or [head])[-1]) for head in closed}
    inner = [after[head] for head in sorted(closed) if len(after[head]) == gap][:5]
    usual = [[_make_up(page, run[n]) for run in inner] for n in range(gap)]
    finals = [after[head] for head in sorted(heads - closed)[:10]]
    initials = [list(_run(page, head, heads, forward=False)) for head in sorted(heads - followers)[:10]]

    def likeness(runs: list[list[int]], step: int, position: int) -> float:
        make_ups = [_make_up(page, run[step]) for run in runs if step < len(run)]
        return sum(max(len(own & other) / len(own | other) for other in usual[position]) for own in make_ups) / len(
            runs
        )

    def fit(count: int) -> float:
        following = sum(likeness(finals, n, n) + 0.05 for n in range(count))
        return following + sum(likeness(initials, gap - 1 - n, n) for n in range(count, gap))

    return max(range(gap + 1), key=fit)


def _make_up(page: PageTree, node: int) -> set[str]:
    """The styles in an element, its tag, and whether it holds text."""
    has_text = page.last[node] > page.first[node]
    return {
        *page.styles[node : min(page.end[node], node + 40)],
        f"is {page.tags[node]}",
        "text" if has_text else "bare",
    }


def _run(page: PageTree, head: int, heads: set[int], forward: bool) -> Iterator[int]:
    node = head
    for _ in range(_LONGEST_RUN):
        sibling = page.next_sibling(node) if forward else page.previous_sibling(node)
        if sibling is None or sibling in heads:
            return
        node = sibling
        yield node
