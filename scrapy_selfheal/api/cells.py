"""Settles by the pages what the texts of a CSV column stand for: themselves, lists, numbers or dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import time
from functools import partial
from typing import Any

from ..labelling.search import Search
from ..page.records import WHOLE_PAGE
from ..values.packing import Item
from ..values.parsing import numeric_mark, read_date, read_number
from .documents import ExamplePage
from .item_files import CsvText

Reading = Callable[[str], Any]
_Cell = tuple[Search, str]  # a text, after the page of its row
_JUDGED = 40  # cells of a column, which are enough to tell how to read it


def with_cells_settled(examples: Sequence[ExamplePage]) -> list[ExamplePage]:
    readings = {key: _reading(cells[:_JUDGED]) for key, cells in _columns(examples).items()}
    return [replace(example, items=[_settled(item, readings) for item in example.items]) for example in examples]


def _columns(examples: Sequence[ExamplePage]) -> dict[str, list[_Cell]]:
    columns: dict[str, list[_Cell]] = {}
    for example in examples:
        cells = [(key, held) for item in example.items for key, held in item.items() if isinstance(held, CsvText)]
        if cells:
            search = Search(example.document.page().tree)
            for key, cell in cells:
                columns.setdefault(key, []).append((search, str(cell)))
    return columns


def _settled(item: Item, readings: Mapping[str, Reading]) -> Item:
    settled = dict(item)
    for key, value in item.items():
        if isinstance(value, CsvText):
            settled[key] = readings[key](str(value)) or str(value)
        elif value is None and readings.get(key) is _members:
            settled[key] = []
    return settled


def _reading(cells: Sequence[_Cell]) -> Reading:
    """The one under which the pages show most of the values. Of equal ones, the plainest."""
    readings: list[Reading] = [str, _members, partial(_day, True), partial(_day, False), _number]
    return max(readings, key=lambda read: sum(_is_shown(search, read(text), read) for search, text in cells))


def _is_shown(search: Search, value: Any, read: Reading) -> bool:
    """Whether a page has a value, which `read` has made of a cell."""
    if isinstance(value, list):
        return all(_is_text_shown(search, member) for member in value)
    if isinstance(value, float):
        return bool(search.number(read_number(str(value), "."), WHOLE_PAGE))  # type: ignore[arg-type]
    if not value:
        return False
    if read is str:
        return _is_text_shown(search, value)
    day = read_date(value)
    return bool(day and search.date(day, WHOLE_PAGE))


def _is_text_shown(search: Search, text: str) -> bool:
    found = search.text(text, WHOLE_PAGE) or search.address(text, WHOLE_PAGE)
    if not re.search(r",\S", text):
        return bool(found)
    # In a page's text without its spaces, neighbours in a list may look like one value with a comma.
    return any(text in match.ref.text or match.ref.is_attribute for match in found)


def _members(text: str) -> list[str]:
    """Scrapy joins a list with commas, and puts no space after them.

    >>> _members("red,green, or nearly")
    ['red', 'green, or nearly']
    """
    return [member.strip() for member in re.split(r",(?! )", text) if member.strip()]


def _day(day_first: bool, text: str) -> str | None:
    """A spreadsheet writes the ISO dates of a feed in its user's own way."""
    moment = read_date(text, day_first) if numeric_mark(text) else None
    if moment is None:
        return None
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")


def _number(text: str) -> float | None:
    """A spreadsheet may write a number with other marks, or with more decimals."""
    number = read_number(text) if re.fullmatch(r"-?[1-9][\d.,' ]*|-?0[.,]\d+", text) else None
    return None if number is None else float(number)
