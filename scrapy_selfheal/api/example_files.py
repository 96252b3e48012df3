"""Reads example items from JSON or JSON Lines, with the pages that they name."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..page.text import printable, squeeze
from ..values.packing import Item
from .decoding import count_shown, decode_page, decodings, plain_spaces
from .documents import Document, ExamplePage, clean, is_url
from .errors import ExampleError

PAGE, URL = "_page", "_url"
_GAP = re.compile(r"[\s,\ufeff\x1a]*")  # files that were joined have a BOM in the middle

Download = Callable[[Sequence[str]], Mapping[str, Document]]


@dataclass
class _WrittenItem:
    place: str
    item: Item
    page: str | Path  # a URL, or a file
    url: str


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


def open_page(page: str, download: Download, url: str = "") -> Document:
    """A URL or a saved file."""
    return download([page])[page] if is_url(page) else Document.of(page, read_file(Path(page)), url)


def read_items(path: Path, html: str) -> list[Item]:
    """The items of one page, whose text settles the file's encoding if that is in doubt."""
    text = max(decodings(read_file(path)), key=lambda text: count_shown(_words(text), html))
    return [{key: value for key, value in item.items() if key not in (PAGE, URL)} for _, item in _items(text, path)]


def read_examples(paths: Sequence[Path], download: Download, default_page: str | None = None) -> list[ExamplePage]:
    """Items that name the same page are its records. A line with no values names a page that has none."""
    texts = {path: list(decodings(read_file(path))) for path in paths}
    files = {path: _entries(decoded[0], path, default_page) for path, decoded in texts.items()}
    urls = [entry.page for entries in files.values() for entry in entries if isinstance(entry.page, str)]
    downloaded = download(list(dict.fromkeys(urls))) if urls else {}
    pages: dict[str | Path, list[_WrittenItem]] = {}
    for path, entries in files.items():
        if len(texts[path]) > 1:
            html = " ".join(_readable(page, downloaded) for page in {entry.page for entry in entries})
            entries = _entries(max(texts[path], key=lambda text: count_shown(_words(text), html)), path, default_page)
        for entry in entries:
            pages.setdefault(entry.page, []).append(entry)
    return [_example_page(page, entries, downloaded) for page, entries in pages.items()]


def _words(text: str) -> list[str]:
    return re.findall(r'[^\s",:\[\]{}]+', text)


def _readable(page: str | Path, downloaded: Mapping[str, Document]) -> str:
    try:
        return downloaded[page].html if isinstance(page, str) else decode_page(read_file(page))
    except ExampleError:  # its name may be what was misread
        return ""


def _example_page(page: str | Path, entries: list[_WrittenItem], downloaded: Mapping[str, Document]) -> ExamplePage:
    filled = [entry for entry in entries if entry.item]
    items, url = [entry.item for entry in filled], next((entry.url for entry in entries if entry.url), "")
    try:
        document = downloaded[page] if isinstance(page, str) else Document.of(page.name, read_file(page), url, items)
    except ExampleError as error:
        raise ExampleError(f"{entries[0].place}: {error}") from None
    return ExamplePage(document, items, [entry.place for entry in filled])


def _entries(text: str, path: Path, default_page: str | None) -> list[_WrittenItem]:
    entries = []
    for place, item in _items(text, path):
        page, url, folder = item.pop(PAGE, None), item.pop(URL, None) or "", path.parent
        if page is None and default_page:
            page, folder = default_page, Path()
        if not isinstance(page, str) or not page:
            raise ExampleError(
                f'{place}: the item needs a "{PAGE}", the file or URL that it comes from; or give --page.'
            )
        if url and not (isinstance(url, str) and is_url(url)):
            raise ExampleError(f'{place}: "{URL}" must be the address of the page, from http:// or https:// on.')
        # An example file that was written on Windows must work elsewhere too.
        file = Path(os.path.normpath(folder / os.path.expanduser(page.replace("\\", "/"))))
        entries.append(_WrittenItem(place, item, page if is_url(page) else file, url))
    return entries


def _items(text: str, path: Path) -> list[tuple[str, Item]]:
    """Each item, after the place where it is written."""
    name, items = printable(path.name, 200), []
    for line, value in _values(plain_spaces(text), name):
        for number, item in enumerate(value, 1) if isinstance(value, list) else [(0, value)]:
            place = f"{name}, item {number}" if number else f"{name}, line {line}"
            if not isinstance(item, dict):
                raise ExampleError(f"{place}: an item is a JSON object, not {printable(json.dumps(item))}.")
            items.append((place, clean(item)))
    if not items:
        raise ExampleError(f"{name} holds no items.")
    return items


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
