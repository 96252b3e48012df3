"""Tells the link to the next page from the other links that a callback follows to itself."""

from __future__ import annotations

from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

from lxml import etree
from scrapy.http import HtmlResponse, Response
from w3lib.url import safe_url_string

from ..page.tree import base_url
from ..page.urls import is_next_address

_ONWARD: Any = etree.XPath(
    "(/descendant::a | /*/head/link)[contains(@rel, 'next') or contains(@class, 'next') or contains(@id, 'next')"
    " or contains(../@class, 'next') or starts-with(translate(normalize-space(), 'NEXT', 'next'), 'next')"
    " or starts-with(normalize-space(), 'Older')]/@href",
    smart_strings=False,
)


def leads_on(response: Response, url: str) -> bool:
    if is_next_address(response.url, response.url, url):
        return True
    # An offset or a cursor says nothing by itself, so the page has to.
    same_place = url.partition("?")[0].rstrip("/0123456789") == response.url.partition("?")[0].rstrip("/0123456789")
    return same_place and isinstance(response, HtmlResponse) and url in _onward_links(response)


@lru_cache(maxsize=1)
def _onward_links(response: HtmlResponse) -> frozenset[str]:
    root, found = response.selector.root, set()
    for href in _ONWARD(root)[:20] if isinstance(root, etree._Element) else ():
        try:
            found.add(safe_url_string(urljoin(base_url(root, response.url), href.strip()), response.encoding))
        except ValueError:
            continue
    return frozenset(found)
