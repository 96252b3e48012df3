"""Joins a person's example items with the pages that they name."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...values.packing import Item, is_blank
from ..documents import Document, ExamplePage, is_url
from ..errors import ExampleError
from ..item_files.cells import with_cells_settled
from ..item_files.reading import Written, read_file, read_written
from ..item_files.tables import Tell

PAGE, URL = "_page", "_url"

Download = Callable[[Sequence[str]], Mapping[str, Document]]


@dataclass
class _WrittenItem:
    place: str
    item: Item
    page: str | Path  # a URL, or a file
    url: str


def open_page(page: str, download: Download, url: str = "") -> Document:
    """Download a URL, or read a saved file whose address is `url`."""
    return download([page])[page] if is_url(page) else Document.of(page, read_file(Path(page)), url)


def read_items(path: Path, document: Document, tell: Tell) -> list[Item]:
    """Read the items of one page from a file."""
    written = read_written(path, tell)
    items = [{key: value for key, value in item.items() if key not in (PAGE, URL)} for _, item in written]
    return with_cells_settled([ExamplePage(document, items)])[0].items


def read_examples(
    files: Mapping[Path, Sequence[Written]], download: Download, default_page: str | None = None
) -> list[ExamplePage]:
    """Group written items by the page that they name, and open those pages.

    Items that name the same page are its records. A line with no values names a page that has none.
    """
    pages: dict[str | Path, list[_WrittenItem]] = {}
    for path, written in files.items():
        for place, item in written:
            entry = _entry(place, item, path.parent, default_page)
            pages.setdefault(entry.page, []).append(entry)
    urls = [page for page in pages if isinstance(page, str)]
    downloaded = download(urls) if urls else {}
    return with_cells_settled([_example_page(page, entries, downloaded) for page, entries in pages.items()])


def _example_page(page: str | Path, entries: list[_WrittenItem], downloaded: Mapping[str, Document]) -> ExamplePage:
    filled = [entry for entry in entries if not is_blank(entry.item)]
    items, url = [entry.item for entry in filled], next((entry.url for entry in entries if entry.url), "")
    try:
        document = downloaded[page] if isinstance(page, str) else Document.of(page.name, read_file(page), url)
        document.check_is_markup()
    except ExampleError as error:
        raise ExampleError(f"{entries[0].place}: {error}") from None
    return ExamplePage(document, items, [entry.place for entry in filled])


def _entry(place: str, item: Item, folder: Path, default_page: str | None) -> _WrittenItem:
    """Takes the keys that name its page out of an item. `folder` is that of the file in which it is written."""
    page, url = item.pop(PAGE, None), item.pop(URL, None) or ""
    if page is None and default_page:
        page, folder = default_page, Path()
    if not isinstance(page, str) or not page:
        raise ExampleError(f'{place}: the item needs a "{PAGE}", the file or URL that it comes from; or give --page.')
    if url and not (isinstance(url, str) and is_url(url)):
        raise ExampleError(f'{place}: "{URL}" must be the address of the page, from http:// or https:// on.')
    if is_url(page):
        return _WrittenItem(place, item, str(page), str(url))
    # An example file that was written on Windows must work elsewhere too.
    file = Path(os.path.normpath(folder / os.path.expanduser(page.replace("\\", "/"))))
    return _WrittenItem(place, item, file, str(url))
