"""The edits that give a changed layout its old names again. They hold no text of any record, and are stored."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import count, pairwise

from lxml import etree
from msgspec import Struct
from msgspec.structs import replace

from .controls import CONTROLS, is_disabled, is_sent
from .markup import can_hold, elements_in, is_settable, is_writable, settable, settable_tag, take_out
from .text import collapse, digest, words
from .tree import Element, is_unseen

_SERIAL = re.compile(r"(?<=[-_])\d{3,}\b")

ANY_BOX = frozenset({"html", "body", "div", "span"})  # tags that say nothing of where a query looks

Tag = tuple[str, tuple[tuple[str, str], ...]]  # with its attributes
_NameTest = Callable[..., bool]  # whether a query has one of the names that it is given


class Rename(Struct, frozen=True, omit_defaults=True):
    """What is done to one element."""

    tag: str = ""
    attributes: tuple[tuple[str, str], ...] = ()  # the old value of each; '' if it had none
    copies: tuple[tuple[str, str], ...] = ()  # an attribute's old name, and its new one
    unwrap: bool = False  # it has been put around its content
    wrappers: tuple[Tag, ...] = ()  # dropped from around it, the outermost first
    wraps_each: bool = False  # each record had such wrappers of its own
    span: Tag | None = None  # dropped from around its text


UNCHANGED = Rename()


@lru_cache(maxsize=8192)
def without_serials(name: str) -> str:
    """'post-2245 big' gives 'post- big': the number names a record, and not its place."""
    return _SERIAL.sub("", collapse(name))


class _Keys:
    """Knows the elements of one tree again. What siblings share is worked out once."""

    def __init__(self) -> None:
        self._paths: dict[Element, int] = {}
        self._positions: dict[Element, int] = {}

    def of(self, element: Element) -> Iterator[int]:
        """Ever finer keys: by its class, its id, its path, and its position."""
        yield (style := _style_key(element.tag, element.get("class", "")))
        yield digest("#" + without_serials(element.get("id", "")), style)
        yield (path := self._path(element))
        yield digest(str([self._position(step) for step in _last_steps(element)]), path)

    def _path(self, element: Element) -> int:
        way = []
        while element is not None and element not in self._paths:
            way.append(element)
            element = element.getparent()
        path = self._paths.get(element, 1)
        for step in reversed(way):
            style = step.tag if step.tag in ("html", "body") else f"{step.tag}.{without_serials(step.get('class', ''))}"
            path = self._paths[step] = digest(style, path)
        return path

    def _position(self, element: Element) -> int:
        """Among the siblings with its tag, from 0."""
        if element not in self._positions:
            before = list(element.itersiblings(element.tag, preceding=True))
            siblings = [*reversed(before), element, *element.itersiblings(element.tag)]
            self._positions.update(zip(siblings, count()))
        return self._positions[element]


@lru_cache(maxsize=8192)
def _style_key(tag: str, classes: str) -> int:
    return digest(f"{tag}.{without_serials(classes)}")


def _last_steps(element: Element) -> list[Element]:
    """Those whose positions count. A cell is the same in any row."""
    if element.tag in ("td", "th") or element.getparent() is None:
        return [element]
    return [element, element.getparent()]


class Renaming(Struct, frozen=True, omit_defaults=True):
    edits: dict[str, Rename | None] = {}  # by an element's key; None where a finer key decides
    tables: list[list[str]] = []  # the old headings, in their order, of tables whose columns have moved

    @classmethod
    def of(cls, edits: Mapping[Element, Rename], tables: list[list[str]]) -> Renaming:
        """The rules that make these edits, each under the coarsest key at which all elements agree."""
        tree_keys = _Keys()
        rules: dict[str, Rename | None] = {}
        pending = [(tree_keys.of(element), edit) for element, edit in edits.items()]
        while pending:
            groups = defaultdict(list)
            for keys, edit in pending:
                if (key := next(keys, None)) is not None:
                    groups[key].append((keys, edit))
            pending = []
            for key, members in groups.items():
                if len({edit for _, edit in members}) > 1:
                    rules[f"{key:x}"] = None
                    pending += members
                elif members[0][1] != UNCHANGED:
                    rules[f"{key:x}"] = members[0][1]
        return cls(rules, tables)

    @classmethod
    def of_all(cls, renamings: Iterable[Renaming]) -> Renaming:
        """Later pages add to earlier ones."""
        edits: dict[str, Rename | None] = {}
        tables: list[list[str]] = []
        for renaming in renamings:
            edits |= renaming.edits
            tables += [table for table in renaming.tables if table not in tables]
        return cls(edits, tables)

    def edits_for(self, root: Element) -> dict[Element, Rename]:
        """For a page whose columns are already in their old order."""
        keys = _Keys()
        edits = {}
        by_style = cache(lambda tag, classes: self._edit_at(_style_key(tag, classes)))
        for element in root.iter(etree.Element):
            edit = by_style(element.tag, element.get("class", "")) or self._first_edit(keys.of(element))
            if edit is not UNCHANGED and not _is_out_of_use(element):
                edits[element] = edit
        return edits

    def _edit_at(self, key: int) -> Rename | None:
        return self.edits.get(f"{key:x}", UNCHANGED)

    def _first_edit(self, keys: Iterable[int]) -> Rename:
        return next((edit for key in keys if (edit := self._edit_at(key))), UNCHANGED)


def _is_out_of_use(element: Element) -> bool:
    """Whether it is a disabled link, holds nothing but one, or is a hidden text in front of its visible like."""
    link = element[0] if len(element) == 1 and element.tag != "a" else element
    if link.tag == "a" and is_disabled(link):
        return True
    twin = element.getnext() if not len(element) and is_unseen(element) else None
    return (
        twin is not None
        and (twin.tag, twin.get("class")) == (element.tag, element.get("class"))
        and not is_unseen(twin)
    )


def as_far_as_spelled(
    edits: Mapping[Element, Rename], root: Element, spelled: Collection[str]
) -> dict[Element, Rename]:
    """The edits without the names that no query has, and without the wrappers around what no query names."""

    @cache
    def is_spelled(*names: str) -> bool:
        return any(word in spelled for name in names for word in (*name.split(), *words(name)))

    on_the_way = _on_the_way_to_spelled(edits, root, is_spelled)
    return {
        element: _spelled_part(edit, element, is_spelled)
        for element, edit in edits.items()
        if _holder(element, edit) in on_the_way or edit.copies or _has_spelled_wrapper(edit, is_spelled)
    }


def _holder(element: Element, edit: Rename) -> Element:
    """The text of a span that is taken away becomes its parent's."""
    return element.getparent() if edit.unwrap and not len(element) else element


def _on_the_way_to_spelled(edits: Mapping[Element, Rename], root: Element, is_spelled: _NameTest) -> set[Element]:
    """The elements of which a query has an old or a new name, and their ancestors."""
    found: set[Element] = set()
    for element in root.iter(etree.Element):
        edit = edits.get(element, UNCHANGED)
        tags = {element.tag, edit.tag} - ANY_BOX
        if is_spelled(*tags, element.get("class", ""), element.get("id", ""), *_values(edit.attributes)):
            found.update((element, *element.iterancestors()))
    return found


def _has_spelled_wrapper(edit: Rename, is_spelled: _NameTest) -> bool:
    return any(is_spelled(tag, *_values(attributes)) for tag, attributes in filter(None, (*edit.wrappers, edit.span)))


def _spelled_part(edit: Rename, element: Element, is_spelled: _NameTest) -> Rename:
    return replace(
        edit,
        tag=edit.tag if is_spelled(edit.tag, element.tag) else "",
        attributes=tuple((name, old) for name, old in edit.attributes if is_spelled(old, element.get(name, ""))),
        copies=tuple((old, new) for old, new in edit.copies if is_spelled(old)),
    )


def _values(attributes: Iterable[tuple[str, str]]) -> Iterable[str]:
    return dict(attributes).values()


def rename(edits: Mapping[Element, Rename], keeps_classes: bool) -> None:
    """Edit a tree in place. With `keeps_classes`, the new class names stay beside the old ones."""
    wrappers = _add_wrappers(edits)
    page_tags = {element: element.tag for element, edit in edits.items() if edit.tag}
    for element, edit in edits.items():
        if edit.copies:
            _copy_attributes(element, edit)
        _set_attributes(element, edit, keeps_classes)
        if edit.span:
            _put_text_in(edit.span, element)
        if edit.tag or edit.unwrap:
            _reshape(element, edit)
    _undo_unwritable(wrappers, page_tags)


def _put_text_in(span: Tag, element: Element) -> None:
    inner = element.makeelement(span[0], dict(span[1]))
    if element.text and not len(element) and can_hold(element.tag, inner) and element.tag not in CONTROLS:
        inner.text, element.text = settable(element.text), None
        element.append(inner)


def _copy_attributes(element: Element, edit: Rename) -> None:
    for old, new in edit.copies:
        if new in element.attrib and not is_sent(element, old):
            element.set(old, settable(element.get(new)))


def _set_attributes(element: Element, edit: Rename, keeps_classes: bool) -> None:
    for name, value in edit.attributes:
        if is_sent(element, name):
            continue
        if name == "class" and keeps_classes:
            value = _both(value, element.get(name, ""))
        if value:
            element.set(name, settable(value))
        else:
            element.attrib.pop(name, None)


def _reshape(element: Element, edit: Rename) -> None:
    """Give an element its old tag, or take it from around its content. A form's controls stay."""
    if element.tag in CONTROLS:
        return
    if is_settable(edit.tag) and edit.tag not in CONTROLS:
        element.tag = edit.tag
    if (
        edit.unwrap
        and element.getparent() is not None
        and all(can_hold(element.getparent().tag, child) for child in element)
    ):
        take_out(element, keep_content=True)


def _undo_unwritable(wrappers: list[Element], page_tags: dict[Element, str]) -> None:
    """One edit that HTML cannot express, such as a <p> around a <div>, must not cost the page all the others."""
    for wrapper in wrappers:
        if not is_writable(wrapper):
            take_out(wrapper, keep_content=True)
    for element, tag in page_tags.items():
        if is_settable(tag) and not is_writable(element):
            element.tag = tag


@lru_cache(maxsize=8192)
def _both(old: str, new: str) -> str:
    return " ".join(dict.fromkeys([*old.split(), *new.split()]))


def _add_wrappers(edits: Mapping[Element, Rename]) -> list[Element]:
    parents = {element.getparent() for element, edit in edits.items() if edit.wrappers}
    return [wrapper for parent in parents for wrapper in _wrap_children(parent, edits)]


def _wrap_children(parent: Element, edits: Mapping[Element, Rename]) -> list[Element]:
    """Returns the new wrappers. Neighbours share theirs, up to where a record starts that had its own."""
    made: list[Element] = []
    previous = UNCHANGED
    held: set[tuple[str, str]] = set()  # the tags and classes in the last wrapper
    for child in elements_in(parent):
        edit, style = edits.get(child, UNCHANGED), (child.tag, child.get("class"))
        if edit.wrappers:
            starts_record = edit.wraps_each and style in held
            if edit.wrappers != previous.wrappers or starts_record:
                made += _wrappers_before(child, edit)
                held = set()
            made[-1].append(child)
            held.add(style)
        previous = edit
    return made


def _wrappers_before(element: Element, edit: Rename) -> list[Element]:
    """Put an edit's wrappers, still empty and one in the other, before an element."""
    wrappers = [element.makeelement(settable_tag(tag), dict(attributes)) for tag, attributes in edit.wrappers]
    element.addprevious(wrappers[0])
    for outer, inner in pairwise(wrappers):
        outer.append(inner)
    return wrappers
