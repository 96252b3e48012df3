"""Labels pages from their items."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ..page.records import WHOLE_PAGE, widest_record
from ..page.tree import Page
from .anchors import find_heads
from .explain import explain
from .hints import hints_in, last_key
from .labelled import Labelled, tighten_heads
from .schema import Cell, Field, Row
from .search import Match, Search
from .shapes import Shape
from .values import Item, values_at
from .voting import Entry


@dataclass(frozen=True)
class Example:
    """A page with the items that it should give."""

    page: Page
    items: list[Item]
    context: dict[str, Any] = dataclasses.field(default_factory=dict)
    stated: Collection[str] = ()  # packed values that the spider's code spells out, and packed hints


@dataclass
class Labelling:
    fields: list[Field]
    is_list: bool
    pages: list[Labelled]
    cuts: dict[str, list[str]]  # for each field, the cuts that may explain it, the best first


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
    for each in fields:
        found = explain(each, entries, stated, hints.get(last_key(each.path)))
        labelling.fields.append(found.field)
        if found.field.origin != "page":
            continue
        labelling.cuts[each.name] = found.cuts
        for entry, row, matches in zip(entries, rows, found.matches, strict=True):
            if None not in matches:
                row[each.name] = [_cell(entry.page, match, found.cuts[0]) for match in matches if match]
                for match in filter(None, matches):
                    entry.take(match)
    labelling.fields = shape.ordered(labelling.fields)
    for example in examples:
        own = [(entry.record.head, row) for entry, row in zip(entries, rows, strict=True) if entry.page is example.page]
        own.sort(key=lambda pair: pair[0])
        if own:
            heads, own_rows = zip(*own, strict=True)
            labelling.pages.append(Labelled(example.page, list(heads), list(own_rows), len(own) == len(example.items)))
    if is_list:
        tighten_heads(labelling.pages)
    return labelling


def _cell(page: Page, match: Match, cut: str) -> Cell:
    return Cell(match.text, page.source(match.piece), "" if match.exact else cut, match.piece)


def _entries(examples: Sequence[Example], fields: list[Field], is_list: bool) -> list[Entry]:
    searches = [Search(example.page) for example in examples]
    pairs = list(zip(searches, examples, strict=True))
    if not is_list:
        return [Entry(search, WHOLE_PAGE, item, example.context) for search, example in pairs for item in example.items]
    columns = [
        {each.name: [next(iter(values_at(item, each.path)), None) for item in example.items] for each in fields}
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
        for each in fields:
            for value in each.given(entry.item)[:1]:
                found = entry.search.exact(value, WHOLE_PAGE) if isinstance(value, str) else []
                shown = [m.piece for m in found if not entry.page.furniture[m.piece.node] and m.piece.how[0] != "@"]
                if len({piece.at for piece in shown}) == 1:
                    entry.landmarks.append(shown[-1].node)
