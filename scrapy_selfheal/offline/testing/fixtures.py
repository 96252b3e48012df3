"""Test cases as files, laid out as web-poet's fixtures are: a folder for each page, in one for its page type."""

from __future__ import annotations

import codecs
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from w3lib.encoding import html_to_unicode

from ...page.text import digest
from ...values.packing import unpack_item
from ..job import TrialPage
from .case import AnswerKey, Case, Output, Record, Source, Suite

T = TypeVar("T")

# web-poet's names
_BODY, _RESPONSE = "inputs/HttpResponse-body.html", "inputs/HttpResponse-info.json"
_REQUEST, _ITEMS, _META = "inputs/HttpRequest-info.json", "output.json", "meta.json"
# Ours, for what a callback has and a page object has not
_REQUESTS, _KEY = "requests.json", "known.json"

_EXPORTED = re.compile(r"test-\d+")  # a folder with another name is a person's, and stays
_LONGEST_NAME = 80  # characters of a folder's name, as paths on Windows are short
_IN_OTHER_FILES = ("encoding", "method", "status", "content_type")  # of a stored request


class FixtureError(Exception):
    """Fixtures cannot be read or written. The message names the file and the cause."""


class _Response(Struct):
    url: str
    status: int = 200
    headers: list[tuple[str, str]] = []
    encoding: str | None = msgspec.field(default=None, name="_encoding")
    type: str = "HttpResponse"


class _Request(Struct):
    url: str = ""
    method: str = "GET"
    headers: list[tuple[str, str]] = []


class _Meta(Struct, omit_defaults=True):
    spider: str
    page_type: str
    source: Source
    request: dict[str, Any]  # its callback, `meta` and `cb_kwargs`, as the store has them
    frozen_time: datetime | None = None
    arguments: dict[str, str] = {}
    doubted: list[str] = []
    may_give_more: bool = False
    may_give_fewer: bool = False
    line_ends: Literal["lf", "crlf", "mixed"] = "lf"  # of the page, as git or an editor may change them
    dead_ends: list[str] = []


# Writing


def export(suites: Sequence[Suite], directory: Path) -> list[Path]:
    """Write the suites as fixtures, in place of their earlier ones. Returns the folders of the pages."""
    written = []
    with _writing_in(directory):
        for suite in suites:
            written += _export_suite(suite, directory / _folder_name(suite.name))
    return written


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FixtureError(f"Cannot write {error.filename or folder}: {error.strerror or error}.") from None


def _export_suite(suite: Suite, folder: Path) -> list[Path]:
    """Write one suite. The old fixtures go last, so that a failure leaves no page type without any."""
    old = [meta.parent for meta in folder.glob(f"*/{_META}") if _EXPORTED.fullmatch(meta.parent.name)]
    cases = sorted(suite.cases, key=lambda case: case.page.url)  # an order that stays keeps a commit small
    written = [folder / f"test-{number}" for number in range(1, len(cases) + 1)]
    for case, path in zip(cases, written, strict=True):
        _write(path, _files_of(case, suite))
    _write(folder, {".gitattributes": b"*.html -text\n"})  # git must leave a page's line ends alone
    if suite.key.pages:
        _write(folder, {_KEY: _json(suite.key)})
    else:
        (folder / _KEY).unlink(missing_ok=True)
    for path in set(old) - set(written):
        shutil.rmtree(path)
    return written


def _folder_name(page_type: str) -> str:
    """A name that is safe on any system. A digest keeps apart the names that would otherwise be alike there.

    >>> _folder_name("shop/parse_product@example.com")
    'shop.parse_product@example.com'
    """
    name = page_type.replace("/", ".", 1)
    safe = re.sub(r"[^a-z0-9_.@-]|^\.|\.$", "_", name.lower())[:_LONGEST_NAME]
    return safe if safe == name else f"{safe}-{digest(page_type):08x}"


def _files_of(case: Case, suite: Suite) -> dict[str, bytes]:
    page = case.page
    headers = [("Content-Type", page.content_type)] if page.content_type else []
    meta = _Meta(
        suite.spider,
        suite.name,
        case.source,
        {key: held for key, held in page.request.items() if key not in _IN_OTHER_FILES},
        page.time,
        dict(suite.arguments),
        sorted(case.doubted),
        case.may_give_more,
        case.may_give_fewer,
        _line_ends(page.html),
        sorted(case.dead_ends),
    )
    return {
        _BODY: page.body,
        _RESPONSE: _json(_Response(page.url, page.status, headers, page.encoding)),
        _REQUEST: _json(_Request(page.url, page.request.get("method", "GET"))),
        **_files_of_output(case.expected),
        _META: _json(meta),
    }


def _files_of_output(output: Output) -> dict[str, bytes]:
    """A page's only item is written as web-poet writes one."""
    items = output.items[0] if len(output.items) == 1 else output.items
    return {_ITEMS: _json(items), _REQUESTS: _json(output.requests)}


def _line_ends(text: str) -> Literal["lf", "crlf", "mixed"]:
    if "\r\n" not in text:
        return "lf"
    return "crlf" if text.count("\r\n") == text.count("\n") else "mixed"


def _json(value: object) -> bytes:
    text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, indent=2)
    return f"{text}\n".encode("utf-8", "replace")


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def accept(outputs: Mapping[str, Output]) -> None:
    """Expect these outputs from now on, by the names of their cases."""
    for name, output in outputs.items():
        folder = Path(name)
        meta = msgspec.structs.replace(_read(folder / _META, _Meta), source="accepted", doubted=[], dead_ends=[])
        meta.may_give_more = meta.may_give_fewer = False
        with _writing_in(folder):
            _write(folder, _files_of_output(output) | {_META: _json(meta)})


# Reading


def suites_in(directory: Path) -> list[Suite]:
    """Read the suites of all the fixtures in a folder, at any depth."""
    if not directory.is_dir():
        raise FixtureError(f"{directory} is no folder. `scrapy selfheal test --export DIR` writes one.")
    suites: dict[tuple[Path, str, str], Suite] = {}
    for folder in _fixture_folders(directory):
        meta = _read(folder / _META, _Meta)
        which = (folder.parent, meta.page_type, repr(meta.arguments))
        if which not in suites:
            key_file = folder.resolve().parent / _KEY
            key = _read(key_file, AnswerKey) if key_file.exists() else AnswerKey()
            suites[which] = Suite(meta.spider, meta.page_type, [], key, meta.arguments)
        suites[which].cases.append(_case_in(folder, meta))
    return list(suites.values())


def _fixture_folders(directory: Path) -> Iterator[Path]:
    """The folders of fixtures, also of those that have lost some files, so that none is passed over in silence."""
    folders = {path.parent for name in (_ITEMS, _REQUESTS, "inputs") for path in directory.rglob(name)}
    for folder in sorted(folders, key=lambda path: (path.parent, len(path.name), path.name)):
        if (folder / _REQUESTS).exists() or (folder.resolve().parent / ".gitattributes").exists():
            yield folder


def _case_in(folder: Path, meta: _Meta) -> Case:
    response = _read(folder / _RESPONSE, _Response)
    content_type = next((value for name, value in response.headers if name.lower() == "content-type"), "")
    method = _read(folder / _REQUEST, _Request).method
    request = meta.request | {"method": method, "status": response.status, "content_type": content_type}
    try:
        unpack_item(request.get("values", {}))
    except (KeyError, ValueError, ArithmeticError, AttributeError):
        raise FixtureError(f'{folder / _META} has a value that is not written like "str:text" or "int:3".') from None
    time = meta.frozen_time and meta.frozen_time.astimezone()  # one without a zone is local, as in web-poet
    page = TrialPage(response.url, "", request, response.encoding or "utf-8", time)
    page = replace(page, html=_page_text(folder / _BODY, page.body_encoding, meta.line_ends))
    items: Any = _read(folder / _ITEMS, Record | list[Record])  # type: ignore[arg-type]
    expected = Output(items if isinstance(items, list) else [items], _read(folder / _REQUESTS, list[Record]))
    doubted, dead_ends = frozenset(meta.doubted), frozenset(meta.dead_ends)
    return Case(page, expected, meta.source, doubted, meta.may_give_more, meta.may_give_fewer, str(folder), dead_ends)


def _page_text(file: Path, encoding: str, line_ends: str) -> str:
    """A page's text as it was exported, whatever git or an editor has done to its start and its line ends."""
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise FixtureError(f"{file} is said to be in {encoding}, which is no known encoding.") from None
    _, text = html_to_unicode(f"charset={encoding}", _bytes_of(file))  # as Scrapy reads a body: a BOM comes first
    if line_ends == "mixed":
        return text
    return text.replace("\r\n", "\n").replace("\n", "\r\n" if line_ends == "crlf" else "\n")


def _read(file: Path, kind: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(_bytes_of(file)), kind)  # `json` copes with a BOM, and with UTF-16
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise FixtureError(f"{file} cannot be used: {error}.") from None


def _bytes_of(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise FixtureError(f"Cannot read {file}: {error.strerror or error}.") from None
