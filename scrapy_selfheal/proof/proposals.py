"""Proposes places for a read on the new layout: where its old texts now stand, and what its query still means."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..page.context import LONGEST_CAPTION, looks_like_label
from ..page.surroundings import is_struck_out, names_a_former_value
from ..page.text import collapse, likeness, words
from ..page.tree import WHOLE, PageTree, TextRef, text_nodes, whole_text
from ..page.urls import is_link_attribute, is_next_address
from ..page.xpath import quoted
from ..reads.syntax import (
    endings,
    ends_in_any_tag,
    ends_in_text,
    for_any_tag,
    literals_of,
    quoted_attribute_values,
    quoted_texts,
)
from ..wrapper.paths import paths_to_node, paths_to_ref
from .agreement import OldValues
from .locating import NEXT_LINK
from .model import Place, Query
from .pages import Cases, ComparedPage, Facts, ScopeCase, bare
from .reading import Result
from .records import OldRecords

_SEEDS = 3  # old results that are looked for
_PLACES = 6  # at which each is looked at
_LEVELS = 4  # elements around one that may be its record
_MOST_PROPOSALS = 160
_TELLING_SEED = 12  # characters, beyond which an old text is no better to look for
_SHORT = 2  # characters of a text that may be in any other by chance
_LONGEST_FIGURE = 100  # characters of a text that is looked for by its dates and figures
_MOST_ALIKE = 20  # strings with one date or figure
_ALIKE = 0.8  # the likeness from which a long text is the old one, reworded
_MOST_PIECES = 200  # of an old text that are looked for
_MOST_OF_THEM = 0.6  # the share of its pieces that an element must hold to stand for a text
_NEAR = 12  # characters of a value, and of its caption, that may call it a former one
_CAPTION_WORDS = 3  # a longer text is a value
_MOST_STRINGS, _PATHS_TO_A_STRING = 40, 3  # of a record, that are tried for a read with a few values
_COMMON_TAG = 5000  # elements of one page, from which a path to all of them takes too long to try
_MOST_NEIGHBOURS = 60  # records whose facts a box must not hold

# Costs. They are on the scale of those of a wrapper's paths, and most come on top of one.
_CHARACTER = 0.002  # of a query, so that the shorter of two wins
_RELAXED, _STEP_LEFT_OUT = 0.3, 0.1
_NEXT_LINK = 1.0
_UNSEEN = 1.5  # hidden, or in the page's frame
_OTHER_WORDING = 1.0
_SAME_CAPTION = -1.0
_FURTHER_OUT = 0.3  # it starts at the record, and not at the read's own scope
_SEEN_ONCE = 1.5  # it goes by words which may be a record's own
_TAKEN_ONCE = 6.0  # it goes by a value of the one record that shows it
_ANY_TAG, _ANY_TAG_AS_BEFORE = 0.5, -0.1
_OTHER_KIND = 0.4  # a text node stays one, and an element an element, so that the page's own can be given
_DIRECT_TEXTS, _DEEP_TEXTS = 0.3, 2
_CAPTION_BELOW = 1.8
_HEADING_ABOVE = 3
_OTHER_TAG = 3.0  # a cell is still a cell, with all that other queries find in it
_WIDER_BOX = 0.2  # for each level
_RUN_OF_SIBLINGS = 2.0
_OWN_WORDS, _WITH_DIGITS = 2.5, 3


class PlaceProposal(NamedTuple):
    """A place that is worth trying. Of those that serve equally well, the cheapest is taken."""

    cost: float
    xpath: str
    up: int = 0
    is_run: bool = False

    @property
    def place(self) -> Place:
        return Place(self.xpath, self.up, self.is_run)


def cheapest(proposals: Iterable[PlaceProposal]) -> list[PlaceProposal]:
    by_place = {proposal[1:]: proposal for proposal in sorted(proposals, reverse=True)}
    return sorted(by_place.values(), key=_rank)[:_MOST_PROPOSALS]


def _rank(proposal: PlaceProposal) -> tuple[float, str]:
    return proposal.cost + _CHARACTER * len(proposal.xpath), proposal.xpath


def names_in(query: Query) -> list[str]:
    """The class names, ids and words that a query spells out."""
    return [name for literal in literals_of(query.read) for name in literal.split()]


def words_of(query: Query) -> str:
    return " ".join(literals_of(query.read))


def relaxed(query: Query) -> Iterator[PlaceProposal]:
    """The query without its first steps, as long as it still names something. The longest comes first."""
    if not query.read.variables:  # a place has none
        for left_out, xpath in endings(query.read.xpath):
            yield PlaceProposal(_RELAXED + _STEP_LEFT_OUT * left_out, xpath)


def _starts(case: ScopeCase) -> Iterator[tuple[int, int]]:
    """The scopes from which a place may start, each as how far up it is and as a node."""
    for up in dict.fromkeys((0, case.up)):
        yield up, case.page.tree.index[case.scopes[up]]


def _relative(xpath: str, head: int) -> str:
    return xpath if head or not xpath.startswith("//") else f".{xpath}"


def _of_any_tag(proposal: PlaceProposal, query: Query) -> Iterator[PlaceProposal]:
    """A badge may be a link in some records and plain in others. A query that went by a class alone still does."""
    if xpath := for_any_tag(proposal.xpath):
        extra = _ANY_TAG_AS_BEFORE if ends_in_any_tag(query.read.xpath) else _ANY_TAG
        yield proposal._replace(cost=proposal.cost + extra, xpath=xpath)


def _next_link(links: Iterable[tuple[ScopeCase, str]], ending: str) -> Iterator[PlaceProposal]:
    """If a read gave the link to the next page, its address tells it from the other links of a pager."""
    leads_on = [is_next_address(case.old_page.url, case.old_page.base, link) for case, link in links]
    if 2 * sum(leads_on) > len(leads_on):  # on the last page, it may have given another link
        yield PlaceProposal(_NEXT_LINK, NEXT_LINK + ending)


# Values


def for_values(values: OldValues, cases: Cases, name: str) -> list[PlaceProposal]:
    """For a read that gives texts. `name` has the words by which a good path would go."""
    proposals = [*relaxed(values.query)]
    if values.are_links:
        proposals += _next_link(((case, old.text) for case, olds in cases for old in olds), "/@href")
    for case, places in islice(_seeds_found(values, cases), _SEEDS):
        for cost, ref in places:
            proposals += _to_ref(values, case, ref, name, cost)
    return cheapest(_general(proposals, values.texts, cases))


def for_strings(values: OldValues, found: Sequence[tuple[ScopeCase, TextRef]], name: str) -> list[PlaceProposal]:
    """For some strings of new pages, each of which has a piece of a read's old text."""
    proposals: list[PlaceProposal] = []
    for case, ref in found:
        proposals += _to_ref(values, case, ref, name, _cost_of_setting(case.page.tree, ref, values.caption))
    return cheapest(_general(proposals, values.texts, [(case, []) for case, _ in found]))


def _seeds_found(values: OldValues, cases: Cases) -> Iterator[tuple[ScopeCase, list[tuple[float, TextRef]]]]:
    """The cases whose old texts are still on the page, with their places there. Long texts come first."""
    seeds = {olds[0].text: (case, olds) for case, olds in cases if olds and olds[0].text.strip()}
    for text in sorted(seeds, key=lambda text: -min(len(text.strip()), _TELLING_SEED)):
        case, olds = seeds[text]
        members = dict.fromkeys((olds[0], olds[len(olds) // 2], olds[-1]))
        if places := [place for old in members for place in _places_of(values, case, old)[:_PLACES]]:
            yield case, places


def _general(proposals: Iterable[PlaceProposal], old_texts: Sequence[str], cases: Cases) -> Iterator[PlaceProposal]:
    """Without those that pick an element by what only some records have in it, and so fit no others."""
    pages = {case.page for case, _ in cases}
    taken = [{bare(result.text) for result in case.old.leaves()} for case, _ in cases]
    for proposal in proposals:
        if _quotes_a_rare_value(proposal.xpath, old_texts):
            continue
        texts = quoted_texts(proposal.xpath)
        rare = [text for text in texts if _stands_once(text, pages)]
        if not all(map(_may_be_a_caption, rare)):
            continue
        if any(_is_of_one_record(text, taken) for text in texts):
            yield proposal._replace(cost=proposal.cost + _TAKEN_ONCE)
        elif all(text.endswith(":") for text in rare):
            yield proposal
        else:
            yield proposal._replace(cost=proposal.cost + _SEEN_ONCE)


def _is_of_one_record(text: str, taken: Sequence[Collection[str]]) -> bool:
    """Whether a text is, or begins, a value that the callback has `taken` from just one of some scopes."""
    start = bare(text)
    return not text.endswith(":") and sum(any(value.startswith(start) for value in values) for values in taken) == 1


def _quotes_a_rare_value(xpath: str, old_texts: Sequence[str]) -> bool:
    """Whether a query tests an attribute for what some old texts had in them, and no more than half."""
    counts = (sum(part in text for text in old_texts) for part in quoted_attribute_values(xpath))
    return any(0 < 2 * count <= len(old_texts) for count in counts)


def _stands_once(text: str, pages: Iterable[ComparedPage]) -> bool:
    return sum(len({ref.at for ref in page.refs(bare(text))}) for page in pages) < 2


def _may_be_a_caption(text: str) -> bool:
    return len(text.split()) <= _CAPTION_WORDS and not any(map(str.isdigit, text))


def _places_of(values: OldValues, case: ScopeCase, old: Result) -> list[tuple[float, TextRef]]:
    """Where the new page says what an old result did, the likeliest first. Its own record counts before the rest."""
    tree, record = case.page.tree, case.page.tree.index[case.record]
    was_struck = is_struck_out(old.source)
    costs = {
        ref: cost + _cost_of_setting(tree, ref, values.caption)
        for ref, cost in _strings_like(values, case, old).items()
        if was_struck or not _is_former(tree, ref)
    }
    inside = [ref for ref in costs if tree.holds(record, ref.node)]
    ranked = sorted(inside or costs, key=lambda ref: (costs[ref], record and abs(ref.node - record)))
    return [(costs[ref], ref) for ref in ranked]


def _strings_like(values: OldValues, case: ScopeCase, old: Result) -> dict[TextRef, float]:
    """The strings of the new page that are or resemble an old result, each with a cost."""
    exact = dict.fromkeys(case.page.refs(case.old_page.said(old.source)), 0.0)
    if values.are_links:
        return exact
    value = values.without_frame(old.text)
    others = [*_around_pieces(case, old), *_with_its_figures(case, old), *_overlapping(case.page.tree, old, value)]
    return dict.fromkeys(others, _OTHER_WORDING) | exact


def _cost_of_setting(tree: PageTree, ref: TextRef, caption: str) -> float:
    is_unseen = tree.hidden[ref.node] or tree.boilerplate[ref.node]
    has_caption = bool(caption) and tree.labels[ref.at] == caption
    return _UNSEEN * is_unseen + _SAME_CAPTION * has_caption


def _is_former(tree: PageTree, ref: TextRef) -> bool:
    """On the day of a sale, yesterday's price stands in the struck-out place."""
    if not any(map(str.isdigit, ref.text)) or ref.is_attribute:
        return False
    said = words(f"{tree.classes[ref.node]} {tree.labels[ref.at][-_NEAR:]} {ref.text[:_NEAR]}")
    return is_struck_out(tree.elements[ref.node]) or names_a_former_value(said)


def _around_pieces(case: ScopeCase, old: Result) -> Iterator[TextRef]:
    """The elements around the parts of a text that are still there."""
    tree = case.page.tree
    pieces = [piece for piece in text_nodes(old.source) if piece.strip()]
    if len(pieces) < 2:
        return
    nodes = list(_only_holders(case.page, pieces[:_MOST_PIECES]))
    holders = Counter(holder for node in nodes for holder in tree.ancestors(node))
    for share in (_MOST_OF_THEM, 1):
        if enough := [holder for holder, count in holders.items() if count >= share * len(nodes)]:
            yield from map(tree.whole, tree.ancestors(max(enough), 2))  # the innermost, and its parent


def _only_holders(page: ComparedPage, texts: Iterable[str]) -> Iterator[int]:
    """The node of each text that stands just once on a page."""
    for text in texts:
        refs = [ref for ref in page.refs(bare(text)) if not ref.is_attribute]
        if len(refs) == 1:
            yield refs[0].node


def _with_its_figures(case: ScopeCase, old: Result) -> Iterator[TextRef]:
    """The strings with a date or a figure of a short old text."""
    if len(old.text.strip()) < _LONGEST_FIGURE and len(text_nodes(old.source)) <= 1:
        for fact in sorted(case.old_page.facts(old.source), key=len)[::-1]:
            yield from case.page.refs(fact)[:_MOST_ALIKE]


def _overlapping(tree: PageTree, old: Result, value: str) -> Iterator[TextRef]:
    """The strings that hold an old result's `value` or are in it, and those much like a long one."""
    said = bare(value)
    if len(said) <= _SHORT:
        return
    for text in tree.texts:
        short, long = sorted((said, bare(text.text)), key=len)
        is_part = len(short) > _SHORT and short in long and len(long) < 3 * len(short) + LONGEST_CAPTION
        if len(short) <= LONGEST_CAPTION:
            if is_part:
                yield tree.plainest(text)
        elif is_part or likeness(text.text, collapse(old.text)) > _ALIKE:
            yield from (tree.plainest(text), tree.whole(text.node))


def _to_ref(values: OldValues, case: ScopeCase, ref: TextRef, name: str, cost: float) -> Iterator[PlaceProposal]:
    """The places that lead to one string of a new page."""
    tree = case.page.tree
    for up, head in _starts(case):
        extra = cost + _FURTHER_OUT * bool(up)
        for path, _ in paths_to_ref(tree, ref, head, name, values.is_list, _Values(case), [ref.text]):
            yield from _variants(PlaceProposal(path.cost + extra, _relative(path.xpath, head), up), ref, values.query)
        yield from _by_words_after(tree, ref, up, extra)
        if ref.node < head and re.fullmatch(r"h[1-6]", tree.tags[ref.node]):
            yield PlaceProposal(_HEADING_ABOVE + extra, f"preceding::{tree.tags[ref.node]}[1]", up)


def _variants(proposal: PlaceProposal, ref: TextRef, query: Query) -> Iterator[PlaceProposal]:
    """A path to a string; the same for any tag; and for the texts in its element, if the read gave text nodes."""
    cost, xpath, up, _ = proposal
    is_text, was_text = ends_in_text(xpath), query.kind == "text"
    if not ref.is_attribute and is_text != was_text:
        proposal = proposal._replace(cost=cost + _OTHER_KIND)
    yield proposal
    yield from _of_any_tag(proposal, query)
    if was_text and not is_text and ref.accessor == WHOLE:
        yield PlaceProposal(cost + _DIRECT_TEXTS, f"{xpath}/text()", up)
        yield PlaceProposal(cost + _DEEP_TEXTS, f"{xpath}//text()", up)


class _Values:
    """The text nodes of a new page that a place must not quote, as they differ from record to record."""

    def __init__(self, case: ScopeCase) -> None:
        self._tree = case.page.tree
        self._said = {bare(leaf.text) for leaf in case.old.leaves()}

    def __contains__(self, at: object) -> bool:
        assert isinstance(at, int)
        text = self._tree.texts[at]
        return bare(text.text) in self._said and not looks_like_label(self._tree, text)


def _by_words_after(tree: PageTree, ref: TextRef, up: int, cost: float) -> Iterator[PlaceProposal]:
    """For a caption that stands below its value."""
    following = tree.next_sibling(ref.node)
    if following is None or ref.is_attribute or len(list(tree.children(tree.parent[ref.node]))) != 2:
        return
    caption = tree.whole(following).text
    if caption.isprintable() and 0 < len(caption) <= LONGEST_CAPTION and not any(map(str.isdigit, caption)):
        yield PlaceProposal(
            cost + _CAPTION_BELOW, f".//*[following-sibling::*[1][normalize-space()={quoted(caption)}]]", up
        )


def for_a_few_values(cases: Cases, name: str) -> list[PlaceProposal]:
    """For a read with a few texts that are nowhere now: every place with few texts of its own in the records."""
    proposals: list[PlaceProposal] = []
    for case in list({olds[0].text: case for case, olds in cases if olds}.values())[:_SEEDS]:
        tree = case.page.tree
        head = tree.index[case.scopes[0]]
        if not head:
            continue  # the whole page is no record
        for ref in _strings_in(tree, head)[:_MOST_STRINGS]:
            paths = sorted(path for path, _ in paths_to_ref(tree, ref, head, name, False, (), [ref.text]))
            proposals += [PlaceProposal(path.cost, path.xpath) for path in paths[:_PATHS_TO_A_STRING]]
    return cheapest(proposals)


def _strings_in(tree: PageTree, head: int) -> list[TextRef]:
    """The texts in an element, and then the attributes that are no links."""
    texts = [tree.plainest(text) for text in tree.texts[tree.first[head] : tree.last[head]]]
    attributes = (ref for node in range(head, tree.end[head]) for ref in tree.attributes(node))
    return texts + [ref for ref in attributes if not is_link_attribute(ref.accessor)]


# Scopes


def for_scopes(records: OldRecords, cases: Cases) -> list[PlaceProposal]:
    """For a read whose results are read further, or tested for."""
    query = records.query
    proposals = [*relaxed(query)]
    links = ((case, old.source.get("href", "")) for case, olds in cases for old in olds)
    proposals += _next_link(links, "")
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
    return cheapest(_for_any_record(proposals, records, cases))


def _for_any_record(proposals: Iterable[PlaceProposal], records: OldRecords, cases: Cases) -> Iterator[PlaceProposal]:
    """Without those that go by the link or the value of an old result."""
    old_links, values = [old.result.source.get("href", "") for old in records.records], _lone_values(records)
    general = _general(proposals, old_links, cases)
    return (proposal for proposal in general if values.isdisjoint(quoted_texts(proposal.xpath)))


def _lone_values(records: OldRecords) -> set[str]:
    """The values that were all the text of an old result. A place that goes by one would find no other value."""
    texts = ((collapse(whole_text(result.source)), result) for result, _ in records.records)
    return {text for text, result in texts if any(collapse(leaf.text) == text for leaf in result.leaves())}


class _Box(NamedTuple):
    """A node that may stand for an old result."""

    cost: float
    node: int
    is_run: bool = False  # its siblings belong to it


def _boxes_of(records: OldRecords, case: ScopeCase, olds: Sequence[Result], old: Result) -> Iterator[_Box]:
    """The nodes that hold most of what only one old result said, and little of what the others did."""
    page, tree = case.page, case.page.tree
    facts_by_node = _holders_of(records.telling(old, olds), records, case)
    foreign = Facts().union(*(records.telling(other, olds) for other in olds[:_MOST_NEIGHBOURS] if other is not old))
    counts = {}
    for node, facts in facts_by_node.items():
        intruding = len(page.facts(tree.elements[node]) & foreign)
        if intruding < max(2, len(facts) / 2):  # one fact of another record may be there by chance
            counts[node] = len(facts)
    if not counts:
        return
    yield from _fullest(tree, counts)
    is_scattered = max(counts.values()) < len(Facts().union(*facts_by_node.values()))
    if records.is_list and is_scattered:
        yield from islice(_starts_of_runs(tree, counts), 2)


def _holders_of(facts: Facts, records: OldRecords, case: ScopeCase) -> dict[int, set[str]]:
    """By each node in a case's record, those of some facts that are said in it."""
    tree = case.page.tree
    record = tree.index[case.record]
    facts_by_node: dict[int, set[str]] = {}
    for fact in facts:
        saying = [ref.node for ref in case.page.refs(fact)] or records.split_texts.nodes_saying(fact, case.page)
        nodes = [node for node in saying if tree.holds(record, node)]
        for node in nodes[:_PLACES]:
            for holder in tree.ancestors(node):
                if holder >= max(record, 1):  # the page itself is no box
                    facts_by_node.setdefault(holder, set()).add(fact)
    return facts_by_node


def _fullest(tree: PageTree, counts: Mapping[int, int]) -> Iterator[_Box]:
    """The innermost nodes with the most facts, or with two thirds of that, and the nodes just around them."""
    most = max(counts.values())
    for least in dict.fromkeys((most, (2 * most + 2) // 3)):
        enough = {node for node, count in counts.items() if count >= least}
        for innermost in sorted(enough - {tree.parent[node] for node in enough})[:_SEEDS]:
            holders = (node for node in tree.ancestors(innermost, _LEVELS) if node in counts)
            yield from (_Box(_WIDER_BOX * level, node) for level, node in enumerate(holders))


def _starts_of_runs(tree: PageTree, nodes: Collection[int]) -> Iterator[_Box]:
    """The outermost of some nodes that have another of them among their later siblings."""
    tops = sorted(node for node in nodes if tree.parent[node] not in nodes)
    for n, node in enumerate(tops):
        if any(tree.parent[node] == tree.parent[other] for other in tops[n + 1 :]):
            yield _Box(_RUN_OF_SIBLINGS, node, is_run=True)


def _to_node(
    query: Query, case: ScopeCase, node: int, many: bool, cost: float, is_run: bool = False
) -> Iterator[PlaceProposal]:
    tree = case.page.tree
    is_common = many and tree.tags.count(tree.tags[node]) > _COMMON_TAG
    for up, head in _starts(case):
        for path in paths_to_node(tree, node, head, words_of(query), many):
            if is_common and path.xpath.endswith(f"//{tree.tags[node]}"):
                continue
            proposal = PlaceProposal(
                path.cost + cost + _FURTHER_OUT * bool(up), _relative(path.xpath, head), up, is_run
            )
            yield from (proposal, *_of_any_tag(proposal, query), *_of_bold_lines(proposal, tree, node))
        if not many:
            yield from _by_own_words(tree, node, up, cost)


def _of_bold_lines(proposal: PlaceProposal, tree: PageTree, node: int) -> Iterator[PlaceProposal]:
    """The head of a run may have the tag of its members, and differ in that one element holds all its text."""
    children = list(tree.children(node)) if proposal.is_run and "position()" not in proposal.xpath else []
    if len(children) == 1 and (tag := tree.tags[children[0]]).isalnum():
        yield proposal._replace(xpath=f"{proposal.xpath}[{tag}][normalize-space() = normalize-space({tag})]")


def _by_own_words(tree: PageTree, node: int, up: int, cost: float) -> Iterator[PlaceProposal]:
    """For a box that starts with its caption, and a link or a badge that says what it is."""
    text = tree.texts[tree.first[node]].text if tree.last[node] > tree.first[node] else ""
    if text.isprintable() and 0 < len(text) <= LONGEST_CAPTION and tree.tags[node].isalnum():
        test = f"starts-with(normalize-space(), {quoted(text)})"
        yield PlaceProposal(
            cost + _OWN_WORDS + _WITH_DIGITS * any(map(str.isdigit, text)), f".//{tree.tags[node]}[{test}]", up
        )


def for_marks(query: Query, cases: Cases) -> list[PlaceProposal]:
    """For an element that the callback only tests for: what the records that had it now have, and the others lack."""
    unmarked = {style for case, olds in cases if not olds for style in _styles_in(case)}
    proposals: list[PlaceProposal] = []
    for case in [case for case, olds in cases if olds][:_SEEDS]:
        for node in _marks_in(case, query, unmarked):
            proposals += _to_node(query, case, node, False, 0)
    return cheapest(proposals)


def _marks_in(case: ScopeCase, query: Query, unmarked: set[str]) -> Iterator[int]:
    """A record's nodes of a style that has the query's words, or that no record without the mark has."""
    named = set(words(words_of(query)))
    for style, node in _styles_in(case).items():
        if (unmarked and style not in unmarked) or not named.isdisjoint(words(style)):
            yield node


def _styles_in(case: ScopeCase) -> dict[str, int]:
    tree = case.page.tree
    head = tree.index[case.record]
    return {tree.styles[node]: node for node in range(head, tree.end[head])}
