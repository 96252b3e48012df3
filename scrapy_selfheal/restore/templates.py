"""Cuts old pages down to the mark-up that a callback's reads need.

Names and texts are kept only as far as a query spells them out, so a template can hold no old value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

from lxml import etree

from ..page.markup import insert, settable, settable_tag
from ..page.text import collapse, spread
from ..page.tree import FRAME, NAMING_ATTRIBUTES, Element, Source, element_of
from ..reads.evaluator import attribute_name, is_attribute
from ..reads.model import Read
from ..reads.syntax import attributes_named, literals_of
from .plan import Node, Plan, Target
from .reading import PageReader, Scopes, common_holder, holders_of, without_blanks

_TRIED_RECORDS = 40  # of one page
_ANY_TEXT = "-"  # where a query only asks for some text
_SEVERAL = 0.01  # how much fuller a record is for a read that gives several results in it
OTHER_CLASSES = "_"  # stands for an element's class names that no query spells out


class _Piece(NamedTuple):
    """An element, the text at its start, or the text after it."""

    element: Element
    part: str = ""  # '', 'text' or 'tail'


def templates_for(plan: Plan, roots: Sequence[Element], repeats: Callable[[int], bool]) -> dict[int, Node]:
    """By a read of the whole page, the template for it and for all that is read in its results."""
    wanted = [*(target.read for target in plan.targets), *plan.containers]
    readers = [PageReader(plan, root) for root in roots]
    templates = {}
    for top in dict.fromkeys(plan.chain(key)[0] for key in wanted):
        keys = plan.chains(key for key in wanted if plan.chain(key)[0] == top)
        if template := _Cutter(plan, keys, *_fullest_page(readers, keys), repeats).template():
            templates[top] = template
    return templates


def template_of(plan: Plan, keys: list[int], root: Element, scopes: Scopes) -> Node | None:
    """For some reads as they give the results in `scopes` on one page. Only a target's members are repeated."""
    return _Cutter(plan, keys, root, scopes, lambda _: False).template()


def _fullest_page(readers: Sequence[PageReader], keys: list[int]) -> tuple[Element, Scopes]:
    """The old page, and the record on it, in which most of some reads give something."""
    options = [(reader, _fullest_record(reader, keys)) for reader in readers]
    reader, scopes = max(options, key=lambda option: _fullness(option[0], option[1], keys))
    return reader.root, scopes


def _fullest_record(reader: PageReader, keys: list[int]) -> Scopes:
    scopes: Scopes = {}
    for loop in (key for group in reader.plan.groups for key in group.records if key in keys):
        records = spread(reader.scopes([loop]), _TRIED_RECORDS)
        scopes = max(records, key=lambda record: _fullness(reader, record, keys), default={}) | scopes
    return scopes


def _fullness(reader: PageReader, scopes: Scopes, keys: list[int]) -> float:
    sizes = (len(reader.filled(key, scopes)) for key in keys)
    return sum(min(size, 1 + _SEVERAL) for size in sizes)


def _piece(result: Source) -> _Piece:
    if not isinstance(result, str) or is_attribute(result):
        return _Piece(element_of(result))
    text: Source = result
    return _Piece(text.getparent(), "tail" if text.is_tail else "text")


def _pieces_in(element: Element) -> Iterator[_Piece]:
    if element.text:
        yield _Piece(element, "text")
    for child in element:
        if isinstance(child.tag, str):
            yield _Piece(child)
        if child.tail:
            yield _Piece(child, "tail")


def _with_content(pieces: Iterable[_Piece]) -> set[_Piece]:
    whole = set(pieces)
    for element in [piece.element for piece in whole if not piece.part]:
        whole.update(piece for inner in element.iter(etree.Element) for piece in _pieces_in(inner))
    return whole


def _fewest(pieces: list[_Piece], is_enough: Callable[[list[_Piece]], bool]) -> list[_Piece]:
    """Drop as many as can be done without, in ever smaller runs."""
    size = len(pieces)
    while size:
        start = 0
        while start < len(pieces):
            rest = pieces[:start] + pieces[start + size :]
            pieces, start = (rest, start) if is_enough(rest) else (pieces, start + size)
        size = min(size // 2, len(pieces))
    return pieces


def _around(holder: Element, kept: Collection[_Piece], holders: Collection[Element]) -> Iterator[_Piece]:
    """The pieces in an element around a result that are not kept yet."""
    for piece in _pieces_in(holder):
        if piece not in kept:
            yield piece
        elif not piece.part and piece.element not in holders:
            # A caption may have been kept, without its text, for the read around this one.
            yield from (inner for inner in _pieces_in(piece.element) if inner not in kept)


class _Spelling:
    """Reduces texts and attributes to what some queries spell out."""

    def __init__(self, reads: Sequence[Read]) -> None:
        self._literals = {text.strip() for read in reads for text in literals_of(read)}
        self._words = {word for text in self._literals for word in text.split()}
        self._tested = {name for read in reads for name in attributes_named(read.xpath)} | {"class"}

    def text(self, text: str) -> str:
        if not text.strip():
            return " "
        if text.strip() in self._literals:
            return text
        parts = [part for part in self._spelled(collapse(text)) if len(part) > 1 or not part.isalnum()]
        return " ".join(parts) or _ANY_TEXT

    def attributes(self, element: Element) -> dict[str, str]:
        kept = {}
        for name, value in element.items():
            if name in self._tested and (reduced := self._value(name, value)) is not None:
                kept[name] = reduced
        return kept

    def _value(self, name: str, value: str) -> str | None:
        if value.strip() in self._literals:
            return value
        if name == "class":
            return self._classes(value.split())
        if name in NAMING_ATTRIBUTES and self._spelled(value):
            return re.sub(r"\d+", "0", value)
        return "".join(self._spelled(value))

    def _classes(self, names: list[str]) -> str | None:
        spelled = [name for name in names if any(word in name for word in self._words)]
        if not spelled:
            return None
        return " ".join(spelled if spelled == names else [*spelled, OTHER_CLASSES])

    def _spelled(self, text: str) -> list[str]:
        """The parts of a text that the queries spell out, in their order."""
        lowered = text.lower()
        spans = sorted((lowered.find(word.lower()), -len(word)) for word in self._literals if word.lower() in lowered)
        parts, end = [], 0
        for start, size in spans:
            if start >= end:
                parts.append(text[start : (end := start - size)])
        return parts


class _BarePage:
    """A copy of some pieces of a page. Of its values, only those of some results are left."""

    def __init__(self, spelling: _Spelling, results: Iterable[Source], wholes: Collection[Element]) -> None:
        """`wholes` are the elements of which all the text is taken."""
        self._spelling, self._wholes = spelling, wholes
        self._values = {(_piece(result), attribute_name(result)) for result in results}

    def copies(self, root: Element, kept: Collection[_Piece]) -> dict[Element, Element]:
        """By each kept element, its copy."""
        copies = {root: deepcopy(root.makeelement("html", self._spelling.attributes(root)))}  # a new document
        pending = [root]
        while pending:
            element = pending.pop()
            things: list[Element | str] = ["".join(element.itertext())] if element in self._wholes else []
            for piece in _pieces_in(element):
                if piece not in kept:
                    continue
                if piece.part:
                    things += [self._text(piece), etree.Comment("")]
                else:
                    copies[piece.element] = self._element(piece, copies[element])
                    things.append(copies[piece.element])
                    pending.append(piece.element)
            insert(copies[element], 0, things)
        return copies

    def _text(self, piece: _Piece) -> str:
        text: str = getattr(piece.element, piece.part)
        return text if (piece, "") in self._values else self._spelling.text(text)

    def _element(self, piece: _Piece, parent: Element) -> Element:
        values = {name: piece.element.get(name) for holder, name in self._values if name and holder == piece}
        copy = parent.makeelement(settable_tag(piece.element.tag), {})
        for name, value in (self._spelling.attributes(piece.element) | values).items():
            copy.set(name, settable(value))
        return copy


class _Cutter:
    """Makes the template for one read of the whole page, and for all that is read in its results."""

    def __init__(
        self, plan: Plan, keys: list[int], root: Element, scopes: Scopes, repeats: Callable[[int], bool]
    ) -> None:
        self._plan, self._keys, self._root, self._repeats = plan, keys, root, repeats
        self._reader, self._scopes = PageReader(plan, root), dict(scopes)
        self._spelling = _Spelling([plan.by_key[key] for key in keys])
        self._results: dict[int, list[Source]] = {}  # the ones that the template has
        self._needs: dict[int, set[_Piece]] = {}

    def template(self) -> Node | None:
        for key in self._keys:
            self._cut(key)
        if not self._needs:
            return None
        nodes = self._nodes()
        for key in sorted(self._needs, key=lambda key: -len(self._plan.chain(key))):
            if self._is_repeated(key):
                self._mark_repeat(key, nodes)
        return nodes[_Piece(self._root)]

    def _targets(self, key: int) -> dict[int, Target]:
        return {n: target for n, target in enumerate(self._plan.targets) if target.read == key}

    # What each read needs

    def _cut(self, key: int) -> None:
        outer = self._plan.by_key[key].scope
        if outer and outer not in self._needs:
            return
        results = self._choose_results(key)
        if not results:
            return
        self._results[key] = results
        holders = list(dict.fromkeys(holder for result in results for holder in holders_of(result)))
        kept = {*self._needs.get(outer, ()), *map(_piece, results), *map(_Piece, holders)}
        if (context := self._context(key, kept, holders)) is not None:
            self._needs[key] = kept | context

    def _choose_results(self, key: int) -> list[Source]:
        """All of a read's results if their positions count. Or else one, which is then the scope of inner reads."""
        if any(target.position is not None for target in self._targets(key).values()):
            return self._reader.all(key, self._scopes)
        results = self._reader.filled(key, self._scopes)[:_TRIED_RECORDS]
        if not results:
            return []
        if etree.iselement(results[0]):
            shared = self._around_other_values(key)
            self._scopes[key] = max(results, key=lambda result: (self._reads_served(key, result), result not in shared))
        else:
            self._scopes[key] = results[0]
        return [self._scopes[key]]

    def _around_other_values(self, key: int) -> set[Element]:
        """For a read that gives a list, the elements with other reads' texts. A node cannot be both one and many."""
        if all(target.member != key for target in self._plan.targets):
            return set()
        others = (other for other in self._keys if self._targets(other) and key not in self._plan.chain(other))
        results = (result for other in others for result in self._reader.filled(other, self._scopes))
        return {holder for result in results for holder in holders_of(result)}

    def _reads_served(self, key: int, result: Source) -> int:
        """How many reads give something inside one of a read's results."""
        inner = (other for other in self._keys if key in self._plan.chain(other))
        return sum(bool(self._reader.filled(other, self._scopes | {key: result})) for other in inner)

    def _context(self, key: int, kept: set[_Piece], holders: Sequence[Element]) -> set[_Piece] | None:
        """What else a read needs, such as a caption or the cells before its own. None if nothing is enough."""
        near = self._surroundings(key, kept, holders)
        if near is None:
            return None
        context: set[_Piece] = set()
        while near:  # level by level, keep the fewest pieces that are enough with all their content
            near = _fewest(near, lambda rest: self._gives(key, kept | context | _with_content(rest)))
            context.update(near)
            near = [inner for piece in near if not piece.part for inner in _pieces_in(piece.element)]
        return context if self._gives_nothing_else(key, kept | context) else None

    def _surroundings(self, key: int, kept: set[_Piece], holders: Sequence[Element]) -> list[_Piece] | None:
        """The pieces in ever wider elements around a read's results, as far out as it takes to give them."""
        near: list[_Piece] = []
        wider = iter(holders)
        while not self._gives(key, kept | _with_content(near)):
            if (holder := next(wider, None)) is None:
                return None
            near += _around(holder, kept, holders)
        return near

    def _gives(self, key: int, kept: Collection[_Piece]) -> bool:
        """Whether a read still gives its results on a page of nothing but these pieces."""
        given, wanted = self._tried(key, kept)
        return set(wanted) <= set(map(element_of, given))

    def _gives_nothing_else(self, key: int, kept: Collection[_Piece]) -> bool:
        """Whether a read gives just its results on a page of these pieces. Blanks count only among positions."""
        given, wanted = self._tried(key, kept)
        if len(wanted) == 1:
            given = without_blanks(given)
        return list(dict.fromkeys(map(element_of, given))) == list(dict.fromkeys(wanted))

    def _tried(self, key: int, kept: Collection[_Piece]) -> tuple[list[Source], list[Element]]:
        """What a read gives on a page of nothing but these pieces, and the elements there that it should give."""
        chain, results = self._plan.chain(key), self._results[key]
        wholes = set(filter(etree.iselement, results)) if self._targets(key) else set()
        page = _BarePage(self._spelling, (result for step in chain for result in self._results[step]), wholes)
        copies = page.copies(self._root, kept)
        scope = copies.get(self._scope_of(key))
        given = [] if scope is None else PageReader(self._plan, copies[self._root], as_used=False).results(key, scope)
        return given, [copies.get(element_of(result)) for result in results]

    def _scope_of(self, key: int) -> Element:
        outer = self._plan.by_key[key].scope
        return self._results[outer][0] if outer else self._root

    # The nodes

    def _nodes(self) -> dict[_Piece, Node]:
        nodes = {piece: self._node(piece) for piece in set().union(*self._needs.values())}
        for piece, node in nodes.items():
            if not piece.part:
                node.children = [nodes[inner] for inner in _pieces_in(piece.element) if inner in nodes]
        for key in self._needs:
            self._mark_results(key, nodes)
        return nodes

    def _node(self, piece: _Piece) -> Node:
        needs = frozenset(key for key, pieces in self._needs.items() if piece in pieces)
        if piece.part:
            return Node(text=self._spelling.text(getattr(piece.element, piece.part)), needs=needs)
        if self._is_surplus_member(piece.element, needs):
            return Node("span", needs=needs)
        return Node(piece.element.tag, self._spelling.attributes(piece.element), needs=needs)

    def _is_surplus_member(self, element: Element, needs: Collection[int]) -> bool:
        """Whether an element only wraps a text for the reads that need it, and a list would take it for a member."""
        if any(re.search(rf"\b{re.escape(element.tag)}\b", self._plan.by_key[key].xpath) for key in needs):
            return False
        lists = {target.member for target in self._plan.targets}.intersection(self._needs).difference(needs)
        return any(element in self._reader.results(key, self._scope_of(key)) for key in lists)

    def _mark_results(self, key: int, nodes: Mapping[_Piece, Node]) -> None:
        """Note on the nodes of a read's results which targets go there."""
        for position, result in enumerate(self._results[key]):
            node, name = nodes[_piece(result)], attribute_name(result)
            targets = [n for n, target in self._targets(key).items() if target.position in (None, position)]
            node.holds = [*node.holds, *((name, n) for n in targets)]
            if etree.iselement(result):
                node.gives = [*node.gives, key]
            elif not name:
                node.text = " " if len(self._results[key]) > 1 else ""  # a blank keeps the other positions

    # What is repeated

    def _is_repeated(self, key: int) -> bool:
        """Whether copies are made for a read: it gives the records, the outermost loop around them, or a list."""
        loops = [loop for group in self._plan.groups for loop in group.records]
        outermost = (next(step for step in self._plan.chain(loop) if self._repeats(step)) for loop in loops)
        return key in (*loops, *outermost, *(target.member for target in self._plan.targets))

    def _member(self, key: int) -> tuple[_Piece, bool]:
        """What the old page had one of for each of a read's results, and whether these are lines of one element."""
        result, scope = self._results[key][0], self._scope_of(key)
        piece, level = _piece(result), self._level_of_list(key)
        if level == 0 and piece.part:
            return piece, True
        member = holders_of(result)[level - 1 if level else 0]
        if member.tag in FRAME or member in holders_of(scope):
            return piece, bool(piece.part)
        return _Piece(member), False

    def _level_of_list(self, key: int) -> int | None:
        """How many elements above a read's result it meets its neighbour. None if it has none."""
        result = self._results[key][0]
        results = without_blanks(self._reader.results(key, self._scope_of(key)))
        pairs = [pair for pair in pairwise(results) if _piece(result) in map(_piece, pair)]
        shared = set(map(common_holder, pairs))
        return next((level for level, holder in enumerate(holders_of(result)) if holder in shared), None)

    def _mark_repeat(self, key: int, nodes: Mapping[_Piece, Node]) -> None:
        """Put the siblings that hold one result of a read, and all that is read in it, into a node that repeats."""
        member, is_line = self._member(key)
        inner = (other for other in self._needs if key in self._plan.chain(other))
        held = [nodes[member], *(nodes[_piece(result)] for other in inner for result in self._results[other])]
        parent, siblings = _run_around(nodes[_Piece(self._root)], held)
        self._repeat(key, parent, siblings, is_line)

    def _repeat(self, key: int, parent: Node, siblings: slice, is_line: bool) -> None:
        run = parent.children[siblings]
        is_around = any(key in self._plan.chain(other) for other in parent.repeats)
        if parent.repeats and len(run) == len(parent.children) and not is_around:
            parent.repeats = [*parent.repeats, key]  # another column of the same records
        elif FRAME.isdisjoint(node.tag for node in run):
            if is_line:
                run.append(Node("br", needs=frozenset({key})))
            needs = frozenset[int]().union(*(node.needs for node in run))
            parent.children[siblings] = [Node(children=run, needs=needs, repeats=[key])]


def _run_around(root: Node, held: Sequence[Node]) -> tuple[Node, slice]:
    """The innermost node that has all of some others inside it, and the run of its children that holds them."""
    ways = [_way_to(root, node) for node in held]
    depth = 1
    while all(depth < len(way) - 1 and way[depth] is ways[0][depth] for way in ways):
        depth += 1
    parent = ways[0][depth - 1]
    indexes = [n for n, child in enumerate(parent.children) if any(child is way[depth] for way in ways)]
    return parent, slice(min(indexes), max(indexes) + 1)


def _way_to(root: Node, goal: Node) -> list[Node]:
    pending = [[root]]
    while pending[-1][-1] is not goal:
        way = pending.pop()
        pending += [[*way, child] for child in way[-1].children]
    return pending[-1]
