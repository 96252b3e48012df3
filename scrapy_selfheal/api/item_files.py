"""Reads items from JSON, JSON Lines or CSV, as Scrapy writes them and as a spreadsheet saves them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from charset_normalizer import from_bytes

from ..page.text import printable, squeeze
from ..values.packing import Item
from .documents import clean, plain_spaces, tidy
from .errors import ExampleError

_GAP = re.compile(r"[\s,\ufeff\x1a]*")  # files that were joined have a BOM in the middle
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_DELIMITERS = ",;\t|"
_LONGEST_CELL = 100_000_000  # characters: a cell may hold a whole page
_EXACT_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,8})(?:\.0|\.\d*[1-9])?")
_ARCHIVE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")  # zip and xlsx, xls, gzip

Written = tuple[str, Item]  # an item, after the place where it is written


class CsvText(str):
    """A text from a CSV file. It may stand for a list or a date, which only the page can tell."""


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        """Empty beyond the end of a short row."""
        return self.cells[column] if column < len(self.cells) else ""


def read_file(path: Path) -> bytes:
    try:
        return _on_disk(path).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ExampleError(f"Cannot read {printable(str(path), 300)}: {cause}.") from None


def _on_disk(path: Path) -> Path:
    """A file's name may be in another Unicode form than the one that was typed."""
    if path.exists() or not path.parent.is_dir():
        return path
    return next((sibling for sibling in path.parent.iterdir() if squeeze(sibling.name) == squeeze(path.name)), path)


def read_written(path: Path) -> list[Written]:
    name, data = printable(path.name, 200), read_file(path)
    if data.startswith(_ARCHIVE_STARTS):
        raise ExampleError(f"{name} is a workbook or an archive. Save or unpack it as CSV, JSON or JSON Lines.")
    text = plain_spaces(tidy(_decoded(name, data)))
    is_table = path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt") and text.lstrip()[:1] not in ("{", "[")
    items = list(_rows(text, name) if is_table else _objects(text, name))
    if not items:
        raise ExampleError(f"{name} holds no items.")
    return items


def _decoded(name: str, data: bytes) -> str:
    text = from_bytes(data, threshold=inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise ExampleError(f"{name} is neither in UTF-8, UTF-16 nor cp1252. Save it as UTF-8.")
    return str(text)


def _objects(text: str, name: str) -> Iterator[Written]:
    for line, value in _values(text, name):
        for number, item in enumerate(value, 1) if isinstance(value, list) else [(0, value)]:
            place = f"{name}, item {number}" if number else f"{name}, line {line}"
            if not isinstance(item, dict):
                raise ExampleError(f"{place}: an item is a JSON object, not {printable(json.dumps(item))}.")
            yield place, clean(item)


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """One JSON value or many, each with its line."""
    decoder, at, line = json.JSONDecoder(strict=False), 0, 1
    while (start := at + len(_GAP.match(text, at)[0])) < len(text):  # type: ignore[index]
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            near = printable(text[error.pos : error.pos + 30].partition("\n")[0])
            where = f"{name}, line {error.lineno}, column {error.colno}"
            raise ExampleError(f"{where}: not JSON or JSON Lines: {error.msg}, at '{near}'.") from None
        except (RecursionError, ValueError):
            raise ExampleError(f"{name}, line {line}: a value is too long or too deeply nested.") from None
        yield line + text.count("\n", at, start), value
        at, line = end, line + text.count("\n", at, end)


def _rows(text: str, name: str) -> Iterator[Written]:
    tables = {delimiter: _table(text, delimiter, name) for delimiter in _DELIMITERS}
    delimiter = max(tables, key=lambda delimiter: _regularity(tables[delimiter]))
    if not tables[delimiter]:
        return
    header, *below = _from_header_on(tables[delimiter])
    rows = [row for row in below if row.cells != header.cells]  # a feed that was added to repeats its header
    _check_names(header, rows, name)
    columns = _columns(header, rows, delimiter)
    for index, row in enumerate(rows):
        yield f"{name}, line {row.line}", {key: column[index] for key, column in columns.items()}


def _from_header_on(table: list[_Row]) -> list[_Row]:
    """Rows above the header, such as a title or 'sep=;', fill one cell, or half of what the fullest row does."""
    widths = [sum(map(bool, row.cells)) for row in table]
    widest_title = max(1, max(widths) // 2)
    start = next((index for index, width in enumerate(widths) if width > widest_title), 0)
    return table[start:]


def _check_names(header: _Row, rows: list[_Row], name: str) -> None:
    """Raises an ExampleError unless every column that has a value has a name of its own."""
    for key, count in Counter(header.cells).items():
        if key and count > 1:
            raise ExampleError(f"{name}, line {header.line}: the header names '{printable(key)}' twice.")
    for row in rows:
        if any(cell and not header.cell(column) for column, cell in enumerate(row.cells)):
            raise ExampleError(
                f"{name}, line {row.line}: it has a value in a column that line {header.line} gives no name."
            )


def _columns(header: _Row, rows: list[_Row], delimiter: str) -> dict[str, list[Any]]:
    named = {key: column for column, key in enumerate(header.cells) if key}
    return {key: _typed([row.cell(column) for row in rows], delimiter) for key, column in named.items()}


def _table(text: str, delimiter: str, name: str) -> list[_Row]:
    """The rows that are not empty."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(io.StringIO(text.replace("\x1a", "")), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        rows = [_Row(reader.line_num, [cell.strip("\ufeff").strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ExampleError(f"{name}, line {reader.line_num}: not CSV: {error}.") from None
    return [row for row in rows if any(row.cells)]


def _regularity(table: Sequence[_Row]) -> tuple[int, int]:
    """How well a delimiter fits: the number of rows that have one width, and that width."""
    counts = Counter(len(row.cells) for row in table if len(row.cells) > 1)
    return max(((count, width) for width, count in counts.items()), default=(0, 0))


def _typed(texts: Sequence[str], delimiter: str) -> list[Any]:
    """A column's values. They are numbers only if that loses nothing, such as the zeros of '007' and '1.50'.

    >>> _typed(["7", "1,5", ""], ";")
    [7.0, 1.5, None]
    >>> _typed(["7", "007"], ",")
    ['7', '007']
    """
    with_points = texts if delimiter == "," else [text.replace(",", ".") for text in texts]
    if not all(_EXACT_NUMBER.fullmatch(text) for text in with_points if text):
        return _converted(texts, CsvText)
    has_decimals = any("." in text for text in with_points)
    return _converted(with_points, float if has_decimals else int)


def _converted(texts: Sequence[str], convert: Callable[[str], Any]) -> list[Any]:
    return [convert(text) if text else None for text in texts]
