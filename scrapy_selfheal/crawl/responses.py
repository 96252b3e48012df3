"""Which responses are looked at, under which page type, and as what."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeGuard

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, JsonResponse, Response, TextResponse, XmlResponse
from scrapy.utils.httpobj import urlparse_cached

from ..data.bodies import is_json
from ..model.code import SpiderCode
from ..model.known import HAS_ADDRESS
from ..model.page import Page
from ..page.encoding import is_surely_utf8
from ..page.tree import Element, parse
from ..page.urls import site_of
from ..values.packing import Item
from .requests import (
    NO_ADDRESS,
    callback_name,
    carries_objects,
    default_arguments,
    request_context,
    sent_values,
    spider_context,
    stored_request,
    without_private_meta,
)

OPT_OUT, PAGE_TYPE = "dont_selfheal", "selfheal_page_type"  # meta keys, and attributes of a spider
_HTML = re.compile(r"\s*<(?:!doctype html|!--|(?:html|head|body|div|section|article|table|tr|ul|li|p|a|h\d)\b)", re.I)
_TREE_EDITS = frozenset(
    {"drop", "remove", "drop_tree", "drop_tag", "strip_elements", "strip_tags", "make_links_absolute", "clean_html"}
)

Name = tuple[str, str, str]  # spider, callback, site


def page_type_name(request: Request, address: Request | Response, spider: Spider) -> Name | None:
    """The page type of a request that is answered at an address, or None if it has opted out."""
    if request.meta.get(OPT_OUT, getattr(spider, OPT_OUT, False)):
        return None
    if named := request.meta.get(PAGE_TYPE, getattr(spider, PAGE_TYPE, None)):
        return spider.name, str(named), ""
    return spider.name, callback_name(request, spider), site_of(urlparse_cached(address).hostname)


def is_text(response: Response) -> TypeGuard[TextResponse]:
    """scrapy-splash has a class that works as a text response does, and is none."""
    return isinstance(response, TextResponse) or hasattr(type(response), "selector")


def is_readable(response: Response) -> TypeGuard[TextResponse]:
    """Of any other response, only the output is audited."""
    return response.status == 200 and is_text(response)


def holds_html(response: TextResponse) -> bool:
    """A rendering service may give HTML in a response of any class, and a server may call JSON HTML."""
    if isinstance(response, HtmlResponse):
        return not is_json(response.text)
    return not isinstance(response, XmlResponse) and bool(_HTML.match(response.text))


def crawled_page(
    response: Response, request: Request, spider: Spider, code: SpiderCode, shares_json: bool = False
) -> Page:
    """With `shares_json`, its JSON is the very object that the callback will get, if that saves a parse."""
    if not is_readable(response):
        return Page.of_text(response.url, "", code, is_markup=False)
    # Taken now, as the callback may fill in an item that came with the request.
    sent = sent_values(request) if carries_objects(request) else None
    is_shared = shares_json and "json" in code.names and "loads" not in code.names
    return Page(
        response.url,
        lambda: response.text,
        partial(_tree, response, code),
        code=code,
        is_markup=holds_html(response),
        context=partial(_context, request, spider, sent),
        request=lambda: stored_request(request, spider, sent) | _how_it_came(response, request),
        as_utf8=partial(_as_utf8, response),
        parsed=response.json if is_shared and type(response) is JsonResponse else None,
    )


def _context(request: Request, spider: Spider, sent: Item | None) -> Mapping[str, Any]:
    carried = request_context(without_private_meta(sent or sent_values(request)))
    return default_arguments(request, spider) | carried | spider_context(spider)


def _how_it_came(response: TextResponse, request: Request) -> dict[str, Any]:
    """What a callback may test beside a page's text. Other headers are not kept, as they may hold secrets."""
    content_type = (response.headers.get("Content-Type") or b"").decode("latin-1")
    byte_order_mark = {"body_encoding": "utf-8-sig"} if response.body.startswith(BOM_UTF8) else {}
    return byte_order_mark | {
        "encoding": response.encoding,
        "method": request.method,
        "status": response.status,
        "content_type": content_type,
        **({HAS_ADDRESS: False} if NO_ADDRESS in request.meta else {}),
    }


def _tree(response: TextResponse, code: SpiderCode) -> Element:
    """The callback's own tree saves a parse, unless the callback may have cut something out of it."""
    with suppress(ValueError):  # with older w3lib, a page whose <base> is no URL has no selector
        if _TREE_EDITS.isdisjoint(code.names) and response.selector.type == "html":  # it may be served as JSON
            return response.selector.root
    return parse(response.text)


def _as_utf8(response: TextResponse) -> str:
    """`response.json()` reads any body as UTF-8. For a page, that must be more than chance."""
    if not response.encoding.lower().startswith("utf") and not response.body.isascii():
        with suppress(UnicodeDecodeError):
            text = response.body.decode()
            return text if not holds_html(response) or is_surely_utf8(text, response.encoding) else ""
    return ""
