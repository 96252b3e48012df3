"""Requests as records: the link that a callback follows, and what it sends along."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from inspect import isfunction, ismethod
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from ..healing.recover import NEXT_PAGE
from ..labelling.values import Item, leaves, type_name
from ..page.addresses import is_next_address
from .items import CannotMake, Classes, build, classes_in, snapshot

# Scrapy sets these on its own for each request.
_BOOKKEEPING = re.compile(
    r"_|depth$|download_(latency|slot)$|redirect_|retry_times$|is_start_request$|playwright_page$"
)
_PRIVATE = re.compile(r"proxy|cookie|auth|token|secret|pass|key|header|session|context|zyte|http_", re.IGNORECASE)
_SCRAPY_CALLBACKS = ("parse", "_callback", "_errback", "_parse_sitemap")


def callable_name(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", "callback")) if function else "parse"


def callback_name(request: Request, spider: Spider) -> str:
    """All the rules of a CrawlSpider share one callback, so they go by what they stand for."""
    name = callable_name(request.callback)
    rules, number = getattr(spider, "_rules", ()), request.meta.get("rule") if name == "_callback" else None
    if isinstance(number, int) and 0 <= number < len(rules):
        return callable_name(rules[number].callback) if rules[number].callback else f"rule{number}"
    return name


def output_name(request: Request, response: Response, spider: Spider, page_callback: str) -> str:
    name = callback_name(request, spider)
    if request.method != "GET":
        return f"request:{name}:{request.method}"
    own = name == page_callback or name.startswith("rule")
    return f"request:{name}" + NEXT_PAGE * (own and is_next_address(response.url, response.url, request.url))


def _is_storable(key: str, value: Any) -> bool:
    plain = snapshot({key: value})
    return not _PRIVATE.search(key) and all(type_name(leaf) != "other" for _, leaf in leaves(plain))


def request_values(request: Request) -> Item:
    """Never its headers or cookies, nor meta that may hold a secret."""
    values: Item = {"url": request.url}
    if request.cb_kwargs:
        values["cb_kwargs"] = snapshot(request.cb_kwargs)
    meta = {k: v for k, v in request.meta.items() if not _BOOKKEEPING.match(str(k)) and _is_storable(str(k), v)}
    if meta:
        values["meta"] = snapshot(meta)
    return values


def request_context(request: Request) -> dict[str, Any]:
    """What a callback may copy from its request into an item, by dotted name."""
    flat: dict[str, Any] = {"request.url": request.url}
    pending = [(key, value) for key, value in request_values(request).items() if key != "url"]
    while pending:
        key, value = pending.pop(0)
        if isinstance(value, dict):
            pending += [(f"{key}.{inner}", held) for inner, held in value.items()]
        else:
            flat[key] = value
    return flat


def carries_objects(request: Request) -> bool:
    return any(type_name(value) == "other" for value in (*request.cb_kwargs.values(), *request.meta.values()))


def spider_context(spider: Spider) -> dict[str, Any]:
    names = {*vars(spider), *(name for base in type(spider).__mro__[:-2] for name in vars(base))}
    found = {name: vars(spider).get(name, getattr(type(spider), name, None)) for name in sorted(names)}
    return {
        f"spider.{name}": value
        for name, value in found.items()
        if name[0] != "_" and not _PRIVATE.search(name) and type_name(value) not in ("other", "none", "list")
    }


def request_recipe(request: Request, spider: Spider, note: Callable[[type], str]) -> dict[str, Any]:
    stored = request_values(request).get("meta", {})
    recipe: dict[str, Any] = {
        "priority": request.priority,
        "dont_filter": request.dont_filter,
        # Only the names: the values come from a request of the running crawl.
        "carried_meta": sorted(str(k) for k in request.meta if k not in stored and not _BOOKKEEPING.match(str(k))),
        "carried_headers": sorted(name.decode("latin-1") for name in request.headers if name != b"Referer"),
        "classes": classes_in(
            {"cb_kwargs": request.cb_kwargs, "meta": {k: request.meta[k] for k in request.meta if k in stored}}, note
        ),
    }
    for role in ("callback", "errback"):
        function = getattr(request, role)
        recipe[role] = callable_name(function) if function else None
        if function and not (ismethod(function) and function.__self__ is spider):
            recipe["unsupported"] = f"its {role} is not a method of the spider"
    if request.method != "GET" or request.body:
        recipe["unsupported"] = f"it is a {request.method} request, and only GET links are followed"
    return recipe


def _method(spider: Spider, name: Any) -> Any:
    """A name from a store may only pick a method that the project wrote, or one of Scrapy's own callbacks."""
    if name is None:
        return None
    owner = next((base for base in type(spider).__mro__ if name in vars(base)), None) if isinstance(name, str) else None
    function = vars(owner)[name] if owner else None
    ours = owner is not None and not owner.__module__.startswith("scrapy.") and not hasattr(Spider, name)
    if not isfunction(function) or not (ours or name in _SCRAPY_CALLBACKS) or name in ("closed", "start_requests"):
        raise CannotMake(f"the spider has no callback named {name!r}")
    return getattr(spider, name)


def make_request(
    values: Item, recipe: Mapping[str, Any], classes: Classes, spider: Spider, models: list[Request]
) -> Request:
    """`models` are requests of this crawl from which to take what is never stored."""
    url = values.get("url")
    if not isinstance(url, str) or not url.startswith(("http://", "https://")):
        raise CannotMake("its link is not an http or https address")
    built = build(values, classes)
    meta, headers = {key: value for key, value in (built.get("meta") or {}).items() if not _PRIVATE.search(key)}, {}
    for model in reversed(models):
        meta |= {key: model.meta[key] for key in recipe.get("carried_meta", ()) if key in model.meta}
        if url.split("/")[:3] == model.url.split("/")[:3]:
            headers |= {
                name: model.headers.getlist(name) for name in recipe.get("carried_headers", ()) if name in model.headers
            }
    return Request(
        url,
        callback=_method(spider, recipe.get("callback")),
        errback=_method(spider, recipe.get("errback")),
        priority=int(recipe.get("priority", 0)),
        dont_filter=bool(recipe.get("dont_filter")),
        cb_kwargs=built.get("cb_kwargs"),
        meta=meta,
        headers=headers,
    )


def patched_request(request: Request, values: Item, classes: Classes) -> Request:
    changes: dict[str, Any] = {"url": values["url"]} if values.get("url") else {}
    for part in ("cb_kwargs", "meta"):
        if part in values:
            own = getattr(request, part)
            was = snapshot(own)
            changes[part] = own | {
                k: build(v, classes, f"/{part}/{k}") for k, v in values[part].items() if v != was.get(k)
            }
    return request.replace(**changes)
