"""Makes a request that a callback has failed to give, from a stored recipe and from this crawl's other requests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from inspect import isfunction
from typing import Any

from scrapy import Request, Spider

from ..page.secrets.names import is_private
from ..values.packing import Item
from .compat import OWN_CALLBACKS
from .item_classes import CannotMake
from .items import Classes, build, snapshot
from .requests import rule_names, unstored_parts


def make_request(
    values: Item, recipe: Mapping[str, Any], classes: Classes, spider: Spider, models: list[Request]
) -> Request:
    """`models` are requests of this crawl from which to take what is never stored.

    The last of them is the request for the page that has the link.
    """
    url = values.get("url")
    if not isinstance(url, str) or not url.startswith(("http://", "https://")):
        raise CannotMake("its link is not an http or https address")
    built = build(values, classes)
    arguments = _carried_arguments(recipe, url, models)
    arguments |= {
        "url": url,
        "meta": _meta(built.get("meta") or {}, arguments["meta"], recipe, spider),
        "callback": spider_method(spider, recipe.get("callback")),
        "errback": spider_method(spider, recipe.get("errback")),
        "priority": int(recipe.get("priority", 0)),
        "dont_filter": bool(recipe.get("dont_filter")),
        "cb_kwargs": built.get("cb_kwargs") or {},
    }
    make = _model_of_class(recipe["request_class"], models).replace if "request_class" in recipe else Request
    try:
        request: Request = make(**arguments)
    except (TypeError, ValueError) as error:
        raise CannotMake(f"its link makes no valid request ({type(error).__name__})") from error
    return request


def patched_request(request: Request, values: Item, classes: Classes) -> Request:
    """A copy with these values. Those that it has already stay the very objects that they are."""
    changes: dict[str, Any] = {"url": values["url"]} if values.get("url") else {}
    for part in ("cb_kwargs", "meta"):
        if part in values:
            old = snapshot(getattr(request, part))
            changed = {key: value for key, value in values[part].items() if value != old.get(key)}
            built = {key: build(value, classes, f"/{part}/{key}") for key, value in changed.items()}
            changes[part] = getattr(request, part) | built
    patched: Request = request.replace(**changes)
    return patched


def spider_method(spider: Spider, name: Any) -> Any:
    """A name from a store may only pick a method that the project wrote, or one of Scrapy's own callbacks."""
    if name is None:
        return None
    if not isinstance(name, str) or not _may_be_callback(type(spider), name):
        raise CannotMake(f"the spider has no callback named {name!r}")
    return getattr(spider, name)


def _may_be_callback(spider_class: type, name: str) -> bool:
    owner = next((base for base in spider_class.__mro__ if name in vars(base)), None)
    if owner is None or not isfunction(vars(owner)[name]):
        return False
    if name in OWN_CALLBACKS:
        return True
    is_hook = hasattr(Spider, name) or name in ("closed", "start_requests")
    return not is_hook and not owner.__module__.startswith("scrapy.")


def _meta(stored: Item, carried: Item, recipe: Mapping[str, Any], spider: Spider) -> dict[str, Any]:
    meta = {key: value for key, value in stored.items() if not is_private(key)} | carried
    if "rule" in recipe:
        # The stored number may be of a time when the spider had its rules in another order.
        numbers = [number for number, name in enumerate(rule_names(spider)) if name == recipe["rule"]]
        if not numbers:
            raise CannotMake(f"the spider has no rule for {recipe['rule']!r}")
        if meta.get("rule") not in numbers:
            meta["rule"] = numbers[0]
    return meta


def _model_of_class(name: str, models: list[Request]) -> Request:
    """A subclass of Request may have options that we know nothing of, so it is copied from one of its kind."""
    for model in models:
        if type(model).__name__ == name and model.method == "GET":
            return model
    raise CannotMake(f"it is a {name}, and this crawl has none to copy")


def _carried_arguments(recipe: Mapping[str, Any], url: str, models: Sequence[Request]) -> dict[str, Any]:
    """The meta, headers and cookies that a recipe only names, with the values that the `models` have."""
    arguments: dict[str, Any] = {"meta": {}, "headers": {}}
    for name in recipe.get("carried", ()):
        kind, _, key = name.partition(" ")
        ranked = models[::-1] if name in recipe.get("inherited", ()) else models
        values = _values_of_part(name, url, ranked)
        if not values:
            if kind == "meta" and not key.startswith("playwright_page_"):
                raise CannotMake(f"no request of this crawl shows its {name}, which is never stored")
        elif kind == "cookies":
            arguments["cookies"] = values[0]
        else:
            arguments["meta" if kind == "meta" else "headers"][key] = values[0]
    return arguments


def _values_of_part(name: str, url: str, models: Sequence[Request]) -> list[Any]:
    """Headers and cookies may hold a secret of their site, so they go to no other."""
    usable = (model for model in models if name.startswith("meta ") or _origin(model.url) == _origin(url))
    return [parts[name] for parts in map(unstored_parts, usable) if name in parts]


def _origin(url: str) -> list[str]:
    return url.split("/")[:3]
