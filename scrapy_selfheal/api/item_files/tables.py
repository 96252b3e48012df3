"""Finds the header and the rows of a CSV file. What its cells stand for is left to `cells`."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ...page.text import printable
from ...values.packing import Item
from ..errors import ExampleError

Tell = Callable[[str], object]  # takes a note for the person, on what had to be assumed of a file

_DELIMITERS = "\t;|,"  # those that a text is least likely to hold come first
_NAMED_DELIMITER = re.compile(r'\s*"?sep=(.)"?[\t;|, ]*\n', re.IGNORECASE)  # a first line, for Excel
_QUOTED_CELL = re.compile(r'(?<![^\t;|,\n ])"[^"]*(?:""[^"]*)*"?')
_VALUE = re.compile(r"\W?\d.*|.*(://.*|\.[msx]?html?|\.mht)", re.IGNORECASE)  # a number, a date or a page: no name
_INDEX_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?")  # as pandas writes its row numbers, and as it reads them back
_PAGE_NAMES = {"url", "_page"}
_TOP = 20  # lines, among which the header is
_LONGEST_CELL = 100_000_000  # characters: a cell may hold a whole page


@dataclass(eq=False)
class Table:
    """One CSV file, whose columns are judged as a whole."""

    name: str  # of its file
    delimiter: str
    tell: Tell
    rows: list[Item] = field(default_factory=list)
    told: set[tuple[str, str]] = field(default_factory=set)  # fields and notes: one row speaks for a long column


class CsvText(str):
    """A cell that is not empty. It may stand for a number, a list or a date, which often only the page can tell."""

    __slots__ = ("place", "table")  # a feed may have millions of cells
    table: Table
    place: str

    @classmethod
    def of(cls, text: str, table: Table, place: str) -> Self:
        cell = cls(text)
        cell.table, cell.place = table, place
        return cell


class _Row(NamedTuple):
    place: str
    line: int
    cells: list[str]


def table_items(text: str, name: str, tell: Tell) -> Iterator[tuple[str, Item]]:
    """Each row as an item, after its place. An empty cell is None."""
    table = Table(name, _delimiter(text), tell)
    rows = [row for row in _rows(text, table) if any(row.cells)]
    if not rows:
        return
    header = _header(rows)
    for row in rows[rows.index(header) + 1 :]:
        if set(row.cells) - {""} == set(header.cells) - {""}:  # each crawl that adds to a feed writes its own header
            header = row
        else:
            table.rows.append(_item(header, row, table))
            yield row.place, table.rows[-1]


def _delimiter(text: str) -> str:
    """The one that the file names, or else the commonest in the first lines that have only one kind, as a header has.

    >>> _delimiter("Tents, as of May\\nname;price;weight\\nHut, red;1,5;2,5\\n")
    ';'
    """
    if named := _NAMED_DELIMITER.match(text):
        return named[1]
    lines = _QUOTED_CELL.sub("", text).strip().split("\n", _TOP)[:_TOP]
    with_one_kind = [line for line in lines if len(set(line).intersection(_DELIMITERS)) == 1]
    counts = Counter("".join(with_one_kind or lines))
    return max(_DELIMITERS, key=counts.__getitem__) if counts.keys() & set(_DELIMITERS) else ","


def _rows(text: str, table: Table) -> list[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = io.StringIO(text + "\n\n")  # the last row is then empty, unless a quote has been left open
    reader = csv.reader(lines, delimiter=table.delimiter, skipinitialspace=table.delimiter != "\t")
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(_Row(f"{table.name}, line {line}", line, [cell.strip("\ufeff").strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ExampleError(f"{table.name}, line {line}: not CSV: {error}.") from None
    if rows[-1].cells:
        raise ExampleError(f"{rows[-1].place}: a cell opens with a quote that is never closed. Is the file cut short?")
    return rows


def _header(rows: list[_Row]) -> _Row:
    """The first row with the most names. A title above it has fewer, and so has a row of values."""
    header = max(rows[:_TOP], key=_likeness_to_a_header)
    if any("://" in cell for cell in header.cells):
        raise ExampleError(f"{header.place}: the file has no header. Add a first line with the names of the fields.")
    for key, count in Counter(header.cells).items():
        if key and count > 1:
            raise ExampleError(f"{header.place}: the header names '{printable(key)}' twice.")
    return header


def _likeness_to_a_header(row: _Row) -> tuple[int, bool]:
    names = [cell.lower() for cell in row.cells if cell and not _VALUE.fullmatch(cell)]
    return len(names), not _PAGE_NAMES.isdisjoint(names)


def _item(header: _Row, row: _Row, table: Table) -> Item:
    """Raises an ExampleError for a value without a name, unless it is the row's number."""
    item: Item = {key: None for key in header.cells if not _INDEX_NAME.fullmatch(key)}
    for column, text in enumerate(row.cells):
        key = header.cells[column] if column < len(header.cells) else ""
        if not text:
            continue
        if key in item:
            item[key] = CsvText.of(text, table, row.place)
        elif not key and not (column == 0 and text.isdigit()):
            raise ExampleError(
                f"{row.place}: it has a value in a column that line {header.line} gives no name: '{printable(text)}'. "
                f"Name the column, or put a cell that holds {table.delimiter!r} in quotes."
            )
    return item
