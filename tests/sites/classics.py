"""The classics in three layouts: `old`, `new` (renamed and moved), and `alien`, with a decoy for each value."""

from html import escape

from scrapy import Spider

from .catalogue import CLASSICS as BOOKS
from .layouts import framed

PAGE_TYPE = "books/parse@127.0.0.1"

_DETAIL = {
    "old": """<div class="book">
<h1 class="title">{title}</h1>
<p class="byline">by <span class="author">{author}</span></p>
<table class="facts">
<tr><th>Price</th><td class="price">${price:.2f}</td></tr>
<tr><th>Code</th><td class="code">{code}</td></tr>
</table>
<ul class="tags">{tags}</ul>
</div>""",
    "new": """<main><section class="product">
<h1 class="product-name">{title}</h1>
<p class="credit">by <span class="writer">{author}</span></p>
<dl class="specs"><dt>Price</dt><dd class="cost">${price:.2f}</dd><dt>Code</dt><dd class="sku">{code}</dd></dl>
<ul class="topics">{tags}</ul>
</section></main>""",
}
_ALIEN = """<div id="x">
<q>Rather good</q><q>Rather long</q><q>Not for children</q><q>Signed copy</q><q>Few are left</q><q>Gift wrap</q>
<i class="a">{other[title]}</i><i class="b">{other[author]}</i><i class="c">${other[price]:.2f}</i>
<i class="d">{other[code]}</i>
<i class="e">{title}</i><i class="f">{author}</i><i class="g">${price:.2f}</i><i class="h">{code}</i>
<menu>{tags}</menu>
</div>"""
_ROW = {
    "old": '<li class="book"><h3><a href="/book/{n}">{title}</a></h3><span class="author">{author}</span>'
    '<span class="price">${price:.2f}</span></li>',
    "new": '<li class="card"><h2><a href="/book/{n}">{title}</a></h2><em class="writer">{author}</em>'
    '<b class="cost">${price:.2f}</b><s class="was">${was:.2f}</s></li>',
}


def _page(body, title="Books"):
    """The frame is the same in every layout, so it does not tell them apart."""
    return "<!DOCTYPE html>\n" + framed(body, head=f'<meta charset="utf-8"><title>{title}</title>')


def detail(book, layout="old"):
    values = {key: escape(value) if isinstance(value, str) else value for key, value in book.items()}
    values["tags"] = "".join(f"<li>{tag}</li>" for tag in book["tags"])
    if layout == "alien":
        other = BOOKS[(BOOKS.index(book) + 5) % len(BOOKS)]
        return _page(_ALIEN.format(other=other, **values))
    return _page(_DETAIL[layout].format(**values), f"{values['title']} | Books")


def listing(books, layout="old"):
    rows = "\n".join(_ROW[layout].format(n=BOOKS.index(book), was=book["price"] + 2, **book) for book in books)
    return _page(f'<h1>All books</h1>\n<ul class="{layout}-shelf">\n{rows}\n</ul>')


def row(book):
    return {key: book[key] for key in ("title", "author", "price")}


def pages(layout, books=BOOKS):
    return {f"/book/{n}": detail(book, layout) for n, book in enumerate(books)}


def list_pages(layout):
    return {f"/shelf/{n}": listing(BOOKS[n * 4 : n * 4 + 4], layout) for n in range(3)}


class Books(Spider):
    name = "books"

    def parse(self, response):
        for book in response.css("div.book"):
            yield {
                "title": book.css("h1.title::text").get(),
                "author": book.css("span.author::text").get(),
                "price": float(book.css("td.price::text").get().lstrip("$")),
                "code": book.css("td.code::text").get(),
                "tags": book.css("ul.tags li::text").getall(),
            }


class Shelves(Spider):
    name = "shelves"

    def parse(self, response):
        for book in response.css("li.book"):
            yield {
                "title": book.css("h3 a::text").get(),
                "author": book.css("span.author::text").get(),
                "price": float(book.css("span.price::text").get().lstrip("$")),
            }


class Fetcher(Spider):
    name = "fetcher"

    def parse(self, response):
        pass
