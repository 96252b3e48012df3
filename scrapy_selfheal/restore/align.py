"""Aligns a changed page with the outline of old ones, from the top down, and says how to undo the difference."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..page.markup import RAW_TEXT
from ..page.renaming import UNCHANGED, Rename, without_serials
from ..page.text import shape
from ..page.tree import FRAME, NAMING_ATTRIBUTES, Element
from ..policy import RESTYLED
from .outline import NAMES, SHAPE_LENGTH, Outline, OutlineNode, constant

_LEAST = 0.42  # the likeness below which two elements are not the same
_GOOD = 0.62  # from which they are, unless a rival is as good
_PLAIN = 0.85  # from which it is not worth asking whether a wrapper was added or dropped
_TIE = 0.025  # likenesses that differ by less are equal
_DROPPED = 0.06  # what each dropped wrapper takes from a likeness
_MOST_DROPPED = 2  # wrappers at one place
_SAME_PARTS = 0.75  # the share of inner class names from which two elements have the same parts
_TELLING_CONTENT = 0.15  # the lead in shared content that tells one old element from another
_NOISE = 0.12  # what their neighbours may add to the likeness of elements that differ in state alone
_MOST_RIVALS = 8
_MOST_WRAPPERS = 3  # added at one place
_TELLING_SIZE = 4  # elements whose arrangement alone identifies what holds them
_BROAD = 5  # kinds of element that are renamed, from which no choice of a spider's can be the cause
_COVERED = 0.65  # the share of a page's texts that must be aligned well for that
_MANY_ELEMENTS = 5  # of one node of an outline, from which it is repeated mark-up and no single element


class _Old(NamedTuple):
    node: OutlineNode
    dropped: tuple[OutlineNode, ...] = ()  # the wrappers between it and the parent that the new page still has


class _Option(NamedTuple):
    likeness: float
    old: _Old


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
        return self._alignment()

    def _alignment(self) -> Alignment:
        edits = {node: self._edit(node, match) for node, match in self._matches.items()}
        renamed = [node for node, edit in edits.items() if edit != UNCHANGED]
        alignment = Alignment(is_broad=self._is_broad({edits[node] for node in renamed}))
        for node in self._new.nodes:
            alignment.edits |= dict.fromkeys(node.elements, edits.get(node, UNCHANGED))
        for node in renamed:
            match = self._matches[node]
            is_beyond_doubt = alignment.is_broad and match.likeness >= _GOOD
            if not is_beyond_doubt and not self._is_sure(node, match):
                alignment.unsure.update(node.elements)
        return alignment

    def _is_broad(self, renames: Collection[Rename]) -> bool:
        """Whether the page is the old one under other names."""
        unmet = self._new.classes - self._old.classes
        if len(renames) < _BROAD or len(unmet) < RESTYLED * len(self._new.classes):
            return False
        aligned = sum(node.texts.total() for node, match in self._matches.items() if match.likeness >= _GOOD)
        return aligned >= _COVERED * sum(node.texts.total() for node in self._new.nodes)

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
        """The child with the likest old element chooses first."""
        direct = [_Old(child) for rival in match.rivals for child in rival.node.children.values()]
        choices = self._children_with_options(parent, direct)
        takers: dict[OutlineNode, list[OutlineNode]] = defaultdict(list)
        for node, options in sorted(choices, key=lambda choice: -choice[1][0].likeness):
            free = [option for option in options if _may_share(node, option.old.node, takers[option.old.node])]
            if not free:
                continue
            rivals = _rivals(node, free)
            self._matches[node] = _Match(rivals, free[0].likeness)
            if len({(tuple(old.node.classes), old.node.id) for old in rivals}) == 1:
                takers[rivals[0].node].append(node)

    def _children_with_options(
        self, parent: OutlineNode, direct: Sequence[_Old]
    ) -> Iterator[tuple[OutlineNode, list[_Option]]]:
        """A child that is a new wrapper is matched as one, and its own children take its place."""
        pending = list(parent.children.values())
        while pending:
            node = pending.pop()
            options = self._options(node, direct)
            best = options[0].likeness if options else 0.0
            if best < _PLAIN and (inside := self._as_wrapper(node, direct, _MOST_WRAPPERS)) > max(best + _TIE, _GOOD):
                self._matches[node] = _Match([], inside, is_wrapper=True)
                pending += node.children.values()
            elif options:
                yield node, options

    def _options(self, node: OutlineNode, direct: Sequence[_Old]) -> list[_Option]:
        """What a new element may be, the best first."""

        def weighed(olds: Iterable[_Old]) -> list[_Option]:
            return [_Option(self._likeness(node, old.node) - _DROPPED * len(old.dropped), old) for old in olds]

        options = weighed(old for old in direct if old.node.tag == node.tag)
        if all(option.likeness < _PLAIN for option in options):
            options += weighed(old for old in direct if old.node.tag != node.tag)
            options += weighed(_deeper(direct, node))
        return sorted((option for option in options if option.likeness >= _LEAST), key=lambda option: -option.likeness)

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
        by_old_classes: dict[tuple[str, ...], list[OutlineNode]] = defaultdict(list)
        for node, match in self._matches.items():
            old_classes = {tuple(old.node.classes) for old in match.rivals}
            if node.classes and len(old_classes) == 1:
                by_old_classes[old_classes.pop()].append(node)
        by_old_classes.pop((), None)
        for nodes in by_old_classes.values():
            for node in _minority(nodes):
                if self._matches[node].likeness < _PLAIN:
                    del self._matches[node]

    def _is_sure(self, node: OutlineNode, match: _Match) -> bool:
        """Whether an element is the old one, and not another kind of element in its place."""
        if match.is_wrapper:
            return True
        old = match.rivals[0].node
        if match.likeness < _GOOD or self._contradicts(node, old) or self._may_be_another_state(node, old):
            return False
        return _has_the_same_parts(node, old) or _has_like_texts(node, old)

    def _may_be_another_state(self, node: OutlineNode, old: OutlineNode) -> bool:
        """Beside a name that the spider knows, another may say that a record is sold out."""
        keeps_a_known_name = any(name in old.classes and name in self._spelled for name in node.classes)
        return keeps_a_known_name and not set(old.classes) <= set(node.classes)

    def _edit(self, node: OutlineNode, match: _Match) -> Rename:
        if match.is_wrapper:
            return Rename(unwrap=True)
        olds, best = [old.node for old in match.rivals], match.rivals[0]
        attributes = self._old_attributes(node, olds)
        changed = {name: value for name, value in attributes if node.attributes.get(name, {""}) != {value}}
        return Rename(
            tag=best.node.tag if {old.tag for old in olds} == {best.node.tag} != {node.tag} else "",
            attributes=tuple(sorted(changed.items())),
            copies=tuple(_renamed_attributes(node, best.node, changed)),
            wrappers=tuple(map(_tag_and_names, best.dropped)),
            wraps_each=any(old.repeats for old in best.dropped) and not best.node.repeats,
        )

    def _old_attributes(self, node: OutlineNode, olds: Sequence[OutlineNode]) -> Iterator[tuple[str, str]]:
        """The attributes to put back: those that name an element, and lost ones whose value the spider spells out."""
        if (classes := self._class(node, olds)) is not None:
            yield "class", classes
        has_known_id = bool(node.id) and node.id in self._old.ids
        for name in NAMING_ATTRIBUTES:
            if (value := self._value(name, olds)) and not (name == "id" and has_known_id):
                yield name, value
        for name in olds[0].attributes.keys() - {"class", *NAMING_ATTRIBUTES, *node.attributes}:
            if (value := self._value(name, olds)) in self._spelled:
                yield name, value

    def _value(self, name: str, olds: Sequence[OutlineNode]) -> str:
        """What an attribute always was. A value that one element had may be that record's own."""
        values: set[str] = {element.get(name, "") for old in olds for element in old.elements}
        if len(values) == 1 and (sum(len(old.elements) for old in olds) > 1 or not values.isdisjoint(self._spelled)):
            return values.pop()
        stems = set(map(without_serials, values)) if name in NAMES else set()
        return stems.pop() if len(stems) == 1 else ""

    def _class(self, node: OutlineNode, olds: Sequence[OutlineNode]) -> str | None:
        """The class attribute to give an element, or None to leave it."""
        names = self._old_names(node, olds)
        kept = [name for name in node.classes if name in self._old.classes or name in self._spelled]
        lost = set(names) - set(node.classes)
        if not self._has_other_names(node, kept, lost):
            return None
        if kept and not lost:
            return " ".join(kept)
        exact = self._value("class", olds)
        if exact and without_serials(exact).split() == names and set(kept) <= set(names):
            return exact
        return " ".join(dict.fromkeys([*names, *kept]))

    def _old_names(self, node: OutlineNode, olds: Sequence[OutlineNode]) -> list[str]:
        """The class names to put back. Of rivals, only those that they share."""
        names = [name for name in olds[0].classes if all(name in old.classes for old in olds)]
        # An empty element says what it says by its class, as the stars of a rating do.
        is_empty = not node.shapes and not node.children
        is_rare = len(olds[0].elements) < (2 if self._is_restyled else _MANY_ELEMENTS)
        return names[:1] if is_empty and is_rare else names

    def _has_other_names(self, node: OutlineNode, kept: Sequence[str], lost: set[str]) -> bool:
        """Whether an element's class names have been replaced. `kept` are those that are not new to the site."""
        if not kept:
            return bool(lost or node.classes)
        if len(kept) == len(node.classes):
            # A name that the page still uses has not been replaced: this element is just not of that kind.
            return not lost <= self._new.classes
        return bool(lost) or self._is_restyled

    @cached_property
    def _is_restyled(self) -> bool:
        return 2 * len(self._new.classes & self._old.classes) < len(self._new.classes)


def _rivals(node: OutlineNode, options: Sequence[_Option]) -> list[_Old]:
    """The best of some options, and those that are too like it to choose from."""
    best, rivals = options[0], []
    for likeness, old in options[:_MOST_RIVALS]:
        margin = _NOISE if _differs_in_state(node, best.old.node, old.node) else _TIE
        if likeness >= best.likeness - margin:
            rivals.append(old)
    return rivals


def _minority(nodes: Sequence[OutlineNode]) -> Iterator[OutlineNode]:
    """The nodes with rare class names, none of which is among the usual ones."""
    counts: Counter[tuple[str, ...]] = Counter()
    for node in nodes:
        counts[tuple(node.classes)] += len(node.elements)
    [(usual, count)] = counts.most_common(1)
    for node in nodes:
        if 2 * counts[tuple(node.classes)] < count and set(usual).isdisjoint(node.classes):
            yield node


def _has_the_same_parts(node: OutlineNode, old: OutlineNode) -> bool:
    """Whether the elements in an element have their old names, whatever they say."""
    ours, theirs = node.inner_classes, old.inner_classes
    return len(ours & theirs) >= max(2, _SAME_PARTS * len(ours | theirs))


def _has_like_texts(node: OutlineNode, old: OutlineNode) -> bool:
    """Whether an element's texts have the old shapes. Where little else speaks for it, all of them must."""
    if node.size >= _TELLING_SIZE or len(node.elements) >= _MANY_ELEMENTS or not node.content.isdisjoint(old.content):
        return 2 * _share(node.shapes, old.shapes) >= 1
    has_figure = any("0" in form for form in node.shapes)
    return bool(node.shapes) and node.shapes <= old.shapes and (has_figure or len(old.content) > 2)


def _tag_and_names(node: OutlineNode) -> tuple[str, tuple[tuple[str, str], ...]]:
    names = (("class", " ".join(node.classes)), ("id", node.id))
    return node.tag, tuple((name, value) for name, value in names if value)


def _deeper(direct: Sequence[_Old], node: OutlineNode) -> Iterator[_Old]:
    """The old elements with a node's tag that would be its siblings if one or two wrappers had been dropped."""
    level = list(direct)
    for _ in range(_MOST_DROPPED):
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
    return (
        are_alternatives and _share(node.content, best.content) - _share(node.content, other.content) < _TELLING_CONTENT
    )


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
    """Each attribute that is gone, with the one new attribute whose values are of the same kind."""
    added = [name for name in node.attributes if name not in (*old.attributes, *NAMES)]
    for name in _lost_attributes(node, old, restored):
        old_kinds = _kinds(old.attributes[name])
        alike = [new for new in added if set() < _kinds(node.attributes[new]) <= old_kinds]
        if len(alike) == 1 and (name.startswith("data-") or alike[0].startswith("data-")):
            yield name, alike[0]


def _lost_attributes(node: OutlineNode, old: OutlineNode, restored: Collection[str]) -> Iterator[str]:
    """Those that all the old elements had, and no new one has."""
    for name in old.attributes:
        is_gone = name not in (*node.attributes, *NAMES, *restored, "style")
        if is_gone and all(name in element.attrib for element in old.elements):
            yield name


def _kinds(values: set[str]) -> set[str]:
    return {"link" if "/" in value else shape(value)[:SHAPE_LENGTH] for value in values if value}
