"""Sets a feed beside the items that today's pages give, and makes its records the audit's known records."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import Any

from msgspec.structs import replace

from ...audit.baseline import Baseline
from ...audit.summary import Summary
from ...audit.tally import Tally
from ...page.text import squeeze
from ...policy import Policy
from ...values.packing import Item, is_blank, leaves, pack
from ..documents import clean

_SOME = 0.5  # the share of a field's values that must come, for it to come in part
_LEAST_RECORDS = 3  # that have the same value, for that to be no chance


class FeedComparison:
    """Which of a feed's fields come back."""

    def __init__(self, pages: Iterable[tuple[Sequence[Item], Sequence[Item]]]) -> None:
        """Each page has the feed's items for it, and those that it gives today."""
        self._pairs = [(item, _nearest(item, made)) for fed, made in pages for item in fed]
        self.records = len(self._pairs)
        self.whole: list[str] = []  # the fields that every record has as the feed does
        self.partly: dict[str, int] = {}  # those that some records do, with their number
        self.lost: list[str] = []
        for key in dict.fromkeys(key for item, _ in self._pairs for key in item):
            self._judge(key)

    def _judge(self, key: str) -> None:
        values = [(_text(item.get(key)), _text(made.get(key))) for item, made in self._pairs]
        filled = [old == new for old, new in values if old]
        agreeing = sum(old == new for old, new in values)
        # A dead query may give the same default everywhere, which most records happen to have.
        is_default = len({new for _, new in values}) == 1 < len({old for old, _ in values})
        if not filled or is_default or sum(filled) < _SOME * len(filled):
            self.lost.append(key)
        elif agreeing == len(values):
            self.whole.append(key)
        else:
            self.partly[key] = agreeing

    def dead_values(self) -> dict[str, str]:
        """Packed, by field: the one value that every record gets today, and that drift does not explain."""
        pairs = [(item, made) for item, made in self._pairs if made]
        keys = (key for key in self.lost if len(pairs) >= _LEAST_RECORDS and _has_a_dead_value(key, pairs))
        return {key: pack(pairs[0][1][key]) for key in keys}

    def is_respaced(self, key: str) -> bool:
        """Whether a field comes with other white space within its texts."""
        return any(_is_respaced(item.get(key), made.get(key)) for item, made in self._pairs)

    def audited_fields(self, spider_words: Collection[str]) -> set[str]:
        """Those that the callback gave as the feed has them. A pipeline or an exporter may add or rewrite others."""
        of_spider = {*self.whole, *self.partly, *(key for key in self.lost if key in spider_words)}
        return {key for key in of_spider if not any(_is_rewritten(a.get(key), b.get(key)) for a, b in self._pairs)}


def _has_a_dead_value(key: str, pairs: Sequence[tuple[Item, Item]]) -> bool:
    """It is 0 or False where most records had another, or any value where nearly each had its own."""
    value = pairs[0][1].get(key)
    if is_blank(value) or not isinstance(value, str | int | float):
        return False
    if any(made.get(key) != value for _, made in pairs):
        return False
    others = [old for item, _ in pairs if (old := _text(item.get(key))) not in ("", _text(value))]
    return len(set(others) if value else others) > _SOME * len(pairs)


def _text(value: Any) -> str:
    """A value, whatever the format of the feed has made of it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list | tuple | set):
        return ",".join(_text(leaf) for _, leaf in leaves(value) if not is_blank(leaf))
    return "" if is_blank(value) else squeeze(str(value))


def _nearest(item: Item, made: Sequence[Item]) -> Item:
    texts = {key: _text(held) for key, held in item.items()}

    def agreement(other: Item) -> int:
        return sum(len(text) for key, text in texts.items() if text == _text(other.get(key)))

    return max(made, key=agreement, default={})


def _is_respaced(old: Any, new: Any) -> bool:
    return isinstance(old, str) and isinstance(new, str) and old != clean(new) and _text(old) == _text(new)


def _is_rewritten(old: Any, new: Any) -> bool:
    if is_blank(old) or is_blank(new):
        return False
    return type(old) is not type(new) or (old != new and _text(old) == _text(new))


def baseline_of(records: Iterable[Item], output: str, pages: int, code: str, policy: Policy) -> Baseline:
    """As if the spider with the fingerprint `code` had given these records in one good crawl."""
    tally = Tally(date.today().toordinal(), policy.key_fields)
    for record in records:
        tally.add(record)
    return replace(Baseline().after(Summary(code, pages=pages, tables={output: tally.table()})), is_of_feed=True)
