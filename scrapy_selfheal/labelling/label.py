"""Labels pages from their items: finds each record's element, and each value's place."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ..page.records import WHOLE_PAGE, exclusive_chains, head_like, heads_around, records_at, widest_record
from ..page.tree import PageTree
from ..values.fields import Cell, Field, Row
from ..values.packing import Item, values_at
from .hints import hints_in, last_key
from .infer import explain
from .locate import Entry, find_heads
from .search import Match, Search
from .shapes import Shape

_RECORD_TAGS = ("tr", "li", "article")


@dataclass
class LabelledPage:
    """A field that a row leaves out is unknown; an empty one is absent."""

    page: PageTree
    heads: list[int]
    rows: list[Row]
    complete: bool = True  # every record of the page is among them


def align_heads(pages: Sequence[LabelledPage]) -> None:
    """Make the same sibling the head on every page, as recovery may choose any of a record's siblings."""
    rows = [row for labelled in pages for row in labelled.rows]
    tag_paths = {labelled.page.tag_path[head] for labelled in pages for head in labelled.heads}
    spread = any(
        len(records_at(labelled.page, labelled.heads[:12])[0].members) > 1 for labelled in pages if labelled.heads
    )
    if not rows or (len(tag_paths) == 1 and not spread):
        return
    for name in [name for name in rows[0] if all(row.get(name) for row in rows)]:
        anchors = [[ref.node for row in labelled.rows if (ref := row[name][0].ref)] for labelled in pages]
        if all(len(set(nodes)) == len(labelled.rows) for nodes, labelled in zip(anchors, pages, strict=True)):
            fullest = max(range(len(pages)), key=lambda n: len(anchors[n]))
            model = pages[fullest].page
            usual = heads_around(model, anchors[fullest])[-1]
            for nodes, labelled in zip(anchors, pages, strict=True):
                chains = exclusive_chains(labelled.page, nodes)
                labelled.heads = [
                    head_like(labelled.page, chain, model.tag_path[usual], model.styles[usual]) for chain in chains
                ]
            return


def tighten_heads(pages: Sequence[LabelledPage]) -> None:
    """Move each record's head down to the innermost kind of element that holds the fields of nearly every record."""
    votes: Counter[tuple[str, str]] = Counter()
    choices = []
    for labelled in pages:
        page = labelled.page
        for head, row in zip(labelled.heads, labelled.rows, strict=True):
            nodes = [cell.ref.node for cells in row.values() for cell in cells if cell.ref]
            held = [node for node in nodes if page.holds(head, node)] or [head]
            above = [page.ancestors(node, page.depth[node] - page.depth[head] + 1) for node in held[:1] + held[-1:]]
            named = [node for chain in above for node in chain if page.classes[node] or page.tags[node] in _RECORD_TAGS]
            kinds = {(page.tags[node], page.classes[node].partition(" ")[0]): node for node in named}
            votes.update(kind for kind, node in kinds.items() if all(page.holds(node, other) for other in nodes))
            choices.append(kinds)
    usual = [kind for kind, count in votes.items() if count >= 0.9 * len(choices)]
    usual = [kind for kind in usual if all(kind in kinds for kinds in choices)]
    if usual:
        kind = next((kind for kind in usual if kind[0] in _RECORD_TAGS), usual[0])
        tightened = (kinds[kind] for kinds in choices)
        for labelled in pages:
            labelled.heads = [next(tightened) for _ in labelled.heads]


@dataclass(frozen=True)
class Example:
    """A page with the items that it should give."""

    page: PageTree
    items: list[Item]
    context: dict[str, Any] = dataclasses.field(default_factory=dict)
    stated: Collection[str] = ()  # packed values that the spider's code spells out, and packed hints


@dataclass
class Labelling:
    fields: list[Field]
    is_list: bool
    pages: list[LabelledPage]
    cuts: dict[str, list[str]]  # for each field, the patterns that may explain it, the best first


def label(examples: Sequence[Example]) -> Labelling:
    """Explain every field of the items of pages that share a layout."""
    hints = hints_in(text for example in examples for text in example.stated)
    shape = Shape([item for example in examples for item in example.items], hints)
    fields = shape.fields()
    is_list = any(len(example.items) > 1 for example in examples)
    entries = _entries(examples, fields, is_list)
    stated = {text for example in examples for text in example.stated}
    if not is_list:
        _set_landmarks(entries, fields)
    rows: list[Row] = [{} for _ in entries]
    labelling = Labelling([], is_list, [], {})
    for field in fields:
        explanation = explain(field, entries, stated, hints.get(last_key(field.path)))
        labelling.fields.append(explanation.field)
        if explanation.field.source != "page":
            continue
        labelling.cuts[field.name] = explanation.cuts
        for entry, row, matches in zip(entries, rows, explanation.matches, strict=True):
            if None not in matches:
                row[field.name] = [_cell(entry.page, match, explanation.cuts[0]) for match in matches if match]
                for match in filter(None, matches):
                    entry.take(match)
    labelling.fields = shape.ordered(labelling.fields)
    for example in examples:
        own = [(entry.record.head, row) for entry, row in zip(entries, rows, strict=True) if entry.page is example.page]
        own.sort(key=lambda pair: pair[0])
        if own:
            heads, own_rows = zip(*own, strict=True)
            labelling.pages.append(
                LabelledPage(example.page, list(heads), list(own_rows), len(own) == len(example.items))
            )
    if is_list:
        tighten_heads(labelling.pages)
    return labelling


def _cell(page: PageTree, match: Match, pattern: str) -> Cell:
    return Cell(match.text, page.source(match.ref), "" if match.exact else pattern, match.ref)


def _entries(examples: Sequence[Example], fields: list[Field], is_list: bool) -> list[Entry]:
    searches = [Search(example.page) for example in examples]
    pairs = list(zip(searches, examples, strict=True))
    if not is_list:
        return [Entry(search, WHOLE_PAGE, item, example.context) for search, example in pairs for item in example.items]
    columns = [
        {field.name: [next(iter(values_at(item, field.path)), None) for item in example.items] for field in fields}
        for example in examples
    ]
    entries = []
    for (search, example), heads in zip(pairs, find_heads(searches, columns), strict=True):
        known = {head for head in heads if head is not None}
        for item, head in zip(example.items, heads, strict=False):
            if head is not None:
                entries.append(Entry(search, widest_record(search.page, head, known), item, example.context))
    return entries


def _set_landmarks(entries: list[Entry], fields: list[Field]) -> None:
    for entry in entries:
        for field in fields:
            for value in field.given(entry.item)[:1]:
                matches = entry.search.exact(value, WHOLE_PAGE) if isinstance(value, str) else []
                shown = [m.ref for m in matches if not entry.page.boilerplate[m.ref.node] and not m.ref.is_attribute]
                if len({ref.at for ref in shown}) == 1:
                    entry.landmarks.append(shown[-1].node)
