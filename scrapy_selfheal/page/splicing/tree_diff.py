"""Which events of an edited tree come from which of the old one.

The edited tree is a copy, so this is told by likeness. A wrong pair costs the spelling of a tag, never the right tree.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator

from ..tree import FRAME
from .events import END, NOWHERE, START, Event, FlatTree
from .pairing import Keys, Pairing, Side, anywhere, pair_after, pair_before

Likeness = Callable[[Event], Iterable[Hashable]]  # two events are alike if it gives both the same value


def origins_of(new: FlatTree, old: FlatTree) -> list[int]:
    """For each new event, the index of the old one, or NOWHERE. A text or a comment that was changed has none."""
    origins = _origins_in_place(new, old)
    return _TreeDiff(old, new).origins() if origins is None else origins


def _origins_in_place(new: FlatTree, old: FlatTree) -> list[int] | None:
    """The quick way for most edits, which change names and texts where they are. None if anything may have moved."""
    if len(new) != len(old):
        return None
    origins = list(range(len(new)))
    gone, come = set(), set()
    for index, (old_event, new_event) in enumerate(zip(old.events, new.events, strict=True)):
        if old_event == new_event:
            continue
        kind = old_event[0]
        if kind != new_event[0]:
            return None
        if kind != END:
            gone.add(old_event)
            come.add(new_event)
        if kind not in (START, END):
            origins[index] = NOWHERE
    return origins if gone.isdisjoint(come) else None


class _TreeDiff:
    def __init__(self, old: FlatTree, new: FlatTree) -> None:
        self._pairing = Pairing(Side(_digests(old), old.other_end), Side(_digests(new), new.other_end))
        self._trees = {self._pairing.old: old, self._pairing.new: new}
        self._old_counts, self._new_counts = Counter(old.events), Counter(new.events)

    def origins(self) -> list[int]:
        """From the surest pairs to the least sure. Each pair narrows down where the others can be."""
        pairing = self._pairing
        pairing.join_unique()
        self._join(anywhere, _frame)
        pairing.join_neighbours()
        self._join_by_content()
        self._join(anywhere, self._unique)
        for only_as_many in (True, False):
            for where in (self._pair_around, pair_before, pair_after):
                pairing.join_neighbours()
                pairing.join_same(where, only_as_many)
            self._join_by_content()
            for where in (self._pair_around, pair_before):
                self._join(where, _unchanged, only_as_many)
            self._join(self._pair_around, _attributes, only_as_many)
        self._join(self._pairs_inside, _tag)
        self._join(self._pairs_inside, _any_element)
        for likeness in (_tag, _any_element):
            for where in (pair_before, self._pair_around):
                self._join(where, likeness)
        return pairing.new.pair

    def _join_by_content(self) -> None:
        """Pair the elements that hold the same pairs. One that may have stayed as it is waits for its like."""
        self._join(self._pairs_inside, _unchanged)
        for likeness in (_attributes, _tag, _any_element):
            self._join(self._pairs_inside, self._if_replaced(likeness))

    def _join(self, where: Keys, likeness: Likeness, only_as_many: bool = False) -> None:
        """Pair the free nodes that are alike, and for which `where` gives the same."""

        def keys(side: Side) -> Iterator[tuple[int, Hashable]]:
            events = self._trees[side].events
            return ((node, (place, value)) for node, place in where(side) for value in likeness(events[node]))

        self._pairing.join_alike(keys, only_as_many)

    def _unique(self, event: Event) -> list[Hashable]:
        return [event] if self._old_counts[event] == self._new_counts[event] == 1 else []

    def _if_replaced(self, likeness: Likeness) -> Likeness:
        """Only for the start tags of which one tree has more than the other."""
        return lambda event: likeness(event) if self._old_counts[event] != self._new_counts[event] else []

    def _pair_around(self, side: Side) -> Iterable[tuple[int, Hashable]]:
        """Each free node with the pair of its nearest ancestor that has one."""
        parents = self._trees[side].parent
        around = {NOWHERE: NOWHERE}
        for node in side.free_items():
            parent = parents[node]
            around[node] = around[parent] if parent in around else side.pair[parent]
        del around[NOWHERE]
        return around.items()

    def _pairs_inside(self, side: Side) -> list[tuple[int, Hashable]]:
        """Each free element with the least and the greatest pair in it, which no move, graft or wrapper changes.

        Inner elements come first, so that of two around the same content, the outer one counts as the wrapper.
        """
        bounds: dict[int, tuple[int, int]] = {}
        for node in reversed(side.free_items()):
            inside: list[int] = []
            child = node + 1
            while child < side.other_end[node]:
                inside += bounds.get(child, ()) if side.pair[child] == NOWHERE else [side.pair[child]]
                child = side.other_end[child] + 1
            if inside:
                bounds[node] = (min(inside), max(inside))
        return list(bounds.items())


def _digests(tree: FlatTree) -> list[Hashable]:
    """For each node, a value that stands for it with all its content."""
    digests: list[Hashable] = list(tree.events)
    open_contents: list[list[Hashable]] = [[]]
    for index, event in enumerate(tree.events):
        if event[0] == START:
            open_contents.append([event])
        elif event[0] == END:
            digests[tree.other_end[index]] = digest = hash(tuple(open_contents.pop()))
            open_contents[-1].append(digest)
        else:
            open_contents[-1].append(event)
    return digests


def _unchanged(event: Event) -> list[Hashable]:
    return [event]


def _frame(event: Event) -> list[Hashable]:
    kind, tag, _ = event
    return [tag] if kind == START and tag in FRAME else []


def _attributes(event: Event) -> Iterable[Hashable]:
    return event[2]


def _tag(event: Event) -> list[Hashable]:
    kind, tag, _ = event
    return [tag] if kind == START else []


def _any_element(event: Event) -> list[Hashable]:
    return [START] if event[0] == START else []
