"""Works out the edit that gives the elements of a changed page the names of the old ones that they are."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from ..page.renaming import UNCHANGED, Rename, Tag, without_serials
from ..page.text import shape
from ..page.tree import FRAME, NAMING_ATTRIBUTES
from .anchors import Anchor
from .namesakes import Namesakes
from .outline import MANY_ELEMENTS, NAMES, SHAPE_LENGTH, Outline, OutlineNode


class OldNames:
    """For one changed page. `spelled` are the words of the spider's code and queries."""

    def __init__(self, old: Outline, new: Outline, spelled: Collection[str]) -> None:
        self._old, self._new, self._spelled = old, new, spelled
        self._namesakes = Namesakes(old.root, new.root)
        self._confirmed: set[OutlineNode] = set()  # whose old names known records prove

    def edit(self, node: OutlineNode, olds: Sequence[OutlineNode], dropped: Sequence[OutlineNode]) -> Rename:
        """`olds` are what a node may be, the likeliest first. The wrappers of that one were `dropped`."""
        best = olds[0]
        if self._namesakes.stand_side_by_side(node, best):
            if not self._namesakes.are_confirmed(node, best):
                return UNCHANGED  # it is a state, or of another kind of record
            self._confirmed.add(node)
        attributes = self._old_attributes(node, olds)
        changed = {name: value for name, value in attributes if node.attributes.get(name, {""}) != {value}}
        return Rename(
            tag=best.tag if {old.tag for old in olds} == {best.tag} != {node.tag} else "",
            attributes=tuple(sorted(changed.items())),
            copies=tuple(_renamed_attributes(node, best, changed)),
            wrappers=tuple(map(_tag_and_names, dropped)),
            wraps_each=any(old.repeats for old in dropped) and not best.repeats,
            span=_tag_and_names(best.inner_span) if best.inner_span and node.is_text else None,
        )

    def may_matter(self, node: OutlineNode, edit: Rename) -> bool:
        """Whether a doubt about an edit counts: no known records prove it, and the spider could tell it."""
        if node in self._confirmed:
            return False
        if edit.unwrap or edit.copies:
            return True
        tags, values = _touched_by(edit, node)
        is_spelled = any(tag in self._spelled for tag in tags)
        return is_spelled or any(literal in value for literal in self._old.literals for value in values)

    def _old_attributes(self, node: OutlineNode, olds: Sequence[OutlineNode]) -> Iterator[tuple[str, str]]:
        """The attributes to put back: those that name an element, and lost ones whose value the spider spells out."""
        if (classes := self._class(node, self._namesakes.choose(node, olds))) is not None:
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
        is_rare = len(olds[0].elements) < (2 if self._is_restyled else MANY_ELEMENTS)
        return names[:1] if is_empty and is_rare else names

    def _has_other_names(self, node: OutlineNode, kept: Sequence[str], lost: set[str]) -> bool:
        """Whether an element's class names have been replaced. `kept` are those that are not new to the site."""
        if not kept:
            return bool(lost or node.classes)
        if len(kept) == len(node.classes):
            # A name that the page still uses has not been replaced: this element is just not of that kind.
            return not (lost & self._old.literals) <= self._new.classes
        return bool(lost) or self._is_restyled

    @cached_property
    def _is_restyled(self) -> bool:
        return 2 * len(self._new.classes & self._old.classes) < len(self._new.classes)


def _touched_by(edit: Rename, node: OutlineNode) -> tuple[list[str], list[str]]:
    """The tags and the values of attributes that an edit adds or takes away."""
    tags, values = [edit.tag, node.tag] if edit.tag else [], list[str]()
    for name, old in edit.attributes:
        values += [old, *node.attributes.get(name, ())]
    for tag, attributes in filter(None, (*edit.wrappers, edit.span)):
        tags.append(tag)
        values += dict(attributes).values()
    return tags, values


def put_old_frame_around(node: OutlineNode, anchor: Anchor, edits: dict[OutlineNode, Rename]) -> None:
    """Adds to some edits the elements around an old box that queries go through, and that the page still lacks.

    Those that also held the box's heading go around both.
    """
    has = {name for outer in (node, *node.ancestors()) for name in _names_after(outer, edits.get(outer, UNCHANGED))}
    lost = _lost_around(anchor.olds[0], has)
    if anchor.group and anchor.group.old in lost and anchor.group.new.tag not in FRAME:
        inner = lost.index(anchor.group.old)
        _wrap(anchor.group.new, lost[inner:], edits)
        lost = [outer for outer in lost[:inner] if not outer.asked <= has]
    _wrap(node, lost, edits)


def _lost_around(box: OutlineNode, names: set[str]) -> list[OutlineNode]:
    """The old elements around a box, out to the last one that queries ask for by other names than these."""
    lost = [outer for outer in box.ancestors() if outer.tag not in FRAME]
    while lost and lost[-1].asked <= names:
        lost.pop()
    return lost


def _wrap(node: OutlineNode, olds: Sequence[OutlineNode], edits: dict[OutlineNode, Rename]) -> None:
    """`olds` come from the innermost."""
    edit = edits.get(node, UNCHANGED)
    edits[node] = replace(edit, wrappers=(*map(_as_asked, reversed(olds)), *edit.wrappers))


def _names_after(node: OutlineNode, edit: Rename) -> Iterator[str]:
    """The tags, class names and ids that an edit leaves on a node, or puts around it."""
    if edit.unwrap:
        return
    attributes = {name: node.elements[0].get(name, "") for name in NAMES} | dict(edit.attributes)
    for tag, values in ((edit.tag or node.tag, tuple(attributes.items())), *edit.wrappers):
        yield from (tag, *(name for _, value in values for name in value.split()))


def _as_asked(node: OutlineNode) -> Tag:
    """An old element with no more than what queries spell out. One that they compare as a whole needs all names."""
    values = ((name, node.elements[0].get(name, "")) for name in NAMES)
    attributes = tuple((name, value) for name, value in values if not node.asked.isdisjoint(value.split()))
    return node.tag if node.tag in node.asked or node.tag == "span" else "div", attributes


def _tag_and_names(node: OutlineNode) -> Tag:
    names = (("class", " ".join(node.classes)), ("id", node.id))
    return node.tag, tuple((name, value) for name, value in names if value)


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
