"""Reads items from JSON, JSON Lines or CSV, as Scrapy writes them and as a spreadsheet saves them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from w3lib.encoding import html_to_unicode

from ...page.text import printable, squeeze
from ...values.packing import Item
from ..documents import clean, plain_spaces, tidy
from ..errors import ExampleError
from .tables import Tell, table_items

_GAP = re.compile(r"[\s,\ufeff]*")  # files that were joined have a BOM in the middle
_END_OF_FILE = "\x1a"  # Windows adds it to files that it joins
_ARCHIVE_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")  # zip and xlsx, xls, gzip
# w3lib weighs legacy encodings by a site's country. With none, it takes the '£' of Windows-1252 for a Polish letter.
_WESTERN_SITE = "http://example.co.uk"

Written = tuple[str, Item]  # an item, after the place where it is written


def read_file(path: Path) -> bytes:
    """A file's content. Raises an `ExampleError` if it cannot be read."""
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


def read_written(path: Path, tell: Tell = lambda note: None) -> list[Written]:
    """The items of a file, each with its place there. `tell` hears what had to be assumed of the file."""
    name, data = printable(path.name, 200), read_file(path)
    if data.startswith(_ARCHIVE_STARTS):
        raise ExampleError(f"{name} is a workbook or an archive. Save or unpack it as CSV, JSON or JSON Lines.")
    encoding, text = html_to_unicode(None, data, url=_WESTERN_SITE)
    if "\0" in text[:2]:
        raise ExampleError(f"{name} is in UTF-16 without a BOM, or is no text. Save it as UTF-8.")
    if not encoding.startswith("utf") and not text.isascii():
        tell(f"{name} is not in UTF-8, and is read as {encoding}. If its letters come out wrong, save it as UTF-8.")
    text = plain_spaces(tidy(text)).replace(_END_OF_FILE, "")
    is_table = path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt") and text.lstrip()[:1] not in ("{", "[")
    items = list(table_items(text, name, tell) if is_table else _objects(text, name))
    if not items:
        raise ExampleError(f"{name} holds no items.")
    return items


def _objects(text: str, name: str) -> Iterator[Written]:
    for line, value in _values(text, name):
        for number, item in enumerate(value, 1) if isinstance(value, list) else [(0, value)]:
            place = f"{name}, item {number}" if number else f"{name}, line {line}"
            if not isinstance(item, dict):
                raise ExampleError(f"{place}: an item is a JSON object, not {printable(json.dumps(item))}.")
            yield place, clean(item)


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """One JSON value or many, each with its line."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda name: None)  # NaN is how pandas leaves a gap
    at, line = 0, 1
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
