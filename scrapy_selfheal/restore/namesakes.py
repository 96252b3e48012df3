"""A new name means the same in every record. So where one element may be either of two old ones, its like tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from ..page.text import collapse
from ..page.tree import Element
from .outline import OutlineNode

_CLEAR_LEAD = 2  # how many times as many texts tell one old name from another: a few may have stood under both


@dataclass
class _Kind:
    """What is known of the elements that have the same names at the same place, in whichever record."""

    nodes: list[OutlineNode] = field(default_factory=list)
    repeats: bool = False
    content: set[int] = field(default_factory=set)
    setting: set[object] = field(default_factory=set)

    @property
    def is_one_thing(self) -> bool:
        """Whether several records have it, each once, under a name."""
        return len(self.nodes) > 1 and bool(self.nodes[0].classes) and not self.repeats

    @cached_property
    def by_record(self) -> dict[str, set[str]]:
        """Their texts, by what the rest of their record says first."""
        texts: dict[str, set[str]] = defaultdict(set)
        for node in self.nodes:
            levels = next((n for n, outer in enumerate(node.ancestors()) if outer.repeats), 0)
            for element in node.elements:
                text, record = _texts(element), islice(element.iterancestors(), levels, levels + 1)
                others = (other for outer in record for other in _texts(outer) if other not in text)
                texts[next(others, "")].update(text)
        return texts


class Namesakes:
    """For one changed page."""

    def __init__(self, old_root: OutlineNode, new_root: OutlineNode) -> None:
        self._old, self._new = _kinds(old_root), _kinds(new_root)
        self._confirmed: dict[tuple[int, int], bool] = {}

    def stand_side_by_side(self, node: OutlineNode, old: OutlineNode) -> bool:
        """Whether a node has another name than an old text, which other records of the page have as ever."""
        is_other_name = old.is_text and bool(old.classes) and set(old.classes).isdisjoint(node.classes)
        return is_other_name and old.place in self._new

    def are_confirmed(self, node: OutlineNode, old: OutlineNode) -> bool:
        """Whether most known records have, under a node's name, the text that they had under an old one."""
        if (places := (node.place, old.place)) not in self._confirmed:
            then, now = self._old[old.place].by_record, self._new[node.place].by_record
            known = [now[record] == then[record] for record in now.keys() & then.keys()]
            self._confirmed[places] = 2 * sum(known) > len(known)
        return self._confirmed[places]

    def choose(self, node: OutlineNode, olds: Sequence[OutlineNode]) -> Sequence[OutlineNode]:
        """Of the old elements that a node may be, those that its namesakes are. All, if that is not clear."""
        kind = self._new[node.place]
        if not kind.is_one_thing or not _have_other_names(olds):
            return olds
        rivals = {old.place: self._old[old.place] for old in olds}
        places = _by_content(kind, rivals) or [place for place, old in rivals.items() if kind.setting <= old.setting]
        return [old for old in olds if old.place in places] if len(places) == 1 else olds


def _kinds(root: OutlineNode) -> dict[int, _Kind]:
    kinds: dict[int, _Kind] = defaultdict(_Kind)
    for node in root.walk():
        kind = kinds[node.place]
        kind.nodes.append(node)
        kind.repeats |= node.repeats
        if node.is_text:
            kind.content |= node.content
            kind.setting |= node.setting
    return kinds


def _texts(element: Element) -> list[str]:
    return list(filter(None, map(collapse, element.itertext())))


def _have_other_names(olds: Sequence[OutlineNode]) -> bool:
    """Whether some texts are different things. Those that share a name are one thing in several states."""
    return all(old.is_text for old in olds) and not set.intersection(*(set(old.classes) for old in olds))


def _by_content(kind: _Kind, rivals: Mapping[int, _Kind]) -> list[int]:
    """The places of the rivals that had a good part of a kind's texts."""
    shares = {place: len(kind.content & old.content) for place, old in rivals.items()}
    return [place for place, held in shares.items() if _CLEAR_LEAD * held > max(shares.values())]
