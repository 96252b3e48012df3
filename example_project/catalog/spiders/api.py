from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from typing import Any

from scrapy import Request, Spider
from scrapy.http import TextResponse

from ..urls import site_url


class ApiSpider(Spider):
    """Written for the first version of the shop's JSON API."""

    name = "api"

    async def start(self) -> AsyncIterator[Request]:
        yield Request(site_url(self, "/api/products/"))

    def parse(self, response: TextResponse) -> Iterator[dict[str, Any] | Request]:
        data = response.json()
        for product in data["products"]:
            yield {
                "sku": product["sku"],
                "label": f"{product['name']} by {product['brand_name']}",
                "stock_value": Decimal(product["price"]) * product["stock"],
                "tags": product["tags"],
            }
        if data["next_cursor"]:
            yield response.follow(f"/api/products/{data['next_cursor']}")
