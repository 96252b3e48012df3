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

from ..page.markup import elements_in, insert, settable, settable_tag
from ..page.text import collapse, spread
from ..page.tree import FRAME, NAMING_ATTRIBUTES, Element, Source, element_of, style_of
from .plan import Node, Plan, Target
from .reading import PageReader, Scopes, common_holder, is_blank, without_blanks
from .targets import literals_of

_TRIED_RECORDS = 40  # of one page
_ANY_TEXT = "-"  # where a query only asks for some text


class _Piece(NamedTuple):
    """An element, the text at its start, or the text after it."""

    element: Element
    part: str = ""  # '', 'text' or 'tail'


def templates_for(plan: Plan, roots: Sequence[Element], repeats: Callable[[int], bool]) -> dict[int, Node]:
    wanted = [*(target.read for target in plan.targets), *plan.containers]
    templates = {}
    for top in dict.fromkeys(plan.chain(key)[0] for key in wanted):
        keys = plan.chains(key for key in wanted if plan.chain(key)[0] == top)
        if template := _Cutter(plan, keys, *_Example(plan, keys, roots).fullest(), repeats).template():
            templates[top] = template
    return templates


def template_of(plan: Plan, keys: list[int], root: Element, scopes: Scopes) -> Node | None:
    """For some reads as they give the results in `scopes` on one page. Only a target's members are repeated."""
    return _Cutter(plan, keys, root, scopes, lambda _: False).template()


class _Example:
    """Finds an old page on which every read gives something, or makes one from the parts of several."""

    def __init__(self, plan: Plan, keys: list[int], roots: Sequence[Element]) -> None:
        self._plan, self._keys, self._roots = plan, keys, roots
        self._loops = [key for group in plan.groups for key in group.records if key in keys]

    def _best_scopes(self, reader: PageReader) -> Scopes:
        scopes: Scopes = {}
        for loop in self._loops:
            records = spread(reader.scopes([loop]), _TRIED_RECORDS)
            scopes = max(records, key=lambda record: self._fullness(reader, record), default={}) | scopes
        return scopes

    def _fullness(self, reader: PageReader, scopes: Scopes) -> float:
        sizes = (len(reader.filled(key, scopes)) for key in self._keys)
        return sum(min(size, 1 + 0.01 * (size > 1)) for size in sizes)

    def fullest(self) -> tuple[Element, Scopes]:
        readers = [PageReader(self._plan, root) for root in self._roots]
        best = max(readers, key=lambda reader: self._fullness(reader, self._best_scopes(reader)))
        root = deepcopy(best.root)
        scopes = self._best_scopes(PageReader(self._plan, root))
        for key in self._keys:
            if not _first(PageReader(self._plan, root), key, scopes):
                self._add(key, root, scopes, readers)
        return root, scopes

    def _add(self, key: int, root: Element, scopes: Scopes, readers: Sequence[PageReader]) -> None:
        """Copy in what a read gives in another record."""
        outer = self._plan.by_key[key].scope
        hosts = _first(PageReader(self._plan, root), outer, scopes) if outer else [root]
        donors = (
            (scope, result)
            for reader in readers
            for scope in (reader.all(outer, {}) if outer else [reader.root])
            for result in without_blanks(reader.results(key, scope))
        )
        if not hosts or (donor := next(donors, None)) is None:
            return
        host, scope, way = hosts[0], donor[0], [element_of(donor[1]), *element_of(donor[1]).iterancestors()]
        while scope not in way and host.getparent() is not None and scope.getparent() is not None:
            host, scope = host.getparent(), scope.getparent()
        before = self._texts(root, scopes)
        levels = []
        for step in way[: way.index(scope)][::-1] if scope in way else ():
            alike = [child for child in elements_in(host) if style_of(child) == style_of(step)]
            nth = sum(style_of(other) == style_of(step) for other in step.itersiblings(step.tag, preceding=True))
            levels.append((host, step, alike[nth] if nth < len(alike) else None))
            if (host := levels[-1][2]) is None:
                break
        for host, step, counterpart in levels[::-1]:
            caption = list(step.itersiblings(etree.Element, preceding=True))[:1]
            for replaced, added in ((counterpart, [step]), (None, [step]), (None, [*caption, step])):
                children, copies = list(host), list(map(deepcopy, added))
                at = len(children) if replaced is None else children.index(replaced)
                host[:] = [*children[:at], *copies, *children[at + 1 :]]
                after = self._texts(root, scopes)
                if key in after and before.items() <= after.items():
                    return
                host[:] = children

    def _texts(self, root: Element, scopes: Scopes) -> dict[int, object]:
        reader = PageReader(self._plan, root)
        return {key: _piece(first[0]) for key in self._keys if (first := _first(reader, key, scopes))}


def _first(reader: PageReader, key: int, scopes: Mapping[int, Source]) -> list[Source]:
    return reader.filled(key, scopes)[:1]


def _piece(result: Source) -> _Piece:
    if not isinstance(result, str) or getattr(result, "is_attribute", False):
        return _Piece(element_of(result))
    text: Source = result
    return _Piece(text.getparent(), "tail" if text.is_tail else "text")


def _parent(piece: _Piece) -> Element:
    return piece.element if piece.part == "text" else piece.element.getparent()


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


class _Cutter:
    """Makes the template for one read of the whole page, and for all that is read in its results."""

    def __init__(
        self, plan: Plan, keys: list[int], root: Element, scopes: Scopes, repeats: Callable[[int], bool]
    ) -> None:
        self._plan, self._keys, self._root, self._repeats = plan, keys, root, repeats
        self._reader, self._scopes = PageReader(plan, root), dict(scopes)
        reads = [plan.by_key[key] for key in keys]
        self._literals = {text.strip() for read in reads for text in literals_of(read)}
        self._tested = {name for read in reads for name in re.findall(r"@([\w:-]+)", read.xpath)} | {"class"}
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

    def _cut(self, key: int) -> None:
        outer = self._plan.by_key[key].scope
        if outer and outer not in self._needs:
            return
        has_positions = any(target.position is not None for target in self._targets(key).values())
        results = self._reader.all(key, self._scopes) if has_positions else _first(self._reader, key, self._scopes)
        if not has_positions and key not in self._scopes and results and etree.iselement(results[0]):
            inner = [other for other in self._keys if key in self._plan.chain(other)]
            options = self._reader.all(key, self._scopes)[:_TRIED_RECORDS]
            results = [
                max(
                    options, key=lambda own: sum(len(_first(self._reader, k, self._scopes | {key: own})) for k in inner)
                )
            ]
        if not results:
            return
        self._results[key] = results
        if not has_positions:
            self._scopes[key] = results[0]
        holders = [holder for result in results for holder in (element_of(result), *element_of(result).iterancestors())]
        kept = {*self._needs.get(outer, ()), *map(_piece, results), *map(_Piece, holders)}
        if (context := self._context(key, kept, list(dict.fromkeys(holders)))) is not None:
            self._needs[key] = kept | context

    def _context(self, key: int, kept: set[_Piece], holders: Sequence[Element]) -> set[_Piece] | None:
        """What else a read needs, such as a caption or the cells before its own. None if nothing is enough."""
        near: list[_Piece] = []
        for holder in (None, *holders):
            for piece in () if holder is None else _pieces_in(holder):
                # A caption may have been kept, without its text, for the read around this one.
                is_beside = piece in kept and not piece.part and piece.element not in holders
                near += [own for own in (_pieces_in(piece.element) if is_beside else [piece]) if own not in kept]
            if self._gives(key, kept | _with_content(near), exactly=False):
                break
        else:
            return None
        context: set[_Piece] = set()
        while near:
            near = _fewest(near, lambda rest: self._gives(key, kept | context | _with_content(rest), exactly=False))
            context.update(near)
            near = [inner for piece in near if not piece.part for inner in _pieces_in(piece.element)]
        return context if self._gives(key, kept | context, exactly=True) else None

    def _gives(self, key: int, kept: Collection[_Piece], exactly: bool) -> bool:
        """Whether a read still gives its results on a page of nothing but these pieces."""
        chain = self._plan.chain(key)
        values = {
            (_piece(result), getattr(result, "attrname", None)) for step in chain for result in self._results[step]
        }
        wholes = {result for result in self._results[key] if etree.iselement(result) and self._targets(key)}
        copies = {self._root: deepcopy(self._root.makeelement("html", self._attributes(self._root)))}  # a new document
        pending = [self._root]
        while pending:
            element = pending.pop()
            copy = copies[element]
            things: list[Element | str] = ["".join(element.itertext())] if element in wholes else []
            for piece in (piece for piece in _pieces_in(element) if piece in kept):
                if piece.part:
                    text = getattr(piece.element, piece.part)
                    things.append(text if (piece, None) in values else self._text(text))
                    things.append(etree.Comment(""))
                else:
                    own = {name: piece.element.get(name) for other, name in values if name and other == piece}
                    copies[piece.element] = child = copy.makeelement(settable_tag(piece.element.tag), {})
                    for name, value in (self._attributes(piece.element) | own).items():
                        child.set(name, settable(value))
                    things.append(child)
                    pending.append(piece.element)
            insert(copy, 0, things)
        scope = copies.get(self._results[chain[-2]][0]) if len(chain) > 1 else copies[self._root]
        given = [] if scope is None else PageReader(self._plan, copies[self._root], as_used=False).results(key, scope)
        places = [
            element_of(result)
            for result in given
            if not (exactly and is_blank(result) and len(self._results[key]) == 1)
        ]
        wanted = [copies.get(element_of(result)) for result in self._results[key]]
        return list(dict.fromkeys(places)) == list(dict.fromkeys(wanted)) if exactly else set(wanted) <= set(places)

    def _spelled(self, text: str) -> list[str]:
        """The parts of a text that the queries spell out, in their order."""
        lowered = text.lower()
        spans = sorted((lowered.find(word.lower()), -len(word)) for word in self._literals if word.lower() in lowered)
        parts, end = [], 0
        for start, size in spans:
            if start >= end:
                parts.append(text[start : (end := start - size)])
        return parts

    def _text(self, text: str) -> str:
        if text.strip() in self._literals or not text.strip():
            return text if text.strip() else " "
        return (
            " ".join(part for part in self._spelled(collapse(text)) if len(part) > 1 or not part.isalnum()) or _ANY_TEXT
        )

    def _attributes(self, element: Element) -> dict[str, str]:
        kept = {}
        for name, value in element.items():
            if name not in self._tested:
                continue
            if value.strip() in self._literals:
                kept[name] = value
            elif name == "class":
                words = {word for text in self._literals for word in text.split()}
                if names := [own for own in value.split() if any(word in own for word in words)]:
                    kept[name] = " ".join(names) + (" _" if len(names) < len(value.split()) else "")
            elif name in NAMING_ATTRIBUTES and self._spelled(value):
                kept[name] = re.sub(r"\d+", "0", value)
            else:
                kept[name] = "".join(self._spelled(value))
        return kept

    def _nodes(self) -> dict[_Piece, Node]:
        kept = set().union(*self._needs.values())
        nodes = {}
        for piece in kept:
            needs = frozenset(key for key, pieces in self._needs.items() if piece in pieces)
            if piece.part:
                nodes[piece] = Node(text=self._text(getattr(piece.element, piece.part)), needs=needs)
            else:
                nodes[piece] = Node(piece.element.tag, self._attributes(piece.element), needs=needs)
        for piece, node in nodes.items():
            node.children = [] if piece.part else [nodes[inner] for inner in _pieces_in(piece.element) if inner in kept]
        for key in self._needs:
            for position, result in enumerate(self._results[key]):
                node, name = nodes[_piece(result)], getattr(result, "attrname", None) or ""
                targets = [n for n, target in self._targets(key).items() if target.position in (None, position)]
                node.holds = [*node.holds, *((name, n) for n in targets)]
                if etree.iselement(result):
                    node.gives = [*node.gives, key]
                elif not name:
                    node.text = " " if len(self._results[key]) > 1 else ""
        return nodes

    def _is_repeated(self, key: int) -> bool:
        """Whether copies are made for a read: it gives the records, the outermost loop around them, or a list."""
        loops = [loop for group in self._plan.groups for loop in group.records]
        outermost = (next(step for step in self._plan.chain(loop) if self._repeats(step)) for loop in loops)
        return key in (*loops, *outermost, *(target.member for target in self._plan.targets))

    def _member(self, key: int) -> tuple[_Piece, bool]:
        """What the old page had one of for each of a read's results, and whether these are lines of one element."""
        own, outer = self._results[key][0], self._plan.by_key[key].scope
        scope = self._results[outer][0] if outer else self._root
        holders = [element_of(own), *element_of(own).iterancestors()]
        results = without_blanks(self._reader.results(key, scope))
        pairs = [pair for pair in pairwise(results) if _piece(own) in map(_piece, pair)]
        shared = [holders.index(holder) for pair in pairs if (holder := common_holder(pair)) in holders]
        if shared and min(shared) == 0 and _piece(own).part:
            return _piece(own), True
        member = holders[max(min(shared, default=0) - 1, 0)]
        if member.tag in FRAME or member is scope or member in scope.iterancestors():
            return _piece(own), bool(_piece(own).part)
        return _Piece(member), False

    def _mark_repeat(self, key: int, nodes: Mapping[_Piece, Node]) -> None:
        member, is_line = self._member(key)
        inner = (other for other in self._needs if key in self._plan.chain(other))
        held = [nodes[member], *(nodes[_piece(result)] for other in inner for result in self._results[other])]
        ways = [_way_to(nodes[_Piece(self._root)], node) for node in held]
        depth = next(
            n
            for n in range(1, min(map(len, ways)) + 1)
            if any(n == len(way) - 1 or way[n] is not ways[0][n] for way in ways)
        )
        parent = ways[0][depth - 1]
        indexes = [n for n, child in enumerate(parent.children) if any(child is way[depth] for way in ways)]
        run = parent.children[min(indexes) : max(indexes) + 1]
        if (
            parent.repeats
            and len(run) == len(parent.children)
            and not any(key in self._plan.chain(k) for k in parent.repeats)
        ):
            parent.repeats = [*parent.repeats, key]
        elif not any(node.tag in FRAME for node in run):
            run += [Node("br", needs=frozenset({key}))] if is_line else []
            needs = frozenset().union(*(node.needs for node in run))
            repeat = Node(children=run, needs=needs, repeats=[key])
            if parent.repeats and all(key in self._plan.chain(other) for other in parent.repeats):
                # The loop around a list that is all of its record.
                parent.children, parent.repeats = (
                    [Node(children=parent.children, needs=needs, repeats=parent.repeats)],
                    [key],
                )
            else:
                parent.children[min(indexes) : max(indexes) + 1] = [repeat]


def _way_to(root: Node, goal: Node) -> list[Node]:
    pending = [[root]]
    while pending[-1][-1] is not goal:
        way = pending.pop()
        pending += [[*way, child] for child in way[-1].children]
    return pending[-1]
