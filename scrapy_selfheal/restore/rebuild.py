"""Grafts old mark-up with new values into a page, and proves by the callback's reads that it gives those values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import NamedTuple

from lxml import etree

from ..outputs import Subject
from ..page.markup import can_hold, insert, settable, settable_tag, take_out
from ..page.text import squeeze
from ..page.tree import FRAME, Element, Source, element_of, whole_text
from ..reads.model import DOCUMENT
from ..values.fields import Cell
from ..wrapper.items import members_of
from .plan import Node, Plan
from .reading import Given, PageReader, ReadRecord


class Text(NamedTuple):
    text: str
    markup: Element | None = None  # the element whose content it is, where the callback may look at that
    place: Element | None = None  # where it stands on the page


Wanted = dict[int, list[Text]]  # one record, by a target's index
WantedRecords = Mapping[Subject, Sequence[Wanted]]  # by subject


class _Way(NamedTuple):
    in_place: bool  # into the elements that the callback still finds; or else into a copy of all its old mark-up
    at_end: bool = False
    whole: bool = False  # with the empty elements of absent values, which a position may count
    first_only: bool = False  # a read that gave one result may give the right one first, and then another read's


class Grafted(NamedTuple):
    """How a page was rebuilt."""

    written: frozenset[int]  # the targets that it did not give
    filled: frozenset[int]  # with those that share their mark-up
    way: _Way


class Rebuilt(NamedTuple):
    reader: PageReader  # of the edited tree
    failed: frozenset[int]  # the targets that could not be written, and give nothing
    grafted: Grafted | None = None


_WAYS = (_Way(True), _Way(True, at_end=True), _Way(False), _Way(False, whole=True), _Way(False, first_only=True))


def as_wanted(record: ReadRecord) -> Wanted:
    """What the callback is given anyway."""
    return {
        n: [
            Text(str(source), None, element_of(source)) if isinstance(source, str) else Text(text, source, source)
            for text, source in given
        ]
        for n, given in record.texts.items()
    }


def as_read(reader: PageReader) -> dict[Subject, list[Wanted]]:
    """The same for all of a page's records, by subject."""
    return {group.subject: list(map(as_wanted, reader.records(group))) for group in reader.plan.groups}


def differing(reader: PageReader, wanted: WantedRecords, first_only: bool = False) -> set[int]:
    """The targets for which a page does not give the wanted texts."""
    wrong: set[int] = set()
    for group in reader.plan.groups:
        records, targets = reader.records(group), reader.plan.targets_of(group)
        theirs = [record for record in wanted.get(group.subject, ()) if any(record.values())]
        for given, record in zip_longest(records, theirs):
            for n, target in targets.items():
                ours = [squeeze(text) for text, _ in (given.texts[n] if given else ())]
                right = [squeeze(settable(text)) for text, *_ in (record.get(n, ()) if record else ())]
                if first_only and not target.member and right:
                    ours, right = ours[:1], right[:1]
                if ours != right if target.member else set(ours) != set(right):
                    wrong.add(n)
    return wrong


def keeps(before: PageReader, after: PageReader, but_for: Collection[int] = ()) -> bool:
    """Whether an edited page still gives every text that its reads gave, each in its own record.

    `but_for` are the targets that may give something else.
    """
    for group in before.plan.groups:
        following = iter(after.records(group))
        for record in before.records(group):
            given = {n: _squeezed(texts) for n, texts in record.texts.items() if texts and n not in but_for}
            if given and not any(_gives(other, given, after.plan) for other in following):
                return False
    return True


def _squeezed(texts: Sequence[Given]) -> list[str]:
    return [squeeze(settable(given.text)) for given in texts]


def _gives(record: ReadRecord, texts: Mapping[int, list[str]], plan: Plan) -> bool:
    for n, wanted in texts.items():
        most = None if plan.targets[n].member else 1
        if _squeezed(record.texts[n])[:most] != wanted[:most]:
            return False
    return True


def rebuild(
    page: PageReader, fresh: Callable[[], Element], wanted: WantedRecords, is_harmless: Callable[[Element], bool]
) -> Rebuilt | None:
    """`fresh` gives a copy of the page to edit. None if no edit gives more of the wanted texts and no wrong one."""
    plan, broken = page.plan, differing(page, wanted)
    if not broken:
        return Rebuilt(PageReader(plan, fresh()), frozenset())
    failed: set[int] = set()
    while broken - failed:
        kept = {
            name: [{n: [] if n in failed else texts for n, texts in record.items()} for record in records]
            for name, records in wanted.items()
        }
        faults = []
        for way in _WAYS:
            written = set(broken)
            for _ in range(2):  # a graft may disturb a read that worked, which then is written too
                root = fresh()
                filled = _Graft(plan, root, kept, written, way).run()
                wrong = differing(reader := PageReader(plan, root), kept, way.first_only)
                if not wrong and is_harmless(root):
                    return Rebuilt(reader, frozenset(failed), Grafted(frozenset(written), filled, way))
                if wrong <= written:
                    break
                written |= wrong
            faults.append(wrong)
        given_up = min(faults, key=len) & broken - failed
        if not given_up:
            break
        failed |= given_up
    return None


def graft_again(plan: Plan, root: Element, wanted: WantedRecords, earlier: Grafted) -> bool:
    """Edit a tree as another page was edited, without a proof. Returns whether the same mark-up took the values."""
    return _Graft(plan, root, wanted, earlier.written, earlier.way).run() == earlier.filled


@dataclass
class _Copy:
    """The values for one copy of a template's nodes."""

    texts: dict[int, Text] = field(default_factory=dict)  # by target
    loops: dict[int, list[_Copy]] = field(default_factory=dict)  # by read
    reads: set[int] = field(default_factory=set)  # that must give something in it

    def add_loop(self, key: int, copies: list[_Copy]) -> None:
        self.loops[key] = copies
        self.reads.update(*(copy.reads for copy in copies))


class _Graft:
    def __init__(self, plan: Plan, root: Element, wanted: WantedRecords, written: Collection[int], way: _Way) -> None:
        self._plan, self._root, self._wanted, self._written, self._way = plan, root, wanted, written, way
        self._reader = PageReader(plan, root)
        self._added: set[Element] = set()

    def run(self) -> frozenset[int]:
        """Returns the targets that it has filled."""
        plan, insertions, rebuilt = self._plan, [], []
        tops = dict.fromkeys(plan.chain(plan.targets[n].read)[0] for n in sorted(self._written))
        for top in sorted(tops, key=lambda top: sum(1 for _ in _nodes(plan.templates.get(top)))):  # the outer one first
            own = [n for n, target in enumerate(plan.targets) if plan.chain(target.read)[0] == top]
            written = [n for n in own if n in self._written]
            hosts = self._hosts(top, written) if self._way.in_place else None
            if hosts is None:
                written, hosts = own, (DOCUMENT, [(self._root, self._page_copy(top, own))])
            scope, copies = hosts
            if template := _node_for(plan.templates.get(top), scope):
                insertions += [(template, host, copy) for host, copy in copies]
            rebuilt += [(n, scope) for n in written]
        if any(not group.records for group in plan.groups if not set(plan.targets_of(group)).isdisjoint(self._written)):
            for key in plan.containers:
                if key in plan.templates and not self._reader.all(key, {}):
                    insertions.append((plan.templates[key], self._root, _Copy(reads={key})))
        for template, host, copy in insertions if self._way.at_end else insertions[::-1]:
            self._pour(template, host, copy)
        for key in dict.fromkeys(_outermost(plan.chain(plan.targets[n].read), scope) for n, scope in rebuilt):
            self._hide_others(key)
        return frozenset(n for n, _ in rebuilt)

    def _hosts(self, top: int, written: list[int]) -> tuple[int, list[tuple[Element, _Copy]]] | None:
        """The innermost read around these targets that still works, and its results, each with the values for it."""
        plan = self._plan
        chains = [plan.chain(plan.targets[n].read)[:-1] for n in written]
        shared = [keys[0] for keys in zip(*chains, strict=False) if len(set(keys)) == 1]
        for key in shared[::-1]:
            template = _node_for(plan.templates.get(top), key)
            if template is None or not set(written) <= set(_targets_in(template)):
                continue
            group = next((group for group in plan.groups if key in group.records), None)
            if group:
                records, wanted = self._reader.records(group), self._wanted.get(group.subject, ())
                if len(records) == len(wanted):
                    pairs = zip(records, wanted, strict=True)
                    return key, [(record.scopes[key], self._copy(values, written)) for record, values in pairs]
            elif len(results := self._reader.all(key, {})) == 1 and not _is_in_loop(plan.templates[top], key):
                return key, [(results[0], self._page_copy(top, written))]
        return None

    def _copy(self, record: Wanted, targets: Collection[int]) -> _Copy:
        copy, lists = _Copy(), dict[int, list[int]]()
        for n in targets:
            target = self._plan.targets[n]
            if target.member:
                lists.setdefault(target.member, []).append(n)
            elif record.get(n):
                copy.texts[n] = record[n][0]
                copy.reads.update(self._plan.chain(target.read))
        for key, columns in lists.items():
            leads = max((record.get(n, []) for n in columns), key=len)
            members = [_Copy() for _ in leads]
            for n in columns:
                texts = record.get(n, [])
                for text, k in zip(texts, _positions(texts, leads), strict=True):
                    if k is not None:
                        members[k].texts.setdefault(n, text)
                        members[k].reads.update(self._plan.chain(self._plan.targets[n].read))
            copy.add_loop(key, members)
        return copy

    def _page_copy(self, top: int, targets: Collection[int]) -> _Copy:
        plan, page = self._plan, _Copy()
        for group in plan.groups:
            own = [n for n in targets if plan.targets[n].subject == group.subject]
            records = self._wanted.get(group.subject, ())
            loop = next((key for key in group.records if top in plan.chain(key)), None)
            loops = [key for key in plan.chain(loop or DOCUMENT) if _is_in_loop(plan.templates.get(top), key)]
            looped = [n for n in own if loops and loops[0] in plan.chain(plan.targets[n].read)]
            first = self._copy({n: next((r[n] for r in records if r.get(n)), []) for n in own}, set(own) - set(looped))
            page.texts |= first.texts
            page.loops |= first.loops
            page.reads |= first.reads
            if loop and looped:
                page.add_loop(loops[0], self._loop(records, looped, loop, loops[0]))
        return page

    def _loop(self, records: Sequence[Wanted], targets: list[int], loop: int, outermost: int) -> list[_Copy]:
        """A copy for each record; in a loop around them, one for each run of records that share its values."""
        plan = self._plan
        inner = [n for n in targets if loop in plan.chain(plan.targets[n].read)]
        outer = [n for n in targets if n not in inner]

        def copies(key: int, made: list[_Copy]) -> list[_Copy]:
            passed_over = [_Copy(reads=set(plan.chain(key))) for _ in range(plan.by_key[key].first_used)]
            return passed_over + made

        if outermost == loop:
            return copies(loop, [self._copy(record, inner) for record in records])
        runs = []
        for _, members in groupby(records, lambda record: [[text for text, *_ in record.get(n, ())] for n in outer]):
            run = list(members)
            runs.append(self._copy(run[0], outer))
            runs[-1].add_loop(loop, copies(loop, [self._copy(record, inner) for record in run]))
        return copies(outermost, runs)

    def _pour(self, template: Node, host: Element, copy: _Copy) -> None:
        """Put a template's content into an element of the page."""
        things: list[Element | str] = []
        for name, n in template.holds:
            if n in copy.texts and name:
                host.set(name, settable(copy.texts[n].text))
        if template.tag in FRAME:
            for name, value in template.attributes.items():
                if value:
                    host.set(name, f"{value} {host.get(name, '')}".strip() if name == "class" else value)
        for node in template.children:
            if node.tag in FRAME and (own := host.find(node.tag)) is not None:
                self._pour(node, own, copy)
            else:
                things += self._render(node, copy)
        self._added.update(inner for thing in things if not isinstance(thing, str) for inner in thing.iter())
        if any(isinstance(thing, str) and thing.strip() for thing in things) or template.holds:
            self._added.add(host)
        insert(host, len(host) if self._way.at_end else 0, _fitted(host.tag, things))

    def _render(self, node: Node, copy: _Copy) -> Iterator[Element | str]:
        if node.repeats:
            for members in zip_longest(*(copy.loops.get(key, ()) for key in node.repeats), fillvalue=_Copy()):
                inner = _Copy(dict(copy.texts), dict(copy.loops))
                for member in members:
                    inner.texts |= member.texts
                    inner.loops |= member.loops
                    inner.reads |= member.reads
                for child in node.children:
                    yield from self._render(child, inner)
            return
        if not self._way.whole and node.needs.isdisjoint(copy.reads):
            return
        values = {name: copy.texts[n] for name, n in node.holds[::-1] if n in copy.texts}
        content = self._content(values.pop(""), node, copy) if "" in values else [node.text]
        if not node.tag:
            yield from content
            return
        element = self._root.makeelement(node.tag, {})
        for name, value in (node.attributes | {name: value.text for name, value in values.items()}).items():
            element.set(name, settable(value))
        children: list[Element | str] = []
        for child, following in zip_longest(node.children, node.children[1:]):
            children += self._render(child, copy)
            if not child.tag and not child.repeats and following and not following.tag:
                children.append(etree.Comment(""))  # two texts of a template stay two text nodes
        insert(element, 0, _fitted(element.tag, [*children, *content]))
        yield element

    def _content(self, value: Text, node: Node, copy: _Copy) -> list[Element | str]:
        target = self._plan.targets[next(n for name, n in node.holds if not name and n in copy.texts)]
        if value.markup is None or not (node.tag or target.joined) or (self._way.whole and not node.tag):
            return [value.text]
        return [value.markup.text or "", *map(deepcopy, value.markup)]

    def _hide_others(self, key: int) -> None:
        """Keep a rebuilt read from also matching the page's own mark-up, with as little harm to that as it takes."""
        for step in range(3):
            results = PageReader(self._plan, self._root, as_used=False).filled(key, {})
            others = [result for result in results if element_of(result) not in self._added]
            for result in others:
                hide(result, step)
            if not others:
                return


def _fitted(tag: str, things: Sequence[Element | str]) -> Iterator[Element | str]:
    """What such an element cannot hold, as a link cannot hold a link, gives only its text."""
    for thing in things:
        if isinstance(thing, str) or can_hold(tag, thing):
            yield thing
        else:
            yield whole_text(thing) + (thing.tail or "")


def _positions(texts: list[Text], leads: list[Text]) -> Sequence[int | None]:
    """Which member of a list each text belongs to."""
    if len(texts) == len(leads):
        return range(len(texts))
    own, full = ([Cell(text.text, text.place) for text in column] for column in (texts, leads))
    return members_of(own, full) if all(text.place is not None for text in (*texts, *leads)) else [None] * len(texts)


def hide(result: Source, step: int) -> None:
    """Keep a query from giving a result: at step 0 by its names, then by its tag, and at last by taking it out."""
    element = element_of(result)
    if element.tag in FRAME or element.getparent() is None:
        return
    if getattr(result, "is_attribute", False):
        element.attrib.pop(result.attrname, None)
    elif step == 0:
        for name in ("class", "id"):
            element.attrib.pop(name, None)
    elif step == 1 and element.getparent().tag != "head":
        element.tag = "x-" + settable_tag(element.tag).replace(":", "-")
    elif isinstance(result, str):
        text: Source = result
        setattr(text.getparent(), "tail" if text.is_tail else "text", None)
    else:
        take_out(element, keep_content=False)


def _outermost(chain: list[int], scope: int) -> int:
    """The first read of a chain below the one that was kept."""
    return chain[chain.index(scope) + 1 if scope in chain else 0]


def _nodes(template: Node | None) -> Iterator[Node]:
    pending = [template] if template else []
    while pending:
        yield (node := pending.pop())
        pending += node.children


def _node_for(template: Node | None, key: int) -> Node | None:
    return template if key == DOCUMENT else next((node for node in _nodes(template) if key in node.gives), None)


def _targets_in(template: Node) -> Iterator[int]:
    return (n for node in _nodes(template) for _, n in node.holds)


def _is_in_loop(template: Node | None, key: int) -> bool:
    return any(key in node.repeats for node in _nodes(template))
