"""Grafts old mark-up with new values into a page, and proves by the callback's reads that it gives those values."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import NamedTuple

from lxml import etree

from ..outputs import Subject
from ..page.markup import can_hold, insert, settable, settable_tag, take_out
from ..page.text import squeeze
from ..page.tree import FRAME, Element, Source, element_of, whole_text
from ..reads.evaluator import is_attribute
from ..reads.model import DOCUMENT
from ..values.fields import Cell
from ..wrapper.items import members_of
from .own_records import in_old_names, own_element, reads_as_it_is
from .plan import Group, Node, Plan, Target, nodes_of
from .reading import PageReader, ReadRecord, ReadText

HIDING_STEPS = 3  # see `hide`
_NEARLY_ALL = 0.8  # of records; a query that reads another column agrees in far fewer
_TESTS_TEXT = re.compile(r"""(?:text\(\)|normalize-space\(\.?\)|string\(\.?\)|\.)\)?\s*(?:!?=|,)\s*["'$]""")


class Text(NamedTuple):
    """A text that the callback is to get."""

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
    own_records: bool = False  # the page's records go into the old frame as they are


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
    """What the callback is given anyway in all of a page's records, by subject."""
    return {group.subject: list(map(as_wanted, reader.records(group))) for group in reader.plan.groups}


def differing(reader: PageReader, wanted: WantedRecords, first_only: bool = False) -> set[int]:
    """The targets for which a page does not give the wanted texts."""
    wrong = set()
    for group in reader.plan.groups:
        given = [record.texts for record in reader.records(group)]
        filled = [record for record in wanted.get(group.subject, ()) if any(record.values())]
        pairs = list(zip_longest(given, filled))
        for n, target in reader.plan.targets_of(group).items():
            if not all(_are_alike(target, _at(ours, n), _at(right, n), first_only) for ours, right in pairs):
                wrong.add(n)
    return wrong


def _at(record: Mapping[int, Sequence[ReadText | Text]] | None, n: int) -> Sequence[ReadText | Text]:
    return record.get(n, ()) if record else ()


def _are_alike(
    target: Target, given: Sequence[ReadText | Text], wanted: Sequence[ReadText | Text], first_only: bool
) -> bool:
    """The members of a list count in their order. A single value may be given more than once."""
    ours, right = [squeeze(text.text) for text in given], _squeezed(wanted)
    if target.member:
        return ours == right
    if first_only and right:
        return ours[:1] == right[:1]
    return set(ours) == set(right)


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


def _squeezed(texts: Sequence[ReadText | Text]) -> list[str]:
    return [squeeze(settable(text.text)) for text in texts]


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
    plan, broken = page.plan, frozenset(differing(page, wanted))
    if not broken:
        return Rebuilt(PageReader(plan, fresh()), frozenset())
    wanted = _as_queries_choose(plan, fresh, wanted, broken)
    if _has_lost_only_frames(page, wanted, broken):
        trial = next(_trials(plan, fresh, wanted, broken, _Way(False, own_records=True)))
        if _mostly_gives(trial, wanted) and is_harmless(trial.reader.root):
            return Rebuilt(trial.reader, frozenset(), trial.grafted)
    return _from_templates(plan, fresh, wanted, broken, is_harmless)


def _from_templates(
    plan: Plan,
    fresh: Callable[[], Element],
    wanted: WantedRecords,
    broken: frozenset[int],
    is_harmless: Callable[[Element], bool],
) -> Rebuilt | None:
    """Tries each way, and gives up the targets that even the best cannot write."""
    failed: frozenset[int] = frozenset()
    while broken - failed:
        kept, faults = _without(wanted, failed), []
        for way in _WAYS:
            for trial in _trials(plan, fresh, kept, broken, way):
                if not trial.wrong and is_harmless(trial.reader.root):
                    return Rebuilt(trial.reader, failed, trial.grafted)
            faults.append(trial.wrong)
        given_up = min(faults, key=len) & (broken - failed)
        if not given_up:
            break
        failed |= _with_their_lists(plan, given_up)
    return None


def _with_their_lists(plan: Plan, targets: set[int]) -> set[int]:
    """A list is given whole or not at all, as a member that lacks a part would pass for a true one."""
    lists = {plan.targets[n].member for n in targets} - {DOCUMENT}
    return targets | {n for n, target in enumerate(plan.targets) if target.member in lists}


def _inner_targets(plan: Plan, group: Group) -> dict[int, Target]:
    """Those that are read in the elements of a group's records, and not in their headings."""
    loops = set(group.records)
    return {n: target for n, target in plan.targets_of(group).items() if loops & set(plan.chain(target.read)[:-1])}


def _has_lost_only_frames(page: PageReader, wanted: WantedRecords, broken: frozenset[int]) -> bool:
    """Whether the callback could read some records as they are, if only its queries led it to them."""
    plan = page.plan
    for group in plan.groups:
        inner, records = _inner_targets(plan, group), wanted.get(group.subject)
        if len(group.records) != 1 or not records or broken.isdisjoint(inner):
            continue
        [loop] = group.records
        node = _node_for(plan.templates.get(plan.chain(loop)[0]), loop)
        given = [n for n in inner if records[0].get(n)]
        element = own_element(node, _places(records[0], given))
        if element is not None and reads_as_it_is(page, loop, element, [inner[n] for n in given]):
            return True
    return False


def _mostly_gives(trial: _Trial, wanted: WantedRecords) -> bool:
    """Whether the page's own records agree with nearly all that was located. They know better in an odd one."""
    plan = trial.reader.plan
    for group in plan.groups:
        inner, given = _inner_targets(plan, group), trial.reader.records(group)
        records = wanted.get(group.subject, ())
        for n in trial.wrong & plan.targets_of(group).keys():
            if n not in inner or len(given) != len(records):
                return False
            pairs = [(ours.texts[n], _at(right, n)) for ours, right in zip(given, records, strict=True)]
            alike = [_are_alike(inner[n], ours, right, first_only=False) for ours, right in pairs if ours or right]
            if sum(alike) < _NEARLY_ALL * len(alike):
                return False
    return True


def _places(record: Wanted, targets: Iterable[int]) -> list[Element]:
    return [text.place for n in targets for text in record.get(n, ()) if text.place is not None]


def _as_queries_choose(
    plan: Plan, fresh: Callable[[], Element], wanted: WantedRecords, broken: frozenset[int]
) -> WantedRecords:
    """Without the records under a heading that the spider's own query turns down."""
    chosen = dict(wanted)
    for group in plan.groups:
        headings = [n for n in _tested_headings(plan, group) if n in broken]
        if not headings:
            continue
        trial = next(_trials(plan, fresh, wanted, broken, _Way(False, whole=True)))
        taken = [_texts_of(as_wanted(record), headings) for record in trial.reader.records(group)]
        if records := [record for record in wanted.get(group.subject, ()) if _texts_of(record, headings) in taken]:
            chosen[group.subject] = records
    return chosen


def _tested_headings(plan: Plan, group: Group) -> list[int]:
    """The targets that are read around a group's records, if a query there spells out texts."""
    around = set(plan.chains(group.records)).difference(group.records)
    if not any(_TESTS_TEXT.search(plan.by_key[key].xpath) for key in around):
        return []
    outer = {n: target for n, target in plan.targets_of(group).items() if n not in _inner_targets(plan, group)}
    return [n for n, target in outer.items() if around & set(plan.chain(target.read))]


class _Trial(NamedTuple):
    reader: PageReader  # of the edited tree
    grafted: Grafted
    wrong: set[int]  # the targets that it does not give


def _trials(
    plan: Plan, fresh: Callable[[], Element], wanted: WantedRecords, written: frozenset[int], way: _Way
) -> Iterator[_Trial]:
    """A graft may disturb a read that worked, which a second trial then writes too."""
    for _ in range(2):
        root = fresh()
        filled = _Graft(plan, root, wanted, written, way).run()
        reader = PageReader(plan, root)
        wrong = differing(reader, wanted, way.first_only)
        yield _Trial(reader, Grafted(written, filled, way), wrong)
        if wrong <= written:
            return
        written |= wrong


def _without(wanted: WantedRecords, targets: Collection[int]) -> WantedRecords:
    if not targets:
        return wanted
    emptied: Wanted = {n: [] for n in targets}
    return {subject: [record | emptied for record in records] for subject, records in wanted.items()}


def graft_again(plan: Plan, root: Element, wanted: WantedRecords, earlier: Grafted) -> bool:
    """Edit a tree as another page was edited, without a proof. Returns whether the same mark-up took the values."""
    return _Graft(plan, root, wanted, earlier.written, earlier.way).run() == earlier.filled


@dataclass
class _Copy:
    """The values for one copy of a template's nodes."""

    texts: dict[int, Text] = field(default_factory=dict)  # by target
    loops: dict[int, list[_Copy]] = field(default_factory=dict)  # by read
    reads: set[int] = field(default_factory=set)  # that must give something in it
    places: dict[int, list[Element]] = field(default_factory=dict)  # by the read of a record: where its values stand

    def add_loop(self, key: int, copies: list[_Copy]) -> None:
        self.loops[key] = copies
        self.reads.update(*(copy.reads for copy in copies))

    def update(self, other: _Copy) -> None:
        self.texts |= other.texts
        self.loops |= other.loops
        self.reads |= other.reads
        self.places |= other.places


class _Hosts(NamedTuple):
    """The elements of the page that take the values of some targets."""

    scope: int  # the read that gives them
    targets: list[int]
    copies: list[tuple[Element, _Copy]]


_Insertion = tuple[Node, Element, _Copy]  # a template, the element that takes its content, and the values


class _Graft:
    def __init__(self, plan: Plan, root: Element, wanted: WantedRecords, written: Collection[int], way: _Way) -> None:
        self._plan, self._root, self._wanted, self._written, self._way = plan, root, wanted, written, way
        self._reader = PageReader(plan, root)
        self._added: set[Element] = set()

    def run(self) -> frozenset[int]:
        """Returns the targets that it has filled."""
        insertions: list[_Insertion] = []
        grafted_reads: dict[int, int] = {}  # by target, the outermost read that gives new mark-up
        for top, targets in self._targets_by_top():
            hosts = self._hosts(top, targets)
            if template := _node_for(self._plan.templates.get(top), hosts.scope):
                insertions += [(template, host, copy) for host, copy in hosts.copies]
            grafted_reads |= {n: _outermost(self._chain(n), hosts.scope) for n in hosts.targets}
        insertions += self._lost_containers()
        for template, host, copy in insertions if self._way.at_end else reversed(insertions):
            self._pour(template, host, copy)
        for key in dict.fromkeys(grafted_reads.values()):
            self._hide_others(key)
        return frozenset(grafted_reads)

    def _chain(self, target: int) -> list[int]:
        return self._plan.chain(self._plan.targets[target].read)

    def _targets_by_top(self) -> Iterator[tuple[int, list[int]]]:
        """Each read of the whole page in which something is written, with all its targets. The outer one is first."""
        tops = dict.fromkeys(self._chain(n)[0] for n in sorted(self._written))
        for top in sorted(tops, key=lambda top: len(list(nodes_of(self._plan.templates.get(top))))):
            yield top, [n for n in range(len(self._plan.targets)) if self._chain(n)[0] == top]

    def _lost_containers(self) -> Iterator[_Insertion]:
        """The elements that a callback tests for before it reads a page as one record."""
        plan = self._plan
        subjects = {plan.targets[n].subject for n in self._written}
        if all(group.records for group in plan.groups if group.subject in subjects):
            return
        for key in plan.containers:
            if key in plan.templates and not self._reader.all(key, {}):
                yield plan.templates[key], self._root, _Copy(reads={key})

    # Where the values go

    def _hosts(self, top: int, targets: list[int]) -> _Hosts:
        """The results of the innermost read around the written targets that still works; or else the page."""
        if self._way.in_place:
            written = [n for n in targets if n in self._written]
            for key in reversed(self._shared_scopes(written)):
                if hosts := self._hosts_in_place(top, key, written):
                    return hosts
        return _Hosts(DOCUMENT, targets, [(self._root, self._page_copy(top, targets))])

    def _shared_scopes(self, targets: list[int]) -> list[int]:
        levels = zip(*(self._chain(n)[:-1] for n in targets), strict=False)
        return [keys[0] for keys in levels if len(set(keys)) == 1]

    def _hosts_in_place(self, top: int, key: int, targets: list[int]) -> _Hosts | None:
        """None unless a read gives just one element for each copy of the values."""
        template = self._plan.templates.get(top)
        if not set(targets) <= set(_targets_in(_node_for(template, key))):
            return None
        for group in self._plan.groups:
            if key in group.records:
                return self._records_as_hosts(group, key, targets)
        results = self._reader.all(key, {})
        if len(results) != 1 or _is_in_loop(template, key):
            return None
        return _Hosts(key, targets, [(results[0], self._page_copy(top, targets))])

    def _records_as_hosts(self, group: Group, key: int, targets: list[int]) -> _Hosts | None:
        records, wanted = self._reader.records(group), self._wanted.get(group.subject, ())
        if len(records) != len(wanted):
            return None
        pairs = zip(records, wanted, strict=True)
        return _Hosts(key, targets, [(record.scopes[key], self._copy(values, targets)) for record, values in pairs])

    # The values for each copy

    def _copy(self, record: Wanted, targets: Collection[int]) -> _Copy:
        copy, lists = _Copy(), dict[int, list[int]]()
        for n in targets:
            if member := self._plan.targets[n].member:
                lists.setdefault(member, []).append(n)
            elif record.get(n):
                copy.texts[n] = record[n][0]
                copy.reads.update(self._chain(n))
        for key, columns in lists.items():
            copy.add_loop(key, self._members(record, columns))
        return copy

    def _members(self, record: Wanted, targets: list[int]) -> list[_Copy]:
        """A copy for each member of one of a record's lists. The target with most texts sets their number."""
        leads = max((record.get(n, []) for n in targets), key=len)
        members = [_Copy() for _ in leads]
        for n in targets:
            texts = record.get(n, [])
            for text, position in zip(texts, _positions(texts, leads), strict=True):
                if position is not None:
                    members[position].texts.setdefault(n, text)
                    members[position].reads.update(self._chain(n))
        return members

    def _page_copy(self, top: int, targets: Collection[int]) -> _Copy:
        page = _Copy()
        for group in self._plan.groups:
            of_group = [n for n in targets if self._plan.targets[n].subject == group.subject]
            records = self._wanted.get(group.subject, ())
            loop, outermost = self._loops_of(group, top)
            looped = [n for n in of_group if outermost in self._chain(n)]
            once = set(of_group) - set(looped)
            page.update(self._copy(_first_values(records, once), once))
            if looped:
                page.add_loop(outermost, self._loop(records, looped, loop, outermost))
        return page

    def _loops_of(self, group: Group, top: int) -> tuple[int, int]:
        """The read that gives a group's records, and the outermost one around it that the template repeats.

        Each is DOCUMENT if there is none.
        """
        plan = self._plan
        loop = next((key for key in group.records if top in plan.chain(key)), DOCUMENT)
        repeated = (key for key in plan.chain(loop) if _is_in_loop(plan.templates.get(top), key))
        return loop, next(repeated, DOCUMENT)

    def _loop(self, records: Sequence[Wanted], targets: list[int], loop: int, outermost: int) -> list[_Copy]:
        """A copy for each record; in a loop around them, one for each run of records that share its values."""
        inner = [n for n in targets if loop in self._chain(n)]
        outer = [n for n in targets if n not in inner]
        if outermost == loop:
            return self._record_copies(loop, records, inner)
        copies = self._passed_over(outermost)
        for _, members in groupby(records, lambda record: _texts_of(record, outer)):
            run = list(members)
            copy = self._copy(run[0], outer)
            copy.add_loop(loop, self._record_copies(loop, run, inner))
            copies.append(copy)
        return copies

    def _record_copies(self, loop: int, records: Sequence[Wanted], targets: list[int]) -> list[_Copy]:
        copies = [self._copy(record, targets) for record in records]
        if self._way.own_records:
            for copy, record in zip(copies, records, strict=True):
                copy.places[loop] = _places(record, targets)
        return self._passed_over(loop) + copies

    def _passed_over(self, key: int) -> list[_Copy]:
        """An empty copy for each result that the callback skips, such as a row of headings."""
        return [_Copy(reads=set(self._plan.chain(key))) for _ in range(self._plan.by_key[key].first_used)]

    # Making the mark-up

    def _pour(self, template: Node, host: Element, copy: _Copy) -> None:
        """Put a template's content into an element of the page."""
        _set_attributes(host, template, copy)
        things: list[Element | str] = []
        for node in template.children:
            if node.tag in FRAME and (part_of_frame := host.find(node.tag)) is not None:
                self._pour(node, part_of_frame, copy)
            else:
                things += self._render(node, copy)
        if template.holds:
            self._added.add(host)
        for thing in things:
            if not isinstance(thing, str):
                self._added.update(thing.iter())
            elif thing.strip():
                self._added.add(host)
        insert(host, len(host) if self._way.at_end else 0, fitted(host.tag, things))

    def _render(self, node: Node, copy: _Copy) -> Iterable[Element | str]:
        if node.repeats:
            return self._repeated(node, copy)
        if not self._way.whole and node.needs.isdisjoint(copy.reads):
            return ()
        record = own_element(node, [place for key in node.gives for place in copy.places.get(key, ())])
        return self._filled(node, copy) if record is None else [in_old_names(record, node)]

    def _filled(self, node: Node, copy: _Copy) -> Iterable[Element | str]:
        held = {name: n for name, n in reversed(node.holds) if n in copy.texts}  # the first target of each wins
        content = self._content(held.pop(""), node, copy) if "" in held else [node.text]
        if not node.tag:
            return content
        element = self._root.makeelement(node.tag, {})
        for name, value in (node.attributes | {name: copy.texts[n].text for name, n in held.items()}).items():
            element.set(name, settable(value))
        insert(element, 0, fitted(element.tag, [*self._children(node, copy), *content]))
        return [element]

    def _repeated(self, node: Node, copy: _Copy) -> Iterator[Element | str]:
        for members in zip_longest(*(copy.loops.get(key, ()) for key in node.repeats), fillvalue=_Copy()):
            inner = _Copy(dict(copy.texts), dict(copy.loops))
            for member in members:
                inner.update(member)
            for child in node.children:
                yield from self._render(child, inner)

    def _children(self, node: Node, copy: _Copy) -> Iterator[Element | str]:
        for child, following in zip_longest(node.children, node.children[1:]):
            yield from self._render(child, copy)
            if not child.tag and not child.repeats and following and not following.tag:
                yield etree.Comment("")  # two texts of a template stay two text nodes

    def _content(self, n: int, node: Node, copy: _Copy) -> list[Element | str]:
        """A target's text, with its inner mark-up where the callback may look at that."""
        value = copy.texts[n]
        takes_markup = node.tag or (self._plan.targets[n].joined and not self._way.whole)
        if value.markup is None or not takes_markup:
            return [value.text]
        return [value.markup.text or "", *map(deepcopy, value.markup)]

    def _hide_others(self, key: int) -> None:
        """Keep a rebuilt read from also matching the page's own mark-up, with as little harm to that as it takes."""
        for step in range(HIDING_STEPS):
            results = PageReader(self._plan, self._root, as_used=False).filled(key, {})
            others = [result for result in results if element_of(result) not in self._added]
            if not others:
                return
            for result in others:
                hide(result, step)


def _first_values(records: Sequence[Wanted], targets: Iterable[int]) -> Wanted:
    """For targets that are written once: the texts of the first record that has any."""
    return {n: next((record[n] for record in records if record.get(n)), []) for n in targets}


def _texts_of(record: Wanted, targets: Iterable[int]) -> list[list[str]]:
    return [[text.text for text in record.get(n, ())] for n in targets]


def _set_attributes(host: Element, template: Node, copy: _Copy) -> None:
    """Give an element of the page the values that a template holds there; and <html> or <body> their old names."""
    for name, n in template.holds:
        if name and n in copy.texts:
            host.set(name, settable(copy.texts[n].text))
    if template.tag in FRAME:
        for name, value in template.attributes.items():
            if value:
                host.set(name, f"{value} {host.get(name, '')}".strip() if name == "class" else value)


def fitted(tag: str, things: Iterable[Element | str]) -> Iterator[Element | str]:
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
    if any(text.place is None for text in (*texts, *leads)):
        return [None] * len(texts)
    cells, leading = ([Cell(text.text, text.place) for text in column] for column in (texts, leads))
    return members_of(cells, leading)


def hide(result: Source, step: int) -> None:
    """Keep a query from giving a result: at step 0 by its names, then by its tag, and at last by taking it out."""
    element = element_of(result)
    if element.tag in FRAME or element.getparent() is None:
        return
    if is_attribute(result):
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


def _node_for(template: Node | None, key: int) -> Node | None:
    return template if key == DOCUMENT else next((node for node in nodes_of(template) if key in node.gives), None)


def _targets_in(template: Node | None) -> Iterator[int]:
    return (n for node in nodes_of(template) for _, n in node.holds)


def _is_in_loop(template: Node | None, key: int) -> bool:
    return any(key in node.repeats for node in nodes_of(template))
