"""The shop spider, rewritten for each redesign. A healed crawl should give the same feed as these."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal

from scrapy import Request
from scrapy.http import Response

from ..items import Product
from .shop import ShopSpider


class RedesignSpider(ShopSpider):
    name = "shop_redesign"

    def parse(self, response: Response) -> Iterator[Request]:
        for tile in response.css("section.catalogue article.tile"):
            brand = tile.css(".tile__maker::text").get()
            yield response.follow(
                tile.css("a.tile__link").attrib["href"], self.parse_product, cb_kwargs={"brand": brand}
            )
        yield from response.follow_all(response.css("a.paging__forward::attr(href)").getall())

    def parse_product(self, response: Response, brand: str) -> Iterator[Product]:
        def fact(label: str) -> str:
            return response.xpath("//dt[.=$label]/following-sibling::dd[1]/text()", label=label).get("")

        price = Decimal(response.css(".buybox__amount::text").get("").removesuffix(" USD"))
        stock = int(response.css(".buybox__stock::text").re_first(r"\d+", ""))
        yield Product(
            url=response.url,
            name=response.css("h1.pdp__title span::text").get(""),
            brand=brand,
            sku=fact("Item no."),
            price=price,
            stock=stock,
            stock_value=price * stock,
            released=datetime.strptime(fact("Release date"), "%d %b %Y").date(),
            image=response.urljoin(response.css("figure.pdp__media img").attrib["src"]),
            description="".join(response.css(".pdp__story ::text").getall()),
            tags=response.css(".chips .chip::text").getall(),
            warranty=fact("Warranty") or None,
        )


class SecondRedesignSpider(ShopSpider):
    name = "shop_second_redesign"

    def parse(self, response: Response) -> Iterator[Request]:
        for row in response.css("table.x7d1k tbody tr"):
            brand = row.xpath("td[3]/text()").get()
            yield response.follow(row.css("a").attrib["href"], self.parse_product, cb_kwargs={"brand": brand})
        yield from response.follow_all(response.xpath("//a[starts-with(., 'More products')]/@href").getall())

    def parse_product(self, response: Response, brand: str) -> Iterator[Product]:
        def fact(label: str) -> str:
            return response.xpath("//li[small=$label]/b/text()", label=label).get("")

        price = Decimal(response.css("div.q2m8c strong::text").get("").removeprefix("US$ ").replace(",", ""))
        stock = int(fact("Availability").split()[0])
        yield Product(
            url=response.url,
            name=response.css("h2.h4v0s::text").get(""),
            brand=brand,
            sku=fact("Product code"),
            price=price,
            stock=stock,
            stock_value=price * stock,
            released=date.fromisoformat(fact("On sale since")),
            image=response.urljoin(response.css("div.p9w3e img").attrib["src"]),
            description="".join(response.css("blockquote ::text").getall()),
            tags=response.css("p.t6b2n a::text").getall(),
            warranty=fact("Guarantee") or None,
        )
