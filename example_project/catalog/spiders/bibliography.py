from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from ..urls import site_url


class BibliographySpider(Spider):
    name = "bibliography"

    async def start(self) -> AsyncIterator[Request]:
        yield Request(site_url(self, "/bibliography/"))

    def parse(self, response: Response) -> Iterator[dict[str, Any] | Request]:
        for row in response.css("table tr"):
            *authors, conference = row.xpath("td[3]/a/text()").getall()
            yield {
                "number": row.xpath("td[1]/text()").get(),
                "ee": row.xpath("td[2]/a/@href").get(),
                "authors": authors,
                "title": row.xpath("td[3]/a[last()]/preceding-sibling::text()[1]").get("").strip(":. \n"),
                "conference": conference,
                "pages": row.xpath("td[3]/text()[last()]").get("").strip(": \n"),
            }
        yield from response.follow_all(response.xpath("//a[.='Next page']/@href").getall())
