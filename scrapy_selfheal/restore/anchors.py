"""Finds the content that a callback took from old pages anywhere on a changed one, whatever its frame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from ..page.surroundings import headings_of
from ..page.tree import FRAME, is_boilerplate
from .headings import NewHeading, OldHeading, new_heading, old_heading
from .likeness import TIE, Likeness, share, structure
from .outline import Outline, OutlineNode

_ALIKE = 0.66  # the likeness from which a box may be an old one
_LEAD = 0.06  # by which it must be liker than any other box
_LEAST_STRUCTURE = 0.45  # below which a box is not worth weighing
_SIZES = 3  # how many times as many kinds of element as the old one a box may hold, or as few
_TELLING_PATHS = 3  # kinds of element in a box whose arrangement says something
_TELLING_CONTENT = 0.3  # the share of old texts and links that identifies a box by itself
_SAME_CONTENT = 0.8  # from which it has no records but old ones
_TELLING_SHAPES = 0.7  # the share of its texts that must have old shapes, if they are all new
_BOXES = frozenset({"div", "section", "article", "main", "span"})  # a site may swap one for another


class Group(NamedTuple):
    """What holds a box together with its heading."""

    old: OutlineNode
    new: OutlineNode


@dataclass(frozen=True)
class Anchor:
    """What a node of the changed page is."""

    olds: list[OutlineNode]  # the likest first; they are too alike to choose from
    likeness: float
    is_heading: bool = False
    group: Group | None = None  # if the box has a heading


@dataclass
class Anchors:
    """By node of the changed page."""

    found: dict[OutlineNode, Anchor] = field(default_factory=dict)
    strays: set[OutlineNode] = field(default_factory=set)  # like old boxes, but their records may be others
    moved: set[OutlineNode] = field(default_factory=set)  # those of them that the page itself shows to be others


class _Option(NamedTuple):
    likeness: float
    node: OutlineNode


class _Builds:
    """Boxes by their tag and inner paths. A long list has hundreds of boxes, and only a few builds."""

    def __init__(self, boxes: Sequence[OutlineNode]) -> None:
        self._boxes = [(_build_of(box), box) for box in boxes]
        self._examples = dict(self._boxes)
        self._matching: dict[Hashable, list[OutlineNode]] = {}

    def matching(self, other: OutlineNode, is_match: Callable[[OutlineNode], bool]) -> list[OutlineNode]:
        """Those that pass a test which rests on nothing but their build and that of the `other`."""
        key = _build_of(other)
        if key not in self._matching:
            builds = {build for build, example in self._examples.items() if is_match(example)}
            self._matching[key] = [box for build, box in self._boxes if build in builds]
        return self._matching[key]


def _build_of(box: OutlineNode) -> Hashable:
    return box.tag, frozenset(box.paths)


def find_anchors(old: Outline, new: Outline, likeness: Likeness, check_time: Callable[[], None]) -> Anchors:
    """The boxes of a changed page that can only be ones that the callback took something from, and their headings."""
    return _Search(old, new, likeness).anchors(check_time)


class _Search:
    def __init__(self, old: Outline, new: Outline, likeness: Likeness) -> None:
        self._old, self._new, self._likeness = old, new, likeness
        self._old_boxes, self._new_boxes = _boxes_of(old), _boxes_of(new)
        self._old_heading = cache(self._heading_at)
        self._old_builds, self._new_builds = _Builds(self._old_boxes), _Builds(self._new_boxes)

    def anchors(self, check_time: Callable[[], None]) -> Anchors:
        found: dict[OutlineNode, None] = {}
        for box in self._old_boxes:
            check_time()
            found |= dict.fromkeys(self._counterparts(box) if _is_content(box) else ())
        anchors = Anchors()
        for node in found:
            check_time()
            if anchor := self._anchor(node):
                self._add(node, anchor, anchors)
        anchors.strays -= _inside(anchors.found)
        return anchors

    def _add(self, node: OutlineNode, anchor: Anchor, anchors: Anchors) -> None:
        if belonging := self._with_heading(node, anchor):
            anchors.found = belonging | anchors.found
            return
        anchors.strays.add(node)
        if self._has_left_its_box(node, anchor.olds[0]) or self._is_under_other_words(node, anchor):
            anchors.moved.add(node)

    def _has_left_its_box(self, node: OutlineNode, box: OutlineNode) -> bool:
        """Whether the box that queries name still stands, as that of coming events does when all have passed."""
        named = next((outer for outer in box.ancestors() if outer.asked - {outer.tag}), None)
        if named is None or named.place in _places_around(node):
            return False
        standing = [other for other in self._new.nodes if other.place == named.place]
        return bool(standing) and not any(other.place == box.place for outer in standing for other in outer.walk())

    def _is_under_other_words(self, node: OutlineNode, anchor: Anchor) -> bool:
        """Whether the very records of old pages have another heading, and have left the names that queries ask for."""
        box = anchor.olds[0]
        are_the_same = share(node.content, box.content) >= _SAME_CONTENT
        return are_the_same and bool(_lacking_names(node, box)) and _has_another_heading(node, anchor.olds)

    # Which box is which

    def _counterparts(self, box: OutlineNode) -> list[OutlineNode]:
        """The one new box that is clearly the likest; or all that are as like it, if a page had several."""
        options = _ranked([_Option(self._weigh(node, box), node) for node in self._like_new(box)])
        is_one_of_several = self._is_one_of_several(box)
        near = [node for likeness, node in options if is_one_of_several or likeness >= options[0].likeness - _LEAD]
        nearest = _unrelated(near)
        return nearest if is_one_of_several or sum(len(node.elements) for node in nearest) == 1 else []

    def _like_new(self, box: OutlineNode) -> list[OutlineNode]:
        return self._new_builds.matching(box, lambda node: _have_one_build(node, box))

    def _like_old(self, node: OutlineNode) -> list[OutlineNode]:
        return self._old_builds.matching(node, lambda box: _have_one_build(node, box))

    def _is_one_of_several(self, box: OutlineNode) -> bool:
        return self._wanted_places[box.place] > self._old.pages or self._old_heading(box.place) is not None

    @cached_property
    def _wanted_places(self) -> Counter[int]:
        return Counter(node.place for node in self._old.nodes if node.is_wanted for _ in node.elements)

    def _anchor(self, node: OutlineNode) -> Anchor | None:
        """None if the node is liker to a mere wrapper, or as like a box that the callback passed over."""
        options = _ranked([_Option(self._weigh(node, box), box) for box in self._like_old(node)])
        best = next(option for option in options if option.node.is_wanted)
        near = [box for likeness, box in options if likeness >= best.likeness - TIE]
        if not _is_content(best.node) or any(self._was_passed_over(box, best.node) for box in near):
            return None
        return Anchor(_wanted_at(best.node.place, near), best.likeness)

    def _was_passed_over(self, box: OutlineNode, wanted: OutlineNode) -> bool:
        """Not if the spider chooses among such boxes by their headings, as it will on the restored page too."""
        if box.is_wanted or box.is_related_to(wanted):
            return False
        return box.place != wanted.place or self._old_heading(wanted.place) is None

    def _weigh(self, node: OutlineNode, box: OutlineNode) -> float:
        """For two of one build. 0 for a node that nothing tells to be this box."""
        if not _is_telling(node, box) or self._is_known_as_another(node, box):
            return 0.0
        return 0.0 if _is_in_the_frame(node) and not _is_in_the_frame(box) else self._likeness.anywhere(node, box)

    def _is_known_as_another(self, node: OutlineNode, box: OutlineNode) -> bool:
        """By its place, or by a name under which the callback took something else."""
        if node.place == box.place:
            return False
        return node.place in self._wanted_places or not self._old.literals.isdisjoint(set(node.classes) - box.names)

    # Whether its records belong

    def _with_heading(self, node: OutlineNode, anchor: Anchor) -> dict[OutlineNode, Anchor]:
        """The anchors of a box and of its heading. There are none if the box may hold other records."""
        old = self._old_heading(anchor.olds[0].place)
        new = self._new_heading(node, old) if old else None
        if old and new and (new.has_old_words or self._is_in_no_other_place(node, anchor.olds[0])):
            return _of_group(node, anchor, old, new)
        if old and old.heads_several and node.place != anchor.olds[0].place:
            return {}  # its records would come under the heading of another group
        is_plain = self._is_in_no_other_place(node, anchor.olds[0]) and not _has_another_heading(node, anchor.olds)
        return {node: anchor} if is_plain else {}

    def _new_heading(self, node: OutlineNode, old: OldHeading) -> NewHeading | None:
        """Not what old pages had in the same place, as something else."""
        new = new_heading(node, old, self._new)
        places = {heading.place for heading in new.nodes} - {old.node.place} if new else set()
        return new if places.isdisjoint(self._idle_places | self._wanted_places.keys()) else None

    def _heading_at(self, place: int) -> OldHeading | None:
        return old_heading(_wanted_at(place, self._old_boxes), self._old)

    def _is_in_no_other_place(self, node: OutlineNode, box: OutlineNode) -> bool:
        """Where a name that the spider asks for is still in use, or old pages had a place for other things, what
        stands elsewhere has another state: it is past, or sold out.
        """
        if node.place in self._idle_places:
            return False
        return _lacking_names(node, box).isdisjoint(self._names_in_use)

    @cached_property
    def _idle_places(self) -> set[int]:
        return {node.place for node in self._old.nodes} - self._wanted_places.keys()

    @cached_property
    def _names_in_use(self) -> set[str]:
        return self._new.classes | self._new.ids


def _unrelated(nodes: Sequence[OutlineNode]) -> list[OutlineNode]:
    """Without those that hold an earlier one, or stand in it."""
    kept: dict[OutlineNode, None] = {}
    around: set[OutlineNode] = set()
    for node in nodes:
        if node not in around and kept.keys().isdisjoint(node.ancestors()):
            kept[node] = None
            around.update(node.ancestors())
    return list(kept)


def _inside(anchors: Mapping[OutlineNode, Anchor]) -> set[OutlineNode]:
    """All that stands in a box that was found, or beside it in its group. Among that, the spider chooses itself."""
    boxes = (anchor.group.new if anchor.group else node for node, anchor in anchors.items())
    return {inner for box in boxes for inner in box.walk()}


def _wanted_at(place: int, boxes: Sequence[OutlineNode]) -> list[OutlineNode]:
    return [box for box in boxes if box.is_wanted and box.place == place]


def _lacking_names(node: OutlineNode, box: OutlineNode) -> set[str]:
    """Those by which queries found an old box, and that a new one does not have on it or around it."""
    asked = {name for outer in (box, *box.ancestors()) for name in outer.asked - {outer.tag}}
    return asked.difference(*(outer.names for outer in (node, *node.ancestors())))


def _is_content(box: OutlineNode) -> bool:
    """Whether queries name a box, or give it or something right in it."""
    return bool(box.asked or box.taken_by) or any(child.taken_by for child in box.children.values())


def _boxes_of(outline: Outline) -> list[OutlineNode]:
    return [node for node in outline.nodes if node.children and node.tag not in FRAME]


def _ranked(options: Sequence[_Option]) -> list[_Option]:
    return sorted((option for option in options if option.likeness >= _ALIKE), key=lambda option: -option.likeness)


def _have_one_build(node: OutlineNode, box: OutlineNode) -> bool:
    if node.tag != box.tag and not _BOXES.issuperset((node.tag, box.tag)):
        return False
    if len(node.paths) > _SIZES * len(box.paths) or len(box.paths) > _SIZES * len(node.paths):
        return False
    return structure(node, box) >= _LEAST_STRUCTURE


def _is_telling(node: OutlineNode, box: OutlineNode) -> bool:
    if len(node.content) > 1 and share(node.content, box.content) >= _TELLING_CONTENT:
        return True
    return len(node.paths) >= _TELLING_PATHS and share(node.shapes, box.shapes) >= _TELLING_SHAPES


def _is_in_the_frame(node: OutlineNode) -> bool:
    return any(is_boilerplate(outer.elements[0]) for outer in (node, *node.ancestors()))


def _has_another_heading(node: OutlineNode, olds: Sequence[OutlineNode]) -> bool:
    ours, theirs = set(_heading_keys([node])), set(_heading_keys(olds))
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _heading_keys(nodes: Sequence[OutlineNode]) -> Iterator[int]:
    headings = (next(headings_of(node.elements[0]), None) for node in nodes)
    return (heading.key for heading in headings if heading and heading.key)


def _of_group(node: OutlineNode, anchor: Anchor, old: OldHeading, new: NewHeading) -> dict[OutlineNode, Anchor]:
    anchors = {heading: Anchor([old.node], anchor.likeness, is_heading=True) for heading in new.nodes}
    old_group = next(outer for outer in anchor.olds[0].ancestors() if outer.place in _places_around(old.node))
    new_group = next(outer for outer in node.ancestors() if all(outer in heading.ancestors() for heading in new.nodes))
    return anchors | {node: Anchor(anchor.olds, anchor.likeness, group=Group(old_group, new_group))}


def _places_around(node: OutlineNode) -> set[int]:
    return {outer.place for outer in node.ancestors()}
