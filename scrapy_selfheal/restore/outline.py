"""The outline of some pages: their trees laid over each other, with what is known of each kind of element."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from ..page.columns import headings_of
from ..page.markup import elements_in, is_settable
from ..page.renaming import ANY_BOX, without_serials
from ..page.text import as_label, collapse, shape
from ..page.tree import NOT_TEXT, Element, element_of
from ..reads.evaluator import is_node
from ..reads.model import Read
from ..reads.replay import Replay
from ..reads.syntax import literals_of, spells_tag

NAMES = ("class", "id")
_MOST_TOLD_APART = 12  # like siblings that are told apart by their id or their position
_SMALL = 8  # elements in a sibling whose position may give it its meaning
_PATH_DEPTH = 5  # levels below an element whose tags describe its structure
_LONGEST_START = 80  # characters of a sibling's text that are looked at for a caption
_LONGEST_CAPTION = 40
_LONGEST_TEXT = 200  # characters by which texts are told apart
_FURTHEST_POSITION = 20  # siblings that are further from either end all count as there
SPANS = frozenset({"span", "b", "strong", "i", "em", "small", "font"})
_SHORTEST_PART = 4  # characters of a string that a query looks for within a name
MANY_ELEMENTS = 5  # of one node, from which it is repeated mark-up and no single element
SHAPE_LENGTH = 6  # the start of a text's shape tells its kind

_Style = tuple[str, str]  # a tag and its class names
_Key = tuple[str, str, str, int]  # a style, an id, and a position among the siblings that have both


class OutlineNode:
    """The elements that have the same names at the same place."""

    def __init__(self, style: _Style, parent: OutlineNode | None) -> None:
        self.tag, self.parent = style[0], parent
        self.children: dict[_Key, OutlineNode] = {}
        self.elements: list[Element] = []
        self.place: int = hash((parent.place, style)) if parent else 0  # the same for siblings that are told apart
        self.taken_by: set[int] = set()  # the keys of the reads that gave them
        self.asked: set[str] = set()  # those of their names by which the spider finds them, or something in them
        self.is_wanted = False  # the spider takes them, or something in them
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

    @cached_property
    def names(self) -> frozenset[str]:
        """Their tag, class names and ids."""
        values = (value for name in NAMES for value in self.attributes.get(name, ()))
        return frozenset([self.tag]).union(*map(str.split, values))

    @cached_property
    def inner_span(self) -> OutlineNode | None:
        """The one plain element around all their text, if they have no more than that."""
        only = next(iter(self.children.values())) if len(self.children) == 1 and not self.texts else None
        return only if only and only.is_text and only.tag in SPANS and not only.repeats else None

    @property
    def is_text(self) -> bool:
        """Whether they hold a text, and no element."""
        return bool(self.texts) and not self.children

    def ancestors(self) -> Iterator[OutlineNode]:
        """From the innermost."""
        node = self
        while node.parent:
            yield (node := node.parent)

    def is_related_to(self, other: OutlineNode) -> bool:
        """Whether one of the two holds the other, or is it."""
        return self is other or self in other.ancestors() or other in self.ancestors()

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
    """The trees of some pages as one tree, with a node for each kind of element."""

    def __init__(self, roots: Iterable[Element], reads: Sequence[Read] = (), words: Collection[str] = ()) -> None:
        """`reads` are those that a callback made on the pages. Without any, the `words` of its code stand in."""
        self.node_of: dict[Element, OutlineNode] = {}
        self.literals = _with_their_words(chain.from_iterable(map(literals_of, reads)) if reads else words)
        self.root = OutlineNode(("html", ""), None)
        self.tables: list[list[str]] = []  # rows of headings
        for root in roots:
            self._add(root)
            self.tables += [row for row in map(headings_of, root.iter("table")) if row and row not in self.tables]
        self.nodes = list(self.root.walk())
        self.classes = {name for node in self.nodes for name in node.classes}
        self.ids = {without_serials(value) for node in self.nodes for value in node.attributes.get("id", ())}
        self._sum_up()
        self._note_reads(reads)
        self._note_words(() if reads else words)

    @property
    def pages(self) -> int:
        return len(self.root.elements)

    def has_passed_over(self, element: Element) -> bool:
        """Whether these pages had the like of another page's element just where it stands, and no read took from it."""
        old_classes = self._idle_places.get(_named_path(element))
        if old_classes is None:
            return False
        # A box that has lost its name has the path of any nameless one beside it.
        classes = {name for inner in element.iterdescendants("*") for name in _style(inner)[1].split()}
        return not classes or not old_classes.isdisjoint(classes)

    @cached_property
    def _idle_places(self) -> dict[int, set[str]]:
        """By the named path of elements that no read took from, the class names inside them."""
        used = [node for node in self.nodes if node.is_wanted or any(outer.taken_by for outer in node.ancestors())]
        classes: dict[int, set[str]] = defaultdict(set)
        for node in self.nodes:
            classes[_named_path(node.elements[0])] |= node.inner_classes
        return {path: classes[path] for path in classes.keys() - _named_paths(used)}

    def _note_reads(self, reads: Sequence[Read]) -> None:
        replays = [Replay.of(reads, root) for root in self.root.elements]
        for read in reads:
            results = (result for replay in replays for result in replay[read.key].taken if is_node(result))
            taken = set(filter(None, map(self.node_of.get, map(element_of, results))))
            for node in taken:
                node.taken_by.add(read.key)
            for node in taken.union(*(node.ancestors() for node in taken)):
                node.is_wanted = True
                node.asked |= _asked_by(read, node)

    def _note_words(self, words: Collection[str]) -> None:
        for node in self.nodes if words else ():
            node.asked = set(node.names - {node.tag}).intersection(words)
            for holder in (node, *node.ancestors()) if node.asked else ():
                holder.is_wanted = True

    def _add(self, root: Element) -> None:
        pending = [(root, self.root)]
        while pending:
            element, node = pending.pop()
            node.elements.append(element)
            self.node_of[element] = node
            _describe(element, node)
            if children := elements_in(element):
                pending += _place_children(children, node)

    def _sum_up(self) -> None:
        """Give each node what is known of all that is in it."""
        levels: dict[OutlineNode, list[set[int]]] = {}
        for node in reversed(self.nodes):
            by_depth: list[set[int]] = [set() for _ in range(_PATH_DEPTH)]
            for child in node.children.values():
                node.content |= child.content
                node.shapes |= child.shapes
                node.size += child.size
                by_depth[0].add(hash((child.tag, bool(child.texts))))
                for depth, paths in enumerate(levels.pop(child)[:-1], 1):
                    by_depth[depth].update(hash((child.tag, path)) for path in paths)
            levels[node], node.paths = by_depth, set().union(*by_depth)


def _named_paths(nodes: Iterable[OutlineNode]) -> set[int]:
    return {_named_path(node.elements[0]) for node in nodes}


def _named_path(element: Element) -> int:
    steps = (element, *element.iterancestors())
    return hash(tuple((_style(step), without_serials(step.get("id", ""))) for step in steps))


def _asked_by(read: Read, node: OutlineNode) -> set[str]:
    """The names of a node that a query spells out, in full or in part."""
    words = _with_their_words(literals_of(read))
    tests_parts = "' '" not in read.xpath  # as CSS has it, a class name stands between blanks
    parts = [word for word in words if tests_parts and len(word) >= _SHORTEST_PART]
    asked = {name for name in node.names - {node.tag} if name in words or any(part in name for part in parts)}
    return asked | _tag_asked_by(read, node)


def _tag_asked_by(read: Read, node: OutlineNode) -> set[str]:
    return {node.tag} if node.tag not in ANY_BOX and spells_tag(read.xpath, node.tag) else set()


def _with_their_words(texts: Iterable[str]) -> set[str]:
    return {part for text in texts for part in (text.strip(), *text.split())}


def _place_children(children: list[Element], parent: OutlineNode) -> Iterator[tuple[Element, OutlineNode]]:
    """Each child of an element with its node, which learns of its position and its neighbours."""
    styles = [_style(child) for child in children]
    tags = ["", *(tag for tag, _ in styles), ""]
    alike = Counter(styles)
    for n, (child, key) in enumerate(zip(children, _keys(children, styles, alike), strict=True)):
        node = parent.children.get(key) or parent.children.setdefault(key, OutlineNode(styles[n], parent))
        node.repeats |= alike[styles[n]] > 1
        node.setting |= {
            ("nth", min(n, _FURTHEST_POSITION)),
            ("last", min(len(children) - n, _FURTHEST_POSITION)),
            ("<", tags[n]),
            (">", tags[n + 2]),
        }
        if n and len(caption := as_label(_start_of(children[n - 1]))) < _LONGEST_CAPTION:
            node.captions[caption] += 1
        yield child, node


def _keys(children: list[Element], styles: list[_Style], alike: Counter[_Style]) -> Iterator[_Key]:
    """Siblings with one key are of one kind. A few like ones are told apart, and many are a list."""
    seen: defaultdict[tuple[str, str, str], int] = defaultdict(int)
    for child, (tag, classes) in zip(children, styles, strict=True):
        is_few = alike[tag, classes] <= _MOST_TOLD_APART
        named = (tag, classes, without_serials(child.get("id", "")) if is_few or not classes else "")
        yield (*named, seen[named] if is_few and _has_a_place(child, classes) else 0)
        seen[named] += 1


def _has_a_place(element: Element, classes: str) -> bool:
    """Whether an element's position among like siblings may give it its meaning."""
    if element.tag in ("tr", "li"):
        return False
    return element.tag in ("td", "th", "dd") or not classes or _is_small(element)


def _style(element: Element) -> _Style:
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
        node.texts[text[:_LONGEST_TEXT]] += 1
        node.content.add(hash(text))
        node.shapes.add(shape(text)[:SHAPE_LENGTH])
    for name, value in element.items():
        node.setting.add(("@", name, len(value.split()) if name == "class" else 0))
        if name not in NAMES:
            node.content.add(hash(value))
