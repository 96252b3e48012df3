"""Labels pages from their items: finds each record's element, and each value's place."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..page.records import WHOLE_PAGE, exclusive_chains, head_like, heads_around, records_at, widest_record
from ..page.tree import PageTree, TextRef
from ..values.fields import Cell, Field, Row, all_cells, first_cells_in
from ..values.packing import Item, values_at
from .heads import Columns, find_heads
from .infer import explain
from .locate import Entry
from .reading import Explanation, read
from .search import Match, Search
from .shapes import Shape

_MOSTLY_SHOWN = 0.7  # the share of a field's values that pages must show, for the others to have changed since

_RECORD_TAGS = ("tr", "li", "article")
_LOOKED_AT_HEADS = 12  # that show whether a record runs over several siblings
_NEARLY_ALL = 0.9  # the share of records whose fields a tighter head must hold

_Kind = tuple[str, str]  # of an element: its tag and its first class


@dataclass
class LabelledPage:
    """A page with the places of its values. A field that a row leaves out is unknown; an empty one is absent."""

    page: PageTree
    heads: list[int]
    rows: list[Row]
    complete: bool = True  # every record of the page is among them

    def refs(self) -> Iterator[tuple[str, TextRef]]:
        """The place of each value, with the name of its field."""
        for row in self.rows:
            yield from ((name, cell.ref) for name, cells in row.items() for cell in cells if cell.ref)


def align_heads(pages: Sequence[LabelledPage]) -> None:
    """Make the same sibling the head on every page, as recovery may choose any of a record's siblings."""
    if _have_one_kind_of_head(pages):
        return
    anchors = _anchors_of_one_field(pages)
    if not anchors:
        return
    fullest = max(range(len(pages)), key=lambda n: len(anchors[n]))
    model = pages[fullest].page
    usual = heads_around(model, anchors[fullest])[-1]
    for nodes, labelled in zip(anchors, pages, strict=True):
        chains = exclusive_chains(labelled.page, nodes)
        labelled.heads = [
            head_like(labelled.page, chain, model.tag_path[usual], model.styles[usual]) for chain in chains
        ]


def _have_one_kind_of_head(pages: Sequence[LabelledPage]) -> bool:
    """Whether all records are single elements with the same tags above them."""
    tag_paths = {labelled.page.tag_path[head] for labelled in pages for head in labelled.heads}
    firsts = (records_at(labelled.page, labelled.heads[:_LOOKED_AT_HEADS])[0] for labelled in pages if labelled.heads)
    return len(tag_paths) <= 1 and all(len(record.members) <= 1 for record in firsts)


def _anchors_of_one_field(pages: Sequence[LabelledPage]) -> list[list[int]]:
    """For each page, the elements of the first field for which every record has one of its own. Empty if none has."""
    for name in next((labelled.rows[0] for labelled in pages if labelled.rows), ()):
        anchors = [_elements_of(labelled.rows, name) for labelled in pages]
        if all(len(set(nodes)) == len(labelled.rows) for nodes, labelled in zip(anchors, pages, strict=True)):
            return anchors
    return []


def _elements_of(rows: list[Row], name: str) -> list[int]:
    return [cell.ref.node for cell in first_cells_in(rows, name) if cell.ref]


def tighten_heads(pages: Sequence[LabelledPage]) -> None:
    """Move each record's head down to the innermost kind of element that holds the fields of nearly every record."""
    votes: Counter[_Kind] = Counter()
    choices = []
    for labelled in pages:
        for head, row in zip(labelled.heads, labelled.rows, strict=True):
            nodes = [cell.ref.node for cell in all_cells([row]) if cell.ref]
            choices.append(_possible_heads(labelled.page, head, nodes))
            votes.update(_holding_all(labelled.page, choices[-1], nodes))
    if kind := _best_kind(votes, choices):
        tightened = (kinds[kind] for kinds in choices)
        for labelled in pages:
            labelled.heads = list(islice(tightened, len(labelled.heads)))


def _possible_heads(page: PageTree, head: int, nodes: list[int]) -> dict[_Kind, int]:
    """The elements between a record's first or last value and its head that a selector can name, innermost first."""
    held = [node for node in nodes if page.holds(head, node)] or [head]
    kinds = {}
    for end in (held[0], held[-1]):
        for node in page.ancestors(end, page.depth[end] - page.depth[head] + 1):
            if page.classes[node] or page.tags[node] in _RECORD_TAGS:
                kinds[page.tags[node], page.classes[node].partition(" ")[0]] = node
    return kinds


def _holding_all(page: PageTree, holders: dict[_Kind, int], nodes: list[int]) -> list[_Kind]:
    return [kind for kind, holder in holders.items() if all(page.holds(holder, node) for node in nodes)]


def _best_kind(votes: Counter[_Kind], choices: list[dict[_Kind, int]]) -> _Kind | None:
    usual = [kind for kind, count in votes.items() if count >= _NEARLY_ALL * len(choices)]
    usual = [kind for kind in usual if all(kind in kinds for kinds in choices)]
    return min(usual, key=lambda kind: kind[0] not in _RECORD_TAGS, default=None)


@dataclass(frozen=True)
class Example:
    """A page with the items that it should give."""

    page: PageTree
    items: list[Item]
    context: dict[str, Any] = dataclasses.field(default_factory=dict)
    stated: Collection[str] = ()  # packed values that the spider's code spells out


@dataclass
class Labelling:
    fields: list[Field]
    is_list: bool
    pages: list[LabelledPage]
    cuts: dict[str, list[str]]  # for each field, the patterns that may explain it, the best first


def label(examples: Sequence[Example]) -> Labelling:
    """Explain every field of the items of pages that share a layout."""
    shape = Shape([item for example in examples for item in example.items])
    fields = shape.fields()
    is_list, entries = _is_list(examples), _entries(examples, fields)
    stated = set[str]().union(*(example.stated for example in examples))
    rows: list[Row] = [{} for _ in entries]
    explained, cuts = [], {}
    for field in fields:
        explanation = explain(field, entries, stated)
        explained.append(explanation.field)
        if explanation.field.source == "page":
            cuts[field.name] = explanation.cuts
            _add_cells(explanation, entries, rows)
    pages = _labelled_pages(examples, entries, rows)
    if is_list:
        tighten_heads(pages)
    return Labelling(shape.ordered(explained), is_list, pages, cuts)


def items_with_odd_values(examples: Sequence[Example]) -> list[Item]:
    """The items with a value that is not on their page, in a field whose other values mostly are."""
    fields = Shape([item for example in examples for item in example.items]).fields()
    entries, odd = _entries(examples, fields), []
    for field in fields:
        explanation = read(field, entries) if any(field.given(entry.item) for entry in entries) else None
        if explanation and explanation.share >= _MOSTLY_SHOWN:
            odd += [entry.item for entry, found in zip(entries, explanation.matches, strict=True) if None in found]
    return odd


def _is_list(examples: Sequence[Example]) -> bool:
    return any(len(example.items) > 1 for example in examples)


def _entries(examples: Sequence[Example], fields: list[Field]) -> list[Entry]:
    return _entries_of_lists(examples, fields) if _is_list(examples) else _entries_of_single_pages(examples, fields)


def _add_cells(explanation: Explanation, entries: list[Entry], rows: list[Row]) -> None:
    """To each row whose values were all found. Later fields then prefer other places."""
    for entry, row, matches in zip(entries, rows, explanation.matches, strict=True):
        if None in matches:
            continue
        cells = row[explanation.field.name] = []
        for match in filter(None, matches):
            cells.append(_cell(entry.page, match, explanation.cuts[0]))
            entry.take(match)


def _labelled_pages(examples: Sequence[Example], entries: list[Entry], rows: list[Row]) -> list[LabelledPage]:
    pages = []
    for example in examples:
        found = [
            (entry.record.head, row) for entry, row in zip(entries, rows, strict=True) if entry.page is example.page
        ]
        if found:
            heads, rows_in_order = zip(*sorted(found, key=lambda pair: pair[0]), strict=True)
            pages.append(LabelledPage(example.page, list(heads), list(rows_in_order), len(found) == len(example.items)))
    return pages


def _cell(page: PageTree, match: Match, pattern: str) -> Cell:
    return Cell(match.text, page.source(match.ref), "" if match.exact else pattern, match.ref)


def _entries_of_lists(examples: Sequence[Example], fields: list[Field]) -> list[Entry]:
    """Without the items whose element is not found."""
    searches = [Search(example.page) for example in examples]
    all_heads = find_heads(searches, [_columns(example.items, fields) for example in examples])
    entries = []
    for search, example, heads in zip(searches, examples, all_heads, strict=True):
        known = {head for head in heads if head is not None}
        for item, head in zip(example.items, heads, strict=False):
            if head is not None:
                entries.append(Entry(search, widest_record(search.page, head, known), item, example.context))
    return entries


def _columns(items: list[Item], fields: list[Field]) -> Columns:
    return {field.name: [next(iter(values_at(item, field.path)), None) for item in items] for field in fields}


def _entries_of_single_pages(examples: Sequence[Example], fields: list[Field]) -> list[Entry]:
    entries = []
    for example in examples:
        for item in example.items:
            search = Search(example.page)
            entries.append(Entry(search, WHOLE_PAGE, item, example.context, _landmarks(search, item, fields)))
    return entries


def _landmarks(search: Search, item: Item, fields: list[Field]) -> list[int]:
    """The elements of those of an item's texts that the page's content shows only once."""
    texts = [value for field in fields for value in field.given(item)[:1] if isinstance(value, str)]
    landmarks = []
    for text in texts:
        refs = (match.ref for match in search.exact(text, WHOLE_PAGE))
        shown = [ref for ref in refs if _is_content(search.page, ref)]
        if len({ref.at for ref in shown}) == 1:
            landmarks.append(shown[-1].node)
    return landmarks


def _is_content(page: PageTree, ref: TextRef) -> bool:
    return not page.boilerplate[ref.node] and not ref.is_attribute
