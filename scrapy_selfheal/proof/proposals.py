"""Proposes places for a read on the new layout: where its old texts now stand, and what its query still means."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..page.context import LONGEST_CAPTION, looks_like_label
from ..page.surroundings import is_struck_out, names_a_former_value
from ..page.text import collapse, likeness, words
from ..page.tree import WHOLE, PageTree, TextRef, text_nodes
from ..page.urls import is_link_attribute, is_next_address
from ..page.xpath import quoted
from ..restore.targets import literals_of
from ..wrapper.paths import paths_to_node, paths_to_ref
from .agreement import OldValues
from .locating import NEXT_LINK
from .model import Place, Query
from .pages import Case, bare
from .reading import Result
from .records import OldRecords

Cases = Sequence[tuple[Case, list[Result]]]  # each with its old results

_SEEDS = 3  # old results that are looked for
_PLACES = 6  # at which each is looked at
_LEVELS = 4  # elements around one that may be its record
_MOST = 160
_UNSEEN, _OTHER_WORDING, _FURTHER_OUT, _SAME_CAPTION = 1.5, 1.0, 0.3, -1.0  # on top of a path's cost
_OTHER_TAG = 3.0  # a cell is still a cell, with all that other queries find in it
_STEP = re.compile(r"'[^']*'|\"[^\"]*\"|[\[\]()|/]")
_BY_CLASS = re.compile(r"\.//\w+(\[contains\(concat[^\[\]]*\](?:/text\(\)|/@[\w-]+)?)")
_QUOTED_ATTRIBUTE = re.compile(r"@(?:href|src|title|alt|content)(?:=|, )['\"]([^'\"]{3,})")
_QUOTED_TEXT = re.compile(r"(?:space\(\)|\(\.)(?:=|, )['\"]([^'\"]+)")
_CAPTION_WORDS = 3
_SEEN_ONCE = 1.5  # on top of the cost of a path that goes by words which may be a record's own
_NAMES_SOMETHING = re.compile(r"['\"$]")


class Proposal(NamedTuple):
    cost: float
    xpath: str
    up: int = 0
    is_run: bool = False

    @property
    def place(self) -> Place:
        return Place(self.xpath, self.up, self.is_run)


def cheapest(proposals: Iterable[Proposal]) -> list[Proposal]:
    by_place = {proposal[1:]: proposal for proposal in sorted(proposals, reverse=True)}
    return sorted(by_place.values(), key=lambda own: (own.cost + 0.002 * len(own.xpath), own.xpath))[:_MOST]


def names_in(query: Query) -> list[str]:
    """The class names, ids and words that a query spells out."""
    return [name for literal in literals_of(query.read) for name in literal.split()]


def words_of(query: Query) -> str:
    return " ".join(literals_of(query.read))


def relaxed(query: Query) -> Iterator[Proposal]:
    """The query without its first steps, as long as it still names something. The longest comes first."""
    xpath, depth, starts = query.read.xpath, 0, []
    for token in _STEP.finditer(xpath):
        depth += (token[0] in "[(") - (token[0] in "])")
        if token[0] == "|" and not depth:
            return
        starts += [token.end()] if token[0] == "/" and not depth else []
    for count, start in enumerate(starts if not query.read.variables else ()):
        rest = re.sub(r"^descendant(-or-self)?::(\*/)?|^/", "", xpath[start:])
        if f".//{rest}" != xpath and _NAMES_SOMETHING.search(rest) and re.match(r"[\w*]+(?:\[|/|$)", rest):
            yield Proposal(0.3 + 0.1 * count, f".//{rest}")


def _starts(case: Case) -> Iterator[tuple[int, int]]:
    """The scopes from which a place may start, each as how far up it is and as a node."""
    for up in dict.fromkeys((0, case.up)):
        yield up, case.page.tree.index[case.scopes[up]]


def _relative(xpath: str, head: int) -> str:
    return xpath if head or not xpath.startswith("//") else f".{xpath}"


def _of_any_tag(proposal: Proposal, query: Query) -> Iterator[Proposal]:
    """A badge may be a link in some records and plain in others. A query that went by a class alone still does."""
    if by_class := _BY_CLASS.fullmatch(proposal.xpath):
        is_as_before = "*[" in query.read.xpath.rpartition("descendant-or-self::*/")[2]
        yield proposal._replace(cost=proposal.cost + (-0.1 if is_as_before else 0.5), xpath=f".//*{by_class[1]}")


def _next_link(cases: Cases, links: Iterable[tuple[Case, str]], ending: str) -> Iterator[Proposal]:
    """If a read gave the link to the next page, its address tells it from the other links of a pager."""
    leads_on = [is_next_address(case.old_page.url, case.old_page.base, link) for case, link in links]
    if 2 * sum(leads_on) > len(leads_on):  # on the last page, it may have given another link
        yield Proposal(1.0, NEXT_LINK + ending)


# Values


def for_values(values: OldValues, cases: Cases, name: str) -> list[Proposal]:
    proposals = [*relaxed(values.query)]
    links = ((case, old.text) for case, olds in cases for old in olds if values.are_links)
    proposals += _next_link(cases, links, "/@href")
    seeds = {olds[0].text: (case, olds) for case, olds in cases if olds and olds[0].text.strip()}
    found = 0
    for case, olds in sorted(seeds.values(), key=lambda seed: -min(len(seed[1][0].text.strip()), 12)):
        members = dict.fromkeys((olds[0], olds[len(olds) // 2], olds[-1]))
        places = [place for old in members for place in islice(_places_of(values, case, old), _PLACES)]
        for cost, ref in places:
            proposals += _to_ref(values, case, ref, name, cost)
        found += bool(places)
        if found == _SEEDS:
            break
    return cheapest(_general(proposals, values.texts, cases))


def _general(proposals: Iterable[Proposal], old_texts: Sequence[str], cases: Cases) -> Iterator[Proposal]:
    """Without those that pick an element by what only some records have in it, and so fit no others."""
    pages = {case.page for case, _ in cases}
    for proposal in proposals:
        parts = _QUOTED_ATTRIBUTE.findall(proposal.xpath)
        if any(0 < 2 * sum(part in text for text in old_texts) <= len(old_texts) for part in parts):
            continue
        texts = _QUOTED_TEXT.findall(proposal.xpath)
        rare = [text for text in texts if sum(len({ref.at for ref in page.refs(bare(text))}) for page in pages) < 2]
        if not rare:
            yield proposal
        elif all(map(_may_be_a_caption, rare)):
            yield proposal._replace(cost=proposal.cost + _SEEN_ONCE * (not all(text.endswith(":") for text in rare)))


def _may_be_a_caption(text: str) -> bool:
    return len(text.split()) <= _CAPTION_WORDS and not any(map(str.isdigit, text))


def _places_of(values: OldValues, case: Case, old: Result) -> Iterator[tuple[float, TextRef]]:
    """Where the new page says what an old result did, the likeliest first."""
    tree, record = case.page.tree, case.page.tree.index[case.scopes[case.up]]
    exact = case.page.refs(case.old_page.said(old.source))
    refs = dict.fromkeys(exact, 0.0)
    others = (
        [] if values.are_links else [*_around_pieces(case, old), *_holding(case, old, values.without_frame(old.text))]
    )
    refs = dict.fromkeys(others, _OTHER_WORDING) | refs
    was_struck = is_struck_out(old.source)
    costs = {}
    for ref, cost in refs.items():
        if was_struck or not _is_former(tree, ref):
            is_unseen = tree.hidden[ref.node] or tree.boilerplate[ref.node]
            is_caption = bool(values.caption) and tree.labels[ref.at] == values.caption
            costs[ref] = cost + _UNSEEN * is_unseen + _SAME_CAPTION * is_caption
    inside = [ref for ref in costs if tree.holds(record, ref.node)]
    ranked = sorted(inside or costs, key=lambda ref: (costs[ref], record and abs(ref.node - record)))
    return ((costs[ref], ref) for ref in ranked)


def _is_former(tree: PageTree, ref: TextRef) -> bool:
    """On the day of a sale, yesterday's price stands in the struck-out place."""
    if not any(map(str.isdigit, ref.text)) or ref.is_attribute:
        return False
    said = words(f"{tree.classes[ref.node]} {tree.labels[ref.at][-12:]} {ref.text[:12]}")
    return is_struck_out(tree.elements[ref.node]) or names_a_former_value(said)


def _around_pieces(case: Case, old: Result) -> Iterator[TextRef]:
    """The elements around the parts of a text that are still there."""
    tree = case.page.tree
    pieces = [piece for piece in text_nodes(old.source) if piece.strip()]
    found = (case.page.refs(bare(piece)) for piece in pieces[:200] if len(pieces) > 1)
    nodes = [texts[0].node for refs in found if len(texts := [ref for ref in refs if not ref.is_attribute]) == 1]
    holders = Counter(holder for node in nodes for holder in tree.ancestors(node))
    for share in (0.6, 1):
        enough = [holder for holder, count in holders.items() if count >= share * len(nodes)]
        yield from map(tree.whole, tree.ancestors(max(enough), 2) if enough else ())


def _holding(case: Case, old: Result, value: str) -> Iterator[TextRef]:
    """The strings with the same date or figure, those that hold the `value` or are in it, and those much like it."""
    page, tree, said = case.page, case.page.tree, bare(value)
    if len(old.text.strip()) < 100:
        facts = sorted(case.old_page.facts(old.source) if not len(text_nodes(old.source)) > 1 else (), key=len)
        yield from (ref for fact in facts[::-1] for ref in page.refs(fact)[:20])
    for text in tree.texts if len(said) > 2 else ():
        short, long = sorted((said, bare(text.text)), key=len)
        is_part = len(short) > 2 and short in long and len(long) < 3 * len(short) + LONGEST_CAPTION
        if is_part or (len(short) > LONGEST_CAPTION and likeness(text.text, collapse(old.text)) > 0.8):
            yield tree.plainest(text)
            yield from [tree.whole(text.node)] if len(short) > LONGEST_CAPTION else []


def _to_ref(values: OldValues, case: Case, ref: TextRef, name: str, cost: float) -> Iterator[Proposal]:
    tree, query = case.page.tree, values.query
    for up, head in _starts(case):
        extra = cost + _FURTHER_OUT * bool(up)
        paths = paths_to_ref(tree, ref, head, name, values.is_list, _Values(case), [ref.text])
        for path, _ in paths:
            # A text node stays one, and an element an element, so that the page's own can be given.
            is_text = "text()" in path.xpath.rpartition("/")[2]
            fit = 0 if ref.is_attribute or is_text == (query.kind == "text") else 0.4
            proposal = Proposal(path.cost + extra + fit, _relative(path.xpath, head), up)
            yield from (proposal, *_of_any_tag(proposal, query))
            if query.kind == "text" and ref.accessor == WHOLE and not is_text:
                yield Proposal(path.cost + extra + 0.3, _relative(f"{path.xpath}/text()", head), up)
                yield Proposal(path.cost + extra + 2, _relative(f"{path.xpath}//text()", head), up)
        yield from _by_words_after(tree, ref, up, extra)
        if head and ref.node < head and re.fullmatch(r"h[1-6]", tree.tags[ref.node]):
            yield Proposal(3 + extra, f"preceding::{tree.tags[ref.node]}[1]", up)


class _Values:
    """The text nodes of a new page that a place must not quote, as they differ from record to record."""

    def __init__(self, case: Case) -> None:
        self._tree = case.page.tree
        self._said = {bare(leaf.text) for leaf in case.old.leaves()}

    def __contains__(self, at: object) -> bool:
        assert isinstance(at, int)
        text = self._tree.texts[at]
        return bare(text.text) in self._said and not looks_like_label(self._tree, text)


def _by_words_after(tree: PageTree, ref: TextRef, up: int, cost: float) -> Iterator[Proposal]:
    """For a caption that stands below its value."""
    following = tree.next_sibling(ref.node)
    if following is None or ref.is_attribute or len(list(tree.children(tree.parent[ref.node]))) != 2:
        return
    caption = tree.whole(following).text
    if caption.isprintable() and 0 < len(caption) <= LONGEST_CAPTION and not any(map(str.isdigit, caption)):
        yield Proposal(cost + 1.8, f".//*[following-sibling::*[1][normalize-space()={quoted(caption)}]]", up)


def for_a_few_values(cases: Cases, name: str) -> list[Proposal]:
    """For a read with a few texts that are nowhere now: every place with few texts of its own in the records."""
    proposals: list[Proposal] = []
    for case in list({olds[0].text: case for case, olds in cases if olds}.values())[:_SEEDS]:
        tree = case.page.tree
        head = tree.index[case.scopes[0]]
        refs = [tree.plainest(text) for text in tree.texts[tree.first[head] : tree.last[head]]]
        refs += [ref for node in range(head, tree.end[head]) for ref in tree.attributes(node)]
        for ref in [ref for ref in refs if not is_link_attribute(ref.accessor)][:40] if head else ():
            paths = sorted(path for path, _ in paths_to_ref(tree, ref, head, name, False, (), [ref.text]))
            proposals += [Proposal(path.cost, path.xpath) for path in paths[:3]]
    return cheapest(proposals)


# Scopes


def for_scopes(records: OldRecords, cases: Cases) -> list[Proposal]:
    query = records.query
    proposals = [*relaxed(query)]
    links = ((case, old.source.get("href", "")) for case, olds in cases for old in olds)
    proposals += _next_link(cases, links, "")
    seeds = [
        (case, olds, old) for case, olds in cases for old in dict.fromkeys([*olds[:1], *olds[len(olds) // 2 :][:2]])
    ]
    found = 0
    for case, olds, old in seeds:
        boxes = list(_boxes_of(records, case, olds, old))
        for cost, node, is_run in boxes:
            cost += _OTHER_TAG * (bool(query.width) and case.page.tree.tags[node] != old.source.tag)
            proposals += _to_node(query, case, node, records.is_list, cost, is_run)
        found += bool(boxes)
        if found == 2 * _SEEDS:
            break
    old_links = [old.result.source.get("href", "") for old in records.records]
    return cheapest(_general(proposals, old_links, cases))


def _boxes_of(
    records: OldRecords, case: Case, olds: Sequence[Result], old: Result
) -> Iterator[tuple[float, int, bool]]:
    """The nodes that may stand for an old result, each with a cost and whether its siblings belong to it."""
    page, tree = case.page, case.page.tree
    own = records.telling(old, olds)
    foreign = frozenset[str]().union(*(records.telling(other, olds) for other in olds[:60] if other is not old))
    record = tree.index[case.scopes[case.up]]
    hits = {fact: [ref.node for ref in page.refs(fact) if tree.holds(record, ref.node)][:_PLACES] for fact in own}
    facts_by_node: dict[int, set[str]] = {}
    for fact, nodes in hits.items():
        for holder in {holder for node in nodes for holder in tree.ancestors(node) if holder >= max(record, 1)}:
            facts_by_node.setdefault(holder, set()).add(fact)
    # One fact of another record may be there by chance.
    alone = {
        node: facts
        for node, facts in facts_by_node.items()
        if len(page.facts(tree.elements[node]) & foreign) < 2
        or len(page.facts(tree.elements[node]) & foreign) < len(facts) / 2
    }
    if not alone:
        return
    most = max(map(len, alone.values()))
    for least in dict.fromkeys((most, (2 * most + 2) // 3)):
        enough = {node for node, facts in alone.items() if len(facts) >= least}
        for innermost in sorted(enough - {tree.parent[node] for node in enough})[:_SEEDS]:
            holders = (node for node in tree.ancestors(innermost, _LEVELS) if node in alone)
            yield from ((0.2 * level, node, False) for level, node in enumerate(holders))
    tops = sorted(node for node in alone if tree.parent[node] not in alone)
    if records.is_list and most < sum(map(bool, hits.values())):
        starts = (
            node for node in tops if any(tree.parent[node] == tree.parent[other] for other in tops if other > node)
        )
        yield from ((2.0, node, True) for node in islice(starts, 2))


def _to_node(query: Query, case: Case, node: int, many: bool, cost: float, is_run: bool = False) -> Iterator[Proposal]:
    tree = case.page.tree
    for up, head in _starts(case):
        for path in paths_to_node(tree, node, head, words_of(query), many):
            proposal = Proposal(path.cost + cost + _FURTHER_OUT * bool(up), _relative(path.xpath, head), up, is_run)
            yield from (proposal, *_of_any_tag(proposal, query))
        if not many:
            yield from _by_own_words(tree, node, up, cost)


def _by_own_words(tree: PageTree, node: int, up: int, cost: float) -> Iterator[Proposal]:
    """For a box that starts with its caption, and a link or a badge that says what it is."""
    text = tree.texts[tree.first[node]].text if tree.last[node] > tree.first[node] else ""
    if text.isprintable() and 0 < len(text) <= LONGEST_CAPTION and tree.tags[node].isalnum():
        test = f"starts-with(normalize-space(), {quoted(text)})"
        yield Proposal(cost + 2.5 + 3 * any(map(str.isdigit, text)), f".//{tree.tags[node]}[{test}]", up)


def for_marks(query: Query, cases: Cases) -> list[Proposal]:
    """For an element that the callback only tests for: what the records that had it now have, and the others lack."""
    lacking = [case for case, olds in cases if not olds]
    usual = {style for case in lacking for style in _styles_in(case)}
    proposals: list[Proposal] = []
    for case in [case for case, olds in cases if olds][:_SEEDS]:
        named = set(words(words_of(query)))
        for style, node in _styles_in(case).items():
            if (lacking and style not in usual) or not named.isdisjoint(words(style)):
                proposals += _to_node(query, case, node, False, 0)
    return cheapest(proposals)


def _styles_in(case: Case) -> dict[str, int]:
    tree = case.page.tree
    head = tree.index[case.scopes[case.up]]
    return {tree.styles[node]: node for node in range(head, tree.end[head])}
