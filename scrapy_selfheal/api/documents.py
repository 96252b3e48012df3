"""A page that comes from outside a crawl, and the items that it should give."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

from ..healing.page import CrawledPage
from ..page.limits import PageTooLarge
from ..page.text import printable
from ..page.tree import Element, parse
from ..policy import Policy
from ..privacy import without_credentials
from ..values.packing import DEEPEST, Item, leaves
from .decoding import decode_page, plain_spaces, tidy
from .errors import ExampleError

_SAVED_FROM = re.compile(r"<!--\s*saved from url=\(\d+\)(\S+)")  # browsers write this when they save a page
_OWN_ADDRESS = "//link[@rel='canonical']/@href | //meta[@property='og:url']/@content"


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)


@dataclass
class Document:
    name: str  # for messages
    html: str
    given_url: str = ""

    @classmethod
    def of(cls, name: str, content: str | bytes, url: str = "", items: Sequence[Item] = ()) -> Document:
        html = tidy(content) if isinstance(content, str) else decode_page(content, texts_in(items))
        return cls(name, html, url)

    @cached_property
    def root(self) -> Element:
        return parse(self.html)

    @cached_property
    def url(self) -> str:
        """The address that was given, or else the one that the page states, if any."""
        if self.given_url:
            return without_credentials(self.given_url)
        stated = [*_SAVED_FROM.findall(self.html[:2000]), *self.root.xpath(_OWN_ADDRESS)]
        return without_credentials(next(filter(is_url, map(str.strip, stated)), ""))

    def page(self) -> CrawledPage:
        return CrawledPage(self.url, lambda: self.html, lambda: self.root)

    @property
    def address(self) -> str:
        """What the page is stored under. Pages with no URL must not pass for one and the same."""
        return self.url or quote(re.split(r"[/\\]", self.name)[-1], errors="replace")

    def check_size(self, policy: Policy) -> None:
        try:
            self.page().check_size(policy)
        except PageTooLarge as error:
            raise ExampleError(f"{printable(self.name, 200)}: {error}.") from None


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


def texts_in(items: Sequence[Item]) -> list[str]:
    return [value for item in items for _, value in leaves(item) if isinstance(value, str)]


def clean(value: Any, depth: int = 0) -> Any:
    """An example's value, without what typing and pasting add."""
    if isinstance(value, str):
        return plain_spaces(tidy(value.encode("utf-8", "replace").decode())).strip()
    if depth > DEEPEST:
        raise ExampleError(f"An example item is nested over {DEEPEST} levels deep.")
    if isinstance(value, dict):
        return {clean(str(key)): clean(held, depth + 1) for key, held in value.items()}
    return [clean(held, depth + 1) for held in value] if isinstance(value, list | tuple) else value
