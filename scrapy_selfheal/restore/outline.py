"""The outline of some pages: their trees laid over each other, with what is known of each kind of element."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from ..page.columns import headings_of
from ..page.markup import elements_in, is_settable
from ..page.renaming import without_serials
from ..page.text import as_label, collapse, shape
from ..page.tree import NOT_TEXT, Element

NAMES = ("class", "id")
_MOST_TOLD_APART = 12  # like siblings that are told apart by their id or their position
_SMALL = 8  # elements in a sibling whose position may give it its meaning
_PATH_DEPTH = 5
_LONGEST_START = 80


class OutlineNode:
    """The elements that have the same names at the same place."""

    def __init__(self, tag: str, parent: OutlineNode | None) -> None:
        self.tag, self.parent = tag, parent
        self.children: dict[tuple[str, str, str, int], OutlineNode] = {}
        self.elements: list[Element] = []
        self.repeats = False  # some parent has several
        self.texts: Counter[str] = Counter()  # their own
        self.captions: Counter[str] = Counter()  # the text of the sibling before
        self.setting: set[object] = set()  # their position, neighbours and kinds of attribute
        # Of the elements and all that is in them:
        self.content: set[int] = set()
        self.shapes: set[str] = set()
        self.paths: set[int] = set()
        self.size = 1

    @cached_property
    def inner_classes(self) -> frozenset[str]:
        return frozenset(name for child in self.children.values() for name in (*child.classes, *child.inner_classes))

    @cached_property
    def attributes(self) -> dict[str, set[str]]:
        values: dict[str, set[str]] = {}
        for element in self.elements:
            for name, value in element.items():
                if is_settable(name):
                    values.setdefault(name, set()).add(value)
        return values

    @cached_property
    def classes(self) -> list[str]:
        return without_serials(self.elements[0].get("class", "")).split()

    @cached_property
    def id(self) -> str:
        ids = {without_serials(element.get("id", "")) for element in self.elements}
        return ids.pop() if len(ids) == 1 else ""

    def walk(self) -> Iterator[OutlineNode]:
        """Itself and its descendants, each before its children."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children.values())


def constant(texts: Counter[str]) -> str:
    """The one text that several elements all had, or ''."""
    return next(iter(texts)) if len(texts) == 1 and texts.total() > 1 else ""


class Outline:
    def __init__(self, roots: Iterable[Element]) -> None:
        self.root = OutlineNode("html", None)
        self.tables: list[list[str]] = []  # rows of headings
        for root in roots:
            self._add(root)
            self.tables += [row for row in map(headings_of, root.iter("table")) if row and row not in self.tables]
        self.nodes = list(self.root.walk())
        self.classes = {name for node in self.nodes for name in node.classes}
        self.ids = {without_serials(value) for node in self.nodes for value in node.attributes.get("id", ())}
        self._sum_up()

    def _add(self, root: Element) -> None:
        pending = [(root, self.root)]
        while pending:
            element, node = pending.pop()
            node.elements.append(element)
            _describe(element, node)
            if not (children := elements_in(element)):
                continue
            styles = [_style(child) for child in children]
            tags = ["", *(style[0] for style in styles), ""]
            alike, used = Counter(styles), set()
            seen: defaultdict[tuple[str, str, str], int] = defaultdict(int)
            for n, (child, style) in enumerate(zip(children, styles, strict=True)):
                is_few = alike[style] <= _MOST_TOLD_APART
                named = (*style, without_serials(child.get("id", "")) if is_few or not style[1] else "")
                is_placed = is_few and (child.tag in ("td", "th", "dd") or not style[1] or _is_small(child))
                key = (*named, seen[named] if is_placed and child.tag not in ("tr", "li") else 0)
                seen[named] += 1
                inner = node.children.get(key) or node.children.setdefault(key, OutlineNode(child.tag, node))
                inner.repeats |= key in used or alike[style] > 1
                used.add(key)
                before, after = tags[n], tags[n + 2]
                inner.setting |= {
                    ("nth", min(n, 20)),
                    ("last", min(len(children) - n, 20)),
                    ("<", before),
                    (">", after),
                }
                if n and len(caption := as_label(_start_of(children[n - 1]))) < 40:
                    inner.captions[caption] += 1
                pending.append((child, inner))

    def _sum_up(self) -> None:
        levels: dict[OutlineNode, list[set[int]]] = {}
        for node in reversed(self.nodes):
            own: list[set[int]] = [set() for _ in range(_PATH_DEPTH)]
            for child in node.children.values():
                node.content |= child.content
                node.shapes |= child.shapes
                node.size += child.size
                own[0].add(hash((child.tag, bool(child.texts))))
                for depth, paths in enumerate(levels.pop(child)[:-1], 1):
                    own[depth].update(hash((child.tag, path)) for path in paths)
            levels[node], node.paths = own, set().union(*own)


def _style(element: Element) -> tuple[str, str]:
    return element.tag, "" if element.tag == "body" else without_serials(element.get("class", ""))


def _start_of(element: Element) -> str:
    text = ""
    for part in element.itertext():
        if len(text := text + part) >= _LONGEST_START:
            break
    return text[:_LONGEST_START].strip()


def _is_small(element: Element) -> bool:
    return len(element) < _SMALL and sum(1 for _ in element.iter()) <= _SMALL


def _describe(element: Element, node: OutlineNode) -> None:
    parts = [] if element.tag in NOT_TEXT else [element.text or "", *[child.tail or "" for child in element]]
    if text := collapse("".join(parts)):
        node.texts[text[:200]] += 1
        node.content.add(hash(text))
        node.shapes.add(shape(text)[:6])
    for name, value in element.items():
        node.setting.add(("@", name, len(value.split()) if name == "class" else 0))
        if name not in NAMES:
            node.content.add(hash(value))
