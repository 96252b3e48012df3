"""The links of a page, by where they lead."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urljoin

from .text import collapse
from .tree import Element, base_url
from .urls import address_key


def anchors(root: Element, url: str) -> Iterator[tuple[str, str]]:
    """The absolute address and the text of each."""
    base = base_url(root, url)
    for anchor in root.iterfind(".//a[@href]"):
        with suppress(ValueError):  # it is no address
            yield urljoin(base, anchor.get("href").strip()), collapse(anchor.text_content())


def anchor_texts(root: Element, url: str) -> dict[str, list[str]]:
    """By the `address_key` of where they lead."""
    texts: dict[str, list[str]] = {}
    for address, text in anchors(root, url):
        texts.setdefault(address_key(address), []).append(text)
    return texts
