"""Finds the saved pages among files and folders, and the address that each states."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urljoin

from ...api.documents import Document
from ...api.errors import ExampleError
from ...api.item_files.reading import read_file
from ...model.known import HAS_ADDRESS
from ...page.text import printable
from ...policy import Policy
from ..job import SavedPage, TrialPage

_HTML = frozenset({".html", ".htm", ".xhtml", ".shtml", ".mhtml", ".mht"})
_DATA = frozenset({".json", ".jsonp", ".xml"})
_PARTS_OF_PAGES = frozenset({".js", ".css", ".svg", ".map", ".webmanifest"})  # they may look like a page or like JSON
_PAGE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<(?:!doctype html|html|head|body|!--)|\{\s*\"|\[\s*\{)", re.I)
_HEAD = 1000  # bytes, which tell what a file is


def are_pages(paths: Sequence[Path]) -> bool:
    """Whether the arguments of `learn` are pages, and not items. A JSON file beside pages is one of them."""
    others = [path for path in paths if not path.is_dir() and path.suffix.lower() not in _HTML]
    if len(others) == len(paths):
        return False
    if any(path.suffix.lower() not in _DATA for path in others):
        raise ExampleError('Give either saved pages or items. An example item names its saved page in "_page".')
    return True


def saved_pages(paths: Sequence[Path], policy: Policy) -> list[SavedPage]:
    """Read the pages in these files and folders, each once, however many files have it."""
    documents: dict[tuple[str, str], Document] = {}
    for path in paths:
        for name, file in _pages_in(path).items() if path.is_dir() else [(path.name, path)]:
            document = Document.of(name, read_file(file))
            document.check_size(policy)
            documents.setdefault((document.html, document.url), document)
    stated = Counter(document.url for document in documents.values())
    # All the pages of a list may call the first one canonical, and all those of a site its home page.
    return [_saved_page(document, is_shared=stated[document.url] > 1) for document in documents.values()]


def _saved_page(document: Document, is_shared: bool) -> SavedPage:
    page = TrialPage(document.url, document.html, {}, document.encoding)
    if is_shared or not document.url:
        made_up = quote(document.name, safe="", errors="replace")
        page = replace(page, url=urljoin(document.url, made_up), request={HAS_ADDRESS: False})
    if document.name.lower().endswith(".xml"):
        page = replace(page, request={**page.request, "content_type": "application/xml"})
    return SavedPage(document.name, page)


def _pages_in(folder: Path) -> dict[str, Path]:
    """The files of a folder that are pages, by their paths within it."""
    files = {file.relative_to(folder): file for file in sorted(folder.rglob("*")) if file.is_file()}
    pages = {name.as_posix(): file for name, file in files.items() if not _is_attachment(name) and _is_page(file)}
    if not pages:
        raise ExampleError(
            f"{printable(str(folder), 300)} holds no saved page (HTML, MHTML or JSON), and no HTTP cache of Scrapy's."
        )
    return pages


def _is_attachment(name: Path) -> bool:
    """Beside a page, a browser saves its frames in a folder, and macOS its attributes in a hidden file."""
    is_hidden = any(part.startswith(".") for part in name.parts)
    return is_hidden or name.parent.name.endswith("_files") or name.suffix.lower() in _PARTS_OF_PAGES


def _is_page(file: Path) -> bool:
    """curl and wget name a file after its address, which may end in anything."""
    if file.suffix.lower() in _HTML | _DATA:
        return True
    with suppress(OSError), file.open("rb") as stream:
        return bool(_PAGE_START.match(stream.read(_HEAD)))
    return False
