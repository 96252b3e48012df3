"""The order of day and month in dates such as 03/04/2021, which look the same in either."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from .parsing import shown_order

_DATE = re.compile(r"(?<![\d/.])(?<!\b\d\d-)(\d\d?)([-/.] ?)(\d\d?)(?=\2(?:\d{4}|\d\d)(?!\d))")
_FORMAT = re.compile(r"%([dm])\W+%[dm]\W+%[yY]")
_LAST_DAY, _LAST_MONTH = 31, 12


class DateOrders(NamedTuple):
    """The distinct dates of a column, by what they show of the order that it used to have."""

    kept: set[str]
    turned: set[str]
    either: set[str]  # they are another date in the other order

    @property
    def is_in_doubt(self) -> bool:
        """Whether the dates that fit either order may be in the new one. One slip beside kept dates is only that."""
        return len(self.turned) > 1 or (bool(self.turned) and not self.kept)

    def has_turned(self, old_texts: Collection[str], is_expected: bool) -> bool:
        """Whether all are in the new order. It `is_expected` if other pages have shown that."""
        same = len(self.either.intersection(old_texts))
        swapped = len(set(map(turned, self.either)).intersection(old_texts))
        if self.kept or same > swapped:
            return False
        if not self.turned:
            return is_expected
        return len(self.turned) > 1 or swapped > same or is_expected or not self.either


def date_orders(texts: Iterable[str], day_first: bool) -> DateOrders:
    orders = DateOrders(set(), set(), set())
    for text in texts:
        order = order_of(text)
        if order is not None:
            (orders.kept if order == day_first else orders.turned).add(text)
        elif turned(text) != text:
            orders.either.add(text)
    return orders


def order_of(text: str) -> bool | None:
    """Whether the day comes first, if a text shows that. A number that is no date in either order does not."""
    return shown_order([text]) if any(map(_is_a_date, _DATE.finditer(text))) else None


def orders_in_formats(strings: Iterable[str]) -> frozenset[bool]:
    """Whether the day comes first, for each `strptime` format among some strings that has such a date."""
    return frozenset(first == "d" for text in strings for first in _FORMAT.findall(text))


def turned(text: str) -> str:
    """With day and month in each other's place.

    >>> turned("28/03/2021 - 2/04/2021, 9.30"), turned("2021-03-04")
    ('03/28/2021 - 04/2/2021, 9.30', '2021-03-04')
    """
    return _DATE.sub(lambda date: date.expand(r"\3\2\1") if _is_a_date(date) else date[0], text)


def _is_a_date(date: re.Match[str]) -> bool:
    low, high = sorted((int(date[1]), int(date[3])))
    return 0 < low <= _LAST_MONTH and high <= _LAST_DAY
