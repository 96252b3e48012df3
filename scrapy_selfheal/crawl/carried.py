"""The parts of a request that are never stored. Only their names are, and the values come from the running crawl."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from scrapy import Request

from ..labelling.values import leaves, type_name
from .building import CannotMake
from .items import snapshot

# Scrapy and its plug-ins set these on their own for each request.
_BOOKKEEPING = re.compile(
    r"_|depth$|download_(latency|slot)$|redirect_|retry_times$|is_start_request$|playwright_page$"
)
_PRIVATE = re.compile(
    r"proxy|cookie|auth(?!or)|authori[sz]ation|token|secret|passw|passphrase|credential|header|session|zyte|http_"
    r"|(pass|pwd|keys?)(?![a-z])|playwright_context_kwargs",
    re.IGNORECASE,
)


def is_private(name: str) -> bool:
    return bool(_PRIVATE.search(name))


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


class Draft:
    """A request as its callback gave it. Scrapy goes on to change its priority, meta and headers in place."""

    def __init__(self, request: Request) -> None:
        self.priority, self.parts = request.priority, _parts(request)


def carried_recipe(drafts: Sequence[Draft], parent: Request) -> dict[str, Any]:
    """From the first requests that a page gave, and the request for that page."""
    parts, parents = drafts[0].parts, _parts(parent)
    recipe: dict[str, Any] = {
        "priority": drafts[0].priority,
        "carried": sorted(parts),
        "inherited": sorted(name for name, value in parts.items() if _alike(value, parents.get(name))),
    }
    for name, value in parts.items():
        if name.startswith("meta ") and not _alike(value, drafts[-1].parts.get(name)):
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
