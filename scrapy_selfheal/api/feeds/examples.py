"""Makes examples of the feed of a good crawl and today's pages, without the values that those no longer show."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...labelling.label import items_with_odd_values
from ...page.text import printable
from ...values.packing import EACH, Item, Path, field_name, leaves, same_value, values_at
from ...wording import plural
from ...wrapper.induce import induce_wrapper
from ...wrapper.samples import MOST_SAMPLES
from ..documents import Document, ExamplePage
from ..errors import ExampleError
from ..examples.diagnostics import nearest_item, paths_in
from ..examples.learning import SampledPage, completed, grouped_by_layout, read_back, sample_of

_UNCHANGED = 0.5  # the share of a field's values that one rule must give, for it to be the field's place
_LEAST_UNCHANGED = 2  # and their number, if any has changed: one may agree by chance
_SMALL_NUMBER = re.compile(r"\d\d?(\.0+)?")  # most pages have any of these somewhere, if only in "utf-8"

_Pair = tuple[Item, Item]  # an item of the feed, and the nearest one that today's page gives


class LeftOut(NamedTuple):
    name: str
    reason: str


class _Today(NamedTuple):
    """One of today's pages, as a wrapper that was learned from the feed reads it."""

    document: Document
    items: list[Item]
    pairs: list[_Pair]


def as_shown_today(examples: Sequence[ExamplePage], key: str) -> tuple[list[ExamplePage], list[LeftOut]]:
    """Learn from the values that still stand, and take what that wrapper reads as the examples.

    `key` is the field with the URL of each item's page, if there is one.
    """
    paths = [path for path in paths_in([item for example in examples for item in example.items]) if path != (key,)]
    pages, left_out = _still_showing_values(_read_today(examples, paths), paths)
    if not pages:
        question = f" Is '{printable(key)}' the page of each item?" if key else ""
        raise ExampleError(f"Today's pages show none of the feed's values.{question}")
    dropped, fields_left_out = _changed_fields([pair for page in pages for pair in page.pairs], paths)
    kept = [ExamplePage(page.document, [_without(item, dropped) for item in page.items]) for page in pages]
    return kept[:MOST_SAMPLES], left_out + fields_left_out


def read_again(examples: Sequence[ExamplePage]) -> list[ExamplePage]:
    """The pages with the items that a wrapper reads, which was learned from those that they have."""
    paths = paths_in([item for example in examples for item in example.items])
    return [ExamplePage(page.document, page.items) for page in _read_today(examples, paths)]


def _read_today(examples: Sequence[ExamplePage], paths: list[Path]) -> Iterator[_Today]:
    for pages in grouped_by_layout(examples):
        teaching = _without_changed_records(pages[:MOST_SAMPLES])  # the others show whether its rules hold
        induced = induce_wrapper(completed(teaching))
        for example, sample in pages:
            made = read_back(induced.content, sample) if induced else []
            yield _Today(example.document, made, [(item, nearest_item(item, made, paths)) for item in example.items])


def _without_changed_records(pages: list[SampledPage]) -> list[SampledPage]:
    """A few changed values would make a field look computed. The records stay if most of them have one."""
    examples = [sample.example() for _, sample in pages]
    changed = set(map(id, items_with_odd_values(examples)))
    if not changed or len(changed) > _UNCHANGED * sum(len(example.items) for example in examples):
        return pages
    kept = []
    for (page, _), example in zip(pages, examples, strict=True):
        if items := [item for item in example.items if id(item) not in changed]:
            kept.append((ExamplePage(page.document, items), sample_of(page, items)))
    return kept


def _still_showing_values(pages: Iterator[_Today], paths: list[Path]) -> tuple[list[_Today], list[LeftOut]]:
    showing, left_out = [], []
    for page in pages:
        if any(_agrees(item, made, path) for item, made in page.pairs for path in paths):
            showing.append(page)
        else:
            left_out.append(LeftOut(page.document.name, "it shows none of its item's values"))
    return showing, left_out


def _changed_fields(pairs: list[_Pair], paths: list[Path]) -> tuple[set[Path], list[LeftOut]]:
    """The fields that cannot be learned, and a note on every field of which any value has changed."""
    dropped, left_out = set(), []
    for path in paths:
        given = [(item, made) for item, made in pairs if values_at(item, path)]
        values = [values_at(item, path)[0] for item, _ in given]
        changed = [values_at(item, path)[0] for item, made in given if not _agrees(item, made, path)]
        if obstacle := _obstacle(values, changed):
            dropped.add(path)
            left_out.append(LeftOut(field_name(path), obstacle))
        elif changed:
            note = f"{plural(len(changed), 'value')} of {len(given)} changed, {_example(changed)}"
            left_out.append(LeftOut(field_name(path), f"{note}; the others were learned from"))
    return dropped, left_out


def _obstacle(values: list[Any], changed: list[Any]) -> str:
    """Why a field cannot be learned from the feed's `values`, of which today's pages give some otherwise. Or ''."""
    if not values:
        return "the pages that were read have none"
    if len(values) == 1 and _SMALL_NUMBER.fullmatch(str(values[0])):
        return "one small number cannot show where its values stand"
    if not changed:
        return ""
    if isinstance(values[0], bool):  # almost any rule gets most of these right
        return "no rule tells on all of today's pages whether it is true"
    if len(values) - len(changed) < max(_UNCHANGED * len(values), _LEAST_UNCHANGED):
        return f"today's pages do not show its values, {_example(changed)}: they are computed, or have changed"
    return ""


def _example(values: list[Any]) -> str:
    return f"such as '{printable(str(values[0]))}'"


def _agrees(item: Item, made: Item, path: Path) -> bool:
    ours, theirs = values_at(item, path), values_at(made, path)
    return len(ours) == len(theirs) > 0 and all(map(same_value, ours, theirs))


def _without(value: Any, dropped: set[Path], path: Path = ()) -> Any:
    """An item, or the part of it at `path`, without the keys that hold nothing but dropped fields."""
    if isinstance(value, list):
        return [_without(member, dropped, (*path, EACH)) for member in value]
    if not isinstance(value, dict):
        return value
    kept = [key for key, held in value.items() if not _is_all_dropped(held, dropped, (*path, key))]
    return {key: _without(value[key], dropped, (*path, key)) for key in kept}


def _is_all_dropped(value: Any, dropped: set[Path], path: Path) -> bool:
    return all(any(other[: len(leaf)] == leaf for other in dropped) for leaf, _ in leaves(value, path))
