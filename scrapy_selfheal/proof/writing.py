"""Edits a page so that the callback's queries give what was located on it, and proves that by making them.

Each query has a way in which it is served. The ways are found by trial, and serve again for the next page.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from ..page.markup import can_hold, insert, is_writable, set_text, settable
from ..page.text import squeeze
from ..page.tree import FRAME, Element, Source, element_of, text_nodes, whole_text
from ..reads.model import DOCUMENT
from ..reads.replay import evaluate
from ..restore.plan import Node
from ..restore.reading import is_node
from ..restore.rebuild import hide
from .model import Query
from .reading import SELF, Reader, Result, given


class Way(Enum):
    KEEP = auto()  # the query gives them as it is
    NAME = auto()  # their elements get the names that the query spells out
    RETAG = auto()  # and its tags
    WRAP = auto()  # the same, with new elements around them
    GRAFT = auto()  # a copy of the old mark-up gets the values
    GRAFT_EACH = auto()  # a whole copy for each result
    MERGE = auto()  # one copy for all the queries of a scope, as positions in a row need
    NONE = auto()  # nothing serves, so it gives no more than on the real page


Ways = Mapping[int, Way]  # by query

_IN_PLACE = (Way.NAME, Way.RETAG, Way.WRAP)
_FOR_SCOPES = (Way.NAME, Way.RETAG, Way.WRAP, Way.GRAFT, Way.GRAFT_EACH)
_FOR_TEXTS = (Way.NAME, Way.GRAFT, Way.GRAFT_EACH, Way.RETAG, Way.WRAP)
_TABLE = frozenset({"table", "thead", "tbody", "tfoot", "tr", "ul", "ol", "dl"})  # they cannot be put anywhere
_EXACT_CLASS = re.compile(r"@class\)?\s*=|starts-with\(@class")


class Written(NamedTuple):
    root: Element
    located: Result
    ways: Ways
    wrong: frozenset[int]  # the queries that do not give what they should

    @property
    def failed(self) -> frozenset[int]:
        return frozenset(key for key, way in self.ways.items() if way is Way.NONE)


def write(
    reader: Reader, located: Callable[[], Result], is_harmless: Callable[[Element], bool], ways: Ways
) -> Written | None:
    """`located` gives the wanted results on a new copy of the page. None if some query would give wrong ones."""

    def attempt(ways: Ways) -> Written:
        page = located()
        edit = _Edit(reader, page, ways)
        edit.run()
        return Written(page.source, page, ways, frozenset(edit.wrong()))

    first = attempt(ways)
    if not first.wrong and not first.failed and is_harmless(first.root):
        return first
    best = _search(reader, attempt, is_harmless, attempt({}) if ways else first)
    if best.wrong or best.failed:
        scopes = {query.read.scope for query in reader.queries if query.key in best.wrong | best.failed} - {DOCUMENT}
        rebuilt = _search(reader, attempt, is_harmless, attempt(dict.fromkeys(scopes, Way.GRAFT))) if scopes else best
        best = min(best, rebuilt, key=lambda written: (len(written.wrong), len(written.failed)))
    return None if best.wrong else best


def _search(
    reader: Reader, attempt: Callable[[Ways], Written], is_harmless: Callable[[Element], bool], best: Written
) -> Written:
    """For each query in turn, the first way that serves it and spoils no other."""
    for query in reader.queries:
        for ways in _choices(reader, query, best.ways) if query.key in best.wrong else ():
            written = attempt(ways)
            spoilt = written.wrong - best.wrong
            if spoilt and query.key not in written.wrong and ways[query.key] is not Way.NONE:
                written = attempt({**ways, **dict.fromkeys(spoilt, _alongside(ways[query.key]))})
            if written.wrong <= best.wrong - {query.key} and is_harmless(written.root):
                best = written
                break
    return best


def _choices(reader: Reader, query: Query, ways: Ways) -> Iterator[Ways]:
    for way in (*(_FOR_TEXTS if query.kind == "text" else _FOR_SCOPES), Way.MERGE, Way.NONE):
        yield {**ways, query.key: way}


def _alongside(way: Way) -> Way:
    return Way.MERGE if way is Way.MERGE else Way.GRAFT


class _Task(NamedTuple):
    """One query in one scope."""

    query: Query
    host: Element
    wanted: list[Result]
    is_made: bool  # the host is a new element


class _Edit:
    def __init__(self, reader: Reader, page: Result, ways: Ways) -> None:
        self._reader, self._page, self._ways = reader, page, ways
        self._added: set[Element] = set()
        self._unwritable: set[int] = set()
        self._written: list[tuple[_Task, set[Element]]] = []  # each with the elements that hold its results
        self._given_anyway = {
            query.key: set(map(element_of, _results_on_page(reader, query, page.source)))
            for query in reader.queries
            if ways.get(query.key) is Way.NONE
        }

    def run(self) -> None:
        """What is done in place comes first, as a graft moves the texts around it."""
        for result in self._page.leaves():
            for part, text in result.chrome.items():
                _blank_out(part, text)
        grafts = list(self._in_place(self._tasks(self._page, DOCUMENT, self._page.source, False)))
        while grafts:
            grafts = [inner for task in grafts for inner in self._graft(task)]
        for task, holders in self._written:
            self._hide_others(task, holders)

    def _tasks(self, scope: Result, key: int, host: Element, is_made: bool) -> list[_Task]:
        return [_Task(query, host, scope.inner.get(query.key, []), is_made) for query in self._reader.inside[key]]

    def _way(self, query: Query) -> Way:
        return self._ways.get(query.key, Way.KEEP)

    # In place

    def _in_place(self, tasks: Iterable[_Task]) -> Iterator[_Task]:
        """Yields the tasks that need a graft."""
        for task in tasks:
            query, way = task.query, self._way(task.query)
            if way is Way.NONE:
                self._written.append((task, self._given_anyway[query.key]))
                continue
            is_served = way is Way.KEEP or (way is not Way.MERGE and _gives(task, in_place=True))
            if not is_served and way not in _IN_PLACE:
                yield task
                continue
            if not is_served:
                self._written.append((task, self._dress(task, way)))
            for result in task.wanted if query.kind == "scope" else ():
                if result.source is not None:
                    yield from self._in_place(self._tasks(result, query.key, result.source, False))

    def _dress(self, task: _Task, way: Way) -> set[Element]:
        query, path = task.query, _path_to_result(task.query)
        if query.read.xpath == SELF or not path:
            return {task.host} if self._fill_host(task) else set()
        holders = [_put_text(query, path[-1], result) for result in task.wanted if _is_inside(result, task.host)]
        elements = list(dict.fromkeys(holder for holder in holders if holder is not None))
        level = elements
        for depth, node in enumerate(node for node in path[::-1] if node.tag and node.tag not in FRAME):
            if depth == 0:
                self._name_all(level, node, query, may_retag=way is not Way.NAME)
            elif _gives(task, in_place=False):
                break
            elif node.attributes or _spells(query, node.tag) or "/*/*" in query.read.xpath:
                level = self._around(level, node, task, reuses=way is not Way.WRAP)
        return set(elements)

    def _name_all(self, elements: Sequence[Element], node: Node, query: Query, may_retag: bool) -> None:
        for element in elements:
            if may_retag and element.tag != node.tag and element.tag not in FRAME and _spells(query, node.tag):
                element.tag = node.tag
                self._check(query, element)
            _name(element, node, query)

    def _around(self, elements: Sequence[Element], node: Node, task: _Task, reuses: bool) -> list[Element]:
        """The elements around some others, made like a node of the old mark-up."""
        around = []
        for parent, group in groupby(elements, lambda element: element.getparent()):
            members = list(group)
            holder = _holder_like(members[0], node, task.host, reuses)
            if holder is None and parent is not None:
                holder = parent.makeelement(node.tag, {})
                run = parent[parent.index(members[0]) : parent.index(members[-1]) + 1]
                members[0].addprevious(holder)
                holder.tail, members[-1].tail = members[-1].tail, None
                holder.extend(run)
                self._check(task.query, holder)
            if holder is not None:
                _name(holder, node, task.query)
                around.append(holder)
        return list(dict.fromkeys(around))

    def _check(self, query: Query, element: Element) -> None:
        if not is_writable(element):
            self._unwritable.add(query.key)

    # Grafts

    def _graft(self, task: _Task) -> list[_Task]:
        """Returns the tasks inside the elements that it has made."""
        query, way = task.query, self._way(task.query)
        if way is Way.NONE:
            return []
        if query.shell is None or query.read.xpath == SELF or not _path_to_result(query):
            self._written.append((task, {task.host} if self._fill_host(task) else set()))
            return []
        passed_over = [Result(None)] * query.read.first_used * bool(task.wanted)
        results, graft = [*passed_over, *task.wanted], _Graft(query, task.host)
        copies = [results] if way is not Way.GRAFT_EACH and _repeats(query.shell) else [[own] for own in results]
        added = graft.add([copy for copy in copies if copy], self._added, merges=way is Way.MERGE, at_end=task.is_made)
        self._added.update(added)
        for element in added:
            self._check(query, element)
        self._written.append((task, set(graft.holders.values())))
        made = graft.holders.items() if query.kind == "scope" else ()
        return [inner for result, host in made for inner in self._tasks(result, query.key, host, True)]

    def _fill_host(self, task: _Task) -> bool:
        """For a query that gives its scope's own content, a text right in it, or one of its attributes."""
        if not task.wanted or task.query.kind == "scope":
            return False
        held = next((name for node in _nodes(task.query.shell) for name, _ in node.holds), "")
        if held:
            task.host.set(held, settable(task.wanted[0].text))
        elif task.query.kind == "element":
            content = _content(task.wanted[0], task.host.tag)
            task.host[:], task.host.text = [], None
            insert(task.host, 0, content)
        return True

    def _hide_others(self, task: _Task, holders: set[Element]) -> None:
        """Keep a query from also giving the page's own mark-up, with as little harm to that as it takes."""
        for step in range(3):
            if self._way(task.query) is not Way.NONE and _gives(task, in_place=False):
                return
            results = filter(is_node, evaluate(task.query.read, task.host))
            for result in [result for result in results if element_of(result) not in holders]:
                if element_of(result) is not task.host or isinstance(result, str):
                    hide(result, step if element_of(result) is not task.host else 2)

    # The proof

    def wrong(self) -> Iterator[int]:
        yield from self._unwritable
        yield from self._wrong_in(self._reader.page(self._page.source), self._page, DOCUMENT)

    def _wrong_in(self, read: Result, wanted: Result, key: int) -> Iterator[int]:
        for query in self._reader.inside[key]:
            ours, theirs = read.inner[query.key], wanted.inner.get(query.key, [])
            if self._way(query) is Way.NONE:
                yield from [query.key] * any(
                    element_of(own.source) not in self._given_anyway[query.key] for own in ours
                )
            elif query.kind != "scope":
                yield from [query.key] * (not _have_the_texts(query, [own.source for own in ours], theirs))
            elif len(ours) != len(theirs):
                yield from (query.key, *_keys_inside(self._reader, query.key))
            else:
                for one, other in zip(ours, theirs, strict=True):
                    yield from self._wrong_in(one, other, query.key)


def _keys_inside(reader: Reader, key: int) -> Iterator[int]:
    for query in reader.inside[key]:
        yield query.key
        yield from _keys_inside(reader, query.key)


def _results_on_page(reader: Reader, query: Query, root: Element) -> list[Source]:
    outer = next((other for other in reader.queries if other.key == query.read.scope), None)
    scopes = _results_on_page(reader, outer, root) if outer else [root]
    return [result for scope in scopes for result in given(query, scope)]


def _gives(task: _Task, in_place: bool) -> bool:
    """With `in_place`, a scope's results must be the very elements that were located."""
    sources = given(task.query, task.host)
    if task.query.kind != "scope":
        return _have_the_texts(task.query, sources, task.wanted)
    return sources == [result.source for result in task.wanted] or (not in_place and len(sources) == len(task.wanted))


def _have_the_texts(query: Query, sources: Sequence[Source], wanted: Sequence[Result]) -> bool:
    if len(sources) != len(wanted):
        return False
    for source, result in zip(sources, wanted, strict=True):
        text, right = whole_text(source), settable(result.text)
        if query.kind == "text" or result.is_rewritten:
            is_right = (text == right and len(text_nodes(source)) == 1) or not (text + right).strip()
        else:
            is_right = squeeze(text) == squeeze(right)
        if not is_right:
            return False
    return True


# Editing in place


def _blank_out(part: Element, text: str) -> None:
    for inner in part.iter():
        inner.text = None if isinstance(inner.tag, str) else inner.text
        inner.tail = inner.tail if inner is part else None
    part.text = settable(text) or None


def _is_inside(result: Result, host: Element) -> bool:
    if result.source is None:
        return False
    element = element_of(result.source)
    return element is host or host in element.iterancestors()


def _put_text(query: Query, node: Node, result: Result) -> Element | None:
    """Gives a result's text to its own element, where the query looks for it. Returns that element."""
    source, attribute = result.source, next((name for name, _ in node.holds), "")
    element = element_of(source)
    is_attribute = getattr(source, "is_attribute", False)
    if query.kind == "scope":
        return element
    if attribute:
        element.set(attribute, settable(result.text))
        return element
    if is_attribute or (query.kind == "element" and isinstance(source, str) and len(text_nodes(element)) > 1):
        return None
    if query.kind == "text" and etree.iselement(source) and not result.chrome and not result.is_rewritten:
        pieces: Source = source.xpath("descendant::text()")
        return element_of(pieces[0]) if len(pieces) == 1 else None
    if result.is_rewritten:
        set_text(source, result.text)
    return element


def _spells(query: Query, tag: str) -> bool:
    return bool(re.search(rf"(?<![\w'\" -]){re.escape(tag)}(?![\w-])|\| {re.escape(tag)}\b", query.read.xpath))


def _name(element: Element, node: Node, query: Query) -> None:
    for name, value in node.attributes.items():
        if name == "class" and not _EXACT_CLASS.search(query.read.xpath):
            names = [*(word for word in value.split() if word != "_"), *element.get(name, "").split()]
            element.set(name, " ".join(dict.fromkeys(names)))
        elif name not in element.attrib or (value and name not in ("href", "src", *(held for held, _ in node.holds))):
            element.set(name, settable(value))


def _holder_like(element: Element, node: Node, host: Element, reuses: bool) -> Element | None:
    """An element around another that is like a node already, or may be made so."""
    for level, holder in enumerate(element.iterancestors()):
        names = set(node.attributes.get("class", "").split()) - {"_"}
        is_named = names <= set(holder.get("class", "").split()) and node.attributes.get("id") in (
            None,
            holder.get("id"),
        )
        is_at_hand = reuses and (level == 0 or node.tag in _TABLE or (is_named and bool(node.attributes)))
        if holder.tag == node.tag and is_at_hand:
            return holder
        if holder is host:
            break
    return None


# Shells


def _nodes(node: Node | None) -> Iterator[Node]:
    if node:
        yield node
        for child in node.children:
            yield from _nodes(child)


def _repeats(shell: Node) -> bool:
    return any(node.repeats for node in _nodes(shell))


def _path_to_result(query: Query) -> list[Node]:
    """The nodes of a query's shell below the top, down to the one that holds its result."""

    def below(node: Node) -> list[Node] | None:
        if node.holds:
            return []
        paths = ([child, *path] for child in node.children if (path := below(child)) is not None)
        return next(paths, None)

    return [node for node in (query.shell and below(query.shell)) or () if not node.repeats]


def _content(result: Result, tag: str) -> list[Element | str]:
    """What an element with this tag gets to hold, to give a result."""
    source = result.source
    if result.is_rewritten or not etree.iselement(source):
        return [result.text]
    children = (deepcopy(child) if can_hold(tag, child) else whole_text(child) + (child.tail or "") for child in source)
    return [source.text or "", *children]


class _Graft:
    """Adds copies of one query's shell to one scope."""

    def __init__(self, query: Query, host: Element) -> None:
        assert query.shell is not None
        self._query, self._shell, self._host = query, query.shell, host
        self.holders: dict[Result, Element] = {}  # of each result
        self._made: list[Element] = []
        self._mergeable: set[Element] = set()
        self._at_end = False

    def add(self, copies: Sequence[list[Result]], added: set[Element], merges: bool, at_end: bool) -> list[Element]:
        """One copy for each list of results. Returns the new elements."""
        self._mergeable, self._at_end = added if merges else set(), at_end
        for results in copies if at_end else copies[::-1]:
            if self._query.read.scope in (DOCUMENT, *self._shell.gives):
                self._pour(self._shell.children, self._host, results)
            else:
                self._surround(results)
        return self._made

    def _surround(self, results: list[Result]) -> None:
        """For a query that leads out of its scope: the shell has the scope's own element in it."""
        host, place = self._host, etree.Comment("")
        host.addprevious(place)
        place.tail, host.tail = host.tail, None
        is_parent = any(self._query.read.scope in child.gives for child in self._shell.children)
        nodes = self._shell.children if is_parent and not self._shell.holds else [self._shell]
        parent: Element = place.getparent()
        things = list(self._rendered(nodes, parent, results))
        insert(parent, parent.index(place) + 1, things)

    def _pour(self, nodes: Sequence[Node], parent: Element, results: list[Result]) -> None:
        earlier = [child for child in parent if child in self._mergeable]
        things: list[Element | str] = []
        for node in nodes:
            twin = parent.find(node.tag) if node.tag in FRAME else None
            if earlier and earlier[0].tag == node.tag:
                twin = earlier.pop(0)
            if twin is None:
                things += self._rendered([node], parent, results)
            else:
                self._fill(twin, node, results)
                self._pour(node.children, twin, results)
        merged = [index for index, child in enumerate(parent, 1) if child in self._mergeable]
        if self._at_end and (parent.text or len(parent)) and any(isinstance(thing, str) for thing in things[:1]):
            things.insert(0, etree.Comment(""))
        insert(parent, len(parent) if self._at_end else max(merged, default=0), things)

    def _rendered(self, nodes: Sequence[Node], parent: Element, results: list[Result]) -> Iterator[Element | str]:
        for node in nodes:
            if node.repeats:
                for result in results:
                    yield from self._rendered(node.children, parent, [result])
            elif self._query.read.scope in node.gives:
                yield self._host
            elif node.tag:
                element = parent.makeelement(node.tag, {})
                self._made.append(element)
                self._fill(element, node, results)
                insert(element, len(element), list(self._rendered(node.children, element, results)))
                yield element
            elif node.holds:
                self.holders[results[0]] = parent
                yield from (results[0].text, etree.Comment(""))
            else:
                yield from (node.text, etree.Comment(""))

    def _fill(self, element: Element, node: Node, results: list[Result]) -> None:
        if element in self._made:
            element.attrib.update({name: settable(value) for name, value in node.attributes.items()})
        else:
            _name(element, node, self._query)
        for name, _ in node.holds:
            self.holders[results[0]] = element
            if name:
                element.set(name, settable(results[0].text))
            elif self._query.kind == "element":
                insert(element, 0, _content(results[0], element.tag))
