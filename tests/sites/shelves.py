"""Any number of small lists. In the new layout only the price has moved."""

import re

from scrapy import Request, Spider

from .catalogue import stock
from .layouts import framed

OLD = '<li class="book"><h3>{title}</h3><span class="price">{price}</span><small>Ref: <b>{code}</b></small></li>'
NEW = '<li class="book"><h3>{title}</h3><em class="cost">{price}</em><small>Ref: <b>{code}</b></small></li>'
RECORDS = 5


def shelf(number):
    """The right items of a page."""
    return [
        {"title": book.title, "price": f"${book.price:.2f}", "code": f"BK-{number:04}-{n}"}
        for n, book in enumerate(stock(number * RECORDS, RECORDS))
    ]


def right(numbers):
    return by_code(item for number in numbers for item in shelf(number))


def unhealed(numbers):
    """What the spider itself gets from the new layout."""
    return [item | {"price": None} for item in right(numbers)]


def by_code(items):
    return sorted(items, key=lambda item: item["code"])


def page(number, layout=OLD, extra=""):
    records = "".join(layout.format(**item) for item in shelf(number))
    return framed(f"<h1>Our books</h1><ul class='books'>{records}</ul>{extra}", title=f"Shelf {number}")


def serve(site, numbers, layout=OLD):
    """Returns the pages' URLs. Another layout is a change of the whole site: shelves that come again have it too."""
    for path in site.pages if layout != OLD else ():
        if number := re.fullmatch(r"/shelf/(\d+)", path):
            site.changed[path] = page(int(number[1]), layout)
    for number in numbers:
        site.pages[path := f"/shelf/{number}"] = page(number, layout)
        site.served.discard(path)
        site.changed.pop(path, None)
    return [f"{site.url}/shelf/{number}" for number in numbers]


def read_shelf(response):
    for book in response.css("li.book"):
        yield {
            "title": book.css("h3::text").get(),
            "price": book.css(".price::text").get(),
            "code": book.css("b::text").get(),
        }


class Shelves(Spider):
    name = "shelves"
    events = {}  # by a page's number: what happens when its callback starts

    def parse(self, response):
        self.events.get(int(response.url.partition("?")[0].rpartition("/")[2]), lambda: None)()
        yield from read_shelf(response)


class BySection(Shelves):
    """A page type for each `section` pages."""

    section = 10

    async def start(self):
        for url in self.start_urls:
            yield Request(url, meta={"selfheal_page_type": f"part{int(url.rpartition('/')[2]) // self.section}"})
