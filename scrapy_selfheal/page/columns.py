"""Tables whose columns have moved with their headings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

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
    if not order:
        return False
    for row in table.iter("tr"):
        cells = list(row.iterchildren("td", "th"))
        if len(cells) == len(headings) and next(row.iterancestors("table")) is table:
            row.extend(row.makeelement(cells[0].tag, {}) if index is None else cells[index] for index in order)
    return True


def _order(old: list[str], new: list[str]) -> list[int | None]:
    """The new index of each old column, or None if it is gone; then the added ones. Empty if none has moved.

    >>> _order(["name", "size", "price"], ["price", "colour", "name", "stock"])
    [2, None, 0, 1, 3]
    """
    kept = [heading for heading in old if heading and new.count(heading) == old.count(heading) == 1]
    is_same_table = len(kept) >= max(2, len(old) / 2)
    if not is_same_table or all(old.index(heading) == new.index(heading) for heading in kept):
        return []
    order = list(_new_indexes(old, new, kept))
    return [*order, *(index for index in range(len(new)) if index not in order)]


def _new_indexes(old: list[str], new: list[str], kept: list[str]) -> Iterator[int | None]:
    """A column without a known heading is the same one only if no such column was added or dropped."""
    others = sorted(set(range(len(new))) - set(map(new.index, kept)))
    is_one_reworded = len(new) == len(old) == len(kept) + 1
    blank = (index for index in others if not new[index])
    for heading in old:
        if heading in kept:
            yield new.index(heading)
        elif is_one_reworded:
            yield others[0]
        elif heading == "" and new.count("") == old.count(""):
            yield next(blank)
        else:
            yield None
