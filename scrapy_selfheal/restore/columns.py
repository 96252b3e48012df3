"""Tells columns that have moved from columns that take turns, whose order says something."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..page.columns import heading_row, headings_of, likest, put_in_order
from ..page.tree import Element
from ..values.parsing import names_a_time


def order_columns(root: Element, tables: Iterable[list[str]], read: Collection[Element]) -> list[list[str]]:
    """Give each table the order of columns that it had. Returns the old headings of those that were in another.

    `read` are the elements whose texts the callback gets.
    """
    moved = []
    for table in list(root.iter("table")):
        old = likest(tables, headings_of(table))
        if not take_turns(table, old, read) and put_in_order(table, old):
            moved.append(old)
    return moved


def take_turns(table: Element, old: list[str], read: Collection[Element]) -> bool:
    """Whether a table's columns may stand just where the callback wants them, although their headings have moved.

    It may ask for the cheapest shop or for the latest month, and get another one each day.
    """
    new = headings_of(table)
    displaced = [(was, now) for was, now in zip(old, new, strict=False) if was != now and was in new]
    if not displaced:
        return False
    if _is_read(heading_row(table), read):
        return True
    # A column that is only inserted pushes none out.
    has_newcomer = any(now not in old for _, now in displaced)
    if has_newcomer and not set(old) <= set(new) and _is_read(table, read):
        return True
    return all(map(names_a_time, displaced[0]))


def _is_read(holder: Element, read: Collection[Element]) -> bool:
    return any(element in read for element in holder.iter())
