"""Names each target after the field that it goes into, where the items or the spider's code show that."""

from __future__ import annotations

import linecache
import re
from collections import Counter
from collections.abc import Sequence

from ..page.text import fold, spread, words
from ..reads.model import Read
from ..values.packing import Item, is_blank
from ..wrapper.samples import Sample
from .plan import Plan, Target
from .reading import ReadRecord

SEEN_ITEMS = 20  # of one page, whose keys are looked at
_COMPARED_RECORDS = 30  # of one page
_SHOWN, _ASSIGNED = 2, 1  # on top of a fit: the field has the target's text; the read's line starts with its name
_UNTESTED = 0.5  # what is left of the fit of a field that always had one value, as any text goes with that
_NAMED = 0.5  # on top of a fit: the read's query has the field's name
_OUT_OF_ORDER = 0.01  # at most, off a fit: fields mostly come in the order of their reads
_LEAST_FIT = 0.9
_LONGEST_QUERY = 60  # characters of one that serves as a name
_SHORT = 3  # characters of a text that may be in a value by chance
_LONG = 20  # characters of a value that is more than one short figure written out

_Column = list[tuple[list[str], Item]]  # a target's texts in each record, with the item that was made of it


def names_for(
    plan: Plan, targets: Sequence[Target], records: Sequence[list[ReadRecord]], samples: Sequence[Sample]
) -> list[str]:
    """A distinct name for each target. `records` are those of each sample."""
    fields = _fields_of(plan, targets, records, samples)
    used = Counter(fields.values())
    names = []
    for n, target in enumerate(targets):
        if n in fields:
            names.append(fields[n])
            continue
        name = _after_its_query(plan, target)
        used[name] += 1
        names.append(name if used[name] == 1 else f"{name} ({used[name]})")
    return names


def _fields_of(
    plan: Plan, targets: Sequence[Target], records: Sequence[list[ReadRecord]], samples: Sequence[Sample]
) -> dict[int, str]:
    """By a target's index. The best fits are taken first, and each field once."""
    pairs, keys = _with_their_items(records, samples), _keys_of(samples)
    fits = {}
    for n, target in enumerate(targets):
        column = [([given.text for given in record.texts[n]], item) for record, item in pairs]
        for k, key in enumerate(keys):
            distance = abs(n / len(targets) - k / len(keys))
            fits[n, key] = _fit(plan.by_key[target.read], column, key) - _OUT_OF_ORDER * distance
    return _best_first(fits)


def _best_first(fits: dict[tuple[int, str], float]) -> dict[int, str]:
    fields: dict[int, str] = {}
    for (n, key), fit in sorted(fits.items(), key=lambda pair: -pair[1]):
        if fit > _LEAST_FIT and n not in fields and key not in fields.values():
            fields[n] = key
    return fields


def _with_their_items(records: Sequence[list[ReadRecord]], samples: Sequence[Sample]) -> list[tuple[ReadRecord, Item]]:
    """Some records of the pages that gave one item for each."""
    pairs: list[tuple[ReadRecord, Item]] = []
    for of_page, sample in zip(records, samples, strict=True):
        items = sample.items
        if len(of_page) == len(items):
            pairs += spread(list(zip(of_page, items, strict=True)), _COMPARED_RECORDS)
    return pairs


def _keys_of(samples: Sequence[Sample]) -> list[str]:
    """Those of the items, but for what comes from the address: that differs from page to page, and goes by no read."""
    pages = [(sample.labels.url, items) for sample in samples if (items := sample.items)]
    keys = dict.fromkeys(key for _, items in pages for item in items[:SEEN_ITEMS] for key in item)
    return [key for key in keys if not all(_is_part_of(url, items[0].get(key)) for url, items in pages)]


def _is_part_of(url: str, value: object) -> bool:
    return isinstance(value, str) and len(value) > 2 and value in url


def _fit(read: Read, column: _Column, key: str) -> float:
    dependence = _dependence([(tuple(texts), item.get(key)) for texts, item in column])
    is_tested = len({repr(item.get(key)) for _, item in column}) > 1
    if not is_tested:
        dependence *= _UNTESTED
    if _is_shown(column, key):
        return dependence + _SHOWN
    if _assigns(read, key):
        return dependence + _ASSIGNED
    if _is_only_as_varied(column, key):
        return 0.0
    return dependence + _NAMED if _names(read, key) and not is_tested else dependence


def _names(read: Read, key: str) -> bool:
    """Whether a read's query has a field's name."""
    name = set(words(str(key)))
    return bool(name) and name <= set(words(read.css or read.xpath))


def _is_only_as_varied(column: _Column, key: str) -> bool:
    """Whether short figures go with long values only as all differ, like a day's number and an id."""
    figures = {"".join(texts).strip() for texts, _ in column}
    if len(figures) < len(column) or not all(figure.isdigit() and len(figure) <= _SHORT for figure in figures):
        return False
    return all(isinstance(value := item.get(key), str) and len(value) > _LONG for _, item in column)


def _dependence(pairs: Sequence[tuple[tuple[str, ...], object]]) -> float:
    """From 0 to 1: how far a field's values are equal, and blank, just where a target's texts are.

    >>> _dependence([(("In stock",), True), (("Sold out",), False), ((), None)])
    1.0
    """
    if all(is_blank(value) for _, value in pairs):
        return 0.0
    distinct = len({(texts, repr(value)) for texts, value in pairs})
    decided = len({texts for texts, _ in pairs}) / distinct
    # A value may rest on a part of its text, so it counts for little that other texts give the same.
    alike = decided * (0.94 + 0.06 * len({repr(value) for _, value in pairs}) / distinct)
    return alike * sum((not texts) == is_blank(value) for texts, value in pairs) / len(pairs)


def _is_shown(column: _Column, key: str) -> bool:
    """Whether most values of a field have the target's text in them."""
    filled = [(texts[0], item) for texts, item in column if texts]
    shown = sum(fold(text) in fold(str(item.get(key))) for text, item in filled)
    return 2 * shown > len(filled) and any(len(text) > _SHORT for text, _ in filled)


def _assigns(read: Read, key: str) -> bool:
    """Whether the line that makes a read starts with a field's name, or hands it to an item loader."""
    start = r"""[^(=:]*(?:add_\w+\(\s*["'])?"""
    return bool(re.match(rf"{start}\b{re.escape(str(key))}\b", linecache.getline(read.file, read.line)))


def _after_its_query(plan: Plan, target: Target) -> str:
    """A bare `::text` says nothing, so the query of its scope stands in for it."""
    read = plan.by_key[target.read]
    if target.joined and not read.css.partition("::")[0]:
        read = plan.by_key.get(read.scope, read)
    name = read.shown[-_LONGEST_QUERY:]
    return name if target.position is None else f"{name} [{target.position}]"
