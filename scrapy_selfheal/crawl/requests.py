"""Requests as records: the link that a callback follows, and what it sends along."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from inspect import isfunction, ismethod, signature
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import FormRequest, Request, Spider
from scrapy.http import Response

from ..labelling.origins import LITERAL
from ..outputs import NEXT_PAGE
from ..page.secrets.escapes import as_masked
from ..page.secrets.names import is_distinctive, is_private
from ..page.text import digest
from ..page.urls import is_next_address
from ..privacy import masked
from ..recovery.next_link import onward_links
from ..values.packing import Item, leaves, pack_item, type_name
from .callback_inputs import Inputs, inputs_of
from .compat import OWN_CALLBACKS, RULE_CALLBACK, compiled_rules
from .item_classes import CannotMake
from .items import Classes, build, classes_in, snapshot
from .source import SpiderSource, qualified_name

NO_ADDRESS = "_selfheal_no_address"  # in the meta of a saved page whose URL is made up
# Scrapy and its plug-ins set these on their own for each request.
_BOOKKEEPING = re.compile(
    r"_|depth$|download_(latency|slot)$|redirect_|retry_times$|is_start_request$|playwright_page$"
)
_LITERALS: WeakKeyDictionary[Spider, dict[str, Any]] = WeakKeyDictionary()


def callable_name(function: Any) -> str:
    """A method goes by the name that its class has it under, which for one from a factory is not its own."""
    function = getattr(function, "func", function)
    if ismethod(function):
        return _attribute_name(type(function.__self__), function.__func__)  # type: ignore[arg-type]
    return str(getattr(function, "__name__", "callback")) if function else "parse"


@lru_cache(maxsize=256)
def _attribute_name(owner: type, function: Any) -> str:
    own = str(getattr(function, "__name__", "callback"))
    names = [name for base in owner.__mro__ for name, member in vars(base).items() if member is function]
    return own if own in names or not names else names[0]


def callback_name(request: Request, spider: Spider) -> str:
    """All the rules of a CrawlSpider share one callback, so they go by what they stand for."""
    name = callable_name(request.callback)
    if name != RULE_CALLBACK:
        return name
    rules, number = _rule_names(spider), request.meta.get("rule")
    return rules[number] if isinstance(number, int) and 0 <= number < len(rules) else name


def _rule_names(spider: Spider) -> list[str]:
    rules = enumerate(compiled_rules(spider))
    return [callable_name(rule.callback) if rule.callback else f"rule{number}" for number, rule in rules]


class SourcePage:
    """The page whose callback yields some requests."""

    def __init__(self, response: Response, spider: Spider) -> None:
        assert response.request is not None
        self._response, self._request, self._spider = response, response.request, spider

    @cached_property
    def _callback(self) -> str:
        return callback_name(self._request, self._spider)

    def output_name(self, request: Request) -> str:
        name = callback_name(request, self._spider)
        if request.method != "GET":
            return f"request:{name}:{request.method}"
        is_next = (name == self._callback or name.startswith("rule")) and self._leads_on(request.url)
        return f"request:{name}{NEXT_PAGE if is_next else ''}"

    @property
    def requested_url(self) -> str:
        return str(self._request.meta.get("redirect_urls", [self._request.url])[0])

    def leads_to_its_like(self, request: Request) -> bool:
        return callback_name(request, self._spider) == self._callback

    def is_repeated_by(self, request: Request) -> bool:
        own = self._request
        if not request.dont_filter or request.url not in (
            own.url,
            self._response.url,
            *own.meta.get("redirect_urls", ()),
        ):
            return False
        return (request.method, request.body, callback_name(request, self._spider)) == (
            own.method,
            own.body,
            self._callback,
        )

    def _leads_on(self, url: str) -> bool:
        here = self._response.url
        if is_next_address(here, here, url):
            return True
        # An offset or a cursor says nothing by itself, so the page has to.
        is_same_place = url.partition("?")[0].rstrip("/0123456789") == here.partition("?")[0].rstrip("/0123456789")
        return (is_same_place or NO_ADDRESS in self._request.meta) and url in self._onward_links

    @cached_property
    def _onward_links(self) -> frozenset[str]:
        response: Any = self._response
        is_html = hasattr(type(response), "selector") and response.selector.type == "html"  # and not JSON
        return onward_links(response.selector.root, response.url, response.encoding) if is_html else frozenset()


def request_values(request: Request) -> Item:
    """Never its headers or cookies, nor meta that may hold a secret."""
    values: Item = {"url": request.url}
    if request.cb_kwargs:
        values["cb_kwargs"] = snapshot(request.cb_kwargs)
    if meta := stored_meta(request):
        values["meta"] = snapshot(meta)
    return values


def stored_request(request: Request, spider: Spider | None = None) -> dict[str, Any]:
    """What a callback is given beside its page, as JSON data. What is private is left out.

    With its `spider`, it is only what running the callback again needs, as the store is to keep no more.
    """
    inputs = inputs_of(request, spider) if spider else Inputs()
    used = {key: value for key, value in request.cb_kwargs.items() if inputs.uses_argument(key)}
    given = {
        "cb_kwargs": {key: value for key, value in used.items() if _is_storable(key, value)},
        "meta": {key: value for key, value in stored_meta(request).items() if inputs.uses_meta(key)},
    }
    callback = callable_name(request.callback) if request.callback else None
    return {"callback": callback, "values": pack_item(snapshot(given)), "classes": classes_in(given, qualified_name)}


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


def default_arguments(request: Request, spider: Spider) -> dict[str, Any]:
    """What a callback takes where its request sends nothing, such as `page=1`."""
    try:
        parameters = signature(request.callback or spider.parse).parameters.values()
    except (TypeError, ValueError):
        return {}
    plain = (each for each in parameters if type_name(each.default) not in ("other", "none", "list"))
    return {f"cb_kwargs.{each.name}": each.default for each in plain}


def carries_objects(request: Request) -> bool:
    return any(type_name(value) == "other" for value in (*request.cb_kwargs.values(), *request.meta.values()))


def spider_context(spider: Spider) -> dict[str, Any]:
    """Secrets too: a wrapper keeps no secret as a constant, and has to take it from the running spider."""
    names = {*vars(spider), *(name for base in type(spider).__mro__[:-2] for name in vars(base))}
    found = {name: vars(spider).get(name, getattr(type(spider), name, None)) for name in sorted(names)}
    return _literals_by_shape(spider) | {
        f"spider.{name}": value
        for name, value in found.items()
        if name[0] != "_" and type_name(value) not in ("other", "none", "list")
    }


def _literals_by_shape(spider: Spider) -> dict[str, Any]:
    """The strings of its code that may be secrets, by a key that gives nothing away. Two of one shape have none."""
    if spider not in _LITERALS:
        texts = [packed[4:] for packed in SpiderSource(spider).code.literals if packed.startswith("str:")]
        keys = {
            text: f"{LITERAL}{digest(as_masked(text))}"
            for text in texts
            if is_distinctive(text) or masked(text) != text
        }
        counts = Counter(keys.values())
        _LITERALS[spider] = {key: text for text, key in sorted(keys.items()) if counts[key] == 1}
    return _LITERALS[spider]


def request_recipe(request: Request, spider: Spider, note: Callable[[type], str]) -> dict[str, Any]:
    recipe: dict[str, Any] = {
        "dont_filter": request.dont_filter,
        "classes": classes_in({"cb_kwargs": request.cb_kwargs, "meta": stored_meta(request)}, note),
    }
    if callable_name(request.callback) == RULE_CALLBACK:
        recipe["rule"] = callback_name(request, spider)
    if type(request) not in (Request, FormRequest):
        recipe["request_class"] = type(request).__name__
    for role in ("callback", "errback"):
        function = getattr(request, role)
        recipe[role] = callable_name(function) if function else None
        if function and not (ismethod(function) and function.__self__ is spider):
            recipe["unsupported"] = f"its {role} is not a method of the spider"
    if request.method != "GET" or request.body:
        recipe["unsupported"] = f"it is a {request.method} request, and only GET links are followed"
    return recipe


def spider_method(spider: Spider, name: Any) -> Any:
    """A name from a store may only pick a method that the project wrote, or one of Scrapy's own callbacks."""
    if name is None:
        return None
    owner = next((base for base in type(spider).__mro__ if name in vars(base)), None) if isinstance(name, str) else None
    function = vars(owner)[name] if owner else None
    ours = owner is not None and not owner.__module__.startswith("scrapy.") and not hasattr(Spider, name)
    if not isfunction(function) or not (ours or name in OWN_CALLBACKS) or name in ("closed", "start_requests"):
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
    arguments = carry(recipe, url, models)
    stored = {key: value for key, value in (built.get("meta") or {}).items() if not is_private(key)}
    meta = arguments["meta"] = stored | arguments["meta"]
    if "rule" in recipe:
        rules = _rule_names(spider)
        if recipe["rule"] not in rules:
            raise CannotMake(f"the spider has no rule for {recipe['rule']!r}")
        if not any(number == meta.get("rule") and name == recipe["rule"] for number, name in enumerate(rules)):
            meta["rule"] = rules.index(recipe["rule"])
    arguments |= {
        "url": url,
        "callback": spider_method(spider, recipe.get("callback")),
        "errback": spider_method(spider, recipe.get("errback")),
        "priority": int(recipe.get("priority", 0)),
        "dont_filter": bool(recipe.get("dont_filter")),
        "cb_kwargs": built.get("cb_kwargs") or {},
    }
    make = _model(recipe["request_class"], models).replace if "request_class" in recipe else Request
    try:
        request: Request = make(**arguments)
    except (TypeError, ValueError) as error:
        raise CannotMake(f"its link makes no valid request ({type(error).__name__})") from error
    return request


def _model(name: str, models: list[Request]) -> Request:
    """A subclass of Request may have options that we know nothing of, so it is copied from one of its kind."""
    for model in models:
        if type(model).__name__ == name and model.method == "GET":
            return model
    raise CannotMake(f"it is a {name}, and this crawl has none to copy")


def patched_request(request: Request, values: Item, classes: Classes) -> Request:
    changes: dict[str, Any] = {"url": values["url"]} if values.get("url") else {}
    for part in ("cb_kwargs", "meta"):
        if part in values:
            own = getattr(request, part)
            was = snapshot(own)
            changes[part] = own | {
                k: build(v, classes, f"/{part}/{k}") for k, v in values[part].items() if v != was.get(k)
            }
    patched: Request = request.replace(**changes)
    return patched


def stored_meta(request: Request) -> dict[str, Any]:
    return {key: value for key, value in _own_meta(request).items() if _is_storable(str(key), value)}


def _own_meta(request: Request) -> dict[str, Any]:
    return {key: value for key, value in request.meta.items() if not _BOOKKEEPING.match(str(key))}


def _is_storable(key: str, value: Any) -> bool:
    if is_private(key):
        return False
    return type(value) in (str, int, bool) or all(
        type_name(leaf) != "other" and not any(map(is_private, path)) for path, leaf in leaves(snapshot({"": value}))
    )


def _parts(request: Request) -> dict[str, Any]:
    stored = stored_meta(request)
    parts = {f"meta {key}": value for key, value in _own_meta(request).items() if key not in stored}
    parts |= {f"header {name.decode('latin-1')}": held for name, held in request.headers.items() if name != b"Referer"}
    return parts | ({"cookies ": request.cookies} if request.cookies else {})


class RequestParts:
    """A request as its callback gave it. Scrapy goes on to change its priority, meta and headers in place."""

    def __init__(self, request: Request) -> None:
        self.priority, self.parts = request.priority, _parts(request)


def carried_recipe(first: Sequence[RequestParts], parent: Request) -> dict[str, Any]:
    """From the first requests that a page gave, and the request for that page."""
    parts, parents = first[0].parts, _parts(parent)
    recipe: dict[str, Any] = {
        "priority": first[0].priority,
        "carried": sorted(parts),
        "inherited": sorted(name for name, value in parts.items() if _alike(value, parents.get(name))),
    }
    for name, value in parts.items():
        if name.startswith("meta ") and not _alike(value, first[-1].parts.get(name)):
            recipe["unsupported"] = f"its {name} differs from link to link, and is not something we can store"
    return recipe


def _alike(one: Any, other: Any, depth: int = 0) -> bool:
    """Equal, or made in the same way: many classes of options define no equality."""
    if one is other or type(one) is not type(other) or depth > 4:
        return one is other
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(_alike(a, b, depth + 1) for a, b in zip(one, other, strict=True))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_alike(held, other[key], depth + 1) for key, held in one.items())
    return (one == other) is True or (hasattr(one, "__dict__") and _alike(vars(one), vars(other), depth + 1))


def carry(recipe: Mapping[str, Any], url: str, models: Sequence[Request]) -> dict[str, Any]:
    """Arguments for a new request. The last of the `models` is the request for the page that links to it."""
    arguments: dict[str, Any] = {"meta": {}, "headers": {}}
    for name in recipe.get("carried", ()):
        kind, _, key = name.partition(" ")
        ranked = models[::-1] if name in recipe.get("inherited", ()) else models
        # Headers and cookies may hold a secret of their site.
        usable = (each for each in ranked if kind == "meta" or url.split("/")[:3] == each.url.split("/")[:3])
        values = [parts[name] for parts in map(_parts, usable) if name in parts]
        if not values:
            if kind == "meta" and not key.startswith("playwright_page_"):
                raise CannotMake(f"no request of this crawl shows its {name}, which is never stored")
        elif kind == "cookies":
            arguments["cookies"] = values[0]
        else:
            arguments["meta" if kind == "meta" else "headers"][key] = values[0]
    return arguments
