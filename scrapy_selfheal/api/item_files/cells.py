"""Settles what the texts of a CSV column stand for: themselves, numbers, booleans, lists or dates.

A column is read in the way under which its pages show most of its values. Of equal ways, the likeliest is taken.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from ...labelling.search import Search
from ...page.records import WHOLE_PAGE
from ...page.text import printable
from ...values.packing import Item, is_blank, leaves
from ...values.parsing import read_number, shown_order
from ..documents import ExamplePage
from ..errors import ExampleError
from . import cell_forms as forms
from .cell_forms import Reading
from .tables import CsvText, Table

_JUDGED = 40  # cells of a column, which are enough to tell how to read it
_SHORTEST_CODE = 3  # digits: '007' is a code, and '07' rather a day or a rank
_PLACEHOLDER = re.compile(r"#?n[/.]?a\.?|<na>|na[nt]|none|null|-?inf|[-–—?]+|#[a-z/0]+[!?]|#nv", re.IGNORECASE)
_AS_PYTHON_WRITES = re.compile(r"-?(0|[1-9]\d{0,8})(\.0|\.\d*[1-9])?")  # '007', '1.50' and an ISBN are texts
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def with_cells_settled(examples: Sequence[ExamplePage]) -> list[ExamplePage]:
    """The examples with each CSV cell turned into the value that it stands for."""
    columns = _columns(examples)
    return [replace(example, items=[_settled(item, columns) for item in example.items]) for example in examples]


def settled_by(examples: Sequence[ExamplePage], items: Sequence[Item]) -> list[Item]:
    """More items of the examples' files, with their cells read as the examples' are."""
    columns = _columns(examples)
    return [_settled(item, columns) for item in items]


def _columns(examples: Sequence[ExamplePage]) -> dict[tuple[Table, str], _Column]:
    columns: dict[tuple[Table, str], _Column] = {}
    for example in examples:
        cells = [(key, held) for item in example.items for key, held in item.items() if isinstance(held, CsvText)]
        if cells:
            search = Search(example.document.page().tree)
            for key, cell in cells:
                columns.setdefault((cell.table, key), _Column(cell.table, key)).add(cell, search)
    return columns


def _settled(item: Item, columns: dict[tuple[Table, str], _Column]) -> Item:
    cells = {key: held for key, held in item.items() if isinstance(held, CsvText)}
    if not cells:
        return item
    table = next(iter(cells.values())).table
    texts = {key: str(cell) for key, cell in cells.items()}  # for a column that no example has a cell of
    values = {key: columns[table, key].value(held) for key, held in item.items() if (table, key) in columns}
    return item | texts | values


class _Column:
    """One field of a table, with the pages of some of its rows."""

    def __init__(self, table: Table, key: str) -> None:
        self._table, self._key, self._name = table, key, printable(key)
        self._judged: list[tuple[CsvText, Search]] = []

    def add(self, cell: CsvText, page: Search) -> None:
        if len(self._judged) < _JUDGED and not _PLACEHOLDER.fullmatch(cell):
            self._judged.append((cell, page))

    def value(self, cell: str | None) -> Any:
        """What a cell stands for. A word among numbers or dates stands for nothing."""
        if self._reading is forms.members and (cell is None or _PLACEHOLDER.fullmatch(cell)):
            return []
        if not isinstance(cell, CsvText):
            return cell
        value = self._reading(str(cell))
        if value is None and not _PLACEHOLDER.fullmatch(cell):
            self._tell(cell, "is unlike the rest of its column, and counts as empty")
        return forms.as_iso(value) if isinstance(value, datetime) else value

    def _tell(self, cell: CsvText, what: str) -> None:
        if (self._key, what) not in self._table.told:
            self._table.told.add((self._key, what))
            self._table.tell(f"{cell.place}: {self._name}: '{printable(cell)}' {what}.")

    @cached_property
    def _texts(self) -> list[str]:
        """Those of the whole file."""
        cells = (row.get(self._key) for row in self._table.rows)
        return [cell for cell in cells if isinstance(cell, CsvText) and not _PLACEHOLDER.fullmatch(cell)]

    @cached_property
    def _reading(self) -> Reading:
        if not self._judged:
            return str
        if all(forms.boolean(text) is not None for text in self._texts):
            return forms.boolean  # a page has its own words for those
        numbers = [partial(forms.number, mark, self._number_type(mark)) for mark in self._decimal_marks]
        days = [partial(forms.day, day_first) for day_first in self._day_orders]
        best = max(filter(self._reads_most, self._likeliest_first(numbers, days)), key=self._shown, default=str)
        if best in days:
            self._check_rivals(best, days, "may have its day or its month first. Write the dates as YYYY-MM-DD")
        if best in numbers and len(_decimal_marks_of(self._table)) > 1:
            self._check_rivals(best, numbers, "may have decimals or thousands. Save the file with commas between cells")
        self._tell_doubts(best)
        return best

    def _likeliest_first(self, numbers: Sequence[Reading], days: Sequence[Reading]) -> Iterator[Reading]:
        if all(map(forms.DIGITS.fullmatch, self._texts)) and self._has_lost_zeros():
            yield partial(forms.code, self._padded_width)
        if self._looks_like_numbers():
            yield from numbers
        yield from (forms.literal, str, forms.unmangled)
        if all(map(forms.DIGITS.fullmatch, self._texts)):
            yield partial(forms.code, 0)
        yield from (*numbers, forms.members, *days, forms.counted_day)

    def _reads_most(self, read: Reading) -> bool:
        return 2 * sum(read(cell) is not None for cell, _ in self._judged) > len(self._judged)

    def _shown(self, read: Reading) -> int:
        """How many of the values that it makes are on their pages."""
        return sum(_is_shown(read(str(cell)), page) for cell, page in self._judged)

    def _check_rivals(self, best: Reading, rivals: Sequence[Reading], doubt: str) -> None:
        """Raises an ExampleError if the pages bear out another reading just as well."""
        for rival in rivals:
            differing = [cell for cell, _ in self._judged if best(cell) != rival(cell)]
            if differing and self._shown(rival) == self._shown(best) > 0:
                raise ExampleError(f"{differing[0].place}: {self._name}: '{printable(differing[0])}' {doubt}.")

    def _tell_doubts(self, best: Reading) -> None:
        cell, page = self._judged[0]
        if _ROUNDED.fullmatch(cell) and not _is_shown(best(cell), page):
            self._tell(cell, "has been rounded by a spreadsheet. Use the file that the crawl wrote")
        if self._grouped and self._shown(str) == self._shown(best) > 0:
            cell, _ = self._grouped[0]
            self._tell(cell, f"may be a text or a number, and is read as {best(str(cell))!r}. JSON leaves no doubt")

    # Numbers

    @cached_property
    def _decimal_marks(self) -> str:
        """Both, the likelier first."""
        usual = _decimal_marks_of(self._table) + ".,"
        return "".join(sorted(".,", key=lambda mark: (-_count_numbers(self._texts, mark), usual.index(mark))))

    @cached_property
    def _grouped(self) -> list[tuple[CsvText, Search]]:
        """The judged cells that are numbers with marks between their thousands."""
        mark = self._decimal_marks[0]
        marked = [(cell, page) for cell, page in self._judged if re.search(forms.THOUSANDS[mark], cell)]
        return [(cell, page) for cell, page in marked if forms.NUMBERS[mark].fullmatch(cell)]

    def _looks_like_numbers(self) -> bool:
        """Whether they are numbers, even if the pages show the very same characters."""
        if self._grouped:  # a spreadsheet's marks, unless the spider may have taken them with an element's whole text
            return not any(page.exact(cell, WHOLE_PAGE) for cell, page in self._grouped)
        strays = {cell for cell, page in self._judged if not re.search(r"\d", cell) and not _is_shown(str(cell), page)}
        mark = "." if self._table.delimiter == "," else self._decimal_marks[0]
        return all(_AS_PYTHON_WRITES.fullmatch(text.replace(mark, ".")) for text in set(self._texts) - strays)

    def _number_type(self, mark: str) -> type[int | float]:
        """A spreadsheet writes 12.0 as '12', and pandas writes 12 as '12.0' in a column with gaps."""
        numbers = {text: number for text in self._texts if (number := forms.number(mark, float, text)) is not None}
        if not all(map(float.is_integer, numbers.values())):
            return float
        has_gaps = len(self._texts) < len(self._table.rows)
        if not has_gaps and any(mark in text for text in numbers):
            return float
        with_decimals = sum(_has_decimals(numbers[cell], page) for cell, page in self._judged if cell in numbers)
        return float if 2 * with_decimals > len(self._judged) else int

    @cached_property
    def _padded_width(self) -> int:
        """The usual width of these whole numbers where their pages have zeros before them; 0 if they have none."""
        widths = Counter(
            len(padded[0])
            for cell, page in self._judged
            for match in page.number(Decimal(forms.code(0, cell) or 0), WHOLE_PAGE)
            if (padded := re.search(rf"(?<![\d.,])0+{forms.code(0, cell)}(?!\d)", match.text))
        )
        return max(widths, key=widths.__getitem__, default=0)

    def _has_lost_zeros(self) -> bool:
        width = self._padded_width
        return width >= _SHORTEST_CODE and self._shown(partial(forms.code, width)) > self._shown(partial(forms.code, 0))

    @property
    def _day_orders(self) -> list[bool]:
        """Whether the day comes first; both, unless some date of the file shows it."""
        order = shown_order(text for text in self._texts if text[0].isdigit())
        is_dotted = all("." in cell for cell, _ in self._judged)  # with dots, the day comes first everywhere
        if order is None and not is_dotted:
            return [True, False]
        return [order is not False]


def _decimal_marks_of(table: Table) -> str:
    """The mark that its numbers have, or both if none shows that. Where decimals have commas, cells have semicolons."""
    if table.delimiter == ",":
        return "."
    texts = [cell for row in table.rows[:_JUDGED] for cell in row.values() if isinstance(cell, CsvText)]
    counts = {mark: _count_numbers(texts, mark) for mark in ".,"}
    return "".join(mark for mark, count in counts.items() if count == max(counts.values()))


def _count_numbers(texts: Sequence[str], mark: str) -> int:
    return sum(1 for text in texts if forms.NUMBERS[mark].fullmatch(text))


def _has_decimals(whole: float, page: Search) -> bool:
    """Whether a page has a whole number as '12.00'."""
    texts = (match.text for match in page.number(Decimal(whole), WHOLE_PAGE))  # also those that it is the cents of
    return any(re.search(r"[.,]00?(?!\d)", text) and read_number(text) == whole for text in texts)


def _is_shown(value: Any, page: Search) -> bool:
    """Whether a page has a value, or all that is in it. Any page may have its own words for a boolean."""
    if isinstance(value, list | dict):
        return all(_is_shown(leaf, page) for _, leaf in leaves(value) if not is_blank(leaf))
    if isinstance(value, datetime):
        return bool(page.date(value, WHOLE_PAGE))
    if isinstance(value, int | float):
        return isinstance(value, bool) or bool(page.number(Decimal(str(value)), WHOLE_PAGE))
    return isinstance(value, str) and _is_text_shown(value, page)


def _is_text_shown(text: str, page: Search) -> bool:
    found = page.text(text, WHOLE_PAGE) or page.address(text, WHOLE_PAGE)
    if not re.search(r",\S", text):
        return bool(found)
    # In a page's text without its spaces, neighbours in a list may look like one value with a comma.
    return any(text in match.ref.text or match.ref.is_attribute for match in found)
