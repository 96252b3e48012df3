"""Tables whose columns have moved with their headings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .text import as_label, collapse
from .tree import Element


def heading_row(table: Element) -> Element | None:
    return next(table.iter("tr"), None)


def headings_of(table: Element) -> list[str]:
    """The words of a table's first row, if it could be a row of headings."""
    row = heading_row(table)
    cells = [] if row is None else list(row.iterchildren("td", "th"))
    texts = [collapse("".join(cell.itertext())) for cell in cells]
    is_heading = all(cell.tag == "th" for cell in cells) or not any(map(str.isdigit, "".join(texts)))
    return [as_label(text) for text in texts] if is_heading and len(cells) > 1 else []


def likest(tables: Iterable[list[str]], headings: Sequence[str]) -> list[str]:
    """Of several rows of headings, the one that shares most with these."""
    return max(tables, key=lambda old: len(set(old) & set(headings) - {""}), default=[])


def put_in_order(table: Element, old: list[str]) -> bool:
    """Give a table's columns the order of its old headings. Returns whether they were in another."""
    headings = headings_of(table)
    order = _order(old, headings)
    for row in table.iter("tr") if order else ():
        cells = list(row.iterchildren("td", "th"))
        if len(cells) == len(headings) and next(row.iterancestors("table")) is table:
            row.extend(row.makeelement(cells[0].tag, {}) if n is None else cells[n] for n in order)
    return bool(order)


def _order(old: list[str], new: list[str]) -> list[int | None]:
    """The new index of each old column, or None if it is gone; then the added ones. Empty if none has moved."""
    kept = [heading for heading in old if heading and new.count(heading) == old.count(heading) == 1]
    if len(kept) < max(2, len(old) / 2) or all(old.index(heading) == new.index(heading) for heading in kept):
        return []
    # A column without a known heading is the same one only if nothing was added or dropped.
    others = [n for n, heading in enumerate(new) if heading not in kept]
    reworded = others[::-1] if len(new) == len(old) and len(others) == 1 else []
    blank = [n for n in others[::-1] if not new[n]] if new.count("") == old.count("") else []
    order = [
        new.index(heading)
        if heading in kept
        else (pool.pop() if (pool := reworded or (not heading and blank)) else None)
        for heading in old
    ]
    return [*order, *(n for n in others if n not in order)]
