"""The extent of a page's records: one element each, or a run of siblings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .tree import Page

_LONGEST_RUN = 8

Members = list[tuple[int, int]]  # (offset from the head, node)


@dataclass(frozen=True)
class Record:
    head: int
    members: Members

    def nodes(self, page: Page) -> range:
        return range(self.members[0][1], page.end[self.members[-1][1]])

    def texts(self, page: Page) -> range:
        """Its text nodes, with the loose text that follows its last element."""
        last = self.members[-1][1]
        return range(page.first[self.members[0][1]], page.last[last] + (last in page.tail))


WHOLE_PAGE = Record(0, [(0, 0)])


def exclusive_chains(page: Page, anchors: Sequence[int]) -> list[list[int]]:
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


def heads_around(page: Page, anchors: Sequence[int]) -> list[int]:
    """The element of each anchor's record. A record alone in its section gets the same level as the others."""
    chains = exclusive_chains(page, anchors)
    tops = Counter(chain[-1] for chain in chains)
    routes = Counter(page.route[top] for top in tops)
    shared = Counter(route for chain in chains for route in {page.route[node] for node in chain})
    # The lowest level at which a fair share of records meet a neighbour is the records' own.
    usual = max(
        (top for top in tops if routes[page.route[top]] >= min(0.25 * len(tops), max(routes.values()))),
        key=lambda top: (shared[page.route[top]] >= 0.6 * len(chains), page.depth[top], -top),
    )
    return [head_like(page, chain, page.route[usual], page.styles[usual]) for chain in chains]


def head_like(page: Page, chain: list[int], route: int, style: str) -> int:
    same = [node for node in chain if page.route[node] == route]
    return (same or [node for node in chain if page.styles[node] == style] or chain)[-1]


def records_at(page: Page, heads: Sequence[int]) -> list[Record]:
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


def widest_record(page: Page, head: int, heads: set[int]) -> Record:
    """A head with all the siblings that may belong to it."""
    before = [(-n, node) for n, node in enumerate(_run(page, head, heads, forward=False), 1)]
    return Record(head, [*before[::-1], (0, head), *enumerate(_run(page, head, heads, forward=True), 1)])


def _trailing_count(page: Page, after: dict[int, list[int]], heads: set[int], gap: int) -> int:
    """How many of the siblings between two heads belong to the first: as many as also follow the last head."""
    inner = [run for head, run in after.items() if page.next_sibling((run or [head])[-1]) in heads and len(run) == gap]
    final = [run for head, run in after.items() if page.next_sibling((run or [head])[-1]) not in heads]
    count = 0
    while count < gap:
        tags = {page.tags[run[count]] for run in inner}
        if sum(len(run) > count and page.tags[run[count]] in tags for run in final) * 2 < len(final):
            break
        count += 1
    first = min(after)
    room_before = len(list(_run(page, first, heads, forward=False)))
    return max(count, gap - room_before)


def _run(page: Page, head: int, heads: set[int], forward: bool) -> Iterator[int]:
    node = head
    for _ in range(_LONGEST_RUN):
        sibling = page.next_sibling(node) if forward else page.previous_sibling(node)
        if sibling is None or sibling in heads:
            return
        node = sibling
        yield node
