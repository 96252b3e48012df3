"""A page that comes from outside a crawl, and the items that it should give."""

from __future__ import annotations

import email
import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from w3lib.encoding import html_to_unicode

from ..data.bodies import is_json
from ..model.code import SpiderCode
from ..model.page import Page
from ..page.limits import PageTooLarge
from ..page.text import printable
from ..page.tree import Element, parse
from ..policy import Policy
from ..store.decisions import Refused
from ..store.state import Incident
from ..values.packing import DEEPEST, Item
from ..wrapper.samples import Sample
from .errors import ExampleError

T = TypeVar("T")

_SAVED_FROM = re.compile(r"<!--\s*saved from url=\(\d+\)(\S+)")  # browsers write this when they save a page
_OWN_ADDRESS = "//link[@rel='canonical']/@href | //meta[@property='og:url']/@content"
_MHTML = re.compile(r"(?:ï»¿|\ufeff)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?MIME-Version:", re.IGNORECASE)
_HEAD = 2000  # characters at the start of a file, within which a browser says how it has saved a page
_SPACES = dict.fromkeys(map(ord, "\xa0\u202f\u2007"), " ")


def tidy(text: str) -> str:
    """The text in NFC, with Unix line ends and no BOM."""
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def plain_spaces(text: str) -> str:
    """The text with an ordinary space for each non-breaking one."""
    return text.translate(_SPACES)


def _from_mhtml(name: str, data: bytes) -> tuple[bytes, str, str]:
    """The page, its content type, and its address."""
    archive = email.message_from_bytes(data.removeprefix(BOM_UTF8))
    for part in archive.walk():
        if part.get_content_type() in ("text/html", "application/xhtml+xml"):
            page, charset = part.get_payload(decode=True), part.get_content_charset("")
            assert isinstance(page, bytes)
            url = "".join(str(part["Content-Location"] or "").split())
            return page, f"text/html; charset={charset}", url if is_url(url) else ""
    raise ExampleError(f"{printable(name, 200)} is an MHTML file without an HTML page in it.")


def is_url(text: str) -> bool:
    """Whether a text is an absolute http or https address."""
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)


@dataclass
class Document:
    """The text of a page that comes from a file, a download or a caller, with its address and encoding."""

    name: str  # for messages
    html: str
    given_url: str = ""
    encoding: str = "utf-8"  # in which its server is taken to have sent it

    @classmethod
    def of(cls, name: str, content: str | bytes, url: str = "", content_type: str = "") -> Document:
        """Make a document of a file's or a response's content.

        `content` is HTML, JSON, or MHTML as a browser saves a page in a single file. Bytes become text as in a crawl:
        by their BOM, the `content_type` header, the page's own declaration, or else the encoding that they look like.
        """
        if _MHTML.match(content[:_HEAD] if isinstance(content, str) else content[:_HEAD].decode("latin-1")):
            archive = content.encode() if isinstance(content, str) else content
            content, content_type, saved_from = _from_mhtml(name, archive)
            url = url or saved_from
        encoding = "utf-8"
        if isinstance(content, bytes):
            encoding, content = html_to_unicode(content_type, content)
        # ASCII tells nothing. Editors and shells save pages in UTF-16, and servers hardly ever send it.
        if content.isascii() or encoding.startswith(("utf-16", "utf-32")):
            encoding = "utf-8"
        return cls(name, content.removeprefix("\ufeff"), url, encoding)

    @classmethod
    def of_incident(cls, incident: Incident, sample: Sample | None) -> Document:
        """The document of an incident's stored page, the `sample`. Raises `Refused` if it has none."""
        if sample is None:
            raise Refused(f"Incident {incident.number} has no stored page. Give one with --page.")
        return cls(sample.labels.url, sample.html, sample.labels.url)

    @cached_property
    def root(self) -> Element:
        return parse(self.html)

    @cached_property
    def url(self) -> str:
        """The address that was given, or else the one that the page states, if any."""
        if self.given_url:
            return _without_login(self.given_url)
        stated = [*_SAVED_FROM.findall(self.html[:_HEAD]), *self.root.xpath(_OWN_ADDRESS)]
        return _without_login(next(filter(is_url, map(str.strip, stated)), ""))

    @cached_property
    def is_json(self) -> bool:
        return is_json(self.html)

    def page(self, code: SpiderCode | None = None) -> Page:
        return Page(self.url, lambda: self.html, lambda: self.root, code=code, is_markup=not self.is_json)

    @property
    def address(self) -> str:
        """What the page is stored under. Pages with no URL must not pass for one and the same."""
        return self.url or quote(re.split(r"[/\\]", self.name)[-1], errors="replace")

    def check_size(self, policy: Policy) -> None:
        try:
            self.page().check_size(policy)
        except PageTooLarge as error:
            raise ExampleError(f"{printable(self.name, 200)}: {error}.") from None

    def check_is_markup(self) -> None:
        """Raise an `ExampleError` for JSON, as items can teach crawls only about HTML."""
        if self.is_json:
            raise ExampleError(
                f"{printable(self.name, 200)} is JSON, and items teach only where HTML has their values. "
                "Give `learn` a folder of responses from before the change, or --cache."
            )


# A procedure that downloads in rounds. It yields URLs, and is sent for each its page, or why that cannot be had.
Fetching = Generator[Sequence[str], Mapping[str, Document | str], T]
Fetch = Callable[[Fetching[None]], None]  # runs one


@dataclass
class ExamplePage:
    """A page with the items that a person says it gives."""

    document: Document
    items: list[Item]
    places: Sequence[str] = ()  # for messages: where each item was written

    def place(self, index: int) -> str:
        name = printable(self.document.name, 200)
        if self.places:
            return f"{printable(self.places[index], 200)} ({name})"
        return f"{name}, item {index + 1}" if len(self.items) > 1 else name


def clean(value: Any, depth: int = 0) -> Any:
    """An example's value, without what typing and pasting add."""
    if isinstance(value, str):
        return plain_spaces(tidy(value.encode("utf-8", "replace").decode())).strip()
    if depth > DEEPEST:
        raise ExampleError(f"An example item is nested over {DEEPEST} levels deep.")
    if isinstance(value, dict):
        return {clean(str(key)): clean(held, depth + 1) for key, held in value.items()}
    return [clean(held, depth + 1) for held in value] if isinstance(value, list | tuple) else value


def _without_login(url: str) -> str:
    """A page's links are made absolute with its address, and are not to inherit a user and password."""
    return re.sub(r"(?<=\w://)[^/?#\s]*@", "", url)
