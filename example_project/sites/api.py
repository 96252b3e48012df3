"""The shop's products as a paginated JSON API, in an old and a new version."""

from __future__ import annotations

from typing import Any

from .data import PRODUCTS, Product

_SIZE = 8
# By path: the products of that page, and the cursor of the next.
API_PAGES = {
    f"/api/products/{PRODUCTS[start].sku if start else ''}": (
        PRODUCTS[start : start + _SIZE],
        next((product.sku for product in PRODUCTS[start + _SIZE :]), None),
    )
    for start in range(0, len(PRODUCTS), _SIZE)
}


def _old(product: Product) -> dict[str, Any]:
    return {
        "sku": product.sku,
        "name": product.name,
        "brand_name": product.brand,
        "price": str(product.price),
        "stock": product.stock,
        "weight": product.weight,
        "tags": product.tags,
    }


def _new(product: Product) -> dict[str, Any]:
    return {
        "sku": product.sku,
        "title": product.name,
        "brand": {"name": product.brand},
        "price": {"amount": str(product.price), "currency": "USD"},
        "stockQty": product.stock,
        "weight": product.weight,
        "tags": product.tags,
    }


def api_response(path: str, is_new: bool) -> dict[str, Any]:
    products, cursor = API_PAGES[path]
    if is_new:
        return {"data": {"items": list(map(_new, products))}, "meta": {"nextCursor": cursor}}
    return {"products": list(map(_old, products)), "next_cursor": cursor}
