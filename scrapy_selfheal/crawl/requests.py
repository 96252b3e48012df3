"""Requests as records: the link that a callback follows, and what it sends along."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from inspect import ismethod, signature
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import FormRequest, Request, Spider
from scrapy.http import Response
from scrapy.spiders import Rule

from ..labelling.origins import LITERAL
from ..outputs import NEXT_PAGE
from ..page.secrets.escapes import as_masked
from ..page.secrets.names import is_distinctive, is_private, is_private_field
from ..page.text import digest
from ..page.urls import is_next_address
from ..privacy import masked
from ..recovery.next_link import onward_links
from ..values.packing import Item, leaves, pack_item, type_name
from .callback_inputs import Inputs, inputs_of
from .compat import RULE_CALLBACK, compiled_rules
from .items import classes_in, snapshot
from .source import is_scalar, qualified_name, string_literals

NO_ADDRESS = "_selfheal_no_address"  # in the meta of a saved page whose URL is made up
# Scrapy and its plug-ins set these on their own for each request.
_BOOKKEEPING = re.compile(
    r"_|depth$|download_(latency|slot)$|redirect_|retry_times$|is_start_request$|playwright_page$"
)
# Those of them that tell how a page came, which a callback may put into its items.
_CIRCUMSTANCES = ("depth", "download_latency", "download_slot", "redirect_urls", "redirect_reasons", "retry_times")
_SCALARS = frozenset({str, int, float, bool})
_DEEPEST_COMPARED = 4  # levels of two objects, which may refer to themselves
_LITERALS: WeakKeyDictionary[Spider, dict[str, Any]] = WeakKeyDictionary()


def callable_name(function: Any) -> str:
    """A method goes by the name that its class has it under, which for one from a factory is not its own."""
    function = getattr(function, "func", function)
    if ismethod(function):
        return _attribute_name(type(function.__self__), function.__func__)  # type: ignore[arg-type]
    return str(getattr(function, "__name__", "callback")) if function else "parse"


@lru_cache(maxsize=256)
def _attribute_name(owner: type, function: Any) -> str:
    defined_as = str(getattr(function, "__name__", "callback"))
    names = [name for base in owner.__mro__ for name, member in vars(base).items() if member is function]
    return defined_as if defined_as in names or not names else names[0]


def callback_name(request: Request, spider: Spider) -> str:
    """All the rules of a CrawlSpider share one callback, so they go by what they stand for."""
    name = callable_name(request.callback)
    if name != RULE_CALLBACK:
        return name
    rules, number = compiled_rules(spider), request.meta.get("rule")
    return _rule_name(rules[number], number) if isinstance(number, int) and 0 <= number < len(rules) else name


def rule_names(spider: Spider) -> list[str]:
    return [_rule_name(rule, number) for number, rule in enumerate(compiled_rules(spider))]


def _rule_name(rule: Rule, number: int) -> str:
    return callable_name(rule.callback) if rule.callback else f"rule{number}"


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
        """Whether a request asks for this very page again, as a spider does to retry it."""
        if not request.dont_filter:
            return False
        first = self._request
        if request.url not in (first.url, self._response.url, *first.meta.get("redirect_urls", ())):
            return False
        return (request.method, request.body) == (first.method, first.body) and self.leads_to_its_like(request)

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
    """A request as an item. It never has the headers or cookies, nor meta that may hold a secret."""
    return without_private_meta(sent_values(request))


def sent_values(request: Request) -> Item:
    """A copy of what a request brings to its callback. It may hold secrets."""
    meta = {key: value for key, value in _meta_from_spider(request).items() if not is_private(str(key))}
    return {"url": request.url, "cb_kwargs": snapshot(request.cb_kwargs), "meta": snapshot(meta)}


def without_private_meta(sent: Item) -> Item:
    """The `request_values` among some `sent_values`."""
    meta = {key: value for key, value in sent["meta"].items() if _is_storable(key, value)}
    return {part: values for part, values in (sent | {"meta": meta}).items() if values}


def is_of_a_rule(request: Request) -> bool:
    """Whether a rule of a CrawlSpider has made a request."""
    return getattr(request.callback, "__name__", "") == RULE_CALLBACK


def with_body(values: Item, request: Request) -> Item:
    """A request's values, with what it posts. `recorded_request` says how much of that may be stored."""
    return values | {"body": request.body} if request.body else values


def stored_request(request: Request, spider: Spider | None = None, sent: Item | None = None) -> dict[str, Any]:
    """What a callback is given beside its page, as JSON data. What is private is left out.

    An item that comes with the request stays, with its private fields masked.
    With its `spider`, it is only what running the callback again needs, as the store is to keep no more.
    `sent` are its `sent_values` from before the callback, which may have filled in an item that came with it.
    """
    inputs = inputs_of(request, spider) if spider else Inputs()
    sent = sent or sent_values(request)
    values = {
        "cb_kwargs": _for_replay(sent["cb_kwargs"], inputs.uses_argument),
        "meta": _for_replay(sent["meta"], inputs.uses_meta),
    }
    given = {
        part: {key: held for key, held in getattr(request, part).items() if key in kept}
        for part, kept in values.items()
    }
    callback = callable_name(request.callback) if request.callback else None
    looked_up = request.meta.keys() & (inputs.meta or ())
    values["meta"] |= snapshot({key: request.meta[key] for key in _CIRCUMSTANCES if key in looked_up})
    return {"callback": callback, "values": pack_item(values), "classes": classes_in(given, qualified_name)}


def _for_replay(sent: Item, is_used: Callable[[str], bool]) -> Item:
    """Of a request's meta or arguments, the plain data that its callback uses, without secrets."""
    used = ((key, value) for key, value in sent.items() if is_used(key) and not is_private(key))
    return {key: _without_secrets(value) for key, value in used if _is_plain(value)}


def _without_secrets(value: Any, names: tuple[str, ...] = ()) -> Any:
    """Plain data in which each private value is masked, or None if it is no text. `names` are the keys above it."""
    if isinstance(value, dict):
        return {key: _without_secrets(held, (*names, key)) for key, held in value.items()}
    if isinstance(value, list):
        return [_without_secrets(member, names) for member in value]
    if any(is_private_field(name, value) for name in names):
        return as_masked(value) if isinstance(value, str) else None
    return value


def request_context(values: Item) -> dict[str, Any]:
    """Of a request's values, what a callback may copy into an item, by dotted name."""
    flat: dict[str, Any] = {"request.url": values["url"]}
    pending = [(key, value) for key, value in values.items() if key != "url"]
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
    return {
        f"cb_kwargs.{parameter.name}": parameter.default for parameter in parameters if is_scalar(parameter.default)
    }


def carries_objects(request: Request) -> bool:
    """Whether a request has something that its callback could change, such as an item to fill in."""
    values = (*request.cb_kwargs.values(), *request.meta.values())
    return any(type(value) not in _SCALARS and type_name(value) == "other" for value in values)


def spider_context(spider: Spider) -> dict[str, Any]:
    """What a callback may copy from its spider into an item, by dotted name.

    Secrets too: a wrapper keeps no secret as a constant, and has to take it from the running spider.
    """
    bases = type(spider).__mro__[:-2]  # without `object` and Scrapy's tracker of references
    names = {*vars(spider), *(name for base in bases for name in vars(base))}
    context = dict(_literals_by_shape(spider))
    for name in sorted(name for name in names if not name.startswith("_")):
        value = vars(spider).get(name, getattr(type(spider), name, None))
        if is_scalar(value):
            context[f"spider.{name}"] = value
    return context


def _literals_by_shape(spider: Spider) -> dict[str, Any]:
    """The strings of its code that may be secrets, by a key that gives nothing away. Two of one shape have none."""
    if spider not in _LITERALS:
        texts = (text for text in string_literals(spider) if is_distinctive(text) or masked(text) != text)
        keys = {text: f"{LITERAL}{digest(as_masked(text))}" for text in texts}
        counts = Counter(keys.values())
        _LITERALS[spider] = {key: text for text, key in sorted(keys.items()) if counts[key] == 1}
    return _LITERALS[spider]


def request_recipe(request: Request, spider: Spider, note: Callable[[type], str]) -> dict[str, Any]:
    """What it takes to make another request like it, as JSON data. `note` gives a class its name."""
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


def stored_meta(request: Request) -> dict[str, Any]:
    return {key: value for key, value in _meta_from_spider(request).items() if _is_storable(str(key), value)}


def _meta_from_spider(request: Request) -> dict[str, Any]:
    return {key: value for key, value in request.meta.items() if not _BOOKKEEPING.match(str(key))}


def _is_storable(key: str, value: Any) -> bool:
    """Whether a value of a request's meta may be stored just as it is."""
    if is_private(key):
        return False
    if type(value) in _SCALARS:
        return True
    copy = snapshot({"": value})
    return _is_plain(copy) and _without_secrets(copy) == copy


def _is_plain(copy: Any) -> bool:
    """Whether all of a `snapshot` can be stored as data."""
    return all(type_name(leaf) != "other" for _, leaf in leaves(copy))


def unstored_parts(request: Request) -> dict[str, Any]:
    """What a request carries that no store may have, by names such as 'meta proxy' and 'header Accept'."""
    stored = stored_meta(request)
    parts = {f"meta {key}": value for key, value in _meta_from_spider(request).items() if key not in stored}
    parts |= {f"header {name.decode('latin-1')}": held for name, held in request.headers.items() if name != b"Referer"}
    return parts | ({"cookies ": request.cookies} if request.cookies else {})


class RequestParts:
    """A request as its callback gave it. Scrapy goes on to change its priority, meta and headers in place."""

    def __init__(self, request: Request) -> None:
        self.priority, self.parts = request.priority, unstored_parts(request)


def carried_recipe(first: Sequence[RequestParts], parent: Request) -> dict[str, Any]:
    """Names what such requests carry, from the first ones that a page gave, and the request for that page."""
    parts, parents = first[0].parts, unstored_parts(parent)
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
    if one is other:
        return True
    if type(one) is not type(other) or depth > _DEEPEST_COMPARED:
        return False
    if isinstance(one, list | tuple):
        return _have_alike_members(dict(enumerate(one)), dict(enumerate(other)), depth)
    if isinstance(one, dict):
        return _have_alike_members(one, other, depth)
    return (one == other) is True or (hasattr(one, "__dict__") and _alike(vars(one), vars(other), depth + 1))


def _have_alike_members(one: dict[Any, Any], other: dict[Any, Any], depth: int) -> bool:
    return one.keys() == other.keys() and all(_alike(one[key], other[key], depth + 1) for key in one)
