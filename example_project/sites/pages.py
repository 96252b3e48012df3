"""Which page each path shows."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .api import API_PAGES, api_response
from .data import PAPERS, PRODUCTS

LAYOUTS = ("original", "redesign", "second_redesign")

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    departments=Counter(product.department for product in PRODUCTS),
    best_sellers=PRODUCTS[3::9],
)


class Page(NamedTuple):
    text: str
    content_type: str = "text/html"
    status: int = 200


def _paginate(root: str, records: Sequence[object], size: int) -> dict[str, dict[str, Any]]:
    starts = range(0, len(records), size)
    paths = [f"{root}page/{number}" if number > 1 else root for number in range(1, len(starts) + 1)]
    return {
        path: {
            "records": records[start : start + size],
            "first": start + 1,
            "total": len(records),
            "number": index + 1,
            "paths": paths,
            "previous": paths[index - 1] if index else None,
            "next": paths[index + 1] if path != paths[-1] else None,
        }
        for index, (path, start) in enumerate(zip(paths, starts, strict=True))
    }


_SHOP_LISTS = _paginate("/shop/", PRODUCTS, 8)
_RESULT_LISTS = _paginate("/bibliography/", PAPERS, 10)
_PRODUCTS = {product.path: product for product in PRODUCTS}
_IMAGES = {product.image: product for product in PRODUCTS}


def _render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def page(path: str, layout: str, base_url: str) -> Page:
    if path in _SHOP_LISTS:
        return Page(_render(f"{layout}/list.html", **_SHOP_LISTS[path]))
    if product := _PRODUCTS.get(path):
        alike = [other for other in PRODUCTS if other.department == product.department]
        place = alike.index(product)
        return Page(_render(f"{layout}/product.html", product=product, related=(alike[place + 1 :] + alike)[:3]))
    if path in _RESULT_LISTS:
        # The bibliography changed only once.
        return Page(_render(f"bibliography/{'old' if layout == 'original' else 'new'}.html", **_RESULT_LISTS[path]))
    if path in API_PAGES:
        return Page(json.dumps(api_response(path, is_new=layout != "original")), "application/json")
    if path in _IMAGES:
        return Page(_render("picture.svg", product=_IMAGES[path]), "image/svg+xml")
    if path == "/sitemap.xml":
        return Page(_render("sitemap.xml", base_url=base_url, products=PRODUCTS), "application/xml")
    return Page(_render("index.html"), status=200 if path == "/" else 404)


def robot_check() -> Page:
    return Page(_render("robot_check.html"))
