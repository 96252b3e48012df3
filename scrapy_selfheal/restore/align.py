"""Aligns a changed page with the outline of old ones, from the top down, and says how to undo the difference."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..page.markup import RAW_TEXT
from ..page.renaming import UNCHANGED, Rename, without_serials
from ..page.text import shape
from ..page.tree import FRAME, NAMING_ATTRIBUTES, Element
from ..policy import PROVEN, RESTYLED
from .outline import NAMES, Outline, OutlineNode, constant

_LEAST = 0.42  # the likeness below which two elements are not the same
_GOOD = 0.62  # from which they are, unless a rival is as good
_PLAIN = 0.85  # from which it is not worth asking whether a wrapper was added or dropped
_TIE = 0.025
_NOISE = 0.12  # what their neighbours may add to the likeness of elements that differ in state alone
_MOST_RIVALS = 8
_MOST_WRAPPERS = 3  # added at one place
_TELLING_SIZE = 4  # elements whose arrangement alone identifies what holds them
_BROAD = 5  # kinds of element that are renamed, from which no choice of a spider's can be the cause
_COVERED = 0.65  # the share of a page's texts that must be aligned well for that


class _Old(NamedTuple):
    node: OutlineNode
    dropped: tuple[OutlineNode, ...] = ()  # the wrappers between it and the parent that the new page still has


@dataclass
class _Match:
    rivals: list[_Old]  # the best first; they are too alike to choose from
    likeness: float
    is_wrapper: bool = False


@dataclass
class Alignment:
    edits: dict[Element, Rename] = field(default_factory=dict)  # of every element, also where nothing is to do
    unsure: set[Element] = field(default_factory=set)  # whose edit may mistake another kind of element for the old one
    is_broad: bool = False  # the page is the old one under other names


def align(old: Outline, root: Element, spelled: Collection[str], check_time: Callable[[], None]) -> Alignment:
    """`spelled` are the words of the spider's code and queries."""
    return _Aligner(old, Outline([root]), spelled).run(check_time)


def _share(ours: set[int] | set[str] | set[object], theirs: Collection[object]) -> float:
    return len(ours.intersection(theirs)) / len(ours) if ours else float(not theirs)


class _Aligner:
    def __init__(self, old: Outline, new: Outline, spelled: Collection[str]) -> None:
        self._old, self._new, self._spelled = old, new, spelled
        self._matches: dict[OutlineNode, _Match] = {new.root: _Match([_Old(old.root)], 1.0)}
        self._likenesses: dict[tuple[OutlineNode, OutlineNode], float] = {}

    def run(self, check_time: Callable[[], None]) -> Alignment:
        for node in self._new.nodes:
            check_time()
            if (match := self._matches.get(node)) and not match.is_wrapper and node.children:
                self._match_children(node, match)
        self._drop_minorities()
        alignment, renamed, texts = Alignment(), set(), Counter[bool]()
        for node in self._new.nodes:
            match = self._matches.get(node)
            edit = self._edit(node, match) if match else UNCHANGED
            alignment.edits |= dict.fromkeys(node.elements, edit)
            texts[bool(match and match.likeness >= _GOOD)] += node.texts.total()
            if match and edit != UNCHANGED:
                renamed.add(edit)
                if not self._is_sure(node, match):
                    alignment.unsure.update(node.elements)
        unmet = self._new.classes - self._old.classes
        is_widespread = len(renamed) >= _BROAD and len(unmet) >= RESTYLED * len(self._new.classes)
        alignment.is_broad = is_widespread and texts[True] >= _COVERED * texts.total()
        if alignment.is_broad:
            weak = (node for node, match in self._matches.items() if match.likeness < _GOOD)
            alignment.unsure &= {element for node in weak for element in node.elements}
        return alignment

    def _likeness(self, node: OutlineNode, old: OutlineNode) -> float:
        if (known := self._likenesses.get((node, old))) is None:
            known = self._likenesses[node, old] = self._weigh(node, old)
        return known

    def _weigh(self, node: OutlineNode, old: OutlineNode) -> float:
        """About 0 to 1. Old pages show more than one page does, so what they have beyond it counts for little."""
        if node.tag != old.tag and not (FRAME | RAW_TEXT).isdisjoint((node.tag, old.tag)):
            return 0.0
        if node.tag in FRAME:
            return 1.0
        structure = 0.7 * _share(node.paths, old.paths) + 0.3 * _share(old.paths, node.paths)
        likeness = (
            0.17 * (node.tag == old.tag)
            + 0.25 * structure
            + 0.2 * _share(node.content, old.content)
            + 0.1 * _share(node.shapes, old.shapes)
            + 0.24 * _share(node.setting, old.setting)
            + 0.04 * (bool(node.texts) == bool(old.texts))
        )
        ours, theirs = set(node.classes), set(old.classes)
        kept = ours & self._old.classes
        if kept:
            likeness += 0.3 * len(kept & theirs) / len(ours | theirs) - 0.25 * len(kept - theirs) / len(ours)
        if node.id in self._old.ids and node.id:
            likeness += 0.3 if node.id == old.id else -0.2
        if caption := constant(old.captions):
            likeness += 0.1 if caption in node.captions else -0.15
        return likeness - 0.1 * self._contradicts(node, old)

    def _contradicts(self, node: OutlineNode, old: OutlineNode) -> bool:
        """Whether a text that was always the same is another one."""
        pairs = ((constant(old.texts), node.texts), (constant(old.captions), node.captions))
        return any(text and text not in texts for text, texts in pairs)

    def _match_children(self, parent: OutlineNode, match: _Match) -> None:
        direct = [_Old(child) for rival in match.rivals for child in rival.node.children.values()]
        ranked = []
        pending = list(parent.children.values())
        while pending:
            node = pending.pop()
            options = self._options(node, direct)
            best = options[0][0] if options else 0.0
            if best < _PLAIN and (inside := self._as_wrapper(node, direct, _MOST_WRAPPERS)) > max(best + _TIE, _GOOD):
                self._matches[node] = _Match([], inside, is_wrapper=True)
                pending += node.children.values()
            elif options:
                ranked.append((node, options))
        takers: dict[OutlineNode, list[OutlineNode]] = defaultdict(list)
        for node, options in sorted(ranked, key=lambda pair: -pair[1][0][0]):
            free = [(likeness, old) for likeness, old in options if _may_share(node, old.node, takers[old.node])]
            if free:
                (most, first), others = free[0], free[:_MOST_RIVALS]
                rivals = [
                    old
                    for likeness, old in others
                    if likeness >= most - (_NOISE if _differs_in_state(node, first.node, old.node) else _TIE)
                ]
                self._matches[node] = _Match(rivals, free[0][0])
                if len({(tuple(old.node.classes), old.node.id) for old in rivals}) == 1:
                    takers[rivals[0].node].append(node)

    def _options(self, node: OutlineNode, direct: Sequence[_Old]) -> list[tuple[float, _Old]]:
        """What a new element may be, the best first."""
        options = [(self._likeness(node, old.node), old) for old in direct if old.node.tag == node.tag]
        if max((likeness for likeness, _ in options), default=0.0) < _PLAIN:
            options += [(self._likeness(node, old.node), old) for old in direct if old.node.tag != node.tag]
            options += [
                (self._likeness(node, old.node) - 0.06 * len(old.dropped), old) for old in _deeper(direct, node)
            ]
        return sorted((option for option in options if option[0] >= _LEAST), key=lambda option: -option[0])

    def _as_wrapper(self, node: OutlineNode, direct: Sequence[_Old], depth: int) -> float:
        """How well an element's children stand for the old parent's, if the element itself is new."""
        if not depth or not node.children or node.texts or node.tag in FRAME:
            return 0.0
        total = 0.0
        for child in node.children.values():
            best = max((self._likeness(child, old.node) for old in direct if old.node.tag == child.tag), default=0.0)
            inside = self._as_wrapper(child, direct, depth - 1) if best < _PLAIN else 0.0
            total += child.size * max(best, inside - _TIE)
        return total / (node.size - 1)

    def _drop_minorities(self) -> None:
        """An old class has one new name. An element of another name in its place is of another kind."""
        heirs: dict[tuple[str, ...], Counter[tuple[str, ...]]] = defaultdict(Counter)
        renamed = [
            (node, tuple(match.rivals[0].node.classes))
            for node, match in self._matches.items()
            if node.classes and len({tuple(old.node.classes) for old in match.rivals}) == 1
        ]
        for node, classes in renamed:
            heirs[classes][tuple(node.classes)] += len(node.elements)
        for node, classes in renamed:
            usual, count = heirs[classes].most_common(1)[0]
            is_rare = 2 * heirs[classes][tuple(node.classes)] < count and self._matches[node].likeness < _PLAIN
            if classes and is_rare and set(usual).isdisjoint(node.classes):
                del self._matches[node]

    def _is_sure(self, node: OutlineNode, match: _Match) -> bool:
        if match.is_wrapper:
            return True
        old = match.rivals[0].node
        if match.likeness < _GOOD or self._contradicts(node, old):
            return False
        # Beside a name that the spider knows, another may say that a record is sold out.
        if any(name in old.classes and name in self._spelled for name in node.classes) and set(old.classes) - set(
            node.classes
        ):
            return False
        ours, theirs = node.inner_classes, old.inner_classes
        if len(ours & theirs) >= max(2, 0.75 * len(ours | theirs)):  # its parts have their names, whatever they say
            return True
        if node.size >= _TELLING_SIZE or len(node.elements) >= PROVEN or not node.content.isdisjoint(old.content):
            return _share(node.shapes, old.shapes) >= 0.5
        has_figure = any("0" in form for form in node.shapes)
        return bool(node.shapes) and node.shapes <= old.shapes and (has_figure or len(old.content) > 2)

    def _edit(self, node: OutlineNode, match: _Match) -> Rename:
        if match.is_wrapper:
            return Rename(unwrap=True)
        olds = [old.node for old in match.rivals]
        best, attributes = match.rivals[0], {"class": self._class(node, olds)}
        for name in NAMING_ATTRIBUTES:
            value = self._value(name, olds)
            is_known = name == "id" and node.id in self._old.ids and node.id
            attributes[name] = value if value and not is_known else None
        for name in best.node.attributes.keys() - attributes.keys():
            value = self._value(name, olds)
            attributes[name] = value if value in self._spelled and name not in node.attributes else None
        changed = {
            name: value
            for name, value in attributes.items()
            if value is not None and node.attributes.get(name, {""}) != {value}
        }
        wrappers = [(old.tag, (("class", " ".join(old.classes)), ("id", old.id))) for old in best.dropped]
        return Rename(
            tag=best.node.tag if {old.tag for old in olds} == {best.node.tag} != {node.tag} else "",
            attributes=tuple(sorted(changed.items())),
            copies=tuple(_renamed_attributes(node, best.node, changed)),
            wrappers=tuple((tag, tuple(pair for pair in names if pair[1])) for tag, names in wrappers),
            wraps_each=any(old.repeats for old in best.dropped) and not best.node.repeats,
        )

    def _value(self, name: str, olds: Sequence[OutlineNode]) -> str:
        """What an attribute always was. A value that one element had may be that record's own."""
        values: set[str] = {element.get(name, "") for old in olds for element in old.elements}
        if len(values) == 1 and (sum(len(old.elements) for old in olds) > 1 or not values.isdisjoint(self._spelled)):
            return values.pop()
        stems = set(map(without_serials, values)) if name in NAMES else set()
        return stems.pop() if len(stems) == 1 else ""

    def _class(self, node: OutlineNode, olds: Sequence[OutlineNode]) -> str | None:
        """None to leave it. Of rivals, only the names that they share are put back."""
        names = [name for name in olds[0].classes if all(name in old.classes for old in olds)]
        # An empty element says what it says by its class, as the stars of a rating do.
        if (
            not node.shapes
            and not node.children
            and len(names) > 1
            and len(olds[0].elements) < (2 if self._is_restyled else PROVEN)
        ):
            names = names[:1]
        kept = [name for name in node.classes if name in self._old.classes or name in self._spelled]
        lost = [name for name in names if name not in node.classes]
        # A name that the page still uses has not been replaced: this element is just not of that kind.
        if kept and all(name in self._new.classes for name in lost) and len(kept) == len(node.classes):
            return None
        if not lost and (kept or not node.classes):
            return None if len(kept) == len(node.classes) or not self._is_restyled else " ".join(kept)
        exact = self._value("class", olds)
        if exact and without_serials(exact).split() == names and set(kept) <= set(names):
            return exact
        return " ".join(dict.fromkeys([*names, *kept]))

    @cached_property
    def _is_restyled(self) -> bool:
        return 2 * len(self._new.classes & self._old.classes) < len(self._new.classes)


def _deeper(direct: Sequence[_Old], node: OutlineNode) -> Iterator[_Old]:
    """The old elements with a node's tag that would be its siblings if one or two wrappers had been dropped."""
    level = list(direct)
    for _ in range(2):
        level = [
            _Old(child, (*old.dropped, old.node))
            for old in level
            if not old.node.texts and old.node.tag not in FRAME
            for child in old.node.children.values()
        ]
        yield from (old for old in level if old.node.tag == node.tag)


def _differs_in_state(node: OutlineNode, best: OutlineNode, other: OutlineNode) -> bool:
    """Whether two old elements are one thing with another class for its state, which no content tells apart."""
    if best.tag != other.tag or best.classes == other.classes or set(best.classes).isdisjoint(other.classes):
        return False
    are_alternatives = best.repeats or other.repeats or not _are_siblings(best, other)
    return are_alternatives and _share(node.content, best.content) - _share(node.content, other.content) < 0.15


def _are_siblings(one: OutlineNode, other: OutlineNode) -> bool:
    return not {element.getparent() for element in one.elements}.isdisjoint(e.getparent() for e in other.elements)


def _may_share(node: OutlineNode, old: OutlineNode, takers: Sequence[OutlineNode]) -> bool:
    """Whether one more kind of new element may be the same old one."""
    if not takers:
        return True
    first = takers[0]
    if first.tag != node.tag:
        return False
    is_akin = first.classes == node.classes or not set(first.classes).isdisjoint(node.classes)
    return is_akin and (old.repeats or not _are_siblings(first, node))


def _renamed_attributes(node: OutlineNode, old: OutlineNode, restored: Collection[str]) -> Iterator[tuple[str, str]]:
    """An attribute that is gone, with the one new attribute whose values are of the same kind."""

    def kinds(values: set[str]) -> set[str]:
        return {"link" if "/" in value else shape(value)[:6] for value in values if value}

    added = {name: kinds(values) for name, values in node.attributes.items() if name not in (*old.attributes, *NAMES)}
    for name, values in old.attributes.items():
        if name not in (*node.attributes, *NAMES, *restored, "style") and all(name in e.attrib for e in old.elements):
            heirs = [new for new, own in added.items() if own and own <= kinds(values)]
            if len(heirs) == 1 and (name.startswith("data-") or heirs[0].startswith("data-")):
                yield name, heirs[0]
