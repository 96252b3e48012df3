from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from decimal import Decimal

from scrapy import Request, Spider
from scrapy.http import Response

from ..items import Product
from ..urls import site_url


class ShopSpider(Spider):
    """Written for the shop's original layout."""

    name = "shop"

    async def start(self) -> AsyncIterator[Request]:
        yield Request(site_url(self, "/shop/"))

    def parse(self, response: Response) -> Iterator[Request]:
        for product in response.css("div.product-grid div.product"):
            brand = product.css("span.brand::text").get()
            yield response.follow(product.css("h3 a").attrib["href"], self.parse_product, cb_kwargs={"brand": brand})
        yield from response.follow_all(response.css("ul.pager li.next a::attr(href)").getall())

    def parse_product(self, response: Response, brand: str) -> Iterator[Product]:
        released = response.xpath("//th[.='Released']/following-sibling::td/text()").get("")
        price = Decimal(response.css("div.product-main p.price::text").get("").lstrip("$").replace(",", ""))
        stock = int(response.css("p.availability::text").re_first(r"\((\d+) available\)", ""))
        yield Product(
            url=response.url,
            name=response.css("div.product-main h1::text").get(""),
            brand=brand,
            sku=response.xpath("//th[.='SKU']/following-sibling::td/text()").get(""),
            price=price,
            stock=stock,
            stock_value=price * stock,
            released=datetime.strptime(released, "%B %d, %Y").date(),
            image=response.urljoin(response.css("div.gallery img").attrib["src"]),
            description="".join(response.css("#description p ::text").getall()),
            tags=response.css("ul.tags a::text").getall(),
            warranty=response.xpath("//th[.='Warranty']/following-sibling::td/text()").get(),
        )
