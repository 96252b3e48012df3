"""Settles by the pages what the texts of a CSV column stand for: themselves, lists, numbers or dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import time
from functools import partial
from typing import Any

from ..labelling.search import Search
from ..page.records import WHOLE_PAGE
from ..values.parsing import numeric_mark, read_date, read_number
from .documents import ExamplePage
from .item_files import CsvText

Reading = Callable[[str], Any]
_JUDGED = 40  # cells of a column


def with_cells_settled(examples: Sequence[ExamplePage]) -> list[ExamplePage]:
    columns: dict[str, list[tuple[Search, str]]] = {}
    for example in examples:
        cells = [(key, held) for item in example.items for key, held in item.items() if isinstance(held, CsvText)]
        search = Search(example.document.page().tree) if cells else None
        for key, cell in cells:
            assert search
            columns.setdefault(key, []).append((search, str(cell)))
    readings = {key: _reading(cells[:_JUDGED]) for key, cells in columns.items()}

    def settled(key: str, value: Any) -> Any:
        if key not in readings or not (value is None or isinstance(value, CsvText)):
            return value
        return ([] if readings[key] is _members else None) if value is None else readings[key](str(value)) or str(value)

    return [
        replace(own, items=[{key: settled(key, held) for key, held in item.items()} for item in own.items])
        for own in examples
    ]


def _reading(cells: Sequence[tuple[Search, str]]) -> Reading:
    """The one under which the pages show most of the values. Of equal ones, the plainest."""
    readings: list[Reading] = [str, _members, partial(_day, True), partial(_day, False), _number]
    return max(readings, key=lambda read: sum(_is_shown(search, read(text), read) for search, text in cells))


def _is_shown(search: Search, value: Any, read: Reading) -> bool:
    if isinstance(value, list):
        return all(_is_shown(search, member, str) for member in value)
    if isinstance(value, float):
        return bool(search.number(read_number(str(value), "."), WHOLE_PAGE))  # type: ignore[arg-type]
    if value and read is not str:
        return bool((day := read_date(value)) and search.date(day, WHOLE_PAGE))
    # In a page's text without its spaces, neighbours in a list may look like one value with a comma.
    found = search.text(value, WHOLE_PAGE) or search.address(value, WHOLE_PAGE) if value else []
    return any(not re.search(r",\S", value) or value in match.ref.text or match.ref.is_attribute for match in found)


def _members(text: str) -> list[str]:
    """Scrapy joins a list with commas."""
    return [member.strip() for member in re.split(r",(?! )", text) if member.strip()]


def _day(day_first: bool, text: str) -> str | None:
    """A spreadsheet writes the ISO dates of a feed in its user's own way."""
    moment = read_date(text, day_first) if numeric_mark(text) else None
    if moment is None:
        return None
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat(" ")


def _number(text: str) -> float | None:
    """And it may write a number with other marks, or with more decimals."""
    number = read_number(text) if re.fullmatch(r"-?[1-9][\d.,' ]*|-?0[.,]\d+", text) else None
    return None if number is None else float(number)
