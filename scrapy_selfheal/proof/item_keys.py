"""Tells from old pages and their items which keys of an item a callback makes of which read.

Where a read is left out, the callback may put a default in its place, such as False for a badge that it cannot find.
Those keys are then left out too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..page.text import DIGITS
from ..values.packing import Item, is_blank, leaves
from .model import Query
from .pages import ComparedPage, Facts, bare, facts_in
from .reading import Reader, Result

_MOST_ITEMS = 30  # of one page
_SEEN_TEXTS = 3  # of one read in one record
_SHORT = 3  # characters of a text that may be in another by chance
_USUAL = 0.8  # the share of records in which a key must show a read's text


class _Record(NamedTuple):
    item: Item
    texts: dict[int, list[str]]  # by read


def item_keys(queries: Sequence[Query], pages: Sequence[tuple[ComparedPage, Sequence[Item]]]) -> dict[int, list[str]]:
    """By read, the keys that are made of it. One that explains no key has all those that no other read explains."""
    reader = Reader(queries)
    records = [record for page, items in pages for record in _records(reader.page(page.root), items[:_MOST_ITEMS])]
    keys = list(dict.fromkeys(key for record in records for key in record.item))
    by_read = {query.key: _explained(records, query.key, keys) for query in queries if not reader.inside[query.key]}
    computed = _computed(records, keys, set[str]().union(*by_read.values()))
    of_ids = dict.fromkeys(_guessed_ids(queries, records), _varying(records, computed))
    return {read: explained or of_ids.get(read, computed) for read, explained in by_read.items()}


def _varying(records: Sequence[_Record], keys: Sequence[str]) -> list[str]:
    return [key for key in keys if len({record.item.get(key) for record in records}) > 1]


def _guessed_ids(queries: Sequence[Query], records: Sequence[_Record]) -> list[int]:
    """The keys of the reads that no constant is made of."""
    return [query.key for query in queries if _is_a_guessed_id(query, queries, records)]


def _is_a_guessed_id(query: Query, queries: Sequence[Query], records: Sequence[_Record]) -> bool:
    """Whether it is an attribute that the callback only may take, and that differs from record to record."""
    read = query.read
    scope = next((other.read for other in queries if other.key == read.scope), None)
    if scope is None or not read.xpath.startswith("@") or (read.line, read.css) != (scope.line, scope.css):
        return False
    return len({tuple(record.texts.get(read.key, ())) for record in records}) > _USUAL * len(records) > 1


def _explained(records: Sequence[_Record], read: int, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if _shows(records, read, key) or _decides(records, read, key)]


def _records(top: Result, items: Sequence[Item]) -> Iterator[_Record]:
    """Each item with the texts of the member of a list that it has most in common with, and those of the page."""
    members = max(_lists_in(top), key=len, default=[]) if len(items) > 1 else []
    shared = _texts_in(top, but=members)
    by_member = [_texts_in(member) for member in members]
    facts = [Facts().union(*(facts_in(text) for texts in member.values() for text in texts)) for member in by_member]
    for item in items:
        said = _facts_of(item)
        best = max(range(len(members)), key=lambda index: len(facts[index] & said), default=None)
        yield _Record(item, shared if best is None else shared | by_member[best])


def _lists_in(scope: Result) -> Iterator[list[Result]]:
    for results in scope.inner.values():
        if results and results[0].inner:
            yield results
            yield from _lists_in(results[0])


def _texts_in(scope: Result, but: Sequence[Result] = ()) -> dict[int, list[str]]:
    texts: dict[int, list[str]] = defaultdict(list)
    for key, results in scope.inner.items():
        for result in results if results is not but else ():
            texts[key].append(result.text)
            for inner, inner_texts in _texts_in(result, but).items():
                texts[inner] += inner_texts
    return dict(texts)


def _facts_of(value: object) -> Facts:
    plain = (str(leaf) for _, leaf in leaves({"": value}) if not isinstance(leaf, bool) and not is_blank(leaf))
    return Facts().union(*map(facts_in, plain))


def _shows(records: Sequence[_Record], read: int, key: str) -> bool:
    """Whether a key's values have the read's texts in them, or are a part of those."""
    both = [
        (record.texts[read], _facts_of(record.item.get(key)))
        for record in records
        if any(map(str.strip, record.texts.get(read, ())))
    ]
    both = [(texts, said) for texts, said in both if said]
    return bool(both) and sum(_has_text(texts, said) for texts, said in both) >= _USUAL * len(both)


def _has_text(texts: Sequence[str], said: Facts) -> bool:
    if any(not said.isdisjoint(facts_in(text)) for text in texts):
        return True
    pairs = (sorted((bare(text), fact), key=len) for text in texts[:_SEEN_TEXTS] for fact in said)
    return any(len(short) > _SHORT and short in long for short, long in pairs)


def _decides(records: Sequence[_Record], read: int, key: str) -> bool:
    """Whether a flag is always the same where a read's results are, and the read has few kinds of them."""
    flags: dict[object, set[object]] = defaultdict(set)
    for record in records:
        if not isinstance(flag := record.item.get(key), bool):
            return False
        flags[tuple(DIGITS.sub("0", bare(text)) for text in record.texts.get(read, ()))].add(flag)
    has_both = len(set[object]().union(*flags.values())) > 1
    return has_both and 2 * len(flags) <= len(records) and all(len(values) == 1 for values in flags.values())


def _computed(records: Sequence[_Record], keys: Sequence[str], explained: set[str]) -> list[str]:
    """The flags and numbers that no read explains. Any other value comes from the address, the request or the code."""
    unexplained = (key for key in keys if key not in explained)
    return [key for key in unexplained if all(isinstance(r.item.get(key), int | float | None) for r in records)]
