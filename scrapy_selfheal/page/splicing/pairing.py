"""Finds the items of an old sequence again in a new one, also where they have moved.

Each pass takes linear time, and pairs some items that are still free. Items that occur once on each side are safe, and
then tell which their neighbours are.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from .events import NOWHERE


class Side:
    """One of the two sequences. An item takes one place, or is a pair of brackets with other items between them."""

    def __init__(self, contents: Sequence[Hashable], other_end: Sequence[int] | None = None) -> None:
        """Items are the same, with all that is in them, if their first places have equal `contents`."""
        self.contents = contents
        self.other_end = range(len(contents)) if other_end is None else other_end
        self.pair = [NOWHERE] * len(contents)  # on both sides, a pair is named by its place in the old sequence
        self._free: Sequence[int] = range(len(contents))

    def free_places(self) -> Sequence[int]:
        self._free = [place for place in self._free if self.pair[place] == NOWHERE]
        return self._free

    def free_items(self) -> list[int]:
        return [place for place in self.free_places() if self.other_end[place] >= place]

    def is_all_free(self, item: int) -> bool:
        if self.pair[item] != NOWHERE:
            return False
        return max(self.pair[item : self.other_end[item] + 1]) == NOWHERE


Keys = Callable[[Side], Iterable[tuple[int, Hashable]]]  # gives free items, each with a key; an item may have several


def anywhere(side: Side) -> Iterator[tuple[int, Hashable]]:
    return ((item, None) for item in side.free_items())


def pair_before(side: Side) -> Iterator[tuple[int, Hashable]]:
    """Each free item with the nearest pair before it."""
    pair = NOWHERE
    for place in side.free_places():
        if place and side.pair[place - 1] != NOWHERE:
            pair = side.pair[place - 1]
        if side.other_end[place] >= place:
            yield place, pair


def pair_after(side: Side) -> list[tuple[int, Hashable]]:
    """Each free item with the nearest pair after its first place."""
    found: list[tuple[int, Hashable]] = []
    pair = NOWHERE
    for place in reversed(side.free_places()):
        if place + 1 < len(side.pair) and side.pair[place + 1] != NOWHERE:
            pair = side.pair[place + 1]
        if side.other_end[place] >= place:
            found.append((place, pair))
    return found[::-1]


class Pairing:
    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new

    def join(self, old_item: int, new_item: int) -> None:
        """Pair two items, but not what is in them."""
        old_end, new_end = self.old.other_end[old_item], self.new.other_end[new_item]
        self.old.pair[old_item] = self.new.pair[new_item] = old_item
        self.old.pair[old_end] = self.new.pair[new_end] = old_end

    def _join_whole(self, old_item: int, new_item: int) -> None:
        places = range(old_item, self.old.other_end[old_item] + 1)
        self.old.pair[old_item : places.stop] = self.new.pair[new_item : new_item + len(places)] = places

    def join_unique(self) -> None:
        """Pair the items whose content is there once on each side."""
        old_counts, new_counts = Counter(self.old.contents), Counter(self.new.contents)
        old_places = dict(zip(self.old.contents, range(len(self.old.contents)), strict=True))
        place = 0
        while place < len(self.new.contents):
            content = self.new.contents[place]
            is_unique = new_counts[content] == 1 == old_counts.get(content)
            if is_unique and self._join_if_same(old_places[content], place):
                place = self.new.other_end[place]
            place += 1

    def join_neighbours(self) -> None:
        """Pair the items that are the same, and stand right after or before a pair or an end of both sequences."""
        old, new = self.old, self.new
        if not old.free_places() or not new.free_places():
            return
        self._join_if_same(0, 0)
        for place in new.free_places():
            before = new.pair[place - 1] if place else NOWHERE
            if before != NOWHERE and before + 1 < len(old.pair):
                self._join_if_same(before + 1, place)
        # Backwards, an item is met at its last place.
        self._join_if_same(old.other_end[-1], new.other_end[-1])
        for place in reversed(new.free_places()):
            after = new.pair[place + 1] if place + 1 < len(new.pair) else NOWHERE
            if after not in (NOWHERE, 0):
                self._join_if_same(old.other_end[after - 1], new.other_end[place])

    def _join_if_same(self, old_item: int, new_item: int) -> bool:
        old, new = self.old, self.new
        if old.contents[old_item] != new.contents[new_item]:
            return False
        if old.other_end[old_item] < old_item:  # a closing bracket
            return False
        if not old.is_all_free(old_item) or not new.is_all_free(new_item):
            return False
        self._join_whole(old_item, new_item)
        return True

    def join_same(self, where: Keys, only_as_many: bool) -> None:
        """Pair, in their order, the items that have the same content and the same key.

        With `only_as_many`, only where both sides have as many of them, as otherwise the order may mislead.
        """

        def keys(side: Side) -> Iterator[tuple[int, Hashable]]:
            return ((item, (key, side.contents[item])) for item, key in where(side))

        groups = self._groups(keys)
        groups.sort(key=lambda group: group[0][0] - self.old.other_end[group[0][0]])  # what holds others comes first
        for old_item, new_item in self._in_order(groups, only_as_many):
            self._join_if_same(old_item, new_item)

    def join_alike(self, keys: Keys, only_as_many: bool) -> None:
        """Pair, in their order, the items that have the same key, whatever their content. That stays free."""
        for old_item, new_item in self._in_order(self._groups(keys), only_as_many):
            self.join(old_item, new_item)

    def _groups(self, keys: Keys) -> list[tuple[list[int], list[int]]]:
        """For each key that both sides have, its old and its new items."""
        if not self.old.free_places() or not self.new.free_places():
            return []
        old_items, new_items = defaultdict(list), defaultdict(list)
        for item, key in keys(self.old):
            old_items[key].append(item)
        for item, key in keys(self.new) if old_items else ():
            new_items[key].append(item)
        return [(items, new_items[key]) for key, items in old_items.items() if key in new_items]

    def _in_order(self, groups: Iterable[tuple[list[int], list[int]]], only_as_many: bool) -> Iterator[tuple[int, int]]:
        for old_items, new_items in groups:
            old_free = [item for item in old_items if self.old.pair[item] == NOWHERE]
            new_free = [item for item in new_items if self.new.pair[item] == NOWHERE]
            if len(old_free) == len(new_free) or not only_as_many:
                yield from zip(old_free, new_free, strict=False)
