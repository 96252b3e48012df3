"""The edits that give a changed layout its old names again. They hold no text of any record, and are stored."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache

from lxml import etree
from msgspec import Struct

from .controls import CONTROLS, is_disabled, is_sent
from .markup import can_hold, elements_in, is_settable, is_writable, settable, settable_tag, take_out
from .text import collapse, digest, words
from .tree import Element

_SERIAL = re.compile(r"(?<=[-_])\d{3,}\b")


class Rename(Struct, frozen=True, omit_defaults=True):
    """What is done to one element."""

    tag: str = ""
    attributes: tuple[tuple[str, str], ...] = ()  # the old value of each; '' if it had none
    copies: tuple[tuple[str, str], ...] = ()  # an attribute's old name, and its new one
    unwrap: bool = False  # it has been put around its content
    wrappers: tuple[tuple[str, tuple[tuple[str, str], ...]], ...] = ()  # dropped from around it, the outermost first
    wraps_each: bool = False  # each record had such wrappers of its own


UNCHANGED = Rename()


@lru_cache(maxsize=8192)
def without_serials(name: str) -> str:
    """'post-2245 big' gives 'post- big': the number names a record, and not its place."""
    return _SERIAL.sub("", collapse(name))


def _keys(element: Element, paths: dict[Element, int]) -> Iterator[int]:
    """Ever finer ways to know an element again: by its class, its id, its path, and its position."""
    yield (style := _style_key(element.tag, element.get("class", "")))
    yield digest("#" + without_serials(element.get("id", "")), style)
    yield (path := _path(element, paths))
    positions = (sum(1 for _ in step.itersiblings(step.tag, preceding=True)) for step in _last_steps(element))
    yield digest(str(list(positions)), path)


@lru_cache(maxsize=8192)
def _style_key(tag: str, classes: str) -> int:
    return digest(f"{tag}.{without_serials(classes)}")


def _last_steps(element: Element) -> list[Element]:
    is_cell = element.tag in ("td", "th") or element.getparent() is None
    return [element] if is_cell else [element, element.getparent()]


def _path(element: Element, paths: dict[Element, int]) -> int:
    way = []
    while element is not None and element not in paths:
        way.append(element)
        element = element.getparent()
    path = paths.get(element, 1)
    for step in reversed(way):
        style = step.tag if step.tag in ("html", "body") else f"{step.tag}.{without_serials(step.get('class', ''))}"
        path = paths[step] = digest(style, path)
    return path


class Renaming(Struct, frozen=True, omit_defaults=True):
    edits: dict[str, Rename | None] = {}  # by an element's key; None where a finer key decides
    tables: list[list[str]] = []  # the old headings, in their order, of tables whose columns have moved

    @classmethod
    def of(cls, edits: Mapping[Element, Rename], tables: list[list[str]]) -> Renaming:
        """The rules that make these edits, each under the coarsest key at which all elements agree."""
        paths: dict[Element, int] = {}
        rules: dict[str, Rename | None] = {}
        pending = [(_keys(element, paths), edit) for element, edit in edits.items()]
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
        paths: dict[Element, int] = {}
        edits = {}
        by_style = cache(lambda tag, classes: self.edits.get(f"{_style_key(tag, classes):x}", UNCHANGED))
        for element in root.iter(etree.Element):
            edit = by_style(element.tag, element.get("class", ""))
            if edit is None:
                finer = (self.edits.get(f"{key:x}", UNCHANGED) for key in _keys(element, paths))
                edit = next((own for own in finer if own is not None), UNCHANGED)
            if edit is not UNCHANGED and not _is_dead_link(element):
                edits[element] = edit
        return edits


def _is_dead_link(element: Element) -> bool:
    """Whether it is a disabled link, or holds nothing but one."""
    link = element[0] if len(element) == 1 and element.tag != "a" else element
    return link.tag == "a" and is_disabled(link)


def as_far_as_spelled(
    edits: Mapping[Element, Rename], root: Element, spelled: Collection[str]
) -> dict[Element, Rename]:
    """The edits without the names that no query has, and without the wrappers around what no query names."""

    @cache
    def is_spelled(*names: str) -> bool:
        return any(word in spelled for name in names for word in (*name.split(), *words(name)))

    on_the_way: set[Element] = set()
    for element in root.iter(etree.Element):
        edit = edits.get(element, UNCHANGED)
        if is_spelled(
            element.tag, edit.tag, element.get("class", ""), element.get("id", ""), *_values(edit.attributes)
        ):
            on_the_way.update((element, *element.iterancestors()))
    return {
        element: Rename(
            edit.tag if is_spelled(edit.tag, element.tag) else "",
            tuple((name, old) for name, old in edit.attributes if is_spelled(old, element.get(name, ""))),
            tuple((old, new) for old, new in edit.copies if is_spelled(old)),
            edit.unwrap,
            edit.wrappers,
            edit.wraps_each,
        )
        for element, edit in edits.items()
        if element in on_the_way or edit.copies or any(is_spelled(tag, *_values(own)) for tag, own in edit.wrappers)
    }


def _values(attributes: Iterable[tuple[str, str]]) -> Iterable[str]:
    return dict(attributes).values()


def rename(edits: Mapping[Element, Rename], keeps_classes: bool) -> None:
    """Edit a tree in place. With `keeps_classes`, the new class names stay beside the old ones."""
    parents = {element.getparent() for element, edit in edits.items() if edit.wrappers}
    wrappers = [wrapper for parent in parents for wrapper in _wrap_children(parent, edits)]
    own_tags = {element: element.tag for element, edit in edits.items() if edit.tag}
    for element, edit in edits.items():
        for old, new in edit.copies:
            if new in element.attrib and not is_sent(element, old):
                element.set(old, settable(element.get(new)))
        for name, value in edit.attributes:
            if is_sent(element, name):
                continue
            if name == "class" and keeps_classes:
                value = _both(value, element.get(name, ""))
            if value:
                element.set(name, settable(value))
            else:
                element.attrib.pop(name, None)
        if element.tag in CONTROLS:
            continue
        if edit.tag and is_settable(edit.tag) and edit.tag not in CONTROLS:
            element.tag = edit.tag
        if edit.unwrap and all(can_hold(element.getparent().tag, child) for child in element):
            take_out(element, keep_content=True)
    # One edit that HTML cannot express, such as a <p> around a <div>, must not cost the page all the others.
    for wrapper in wrappers:
        if not is_writable(wrapper):
            take_out(wrapper, keep_content=True)
    for element, tag in own_tags.items():
        if is_settable(tag) and not is_writable(element):
            element.tag = tag


@lru_cache(maxsize=8192)
def _both(old: str, new: str) -> str:
    return " ".join(dict.fromkeys([*old.split(), *new.split()]))


def _wrap_children(parent: Element, edits: Mapping[Element, Rename]) -> Iterator[Element]:
    """Yields each new wrapper."""
    inner, wrappers, held = None, UNCHANGED.wrappers, set[tuple[str, str]]()
    for child in elements_in(parent):
        edit, style = edits.get(child, UNCHANGED), (child.tag, child.get("class"))
        if edit.wrappers and (edit.wrappers != wrappers or (edit.wraps_each and style in held)):
            inner, held = None, set()
            for tag, attributes in edit.wrappers:
                wrapper = parent.makeelement(settable_tag(tag), dict(attributes))
                (child.addprevious if inner is None else inner.append)(wrapper)
                inner = wrapper
                yield wrapper
        wrappers = edit.wrappers
        if wrappers and inner is not None:
            inner.append(child)
            held.add(style)
