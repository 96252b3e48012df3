"""Edits a page so that the callback's queries give what was located on it, and proves that by making them.

Each query has a way in which it is served. The ways are found by trial, and serve again for the next page.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from ..page.markup import insert, is_writable, set_text, settable
from ..page.text import squeeze
from ..page.tree import FRAME, Element, Source, element_of, text_nodes, whole_text
from ..reads.evaluator import evaluate, is_attribute, is_node
from ..reads.model import DOCUMENT
from ..reads.syntax import compares_whole_class, spells_tag
from ..restore.plan import Node, nodes_of
from ..restore.rebuild import HIDING_STEPS, fitted, hide
from ..restore.templates import OTHER_CLASSES
from .model import Query
from .reading import Reader, Result, given


class Way(Enum):
    """How a query is made to give the wanted results."""

    KEEP = auto()  # the query gives them as it is
    NAME = auto()  # their elements get the names that the query spells out
    RETAG = auto()  # their elements get the query's names and its tags
    WRAP = auto()  # their elements get its names and tags, and new elements around them
    GRAFT = auto()  # a copy of the old mark-up gets the values
    GRAFT_EACH = auto()  # a whole copy for each result
    MERGE = auto()  # one copy for all the queries of a scope, as positions in a row need
    NONE = auto()  # nothing serves, so it gives no more than on the real page


Ways = Mapping[int, Way]  # by query

_IN_PLACE = (Way.NAME, Way.RETAG, Way.WRAP)
_FOR_SCOPES = (Way.NAME, Way.RETAG, Way.WRAP, Way.GRAFT, Way.GRAFT_EACH)
_FOR_TEXTS = (Way.NAME, Way.GRAFT, Way.GRAFT_EACH, Way.RETAG, Way.WRAP)
_TABLE = frozenset({"table", "thead", "tbody", "tfoot", "tr", "ul", "ol", "dl"})  # they cannot be put anywhere


class Written(NamedTuple):
    """An edited page, and how well it serves the queries."""

    root: Element
    located: Result
    ways: Ways
    wrong: frozenset[int]  # the queries that do not give what they should

    @property
    def failed(self) -> frozenset[int]:
        return frozenset(key for key, way in self.ways.items() if way is Way.NONE)

    @property
    def unserved(self) -> frozenset[int]:
        return self.wrong | self.failed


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
    if not first.unserved and is_harmless(first.root):
        return first
    best = _search(reader, attempt, is_harmless, attempt({}) if ways else first)
    # What cannot be served in the page's own records may be in copies of the old ones.
    if scopes := {query.read.scope for query in reader.queries if query.key in best.unserved} - {DOCUMENT}:
        rebuilt = _search(reader, attempt, is_harmless, attempt(dict.fromkeys(scopes, Way.GRAFT)))
        best = min(best, rebuilt, key=lambda written: (len(written.wrong), len(written.failed)))
    return None if best.wrong else best


def _search(
    reader: Reader, attempt: Callable[[Ways], Written], is_harmless: Callable[[Element], bool], best: Written
) -> Written:
    """For each query in turn, the first way that serves it and spoils no other."""
    for query in reader.queries:
        if query.key not in best.wrong:
            continue
        for way in _choices(query):
            ways = {**best.ways, query.key: way}
            written = attempt(ways)
            spoilt = written.wrong - best.wrong
            if spoilt and query.key not in written.wrong and way is not Way.NONE:
                written = attempt(ways | dict.fromkeys(spoilt, _alongside(way)))
            if written.wrong <= best.wrong - {query.key} and is_harmless(written.root):
                best = written
                break
    return best


def _choices(query: Query) -> tuple[Way, ...]:
    return (*(_FOR_TEXTS if query.kind == "text" else _FOR_SCOPES), Way.MERGE, Way.NONE)


def _alongside(way: Way) -> Way:
    """The way for the queries that worked, and that serving another in this way has spoilt."""
    return Way.MERGE if way is Way.MERGE else Way.GRAFT


class _Shell:
    """What is asked of a query's shell for each record, worked out once."""

    def __init__(self, query: Query) -> None:
        self._top = query.shell

    @cached_property
    def path(self) -> list[Node]:
        """The nodes below the top, down to the one that holds the result. Empty if the top holds it itself."""
        below = _path_to_result(self._top) if self._top else None
        return [node for node in below or () if not node.repeats]

    @cached_property
    def elements(self) -> list[Node]:
        """The elements on the path that are not the page's frame, from the innermost."""
        return [node for node in reversed(self.path) if node.tag and node.tag not in FRAME]

    @cached_property
    def attribute(self) -> str:
        """The one that holds the result, if any does."""
        return next((name for node in nodes_of(self._top) for name, _ in node.holds), "")

    @cached_property
    def repeats(self) -> bool:
        return any(node.repeats for node in nodes_of(self._top))


class _Task(NamedTuple):
    """One query in one scope."""

    query: Query
    host: Element
    wanted: list[Result]
    is_made: bool  # the host is a new element


class _Edit:
    """One attempt to serve all queries on one copy of a page."""

    def __init__(self, reader: Reader, page: Result, ways: Ways) -> None:
        self._reader, self._page, self._ways = reader, page, ways
        self._shells = {query.key: _Shell(query) for query in reader.queries}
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
        """Do what can be done in the page's own elements. Yields the tasks that need a graft."""
        for task in tasks:
            way = self._way(task.query)
            if way is Way.NONE:
                self._written.append((task, self._given_anyway[task.query.key]))
            elif not self._serve_in_place(task, way):
                yield task
            elif task.query.kind == "scope":
                for result in task.wanted:
                    if result.source is not None:
                        yield from self._in_place(self._tasks(result, task.query.key, result.source, False))

    def _serve_in_place(self, task: _Task, way: Way) -> bool:
        """False if the task needs a graft."""
        if way is Way.KEEP or (way is not Way.MERGE and _gives(task, in_place=True)):
            return True
        if way not in _IN_PLACE:
            return False
        self._written.append((task, self._dress(task, way)))
        return True

    def _dress(self, task: _Task, way: Way) -> set[Element]:
        """Make the elements of the wanted results look like the old ones. Returns them."""
        query, shell = task.query, self._shells[task.query.key]
        if not shell.path:
            return self._fill_host(task)
        holders = [_put_text(query, shell.attribute, result) for result in task.wanted if _is_inside(result, task.host)]
        elements = list(dict.fromkeys(holder for holder in holders if holder is not None))
        if shell.elements:
            innermost, *outer = shell.elements
            self._name_all(elements, innermost, query, may_retag=way is not Way.NAME)
            self._dress_around(task, elements, outer, reuses=way is not Way.WRAP)
        return set(elements)

    def _name_all(self, elements: Sequence[Element], node: Node, query: Query, may_retag: bool) -> None:
        retags = may_retag and spells_tag(query.read.xpath, node.tag)
        for element in elements:
            if retags and element.tag != node.tag and element.tag not in FRAME:
                element.tag = node.tag
                self._check(query, element)
            _name(element, node, query)

    def _dress_around(self, task: _Task, elements: list[Element], nodes: Sequence[Node], reuses: bool) -> None:
        """Give some elements the old ones around them, from the inside, until the query finds them."""
        for node in nodes:
            if _gives(task, in_place=False):
                return
            if node.attributes or spells_tag(task.query.read.xpath, node.tag):
                elements = self._around(elements, node, task, reuses)

    def _around(self, elements: Sequence[Element], node: Node, task: _Task, reuses: bool) -> list[Element]:
        """The elements around some others, made like a node of the old mark-up."""
        around = []
        for parent, group in groupby(elements, lambda element: element.getparent()):
            members = list(group)
            holder = _holder_like(members[0], node, task.host) if reuses else None
            if holder is None and parent is not None:
                holder = _wrap(members[0], members[-1], node.tag)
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
        if not self._shells[query.key].path:
            self._written.append((task, self._fill_host(task)))
            return []
        graft = _Graft(query, task.host, self._added if way is Way.MERGE else set(), at_end=task.is_made)
        graft.add(self._copies(task, way))
        self._added.update(graft.made)
        for element in graft.made:
            self._check(query, element)
        self._written.append((task, set(graft.holders.values())))
        if query.kind != "scope":
            return []
        return [inner for result, host in graft.holders.items() for inner in self._tasks(result, query.key, host, True)]

    def _copies(self, task: _Task, way: Way) -> list[list[Result]]:
        """The results for each copy of the shell. Those that the callback skips by their position are empty."""
        if not task.wanted:
            return []
        results = [Result(None)] * task.query.read.first_used + task.wanted
        if way is not Way.GRAFT_EACH and self._shells[task.query.key].repeats:
            return [results]
        return [[result] for result in results]

    def _fill_host(self, task: _Task) -> set[Element]:
        """For a query that gives its scope's own content, a text right in it, or one of its attributes.

        Returns the elements that hold its results.
        """
        if not task.wanted or task.query.kind == "scope":
            return set()
        if attribute := self._shells[task.query.key].attribute:
            task.host.set(attribute, settable(task.wanted[0].text))
        elif task.query.kind == "element":
            content = _content(task.wanted[0], task.host.tag)
            task.host[:], task.host.text = [], None
            insert(task.host, 0, content)
        return {task.host}

    def _hide_others(self, task: _Task, holders: set[Element]) -> None:
        """Keep a query from also giving the page's own mark-up, with as little harm to that as it takes."""
        for step in range(HIDING_STEPS):
            if self._way(task.query) is not Way.NONE and _gives(task, in_place=False):
                return
            results = filter(is_node, evaluate(task.query.read, task.host))
            for result in [result for result in results if element_of(result) not in holders]:
                if element_of(result) is not task.host:
                    hide(result, step)
                elif isinstance(result, str):
                    hide(result, HIDING_STEPS - 1)  # the scope itself must keep its names and its tag

    # The proof

    def wrong(self) -> Iterator[int]:
        """The queries that do not give what they should on the edited page."""
        yield from self._unwritable
        yield from self._wrong_in(self._reader.page(self._page.source), self._page, DOCUMENT)

    def _wrong_in(self, read: Result, wanted: Result, key: int) -> Iterator[int]:
        for query in self._reader.inside[key]:
            ours, theirs = read.inner[query.key], wanted.inner.get(query.key, [])
            if self._way(query) is Way.NONE or query.kind != "scope":
                if not self._are_right(query, [result.source for result in ours], theirs):
                    yield query.key
            elif len(ours) != len(theirs):
                yield from (query.key, *_keys_inside(self._reader, query.key))
            else:
                for one, other in zip(ours, theirs, strict=True):
                    yield from self._wrong_in(one, other, query.key)

    def _are_right(self, query: Query, sources: list[Source], wanted: list[Result]) -> bool:
        """A query that nothing serves must give no more than on the real page."""
        if self._way(query) is Way.NONE:
            return self._given_anyway[query.key].issuperset(map(element_of, sources))
        return _have_the_texts(query, sources, wanted)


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


def _put_text(query: Query, attribute: str, result: Result) -> Element | None:
    """Give a result's text to its own element, where the query looks for it. Returns that element, if it can."""
    element = element_of(result.source)
    if query.kind == "scope":
        return element
    if attribute:
        element.set(attribute, settable(result.text))
        return element
    if is_attribute(result.source) or _is_only_a_piece(query, result):
        return None
    if result.is_rewritten:
        set_text(result.source, result.text)
    elif query.kind == "text" and etree.iselement(result.source) and not result.chrome:
        pieces: Source = element.xpath("descendant::text()")
        return element_of(pieces[0]) if len(pieces) == 1 else None
    return element


def _is_only_a_piece(query: Query, result: Result) -> bool:
    """Whether a query takes all of an element's content, and the result is one of several texts in its own."""
    if query.kind != "element" or not isinstance(result.source, str):
        return False
    return len(text_nodes(element_of(result.source))) > 1


def _wrap(first: Element, last: Element, tag: str) -> Element:
    """Put a run of siblings into a new element."""
    parent = first.getparent()
    run = [first] if first is last else parent[parent.index(first) : parent.index(last) + 1]
    holder = parent.makeelement(tag, {})
    first.addprevious(holder)
    holder.tail, last.tail = last.tail, None
    holder.extend(run)
    return holder


def _name(element: Element, node: Node, query: Query) -> None:
    """Give an element the attributes of a node of the old mark-up. Its own links and values stay."""
    for name, value in node.attributes.items():
        if name == "class" and not compares_whole_class(query.read.xpath):
            element.set(name, " ".join(dict.fromkeys([*_classes_of(node), *element.get(name, "").split()])))
        elif name not in element.attrib or (value and name not in ("href", "src", *(held for held, _ in node.holds))):
            element.set(name, settable(value))


def _classes_of(node: Node) -> list[str]:
    return [name for name in node.attributes.get("class", "").split() if name != OTHER_CLASSES]


def _holder_like(element: Element, node: Node, host: Element) -> Element | None:
    """An element around another that is like a node already, or may be made so."""
    for level, holder in enumerate(element.iterancestors()):
        if holder.tag == node.tag and (level == 0 or node.tag in _TABLE or _has_the_names(holder, node)):
            return holder
        if holder is host:
            break
    return None


def _has_the_names(element: Element, node: Node) -> bool:
    if not node.attributes or node.attributes.get("id") not in (None, element.get("id")):
        return False
    return set(_classes_of(node)) <= set(element.get("class", "").split())


# Shells


def _path_to_result(node: Node) -> list[Node] | None:
    """The nodes below one, down to the one that holds a result. None if none does."""
    if node.holds:
        return []
    for child in node.children:
        if (path := _path_to_result(child)) is not None:
            return [child, *path]
    return None


def _content(result: Result, tag: str) -> list[Element | str]:
    """What an element with this tag gets to hold, to give a result."""
    source = result.source
    if result.is_rewritten or not etree.iselement(source):
        return [result.text]
    return [source.text or "", *fitted(tag, map(deepcopy, source))]


def _append(parent: Element, things: list[Element | str]) -> None:
    """Put things at the end of an element. A text stays a node of its own."""
    if things and isinstance(things[0], str) and (parent.text or len(parent)):
        things = [etree.Comment(""), *things]
    insert(parent, len(parent), things)


class _Graft:
    """Adds copies of one query's shell to one scope."""

    def __init__(self, query: Query, host: Element, mergeable: set[Element], at_end: bool) -> None:
        """`mergeable` are the elements of earlier grafts that it may use too."""
        assert query.shell is not None
        self._query, self._shell, self._host = query, query.shell, host
        self._mergeable, self._at_end = mergeable, at_end
        self.holders: dict[Result, Element] = {}  # of each result
        self.made: set[Element] = set()

    def add(self, copies: Sequence[list[Result]]) -> None:
        """One copy for each list of results."""
        for results in copies if self._at_end else reversed(copies):
            if self._query.read.scope in (DOCUMENT, *self._shell.gives):
                self._pour(self._shell.children, self._host, results)
            else:
                self._surround(results)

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
        """Put some nodes into an element. The page's frame and earlier grafts serve for those that they have."""
        merged = self._mergeable_in(parent)
        unused = list(merged)
        things: list[Element | str] = []
        for node in nodes:
            twin = parent.find(node.tag) if node.tag in FRAME else None
            if unused and unused[0].tag == node.tag:
                twin = unused.pop(0)
            if twin is None:
                things += self._rendered([node], parent, results)
            else:
                self._fill(twin, node, results)
                self._pour(node.children, twin, results)
        if self._at_end:
            _append(parent, things)
        else:
            insert(parent, parent.index(merged[-1]) + 1 if merged else 0, things)

    def _mergeable_in(self, parent: Element) -> list[Element]:
        if not self._mergeable:  # spares each copy a walk through a long list
            return []
        return [child for child in parent if child in self._mergeable]

    def _rendered(self, nodes: Sequence[Node], parent: Element, results: list[Result]) -> Iterator[Element | str]:
        for node in nodes:
            if node.repeats:
                for result in results:
                    yield from self._rendered(node.children, parent, [result])
            elif self._query.read.scope in node.gives:
                yield self._host
            elif node.tag:
                element = parent.makeelement(node.tag, {})
                self.made.add(element)
                self._fill(element, node, results)
                insert(element, len(element), list(self._rendered(node.children, element, results)))
                yield element
            elif node.holds:
                self.holders[results[0]] = parent
                yield from (results[0].text, etree.Comment(""))
            else:
                yield from (node.text, etree.Comment(""))

    def _fill(self, element: Element, node: Node, results: list[Result]) -> None:
        if element in self.made:
            element.attrib.update({name: settable(value) for name, value in node.attributes.items()})
        else:
            _name(element, node, self._query)
        for name, _ in node.holds:
            self.holders[results[0]] = element
            if name:
                element.set(name, settable(results[0].text))
            elif self._query.kind == "element":
                insert(element, 0, _content(results[0], element.tag))
