"""Sets what a spider gives on changed pages beside the items that the same records had before."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from ..audit.known import KnownRecords, Pair
from ..audit.tally import Tally
from ..audit.values import say_the_same
from ..outputs import output_kind
from ..store.state import State
from ..values.packing import Item

_LEAST_RECORDS = 2  # that must speak against a field, as any one may have changed
_STEADY = 0.9  # the share of records that keep a field's value from crawl to crawl, from which a new one is suspect


class PageItems(NamedTuple):
    """The items that one page gave."""

    url: str
    items: Sequence[Item]


@dataclass
class Agreement:
    """How far some items agree with the old ones. A field is named only if no known record has its old value there."""

    records: int = 0  # that are known
    lost: set[str] = field(default_factory=set)  # the fields that they had, and now lack
    refuted: dict[str, tuple[str, str]] = field(default_factory=dict)  # steady fields, with an old and a new value


class OldItems:
    """The items from before a change: those of the stored known pages, and those that the audit remembers."""

    def __init__(self, state: State, known_pages: Iterable[PageItems]) -> None:
        self._tables = [_tally(known_pages).table()]
        self._steady: set[str] = set()
        for baseline in list(state.baselines.values())[-1:]:
            self._tables += [table for name, table in baseline.usual.tables.items() if output_kind(name) == "item"]
            for fields in baseline.stability.values():
                self._steady.update(name for name, (same, of) in fields.items() if of and same >= _STEADY * of)

    def compare(self, pages: Sequence[PageItems]) -> Agreement:
        tally = _tally(pages)
        pairings = [KnownRecords(table, tally.table(table.samples)).pairs for table in self._tables]
        agreement = Agreement(max(map(len, pairings)))
        for name, pairs in _without_their_old_value(pairings):
            filled = [pair for pair in pairs if name in pair.now.digests]
            if not filled:
                agreement.lost.add(name)
            elif name in self._steady:
                texts = ((then.texts.get(name, ""), now.texts.get(name, "")) for then, now in filled)
                agreement.refuted[name] = max(texts, key=all)
        return agreement


def _tally(pages: Iterable[PageItems]) -> Tally:
    tally = Tally(day=0)
    for url, items in {page.url: page for page in pages}.values():
        for number, item in enumerate(items):
            tally.add(item, "" if number else url)
    return tally


def _without_their_old_value(pairings: Sequence[list[Pair]]) -> Iterator[tuple[str, list[Pair]]]:
    """Each field that enough known records had and none has kept, with those records."""
    names = {name for pairs in pairings for pair in pairs for name in pair.then.digests}
    for name in sorted(names):
        holders = [_holding(name, pairs) for pairs in pairings]
        most = max(holders, key=len)
        if len(most) >= _LEAST_RECORDS and not any(_has_kept(name, pair) for pair in chain(*holders)):
            yield name, most


def _holding(name: str, pairs: list[Pair]) -> list[Pair]:
    return [pair for pair in pairs if name in pair.then.digests]


def _has_kept(name: str, pair: Pair) -> bool:
    return name in pair.now.digests and say_the_same(pair.then.digests[name], pair.now.digests[name])
