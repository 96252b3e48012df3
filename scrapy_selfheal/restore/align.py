"""Aligns a changed page with the outline of old ones, from the content outwards, and says how to undo the difference.

The boxes that hold what the callback took are found first, wherever they stand (`anchors`). What is in each is then
paired with what was in the old one, and the page's frame is the outermost such box. Last, the names that queries spell
out are put around the content that has lost them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ..page.renaming import UNCHANGED, Rename
from ..page.tree import FRAME, Element
from ..policy import RESTYLED
from .anchors import Anchor, Anchors, find_anchors
from .likeness import TIE, Likeness, contradicts, share
from .old_names import OldNames, put_old_frame_around
from .outline import MANY_ELEMENTS, Outline, OutlineNode

T = TypeVar("T")

_LEAST = 0.42  # the likeness below which two elements are not the same
_GOOD = 0.62  # from which they are, unless a rival is as good
_PLAIN = 0.85  # from which it is not worth asking whether a wrapper was added or dropped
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
    is_anchor: bool = False  # its content alone has told


@dataclass
class Alignment:
    edits: dict[Element, Rename] = field(default_factory=dict)  # of every element, also where nothing is to do
    unsure: set[Element] = field(default_factory=set)  # whose edit may mistake another kind of element for the old one
    taken_by: dict[Element, set[int]] = field(default_factory=dict)  # the reads that gave its old counterpart
    moved: set[Element] = field(default_factory=set)  # boxes whose records have changed their state
    is_reframed: bool = False  # some content was paired, or got old names around it, whatever its frame
    is_broad: bool = False  # the page is the old one under other names


def align(
    old: Outline, root: Element, spelled: Collection[str], check_time: Callable[[], None], may_reframe: bool = True
) -> Alignment:
    """`spelled` are the words of the spider's code and queries.

    Without `may_reframe`, content is paired only where the boxes around it are.
    """
    return _Aligner(old, Outline([root]), spelled, may_reframe).run(check_time)


class _Aligner:
    def __init__(self, old: Outline, new: Outline, spelled: Collection[str], may_reframe: bool) -> None:
        self._old, self._new, self._spelled, self._may_reframe = old, new, spelled, may_reframe
        self._matches: dict[OutlineNode, _Match] = {new.root: _Match([_Old(old.root)], 1.0)}
        self._has_overruled = False  # some anchor has
        self._likeness, self._names = Likeness(old), OldNames(old, new, spelled)

    def run(self, check_time: Callable[[], None]) -> Alignment:
        anchors = find_anchors(self._old, self._new, self._likeness, check_time)
        if not self._may_reframe:
            anchors.found.clear()
        for node in self._new.nodes:
            check_time()
            if node in anchors.found:
                self._hold_to(node, anchors.found[node])
            if (match := self._matches.get(node)) and not match.is_wrapper:
                self._match_inside(node, match)
        self._drop_minorities()
        self._drop_multiplied()
        return self._alignment(anchors)

    def _hold_to(self, node: OutlineNode, anchor: Anchor) -> None:
        """Where a box around it has paired a node as well, the names and neighbours there tell more."""
        match = self._matches.get(node)
        if match is None or not (match.is_wrapper or self._does_as_well(node, match, anchor)):
            self._matches[node] = _Match(list(map(_Old, anchor.olds[:_MOST_RIVALS])), anchor.likeness, is_anchor=True)
            self._has_overruled = True

    def _does_as_well(self, node: OutlineNode, match: _Match, anchor: Anchor) -> bool:
        paired = match.rivals[0].node
        if paired.place == anchor.olds[0].place:
            match.is_anchor = not self._may_be_another_state(node, paired)
            return True
        if anchor.is_heading:  # it may have been a box around the paired element, which is put back with that
            return any(old.place == anchor.olds[0].place for old in match.rivals[0].dropped)
        return self._likeness.anywhere(node, paired) >= anchor.likeness - _NOISE

    def _alignment(self, anchors: Anchors) -> Alignment:
        edits = {node: self._edit(node, match) for node, match in self._matches.items()}
        wrappers = _count_wrappers(edits)
        renamed = {node: edit for node, edit in edits.items() if edit != UNCHANGED}
        is_broad = self._is_broad(set(renamed.values()))
        unsure = {node for node in renamed if not self._is_beyond_doubt(node, is_broad)}
        for node in filter(anchors.found.__contains__, self._new.nodes):  # an outer box first
            self._put_in_its_frame(node, anchors.found[node], edits, unsure)
        unsure.update(anchors.strays, *(stray.ancestors() for stray in anchors.strays))
        misleading = [node for node in unsure if self._names.may_matter(node, edits.get(node, UNCHANGED))]
        return Alignment(
            _by_element(dict.fromkeys(self._new.nodes, UNCHANGED) | edits),
            _elements_of((*misleading, *anchors.moved)),
            _by_element({node: self._reads_of(match) for node, match in self._matches.items()}),
            _elements_of(anchors.moved),
            self._has_overruled or _count_wrappers(edits) > wrappers,
            is_broad,
        )

    def _edit(self, node: OutlineNode, match: _Match) -> Rename:
        if match.is_wrapper:
            return Rename(unwrap=True)
        return self._names.edit(node, [old.node for old in match.rivals], match.rivals[0].dropped)

    def _reads_of(self, match: _Match) -> set[int]:
        """An old text in a span is now right in the element around that."""
        olds = (node for old in match.rivals for node in (old.node, old.node.inner_span) if node)
        return set[int]().union(*(old.taken_by for old in olds))

    def _put_in_its_frame(
        self, node: OutlineNode, anchor: Anchor, edits: dict[OutlineNode, Rename], unsure: set[OutlineNode]
    ) -> None:
        """Doubtful edits around the content give way to new elements with the old names."""
        match = self._matches.get(node)
        if anchor.is_heading or match is None or not match.is_anchor:
            return
        doubtful = unsure.intersection(node.ancestors())
        if any(self._may_be_another_state(outer, self._matches[outer].rivals[0].node) for outer in doubtful):
            return
        edits |= dict.fromkeys(doubtful, UNCHANGED)
        unsure -= doubtful
        if self._was_on_every_page(anchor.olds):
            put_old_frame_around(node, anchor, edits)

    def _was_on_every_page(self, olds: Sequence[OutlineNode]) -> bool:
        """The names around an optional box may say what state its record is in."""
        return len({element.getroottree().getroot() for old in olds for element in old.elements}) == self._old.pages

    def _is_beyond_doubt(self, node: OutlineNode, is_broad: bool) -> bool:
        match = self._matches[node]
        return (is_broad and match.likeness >= _GOOD) or self._is_sure(node, match)

    def _is_broad(self, renames: Collection[Rename]) -> bool:
        """Whether the page is the old one under other names."""
        unmet = self._new.classes - self._old.classes
        if len(renames) < _BROAD or len(unmet) < RESTYLED * len(self._new.classes):
            return False
        aligned = sum(node.texts.total() for node, match in self._matches.items() if match.likeness >= _GOOD)
        return aligned >= _COVERED * sum(node.texts.total() for node in self._new.nodes)

    def _match_inside(self, node: OutlineNode, match: _Match) -> None:
        if node.inner_span and all(rival.node.is_text for rival in match.rivals):
            self._matches[node.inner_span] = _Match([], match.likeness, is_wrapper=True)
        else:
            self._match_children(node, match)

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
            if best < _PLAIN and (inside := self._as_wrapper(node, direct, _MOST_WRAPPERS)) > max(best + TIE, _GOOD):
                self._matches[node] = _Match([], inside, is_wrapper=True)
                pending += node.children.values()
            elif options:
                yield node, options

    def _options(self, node: OutlineNode, direct: Sequence[_Old]) -> list[_Option]:
        """What a new element may be, the best first."""

        def weighed(olds: Iterable[_Old]) -> list[_Option]:
            return [_Option(self._likeness.in_place(node, old.node) - _DROPPED * len(old.dropped), old) for old in olds]

        options = weighed(old for old in direct if old.node.tag == node.tag)
        if all(option.likeness < _PLAIN for option in options):
            options += weighed(old for old in direct if old.node.tag != node.tag)
            options += weighed(_deeper(direct, node))
        return sorted((option for option in options if option.likeness >= _LEAST), key=lambda option: -option.likeness)

    def _as_wrapper(self, node: OutlineNode, direct: Sequence[_Old], depth: int) -> float:
        """How well an element's children stand for the old parent's, if the element itself is new."""
        if not depth or not node.children or node.texts or node.tag in FRAME:
            return 0.0
        if any(name in self._spelled for name in node.classes):  # it means something to the spider
            return 0.0
        total = 0.0
        for child in node.children.values():
            best = max(
                (self._likeness.in_place(child, old.node) for old in direct if old.node.tag == child.tag), default=0.0
            )
            inside = self._as_wrapper(child, direct, depth - 1) if best < _PLAIN else 0.0
            total += child.size * max(best, inside - TIE)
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
        if match.is_wrapper or match.is_anchor:
            return True
        old = match.rivals[0].node
        if match.likeness < _GOOD or contradicts(node, old) or self._may_be_another_state(node, old):
            return False
        return _has_the_same_parts(node, old) or _has_like_texts(node, old)

    def _drop_multiplied(self) -> None:
        """Several boxes must not get the name by which queries found just one."""
        for node, match in list(self._matches.items()):
            if len(node.elements) > 1 and match.rivals and self._was_the_only_one(match.rivals[0].node):
                del self._matches[node]

    def _was_the_only_one(self, old: OutlineNode) -> bool:
        if not old.children or not old.asked - {old.tag}:
            return False
        return sum(len(other.elements) for other in self._old.nodes if other.asked == old.asked) <= self._old.pages

    def _may_be_another_state(self, node: OutlineNode, old: OutlineNode) -> bool:
        """Beside a name that the spider knows, another may say that a record is sold out."""
        keeps_a_known_name = any(name in old.classes and name in self._spelled for name in node.classes)
        return keeps_a_known_name and not set(old.classes) <= set(node.classes)


def _count_wrappers(edits: Mapping[OutlineNode, Rename]) -> int:
    return sum(len(edit.wrappers) for edit in edits.values())


def _by_element(by_node: Mapping[OutlineNode, T]) -> dict[Element, T]:
    return {element: value for node, value in by_node.items() for element in node.elements}


def _elements_of(nodes: Iterable[OutlineNode]) -> set[Element]:
    return {element for node in nodes for element in node.elements}


def _rivals(node: OutlineNode, options: Sequence[_Option]) -> list[_Old]:
    """The best of some options, and those that are too like it to choose from."""
    best, rivals = options[0], []
    for likeness, old in options[:_MOST_RIVALS]:
        margin = _NOISE if _differs_in_state(node, best.old.node, old.node) else TIE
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
    if node.size >= _TELLING_SIZE or len(node.elements) >= MANY_ELEMENTS or not node.content.isdisjoint(old.content):
        return 2 * share(node.shapes, old.shapes) >= 1
    has_figure = any("0" in form for form in node.shapes)
    return bool(node.shapes) and node.shapes <= old.shapes and (has_figure or len(old.content) > 2)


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
        are_alternatives and share(node.content, best.content) - share(node.content, other.content) < _TELLING_CONTENT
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
